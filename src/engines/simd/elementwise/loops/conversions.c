/* Conversions between types, as base/numbers/element.c does them. Every type has loops to and from
 * one of float32, float64, int32 and int64, and a few common pairs have their own. Most are plain
 * loops, which the compiler vectorises. */
#include <assert.h>
#include <math.h>

#include "base/numbers/minifloat.h"
#include "engines/simd/elementwise/halves.h"
#include "engines/simd/elementwise/loops/loops.h"

/* NaN is zero, and the conversion saturates. Narrower integers take the low bits of this. */
VEC_INLINE int64_t truncate_real(double x)
{
    int64_t whole = (int64_t)(fabs(x) < 0x1p63 ? x : 0);
    whole = x >= 0x1p63 ? INT64_MAX : whole;
    return x <= -0x1p63 ? INT64_MIN : whole;
}

VEC_INLINE uint64_t truncate_unsigned(double x)
{
    if (x >= 0x1p63)
        return x < 0x1p64 ? (uint64_t)x : UINT64_MAX;
    return (uint64_t)truncate_real(x);
}

VEC_INLINE float float_of_bits(uint32_t bits)
{
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* An inexact result is made odd, so that rounding it again to fewer bits is as rounding once. */
VEC_INLINE float round_to_odd(double x)
{
    float nearest = (float)x;
    uint32_t bits;
    memcpy(&bits, &nearest, sizeof bits);
    bits -= fabs((double)nearest) > fabs(x);
    return float_of_bits(bits | (nearest != x));
}

/* Defines a loop from an expression in x. */
#define CONVERSION(name, from_type, to_type, expression)                                           \
    static void name(const patch *part)                                                            \
    {                                                                                              \
        typedef to_type result;                                                                    \
        const int64_t length = part->length;                                                       \
        for (int64_t line = 0; line < part->lines; line++) {                                       \
            result *restrict to = patch_line(part, 0, line);                                       \
            const from_type *restrict from = patch_line(part, 1, line);                            \
            for (int64_t i = 0; i < length; i++) {                                                 \
                from_type x = from[i];                                                             \
                to[i] = (result)(expression);                                                      \
            }                                                                                      \
        }                                                                                          \
    }

CONVERSION(float_to_double, float, double, x)
CONVERSION(float_to_bfloat, float, uint16_t, heft_bfloat_bits(x))
CONVERSION(float_to_int64, float, int64_t, truncate_real(x))
CONVERSION(float_to_bool, float, uint8_t, x != 0)
CONVERSION(double_to_float, double, float, x)
CONVERSION(double_to_odd_float, double, float, round_to_odd(x))
CONVERSION(double_to_int64, double, int64_t, truncate_real(x))
CONVERSION(double_to_uint64, double, uint64_t, truncate_unsigned(x))
CONVERSION(double_to_bool, double, uint8_t, x != 0)
CONVERSION(bfloat_to_float, uint16_t, float, float_of_bits((uint32_t)x << 16))
CONVERSION(int64_to_float, int64_t, float, (double)x)
CONVERSION(int64_to_double, int64_t, double, x)
CONVERSION(int64_to_int32, int64_t, uint32_t, x)
CONVERSION(int64_to_bool, int64_t, uint8_t, x != 0)
CONVERSION(uint64_to_double, uint64_t, double, x)
CONVERSION(int32_to_float, int32_t, float, x)
CONVERSION(int32_to_double, int32_t, double, x)
CONVERSION(int32_to_int64, int32_t, int64_t, x)
CONVERSION(int32_to_int16, int32_t, uint16_t, x)
CONVERSION(int32_to_int8, int32_t, uint8_t, x)
CONVERSION(int32_to_int4, int32_t, uint8_t, x & 15)
CONVERSION(int32_to_bool, int32_t, uint8_t, x != 0)
CONVERSION(uint32_to_int64, uint32_t, int64_t, x)
CONVERSION(int16_to_int32, int16_t, int32_t, x)
CONVERSION(uint16_to_int32, uint16_t, int32_t, x)
CONVERSION(int8_to_int32, uint8_t, int32_t, (int8_t)x)
CONVERSION(uint8_to_int32, uint8_t, int32_t, x)
CONVERSION(uint8_to_float, uint8_t, float, x)
CONVERSION(int4_to_int32, uint8_t, int32_t, ((x & 15) ^ 8) - 8)
CONVERSION(uint4_to_int32, uint8_t, int32_t, x & 15)
CONVERSION(byte_to_bool, uint8_t, uint8_t, x != 0)
CONVERSION(bool_to_int32, uint8_t, int32_t, x != 0)
CONVERSION(bool_to_float, uint8_t, float, (int32_t)heft_min(x, 1))

/* Numbers that are out of range are rare, and are put right afterwards. */
static void float_to_int32(const patch *part)
{
    const int64_t length = part->length;
    for (int64_t line = 0; line < part->lines; line++) {
        uint32_t *restrict to = patch_line(part, 0, line);
        const float *restrict from = patch_line(part, 1, line);
        uint32_t any_beyond = 0;
        for (int64_t i = 0; i < length; i++) {
            bool fits = fabsf(from[i]) < 0x1p31F;
            to[i] = (uint32_t)(int32_t)(fits ? from[i] : 0);
            any_beyond |= !fits;
        }
        for (int64_t i = 0; any_beyond && i < length; i++)
            to[i] = (uint32_t)truncate_real(from[i]);
    }
}

static void half_to_float(const patch *part)
{
    for (int64_t line = 0; line < part->lines; line++) {
        void *to = patch_line(part, 0, line);
        HEFT_SIMD(halves_to_floats)(patch_line(part, 1, line), to, part->length);
    }
}

static void float_to_half(const patch *part)
{
    for (int64_t line = 0; line < part->lines; line++) {
        void *to = patch_line(part, 0, line);
        HEFT_SIMD(floats_to_halves)(patch_line(part, 1, line), to, part->length);
    }
}

/* The first row that matches is taken. */
static const struct {
    heft_type from;
    heft_type to;  /* HEFT_NO_TYPE stands for any */
    heft_type via; /* what the loop gives, if that is not yet `to` */
    void (*run)(const patch *part);
} routes[] = {
    {HEFT_FLOAT32, HEFT_FLOAT16, .run = float_to_half},
    {HEFT_FLOAT32, HEFT_BFLOAT16, .run = float_to_bfloat},
    {HEFT_FLOAT32, HEFT_FLOAT64, .run = float_to_double},
    {HEFT_FLOAT32, HEFT_UINT64, HEFT_FLOAT64, float_to_double},
    {HEFT_FLOAT32, HEFT_INT64, .run = float_to_int64},
    {HEFT_FLOAT32, HEFT_BOOL, .run = float_to_bool},
    {HEFT_FLOAT32, HEFT_NO_TYPE, HEFT_INT32, float_to_int32},

    {HEFT_FLOAT64, HEFT_FLOAT32, .run = double_to_float},
    {HEFT_FLOAT64, HEFT_FLOAT16, HEFT_FLOAT32, double_to_odd_float},
    {HEFT_FLOAT64, HEFT_BFLOAT16, HEFT_FLOAT32, double_to_odd_float},
    {HEFT_FLOAT64, HEFT_UINT64, .run = double_to_uint64},
    {HEFT_FLOAT64, HEFT_BOOL, .run = double_to_bool},
    {HEFT_FLOAT64, HEFT_NO_TYPE, HEFT_INT64, double_to_int64},

    {HEFT_FLOAT16, HEFT_NO_TYPE, HEFT_FLOAT32, half_to_float},
    {HEFT_BFLOAT16, HEFT_NO_TYPE, HEFT_FLOAT32, bfloat_to_float},

    /* An integer that float32 cannot hold is infinite in float16, but not in bfloat16. */
    {HEFT_INT64, HEFT_FLOAT32, .run = int64_to_float},
    {HEFT_INT64, HEFT_FLOAT16, HEFT_FLOAT32, int64_to_float},
    {HEFT_INT64, HEFT_FLOAT64, .run = int64_to_double},
    {HEFT_INT64, HEFT_BFLOAT16, HEFT_FLOAT64, int64_to_double},
    {HEFT_INT64, HEFT_BOOL, .run = int64_to_bool},
    {HEFT_INT64, HEFT_NO_TYPE, HEFT_INT32, int64_to_int32},

    {HEFT_INT32, HEFT_FLOAT32, .run = int32_to_float},
    {HEFT_INT32, HEFT_FLOAT16, HEFT_FLOAT32, int32_to_float},
    {HEFT_INT32, HEFT_FLOAT64, .run = int32_to_double},
    {HEFT_INT32, HEFT_BFLOAT16, HEFT_FLOAT64, int32_to_double},
    {HEFT_INT32, HEFT_INT64, .run = int32_to_int64},
    {HEFT_INT32, HEFT_UINT64, .run = int32_to_int64},
    {HEFT_INT32, HEFT_INT16, .run = int32_to_int16},
    {HEFT_INT32, HEFT_UINT16, .run = int32_to_int16},
    {HEFT_INT32, HEFT_INT8, .run = int32_to_int8},
    {HEFT_INT32, HEFT_UINT8, .run = int32_to_int8},
    {HEFT_INT32, HEFT_INT4, .run = int32_to_int4},
    {HEFT_INT32, HEFT_UINT4, .run = int32_to_int4},
    {HEFT_INT32, HEFT_BOOL, .run = int32_to_bool},

    {HEFT_UINT64, HEFT_NO_TYPE, HEFT_FLOAT64, uint64_to_double},
    {HEFT_UINT32, HEFT_NO_TYPE, HEFT_INT64, uint32_to_int64},
    {HEFT_INT16, HEFT_NO_TYPE, HEFT_INT32, int16_to_int32},
    {HEFT_UINT16, HEFT_NO_TYPE, HEFT_INT32, uint16_to_int32},
    {HEFT_INT8, HEFT_BOOL, .run = byte_to_bool},
    {HEFT_INT8, HEFT_NO_TYPE, HEFT_INT32, int8_to_int32},
    {HEFT_UINT8, HEFT_BOOL, .run = byte_to_bool},
    {HEFT_UINT8, HEFT_FLOAT32, .run = uint8_to_float},
    {HEFT_UINT8, HEFT_NO_TYPE, HEFT_INT32, uint8_to_int32},
    {HEFT_INT4, HEFT_NO_TYPE, HEFT_INT32, int4_to_int32},
    {HEFT_UINT4, HEFT_NO_TYPE, HEFT_INT32, uint4_to_int32},

    {HEFT_BOOL, HEFT_INT8, .run = byte_to_bool},
    {HEFT_BOOL, HEFT_UINT8, .run = byte_to_bool},
    {HEFT_BOOL, HEFT_FLOAT32, .run = bool_to_float},
    {HEFT_BOOL, HEFT_NO_TYPE, HEFT_INT32, bool_to_int32},
};

tile_conversion HEFT_SIMD(find_conversion)(heft_type from, heft_type to)
{
    assert(from != to);
    bool between_integers = heft_type_is(from, HEFT_INTEGERS) && heft_type_is(to, HEFT_INTEGERS);
    if (between_integers && heft_type_bits(from) == heft_type_bits(to))
        return (tile_conversion){.result = to};
    if (from == HEFT_UINT64 && !heft_type_is(to, HEFT_FLOATS))
        return (tile_conversion){.result = HEFT_INT64};

    int i = 0;
    while (routes[i].from != from || (routes[i].to != to && routes[i].to != HEFT_NO_TYPE)) {
        i++;
        assert(i < HEFT_COUNT(routes));
    }
    return (tile_conversion){{routes[i].run, 1, 1}, routes[i].via ? routes[i].via : to};
}
