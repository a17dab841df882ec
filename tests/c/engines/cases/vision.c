/* Operators that resample or pool an image, in the forms that only the CPU has kernels for. */
#include <math.h>

#include "engines/cases/cases.h"

static void put_somewhere(const heft_array *array, double value, uint64_t *random)
{
    heft_put(array, pick(random, 0, heft_array_count(array) - 1), value);
}

/* In some cases, an element that is not finite. */
static void add_special(const heft_array *array, int index, uint64_t *random)
{
    static const double specials[] = {NAN, INFINITY, -INFINITY};
    if (index % 11 < HEFT_COUNT(specials))
        put_somewhere(array, specials[index % 11], random);
}

/* Some reach outside the image or run backwards, and some have samples exactly on elements. */
static void add_regions(kernel_case *test, const heft_array *x, int64_t count, int64_t columns)
{
    heft_array *regions = case_input(test, HEFT_FLOAT32, SHAPE(count, columns));
    for (int64_t i = 0; i < count; i++) {
        heft_put(regions, i * columns, (double)pick(test->random, 0, x->dims[0] - 1));
        for (int k = 0; k < 4; k++) {
            int64_t size = x->dims[3 - k % 2];
            double place = (double)pick(test->random, k < 2 ? -30 : 0, 10 * size + 30) / 10;
            heft_put(regions, (i + 1) * columns - 4 + k, i % 3 ? place : round(place));
        }
    }
}

static void regions_of_interest(void)
{
    uint64_t random = 1;
    for (int i = 0; i < 60; i++) {
        bool aligned = i % 4 != 0;
        int64_t count = i % 5 ? pick(&random, 1, 12) : 1;
        int64_t bins[] = {pick(&random, 1, i % 5 ? 7 : 2), pick(&random, 1, i % 5 ? 7 : 2)};
        kernel_case test;
        case_start(&test, aligned ? "RoiAlign" : "MaxRoiPool", &random);
        int64_t dims[] = {pick(&random, 1, 2), pick(&random, 1, i % 3 ? 20 : 90),
                          pick(&random, 1, 14), pick(&random, 1, 14)};
        heft_array *x = case_input(&test, HEFT_FLOAT32, 4, dims);
        add_special(x, i, &random);
        add_regions(&test, x, count, aligned ? 4 : 5);
        heft_set_float(test.node, "spatial_scale", i % 7 ? 1 : 0.5F);
        if (aligned) {
            heft_array *images = case_input(&test, HEFT_INT64, SHAPE(count));
            for (int64_t k = 0; k < count; k++)
                heft_put_int(images, k, pick(&random, 0, dims[0] - 1));
            heft_set_int(test.node, "output_height", bins[0]);
            heft_set_int(test.node, "output_width", bins[1]);
            heft_set_int(test.node, "sampling_ratio", pick(&random, 0, 3));
            heft_set_string(test.node, "mode", i % 4 == 1 ? "max" : "avg");
            heft_set_string(test.node, "coordinate_transformation_mode",
                            pick(&random, 0, 1) ? "half_pixel" : "output_half_pixel");
        } else {
            heft_set_ints(test.node, "pooled_shape", bins, 2);
        }
        check_kernels(&test, aligned ? 3e-6 : 0);
    }
}

static void resize_to(kernel_case *test, const heft_array *shape, const char *mode)
{
    case_absent(test);
    case_absent(test);
    case_ints(test, shape->rank, shape->dims);
    heft_set_string(test->node, "mode", mode);
}

static const char *const interpolations[] = {"nearest", "linear", "cubic"};

/* A blend of bytes that lies halfway between two levels may be rounded to either. */
static void any_type_resized(void)
{
    static const heft_type types[] = {HEFT_FLOAT32, HEFT_UINT8, HEFT_INT8, HEFT_INT32, HEFT_INT64};
    uint64_t random = 2;
    for (int i = 0; i < 150; i++) {
        heft_type type = types[i % 5];
        int mode = i % 5 < 3 ? i % 3 : 0;
        heft_array shape = random_shape(&random, 1, 5);
        kernel_case test;
        case_start(&test, "Resize", &random);
        heft_array *x = case_input(&test, type, shape.rank, shape.dims);
        if (type == HEFT_FLOAT32 && mode < 2)
            add_special(x, i, &random);
        for (int axis = 0; axis < shape.rank; axis++)
            if (pick(&random, 0, 1))
                shape.dims[axis] = pick(&random, 1, 2 * shape.dims[axis] + 1);
        resize_to(&test, &shape, interpolations[mode]);
        heft_set_int(test.node, "antialias", mode && i % 4 == 0);
        check_kernels(&test, mode == 0 ? 0 : type == HEFT_FLOAT32 ? 3e-6 : 2e-3);
    }
}

