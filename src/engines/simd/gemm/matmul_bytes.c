/* heft.ByteMatMul, both of whose operands change from run to run. So each task packs the panels of
 * B that it needs. A is made unsigned and B signed, and the zero points are taken off afterwards:
 *
 *     (A - a) (B - b) = A B - a columns(B) - b (rows(A) - depth a)
 *
 * Where dots of bytes would saturate, the same numbers are multiplied as shorts. */
#include "engines/simd/elementwise/levels.h"
#include "engines/simd/gemm/formats/i8_i16_tile.h"
#include "engines/simd/gemm/matmul.h"
#include "ops/quantized/integer_product.h"

typedef struct job {
    const heft_array *a;
    const heft_array *b;
    int64_t depth;
    uint32_t a_zero; /* of the unsigned A, and of the signed B */
    uint32_t b_zero;
} job;

/* A worker's scratch. */
typedef struct workspace {
    int32_t *panel;
    int32_t *offsets;
    int32_t *row_sums;
    int32_t *rows;
    int64_t words;
} workspace;

static heft_dot_kind dot_kind(void)
{
    return HEFT_SIMD(dots_saturate)(DOT_BYTES) ? DOT_SHORTS : DOT_BYTES;
}

static int per_word(heft_dot_kind kind)
{
    return (int)sizeof(int32_t) / heft_dot_element_size(kind);
}

/* With room for the last vector that staging writes. */
static int64_t row_words(const heft_product *product)
{
    return heft_round_up(product->tap_depth, VEC_WIDTH);
}

static void plan(heft_product *product)
{
    const int64_t rows = product->blocking.block_rows;
    int64_t words = row_words(product) * (TILE_MAX_COLUMNS + 1 + rows) + rows;
    product->blocking.worker_floats = heft_round_up(words, TILE_MAX_COLUMNS);
}

static workspace workspace_of(const heft_block *block)
{
    workspace self = {(int32_t *)block->scratch, .words = row_words(block->product)};
    self.offsets = self.panel + self.words * TILE_MAX_COLUMNS;
    self.rows = self.offsets + self.words;
    self.row_sums = self.rows + self.words * block->product->blocking.block_rows;
    return self;
}

/* Returns the row's sum. What follows the depth meets zeros in B. */
static int32_t stage_row(const job *self, const uint8_t *from, uint8_t *to)
{
    const bool as_bytes = dot_kind() == DOT_BYTES;
    const int32_t flip = heft_sign_flip(self->a->type);
    const int64_t depth = self->depth;
    uvec sums = {0};
    for (int64_t k = 0; k < depth; k += VEC_WIDTH) {
        ivec levels = ivec_load_bytes(from + k, depth - k) ^ flip;
        sums += (uvec)levels;
        if (as_bytes)
            ivec_store_bytes(to + k, levels, VEC_WIDTH);
        else
            store_shorts(to + 2 * k, ivec_to_shorts(levels), VEC_WIDTH);
    }
    uint32_t sum = (uint32_t)(depth - heft_round_up(depth, VEC_WIDTH)) * (uint32_t)flip;
    for (int i = 0; i < VEC_WIDTH; i++)
        sum += sums[i];
    return (int32_t)sum;
}

static void stage(const heft_block *block)
{
    const job *self = block->operands->details;
    const heft_strip *strip = &block->strip;
    const workspace work = workspace_of(block);
    const uint8_t *a =
        heft_array_at(self->a, HEFT_SIMD(batch_offsets)(block->product, block->batch).a);
    for (int32_t i = 0; i < block->depth; i++)
        work.offsets[i] = i * (int32_t)sizeof(int32_t);
    for (int row = 0; row < strip->rows; row++)
        work.row_sums[row] =
            stage_row(self, a + heft_seek_row(strip->map, strip->first_row + row).offset,
                      (uint8_t *)(work.rows + row * work.words));
}

/* Packs a word of each column, from `count` rows, and adds them to the columns' sums. */
VEC_INLINE void pack_words(heft_dot_kind kind, const uint8_t *from, int64_t stride, int count,
                           int columns, int32_t flip, int32_t *to, int32_t *sums)
{
    const int bits = 8 * heft_dot_element_size(kind);
    for (int i = 0; i < columns; i += VEC_WIDTH) {
        uvec word = {0};
        uvec sum = (uvec)ivec_load(sums + i);
        VEC_UNROLL
        for (int k = 0; k < 32 / bits; k++) {
            if (k >= count)
                break;
            uvec levels = (uvec)(ivec_load_bytes(from + k * stride + i, columns - i) ^ flip) - 128;
            word |= (levels & ((1U << bits) - 1)) << (k * bits);
            sum += levels;
        }
        vec_prefetch(from + i + TILE_MAX_COLUMNS);
        ivec_store(to + i, (ivec)word);
        ivec_store(sums + i, (ivec)sum);
    }
}

static void pack_panel(const heft_block *block, int32_t *to, int32_t *sums)
{
    const job *self = block->operands->details;
    const heft_product *product = block->product;
    const int64_t stride = product->b_depth_stride;
    const int64_t start = HEFT_SIMD(batch_offsets)(product, block->batch).b + block->column;
    const uint8_t *b = heft_array_at(self->b, start);
    const int32_t flip = heft_sign_flip(self->b->type);
    const int columns = block->strip.columns;
    const heft_dot_kind kind = dot_kind();
    for (int64_t k = 0; k < self->depth; k += per_word(kind)) {
        const int count = (int)heft_min(self->depth - k, per_word(kind));
        if (kind == DOT_BYTES)
            pack_words(DOT_BYTES, b + k * stride, stride, count, columns, flip, to, sums);
        else
            pack_words(DOT_SHORTS, b + k * stride, stride, count, columns, flip, to, sums);
        to += heft_round_up(columns, VEC_WIDTH);
    }
}

