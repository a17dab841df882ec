/* Resize as engines see it: one axis at a time, each with a table of weighted elements. */
#ifndef HEFT_OPS_VISION_RESIZE_H
#define HEFT_OPS_VISION_RESIZE_H

#include "ops/vision/interpolate.h"

enum {
    HEFT_RESIZE_X,
    HEFT_RESIZE_ROI,
    HEFT_RESIZE_SCALES,
    HEFT_RESIZE_SIZES
};

typedef enum heft_resize_coordinates {
    HEFT_HALF_PIXEL,
    HEFT_HALF_PIXEL_SYMMETRIC,
    HEFT_PYTORCH_HALF_PIXEL,
    HEFT_ALIGN_CORNERS,
    HEFT_ASYMMETRIC,
    HEFT_TF_HALF_PIXEL_FOR_NN,
    HEFT_TF_CROP_AND_RESIZE,
} heft_resize_coordinates;

typedef enum heft_resize_rounding {
    HEFT_ROUND_PREFER_FLOOR,
    HEFT_ROUND_PREFER_CEIL,
    HEFT_ROUND_FLOOR,
    HEFT_ROUND_CEIL,
    HEFT_ROUND_LEGACY, /* before opset 11: down when enlarging, up when shrinking */
} heft_resize_rounding;

typedef enum heft_resize_policy {
    HEFT_STRETCH,
    HEFT_NOT_LARGER,
    HEFT_NOT_SMALLER,
} heft_resize_policy;

typedef struct heft_resize_params {
    heft_interpolation mode;
    heft_resize_coordinates coordinates;
    heft_resize_rounding rounding;
    heft_resize_policy policy;
    heft_ints axes;
    bool antialias;
    bool exclude_outside;
    double cubic_a;
    double extrapolation;
} heft_resize_params;

/* The scale is kept as a fraction, so that coordinates that should be whole come out whole. */
typedef struct heft_resize_axis {
    int64_t input;
    int64_t output;
    double numerator;
    double denominator;
    double roi_start;
    double roi_end;
} heft_resize_axis;

/* Describes every axis of a call that has passed its shape rule. Reads the data of roi. */
void heft_resize_axes(const heft_call *call, heft_resize_axis axes[HEFT_MAX_RANK]);

bool heft_resize_keeps(const heft_resize_axis *axis);

/* Where in the input the output `x` is centred, along an axis that is not kept. */
double heft_resize_source(const heft_resize_params *params, const heft_resize_axis *axis, double x);

/* The most elements that make up one output along the axis. */
int64_t heft_resize_tap_limit(const heft_resize_params *params, const heft_resize_axis *axis);

/* Lists the elements that make up an output, and returns how many: none if it is extrapolated. */
int64_t heft_resize_taps(const heft_resize_params *params, const heft_resize_axis *axis,
                         int64_t output, heft_weighted *taps);

heft_status heft_resize_reference(const heft_call *call);

#endif
