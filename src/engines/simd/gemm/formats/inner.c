/* Inner products, whose vectors run along the depth and not across the columns. They suit a B with
 * too few columns to fill a vector, such as a vector itself, and a few rows times a transposed B.
 * B is never packed. This serves each type of typed_lanes.h. */
#include "engines/simd/gemm/formats/inner.h"

#include "engines/simd/gemm/typed_lanes.h"

enum {
    GROUP = 4,       /* inner products at a time, which share one of their operands */
    CHAINS = 2,      /* sums for each, so that multiply-adds need not wait for one another */
    TOTAL_COST = 8,  /* of adding up a vector's lanes, in multiply-adds */
    FEW_ROWS = 8,    /* for more than this, transposing B repays its cost */
    CHUNK_ROWS = 16, /* whose sums are finished together */
    LEAST_DEPTH = 16,
    SUM_FLOATS = CHUNK_ROWS * TILE_MAX_COLUMNS
};

static int64_t element_columns(const heft_product *product)
{
    return product->columns / heft_element_words(product->type);
}

static bool has_contiguous_columns(const heft_product *product)
{
    return product->b_depth_stride == heft_element_words(product->type);
}

/* Of a row of A, in multiply-adds of vectors. */
static double row_cost(heft_type type, int64_t depth, int64_t columns)
{
    const int words = heft_element_words(type);
    const int64_t products = columns / words;
    return (double)products * (double)(heft_ceil_div(depth * words, VEC_WIDTH) + TOTAL_COST);
}

/* A tile of one vector takes a multiply-add for each step. */
bool HEFT_SIMD(is_narrow_b)(heft_type type, int64_t depth, int64_t columns)
{
    const double margin = 1.25;
    return 2 * columns <= VEC_WIDTH && margin * row_cost(type, depth, columns) < (double)depth;
}

bool HEFT_SIMD(suits_inner_products)(const heft_product *product)
{
    bool spares_transposing = product->rows <= FEW_ROWS && product->tap_depth >= LEAST_DEPTH &&
                              has_contiguous_columns(product);
    return spares_transposing ||
           HEFT_SIMD(is_narrow_b)(product->type, product->tap_depth, product->columns);
}

static int64_t pass_depth(const heft_product *product, int64_t suggested)
{
    const int64_t most_copied = 4096;
    (void)suggested;
    return has_contiguous_columns(product) ? product->tap_depth
                                           : heft_min(product->tap_depth, most_copied);
}

/* The scratch holds a chunk's sums, and then any copy of B. */
static void plan(heft_product *product)
{
    heft_blocking *blocking = &product->blocking;
    blocking->worker_floats = SUM_FLOATS;
    if (!has_contiguous_columns(product))
        blocking->worker_floats +=
            heft_round_up(blocking->pass_depth * product->columns, TILE_MAX_COLUMNS);
}

/* Rows of A or columns of B, each contiguous. */
typedef struct lines {
    const float *first;
    int64_t stride;
    int64_t count;
    int64_t sum_stride; /* between the results of neighbours */
} lines;

VEC_INLINE void multiply_group(heft_type type, int count, const float *shared, lines others,
                               int64_t words, float *to)
{
    vec sums[GROUP][CHAINS];
    VEC_UNROLL
    for (int i = 0; i < count * CHAINS; i++)
        sums[i / CHAINS][i % CHAINS] = vec_zero();
    int64_t k = 0;
    for (; k + CHAINS * VEC_WIDTH <= words; k += CHAINS * VEC_WIDTH) {
        VEC_UNROLL
        for (int i = 0; i < count * CHAINS; i++) {
            const int64_t at = k + i % CHAINS * VEC_WIDTH;
            vec *sum = &sums[i / CHAINS][i % CHAINS];
            vec other = vec_load(others.first + i / CHAINS * others.stride + at);
            *sum = typed_multiply_add(type, vec_load(shared + at), other, *sum);
        }
    }
    for (; k < words; k += VEC_WIDTH) {
        const vec x = vec_load_up_to(shared + k, words - k);
        VEC_UNROLL
        for (int i = 0; i < count; i++) {
            vec other = vec_load_up_to(others.first + i * others.stride + k, words - k);
            sums[i][0] = typed_multiply_add(type, x, other, sums[i][0]);
        }
    }
    VEC_UNROLL
    for (int i = 0; i < count; i++)
        typed_store_total(type, to + i * others.sum_stride,
                          typed_add(type, sums[i][0], sums[i][1]));
}

