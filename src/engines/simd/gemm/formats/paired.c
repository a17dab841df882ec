/* The format of float32 weights that are packed for paired products. */
#include <float.h>

#include "engines/simd/gemm/formats/paired_columns.h"

#if HEFT_HAS_PAIRED_PRODUCTS

enum {
    LEAST_ROWS = 25 /* with fewer, a product waits for B and not for arithmetic */
};

/* ---- The sizes of the rows ---- */

static bool scale_sample(const heft_matrix_stack *stack, heft_matrix sample,
                         heft_column_scales *scales)
{
    const int64_t depth = heft_stack_depth(stack);
    heft_column_sizes sizes[TILE_MAX_VECTORS] = {{{0}}};
    float rows[PANEL_CHUNK * TILE_MAX_COLUMNS];
    for (int64_t first = 0; first < depth; first += PANEL_CHUNK) {
        const int64_t count = heft_min(depth - first, PANEL_CHUNK);
        HEFT_SIMD(pack_rows)(stack, sample, first, count, rows);
        for (int64_t i = 0; i < count * TILE_MAX_VECTORS; i++)
            heft_add_weights(&sizes[i % TILE_MAX_VECTORS], vec_load(rows + i * VEC_WIDTH));
    }
    bool suit = true;
    for (int v = 0; v < TILE_MAX_VECTORS; v++) {
        scales[v] = heft_choose_scales(sizes[v], depth);
        suit &= scales[v].suit;
    }
    return suit;
}

bool HEFT_SIMD(size_paired_rows)(const heft_matrix_stack *stack, float *row_sizes)
{
    _Static_assert((int)PAIRED_LEAST_COLUMNS >= (int)TILE_MAX_COLUMNS,
                   "the sample has all its columns");
    const int64_t depth = heft_stack_depth(stack);
    const heft_matrix sample =
        heft_submatrix(stack->first, 0, stack->first.depth, 0, TILE_MAX_COLUMNS);
    heft_column_scales scales[TILE_MAX_VECTORS];
    if (!scale_sample(stack, sample, scales))
        return false;

    heft_column_flaws flaws[TILE_MAX_VECTORS] = {{{0}}};
    float rows[PANEL_CHUNK * TILE_MAX_COLUMNS];
    for (int64_t k = 0; k < depth; k++) {
        if (k % PANEL_CHUNK == 0)
            HEFT_SIMD(pack_rows)(stack, sample, k, heft_min(depth - k, PANEL_CHUNK), rows);
        const float *row = rows + k % PANEL_CHUNK * TILE_MAX_COLUMNS;
        vec squares = vec_zero();
        for (int64_t v = 0; v < TILE_MAX_VECTORS; v++) {
            const vec scaled = vec_load(row + v * VEC_WIDTH) * scales[v].scales;
            squares = vec_fma(scaled, scaled, squares);
        }
        row_sizes[k] = heft_row_size(vec_reduce_sum(squares));
        for (int64_t v = 0; v < TILE_MAX_VECTORS; v++)
            heft_scale_weights(vec_load(row + v * VEC_WIDTH), &scales[v], row_sizes[k], &flaws[v]);
    }
    bool suit = true;
    for (int v = 0; v < TILE_MAX_VECTORS; v++)
        suit &= heft_columns_suit(&scales[v], flaws[v], depth / PAIRED_ZEROS_ONE_IN);
    return suit;
}

/* ---- Packing ---- */

/* False unless the columns suit, and scaling them loses nothing. */
static bool judge_columns(const float *weights, const heft_panel *panel, const float *row_sizes,
                          heft_column_scales *scales)
{
    heft_column_sizes sizes = {{0}};
    for (int64_t k = 0; k < panel->depth; k++)
        heft_add_weights(&sizes, vec_load(weights + k * panel->width));
    *scales = heft_choose_scales(sizes, panel->depth);
    heft_column_flaws flaws = {{0}};
    for (int64_t k = 0; k < panel->depth; k++) {
        const vec given = vec_load(weights + k * panel->width);
        const vec scaled = heft_scale_weights(given, scales, row_sizes[k], &flaws);
        /* The tiles flush what is denormal, though packing does not. */
        flaws.lost |= (vec_abs(scaled) < FLT_MIN) & (vec_abs(given) >= FLT_MIN);
    }
    return heft_columns_suit(scales, flaws, panel->depth / PAIRED_ZEROS_ONE_IN);
}

