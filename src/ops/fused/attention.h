/* heft.FusedAttention(Q, Kt, V, mask?, factor?) = Softmax(scale * factor * Q Kt + mask) V, with the
 * softmax along the last axis. Leading axes broadcast as they do for MatMul, and the mask
 * broadcasts to the scores. On the host, Kt and V may be float16. Only passes/fuse/attention.c
 * makes it. */
#ifndef HEFT_OPS_FUSED_ATTENTION_H
#define HEFT_OPS_FUSED_ATTENTION_H

#include "devices/device.h"
#include "ops/op.h"

enum {
    HEFT_FUSED_QUERY, /* [..., queries, depth] */
    HEFT_FUSED_KEY,   /* [..., depth, keys] */
    HEFT_FUSED_VALUE, /* [..., keys, width] */
    HEFT_FUSED_MASK,
    HEFT_FUSED_FACTOR, /* one element; not on a GPU */
    HEFT_FUSED_INPUTS
};

/* A mask this low swallows any score that a model can have, so a kernel need not read the key. */
#define HEFT_HIDING_MASK (-1e30F)

static inline bool heft_mask_hides(float mask)
{
    return mask <= HEFT_HIDING_MASK;
}

/* A query to which no key is shown may weigh the hidden ones after all. */
static inline bool heft_mask_shows(float mask)
{
    return mask > HEFT_HIDING_MASK / 2;
}

typedef struct heft_fused_attention_params {
    float scale;
    int64_t group; /* of queries' heads, on the third axis from the end, to each of Kt and V; not on
                      a GPU */
    bool zeroes_nan; /* weights that are NaN count as zero; not on a GPU */
} heft_fused_attention_params;

/* NULL if a kernel computes it for these shapes on this device (NULL for the host), else why not.
 * The pass and the kernels all ask, so that nothing is fused only to fall back on the reference. */
const char *heft_fused_attention_obstacle(const heft_device *device, const heft_array *key,
                                          const heft_array *output);

#endif
