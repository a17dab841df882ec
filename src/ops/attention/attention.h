/* What every attention operator is lowered to. Where it can be, that is heft.Attention (whole.h).
 * Otherwise it is the *core*: two matrix products around a Softmax, with a few small operators of
 * heft's own that arrange heads and build the mask.
 *
 * Query heads that share a key head form a group. Scores are [batch, key heads, group, queries,
 * keys], so that keys and values broadcast and are never repeated in memory. */
#ifndef HEFT_OPS_ATTENTION_ATTENTION_H
#define HEFT_OPS_ATTENTION_ATTENTION_H

#include "ops/op.h"

/* The inputs of heft.AttentionMask, all optional but the first. */
enum {
    HEFT_MASK_SHAPE, /* of the scores */
    HEFT_MASK_BIAS,  /* added, or bool for what takes part; keys that it is too short for do not */
    HEFT_MASK_PADDING, /* any form of com.microsoft's key mask */
    HEFT_MASK_LENGTHS, /* how many keys each sequence has */
    HEFT_MASK_PAST,    /* how many come before the first query, in each sequence or in all */
    HEFT_MASK_INPUTS
};

typedef struct heft_attention {
    heft_value *query; /* [batch, heads, length, size], as are the key and the value */
    heft_value *key;
    heft_value *value;
    heft_value *masks[HEFT_MASK_INPUTS]; /* the shape is filled in later */
    heft_value *sinks;                   /* optional scores that take weight but have no value */
    bool causal;
    bool last_sees_all; /* the last query is exempt from `causal` */
    int64_t window;     /* if positive, a query sees back this many keys, counting its own */
    int64_t reach;      /* likewise, forward */
    float scale;        /* 0 for the reciprocal of the square root of the size */
    float softcap;      /* 0 for none */
} heft_attention;

/* The steps of the core, which are all grouped. */
typedef enum heft_attention_stage {
    HEFT_SCORES_SCALED,
    HEFT_SCORES_CAPPED,
    HEFT_SCORES_MASKED,
    HEFT_SCORES_NORMALIZED,
} heft_attention_stage;

/* Emits attention, and makes its result the node's output 0, with the rank and type of input 0.
 * If the node has an output 3, returns the scores at `stage` for it, and otherwise NULL. A query
 * that may see no key gives zeros. */
heft_value *heft_emit_attention(heft_node *node, const heft_attention *attention,
                                heft_attention_stage stage);

/* Replaces a node of heft.Attention with the core. */
void heft_emit_attention_core(heft_node *node);

/* A view of [batch, length, heads * size] as [batch, heads, length, size]. An input that has that
 * form already is left so; `heads` may then be 0. */
heft_status heft_view_heads(const heft_call *call, const heft_array *x, int64_t heads,
                            heft_array *view);
heft_value *heft_emit_split_heads(heft_node *node, heft_value *x, int64_t heads);

/* Checks that heads of rank 4 make so many groups, in a batch of this size. */
heft_status heft_check_groups(const heft_call *call, const heft_array *x, int64_t batch,
                              int64_t groups);

/* The length of one axis, as a tensor of shape [1]. */
heft_value *heft_emit_dim(heft_node *node, heft_value *x, int64_t axis);

/* An int64 tensor of shape [1]. */
heft_value *heft_emit_int(heft_node *node, int64_t value);

/* The int64s from 0 up to the one in `count`. */
heft_value *heft_emit_indices(heft_node *node, heft_value *count);

/* The first `count` positions along an axis. */
heft_value *heft_emit_prefix(heft_node *node, heft_value *x, int64_t axis, heft_value *count);

/* Cuts `x` along an axis into `count` parts: equal ones if `sizes` is NULL. */
void heft_emit_parts(heft_node *node, heft_value *x, int64_t axis, heft_value *sizes, int count,
                     heft_value **parts);

/* Fails unless the node's input 0 holds floats. */
heft_status heft_check_float_query(const heft_node *node, heft_error *error);

/* Puts cached keys and values, if there are any, before the attention's own. */
heft_status heft_emit_past(heft_node *node, heft_attention *attention, heft_value *past_key,
                           heft_value *past_value, heft_error *error);

/* Reads a number of heads. Unless it is required, one that is absent reads as 0. */
heft_status heft_attr_heads(const heft_node *node, const char *name, bool required, int64_t *heads,
                            heft_error *error);

#endif
