#include "pipeline/stream/flow.h"

#include <string.h>
#include <time.h>

#include "base/system/clock.h"

void *heft_flow_add(heft_flow *flow, size_t size, const heft_iterator *model)
{
    heft_iterator *added = heft_arena_alloc(&flow->arena, 1, size);
    if (!added)
        return NULL;
    memcpy(added, model, sizeof *added);
    added->flow = flow;
    added->upstream = flow->last;
    flow->last = added;
    return added;
}

heft_status heft_flow_open(heft_flow *flow, heft_error *error)
{
    static heft_status (*const openers[])(heft_flow *, const heft_phase *, heft_error *) = {
        [HEFT_MAPPING] = heft_open_map,       [HEFT_FILTERING] = heft_open_filter,
        [HEFT_SHUFFLING] = heft_open_shuffle, [HEFT_REPEATING] = heft_open_repeat,
        [HEFT_BATCHING] = heft_open_batch,    [HEFT_PREFETCHING] = heft_open_prefetch,
    };
    const heft_pipeline *pipeline = flow->pipeline;
    if (pipeline->feed_count == 0)
        return heft_fail(error, HEFT_BAD_ARGUMENT, "the pipeline has no source");
    flow->run_group = heft_run_group_create(NULL);
    if (!flow->run_group)
        return heft_out_of_memory(error);
    pthread_mutex_init(&flow->lock, NULL);
    pthread_cond_init(&flow->progress, NULL);
    HEFT_TRY(heft_open_source(flow, error));
    for (int i = 0; i < pipeline->phase_count; i++)
        HEFT_TRY(openers[pipeline->phases[i].kind](flow, &pipeline->phases[i], error));
    return HEFT_OK;
}

void heft_flow_close(heft_flow *flow)
{
    flow->closing = true;
    for (heft_iterator *iterator = flow->last; iterator; iterator = iterator->upstream)
        if (iterator->close)
            iterator->close(iterator);
    if (flow->run_group) {
        pthread_cond_destroy(&flow->progress);
        pthread_mutex_destroy(&flow->lock);
    }
    heft_run_group_destroy(flow->run_group);
    heft_arena_release(&flow->arena);
}

bool heft_flow_is_stopped(void *flow)
{
    heft_flow *self = flow;
    if (!self->closing && self->is_interrupted && self->is_interrupted(self->user))
        self->closing = true;
    return self->closing;
}

void heft_flow_wait(heft_flow *flow, pthread_cond_t *condition, pthread_mutex_t *lock)
{
    enum {
        SECOND_NS = 1000000000,
        PATIENCE_NS = SECOND_NS / 20
    };
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + PATIENCE_NS) / SECOND_NS;
    until.tv_nsec = (until.tv_nsec + PATIENCE_NS) % SECOND_NS;
    pthread_cond_timedwait(condition, lock, &until);
    pthread_mutex_unlock(lock);
    heft_flow_is_stopped(flow);
    pthread_mutex_lock(lock);
}

heft_status heft_pull(const heft_iterator *self, heft_record **record, heft_error *error)
{
    *record = NULL;
    if (heft_flow_is_stopped(self->flow))
        return HEFT_OK;
    return self->upstream->next(self->upstream, record, error);
}

void heft_iterator_add_time(heft_iterator *self, double start_us)
{
    atomic_fetch_add_explicit(&self->busy_ns, (int64_t)(1e3 * (heft_now_us() - start_us)),
                              memory_order_relaxed);
}

heft_status heft_call_routine(const heft_transform *step, const heft_record *record,
                              const heft_cell *const *inputs, int count, heft_cells *results,
                              heft_error *error)
{
    const heft_routine *routine = step->routine;
    heft_status status =
        routine->call(routine, inputs, count, heft_record_seed(record, 0, step), results, error);
    return status == HEFT_OK ? status : heft_within(error, status, "%s", routine->name);
}

void heft_cells_release(heft_cells *cells)
{
    while (cells->count > 0)
        heft_cell_release(&cells->items[--cells->count]);
}
