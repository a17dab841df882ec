#include <string.h>

#include "engines/gpu/elements/elements.h"
#include "engines/gpu/engine.h"
#include "ops/resolve.h"
#include "support/gpu.h"
#include "tune/trial.h"

static void divisors_divide_exactly(void **state)
{
    (void)state;
    uint64_t random = 1;
    for (int i = 0; i < 3000; i++) {
        int64_t power = (int64_t)1 << (i % 32);
        int64_t near = i < 96 ? power + i / 32 - 1 : heft_random_between(&random, 1, power);
        grid_divisor divisor = heft_grid_divisor(heft_clamp(near, 1, INT32_MAX));
        uint32_t value = (uint32_t)divisor.value;
        uint32_t last_multiple = INT32_MAX / value * value;
        const uint32_t numbers[] = {0,        value - 1, value, last_multiple - 1, last_multiple,
                                    INT32_MAX};
        for (int k = 0; k < HEFT_COUNT(numbers); k++) {
            uint32_t high = (uint32_t)(((uint64_t)numbers[k] * divisor.multiplier) >> 32);
            assert_int_equal((high + numbers[k]) >> divisor.shift, numbers[k] / value);
        }
    }
}

static void reorder_repeats_elements_of_any_size(void **state)
{
    (void)state;
    static const heft_type sized[] = {HEFT_BOOL, HEFT_INT16, HEFT_FLOAT32, HEFT_COMPLEX64,
                                      HEFT_COMPLEX128};
    _Alignas(16) uint8_t bytes[21 * 16];
    _Alignas(16) uint8_t expected[3 * 21 * 19 * 16];
    for (int i = 0; i < HEFT_COUNT(bytes); i++)
        bytes[i] = (uint8_t)(7 * i + 1);
    uint64_t random = 3;
    for (int i = 0; i < HEFT_COUNT(sized); i++) {
        kernel_case test;
        gpu_case_start(&test, "heft.Reorder", &random);
        case_input(&test, HEFT_UINT8, 0, NULL);
        test.node->inputs[0]->type = sized[i];
        case_resolve(&test);
        heft_array x = {sized[i], 3, {3, 21, 19}, {0, 1, 0}, bytes};
        heft_array y = heft_array_make(x.type, x.rank, x.dims, expected);
        heft_array_copy(&y, &x);

        heft_trial trial;
        heft_error error;
        const heft_array *inputs[] = {&x};
        assert_ok(heft_trial_open(&trial, test.node, inputs, (heft_share){1, 0}, &error), &error);
        assert_ok(heft_trial_move(&trial, test.device, NULL), &error);
        assert_ok(heft_trial_start(&trial, &heft_gpu_reorder, (heft_tuning){0}, NULL), &error);
        assert_ok(heft_trial_run(&trial), &error);
        assert_memory_equal(heft_trial_output(&trial, 0)->data, expected, heft_array_bytes(&y));
        heft_trial_close(&trial);
        heft_arena_release(&test.arena);
    }
}

static void concat_takes_more_inputs_than_a_launch(void **state)
{
    (void)state;
    uint64_t random = 6;
    kernel_case test;
    gpu_case_start(&test, "Concat", &random);
    const heft_array *inputs[19];
    for (int i = 0; i < HEFT_COUNT(inputs); i++)
        inputs[i] = i < 5 ? case_input(&test, HEFT_FLOAT32, SHAPE(3, 1 + 2 * i)) : inputs[i % 5];
    heft_set_int(test.node, "axis", 1);
    case_resolve(&test);
    for (int i = 5; i < HEFT_COUNT(inputs); i++)
        heft_node_set_input(test.node, i, test.node->inputs[i % 5]);

    heft_trial trial;
    heft_error error;
    double distance;
    assert_ok(heft_resolve_node(test.node, &error), &error);
    assert_ok(heft_trial_open(&trial, test.node, inputs, (heft_share){1, 0}, &error), &error);
    assert_ok(heft_trial_move(&trial, test.device, NULL), &error);
    assert_ok(heft_trial_start(&trial, &heft_gpu_concat, (heft_tuning){0}, NULL), &error);
    assert_ok(heft_trial_run(&trial), &error);
    assert_ok(heft_trial_error(&trial, &distance), &error);
    assert_true(distance == 0);
    heft_trial_close(&trial);
    heft_arena_release(&test.arena);
}

static void open_trial(heft_trial *trial, kernel_case *test, const heft_array **inputs,
                       heft_error *error)
{
    case_resolve(test);
    for (int i = 0; i < test->node->input_count; i++)
        inputs[i] = &test->inputs[i];
    assert_ok(heft_trial_open(trial, test->node, inputs, (heft_share){1, 0}, error), error);
    assert_ok(heft_trial_move(trial, test->device, NULL), error);
}

static void an_index_out_of_range_is_a_fault(void **state)
{
    (void)state;
    static const int64_t bad[] = {7, -8, (int64_t)1 << 32, INT64_MAX, INT64_MIN};
    uint64_t random = 9;
    for (int i = 0; i < HEFT_COUNT(bad); i++) {
        kernel_case test;
        gpu_case_start(&test, "Gather", &random);
        const heft_array *x = case_input(&test, HEFT_INT32, SHAPE(7, 5));
        case_ints(&test, SHAPE(bad[i], -7));

        heft_trial trial;
        heft_error error;
        const heft_array *inputs[2];
        open_trial(&trial, &test, inputs, &error);
        assert_ok(heft_trial_start(&trial, &heft_gpu_gather, (heft_tuning){0}, NULL), &error);
        assert_ok(heft_trial_poison(&trial, 0x7b), &error);
        assert_fails(heft_trial_run(&trial), &error, HEFT_BAD_INPUT, "out of range");
        const heft_array *y = heft_trial_output(&trial, 0);
        for (int k = 0; k < 5; k++) {
            assert_int_equal(heft_get_int(y, k), 0x7b7b7b7b);
            assert_int_equal(heft_get_int(y, 5 + k), heft_get_int(x, k));
        }
        heft_trial_close(&trial);
        heft_arena_release(&test.arena);
    }
}

static void scatter_rejects_indices_that_may_repeat(void **state)
{
    (void)state;
    static const int64_t pairs[][2] = {{2, 2}, {-1, 4}};
    uint64_t random = 11;
    for (int i = 0; i < HEFT_COUNT(pairs); i++) {
        kernel_case test;
        gpu_case_start(&test, "ScatterND", &random);
        case_input(&test, HEFT_FLOAT32, SHAPE(5));
        memcpy(case_constant(&test, HEFT_INT64, SHAPE(2, 1))->data, pairs[i], sizeof pairs[i]);
        case_input(&test, HEFT_FLOAT32, SHAPE(2));

        heft_trial trial;
        heft_error error;
        const heft_array *inputs[3];
        open_trial(&trial, &test, inputs, &error);
        assert_non_null(heft_trial_rejects(&trial, &heft_gpu_scatter, (heft_tuning){0}));
        heft_trial_close(&trial);
        heft_arena_release(&test.arena);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(divisors_divide_exactly),
        cmocka_unit_test(reorder_repeats_elements_of_any_size),
        cmocka_unit_test(concat_takes_more_inputs_than_a_launch),
        cmocka_unit_test(an_index_out_of_range_is_a_fault),
        cmocka_unit_test(scatter_rejects_indices_that_may_repeat),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
