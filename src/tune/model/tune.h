/* Tuning a whole model. A run on each sample shows which segments there are and what they are
 * given. The tuner (tune/tuner.h) then measures each of those. */
#ifndef HEFT_TUNE_MODEL_TUNE_H
#define HEFT_TUNE_MODEL_TUNE_H

#include "session/context.h"
#include "tune/tuner.h"

/* heft_tune, for idle samples of one model. Errors go to the first sample's workspace. */
heft_status heft_tune_samples(heft_context *const *samples, size_t count,
                              heft_progress_callback *progress, void *user, const char **report);

/* A model's heft_tuning_hook. It tunes once for each bucket of input sizes. */
heft_status heft_tune_before_run(heft_context *context);

/* Runs on the inputs of another context, with the outputs on the host. Errors go to the
 * workspace. */
heft_status heft_context_rehearse(heft_context *context, const heft_context *sample,
                                  heft_tuner *tuner);

#endif
