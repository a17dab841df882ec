/* GridSample and DeformConv, as engines see them. */
#ifndef HEFT_OPS_VISION_GRID_SAMPLE_H
#define HEFT_OPS_VISION_GRID_SAMPLE_H

#include "ops/nn/conv.h"
#include "ops/vision/interpolate.h"

typedef struct heft_grid_params {
    heft_interpolation mode;
    heft_outside outside;
    bool align_corners;
} heft_grid_params;

/* A grid lists a point's coordinates from the last axis to the first, each from -1 to 1. `type` is
 * the grid's. */
HEFT_SPECIALIZED void heft_read_grid_point(const heft_call *call, heft_type type, int64_t index,
                                           double *point)
{
    const heft_grid_params *params = call->params;
    const heft_array *x = call->inputs[0];
    const int rank = x->rank - 2;
    for (int i = 0; i < rank; i++) {
        double given = heft_load_real(type, call->inputs[1]->data, (index + 1) * rank - 1 - i);
        double fraction = (given + 1) / 2;
        double size = (double)x->dims[2 + i];
        point[i] = params->align_corners ? fraction * (size - 1) : fraction * size - 0.5;
        if (params->mode == HEFT_NEAREST && type != HEFT_FLOAT64)
            point[i] = (float)point[i]; /* so that what was meant as a tie is one */
    }
}

enum {
    HEFT_DEFORM_OFFSETS = 2,
    HEFT_DEFORM_BIAS,
    HEFT_DEFORM_MASK
};

typedef struct heft_deform_params {
    heft_conv_params conv; /* first, for the functions of Conv */
    int64_t offset_groups;
} heft_deform_params;

#endif
