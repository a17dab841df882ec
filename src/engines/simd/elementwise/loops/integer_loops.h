/* A template: the loops of one type of integer, in a table named TABLE. The file that includes it
 * also defines ELEMENT_SIZE, and the types `element` and `element_bits`; see lanes.h. */
#ifndef HEFT_ENGINES_SIMD_ELEMENTWISE_LOOPS_INTEGER_LOOPS_H
#define HEFT_ENGINES_SIMD_ELEMENTWISE_LOOPS_INTEGER_LOOPS_H

typedef element_bits element_sum;

#include "engines/simd/elementwise/loops/lanes.h"

enum {
    ELEMENT_BITS = 8 * ELEMENT_SIZE
};

VEC_INLINE lanes negative(lanes x)
{
    return (lanes)(0 - (lane_bits)x);
}

DEFINE_LOOP(absolute, 1, choose(a < 0, negative(a), a))
DEFINE_LOOP(bit_not, 1, ~a)
DEFINE_LOOP(bit_and, 2, (a & b))
DEFINE_LOOP(bit_or, 2, a | b)
DEFINE_LOOP(bit_xor, 2, a ^ b)

/* Processors neither divide nor shift vectors of bytes, so programs widen those first. */
#if ELEMENT_SIZE > 1

typedef double lane_doubles __attribute__((vector_size(LANES * sizeof(double))));

/* Whether all lanes are small enough for a quotient in double to truncate to the right integer. */
VEC_INLINE bool fit_doubles(lanes x, lanes y)
{
#if ELEMENT_SIZE == 8
    lane_bits sizes = (lane_bits)choose(x < 0, ~x, x) | (lane_bits)choose(y < 0, ~y, y);
    return !any(sizes >> 52 != 0);
#else
    (void)x;
    (void)y;
    return true;
#endif
}

/* A divisor of zero gives anything, and the lowest number over -1 wraps. */
VEC_INLINE lanes quotient(lanes x, lanes y)
{
    lane_mask negates = (y < 0) & (~y == 0);
    lanes divisor = choose(negates | (y == 0), splat(1), y);
    x = choose(negates, negative(x), x);
    if (!fit_doubles(x, divisor))
        return x / divisor;
    lane_doubles ratio =
        __builtin_convertvector(x, lane_doubles) / __builtin_convertvector(divisor, lane_doubles);
    return __builtin_convertvector(ratio, lanes);
}

VEC_INLINE lanes truncated_remainder(lanes x, lanes y)
{
    return (lanes)((lane_bits)x - (lane_bits)multiply(quotient(x, y), y));
}

VEC_INLINE lanes floored_remainder(lanes x, lanes y)
{
    lanes rest = truncated_remainder(x, y);
    return rest + choose((rest != 0) & ((rest ^ y) < 0), y, splat(0));
}

/* With a negative exponent, only 1 and -1 have a power that is not zero. */
static lanes power(lanes base, lanes exponent)
{
    lanes result = truth((exponent >= 0) | (base == 1) | (~base == 0));
    lane_bits bits = (lane_bits)choose(exponent < 0, exponent & 1, exponent);
    for (; any(bits != 0); bits >>= 1) {
        result = choose((bits & 1) != 0, multiply(result, base), result);
        base = multiply(base, base);
    }
    return result;
}

VEC_INLINE lanes shift_left(lanes x, lanes places)
{
    lanes shifted = (lanes)((lane_bits)x << ((lane_bits)places & (ELEMENT_BITS - 1)));
    return choose((lane_bits)places < ELEMENT_BITS, shifted, splat(0));
}

VEC_INLINE lanes shift_right(lanes x, lanes places)
{
    lanes shifted = x >> (places & (ELEMENT_BITS - 1));
    return choose((lane_bits)places < ELEMENT_BITS, shifted, (lanes)(x < 0));
}

DEFINE_LOOP(divide, 2, quotient(a, b))
DEFINE_LOOP(modulo, 2, floored_remainder(a, b))
DEFINE_LOOP(remainder, 2, truncated_remainder(a, b))
DEFINE_LOOP(power, 2, power(a, b))
DEFINE_LOOP(shift_left, 2, shift_left(a, b))
DEFINE_LOOP(shift_right, 2, shift_right(a, b))

static void find_zero(const patch *part)
{
    lane_mask zeros = {0};
    bool found = false;
    for (int64_t line = 0; line < part->lines; line++) {
        const element *from = patch_line(part, 1, line);
        int64_t i = 0;
        for (; i + LANES <= part->length; i += LANES)
            zeros |= load_lanes(from + i) == 0;
        for (; i < part->length; i++)
            found |= from[i] == 0;
    }
    *(bool *)part->operands[0].data = found || any(zeros);
}

#endif

const tile_loop TABLE[LOOP_COUNT] = {
    COMMON_LOOPS,
    [HEFT_SCALAR_ABS] = {LOOP(absolute, 1)},
    [HEFT_SCALAR_BIT_NOT] = {LOOP(bit_not, 1)},
    [HEFT_SCALAR_BIT_AND] = {LOOP(bit_and, 1)},
    [HEFT_SCALAR_BIT_OR] = {LOOP(bit_or, 1)},
    [HEFT_SCALAR_BIT_XOR] = {LOOP(bit_xor, 1)},
#if ELEMENT_SIZE > 1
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
