/* One line of a convolution in which each channel has its own filter, channels-last. */
#ifndef HEFT_ENGINES_SIMD_CONV_DEPTHWISE_LINE_H
#define HEFT_ENGINES_SIMD_CONV_DEPTHWISE_LINE_H

#include "engines/simd/conv/shape.h"
#include "engines/simd/gemm/epilogue.h"
#include "ops/quantized/levels.h"

typedef struct heft_depthwise {
    const heft_conv_shape *shape;
    const heft_epilogue *epilogue;
    const float *weights; /* from prepare_depthwise */
    const float *bias;
    const void *input; /* one image, with line y in place y % held_lines */
    int64_t held_lines;
    heft_levels levels; /* if the input has them, it counts in steps from their zero */
} heft_depthwise;

/* Computes columns `x` up to `end` of line `y`. `output` and `residual` are at column `x`. */
void HEFT_SIMD(depthwise_line)(const heft_depthwise *conv, int64_t y, int64_t x, int64_t end,
                               const float *residual, float *output);

/* Microseconds for the whole of it, on one thread. */
double HEFT_SIMD(depthwise_us)(const heft_conv_shape *shape);

#endif
