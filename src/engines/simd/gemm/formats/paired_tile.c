/* Multiplying by paired products: staging the rows of A, and the tile. */
#include "engines/simd/gemm/formats/paired.h"

#if HEFT_HAS_PAIRED_PRODUCTS

enum {
    ROWS_AHEAD = 3, /* of A, which staging fetches */

    /* Staged rows are an odd number of lines apart, and so in different sets of the cache. */
    ROW_STRIDE = PAIRED_MOST_DEPTH + VEC_WIDTH,

    /* A product matters if it is no more than this many times smaller than the row's norm and the
     * column's predict. One product in so many must matter. */
    MATTERING_RATIO = 16,
    MATTERING_ONE_IN = 16
};

/* A worker's scratch. A row's factor undoes its scale. It is NaN if the row does not suit, and zero
 * for a row of zeros. */
typedef struct staged_rows {
    float *factors;
    float *half_corrections;
    float *rows;
} staged_rows;

static staged_rows find_staged(const heft_block *block, int64_t row)
{
    const int64_t rows = heft_round_up(block->product->blocking.block_rows, VEC_WIDTH);
    return (staged_rows){block->scratch + row, block->scratch + rows + row,
                         block->scratch + 2 * rows + row * ROW_STRIDE};
}

int64_t HEFT_SIMD(paired_staging_floats)(const heft_product *product)
{
    return heft_round_up(product->blocking.block_rows, VEC_WIDTH) * (2 + ROW_STRIDE);
}

/* ---- Staging ---- */

/* Copies a row's spans together, padded with zeros to a whole chunk. Gives its squares in parts. */
VEC_INLINE vec gather_row(const heft_block *block, const float *from, float *to)
{
    const heft_strip *strip = &block->strip;
    float *const end = to + heft_round_up(block->depth, PAIRED_CHUNK) + VEC_WIDTH;
    const int64_t ahead = ROWS_AHEAD * strip->map->row_stride;
    vec squares[2] = {{0}};
    for (int s = 0; s < strip->span_count; s++) {
        const float *span = from + strip->spans[s].offset;
        const int64_t length = strip->spans[s].length;
        int64_t i = 0;
        for (; i + 2 * VEC_WIDTH <= length; i += 2 * VEC_WIDTH) {
            VEC_UNROLL
            for (int64_t v = 0; v < 2; v++) {
                const vec x = vec_load(span + i + v * VEC_WIDTH);
                squares[v] = vec_fma(x, x, squares[v]);
                vec_store(to + i + v * VEC_WIDTH, x);
                vec_prefetch(span + ahead + i + v * VEC_WIDTH);
            }
        }
        for (; i < length; i += VEC_WIDTH) {
            const vec x = vec_load_up_to(span + i, length - i);
            squares[0] = vec_fma(x, x, squares[0]);
            vec_store(to + i, x);
        }
        to += length;
    }
    for (; to < end; to += VEC_WIDTH)
        vec_store_up_to(to, vec_zero(), end - to);
    return squares[0] + squares[1];
}

/* Lane i of the result is the sum of the lanes of vector i. It overwrites the vectors. */
VEC_INLINE vec sum_each(vec parts[VEC_WIDTH])
{
    vec_transpose(parts);
    VEC_UNROLL
    for (int half = VEC_WIDTH / 2; half > 0; half /= 2) {
        VEC_UNROLL
        for (int i = 0; i < half; i++)
            parts[i] += parts[i + half];
    }
    return parts[0];
}

typedef struct scaled_row {
    vec correction; /* in parts */
    int mattering;
} scaled_row;

/* In place. Only whole rounds are paired, so the last few steps have no correction. */
VEC_INLINE scaled_row scale_row(float *row, int64_t depth, float scale, const float *row_sizes)
{
    static const float signs[PAIRED_CHUNK] = {
        1, 0, 0, -1, 0, 0, 1, 0, 0, -1, 0, 0, 1, 0, 0, -1, 0, 0, 1, 0, 0, -1, 0, 0,
        1, 0, 0, -1, 0, 0, 1, 0, 0, -1, 0, 0, 1, 0, 0, -1, 0, 0, 1, 0, 0, -1, 0, 0};
    const vec least = vec_broadcast(ldexpf(1, PAIRED_SIZE_EXPONENT) / MATTERING_RATIO);
    const int64_t paired = depth - depth % PAIRED_ROUND;
    vec sums[PAIRED_CHUNK / VEC_WIDTH] = {{0}};
    int mattering = 0;
    vec next = vec_load(row) * scale;
    for (int64_t chunk = 0; chunk < depth; chunk += PAIRED_CHUNK) {
        VEC_UNROLL
        for (int64_t v = 0; v < PAIRED_CHUNK / VEC_WIDTH; v++) {
            const int64_t i = chunk + v * VEC_WIDTH;
            const vec x = next;
            next = vec_load(row + i + VEC_WIDTH) * scale;
            vec_store(row + i, x);
            vec following = (vec)_mm512_alignr_epi32((__m512i)next, (__m512i)x, 1);
            if (i + VEC_WIDTH > paired)
                following = vec_select(vec_first_lanes((int)(paired - i)), following, vec_zero());
            sums[v] = vec_fma(x * vec_load(signs + v * VEC_WIDTH), following, sums[v]);
            mattering += __builtin_popcount(vec_less(least, vec_abs(x) * vec_load(row_sizes + i)));
        }
    }
    return (scaled_row){sums[0] + sums[1] + sums[2], mattering};
}

