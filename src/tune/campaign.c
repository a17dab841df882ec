#include "tune/campaign.h"

#include <math.h>
#include <stdlib.h>

#include "base/phrase.h"
#include "tune/contest.h"
#include "tune/references.h"

/* New choices can bring new layouts, and so new steps to measure. */
enum {
    MOST_PASSES = 4
};

/* The finals get time for this many runs of the model, if the campaign allows that much. */
static const double runs_in_finals = 50;

/* The steps that one contest settles. */
typedef struct task {
    heft_rehearsal *rehearsal;
    int index; /* among its binding's runs */
    double us; /* of all those steps together */
} task;

typedef struct campaign {
    heft_tuner *tuner;
    const heft_campaign *orders;
    heft_table *seen; /* from a contest's key to its task, or to the tuner if it needs none */
    heft_arena *arena;
    heft_error *error;

    heft_rehearsal *rehearsals;
    task **tasks; /* this pass's */
    int task_count;
    double model_us;
    bool kernel_failed;
} campaign;

/* There is none where the reference is all that there is, or is what the user prefers. */
static bool has_contest(const heft_choice *choice)
{
    for (int i = 0; i < choice->candidate_count; i++) {
        const heft_candidate *candidate = &choice->candidates[i];
        if (heft_is_contender(candidate) && candidate->preference <= choice->incumbent->preference)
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
        if (heft_is_contender(candidate) && !tried_here)
            return false;
    }
    return true;
}

/* Steps share a contest if they have one site and target, and the rules leave them the same
 * contenders. */
static const char *contest_key(const heft_step *step, heft_arena *arena)
{
    const heft_choice *choice = &step->choice;
    heft_phrase key = {arena};
    heft_phrase_add(&key, "%s %s %d", choice->site_key, choice->device->hardware(choice->device),
                    step->share.threads);
    for (int i = 0; i < choice->candidate_count; i++)
        heft_phrase_add(&key, "%c", heft_is_contender(&choice->candidates[i]) ? '+' : '-');
    return heft_phrase_text(&key);
}

static heft_status remember(campaign *self, const char *key, void *entry)
{
    bool kept = key && heft_table_put_name(self->seen, key, entry);
    return kept ? HEFT_OK : heft_out_of_memory(self->error);
}

static heft_status add_task(campaign *self, const task *wanted, void **entry)
{
    task *added = heft_arena_copy(self->arena, wanted, 1, sizeof *added);
    task **tasks =
        heft_arena_grow(self->arena, self->tasks, (size_t)self->task_count, sizeof(task *));
    if (!added || !tasks)
        return heft_out_of_memory(self->error);
    self->tasks = tasks;
    *entry = tasks[self->task_count++] = added;
    return HEFT_OK;
}

static heft_status note_step(campaign *self, const task *step)
{
    const heft_step *planned = step->rehearsal->binding.runs[step->index]->step;
    const heft_choice *choice = &planned->choice;
    if (!has_contest(choice))
        return HEFT_OK;
    const char *key = contest_key(planned, self->arena);
    void *entry = key ? heft_table_get_name(self->seen, key) : NULL;
    if (entry && entry != self->tuner)
        ((task *)entry)->us += step->us;
    if (entry)
        return HEFT_OK;

    entry = self->tuner;
    if (is_settled(choice) && self->tuner->selector->settings->tune != HEFT_TUNE_ALL)
        self->tuner->tally.reused++;
    else
        HEFT_TRY(add_task(self, step, &entry));
    return remember(self, key, entry);
}

/* A contest tells whether the kernel or the input is at fault, and rules out a faulty kernel. */
static heft_status investigate(campaign *self, heft_rehearsal *rehearsal, int index,
                               heft_status failure)
{
    heft_tuner *tuner = self->tuner;
    const heft_step *step = rehearsal->binding.runs[index]->step;
    if (failure == HEFT_OUT_OF_MEMORY || !has_contest(&step->choice))
        return failure;
    heft_error cause = *self->error;
    int ruled_out = tuner->ruled_out;
    HEFT_TRY(heft_hold_contest(rehearsal, index, 0, INFINITY));
    if (tuner->ruled_out == ruled_out) {
        *self->error = cause;
        return failure;
    }
    self->kernel_failed = true;
    tuner->tally.measured++;
    return remember(self, contest_key(step, self->arena), tuner);
}

