/* Elementary functions of a vector of doubles, as math.h has them for floats. */
#ifndef HEFT_ENGINES_SIMD_VEC_DOUBLE_MATH_H
#define HEFT_ENGINES_SIMD_VEC_DOUBLE_MATH_H

#include <float.h>

#include "base/numbers/arith.h"
#include "engines/simd/vec/doubles.h"

/* ln 2 in two parts. The first is short enough that its product with an exponent is exact. */
#define DVEC_LN2_HIGH 0x1.62e42feep-1
#define DVEC_LN2_LOW 0x1.a39ef35793c76p-33

/* Adding this rounds a small number to an integer, which is left in the low bits. */
#define DVEC_ROUNDER 0x1.8p52

/* Coefficients run from the constant term up, so that a series may be cut short. */
VEC_INLINE dvec dvec_series(dvec x, const double *coefficients, int terms)
{
    dvec sum = dvec_broadcast(coefficients[terms - 1]);
    VEC_UNROLL
    for (int i = terms - 2; i >= 0; i--)
        sum = dvec_fma(sum, x, dvec_broadcast(coefficients[i]));
    return sum;
}

/* A rounded product, which the compiler will not fuse with a later addition. */
VEC_INLINE dvec dvec_product(dvec a, dvec b)
{
    return dvec_fma(a, b, dvec_broadcast(0));
}

/* ---- Exponentials ---- */

/* v 2^exponent, for a whole exponent within 2000 of zero; two factors keep each one in range. */
VEC_INLINE dvec dvec_scale(dvec v, dvec exponent)
{
#ifdef HEFT_VEC_AVX512
    return _mm512_scalef_pd(v, exponent);
#else
    dvec_bits biased = (dvec_bits)(exponent + (DVEC_ROUNDER + 2 * 1023));
    dvec_bits half = biased >> 1;
    return v * (dvec)(half << 52) * (dvec)((biased - half) << 52);
#endif
}

/* (e^r - 1 - r) / r^2 */
VEC_INLINE dvec dvec_exp_series(dvec r, int terms)
{
    static const double series[] = {
        1.0 / 2,         1.0 / 6,          1.0 / 24,          1.0 / 120,          1.0 / 720,
        1.0 / 5040,      1.0 / 40320,      1.0 / 362880,      1.0 / 3628800,      1.0 / 39916800,
        1.0 / 479001600, 1.0 / 6227020800, 1.0 / 87178291200, 1.0 / 1307674368000};
    return dvec_series(r, series, terms);
}

/* The integer nearest to x / ln 2. */
VEC_INLINE dvec dvec_exp_exponent(dvec x)
{
    return dvec_fma(x, dvec_broadcast(M_LOG2E), dvec_broadcast(DVEC_ROUNDER)) - DVEC_ROUNDER;
}

/* e^(x + correction), for a tiny correction. The rounding errors of the large terms are carried
 * along, so a power that a double holds exactly comes out exact. */
VEC_INLINE dvec dvec_exp_corrected(dvec x, dvec correction)
{
    x = dvec_clip(x, dvec_broadcast(-750), dvec_broadcast(750));
    dvec n = dvec_exp_exponent(x);
    dvec high = dvec_fma(n, dvec_broadcast(-DVEC_LN2_HIGH), x);
    dvec low = dvec_fma(n, dvec_broadcast(-DVEC_LN2_LOW), correction);
    dvec r = high + low;
    dvec sum = 1 + r;
    dvec lost = dvec_fma((high - r) + low, sum, (1 - sum) + r);
    return dvec_scale(sum + dvec_fma(r * r, dvec_exp_series(r, 12), lost), n);
}

static inline dvec dvec_exp(dvec x)
{
    return dvec_exp_corrected(x, dvec_broadcast(-0.0));
}

static inline dvec dvec_expm1(dvec x)
{
    dvec near = x * dvec_fma(x, dvec_exp_series(x, 14), dvec_broadcast(1));
    return dvec_select(dvec_abs(x) < 0.5, near, dvec_exp(x) - 1);
}

VEC_INLINE dvec dvec_one_plus_exp(dvec x)
{
    return 1 + dvec_exp(x);
}

VEC_INLINE dvec dvec_sigmoid(dvec x)
{
    dvec e = dvec_exp(-dvec_abs(x));
    return dvec_select(x < 0, e, dvec_broadcast(1)) / (1 + e);
}

static inline dvec dvec_tanh(dvec x)
{
    dvec e = dvec_expm1(2 * dvec_min(dvec_broadcast(20), dvec_abs(x)));
    dvec sum = e + 2;
    dvec lost = dvec_select(e < 2, e - (sum - 2), dvec_broadcast(0)); /* in rounding the sum */
    dvec ratio = e / sum;
    return dvec_with_sign_of(ratio - ratio * lost * 0.5 * (1 - ratio), x);
}