static bool is_all_zeros(const float *row, int64_t depth)
{
    uvec bits = {0};
    for (int64_t i = 0; i < depth; i += VEC_WIDTH)
        bits |= (uvec)vec_abs(vec_load(row + i));
    return uvec_is_zero(bits);
}

/* Up to a vector of rows, whose sums across lanes are then found together. */
static void stage_rows(const heft_block *block, const float *row_sizes, int first, int count)
{
    const heft_strip *strip = &block->strip;
    const staged_rows staged = find_staged(block, first);
    vec parts[VEC_WIDTH];
    heft_row_cursor cursor = heft_seek_row(strip->map, strip->first_row + first);
    for (int64_t r = 0; r < VEC_WIDTH; r++, heft_next_row(strip->map, &cursor))
        parts[r] = r < count
                       ? gather_row(block, strip->a + cursor.offset, staged.rows + r * ROW_STRIDE)
                       : vec_zero();
    const vec mean_squares = sum_each(parts) / (float)block->depth;
    const vec scales = heft_paired_scale(mean_squares);
    float *factors = staged.factors;
    vec_store(factors, 1 / scales);

    const int64_t enough = block->depth / MATTERING_ONE_IN + 2;
    for (int64_t r = 0; r < VEC_WIDTH; r++) {
        float *row = staged.rows + r * ROW_STRIDE;
        scaled_row scaled = {{0}};
        if (mean_squares[r] > 0x1p-80F && mean_squares[r] < 0x1p80F)
            scaled = scale_row(row, block->depth, scales[r], row_sizes);
        if (r < count && scaled.mattering < enough)
            factors[r] = mean_squares[r] == 0 && is_all_zeros(row, block->depth) ? 0 : NAN;
        parts[r] = scaled.correction;
    }
    vec_store(staged.half_corrections, sum_each(parts) / 2);
}

void HEFT_SIMD(stage_paired_rows)(const heft_block *block, const float *row_sizes)
{
    for (int first = 0; first < block->strip.rows; first += VEC_WIDTH)
        stage_rows(block, row_sizes, first, (int)heft_min(block->strip.rows - first, VEC_WIDTH));
}

/* ---- The tile ---- */

typedef struct paired_tile {
    const heft_strip *strip;
    staged_rows a; /* at the tile's first row, as is the offset into C */
    int64_t offset;
    int64_t depth;
    const float *half_corrections; /* of the columns */
    const char *fetch;             /* may run past B, and is never read */
    int64_t fetch_step;
} paired_tile;

/* Three steps of one sum. The order is fixed, so that adders and multipliers are fed in turn. */
VEC_INLINE vec add_three_steps(bool subtracts, vec sum, const vec a[3], vec b0, vec b1, vec b2)
{
    vec first;
    vec second;
    if (subtracts)
        __asm__ volatile("vsubps %7, %3, %1\n\tvsubps %6, %4, %2\n\t"
                         "vfmadd231ps %8, %5, %0\n\tvfnmadd231ps %2, %1, %0"
                         : "+v"(sum), "=&v"(first), "=&v"(second)
                         : "v"(a[0]), "v"(a[1]), "v"(a[2]), "v"(b0), "v"(b1), "v"(b2));
    else
        __asm__ volatile("vaddps %7, %3, %1\n\tvaddps %6, %4, %2\n\t"
                         "vfmadd231ps %8, %5, %0\n\tvfmadd231ps %2, %1, %0"
                         : "+v"(sum), "=&v"(first), "=&v"(second)
                         : "v"(a[0]), "v"(a[1]), "v"(a[2]), "v"(b0), "v"(b1), "v"(b2));
    return sum;
}

VEC_INLINE void add_half_round(bool subtracts, int rows, heft_sum_row *sums, const float *a,
                               const float *b)
{
    vec weights[3][PAIRED_VECTORS];
    VEC_UNROLL
    for (int64_t i = 0; i < 3 * (int64_t)PAIRED_VECTORS; i++)
        weights[i / PAIRED_VECTORS][i % PAIRED_VECTORS] = vec_load(b + i * VEC_WIDTH);
    VEC_UNROLL
    for (int64_t r = 0; r < rows; r++) {
        const float *row = a + r * ROW_STRIDE;
        const vec factors[] = {vec_broadcast(row[0]), vec_broadcast(row[1]), vec_broadcast(row[2])};
        VEC_UNROLL
        for (int v = 0; v < PAIRED_VECTORS; v++)
            sums[r][v] = add_three_steps(subtracts, sums[r][v], factors, weights[0][v],
                                         weights[1][v], weights[2][v]);
    }
}

