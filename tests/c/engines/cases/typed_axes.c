/* Operators that work along axes, in every type that the CPU has loops for, and in shapes that are
 * cut into strips and parts. */
#include <math.h>

#include "engines/cases/cases.h"

static const heft_type types[] = {HEFT_FLOAT32, HEFT_FLOAT64, HEFT_INT64, HEFT_INT32,
                                  HEFT_INT8,    HEFT_UINT8,   HEFT_BOOL};

enum {
    FLOAT_TYPES = 2,
    NUMBER_TYPES = 6,
    TYPES = HEFT_COUNT(types)
};

/* [outer, length, inner]: long lines, long columns, many columns, and many short lines. */
static const int64_t cut_shapes[][3] = {{2, 33001, 1}, {1, 11003, 3}, {1, 270, 131},
                                        {2, 5, 1100},  {1100, 3, 1},  {70, 130, 1}};

enum {
    CUT_SHAPES = HEFT_COUNT(cut_shapes)
};

/* The first few indices give those shapes, and the others random ones. */
static heft_array shape_with_axis(int index, uint64_t *random, int *axis)
{
    heft_array shape = index < CUT_SHAPES
                           ? heft_array_make(HEFT_FLOAT32, 3, cut_shapes[index], NULL)
                           : random_shape(random, 1, 4);
    *axis = index < CUT_SHAPES ? 1 : (int)pick(random, 0, shape.rank - 1);
    return shape;
}

static void scale_and_shift(const heft_array *array, double scale, double shift)
{
    for (int64_t i = 0; i < heft_array_count(array); i++)
        heft_put(array, i, heft_get(array, i) * scale + shift);
}

/* Half of the time, a few of the values that are at the ends of the type's order. */
static void plant_extremes(const heft_array *x, uint64_t *random)
{
    static const double specials[] = {NAN, INFINITY, -INFINITY, -0.0};
    for (int64_t left = pick(random, -2, 3); left > 0; left--) {
        int64_t at = pick(random, 0, heft_array_count(x) - 1);
        if (heft_type_is(x->type, HEFT_FLOATS))
            heft_put(x, at, specials[pick(random, 0, HEFT_COUNT(specials) - 1)]);
        else
            heft_put_int(x, at,
                         (int64_t)((UINT64_C(1) << (heft_type_bits(x->type) - 1)) - left % 2));
    }
}

static void make_ties(const heft_array *x)
{
    for (int64_t i = 0; i < heft_array_count(x); i++)
        heft_put(x, i, round(heft_get(x, i)));
}

static double tolerance_of(heft_type type, double in_float32)
{
    return type == HEFT_FLOAT64 ? in_float32 * 1e-7 : in_float32;
}

static void reductions(void)
{
    static const struct {
        const char *name;
        double scale; /* of floats */
        double shift;
        bool is_exact; /* in integers, where any number will do */
    } kinds[] = {
        {"ReduceSum", 1, 4, true},     {"ReduceMean", 1, -4, true},
        {"ReduceMax", 1, -4, true},    {"ReduceMin", 1, 4, true},
        {"ReduceL1", 1, 0, true},      {"ReduceSumSquare", 1, 4, true},
        {"ReduceProd", 0.01, 1, true}, {"ReduceL2", 1, 4, false},
        {"ReduceLogSum", 1, 9, false}, {"ReduceLogSumExp", 3, 200, false},
    };
    uint64_t random = 1;
    for (int i = 0; i < 2 * TYPES * HEFT_COUNT(kinds); i++) {
        int kind = i % HEFT_COUNT(kinds);
        heft_type type = types[i % TYPES];
        int axis;
        heft_array shape = shape_with_axis((int)pick(&random, 0, 2 * CUT_SHAPES), &random, &axis);
        kernel_case test;
        case_start(&test, kinds[kind].name, &random);
        heft_array *x = case_input(&test, type, shape.rank, shape.dims);
        bool floats = heft_type_is(type, HEFT_FLOATS);
        if (floats)
            scale_and_shift(x, kinds[kind].scale, kinds[kind].shift);
        if (floats || kinds[kind].is_exact)
            plant_extremes(x, &random);
        case_ints(&test, i % 3 ? 1 : 2, (int64_t[]){axis, 0});
        heft_set_int(test.node, "keepdims", pick(&random, 0, 1));
        check_kernels(&test, tolerance_of(type, 1e-6));
    }
}

/* In float32 it would be infinite on the way, and then stay so. */
static void products_may_leave_the_range_and_return(void)
{
    uint64_t random = 2;
    kernel_case test;
    case_start(&test, "ReduceProd", &random);
    heft_array *x = case_input(&test, HEFT_FLOAT32, SHAPE(8));
    for (int i = 0; i < 8; i++)
        heft_put(x, i, i % 2 ? 1e30 : 1e-30);
    check_kernels(&test, 1e-6);
}

static void arg_best(void)
{
    uint64_t random = 3;
    for (int i = 0; i < TYPES * (CUT_SHAPES + 4); i++) {
        int axis;
        heft_array shape = shape_with_axis(i / TYPES, &random, &axis);
        kernel_case test;
        case_start(&test, i % 2 ? "ArgMax" : "ArgMin", &random);
        heft_array *x = case_input(&test, types[i % TYPES], shape.rank, shape.dims);
        make_ties(x);
        plant_extremes(x, &random);
        heft_set_int(test.node, "axis", axis);
        heft_set_int(test.node, "select_last_index", pick(&random, 0, 1));
        check_kernels(&test, 0);
    }
}