/* ---- Logarithms ---- */

/* A number as 2^exponent (1 + fraction), with the last factor within a square root of 2 of 1. */
typedef struct dvec_parts {
    dvec exponent;
    dvec fraction;
} dvec_parts;

/* For a positive, normal number. */
VEC_INLINE dvec_parts dvec_split_normal(dvec x)
{
    const dvec_bits one = (dvec_bits)dvec_broadcast(1);
    dvec_bits biased = ((dvec_bits)x + (one - (dvec_bits)dvec_broadcast(M_SQRT1_2))) >> 52;
    dvec exponent = (dvec)(biased | (dvec_bits)dvec_broadcast(0x1p52)) - (0x1p52 + 1023);
    return (dvec_parts){exponent, (dvec)((dvec_bits)x - (biased << 52) + one) - 1};
}

VEC_INLINE dvec_parts dvec_split(dvec x)
{
    dvec_mask denormal = x < DBL_MIN;
    dvec_parts parts = dvec_split_normal(dvec_select(denormal, x * 0x1p52, x));
    parts.exponent = dvec_select(denormal, parts.exponent - 52, parts.exponent);
    return parts;
}

/* With s = f / (2 + f), ln(1 + f) is 2 s + s^3 times this series in s^2. */
static const double dvec_log_series[] = {2.0 / 3,  2.0 / 5,  2.0 / 7,  2.0 / 9,
                                         2.0 / 11, 2.0 / 13, 2.0 / 15, 2.0 / 17,
                                         2.0 / 19, 2.0 / 21, 2.0 / 23, 2.0 / 25};

static inline dvec dvec_log(dvec x)
{
    dvec_parts parts = dvec_split(x);
    dvec f = parts.fraction;
    dvec s = f / (2 + f);
    dvec square = s * s;

    /* 2 s is f - f s, and f is exact. */
    dvec shortfall = dvec_fma(square, dvec_series(square, dvec_log_series, 10), -f);
    dvec small = dvec_fma(s, shortfall, parts.exponent * DVEC_LN2_LOW);
    dvec y = dvec_fma(parts.exponent, dvec_broadcast(DVEC_LN2_HIGH), f + small);
    y = dvec_select(x < INFINITY, y, x);
    y = dvec_select(x == 0, dvec_broadcast(-INFINITY), y);
    return dvec_select(x < 0, dvec_broadcast(NAN), y);
}

static inline dvec dvec_log1p(dvec x)
{
    dvec sum = 1 + x;
    return dvec_select((sum == 1) | (x == INFINITY), x, dvec_log(sum) * (x / (sum - 1)));
}

VEC_INLINE dvec dvec_softplus(dvec x)
{
    return dvec_max(dvec_broadcast(0), x) + dvec_log1p(dvec_exp(-dvec_abs(x)));
}

/* ---- Powers, of a positive and finite number to a finite exponent ---- */

/* A number to twice the precision. */
typedef struct dvec_pair {
    dvec high;
    dvec low;
} dvec_pair;

/* These three are exact. The products need fused multiplication, and the sum that `a` is either the
 * larger or zero. */
VEC_INLINE dvec_pair dvec_exact_sum(dvec a, dvec b)
{
    dvec sum = a + b;
    return (dvec_pair){sum, (a - sum) + b};
}

VEC_INLINE dvec_pair dvec_exact_product(dvec a, dvec b)
{
    dvec product = dvec_product(a, b);
    return (dvec_pair){product, dvec_fma(a, b, -product)};
}

VEC_INLINE dvec_pair dvec_pair_times(dvec_pair a, dvec b)
{
    dvec_pair product = dvec_exact_product(a.high, b);
    return (dvec_pair){product.high, dvec_fma(a.low, b, product.low)};
}

VEC_INLINE dvec_pair dvec_precise_log(dvec x)
{
    const double rest_of_two_thirds = 0x1.5555555555555p-55;
    dvec_parts parts = dvec_split(x);
    dvec_pair divisor = dvec_exact_sum(dvec_broadcast(2), parts.fraction);
    dvec reciprocal = 1 / divisor.high;
    dvec s = dvec_product(parts.fraction, reciprocal);
    dvec s_low = (dvec_fma(-s, divisor.high, parts.fraction) - s * divisor.low) * reciprocal;

    dvec_pair square = dvec_exact_product(s, s);
    dvec_pair cube = dvec_pair_times(square, s);
    dvec_pair second = dvec_pair_times(cube, dvec_broadcast(dvec_log_series[0]));
    dvec z = square.high;
    dvec later = cube.high * (z * dvec_series(z, dvec_log_series + 1, 11) + rest_of_two_thirds);
    dvec small = later + 2 * s_low * (1 + z + z * z) + second.low + parts.exponent * DVEC_LN2_LOW;

    dvec_pair first = dvec_exact_sum(parts.exponent * DVEC_LN2_HIGH, s + s);
    dvec_pair both = dvec_exact_sum(first.high, second.high);
    return dvec_exact_sum(both.high, small + first.low + both.low);
}

