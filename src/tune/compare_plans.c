#include "tune/compare_plans.h"

#include <math.h>
#include <string.h>

#include "base/numbers/statistics.h"
#include "plan/choices.h"
#include "select/winner.h"
#include "tune/profile.h"

enum {
    MOST_PLANS = HEFT_MAX_TARGETS + 13,
    MOST_ROUNDS = 41,
    SCREENING_ROUNDS = 3,
    PROFILED_RUNS = 3
};

/* Against the base: what a plan must come under, and what puts it out early. */
static const double winning_ratio = 0.99;
static const double hopeless_ratio = 1.15;

/* A plan this far behind the fastest, by both measures, is out after one round. */
static const double distant_ratio = 3;
static const double distant_us = 20e3;

typedef struct timed_plan {
    heft_plan_trial plan_trial;
    heft_plan_choices choices;
    const char *text; /* of those */
    double warm_up_us;
    double us[MOST_ROUNDS];
    bool out;
} timed_plan;

typedef struct comparison {
    heft_tuner *tuner;
    const heft_job *job;
    heft_arena arena;
    timed_plan plans[MOST_PLANS]; /* the first is by estimates */
    int count;
    const timed_plan *base; /* that others are compared with: the first that is not far behind */
    int rounds;
} comparison;

/* A plan that is the same as an earlier one is left out. */
static heft_status add_plan(comparison *self, heft_strategy strategy)
{
    if (self->count == MOST_PLANS)
        return HEFT_OK;
    strategy.layers = self->tuner->layers;
    strategy.thorough = true;
    strategy.ignores_winners = true;

    timed_plan *timed = &self->plans[self->count++];
    HEFT_TRY(heft_plan_trial_open(&timed->plan_trial, self->tuner, self->job, &strategy));
    timed->choices = heft_choices_by_site(timed->plan_trial.plan, &self->arena);
    timed->text = heft_choices_format(&timed->choices, &self->arena);
    if (!timed->text || self->arena.failed)
        return heft_out_of_memory(&self->tuner->workspace.error);
    for (const timed_plan *earlier = self->plans; earlier < timed; earlier++) {
        if (strcmp(earlier->text, timed->text) == 0) {
            heft_plan_trial_close(&timed->plan_trial);
            self->count--;
            return HEFT_OK;
        }
    }
    return heft_plan_trial_time(&timed->plan_trial, &timed->warm_up_us);
}

static heft_status add_each_engine(comparison *self, double deadline_us)
{
    heft_strategy strategy = {0};
    const heft_selector *selector = self->tuner->selector;
    const heft_engine *const *engine = selector->platform->engines;
    for (; *engine && heft_tuner_now_us(self->tuner) < deadline_us; engine++) {
        HEFT_TRY(heft_tuner_report(self->tuner));
        strategy.first_engine = (*engine)->name;
        if (*engine != &heft_reference_engine && heft_selector_may_use(selector, *engine) &&
            heft_engine_version(*engine))
            HEFT_TRY(add_plan(self, strategy));
    }
    return HEFT_OK;
}

static heft_status add_each_device(comparison *self)
{
    heft_strategy strategy = {0};
    heft_target targets[HEFT_MAX_TARGETS];
    int count = heft_selector_targets(self->tuner->selector, false, targets);
    for (int i = 0; count > 1 && i < count; i++) {
        HEFT_TRY(heft_tuner_report(self->tuner));
        strategy.only_target = &targets[i];
        HEFT_TRY(add_plan(self, strategy));
    }
    return HEFT_OK;
}

/* Each executor has its own best placement. */
static heft_status add_each_executor(comparison *self)
{
    heft_strategy strategy = {0};
    const heft_selector *selector = self->tuner->selector;
    const heft_settings *settings = selector->settings;
    bool has_help =
        settings->threads > 1 || selector->devices.count > 1 || selector->place.count > 0;
    if (!self->plans[0].plan_trial.plan->has_branches || !has_help)
        return HEFT_OK;
    if (settings->execution.executor == HEFT_EXECUTOR_AUTO) {
        strategy.executor = HEFT_EXECUTOR_LINEAR;
        HEFT_TRY(add_plan(self, strategy));
        strategy.executor = HEFT_EXECUTOR_PARALLEL;
        HEFT_TRY(add_plan(self, strategy));
    }
    strategy.divides_cores = heft_may_divide_cores(settings);
    return strategy.divides_cores ? add_plan(self, strategy) : HEFT_OK;
}

static heft_status add_plans(comparison *self, double deadline_us)
{
    HEFT_TRY(add_plan(self, (heft_strategy){.ignores_times = true}));
    HEFT_TRY(add_plan(self, (heft_strategy){0}));
    if (self->tuner->has_open_fusions)
        HEFT_TRY(add_plan(self, (heft_strategy){.fusions = HEFT_FUSE_ALL}));
    HEFT_TRY(add_each_device(self));
    HEFT_TRY(add_each_executor(self));
    return add_each_engine(self, deadline_us);
}

