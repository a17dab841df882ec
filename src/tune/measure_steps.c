#include "tune/measure_steps.h"

#include <math.h>
#include <stdlib.h>

#include "base/phrase.h"
#include "tune/compare_kernels.h"
#include "tune/references.h"

/* New choices can bring new layouts, and so new steps to measure. */
enum {
    MOST_SWEEPS = 4
};

/* Comparing whole plans gets time for this many runs of the model, within the limits given. */
static const double runs_for_plans = 50;

/* The steps that one comparison of kernels settles. */
typedef struct step_group {
    heft_plan_trial *plan_trial;
    int index; /* among its binding's runs */
    double us; /* of all those steps together */
} step_group;

typedef struct measuring {
    heft_tuner *tuner;
    const heft_step_work *work;
    heft_table *seen; /* from a comparison's key to its group, or to the tuner if it needs none */
    heft_arena *arena;
    heft_error *error;

    heft_plan_trial *plan_trials;
    step_group **groups; /* this sweep's */
    int group_count;
    double model_us;
    bool kernel_failed;
} measuring;

/* False where the reference is all that there is, or is what the user prefers. */
static bool has_kernels_to_time(const heft_choice *choice)
{
    for (int i = 0; i < choice->candidate_count; i++) {
        const heft_candidate *candidate = &choice->candidates[i];
        if (heft_is_worth_timing(candidate) &&
            candidate->preference <= choice->incumbent->preference)
            return true;
    }
    return false;
}

/* Shipped and borrowed measurements are only a start. */
static bool is_settled(const heft_choice *choice)
{
    for (int i = 0; i < choice->candidate_count; i++) {
        const heft_candidate *candidate = &choice->candidates[i];
        bool tried_here =
            candidate->provenance >= HEFT_FROM_STORE && (choice->exact || candidate->has_failed);
        if (heft_is_worth_timing(candidate) && !tried_here)
            return false;
    }
    return true;
}

/* Steps share a comparison if they have one site and target, and the rules leave them the same
 * candidates. */
static const char *comparison_key(const heft_step *step, heft_arena *arena)
{
    const heft_choice *choice = &step->choice;
    heft_phrase key = {arena};
    heft_phrase_add(&key, "%s %s %d", choice->site_key, choice->device->hardware(choice->device),
                    step->share.threads);
    for (int i = 0; i < choice->candidate_count; i++)
        heft_phrase_add(&key, "%c", heft_is_worth_timing(&choice->candidates[i]) ? '+' : '-');
    return heft_phrase_text(&key);
}

static heft_status remember(measuring *self, const char *key, void *entry)
{
    bool kept = key && heft_table_put_name(self->seen, key, entry);
    return kept ? HEFT_OK : heft_out_of_memory(self->error);
}

static heft_status add_group(measuring *self, const step_group *wanted, void **entry)
{
    step_group *added = heft_arena_copy(self->arena, wanted, 1, sizeof *added);
    step_group **groups =
        heft_arena_grow(self->arena, self->groups, (size_t)self->group_count, sizeof(step_group *));
    if (!added || !groups)
        return heft_out_of_memory(self->error);
    self->groups = groups;
    *entry = groups[self->group_count++] = added;
    return HEFT_OK;
}

static heft_status note_step(measuring *self, const step_group *step)
{
    const heft_step *planned = step->plan_trial->binding.runs[step->index]->step;
    const heft_choice *choice = &planned->choice;
    if (!has_kernels_to_time(choice))
        return HEFT_OK;
    const char *key = comparison_key(planned, self->arena);
    void *entry = key ? heft_table_get_name(self->seen, key) : NULL;
    if (entry && entry != self->tuner)
        ((step_group *)entry)->us += step->us;
    if (entry)
        return HEFT_OK;

    entry = self->tuner;
    if (is_settled(choice) && self->tuner->selector->settings->tune != HEFT_TUNE_ALL)
        self->tuner->tally.reused++;
    else
        HEFT_TRY(add_group(self, step, &entry));
    return remember(self, key, entry);
}

/* A comparison tells whether the kernel or the input is at fault, and rules out a faulty kernel. */
static heft_status find_fault(measuring *self, heft_plan_trial *plan_trial, int index,
                              heft_status failure)
{
    heft_tuner *tuner = self->tuner;
    const heft_step *step = plan_trial->binding.runs[index]->step;
    if (failure == HEFT_OUT_OF_MEMORY || !has_kernels_to_time(&step->choice))
        return failure;
    heft_error cause = *self->error;
    int ruled_out = tuner->ruled_out;
    HEFT_TRY(heft_compare_kernels(plan_trial, index, 0, INFINITY));
    if (tuner->ruled_out == ruled_out) {
        *self->error = cause;
        return failure;
    }
    self->kernel_failed = true;
    tuner->tally.measured++;
    return remember(self, comparison_key(step, self->arena), tuner);
}

