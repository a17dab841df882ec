/* Kernels that work along axes or windows. */
#include <math.h>

#include "support/kernel_check.h"

static void put_somewhere(const heft_array *array, double value, uint64_t *random)
{
    heft_put(array, heft_random_between(random, 0, heft_array_count(array) - 1), value);
}

static void scale_and_shift(const heft_array *array, double scale, double shift)
{
    for (int64_t i = 0; i < heft_array_count(array); i++)
        heft_put(array, i, heft_get(array, i) * scale + shift);
}

static void softmax_matches_reference(void **state)
{
    (void)state;
    static const double specials[] = {-INFINITY, -3e38, INFINITY, NAN};
    uint64_t random = 1;
    for (int i = 0; i < 120; i++) {
        heft_array shape = random_shape(&random, 1, 4);
        kernel_case test;
        case_start(&test, i % 3 ? "Softmax" : "LogSoftmax", &random);
        heft_array *x = case_input(&test, HEFT_FLOAT32, shape.rank, shape.dims);
        scale_and_shift(x, 2, i % 2 ? 0 : 200);
        if (i % 7 < HEFT_COUNT(specials))
            put_somewhere(x, specials[i % 7], &random);
        heft_set_int(test.node, "axis", heft_random_between(&random, -shape.rank, shape.rank - 1));
        heft_set_int(test.node, "flatten", i % 5 == 0);
        check_kernels(&test, 2e-6);
    }
    assert_checked("softmax");
}

static void layer_norm_matches_reference(void **state)
{
    (void)state;
    uint64_t random = 2;
    for (int i = 0; i < 60; i++) {
        bool rms = i % 3 == 0;
        heft_array shape = random_shape(&random, 1, 4);
        shape.dims[shape.rank - 1] += 3; /* a few numbers may lie too close for any tolerance */
        int axis = (int)heft_random_between(&random, 0, shape.rank - 1);
        kernel_case test;
        case_start(&test, rms ? "RMSNormalization" : "LayerNormalization", &random);
        scale_and_shift(case_input(&test, HEFT_FLOAT32, shape.rank, shape.dims), 1, 1);
        for (int weights = rms || i % 2 ? 1 : 2; weights > 0; weights--)
            case_constant(&test, HEFT_FLOAT32, shape.rank - axis, shape.dims + axis);
        for (int statistics = !rms && i % 4 == 0 ? 2 : 0; statistics > 0; statistics--)
            case_add_output(&test);
        heft_set_int(test.node, "axis", i % 2 ? axis : axis - shape.rank);
        heft_set_float(test.node, "epsilon", 1e-3F);
        check_kernels(&test, 1e-5);
    }
    assert_checked("layer_norm");
}

/* The mean of the squares less the square of the mean would be wrong by more than the answer. */
static void norms_survive_a_large_mean(void **state)
{
    (void)state;
    uint64_t random = 3;
    for (int instance = 0; instance < 2; instance++) {
        kernel_case test;
        case_start(&test, instance ? "InstanceNormalization" : "LayerNormalization", &random);
        scale_and_shift(case_input(&test, HEFT_FLOAT32, SHAPE(2, 50, 50)), 1, 3000);
        case_constant(&test, HEFT_FLOAT32, SHAPE(50));
        case_constant(&test, HEFT_FLOAT32, SHAPE(50));
        check_kernels(&test, 1e-2);
    }
}

static void batch_norm_matches_reference(void **state)
{
    (void)state;
    uint64_t random = 4;
    for (int i = 0; i < 40; i++) {
        heft_array shape = random_shape(&random, 2, 5);
        kernel_case test;
        case_start(&test, "BatchNormalization", &random);
        case_input(&test, HEFT_FLOAT32, shape.rank, shape.dims);
        for (int k = 0; k < 3; k++)
            case_constant(&test, HEFT_FLOAT32, SHAPE(shape.dims[1]));
        scale_and_shift(case_constant(&test, HEFT_FLOAT32, SHAPE(shape.dims[1])), 0.3, 1);
        check_kernels(&test, 2e-6);
    }
    assert_checked("batch_norm");
}

static void group_norm_matches_reference(void **state)
{
    (void)state;
    uint64_t random = 5;
    for (int i = 0; i < 48; i++) {
        heft_array shape = random_shape(&random, 3, 4);
        int64_t groups = shape.dims[1];
        shape.dims[1] *= i % 2 ? 1 : 3;
        shape.dims[2] += 5;
        kernel_case test;
        case_start(&test, i % 2 ? "InstanceNormalization" : "GroupNormalization", &random);
        scale_and_shift(case_input(&test, HEFT_FLOAT32, shape.rank, shape.dims), 1, 1);
        for (int k = 0; k < 2; k++)
            case_constant(&test, HEFT_FLOAT32, SHAPE(i % 4 ? shape.dims[1] : groups));
        if (i % 2 == 0)
            heft_set_int(test.node, "num_groups", groups);
        check_kernels(&test, 1e-5);
    }
    assert_checked("group_norm");
}

