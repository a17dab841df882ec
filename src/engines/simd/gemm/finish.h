/* What becomes of the sums of a product of narrow numbers; see ops/quantized/integer_product.h. */
#ifndef HEFT_ENGINES_SIMD_GEMM_FINISH_H
#define HEFT_ENGINES_SIMD_GEMM_FINISH_H

#include "engines/simd/elementwise/levels.h"
#include "engines/simd/gemm/epilogue.h"

/* A sum is multiplied by the factor, its column's and its row's. */
typedef struct heft_finish {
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
} heft_finish;

/* Which stages there are. */
typedef struct heft_finish_form {
    bool float_sums;
    bool row_factors;
    bool middle;
    bool float_residual;
    bool level_residual;
    bool signed_residual;
    bool to_levels;
} heft_finish_form;

/* That, made ready for one run, with all numbers counted in the unit of what is stored. */
typedef struct heft_finisher {
    heft_finish given;
    heft_finish_form form;
    const float *factors; /* these two may be read in whole vectors */
    const float *addends;
    float middle_low;
    float middle_high;
    float middle_factor;
    float residual_factor;
    float residual_addend; /* takes its zero point off */
    float low;
    float high;
} heft_finisher;

/* In floats. */
static inline int64_t heft_finisher_memory(int64_t columns)
{
    return 2 * (heft_round_up(columns, VEC_WIDTH) + VEC_WIDTH);
}

void HEFT_SIMD(ready_finisher)(const heft_finish *finish, float *memory, heft_finisher *finisher);

typedef struct heft_sum_block {
    void *sums; /* they may be overwritten, and read in whole vectors */
    int64_t stride;
    int64_t row;
    int64_t rows;
    int64_t column;
    int64_t columns;
} heft_sum_block;

/* For a call of heft.IntegerConv or heft.IntegerMatMul. */
heft_finish HEFT_SIMD(integer_finish)(const heft_call *call, int64_t stride);
heft_layout HEFT_SIMD(integer_input_layout)(const heft_site *site, int input);

/* Asks for the block's residual ahead of time. */
void HEFT_SIMD(fetch_residual)(const heft_finish *finish, const heft_sum_block *block);

void HEFT_SIMD(finish_block)(const heft_finisher *finisher, const heft_sum_block *block);

#endif
