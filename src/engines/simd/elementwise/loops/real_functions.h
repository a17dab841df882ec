/* A template: trigonometric and hyperbolic functions, powers and remainders, for float or double;
 * see real_loops.h. Rare arguments, such as an angle of millions, go to the C library. That is
 * decided lane by lane, so no result depends on its neighbours. */
#ifndef HEFT_ENGINES_SIMD_ELEMENTWISE_LOOPS_REAL_FUNCTIONS_H
#define HEFT_ENGINES_SIMD_ELEMENTWISE_LOOPS_REAL_FUNCTIONS_H

#include "engines/simd/elementwise/loops/common_loops.h"

typedef elem_unsigned evec_unsigned __attribute__((vector_size(sizeof(evec))));

/* Adding this rounds a small number to an integer, which is left in the low bits. */
#define ROUNDER BY_TYPE(0x1.8p23F, 0x1.8p52)

static evec call_for_lanes(evec y, emask which, elem (*function)(elem), evec x)
{
    for (int i = 0; i < EVEC_WIDTH; i++)
        if (which[i])
            y[i] = function(x[i]);
    return y;
}

static evec call_for_pairs(evec y, emask which, elem (*function)(elem, elem), evec a, evec b)
{
    for (int i = 0; i < EVEC_WIDTH; i++)
        if (which[i])
            y[i] = function(a[i], b[i]);
    return y;
}

/* `y`, but with the C library's result where x is larger than `limit`. */
VEC_INLINE evec amend_beyond(evec y, elem limit, elem (*function)(elem), evec x)
{
    emask beyond = VECTOR(abs)(x) > limit;
    return __builtin_expect(emask_any(beyond), 0) ? call_for_lanes(y, beyond, function, x) : y;
}

/* Coefficients run from the constant term up, so that float can use fewer of them. */
VEC_INLINE evec sum_series(evec x, const double *coefficients, int terms)
{
    evec sum = evec_broadcast((elem)coefficients[terms - 1]);
    VEC_UNROLL
    for (int i = terms - 2; i >= 0; i--)
        sum = VECTOR(fma)(sum, x, evec_broadcast((elem)coefficients[i]));
    return sum;
}

VEC_INLINE evec_unsigned sign_bit(evec x)
{
    return (evec_unsigned)x & (evec_unsigned)evec_broadcast(-(elem)0);
}

VEC_INLINE evec flip_sign(evec x, evec_unsigned sign)
{
    return (evec)((evec_unsigned)x ^ sign);
}

/* ---- Trigonometric functions ---- */

/* Up to here three parts of pi are enough. */
#define LARGEST_ANGLE (VEC_FUSES ? BY_TYPE(0x1p20F, 0x1p30) : 0)

/* sin(x - turns pi), for an angle that is within about pi / 2 of that multiple. */
VEC_INLINE evec sine_of_rest(evec x, evec turns)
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
    evec r = VECTOR(fma)(turns, evec_broadcast(-BY_TYPE(0x1.921fb6p1F, 0x1.921fb54442d18p1)), x);
    r = VECTOR(fma)(turns, evec_broadcast(-BY_TYPE(-0x1.777a5cp-24F, 0x1.1a62633145c07p-53)), r);
    r = VECTOR(fma)(turns, evec_broadcast(-BY_TYPE(-0x1.ee59dap-49F, -0x1.f1976b7ed8fbcp-109)), r);
    evec square = r * r;
    evec y = VECTOR(fma)(r * square, sum_series(square, series, BY_TYPE(6, 10)), r);
    return VECTOR(clip)(y, evec_broadcast(-1), evec_broadcast(1));
}

/* A sign bit where the integer that ROUNDER has left is odd. */
VEC_INLINE evec_unsigned sign_if_odd(evec rounded)
{
    return (evec_unsigned)rounded << (8 * sizeof(elem) - 1);
}

VEC_INLINE evec sine_in_range(evec x)
{
    evec size = VECTOR(abs)(x);
    evec rounded = VECTOR(fma)(size, evec_broadcast((elem)M_1_PI), evec_broadcast(ROUNDER));
    return flip_sign(sine_of_rest(size, rounded - ROUNDER), sign_if_odd(rounded) ^ sign_bit(x));
}

VEC_INLINE evec cosine_in_range(evec x)
{
    const elem half = 0.5F;
    evec size = VECTOR(abs)(x);
    evec rounded = VECTOR(fma)(size, evec_broadcast((elem)M_1_PI), evec_broadcast(-half)) + ROUNDER;
    return flip_sign(-sine_of_rest(size, (rounded - ROUNDER) + half), sign_if_odd(rounded));
}

VEC_INLINE evec sine(evec x)
{
    return amend_beyond(sine_in_range(x), LARGEST_ANGLE, LIBM(sin), x);
}

/* Small angles are common, and their cosine should be exactly 1. */
VEC_INLINE evec cosine(evec x)
{
    emask is_tiny = VECTOR(abs)(x) < BY_TYPE(0x1p-12F, 0x1p-27);
    return amend_beyond(evec_select(is_tiny, evec_broadcast(1), cosine_in_range(x)), LARGEST_ANGLE,
                        LIBM(cos), x);
}

static evec tangent(evec x)
{
    return amend_beyond(sine_in_range(x) / cosine_in_range(x), LARGEST_ANGLE, LIBM(tan), x);
}

