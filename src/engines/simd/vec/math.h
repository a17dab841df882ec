/* Elementary functions of a vector, each within a few units in the last place, and right at
 * infinities and NaN. The polynomials are minimax fits over the ranges given. */
#ifndef HEFT_ENGINES_SIMD_VEC_MATH_H
#define HEFT_ENGINES_SIMD_VEC_MATH_H

#include <float.h>
#include <math.h>

#include "engines/simd/vec/vec.h"
#include "ops/elementwise/activation.h"

/* ln 2 in two parts. The first is short enough that its product with an exponent is exact. */
#define VEC_LN2_HIGH 0x1.62e4p-1F
#define VEC_LN2_LOW 0x1.7f7d1cp-20F

/* Adding this rounds a small number to an integer, which is left in the low bits. */
#define VEC_ROUNDER 0x1.8p23F

/* Coefficients run from the highest power down. */
VEC_INLINE vec vec_polynomial(vec x, const float *coefficients, int count)
{
    vec sum = vec_broadcast(coefficients[0]);
    VEC_UNROLL
    for (int i = 1; i < count; i++)
        sum = vec_fma(sum, x, vec_broadcast(coefficients[i]));
    return sum;
}

#ifndef VEC_HAS_SCALE
/* v 2^exponent, for a whole exponent within 250 of zero; two factors keep each one in range. */
VEC_INLINE vec vec_scale(vec v, vec exponent)
{
    uvec biased = (uvec)(exponent + (VEC_ROUNDER + 2 * 127));
    uvec half = biased >> 1;
    return v * (vec)(half << 23) * (vec)((biased - half) << 23);
}
#endif

/* The integer nearest to x / ln 2. */
VEC_INLINE vec vec_nearest_power(vec x)
{
    return vec_fma(x, vec_broadcast((float)M_LOG2E), vec_broadcast(VEC_ROUNDER)) - VEC_ROUNDER;
}

/* e^(x + correction) / 2^n, where n is that integer. */
VEC_INLINE vec vec_exp_mantissa(vec x, vec correction, vec n)
{
    /* (e^r - 1 - r) / r^2 for |r| <= ln 2 / 2, followed by the first two terms of e^r. */
    static const float fit[] = {
        0.00138145545F, 0.00836873613F, 0.041668389F, 0.166665211F, 0.49999994F, 1, 1};
    vec r = vec_fma(n, vec_broadcast(-VEC_LN2_HIGH), x);
    r = vec_fma(n, vec_broadcast(-VEC_LN2_LOW), r) + correction;
    return vec_polynomial(r, fit, HEFT_COUNT(fit));
}

/* e^(x + correction), for x within 170 of zero and a correction that is tiny. */
VEC_INLINE vec vec_exp_in_range(vec x, vec correction)
{
    vec n = vec_nearest_power(x);
    return vec_scale(vec_exp_mantissa(x, correction, n), n);
}

/* The same for any lower x. Results that round to zero get there without an underflow, which is
 * slow unless denormals are flushed, because masked and saturated arguments are common. */
VEC_INLINE vec vec_exp_or_zero(vec x, vec correction)
{
    vec_mask vanishes = vec_less(x, vec_broadcast(-104));
#ifdef VEC_HAS_SCALE
    vec n = vec_nearest_power(x);
    return vec_scale_unless(vanishes, vec_exp_mantissa(x, correction, n), n);
#else
    vec e = vec_exp_in_range(vec_select(vanishes, vec_zero(), x), correction);
    return vec_select(vanishes, vec_zero(), e);
#endif
}

/* For x <= 0. */
VEC_INLINE vec vec_exp_of_shifted(vec x)
{
    /* Adding a negative zero changes nothing, so the compiler drops it. */
    return vec_exp_or_zero(x, -vec_zero());
}

VEC_INLINE vec vec_exp(vec x)
{
    return vec_exp_or_zero(vec_min(vec_broadcast(89), x), -vec_zero());
}

/* For a divisor: it may be infinite from 2^127.5 on. Beside 1 the smallest powers count for
 * nothing, so one factor can do the scaling. */
VEC_INLINE vec vec_one_plus_exp(vec x)
{
    x = vec_clip(x, vec_broadcast(-87), vec_broadcast(89));
#ifdef VEC_HAS_SCALE
    return 1 + vec_exp_in_range(x, -vec_zero());
#else
    const vec bias = vec_broadcast(VEC_ROUNDER + 127);
    vec biased = vec_fma(x, vec_broadcast((float)M_LOG2E), bias);
    vec power = (vec)((uvec)biased << 23);
    return vec_fma(vec_exp_mantissa(x, -vec_zero(), biased - bias), power, vec_broadcast(1));
#endif
}

