/* The order and range of the integer types, and of bool. */
#ifndef HEFT_OPS_SUPPORT_INTEGER_H
#define HEFT_OPS_SUPPORT_INTEGER_H

#include "graph/array.h"

/* A number that compares with others of the array's type as the element does. */
static inline int64_t heft_get_ordered(const heft_array *array, int64_t offset)
{
    int64_t value = heft_get_int(array, offset);
    return array->type == HEFT_UINT64 ? value ^ INT64_MIN : value;
}

/* As heft_get_int would give it, so that of uint64 is -1. */
static inline int64_t heft_integer_highest(heft_type type)
{
    int value_bits = heft_type_bits(type) - heft_type_is(type, HEFT_SIGNED);
    return type == HEFT_BOOL ? 1 : (int64_t)(UINT64_MAX >> (64 - value_bits));
}

static inline int64_t heft_integer_lowest(heft_type type)
{
    return heft_type_is(type, HEFT_SIGNED) ? -heft_integer_highest(type) - 1 : 0;
}

#endif
