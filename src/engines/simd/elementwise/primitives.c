#include "engines/simd/elementwise/primitives.h"

#include <assert.h>

#include "engines/simd/vec/math.h"

/* These two are for functions that vec/math.h lacks, and call the C library's. */

VEC_INLINE vec by_lane(float (*function)(float), vec x)
{
    for (int i = 0; i < VEC_WIDTH; i++)
        x[i] = function(x[i]);
    return x;
}

VEC_INLINE vec by_lanes(float (*function)(float, float), vec x, vec y)
{
    for (int i = 0; i < VEC_WIDTH; i++)
        x[i] = function(x[i], y[i]);
    return x;
}

static float floored_remainder(float x, float y)
{
    return (float)heft_scalar_real(HEFT_SCALAR_MODULO, x, y, 0);
}

VEC_INLINE vec truth(vec_mask holds)
{
    return vec_select(holds, vec_broadcast(1), vec_zero());
}

VEC_INLINE vec is_zero(vec x)
{
    return truth(vec_equal(x, vec_zero()));
}

VEC_INLINE vec vec_sign(vec x)
{
    vec sign = truth(vec_less(vec_zero(), x)) - truth(vec_less(x, vec_zero()));
    return vec_select(vec_equal(x, x), sign, x);
}

VEC_INLINE vec vec_is_infinite(vec x, vec counts_negative, vec counts_positive)
{
    vec counts = vec_select(vec_less(x, vec_zero()), counts_negative, counts_positive);
    return truth(vec_equal(vec_abs(x), vec_broadcast(INFINITY))) * (1 - is_zero(counts));
}

VEC_INLINE vec vec_elu(vec x, vec alpha)
{
    return vec_select(vec_less(x, vec_zero()), alpha * vec_expm1(x), x);
}

MAP_FLOATS(identity, 1, a)
MAP_FLOATS(absolute, 1, vec_abs(a))
MAP_FLOATS(negate, 1, -a)
MAP_FLOATS(sign, 1, vec_sign(a))
MAP_FLOATS(round_up, 1, vec_ceil(a))
MAP_FLOATS(round_down, 1, vec_floor(a))
MAP_FLOATS(round_to_even, 1, vec_round(a))
MAP_FLOATS(reciprocal, 1, 1 / a)
MAP_FLOATS(square_root, 1, vec_sqrt(a))
MAP_FLOATS(exponential, 1, vec_exp(a))
MAP_FLOATS(exponential_less_one, 1, vec_expm1(a))
MAP_FLOATS(logarithm, 1, vec_log(a))
MAP_FLOATS(logarithm_of_one_more, 1, vec_log1p(a))
MAP_FLOATS(error_function, 1, vec_erf(a))
MAP_FLOATS(sine, 1, by_lane(sinf, a))
MAP_FLOATS(cosine, 1, by_lane(cosf, a))
MAP_FLOATS(tangent, 1, by_lane(tanf, a))
MAP_FLOATS(arcsine, 1, by_lane(asinf, a))
MAP_FLOATS(arccosine, 1, by_lane(acosf, a))
MAP_FLOATS(arctangent, 1, by_lane(atanf, a))
MAP_FLOATS(hyperbolic_sine, 1, by_lane(sinhf, a))
MAP_FLOATS(hyperbolic_cosine, 1, by_lane(coshf, a))
MAP_FLOATS(hyperbolic_tangent, 1, vec_tanh(a))
MAP_FLOATS(area_sine, 1, by_lane(asinhf, a))
MAP_FLOATS(area_cosine, 1, by_lane(acoshf, a))
MAP_FLOATS(area_tangent, 1, by_lane(atanhf, a))
MAP_FLOATS(relu, 1, vec_max(vec_zero(), a))
MAP_FLOATS(sigmoid, 1, vec_sigmoid(a))
MAP_FLOATS(softplus, 1, vec_softplus(a))
MAP_FLOATS(softsign, 1, a / (1 + vec_abs(a)))
MAP_FLOATS(mish, 1, vec_tanh(vec_softplus(a)) * a)
MAP_FLOATS(hard_swish, 1, vec_activate((heft_activation){HEFT_ACT_HARD_SWISH}, a))
MAP_FLOATS(gelu, 1, vec_gelu(a, false))
MAP_FLOATS(gelu_tanh, 1, vec_gelu_tanh(a))
MAP_FLOATS(swish, 2, a / vec_one_plus_exp(-b * a))
MAP_FLOATS(elu, 2, vec_elu(a, b))
MAP_FLOATS(hard_sigmoid, 3, vec_clip(vec_fma(a, b, c), vec_zero(), vec_broadcast(1)))
MAP_FLOATS(is_nan, 1, 1 - truth(vec_equal(a, a)))
MAP_FLOATS(is_infinite, 3, vec_is_infinite(a, b, c))
MAP_FLOATS(is_false, 1, is_zero(a))
MAP_FLOATS(add, 2, a + b)
MAP_FLOATS(subtract, 2, a - b)
MAP_FLOATS(multiply, 2, (a * b))
MAP_FLOATS(divide, 2, a / b)
MAP_FLOATS(power, 2, by_lanes(powf, a, b))
MAP_FLOATS(modulo, 2, by_lanes(floored_remainder, a, b))
MAP_FLOATS(truncated_remainder, 2, by_lanes(fmodf, a, b))
MAP_FLOATS(minimum, 2, vec_minimum(a, b))
MAP_FLOATS(maximum, 2, vec_maximum(a, b))
MAP_FLOATS(leak, 2, vec_leaky_relu(a, b))
MAP_FLOATS(equal, 2, truth(vec_equal(a, b)))
MAP_FLOATS(less, 2, truth(vec_less(a, b)))
MAP_FLOATS(at_most, 2, truth(vec_less(a, b)) + truth(vec_equal(a, b)))
MAP_FLOATS(greater, 2, truth(vec_less(b, a)))
MAP_FLOATS(at_least, 2, truth(vec_less(b, a)) + truth(vec_equal(a, b)))
MAP_FLOATS(both, 2, is_zero(is_zero(a) + is_zero(b)))
MAP_FLOATS(either, 2, 1 - is_zero(a) * is_zero(b))
MAP_FLOATS(one_of, 2, vec_abs(is_zero(a) - is_zero(b)))
MAP_FLOATS(clip, 3, vec_minimum(c, vec_maximum(b, a)))
MAP_FLOATS(choose, 3, vec_select(vec_equal(a, vec_zero()), c, b))

