/* Reading a tensor between its elements. */
#ifndef HEFT_OPS_VISION_INTERPOLATE_H
#define HEFT_OPS_VISION_INTERPOLATE_H

#include "ops/op.h"

/* Each value is the distance, in elements, at which its weights fall to zero. */
typedef enum heft_interpolation {
    HEFT_NEAREST,
    HEFT_LINEAR,
    HEFT_CUBIC,
} heft_interpolation;

/* The weight of an element at a distance from the point. `cubic_a` is Keys's coefficient. */
double heft_interpolation_weight(heft_interpolation mode, double distance, double cubic_a);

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

/* Moves to a point, given by a coordinate for each axis of a plane. Any coordinate is safe. */
void heft_sampler_seek(heft_sampler *sampler, const double *point);

/* Planes are counted through the batch and channels together. */
double heft_sampler_read(const heft_sampler *sampler, int64_t plane);

#endif
