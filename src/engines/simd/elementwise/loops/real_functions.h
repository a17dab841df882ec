/* A template: trigonometric and hyperbolic functions, powers and remainders, for float or double;
 * see real_loops.h. Rare arguments, such as an angle of millions, go to the C library. That is
 * decided lane by lane, so no result depends on its neighbours. */
#ifndef HEFT_ENGINES_SIMD_ELEMENTWISE_LOOPS_REAL_FUNCTIONS_H
#define HEFT_ENGINES_SIMD_ELEMENTWISE_LOOPS_REAL_FUNCTIONS_H

#include "engines/simd/elementwise/loops/lanes.h"

/* What needs fused multiplication is left to the C library where there may be none. */
#ifdef HEFT_VEC_GENERIC
#define FUSES false
#else
#define FUSES true
#endif

/* Adding this rounds a small number to an integer, which is left in the low bits. */
#define ROUNDER BY_TYPE(0x1.8p23F, 0x1.8p52)

static lanes call_for_lanes(lanes y, lane_mask which, element (*function)(element), lanes x)
{
    for (int i = 0; i < LANES; i++)
        if (which[i])
            y[i] = function(x[i]);
    return y;
}

static lanes call_for_pairs(lanes y, lane_mask which, element (*function)(element, element),
                            lanes a, lanes b)
{
    for (int i = 0; i < LANES; i++)
        if (which[i])
            y[i] = function(a[i], b[i]);
    return y;
}

/* `y`, but with the C library's result where x is larger than `limit`. */
VEC_INLINE lanes amend_beyond(lanes y, element limit, element (*function)(element), lanes x)
{
    lane_mask beyond = VECTOR(abs)(x) > limit;
    return __builtin_expect(any(beyond), 0) ? call_for_lanes(y, beyond, function, x) : y;
}

/* Coefficients run from the constant term up, so that float can use fewer of them. */
VEC_INLINE lanes sum_series(lanes x, const double *coefficients, int terms)
{
    lanes sum = splat((element)coefficients[terms - 1]);
    VEC_UNROLL
    for (int i = terms - 2; i >= 0; i--)
        sum = VECTOR(fma)(sum, x, splat((element)coefficients[i]));
    return sum;
}

VEC_INLINE lane_bits sign_bit(lanes x)
{
    return (lane_bits)x & (lane_bits)splat(-(element)0);
}

VEC_INLINE lanes flip_sign(lanes x, lane_bits sign)
{
    return (lanes)((lane_bits)x ^ sign);
}

/* ---- Trigonometric functions ---- */

/* Up to here three parts of pi are enough. */
#define LARGEST_ANGLE (FUSES ? BY_TYPE(0x1p20F, 0x1p30) : 0)

/* sin(x - turns pi), for an angle that is within about pi / 2 of that multiple. */
VEC_INLINE lanes sine_of_rest(lanes x, lanes turns)
{
    static const double series[] = {-1 / 6.0,
                                    1 / 120.0,
                                    -1 / 5040.0,
                                    1 / 362880.0,
                                    -1 / 39916800.0,
                                    1 / 6227020800.0,
                                    -1 / 1307674368000.0,
                                    1 / 355687428096000.0,
                                    -1 / 121645100408832000.0,
                                    1 / 51090942171709440000.0};
    lanes r = VECTOR(fma)(turns, splat(-BY_TYPE(0x1.921fb6p1F, 0x1.921fb54442d18p1)), x);
    r = VECTOR(fma)(turns, splat(-BY_TYPE(-0x1.777a5cp-24F, 0x1.1a62633145c07p-53)), r);
    r = VECTOR(fma)(turns, splat(-BY_TYPE(-0x1.ee59dap-49F, -0x1.f1976b7ed8fbcp-109)), r);
    lanes square = r * r;
    lanes y = VECTOR(fma)(r * square, sum_series(square, series, BY_TYPE(6, 10)), r);
    return VECTOR(clip)(y, splat(-1), splat(1));
}

