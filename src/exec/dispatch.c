/* The caller and the pool's workers take ready chains, the most critical first.
 *
 * A worker that finds none goes back to the pool, where it can help with the loops of the chains
 * still running, and is invited again when there is a chain to spare. The caller cannot leave, so
 * it helps with those loops until it is woken. A device reports a finished chain through a
 * callback. So nothing polls. */
#include "exec/dispatch.h"

#include <assert.h>
#include <math.h>

static bool is_over(const heft_dispatch *self)
{
    return self->running == 0 && self->pending_callbacks == 0 &&
           (self->stopped || self->unstarted == 0);
}

static void stop(heft_dispatch *self, heft_status status, const heft_error *error)
{
    if (self->stopped)
        return;
    self->stopped = true;
    self->status = status;
    heft_error_repeat(&self->run->workspace->error, status, error->message);
    pthread_cond_broadcast(&self->chain_finished);
}

/* How many more threads the queue could use. */
static int spare_chains(const heft_ready_queue *ready_queue)
{
    return (int)heft_min(ready_queue->count, ready_queue->room) - ready_queue->invited;
}

/* Finds threads for the chains that are ready. Each offer of the work item names a region: a
 * device's worker keeps to its own, and any other takes chains from all. */
static void find_threads(heft_dispatch *self)
{
    int room = self->stopped ? 0 : self->execution.tasks_at_once - self->running;
    int wanted = spare_chains(self->ready_queues);
    for (int i = 1; room > 0 && i < self->plan->region_count; i++) {
        heft_ready_queue *ready_queue = &self->ready_queues[i];
        if (spare_chains(ready_queue) <= 0)
            continue;
        if (self->execution.workers_per_device &&
            heft_offer_device_work(&self->work_item, self->plan->regions[i].device, i))
            ready_queue->invited++;
        else
            wanted++;
    }
    wanted = (int)heft_min(wanted, room);
    if (self->caller_waits && (wanted > 0 || is_over(self))) {
        self->caller_waits = false;
        heft_waiter_wake(&self->work_item.run_group->caller);
        wanted--;
    }
    for (; wanted > 0 && self->workers < self->plan->share.threads - 1; wanted--) {
        if (heft_offer_work(&self->work_item, self->plan->share, 0, 1) == 0)
            break;
        self->ready_queues[0].invited++;
        self->workers++;
    }
}

static void on_device_finished(void *user, bool succeeded)
{
    heft_chain_state *state = user;
    heft_dispatch *self = state->dispatch;
    pthread_mutex_lock(&self->lock);
    int chain = (int)(state - self->chains);
    if (!succeeded) {
        const heft_numbers *steps = &self->plan->chains[chain].steps;
        const heft_step *step = &self->plan->steps[steps->items[steps->count - 1]];
        heft_error error;
        heft_error_set(&error, HEFT_DEVICE_ERROR, "%s failed, here or before", step->device->name);
        stop(self, heft_within_node(&error, HEFT_DEVICE_ERROR, step->node), &error);
    }
    heft_ready_note_finished(self, chain);
    self->pending_callbacks--;
    pthread_cond_broadcast(&self->chain_finished);
    find_threads(self);
    pthread_mutex_unlock(&self->lock);
}

/* Under queue_unchecked, a chain may be taken before its parents on other devices are done. */
static void await_parents(heft_dispatch *self, const heft_chain *chain)
{
    for (int i = 0; i < chain->parents.count; i++) {
        int parent = chain->parents.items[i];
        while (self->plan->chains[parent].region != chain->region &&
               !self->chains[parent].finished && !self->stopped)
            pthread_cond_wait(&self->chain_finished, &self->lock);
    }
}

static heft_status run_unlocked(heft_dispatch *self, int index, bool on_caller, bool calls_back,
                                heft_error *error)
{
    heft_budget_scope budget_scope = heft_budget_enter(self->budget);
    heft_status status = heft_run_chain(self, index, on_caller, error);
    heft_budget_leave(budget_scope, HEFT_OK, error); /* the caller explains any refusal */
    if (status != HEFT_OK || !calls_back)
        return status;
    heft_queue *queue = heft_chain_queue(self, index);
    return queue->device->driver->notify(queue, on_device_finished, &self->chains[index], error);
}

