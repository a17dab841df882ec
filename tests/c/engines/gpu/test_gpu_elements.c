#include <math.h>
#include <string.h>

#include "engines/gpu/elements/elements.h"
#include "engines/gpu/engine.h"
#include "ops/families.h"
#include "support/gpu.h"
#include "tune/trial.h"

static const double specials[] = {0, -0.0, 1, -1, 0.5, -2.5, 2, INFINITY, -INFINITY, NAN};

/* Every number against every other, as the two inputs; or just the first input. */
static void add_pairs(kernel_case *test, heft_type type, int inputs, const double *numbers,
                      int count)
{
    for (int input = 0; input < inputs; input++) {
        const heft_array *x = case_input(test, type, 1 + input, (int64_t[]){count, 1});
        for (int i = 0; i < count; i++)
            heft_put(x, i, numbers[i]);
    }
}

static bool takes_floats(const heft_op *op)
{
    return !op->types && (!op->accepts || (op->accepts & HEFT_FLOATS));
}

/* check_kernels counts the two zeros as equal. */
static void check_signs_of_zeros(const heft_op *op, uint64_t *random)
{
    kernel_case test;
    gpu_case_start(&test, op->name, random);
    add_pairs(&test, HEFT_FLOAT32, op->inputs.max == 2 || op->inputs.max == HEFT_VARIADIC ? 2 : 1,
              specials, HEFT_COUNT(specials));
    case_resolve(&test);

    heft_trial trial;
    heft_error error;
    double distance;
    const heft_array *inputs[] = {&test.inputs[0], &test.inputs[1]};
    assert_ok(heft_trial_open(&trial, test.node, inputs, (heft_share){1, 0}, &error), &error);
    assert_ok(heft_trial_move(&trial, test.device, NULL), &error);
    assert_ok(heft_trial_start(&trial, &heft_gpu_formula, (heft_tuning){0}, NULL), &error);
    assert_ok(heft_trial_run(&trial), &error);
    assert_ok(heft_trial_error(&trial, &distance), &error);
    if (distance > 1e-6)
        fail_msg("%s is off by %g", op->name, distance);
    for (int64_t i = 0; i < heft_array_count(trial.expected[0]); i++) {
        double expected = heft_get(trial.expected[0], i);
        double actual = heft_get(heft_trial_output(&trial, 0), i);
        if (expected == 0 && !signbit(actual) != !signbit(expected))
            fail_msg("%s gives %g for %g at element %d", op->name, actual, expected, (int)i);
    }
    heft_trial_close(&trial);
    heft_arena_release(&test.arena);
}

static void special_values_match_reference(void **state)
{
    (void)state;
    uint64_t random = 4;
    for (const heft_op *op = heft_unary_ops; op->name; op++)
        if (takes_floats(op))
            check_signs_of_zeros(op, &random);
    for (const heft_op *op = heft_binary_ops; op->name; op++)
        check_signs_of_zeros(op, &random);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(special_values_match_reference),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
