/* Conversions between formats, which round as base/numbers/element.h does. An element is held in 64 bits:
 * an integer or bool as its value, and a float as its own bits. */
#include "devices/prelude.cl"
#include "engines/gpu/elements/typed_params.h"

FUNCTION bool is_float(number_format format)
{
    return format.kind >= NUMBER_FLOAT32;
}

/* Drops low bits, rounding to nearest even. */
FUNCTION uint64_t shift_rounding(uint64_t number, int places)
{
    if (places == 0)
        return number;
    uint64_t kept = number >> places;
    uint64_t dropped = number - (kept << places);
    return kept + (dropped + (kept & 1) > (uint64_t)1 << (places - 1));
}

FUNCTION float decode_float16(uint32_t bits)
{
    uint32_t magnitude = bits & 0x7fff;
    float value = (float)magnitude * 0x1p-24f;
    if (magnitude >= 0x7c00)
        value = magnitude == 0x7c00 ? INFINITY : NAN;
    else if (magnitude >= 0x400)
        value = as_float((int)((magnitude << 13) + 0x38000000));
    return bits & 0x8000 ? -value : value;
}

FUNCTION float decode_float(int64_t element, int kind)
{
    uint32_t bits = (uint32_t)element;
    if (kind == NUMBER_FLOAT16)
        return decode_float16(bits);
    return as_float((int)(kind == NUMBER_BFLOAT16 ? bits << 16 : bits));
}

FUNCTION int64_t encode_float(float value, int kind)
{
    uint32_t bits = (uint32_t)as_int(value);
    if (kind == NUMBER_FLOAT32)
        return bits;
    uint32_t sign = (bits >> 16) & 0x8000;
    uint32_t magnitude = bits & 0x7fffffff;
    if (kind == NUMBER_BFLOAT16)
        return sign | (isnan(value) ? 0x7fc0 : shift_rounding(magnitude, 16));
    if (isnan(value))
        return sign | 0x7e00;
    if (fabs(value) >= 0x1p16f)
        return sign | 0x7c00;
    if (fabs(value) < 0x1p-14f)
        return sign | (uint32_t)rint(fabs(value) * 0x1p24f);
    return sign | shift_rounding(magnitude - 0x38000000, 13);
}

FUNCTION int bits_beyond(uint64_t number, int width)
{
    int count = 0;
#pragma unroll 1
    for (number >>= width; number; number >>= 1)
        count++;
    return count;
}

/* The float that encode_float needs. The host rounds to a double first, and so does this. For a
 * 16-bit format it then rounds to odd, so that the last rounding is not a double one. */
FUNCTION float integer_to_float(int64_t element, int from_kind, int to_kind)
{
    bool negative = from_kind == NUMBER_SIGNED && element < 0;
    uint64_t magnitude = negative ? 0 - (uint64_t)element : (uint64_t)element;
    int exponent = bits_beyond(magnitude, 53);
    magnitude = shift_rounding(magnitude, exponent);
    if (to_kind != NUMBER_FLOAT32) {
        int places = bits_beyond(magnitude, 24);
        uint64_t kept = magnitude >> places;
        magnitude = kept | (kept << places != magnitude);
        exponent += places;
    }
    float value = (float)magnitude * as_float((127 + exponent) << 23);
    return negative ? -value : value;
}

/* Truncates and saturates in 64 bits; storing then wraps. */
FUNCTION int64_t float_to_integer(float value, number_format to)
{
    const uint64_t top_bit = (uint64_t)1 << 63;
    if (isnan(value))
        return 0;
    if (value >= 0x1p63f && to.kind == NUMBER_UNSIGNED && to.size == 8)
        return value < 0x1p64f ? (int64_t)(uint64_t)value : -1;
    if (value >= 0x1p63f)
        return (int64_t)(top_bit - 1);
    return value <= -0x1p63f ? (int64_t)top_bit : (int64_t)value;
}

FUNCTION int64_t convert_number(int64_t element, number_format from, number_format to)
{
    if (from.kind == to.kind)
        return element;
    if (!is_float(from) && !is_float(to))
        return to.kind == NUMBER_BOOL ? element != 0 : element;
    float value = is_float(from) ? decode_float(element, from.kind)
                                 : integer_to_float(element, from.kind, to.kind);
    if (is_float(to))
        return encode_float(value, to.kind);
    return to.kind == NUMBER_BOOL ? value != 0 : float_to_integer(value, to);
}
