/* What the passes over quantised graphs share. */
#ifndef HEFT_PASSES_QUANTIZE_QUANTIZED_H
#define HEFT_PASSES_QUANTIZE_QUANTIZED_H

#include "ops/quantized/integer_product.h"
#include "passes/match.h"

enum {
    HEFT_LINEAR_SCALE = 1,
    HEFT_LINEAR_ZERO = 2
};

/* DequantizeLinear, of either domain. */
bool heft_is_dequantize(const heft_node *node);

/* Whether the node goes from float32 to bytes, or back, with one constant scale and zero point.
 * If so, gives those. Accepts NULL. */
bool heft_quantizes(const heft_node *node, heft_levels *levels);
bool heft_dequantizes(const heft_node *node, heft_levels *levels);

static inline bool heft_same_levels(heft_levels a, heft_levels b)
{
    return a.type == b.type && a.scale == b.scale && a.zero == b.zero;
}

/* Makes the levels a node's input `scale` and the one after it. */
void heft_set_levels(heft_node *node, int scale, heft_levels levels);

#endif
