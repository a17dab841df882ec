/* heft.Attention(Q, K, V, like, bias?, lengths?, past?, sinks?) is attention as one operator, with
 * the meanings that heft_attention gives. Everything is float32, but that K and V may be float16.
 * `like` is a shape, whose rank the result takes as in heft.MergeHeads.
 *
 * Only simd has a kernel for it, so for other engines it is expanded into the core. */
#ifndef HEFT_OPS_ATTENTION_WHOLE_H
#define HEFT_OPS_ATTENTION_WHOLE_H

#include "ops/op.h"

enum {
    HEFT_ATTENTION_QUERY,
    HEFT_ATTENTION_KEY,
    HEFT_ATTENTION_VALUE,
    HEFT_ATTENTION_LIKE,
    HEFT_ATTENTION_BIAS,
    HEFT_ATTENTION_LENGTHS,
    HEFT_ATTENTION_PAST,
    HEFT_ATTENTION_SINKS, /* one, or one for each head of the query */
    HEFT_ATTENTION_INPUTS
};

/* Which keys a query may see, by its position among them. */
typedef struct heft_sight {
    int64_t window; /* these two are as in heft_attention; a causal reach is 1 */
    int64_t reach;
    bool last_sees_all;
} heft_sight;

typedef struct heft_attention_params {
    heft_sight sight;
    float scale;
    float softcap;
} heft_attention_params;

typedef struct heft_key_range {
    int64_t first;
    int64_t end; /* not before `first` */
} heft_key_range;

/* Reads the attributes causal, reach, window and last_sees_all. */
heft_sight heft_read_sight(const heft_node *node);

static inline heft_key_range heft_keys_in_sight(heft_sight sight, int64_t position, bool is_last,
                                                int64_t keys)
{
    heft_key_range range = {0, keys};
    if (sight.reach > 0 && !(sight.last_sees_all && is_last))
        range.end = heft_clamp(position + sight.reach, 0, keys);
    if (sight.window > 0)
        range.first = heft_clamp(position + 1 - sight.window, 0, range.end);
    return range;
}

/* The position of a sequence's first query. `past` may be NULL. */
int64_t heft_first_position(const heft_array *past, int64_t sequence);

/* Lowers `keys` to those that a sequence has, and that the bias is long enough for. Both arrays may
 * be NULL. */
heft_status heft_count_keys(const heft_call *call, const heft_array *lengths,
                            const heft_array *bias, int64_t sequence, int64_t *keys);

/* Checks those three against scores of this shape: [batch, heads, queries, keys]. */
heft_status heft_check_masks(const heft_call *call, int bias, int lengths, int past,
                             const int64_t *scores);

/* The scale of a call of heft.Attention. */
float heft_attention_scale(const heft_call *call);

#endif
