/* heft.IntegerConv and heft.IntegerMatMul: products of 8-bit levels.
 *
 *     sum = (X - X_ZERO) (W - W_ZERO) + OFFSET
 *
 * The sum is exact, and is the result if W_SCALE is absent. Otherwise it goes through an epilogue
 * (linalg/epilogue.h), whose factors are X_SCALE and W_SCALE. W_ZERO and OFFSET have a value for
 * each column, and X_ZERO has one. IntegerMatMul's W is one matrix. Both have heft_conv_params.
 *
 * heft.ByteMatMul(X, W, X_ZERO?, W_ZERO?) is the same sum for any W that MatMul allows. Each of its
 * zero points is one number, and it has no offset and no epilogue. */
#ifndef HEFT_OPS_QUANTIZED_INTEGER_PRODUCT_H
#define HEFT_OPS_QUANTIZED_INTEGER_PRODUCT_H

#include "ops/nn/conv.h"
#include "ops/quantized/levels.h"

enum {
    HEFT_INTEGER_X,
    HEFT_INTEGER_W,
    HEFT_INTEGER_X_ZERO,
    HEFT_INTEGER_W_ZERO, /* int32, as is the next */
    HEFT_INTEGER_OFFSET,
    HEFT_INTEGER_X_SCALE,
    HEFT_INTEGER_W_SCALE,
    HEFT_INTEGER_BIAS,
    HEFT_INTEGER_RESIDUAL, /* float, or in the residual's levels */

    /* Each of these scales is positive, and is followed by its zero point. */
    HEFT_INTEGER_RESIDUAL_SCALE,
    HEFT_INTEGER_MIDDLE_SCALE = HEFT_INTEGER_RESIDUAL_SCALE + 2,
    HEFT_INTEGER_Y_SCALE = HEFT_INTEGER_MIDDLE_SCALE + 2,
    HEFT_INTEGER_INPUTS = HEFT_INTEGER_Y_SCALE + 2
};

static inline bool heft_is_integer_conv(const heft_node *node)
{
    return heft_node_is(node, "heft.IntegerConv");
}

/* The one number of an input, or the fallback if it is absent. */
static inline double heft_scalar_input(const heft_call *call, int input, double fallback)
{
    return heft_input(call, input) ? heft_get(call->inputs[input], 0) : fallback;
}

/* ---- Making them ---- */

typedef struct heft_integer_operands {
    bool is_conv;
    heft_value *x;
    heft_value *x_zero; /* or NULL */
    heft_value *w;
    heft_value *w_zero; /* or NULL */
} heft_integer_operands;

/* Whether a value is known to have one element without knowing shapes. */
bool heft_is_one_number(const heft_value *value);

/* Whether it is a constant that may serve as one of the positive scales. */
bool heft_is_plain_scale(const heft_value *value);

/* Whether the operators can take these operands, which needs W to be a constant. */
bool heft_integer_operands_fit(const heft_integer_operands *operands);

/* Whether a value is a constant with one number, or a list of one for each column. */
bool heft_fits_columns(const heft_integer_operands *operands, const heft_value *value);

/* Emits the exact sums of operands that fit. A convolution takes its window from `node`. */
heft_node *heft_emit_integer_product(heft_node *node, const heft_integer_operands *operands);

/* Sets one of the inputs that are lists, from a value that fits the columns. Accepts NULL. */
void heft_set_column_list(heft_node *product, int input, heft_value *value);

#endif
