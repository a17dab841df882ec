/* float32. A panel holds its rows one after another. */
#include "engines/simd/gemm/formats/f32.h"

#include "engines/simd/gemm/float_tile.h"
#include "engines/simd/gemm/typed_lanes.h"

enum {
    DEPTH_CHUNK = 32,      /* rows whose taps are packed together, while they are in cache */
    FEW_ROWS = 16,         /* packing a B that is not constant repays its cost for more than this */
    LEAST_PACKED_USES = 3, /* panels that a thread must multiply a block of A by, to repay a copy */
    LEAST_PACKED_DEPTH = 128,
    LEAST_PACKED_ROWS = 48
};

/* ---- Packing ---- */

static void pack(const heft_matrix_stack *stack, heft_matrix columns, heft_panel to)
{
    for (int64_t k = 0; k < columns.depth; k += DEPTH_CHUNK) {
        heft_matrix chunk = heft_submatrix(columns, k, DEPTH_CHUNK, 0, to.width);
        for (int64_t tap = 0; tap < stack->taps[0] * stack->taps[1]; tap++) {
            heft_matrix from = heft_stack_tap(stack, chunk, tap);
            HEFT_SIMD(pack_panel)(&from, to.data + (tap * columns.depth + k) * to.width);
        }
    }
}

static void expand(const heft_panel *from, int64_t first, int64_t count, float *to)
{
    memcpy(to, from->data + first * from->width, (size_t)(count * from->width) * sizeof(float));
}

/* ---- Blocking ---- */

static bool has_one_span(const heft_product *product)
{
    return product->taps[0] * product->taps[1] == 1;
}

bool HEFT_SIMD(f32_copies_rows)(const heft_product *product)
{
    const heft_blocking *blocking = &product->blocking;
    return product->may_pack_a && product->b_packed && has_one_span(product) &&
           product->tap_depth % TILE_QUAD == 0 && blocking->pass_depth >= LEAST_PACKED_DEPTH &&
           blocking->panel_width == TILE_MAX_COLUMNS;
}

static bool repays_packing_a(const heft_product *product)
{
    const heft_blocking *blocking = &product->blocking;
    int64_t panels = heft_ceil_div(product->columns, blocking->panel_width);
    int64_t blocks = heft_product_batches(product) * blocking->row_blocks;
    int64_t uses = heft_min(panels, panels * blocks / blocking->threads);
    return uses >= LEAST_PACKED_USES && blocking->block_rows >= LEAST_PACKED_ROWS;
}

/* This decides the order of summing, so it must not look at the threads. */
static bool streams_b(const heft_product *product)
{
    /* With narrow vectors, several rows wait for arithmetic and not for memory. */
    int most_rows = VEC_WIDTH >= 16 ? heft_tile_rows(TILE_MAX_VECTORS) : 1;
    return product->b_packed && has_one_span(product) && product->rows <= most_rows &&
           heft_is_large_b(product->tap_depth, product->columns);
}

void HEFT_SIMD(plan_f32)(heft_product *product)
{
    heft_blocking *blocking = &product->blocking;
    if (!product->b_packed) {
        blocking->worker_floats = blocking->pass_depth * blocking->panel_width;
    } else if (streams_b(product)) {
        blocking->reading = READ_B_IN_STREAMS;
    } else if (HEFT_SIMD(f32_copies_rows)(product) && repays_packing_a(product)) {
        blocking->reading = READ_AND_PACK_A;
        blocking->worker_floats =
            heft_round_up(blocking->block_rows * blocking->pass_depth, TILE_MAX_COLUMNS);
    }
}

/* ---- Running ---- */

static void use_unpacked_panel(const heft_block *block, heft_strip *strip)
{
    const heft_product *product = block->product;
    heft_matrix b = {
        .data = (const char *)block->b,
        .depth = heft_product_depth(product),
        .columns = product->columns,
        .depth_stride = product->b_depth_stride,
        .column_stride = product->b_column_stride,
        .has_pairs = heft_element_words(product->type) == 2,
    };
    b = heft_submatrix(b, block->start, block->depth, block->column, strip->columns);
    if (strip->rows <= FEW_ROWS && b.column_stride == 1 && b.columns % VEC_WIDTH == 0) {
        strip->b = (const float *)b.data;
        strip->b_stride = b.depth_stride;
        return;
    }
    HEFT_SIMD(pack_panel)(&b, block->scratch);
    strip->b = block->scratch;
    strip->b_stride = heft_round_up(b.columns, VEC_WIDTH);
}

/* The tiles stage A themselves, as they multiply it by the first of the widest panels. */
void HEFT_SIMD(multiply_f32_panel)(heft_block *block)
{
    heft_strip *strip = &block->strip;
    strip->format = &HEFT_SIMD(f32);
    strip->reading = block->is_staged ? READ_PACKED_A : block->product->blocking.reading;
    strip->packed_a = block->scratch;
    HEFT_SIMD(multiply_strip)(strip);
    if (strip->reading == READ_AND_PACK_A && strip->b_stride == TILE_MAX_COLUMNS)
        block->is_staged = true;
}

void HEFT_SIMD(find_f32_panel)(heft_block *block)
{
    if (block->depth > 0 && block->product->b_packed)
        heft_use_packed_panel(block, heft_product_depth(block->product), &block->strip);
    else if (block->depth > 0)
        use_unpacked_panel(block, &block->strip);
}

static void multiply(heft_block *block)
{
    HEFT_SIMD(find_f32_panel)(block);
    HEFT_SIMD(multiply_f32_panel)(block);
}

/* The other readings are compiled only for the shapes that do nearly all of their work. */
#define TILES(X)                                                                                   \
    TILE_SHAPES(X, STEP_F32, READ_IN_PLACE)                                                        \
    TILE_WIDEST(X, STEP_F32, READ_B_IN_STREAMS)                                                    \
    X(STEP_F32, READ_AND_PACK_A, 5, TILE_MAX_VECTORS)                                              \
    X(STEP_F32, READ_AND_PACK_A, 6, TILE_MAX_VECTORS)                                              \
    X(STEP_F32, READ_PACKED_A, 5, TILE_MAX_VECTORS)                                                \
    X(STEP_F32, READ_PACKED_A, 6, TILE_MAX_VECTORS)
TILES(TILE_DEFINE)

static const heft_tile_table tiles = {{TILES(TILE_ENTRY)}};

const heft_format HEFT_SIMD(f32) = {
    .panel_vectors = TILE_MAX_VECTORS,
    .step_bytes = sizeof(float),
    .id = FORMAT_F32,
    .column_words = heft_stack_depth,
    .pack = pack,
    .expand = expand,
    .copies_rows = HEFT_SIMD(f32_copies_rows),
    .plan = HEFT_SIMD(plan_f32),
    .multiply = multiply,
    .tiles = &tiles,
};
