#include "ops/vision/interpolate.h"

#include <math.h>

double heft_interpolation_weight(heft_interpolation mode, double distance, double cubic_a)
{
    double d = fabs(distance);
    if (d >= (double)mode)
        return 0;
    if (mode == HEFT_LINEAR)
        return 1 - d;
    if (d <= 1)
        return ((cubic_a + 2) * d - (cubic_a + 3)) * d * d + 1;
    return (((d - 5) * d + 8) * d - 4) * cubic_a;
}

static int tap_count(heft_interpolation mode)
{
    return mode == HEFT_NEAREST ? 1 : 2 * (int)mode;
}

heft_status heft_sampler_start(const heft_call *call, heft_sampler *sampler)
{
    int64_t most = 1;
    for (int axis = 2; axis < sampler->x->rank; axis++)
        most *= tap_count(sampler->mode);
    sampler->elements = heft_scratch(call, most, sizeof *sampler->elements);
    return sampler->elements ? HEFT_OK : HEFT_OUT_OF_MEMORY;
}

/* The element that stands at an index, or -1 for a zero. */
static int64_t resolve_index(heft_outside outside, int64_t index, int64_t size)
{
    if (index >= 0 && index < size)
        return index;
    if (outside == HEFT_OUTSIDE_ZEROS || size == 0)
        return -1;
    if (outside == HEFT_OUTSIDE_BORDER || size == 1)
        return heft_clamp(index, 0, size - 1);
    bool edges = outside == HEFT_OUTSIDE_MIRROR_EDGES;
    int64_t period = edges ? 2 * size : 2 * size - 2;
    int64_t phase = (index % period + period) % period;
    return phase < size ? phase : period - phase - edges;
}

/* Lists the elements of one axis that have a share in a coordinate. */
static int list_taps(const heft_sampler *sampler, double coordinate, int64_t size,
                     heft_weighted *taps)
{
    const double far = 0x1p50; /* where NaN goes too */
    double at = coordinate > -far ? fmin(coordinate, far) : -far;
    bool nearest = sampler->mode == HEFT_NEAREST;
    int64_t first = nearest ? (int64_t)rint(at) : (int64_t)floor(at) + 1 - (int)sampler->mode;
    int count = 0;
    for (int64_t index = first; index < first + tap_count(sampler->mode); index++) {
        int64_t offset = resolve_index(sampler->outside, index, size);
        double weight =
            nearest ? 1 : heft_interpolation_weight(sampler->mode, at - (double)index, -0.75);
        if (offset >= 0 && weight != 0)
            taps[count++] = (heft_weighted){offset, weight};
    }
    return count;
}

void heft_sampler_seek(heft_sampler *sampler, const double *point)
{
    heft_weighted *elements = sampler->elements;
    elements[0] = (heft_weighted){0, 1};
    sampler->count = 1;
    for (int axis = 2; axis < sampler->x->rank; axis++) {
        int64_t size = sampler->x->dims[axis];
        heft_weighted taps[2 * HEFT_CUBIC];
        int count = list_taps(sampler, point[axis - 2], size, taps);

        /* Backwards, so that no element is overwritten unread. */
        for (int64_t i = sampler->count - 1; i >= 0; i--) {
            heft_weighted base = elements[i];
            for (int t = 0; t < count; t++)
                elements[i * count + t] = (heft_weighted){base.offset * size + taps[t].offset,
                                                          base.weight * taps[t].weight};
        }
        sampler->count *= count;
    }
}

double heft_sampler_read(const heft_sampler *sampler, int64_t plane)
{
    int64_t start = plane * heft_dims_product(sampler->x, 2, sampler->x->rank);
    double sum = 0;
    for (int64_t i = 0; i < sampler->count; i++)
        sum +=
            sampler->elements[i].weight * heft_get(sampler->x, start + sampler->elements[i].offset);
    return sum;
}
