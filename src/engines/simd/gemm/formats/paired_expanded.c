/* Paired products for weights that are held in fewer than 32 bits. With many rows, each panel is
 * expanded to floats for every block anyway, so it is scaled, judged and corrected then. Nothing is
 * packed for this, and few rows still read the narrow weights. */
#include "engines/simd/gemm/formats/paired_columns.h"

#if HEFT_HAS_PAIRED_PRODUCTS

enum {
    HALVES = TILE_MAX_VECTORS / PAIRED_VECTORS, /* of a packed panel; each is a paired panel */
    BLOCK_ROWS = 26 * PAIRED_TILE_ROWS,
    MOST_DEPTH = 12 * PAIRED_CHUNK /* so that a block and a panel fit the cache */
};

/* What follows the staged rows in a worker's scratch. */
typedef struct expansion {
    float weights[HALVES][MOST_DEPTH][PAIRED_COLUMNS];
    float row_sizes[MOST_DEPTH];
    vec half_corrections[TILE_MAX_VECTORS];
    vec factors[TILE_MAX_VECTORS];
    bool first_panel_suits;
} expansion;

static int64_t choose_pass_depth(const heft_product *product, int64_t suggested)
{
    (void)suggested;
    const int64_t passes = heft_ceil_div(product->tap_depth, MOST_DEPTH);
    return heft_round_up(heft_ceil_div(product->tap_depth, passes), PAIRED_CHUNK);
}

static bool copies_rows(const heft_product *product)
{
    (void)product;
    return true;
}

static void plan(heft_product *product)
{
    product->blocking.worker_floats =
        HEFT_SIMD(paired_staging_floats)(product) + (int64_t)(sizeof(expansion) / sizeof(float));
}

VEC_INLINE float *weights_at(expansion *self, int64_t k, int64_t vector)
{
    return &self->weights[vector / PAIRED_VECTORS][k][vector % PAIRED_VECTORS * VEC_WIDTH];
}

static void expand_and_size(const heft_block *block, expansion *self, heft_column_scales *scales)
{
    heft_column_sizes sizes[TILE_MAX_VECTORS] = {{{0}}};
    vec rows[PANEL_CHUNK][TILE_MAX_VECTORS];
    for (int64_t first = 0; first < block->depth; first += PANEL_CHUNK) {
        const int64_t count = heft_min(block->depth - first, PANEL_CHUNK);
        block->product->format->expand_block(block, block->start + first, count, (float *)rows);
        for (int64_t k = 0; k < count; k++) {
            VEC_UNROLL
            for (int v = 0; v < TILE_MAX_VECTORS; v++) {
                heft_add_weights(&sizes[v], rows[k][v]);
                vec_store(weights_at(self, first + k, v), rows[k][v]);
            }
        }
    }
    VEC_UNROLL
    for (int v = 0; v < TILE_MAX_VECTORS; v++)
        scales[v] = heft_choose_scales(sizes[v], block->depth);
}

/* Scales one vector of columns in place. False unless they suit. */
static bool scale_columns(const heft_block *block, expansion *self, int vector,
                          const heft_column_scales scales)
{
    const int64_t depth = block->depth;
    heft_column_flaws flaws = {{0}};
    vec correction = vec_zero();
    float *weights = weights_at(self, 0, vector);
    int64_t k = 0;
    for (; k + PAIRED_ROUND <= depth; k += PAIRED_ROUND) {
        vec round[PAIRED_ROUND];
        VEC_UNROLL
        for (int i = 0; i < PAIRED_ROUND; i++, weights += PAIRED_COLUMNS) {
            round[i] =
                heft_scale_weights(vec_load(weights), &scales, self->row_sizes[k + i], &flaws);
            vec_store(weights, round[i]);
        }
        correction += heft_round_correction((const float *)round, VEC_WIDTH);
    }
    for (; k < depth; k++, weights += PAIRED_COLUMNS)
        vec_store(weights,
                  heft_scale_weights(vec_load(weights), &scales, self->row_sizes[k], &flaws));
    self->half_corrections[vector] = correction / 2;
    self->factors[vector] = scales.factors;

    /* Levels are often zero, and rounding to them has cost far more than pairing can. */
    const int one_in = block->product->b_block_size > 0 ? 2 : PAIRED_ZEROS_ONE_IN;
    return heft_columns_suit(&scales, flaws, depth / one_in);
}

