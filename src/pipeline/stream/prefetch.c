/* A thread of the pool pulls records into a queue, and goes back to the pool when that is full. */
#include "base/numbers/arith.h"
#include "base/threads/background.h"
#include "pipeline/stream/flow.h"

typedef struct prefetch {
    heft_iterator iterator;
    struct fetcher {
        heft_background_job background;
        struct prefetch *owner;
    } fetcher;
    heft_record **queue;
    int64_t depth;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t progress;
    int64_t given;
    int64_t pulled;
    bool fetching;
    bool drained;
    heft_error failure; /* upstream's, which comes after the queue */
} prefetch;

static bool has_room(const prefetch *self)
{
    return !self->drained && self->pulled - self->given < self->depth;
}

static void fetch_one(prefetch *self)
{
    heft_record *record;
    heft_error error;
    pthread_mutex_unlock(&self->lock);
    heft_status status = heft_pull(&self->iterator, &record, &error);
    pthread_mutex_lock(&self->lock);
    if (status != HEFT_OK)
        heft_error_repeat(&self->failure, status, error.message);
    self->drained = status != HEFT_OK || !record;
    if (!self->drained)
        self->queue[self->pulled++ % self->depth] = record;
    pthread_cond_broadcast(&self->progress);
}

static void fetch(heft_background_job *background)
{
    prefetch *self = ((struct fetcher *)background)->owner;
    pthread_mutex_lock(&self->lock);
    while (has_room(self))
        fetch_one(self);
    self->fetching = false;
    pthread_cond_broadcast(&self->progress);
    pthread_mutex_unlock(&self->lock);
}

static void keep_fetching(prefetch *self)
{
    if (!self->fetching && has_room(self))
        self->fetching = heft_background_submit(&self->fetcher.background);
}

static heft_status next(heft_iterator *iterator, heft_record **record, heft_error *error)
{
    prefetch *self = (prefetch *)iterator;
    pthread_mutex_lock(&self->lock);
    while (self->given == self->pulled && !self->drained && !iterator->flow->closing) {
        if (self->fetching)
            heft_flow_wait(iterator->flow, &self->progress, &self->lock);
        else
            fetch_one(self);
    }
    *record = self->given < self->pulled ? self->queue[self->given++ % self->depth] : NULL;
    heft_status status = *record ? HEFT_OK : self->failure.status;
    if (status != HEFT_OK)
        heft_error_repeat(error, status, self->failure.message);
    keep_fetching(self);
    pthread_mutex_unlock(&self->lock);
    return status;
}

static void await_fetcher(prefetch *self)
{
    pthread_mutex_lock(&self->lock);
    while (self->fetching)
        pthread_cond_wait(&self->progress, &self->lock);
    pthread_mutex_unlock(&self->lock);
}

static void restart(heft_iterator *iterator)
{
    prefetch *self = (prefetch *)iterator;
    await_fetcher(self);
    self->drained = false;
}

static void close_prefetch(heft_iterator *iterator)
{
    prefetch *self = (prefetch *)iterator;
    await_fetcher(self);
    while (self->given < self->pulled)
        heft_record_destroy(self->queue[self->given++ % self->depth]);
    pthread_cond_destroy(&self->progress);
    pthread_mutex_destroy(&self->lock);
}

heft_status heft_open_prefetch(heft_flow *flow, const heft_phase *phase, heft_error *error)
{
    prefetch *self = heft_flow_add(flow, sizeof *self,
                                   &(heft_iterator){next, restart, close_prefetch, .phase = phase});
    if (!self)
        return heft_out_of_memory(error);
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->progress, NULL);
    self->fetcher = (struct fetcher){{fetch}, self};
    self->depth = heft_min(phase->size, HEFT_MOST_AHEAD);
    self->queue = heft_arena_alloc(&flow->arena, (size_t)self->depth, sizeof(heft_record *));
    return self->queue ? HEFT_OK : heft_out_of_memory(error);
}
