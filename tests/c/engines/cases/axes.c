/* Operators that work along axes or over windows. */
#include <math.h>

#include "engines/cases/cases.h"

static void put_somewhere(const heft_array *array, double value, uint64_t *random)
{
    heft_put(array, heft_random_between(random, 0, heft_array_count(array) - 1), value);
}

static void scale_and_shift(const heft_array *array, double scale, double shift)
{
    for (int64_t i = 0; i < heft_array_count(array); i++)
        heft_put(array, i, heft_get(array, i) * scale + shift);
}

static void fill_range(const heft_array *array, int64_t first, int64_t end, double value)
{
    for (int64_t i = first; i < end; i++)
        heft_put(array, i, value);
}

static void softmax(void)
{
    static const double specials[] = {-INFINITY, -3e38, INFINITY, NAN};
    uint64_t random = 1;
    for (int i = 0; i < 120; i++) {
        heft_array shape = random_shape(&random, 1, i % 8 ? 4 : 7);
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
}

/* The first row is all masked, and the second for whole parts of its length. */
static void softmax_keeps_masked_rows_apart(void)
{
    static const int64_t lengths[] = {5, 40001};
    uint64_t random = 2;
    for (int i = 0; i < 4; i++) {
        int64_t length = lengths[i / 2];
        kernel_case test;
        case_start(&test, i % 2 ? "Softmax" : "LogSoftmax", &random);
        fill_range(case_input(&test, HEFT_FLOAT32, SHAPE(3, length)), 0, length * 7 / 4, -INFINITY);
        check_kernels(&test, 2e-6);
    }
}

static void layer_norm(void)
{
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
}

static void layer_norm_with_weights_that_broadcast(void)
{
    uint64_t random = 3;
    for (int i = 0; i < 36; i++) {
        bool rms = i % 3 == 0;
        heft_array shape = random_shape(&random, 1, 4);
        shape.dims[shape.rank - 1] += 3; /* a few numbers may lie too close for any tolerance */
        int axis = (int)heft_random_between(&random, 0, shape.rank - 1);
        int weighted = i % 5 ? axis : (int)heft_random_between(&random, 0, shape.rank);
        kernel_case test;
        case_start(&test, rms ? "RMSNormalization" : "LayerNormalization", &random);
        scale_and_shift(case_input(&test, HEFT_FLOAT32, shape.rank, shape.dims), 1, 1);
        for (int weights = rms || i % 2 ? 1 : 2; weights > 0; weights--)
            case_constant(&test, HEFT_FLOAT32, shape.rank - weighted, shape.dims + weighted);
        for (int statistics = !rms && i % 4 == 0 ? 2 : 0; statistics > 0; statistics--)
            case_add_output(&test);
        heft_set_int(test.node, "axis", i % 2 ? axis : axis - shape.rank);
        heft_set_float(test.node, "epsilon", 1e-3F);
        check_kernels(&test, 1e-5);
    }
}

static void group_norm(void)
{
    uint64_t random = 4;
    for (int i = 0; i < 48; i++) {
        heft_array shape = random_shape(&random, 3, 6);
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
}

/* The mean of the squares less the square of the mean would be wrong by more than the answer. */
static void norms_survive_a_large_mean(void)
{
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

static void long_norms_survive_a_large_mean(void)
{
    uint64_t random = 5;
    for (int i = 0; i < 2; i++) {
        kernel_case test;
        case_start(&test, "InstanceNormalization", &random);
        scale_and_shift(case_input(&test, HEFT_FLOAT32, SHAPE(1, 3, i ? 30011 : 50)), 1, 3000);
        case_constant(&test, HEFT_FLOAT32, SHAPE(3));
        case_constant(&test, HEFT_FLOAT32, SHAPE(3));
        check_kernels(&test, 1e-2);
    }
}

/* Each part of the row has its own mean, and the distances between those are most of the answer. */
static void norms_join_unlike_parts(void)
{
    enum {
        LENGTH = 30011
    };
    uint64_t random = 6;
    kernel_case test;
    case_start(&test, "LayerNormalization", &random);
    fill_range(case_input(&test, HEFT_FLOAT32, SHAPE(2, LENGTH)), 0, LENGTH / 3, 20);
    case_constant(&test, HEFT_FLOAT32, SHAPE(LENGTH));
    case_add_output(&test);
    case_add_output(&test);
    check_kernels(&test, 1e-5);
}

static void batch_norm(void)
{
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
}

static void batch_norm_with_variable_statistics(void)
{
    uint64_t random = 5;
    for (int i = 0; i < 16; i++) {
        heft_array shape = random_shape(&random, 1, 5);
        int64_t channels = shape.rank > 1 ? shape.dims[1] : 1;
        kernel_case test;
        case_start(&test, "BatchNormalization", &random);
        case_input(&test, HEFT_FLOAT32, shape.rank, shape.dims);
        for (int list = 0; list < 3; list++)
            case_constant(&test, HEFT_FLOAT32, SHAPE(channels));
        const heft_array *variances = case_input(&test, HEFT_FLOAT32, SHAPE(channels));
        for (int64_t k = 0; k < channels; k++)
            heft_put(variances, k, fabs(heft_get(variances, k)));
        heft_set_float(test.node, "epsilon", 0.1F);
        check_kernels(&test, 1e-6);
    }
}

static void common_reductions(void)
{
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
}

static void every_reduction(void)
{
    static const struct {
        const char *name;
        double scale;
        double shift; /* so that a stray zero shows */
        double tolerance;
    } kinds[] = {
        {"ReduceSum", 1, 4, 1e-6},       {"ReduceMean", 1, -4, 1e-6},
        {"ReduceMax", 1, -4, 0},         {"ReduceMin", 1, 4, 0},
        {"ReduceL1", 1, 0, 1e-6},        {"ReduceL2", 1, 4, 1e-6},
        {"ReduceSumSquare", 1, 4, 1e-6}, {"ReduceLogSum", 1, 9, 1e-6},
        {"ReduceProd", 0.01, 1, 2e-5},   {"ReduceLogSumExp", 3, 200, 1e-6},
    };
    uint64_t random = 7;
    for (int i = 0; i < 90; i++) {
        int kind = i % HEFT_COUNT(kinds);
        heft_array shape = random_shape(&random, 0, i % 9 ? 4 : 7);
        int64_t axes[HEFT_MAX_RANK];
        int count = 0;
        for (int axis = 0; axis < shape.rank; axis++)
            if (heft_random_between(&random, 0, 1))
                axes[count++] = i % 3 ? axis : axis - shape.rank;
        kernel_case test;
        case_start(&test, kinds[kind].name, &random);
        heft_array *x = case_input(&test, HEFT_FLOAT32, shape.rank, shape.dims);
        scale_and_shift(x, kinds[kind].scale, kinds[kind].shift);
        if (i % 7 < 2)
            put_somewhere(x, i % 7 ? NAN : INFINITY, &random);
        case_ints(&test, count, axes);
        heft_set_int(test.node, "keepdims", heft_random_between(&random, 0, 1));
        heft_set_int(test.node, "noop_with_empty_axes", heft_random_between(&random, 0, 1));
        check_kernels(&test, kinds[kind].tolerance);
    }
    for (int i = 0; i < 12; i++) {
        heft_array shape = random_shape(&random, 3, 5);
        kernel_case test;
        case_start(&test, i % 2 ? "GlobalMaxPool" : "GlobalAveragePool", &random);
        scale_and_shift(case_input(&test, HEFT_FLOAT32, shape.rank, shape.dims), 1, -4);
        check_kernels(&test, 1e-6);
    }
}

/* One running total would be wrong in the third digit. */
static void long_sums_stay_accurate(void)
{
    uint64_t random = 8;
    kernel_case test;
    case_start(&test, "GlobalAveragePool", &random);
    scale_and_shift(case_input(&test, HEFT_FLOAT32, SHAPE(1, 2, 300007)), 1e-3, 0.1);
    check_kernels(&test, 1e-6);
}

static void arg_best(void)
{
    uint64_t random = 9;
    for (int i = 0; i < 40; i++) {
        bool cut = i < 8;
        heft_array shape =
            cut ? (heft_array){.rank = 2, .dims = {2, 20011}} : random_shape(&random, 1, 4);
        kernel_case test;
        case_start(&test, i % 2 ? "ArgMax" : "ArgMin", &random);
        heft_array *x = case_input(&test, HEFT_FLOAT32, shape.rank, shape.dims);
        for (int64_t k = 0; k < heft_array_count(x); k++)
            heft_put(x, k, round(heft_get(x, k))); /* so that there are ties */
        for (int k = 0; i % 3 == 0 && k < 3; k++)
            put_somewhere(x, NAN, &random);
        if (i % 11 == 10)
            fill_range(x, 0, heft_array_count(x), i % 2 ? -INFINITY : INFINITY);
        heft_set_int(test.node, "axis", cut ? -1 : heft_random_between(&random, 0, shape.rank - 1));
        heft_set_int(test.node, "keepdims", heft_random_between(&random, 0, 1));
        heft_set_int(test.node, "select_last_index", i / 2 % 2);
        check_kernels(&test, 0);
    }
}

static void pooling(void)
{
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
}

static void resized_images(void)
{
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
}

static const char *const roundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"};

/* It may reach outside the input, or run backwards. */
static void add_roi(kernel_case *test, int rank, int first, int end)
{
    heft_array *roi = case_constant(test, HEFT_FLOAT32, SHAPE(2 * (int64_t)rank));
    scale_and_shift(roi, 0.4, 0.5);
    for (int axis = 0; axis < rank; axis++) {
        if (axis < first || axis >= end) {
            heft_put(roi, axis, 0);
            heft_put(roi, rank + axis, 1);
        }
    }
}

static void any_axes_resized(void)
{
    static const char *const modes[] = {"nearest", "linear", "cubic"};
    static const char *const coordinates[] = {
        "tf_crop_and_resize", "half_pixel",    "half_pixel_symmetric",
        "pytorch_half_pixel", "align_corners", "tf_half_pixel_for_nn",
        "asymmetric"};
    uint64_t random = 11;
    for (int i = 0; i < 84; i++) {
        heft_array shape = random_shape(&random, 1, 5);
        int first = shape.rank > 2 ? 2 : 0;
        int end = shape.rank;
        if (shape.rank == 4 && i % 2) { /* as TensorFlow has its pictures */
            first--;
            end--;
        }
        kernel_case test;
        case_start(&test, "Resize", &random);
        case_input(&test, HEFT_FLOAT32, shape.rank, shape.dims);
        if (i % 7 == 0)
            add_roi(&test, shape.rank, first, end);
        else
            case_absent(&test);
        case_absent(&test);
        for (int axis = first; axis < end; axis++)
            shape.dims[axis] = heft_random_between(&random, 1, 2 * shape.dims[axis] + 1);
        case_ints(&test, shape.rank, shape.dims);
        heft_set_string(test.node, "mode", modes[i % 3]);
        heft_set_string(test.node, "coordinate_transformation_mode", coordinates[i % 7]);
        heft_set_string(test.node, "nearest_mode", roundings[i % 4]);
        heft_set_int(test.node, "antialias", i % 3 && i % 5 == 0);
        heft_set_int(test.node, "exclude_outside", i % 4 == 1);
        heft_set_float(test.node, "extrapolation_value", 2);
        check_kernels(&test, i % 3 ? 3e-6 : 0);
    }
}

/* Many coordinates here are ties, or miss one only by the rounding of the scale. */
static void nearest_picks_the_same_elements_for_inexact_scales(void)
{
    static const float scales[] = {2, 0.5F, 1.5F, 0.7F, 1.1F, 1.0F / 3};
    uint64_t random = 12;
    for (int i = 0; i < 8 * HEFT_COUNT(scales); i++) {
        kernel_case test;
        case_start(&test, "Resize", &random);
        case_input(&test, HEFT_FLOAT32, SHAPE(1500));
        case_absent(&test);
        heft_put(case_constant(&test, HEFT_FLOAT32, SHAPE(1)), 0, scales[i / 8]);
        heft_set_string(test.node, "coordinate_transformation_mode",
                        i / 4 % 2 ? "asymmetric" : "half_pixel");
        heft_set_string(test.node, "nearest_mode", roundings[i % 4]);
        check_kernels(&test, 0);
    }
}

const case_generator axes_cases[] = {
    {GENERATOR(softmax), "simd gpu"},
    {GENERATOR(softmax_keeps_masked_rows_apart), "simd gpu"},
    {GENERATOR(layer_norm), "simd gpu"},
    {GENERATOR(layer_norm_with_weights_that_broadcast), "gpu"},
    {GENERATOR(group_norm), "simd gpu"},
    {GENERATOR(norms_survive_a_large_mean), "simd gpu"},
    {GENERATOR(long_norms_survive_a_large_mean), "simd gpu"},
    {GENERATOR(norms_join_unlike_parts), "simd gpu"},
    {GENERATOR(batch_norm), "simd gpu"},
    {GENERATOR(batch_norm_with_variable_statistics), "gpu"},
    {GENERATOR(common_reductions), "simd gpu"},
    {GENERATOR(every_reduction), "simd gpu"},
    {GENERATOR(long_sums_stay_accurate), "simd gpu"},
    {GENERATOR(arg_best), "simd gpu"},
    {GENERATOR(pooling), "simd gpu"},
    {GENERATOR(resized_images), "simd gpu"},
    {GENERATOR(any_axes_resized), "simd gpu"},
    {GENERATOR(nearest_picks_the_same_elements_for_inexact_scales), "simd gpu"},
    {0},
};
