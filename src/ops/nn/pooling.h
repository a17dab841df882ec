/* MaxPool, AveragePool and LpPool, and their global forms, as engines see them. */
#ifndef HEFT_OPS_NN_POOLING_H
#define HEFT_OPS_NN_POOLING_H

#include "ops/nn/window.h"

typedef struct heft_pooling_params {
    heft_window_attrs window;
    bool global;
    bool count_include_pad; /* counts taps in the padding, but none beyond it */
    bool column_major;      /* the order of MaxPool's indices */
    double p;               /* LpPool's exponent */
} heft_pooling_params;

/* The window of a call that has passed its shape rule. */
heft_window heft_pooling_window(const heft_call *call);

#endif
