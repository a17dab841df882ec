/* The three matrices of Winograd's F(size, 3), applied to a row or a column of a patch. Every
 * Winograd kernel takes its arithmetic from here.
 *
 * F(2,3) interpolates at 0, 1, -1 and infinity. Its transforms of the input and the output only add
 * and subtract, so they also serve integers. F(4,3) interpolates at 0, +-near, +-far and infinity.
 * These lose several times less to rounding than 1 and 2 would, and their powers are exact.
 *
 * The size and the lanes are constants wherever these functions are inlined. */
#ifndef HEFT_ENGINES_SIMD_CONV_WINOGRAD_MATRICES_H
#define HEFT_ENGINES_SIMD_CONV_WINOGRAD_MATRICES_H

#include "engines/simd/vec/vec.h"

enum {
    WINOGRAD_MAX_SIZE = 4,
    WINOGRAD_MAX_SIDE = WINOGRAD_MAX_SIZE + 2
};

/* What the bits of a vec hold. Integers wrap round. */
typedef enum heft_lanes {
    LANES_FLOAT32,
    LANES_INT16,
    LANES_INT32,
} heft_lanes;

typedef uint16_t short_vec __attribute__((vector_size(sizeof(vec))));

VEC_INLINE vec lanes_add(heft_lanes lanes, vec a, vec b)
{
    if (lanes == LANES_INT16)
        return (vec)((short_vec)a + (short_vec)b);
    return lanes == LANES_INT32 ? (vec)((uvec)a + (uvec)b) : a + b;
}

VEC_INLINE vec lanes_subtract(heft_lanes lanes, vec a, vec b)
{
    if (lanes == LANES_INT16)
        return (vec)((short_vec)a - (short_vec)b);
    return lanes == LANES_INT32 ? (vec)((uvec)a - (uvec)b) : a - b;
}

static const float winograd_near = 0.625F;
static const float winograd_far = 1.5F;

/* From three taps to size + 2 positions. */
VEC_INLINE void winograd_transform_taps(int size, const vec g[3], vec *out)
{
    out[size + 1] = g[2];
    if (size == 2) {
        out[0] = g[0];
        out[1] = (g[0] + g[2] + g[1]) * 0.5F;
        out[2] = (g[0] + g[2] - g[1]) * 0.5F;
        return;
    }
    const float near = winograd_near;
    const float far = winograd_far;
    const float near2 = near * near;
    const float far2 = far * far;
    const float near_scale = 1 / (2 * near2 * (near2 - far2));
    const float far_scale = 1 / (2 * far2 * (far2 - near2));
    out[0] = g[0] * (1 / (near2 * far2));
    out[1] = (g[0] + near2 * g[2] + near * g[1]) * near_scale;
    out[2] = (g[0] + near2 * g[2] - near * g[1]) * near_scale;
    out[3] = (g[0] + far2 * g[2] + far * g[1]) * far_scale;
    out[4] = (g[0] + far2 * g[2] - far * g[1]) * far_scale;
}

/* The inverse, from the first three positions and the last. */
VEC_INLINE void winograd_recover_taps(int size, vec first, vec plus, vec minus, vec last, vec g[3])
{
    const float near2 = winograd_near * winograd_near;
    const float far2 = winograd_far * winograd_far;
    g[0] = size == 2 ? first : first * (near2 * far2);
    g[1] = size == 2 ? plus - minus : (plus - minus) * (winograd_near * (near2 - far2));
    g[2] = last;
}

/* From size + 2 pixels to as many positions. */
VEC_INLINE void winograd_transform_pixels(int size, heft_lanes lanes, const vec *d, vec *out)
{
    if (size == 2) {
        out[0] = lanes_subtract(lanes, d[0], d[2]);
        out[1] = lanes_add(lanes, d[1], d[2]);
        out[2] = lanes_subtract(lanes, d[2], d[1]);
        out[3] = lanes_subtract(lanes, d[3], d[1]);
        return;
    }
    const float near = winograd_near;
    const float far = winograd_far;
    const float near2 = near * near;
    const float far2 = far * far;
    vec near_even = d[4] - far2 * d[2];
    vec near_odd = d[3] - far2 * d[1];
    vec far_even = d[4] - near2 * d[2];
    vec far_odd = d[3] - near2 * d[1];
    out[0] = d[4] - (near2 + far2) * d[2] + near2 * far2 * d[0];
    out[1] = near_even + near * near_odd;
    out[2] = near_even - near * near_odd;
    out[3] = far_even + far * far_odd;
    out[4] = far_even - far * far_odd;
    out[5] = d[5] - (near2 + far2) * d[3] + near2 * far2 * d[1];
}

/* From the products at size + 2 positions to `size` sums. */
VEC_INLINE void winograd_transform_products(int size, heft_lanes lanes, const vec *m, vec *out)
{
    vec near_even = lanes_add(lanes, m[1], m[2]);
    vec near_odd = lanes_subtract(lanes, m[1], m[2]);
    if (size == 2) {
        out[0] = lanes_add(lanes, m[0], near_even);
        out[1] = lanes_add(lanes, m[3], near_odd);
        return;
    }
    const float near = winograd_near;
    const float far = winograd_far;
    vec far_even = m[3] + m[4];
    vec far_odd = m[3] - m[4];
    out[0] = m[0] + near_even + far_even;
    out[1] = near * near_odd + far * far_odd;
    out[2] = near * near * near_even + far * far * far_even;
    out[3] = m[5] + near * near * near * near_odd + far * far * far * far_odd;
}

#endif
