/* Attention for one query at a time, as in decoding: two products of a vector and a matrix. */
#include "engines/simd/attention/attention.h"
#include "engines/simd/reduce/fold.h"
#include "engines/simd/vec/math.h"

enum {
    TOGETHER = 4 /* independent sums */
};

/* y = x M for a matrix whose rows are contiguous. */
static void add_rows(float *y, const float *x, heft_matrix_view matrix, int64_t rows,
                     int64_t columns)
{
    for (int64_t column = 0; column < columns; column += (int64_t)TOGETHER * VEC_WIDTH) {
        vec sums[TOGETHER] = {0};
        const int64_t left = columns - column;
        const float *row = matrix.data + column;
        for (int64_t i = 0; i < rows; i++, row += matrix.row) {
            VEC_UNROLL
            for (int64_t v = 0; v < TOGETHER; v++)
                if (v * VEC_WIDTH < left) {
                    vec part = vec_load_up_to(row + v * VEC_WIDTH, left - v * VEC_WIDTH);
                    sums[v] = vec_fma(vec_broadcast(x[i]), part, sums[v]);
                }
        }
        VEC_UNROLL
        for (int64_t v = 0; v < TOGETHER; v++)
            if (v * VEC_WIDTH < left)
                vec_store(y + column + v * VEC_WIDTH, sums[v]);
    }
}

/* The same where columns are contiguous. */
static void dot_columns(float *y, const float *x, heft_matrix_view matrix, int64_t rows,
                        int64_t columns)
{
    for (int64_t j = 0; j < columns; j++) {
        const float *column = matrix.data + j * matrix.column;
        vec sum = vec_zero();
        for (int64_t i = 0; i < rows; i += VEC_WIDTH)
            sum =
                vec_fma(vec_load_up_to(x + i, rows - i), vec_load_up_to(column + i, rows - i), sum);
        y[j] = vec_reduce_sum(sum);
    }
}

/* `y` has room for whole vectors. */
static void multiply(float *y, const float *x, heft_matrix_view matrix, int64_t rows,
                     int64_t columns)
{
    if (matrix.column == 1)
        add_rows(y, x, matrix, rows, columns);
    else
        dot_columns(y, x, matrix, rows, columns);
}

static void add_mask(float *scores, const float *mask, int64_t stride, int64_t keys)
{
    for (int64_t i = 0; i < keys; i += VEC_WIDTH) {
        vec addend = stride ? vec_load_up_to(mask + i, keys - i) : vec_broadcast(*mask);
        vec_store(scores + i, vec_load_up_to(scores + i, keys - i) + addend);
    }
}

/* Turns scores into weights, and returns their sum. */
static float weigh(float *scores, int64_t keys)
{
    int64_t padded = heft_round_up(keys, VEC_WIDTH);
    for (int64_t i = keys; i < padded; i++)
        scores[i] = -INFINITY;
    vec peaks = vec_broadcast(-FLT_MAX);
    for (int64_t i = 0; i < padded; i += VEC_WIDTH)
        peaks = vec_max(vec_load(scores + i), peaks);
    float peak = vec_reduce_max(peaks);
    for (int64_t i = 0; i < padded; i += VEC_WIDTH)
        vec_store(scores + i, vec_exp_of_shifted(vec_load(scores + i) - peak));
    return vec_reduce_sum(fold_row(FOLD_SUM, scores, padded, vec_zero()));
}

bool HEFT_SIMD(attend_in_turn)(const heft_head *head, float *scratch)
{
    float *scaled = scratch;
    float *mixed = scaled + heft_round_up(head->depth, VEC_WIDTH);
    float *scores = mixed + heft_round_up(head->width, VEC_WIDTH);
    const heft_matrix_view key_columns = {head->key.data, head->key.column, head->key.row};
    const heft_matrix_view mask = head->mask;
    bool is_sound = true;
    for (int64_t query = 0; query < head->queries; query++) {
        const float *from = head->query.data + query * head->query.row;
        for (int64_t i = 0; i < head->depth; i++)
            scaled[i] = from[i * head->query.column] * head->scale;
        multiply(scores, scaled, key_columns, head->depth, head->keys);
        if (mask.data)
            add_mask(scores, mask.data + query * mask.row, mask.column, head->keys);
        float sum = weigh(scores, head->keys);
        multiply(mixed, scores, head->value, head->keys, head->width);
        heft_write_attended(head, query, mixed, sum);
        is_sound &= !mask.data || fold_is_finite(mixed, head->width);
    }
    return is_sound;
}