/* Each of `few` times each of `many`. A group of the latter stays in the cache meanwhile. */
VEC_INLINE void multiply_lines(heft_type type, lines few, lines many, int64_t words, float *sums)
{
    while (many.count > 0) {
        const int count = many.count >= GROUP ? GROUP : 1;
        for (int64_t i = 0; i < few.count; i++) {
            const float *shared = few.first + i * few.stride;
            if (count == GROUP)
                multiply_group(type, GROUP, shared, many, words, sums + i * few.sum_stride);
            else
                multiply_group(type, 1, shared, many, words, sums + i * few.sum_stride);
        }
        many.first += count * many.stride;
        many.count -= count;
        sums += count * many.sum_stride;
    }
}

VEC_INLINE lines find_columns(int words, const heft_block *block)
{
    const heft_product *product = block->product;
    lines columns = {
        .first = block->b + block->start * product->b_depth_stride +
                 block->column * product->b_column_stride,
        .stride = words * product->b_column_stride,
        .count = block->strip.columns / words,
        .sum_stride = words,
    };
    if (has_contiguous_columns(product))
        return columns;
    float *to = block->scratch + SUM_FLOATS;
    for (int64_t i = 0; i < columns.count; i++)
        for (int64_t k = 0; k < block->depth; k++, to += words)
            memcpy(to, columns.first + i * columns.stride + k * product->b_depth_stride,
                   (size_t)words * sizeof(float));
    columns.first = block->scratch + SUM_FLOATS;
    columns.stride = block->depth * words;
    return columns;
}

VEC_INLINE void multiply_as(heft_type type, const heft_block *block)
{
    const heft_strip *strip = &block->strip;
    const int words = heft_element_words(type);
    const int64_t a_stride = strip->map->row_stride;
    const lines columns = find_columns(words, block);
    float *sums = block->scratch;
    for (int64_t row = 0; row < strip->rows; row += CHUNK_ROWS) {
        const lines rows = {strip->a + (strip->first_row + row) * a_stride + block->start * words,
                            a_stride, heft_min(strip->rows - row, CHUNK_ROWS), TILE_MAX_COLUMNS};
        const bool is_tall = rows.count > columns.count;
        multiply_lines(type, is_tall ? columns : rows, is_tall ? rows : columns,
                       block->depth * words, sums);
        for (int64_t r = 0; r < rows.count; r++) {
            for (int column = 0; column < strip->columns; column += VEC_WIDTH) {
                const float *from = sums + r * TILE_MAX_COLUMNS + column;
                typed_finish(type, strip, row + r, column,
                             vec_load_up_to(from, strip->columns - column));
            }
        }
    }
    heft_epilogue_after_store(strip->epilogue, strip->c, strip->rows, strip->columns,
                              strip->c_stride);
}

static void multiply(heft_block *block)
{
    switch (block->product->type) {
    case HEFT_FLOAT64:
        multiply_as(HEFT_FLOAT64, block);
        break;
    case HEFT_INT32:
        multiply_as(HEFT_INT32, block);
        break;
    case HEFT_INT64:
        multiply_as(HEFT_INT64, block);
        break;
    default:
        multiply_as(HEFT_FLOAT32, block);
    }
}

/* It waits for the larger operand, which comes from the last level of cache at best. */
static double serial_us(const heft_product *product)
{
    const double cache_words_per_us = 12000;
    double lines_read = (double)(product->rows + element_columns(product));
    double words = lines_read * (double)(product->tap_depth * heft_element_words(product->type));
    double fmas =
        (double)product->rows * row_cost(product->type, product->tap_depth, product->columns);
    return HEFT_SIMD(arithmetic_us)(fmas, 0) + words / cache_words_per_us;
}

const heft_format HEFT_SIMD(inner) = {
    .panel_vectors = TILE_MAX_VECTORS,
    .serial_us = serial_us,
    .pass_depth = pass_depth,
    .plan = plan,
    .multiply = multiply,
};
