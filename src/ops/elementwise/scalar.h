/* What the primitive operations mean, in double and in 64-bit integers. Reference kernels use
 * these, and engines are tested against them. */
#ifndef HEFT_OPS_ELEMENTWISE_SCALAR_H
#define HEFT_OPS_ELEMENTWISE_SCALAR_H

#include "graph/array.h"
#include "ops/elementwise/scalar_op.h"

enum {
    HEFT_SCALAR_OPERANDS = 3 /* the most that an operation has, settings included */
};

/* How many numbers it works on, settings apart. */
int heft_scalar_arity(heft_scalar_op op);

static inline bool heft_scalar_compares(heft_scalar_op op)
{
    return op >= HEFT_SCALAR_EQUAL && op <= HEFT_SCALAR_GREATER_OR_EQUAL;
}

static inline bool heft_scalar_is_logical(heft_scalar_op op)
{
    return op == HEFT_SCALAR_NOT || (op >= HEFT_SCALAR_AND && op <= HEFT_SCALAR_XOR);
}

static inline bool heft_scalar_is_bitwise(heft_scalar_op op)
{
    return op >= HEFT_SCALAR_BIT_NOT;
}

/* Not for bitwise operations. */
double heft_scalar_real(heft_scalar_op op, double x, double y, double z);

/* Whether elements of this type take heft_scalar_integer. All others take heft_scalar_real. */
bool heft_scalar_is_exact(heft_scalar_op op, heft_type type);

/* Results wrap, and a divisor of zero gives zero. An operation on one number ignores `y`. */
int64_t heft_scalar_integer(heft_scalar_op op, heft_type type, int64_t x, int64_t y);

#endif