/* 2^(n + r) within a few units in the last place, for a whole n and |r| <= 1/2. */
VEC_INLINE vec vec_power_of_two(vec n, vec r)
{
    static const float fit[] = {0.00132647273F, 0.00967151299F, 0.0555073358F,
                                0.240222424F,   0.693147004F,   1};
    return vec_scale(vec_polynomial(r, fit, HEFT_COUNT(fit)), n);
}

/* e^x for x <= 0 in fewer steps, for weights that matter only beside e^0: the error is a few units
 * in the last place of 1. It counts on denormals being flushed for its speed. */
VEC_INLINE vec vec_softmax_weight(vec x)
{
    x = vec_max(vec_broadcast(-120), x);
    vec n = vec_nearest_power(x);
    return vec_power_of_two(n, vec_fma(x, vec_broadcast((float)M_LOG2E), -n));
}

VEC_INLINE vec vec_log(vec x)
{
    /* (ln(1 + f) - f) / f^2 for 1 + f between the square roots of 1/2 and 2. */
    static const float fit[] = {-0.0782101378F, 0.130041853F,  -0.132093683F,
                                0.141635895F,   -0.166111007F, 0.200030088F,
                                -0.250015229F,  0.333333075F,  -0.499999881F};
    vec_mask denormal = vec_less(x, vec_broadcast(FLT_MIN));
    uvec bits = (uvec)vec_select(denormal, x * 0x1p23F, x);
    ivec shift = (ivec)(bits - (uvec)vec_broadcast((float)M_SQRT1_2)) >> 23;
    vec f = (vec)(bits - ((uvec)shift << 23)) - 1;
    vec n = __builtin_convertvector(shift, vec);
    n = vec_select(denormal, n - 23, n);

    vec small = vec_fma(f * f, vec_polynomial(f, fit, HEFT_COUNT(fit)), n * VEC_LN2_LOW);
    vec y = vec_fma(n, vec_broadcast(VEC_LN2_HIGH), f + small);
    y = vec_select(vec_less(x, vec_broadcast(INFINITY)), y, x);
    y = vec_select(vec_equal(x, vec_zero()), vec_broadcast(-INFINITY), y);
    return vec_select(vec_less(x, vec_zero()), vec_broadcast(NAN), y);
}

VEC_INLINE vec vec_sigmoid(vec x)
{
    /* This is -|x|, but that it stops where the result is 1 anyway. */
    vec e = vec_exp_of_shifted(vec_min(x, vec_max(vec_broadcast(-20), -x)));
    return vec_select(vec_less(x, vec_zero()), e, vec_broadcast(1)) / (1 + e);
}

/* The same in fewer steps, for a kernel that flushes denormals. */
VEC_INLINE vec vec_gate(vec x)
{
    return 1 / vec_one_plus_exp(-x);
}

VEC_INLINE vec vec_tanh(vec x)
{
    /* (tanh(x) / x - 1) / x^2 in terms of x^2, for |x| <= 0.625. */
    static const float fit[] = {-0.0057170256F, 0.0206505693F, -0.0537434928F, 0.133314908F,
                                -0.333332837F};
    vec size = vec_min(vec_broadcast(10), vec_abs(x));
    vec square = size * size;
    vec near = vec_fma(size * square, vec_polynomial(square, fit, HEFT_COUNT(fit)), size);
    vec far = 1 - 2 / (vec_exp_in_range(size + size, -vec_zero()) + 1);
    return vec_with_sign_of(vec_select(vec_less(size, vec_broadcast(0.625F)), near, far), x);
}

/* e^x - 1. Near zero, where that would cancel, it is x + x^2 / 2! + x^3 / 3! and so on. */
VEC_INLINE vec vec_expm1(vec x)
{
    static const float series[] = {1.0F / 40320, 1.0F / 5040, 1.0F / 720, 1.0F / 120,
                                   1.0F / 24,    1.0F / 6,    1.0F / 2,   1};
    vec near = x * vec_polynomial(x, series, HEFT_COUNT(series));
    return vec_select(vec_less(vec_abs(x), vec_broadcast(0.5F)), near, vec_exp(x) - 1);
}

/* ln(1 + x). Dividing by the part of x that survives the addition undoes its rounding. */
VEC_INLINE vec vec_log1p(vec x)
{
    vec sum = 1 + x;
    vec y = vec_select(vec_equal(sum, vec_broadcast(1)), x, vec_log(sum) * (x / (sum - 1)));
    return vec_select(vec_equal(x, vec_broadcast(INFINITY)), x, y);
}

/* The chance that a standard normal variable exceeds x, which is not negative. Without fused
 * multiplication, the far tail is only as exact as the square of x. It takes fewer steps if it
 * `may_underflow`, which costs nothing where denormals are flushed. */
