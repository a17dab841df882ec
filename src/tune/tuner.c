#include "tune/tuner.h"

#include <stdlib.h>
#include <string.h>

#include "base/phrase.h"
#include "tune/compare_fusions.h"
#include "tune/compare_plans.h"
#include "tune/links.h"
#include "tune/measure_steps.h"

/* Shares of the budget. */
static const double least_for_plans = 0.1;
static const double most_for_plans = 0.4;

/* Of what is left, for a device while a less promising one is waiting. */
static const double share_before_another = 0.7;

/* Of what is left after the steps, for comparing the forms of fusions. */
static const double share_for_fusions = 0.25;

/* A target at which there is something to measure. */
typedef struct useful_target {
    heft_target target;
    const char *placements; /* of all the jobs, with everything there that may be */
    double predicted_us;
} useful_target;

typedef struct tuning {
    heft_tuner *tuner;
    const heft_job *jobs;
    int job_count;
    heft_strategy strategy;
    heft_arena arena;
    useful_target targets[HEFT_MAX_TARGETS];
    int target_count;
} tuning;

heft_status heft_tuner_report(heft_tuner *tuner)
{
    if (tuner->progress && tuner->progress(tuner->progress_user, &tuner->status) != 0)
        return heft_fail(&tuner->workspace.error, HEFT_CANCELLED,
                         "tuning was stopped; what it had measured is kept");
    return HEFT_OK;
}

static heft_status draft_on_target(tuning *self, useful_target *next)
{
    heft_error *error = &self->tuner->workspace.error;
    heft_strategy strategy = self->strategy;
    strategy.only_target = &next->target;
    heft_phrase placements = {&self->arena};
    for (int i = 0; i < self->job_count; i++) {
        heft_plan *draft;
        HEFT_TRY(heft_plan_decide(&self->jobs[i], self->tuner->selector, &strategy, NULL, &draft,
                                  error));
        heft_phrase_add(&placements, "%s;", draft->placement ? draft->placement : "");
        next->predicted_us += draft->predicted_us;
        heft_plan_destroy(draft, NULL);
    }
    next->placements = heft_phrase_text(&placements);
    return next->placements ? HEFT_OK : heft_out_of_memory(error);
}

/* Half of the host comes last, since it matters only if the host does, and gains least. */
static int most_promising_first(const void *first, const void *second)
{
    const useful_target *a = first;
    const useful_target *b = second;
    if (a->target.threads != b->target.threads)
        return a->target.threads - b->target.threads;
    return (a->predicted_us > b->predicted_us) - (a->predicted_us < b->predicted_us);
}

static bool is_new(const tuning *self, const useful_target *next)
{
    for (int i = 0; i < self->target_count; i++)
        if (strcmp(self->targets[i].placements, next->placements) == 0)
            return false;
    return true;
}

static heft_status list_targets(tuning *self)
{
    heft_target targets[HEFT_MAX_TARGETS];
    int count = heft_selector_targets(self->tuner->selector, self->strategy.divides_cores, targets);
    for (int i = 0; i < count; i++) {
        useful_target next = {targets[i], ""};
        if (count > 1)
            HEFT_TRY(draft_on_target(self, &next));
        bool divides = next.target.threads && strchr(next.placements, heft_target_letter(i));
        if (next.target.threads ? divides : is_new(self, &next))
            self->targets[self->target_count++] = next;
        if (next.target.device || divides)
            HEFT_TRY(heft_measure_links(self->tuner, next.target.device));
    }
    qsort(self->targets, (size_t)self->target_count, sizeof(useful_target), most_promising_first);
    return HEFT_OK;
}

/* These come last, since the fused form usually wins. They need kernels as good as its own. */
static heft_status measure_unfused_steps(heft_tuner *tuner, heft_step_work work)
{
    if (!tuner->has_open_fusions || tuner->tally.unmeasured > 0)
        return HEFT_OK;
    work.strategy.only_target = NULL;
    work.strategy.divides_cores = false;
    work.strategy.fusions = HEFT_FUSE_NONE;
    work.least_for_plans_us = work.most_for_plans_us;
    work.share = 1;
    return heft_measure_steps(tuner, &work);
}

static heft_status measure_on_each_target(tuning *self, double budget_us)
{
    int wholes = self->target_count - (self->targets[self->target_count - 1].target.threads > 0);
    heft_table seen = {.arena = &self->arena};
    heft_step_work work = {self->jobs, self->job_count, self->strategy, &seen};
    work.strategy.thorough = true;
    work.strategy.fusions = HEFT_FUSE_ALL;
    work.most_for_plans_us = most_for_plans * budget_us;
    work.least_for_plans_us = (wholes > 1 ? most_for_plans : least_for_plans) * budget_us;
    for (int i = 0; i < self->target_count; i++) {
        work.strategy.only_target = &self->targets[i].target;
        work.share = i < wholes - 1 ? share_before_another : 1;
        HEFT_TRY(heft_measure_steps(self->tuner, &work));
    }
    return measure_unfused_steps(self->tuner, work);
}

static heft_status compare_each_jobs_fusions(const tuning *self)
{
    heft_tuner *tuner = self->tuner;
    tuner->status.step = "the fusions";
    double start = heft_tuner_now_us(tuner);
    double share_us = share_for_fusions * (tuner->deadline_us - start) / self->job_count;
    for (int i = 0; tuner->has_open_fusions && i < self->job_count; i++)
        HEFT_TRY(heft_compare_fusions(tuner, &self->jobs[i], tuner->tally.measured > 0,
                                      start + share_us * (i + 1)));
    return HEFT_OK;
}

static heft_status compare_each_jobs_plans(const tuning *self)
{
    heft_tuner *tuner = self->tuner;
    tuner->status.step = "the whole model";
    for (int i = 0; i < self->job_count; i++) {
        double now = heft_tuner_now_us(tuner);
        double deadline_us = now + (tuner->deadline_us - now) / (self->job_count - i);
        HEFT_TRY(heft_compare_plans(tuner, &self->jobs[i], tuner->tally.measured > 0, deadline_us));
    }
    return HEFT_OK;
}

static heft_status run_stages(tuning *self)
{
    double budget_us = self->tuner->deadline_us - heft_tuner_now_us(self->tuner);
    self->strategy.divides_cores = heft_may_divide_cores(self->tuner->selector->settings);
    HEFT_TRY(list_targets(self));
    HEFT_TRY(measure_on_each_target(self, budget_us));
    HEFT_TRY(compare_each_jobs_fusions(self));
    return compare_each_jobs_plans(self);
}

heft_status heft_tune_jobs(heft_tuner *tuner, const heft_job *jobs, int job_count)
{
    tuning self = {tuner, jobs, job_count, {tuner->layers, .ignores_winners = true}};
    tuner->weights = heft_weights_create();
    heft_run_group *run_group = tuner->workspace.run_group = heft_run_group_create(tuner->team);
    heft_status status;
    if (tuner->weights && run_group) {
        heft_run_group *previous = heft_run_group_enter(run_group);
        heft_float_mode float_mode = heft_keep_denormals();
        status = run_stages(&self);
        heft_set_float_mode(float_mode);
        heft_run_group_leave(previous);
    } else {
        status = heft_out_of_memory(&tuner->workspace.error);
    }

    heft_run_group_destroy(run_group);
    heft_measurement_cache_close_store(tuner->selector->measurements);
    heft_weights_destroy(tuner->weights);
    heft_workspace_release(&tuner->workspace);
    heft_arena_release(&self.arena);
    return status;
}
