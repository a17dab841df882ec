/* float32 weights that are exactly float16 or bfloat16 numbers, as those from a 16-bit checkpoint
 * are. A panel is laid out as for f32, with 16 bits for each number. Nothing is rounded.
 *
 * With few rows the speed of memory is the limit, and the tiles widen B in registers. With many,
 * each panel is expanded once into the scratch, for the tiles of f32 or the paired ones. */
#include "engines/simd/gemm/formats/f16.h"

#include "engines/simd/gemm/float_tile.h"
#include "engines/simd/gemm/formats/f32.h"

enum {
    FEW_ROWS = 40
};

/* ---- Packing ---- */

VEC_INLINE void store_narrowed(step_kind kind, float *to, vec v)
{
    if (kind == STEP_WIDEN_F16)
        vec_store_half((uint16_t *)to, v);
    else
        store_shorts(to, ivec_to_shorts((ivec)((uvec)v >> 16)), VEC_WIDTH);
}

/* The bits that narrowing and widening would change. */
VEC_INLINE uvec lost_bits(step_kind kind, vec v)
{
    uint16_t narrowed[VEC_WIDTH];
    if (kind == STEP_WIDEN_BF16)
        return (uvec)v & UINT16_MAX;
    vec_store_half(narrowed, v);
    return (uvec)v ^ (uvec)vec_load_half(narrowed);
}

unsigned HEFT_SIMD(fitting_halves)(const float *numbers, int64_t count)
{
    uvec lost_as_f16 = {0};
    uvec lost_as_bf16 = {0};
    for (int64_t i = 0; i < count; i += VEC_WIDTH) {
#ifdef VEC_EMULATES_HALF
        lost_as_f16 |= 1;
#else
        lost_as_f16 |= lost_bits(STEP_WIDEN_F16, vec_load(numbers + i));
#endif
        lost_as_bf16 |= lost_bits(STEP_WIDEN_BF16, vec_load(numbers + i));
    }
    return (uvec_is_zero(lost_as_f16) ? FITS_F16 : 0U) |
           (uvec_is_zero(lost_as_bf16) ? FITS_BF16 : 0U);
}

static int64_t words_for(int64_t depth)
{
    return heft_ceil_div(depth, 2);
}

static int64_t column_words(const heft_matrix_stack *stack)
{
    return words_for(heft_stack_depth(stack));
}

VEC_INLINE void pack(step_kind kind, const heft_matrix_stack *stack, heft_matrix columns,
                     heft_panel to)
{
    float rows[PANEL_CHUNK * TILE_MAX_COLUMNS];
    for (int64_t first = 0; first < to.depth; first += PANEL_CHUNK) {
        int64_t count = heft_min(to.depth - first, PANEL_CHUNK);
        HEFT_SIMD(pack_rows)(stack, columns, first, count, rows);
        for (int64_t i = 0; i < count * to.width; i += VEC_WIDTH)
            store_narrowed(kind, to.data + (first * to.width + i) / 2, vec_load(rows + i));
    }
    if (to.depth % 2 != 0)
        memset(to.data + to.depth * to.width / 2, 0, (size_t)to.width * sizeof(uint16_t));
}

VEC_INLINE void expand(step_kind kind, const heft_panel *from, int64_t first, int64_t count,
                       float *to)
{
    const float *halves = from->data + first * from->width / 2;
    const float *end = to + count * from->width;
    for (; to != end; to += VEC_WIDTH, halves += VEC_WIDTH / 2)
        vec_store(to, load_b(kind, halves));
}

/* ---- Running ---- */

static int64_t panel_floats(const heft_blocking *blocking)
{
    return blocking->pass_depth * blocking->panel_width;
}

/* The scratch ends with the expanded panel. */
static void plan(heft_product *product)
{
    HEFT_SIMD(plan_f32)(product);
    product->blocking.worker_floats += panel_floats(&product->blocking);
}

static heft_panel panel_of(const heft_block *block)
{
    return heft_block_panel(block, words_for(heft_product_depth(block->product)));
}

static void expand_block(const heft_block *block, int64_t first, int64_t count, float *to)
{
    const heft_panel panel = panel_of(block);
    block->product->format->expand(&panel, first, count, to);
}

static const void *next_packed(const heft_block *block)
{
    const heft_product *product = block->product;
    const heft_panel_place next = heft_next_panel(block);
    return block->b + next.column * words_for(heft_product_depth(product)) +
           next.start * heft_width_at(product, next.column) / 2;
}

static void multiply(heft_block *block)
{
    const heft_product *product = block->product;
    const heft_blocking *blocking = &product->blocking;
    const heft_panel panel = panel_of(block);
    heft_strip *strip = &block->strip;
    strip->next_b = next_packed(block);
    strip->waits_for_b = heft_waits_for_b(product->rows);
    if (product->rows <= FEW_ROWS && panel.width == TILE_MAX_COLUMNS) {
        strip->format = product->format;
        strip->reading = blocking->reading;
        strip->b_stride = panel.width / 2;
        strip->b = panel.data + block->start * strip->b_stride;
        HEFT_SIMD(multiply_strip)(strip);
        return;
    }
    float *expanded = block->scratch + blocking->worker_floats - panel_floats(blocking);
    product->format->expand(&panel, block->start, block->depth, expanded);
    strip->b = expanded;
    strip->b_stride = panel.width;
    HEFT_SIMD(multiply_f32_panel)(block);
}

/* ---- The entries ---- */

#define TILES(X, kind) TILE_WIDEST(X, kind, READ_IN_PLACE) TILE_WIDEST(X, kind, READ_B_IN_STREAMS)

#define DEFINE_FORMAT(name, kind, format_id)                                                       \
    TILES(TILE_DEFINE, kind)                                                                       \
    static const heft_tile_table name##_tiles = {{TILES(TILE_ENTRY, kind)}};                       \
    static void pack_##name(const heft_matrix_stack *stack, heft_matrix columns, heft_panel to)    \
    {                                                                                              \
        pack(kind, stack, columns, to);                                                            \
    }                                                                                              \
    static void expand_##name(const heft_panel *from, int64_t first, int64_t count, float *to)     \
    {                                                                                              \
        expand(kind, from, first, count, to);                                                      \
    }                                                                                              \
    const heft_format HEFT_SIMD(name) = {                                                          \
        .panel_vectors = TILE_MAX_VECTORS,                                                         \
        .step_bytes = sizeof(uint16_t),                                                            \
        .id = (format_id),                                                                         \
        .column_words = column_words,                                                              \
        .pack = pack_##name,                                                                       \
        .expand = expand_##name,                                                                   \
        .expand_block = expand_block,                                                              \
        .next_packed = next_packed,                                                                \
        .plan = plan,                                                                              \
        .multiply = multiply,                                                                      \
        .tiles = &name##_tiles,                                                                    \
    };

DEFINE_FORMAT(f32_as_f16, STEP_WIDEN_F16, FORMAT_F32_AS_F16)
DEFINE_FORMAT(f32_as_bf16, STEP_WIDEN_BF16, FORMAT_F32_AS_BF16)
