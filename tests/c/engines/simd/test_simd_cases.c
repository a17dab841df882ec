/* The simd engine against the table of cases. An argument names one family. */
#include <string.h>

#include "engines/cases/cases.h"
#include "engines/simd/engine.h"

/* Some kernels use an extension of AVX-512, which the other instruction sets imitate. */
static bool lacks_extension(const heft_kernel *kernel, heft_isa isa)
{
    if (isa != HEFT_ISA_AVX512)
        return false;
    if (strstr(kernel->name, "_bf16"))
        return !heft_cpu_has_bfloat_dots();
    return strstr(kernel->name, "_vnni") && !heft_cpu_has_integer_dots();
}

int main(int argc, char **argv)
{
    const kernel_target target = {&heft_simd_engine, .lacks = lacks_extension};
    heft_cpu_assume_separate_adders(); /* so that paired products are tested on any x86 */
    return run_kernel_cases(&target, argc > 1 ? argv[1] : NULL);
}
