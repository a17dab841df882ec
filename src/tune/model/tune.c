#include "tune/model/tune.h"

#include <assert.h>

#include "base/json.h"
#include "session/context.h"
#include "tune/model/gpu_trial.h"
#include "tune/model/tolerance.h"
#include "tune/tuner.h"

/* A loop whose shapes keep changing is tuned on its first iterations. */
enum {
    MOST_JOBS_PER_SEGMENT = 32
};

/* The rest of the budget is for a round that overruns, the last write and clearing up. */
static const double share_for_measuring = 0.97;

/* Where auto has GPUs to try, these shares of the remaining time end the tuning of the CPU and of
 * the GPUs. The rest is for comparing the two. */
static const double share_until_gpus = 0.4;
static const double share_until_trial = 0.9;

typedef struct collector {
    heft_arena arena;
    heft_job *jobs;
    int count;
    heft_error error;
} collector;

static bool same_shapes(const heft_job *job, const heft_array *const *inputs)
{
    for (int i = 0; i < job->segment->graph->input_count; i++)
        if (!heft_same_shape(job->inputs[i], inputs[i]))
            return false;
    return true;
}

static bool is_wanted(const collector *self, const heft_segment *segment,
                      const heft_array *const *inputs)
{
    int earlier = 0;
    for (int i = 0; i < self->count; i++) {
        if (self->jobs[i].segment == segment && same_shapes(&self->jobs[i], inputs))
            return false;
        earlier += self->jobs[i].segment == segment;
    }
    return earlier < MOST_JOBS_PER_SEGMENT;
}

/* The arena remembers a failure. */
static void collect(void *user, const heft_job *job)
{
    collector *self = user;
    heft_segment *segment = job->segment;
    const heft_array *const *inputs = job->inputs;
    if (!is_wanted(self, segment, inputs))
        return;
    size_t count = (size_t)segment->graph->input_count;
    heft_array *copies = heft_arena_alloc(&self->arena, count, sizeof *copies);
    const heft_array **pointers = heft_arena_alloc(&self->arena, count, sizeof(heft_array *));
    heft_job *jobs = heft_arena_grow(&self->arena, self->jobs, (size_t)self->count, sizeof *jobs);
    for (size_t i = 0; i < count && !self->arena.failed; i++) {
        heft_array_clone_deep(inputs[i], &self->arena, &copies[i], &self->error);
        pointers[i] = &copies[i];
    }
    if (self->arena.failed)
        return;
    self->jobs = jobs;
    jobs[self->count++] = (heft_job){segment, pointers};
}

static bool is_stopped(void *tuner)
{
    return heft_tuner_report(tuner) != HEFT_OK;
}

heft_status heft_context_rehearse(heft_context *context, const heft_context *sample,
                                  heft_tuner *tuner)
{
    for (size_t i = 0; i < heft_input_count(sample->model); i++) {
        heft_input_state *input = &context->inputs[i];
        heft_arena_reset(&input->elements);
        HEFT_TRY(heft_array_fetch(&sample->inputs[i].array, &input->elements, &input->array,
                                  &context->runner.workspace.error));
        context->given[i] = sample->given[i];
    }
    context->output_device = NULL;
    context->runner.workspace.tracer = NULL;
    context->runner.strict = false;

    /* Rehearsals are compared with one another, so they all draw the same numbers. */
    heft_context_use_random_streams(context, false);
    heft_context_seed(context, 1);
    heft_context_watch_for_interrupts(context, is_stopped, tuner);
    heft_cancellation_reset(&context->runner.workspace.cancellation);
    return heft_context_execute(context);
}

/* In a context of its own, so that the sample's outputs and the caller's buffers are untouched. */
static heft_status probe(collector *self, const heft_context *sample, heft_tuner *tuner,
                         heft_error *error)
{
    heft_context *context;
    HEFT_TRY(heft_context_new(sample->model, &context, error));
    if (tuner->selector != sample->model->planner->selector)
        context->gpu.selector = tuner->selector;
    context->runner.observer = (heft_observer){.user = self, .segment = collect};
    heft_status status = heft_context_rehearse(context, sample, tuner);
    if (status == HEFT_OK)
        status = heft_context_report_idle_rules(context);
    heft_forward_error(status, &context->runner.workspace.error, error);
    heft_context_free(context);
    return self->arena.failed ? heft_out_of_memory(error) : status;
}

