#include "tune/tuner.h"

#include <stdlib.h>
#include <string.h>

#include "base/phrase.h"
#include "tune/campaign.h"
#include "tune/finals.h"
#include "tune/links.h"

/* Shares of the budget. */
static const double least_for_finals = 0.1;
static const double most_for_finals = 0.4;

/* Of what is left, for a device while a less promising one is waiting. */
static const double share_before_another = 0.7;

/* A target at which there is something to measure. */
typedef struct stop {
    heft_target target;
    const char *placements; /* of all the jobs, with everything there that may be */
    double predicted_us;
} stop;

typedef struct tour {
    heft_tuner *tuner;
    const heft_job *jobs;
    int job_count;
    heft_selector selector;
    heft_arena arena;
    stop stops[HEFT_MAX_TARGETS];
    int stop_count;
} tour;

heft_status heft_tuner_report(heft_tuner *tuner)
{
    if (tuner->progress && tuner->progress(tuner->progress_user, &tuner->status) != 0)
        return heft_fail(&tuner->workspace.error, HEFT_CANCELLED,
                         "tuning was stopped; what it had measured is kept");
    return HEFT_OK;
}

static heft_status size_up(tour *self, stop *next)
{
    heft_error *error = &self->tuner->workspace.error;
    heft_selector selector = self->selector;
    selector.confinement = &next->target;
    heft_phrase placements = {&self->arena};
    for (int i = 0; i < self->job_count; i++) {
        heft_plan *draft;
        HEFT_TRY(heft_plan_decide(&self->jobs[i], &selector, NULL, &draft, error));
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
    const stop *a = first;
    const stop *b = second;
    if (a->target.threads != b->target.threads)
        return a->target.threads - b->target.threads;
    return (a->predicted_us > b->predicted_us) - (a->predicted_us < b->predicted_us);
}

static bool is_new(const tour *self, const stop *next)
{
    for (int i = 0; i < self->stop_count; i++)
        if (strcmp(self->stops[i].placements, next->placements) == 0)
            return false;
    return true;
}

static heft_status plan_tour(tour *self)
{
    heft_target targets[HEFT_MAX_TARGETS];
    int count = heft_selector_targets(&self->selector, targets);
    for (int i = 0; i < count; i++) {
        stop next = {targets[i], ""};
        if (count > 1)
            HEFT_TRY(size_up(self, &next));
        bool divides = next.target.threads && strchr(next.placements, heft_target_letter(i));
        if (next.target.threads ? divides : is_new(self, &next))
            self->stops[self->stop_count++] = next;
        if (next.target.device || divides)
            HEFT_TRY(heft_measure_links(self->tuner, next.target.device));
    }
    qsort(self->stops, (size_t)self->stop_count, sizeof(stop), most_promising_first);
    return HEFT_OK;
}

static heft_status visit_stops(tour *self, double budget_us)
{
    int wholes = self->stop_count - (self->stops[self->stop_count - 1].target.threads > 0);
    heft_table seen = {.arena = &self->arena};
    heft_selector selector = self->selector;
    selector.thorough = true;
    heft_campaign campaign = {self->jobs, self->job_count, &selector, &seen};
    campaign.most_for_finals_us = most_for_finals * budget_us;
    campaign.least_for_finals_us = (wholes > 1 ? most_for_finals : least_for_finals) * budget_us;
    for (int i = 0; i < self->stop_count; i++) {
        selector.confinement = &self->stops[i].target;
        campaign.share = i < wholes - 1 ? share_before_another : 1;
        HEFT_TRY(heft_measure_steps(self->tuner, &campaign));
    }
    return HEFT_OK;
}

static heft_status confirm(const tour *self)
{
    heft_tuner *tuner = self->tuner;
    tuner->status.step = "the whole model";
    for (int i = 0; i < self->job_count; i++) {
        double now = heft_tuner_now_us(tuner);
        double deadline_us = now + (tuner->deadline_us - now) / (self->job_count - i);
        HEFT_TRY(heft_hold_finals(tuner, &self->jobs[i], tuner->tally.measured > 0, deadline_us));
    }
    return HEFT_OK;
}

static heft_status make_tour(tour *self)
{
    double budget_us = self->tuner->deadline_us - heft_tuner_now_us(self->tuner);
    self->selector.ignores_winners = true;
    self->selector.divides_cores = heft_may_divide_cores(self->selector.settings);
    HEFT_TRY(plan_tour(self));
    HEFT_TRY(visit_stops(self, budget_us));
    return confirm(self);
}

heft_status heft_tune_jobs(heft_tuner *tuner, const heft_job *jobs, int job_count)
{
    tour self = {tuner, jobs, job_count, *tuner->selector};
    tuner->weights = heft_weights_create();
    heft_run_group *run_group = tuner->workspace.run_group = heft_run_group_create(tuner->team);
    heft_status status;
    if (tuner->weights && run_group) {
        heft_run_group *previous = heft_run_group_enter(run_group);
        heft_float_mode float_mode = heft_keep_denormals();
        status = make_tour(&self);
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