static void store_row(const int32_t *sums, uint32_t addend, int columns, float *to)
{
    for (int i = 0; i < columns; i += VEC_WIDTH)
        vec_store_up_to(to + i, (vec)((uvec)ivec_load(sums + i) + addend), columns - i);
}

static void multiply(heft_block *block)
{
    const job *self = block->operands->details;
    const heft_strip *strip = &block->strip;
    const workspace work = workspace_of(block);
    const heft_dot_kind kind = dot_kind();
    const int vectors = (int)heft_ceil_div(strip->columns, VEC_WIDTH);
    _Alignas(vec) int32_t start[TILE_MAX_COLUMNS] = {0};
    _Alignas(vec) int32_t sums[DOT_TILE_ROWS * TILE_MAX_COLUMNS];
    pack_panel(block, work.panel, start);
    const uint32_t factor = (uint32_t)HEFT_SIMD(dot_shift)(kind) - self->a_zero;
    for (int i = 0; i < TILE_MAX_COLUMNS; i += VEC_WIDTH)
        ivec_store(start + i, (ivec)((uvec)ivec_load(start + i) * factor));

    heft_dot_tile tile = {.offsets = work.offsets,
                          .words = block->depth,
                          .b = work.panel,
                          .start = start,
                          .sums = sums,
                          .fetch = (const char *)sums};
    const uint32_t zeros = (uint32_t)self->depth * self->a_zero;
    for (int first = 0; first < strip->rows; first += DOT_TILE_ROWS) {
        const int rows = (int)heft_min(strip->rows - first, DOT_TILE_ROWS);
        for (int r = 0; r < DOT_TILE_ROWS; r++)
            tile.a[r] = (const uint8_t *)(work.rows + (first + (r < rows ? r : 0)) * work.words);
        HEFT_SIMD(dot_function)(kind, rows, vectors)(&tile);
        for (int r = 0; r < rows; r++)
            store_row(sums + r * TILE_MAX_COLUMNS,
                      self->b_zero * (zeros - (uint32_t)work.row_sums[first + r]), strip->columns,
                      strip->c + (first + r) * strip->c_stride);
    }
}

static double step_cost(void)
{
    return HEFT_SIMD(dot_cost)(dot_kind());
}

static const heft_format unpacked_bytes = {
    .panel_vectors = TILE_MAX_VECTORS,
    .least_block_rows = 256,
    .step_bytes = sizeof(int32_t),
    .expanding_cost = 12,
    .step_cost = step_cost,
    .pass_depth = HEFT_SIMD(whole_depth),
    .plan = plan,
    .stage = stage,
    .multiply = multiply,
};

/* ---- The entry ---- */

/* Returns the words of scratch that the product needs. */
static int64_t describe(const heft_site *site, heft_product *product)
{
    *product = HEFT_SIMD(describe_matmul)(site->call.inputs[0], site->call.inputs[1]);
    product->format = &unpacked_bytes;
    product->tap_depth = heft_ceil_div(product->tap_depth, per_word(dot_kind()));
    return HEFT_SIMD(block_product)(product, site);
}

static const char *rejects(const heft_site *site)
{
    const heft_array *a = site->call.inputs[0];
    const int64_t depth = a->dims[a->rank - 1];
    return depth > 0 && depth < INT32_MAX / 4 ? NULL : "the depth is nothing, or too great";
}

static heft_layout input_layout(const heft_site *site, int input)
{
    (void)site;
    return input <= HEFT_INTEGER_W ? HEFT_ROWS : HEFT_PLAIN;
}

static double estimate(const heft_site *site)
{
    heft_product product;
    describe(site, &product);
    return HEFT_SIMD(estimate_product)(&product);
}

static heft_status bind(heft_site *site)
{
    site->scratch_bytes = (size_t)describe(site, site->state) * sizeof(int32_t);
    return HEFT_OK;
}

static uint32_t unsigned_zero(const heft_call *call, int levels, int zero)
{
    return (uint32_t)((int32_t)heft_scalar_input(call, zero, 0) +
                      heft_sign_flip(call->inputs[levels]->type));
}

static heft_status run(const heft_site *site)
{
    const heft_call *call = &site->call;
    const heft_array *a = call->inputs[HEFT_INTEGER_X];
    const job self = {a, call->inputs[HEFT_INTEGER_W], a->dims[a->rank - 1],
                      unsigned_zero(call, HEFT_INTEGER_X, HEFT_INTEGER_X_ZERO),
                      unsigned_zero(call, HEFT_INTEGER_W, HEFT_INTEGER_W_ZERO) - 128};
    const heft_operands operands = {
        .c = call->outputs[0]->data, .scratch = site->scratch, .details = &self};
    HEFT_SIMD(run_product)(site->state, &operands, site->share);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(matmul_bytes) = {
    .engine = "simd",
    .name = "matmul_bytes",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("heft.ByteMatMul"), .input = HEFT_BYTE_TYPES}),
    .rejects = rejects,
    .input_layout = input_layout,
    .estimate = estimate,
    .state_size = sizeof(heft_product),
    .bind = bind,
    .run = run,
};
