/* The right-hand matrix of a product, cut into panels of columns. A panel holds its rows one after
 * another, padded with zeros to whole vectors, so that a tile reads it as one stream. */
#ifndef HEFT_ENGINES_SIMD_GEMM_PANELS_H
#define HEFT_ENGINES_SIMD_GEMM_PANELS_H

#include "engines/simd/simd.h"

/* Floats with any strides and alignment. */
typedef struct heft_matrix {
    const char *data;
    int64_t depth;
    int64_t columns;
    int64_t depth_stride;
    int64_t column_stride;
} heft_matrix;

static inline heft_matrix heft_matrix_moved(heft_matrix matrix, int64_t offset)
{
    matrix.data += offset * (int64_t)sizeof(float);
    return matrix;
}

/* The part with at most this depth and these columns that starts at row k and `column`. */
static inline heft_matrix heft_submatrix(heft_matrix matrix, int64_t k, int64_t depth,
                                         int64_t column, int64_t columns)
{
    matrix.depth = heft_min(depth, matrix.depth - k);
    matrix.columns = heft_min(columns, matrix.columns - column);
    return heft_matrix_moved(matrix, k * matrix.depth_stride + column * matrix.column_stride);
}

/* Matrices of one shape, stacked to make each group's matrix: a filter has one for each tap. */
typedef struct heft_matrix_stack {
    heft_matrix first;
    int64_t groups;
    int64_t group_stride;
    int64_t taps[2];
    int64_t tap_strides[2];
    bool is_bf16; /* packed as bfloat16, with each line of taps padded to whole pairs */
} heft_matrix_stack;

/* The width of every panel but the last, which may be narrower. `vectors` is a knob. */
int HEFT_SIMD(panel_width)(int64_t columns, int vectors);

/* Copies a matrix as a single panel. */
void HEFT_SIMD(pack_panel)(const heft_matrix *from, float *to);

/* In floats. */
int64_t HEFT_SIMD(packed_size)(const heft_matrix_stack *stack);

void HEFT_SIMD(pack_stack)(const heft_matrix_stack *stack, int width, heft_share share, float *to);

/* Drops the constant `source` if the stack shows all of it, and `packed` can give that back. */
void HEFT_SIMD(drop_stack)(const heft_site *site, heft_weights *weights, const heft_array *source,
                           const heft_matrix_stack *stack, int width, const void *packed);

/* Packs a stack that was made from the constant `source` as site->prepared.packed[0]. The name
 * tells apart the ways of making one. */
heft_status HEFT_SIMD(prepare_panels)(heft_site *site, heft_weights *weights, const char *name,
                                      const heft_array *source, const heft_matrix_stack *stack,
                                      int width);

#endif