VEC_INLINE vec vec_normal_tail(vec x, bool may_underflow)
{
    /* The tail over t e^(-x^2 / 2), in terms of t = 3 / (x + 3), for x <= 14.5. */
    static const float fit[] = {-0.022442298F, 0.128073603F,  -0.268233806F,
                                0.21559757F,   -0.051148016F, 0.119013704F,
                                0.112636425F,  0.133546382F,  0.132956445F};
    x = vec_min(vec_broadcast(14.5F), x);
    vec t = 3 / (x + 3);
    vec half = x * -0.5F;
    vec exponent = vec_fma(half, x, vec_zero());
    vec correction = vec_fma(half, x, -exponent);
    vec density = may_underflow ? vec_exp_in_range(exponent, correction)
                                : vec_exp_or_zero(exponent, correction);
    return vec_polynomial(t, fit, HEFT_COUNT(fit)) * t * density;
}

VEC_INLINE vec vec_erf(vec x)
{
    /* erf(x) / x in terms of x^2, for |x| <= 1. */
    static const float fit[] = {7.85385346e-05F, -0.000801019138F, 0.00518832728F, -0.026853811F,
                                0.112835854F,    -0.37612626F,     1.12837911F};
    /* log2(1 - erf(x)) for x from 1 to 4, weighted by its effect on the result. */
    static const float tail_fit[] = {-0.00165970565F, 0.021320302F, -0.127872035F,
                                     -0.944228053F,   -1.61212289F, -0.00385446241F};
    vec size = vec_min(vec_broadcast(4), vec_abs(x));
    vec near = size * vec_polynomial(size * size, fit, HEFT_COUNT(fit));
    vec exponent = vec_polynomial(size, tail_fit, HEFT_COUNT(tail_fit));
    vec n = vec_round(exponent);
    vec far = 1 - vec_power_of_two(n, exponent - n);
    return vec_with_sign_of(vec_select(vec_less(size, vec_broadcast(1)), near, far), x);
}

VEC_INLINE vec vec_gelu(vec x, bool may_underflow)
{
    vec tail = vec_normal_tail(vec_abs(x), may_underflow);
    return x * vec_select(vec_less(x, vec_zero()), tail, 1 - tail);
}

VEC_INLINE vec vec_silu(vec x)
{
    return x / vec_one_plus_exp(-x);
}

/* (1 + tanh u) / 2 is the sigmoid of 2u, which this gives. */
VEC_INLINE vec vec_gelu_tanh_argument(vec x)
{
    const float linear = (float)(M_2_SQRTPI * M_SQRT2);
    const float cubic = (float)(M_2_SQRTPI * M_SQRT2 * 0.044715);
    return x * vec_fma(x * x, vec_broadcast(cubic), vec_broadcast(linear));
}

VEC_INLINE vec vec_gelu_tanh(vec x)
{
    return x / vec_one_plus_exp(-vec_gelu_tanh_argument(x));
}

/* ln(1 + e^x). Dividing by the part of e that survives the addition undoes its rounding. */
VEC_INLINE vec vec_softplus(vec x)
{
    vec e = vec_exp(-vec_abs(x));
    vec sum = 1 + e;
    vec rest = vec_select(vec_equal(sum, vec_broadcast(1)), e, vec_log(sum) * (e / (sum - 1)));
    return vec_max(vec_zero(), x) + rest;
}

VEC_INLINE vec vec_hard_sigmoid(vec x, float slope, float offset)
{
    vec line = vec_fma(x, vec_broadcast(slope), vec_broadcast(offset));
    return vec_clip(line, vec_zero(), vec_broadcast(1));
}

VEC_INLINE vec vec_leaky_relu(vec x, vec slope)
{
    return vec_select(vec_less(x, vec_zero()), x * slope, x);
}

/* As heft_activate. This is long once inlined, unless the kind is a constant. */
VEC_INLINE vec vec_activate(heft_activation activation, vec x)
{
    switch (activation.kind) {
    case HEFT_ACT_RELU:
        return vec_max(vec_zero(), x);
    case HEFT_ACT_CLIP:
        return vec_clip(x, vec_broadcast(activation.alpha), vec_broadcast(activation.beta));
    case HEFT_ACT_LEAKY_RELU:
        return vec_leaky_relu(x, vec_broadcast(activation.alpha));
    case HEFT_ACT_SIGMOID:
        return vec_sigmoid(x);
    case HEFT_ACT_TANH:
        return vec_tanh(x);
    case HEFT_ACT_HARD_SIGMOID:
        return vec_hard_sigmoid(x, activation.alpha, activation.beta);
    case HEFT_ACT_HARD_SWISH:
        return x * vec_hard_sigmoid(x, 1.0F / 6, 0.5F);
    case HEFT_ACT_SILU:
        return vec_silu(x);
    case HEFT_ACT_GELU:
        return vec_gelu(x, false);
    case HEFT_ACT_GELU_TANH:
        return vec_gelu_tanh(x);
    default:
        return x;
    }
}

#endif
