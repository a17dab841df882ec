/* A convolution in integers has one scale for its input, so an outlier would leave no levels for
 * the other pixels. Its outputs are therefore grouped by the largest pixel in their windows, and
 * each group is computed with a scale that ignores any larger ones. Ordinary input is one group. */
#ifndef HEFT_ENGINES_SIMD_CONV_MAGNITUDES_H
#define HEFT_ENGINES_SIMD_CONV_MAGNITUDES_H

#include "engines/simd/conv/shape.h"

/* A magnitude is the biased exponent of a float, so 0 stands for zero. */
enum {
    MAGNITUDE_NOT_FINITE = UINT8_MAX
};

static inline uint8_t heft_magnitude_of(float number)
{
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    return (uint8_t)(bits >> 23);
}

/* Gives each output pixel its group, as the greatest magnitude of that group, from the magnitudes
 * of the input's pixels. A scale suits those up to `span` above the usual one. False, with nothing
 * written, if one scale suits them all. */
bool HEFT_SIMD(group_windows)(const heft_conv_shape *shape, const uint8_t *magnitudes, int span,
                              uint8_t *groups);

#endif
