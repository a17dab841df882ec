/* Chooses where a tail is split, by timing each way on the first batch: its first steps on the
 * host, and the rest as a graph that leaves its result on the model's device. So the copy counts,
 * and with it whether pictures cross as bytes. */
#include <math.h>

#include "pipeline/stream/model_stage.h"
#include "session/context.h"
#include "session/tensors.h"
#include "tune/clock.h"

enum {
    TRIES = 3 /* of which the first sets things up */
};

/* Moving steps must gain more than the timings' noise. */
static const double margin_for_moving = 0.9;

typedef struct trial {
    const heft_model *model;
    const heft_device *device;
    const heft_record *record;
    heft_prefix rest; /* what is not yet done */
    heft_cell cell;
    heft_arena arena;
    heft_error *error;
} trial;

static double now_us(const trial *self)
{
    return heft_platform_clock(self->model->planner->selector->platform)->now_us();
}

/* On the CPU alone, the cost is the processor time that the graph takes from the other stages. */
static heft_status time_runs(trial *self, heft_context *context, double *us)
{
    heft_tensor tensor;
    size_t first_draws = 1;
    context->output_device = self->device;
    context->runner.strict = false;
    context->runner.workspace.tracer = NULL;
    HEFT_TRY(heft_array_to_tensor(&self->cell.array, NULL, &tensor, self->error));
    HEFT_TRY(heft_context_feed(context, 0, &tensor, self->error));
    HEFT_TRY(heft_prefix_draw(&self->rest, self->record, context, &first_draws, &self->arena,
                              self->error));
    *us = INFINITY;
    for (int i = 0; i < TRIES; i++) {
        double start_us = now_us(self);
        HEFT_TRY(heft_forward_error(heft_context_execute(context), &context->runner.workspace.error,
                                    self->error));
        *us = fmin(*us,
                   (now_us(self) - start_us) * (self->device ? 1 : self->model->settings.threads));
    }
    return HEFT_OK;
}

static heft_status time_the_rest(trial *self, double *us)
{
    *us = 0;
    if (self->rest.step_count == 0 && !self->device)
        return HEFT_OK;
    heft_model *model;
    heft_context *context = NULL;
    self->rest.like = self->cell;
    HEFT_TRY(heft_model_of_prefix(self->model, &self->rest, &model, self->error));
    heft_status status = heft_context_new(model, &context, self->error);
    if (status == HEFT_OK)
        status = time_runs(self, context, us);
    heft_context_free(context);
    heft_model_free(model);
    return status;
}

/* The host's threads share such work, while a GPU runs the batch before. */
static heft_status time_next_on_host(trial *self, double *us)
{
    heft_cell result = {0};
    heft_status status = HEFT_OK;
    double least_us = INFINITY;
    for (int i = 0; i < TRIES && status == HEFT_OK; i++) {
        heft_cell_release(&result);
        result = self->cell;
        result.array.data = NULL;
        status = heft_cell_copy(&result, &self->cell.array, self->error);
        double start_us = now_us(self);
        if (status == HEFT_OK)
            status = heft_record_apply(self->record, self->rest.steps[0], &result, self->error);
        least_us = fmin(least_us, now_us(self) - start_us);
    }
    heft_cell_release(&self->cell);
    self->cell = result;
    self->rest.steps++;
    self->rest.step_count--;
    *us += least_us / (self->device ? self->model->settings.threads : 1);
    return status;
}

static heft_status try_each(trial *self, int optional, int *split)
{
    HEFT_TRY(heft_cell_copy(&self->cell, &self->rest.like.array, self->error));
    double host_us = 0;
    double least_us = INFINITY;
    for (int kept = 0; kept <= optional; kept++) {
        double rest_us;
        if (kept > 0)
            HEFT_TRY(time_next_on_host(self, &host_us));
        HEFT_TRY(time_the_rest(self, &rest_us));
        if (margin_for_moving * (host_us + rest_us) < least_us)
            *split = kept;
        least_us = fmin(least_us, host_us + rest_us);
    }
    return HEFT_OK;
}

heft_status heft_choose_split(const heft_model *model, const heft_prefix *prefix, int optional,
                              const heft_record *record, int *split, heft_error *error)
{
    trial self = {model,         heft_model_first_gpu(model), record, *prefix, prefix->like,
                  .error = error};
    self.cell.array.data = NULL;
    *split = optional;
    /* With steps in front of it, the model would not be the one that was checked on the GPU. */
    if (heft_auto_gpu_is_ever_chosen(model))
        return HEFT_OK;
    heft_status status = try_each(&self, optional, split);
    heft_cell_release(&self.cell);
    heft_arena_release(&self.arena);
    return status;
}
