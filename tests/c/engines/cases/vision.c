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

const case_generator vision_cases[] = {
    {GENERATOR(regions_of_interest), "simd"},
    {0},
};
