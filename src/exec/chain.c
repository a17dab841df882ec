/* One chain, on the thread that has taken it. */
#include "exec/dispatch.h"

static heft_device_state *device_state_of(const heft_dispatch *self, int chain)
{
    return self->run->binding->regions[self->plan->chains[chain].region].device_state;
}

heft_queue *heft_chain_queue(const heft_dispatch *self, int chain)
{
    return &device_state_of(self, chain)->queues[self->chains[chain].lane];
}

/* A stream that a parent is last on, which needs no event; else an idle one; else the next. */
static int choose_stream(const heft_dispatch *self, int index, heft_ready_queue *ready_queue)
{
    const heft_chain *chain = &self->plan->chains[index];
    int streams = self->execution.streams;
    for (int i = 0; i < chain->parents.count; i++)
        for (int stream = 0; stream < streams; stream++)
            if (ready_queue->last_chains[stream] == chain->parents.items[i])
                return stream;

    heft_device_state *device_state = device_state_of(self, index);
    int chosen = ready_queue->next_stream;
    for (int i = 0; self->execution.skip_busy_streams && i < streams; i++) {
        int stream = (ready_queue->next_stream + i) % streams;
        if (device_state->device->driver->is_idle(&device_state->queues[stream])) {
            chosen = stream;
            break;
        }
    }
    ready_queue->next_stream = (chosen + 1) % streams;
    return chosen;
}

static heft_status queue_behind_parents(heft_dispatch *self, int index, heft_error *error)
{
    const heft_chain *chain = &self->plan->chains[index];
    heft_ready_queue *ready_queue = &self->ready_queues[chain->region];
    const heft_device_state *device_state = device_state_of(self, index);
    int stream = choose_stream(self, index, ready_queue);
    self->chains[index].lane = stream;
    ready_queue->last_chains[stream] = index;
    for (int i = 0; i < chain->parents.count; i++) {
        int parent = chain->parents.items[i];
        if (self->plan->chains[parent].region == chain->region &&
            self->chains[parent].lane != stream)
            HEFT_TRY(device_state->device->driver->follow(heft_chain_queue(self, index),
                                                          device_state->events[parent], error));
    }
    return HEFT_OK;
}

static heft_status take_step(heft_dispatch *self, int index, const heft_bound_step *step,
                             heft_error *error)
{
    int lane = self->chains[index].lane;
    heft_site site = step->site;
    site.call.error = error;
    site.scratch = (char *)site.scratch + (size_t)lane * step->region->scratch_stride;
    if (site.device)
        site.queue = heft_chain_queue(self, index);
    else
        site.call.scratch = &self->run->workspace->lane_scratch[lane];
    return heft_take_step(self->run, step, &site);
}

static heft_status take_steps(heft_dispatch *self, int index, bool on_caller, heft_error *error)
{
    const heft_numbers *steps = &self->plan->chains[index].steps;
    for (int i = 0; i < steps->count; i++) {
        const heft_bound_step *step = &self->run->binding->steps[steps->items[i]];
        if (atomic_load_explicit(&self->stopped, memory_order_relaxed))
            break;
        HEFT_TRY(heft_cancellation_check(&self->run->workspace->cancellation, on_caller, error));
        if (step->active)
            HEFT_TRY(take_step(self, index, step, error));
    }
    return HEFT_OK;
}

heft_status heft_run_chain(heft_dispatch *self, int chain, bool on_caller, heft_error *error)
{
    const heft_device_state *device_state = device_state_of(self, chain);
    if (!device_state)
        return take_steps(self, chain, on_caller, error);

    HEFT_TRY(queue_behind_parents(self, chain, error));
    HEFT_TRY(take_steps(self, chain, on_caller, error));
    heft_queue *queue = heft_chain_queue(self, chain);
    if (self->plan->chains[chain].has_near_child && self->execution.streams > 1)
        HEFT_TRY(device_state->device->driver->record(queue, device_state->events[chain], error));
    return self->execution.finish_chains ? heft_queue_finish(queue, error) : HEFT_OK;
}
