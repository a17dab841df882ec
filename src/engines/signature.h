/* What a kernel is for: operators, and the element types of their operands.
 *
 * These are data, so that selection, the tests' coverage and the manual all read one statement of
 * them. Whatever depends on shapes, attributes or constants is left to the kernel's `rejects`. */
#ifndef HEFT_ENGINES_SIGNATURE_H
#define HEFT_ENGINES_SIGNATURE_H

#include "ops/op.h"

/* A set of element types. A type's bit is its code in ONNX. */
typedef unsigned heft_type_set;

enum {
    HEFT_F32 = 1 << 1,
    HEFT_U8 = 1 << 2,
    HEFT_I8 = 1 << 3,
    HEFT_U16 = 1 << 4,
    HEFT_I16 = 1 << 5,
    HEFT_I32 = 1 << 6,
    HEFT_I64 = 1 << 7,
    HEFT_TEXT = 1 << 8,
    HEFT_TRUTH = 1 << 9,
    HEFT_F16 = 1 << 10,
    HEFT_F64 = 1 << 11,
    HEFT_U32 = 1 << 12,
    HEFT_U64 = 1 << 13,
    HEFT_C128 = 1 << 15,
    HEFT_BF16 = 1 << 16,
    HEFT_U4 = 1 << 21,
    HEFT_I4 = 1 << 22,

    HEFT_BYTE_TYPES = HEFT_U8 | HEFT_I8,
    HEFT_ALL_TYPES = (1 << 27) - 2,
    HEFT_DEVICE_TYPES = HEFT_ALL_TYPES & ~HEFT_TEXT,  /* strings stay on the host */
    HEFT_WORD_TYPES = HEFT_DEVICE_TYPES & ~HEFT_C128, /* an element fits 64 bits */
};

static inline heft_type_set heft_type_bit(heft_type type)
{
    return HEFT_BIT(heft_type_to_onnx(type));
}

typedef struct heft_signature {
    /* The operators, by name and ending with NULL. If there is no list, see `has_trait`. */
    const char *const *ops;

    /* The types that each operand may have. A set that is left out allows any. */
    heft_type_set input;  /* the first */
    heft_type_set second; /* the second input */
    heft_type_set output; /* the first */
    heft_type_set others; /* every operand that has no set above */

    /* In place of `ops`: it is for each operator of which this is true. */
    bool (*has_trait)(const heft_op *op);
} heft_signature;

#define HEFT_OPS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define HEFT_SIGNATURES(...) ((const heft_signature[]){__VA_ARGS__, {0}})

/* False for the entry that ends a list. */
static inline bool heft_is_signature(const heft_signature *signature)
{
    return signature->ops || signature->has_trait;
}

bool heft_signature_has_op(const heft_signature *signature, const heft_op *op);

/* Whether it has the call's operator, and allows the types of its operands. */
bool heft_signature_fits(const heft_signature *signature, const heft_call *call);

/* The types that it computes in: the first input's, or if any will do there, the result's. */
static inline heft_type_set heft_signature_types(const heft_signature *signature)
{
    return signature->input ? signature->input : signature->output;
}

#endif