static bool prepare_panel(const heft_block *block, expansion *self)
{
    heft_column_scales scales[TILE_MAX_VECTORS];
    expand_and_size(block, self, scales);
    bool suits = true;
    for (int v = 0; suits && v < TILE_MAX_VECTORS; v++)
        suits = scale_columns(block, self, v, scales[v]);
    return suits;
}

/* The sizes come from B's first panel, whichever panel the worker starts at. */
static bool size_rows(heft_block first, expansion *self)
{
    heft_column_scales scales[TILE_MAX_VECTORS];
    first.column = 0;
    first.strip.columns = TILE_MAX_COLUMNS;
    expand_and_size(&first, self, scales);
    memset(self->row_sizes, 0, sizeof self->row_sizes);
    for (int64_t k = 0; k < first.depth; k++) {
        vec squares = vec_zero();
        VEC_UNROLL
        for (int v = 0; v < TILE_MAX_VECTORS; v++) {
            const vec scaled = vec_load(weights_at(self, k, v)) * scales[v].scales;
            squares = vec_fma(scaled, scaled, squares);
        }
        self->row_sizes[k] = heft_row_size(vec_reduce_sum(squares));
    }
    bool suit = true;
    for (int v = 0; v < TILE_MAX_VECTORS; v++)
        suit &= scales[v].suit;
    return suit;
}

static expansion *expansion_of(const heft_block *block)
{
    return (expansion *)(block->scratch + HEFT_SIMD(paired_staging_floats)(block->product));
}

static void stage(const heft_block *block)
{
    expansion *self = expansion_of(block);
    self->first_panel_suits = size_rows(*block, self);
    if (self->first_panel_suits)
        HEFT_SIMD(stage_paired_rows)(block, self->row_sizes);
}

static void multiply_plainly(heft_block *block, float *expanded)
{
    heft_strip *strip = &block->strip;
    block->product->format->expand_block(block, block->start, block->depth, expanded);
    strip->format = &HEFT_SIMD(f32);
    strip->b = expanded;
    strip->b_stride = heft_round_up(strip->columns, VEC_WIDTH);
    HEFT_SIMD(multiply_strip)(strip);
}

static void multiply(heft_block *block)
{
    expansion *self = expansion_of(block);
    if (block->strip.columns < TILE_MAX_COLUMNS || !self->first_panel_suits ||
        !prepare_panel(block, self)) {
        multiply_plainly(block, (float *)self->weights);
        return;
    }
    const heft_format *packed = block->product->format;
    const int64_t half_bytes = (int64_t)(packed->step_bytes * PAIRED_COLUMNS) * block->depth;
    const char *next = packed->next_packed(block);
    heft_block half = *block;
    heft_strip *strip = &half.strip;
    strip->columns = PAIRED_COLUMNS;
    strip->b_stride = PAIRED_COLUMNS;
    for (int64_t i = 0; i < HALVES; i++) {
        strip->b = self->weights[i][0];
        strip->column_factors = (const float *)&self->factors[i * PAIRED_VECTORS];
        strip->next_b = (const float *)(next + i * half_bytes);
        HEFT_SIMD(multiply_pairs)
        (&half, (const float *)&self->half_corrections[i * PAIRED_VECTORS]);
        strip->c += PAIRED_COLUMNS;
        strip->bias = heft_addend_at(strip->bias, PAIRED_COLUMNS);
        strip->residual = heft_addend_at(strip->residual, PAIRED_COLUMNS);
    }
}

const heft_format HEFT_SIMD(paired_expanded) = {
    .least_block_rows = BLOCK_ROWS,
    .most_block_rows = BLOCK_ROWS,
    .pass_depth = choose_pass_depth,
    .copies_rows = copies_rows,
    .plan = plan,
    .stage = stage,
    .multiply = multiply,
};

#endif
