/* Packing the right-hand matrix of a product. It is cut into panels of columns, each padded with
 * zeros to whole vectors and stored as one stream in the order that a tile reads it. This file
 * finds the panels, shares them among threads and deals with the cache of weights. The bytes within
 * a panel are up to the format. */
#ifndef HEFT_ENGINES_SIMD_GEMM_PANELS_H
#define HEFT_ENGINES_SIMD_GEMM_PANELS_H

#include "engines/simd/simd.h"

enum {
    PANEL_CHUNK = 48 /* rows that are converted at a time, in a buffer on the stack */
};

/* Floats with any strides and alignment. */
typedef struct heft_matrix {
    const char *data;
    int64_t depth;
    int64_t columns;
    int64_t depth_stride;
    int64_t column_stride;

    /* The elements have 64 bits, and each is two columns, which lie together. Those of the next
     * element lie twice `column_stride` further on. */
    bool has_pairs;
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
    const struct heft_format *format;

    /* For three axes of taps: taps[0] then counts the lines of all planes. Otherwise zeros. */
    int64_t plane_lines;
    int64_t plane_stride;

    const void *details; /* what else the format needs to pack it, or NULL */
} heft_matrix_stack;

/* The rows of each group's matrix. */
static inline int64_t heft_stack_depth(const heft_matrix_stack *stack)
{
    return stack->taps[0] * stack->taps[1] * stack->first.depth;
}

/* One tap of some of a stack's columns. */
static inline heft_matrix heft_stack_tap(const heft_matrix_stack *stack, heft_matrix columns,
                                         int64_t tap)
{
    int64_t line = tap / stack->taps[1];
    int64_t offset = tap % stack->taps[1] * stack->tap_strides[1];
    if (stack->plane_lines > 0) {
        offset += line / stack->plane_lines * stack->plane_stride;
        line %= stack->plane_lines;
    }
    return heft_matrix_moved(columns, offset + line * stack->tap_strides[0]);
}

/* A packed panel. */
typedef struct heft_panel {
    float *data;
    int64_t width; /* in columns, with the padding */
    int64_t depth;
    int64_t column;
    const void *details; /* what else the format keeps about B, or NULL */
} heft_panel;

/* The width of every panel but the last, which may be narrower. `vectors` is a knob. */
int HEFT_SIMD(panel_width)(int64_t columns, int vectors);

/* Copies a matrix as a single panel of floats. */
void HEFT_SIMD(pack_panel)(const heft_matrix *from, float *to);

/* The same for some rows of some of a stack's columns, counting the rows through all taps. */
void HEFT_SIMD(pack_rows)(const heft_matrix_stack *stack, heft_matrix columns, int64_t first,
                          int64_t count, float *to);

/* In floats. */
int64_t HEFT_SIMD(packed_size)(const heft_matrix_stack *stack);

void HEFT_SIMD(pack_stack)(const heft_matrix_stack *stack, int width, heft_share share, float *to);

/* Drops the constant `source`, if the stack covers all of it and the format has an inverse. */
void HEFT_SIMD(drop_stack)(const heft_site *site, heft_weights *weights, const heft_array *source,
                           const heft_matrix_stack *stack, int width, const void *packed);

/* Packs a stack that was made from the constant `source` as site->prepared.packed[0]. The name
 * says how the stack was made from it. */
heft_status HEFT_SIMD(prepare_panels)(heft_site *site, heft_weights *weights, const char *name,
                                      const heft_array *source, const heft_matrix_stack *stack,
                                      int width);

#endif
