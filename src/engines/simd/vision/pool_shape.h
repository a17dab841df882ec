/* The window of a pool, as its kernels see it. */
#ifndef HEFT_ENGINES_SIMD_VISION_POOL_SHAPE_H
#define HEFT_ENGINES_SIMD_VISION_POOL_SHAPE_H

#include "ops/nn/pooling.h"

enum {
    POOL_DEEP,
    POOL_HIGH,
    POOL_WIDE,
    POOL_AXES
};

/* A window of lower rank has leading axes of length 1. */
static inline void pool_axes(const heft_call *call, heft_window_axis axes[POOL_AXES])
{
    heft_window window = heft_pooling_window(call);
    int missing = POOL_AXES - window.rank;
    for (int i = 0; i < POOL_AXES; i++)
        axes[i] = i < missing ? (heft_window_axis){1, 1, 1, 1, 1} : window.axes[i - missing];
}

/* NULL if pool_axes can describe the call, and there is something to read; else why not. */
static inline const char *pool_shape_problem(const heft_call *call)
{
    if (call->inputs[0]->rank > 2 + POOL_AXES)
        return "there are more than three spatial axes";
    return heft_array_count(call->inputs[0]) == 0 ? "the input is empty" : NULL;
}

/* The taps of one output along one axis that fall inside the input. */
typedef struct pool_span {
    int64_t first; /* the first one's position */
    int64_t count;
    int64_t padded; /* with those that fall in the padding */
} pool_span;

/* How many taps, of a window that starts at `start`, come before the position `limit`. */
static inline int64_t pool_taps_before(const heft_window_axis *axis, int64_t start, int64_t limit)
{
    int64_t distance = heft_max(limit - start, 0);
    return heft_min(axis->dilation > 1 ? heft_ceil_div(distance, axis->dilation) : distance,
                    axis->taps);
}

static inline pool_span pool_span_of(const heft_window_axis *axis, int64_t output)
{
    int64_t start = output * axis->stride - axis->pad_before;
    int64_t skipped = pool_taps_before(axis, start, 0);
    return (pool_span){start + skipped * axis->dilation,
                       pool_taps_before(axis, start, axis->input) - skipped,
                       pool_taps_before(axis, start, axis->input + axis->pad_after)};
}

/* Counts through the lines of the output, each of which runs along the last axis. */
typedef struct pool_line {
    int64_t image;
    int64_t layer;
    int64_t row;
    pool_span deep;
} pool_line;

static inline pool_line pool_line_at(const heft_window_axis *axes, int64_t line)
{
    int64_t layers = line / axes[POOL_HIGH].output;
    int64_t layer = layers % axes[POOL_DEEP].output;
    return (pool_line){layers / axes[POOL_DEEP].output, layer, line % axes[POOL_HIGH].output,
                       pool_span_of(&axes[POOL_DEEP], layer)};
}

static inline void pool_next_line(const heft_window_axis *axes, pool_line *line)
{
    if (++line->row < axes[POOL_HIGH].output)
        return;
    line->row = 0;
    if (++line->layer == axes[POOL_DEEP].output) {
        line->layer = 0;
        line->image++;
    }
    line->deep = pool_span_of(&axes[POOL_DEEP], line->layer);
}

#endif
