#include "tune/model/gpu_trial.h"

#include <math.h>

#include "base/json.h"
#include "base/numbers/statistics.h"
#include "session/gpu_verdicts.h"
#include "tune/model/difference.h"
#include "tune/model/tune.h"

enum {
    FEWEST_ROUNDS = 3,
    MOST_ROUNDS = 15
};

/* Of the CPU's time. A smaller gain may be noise. */
static const double winning_ratio = 0.95;

/* Relative L2 errors: above what another order of summation explains, and far below what a fault
 * gives. The second is for models that round values to 16 bits or fewer, where a small difference
 * can become a whole step of the rounding. */
static const double float_tolerance = 1e-3;
static const double rounded_tolerance = 5e-2;

typedef struct trial {
    heft_context *const *samples;
    int sample_count;
    heft_tuner *tuner;
    heft_error *error;
    heft_arena arena;

    heft_context *on_cpu;
    heft_context *on_gpu;
    bool has_failed;
    heft_error fault;

    /* Of the bucket that is being tried. */
    bool has_gpu_step;
    bool has_rounding;
    double difference;
} trial;

static bool is_narrow(heft_type type)
{
    return type != HEFT_BOOL && heft_type_is(type, HEFT_REALS) && heft_type_bits(type) <= 16;
}

static void note_step(void *user, const heft_step_report *report)
{
    trial *self = user;
    const heft_node *node = report->call->node;
    const heft_value *input = heft_node_input(node, 0);
    const heft_value *output = heft_node_output(node, 0);
    self->has_gpu_step |= report->device != NULL;
    self->has_rounding |= report->precision != HEFT_PRECISION_MODEL;
    self->has_rounding |=
        input && output && heft_type_is(input->type, HEFT_FLOATS) && is_narrow(output->type);
}

static heft_status run(trial *self, heft_context *context, const heft_context *sample)
{
    heft_status status = heft_context_rehearse(context, sample, self->tuner);
    if (status == HEFT_OK)
        return HEFT_OK;
    *self->error = context->runner.workspace.error;
    if (context == self->on_gpu && status != HEFT_CANCELLED) {
        self->has_failed = true;
        self->fault = *self->error;
    }
    return status;
}

static void compare_outputs(trial *self)
{
    for (int i = 0; i < (int)heft_output_count(self->on_cpu->model); i++) {
        double difference = heft_relative_difference(heft_frame_output(self->on_gpu->frame, i),
                                                     heft_frame_output(self->on_cpu->frame, i));
        self->difference = fmax(self->difference, difference);
    }
}

static heft_status check_sample(trial *self, const heft_context *sample)
{
    const heft_observer observer = {note_step, self};
    heft_context *const contexts[] = {self->on_cpu, self->on_gpu};
    for (int i = 0; i < HEFT_COUNT(contexts); i++) {
        heft_context_observe(contexts[i], &observer);
        HEFT_TRY(run(self, contexts[i], sample));
        heft_context_observe(contexts[i], NULL);
    }
    compare_outputs(self);
    return HEFT_OK;
}

static heft_status time_run(trial *self, heft_context *context, const heft_context *sample,
                            double *us)
{
    double start = heft_tuner_now_us(self->tuner);
    HEFT_TRY(run(self, context, sample));
    *us = heft_tuner_now_us(self->tuner) - start;
    return HEFT_OK;
}

/* These runs are not watched, so they take the real executor, and their answers are checked too. */
static heft_status time_sample(trial *self, const heft_context *sample, double *cpu_us,
                               double *gpu_us)
{
    heft_tuner *tuner = self->tuner;
    double cpu_times[MOST_ROUNDS];
    double gpu_times[MOST_ROUNDS];
    int rounds = 0;
    for (; rounds < MOST_ROUNDS; rounds++) {
        if (rounds >= FEWEST_ROUNDS && heft_tuner_now_us(tuner) >= tuner->deadline_us)
            break;
        HEFT_TRY(
            heft_forward_error(heft_tuner_report(tuner), &tuner->workspace.error, self->error));
        HEFT_TRY(time_run(self, self->on_cpu, sample, &cpu_times[rounds]));
        HEFT_TRY(time_run(self, self->on_gpu, sample, &gpu_times[rounds]));
        compare_outputs(self);
    }
    *cpu_us = heft_quantile(cpu_times, rounds, 0.5);
    *gpu_us = heft_quantile(gpu_times, rounds, 0.5);
    return HEFT_OK;
}

