/* A private copy of a model, which runs samples with layers in lower precisions while the model's
 * own callers go on undisturbed. */
#ifndef HEFT_TUNE_MODEL_PRECISION_TRIAL_H
#define HEFT_TUNE_MODEL_PRECISION_TRIAL_H

#include "session/context.h"
#include "tune/tuner.h"

/* Set the first four fields, and zero the rest. Close it whether or not it opens. */
typedef struct heft_precision_trial {
    heft_context *const *samples;
    int sample_count;
    heft_tuner *tuner;
    heft_error *error;

    heft_arena arena;
    heft_planner planner;
    heft_model *model;
    heft_array **expected; /* each sample's outputs, in the model's own precision */

    /* A context keeps the weights of the plan that it last ran, so one for each precision spares
     * packing them again. */
    heft_context *contexts[HEFT_PRECISION_COUNT + 1];
} heft_precision_trial;

enum {
    HEFT_MIXED_PRECISIONS = HEFT_PRECISION_COUNT
};

heft_status heft_precision_trial_open(heft_precision_trial *self);
void heft_precision_trial_close(heft_precision_trial *self);

/* For the runs that follow. The list is borrowed; see select/precisions.h. */
void heft_precision_trial_use(heft_precision_trial *self, const char *layers);

/* Runs a sample in one of the contexts. The observer may be NULL. */
heft_status heft_precision_trial_run(heft_precision_trial *self, int context, int sample,
                                     const heft_observer *observer);

/* The largest relative L2 error among the outputs of that run. Infinite if they differ in shape, or
 * in what is not a finite number. */
double heft_precision_trial_error(const heft_precision_trial *self, int context, int sample);

#endif
