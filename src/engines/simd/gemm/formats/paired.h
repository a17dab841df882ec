/* Paired products: float32 with a third fewer multiplications, by Winograd's inner product (1968),
 *
 *     a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1.
 *
 * The last two terms are *corrections*, summed once for each row of A and each column of B. Two of
 * every three steps are taken so and the third plainly, which fills both adders and both
 * multipliers of AMD's cores. Every second pair takes differences in place of the sums, so that the
 * corrections of numbers with a large mean cancel.
 *
 * The error follows the norms of a row and a column, and not each product. Three things keep it
 * near the plain tile's:
 *   - Each row and each column is scaled to about the same size, by a power of two.
 *   - A panel *suits* only if it has the full width, and its columns are dense and not whole.
 *   - A row suits only if many of its products matter, given the sizes of B's rows.
 * Whatever does not suit, and a product with few rows, takes the plain tile on the same panels. The
 * choice for a row depends on no other row.
 *
 * A panel is laid out as float32's, with its columns scaled. After it come a row of factors that
 * undo that, a row that says whether it suits, and a row of corrections for each pass. */
#ifndef HEFT_ENGINES_SIMD_GEMM_FORMATS_PAIRED_H
#define HEFT_ENGINES_SIMD_GEMM_FORMATS_PAIRED_H

#include "engines/simd/gemm/product.h"

/* The tile needs 32 registers, and only x86 has been found to gain. */
#ifdef HEFT_VEC_AVX512
#define HEFT_HAS_PAIRED_PRODUCTS 1
#else
#define HEFT_HAS_PAIRED_PRODUCTS 0
#endif

enum {
    PAIRED_ROUND = 6, /* steps: a pair of sums, a plain step, a pair of differences, a plain step */
    PAIRED_CHUNK = 48,                     /* whole rounds and whole vectors */
    PAIRED_MOST_DEPTH = 16 * PAIRED_CHUNK, /* of a pass */
    PAIRED_VECTORS = 2,                    /* across a panel */
    PAIRED_COLUMNS = PAIRED_VECTORS * VEC_WIDTH,
    PAIRED_LEAST_DEPTH = 2 * PAIRED_CHUNK,
    PAIRED_LEAST_COLUMNS = 96,
    PAIRED_LEAST_EXPANDED_ROWS = 100,
    PAIRED_TILE_ROWS = 10,

    /* Scaled numbers have a root mean square of about two to this power. It is so low that scaling
     * a column up cannot make a sum overflow. */
    PAIRED_SIZE_EXPONENT = -10
};

/* The rows after a panel's last. */
enum {
    PAIRED_FACTORS,
    PAIRED_SUITS,
    PAIRED_CORRECTIONS
};

/* The corrections are packed, so the passes depend on the depth alone. */
static inline int64_t heft_paired_pass_depth(int64_t depth)
{
    const int64_t passes = heft_ceil_div(depth, PAIRED_MOST_DEPTH);
    return heft_round_up(heft_ceil_div(depth, passes), PAIRED_CHUNK);
}

static inline int64_t heft_paired_column_words(int64_t depth)
{
    return depth + PAIRED_CORRECTIONS + heft_ceil_div(depth, heft_paired_pass_depth(depth));
}

/* The power of two that scales numbers with this mean square, which is normal and finite. */
VEC_INLINE vec heft_paired_scale(vec mean_square)
{
    const int32_t bias = 127;
    const ivec exponent = ((ivec)mean_square >> 23) - bias;
    return (vec)((bias + PAIRED_SIZE_EXPONENT - ((exponent + 1) >> 1)) << 23);
}

/* Whether B has a shape that could repay pairing, on this processor. */
static inline bool heft_may_pair(const heft_matrix_stack *stack)
{
    return HEFT_HAS_PAIRED_PRODUCTS && heft_cpu_has_separate_adders() && stack->groups == 1 &&
           heft_stack_depth(stack) >= PAIRED_LEAST_DEPTH &&
           stack->first.columns >= PAIRED_LEAST_COLUMNS;
}

/* Estimates the size of each row of B, relative to the others, from its first columns. Packing and
 * multiplying take the result as their `details`. False if those columns do not suit. */
bool HEFT_SIMD(size_paired_rows)(const heft_matrix_stack *stack, float *row_sizes);

/* Whether a product's panels, in a narrower format, are expanded for pairing. This decides the
 * order of summing, so it must not look at the threads. */
static inline bool heft_pairs_expanded(const heft_product *product)
{
    return heft_cpu_has_separate_adders() && product->format->expand_block &&
           product->taps[0] * product->taps[1] == 1 && product->tap_depth >= PAIRED_LEAST_DEPTH &&
           product->columns >= PAIRED_LEAST_COLUMNS &&
           product->rows >= PAIRED_LEAST_EXPANDED_ROWS &&
           product->blocking.panel_width == TILE_MAX_COLUMNS;
}

/* ---- The tiles, in paired_tile.c ---- */

/* How much of the start of a worker's scratch holds the staged rows. */
int64_t HEFT_SIMD(paired_staging_floats)(const heft_product *product);

/* The sizes are those of the pass's rows of B, padded with zeros to a whole chunk. */
void HEFT_SIMD(stage_paired_rows)(const heft_block *block, const float *row_sizes);

/* Multiplies the staged rows by the strip's B, which is scaled and suits. */
void HEFT_SIMD(multiply_pairs)(const heft_block *block, const float *half_corrections);

#endif
