/* The precision that the model gave a product, before it was widened to float32. It is kept as an
 * attribute, so that it passes to the nodes that fusion makes. */
#ifndef HEFT_OPS_LINALG_OWN_PRECISION_H
#define HEFT_OPS_LINALG_OWN_PRECISION_H

#include "base/numbers/precision.h"
#include "graph/build.h"

/* Not a word, so the keys of measurements leave it out. */
#define HEFT_WIDENED_FROM "widened from"

static inline void heft_set_own_precision(heft_node *product, heft_type half)
{
    heft_set_int(product, HEFT_WIDENED_FROM, heft_type_to_onnx(half));
}

static inline heft_precision heft_own_precision(const heft_node *product)
{
    int64_t type = heft_attr_int(product, HEFT_WIDENED_FROM, 0);
    if (type == heft_type_to_onnx(HEFT_FLOAT16))
        return HEFT_PRECISION_FP16;
    return type == heft_type_to_onnx(HEFT_BFLOAT16) ? HEFT_PRECISION_BF16 : HEFT_PRECISION_MODEL;
}

#endif