static heft_status judge(trial *self, int first, heft_gpu_verdict *verdict)
{
    const heft_settings *settings = self->tuner->selector->settings;
    uint64_t bucket = heft_context_bucket(self->samples[first]);
    self->has_gpu_step = false;
    self->has_rounding = false;
    self->difference = 0;
    for (int i = first; i < self->sample_count; i++)
        if (heft_context_bucket(self->samples[i]) == bucket)
            HEFT_TRY(check_sample(self, self->samples[i]));
    if (!self->has_gpu_step) {
        bool has_ruled_out = self->tuner->ruled_out > 0;
        verdict->reason = has_ruled_out ? "its kernels failed or were wrong when tuned"
                                        : "tuning found no step that gains from it";
        if (has_ruled_out)
            heft_warn(settings, "not using the GPU: %s", verdict->reason);
        return HEFT_OK;
    }

    double cpu_us;
    double gpu_us;
    HEFT_TRY(time_sample(self, self->samples[first], &cpu_us, &gpu_us));
    double tolerance = self->has_rounding ? rounded_tolerance : float_tolerance;
    if (self->difference <= tolerance + settings->tolerance) {
        verdict->uses_gpu = gpu_us < winning_ratio * cpu_us;
        verdict->reason = heft_arena_printf(
            &self->arena, "its answer agreed with the CPU's, and took %.0f us against %.0f us",
            gpu_us, cpu_us);
    } else {
        verdict->reason = heft_arena_printf(
            &self->arena, "its answer differed from the CPU's by %.2g", self->difference);
        if (verdict->reason)
            heft_warn(settings, "not using the GPU: %s", verdict->reason);
    }
    verdict->us = verdict->uses_gpu ? gpu_us : cpu_us;
    return HEFT_OK;
}

static heft_status try_bucket(trial *self, int first, json_t *reasons)
{
    const heft_model *model = self->on_cpu->model;
    heft_gpu_verdict verdict = {0};
    heft_status status = self->has_failed ? HEFT_OK : judge(self, first, &verdict);
    if (self->has_failed) {
        if (model->settings.strict)
            return heft_forward_error(self->fault.status, &self->fault, self->error);
        heft_auto_gpu_give_up(model, &self->fault);
        verdict.reason =
            heft_arena_printf(&self->arena, "it failed when tuned: %s", self->fault.message);
    } else if (status != HEFT_OK) {
        return status;
    }
    const char *outcome =
        heft_arena_printf(&self->arena, "%s: %s", verdict.uses_gpu ? "used" : "not used",
                          verdict.reason ? verdict.reason : "");
    if (self->arena.failed ||
        (reasons && json_array_append_new(reasons, heft_json_text(outcome)) != 0))
        return heft_out_of_memory(self->error);

    HEFT_TRY(heft_lock_take(&model->auto_gpu->lock, NULL, self->error));
    status =
        heft_gpu_verdict_store(model, self->tuner->selector,
                               heft_context_bucket(self->samples[first]), &verdict, self->error);
    heft_lock_give_back(&model->auto_gpu->lock);
    return status;
}

static bool starts_a_bucket(const trial *self, int index)
{
    uint64_t bucket = heft_context_bucket(self->samples[index]);
    for (int i = 0; i < index; i++)
        if (heft_context_bucket(self->samples[i]) == bucket)
            return false;
    return true;
}

static heft_status try_buckets(trial *self, json_t *reasons)
{
    const heft_model *model = self->samples[0]->model;
    HEFT_TRY(heft_context_new(model, &self->on_cpu, self->error));
    HEFT_TRY(heft_context_new(model, &self->on_gpu, self->error));
    self->on_gpu->gpu.selector = self->tuner->selector;
    self->tuner->status.step = "the GPU against the CPU";
    for (int i = 0; i < self->sample_count; i++)
        if (starts_a_bucket(self, i))
            HEFT_TRY(try_bucket(self, i, reasons));
    return HEFT_OK;
}

heft_status heft_try_gpus(heft_context *const *samples, int count, heft_tuner *tuner,
                          const heft_error *fault, json_t *reasons, heft_error *error)
{
    trial self = {samples, count, tuner, error, .has_failed = fault != NULL};
    if (fault)
        self.fault = *fault;
    heft_status status = try_buckets(&self, reasons);
    heft_context_free(self.on_cpu);
    heft_context_free(self.on_gpu);
    heft_model_forget_plans(samples[0]->model); /* so that the loser's weights go */
    heft_arena_release(&self.arena);
    return status;
}

heft_status heft_gpus_were_tried(const heft_context *context, bool *were_tried, heft_error *error)
{
    const heft_model *model = context->model;
    uint64_t bucket = heft_context_bucket(context);
    heft_gpu_verdict verdict;
    HEFT_TRY(heft_lock_take(&model->auto_gpu->lock, NULL, error));
    heft_status status = heft_gpu_verdict_find(model, NULL, &bucket, &verdict, error);
    heft_lock_give_back(&model->auto_gpu->lock);
    *were_tried = verdict.reason != NULL;
    return status;
}
