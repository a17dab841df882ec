/* Reading a tensor between its elements. The functions are inline, so that a kernel can specialise
 * them for a mode and compile them for its instruction set. */
#ifndef HEFT_OPS_VISION_INTERPOLATE_H
#define HEFT_OPS_VISION_INTERPOLATE_H

#include <math.h>

#include "ops/op.h"

/* Each value is the distance, in elements, at which its weights fall to zero. */
typedef enum heft_interpolation {
    HEFT_NEAREST,
    HEFT_LINEAR,
    HEFT_CUBIC,
} heft_interpolation;

/* The weight of an element at a distance from the point. `cubic_a` is Keys's coefficient. */
static inline double heft_interpolation_weight(heft_interpolation mode, double distance,
                                               double cubic_a)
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

/* What lies outside the tensor. */
typedef enum heft_outside {
    HEFT_OUTSIDE_ZEROS,
    HEFT_OUTSIDE_BORDER,
    HEFT_OUTSIDE_MIRROR_EDGES,   /* mirrored about the outer edges of the end elements */
    HEFT_OUTSIDE_MIRROR_CENTRES, /* or about their centres */
} heft_outside;

typedef struct heft_weighted {
    int64_t offset;
    double weight;
} heft_weighted;

/* Reads the planes of `x`, which are its axes from the third on, at one point at a time. */
typedef struct heft_sampler {
    const heft_array *x;
    heft_interpolation mode;
    heft_outside outside;
    heft_weighted *elements; /* those that make up the current point */
    int64_t count;
} heft_sampler;

/* Gives scratch memory to a sampler whose first three members are set. */
heft_status heft_sampler_start(const heft_call *call, heft_sampler *sampler);

/* For a dense `x`. Planes are counted through the batch and channels together. */
double heft_sampler_read(const heft_sampler *sampler, int64_t plane);

/* The element that stands at an index outside the axis, or -1 for a zero. */
int64_t heft_index_from_outside(heft_outside outside, int64_t index, int64_t size);

static inline int heft_axis_tap_count(heft_interpolation mode)
{
    return mode == HEFT_NEAREST ? 1 : 2 * (int)mode;
}

/* Lists the elements of one axis that have a share in a coordinate. */
HEFT_SPECIALIZED int heft_list_axis_taps(const heft_sampler *sampler, int axis, double coordinate,
                                         heft_weighted *taps)
{
    const double far = 0x1p50; /* where NaN goes too */
    const int64_t size = sampler->x->dims[axis];
    const bool nearest = sampler->mode == HEFT_NEAREST;
    double at = coordinate > -far ? coordinate : -far;
    at = at < far ? at : far;
    const double first = nearest ? rint(at) : floor(at) + 1 - (int)sampler->mode;
    int count = 0;
#pragma GCC unroll 4
    for (int i = 0; i < heft_axis_tap_count(sampler->mode); i++) {
        int64_t index = (int64_t)first + i;
        if (index < 0 || index >= size)
            index = heft_index_from_outside(sampler->outside, index, size);
        double distance = at - (first + i);
        double weight = nearest ? 1 : heft_interpolation_weight(sampler->mode, distance, -0.75);
        if (index >= 0 && weight != 0)
            taps[count++] = (heft_weighted){index * sampler->x->strides[axis], weight};
    }
    return count;
}

/* Moves to a point, given by a coordinate for each axis of a plane. Any coordinate is safe. */
HEFT_SPECIALIZED void heft_sampler_seek(heft_sampler *sampler, const double *point)
{
    heft_weighted *shares = sampler->elements;
    sampler->count = heft_list_axis_taps(sampler, 2, point[0], shares);
    for (int axis = 3; axis < sampler->x->rank; axis++) {
        heft_weighted taps[2 * HEFT_CUBIC];
        int count = heft_list_axis_taps(sampler, axis, point[axis - 2], taps);

        /* Backwards, so that no element is overwritten unread. */
        for (int64_t i = sampler->count - 1; i >= 0; i--) {
            heft_weighted base = shares[i];
            for (int t = 0; t < count; t++)
                shares[i * count + t] =
                    (heft_weighted){base.offset + taps[t].offset, base.weight * taps[t].weight};
        }
        sampler->count *= count;
    }
}

#endif
