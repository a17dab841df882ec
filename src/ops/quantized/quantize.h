/* What kernels and passes need to know of QuantizeLinear and DequantizeLinear. */
#ifndef HEFT_OPS_QUANTIZED_QUANTIZE_H
#define HEFT_OPS_QUANTIZED_QUANTIZE_H

#include "ops/op.h"

enum {
    HEFT_LINEAR_SCALE = 1,
    HEFT_LINEAR_ZERO_POINT = 2
};

typedef struct heft_linear_params {
    int64_t axis;
    int64_t block_size; /* 0 unless blocked */
    heft_type result;

    /* For QuantizeLinear only. */
    heft_type precision; /* of the division */
    bool saturate;       /* for a floating-point result */
    bool integer;
    double lowest; /* of an integer result */
    double highest;
} heft_linear_params;

/* Whether it is QuantizeLinear, or DequantizeLinear, in any domain. */
bool heft_op_quantizes(const heft_op *op);
bool heft_op_dequantizes(const heft_op *op);

static inline bool heft_converts_levels(const heft_op *op)
{
    return heft_op_quantizes(op) || heft_op_dequantizes(op);
}

/* For a resolved node of either: whether its levels are integers of 4 bits or more, and its types
 * and precision the usual ones, for which kernels have loops. */
bool heft_is_usual_quantization(const heft_node *node);

#endif