/* Half of the sum that the pairs of these steps add besides their products. */
static vec half_correction(const float *weights, int64_t stride, int64_t steps)
{
    vec sum = vec_zero();
    for (int64_t k = 0; k + PAIRED_ROUND <= steps; k += PAIRED_ROUND)
        sum += heft_round_correction(weights + k * stride, stride);
    return sum / 2;
}

static void pack(const heft_matrix_stack *stack, heft_matrix columns, heft_panel to)
{
    HEFT_SIMD(f32).pack(stack, columns, to);
    heft_column_scales scales[PAIRED_VECTORS];
    bool suits = to.width == PAIRED_COLUMNS;
    for (int64_t i = 0; suits && i < to.width; i += VEC_WIDTH)
        suits = judge_columns(to.data + i, &to, stack->details, &scales[i / VEC_WIDTH]);

    const int64_t pass_depth = heft_paired_pass_depth(to.depth);
    for (int64_t i = 0; i < to.width; i += VEC_WIDTH) {
        float *weights = to.data + i;
        float *after = weights + to.depth * to.width;
        for (float *row = weights; suits && row < after; row += to.width)
            vec_store(row, vec_load(row) * scales[i / VEC_WIDTH].scales);
        vec_store(after + PAIRED_FACTORS * to.width,
                  suits ? scales[i / VEC_WIDTH].factors : vec_broadcast(1));
        vec_store(after + PAIRED_SUITS * to.width, vec_broadcast(suits));
        float *correction = after + PAIRED_CORRECTIONS * to.width;
        for (int64_t k = 0; k < to.depth; k += pass_depth, correction += to.width) {
            const int64_t steps = suits ? heft_min(pass_depth, to.depth - k) : 0;
            vec_store(correction, half_correction(weights + k * to.width, to.width, steps));
        }
    }
}

static void expand(const heft_panel *from, int64_t first, int64_t count, float *to)
{
    const float *after = from->data + from->depth * from->width;
    const float *factors = after + PAIRED_FACTORS * from->width;
    const bool is_scaled = after[PAIRED_SUITS * from->width] != 0;
    HEFT_SIMD(f32).expand(from, first, count, to);
    for (int64_t i = 0; is_scaled && i < count * from->width; i += VEC_WIDTH)
        vec_store(to + i, vec_load(to + i) * vec_load(factors + i % from->width));
}

/* ---- Running ---- */

/* This decides the order of summing, so it must not look at the threads. */
static bool pairs(const heft_product *product)
{
    const int64_t pass_depth = heft_paired_pass_depth(heft_product_depth(product));
    return product->rows >= LEAST_ROWS && heft_cpu_has_separate_adders() &&
           pass_depth <= (PRODUCT_MAX_SPANS - 1) * product->tap_depth;
}

static int64_t choose_pass_depth(const heft_product *product, int64_t suggested)
{
    return pairs(product) ? heft_paired_pass_depth(heft_product_depth(product)) : suggested;
}

static void plan(heft_product *product)
{
    if (pairs(product))
        product->blocking.worker_floats = HEFT_SIMD(paired_staging_floats)(product);
}

static void multiply(heft_block *block)
{
    const heft_product *product = block->product;
    const int64_t depth = heft_product_depth(product);
    heft_strip *strip = &block->strip;
    heft_use_packed_panel(block, heft_paired_column_words(depth), strip);
    const float *after = strip->b + (depth - block->start) * strip->b_stride;
    strip->column_factors = after + PAIRED_FACTORS * strip->b_stride;
    if (!pairs(product) || after[PAIRED_SUITS * strip->b_stride] == 0) {
        strip->format = &HEFT_SIMD(f32);
        HEFT_SIMD(multiply_strip)(strip);
    } else {
        if (!block->is_staged)
            HEFT_SIMD(stage_paired_rows)
        (block, (const float *)block->operands->details + block->start);
        block->is_staged = true;
        const int64_t pass = block->start / product->blocking.pass_depth;
        HEFT_SIMD(multiply_pairs)(block, after + (PAIRED_CORRECTIONS + pass) * strip->b_stride);
    }
}

static int64_t column_words(const heft_matrix_stack *stack)
{
    return heft_paired_column_words(heft_stack_depth(stack));
}

const heft_format HEFT_SIMD(f32_paired) = {
    .panel_vectors = PAIRED_VECTORS,
    .most_block_rows = 16 * PAIRED_TILE_ROWS,
    .step_bytes = sizeof(float),
    .id = FORMAT_F32_PAIRED,
    .column_words = column_words,
    .pack = pack,
    .expand = expand,
    .pass_depth = choose_pass_depth,
    .copies_rows = pairs,
    .plan = plan,
    .multiply = multiply,
};

#endif