/* Plans a job by what is known so far, and finds what its steps cost. */
static heft_status survey(campaign *self, const heft_job *job, heft_rehearsal *rehearsal)
{
    HEFT_TRY(heft_rehearsal_open(rehearsal, self->tuner, job, self->orders->selector));

    int count = rehearsal->binding.run_count;
    double *times = heft_arena_alloc(self->arena, (size_t)count, sizeof *times);
    if (!times)
        return heft_out_of_memory(self->error);
    int done;
    heft_status status = heft_rehearse(rehearsal, count, times, &done);
    if (status != HEFT_OK)
        return done < count ? investigate(self, rehearsal, done, status) : status;
    for (int i = 0; i < count; i++) {
        self->model_us += times[i];
        HEFT_TRY(note_step(self, &(task){rehearsal, i, times[i]}));
    }
    return heft_time_references(rehearsal, times);
}

static int costliest_first(const void *a, const void *b)
{
    double x = (*(task *const *)a)->us;
    double y = (*(task *const *)b)->us;
    return (x < y) - (x > y);
}

/* Whether there is time for the reference, which does about one operation a nanosecond. */
static bool can_afford(const heft_tuner *tuner, const task *next, double deadline_us)
{
    const heft_call *call = &next->rehearsal->binding.runs[next->index]->site.call;
    return heft_tuner_now_us(tuner) + heft_call_operations(call) / 1000 < deadline_us;
}

static heft_status run_tasks(campaign *self, double deadline_us)
{
    heft_tuner *tuner = self->tuner;
    double remaining_us = 0;
    for (int i = 0; i < self->task_count; i++)
        remaining_us += self->tasks[i]->us;
    if (self->task_count > 1)
        qsort(self->tasks, (size_t)self->task_count, sizeof(task *), costliest_first);

    tuner->status.total += self->task_count;
    for (int i = 0; i < self->task_count; i++, tuner->status.done++) {
        const task *next = self->tasks[i];
        double share = next->us / fmax(remaining_us, 1);
        remaining_us -= next->us;
        if (!can_afford(tuner, next, deadline_us)) {
            tuner->tally.unmeasured++;
            continue;
        }
        tuner->status.step = next->rehearsal->binding.runs[next->index]->site.call.node->name;
        /* The other half of a step's share goes on checking. */
        double slice_us = share * (deadline_us - heft_tuner_now_us(tuner)) / 2;
        HEFT_TRY(heft_hold_contest(next->rehearsal, next->index, slice_us, deadline_us));
        tuner->tally.measured++;
    }
    return HEFT_OK;
}

static heft_status run_pass(campaign *self, double start_us)
{
    heft_tuner *tuner = self->tuner;
    self->tasks = NULL;
    self->task_count = 0;
    self->model_us = 0;
    self->kernel_failed = false;
    for (int i = 0; i < self->orders->job_count; i++) {
        HEFT_TRY(heft_tuner_report(tuner));
        HEFT_TRY(survey(self, &self->orders->jobs[i], &self->rehearsals[i]));
    }
    const heft_campaign *orders = self->orders;
    double finals_us = fmin(fmax(runs_in_finals * self->model_us, orders->least_for_finals_us),
                            orders->most_for_finals_us);
    return run_tasks(self, start_us + orders->share * (tuner->deadline_us - finals_us - start_us));
}

heft_status heft_measure_steps(heft_tuner *tuner, const heft_campaign *orders)
{
    double start_us = heft_tuner_now_us(tuner);
    campaign self = {tuner, orders, orders->seen, orders->seen->arena, &tuner->workspace.error};
    self.rehearsals =
        heft_arena_alloc(self.arena, (size_t)orders->job_count, sizeof(heft_rehearsal));
    if (!self.rehearsals)
        return heft_out_of_memory(self.error);

    int unmeasured = tuner->tally.unmeasured;
    for (int pass = 0; pass < MOST_PASSES; pass += !self.kernel_failed) {
        heft_status status = run_pass(&self, start_us);
        tuner->status.step = "";
        for (int i = 0; i < orders->job_count; i++)
            heft_rehearsal_close(&self.rehearsals[i]);
        HEFT_TRY(status);
        bool finished = self.task_count == 0 || tuner->tally.unmeasured > unmeasured;
        if ((finished && !self.kernel_failed) || heft_tuner_now_us(tuner) > tuner->deadline_us)
            break;
    }
    return HEFT_OK;
}
