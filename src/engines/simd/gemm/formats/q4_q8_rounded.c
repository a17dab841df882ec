/* Blocks of levels, times an A that is rounded to bytes. A tile sums each block in integers, and
 * then adds it to its totals with the scales of its row and its column. */
#include "engines/simd/gemm/formats/q4_q8.h"
#include "engines/simd/vec/dots.h"

enum {
    VECTORS = 2,
    ROWS = VEC_REGISTERS == 32 ? 6 : 3,
    PIECE = 16,       /* levels of one row that lie together in the staged A */
    SHORT_DEPTH = 32, /* of the longest sum of nibbles by bytes that fits in a short */
    LOW_NIBBLES = 0x0F0F0F0F,
    BLOCK_ROWS = 16 * ROWS
};

typedef enum dot_method {
    IN_STEPS,
    AT_ONCE /* by an instruction of an extension */
} dot_method;

#if defined(HEFT_VEC_AVX512) || defined(HEFT_VEC_NEON)
#define HAS_DOTS 1
#else
#define HAS_DOTS 0
#endif

static dot_method method_here(void)
{
    return HAS_DOTS && heft_cpu_has_integer_dots() ? AT_ONCE : IN_STEPS;
}

/* ---- Staging. For each block a tile has every row's first piece, then every row's second, and so
 * on, and then a note for each row. Rows that are too few for a tile each stand alone. ---- */

typedef struct block_note {
    float scale;
    float minus_sum;
    int32_t correction; /* for the zero point, if that is the same for all columns */
} block_note;

typedef uint8_t piece __attribute__((vector_size(PIECE)));

static int64_t row_bytes(int64_t depth, int64_t block_size)
{
    return heft_ceil_div(depth, block_size) * (block_size + (int64_t)sizeof(block_note));
}

static int tile_height(int rows_left)
{
    return rows_left > ROWS / 2 ? ROWS : 1;
}

static float largest_size(const float *a, int64_t count)
{
    vec sizes = vec_zero();
    vec faults = vec_zero();
    for (int64_t i = 0; i < count; i += VEC_WIDTH) {
        const vec x = vec_load_up_to(a + i, count - i);
        sizes = vec_max(vec_abs(x), sizes);
        faults = vec_fma(x, vec_zero(), faults);
    }
    /* What is not finite counts as infinite. */
    return vec_reduce_max(vec_min(sizes + faults, vec_broadcast(INFINITY)));
}

/* Rounds `count` numbers and zeros after them. Returns the sum of the levels. */
VEC_INLINE float round_block(const heft_block_params *params, const float *a, int64_t count,
                             float factor, uint8_t *to, int64_t stride)
{
    ivec sums = {0};
    for (int64_t first = 0; first < params->block_size; first += PIECE, to += stride) {
        piece levels;
        VEC_UNROLL
        for (int i = 0; i < PIECE; i += VEC_WIDTH) {
            const int64_t at = heft_min(first + i, count);
            const ivec rounded = ivec_nearest(vec_load_up_to(a + at, count - at) * factor);
            ivec_store_bytes((uint8_t *)&levels + i, rounded, VEC_WIDTH);
            sums = (ivec)((uvec)sums + (uvec)rounded);
        }
        if (params->bits == 4) /* a word's low nibbles are its even levels */
            levels = (piece){levels[0], levels[2],  levels[4],  levels[6],  levels[1],  levels[3],
                             levels[5], levels[7],  levels[8],  levels[10], levels[12], levels[14],
                             levels[9], levels[11], levels[13], levels[15]};
        memcpy(to, &levels, sizeof levels);
    }
    return vec_reduce_sum(vec_from_ints(sums));
}

/* What a dot leaves out of each level. NEON's want them signed. */
static int level_shift(int64_t bits)
{
#ifdef HEFT_VEC_NEON
    return bits == 8 && method_here() == AT_ONCE ? 128 : 0;
#else
    (void)bits;
    return 0;
#endif
}

/* `a` is NULL for a row of zeros. */
static void stage_row(const heft_block_weights *weights, const float *a, int row, int height,
                      uint8_t *tile)
{
    const heft_block_params params = *weights->params;
    const int shift = level_shift(params.bits) - (weights->zeros ? 0 : 1 << (params.bits - 1));
    for (int64_t k = 0; k < params.columns; k += params.block_size) {
        const int64_t count = a ? heft_min(params.columns - k, params.block_size) : 0;
        const float *from = a ? a + k : (const float *)tile;
        const heft_block_rounding rounding = heft_block_rounding_for(largest_size(from, count));
        const float sum = round_block(&params, from, rounding.factor > 0 ? count : 0,
                                      rounding.factor, tile + row * PIECE, height * PIECE);
        tile += height * params.block_size;
        ((block_note *)tile)[row] = (block_note){rounding.scale, -sum, shift * (int32_t)sum};
        tile += height * sizeof(block_note);
    }
}

