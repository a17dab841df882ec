/* Whether tuning found a model right and faster on GPUs, as rows among the store's winners. A
 * verdict is for one model's bytes, its options, the CPU and GPUs, and a bucket of input sizes.
 * The caller holds the lock of the model's `auto_gpu`. */
#ifndef HEFT_SESSION_GPU_VERDICTS_H
#define HEFT_SESSION_GPU_VERDICTS_H

#include "session/model.h"

typedef struct heft_gpu_verdict {
    bool uses_gpu;
    const char *reason; /* NULL if there is no verdict */
    double us;          /* of the way that was chosen; it is stored, but not found again */
} heft_gpu_verdict;

/* Without `gpus` any GPUs match, and without `bucket` any sizes; a verdict for GPUs is then
 * preferred. The reason lasts as long as the model. */
heft_status heft_gpu_verdict_find(const heft_model *model, const heft_selector *gpus,
                                  const uint64_t *bucket, heft_gpu_verdict *verdict,
                                  heft_error *error);

heft_status heft_gpu_verdict_store(const heft_model *model, const heft_selector *gpus,
                                   uint64_t bucket, const heft_gpu_verdict *verdict,
                                   heft_error *error);

#endif
