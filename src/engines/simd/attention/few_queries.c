/* Attention for a few queries, as in decoding, where reading the keys and values is the cost. So
 * all the queries that share them take each few in turn, while those are in the nearest cache. */
#include "engines/simd/attention/attention.h"
#include "engines/simd/reduce/fold.h"
#include "engines/simd/vec/math.h"

enum {
    TOGETHER = 4,    /* vectors of a row */
    SLAB_ROWS = 16,  /* of a matrix whose rows are contiguous */
    LINES_AHEAD = 32 /* keys or values, by which fetching leads */
};

/* Rows of floats, `stride` apart, with room for whole vectors. */
typedef struct lists {
    float *data;
    int64_t stride;
} lists;

/* Y += X M, for `count` lists of each. */
typedef struct few_product {
    lists y;
    lists x;
    int count;
    heft_cache_view matrix;
    int64_t rows;
    int64_t columns;
} few_product;

/* The lists share the fetching of a later slab, a little with each load, so that memory is never
 * idle and never floods the core. */
typedef struct fetching {
    const char *at;
    int64_t step;
} fetching;

/* The slab has `lines` rows or columns of this length, which lie `stride` apart. */
VEC_INLINE fetching start_fetching(heft_cache_view slab, int64_t lines, int64_t stride,
                                   int64_t length, int list, int count)
{
    const int64_t size = slab.has_halves ? sizeof(uint16_t) : sizeof(float);
    const char *later = (const char *)slab.data + LINES_AHEAD * stride * size;
    if (stride == length)
        return (fetching){later + lines * stride * size * list / count,
                          heft_ceil_div(VEC_WIDTH * size, count)};
    for (int64_t i = list; i < lines; i += count)
        for (int64_t byte = 0; byte < length * size; byte += VEC_LINE_BYTES)
            vec_prefetch(later + i * stride * size + byte);
    return (fetching){later, 0};
}

VEC_INLINE void fetch_next(fetching *ahead)
{
    vec_prefetch(ahead->at);
    ahead->at += ahead->step;
}

/* `left` is a constant where the columns fill every vector. */
VEC_INLINE void add_rows(bool has_halves, float *y, const float *x, heft_cache_view slab,
                         int64_t rows, int64_t left, fetching *ahead)
{
    vec sums[2][TOGETHER] = {{{0}}};
    for (int64_t i = 0; i < rows; i += 2) {
        VEC_UNROLL
        for (int k = 0; k < 2 * TOGETHER; k++) {
            const int64_t row = i + k / TOGETHER;
            const int64_t column = k % TOGETHER * VEC_WIDTH;
            vec *sum = &sums[k / TOGETHER][k % TOGETHER];
            fetch_next(ahead);
            if (row < rows && column < left)
                *sum = vec_fma(
                    vec_broadcast(x[row]),
                    vec_load_numbers(has_halves, slab.data, row * slab.row + column, left - column),
                    *sum);
        }
    }
    VEC_UNROLL
    for (int v = 0; v < TOGETHER; v++)
        if (v * VEC_WIDTH < left)
            vec_store(y + v * VEC_WIDTH, vec_load(y + v * VEC_WIDTH) + (sums[0][v] + sums[1][v]));
}

VEC_INLINE void multiply_by_rows(bool has_halves, const few_product *product)
{
    const heft_cache_view matrix = product->matrix;
    const int64_t whole = TOGETHER * VEC_WIDTH;
    for (int64_t first = 0; first < product->rows; first += SLAB_ROWS) {
        const int64_t rows = heft_min(product->rows - first, SLAB_ROWS);
        const heft_cache_view slab = heft_cache_moved(matrix, first * matrix.row);
        for (int list = 0; list < product->count; list++) {
            const float *x = product->x.data + list * product->x.stride + first;
            float *y = product->y.data + list * product->y.stride;
            fetching ahead =
                start_fetching(slab, SLAB_ROWS, matrix.row, product->columns, list, product->count);
            int64_t j = 0;
            for (; j + whole <= product->columns; j += whole)
                add_rows(has_halves, y + j, x, heft_cache_moved(slab, j), rows, whole, &ahead);
            if (j < product->columns)
                add_rows(has_halves, y + j, x, heft_cache_moved(slab, j), rows,
                         product->columns - j, &ahead);
        }
    }
}

