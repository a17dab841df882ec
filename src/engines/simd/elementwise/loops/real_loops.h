/* A template: the loops of float or of double, in a table named TABLE.
 *
 * The file that includes it chooses the type as for vec/evec.h, and defines `elem_unsigned`, the
 * unsigned integer of its size, and:
 *   VECTOR(function)                  the function of vec/ for vectors of the type
 *   LIBM(function)                    the C library's function for the type
 *   BY_TYPE(for_float, for_double)    one or the other
 *   GELU(x) */
#ifndef HEFT_ENGINES_SIMD_ELEMENTWISE_LOOPS_REAL_LOOPS_H
#define HEFT_ENGINES_SIMD_ELEMENTWISE_LOOPS_REAL_LOOPS_H

#include "engines/simd/elementwise/loops/real_functions.h"

VEC_INLINE evec hard_sigmoid(evec x, evec slope, evec offset)
{
    return VECTOR(clip)(VECTOR(fma)(x, slope, offset), evec_broadcast(0), evec_broadcast(1));
}

DEFINE_LOOP(absolute, 1, VECTOR(abs)(a))
DEFINE_LOOP(ceil, 1, VECTOR(ceil)(a))
DEFINE_LOOP(floor, 1, VECTOR(floor)(a))
DEFINE_LOOP(round, 1, VECTOR(round)(a))
DEFINE_LOOP(reciprocal, 1, 1 / a)
DEFINE_LOOP(sqrt, 1, VECTOR(sqrt)(a))
DEFINE_LOOP(exp, 1, VECTOR(exp)(a))
DEFINE_LOOP(expm1, 1, VECTOR(expm1)(a))
DEFINE_LOOP(log, 1, VECTOR(log)(a))
DEFINE_LOOP(log1p, 1, VECTOR(log1p)(a))
DEFINE_LOOP(erf, 1, VECTOR(erf)(a))
DEFINE_LOOP(sin, 1, sine(a))
DEFINE_LOOP(cos, 1, cosine(a))
DEFINE_LOOP(tan, 1, tangent(a))
DEFINE_LOOP(asin, 1, arcsine(a))
DEFINE_LOOP(acos, 1, arccosine(a))
DEFINE_LOOP(atan, 1, arctangent(a))
DEFINE_LOOP(sinh, 1, hyperbolic_sine(a))
DEFINE_LOOP(cosh, 1, hyperbolic_cosine(a))
DEFINE_LOOP(tanh, 1, VECTOR(tanh)(a))
DEFINE_LOOP(asinh, 1, area_sine(a))
DEFINE_LOOP(acosh, 1, area_cosine(a))
DEFINE_LOOP(atanh, 1, area_tangent(a))
DEFINE_LOOP(sigmoid, 1, VECTOR(sigmoid)(a))
DEFINE_LOOP(softplus, 1, VECTOR(softplus)(a))
DEFINE_LOOP(softsign, 1, a / (1 + VECTOR(abs)(a)))
DEFINE_LOOP(mish, 1, VECTOR(tanh)(VECTOR(softplus)(a)) * a)
DEFINE_LOOP(hard_swish, 1, hard_sigmoid(a, evec_broadcast((elem)1 / 6), evec_broadcast(0.5F)) * a)
DEFINE_LOOP(gelu, 1, GELU(a))
DEFINE_LOOP(gelu_tanh, 1, VECTOR(gelu_tanh)(a))
DEFINE_LOOP(swish, 2, a / VECTOR(one_plus_exp)(-b * a))
DEFINE_LOOP(elu, 2, evec_select(a < 0, VECTOR(expm1)(a) * b, a))
DEFINE_LOOP(hard_sigmoid, 3, hard_sigmoid(a, b, c))
DEFINE_TEST(is_nan, 1, evec_is_nan(a))
DEFINE_TEST(is_infinite, 1, VECTOR(abs)(a) == INFINITY)
DEFINE_LOOP(select_above, 3, evec_select(a > b, a, c))
DEFINE_LOOP(divide, 2, a / b)
DEFINE_LOOP(power, 2, power(a, b))
DEFINE_LOOP(half_power, 1, half_power(a))
DEFINE_LOOP(modulo, 2, floored_remainder(a, b))
DEFINE_LOOP(remainder, 2, truncated_remainder(a, b))