/* Unlocks while the chain runs. Returns the most critical child that is now ready. */
static int run_taken_chain(heft_dispatch *self, int index, bool on_caller)
{
    const heft_chain *chain = &self->plan->chains[index];
    bool finishes = chain->region == 0 || self->execution.finish_chains;
    bool calls_back = !finishes && chain->has_far_child;
    await_parents(self, chain);
    self->pending_callbacks += calls_back;

    heft_error error;
    pthread_mutex_unlock(&self->lock);
    heft_status status = run_unlocked(self, index, on_caller, calls_back, &error);
    pthread_mutex_lock(&self->lock);

    heft_ready_release(self, index);
    if (status != HEFT_OK) {
        self->pending_callbacks -= calls_back;
        stop(self, status, &error);
        return HEFT_NO_CHAIN;
    }
    int far = finishes ? heft_ready_note_finished(self, index) : HEFT_NO_CHAIN;
    int near = heft_ready_note_queued(self, index);
    return near == HEFT_NO_CHAIN ? far : near;
}

static int choose_chain(heft_dispatch *self, int region, int child, int lane, bool on_caller)
{
    if (self->execution.inline_children && child != HEFT_NO_CHAIN &&
        heft_ready_can_start(self, child) &&
        (region == HEFT_ANY_REGION || region == self->plan->chains[child].region))
        return child;
    int chain = heft_ready_find(self, region);
    if (chain == HEFT_NO_CHAIN)
        return chain;
    chain = heft_ready_prefer_same_lane(self, chain, lane);
    bool is_root = self->plan->chains[chain].parents.count == 0;
    bool left_to_workers = on_caller && !self->execution.roots_on_caller && self->workers > 0;
    return is_root && left_to_workers ? HEFT_NO_CHAIN : chain;
}

/* Takes chains until there is none for this thread. */
static void take_chains(heft_dispatch *self, int region, bool on_caller)
{
    int lane = on_caller ? 0 : self->plan->host_lanes > 1;
    int child = HEFT_NO_CHAIN;
    for (int chain;
         (chain = choose_chain(self, region, child, lane, on_caller)) != HEFT_NO_CHAIN;) {
        heft_ready_take(self, chain, lane);
        if (self->plan->chains[chain].region == 0)
            lane = self->chains[chain].lane;
        find_threads(self);
        child = run_taken_chain(self, chain, on_caller);
    }
}

static void serve(heft_work_item *work_item, int region)
{
    heft_dispatch *self = (heft_dispatch *)work_item;
    pthread_mutex_lock(&self->lock);
    self->ready_queues[region].invited--;
    take_chains(self, region ? region : HEFT_ANY_REGION, false);
    self->workers -= region == 0;
    find_threads(self);
    pthread_mutex_unlock(&self->lock);
}

static void wait_on_caller(heft_dispatch *self)
{
    heft_cancellation *cancellation = &self->run->workspace->cancellation;
    bool stopped = self->stopped;
    self->caller_waits = true;
    pthread_mutex_unlock(&self->lock);
    heft_waiter_serve(&self->work_item.run_group->caller, self->plan->share.spin_us,
                      stopped ? INFINITY : heft_cancellation_next_poll(cancellation));
    heft_error error;
    heft_status status = heft_cancellation_check(cancellation, true, &error);
    pthread_mutex_lock(&self->lock);
    self->caller_waits = false;
    if (status != HEFT_OK)
        stop(self, status, &error);
}

static void run_on_caller(heft_dispatch *self)
{
    pthread_mutex_lock(&self->lock);
    if (!self->execution.roots_on_caller)
        find_threads(self);
    for (;;) {
        take_chains(self, HEFT_ANY_REGION, true);
        if (is_over(self))
            break;
        wait_on_caller(self);
    }
    pthread_mutex_unlock(&self->lock);
    heft_work_item_join(&self->work_item);
    assert(self->running == 0 && self->pending_callbacks == 0);
}

/* An observer sees one step at a time, on the caller's thread. */
static heft_execution execution_of(const heft_run *run)
{
    heft_execution execution = run->binding->plan->execution;
    if (run->observer) {
        execution.tasks_at_once = 1;
        execution.roots_on_caller = execution.finish_chains = true;
        execution.inline_children = execution.workers_per_device = false;
    }
    return execution;
}

heft_status heft_run_chains(const heft_run *run)
{
    heft_dispatch self = {
        .run = run,
        .plan = run->binding->plan,
        .execution = execution_of(run),
        .budget = heft_current_budget(),
        .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP, /* it is held for nanoseconds */
        .chain_finished = PTHREAD_COND_INITIALIZER,
    };
    heft_work_item_init(&self.work_item, serve);
    self.work_item.lasting = true;
    HEFT_TRY(heft_ready_open(&self));
    run_on_caller(&self);
    pthread_cond_destroy(&self.chain_finished);
    pthread_mutex_destroy(&self.lock);
    return self.status;
}
