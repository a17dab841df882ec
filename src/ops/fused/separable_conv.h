/* heft.SeparableConv: a depthwise heft.Conv in two dimensions, with a pointwise one before it,
 * after it, or both. The attributes are the depthwise one's, and the others' activations under the
 * names below. The residual goes to the last of them. */
#ifndef HEFT_OPS_FUSED_SEPARABLE_CONV_H
#define HEFT_OPS_FUSED_SEPARABLE_CONV_H

#include "ops/nn/conv.h"

/* The inputs after heft.Conv's four. */
enum {
    HEFT_EXPAND_W = HEFT_CONV_RESIDUAL + 1,
    HEFT_EXPAND_BIAS,
    HEFT_PROJECT_W,
    HEFT_PROJECT_BIAS,
    HEFT_SEPARABLE_INPUTS
};

typedef enum heft_separable_part {
    HEFT_EXPAND,
    HEFT_DEPTHWISE,
    HEFT_PROJECT,
    HEFT_SEPARABLE_PARTS
} heft_separable_part;

/* The input that is each part's filter. Its bias is the next. */
extern const int heft_separable_filters[HEFT_SEPARABLE_PARTS];

#define HEFT_EXPAND_ACTIVATION "expand_activation"
#define HEFT_PROJECT_ACTIVATION "project_activation"

/* A call as calls of heft.Conv. It points into itself. */
typedef struct heft_separable {
    heft_node node; /* the call's, but with the operator of the parts */
    bool has[HEFT_SEPARABLE_PARTS];
    heft_call calls[HEFT_SEPARABLE_PARTS];
    heft_array results[HEFT_SEPARABLE_PARTS]; /* shapes, without data */
    const heft_array *inputs[HEFT_SEPARABLE_PARTS][HEFT_CONV_RESIDUAL + 1];
    heft_array *outputs[HEFT_SEPARABLE_PARTS];
} heft_separable;

/* Fails only where the shape rule does. */
heft_status heft_separate(const heft_call *call, heft_separable *parts);

#endif