static void stage(const heft_block *block)
{
    const heft_block_weights *weights = block->operands->details;
    const heft_strip *strip = &block->strip;
    const int64_t bytes = row_bytes(weights->params->columns, weights->params->block_size);
    heft_fetch_for_staging(block);
    for (int first = 0, height; first < strip->rows; first += height) {
        height = tile_height(strip->rows - first);
        for (int row = 0; row < height; row++) {
            const int64_t offset = (strip->first_row + first + row) * strip->map->row_stride;
            stage_row(weights, first + row < strip->rows ? strip->a + offset : NULL, row, height,
                      (uint8_t *)block->scratch + first * bytes);
        }
    }
}

/* ---- Tiles ---- */

/* Whether sums are kept as shorts, for SHORT_DEPTH at a time. */
VEC_INLINE bool sums_in_shorts(dot_method method, int bits)
{
#ifdef VEC_HAS_BYTE_PAIRS
    return method == IN_STEPS && bits == 4;
#else
    (void)method;
    (void)bits;
    return false;
#endif
}

VEC_INLINE uvec add_dots(dot_method method, int bits, uvec sum, uvec levels, uvec a)
{
#if defined(HEFT_VEC_AVX512)
    if (method == AT_ONCE)
        return uvec_dot_bytes(sum, levels, a);
#elif defined(HEFT_VEC_NEON)
    if (method == AT_ONCE)
        return uvec_dot_signed_bytes(sum, bits == 8 ? levels ^ 0x80808080U : levels, a);
#endif
    (void)method;
#ifdef VEC_HAS_BYTE_PAIRS
    typedef uint16_t shorts __attribute__((vector_size(sizeof(vec))));
    if (bits == 4)
        return (uvec)((shorts)sum + (shorts)uvec_multiply_byte_pairs(levels, a));
    /* Whole bytes would saturate. */
    return sum + uvec_sum_shorts(uvec_multiply_byte_pairs(levels & LOW_NIBBLES, a), 1) +
           uvec_sum_shorts(uvec_multiply_byte_pairs(levels >> 4 & LOW_NIBBLES, a), 16);
#else
    (void)bits;
    return sum + uvec_multiply_bytes(levels, a);
#endif
}

typedef uvec tile_sums[ROWS][VECTORS];
typedef vec tile_totals[ROWS][VECTORS];

/* A panel of one vector is computed twice, so that `second`, the offset of the other, is 0. */
VEC_INLINE void add_piece(dot_method method, int bits, int rows, tile_sums sums,
                          const int32_t *words, int64_t second, const uint8_t *a)
{
    VEC_UNROLL
    for (int step = 0; step < PIECE / 4; step++) {
        const int32_t *word = words + (bits == 4 ? step / 2 : step) * (VEC_WIDTH + second);
        uvec levels[VECTORS];
        VEC_UNROLL
        for (int v = 0; v < VECTORS; v++) {
            levels[v] = (uvec)ivec_load(word + v * second);
            if (bits == 4)
                levels[v] = levels[v] >> step % 2 * 4 & LOW_NIBBLES;
            if ((bits == 8 || step % 2 == 0) && v * sizeof(vec) % VEC_LINE_BYTES == 0)
                vec_prefetch(word + v * VEC_WIDTH + LEVELS_AHEAD);
        }
        VEC_UNROLL
        for (int r = 0; r < rows; r++) {
            const uvec four = uvec_broadcast_word(a + r * PIECE + step * 4);
            VEC_UNROLL
            for (int v = 0; v < VECTORS; v++)
                sums[r][v] = add_dots(method, bits, sums[r][v], levels[v], four);
        }
    }
}

/* `corrects` is set for one part of each block. `at` is the place of its first scale. */
VEC_INLINE void add_part(bool in_shorts, int rows, tile_sums sums, tile_totals totals,
                         const heft_level_panel *panel, int64_t at, const block_note *notes,
                         bool corrects)
{
    VEC_UNROLL
    for (int v = 0; v < VECTORS; v++, at += panel->width - VEC_WIDTH) {
        const vec scales = heft_load_scales(panel, at);
        VEC_UNROLL
        for (int r = 0; r < rows; r++) {
            if (in_shorts)
                sums[r][v] =
                    uvec_sum_shorts(sums[r][v], 1) + (corrects ? (uint32_t)notes[r].correction : 0);
            sums[r][v] = (uvec)vec_from_ints((ivec)sums[r][v]);
        }
        if (panel->zeros && corrects) {
            const vec zeros = vec_load(panel->zeros + at);
            VEC_UNROLL
            for (int r = 0; r < rows; r++)
                sums[r][v] =
                    (uvec)vec_fma(zeros, vec_broadcast(notes[r].minus_sum), (vec)sums[r][v]);
        }
        VEC_UNROLL
        for (int r = 0; r < rows; r++)
            totals[r][v] = vec_fma((vec)sums[r][v] * notes[r].scale, scales, totals[r][v]);
    }
}

