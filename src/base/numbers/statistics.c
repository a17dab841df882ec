#include "base/numbers/statistics.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers/arith.h"

static int compare_samples(const void *first, const void *second)
{
    double a = *(const double *)first;
    double b = *(const double *)second;
    return (a > b) - (a < b);
}

double heft_quantile(double *samples, int count, double fraction)
{
    qsort(samples, (size_t)count, sizeof *samples, compare_samples);
    return samples[heft_clamp((int64_t)ceil(fraction * count) - 1, 0, count - 1)];
}
