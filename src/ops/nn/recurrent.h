/* RNN, GRU and LSTM, as engines see them. */
#ifndef HEFT_OPS_NN_RECURRENT_H
#define HEFT_OPS_NN_RECURRENT_H

#include "ops/op.h"

enum {
    HEFT_RNN_X,
    HEFT_RNN_W,
    HEFT_RNN_R,
    HEFT_RNN_BIAS,
    HEFT_RNN_LENGTHS,
    HEFT_RNN_HIDDEN,
    HEFT_RNN_CELL,
    HEFT_RNN_PEEPHOLES
};

enum {
    HEFT_RNN_Y,
    HEFT_RNN_Y_HIDDEN,
    HEFT_RNN_Y_CELL
};

typedef struct heft_recurrent_form {
    bool batch_first;
    bool reversed; /* whether it has one direction, and that is backwards */
    bool linear_before_reset;
    bool usual;     /* the default activations or `rectifies`, no clip, and no coupled gates */
    bool rectifies; /* it is an RNN with Relu in every direction */
} heft_recurrent_form;

heft_recurrent_form heft_recurrent_form_of(const heft_call *call);

#endif
