/* The three matrices of a one-dimensional F(size, taps) at eight positions, where size + taps is 9.
 * It interpolates at 0, at three pairs of opposite points and at infinity, in that order.
 *
 * The points are near those that magnify rounding least, and their products are exact. The error
 * is below that of F(4,3) in two dimensions. With two more points it would be twice as large. */
#ifndef HEFT_ENGINES_SIMD_CONV_WINOGRAD_LINE_MATRICES_H
#define HEFT_ENGINES_SIMD_CONV_WINOGRAD_LINE_MATRICES_H

#include "engines/simd/vec/vec.h"

enum {
    TOOM_PAIRS = 3,
    TOOM_POSITIONS = 2 * TOOM_PAIRS + 2,
    TOOM_LAST = TOOM_POSITIONS - 1,
    TOOM_MAX_SIZE = TOOM_POSITIONS - 1,
    TOOM_MAX_TAPS = 5
};

static const float toom_points[TOOM_PAIRS] = {0.5F, 1, 2};

/* The coefficients, from the constant on, of the product of (u - point^2) over all pairs but one,
 * which may be -1. Wherever this is inlined, the compiler works them out. */
VEC_INLINE void toom_product_without(int omitted, float coefficients[TOOM_PAIRS + 1])
{
    VEC_UNROLL
    for (int i = 0; i <= TOOM_PAIRS; i++)
        coefficients[i] = i == 0 ? 1.0F : 0.0F;
    VEC_UNROLL
    for (int pair = 0; pair < TOOM_PAIRS; pair++) {
        const float square = toom_points[pair] * toom_points[pair];
        VEC_UNROLL
        for (int i = TOOM_PAIRS; i >= 0; i--)
            if (pair != omitted)
                coefficients[i] = (i > 0 ? coefficients[i - 1] : 0) - square * coefficients[i];
    }
}

/* Applies a polynomial whose last coefficient is 1 to every second pixel. */
VEC_INLINE vec toom_combine(const float *coefficients, int degree, const vec *pixels)
{
    vec sum = pixels[2 * degree];
    VEC_UNROLL
    for (int i = degree - 1; i >= 0; i--)
        sum = vec_fma(vec_broadcast(coefficients[i]), pixels[2 * i], sum);
    return sum;
}

VEC_INLINE void toom_transform_pixels(const vec pixels[TOOM_POSITIONS], vec out[TOOM_POSITIONS])
{
    float coefficients[TOOM_PAIRS + 1];
    toom_product_without(-1, coefficients);
    out[0] = toom_combine(coefficients, TOOM_PAIRS, pixels);
    out[TOOM_LAST] = toom_combine(coefficients, TOOM_PAIRS, pixels + 1);
    VEC_UNROLL
    for (int pair = 0; pair < TOOM_PAIRS; pair++) {
        toom_product_without(pair, coefficients);
        vec odd = toom_combine(coefficients, TOOM_PAIRS - 1, pixels + 1);
        vec even = toom_combine(coefficients, TOOM_PAIRS - 1, pixels + 2);
        out[2 * pair + 1] = even + toom_points[pair] * odd;
        out[2 * pair + 2] = even - toom_points[pair] * odd;
    }
}

/* Gives the first `size` sums, and others that mean nothing. */
VEC_INLINE void toom_transform_products(int size, const vec products[TOOM_POSITIONS],
                                        vec out[TOOM_MAX_SIZE])
{
    VEC_UNROLL
    for (int i = 0; i < TOOM_MAX_SIZE; i++)
        out[i] = i == 0 ? products[0] : i == size - 1 ? products[TOOM_LAST] : vec_zero();
    VEC_UNROLL
    for (int pair = 0; pair < TOOM_PAIRS; pair++) {
        const vec even = products[2 * pair + 1] + products[2 * pair + 2];
        const vec odd = products[2 * pair + 1] - products[2 * pair + 2];
        float power = 1;
        VEC_UNROLL
        for (int i = 0; i < TOOM_MAX_SIZE; i++, power *= toom_points[pair])
            out[i] = vec_fma(vec_broadcast(power), i % 2 ? odd : even, out[i]);
    }
}

static inline double toom_point(int position)
{
    const double point = position > 0 ? toom_points[(position - 1) / 2] : 0;
    return position % 2 ? point : -point;
}

/* What each of `taps` taps adds to each position of the transformed filter. */
static inline void toom_tap_factors(int taps, float factors[TOOM_MAX_TAPS][TOOM_POSITIONS])
{
    for (int position = 0; position < TOOM_LAST; position++) {
        double differences = 1;
        for (int other = 0; other < TOOM_LAST; other++)
            differences *= other == position ? 1 : toom_point(position) - toom_point(other);
        double factor = 1 / differences;
        for (int tap = 0; tap < taps; tap++, factor *= toom_point(position))
            factors[tap][position] = (float)factor;
    }
    for (int tap = 0; tap < taps; tap++)
        factors[tap][TOOM_LAST] = tap == taps - 1 ? 1.0F : 0.0F;
}

#endif
