/* Attention for some queries of one head. There are two fast methods, one for many queries and one
 * for few, and a slow one that repairs their result when a hidden key or value is not finite. */
#ifndef HEFT_ENGINES_SIMD_ATTENTION_ATTENTION_H
#define HEFT_ENGINES_SIMD_ATTENTION_ATTENTION_H

#include <float.h>

#include "engines/simd/elementwise/halves.h"
#include "engines/simd/gemm/strip.h"
#include "ops/attention/whole.h"
#include "ops/fused/attention.h"

/* Element (i, j) is at `data[i * row + j * column]`. */
typedef struct heft_matrix_view {
    float *data;
    int64_t row;
    int64_t column;
} heft_matrix_view;

/* The same for keys or values, which may be float16. */
typedef struct heft_cache_view {
    const void *data;
    int64_t row;
    int64_t column;
    bool has_halves;
} heft_cache_view;

static inline heft_cache_view heft_cache_moved(heft_cache_view view, int64_t elements)
{
    const int64_t size = view.has_halves ? sizeof(uint16_t) : sizeof(float);
    view.data = (const char *)view.data + elements * size;
    return view;
}

typedef struct heft_head {
    int64_t queries;
    int64_t keys;
    int64_t depth;
    int64_t width;
    float scale;
    float softcap; /* 0 for none */
    float sink;    /* a score that takes weight but has no value; or -inf */
    heft_sight sight;
    int64_t position; /* of the first query, among the keys */
    bool zeroes_nan;
    bool zeroes_starved;    /* a query that sees no key gives zeros, and not NaN */
    bool is_bf16;           /* attend_in_lanes multiplies in bfloat16; the depth is even */
    heft_matrix_view query; /* queries x depth */
    heft_cache_view key;    /* keys x depth */
    heft_cache_view value;  /* keys x width */
    heft_matrix_view mask;  /* queries x keys, with a column stride of 1 or 0; or no data */
    heft_matrix_view y;     /* queries x width */
} heft_head;

enum {
    ATTENTION_KEY_BLOCK = 96,
    MOST_FEW_ROWS = 16, /* queries of all the heads that attend_to_keys takes together */
    FEW_KEY_BLOCK = 256
};

static inline heft_key_range heft_keys_of_query(const heft_head *head, int64_t query)
{
    return heft_keys_in_sight(head->sight, head->position + query, query == head->queries - 1,
                              head->keys);
}

/* Whether a key that is read may be hidden from some query. */
static inline bool heft_may_hide(const heft_head *head)
{
    return head->mask.data || heft_keys_of_query(head, 0).end < head->keys ||
           heft_keys_of_query(head, head->queries - 1).first > 0;
}

/* A query's softmax so far. The sum, and the values that it has mixed, are relative to the peak. */
typedef struct heft_weighing {
    float peak; /* finite, so that scores of -inf add 0, and not NaN */
    float sum;
} heft_weighing;

static inline heft_weighing heft_start_weighing(float sink)
{
    return sink == -INFINITY ? (heft_weighing){-FLT_MAX, 0} : (heft_weighing){sink, 1};
}

/* Whether a query with this sum of weights gives zeros. */
static inline bool heft_gives_zeros(const heft_head *head, float sum)
{
    return head->zeroes_nan ? !(sum > 0) : head->zeroes_starved && sum == 0;
}

/* Writes one query's result, from its weighted values and the sum of the weights. */
static inline void heft_write_attended(const heft_head *head, int64_t query, const float *mixed,
                                       float sum)
{
    const bool counts = !heft_gives_zeros(head, sum);
    const float factor = 1 / sum;
    float *to = head->y.data + query * head->y.row;
    int64_t i = 0;
    for (; counts && head->y.column == 1 && i + VEC_WIDTH <= head->width; i += VEC_WIDTH)
        vec_store(to + i, vec_load(mixed + i) * factor);
    for (; i < head->width; i++)
        to[i * head->y.column] = counts ? mixed[i] * factor : 0;
}

/* ---- Many queries ---- */

/* Gives each of at most TILE_MAX_COLUMNS queries a lane, and takes the keys a block at a time.
 * False if something is hidden, and some sum was not finite. */
bool HEFT_SIMD(attend_in_lanes)(const heft_head *head, float *scratch);

static inline int64_t heft_lanes_scratch(const heft_head *head)
{
    int64_t rows = head->depth + head->width + (head->softcap > 0 ? 2 : 1) * ATTENTION_KEY_BLOCK;
    int64_t row = heft_round_up(heft_max(head->depth, head->width), VEC_WIDTH);
    bool converts = head->is_bf16 || head->key.has_halves;
    return rows * TILE_MAX_COLUMNS + (converts ? ATTENTION_KEY_BLOCK * row : 0);
}

/* ---- Few queries, as in decoding ---- */

/* The floats of one query's share of a result: its mixed values, and then its weighing. */
static inline int64_t heft_share_floats(const heft_head *head)
{
    return heft_round_up(head->width, VEC_WIDTH) + VEC_WIDTH;
}

/* Attends to some of the keys of `count` heads that have the same keys and values, which are each
 * contiguous one way. Leaves a share for each query of each head. */
void HEFT_SIMD(attend_to_keys)(const heft_head *heads, int count, heft_key_range keys,
                               float *shares, float *scratch);

static inline int64_t heft_few_scratch(const heft_head *head)
{
    return MOST_FEW_ROWS * (heft_round_up(head->depth, VEC_WIDTH) + FEW_KEY_BLOCK);
}

/* Writes a head's result from the shares of `parts` ranges of keys, which lie `stride` apart.
 * Returns as attend_in_lanes does. */
bool HEFT_SIMD(join_shares)(const heft_head *head, const float *shares, int64_t parts,
                            int64_t stride, float *scratch);

/* Slowly redoes the queries from which something is hidden. The scratch holds one value. */
void HEFT_SIMD(attend_to_visible)(const heft_head *head, float *scratch);

#endif
