/* RotaryEmbedding, for its kernels. */
#ifndef HEFT_OPS_ATTENTION_ROTARY_H
#define HEFT_OPS_ATTENTION_ROTARY_H

#include "ops/op.h"

typedef struct heft_rotation {
    heft_array heads; /* the input, and so the output, as [batch, heads, tokens, size] */
    const heft_array *cosines;
    const heft_array *sines;
    int64_t pairs; /* of elements that rotate, at the start of each head */
    bool interleaved;
} heft_rotation;

/* Fails if a position is out of range. */
heft_status heft_rotation_start(const heft_call *call, heft_rotation *rotation);

/* The row of the cosines and sines that holds a token's angles. */
int64_t heft_rotation_row(const heft_call *call, int64_t sequence, int64_t token);

#endif
