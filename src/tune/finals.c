#include "tune/finals.h"

#include <math.h>
#include <string.h>

#include "base/numbers/statistics.h"
#include "select/winner.h"
#include "tune/profile.h"

enum {
    MOST_FINALISTS = HEFT_MAX_TARGETS + 12,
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

typedef struct finalist {
    heft_rehearsal rehearsal;
    const char *choices;
    double warm_up_us;
    double us[MOST_ROUNDS];
    bool out;
} finalist;

typedef struct finals {
    heft_tuner *tuner;
    const heft_job *job;
    heft_arena arena;
    finalist finalists[MOST_FINALISTS]; /* the first is by estimates */
    int count;
    const finalist *base; /* that others are compared with: the first that is not far behind */
    int rounds;
} finals;

static const char *choices_of(const heft_plan *plan, heft_arena *arena)
{
    heft_phrase choices = {arena};
    for (int i = 0; i < plan->step_count; i++)
        if (plan->steps[i].kind == HEFT_STEP_KERNEL)
            heft_winner_add(&choices, &plan->steps[i].choice);
    heft_winner_add_placement(&choices, plan->placement);
    heft_winner_add_executor(&choices, (heft_executor)plan->execution.executor);
    return heft_phrase_text(&choices);
}

/* A plan that is the same as an earlier one does not enter. */
static heft_status enter(finals *self, heft_selector selector)
{
    if (self->count == MOST_FINALISTS)
        return HEFT_OK;
    selector.thorough = true;
    selector.ignores_winners = true;

    finalist *entrant = &self->finalists[self->count++];
    HEFT_TRY(heft_rehearsal_open(&entrant->rehearsal, self->tuner, self->job, &selector));
    entrant->choices = choices_of(entrant->rehearsal.plan, &self->arena);
    if (!entrant->choices)
        return heft_out_of_memory(&self->tuner->workspace.error);
    for (const finalist *earlier = self->finalists; earlier < entrant; earlier++) {
        if (strcmp(earlier->choices, entrant->choices) == 0) {
            heft_rehearsal_close(&entrant->rehearsal);
            self->count--;
            return HEFT_OK;
        }
    }
    return heft_rehearsal_time(&entrant->rehearsal, &entrant->warm_up_us);
}

static heft_status enter_leanings(finals *self, heft_selector selector, double deadline_us)
{
    const heft_engine *const *engine = selector.platform->engines;
    for (; *engine && heft_tuner_now_us(self->tuner) < deadline_us; engine++) {
        HEFT_TRY(heft_tuner_report(self->tuner));
        selector.leaning = (*engine)->name;
        if (*engine != &heft_reference_engine && heft_selector_may_use(&selector, *engine) &&
            heft_engine_version(*engine))
            HEFT_TRY(enter(self, selector));
    }
    return HEFT_OK;
}

static heft_status enter_each_device(finals *self, heft_selector selector)
{
    heft_target targets[HEFT_MAX_TARGETS];
    int count = heft_selector_targets(&selector, targets);
    for (int i = 0; count > 1 && i < count; i++) {
        HEFT_TRY(heft_tuner_report(self->tuner));
        selector.confinement = &targets[i];
        HEFT_TRY(enter(self, selector));
    }
    return HEFT_OK;
}

/* Each executor has its own best placement. */
static heft_status enter_each_executor(finals *self, heft_selector selector)
{
    const heft_settings *settings = selector.settings;
    bool has_help = settings->threads > 1 || selector.devices.count > 1 || selector.place.count > 0;
    if (!self->finalists[0].rehearsal.plan->has_branches || !has_help)
        return HEFT_OK;
    if (settings->execution.executor == HEFT_EXECUTOR_AUTO) {
        selector.executor = HEFT_EXECUTOR_LINEAR;
        HEFT_TRY(enter(self, selector));
        selector.executor = HEFT_EXECUTOR_PARALLEL;
        HEFT_TRY(enter(self, selector));
    }
    selector.divides_cores = heft_may_divide_cores(settings);
    return selector.divides_cores ? enter(self, selector) : HEFT_OK;
}

static heft_status enter_all(finals *self, double deadline_us)
{
    const heft_selector *measured = self->tuner->selector;
    heft_selector estimated = *measured;
    estimated.ignores_times = true;
    HEFT_TRY(enter(self, estimated));
    HEFT_TRY(enter(self, *measured));
    HEFT_TRY(enter_each_device(self, *measured));
    HEFT_TRY(enter_each_executor(self, *measured));
    return enter_leanings(self, *measured, deadline_us);
}

/* The median of a finalist's times, each divided by the same round's time of `base` if given. */
static double median(const finals *self, const finalist *entrant, const finalist *base)
{
    double values[MOST_ROUNDS];
    for (int i = 0; i < self->rounds; i++)
        values[i] = base ? entrant->us[i] / base->us[i] : entrant->us[i];
    double lower = heft_quantile(values, self->rounds, 0.5);
    return (lower + values[self->rounds / 2]) / 2;
}

/* A plan for a slow device would take the time that the others need. */
static void drop_the_distant(finals *self)
{
    double least_us = INFINITY;
    for (int i = 0; i < self->count; i++)
        least_us = fmin(least_us, self->finalists[i].us[0]);
    for (finalist *each = self->finalists + self->count; each-- > self->finalists;) {
        double us = fmin(each->warm_up_us, each->us[0]);
        each->out = us > distant_ratio * least_us && us > least_us + distant_us;
        self->base = each->out ? self->base : each;
    }
}

static heft_status run_round(finals *self)
{
    /* Each round starts with another plan, so that none always follows the same one. */
    for (int i = 0; i < self->count; i++) {
        finalist *entrant = &self->finalists[(self->rounds + i) % self->count];
        if (!entrant->out)
            HEFT_TRY(heft_rehearsal_time(&entrant->rehearsal, &entrant->us[self->rounds]));
    }
    if (self->rounds++ == 0)
        drop_the_distant(self);
    for (int i = 1; self->rounds >= SCREENING_ROUNDS && i < self->count; i++) {
        finalist *entrant = &self->finalists[i];
        entrant->out = entrant->out || median(self, entrant, self->base) > hopeless_ratio;
    }
    return HEFT_OK;
}

static double time_to_profile(const finals *self)
{
    return self->rounds >= SCREENING_ROUNDS ? PROFILED_RUNS * self->base->us[0] : 0;
}

static heft_status run_rounds(finals *self, double deadline_us)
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

static heft_status record(finals *self, heft_row *row)
{
    heft_tuner *tuner = self->tuner;
    finalist *winner = &self->finalists[self->base - self->finalists];
    double ratio = 1;
    for (int i = 1; i < self->count; i++) {
        finalist *entrant = &self->finalists[i];
        double own = entrant->out ? 1 : median(self, entrant, self->base);
        if (own < winning_ratio && own < ratio) {
            winner = entrant;
            ratio = own;
        }
    }
    double base_us = median(self, self->base, NULL);
    tuner->tally.before_us += self->base == self->finalists ? base_us : self->finalists[0].us[0];
    tuner->tally.after_us += base_us * ratio;

    double *times;
    heft_phrase choices = {&self->arena};
    HEFT_TRY(heft_profile_plan(&winner->rehearsal, PROFILED_RUNS, base_us * ratio, &self->arena,
                               &times));
    heft_phrase_add(&choices, "%s", winner->choices);
    heft_winner_add_times(&choices, times, winner->rehearsal.binding.run_count);

    heft_rows rows = {0};
    row->fields[HEFT_FIELD_CHOICES] = heft_phrase_text(&choices);
    row->fields[HEFT_FIELD_PLAN_NANOSECONDS] =
        heft_arena_printf(&self->arena, "%.0f", 1000 * base_us * ratio);
    HEFT_TRY(heft_rows_add(&rows, row, &self->arena, &tuner->workspace.error));
    return heft_measurement_cache_add(tuner->selector->measurements, &rows,
                                      &tuner->workspace.error);
}

static heft_status hold(finals *self, bool again, double deadline_us)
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

    HEFT_TRY(enter_all(self, deadline_us));
    HEFT_TRY(run_rounds(self, deadline_us));
    /* Fewer rounds prove less than the steps' own measurements do. */
    return self->rounds >= SCREENING_ROUNDS ? record(self, &row) : HEFT_OK;
}

heft_status heft_hold_finals(heft_tuner *tuner, const heft_job *job, bool again, double deadline_us)
{
    finals self = {tuner, job};
    heft_status status = hold(&self, again, deadline_us);
    for (int i = 0; i < self.count; i++)
        heft_rehearsal_close(&self.finalists[i].rehearsal);
    heft_arena_release(&self.arena);
    return status;
}
