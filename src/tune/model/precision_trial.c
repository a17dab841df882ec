#include "tune/model/precision_trial.h"

#include <math.h>

#include "tune/model/difference.h"
#include "tune/model/tune.h"

void heft_precision_trial_use(heft_precision_trial *self, const char *layers)
{
    self->planner.layers = layers;
    heft_model_forget_plans(self->model);
}

heft_status heft_precision_trial_run(heft_precision_trial *self, int context, int sample,
                                     const heft_observer *observer)
{
    heft_context **place = &self->contexts[context];
    if (!*place)
        HEFT_TRY(heft_context_new(self->model, place, self->error));
    (*place)->runner.observer = observer ? *observer : (heft_observer){0};
    heft_status status = heft_context_rehearse(*place, self->samples[sample], self->tuner);
    if (status != HEFT_OK) {
        *self->error = (*place)->runner.workspace.error;
        return status;
    }
    status = heft_tuner_report(self->tuner);
    if (status != HEFT_OK)
        *self->error = self->tuner->workspace.error;
    return status;
}

static heft_status record_outputs(heft_precision_trial *self, int sample)
{
    HEFT_TRY(heft_precision_trial_run(self, HEFT_PRECISION_MODEL, sample, NULL));
    size_t count = heft_output_count(self->model);
    heft_array *outputs = self->expected[sample] =
        heft_arena_alloc(&self->arena, count, sizeof *outputs);
    if (!outputs)
        return heft_out_of_memory(self->error);
    const heft_frame *frame = self->contexts[HEFT_PRECISION_MODEL]->frame;
    for (size_t i = 0; i < count; i++)
        if (heft_frame_output(frame, (int)i)->type != HEFT_NO_TYPE)
            HEFT_TRY(heft_array_clone_deep(heft_frame_output(frame, (int)i), &self->arena,
                                           &outputs[i], self->error));
    return HEFT_OK;
}

heft_status heft_precision_trial_open(heft_precision_trial *self)
{
    const heft_model *base = self->samples[0]->model;
    heft_lock_init(&self->planner.lock);
    self->planner.selector = base->planner->selector;
    self->planner.weights = heft_weights_create();
    self->expected =
        heft_arena_alloc(&self->arena, (size_t)self->sample_count, sizeof(heft_array *));
    if (!self->planner.weights || !self->expected)
        return heft_out_of_memory(self->error);
    /* The constants are the base's, so only its cache may drop them. */
    heft_pin_originals(self->planner.weights);

    HEFT_TRY(heft_model_derive(base, &self->model, self->error));
    self->model->planner = &self->planner;
    HEFT_TRY(heft_model_finish(self->model, self->error));
    for (int i = 0; i < self->sample_count; i++)
        HEFT_TRY(record_outputs(self, i));
    return HEFT_OK;
}

void heft_precision_trial_close(heft_precision_trial *self)
{
    for (int i = 0; i < HEFT_COUNT(self->contexts); i++)
        heft_context_free(self->contexts[i]);
    heft_model_free(self->model);
    heft_weights_destroy(self->planner.weights);
    heft_lock_destroy(&self->planner.lock);
    heft_arena_release(&self->arena);
}

double heft_precision_trial_error(const heft_precision_trial *self, int context, int sample)
{
    double worst = 0;
    for (int i = 0; i < (int)heft_output_count(self->model); i++) {
        const heft_array *actual = heft_frame_output(self->contexts[context]->frame, i);
        worst = fmax(worst, heft_relative_difference(actual, &self->expected[sample][i]));
    }
    return worst;
}