/* The angle of a slope whose sides are not negative, from the nearest multiple of pi / 4. */
VEC_INLINE evec angle_of(evec rise, evec run)
{
    static const double series[] = {-1.0 / 3,  1.0 / 5,   -1.0 / 7,  1.0 / 9,   -1.0 / 11,
                                    1.0 / 13,  -1.0 / 15, 1.0 / 17,  -1.0 / 19, 1.0 / 21,
                                    -1.0 / 23, 1.0 / 25,  -1.0 / 27, 1.0 / 29,  -1.0 / 31,
                                    1.0 / 33,  -1.0 / 35, 1.0 / 37,  -1.0 / 39};
    emask steep = rise > run * (elem)(M_SQRT2 + 1);
    emask shallow = rise < run * (elem)(M_SQRT2 - 1);
    evec t = evec_select(steep, -run, evec_select(shallow, rise, rise - run)) /
             evec_select(steep, rise, evec_select(shallow, run, rise + run));
    evec eighths = evec_select(steep, evec_broadcast(2),
                               evec_select(shallow, evec_broadcast(0), evec_broadcast(1)));
    evec square = t * t;
    evec lost = eighths * BY_TYPE(-0x1.777a5cp-26F, 0x1.1a62633145c07p-55);
    evec small = VECTOR(fma)(t * square, sum_series(square, series, BY_TYPE(8, 19)), lost);
    return VECTOR(fma)(eighths, evec_broadcast((elem)M_PI_4), t + small);
}

VEC_INLINE evec other_side(evec x)
{
    return VECTOR(sqrt)((1 - x) * (1 + x));
}

static evec arctangent(evec x)
{
    return flip_sign(angle_of(VECTOR(abs)(x), evec_broadcast(1)), sign_bit(x));
}

static evec arcsine(evec x)
{
    return flip_sign(angle_of(VECTOR(abs)(x), other_side(x)), sign_bit(x));
}

static evec arccosine(evec x)
{
    evec angle = angle_of(other_side(x), VECTOR(abs)(x));
    return evec_select(x < 0, (elem)M_PI - angle, angle);
}

/* ---- Hyperbolic functions ---- */

/* Beyond this the exponential overflows, a little before its half would. */
#define LARGEST_EXPONENT BY_TYPE(88.0F, 709.0)

/* Beyond this a square might overflow, and 1 counts for nothing. */
#define HUGE_ARGUMENT ((elem)1e18)

static evec hyperbolic_sine(evec x)
{
    evec e = VECTOR(expm1)(VECTOR(abs)(x));
    evec y = flip_sign((e + e / (e + 1)) / 2, sign_bit(x));
    return amend_beyond(y, LARGEST_EXPONENT, LIBM(sinh), x);
}

static evec hyperbolic_cosine(evec x)
{
    evec e = VECTOR(exp)(VECTOR(abs)(x));
    return amend_beyond((e + 1 / e) / 2, LARGEST_EXPONENT, LIBM(cosh), x);
}

static evec area_sine(evec x)
{
    evec square = x * x;
    evec y = VECTOR(log1p)(VECTOR(abs)(x) + square / (1 + VECTOR(sqrt)(1 + square)));
    return amend_beyond(flip_sign(y, sign_bit(x)), HUGE_ARGUMENT, LIBM(asinh), x);
}

static evec area_cosine(evec x)
{
    evec y = VECTOR(log1p)((x - 1) + VECTOR(sqrt)((x - 1) * (x + 1)));
    return amend_beyond(evec_select(x < 1, evec_broadcast(NAN), y), HUGE_ARGUMENT, LIBM(acosh), x);
}

static evec area_tangent(evec x)
{
    evec size = VECTOR(abs)(x);
    return flip_sign(VECTOR(log1p)((size + size) / (1 - size)) / 2, sign_bit(x));
}

/* ---- Powers and remainders ---- */

static evec power(evec x, evec y)
{
    evec size = VECTOR(abs)(x);
    evec of_zero = evec_select(y < 0, evec_broadcast(INFINITY), truth(y == 0));
    evec result = evec_select(x == 0, of_zero, VECTOR(pow)(size, y));

    emask is_whole = VECTOR(floor)(y) == y;
    emask is_odd = is_whole & (VECTOR(floor)(y / 2) != y / 2);
    result = flip_sign(result, sign_bit(x) & (evec_unsigned)is_odd);
    result = evec_select((x < 0) & ~is_whole, evec_broadcast(NAN), result);

    emask rare = ~((size < INFINITY) & (VECTOR(abs)(y) < INFINITY));
    if (!VEC_FUSES && BY_TYPE(false, true))
        rare |= ~(emask){0};
    return __builtin_expect(emask_any(rare), 0) ? call_for_pairs(result, rare, LIBM(pow), x, y)
                                                : result;
}

VEC_INLINE evec half_power(evec x)
{
    return VECTOR(abs)(evec_select(x == -INFINITY, x, VECTOR(sqrt)(x)));
}

/* Exact. Rounding may make the quotient too large by one, which leaves a negative rest. */
static evec truncated_remainder(evec x, evec y)
{
    evec divisor = VECTOR(abs)(y);
    evec times = VECTOR(floor)(VECTOR(abs)(x) / divisor);
    evec rest = VECTOR(fma)(-times, divisor, VECTOR(abs)(x));
    rest = flip_sign(evec_select(rest < 0, rest + divisor, rest), sign_bit(x));
    emask rare = ~((times < (VEC_FUSES ? ROUNDER : 0)) & (divisor < INFINITY));
    return __builtin_expect(emask_any(rare), 0) ? call_for_pairs(rest, rare, LIBM(fmod), x, y)
                                                : rest;
}

VEC_INLINE evec floored_remainder(evec x, evec y)
{
    evec rest = truncated_remainder(x, y);
    evec floored = evec_select((rest < 0) ^ (y < 0), rest + y, rest);
    return evec_select(rest == 0, (evec)sign_bit(y), floored);
}

#endif