const tile_loop TABLE[LOOP_COUNT] = {
    COMMON_LOOPS,
    [HEFT_SCALAR_ABS] = {LOOP(absolute, 1)},
    [HEFT_SCALAR_CEIL] = {LOOP(ceil, 1)},
    [HEFT_SCALAR_FLOOR] = {LOOP(floor, 1)},
    [HEFT_SCALAR_ROUND] = {LOOP(round, 1)},
    [HEFT_SCALAR_RECIPROCAL] = {LOOP(reciprocal, 2)},
    [HEFT_SCALAR_SQRT] = {LOOP(sqrt, 2)},
    [HEFT_SCALAR_EXP] = {LOOP(exp, BY_TYPE(2, 4))},
    [HEFT_SCALAR_EXPM1] = {LOOP(expm1, 6)},
    [HEFT_SCALAR_LOG] = {LOOP(log, BY_TYPE(3, 5))},
    [HEFT_SCALAR_LOG1P] = {LOOP(log1p, BY_TYPE(4, 6))},
    [HEFT_SCALAR_ERF] = {LOOP(erf, BY_TYPE(4, 10))},
    [HEFT_SCALAR_SIN] = {LOOP(sin, 4)},
    [HEFT_SCALAR_COS] = {LOOP(cos, 4)},
    [HEFT_SCALAR_TAN] = {LOOP(tan, 7)},
    [HEFT_SCALAR_ASIN] = {LOOP(asin, 7)},
    [HEFT_SCALAR_ACOS] = {LOOP(acos, 7)},
    [HEFT_SCALAR_ATAN] = {LOOP(atan, 5)},
    [HEFT_SCALAR_SINH] = {LOOP(sinh, 7)},
    [HEFT_SCALAR_COSH] = {LOOP(cosh, 5)},
    [HEFT_SCALAR_TANH] = {LOOP(tanh, BY_TYPE(3, 7))},
    [HEFT_SCALAR_ASINH] = {LOOP(asinh, 9)},
    [HEFT_SCALAR_ACOSH] = {LOOP(acosh, 8)},
    [HEFT_SCALAR_ATANH] = {LOOP(atanh, 7)},
    [HEFT_SCALAR_SIGMOID] = {LOOP(sigmoid, BY_TYPE(3, 5))},
    [HEFT_SCALAR_SOFTPLUS] = {LOOP(softplus, BY_TYPE(6, 10))},
    [HEFT_SCALAR_SOFTSIGN] = {LOOP(softsign, 2)},
    [HEFT_SCALAR_MISH] = {LOOP(mish, BY_TYPE(8, 16))},
    [HEFT_SCALAR_HARD_SWISH] = {LOOP(hard_swish, 3)},
    [HEFT_SCALAR_GELU] = {LOOP(gelu, BY_TYPE(3, 9))},
    [HEFT_SCALAR_GELU_TANH] = {LOOP(gelu_tanh, BY_TYPE(3, 5))},
    [HEFT_SCALAR_SWISH] = {LOOP(swish, BY_TYPE(3, 5))},
    [HEFT_SCALAR_ELU] = {LOOP(elu, 6)},
    [HEFT_SCALAR_HARD_SIGMOID] = {LOOP(hard_sigmoid, 3)},
    [HEFT_SCALAR_IS_NAN] = {TEST(is_nan)},
    [HEFT_SCALAR_IS_INF] = {TEST(is_infinite)},
    [HEFT_SCALAR_DIV] = {LOOP(divide, 2)},
    [HEFT_SCALAR_POW] = {LOOP(power, 16)},
    [HEFT_SCALAR_MODULO] = {LOOP(modulo, 4)},
    [HEFT_SCALAR_REMAINDER] = {LOOP(remainder, 4)},
    [LOOP_SELECT_ABOVE] = {LOOP(select_above, 1)},
    [LOOP_HALF_POWER] = {LOOP(half_power, 2)},
};

#endif
