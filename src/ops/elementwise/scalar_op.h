/* The primitive operations on numbers, of which every element-wise operator is made. The set is
 * closed: scalar.c defines each one, and each engine implements each one once.
 *
 * The operands are x, y and z. True is 1, false is 0, and NaN carries through. GPU programs read
 * this too, so it includes nothing. */
#ifndef HEFT_OPS_ELEMENTWISE_SCALAR_OP_H
#define HEFT_OPS_ELEMENTWISE_SCALAR_OP_H

typedef enum heft_scalar_op {
    HEFT_SCALAR_NONE,

    /* Of one number. Some take settings as further operands. */
    HEFT_SCALAR_IDENTITY,
    HEFT_SCALAR_ABS,
    HEFT_SCALAR_NEG,
    HEFT_SCALAR_SIGN,
    HEFT_SCALAR_CEIL,
    HEFT_SCALAR_FLOOR,
    HEFT_SCALAR_ROUND, /* halves go to the even neighbour */
    HEFT_SCALAR_RECIPROCAL,
    HEFT_SCALAR_SQRT,
    HEFT_SCALAR_EXP,
    HEFT_SCALAR_EXPM1,
    HEFT_SCALAR_LOG,
    HEFT_SCALAR_LOG1P,
    HEFT_SCALAR_ERF,
    HEFT_SCALAR_SIN,
    HEFT_SCALAR_COS,
    HEFT_SCALAR_TAN,
    HEFT_SCALAR_ASIN,
    HEFT_SCALAR_ACOS,
    HEFT_SCALAR_ATAN,
    HEFT_SCALAR_SINH,
    HEFT_SCALAR_COSH,
    HEFT_SCALAR_TANH,
    HEFT_SCALAR_ASINH,
    HEFT_SCALAR_ACOSH,
    HEFT_SCALAR_ATANH,
    HEFT_SCALAR_RELU,
    HEFT_SCALAR_SIGMOID,
    HEFT_SCALAR_SOFTPLUS,
    HEFT_SCALAR_SOFTSIGN,
    HEFT_SCALAR_MISH,
    HEFT_SCALAR_HARD_SWISH,
    HEFT_SCALAR_GELU,
    HEFT_SCALAR_GELU_TANH,
    HEFT_SCALAR_SWISH,        /* x sigmoid(y x) */
    HEFT_SCALAR_ELU,          /* y (e^x - 1) below zero, else x */
    HEFT_SCALAR_HARD_SIGMOID, /* y x + z, clipped to [0, 1] */
    HEFT_SCALAR_IS_NAN,
    HEFT_SCALAR_IS_INF, /* the negative one counts if y is true, and the positive one if z is */
    HEFT_SCALAR_NOT,

    /* Of two. */
    HEFT_SCALAR_ADD,
    HEFT_SCALAR_SUB,
    HEFT_SCALAR_MUL,
    HEFT_SCALAR_DIV,
    HEFT_SCALAR_POW,
    HEFT_SCALAR_MODULO,    /* has the sign of y */
    HEFT_SCALAR_REMAINDER, /* has the sign of x */
    HEFT_SCALAR_MIN,
    HEFT_SCALAR_MAX,
    HEFT_SCALAR_LEAKY_RELU, /* x y below zero, else x */
    HEFT_SCALAR_EQUAL,
    HEFT_SCALAR_LESS,
    HEFT_SCALAR_LESS_OR_EQUAL,
    HEFT_SCALAR_GREATER,
    HEFT_SCALAR_GREATER_OR_EQUAL,
    HEFT_SCALAR_AND,
    HEFT_SCALAR_OR,
    HEFT_SCALAR_XOR,

    /* Of three. */
    HEFT_SCALAR_CLIP,   /* x between y and z; z wins where they cross */
    HEFT_SCALAR_SELECT, /* y if x is true, else z */

    /* Of the bits of integers. An operator may be one of these, but no longer formula has one. */
    HEFT_SCALAR_BIT_NOT,
    HEFT_SCALAR_BIT_AND,
    HEFT_SCALAR_BIT_OR,
    HEFT_SCALAR_BIT_XOR,
    HEFT_SCALAR_SHIFT_LEFT,
    HEFT_SCALAR_SHIFT_RIGHT,

    HEFT_SCALAR_OP_COUNT
} heft_scalar_op;

#endif
