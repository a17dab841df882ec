/* The parameters of lanes.cl and windows.cl, for the host and the device alike. */
#ifndef HEFT_ENGINES_GPU_AXES_PARAMS_H
#define HEFT_ENGINES_GPU_AXES_PARAMS_H

#ifndef HEFT_DEVICES_PRELUDE_CL
#include <stdint.h>
#endif

#include "ops/reduce/reduction_kind.h"

enum {
    HEFT_AXES_MOST_ITEMS = 256 /* in a group */
};

/* ---- lanes.cl ---- */

/* The arrays that are walked together. */
enum {
    HEFT_LANES_X,
    HEFT_LANES_Y,
    HEFT_LANES_WEIGHTS,
    HEFT_LANES_STATISTICS,
    HEFT_LANES_ARRAYS
};

enum {
    HEFT_LANES_AXES = 5
};

/* Some axes, innermost first, whose positions are numbered from 0 to `count`. */
typedef struct heft_index_space {
    int64_t strides[HEFT_LANES_AXES][HEFT_LANES_ARRAYS];
    int32_t dims[HEFT_LANES_AXES];
    int32_t rank;
    int64_t count;
} heft_index_space;

/* A lane that is cut into parts takes two launches. */
enum {
    HEFT_STAGE_WHOLE,
    HEFT_STAGE_MEASURE, /* leaves two numbers for each part */
    HEFT_STAGE_FINISH   /* joins those, and writes the output */
};

typedef struct heft_lanes_params {
    heft_index_space lanes;
    heft_index_space elements; /* of one lane */
    int32_t team;              /* the work items that share a part: a power of two */
    int32_t spacing;           /* between them in their group */
    int32_t parts;
    int32_t part_length;
    int32_t stage;

    int32_t term;   /* for reduce */
    int32_t join;   /* for reduce and arg_best */
    int32_t result; /* for reduce and softmax */
    int32_t prefers_last;
    int32_t centred;
    float epsilon;
    int32_t padding;
} heft_lanes_params;

/* ---- windows.cl ---- */

enum {
    HEFT_BOX_AXES = 3,
    HEFT_FRACTION_BITS = 40
};

/* A dense input and output, each seen as [outer, three axes, inner]. */
typedef struct heft_boxes {
    int32_t count; /* of the output's elements */
    int32_t inner;
    int32_t input[HEFT_BOX_AXES];
    int32_t output[HEFT_BOX_AXES];
} heft_boxes;

typedef struct heft_pool_axis {
    int32_t taps;
    int32_t stride;
    int32_t dilation;
    int32_t pad_before;
    int32_t pad_after;
} heft_pool_axis;

typedef struct heft_pool_params {
    heft_boxes boxes;
    heft_pool_axis axes[HEFT_BOX_AXES];
    int32_t averages;
    int32_t counts_padding;
} heft_pool_params;

/* Output i is centred on the input at `origin + i * slope`, which has HEFT_FRACTION_BITS. */
typedef struct heft_resize_line {
    int64_t origin;
    int64_t slope;
    int32_t first_inside; /* other outputs are extrapolated */
    int32_t end_inside;
    int32_t taps;
    float narrowing; /* of distances, which widens the filter */
} heft_resize_line;

typedef struct heft_resample_params {
    heft_boxes boxes;
    heft_resize_line lines[HEFT_BOX_AXES];
    int32_t reach; /* a heft_interpolation */
    int32_t excludes_outside;
    float cubic_a;
    float extrapolation;
} heft_resample_params;

#endif
