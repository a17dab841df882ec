/* LinearAttention and CausalConvWithState, as engines see them. */
#ifndef HEFT_OPS_ATTENTION_LINEAR_ATTENTION_H
#define HEFT_OPS_ATTENTION_LINEAR_ATTENTION_H

#include "ops/elementwise/activation.h"
#include "ops/op.h"

enum {
    HEFT_LINEAR_QUERY,
    HEFT_LINEAR_KEY,
    HEFT_LINEAR_VALUE,
    HEFT_LINEAR_PAST,
    HEFT_LINEAR_DECAY,
    HEFT_LINEAR_RATE
};

/* The later outputs. */
enum {
    HEFT_LINEAR_PRESENT = 1,
    HEFT_LINEAR_STATES /* after each token */
};

typedef struct heft_linear_attention_params {
    int64_t heads;
    int64_t key_heads;
    int64_t value_heads; /* each has a state */
    double scale;        /* 0 for the reciprocal of the square root of a key's size */
} heft_linear_attention_params;

static inline int64_t heft_linear_output_heads(const heft_linear_attention_params *params)
{
    return heft_max(params->heads, params->value_heads);
}

enum {
    HEFT_CAUSAL_X,
    HEFT_CAUSAL_WEIGHTS,
    HEFT_CAUSAL_BIAS,
    HEFT_CAUSAL_PAST
};

typedef struct heft_causal_conv_params {
    heft_activation activation;
    int64_t dilation;
} heft_causal_conv_params;

#endif
