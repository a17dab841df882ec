/* The start and the end of a run, whichever executor comes between. */
#include <assert.h>

#include "exec/steps.h"

static heft_status report_fault(const heft_binding *binding, heft_device_state *device_state,
                                heft_error *error)
{
    assert(device_state->fault_seen <= binding->plan->step_count);
    const heft_step *step = &binding->plan->steps[device_state->fault_seen - 1];
    HEFT_TRY(heft_device_state_clear_fault(device_state, error));
    heft_error_set(error, HEFT_BAD_INPUT, "%s", step->choice.chosen->kernel->fault);
    return heft_within_node(error, HEFT_BAD_INPUT, step->node);
}

/* Keeps the first failure. */
static heft_status finish_after(heft_status status, heft_queue *queue, heft_error *error)
{
    heft_error later;
    heft_status finished = heft_queue_finish(queue, status == HEFT_OK ? error : &later);
    return status == HEFT_OK ? finished : status;
}

static heft_status finish_device(const heft_binding *binding, const heft_bound_region *region,
                                 heft_error *error)
{
    heft_device_state *device_state = region->device_state;
    heft_status status = HEFT_OK;
    for (int i = 1; i < device_state->queue_count; i++)
        status = finish_after(status, &device_state->queues[i], error);
    if (status == HEFT_OK && region->may_fault)
        status = heft_queue_copy(device_state->queues, HEFT_TO_HOST, &device_state->fault_seen,
                                 device_state->fault.data, sizeof device_state->fault_seen, error);
    device_state->copying = false;
    HEFT_TRY(finish_after(status, device_state->queues, error));
    return device_state->fault_seen ? report_fault(binding, device_state, error) : HEFT_OK;
}

/* Waits for the devices, even after a failure, and reports any fault of theirs. */
static heft_status finish_devices(const heft_run *run, heft_status status)
{
    const heft_binding *binding = run->binding;
    for (int i = 1; i < binding->plan->region_count; i++) {
        if (binding->plan->regions[i].staging)
            continue;
        heft_error later;
        heft_error *error = status == HEFT_OK ? &run->workspace->error : &later;
        heft_status own = finish_device(binding, &binding->regions[i], error);
        status = status == HEFT_OK ? own : status;
    }
    return status;
}

heft_status heft_execute(heft_run *run)
{
    assert(run->binding->valid && run->binding->addressed);
    if (run->workspace->tracer || run->timer)
        HEFT_TRY(heft_trace_begin(run->binding, run->workspace, &run->times));
    bool one_chain = run->binding->plan->execution.one_chain;
    heft_status status =
        finish_devices(run, one_chain ? heft_run_one_chain(run) : heft_run_chains(run));
    if (status == HEFT_OK && run->timer)
        status =
            heft_report_step_times(run->binding, run->times, run->timer, &run->workspace->error);
    if (status == HEFT_OK && run->workspace->tracer)
        status = heft_trace_end(run->binding, run->workspace, run->times);
    return status;
}

heft_status heft_execute_first(heft_run *run, int count)
{
    assert(run->binding->addressed && count <= run->binding->run_count);
    heft_status status = HEFT_OK;
    for (int i = 0; i < count && status == HEFT_OK; i++)
        status = heft_take_step(run, run->binding->runs[i], &run->binding->runs[i]->site);
    return finish_devices(run, status);
}