/* A sign bit where the integer that ROUNDER has left is odd. */
VEC_INLINE lane_bits sign_if_odd(lanes rounded)
{
    return (lane_bits)rounded << (8 * sizeof(element) - 1);
}

VEC_INLINE lanes sine_in_range(lanes x)
{
    lanes size = VECTOR(abs)(x);
    lanes rounded = VECTOR(fma)(size, splat((element)M_1_PI), splat(ROUNDER));
    return flip_sign(sine_of_rest(size, rounded - ROUNDER), sign_if_odd(rounded) ^ sign_bit(x));
}

VEC_INLINE lanes cosine_in_range(lanes x)
{
    const element half = 0.5F;
    lanes size = VECTOR(abs)(x);
    lanes rounded = VECTOR(fma)(size, splat((element)M_1_PI), splat(-half)) + ROUNDER;
    return flip_sign(-sine_of_rest(size, (rounded - ROUNDER) + half), sign_if_odd(rounded));
}

VEC_INLINE lanes sine(lanes x)
{
    return amend_beyond(sine_in_range(x), LARGEST_ANGLE, LIBM(sin), x);
}

/* Small angles are common, and their cosine should be exactly 1. */
VEC_INLINE lanes cosine(lanes x)
{
    lane_mask is_tiny = VECTOR(abs)(x) < BY_TYPE(0x1p-12F, 0x1p-27);
    return amend_beyond(choose(is_tiny, splat(1), cosine_in_range(x)), LARGEST_ANGLE, LIBM(cos), x);
}

static lanes tangent(lanes x)
{
    return amend_beyond(sine_in_range(x) / cosine_in_range(x), LARGEST_ANGLE, LIBM(tan), x);
}

/* The angle of a slope whose sides are not negative, from the nearest multiple of pi / 4. */
VEC_INLINE lanes angle_of(lanes rise, lanes run)
{
    static const double series[] = {-1.0 / 3,  1.0 / 5,   -1.0 / 7,  1.0 / 9,   -1.0 / 11,
                                    1.0 / 13,  -1.0 / 15, 1.0 / 17,  -1.0 / 19, 1.0 / 21,
                                    -1.0 / 23, 1.0 / 25,  -1.0 / 27, 1.0 / 29,  -1.0 / 31,
                                    1.0 / 33,  -1.0 / 35, 1.0 / 37,  -1.0 / 39};
    lane_mask steep = rise > run * (element)(M_SQRT2 + 1);
    lane_mask shallow = rise < run * (element)(M_SQRT2 - 1);
    lanes t = choose(steep, -run, choose(shallow, rise, rise - run)) /
              choose(steep, rise, choose(shallow, run, rise + run));
    lanes eighths = choose(steep, splat(2), choose(shallow, splat(0), splat(1)));
    lanes square = t * t;
    lanes lost = eighths * BY_TYPE(-0x1.777a5cp-26F, 0x1.1a62633145c07p-55);
    lanes small = VECTOR(fma)(t * square, sum_series(square, series, BY_TYPE(8, 19)), lost);
    return VECTOR(fma)(eighths, splat((element)M_PI_4), t + small);
}

VEC_INLINE lanes other_side(lanes x)
{
    return VECTOR(sqrt)((1 - x) * (1 + x));
}

static lanes arctangent(lanes x)
{
    return flip_sign(angle_of(VECTOR(abs)(x), splat(1)), sign_bit(x));
}

static lanes arcsine(lanes x)
{
    return flip_sign(angle_of(VECTOR(abs)(x), other_side(x)), sign_bit(x));
}

static lanes arccosine(lanes x)
{
    lanes angle = angle_of(other_side(x), VECTOR(abs)(x));
    return choose(x < 0, (element)M_PI - angle, angle);
}

/* ---- Hyperbolic functions ---- */