/* Lines of several chunks, and steps from much smaller than a pixel to larger than a vector. */
static void long_lines_resized(void)
{
    static const int64_t widths[][2] = {{1500, 4700}, {5000, 1900}, {4500, 600}, {4500, 70}};
    static const int64_t channels[] = {1, 3, 2, 19};
    uint64_t random = 3;
    for (int i = 0; i < 16; i++) {
        int64_t depth = channels[i / 4];
        heft_array shape = {.rank = 3, .dims = {2, widths[i % 4][0] / (i < 12 ? 1 : 8), depth}};
        kernel_case test;
        case_start(&test, "Resize", &random);
        case_input(&test, HEFT_FLOAT32, shape.rank, shape.dims);
        shape.dims[0] = pick(&random, 2, 3);
        shape.dims[1] = widths[i % 4][1] / (i < 12 ? 1 : 8);
        resize_to(&test, &shape, interpolations[i % 3]);
        heft_set_int(test.node, "antialias", i % 3 && i % 5 < 2);
        check_kernels(&test, i % 3 ? 3e-6 : 0);
    }
}

/* Sets a window of `rank` axes, and gives the spatial axes of a shape that it fits. Padding may be
 * wider than the window, unless `inside`. */
static void set_window(kernel_case *test, int rank, int64_t longest, bool inside, int64_t *dims)
{
    uint64_t *random = test->random;
    int64_t taps[3];
    int64_t strides[3];
    int64_t dilations[3];
    int64_t pads[6];
    for (int axis = 0; axis < rank; axis++) {
        bool is_last = axis == rank - 1;
        int64_t most = is_last && pick(random, 0, 3) == 0 ? 20 : 3;
        taps[axis] = pick(random, 1, most);
        strides[axis] = pick(random, 1, most);
        dilations[axis] = inside || pick(random, 0, 2) ? 1 : 2;
        pads[axis] = pick(random, 0, taps[axis] - inside);
        pads[rank + axis] = pick(random, 0, taps[axis] - inside);
        dims[axis] = (taps[axis] - 1) * dilations[axis] + pick(random, 1, is_last ? longest : 4);
    }
    heft_set_ints(test->node, "kernel_shape", taps, rank);
    heft_set_ints(test->node, "strides", strides, rank);
    heft_set_ints(test->node, "dilations", dilations, rank);
    heft_set_ints(test->node, "pads", pads, 2 * (int64_t)rank);
    heft_set_int(test->node, "ceil_mode", pick(random, 0, 1));
}

static void every_pool(void)
{
    static const struct {
        const char *name;
        heft_type type;
        double tolerance;
    } kinds[] = {{"MaxPool", HEFT_FLOAT32, 0},
                 {"MaxPool", HEFT_UINT8, 0},
                 {"MaxPool", HEFT_INT8, 0},
                 {"AveragePool", HEFT_FLOAT32, 2e-6},
                 {"LpPool", HEFT_FLOAT32, 2e-6}};
    uint64_t random = 4;
    for (int i = 0; i < 150; i++) {
        int rank = 1 + i % 3;
        heft_type type = kinds[i % 5].type;
        bool is_long = rank == 1 && i % 4 == 0;
        int64_t dims[5] = {pick(&random, 1, 2), pick(&random, 1, i % 2 || is_long ? 5 : 70 / rank)};
        kernel_case test;
        case_start(&test, kinds[i % 5].name, &random);
        set_window(&test, rank, is_long ? 9000 : 60 / rank, type != HEFT_FLOAT32, dims + 2);
        heft_array *x = case_input(&test, type, 2 + rank, dims);
        if (type == HEFT_FLOAT32)
            add_special(x, i, &random);
        heft_set_int(test.node, "count_include_pad", pick(&random, 0, 1));
        heft_set_int(test.node, "p", pick(&random, 1, 4));
        check_kernels(&test, kinds[i % 5].tolerance);
    }
    for (int i = 0; i < 12; i++) {
        heft_array shape = random_shape(&random, 3, 5);
        kernel_case test;
        case_start(&test, "GlobalLpPool", &random);
        case_input(&test, HEFT_FLOAT32, shape.rank, shape.dims);
        heft_set_int(test.node, "p", 1 + i % 4);
        check_kernels(&test, 2e-6);
    }
}

static void indices_of_maxima(void)
{
    uint64_t random = 5;
    for (int i = 0; i < 60; i++) {
        int rank = 1 + i % 3;
        int64_t dims[5] = {pick(&random, 1, 2), pick(&random, 1, 5)};
        kernel_case test;
        case_start(&test, "MaxPool", &random);
        set_window(&test, rank, 90 / rank, false, dims + 2);
        const heft_type byte = i % 2 ? HEFT_INT8 : HEFT_UINT8;
        heft_array *x = case_input(&test, i % 5 == 3 ? byte : HEFT_FLOAT32, 2 + rank, dims);
        for (int64_t k = 0; k < heft_array_count(x); k++) {
            double tied = round(heft_get(x, k));
            heft_put(x, k, tied < 0 && i % 4 == 0 ? -INFINITY : tied);
        }
        for (int k = 0; k < 20; k++)
            add_special(x, i, &random);
        heft_set_int(test.node, "storage_order", i % 2);
        case_add_output(&test);
        check_kernels(&test, 0);
    }
}