/* Half is taken off before the steps and half after them, which keeps the running sums small. */
VEC_INLINE void subtract_half_corrections(int rows, heft_sum_row *sums, const paired_tile *tile)
{
    VEC_UNROLL
    for (int r = 0; r < rows; r++) {
        VEC_UNROLL
        for (int64_t v = 0; v < PAIRED_VECTORS; v++)
            sums[r][v] -=
                vec_load(tile->half_corrections + v * VEC_WIDTH) + tile->a.half_corrections[r];
    }
}

VEC_INLINE void compute_tile(int rows, paired_tile *tile)
{
    const int64_t half_round = 3 * (int64_t)PAIRED_COLUMNS;
    const heft_strip *strip = tile->strip;
    const int64_t fetch_step = tile->fetch_step;
    const char *fetch = tile->fetch;
    const float *a = tile->a.rows;
    const float *const end = a + tile->depth;
    const float *b = strip->b;
    heft_sum_row sums[PAIRED_TILE_ROWS];
    VEC_UNROLL
    for (int r = 0; r < rows; r++)
        sums[r][0] = sums[r][1] = -vec_zero();
    subtract_half_corrections(rows, sums, tile);
    for (; a + PAIRED_ROUND <= end; a += PAIRED_ROUND, b += 2 * half_round) {
        add_half_round(false, rows, sums, a, b);
        vec_prefetch_l2(fetch);
        add_half_round(true, rows, sums, a + 3, b + half_round);
        vec_prefetch_l2(fetch + fetch_step);
        fetch += 2 * fetch_step;
    }
    /* Without this barrier the compiler keeps the corrections on the stack, in place of memory. */
    __asm__ volatile("" : : : "memory");
    subtract_half_corrections(rows, sums, tile);
    for (; a < end; a++, b += PAIRED_COLUMNS) {
        VEC_UNROLL
        for (int64_t r = 0; r < rows; r++) {
            sums[r][0] += a[r * ROW_STRIDE] * vec_load(b);
            sums[r][1] += a[r * ROW_STRIDE] * vec_load(b + VEC_WIDTH);
        }
    }
    VEC_UNROLL
    for (int r = 0; r < rows; r++) {
        sums[r][0] *= tile->a.factors[r];
        sums[r][1] *= tile->a.factors[r];
    }
    tile->fetch = fetch;
    heft_finish_tile(strip, strip->c + tile->offset, heft_addend_at(strip->residual, tile->offset),
                     rows, PAIRED_VECTORS, sums);
}

#define HEIGHTS(X) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10)
#define DEFINE_TILE(rows)                                                                          \
    static void paired_tile_##rows(paired_tile *tile)                                              \
    {                                                                                              \
        compute_tile(rows, tile);                                                                  \
    }
#define LIST_TILE(rows) paired_tile_##rows,
HEIGHTS(DEFINE_TILE)

static void (*const tiles[PAIRED_TILE_ROWS])(paired_tile *) = {HEIGHTS(LIST_TILE)};

/* ---- Strips ---- */

/* Multiplies rows that all suit. Heights differ by one at most, so that no tile is very short. */
static void pair_rows(const heft_block *block, int first, int count, paired_tile *tile)
{
    const heft_strip *strip = &block->strip;
    const int tile_count = (count - 1) / PAIRED_TILE_ROWS + 1;
    const int height = count / tile_count;
    const int taller = count % tile_count;
    for (int t = 0, row = first; t < tile_count; t++) {
        const int rows = height + (t < taller);
        tile->a = find_staged(block, row);
        tile->offset = row * strip->c_stride;
        heft_fetch_results(strip, tile->offset, rows);
        tiles[rows - 1](tile);
        heft_epilogue_after_store(strip->epilogue, strip->c + tile->offset, rows, strip->columns,
                                  strip->c_stride);
        row += rows;
    }
}

static void multiply_plainly(heft_strip strip, int first, int count)
{
    strip.format = &HEFT_SIMD(f32);
    strip.first_row += first;
    strip.rows = count;
    strip.c += first * strip.c_stride;
    strip.residual = heft_addend_at(strip.residual, first * strip.c_stride);
    HEFT_SIMD(multiply_strip)(&strip);
}

void HEFT_SIMD(multiply_pairs)(const heft_block *block, const float *half_corrections)
{
    const heft_strip *strip = &block->strip;
    const float *factors = find_staged(block, 0).factors;
    const int64_t tile_count = heft_ceil_div(strip->rows, PAIRED_TILE_ROWS);
    const int64_t half_round_bytes =
        (int64_t)(3 * block->product->format->step_bytes * PAIRED_COLUMNS);
    paired_tile tile = {
        .strip = strip,
        .depth = block->depth,
        .half_corrections = half_corrections,
        .fetch = (const char *)strip->next_b,
        .fetch_step = heft_min(heft_ceil_div(half_round_bytes, tile_count), 2 * VEC_LINE_BYTES),
    };
    for (int first = 0, end = 0; first < strip->rows; first = end) {
        const bool suits = !isnan(factors[first]);
        while (end < strip->rows && !isnan(factors[end]) == suits)
            end++;
        if (suits)
            pair_rows(block, first, end - first, &tile);
        else
            multiply_plainly(*strip, first, end - first);
    }
}

#endif
