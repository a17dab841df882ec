#include "engines/simd/gemm/formats/bf16.h"

#include <assert.h>

#include "base/system/cpu.h"
#include "engines/simd/gemm/float_tile.h"

void HEFT_SIMD(round_rows)(heft_rounding rounding)
{
    const int64_t length = rounding.length;
    for (int64_t row = 0; row < rounding.rows; row++) {
        const float *from = rounding.from + row * rounding.from_stride;
        uint16_t *to = (uint16_t *)rounding.to + 2 * row * rounding.to_stride;
        int64_t i = 0;
        for (; i + VEC_WIDTH <= length; i += VEC_WIDTH)
            store_shorts(to + i, vec_to_bfloats(vec_load(from + i)), VEC_WIDTH);
        if (i < length)
            store_shorts(to + i, vec_to_bfloats(vec_load_up_to(from + i, length - i)), length - i);
    }
}

void HEFT_SIMD(pair_rows)(heft_rounding rounding)
{
    const int64_t length = rounding.length;
    for (int64_t row = 0; row < rounding.rows; row += 2) {
        const float *from = rounding.from + row * rounding.from_stride;
        float *to = (float *)rounding.to + row / 2 * rounding.to_stride;
        for (int64_t i = 0; i < length; i += VEC_WIDTH) {
            vec second = vec_zero();
            if (row + 1 < rounding.rows)
                second = vec_load_up_to(from + rounding.from_stride + i, length - i);
            vec_store(to + i, vec_pair_up(vec_load_up_to(from + i, length - i), second));
        }
    }
}

const char *HEFT_SIMD(bfloats_reject)(const heft_site *site)
{
#ifdef HEFT_VEC_AVX512
    if (!heft_cpu_has_bfloat_dots())
        return "the processor has no bf16";
#endif
    return site->precision == HEFT_PRECISION_BF16 ? NULL : "bf16 is not allowed";
}

/* ---- The format ---- */

/* Each line of taps is padded to whole words. */
static int64_t column_words(const heft_matrix_stack *stack)
{
    return stack->taps[0] * heft_places(true, stack->taps[1] * stack->first.depth);
}

static void pack(const heft_matrix_stack *stack, heft_matrix columns, heft_panel to)
{
    float rows[PANEL_CHUNK * TILE_MAX_COLUMNS];
    const int64_t line_depth = stack->taps[1] * columns.depth;
    for (int64_t line = 0; line < stack->taps[0]; line++) {
        for (int64_t done = 0; done < line_depth; done += PANEL_CHUNK) {
            int64_t count = heft_min(line_depth - done, PANEL_CHUNK);
            HEFT_SIMD(pack_rows)(stack, columns, line * line_depth + done, count, rows);
            HEFT_SIMD(pair_rows)
            ((heft_rounding){rows, to.width, to.data, to.width, count, to.width});
            to.data += heft_places(true, count) * to.width;
        }
    }
}

/* Staged rows are an odd number of vectors apart, so that they share no set of the cache. */
static int64_t staged_stride(const heft_blocking *blocking)
{
    return heft_round_up(blocking->pass_depth, 2 * VEC_WIDTH) + VEC_WIDTH;
}

static bool copies_rows(const heft_product *product)
{
    return product->rounds_a;
}

static void plan(heft_product *product)
{
    heft_blocking *blocking = &product->blocking;
    assert(!product->rounds_a || product->taps[0] * product->taps[1] == 1);
    if (product->rounds_a)
        blocking->worker_floats = blocking->block_rows * staged_stride(blocking);
}

static void stage(const heft_block *block)
{
    const heft_strip *strip = &block->strip;
    const int64_t stride = staged_stride(&block->product->blocking);
    for (int64_t done = 0; block->product->rounds_a && done < strip->rows;) {
        heft_row_cursor at = heft_seek_row(strip->map, strip->first_row + done);
        heft_rounding line = {
            .from = strip->a + at.offset + 2 * block->start,
            .from_stride = strip->map->row_stride,
            .to = block->scratch + done * stride,
            .to_stride = stride,
            .rows = heft_min(strip->rows - done, strip->map->line_rows - at.row),
            .length = 2 * block->depth,
        };
        HEFT_SIMD(round_rows)(line);
        done += line.rows;
    }
}

static void multiply(heft_block *block)
{
    const heft_row_map staged_map =
        heft_evenly_spaced_rows(staged_stride(&block->product->blocking));
    const heft_row_piece staged_span = {0, block->depth};
    heft_strip strip = block->strip;
    if (block->product->rounds_a) {
        strip.a = block->scratch;
        strip.map = &staged_map;
        strip.first_row = 0;
        strip.spans = &staged_span;
    }
    if (block->depth > 0)
        heft_use_packed_panel(block, heft_product_depth(block->product), &strip);
    HEFT_SIMD(multiply_strip)(&strip);
}

TILE_SHAPES(TILE_DEFINE, STEP_BF16, READ_IN_PLACE)

static const heft_tile_table tiles = {{TILE_SHAPES(TILE_ENTRY, STEP_BF16, READ_IN_PLACE)}};

const heft_format HEFT_SIMD(bf16) = {
    .panel_vectors = TILE_MAX_VECTORS,
    .step_bytes = 2 * sizeof(uint16_t),
    .id = FORMAT_BF16,
    .column_words = column_words,
    .pack = pack,
    .copies_rows = copies_rows,
    .plan = plan,
    .stage = stage,
    .multiply = multiply,
    .tiles = &tiles,
};