static void softmax_and_its_like(void)
{
    static const char *const names[] = {"Softmax", "LogSoftmax", "Hardmax"};
    uint64_t random = 4;
    for (int i = 0; i < 6 * (CUT_SHAPES + 4); i++) {
        heft_type type = types[i % FLOAT_TYPES];
        int axis;
        heft_array shape = shape_with_axis(i / 6, &random, &axis);
        kernel_case test;
        case_start(&test, names[i % 3], &random);
        heft_array *x = case_input(&test, type, shape.rank, shape.dims);
        scale_and_shift(x, i % 5 ? 2 : 200, 0);
        if (i % 3 == 2)
            make_ties(x);
        plant_extremes(x, &random);
        heft_set_int(test.node, "axis", axis);
        check_kernels(&test, tolerance_of(type, 2e-6));
    }
}

static void scans(void)
{
    uint64_t random = 5;
    for (int i = 0; i < NUMBER_TYPES * (CUT_SHAPES + 3); i++) {
        int axis;
        heft_array shape = shape_with_axis(i / NUMBER_TYPES, &random, &axis);
        kernel_case test;
        case_start(&test, i % 5 < 3 ? "CumSum" : "CumProd", &random);
        heft_array *x = case_input(&test, types[i % NUMBER_TYPES], shape.rank, shape.dims);
        if (heft_type_is(x->type, HEFT_FLOATS))
            scale_and_shift(x, 0.01, 1);
        plant_extremes(x, &random);
        case_scalar(&test, HEFT_INT64, i % 2 ? axis : axis - shape.rank);
        heft_set_int(test.node, "exclusive", pick(&random, 0, 1));
        heft_set_int(test.node, "reverse", pick(&random, 0, 1));
        check_kernels(&test, 0);
    }
}

static void top_k(void)
{
    static const int64_t most_wanted[] = {1, 8, 50, 1000, INT64_MAX};
    uint64_t random = 6;
    for (int i = 0; i < NUMBER_TYPES * (CUT_SHAPES + 6); i++) {
        int axis;
        heft_array shape = shape_with_axis(i / NUMBER_TYPES, &random, &axis);
        int64_t most = heft_min(most_wanted[i % HEFT_COUNT(most_wanted)], shape.dims[axis]);
        kernel_case test;
        case_start(&test, "TopK", &random);
        heft_array *x = case_input(&test, types[i % NUMBER_TYPES], shape.rank, shape.dims);
        if (pick(&random, 0, 2) == 0)
            make_ties(x);
        plant_extremes(x, &random);
        case_ints(&test, 1, (int64_t[]){pick(&random, (most + 1) / 2, most)});
        case_add_output(&test);
        heft_set_int(test.node, "axis", axis);
        heft_set_int(test.node, "largest", pick(&random, 0, 1));
        check_kernels(&test, 0);
    }
}

static void norms_without_weights(void)
{
    uint64_t random = 7;
    for (int i = 0; i < 4 * (CUT_SHAPES + 6); i++) {
        heft_type type = types[i % FLOAT_TYPES];
        bool lp = i / 2 % 2;
        int axis;
        heft_array shape = shape_with_axis(i / 4, &random, &axis);
        shape.dims[axis] += lp ? 0 : 5; /* a few numbers may lie too close for any tolerance */
        kernel_case test;
        case_start(&test, lp ? "LpNormalization" : "MeanVarianceNormalization", &random);
        heft_array *x = case_input(&test, type, shape.rank, shape.dims);
        if (lp) {
            make_ties(x); /* so that some norms are zero */
            heft_set_int(test.node, "axis", axis);
            heft_set_int(test.node, "p", pick(&random, 1, 2));
        } else {
            scale_and_shift(x, 1, 1);
            heft_set_ints(test.node, "axes", (int64_t[]){axis, 0}, axis > 0 && i % 3 ? 2 : 1);
            heft_set_int(test.node, "normalize_variance", i % 5 > 0);
        }
        check_kernels(&test, tolerance_of(type, 1e-5));
    }
}

static void norms_of_doubles(void)
{
    static const struct {
        const char *name;
        int weights;
        int axis; /* whose length they have */
    } kinds[] = {{"LayerNormalization", 2, 2},
                 {"RMSNormalization", 1, 2},
                 {"InstanceNormalization", 2, 1},
                 {"GroupNormalization", 2, 1},
                 {"BatchNormalization", 4, 1}};
    uint64_t random = 8;
    for (int i = 0; i < 4 * HEFT_COUNT(kinds); i++) {
        int kind = i % HEFT_COUNT(kinds);
        int64_t dims[] = {pick(&random, 1, 3), 2 * pick(&random, 1, 12), pick(&random, 5, 600)};
        kernel_case test;
        case_start(&test, kinds[kind].name, &random);
        scale_and_shift(case_input(&test, HEFT_FLOAT64, 3, dims), 1, 1);
        for (int k = 0; k < kinds[kind].weights; k++)
            scale_and_shift(case_constant(&test, HEFT_FLOAT64, 1, &dims[kinds[kind].axis]), 0.3, 1);
        heft_set_int(test.node, "num_groups", 2);
        check_kernels(&test, 1e-13);
    }
}

const case_generator typed_axes_cases[] = {
    {GENERATOR(reductions), "simd"},
    {GENERATOR(products_may_leave_the_range_and_return), "simd"},
    {GENERATOR(arg_best), "simd"},
    {GENERATOR(softmax_and_its_like), "simd"},
    {GENERATOR(scans), "simd"},
    {GENERATOR(top_k), "simd"},
    {GENERATOR(norms_without_weights), "simd"},
    {GENERATOR(norms_of_doubles), "simd"},
    {0},
};
