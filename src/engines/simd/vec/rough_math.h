/* Cheaper forms of some functions in vec_math.h, for steps that round their operands anyway. They
 * are out by about 1e-4 of the result, which is less than 16 bits lose. NaN passes through. */
#ifndef HEFT_ENGINES_SIMD_VEC_ROUGH_MATH_H
#define HEFT_ENGINES_SIMD_VEC_ROUGH_MATH_H

#include "engines/simd/vec/math.h"

/* e^(sign x) + addend, for sign x from -88 to 89. The power is 0 below -87.7, and may be infinite
 * from 88.3 on. */
VEC_INLINE vec vec_rough_exp_plus(float sign, vec x, vec addend)
{
    /* 2^r for |r| <= 1/2. */
    static const float fit[] = {0.0550090298F, 0.242211252F, 0.693282962F, 1};
    const vec log2e = vec_broadcast(sign * (float)M_LOG2E);
    const vec bias = vec_broadcast(VEC_ROUNDER + 127);
    vec biased = vec_fma(x, log2e, bias);
    vec mantissa = vec_polynomial(vec_fma(x, log2e, bias - biased), fit, HEFT_COUNT(fit));
    return vec_fma(mantissa, (vec)((uvec)biased << 23), addend);
}

/* For x <= 0. */
VEC_INLINE vec vec_rough_softmax_weight(vec x)
{
    return vec_rough_exp_plus(1, vec_max(vec_broadcast(-88), x), -vec_zero());
}

/* factor / (1 + e^-x) */
VEC_INLINE vec vec_rough_gate(vec factor, vec x)
{
    x = vec_clip(x, vec_broadcast(-89), vec_broadcast(87));
    return factor / vec_rough_exp_plus(-1, x, vec_broadcast(1));
}

/* Where the result is tiny, the error is 3e-6 outright. */
VEC_INLINE vec vec_rough_gelu(vec x)
{
    /* The eighth root of the normal distribution's tail, from 0 to 5. */
    static const float fit[] = {-0.000187412239F, 0.00191669643F, -0.00105836196F,
                                -0.0317620784F,   -0.0914828852F, 0.917004645F};
    vec size = vec_min(vec_broadcast(5), vec_abs(x));
    vec tail = vec_polynomial(size, fit, HEFT_COUNT(fit));
    VEC_UNROLL
    for (int i = 0; i < 3; i++)
        tail *= tail;
    return vec_fma(-size, tail, vec_max(vec_zero(), x));
}

/* As vec_activate. */
VEC_INLINE vec vec_activate_roughly(heft_activation activation, vec x)
{
    switch (activation.kind) {
    case HEFT_ACT_SIGMOID:
        return vec_rough_gate(vec_broadcast(1), x);
    case HEFT_ACT_SILU:
        return vec_rough_gate(x, x);
    case HEFT_ACT_GELU:
        return vec_rough_gelu(x);
    case HEFT_ACT_GELU_TANH:
        return vec_rough_gate(x, vec_gelu_tanh_argument(x));
    default:
        return vec_activate(activation, x);
    }
}

#endif
