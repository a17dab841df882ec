/* A template: the loops of one type of integer, in a table named TABLE. The file that includes it
 * chooses the type as for vec/evec.h. */
#ifndef HEFT_ENGINES_SIMD_ELEMENTWISE_LOOPS_INTEGER_LOOPS_H
#define HEFT_ENGINES_SIMD_ELEMENTWISE_LOOPS_INTEGER_LOOPS_H

#include "engines/simd/elementwise/loops/common_loops.h"

enum {
    ELEMENT_BITS = 8 * sizeof(elem)
};

VEC_INLINE evec negative(evec x)
{
    return (evec)(0 - (evec_wrapping)x);
}

DEFINE_LOOP(absolute, 1, evec_abs(a))
DEFINE_LOOP(bit_not, 1, ~a)
DEFINE_LOOP(bit_and, 2, (a & b))
DEFINE_LOOP(bit_or, 2, a | b)
DEFINE_LOOP(bit_xor, 2, a ^ b)

#ifdef ELEM_U8
DEFINE_LOOP(same_truth, 2, evec_select(a != 0, truth(b != 0), truth(b == 0)))
#endif

/* Processors neither divide nor shift vectors of bytes, so programs widen those first. */
#if !defined(ELEM_I8) && !defined(ELEM_U8)

typedef double lane_doubles __attribute__((vector_size(EVEC_WIDTH * sizeof(double))));

/* Whether all lanes are small enough for a quotient in double to truncate to the right integer. */
VEC_INLINE bool fit_doubles(evec x, evec y)
{
#if defined(ELEM_I64) || defined(ELEM_U64)
    evec_wrapping sizes =
        (evec_wrapping)evec_select(x < 0, ~x, x) | (evec_wrapping)evec_select(y < 0, ~y, y);
    return !emask_any(sizes >> 52 != 0);
#else
    (void)x;
    (void)y;
    return true;
#endif
}

/* A divisor of zero gives anything, and the lowest number over -1 wraps. */
VEC_INLINE evec quotient(evec x, evec y)
{
    emask negates = (y < 0) & (~y == 0);
    evec divisor = evec_select(negates | (y == 0), evec_broadcast(1), y);
    x = evec_select(negates, negative(x), x);
    if (!fit_doubles(x, divisor))
        return x / divisor;
    lane_doubles ratio =
        __builtin_convertvector(x, lane_doubles) / __builtin_convertvector(divisor, lane_doubles);
    return __builtin_convertvector(ratio, evec);
}

VEC_INLINE evec truncated_remainder(evec x, evec y)
{
    return (evec)((evec_wrapping)x - (evec_wrapping)evec_multiply(quotient(x, y), y));
}

VEC_INLINE evec floored_remainder(evec x, evec y)
{
    evec rest = truncated_remainder(x, y);
    return rest + evec_select((rest != 0) & ((rest ^ y) < 0), y, evec_broadcast(0));
}

/* With a negative exponent, only 1 and -1 have a power that is not zero. */
static evec power(evec base, evec exponent)
{
    evec result = truth((exponent >= 0) | (base == 1) | (~base == 0));
    evec_wrapping bits = (evec_wrapping)evec_select(exponent < 0, exponent & 1, exponent);
    for (; emask_any(bits != 0); bits >>= 1) {
        result = evec_select((bits & 1) != 0, evec_multiply(result, base), result);
        base = evec_multiply(base, base);
    }
    return result;
}

VEC_INLINE evec shift_left(evec x, evec places)
{
    evec shifted = (evec)((evec_wrapping)x << ((evec_wrapping)places & (ELEMENT_BITS - 1)));
    return evec_select((evec_wrapping)places < ELEMENT_BITS, shifted, evec_broadcast(0));
}

VEC_INLINE evec shift_right(evec x, evec places)
{
    evec shifted = x >> (places & (ELEMENT_BITS - 1));
    return evec_select((evec_wrapping)places < ELEMENT_BITS, shifted, (evec)(x < 0));
}

DEFINE_LOOP(divide, 2, quotient(a, b))
DEFINE_LOOP(modulo, 2, floored_remainder(a, b))
DEFINE_LOOP(remainder, 2, truncated_remainder(a, b))
DEFINE_LOOP(power, 2, power(a, b))
DEFINE_LOOP(shift_left, 2, shift_left(a, b))
DEFINE_LOOP(shift_right, 2, shift_right(a, b))

static void find_zero(const patch *part)
{
    emask zeros = {0};
    bool found = false;
    for (int64_t line = 0; line < part->lines; line++) {
        const elem *from = patch_line(part, 1, line);
        int64_t i = 0;
        for (; i + EVEC_WIDTH <= part->length; i += EVEC_WIDTH)
            zeros |= evec_load(from + i) == 0;
        for (; i < part->length; i++)
            found |= from[i] == 0;
    }
    *(bool *)part->operands[0].data = found || emask_any(zeros);
}

#endif

const tile_loop TABLE[LOOP_COUNT] = {
    COMMON_LOOPS,
    [HEFT_SCALAR_ABS] = {LOOP(absolute, 1)},
    [HEFT_SCALAR_BIT_NOT] = {LOOP(bit_not, 1)},
    [HEFT_SCALAR_BIT_AND] = {LOOP(bit_and, 1)},
    [HEFT_SCALAR_BIT_OR] = {LOOP(bit_or, 1)},
    [HEFT_SCALAR_BIT_XOR] = {LOOP(bit_xor, 1)},
#ifdef ELEM_U8
    [LOOP_SAME_TRUTH] = {LOOP(same_truth, 1)},
#endif
#if !defined(ELEM_I8) && !defined(ELEM_U8)
    [HEFT_SCALAR_DIV] = {LOOP(divide, 4)},
    [HEFT_SCALAR_MODULO] = {LOOP(modulo, 5)},
    [HEFT_SCALAR_REMAINDER] = {LOOP(remainder, 5)},
    [HEFT_SCALAR_POW] = {LOOP(power, 4)},
    [HEFT_SCALAR_SHIFT_LEFT] = {LOOP(shift_left, 1)},
    [HEFT_SCALAR_SHIFT_RIGHT] = {LOOP(shift_right, 1)},
    [LOOP_FIND_ZERO] = {find_zero, 1, 1},
#endif
};

#endif
