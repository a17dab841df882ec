/* Chains are numbered from the highest rank, so the most critical one is the first in a set. */
#include <assert.h>
#include <string.h>

#include "base/bits.h"
#include "exec/dispatch.h"

enum {
    MOST_PROBES = 16
};

/* A chain with this share of the best's rank is as critical, for all that estimates can tell. */
static const double nearly = 0.98;

static heft_ready_queue *ready_queue_of(const heft_dispatch *self, int chain)
{
    return &self->ready_queues[self->plan->chains[chain].region];
}

static void make_ready(heft_dispatch *self, int chain)
{
    heft_ready_queue *ready_queue = ready_queue_of(self, chain);
    assert(self->chains[chain].pending_parents == 0);
    heft_bits_add(ready_queue->chains, chain);
    ready_queue->count++;
    ready_queue->first = (int)heft_min(ready_queue->first, chain);
}

static heft_status allocate(heft_dispatch *self)
{
    const heft_plan *plan = self->plan;
    heft_workspace *workspace = self->run->workspace;
    size_t regions = (size_t)plan->region_count;
    size_t chains = (size_t)plan->chain_count;
    size_t words = heft_bits_words(plan->chain_count);
    size_t bytes = regions * (sizeof(heft_ready_queue) + words * sizeof(uint64_t)) +
                   chains * sizeof(heft_chain_state) + (size_t)plan->host_lanes * sizeof(bool);
    if (!heft_buffer_reserve(&workspace->dispatch_state, bytes))
        return heft_out_of_memory(&workspace->error);

    self->ready_queues = memset(workspace->dispatch_state.data, 0, bytes);
    self->chains = (heft_chain_state *)(self->ready_queues + regions);
    uint64_t *sets = (uint64_t *)(self->chains + chains);
    for (size_t i = 0; i < regions; i++)
        self->ready_queues[i].chains = sets + i * words;
    self->busy_lanes = (bool *)(sets + regions * words);
    return heft_workspace_provide_lanes(workspace, plan->host_lanes);
}

heft_status heft_ready_open(heft_dispatch *self)
{
    const heft_plan *plan = self->plan;
    HEFT_TRY(allocate(self));
    self->ready_queues[0].room = plan->host_lanes;
    for (int i = 1; i < plan->region_count; i++) {
        int streams = self->execution.streams;
        self->ready_queues[i].room = 1;
        for (int stream = 0; stream < streams; stream++)
            self->ready_queues[i].last_chains[stream] = HEFT_NO_CHAIN;
        HEFT_TRY(heft_device_state_provide(self->run->binding->regions[i].device_state, streams,
                                           streams > 1 ? plan->chain_count : 0,
                                           &self->run->workspace->error));
    }
    self->unstarted = plan->chain_count;
    for (int i = 0; i < plan->chain_count; i++) {
        self->chains[i] = (heft_chain_state){self, plan->chains[i].parents.count};
        if (self->chains[i].pending_parents == 0)
            make_ready(self, i);
    }
    return HEFT_OK;
}

bool heft_ready_can_start(const heft_dispatch *self, int chain)
{
    return !self->stopped && self->running < self->execution.tasks_at_once &&
           ready_queue_of(self, chain)->room > 0;
}

int heft_ready_find(heft_dispatch *self, int region)
{
    int best = HEFT_NO_CHAIN;
    for (int i = 0; i < self->plan->region_count; i++) {
        heft_ready_queue *each = &self->ready_queues[i];
        if (each->count == 0 || (region != HEFT_ANY_REGION && region != i))
            continue;
        each->first = heft_bits_next(each->chains, each->first, self->plan->chain_count);
        if (heft_ready_can_start(self, each->first) &&
            (best == HEFT_NO_CHAIN || each->first < best))
            best = each->first;
    }
    return best;
}

static int free_lane(const heft_dispatch *self, int lane)
{
    while (self->busy_lanes[lane])
        lane = (lane + 1) % self->plan->host_lanes;
    return lane;
}

static int *last_lane_of(const heft_dispatch *self, int chain)
{
    return &self->run->binding->steps[self->plan->chains[chain].steps.items[0]].last_lane;
}

int heft_ready_prefer_same_lane(const heft_dispatch *self, int best, int preferred_lane)
{
    const heft_plan *plan = self->plan;
    if (plan->host_lanes == 1 || plan->chains[best].region != 0)
        return best;
    int lane = free_lane(self, preferred_lane);
    int chain = best;
    for (int probes = 0; probes < MOST_PROBES && chain < plan->chain_count; probes++) {
        if (plan->chains[chain].rank_us < nearly * plan->chains[best].rank_us)
            break;
        if (*last_lane_of(self, chain) == lane)
            return chain;
        chain = heft_bits_next(self->ready_queues->chains, chain + 1, plan->chain_count);
    }
    return best;
}

void heft_ready_take(heft_dispatch *self, int chain, int preferred_lane)
{
    heft_ready_queue *ready_queue = ready_queue_of(self, chain);
    assert(heft_bits_has(ready_queue->chains, chain) && ready_queue->room > 0);
    heft_bits_remove(ready_queue->chains, chain);
    ready_queue->count--;
    ready_queue->room--;
    self->unstarted--;
    self->running++;
    if (ready_queue != self->ready_queues)
        return;
    int lane = free_lane(self, preferred_lane);
    self->busy_lanes[lane] = true;
    self->chains[chain].lane = lane;
    if (*last_lane_of(self, chain) != lane) /* a write would evict it from other cores' caches */
        *last_lane_of(self, chain) = lane;
}

void heft_ready_release(heft_dispatch *self, int chain)
{
    heft_ready_queue *ready_queue = ready_queue_of(self, chain);
    assert(self->running > 0);
    ready_queue->room++;
    self->running--;
    if (ready_queue == self->ready_queues)
        self->busy_lanes[self->chains[chain].lane] = false;
}

/* A child on the same device can queue behind its parent; any other needs it to have finished. */
static int release_children(heft_dispatch *self, int chain, bool finished)
{
    const heft_chain *parent = &self->plan->chains[chain];
    int best = HEFT_NO_CHAIN;
    for (int i = parent->children.count - 1; i >= 0; i--) {
        int child = parent->children.items[i];
        bool far = self->plan->chains[child].region != parent->region;
        bool needs_finish = far && !self->execution.queue_unchecked;
        if (needs_finish == finished && --self->chains[child].pending_parents == 0) {
            make_ready(self, child);
            best = child;
        }
    }
    return best;
}

int heft_ready_note_queued(heft_dispatch *self, int chain)
{
    return release_children(self, chain, false);
}

int heft_ready_note_finished(heft_dispatch *self, int chain)
{
    self->chains[chain].finished = true;
    return self->plan->chains[chain].has_far_child ? release_children(self, chain, true)
                                                   : HEFT_NO_CHAIN;
}