static void grids_sampled(void)
{
    static const char *const modes[] = {"linear", "nearest", "cubic"};
    static const char *const paddings[] = {"zeros", "border", "reflection"};
    uint64_t random = 21;
    for (int i = 0; i < 54; i++) {
        const heft_type type = i % 4 ? HEFT_FLOAT32 : HEFT_FLOAT64;
        const int rank = (int)pick(&random, 1, 3);
        int64_t dims[5] = {pick(&random, 1, 2), pick(&random, 1, i % 5 ? 5 : 90)};
        int64_t points[5] = {dims[0]};
        for (int axis = 0; axis < rank; axis++) {
            dims[2 + axis] = pick(&random, 1, 7);
            points[1 + axis] = pick(&random, 1, 24 / rank);
        }
        points[1 + rank] = rank;
        kernel_case test;
        case_start(&test, "GridSample", &random);
        add_special(case_input(&test, type, 2 + rank, dims), i, &random);
        add_special(case_input(&test, type, 2 + rank, points), i + 5, &random);
        heft_set_string(test.node, "mode", modes[i % 3]);
        heft_set_string(test.node, "padding_mode", paddings[i / 3 % 3]);
        heft_set_int(test.node, "align_corners", i / 9 % 2);
        check_kernels(&test, type == HEFT_FLOAT32 ? 2e-6 : 1e-13);
    }
}

static void deformed_windows(void)
{
    uint64_t random = 22;
    for (int i = 0; i < 24; i++) {
        const int64_t groups = i % 3 ? 1 : 2;
        const int64_t offset_groups = i % 4 ? 1 : 3;
        const int64_t channels = groups * offset_groups * pick(&random, 1, i % 2 ? 4 : 40);
        const int64_t filters = groups * pick(&random, 1, 40);
        const int64_t images = pick(&random, 1, 2);
        const int64_t height = pick(&random, 1, 12);
        const int64_t width = pick(&random, 1, 12);
        const int64_t taps = offset_groups * 3 * 2;
        kernel_case test;
        case_start(&test, "DeformConv", &random);
        case_input(&test, HEFT_FLOAT32, SHAPE(images, channels, 2 * height, width));
        (i % 5 ? case_constant : case_input)(&test, HEFT_FLOAT32,
                                             SHAPE(filters, channels / groups, 3, 2));
        case_input(&test, HEFT_FLOAT32, SHAPE(images, 2 * taps, height, width));
        if (i % 2)
            case_constant(&test, HEFT_FLOAT32, SHAPE(filters));
        else
            case_absent(&test);
        if (i % 3)
            case_input(&test, HEFT_FLOAT32, SHAPE(images, taps, height, width));
        heft_set_int(test.node, "group", groups);
        heft_set_int(test.node, "offset_group", offset_groups);
        heft_set_ints(test.node, "strides", (const int64_t[]){2, 1}, 2);
        heft_set_ints(test.node, "dilations", (const int64_t[]){1, 2}, 2);
        heft_set_ints(test.node, "pads", (const int64_t[]){1, 2, 0, 0}, 4);
        check_kernels(&test, 2e-5);
    }
}

static void local_responses(void)
{
    uint64_t random = 23;
    for (int i = 0; i < 24; i++) {
        const int64_t channels = pick(&random, 3, 70);
        kernel_case test;
        case_start(&test, "LRN", &random);
        add_special(case_input(&test, HEFT_FLOAT32, SHAPE(2, channels, 1 + i % 3, 1 + i)), i,
                    &random);
        heft_set_int(test.node, "size", 1 + i % 6);
        heft_set_float(test.node, "alpha", i % 2 ? 1e-4F : 3);
        heft_set_float(test.node, "beta", i % 3 ? 0.75F : 0.4F);
        check_kernels(&test, 1e-6);
    }
}

static void planes_of_halves_pooled(void)
{
    uint64_t random = 31;
    for (int i = 0; i < 12; i++) {
        kernel_case test;
        case_start(&test, i % 2 ? "GlobalMaxPool" : "GlobalAveragePool", &random);
        case_input(&test, HEFT_FLOAT16,
                   SHAPE(2, pick(&random, 1, 90), pick(&random, 1, i < 10 ? 7 : 70),
                         pick(&random, 1, 50)));
        check_kernels(&test, 1e-3);
    }
}

const case_generator vision_cases[] = {
    {GENERATOR(planes_of_halves_pooled), "simd"},
    {GENERATOR(grids_sampled), "simd"},
    {GENERATOR(deformed_windows), "simd"},
    {GENERATOR(local_responses), "simd"},
    {GENERATOR(every_pool), "simd"},
    {GENERATOR(indices_of_maxima), "simd"},
    {GENERATOR(any_type_resized), "simd"},
    {GENERATOR(long_lines_resized), "simd"},
    {GENERATOR(regions_of_interest), "simd"},
    {0},
};
