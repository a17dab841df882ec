/* Checks an engine's kernels against the reference, on a graph of one node.
 *
 *     kernel_case test;
 *     case_start(&test, "Softmax", &random);
 *     case_input(&test, HEFT_FLOAT32, SHAPE(3, 17));
 *     heft_set_int(test.node, "axis", 1);
 *     check_kernels(&test, 1e-6);
 */
#ifndef HEFT_TESTS_KERNEL_CHECK_H
#define HEFT_TESTS_KERNEL_CHECK_H

#include "base/numbers/random.h"
#include "engines/engines.h"
#include "support/check.h"

/* Two arguments: a count, and that many numbers. */
#define SHAPE(...) HEFT_COUNT(((int64_t[]){__VA_ARGS__})), ((int64_t[]){__VA_ARGS__})

enum {
    CASE_MAX_INPUTS = 16
};

/* Whose kernels are checked, and how. */
typedef struct kernel_target {
    const heft_engine *engine;
    const heft_device *device; /* NULL for the host */

    /* For the sums in a matrix product or convolution, if its library needs more than heft's own.
     */
    double sum_tolerance;

    /* Optional: whether this machine, or this version of a library, cannot run the kernel. */
    bool (*lacks)(const heft_kernel *kernel, heft_isa isa);

    /* The cases were made for other engines. It may refuse them, and checks the rest briefly. */
    bool may_refuse;

    /* If set, it is told of each kernel that accepts a case, and no kernel is run. */
    void (*survey)(const heft_kernel *kernel, const heft_call *call);
} kernel_target;

/* For the cases that start from now on. It is borrowed. NULL, as at first, means simd. */
void case_set_target(const kernel_target *target);
const kernel_target *case_target(void);

typedef struct kernel_case {
    heft_node *node; /* has one output to begin with */
    const kernel_target *target;
    const heft_device *device; /* the target's */
    heft_precision precision;  /* that kernels which narrow may use */
    bool operands_fit_bf16;
    uint64_t *random;
    heft_arena arena;
    heft_array inputs[CASE_MAX_INPUTS];
    bool constant[CASE_MAX_INPUTS];
} kernel_case;

static inline int64_t pick(uint64_t *random, int64_t low, int64_t high)
{
    return heft_random_between(random, low, high);
}

void case_start(kernel_case *test, const char *operator_name, uint64_t *random);

/* These add the next input: a plain array of sample data, which the caller may overwrite. */
heft_array *case_input(kernel_case *test, heft_type type, int rank, const int64_t *dims);
heft_array *case_constant(kernel_case *test, heft_type type, int rank, const int64_t *dims);

/* These add the next input: a constant with the given contents, or none. */
void case_scalar(kernel_case *test, heft_type type, double value);
void case_ints(kernel_case *test, int count, const int64_t *items);
void case_absent(kernel_case *test);

void case_add_output(kernel_case *test);

/* Has the kernels that round to bfloat16 checked as well, with a tolerance of their own. */
void case_allow_bf16(kernel_case *test);

/* The same, after rounding the first two inputs to bfloat16. A kernel that rounds nothing else then
 * loses nothing, and is held to a far smaller tolerance. */
void case_fit_bf16(kernel_case *test);

/* In place, in a dense array of float32. */
void round_to_bfloats(const heft_array *array);

/* Readies the node for trials of the caller's own. check_kernels does this itself. */
void case_resolve(kernel_case *test);

/* A shape of a rank from `least_rank` to `most_rank`, with some axes of length 1 and some that end
 * part of the way through a vector. One in eight is large enough for several threads. */
heft_array random_shape(uint64_t *random, int least_rank, int most_rank);

/* Runs every kernel that accepts the node: at each instruction set present (for an engine other
 * than simd, the best), in every tuning, with
 * one thread and three (which must give the same bits), on inputs laid out in several ways, with
 * dirty outputs and scratch. Fails if an output's heft_array_error exceeds `tolerance`, or if no
 * kernel accepts the node and the target may not refuse it. Releases the case.
 *
 * With HEFT_TEST_BRIEF=1, as for an emulator, each kernel runs at the best instruction set only:
 * once on plain inputs, and then in one tuning and one other layout, drawn for the case. */
void check_kernels(kernel_case *test, double tolerance);

/* Whether the engine's kernels are checked at the instruction set. */
bool is_tested(const heft_engine *engine, heft_isa isa);

/* Whether this build has `simd` kernels for the instruction set, and this machine can run them. */
bool has_own_kernels(heft_isa isa);

#endif