VEC_INLINE void compute_tile(dot_method method, int bits, int rows, const heft_level_panel panel,
                             const uint8_t *a, tile_totals results)
{
    const bool in_shorts = sums_in_shorts(method, bits);
    const int64_t block_size = panel.params->block_size;
    const int64_t part_size = in_shorts ? heft_min(block_size, SHORT_DEPTH) : block_size;
    const int64_t scales = panel.params->blocks * panel.width;
    const int32_t *words = panel.words;
    tile_totals totals;
    VEC_UNROLL
    for (int i = 0; i < rows * VECTORS; i++)
        totals[i / VECTORS][i % VECTORS] = vec_zero();
    for (int64_t at = 0; at < scales; at += panel.width, a += rows * sizeof(block_note)) {
        const block_note *notes = (const block_note *)(a + rows * block_size);
        do {
            tile_sums sums;
            VEC_UNROLL
            for (int i = 0; i < rows * VECTORS; i++)
                sums[i / VECTORS][i % VECTORS] =
                    (uvec){0} + (in_shorts ? 0 : (uint32_t)notes[i / VECTORS].correction);
            const uint8_t *end = a + rows * part_size;
            do {
                add_piece(method, bits, rows, sums, words, panel.width - VEC_WIDTH, a);
                words += PIECE * bits / 32 * panel.width;
                a += rows * PIECE;
            } while (a != end);
            add_part(in_shorts, rows, sums, totals, &panel, at, notes,
                     !in_shorts || a == (const uint8_t *)notes);
        } while (in_shorts && a != (const uint8_t *)notes);
    }
    VEC_UNROLL
    for (int i = 0; i < rows * VECTORS; i++)
        results[i / VECTORS][i % VECTORS] = totals[i / VECTORS][i % VECTORS];
}

VEC_INLINE void compute_by(dot_method method, int rows, const heft_level_panel *panel,
                           const uint8_t *a, tile_totals totals)
{
    if (panel->params->bits == 4 && rows == 1)
        compute_tile(method, 4, 1, *panel, a, totals);
    else if (panel->params->bits == 4)
        compute_tile(method, 4, ROWS, *panel, a, totals);
    else if (rows == 1)
        compute_tile(method, 8, 1, *panel, a, totals);
    else
        compute_tile(method, 8, ROWS, *panel, a, totals);
}

static void finish_rows(const heft_strip *strip, int first, int rows, tile_totals totals)
{
    const int64_t offset = first * strip->c_stride;
    for (int64_t r = 0, at = offset; r < rows; r++, at += strip->c_stride) {
        heft_sum_row sums = {totals[r][0], totals[r][1]};
        if (strip->columns > VEC_WIDTH)
            heft_finish_tile(strip, strip->c + at, heft_addend_at(strip->residual, at), 1, 2,
                             &sums);
        else
            heft_finish_tile(strip, strip->c + at, heft_addend_at(strip->residual, at), 1, 1,
                             &sums);
    }
    heft_epilogue_after_store(strip->epilogue, strip->c + offset, rows, strip->columns,
                              strip->c_stride);
}

static void multiply(heft_block *block)
{
    const heft_level_panel panel = heft_level_panel_at(block);
    const heft_strip *strip = &block->strip;
    const int64_t bytes = row_bytes(panel.params->columns, panel.params->block_size);
    const bool has_dots = method_here() == AT_ONCE;
    for (int first = 0, height; first < strip->rows; first += height) {
        height = tile_height(strip->rows - first);
        const int rows = (int)heft_min(height, strip->rows - first);
        const uint8_t *a = (const uint8_t *)block->scratch + first * bytes;
        heft_fetch_results(strip, first * strip->c_stride, rows);
        tile_totals totals;
        if (has_dots)
            compute_by(AT_ONCE, height, &panel, a, totals);
        else
            compute_by(IN_STEPS, height, &panel, a, totals);
        finish_rows(strip, first, rows, totals);
    }
}

/* ---- The entries ---- */

static void plan(heft_product *product)
{
    heft_blocking *blocking = &product->blocking;
    if (blocking->row_blocks > 1) {
        blocking->block_rows = heft_round_up(blocking->block_rows, ROWS);
        blocking->row_blocks = heft_ceil_div(product->rows, blocking->block_rows);
    }
    const int64_t bytes = heft_round_up(blocking->block_rows, ROWS) *
                          row_bytes(product->tap_depth, product->b_block_size);
    blocking->worker_floats = heft_round_up(bytes, HEFT_ALIGNMENT) / (int64_t)sizeof(float);
}

static bool copies_rows(const heft_product *product)
{
    (void)product;
    return true;
}

static double step_cost(void)
{
    return method_here() == AT_ONCE ? 0.35 : 0.7;
}

#define FIELDS                                                                                     \
    .panel_vectors = VECTORS, .least_block_rows = BLOCK_ROWS, .step_cost = step_cost,              \
    .pass_depth = HEFT_SIMD(whole_depth), .copies_rows = copies_rows, .plan = plan,                \
    .stage = stage, .multiply = multiply

const heft_format HEFT_SIMD(q4_rounded) = {FIELDS, .step_bytes = 0.5};
const heft_format HEFT_SIMD(q8_rounded) = {FIELDS, .step_bytes = 1};
