/* What the kernels of RNN, GRU and LSTM share. */
#ifndef HEFT_ENGINES_SIMD_RECURRENT_CELL_H
#define HEFT_ENGINES_SIMD_RECURRENT_CELL_H

#include "engines/simd/simd.h"
#include "engines/simd/vec/math.h"
#include "ops/nn/recurrent.h"

enum {
    LSTM_GATES = 4, /* input, output, forget, cell */
    GRU_GATES = 3   /* update, reset, candidate */
};

/* A product with one row loads a weight for each multiply-add, and takes as long as this many. */
static const double heft_lone_row_cost = 2.5;

static inline int64_t heft_gate_count(const heft_call *call)
{
    const heft_array *recurrence = call->inputs[HEFT_RNN_R];
    return recurrence->dims[1] / recurrence->dims[2];
}

/* Updates the cell, and gives the new hidden state. */
VEC_INLINE vec heft_lstm_cell(const vec sums[LSTM_GATES], vec *cell)
{
    *cell = vec_fma(vec_gate(sums[2]), *cell, vec_gate(sums[0]) * vec_tanh(sums[3]));
    return vec_gate(sums[1]) * vec_tanh(*cell);
}

VEC_INLINE vec heft_gru_cell(vec update_sum, vec candidate_sum, vec hidden)
{
    vec kept = vec_gate(update_sum);
    return vec_fma(kept, hidden, (1 - kept) * vec_tanh(candidate_sum));
}

const char *HEFT_SIMD(recurrent_rejects)(const heft_site *site);
heft_layout HEFT_SIMD(recurrent_layout)(const heft_site *site, int input);

#endif
