/* Plays a run through as the executors would: a ready chain starts as soon as there is room for it,
 * the most critical first. Steps that together ask for more than a device has all slow down. */
#include "plan/place/forecast.h"

#include <math.h>

#include "base/bits.h"

enum {
    NO_CHAIN = -1,
    MOST_REGIONS = 1 + 2 * HEFT_MAX_DEVICES
};

/* What handing out work costs where tasks run at once, for a run and for each chain. */
static const double run_us = 3;
static const double chain_us = 0.5;

/* A step that takes this long keeps one more thread busy. */
static const double us_for_each_thread = 6;

/* The chains of one region. */
typedef struct ready_queue {
    uint64_t *ready;
    int first_ready; /* none before it is */
    int free_threads;
} ready_queue;

/* A chain that has started. */
typedef struct runner {
    int chain;
    int position;   /* of its present step */
    int processor;  /* the region whose cores it uses */
    double load;    /* the share of those that the step keeps busy */
    double left_us; /* if it had them to itself */
} runner;

typedef struct simulation {
    const heft_plan *plan;
    heft_step_forecast *steps;
    int tasks_at_once;
    ready_queue *ready_queues; /* by region */
    runner *runners;
    int runner_count;
    int *blockers;   /* by chain: its parents that have not finished */
    int *waited_for; /* by chain: the one whose end let it start */
    int last_finished;
    double now_us;
} simulation;

static double forecast_one_chain(const heft_plan *plan, heft_step_forecast *steps)
{
    double now_us = 0;
    for (int i = 0; i < plan->step_count; i++) {
        if (plan->steps[i].kind != HEFT_STEP_KERNEL)
            continue;
        double finish_us = now_us + plan->steps[i].us;
        if (steps)
            steps[i] = (heft_step_forecast){now_us, finish_us, true};
        now_us = finish_us;
    }
    return now_us;
}

static double load_of(const heft_plan *plan, const heft_step *step)
{
    const heft_candidate *chosen = step->choice.chosen;
    if (step->device)
        return heft_step_is_copy(step) ? 0 : 1;
    double threads =
        chosen->kernel == &heft_reference_kernel ? 1 : floor(1 + chosen->us / us_for_each_thread);
    return fmin(threads, step->share.threads) / plan->share.threads;
}

static void make_ready(simulation *self, int chain)
{
    ready_queue *home = &self->ready_queues[self->plan->chains[chain].region];
    heft_bits_add(home->ready, chain);
    home->first_ready = (int)heft_min(home->first_ready, chain);
}

/* Chains are numbered from the most critical. */
static int find_ready(simulation *self)
{
    int none = self->plan->chain_count;
    int best = none;
    for (int i = 0; i < self->plan->region_count; i++) {
        ready_queue *each = &self->ready_queues[i];
        each->first_ready = heft_bits_next(each->ready, each->first_ready, none);
        if (each->free_threads > 0 && each->first_ready < best)
            best = each->first_ready;
    }
    return best == none ? NO_CHAIN : best;
}

static void start_step(const simulation *self, runner *taker)
{
    int index = self->plan->chains[taker->chain].steps.items[taker->position];
    const heft_step *step = &self->plan->steps[index];
    taker->load = load_of(self->plan, step);
    taker->left_us = step->us;
    if (self->steps)
        self->steps[index].start_us = self->now_us;
}

static void start_chains(simulation *self)
{
    while (self->runner_count < self->tasks_at_once) {
        int chain = find_ready(self);
        if (chain == NO_CHAIN)
            return;
        int region = self->plan->chains[chain].region;
        heft_bits_remove(self->ready_queues[region].ready, chain);
        self->ready_queues[region].free_threads--;
        self->waited_for[chain] = self->last_finished;
        if (self->tasks_at_once > 1)
            self->now_us += chain_us;

        const heft_device *device = self->plan->regions[region].device;
        runner *taker = &self->runners[self->runner_count++];
        *taker = (runner){chain, 0, device && device->limits.is_host_processor ? 0 : region};
        start_step(self, taker);
    }
}

static double slowdown(const runner *taker, const double *demands)
{
    return taker->load > 0 && demands[taker->processor] > 1 ? demands[taker->processor] : 1;
}

/* Moves on to the next end of a step, and gives that step's runner. */
static runner *advance(simulation *self)
{
    runner *end = self->runners + self->runner_count;
    double demands[MOST_REGIONS] = {0};
    for (const runner *each = self->runners; each < end; each++)
        demands[each->processor] += each->load;

    runner *first = self->runners;
    double wait_us = INFINITY;
    for (runner *each = self->runners; each < end; each++) {
        double us = each->left_us * slowdown(each, demands);
        if (us < wait_us) {
            first = each;
            wait_us = us;
        }
    }
    for (runner *each = self->runners; each < end; each++)
        each->left_us = fmax(0, each->left_us - wait_us / slowdown(each, demands));
    self->now_us += wait_us;
    return first;
}

static void finish_step(simulation *self, runner *taker)
{
    const heft_chain *chain = &self->plan->chains[taker->chain];
    if (self->steps)
        self->steps[chain->steps.items[taker->position]].finish_us = self->now_us;
    if (++taker->position < chain->steps.count) {
        start_step(self, taker);
        return;
    }
    for (int i = 0; i < chain->children.count; i++)
        if (--self->blockers[chain->children.items[i]] == 0)
            make_ready(self, chain->children.items[i]);
    self->ready_queues[chain->region].free_threads++;
    self->last_finished = taker->chain;
    *taker = self->runners[--self->runner_count];
}

static void mark_critical_path(const simulation *self)
{
    for (int i = self->last_finished; i != NO_CHAIN; i = self->waited_for[i]) {
        const heft_numbers *steps = &self->plan->chains[i].steps;
        for (int k = 0; k < steps->count; k++)
            self->steps[steps->items[k]].critical = true;
    }
}

static bool prepare(simulation *self, int streams, heft_arena *scratch)
{
    const heft_plan *plan = self->plan;
    size_t chains = (size_t)plan->chain_count;
    self->runners = heft_arena_alloc(scratch, chains, sizeof(runner));
    self->blockers = heft_arena_alloc(scratch, chains, sizeof(int));
    self->waited_for = heft_arena_alloc(scratch, chains, sizeof(int));
    self->ready_queues = heft_arena_alloc(scratch, (size_t)plan->region_count, sizeof(ready_queue));
    for (int i = 0; self->ready_queues && i < plan->region_count; i++) {
        ready_queue *each = &self->ready_queues[i];
        each->ready =
            heft_arena_alloc(scratch, heft_bits_words(plan->chain_count), sizeof(uint64_t));
        each->free_threads = i == 0 ? plan->share.threads : streams;
    }
    if (!self->ready_queues || scratch->failed)
        return false;
    for (int i = 0; i < plan->chain_count; i++) {
        self->blockers[i] = plan->chains[i].parents.count;
        if (self->blockers[i] == 0)
            make_ready(self, i);
    }
    return true;
}

double heft_forecast(const heft_plan *plan, const heft_execution *execution, heft_arena *scratch,
                     heft_step_forecast *steps)
{
    if (execution->one_chain)
        return forecast_one_chain(plan, steps);
    simulation self = {plan, steps, execution->tasks_at_once, .last_finished = NO_CHAIN,
                       .now_us = execution->tasks_at_once > 1 ? run_us : 0};
    if (!prepare(&self, execution->streams, scratch))
        return 0;
    for (start_chains(&self); self.runner_count > 0; start_chains(&self))
        finish_step(&self, advance(&self));
    if (steps)
        mark_critical_path(&self);
    return self.now_us;
}
