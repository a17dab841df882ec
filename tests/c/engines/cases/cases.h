/* The table of kernel cases, against which every engine is run.
 *
 * A generator makes seeded cases of some operators, and hands each to check_kernels. It knows no
 * kernel: whichever ones accept a case are compared with the reference. A family of generators is a
 * file in this folder, listed in cases.c.
 *
 * To test a new kernel, add a generator whose cases it accepts, if there is none. Coverage fails
 * for a kernel, or for an operator or type in its signatures, that no case reaches. */
#ifndef HEFT_TESTS_ENGINES_CASES_H
#define HEFT_TESTS_ENGINES_CASES_H

#include "support/kernel_check.h"

typedef struct case_generator {
    const char *name;
    void (*generate)(void);

    /* The engines, with spaces between, that must accept each of its cases, and that meet those in
     * every tuning and layout. Any other engine is checked briefly on those that it accepts, or
     * if it calls a library, on a seeded sample of them. */
    const char *engines;
} case_generator;

#define GENERATOR(function) #function, function

/* Each ends with an entry that has no name. */
extern const case_generator attention_cases[], axes_cases[], conv_cases[], elementwise_cases[],
    linear_models_cases[], matmul_cases[], movement_cases[], quantized_cases[], recurrent_cases[],
    typed_axes_cases[], unsigned_products_cases[], vision_cases[];

/* Runs each generator of a family as a test of the target. "coverage" checks that, and NULL does
 * everything. Returns the number of failures. */
int run_kernel_cases(const kernel_target *target, const char *family);

/* Every family's generators in turn; NULL past the last. */
const case_generator *case_generator_at(int index);

void generate_cases(const case_generator *generator, const kernel_target *target);

/* Fails unless the cases reach all that the target's kernels declare. It runs no kernel. */
void check_coverage(const kernel_target *target);

#endif
