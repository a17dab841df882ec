/* The epilogue: what products and convolutions do to their sums, in this order.
 *
 *   1. Multiply by the factors of the product, the column and the row, and add the bias.
 *   2. Round to the levels of a quantised tensor that was fused away, the *middle*.
 *   3. Add the residual, which is floats or levels.
 *   4. Apply the activation.
 *   5. Store floats, or round to the output's levels.
 *
 * heft_apply_epilogue has the arithmetic for every format. Tiles of floats call it on sums that are
 * still in registers. Kernels of integers store a block of sums, and finish_block then calls it. */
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

/* A kernel that rounds its operands uses the faster, rough activations. */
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

/* ---- The arithmetic ---- */

/* Which of the optional stages there are. Where a field is a constant, the compiler keeps only the
 * code that it asks for. */
typedef struct heft_epilogue_form {
    bool float_sums; /* in a block; otherwise they are int32 */
    bool row_factors;
    bool middle;
    bool float_residual;
    bool level_residual;
    bool signed_residual;
    bool to_levels;
} heft_epilogue_form;

/* Neighbouring vectors of one row. */
typedef vec heft_sum_row[BYTE_VECTORS];

/* An epilogue for a few vectors of columns. It is a local copy, so that no store can alias it. */
typedef struct heft_epilogue_stages {
    heft_epilogue_form form;
    bool scales;
    bool clips;
    int64_t last_lanes; /* only the last vector may be partial */
    heft_sum_row factors;
    heft_sum_row addends;
    const float *row_factors;
    float middle_low;
    float middle_high;
    float middle_factor;
    const void *residual; /* at row 0 of the first column */
    int64_t stride;
    float residual_factor;
    float residual_addend;
    float low;
    float high;
} heft_epilogue_stages;

VEC_INLINE int64_t heft_lanes_of(const heft_epilogue_stages *by, int vectors, int v)
{
    return v < vectors - 1 ? VEC_WIDTH : by->last_lanes;
}

VEC_INLINE vec heft_load_residual(const heft_epilogue_stages *by, int64_t index, int64_t lanes)
{
    if (!by->form.level_residual)
        return vec_load_up_to((const float *)by->residual + index, lanes);
    ivec levels = ivec_load_bytes((const uint8_t *)by->residual + index, lanes);
    levels = by->form.signed_residual ? levels ^ heft_sign_flip(HEFT_INT8) : levels;
    return vec_from_ints(levels) + by->residual_addend;
}

/* Stages 1 to 3 and the clipping, in place, for `rows` rows from `row` on. Each stage is one branch
 * for the whole tile. */
VEC_INLINE void heft_apply_epilogue(const heft_epilogue_stages *by, int64_t row, int rows,
                                    int vectors, heft_sum_row *sums)
{
    const heft_epilogue_form form = by->form;
    if (by->scales) {
        VEC_UNROLL
        for (int i = 0; i < rows * vectors; i++) {
            const int r = i / vectors;
            const int v = i % vectors;
            vec factor = by->factors[v];
            if (form.row_factors)
                factor *= by->row_factors[row + r];
            sums[r][v] = vec_fma(sums[r][v], factor, by->addends[v]);
        }
    }
    if (form.middle) {
        VEC_UNROLL
        for (int i = 0; i < rows * vectors; i++) {
            vec *sum = &sums[i / vectors][i % vectors];
            *sum =
                vec_saturate(*sum, vec_broadcast(by->middle_low), vec_broadcast(by->middle_high));
            *sum = vec_round(*sum) * by->middle_factor;
        }
    }
    if (form.float_residual || form.level_residual) {
        VEC_UNROLL
        for (int i = 0; i < rows * vectors; i++) {
            const int r = i / vectors;
            const int v = i % vectors;
            vec residual = heft_load_residual(by, (row + r) * by->stride + v * VEC_WIDTH,
                                              heft_lanes_of(by, vectors, v));
            sums[r][v] = vec_fma(residual, vec_broadcast(by->residual_factor), sums[r][v]);
        }
    }
    if (by->clips) {
        const vec low = vec_broadcast(by->low);
        const vec high = vec_broadcast(by->high);
        VEC_UNROLL
        for (int i = 0; i < rows * vectors; i++) {
            vec *sum = &sums[i / vectors][i % vectors];
            *sum = form.to_levels ? vec_saturate(*sum, low, high) : vec_clip(*sum, low, high);
        }
    }
}

/* ---- Blocks of sums in memory ---- */

/* An epilogue with all of its operands; see ops/quantized/integer_product.h. */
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

/* An epilogue that is ready for one run. Its numbers are counted in the unit of the output, which
 * for levels is their scale. */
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

/* The floats of memory that bind_epilogue needs. */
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