/* The dot products of x with up to a vector of contiguous columns. */
VEC_INLINE vec dot_columns(bool has_halves, const float *x, heft_cache_view slab, int64_t rows,
                           int64_t columns, fetching *ahead)
{
    vec sums[VEC_WIDTH] = {{0}};
    int64_t i = 0;
    for (; columns >= VEC_WIDTH && i + VEC_WIDTH <= rows; i += VEC_WIDTH) {
        const vec part = vec_load(x + i);
        VEC_UNROLL
        for (int j = 0; j < VEC_WIDTH; j++) {
            fetch_next(ahead);
            sums[j] = vec_fma(
                part, vec_load_numbers(has_halves, slab.data, j * slab.column + i, VEC_WIDTH),
                sums[j]);
        }
    }
    vec rest = vec_zero();
    for (int j = 0; i < rows && j < heft_min(columns, VEC_WIDTH); j++) {
        vec sum = vec_zero();
        for (int64_t k = i; k < rows; k += VEC_WIDTH)
            sum = vec_fma(vec_load_up_to(x + k, rows - k),
                          vec_load_numbers(has_halves, slab.data, j * slab.column + k, rows - k),
                          sum);
        rest = vec_select(vec_first_lanes(j), rest, vec_broadcast(vec_reduce_sum(sum)));
    }
    return vec_sum_each(sums) + rest;
}

VEC_INLINE void multiply_by_columns(bool has_halves, const few_product *product)
{
    const heft_cache_view matrix = product->matrix;
    for (int64_t first = 0; first < product->columns; first += VEC_WIDTH) {
        const heft_cache_view slab = heft_cache_moved(matrix, first * matrix.column);
        for (int list = 0; list < product->count; list++) {
            float *y = product->y.data + list * product->y.stride + first;
            fetching ahead =
                start_fetching(slab, VEC_WIDTH, matrix.column, product->rows, list, product->count);
            vec_store(y, vec_load(y) +
                             dot_columns(has_halves, product->x.data + list * product->x.stride,
                                         slab, product->rows, product->columns - first, &ahead));
        }
    }
}

static void multiply(const few_product *product)
{
    const heft_cache_view matrix = product->matrix;
    if (matrix.column == 1 && matrix.has_halves)
        multiply_by_rows(true, product);
    else if (matrix.column == 1)
        multiply_by_rows(false, product);
    else if (matrix.has_halves)
        multiply_by_columns(true, product);
    else
        multiply_by_columns(false, product);
}

/* Caps and masks a query's scores of a block of keys, and pads them to whole vectors. */
static void adjust_scores(const heft_head *head, int64_t query, heft_key_range block, float *scores)
{
    const int64_t count = block.end - block.first;
    for (int64_t i = 0; head->softcap > 0 && i < count; i += VEC_WIDTH)
        vec_store(scores + i, vec_tanh(vec_load(scores + i) / head->softcap) * head->softcap);
    const heft_matrix_view mask = head->mask;
    for (int64_t i = 0; mask.data && i < count; i += VEC_WIDTH) {
        const float *from = mask.data + query * mask.row + (block.first + i) * mask.column;
        const vec addend = mask.column ? vec_load_up_to(from, count - i) : vec_broadcast(*from);
        vec_store(scores + i, vec_load(scores + i) + addend);
    }
    const heft_key_range seen = heft_keys_of_query(head, query);
    for (int64_t i = 0; i < heft_min(seen.first - block.first, count); i++)
        scores[i] = -INFINITY;
    for (int64_t i = heft_clamp(seen.end - block.first, 0, count);
         i < heft_round_up(count, VEC_WIDTH); i++)
        scores[i] = -INFINITY;
}

static heft_weighing *weighing_of(const heft_head *head, const float *share)
{
    return (heft_weighing *)(share + heft_round_up(head->width, VEC_WIDTH));
}

static float power_of(float exponent)
{
    return vec_exp_of_shifted(vec_broadcast(exponent))[0];
}

