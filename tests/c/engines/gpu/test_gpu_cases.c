/* The gpu engine against the table of cases. An argument names one family. */
#include "engines/cases/cases.h"
#include "engines/gpu/engine.h"
#include "support/gpu.h"

int main(int argc, char **argv)
{
    const kernel_target target = {&heft_gpu_engine, test_gpu()};
    return run_kernel_cases(&target, argc > 1 ? argv[1] : NULL);
}
