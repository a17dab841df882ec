#include "base/numbers/element.h"

#include <math.h>

#include "base/numbers/minifloat.h"

/* As C's conversion, but defined for every value. */
static int64_t truncate_real(double value)
{
    if (isnan(value))
        return 0;
    if (value >= 0x1p63)
        return INT64_MAX;
    return value <= -0x1p63 ? INT64_MIN : (int64_t)value;
}

static int64_t sign_extend(unsigned field, int bits)
{
    int64_t sign = (int64_t)1 << (bits - 1);
    return ((field & (2 * sign - 1)) ^ sign) - sign;
}

static unsigned field_mask(heft_type type)
{
    return (1U << heft_type_bits(type)) - 1;
}

/* Whether the type is an integer or bool, without the search that heft_type_is makes. */
static bool is_whole(heft_type type)
{
    unsigned code = type & 0xffU;
    return code == (HEFT_INT8 & 0xffU) || code == (HEFT_UINT8 & 0xffU) || type == HEFT_BOOL;
}

static int64_t load_whole(heft_type type, const void *data, int64_t index)
{
    switch (type) {
    case HEFT_INT64:
    case HEFT_UINT64:
        return ((const int64_t *)data)[index];
    case HEFT_INT32:
        return ((const int32_t *)data)[index];
    case HEFT_UINT32:
        return ((const uint32_t *)data)[index];
    case HEFT_INT16:
        return ((const int16_t *)data)[index];
    case HEFT_UINT16:
        return ((const uint16_t *)data)[index];
    case HEFT_BOOL:
        return ((const uint8_t *)data)[index] != 0;
    case HEFT_INT8:
    case HEFT_INT4:
    case HEFT_INT2:
        return sign_extend(((const uint8_t *)data)[index], heft_type_bits(type));
    default:
        return ((const uint8_t *)data)[index] & field_mask(type);
    }
}

static void store_whole(heft_type type, void *data, int64_t index, int64_t value)
{
    switch (heft_type_bits(type)) {
    case 64:
        ((int64_t *)data)[index] = value;
        break;
    case 32:
        ((uint32_t *)data)[index] = (uint32_t)value;
        break;
    case 16:
        ((uint16_t *)data)[index] = (uint16_t)value;
        break;
    default:
        ((uint8_t *)data)[index] = type == HEFT_BOOL ? value != 0 : value & field_mask(type);
    }
}

double heft_load_other_real(heft_type type, const void *data, int64_t index)
{
    if (type == HEFT_FLOAT32)
        return ((const float *)data)[index];
    if (type == HEFT_FLOAT64)
        return ((const double *)data)[index];
    if (type == HEFT_UINT64)
        return (double)((const uint64_t *)data)[index];
    if (is_whole(type))
        return (double)load_whole(type, data, index);
    if (heft_type_bits(type) == 16)
        return heft_minifloat_decode(type, ((const uint16_t *)data)[index]);
    return heft_minifloat_decode(type, ((const uint8_t *)data)[index]);
}

void heft_store_other_real(heft_type type, void *data, int64_t index, double value)
{
    if (type == HEFT_FLOAT32)
        ((float *)data)[index] = (float)value;
    else if (type == HEFT_FLOAT64)
        ((double *)data)[index] = value;
    else if (type == HEFT_BOOL)
        ((uint8_t *)data)[index] = value != 0;
    else if (type == HEFT_UINT64 && value >= 0x1p63)
        ((uint64_t *)data)[index] = value < 0x1p64 ? (uint64_t)value : UINT64_MAX;
    else if (is_whole(type))
        store_whole(type, data, index, truncate_real(value));
    else if (heft_type_bits(type) == 16)
        ((uint16_t *)data)[index] = (uint16_t)heft_minifloat_encode(type, value, false);
    else
        ((uint8_t *)data)[index] = (uint8_t)heft_minifloat_encode(type, value, true);
}

int64_t heft_load_other_int(heft_type type, const void *data, int64_t index)
{
    if (is_whole(type))
        return load_whole(type, data, index);
    return truncate_real(heft_load_other_real(type, data, index));
}

void heft_store_other_int(heft_type type, void *data, int64_t index, int64_t value)
{
    if (is_whole(type))
        store_whole(type, data, index, value);
    else
        heft_store_other_real(type, data, index, (double)value);
}
