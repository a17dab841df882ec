/* Under `devices=auto`, decides whether a tuned model is to run on the GPUs: it must give the CPU's
 * answer there on every sample, and take less time. See auto_gpu.h. */
#ifndef HEFT_TUNE_MODEL_GPU_TRIAL_H
#define HEFT_TUNE_MODEL_GPU_TRIAL_H

#include "session/context.h"
#include "tune/tuner.h"

/* Stores a verdict for each bucket of the samples, and adds its reason to `reasons`, which may be
 * NULL. The tuner's selector is that of the GPUs. `fault` is how tuning them failed, or NULL.
 * A GPU that fails is a warning, and is given up. */
heft_status heft_try_gpus(heft_context *const *samples, int count, heft_tuner *tuner,
                          const heft_error *fault, json_t *reasons, heft_error *error);

/* Whether there is a verdict for the context's inputs, on any GPUs. */
heft_status heft_gpus_were_tried(const heft_context *context, bool *were_tried, heft_error *error);

#endif
