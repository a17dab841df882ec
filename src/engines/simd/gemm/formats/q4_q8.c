/* With few rows, levels become floats in registers. With many, a slice of the panel at a time is
 * expanded for the tiles of f32. */
#include "engines/simd/gemm/formats/q4_q8.h"

#include <assert.h>

#include "engines/simd/vec/narrow.h"

enum {
    FEW_ROWS = 2,
    SLICE_DEPTH = 128,
    BLOCK_ROWS = 256
};

VEC_INLINE vec zeros_at(int bits, const heft_level_panel *self, int64_t offset)
{
    return self->zeros ? vec_load(self->zeros + offset) : vec_broadcast((float)(1 << (bits - 1)));
}

/* A level is masked where it lies in its word, which spares a shift but multiplies it by this
 * value. The top level would be negative that way, so it is shifted. */
VEC_INLINE float place_value(int bits, int place)
{
    return bits * (place + 1) == 32 ? 1 : (float)(1 << bits * place);
}

VEC_INLINE vec levels_in_place(int bits, ivec word, int place)
{
    if (bits * (place + 1) == 32)
        return vec_from_ints((ivec)((uvec)word >> (32 - bits)));
    return vec_from_ints(word & ((1 << bits) - 1) << bits * place);
}

/* ---- Few rows ---- */

/* For each block of the depth, writes its numbers over their place values, and then their sum. */
static void stage_row(const heft_block_params *params, const float *a, float *to)
{
    const int bits = (int)params->bits;
    float factors[8];
    for (int i = 0; i < HEFT_COUNT(factors); i++)
        factors[i] = 1 / place_value(bits, i % (32 / bits));
    for (int64_t k = 0; k < params->blocks * params->block_size;) {
        float sum = 0;
        for (int64_t end = k + params->block_size; k < end; k++) {
            float x = k < params->columns ? a[k] : 0;
            *to++ = x * factors[k % HEFT_COUNT(factors)];
            sum += x;
        }
        *to++ = sum;
    }
}

VEC_INLINE void multiply_row(int bits, int vectors, const heft_level_panel *self, const float *a,
                             vec *totals)
{
    const int64_t width = vectors * VEC_WIDTH;
    const int64_t words = heft_words_in_block(self->params);
    const int32_t *word = self->words;
    for (int64_t block = 0; block < self->params->blocks; block++, a++) {
        vec sums[2][TILE_MAX_VECTORS] = {{{0}}};
        for (int64_t i = 0; i < words; i++, word += width, a += 32 / bits) {
            VEC_UNROLL
            for (int v = 0; v < vectors; v++) {
                ivec levels = ivec_load(word + v * VEC_WIDTH);
                vec_prefetch(word + v * VEC_WIDTH + LEVELS_AHEAD);
                VEC_UNROLL
                for (int place = 0; place < 32 / bits; place++)
                    sums[place % 2][v] = vec_fma(levels_in_place(bits, levels, place),
                                                 vec_broadcast(a[place]), sums[place % 2][v]);
            }
        }
        VEC_UNROLL
        for (int v = 0; v < vectors; v++) {
            int64_t at = block * width + v * VEC_WIDTH;
            vec sum =
                vec_fma(zeros_at(bits, self, at), vec_broadcast(-*a), sums[0][v] + sums[1][v]);
            totals[v] = vec_fma(sum, heft_load_scales(self, at), totals[v]);
        }
    }
}

VEC_INLINE void multiply_whole_row(int bits, const heft_level_panel *self, const float *a,
                                   vec *totals)
{
    if (self->width == TILE_MAX_COLUMNS)
        multiply_row(bits, TILE_MAX_VECTORS, self, a, totals);
    else if (self->width == VEC_WIDTH)
        multiply_row(bits, 1, self, a, totals);
    else if (self->width == 2 * VEC_WIDTH)
        multiply_row(bits, 2, self, a, totals);
    else
        multiply_row(bits, TILE_MAX_VECTORS - 1, self, a, totals);
}

/* A staged row is padded to whole blocks, and has a sum for each. */
static int64_t row_floats(const heft_block_params *params)
{
    return params->blocks * (params->block_size + 1);
}

static void stage(const heft_block *block)
{
    const heft_block_params *params =
        ((const heft_block_weights *)block->operands->details)->params;
    const heft_strip *strip = &block->strip;
    heft_fetch_for_staging(block);
    for (int row = 0; block->product->rows <= FEW_ROWS && row < strip->rows; row++)
        stage_row(params, strip->a + heft_seek_row(strip->map, strip->first_row + row).offset,
                  block->scratch + row * row_floats(params));
}