static void reduce_matches_reference(void **state)
{
    (void)state;
    static const char *const names[] = {"ReduceSum", "ReduceMean",      "ReduceMax",
                                        "ReduceMin", "ReduceSumSquare", "ReduceL2"};
    uint64_t random = 6;
    for (int i = 0; i < 180; i++) {
        heft_array shape = random_shape(&random, 0, 4);
        int64_t axes[4];
        int count = 0;
        for (int axis = 0; axis < shape.rank; axis++)
            if (heft_random_between(&random, 0, 1))
                axes[count++] = i % 5 ? axis : axis - shape.rank;
        kernel_case test;
        case_start(&test, names[i % 6], &random);
        heft_array *x = case_input(&test, HEFT_FLOAT32, shape.rank, shape.dims);
        scale_and_shift(x, 1, i % 11 < 5 ? 4 : -4); /* so that a stray zero shows */
        if (i % 7 < 2)
            put_somewhere(x, i % 7 ? NAN : INFINITY, &random);
        case_ints(&test, count, axes);
        heft_set_int(test.node, "keepdims", heft_random_between(&random, 0, 1));
        heft_set_int(test.node, "noop_with_empty_axes", heft_random_between(&random, 0, 1));
        check_kernels(&test, 1e-6);
    }
    for (int i = 0; i < 30; i++) {
        heft_array shape = random_shape(&random, 3, 5);
        kernel_case test;
        case_start(&test, i % 2 ? "GlobalMaxPool" : "GlobalAveragePool", &random);
        scale_and_shift(case_input(&test, HEFT_FLOAT32, shape.rank, shape.dims), 1, -4);
        check_kernels(&test, 1e-6);
    }
    assert_checked("reduce");
}

static void pool_matches_reference(void **state)
{
    (void)state;
    uint64_t random = 7;
    for (int i = 0; i < 90; i++) {
        int rank = 1 + i % 3;
        int64_t dims[5] = {heft_random_between(&random, 1, 2),
                           heft_random_between(&random, 1, rank < 3 ? 90 : 20)};
        int64_t taps[3];
        int64_t strides[3];
        int64_t dilations[3];
        int64_t pads[6];
        for (int axis = 0; axis < rank; axis++) {
            taps[axis] = heft_random_between(&random, 1, 3);
            strides[axis] = heft_random_between(&random, 1, 3);
            dilations[axis] = heft_random_between(&random, 1, 2);
            pads[axis] = heft_random_between(&random, 0, taps[axis] - 1);
            pads[rank + axis] = heft_random_between(&random, 0, taps[axis] - 1);
            dims[2 + axis] = (taps[axis] - 1) * dilations[axis] +
                             heft_random_between(&random, 1, rank < 3 ? 12 : 4);
        }
        kernel_case test;
        case_start(&test, i % 2 ? "MaxPool" : "AveragePool", &random);
        heft_array *x = case_input(&test, HEFT_FLOAT32, 2 + rank, dims);
        if (i % 5 == 0)
            put_somewhere(x, NAN, &random);
        heft_set_ints(test.node, "kernel_shape", taps, rank);
        heft_set_ints(test.node, "strides", strides, rank);
        heft_set_ints(test.node, "dilations", dilations, rank);
        heft_set_ints(test.node, "pads", pads, 2 * (int64_t)rank);
        heft_set_int(test.node, "ceil_mode", heft_random_between(&random, 0, 1));
        heft_set_int(test.node, "count_include_pad", heft_random_between(&random, 0, 1));
        check_kernels(&test, i % 2 ? 0 : 2e-6);
    }
    assert_checked("pool");
}

static void resize_matches_reference(void **state)
{
    (void)state;
    static const char *const modes[] = {"nearest", "linear", "cubic"};
    static const char *const coordinates[] = {"half_pixel", "asymmetric", "align_corners",
                                              "pytorch_half_pixel"};
    uint64_t random = 8;
    for (int i = 0; i < 60; i++) {
        heft_array shape = random_shape(&random, 3, 4);
        kernel_case test;
        case_start(&test, "Resize", &random);
        case_input(&test, HEFT_FLOAT32, shape.rank, shape.dims);
        case_absent(&test);
        case_absent(&test);
        for (int axis = 2; axis < shape.rank; axis++)
            shape.dims[axis] = heft_random_between(&random, 1, 2 * shape.dims[axis] + 1);
        case_ints(&test, shape.rank, shape.dims);
        heft_set_string(test.node, "mode", modes[i % 3]);
        heft_set_string(test.node, "coordinate_transformation_mode", coordinates[i % 4]);
        heft_set_int(test.node, "antialias", i % 3 && i % 5 == 0);
        check_kernels(&test, i % 3 ? 3e-6 : 0);
    }
    assert_checked("resize");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(softmax_matches_reference),
        cmocka_unit_test(layer_norm_matches_reference),
        cmocka_unit_test(norms_survive_a_large_mean),
        cmocka_unit_test(batch_norm_matches_reference),
        cmocka_unit_test(group_norm_matches_reference),
        cmocka_unit_test(reduce_matches_reference),
        cmocka_unit_test(pool_matches_reference),
        cmocka_unit_test(resize_matches_reference),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
