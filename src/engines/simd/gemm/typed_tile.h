/* Tiles for the types of typed_lanes.h, over panels that are laid out as float32's are. They come
 * in fewer shapes than those of float_tile.h, so that a format adds little code. */
#ifndef HEFT_ENGINES_SIMD_GEMM_TYPED_TILE_H
#define HEFT_ENGINES_SIMD_GEMM_TYPED_TILE_H

#include "engines/simd/gemm/formats/f32.h"
#include "engines/simd/gemm/typed_lanes.h"

enum {
    TALL_TILE = TILE_MAX_SUMS / TILE_MAX_VECTORS
};

/* Adds what a number of A and a vector of B contribute to their sums. */
typedef vec typed_step(heft_type type, vec a, vec b, vec sum);

VEC_INLINE void compute_tile(typed_step *step, heft_type type, int rows, int vectors,
                             const heft_block *block, int row)
{
    const heft_strip *strip = &block->strip;
    const int words = heft_element_words(type);
    const int64_t a_stride = strip->map->row_stride;
    const float *a = strip->a + (strip->first_row + row) * a_stride + block->start * words;
    const float *b = strip->b;

    heft_sum_row sums[TALL_TILE];
    VEC_UNROLL
    for (int i = 0; i < rows * vectors; i++)
        sums[i / vectors][i % vectors] = vec_zero();
    for (int64_t k = 0; k < block->depth; k++, a += words, b += strip->b_stride) {
        heft_sum_row b_row;
        VEC_UNROLL
        for (int v = 0; v < vectors; v++)
            b_row[v] = vec_load(b + v * VEC_WIDTH);
        VEC_UNROLL
        for (int r = 0; r < rows; r++) {
            const vec factor = typed_broadcast(type, a + r * a_stride);
            VEC_UNROLL
            for (int v = 0; v < vectors; v++)
                sums[r][v] = step(type, factor, b_row[v], sums[r][v]);
        }
    }

    /* A copy that may be indexed, so that the sums stay in registers and the epilogue is a loop. */
    heft_sum_row results[TALL_TILE];
    VEC_UNROLL
    for (int i = 0; i < rows * vectors; i++)
        results[i / vectors][i % vectors] = sums[i / vectors][i % vectors];
    for (int r = 0; r < rows; r++)
        for (int v = 0; v < vectors; v++)
            typed_finish(type, strip, row + r, v * VEC_WIDTH, results[r][v]);
}

VEC_INLINE void compute_strip(typed_step *step, heft_type type, int vectors,
                              const heft_block *block)
{
    const int rows = block->strip.rows;
    int row = 0;
    for (; row + TALL_TILE <= rows; row += TALL_TILE)
        compute_tile(step, type, TALL_TILE, vectors, block, row);
    for (; row + 2 <= rows; row += 2)
        compute_tile(step, type, 2, vectors, block, row);
    if (row < rows)
        compute_tile(step, type, 1, vectors, block, row);
}

VEC_INLINE void multiply_typed_panel(typed_step *step, heft_type type, heft_block *block)
{
    HEFT_SIMD(find_f32_panel)(block);
    const int64_t vectors = heft_ceil_div(block->strip.columns, VEC_WIDTH);
    if (vectors == 1)
        compute_strip(step, type, 1, block);
#if VEC_REGISTERS == 32
    else if (vectors == 2)
        compute_strip(step, type, 2, block);
    else if (vectors == 3)
        compute_strip(step, type, 3, block);
#endif
    else
        compute_strip(step, type, TILE_MAX_VECTORS, block);
}

#endif
