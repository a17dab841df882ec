#include "tune/sample.h"

#include <math.h>
#include <string.h>

#include "base/numbers/random.h"
#include "graph/walk.h"

/* The sum of three uniform numbers from -1 to 1, which has a variance of 1. */
static double bell(uint64_t *random)
{
    const uint64_t mask = (1 << 21) - 1;
    uint64_t bits = heft_random_bits(random);
    uint64_t sum = (bits & mask) + ((bits >> 21) & mask) + ((bits >> 42) & mask);
    return (double)sum * 2 / (double)mask - 3;
}

void heft_fill_sample(const heft_array *array, uint64_t *random)
{
    bool floats = heft_type_is(array->type, HEFT_FLOATS);
    int64_t low = heft_type_is(array->type, HEFT_SIGNED) ? -100 : 0;
    int64_t high = array->type == HEFT_BOOL ? 1 : 100;
    int64_t count = heft_array_count(array);
    for (int64_t i = 0; i < count; i++) {
        if (floats)
            heft_put(array, i, bell(random));
        else
            heft_put_int(array, i, heft_random_between(random, low, high));
    }
}

/* The mean size of the finite elements. */
static double typical_size(const heft_array *array)
{
    double sum = 0;
    int64_t count = 0;
    heft_walk walk;
    heft_walk_start(&walk, array, 1, &array);
    for (int64_t row = 0; row < walk.rows; row++, heft_walk_next(&walk)) {
        for (int64_t i = 0; i < walk.length; i++) {
            double value = heft_get(array, heft_walk_at(&walk, 0, i));
            if (isfinite(value)) {
                sum += fabs(value);
                count++;
            }
        }
    }
    return count ? sum / (double)count : 0;
}

static double difference(double actual, double expected)
{
    if (actual == expected || (isnan(actual) && isnan(expected)))
        return 0;
    return isfinite(actual) && isfinite(expected) ? fabs(actual - expected) : INFINITY;
}

static double float_error(double actual, double expected, double typical)
{
    double gap = difference(actual, expected);
    return gap == 0 || isinf(gap) ? gap : gap / (fabs(expected) + typical);
}

double heft_array_error(const heft_array *actual, const heft_array *expected)
{
    bool floats = heft_type_is(expected->type, HEFT_FLOATS);
    double typical = floats ? typical_size(expected) : 0;
    double worst = 0;
    heft_walk walk;
    heft_walk_start(&walk, expected, 2, (const heft_array *[]){actual, expected});
    for (int64_t row = 0; row < walk.rows; row++, heft_walk_next(&walk)) {
        for (int64_t i = 0; i < walk.length; i++) {
            int64_t a = heft_walk_at(&walk, 0, i);
            int64_t e = heft_walk_at(&walk, 1, i);
            if (floats) {
                double error = float_error(heft_get(actual, a), heft_get(expected, e), typical);
                worst = error > worst ? error : worst;
            } else if (memcmp(heft_array_at(actual, a), heft_array_at(expected, e),
                              heft_element_size(expected)) != 0) {
                return INFINITY;
            }
        }
    }
    return worst;
}

double heft_array_mean_error(const heft_array *actual, const heft_array *expected)
{
    double sum = 0;
    heft_walk walk;
    heft_walk_start(&walk, expected, 2, (const heft_array *[]){actual, expected});
    for (int64_t row = 0; row < walk.rows; row++, heft_walk_next(&walk))
        for (int64_t i = 0; i < walk.length; i++)
            sum += difference(heft_get(actual, heft_walk_at(&walk, 0, i)),
                              heft_get(expected, heft_walk_at(&walk, 1, i)));
    return sum == 0 ? 0 : sum / (double)heft_array_count(expected) / typical_size(expected);
}