static heft_status tune_once(heft_context *const *samples, size_t count, heft_tuner *tuner,
                             heft_status *probed, heft_error *error)
{
    const heft_model *model = samples[0]->model;
    tuner->layers = heft_planner_layers(model->planner, tuner->selector);
    collector self = {0};
    *probed = HEFT_OK;
    for (size_t i = 0; i < count && *probed == HEFT_OK; i++)
        *probed = probe(&self, samples[i], tuner, error);
    heft_model_forget_plans(model);

    heft_status status = HEFT_OK;
    if (*probed != HEFT_CANCELLED)
        status = heft_tune_jobs(tuner, self.jobs, self.count);
    heft_model_forget_plans(model);
    heft_arena_release(&self.arena);
    return heft_forward_error(status, &tuner->workspace.error, error);
}

/* A plan file's choices would override what is measured now, and its weights could not be evicted
 * from the processor's cache between timings. */
static heft_status retire_plan_file(heft_planner *planner, heft_error *error)
{
    HEFT_TRY(heft_lock_take(&planner->lock, NULL, error));
    if (planner->compiled)
        heft_compiled_retire(planner->compiled);
    heft_lock_give_back(&planner->lock);
    return HEFT_OK;
}

/* The tuner reads any of the weights, so success must be followed by unpinning them. */
static heft_status begin(const heft_model *model, heft_tuner *tuner, heft_error *error)
{
    tuner->selector = model->planner->selector;
    tuner->team = model->team;
    tuner->status.step = "";
    tuner->deadline_us =
        heft_tuner_now_us(tuner) + share_for_measuring * model->settings.tune_budget * 1e6;
    HEFT_TRY(retire_plan_file(model->planner, error));
    return heft_planner_pin_originals(model->planner, error);
}

/* If a sample's run fails because of a kernel, tuning rules that out, and the run gets further. */
static heft_status tune(heft_context *const *samples, size_t count, heft_tuner *tuner,
                        heft_error *error)
{
    for (;;) {
        int ruled_out = tuner->ruled_out;
        heft_status probed;
        HEFT_TRY(tune_once(samples, count, tuner, &probed, error));
        if (probed == HEFT_OK || tuner->ruled_out == ruled_out ||
            heft_tuner_now_us(tuner) > tuner->deadline_us)
            return probed;
    }
}

/* The CPU's tuning is complete without the GPUs', so a failure there costs nothing else. */
static heft_status tune_with_gpus(heft_context *const *samples, size_t count, heft_tuner *tuner,
                                  json_t *outcomes, heft_error *error)
{
    const heft_selector *gpus;
    HEFT_TRY(heft_auto_gpu_start(samples[0]->model, &gpus, error));
    if (!gpus)
        return tune(samples, count, tuner, error);
    double start_us = heft_tuner_now_us(tuner);
    double left_us = tuner->deadline_us - start_us;
    tuner->deadline_us = start_us + share_until_gpus * left_us;
    HEFT_TRY(tune(samples, count, tuner, error));

    heft_tuner second = {gpus,
                         tuner->team,
                         start_us + share_until_trial * left_us,
                         tuner->progress,
                         tuner->progress_user,
                         .status = tuner->status};
    heft_error fault;
    heft_status status = tune(samples, count, &second, &fault);
    tuner->tally.measured += second.tally.measured;
    tuner->tally.unmeasured += second.tally.unmeasured;
    tuner->tally.failures += second.tally.failures;
    if (status == HEFT_CANCELLED)
        return heft_forward_error(status, &fault, error);
    second.deadline_us = start_us + left_us;
    return heft_try_gpus(samples, (int)count, &second, status == HEFT_OK ? NULL : &fault, outcomes,
                         error);
}

