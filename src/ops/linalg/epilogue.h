/* What a matrix product or a convolution does to each of its sums before it stores it:
 *
 *     real = sum * alpha * FACTOR * COLUMN_FACTORS + BIAS    rounded to the MIDDLE_LEVELS
 *     Y    = activation(real + RESIDUAL) * GATE              rounded to the OUTPUT_LEVELS
 *
 * Every part is optional. `alpha` and the activation are attributes, and the rest are inputs. A
 * product's entry in the operator table says which parts it can have, and which input holds each.
 * So one pass fuses them into every product (passes/fuse/products.c), one function computes them
 * for every reference kernel, and an engine finds them without knowing the operator.
 *
 * A column is an output channel of a convolution, or a place on the last axis of a matrix. */
#ifndef HEFT_OPS_LINALG_EPILOGUE_H
#define HEFT_OPS_LINALG_EPILOGUE_H

#include <assert.h>

#include "ops/elementwise/activation.h"
#include "ops/quantized/levels.h"

typedef enum heft_epilogue_part {
    HEFT_EPILOGUE_FACTOR,         /* one number */
    HEFT_EPILOGUE_COLUMN_FACTORS, /* a list, with a number for each column */
    HEFT_EPILOGUE_BIAS,           /* likewise */
    HEFT_EPILOGUE_RESIDUAL,       /* of exactly the result's shape */
    HEFT_EPILOGUE_GATE,           /* likewise */

    /* Each of these is a positive scale, and the input after it is its zero point. */
    HEFT_EPILOGUE_RESIDUAL_LEVELS, /* those that the residual is given in */
    HEFT_EPILOGUE_MIDDLE_LEVELS,
    HEFT_EPILOGUE_OUTPUT_LEVELS,
    HEFT_EPILOGUE_PARTS
} heft_epilogue_part;

typedef enum heft_product_kind {
    HEFT_MATRIX_PRODUCT,
    HEFT_CONVOLUTION,
    HEFT_TRANSPOSED_CONVOLUTION,
} heft_product_kind;

typedef enum heft_product_operands {
    HEFT_PRODUCT_OF_REALS,  /* both have the result's type */
    HEFT_PRODUCT_OF_LEVELS, /* both are bytes, and the sums are exact */
    HEFT_PRODUCT_OF_BLOCKS, /* floats, by weights that are quantised in blocks */
} heft_product_operands;

/* An operator's `product`. The operands are inputs 0 and 1. */
struct heft_product_traits {
    heft_product_kind kind;
    heft_product_operands operands;

    /* The operator that a node becomes to take on an epilogue, which may be its own; or NULL. The
     * other fields describe that operator. */
    const char *fused;
    bool has_alpha;
    bool has_activation;
    int inputs[HEFT_EPILOGUE_PARTS]; /* 0 for a part that it cannot have */
};

/* The parameters of every product start with these. */
typedef struct heft_epilogue_params {
    float alpha;
    heft_activation activation;
} heft_epilogue_params;

/* ---- For passes, which may have changed the node since it was resolved ---- */

/* NULL unless the node is a product. Accepts NULL. */
const heft_product_traits *heft_product_traits_of(const heft_node *node);

/* Whether the node multiplies reals, in this way. Accepts NULL. */
bool heft_is_real_product(const heft_node *node, heft_product_kind kind);

/* NULL if the product lacks the part. */
heft_value *heft_epilogue_value(const heft_node *product, heft_epilogue_part part);

bool heft_has_activation(const heft_node *product);

static inline int heft_column_axis(const heft_product_traits *traits, int rank)
{
    return traits->kind == HEFT_MATRIX_PRODUCT ? rank - 1 : 1;
}

/* ---- For kernels ---- */

static inline heft_epilogue_params heft_epilogue_params_of(const heft_call *call)
{
    assert(call->node->op->product);
    return *(const heft_epilogue_params *)call->params;
}

/* NULL if the call lacks the part. */
static inline const heft_array *heft_epilogue_input(const heft_call *call, heft_epilogue_part part)
{
    int input = call->node->op->product->inputs[part];
    return input ? heft_optional_input(call, input) : NULL;
}

/* The part's data, or NULL. */
static inline const void *heft_epilogue_data(const heft_call *call, heft_epilogue_part part)
{
    const heft_array *array = heft_epilogue_input(call, part);
    return array ? array->data : NULL;
}

/* These two read the data of inputs. Levels that are absent have no type, and a scale of 1. */
heft_levels heft_epilogue_levels(const heft_call *call, heft_epilogue_part part);
float heft_epilogue_factor(const heft_call *call); /* alpha * FACTOR */

/* ---- For a product's entry ---- */

/* Reads the attributes that the node's operator may have. */
heft_status heft_epilogue_parse(const heft_node *node, heft_epilogue_params *params,
                                heft_error *error);

/* Checks the parts' shapes, once the output has its own. */
heft_status heft_epilogue_check(const heft_call *call, int64_t columns);

/* Finishes a sum, and writes it to element `at` of the output. */
void heft_epilogue_put(const heft_call *call, double sum, int64_t column, int64_t at);

#endif
