#include "ops/vision/interpolate.h"

heft_status heft_sampler_start(const heft_call *call, heft_sampler *sampler)
{
    int64_t most = 1;
    for (int axis = 2; axis < sampler->x->rank; axis++)
        most *= heft_axis_tap_count(sampler->mode);
    sampler->elements = heft_scratch(call, most, sizeof *sampler->elements);
    return sampler->elements ? HEFT_OK : HEFT_OUT_OF_MEMORY;
}

int64_t heft_index_from_outside(heft_outside outside, int64_t index, int64_t size)
{
    if (outside == HEFT_OUTSIDE_ZEROS || size == 0)
        return -1;
    if (outside == HEFT_OUTSIDE_BORDER || size == 1)
        return heft_clamp(index, 0, size - 1);
    bool edges = outside == HEFT_OUTSIDE_MIRROR_EDGES;
    int64_t period = edges ? 2 * size : 2 * size - 2;
    int64_t phase = (index % period + period) % period;
    return phase < size ? phase : period - phase - edges;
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