/* Plans a job by what is known so far, and finds what its steps cost. */
static heft_status time_steps(measuring *self, const heft_job *job, heft_plan_trial *plan_trial)
{
    HEFT_TRY(heft_plan_trial_open(plan_trial, self->tuner, job, &self->work->strategy));

    int count = plan_trial->binding.run_count;
    double *times = heft_arena_alloc(self->arena, (size_t)count, sizeof *times);
    if (!times)
        return heft_out_of_memory(self->error);
    int done;
    heft_status status = heft_plan_trial_run(plan_trial, count, times, &done);
    if (status != HEFT_OK)
        return done < count ? find_fault(self, plan_trial, done, status) : status;
    for (int i = 0; i < count; i++) {
        const heft_fusion_choice *fusion = plan_trial->binding.runs[i]->step->fusion;
        self->tuner->has_open_fusions |= fusion && fusion->is_open;
        self->model_us += times[i];
        HEFT_TRY(note_step(self, &(step_group){plan_trial, i, times[i]}));
    }
    return heft_time_references(plan_trial, times);
}

static int costliest_first(const void *a, const void *b)
{
    double x = (*(step_group *const *)a)->us;
    double y = (*(step_group *const *)b)->us;
    return (x < y) - (x > y);
}

/* Whether there is time for the reference, which does about one operation a nanosecond. */
static bool can_afford(const heft_tuner *tuner, const step_group *next, double deadline_us)
{
    const heft_call *call = &next->plan_trial->binding.runs[next->index]->site.call;
    return heft_tuner_now_us(tuner) + heft_call_operations(call) / 1000 < deadline_us;
}

static heft_status compare_groups(measuring *self, double deadline_us)
{
    heft_tuner *tuner = self->tuner;
    double remaining_us = 0;
    for (int i = 0; i < self->group_count; i++)
        remaining_us += self->groups[i]->us;
    if (self->group_count > 1)
        qsort(self->groups, (size_t)self->group_count, sizeof(step_group *), costliest_first);

    tuner->status.total += self->group_count;
    for (int i = 0; i < self->group_count; i++, tuner->status.done++) {
        const step_group *next = self->groups[i];
        double share = next->us / fmax(remaining_us, 1);
        remaining_us -= next->us;
        if (!can_afford(tuner, next, deadline_us)) {
            tuner->tally.unmeasured++;
            continue;
        }
        tuner->status.step = next->plan_trial->binding.runs[next->index]->site.call.node->name;
        /* The other half of a step's share goes on checking. */
        double slice_us = share * (deadline_us - heft_tuner_now_us(tuner)) / 2;
        HEFT_TRY(heft_compare_kernels(next->plan_trial, next->index, slice_us, deadline_us));
        tuner->tally.measured++;
    }
    return HEFT_OK;
}

static heft_status sweep(measuring *self, double start_us)
{
    heft_tuner *tuner = self->tuner;
    self->groups = NULL;
    self->group_count = 0;
    self->model_us = 0;
    self->kernel_failed = false;
    for (int i = 0; i < self->work->job_count; i++) {
        HEFT_TRY(heft_tuner_report(tuner));
        HEFT_TRY(time_steps(self, &self->work->jobs[i], &self->plan_trials[i]));
    }
    const heft_step_work *work = self->work;
    double plans_us = fmin(fmax(runs_for_plans * self->model_us, work->least_for_plans_us),
                           work->most_for_plans_us);
    return compare_groups(self,
                          start_us + work->share * (tuner->deadline_us - plans_us - start_us));
}

heft_status heft_measure_steps(heft_tuner *tuner, const heft_step_work *work)
{
    double start_us = heft_tuner_now_us(tuner);
    measuring self = {tuner, work, work->seen, work->seen->arena, &tuner->workspace.error};
    self.plan_trials =
        heft_arena_alloc(self.arena, (size_t)work->job_count, sizeof(heft_plan_trial));
    if (!self.plan_trials)
        return heft_out_of_memory(self.error);

    int unmeasured = tuner->tally.unmeasured;
    for (int sweeps = 0; sweeps < MOST_SWEEPS; sweeps += !self.kernel_failed) {
        heft_status status = sweep(&self, start_us);
        tuner->status.step = "";
        for (int i = 0; i < work->job_count; i++)
            heft_plan_trial_close(&self.plan_trials[i]);
        HEFT_TRY(status);
        bool finished = self.group_count == 0 || tuner->tally.unmeasured > unmeasured;
        if ((finished && !self.kernel_failed) || heft_tuner_now_us(tuner) > tuner->deadline_us)
            break;
    }
    return HEFT_OK;
}
