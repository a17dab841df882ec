/* What products and convolutions do to their sums: activation(alpha * sum + bias + residual). */
#ifndef HEFT_ENGINES_SIMD_GEMM_EPILOGUE_H
#define HEFT_ENGINES_SIMD_GEMM_EPILOGUE_H

#include <math.h>

#include "engines/kernel.h"
#include "engines/simd/elementwise/activate.h"

/* An activation that only clips is applied in registers. Any other would bloat every kernel, so
 * it is applied to results that have just been stored and are still in the cache. */
typedef struct heft_epilogue {
    float alpha;
    bool clips;
    float low;
    float high;
    heft_activation after_store;
    bool is_rough;
    bool keeps_denormals; /* as a kernel of integers does */
} heft_epilogue;

static inline heft_epilogue heft_epilogue_make(float alpha, heft_activation activation)
{
    if (activation.kind == HEFT_ACT_RELU)
        return (heft_epilogue){alpha, true, 0, INFINITY};
    if (activation.kind == HEFT_ACT_CLIP)
        return (heft_epilogue){alpha, true, activation.alpha, activation.beta};
    return (heft_epilogue){alpha, false, -INFINITY, INFINITY, activation};
}

/* A kernel that rounds its operands has no use for an activation's last digits. */
static inline heft_epilogue heft_epilogue_for(const heft_site *site, float alpha,
                                              heft_activation activation)
{
    heft_epilogue epilogue = heft_epilogue_make(alpha, activation);
    epilogue.is_rough = site->narrows;
    return epilogue;
}

VEC_INLINE vec heft_epilogue_clip(const heft_epilogue *epilogue, vec v)
{
    return vec_clip(v, vec_broadcast(epilogue->low), vec_broadcast(epilogue->high));
}

static inline void heft_epilogue_after_store(const heft_epilogue *epilogue, float *results,
                                             int64_t rows, int64_t length, int64_t stride)
{
    if (epilogue->after_store.kind == HEFT_ACT_NONE)
        return;
    if (epilogue->is_rough)
        HEFT_SIMD(activate_roughly)(epilogue->after_store, results, rows, length, stride);
    else if (epilogue->keeps_denormals)
        HEFT_SIMD(activate)(epilogue->after_store, results, results, rows, length, stride);
    else
        HEFT_SIMD(activate_sums)(epilogue->after_store, results, rows, length, stride);
}

/* The data of a bias or a residual; NULL if there is none. */
static inline const float *heft_addend(const heft_call *call, int input)
{
    const heft_array *addend = heft_optional_input(call, input);
    return addend ? addend->data : NULL;
}

static inline const float *heft_addend_at(const float *addend, int64_t offset)
{
    return addend ? addend + offset : NULL;
}

#endif
