/* Softmax, LogSoftmax and Hardmax, as engines see them. */
#ifndef HEFT_OPS_REDUCE_SOFTMAX_H
#define HEFT_OPS_REDUCE_SOFTMAX_H

#include "ops/op.h"
#include "ops/support/lanes.h"

typedef struct heft_softmax_params {
    int64_t axis; /* may count from the end */
    bool flatten; /* all later axes join it, as before opset 13 */
} heft_softmax_params;

/* The lanes of a call that has passed its shape rule. */
heft_lanes heft_softmax_lanes(const heft_call *call);

#endif