/* Beyond this the exponential overflows, a little before its half would. */
#define LARGEST_EXPONENT BY_TYPE(88.0F, 709.0)

/* Beyond this a square might overflow, and 1 counts for nothing. */
#define HUGE_ARGUMENT ((element)1e18)

static lanes hyperbolic_sine(lanes x)
{
    lanes e = VECTOR(expm1)(VECTOR(abs)(x));
    lanes y = flip_sign((e + e / (e + 1)) / 2, sign_bit(x));
    return amend_beyond(y, LARGEST_EXPONENT, LIBM(sinh), x);
}

static lanes hyperbolic_cosine(lanes x)
{
    lanes e = VECTOR(exp)(VECTOR(abs)(x));
    return amend_beyond((e + 1 / e) / 2, LARGEST_EXPONENT, LIBM(cosh), x);
}

static lanes area_sine(lanes x)
{
    lanes square = x * x;
    lanes y = VECTOR(log1p)(VECTOR(abs)(x) + square / (1 + VECTOR(sqrt)(1 + square)));
    return amend_beyond(flip_sign(y, sign_bit(x)), HUGE_ARGUMENT, LIBM(asinh), x);
}

static lanes area_cosine(lanes x)
{
    lanes y = VECTOR(log1p)((x - 1) + VECTOR(sqrt)((x - 1) * (x + 1)));
    return amend_beyond(choose(x < 1, splat(NAN), y), HUGE_ARGUMENT, LIBM(acosh), x);
}

static lanes area_tangent(lanes x)
{
    lanes size = VECTOR(abs)(x);
    return flip_sign(VECTOR(log1p)((size + size) / (1 - size)) / 2, sign_bit(x));
}

/* ---- Powers and remainders ---- */

static lanes power(lanes x, lanes y)
{
    lanes size = VECTOR(abs)(x);
    lanes of_zero = choose(y < 0, splat(INFINITY), truth(y == 0));
    lanes result = choose(x == 0, of_zero, VECTOR(pow)(size, y));

    lane_mask is_whole = VECTOR(floor)(y) == y;
    lane_mask is_odd = is_whole & (VECTOR(floor)(y / 2) != y / 2);
    result = flip_sign(result, sign_bit(x) & (lane_bits)is_odd);
    result = choose((x < 0) & ~is_whole, splat(NAN), result);

    lane_mask rare = ~((size < INFINITY) & (VECTOR(abs)(y) < INFINITY));
    if (!FUSES && BY_TYPE(false, true))
        rare = ~(lane_mask){0};
    return __builtin_expect(any(rare), 0) ? call_for_pairs(result, rare, LIBM(pow), x, y) : result;
}

VEC_INLINE lanes half_power(lanes x)
{
    return VECTOR(abs)(choose(x == -INFINITY, x, VECTOR(sqrt)(x)));
}

/* Exact. Rounding may make the quotient too large by one, which leaves a negative rest. */
static lanes truncated_remainder(lanes x, lanes y)
{
    lanes divisor = VECTOR(abs)(y);
    lanes times = VECTOR(floor)(VECTOR(abs)(x) / divisor);
    lanes rest = VECTOR(fma)(-times, divisor, VECTOR(abs)(x));
    rest = flip_sign(choose(rest < 0, rest + divisor, rest), sign_bit(x));
    lane_mask rare = ~((times < (FUSES ? ROUNDER : 0)) & (divisor < INFINITY));
    return __builtin_expect(any(rare), 0) ? call_for_pairs(rest, rare, LIBM(fmod), x, y) : rest;
}

VEC_INLINE lanes floored_remainder(lanes x, lanes y)
{
    lanes rest = truncated_remainder(x, y);
    lanes floored = choose((rest < 0) ^ (y < 0), rest + y, rest);
    return choose(rest == 0, (lanes)sign_bit(y), floored);
}

#endif
