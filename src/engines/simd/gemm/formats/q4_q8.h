/* The formats q4 and q8: weights in blocks of levels along the depth, each block with a scale and a
 * zero point. A is floats, which the `rounded` forms of these round to bytes, a block at a time.
 * The levels, the scales and the zero points are three packings, each laid out as f32 panels are.
 * The elements of the first are the model's own words of 32 bits. */
#ifndef HEFT_ENGINES_SIMD_GEMM_FORMATS_Q4_Q8_H
#define HEFT_ENGINES_SIMD_GEMM_FORMATS_Q4_Q8_H

#include "engines/simd/gemm/formats/bf16.h"
#include "engines/simd/gemm/product.h"
#include "ops/quantized/matmul_nbits.h"

enum {
    LEVELS_AHEAD = 2048 /* words, by which a lone row fetches ahead */
};

/* A product's `details`. Its B is the levels. */
typedef struct heft_block_weights {
    const heft_block_params *params;
    const float *scales;
    int scale_format;     /* the id of f32, or of a format that holds it in 16 bits */
    const float *zeros;   /* NULL if each is the middle level */
    int64_t first_column; /* of the packings, at which the product's B starts */
} heft_block_weights;

static inline int64_t heft_words_in_block(const heft_block_params *params)
{
    return params->block_size * params->bits / 32;
}

/* One panel of each of the packings. */
typedef struct heft_level_panel {
    const heft_block_params *params;
    int64_t width;
    const int32_t *words;
    const float *scales;
    int scale_format;
    const float *zeros;
} heft_level_panel;

static inline heft_level_panel heft_level_panel_at(const heft_block *block)
{
    const heft_block_weights *weights = block->operands->details;
    const int64_t blocks = weights->params->blocks;
    const int64_t column = weights->first_column + block->column;
    const int64_t scale_words = weights->scale_format == FORMAT_F32 ? blocks : (blocks + 1) / 2;
    return (heft_level_panel){
        .params = weights->params,
        .width = heft_round_up(block->strip.columns, VEC_WIDTH),
        .words = (const int32_t *)block->b + column * blocks * heft_words_in_block(weights->params),
        .scales = weights->scales + column * scale_words,
        .scale_format = weights->scale_format,
        .zeros = heft_addend_at(weights->zeros, column * blocks),
    };
}

/* A lone row has just been written, often by another core, and its weights are in memory. Asking
 * for both at once overlaps the waits with each other, and with staging. */
static inline void heft_fetch_for_staging(const heft_block *block)
{
    if (block->product->rows > 1)
        return;
    const heft_level_panel panel = heft_level_panel_at(block);
    const int64_t line = VEC_LINE_BYTES / sizeof(float);
    for (int64_t i = 0; i < block->depth; i += line)
        vec_prefetch(block->strip.a + i);
    for (int64_t i = 0; i < LEVELS_AHEAD / 4; i += line)
        vec_prefetch_l2(panel.scales + i);
    for (int64_t i = 0; i < LEVELS_AHEAD; i += line)
        vec_prefetch_l2(panel.words + i);
}

/* `offset` counts scales. */
VEC_INLINE vec heft_load_scales(const heft_level_panel *panel, int64_t offset)
{
    const float *from = panel->scales + (panel->scale_format == FORMAT_F32 ? offset : offset / 2);
    vec_prefetch(from + LEVELS_AHEAD / 4);
    if (panel->scale_format == FORMAT_F32_AS_BF16)
        return vec_load_bfloats(from);
    return panel->scale_format == FORMAT_F32 ? vec_load(from)
                                             : vec_load_half((const uint16_t *)from);
}

#endif