/* It needs fused multiplication. */
VEC_INLINE dvec dvec_pow(dvec x, dvec y)
{
    dvec_pair exponent = dvec_pair_times(dvec_precise_log(x), y);
    dvec correction = dvec_select(dvec_abs(exponent.high) < 750, exponent.low, dvec_broadcast(0));
    return dvec_exp_corrected(exponent.high, correction);
}

/* For numbers that were floats, to a few more bits than a float has. */
VEC_INLINE dvec dvec_pow_of_floats(dvec x, dvec y)
{
    dvec_parts parts = dvec_split_normal(x);
    dvec s = parts.fraction / (2 + parts.fraction);
    dvec square = s * s;
    dvec ratio = dvec_fma(square, dvec_series(square, dvec_log_series, 5), dvec_broadcast(2));
    dvec exponent = y * dvec_fma(s, ratio, parts.exponent * M_LN2);
    exponent = dvec_clip(exponent, dvec_broadcast(-110), dvec_broadcast(110));
    dvec n = dvec_exp_exponent(exponent);
    dvec r = dvec_fma(n, dvec_broadcast(-M_LN2), exponent);
    return dvec_scale(dvec_fma(r * r, dvec_exp_series(r, 7), 1 + r), n);
}

VEC_INLINE vec vec_pow(vec x, vec y)
{
    return vec_from_doubles(dvec_pow_of_floats(dvec_from_lower(x), dvec_from_lower(y)),
                            dvec_pow_of_floats(dvec_from_upper(x), dvec_from_upper(y)));
}

/* ---- The normal distribution. The polynomials are Chebyshev fits over the ranges given. ---- */

/* `factor` times the chance that a standard normal variable exceeds x, which is not negative.
 * Without fused multiplication, the far tail is only as exact as the square of x. */
static inline dvec dvec_normal_tail(dvec x, dvec factor)
{
    /* The tail over e^(-x^2 / 2) / (x + 4), in terms of (x - 4) / (x + 4), for x <= 39. */
    static const double fit[] = {
        0.7552851304157515,    -0.6078966419718921,    0.38713740074221453,
        -0.18652185795965726,  0.06039657489093656,    -0.007540188966726791,
        -0.003479692367393595, 0.0016308184575887011,  0.00013334431240964574,
        -0.000231094935169459, -1.9082584797734333e-6, 3.5144686053003464e-5,
        7.166663245221031e-7,  -5.9201733230161025e-6, -6.296965605815823e-7,
        1.0215540371961016e-6, 2.7180452962592834e-7,  -1.549649174224745e-7,
        -8.540841815685125e-8, 1.3280797787310328e-8,  1.961961086135556e-8,
        1.91827702037334e-9,   -2.5220994578780736e-9, -7.262419810409579e-10};
    x = dvec_min(dvec_broadcast(39), x);
    dvec t = 1 / (x + 4);
    dvec_pair exponent = dvec_exact_product(x * -0.5, x);
    dvec ratio = dvec_series(dvec_fma(x + x, t, dvec_broadcast(-1)), fit, HEFT_COUNT(fit));
    return ratio * t * factor * dvec_exp_corrected(exponent.high, exponent.low);
}

VEC_INLINE dvec dvec_erf(dvec x)
{
    /* erf(x) / x in terms of x^2, for |x| <= 1. */
    static const double fit[] = {
        1.1283791670955126,     -0.37612638903183543,  0.11283791670945006,
        -0.02686617064323777,   0.0052239776071164225, -0.0008548325975389692,
        0.00012055294904839707, -1.492473690741966e-5, 1.6447424703317362e-6,
        -1.6208483801871705e-7, 1.3720064546777686e-8, -7.795898827002142e-10};
    dvec size = dvec_abs(x);
    dvec near = size * dvec_series(size * size, fit, HEFT_COUNT(fit));
    dvec far = 1 - dvec_normal_tail(dvec_min(dvec_broadcast(7), size) * M_SQRT2, dvec_broadcast(2));
    return dvec_with_sign_of(dvec_select(size < 1, near, far), x);
}

VEC_INLINE dvec dvec_gelu(dvec x)
{
    dvec tail = dvec_normal_tail(dvec_abs(x), dvec_min(dvec_broadcast(40), x));
    return dvec_select(x < 0, tail, x - tail);
}

/* (1 + tanh u) / 2 is the sigmoid of 2 u. */
VEC_INLINE dvec dvec_gelu_tanh(dvec x)
{
    return x / dvec_one_plus_exp(-M_2_SQRTPI * M_SQRT2 * (x + 0.044715 * x * x * x));
}

#endif