/* Turns scores into weights, and brings the share to their peak. */
static void weigh(const heft_head *head, float *scores, int64_t count, float *share)
{
    heft_weighing *weighing = weighing_of(head, share);
    vec peaks = vec_broadcast(weighing->peak);
    for (int64_t i = 0; i < count; i += VEC_WIDTH)
        peaks = vec_max(vec_load(scores + i), peaks);
    const float peak = vec_reduce_max(peaks);
    vec sums = vec_zero();
    for (int64_t i = 0; i < count; i += VEC_WIDTH) {
        const vec weights = vec_exp_of_shifted(vec_load(scores + i) - peak);
        vec_store(scores + i, weights);
        sums += weights;
    }
    const float shrinkage = power_of(weighing->peak - peak);
    for (int64_t i = 0; i < head->width; i += VEC_WIDTH)
        vec_store(share + i, vec_load(share + i) * shrinkage);
    *weighing = (heft_weighing){peak, weighing->sum * shrinkage + vec_reduce_sum(sums)};
}

static void scale_query(const heft_head *head, int64_t query, float *to)
{
    const float *from = head->query.data + query * head->query.row;
    int64_t i = 0;
    for (; head->query.column == 1 && i + VEC_WIDTH <= head->depth; i += VEC_WIDTH)
        vec_store(to + i, vec_load(from + i) * head->scale);
    for (; i < head->depth; i++)
        to[i] = from[i * head->query.column] * head->scale;
}

void HEFT_SIMD(attend_to_keys)(const heft_head *heads, int count, heft_key_range keys,
                               float *shares, float *scratch)
{
    const heft_head *any = heads;
    const int each = (int)any->queries;
    const int rows = count * each;
    const lists scores = {scratch, FEW_KEY_BLOCK};
    const lists queries = {scratch + MOST_FEW_ROWS * FEW_KEY_BLOCK,
                           heft_round_up(any->depth, VEC_WIDTH)};
    const lists mixed = {shares, heft_share_floats(any)};
    memset(shares, 0, (size_t)(rows * mixed.stride) * sizeof(float));
    for (int row = 0; row < rows; row++) {
        scale_query(&heads[row / each], row % each, queries.data + row * queries.stride);
        *weighing_of(any, shares + row * mixed.stride) = heft_start_weighing(-INFINITY);
    }
    for (int64_t first = keys.first; first < keys.end; first += FEW_KEY_BLOCK) {
        const int64_t length = heft_min(keys.end - first, FEW_KEY_BLOCK);
        heft_cache_view columns = heft_cache_moved(any->key, first * any->key.row);
        columns.row = any->key.column;
        columns.column = any->key.row;
        for (int row = 0; row < rows; row++)
            memset(scores.data + row * scores.stride, 0,
                   (size_t)heft_round_up(length, VEC_WIDTH) * sizeof(float));
        multiply(&(few_product){scores, queries, rows, columns, any->depth, length});
        for (int row = 0; row < rows; row++) {
            float *own = scores.data + row * scores.stride;
            adjust_scores(&heads[row / each], row % each, (heft_key_range){first, first + length},
                          own);
            weigh(any, own, length, shares + row * mixed.stride);
        }
        const heft_cache_view values = heft_cache_moved(any->value, first * any->value.row);
        multiply(&(few_product){mixed, scores, rows, values, length, any->width});
    }
}

bool HEFT_SIMD(join_shares)(const heft_head *head, const float *shares, int64_t parts,
                            int64_t stride, float *scratch)
{
    bool is_sound = true;
    for (int64_t query = 0; query < head->queries; query++, shares += heft_share_floats(head)) {
        const heft_weighing sink = heft_start_weighing(head->sink);
        float peak = sink.peak;
        for (int64_t part = 0; part < parts; part++)
            if (weighing_of(head, shares + part * stride)->peak > peak)
                peak = weighing_of(head, shares + part * stride)->peak;
        float sum = sink.sum * power_of(sink.peak - peak);
        for (int64_t part = 0; part < parts; part++) {
            const float *share = shares + part * stride;
            const float factor = power_of(weighing_of(head, share)->peak - peak);
            sum += weighing_of(head, share)->sum * factor;
            for (int64_t i = 0; i < head->width; i += VEC_WIDTH)
                vec_store(scratch + i, vec_fma(vec_load(share + i), vec_broadcast(factor),
                                               part ? vec_load(scratch + i) : vec_zero()));
        }
        heft_write_attended(head, query, scratch, sum);
        is_sound &= !heft_may_hide(head) || fold_is_finite(scratch, head->width);
    }
    return is_sound;
}