static const map_function primitives[] = {
    [HEFT_SCALAR_IDENTITY] = {identity, 1, true},
    [HEFT_SCALAR_ABS] = {absolute, 1, true},
    [HEFT_SCALAR_NEG] = {negate, 1, true},
    [HEFT_SCALAR_SIGN] = {sign, 1, true},
    [HEFT_SCALAR_CEIL] = {round_up, 1, true},
    [HEFT_SCALAR_FLOOR] = {round_down, 1, true},
    [HEFT_SCALAR_ROUND] = {round_to_even, 1, true},
    [HEFT_SCALAR_RECIPROCAL] = {reciprocal, 2, true},
    [HEFT_SCALAR_SQRT] = {square_root, 2, true},
    [HEFT_SCALAR_EXP] = {exponential, 2, true},
    [HEFT_SCALAR_EXPM1] = {exponential_less_one, 6, true},
    [HEFT_SCALAR_LOG] = {logarithm, 3, true},
    [HEFT_SCALAR_LOG1P] = {logarithm_of_one_more, 4, true},
    [HEFT_SCALAR_ERF] = {error_function, 4, true},
    [HEFT_SCALAR_SIN] = {sine, 30, true},
    [HEFT_SCALAR_COS] = {cosine, 30, true},
    [HEFT_SCALAR_TAN] = {tangent, 30, true},
    [HEFT_SCALAR_ASIN] = {arcsine, 30, true},
    [HEFT_SCALAR_ACOS] = {arccosine, 30, true},
    [HEFT_SCALAR_ATAN] = {arctangent, 30, true},
    [HEFT_SCALAR_SINH] = {hyperbolic_sine, 30, true},
    [HEFT_SCALAR_COSH] = {hyperbolic_cosine, 30, true},
    [HEFT_SCALAR_TANH] = {hyperbolic_tangent, 3, true},
    [HEFT_SCALAR_ASINH] = {area_sine, 30, true},
    [HEFT_SCALAR_ACOSH] = {area_cosine, 30, true},
    [HEFT_SCALAR_ATANH] = {area_tangent, 30, true},
    [HEFT_SCALAR_RELU] = {relu, 1, true},
    [HEFT_SCALAR_SIGMOID] = {sigmoid, 3, true},
    [HEFT_SCALAR_SOFTPLUS] = {softplus, 6, true},
    [HEFT_SCALAR_SOFTSIGN] = {softsign, 2, true},
    [HEFT_SCALAR_MISH] = {mish, 8, true},
    [HEFT_SCALAR_HARD_SWISH] = {hard_swish, 3, true},
    [HEFT_SCALAR_GELU] = {gelu, 3, true},
    [HEFT_SCALAR_GELU_TANH] = {gelu_tanh, 3, true},
    [HEFT_SCALAR_SWISH] = {swish, 3, true},
    [HEFT_SCALAR_ELU] = {elu, 6, true},
    [HEFT_SCALAR_HARD_SIGMOID] = {hard_sigmoid, 3, true},
    [HEFT_SCALAR_IS_NAN] = {is_nan, 1, true},
    [HEFT_SCALAR_IS_INF] = {is_infinite, 1, true},
    [HEFT_SCALAR_NOT] = {is_false, 1, true},
    [HEFT_SCALAR_ADD] = {add, 1, true},
    [HEFT_SCALAR_SUB] = {subtract, 1, true},
    [HEFT_SCALAR_MUL] = {multiply, 1, true},
    [HEFT_SCALAR_DIV] = {divide, 2, true},
    [HEFT_SCALAR_POW] = {power, 30, true},
    [HEFT_SCALAR_MODULO] = {modulo, 30, true},
    [HEFT_SCALAR_REMAINDER] = {truncated_remainder, 30, true},
    [HEFT_SCALAR_MIN] = {minimum, 1, true},
    [HEFT_SCALAR_MAX] = {maximum, 1, true},
    [HEFT_SCALAR_LEAKY_RELU] = {leak, 1, true},
    [HEFT_SCALAR_EQUAL] = {equal, 1, true},
    [HEFT_SCALAR_LESS] = {less, 1, true},
    [HEFT_SCALAR_LESS_OR_EQUAL] = {at_most, 1, true},
    [HEFT_SCALAR_GREATER] = {greater, 1, true},
    [HEFT_SCALAR_GREATER_OR_EQUAL] = {at_least, 1, true},
    [HEFT_SCALAR_AND] = {both, 1, true},
    [HEFT_SCALAR_OR] = {either, 1, true},
    [HEFT_SCALAR_XOR] = {one_of, 1, true},
    [HEFT_SCALAR_CLIP] = {clip, 1, true},
    [HEFT_SCALAR_SELECT] = {choose, 1, true},
};

const map_function *HEFT_SIMD(primitive)(heft_scalar_op op)
{
    assert((int)op < HEFT_COUNT(primitives) && primitives[op].apply);
    return &primitives[op];
}
