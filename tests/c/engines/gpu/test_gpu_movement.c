#include <string.h>

#include "engines/gpu/elements/elements.h"
#include "engines/gpu/engine.h"
#include "ops/resolve.h"
#include "support/gpu.h"
#include "tune/trial.h"

static const heft_type types[] = {HEFT_FLOAT32, HEFT_UINT8, HEFT_INT32, HEFT_FLOAT16, HEFT_INT64};

static heft_type any_type(uint64_t *random)
{
    return types[heft_random_between(random, 0, HEFT_COUNT(types) - 1)];
}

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

/* ---- Copies ---- */

static void check_reorder(heft_type type, heft_layout layout, int rank, const int64_t *dims,
                          uint64_t *random)
{
    kernel_case test;
    gpu_case_start(&test, "heft.Reorder", random);
    case_input(&test, type, rank, dims);
    heft_set_int(test.node, "layout", layout);
    check_kernels(&test, 0);
}

static void reorder_matches_reference(void **state)
{
    (void)state;
    uint64_t random = 2;
    for (int i = 0; i < 40; i++) {
        heft_array shape = random_shape(&random, 0, 5);
        check_reorder(any_type(&random), i % 2 ? HEFT_PLAIN : HEFT_CHANNELS_LAST, shape.rank,
                      shape.dims, &random);
    }
    for (heft_layout layout = HEFT_PLAIN; layout <= HEFT_CHANNELS_LAST; layout++) {
        for (int i = 0; i < HEFT_COUNT(types); i++)
            check_reorder(types[i], layout, SHAPE(2, 67, 13, 5), &random);
        check_reorder(HEFT_FLOAT32, layout, SHAPE(3, 32, 17), &random);
        check_reorder(HEFT_FLOAT32, layout, SHAPE(1, 3, 37, 29), &random);
        check_reorder(HEFT_INT16, layout, SHAPE(2, 3, 2, 2, 3, 2, 2, 2, 2, 3), &random);
    }
    assert_engine_checked(&heft_gpu_engine, "reorder");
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

static void rearrangements_match_reference(void **state)
{
    (void)state;
    uint64_t random = 4;
    kernel_case test;
    for (int i = 0; i < 12; i++) {
        heft_array shape = random_shape(&random, 0, 4);
        int64_t repeats[4];
        for (int axis = 0; axis < shape.rank; axis++)
            repeats[axis] = heft_random_between(&random, 1, 3);
        gpu_case_start(&test, "Tile", &random);
        case_input(&test, any_type(&random), shape.rank, shape.dims);
        case_ints(&test, shape.rank, repeats);
        check_kernels(&test, 0);
    }
    for (int i = 0; i < 12; i++) {
        int64_t side = 1 + i % 3;
        gpu_case_start(&test, i % 2 ? "DepthToSpace" : "SpaceToDepth", &random);
        case_input(&test, any_type(&random), SHAPE(2, 3 * side * side, 2 * side, 7 * side));
        heft_set_int(test.node, "blocksize", side);
        heft_set_string(test.node, "mode", i < 6 ? "DCR" : "CRD");
        check_kernels(&test, 0);
    }
    assert_engine_checked(&heft_gpu_engine, "rearrange");
}

static void concat_matches_reference(void **state)
{
    (void)state;
    uint64_t random = 5;
    for (int i = 0; i < 40; i++) {
        heft_array shape = random_shape(&random, 1, 4);
        heft_type type = any_type(&random);
        int64_t axis = heft_random_between(&random, 0, shape.rank - 1);
        kernel_case test;
        gpu_case_start(&test, "Concat", &random);
        for (int part = 0; part <= i % CASE_MAX_INPUTS; part++) {
            case_input(&test, type, shape.rank, shape.dims);
            shape.dims[axis] = heft_random_between(&random, i % 3 != 0, 9);
        }
        heft_set_int(test.node, "axis", i % 5 ? axis : axis - shape.rank);
        check_kernels(&test, 0);
    }
    assert_engine_checked(&heft_gpu_engine, "concat");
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

static void pad_matches_reference(void **state)
{
    (void)state;
    static const char *const modes[] = {"constant", "reflect", "edge", "wrap"};
    uint64_t random = 7;
    kernel_case test;
    for (int i = 0; i < 60; i++) {
        heft_array shape = random_shape(&random, 1, 4);
        heft_type type = any_type(&random);
        bool lists_axis = i % 3 == 0;
        int count = lists_axis ? 1 : shape.rank;
        int64_t amounts[8] = {0};
        for (int k = 0; k < 2 * count; k++) {
            int64_t length = shape.dims[lists_axis ? shape.rank - 1 : k % count];
            if (heft_random_between(&random, 0, 1))
                amounts[k] = heft_random_between(&random, -(length - 1) / 2, 6);
        }
        gpu_case_start(&test, "Pad", &random);
        case_input(&test, type, shape.rank, shape.dims);
        case_ints(&test, 2 * count, amounts);
        if (i % 8 < 4)
            case_input(&test, type, 0, NULL);
        else
            case_absent(&test);
        if (lists_axis)
            case_ints(&test, SHAPE(-1));
        heft_set_string(test.node, "mode", modes[i % 4]);
        check_kernels(&test, 0);
    }

    /* Nothing is kept of an empty input, or of one that is cropped away. */
    for (int64_t length = 0; length <= 2; length += 2) {
        gpu_case_start(&test, "Pad", &random);
        case_input(&test, HEFT_FLOAT32, SHAPE(length, 5));
        case_ints(&test, SHAPE(-3, 0, 4, 0));
        case_scalar(&test, HEFT_FLOAT32, 1.5);
        check_kernels(&test, 0);
    }
    assert_engine_checked(&heft_gpu_engine, "pad");
}

/* ---- Indices ---- */

/* Element i indexes an axis of length lengths[i % depth]. */
static void add_indices(kernel_case *test, const heft_array *shape, const int64_t *lengths,
                        int64_t depth)
{
    heft_type type = heft_random_between(test->random, 0, 1) ? HEFT_INT64 : HEFT_INT32;
    const heft_array *indices = case_input(test, type, shape->rank, shape->dims);
    for (int64_t i = 0; i < heft_array_count(indices); i++) {
        int64_t length = lengths[i % depth];
        heft_put_int(indices, i, heft_random_between(test->random, -length, length - 1));
    }
}

static void gather_matches_reference(void **state)
{
    (void)state;
    uint64_t random = 8;
    for (int i = 0; i < 48; i++) {
        heft_array x = random_shape(&random, 1, 4);
        int axis = (int)heft_random_between(&random, 0, x.rank - 1);
        bool by_element = i % 3 == 0;
        heft_array indices = {.rank = i % 4 % 3, .dims = {5, 2}};
        if (by_element) {
            indices = x;
            indices.dims[0] -= indices.dims[0] / 3;
            indices.dims[axis] = 6;
        }
        kernel_case test;
        gpu_case_start(&test, by_element ? "GatherElements" : "Gather", &random);
        case_input(&test, any_type(&random), x.rank, x.dims);
        add_indices(&test, &indices, &x.dims[axis], 1);
        heft_set_int(test.node, "axis", i % 2 ? axis : axis - x.rank);
        check_kernels(&test, 0);
    }
    for (int i = 0; i < 16; i++) {
        heft_array x = random_shape(&random, 2, 4);
        int batch_rank = i % 2;
        int64_t depth = heft_random_between(&random, 1, x.rank - batch_rank);
        heft_array indices = {.rank = 3, .dims = {batch_rank ? x.dims[0] : 2, 3, depth}};
        kernel_case test;
        gpu_case_start(&test, "GatherND", &random);
        case_input(&test, any_type(&random), x.rank, x.dims);
        add_indices(&test, &indices, &x.dims[batch_rank], depth);
        heft_set_int(test.node, "batch_dims", batch_rank);
        check_kernels(&test, 0);
    }
    assert_engine_checked(&heft_gpu_engine, "gather");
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
        assert_ok(heft_trial_soil(&trial, 0x7b), &error);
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

static void scatter_matches_reference(void **state)
{
    (void)state;
    uint64_t random = 10;
    for (int i = 0; i < 16; i++) {
        heft_array x = random_shape(&random, 1, 4);
        heft_type type = any_type(&random);
        int depth = (int)heft_random_between(&random, 1, x.rank);
        int64_t count = i == 0 ? 0 : (heft_dims_product(&x, 0, depth) + 1) / 2;
        kernel_case test;
        gpu_case_start(&test, "ScatterND", &random);
        case_input(&test, type, x.rank, x.dims);
        const heft_array *indices = case_constant(&test, HEFT_INT64, SHAPE(count, depth));
        for (int64_t k = 0; k < count * depth; k++) {
            int axis = (int)(k % depth);
            int64_t place = 2 * (k / depth);
            heft_put_int(indices, k, place / heft_dims_product(&x, axis + 1, depth) % x.dims[axis]);
        }
        x.dims[depth - 1] = count;
        case_input(&test, type, x.rank - depth + 1, x.dims + depth - 1);
        check_kernels(&test, 0);
    }
    assert_engine_checked(&heft_gpu_engine, "scatter");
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
        cmocka_unit_test(reorder_matches_reference),
        cmocka_unit_test(reorder_repeats_elements_of_any_size),
        cmocka_unit_test(rearrangements_match_reference),
        cmocka_unit_test(concat_matches_reference),
        cmocka_unit_test(concat_takes_more_inputs_than_a_launch),
        cmocka_unit_test(pad_matches_reference),
        cmocka_unit_test(gather_matches_reference),
        cmocka_unit_test(an_index_out_of_range_is_a_fault),
        cmocka_unit_test(scatter_matches_reference),
        cmocka_unit_test(scatter_rejects_indices_that_may_repeat),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
