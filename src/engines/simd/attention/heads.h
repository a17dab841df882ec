/* Finds the heads in a call of heft.Attention or heft.FusedAttention. */
#ifndef HEFT_ENGINES_SIMD_ATTENTION_HEADS_H
#define HEFT_ENGINES_SIMD_ATTENTION_HEADS_H

#include "engines/simd/attention/attention.h"

/* One leading axis, with each operand's stride along it. */
typedef struct heft_head_axis {
    int64_t count;
    int64_t query;
    int64_t key;
    int64_t value;
    int64_t mask;
    int64_t y;
} heft_head_axis;

typedef struct heft_heads {
    heft_head each; /* with no data, and with all the keys that there is room for */
    bool is_whole;  /* the operator is heft.Attention, whose first axis is that of the sequences */
    int64_t count;
    int64_t group; /* neighbouring heads that have the same keys and values */
    int rank;
    heft_head_axis axes[HEFT_MAX_RANK];
} heft_heads;

heft_heads HEFT_SIMD(describe_heads)(const heft_call *call);

/* The most keys that any head must read. Fails if a sequence's length is out of range. */
heft_status HEFT_SIMD(count_keys_to_read)(const heft_heads *heads, const heft_call *call,
                                          int64_t *most);

/* After that. */
heft_head HEFT_SIMD(head_at)(const heft_heads *heads, const heft_call *call, int64_t index);

/* Those that any of the queries sees. */
static inline heft_key_range heft_keys_of_head(const heft_head *head)
{
    return (heft_key_range){heft_keys_of_query(head, 0).first,
                            heft_keys_of_query(head, head->queries - 1).end};
}

/* Keeps only some of the queries, and drops the keys at either end that none of those sees. */
void HEFT_SIMD(cut_head)(heft_head *head, int64_t first, int64_t count);

#endif
