/* What products and convolutions do to their sums: activation(alpha * sum + bias + residual). */
#ifndef HEFT_ENGINES_SIMD_GEMM_EPILOGUE_H
#define HEFT_ENGINES_SIMD_GEMM_EPILOGUE_H

#include <math.h>

#include "engines/kernel.h"
#include "engines/simd/elementwise/activate.h"
#include "engines/simd/elementwise/levels.h"

/* An activation that only clips is applied in registers. Any other would bloat every kernel, so
 * it is applied to results that have just been stored and are still in the cache. */
typedef struct heft_epilogue {
    float alpha;
    bool clips;
    float low;
    float high;
    heft_activation after_store;
    bool is_rough;
    bool keeps_denormals; /* as a kernel of integers does */
} heft_epilogue;

static inline heft_epilogue heft_epilogue_make(float alpha, heft_activation activation)
{
    if (activation.kind == HEFT_ACT_RELU)
        return (heft_epilogue){alpha, true, 0, INFINITY};
    if (activation.kind == HEFT_ACT_CLIP)
        return (heft_epilogue){alpha, true, activation.alpha, activation.beta};
    return (heft_epilogue){alpha, false, -INFINITY, INFINITY, activation};
}

/* A kernel that rounds its operands has no use for an activation's last digits. */
static inline heft_epilogue heft_epilogue_for(const heft_site *site, float alpha,
                                              heft_activation activation)
{
    heft_epilogue epilogue = heft_epilogue_make(alpha, activation);
    epilogue.is_rough = site->narrows;
    return epilogue;
}

VEC_INLINE vec heft_epilogue_clip(const heft_epilogue *epilogue, vec v)
{
    return vec_clip(v, vec_broadcast(epilogue->low), vec_broadcast(epilogue->high));
}

static inline void heft_epilogue_after_store(const heft_epilogue *epilogue, float *results,
                                             int64_t rows, int64_t length, int64_t stride)
{
    if (epilogue->after_store.kind == HEFT_ACT_NONE)
        return;
    if (epilogue->is_rough)
        HEFT_SIMD(activate_roughly)(epilogue->after_store, results, rows, length, stride);
    else if (epilogue->keeps_denormals)
        HEFT_SIMD(activate)(epilogue->after_store, results, results, rows, length, stride);
    else
        HEFT_SIMD(activate_sums)(epilogue->after_store, results, rows, length, stride);
}

/* The data of a bias or a residual; NULL if there is none. */
static inline const float *heft_addend(const heft_call *call, int input)
{
    const heft_array *addend = heft_optional_input(call, input);
    return addend ? addend->data : NULL;
}

static inline const float *heft_addend_at(const float *addend, int64_t offset)
{
    return addend ? addend + offset : NULL;
}

/* A sum is multiplied by the factor, its column's and its row's. */
typedef struct heft_epilogue_args {
    bool sums_are_floats;
    float factor;
    const float *column_factors; /* NULL if the output is the int32 sums */
    const float *row_factors;    /* or NULL, as may be the bias and the residual */
    const float *bias;
    heft_levels middle;
    const void *residual;
    heft_levels residual_levels;
    heft_epilogue epilogue; /* its alpha is not used */
    heft_levels output_levels;
    void *output;
    int64_t stride; /* of the output and the residual: the number of columns */
} heft_epilogue_args;

/* Which stages there are. */
typedef struct heft_epilogue_form {
    bool float_sums;
    bool row_factors;
    bool middle;
    bool float_residual;
    bool level_residual;
    bool signed_residual;
    bool to_levels;
} heft_epilogue_form;

/* That, made ready for one run, with all numbers counted in the unit of what is stored. */
typedef struct heft_bound_epilogue {
    heft_epilogue_args given;
    heft_epilogue_form form;
    const float *factors; /* these two may be read in whole vectors */
    const float *addends;
    float middle_low;
    float middle_high;
    float middle_factor;
    float residual_factor;
    float residual_addend; /* takes its zero point off */
    float low;
    float high;
} heft_bound_epilogue;

/* In floats. */
static inline int64_t heft_epilogue_memory(int64_t columns)
{
    return 2 * (heft_round_up(columns, VEC_WIDTH) + VEC_WIDTH);
}

void HEFT_SIMD(bind_epilogue)(const heft_epilogue_args *finish, float *memory,
                              heft_bound_epilogue *finisher);

typedef struct heft_sum_block {
    void *sums; /* they may be overwritten, and read in whole vectors */
    int64_t stride;
    int64_t row;
    int64_t rows;
    int64_t column;
    int64_t columns;
} heft_sum_block;

/* For a call of heft.IntegerConv or heft.IntegerMatMul. */
heft_epilogue_args HEFT_SIMD(integer_epilogue)(const heft_call *call, int64_t stride);
heft_layout HEFT_SIMD(integer_input_layout)(const heft_site *site, int input);

/* Asks for the block's residual ahead of time. */
void HEFT_SIMD(fetch_residual)(const heft_epilogue_args *finish, const heft_sum_block *block);

void HEFT_SIMD(finish_block)(const heft_bound_epilogue *finisher, const heft_sum_block *block);

#endif