static void multiply_few(const heft_block *block, const heft_level_panel self)
{
    const heft_strip *strip = &block->strip;
    for (int row = 0; row < strip->rows; row++) {
        const float *a = block->scratch + row * row_floats(self.params);
        heft_sum_row totals = {{0}};
        if (self.params->bits == 4)
            multiply_whole_row(4, &self, a, totals);
        else
            multiply_whole_row(8, &self, a, totals);
        HEFT_SIMD(finish_row)(strip, row, totals);
    }
}

/* ---- Many rows ---- */

VEC_INLINE void expand_levels(int bits, const heft_level_panel *self, int64_t start, int64_t depth,
                              float *to)
{
    const int per_word = 32 / bits;
    for (int64_t k = 0; k < depth; k += per_word) {
        int64_t block = (start + k) / self->params->block_size;
        for (int64_t i = 0; i < self->width; i += VEC_WIDTH) {
            uvec word = (uvec)ivec_load(self->words + (start + k) / per_word * self->width + i);
            vec zeros = zeros_at(bits, self, block * self->width + i);
            vec scales = heft_load_scales(self, block * self->width + i);
            VEC_UNROLL
            for (int place = 0; place < per_word; place++) {
                vec levels = vec_from_ints((ivec)(word >> bits * place & ((1U << bits) - 1)));
                vec_store(to + (k + place) * self->width + i, (levels - zeros) * scales);
            }
        }
    }
}

/* It may write past `count` rows, to the end of their last word. */
static void expand(const heft_level_panel self, int64_t first, int64_t count, float *to)
{
    if (self.params->bits == 4)
        expand_levels(4, &self, first, count, to);
    else
        expand_levels(8, &self, first, count, to);
}

static void expand_block(const heft_block *block, int64_t first, int64_t count, float *to)
{
    expand(heft_level_panel_at(block), first, count, to);
}

static const void *next_packed(const heft_block *block)
{
    const heft_panel_place place = heft_next_panel(block);
    heft_block next = *block;
    next.column = place.column;
    const heft_level_panel panel = heft_level_panel_at(&next);
    return panel.words +
           place.start * panel.params->bits / 32 * heft_width_at(block->product, place.column);
}

static void multiply_many(const heft_block *block, const heft_level_panel levels)
{
    const heft_epilogue scaling =
        heft_epilogue_make(block->strip.epilogue->alpha, (heft_activation){0});
    heft_row_piece span = {0};
    heft_strip strip = block->strip;
    strip.format = &HEFT_SIMD(f32);
    strip.spans = &span;
    strip.b = block->scratch;
    strip.b_stride = levels.width;
    strip.fetch_c = false;
    for (; span.offset < block->depth; span.offset += SLICE_DEPTH) {
        span.length = heft_min(SLICE_DEPTH, block->depth - span.offset);
        strip.epilogue =
            span.offset + span.length < block->depth ? &scaling : block->strip.epilogue;
        expand(levels, span.offset, span.length, block->scratch);
        HEFT_SIMD(multiply_strip)(&strip);
        strip.bias = NULL;
        strip.residual = strip.c;
    }
}

/* ---- The entries ---- */

static void plan(heft_product *product)
{
    const int64_t block_size = product->b_block_size;
    int64_t staged_row = heft_ceil_div(product->tap_depth, block_size) * (block_size + 1);
    product->blocking.worker_floats =
        product->rows <= FEW_ROWS ? heft_round_up(product->rows * staged_row, TILE_MAX_COLUMNS)
                                  : SLICE_DEPTH * TILE_MAX_COLUMNS;
}

static void multiply(heft_block *block)
{
    const heft_level_panel levels = heft_level_panel_at(block);
    assert(block->depth == levels.params->columns && block->strip.span_count == 1);
    if (block->product->rows <= FEW_ROWS)
        multiply_few(block, levels);
    else
        multiply_many(block, levels);
}

#define FIELDS                                                                                     \
    .panel_vectors = TILE_MAX_VECTORS, .least_block_rows = BLOCK_ROWS, .expanding_cost = 3,        \
    .expand_block = expand_block, .next_packed = next_packed,                                      \
    .pass_depth = HEFT_SIMD(whole_depth), .plan = plan, .stage = stage, .multiply = multiply

const heft_format HEFT_SIMD(q4) = {FIELDS, .step_bytes = 0.5};
const heft_format HEFT_SIMD(q8) = {FIELDS, .step_bytes = 1};
