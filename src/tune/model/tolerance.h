/* Spending the option `tolerance`: which layers compute in which precision. */
#ifndef HEFT_TUNE_MODEL_TOLERANCE_H
#define HEFT_TUNE_MODEL_TOLERANCE_H

#include "session/context.h"
#include "tune/tuner.h"

/* Chooses, stores the result, and has the model use it. `report` is as docs/precision.md says. */
heft_status heft_spend_tolerance(heft_context *const *samples, int count, heft_tuner *tuner,
                                 json_t **report, heft_error *error);

#endif
