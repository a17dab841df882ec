/* Facts about element types. */
#ifndef HEFT_BASE_NUMBERS_TYPES_H
#define HEFT_BASE_NUMBERS_TYPES_H

#include <stdbool.h>

#include "heft/heft.h"

/* Classes of types, which combine into sets. */
typedef enum heft_type_class {
    HEFT_FLOATS = 1 << 0,
    HEFT_SIGNED = 1 << 1,
    HEFT_UNSIGNED = 1 << 2,
    HEFT_BOOLS = 1 << 3,
    HEFT_COMPLEXES = 1 << 4,
    HEFT_STRINGS = 1 << 5,
    HEFT_CONTAINERS = 1 << 6, /* sequences and maps */
    HEFT_INTEGERS = HEFT_SIGNED | HEFT_UNSIGNED,
    HEFT_REALS = HEFT_FLOATS | HEFT_INTEGERS | HEFT_BOOLS,
    HEFT_TENSORS = HEFT_REALS | HEFT_COMPLEXES | HEFT_STRINGS,
    HEFT_ANYTHING = HEFT_TENSORS | HEFT_CONTAINERS,
} heft_type_class;

/* Whether the type is in a set of classes. False for what is no type at all. */
bool heft_type_is(heft_type type, unsigned classes);

static inline int heft_type_bits(heft_type type)
{
    return (int)(type >> 8) & 0xff;
}

/* Bytes that an element of a tensor takes in memory; 0 for containers. */
static inline size_t heft_type_size(heft_type type)
{
    return (size_t)(heft_type_bits(type) + 7) / 8;
}

/* Operators name types by ONNX's TensorProto.DataType. HEFT_NO_TYPE and 0 if there is none. */
heft_type heft_type_from_onnx(int64_t code);
int heft_type_to_onnx(heft_type type);

#endif
