#include "support/difference.h"

#include <math.h>
#include <string.h>

static double real_difference(heft_type type, const void *actual, const void *expected,
                              int64_t count)
{
    double error = 0;
    double size = 0;
    for (int64_t i = 0; i < count; i++) {
        double a = heft_load_real(type, actual, i);
        double b = heft_load_real(type, expected, i);
        if (isfinite(a) && isfinite(b)) {
            error += (a - b) * (a - b);
            size += b * b;
        } else if (a != b && !(isnan(a) && isnan(b))) {
            return INFINITY;
        }
    }
    return error == 0 ? 0 : sqrt(error / size);
}

static bool same_strings(const char *const *actual, const char *const *expected, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        if (strcmp(actual[i], expected[i]) != 0)
            return false;
    return true;
}

double heft_difference(const heft_array *actual, const heft_array *expected)
{
    heft_type type = expected->type;
    if (actual->type != type || !heft_same_shape(actual, expected))
        return INFINITY;
    int64_t count = heft_array_count(expected);
    if (count == 0 || !heft_type_is(type, HEFT_TENSORS))
        return 0;
    if (heft_type_is(type, HEFT_FLOATS))
        return real_difference(type, actual->data, expected->data, count);
    if (heft_type_is(type, HEFT_COMPLEXES))
        return real_difference(type == HEFT_COMPLEX64 ? HEFT_FLOAT32 : HEFT_FLOAT64, actual->data,
                               expected->data, 2 * count);
    bool same = type == HEFT_STRING
                    ? same_strings(actual->data, expected->data, count)
                    : memcmp(actual->data, expected->data, heft_array_bytes(expected)) == 0;
    return same ? 0 : INFINITY;
}