/* A verdict spares later processes the loading of a GPU that lost. */
static heft_status tune_within_run(heft_context *context, heft_tuner *tuner, heft_error *error)
{
    const heft_model *model = context->model;
    bool is_settled = !model->auto_gpu;
    if (model->auto_gpu && model->settings.tune != HEFT_TUNE_ALL)
        HEFT_TRY(heft_gpus_were_tried(context, &is_settled, error));
    return is_settled ? tune(&context, 1, tuner, error)
                      : tune_with_gpus(&context, 1, tuner, NULL, error);
}

/* `spent` and `gpu` may be NULL. */
static json_t *describe(const heft_tally *tally, double seconds, json_t *spent, json_t *gpu)
{
    json_t *before = tally->before_us > 0 ? json_real(tally->before_us) : json_null();
    json_t *after = tally->after_us > 0 ? json_real(tally->after_us) : json_null();
    return json_pack("{si si si si so so sf sO* sO*}", "measured", tally->measured, "reused",
                     tally->reused, "unmeasured", tally->unmeasured, "failures", tally->failures,
                     "before_us", before, "after_us", after, "seconds", seconds, "tolerance", spent,
                     "gpu", gpu);
}

heft_status heft_tune_samples(heft_context *const *samples, size_t count,
                              heft_progress_callback *progress, void *user, const char **report)
{
    const heft_model *model = samples[0]->model;
    heft_error *error = &samples[0]->runner.workspace.error;
    heft_tuner tuner = {.progress = progress, .progress_user = user};
    const heft_clock *clock = heft_platform_clock(model->planner->selector->platform);
    double start = clock->now_us();
    json_t *spent = NULL;
    json_t *gpu = model->auto_gpu ? json_array() : NULL;
    heft_budget_scope budget_scope = heft_budget_enter(model->budget);
    heft_status status = begin(model, &tuner, error);
    bool has_begun = status == HEFT_OK;
    if (status == HEFT_OK && model->settings.tolerance > 0)
        status = heft_spend_tolerance(samples, (int)count, &tuner, &spent, error);
    if (status == HEFT_OK)
        status = model->auto_gpu ? tune_with_gpus(samples, count, &tuner, gpu, error)
                                 : tune(samples, count, &tuner, error);
    if (has_begun)
        heft_planner_unpin_originals(model->planner);
    heft_budget_leave(budget_scope, status, error);
    if (status == HEFT_OK && report) {
        json_t *json = describe(&tuner.tally, (clock->now_us() - start) * 1e-6, spent, gpu);
        status = heft_context_keep_json(samples[0], json, report);
    }
    json_decref(spent);
    json_decref(gpu);
    return status;
}

static int check_cancellation(void *cancellation, const heft_progress *progress)
{
    (void)progress;
    heft_error ignored;
    return heft_cancellation_check(cancellation, true, &ignored) != HEFT_OK;
}

heft_status heft_tune_before_run(heft_context *context)
{
    assert(context->model->settings.tune >= HEFT_TUNE_MISSING);
    uint64_t bucket = heft_context_bucket(context);
    if (bucket == context->tuned_bucket)
        return HEFT_OK;

    /* Others wait, since timing beside their runs would mislead. */
    heft_error *error = &context->runner.workspace.error;
    heft_tuned_buckets *tuned = context->model->tuned;
    heft_cancellation *cancellation = &context->runner.workspace.cancellation;
    HEFT_TRY(heft_lock_take(&tuned->lock, cancellation, error));
    heft_status status = HEFT_OK;
    if (!heft_table_get(&tuned->buckets, &bucket, sizeof bucket)) {
        heft_tuner tuner = {.progress = check_cancellation, .progress_user = cancellation};
        heft_budget_scope budget_scope = heft_budget_enter(context->model->budget);
        status = begin(context->model, &tuner, error);
        if (status == HEFT_OK) {
            status = tune_within_run(context, &tuner, error);
            heft_planner_unpin_originals(context->model->planner);
        }
        heft_budget_leave(budget_scope, status, error);
        void *key = heft_arena_copy(&tuned->arena, &bucket, 1, sizeof bucket);
        if (status == HEFT_OK && !(key && heft_table_put(&tuned->buckets, key, sizeof bucket, key)))
            status = heft_out_of_memory(error);
    }
    heft_lock_give_back(&tuned->lock);
    context->tuned_bucket = status == HEFT_OK ? bucket : 0;
    return status;
}
