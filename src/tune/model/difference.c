#include "tune/model/difference.h"

#include <math.h>
#include <string.h>

typedef struct squares {
    double difference;
    double expected;
} squares;

static void compare_numbers(double actual, double expected, squares *sums)
{
    if (isfinite(actual) && isfinite(expected)) {
        sums->difference += (actual - expected) * (actual - expected);
        sums->expected += expected * expected;
    } else if (actual != expected && !(isnan(actual) && isnan(expected))) {
        sums->difference = INFINITY;
    }
}

static void compare(const heft_array *actual, const heft_array *expected, squares *sums)
{
    if (actual->type == HEFT_NO_TYPE && expected->type == HEFT_NO_TYPE)
        return;
    if (actual->type != expected->type || !heft_same_shape(actual, expected)) {
        sums->difference = INFINITY;
        return;
    }
    int64_t count = heft_array_count(expected);
    for (int64_t i = 0; i < count; i++) {
        const void *a = heft_array_at(actual, i);
        const void *e = heft_array_at(expected, i);
        if (heft_type_is(expected->type, HEFT_REALS))
            compare_numbers(heft_get(actual, i), heft_get(expected, i), sums);
        else if (expected->type == HEFT_SEQUENCE || expected->type == HEFT_MAP)
            compare(a, e, sums);
        else if (expected->type == HEFT_STRING ? strcmp(*(char *const *)a, *(char *const *)e) != 0
                                               : memcmp(a, e, heft_element_size(expected)) != 0)
            sums->difference = INFINITY;
    }
}

double heft_relative_difference(const heft_array *actual, const heft_array *expected)
{
    squares sums = {0};
    compare(actual, expected, &sums);
    double difference = sums.difference > 0 ? sqrt(sums.difference / sums.expected) : 0;
    return isnan(difference) ? INFINITY : difference; /* both sums may overflow */
}