/* The median of a plan's times, each divided by the same round's time of `base` if given. */
static double median(const comparison *self, const timed_plan *timed, const timed_plan *base)
{
    double values[MOST_ROUNDS];
    for (int i = 0; i < self->rounds; i++)
        values[i] = base ? timed->us[i] / base->us[i] : timed->us[i];
    double lower = heft_quantile(values, self->rounds, 0.5);
    return (lower + values[self->rounds / 2]) / 2;
}

/* A plan for a slow device would take the time that the others need. */
static void drop_far_slower_plans(comparison *self)
{
    double least_us = INFINITY;
    for (int i = 0; i < self->count; i++)
        least_us = fmin(least_us, self->plans[i].us[0]);
    for (timed_plan *each = self->plans + self->count; each-- > self->plans;) {
        double us = fmin(each->warm_up_us, each->us[0]);
        each->out = us > distant_ratio * least_us && us > least_us + distant_us;
        self->base = each->out ? self->base : each;
    }
}

static heft_status run_round(comparison *self)
{
    /* Each round starts with another plan, so that none always follows the same one. */
    for (int i = 0; i < self->count; i++) {
        timed_plan *timed = &self->plans[(self->rounds + i) % self->count];
        if (!timed->out)
            HEFT_TRY(heft_plan_trial_time(&timed->plan_trial, &timed->us[self->rounds]));
    }
    if (self->rounds++ == 0)
        drop_far_slower_plans(self);
    for (int i = 1; self->rounds >= SCREENING_ROUNDS && i < self->count; i++) {
        timed_plan *timed = &self->plans[i];
        timed->out = timed->out || median(self, timed, self->base) > hopeless_ratio;
    }
    return HEFT_OK;
}

static double time_to_profile(const comparison *self)
{
    return self->rounds >= SCREENING_ROUNDS ? PROFILED_RUNS * self->base->us[0] : 0;
}

static heft_status run_rounds(comparison *self, double deadline_us)
{
    double round_us = 0;
    while (self->rounds < MOST_ROUNDS &&
           heft_tuner_now_us(self->tuner) + round_us + time_to_profile(self) < deadline_us) {
        double start = heft_tuner_now_us(self->tuner);
        HEFT_TRY(heft_tuner_report(self->tuner));
        HEFT_TRY(run_round(self));
        round_us = self->rounds > 1 ? heft_tuner_now_us(self->tuner) - start
                                    : 0; /* the first has slow plans */
    }
    return HEFT_OK;
}

static heft_status record(comparison *self, heft_row *row)
{
    heft_tuner *tuner = self->tuner;
    timed_plan *winner = &self->plans[self->base - self->plans];
    double ratio = 1;
    for (int i = 1; i < self->count; i++) {
        timed_plan *timed = &self->plans[i];
        double own = timed->out ? 1 : median(self, timed, self->base);
        if (own < winning_ratio && own < ratio) {
            winner = timed;
            ratio = own;
        }
    }
    double base_us = median(self, self->base, NULL);
    tuner->tally.before_us += self->base == self->plans ? base_us : self->plans[0].us[0];
    tuner->tally.after_us += base_us * ratio;

    heft_plan_choices choices = winner->choices;
    HEFT_TRY(heft_profile_plan(&winner->plan_trial, PROFILED_RUNS, base_us * ratio, &self->arena,
                               &choices.times_us));
    choices.time_count = winner->plan_trial.binding.run_count;

    heft_rows rows = {0};
    row->fields[HEFT_FIELD_CHOICES] = heft_choices_format(&choices, &self->arena);
    row->fields[HEFT_FIELD_PLAN_NANOSECONDS] =
        heft_arena_printf(&self->arena, "%.0f", 1000 * base_us * ratio);
    HEFT_TRY(heft_rows_add(&rows, row, &self->arena, &tuner->workspace.error));
    return heft_measurement_cache_add(tuner->selector->measurements, &rows,
                                      &tuner->workspace.error);
}

static heft_status compare(comparison *self, bool again, double deadline_us)
{
    const heft_selector *selector = self->tuner->selector;
    heft_error *error = &self->tuner->workspace.error;
    heft_row row;
    const heft_entry *previous;
    HEFT_TRY(heft_winner_key(selector, self->job->segment->graph, self->job->inputs, &self->arena,
                             &row, error));
    HEFT_TRY(heft_winner_find(selector, &row, &previous, error));
    if ((previous && !again) || heft_tuner_now_us(self->tuner) >= deadline_us)
        return HEFT_OK;

    HEFT_TRY(add_plans(self, deadline_us));
    HEFT_TRY(run_rounds(self, deadline_us));
    /* Fewer rounds prove less than the steps' own measurements do. */
    return self->rounds >= SCREENING_ROUNDS ? record(self, &row) : HEFT_OK;
}

heft_status heft_compare_plans(heft_tuner *tuner, const heft_job *job, bool again,
                               double deadline_us)
{
    comparison self = {tuner, job};
    heft_status status = compare(&self, again, deadline_us);
    for (int i = 0; i < self.count; i++)
        heft_plan_trial_close(&self.plans[i].plan_trial);
    heft_arena_release(&self.arena);
    return status;
}
