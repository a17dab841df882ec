/* Attention for some queries of one head. There are two fast methods, one for many queries and one
 * for few, and a slow one that repairs their result when a hidden key or value is not finite. */
#ifndef HEFT_ENGINES_SIMD_ATTENTION_ATTENTION_H
#define HEFT_ENGINES_SIMD_ATTENTION_ATTENTION_H

#include "engines/simd/gemm/strip.h"
#include "ops/fused/attention.h"

/* Element (i, j) is at `data[i * row + j * column]`. */
typedef struct heft_matrix_view {
    float *data;
    int64_t row;
    int64_t column;
} heft_matrix_view;

typedef struct heft_head {
    int64_t queries;
    int64_t keys;
    int64_t depth;
    int64_t width;
    float scale;
    bool zeroes_nan;
    bool is_bf16;           /* attend_in_lanes multiplies in bfloat16; the depth is even */
    heft_matrix_view query; /* queries x depth */
    heft_matrix_view key;   /* keys x depth */
    heft_matrix_view value; /* keys x width */
    heft_matrix_view mask;  /* queries x keys, with a column stride of 1 or 0; or no data */
    heft_matrix_view y;     /* queries x width */
} heft_head;

enum {
    ATTENTION_KEY_BLOCK = 96
};

/* Writes one query's result, from its weighted values and the sum of the weights. */
static inline void heft_write_attended(const heft_head *head, int64_t query, const float *mixed,
                                       float sum)
{
    bool counts = sum > 0 || !head->zeroes_nan;
    float factor = 1 / sum;
    float *to = head->y.data + query * head->y.row;
    for (int64_t i = 0; i < head->width; i++)
        to[i * head->y.column] = counts ? mixed[i] * factor : 0;
}

/* The two fast methods return false if there is a mask and some sum was not finite. */

/* Gives each of at most TILE_MAX_COLUMNS queries a lane, and takes the keys a block at a time. */
bool HEFT_SIMD(attend_in_lanes)(const heft_head *head, float *scratch);

static inline int64_t heft_lanes_scratch(const heft_head *head)
{
    int64_t rows = head->depth + head->width + ATTENTION_KEY_BLOCK;
    int64_t row = heft_round_up(heft_max(head->depth, head->width), VEC_WIDTH);
    return rows * TILE_MAX_COLUMNS + (head->is_bf16 ? ATTENTION_KEY_BLOCK * row : 0);
}

/* For too few queries to fill a vector. Keys and values must each be contiguous one way. */
bool HEFT_SIMD(attend_in_turn)(const heft_head *head, float *scratch);

static inline int64_t heft_turn_scratch(const heft_head *head)
{
    return heft_round_up(head->depth, VEC_WIDTH) + heft_round_up(head->width, VEC_WIDTH) +
           heft_round_up(head->keys, VEC_WIDTH);
}

/* Slowly redoes the queries from which the mask hides something, in either method's scratch. */
void HEFT_SIMD(attend_to_visible)(const heft_head *head, float *scratch);

#endif
