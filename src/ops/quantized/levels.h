/* Tensors of 8-bit levels that share one scale and zero point. */
#ifndef HEFT_OPS_QUANTIZED_LEVELS_H
#define HEFT_OPS_QUANTIZED_LEVELS_H

#include <math.h>

#include "ops/op.h"
#include "ops/support/integer.h"

/* A level stands for (level - zero) * scale. */
typedef struct heft_levels {
    heft_type type; /* HEFT_NO_TYPE if the tensor is not quantised */
    float scale;
    int32_t zero;
} heft_levels;

static inline bool heft_is_byte(heft_type type)
{
    return type == HEFT_UINT8 || type == HEFT_INT8;
}

/* From a call's scale, which may be absent, and the zero point that follows it. */
static inline heft_levels heft_levels_at(const heft_call *call, int scale)
{
    const heft_array *zero = heft_input(call, scale + 1);
    if (!zero)
        return (heft_levels){HEFT_NO_TYPE, 1, 0};
    return (heft_levels){zero->type, (float)heft_get(call->inputs[scale], 0),
                         (int32_t)heft_get_int(zero, 0)};
}

/* The least and greatest of level - zero. */
static inline float heft_lowest_step(heft_levels levels)
{
    return (float)(heft_integer_lowest(levels.type) - levels.zero);
}

static inline float heft_highest_step(heft_levels levels)
{
    return (float)(heft_integer_highest(levels.type) - levels.zero);
}

/* NaN gives the lowest. */
static inline float heft_nearest_step(heft_levels levels, float quotient)
{
    return fminf(fmaxf(rintf(quotient), heft_lowest_step(levels)), heft_highest_step(levels));
}

/* As DynamicQuantizeLinear chooses them, for a range that takes in zero. NaN makes the scale
 * NaN, and so reaches all that is computed from the levels. */
static inline heft_levels heft_levels_for_range(float low, float high)
{
    heft_levels levels = {HEFT_UINT8, high == low ? 1 : (high - low) / UINT8_MAX, 0};
    levels.zero = (int32_t)heft_nearest_step(levels, -low / levels.scale);
    return levels;
}

#endif
