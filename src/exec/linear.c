/* The whole plan as one chain, on the caller's thread.
 *
 * A device's steps are only queued. The host waits when it is about to use memory that a queued
 * copy may still be reading or writing, and at the end. */
#include "exec/steps.h"

static heft_status await_copies(const heft_workspace *workspace, const heft_device_state *except,
                                heft_error *error)
{
    for (heft_device_state *device_state = workspace->device_states; device_state;
         device_state = device_state->next) {
        if (device_state->copying && device_state != except) {
            device_state->copying = false;
            HEFT_TRY(heft_queue_finish(device_state->queues, error));
        }
    }
    return HEFT_OK;
}

static heft_status run_range(const heft_run *run, int first, int end)
{
    heft_workspace *workspace = run->workspace;
    for (int i = first; i < end; i++) {
        const heft_bound_step *step = run->binding->runs[i];
        heft_device_state *device_state = step->region->device_state;
        bool copies = device_state && heft_step_is_copy(step->step);
        if (!device_state || copies)
            HEFT_TRY(await_copies(workspace, device_state, &workspace->error));
        if (copies)
            device_state->copying = true;
        HEFT_TRY(heft_cancellation_check(&workspace->cancellation, true, &workspace->error));
        HEFT_TRY(heft_take_step(run, step, &step->site));
    }
    return HEFT_OK;
}

static heft_status record(const heft_run *run, heft_queue *queue)
{
    heft_binding *binding = run->binding;
    heft_workspace *workspace = run->workspace;
    heft_replay *replay = &binding->replay;
    const heft_driver *driver = replay->device->driver;
    HEFT_TRY(driver->begin_capture(queue, &workspace->error));
    heft_status status = run_range(run, replay->first, replay->end);
    heft_error later;
    heft_status ended = driver->end_capture(queue, &replay->recording,
                                            status == HEFT_OK ? &workspace->error : &later);
    if (ended != HEFT_OK)
        replay->recording = NULL;
    if (status != HEFT_OK)
        heft_binding_forget_recording(binding);
    return status == HEFT_OK ? ended : status;
}

/* The first run is not recorded: libraries set themselves up in it, and its shapes and addresses
 * may never come again. */
static heft_status run_with_replay(const heft_run *run)
{
    heft_binding *binding = run->binding;
    heft_replay *replay = &binding->replay;
    if (!replay->warm) {
        HEFT_TRY(run_range(run, 0, binding->run_count));
        replay->warm = true;
        return HEFT_OK;
    }
    heft_queue *queue = binding->runs[replay->first]->site.queue;
    if (!replay->recording && record(run, queue) != HEFT_OK) {
        /* Another library may have spoilt the capture. Any other fault will now show again. */
        replay->end = 0;
        return run_range(run, 0, binding->run_count);
    }
    HEFT_TRY(run_range(run, 0, replay->first));
    HEFT_TRY(replay->device->driver->replay(queue, replay->recording, &run->workspace->error));
    return run_range(run, replay->end, binding->run_count);
}

heft_status heft_run_one_chain(const heft_run *run)
{
    if (run->binding->replay.end && !run->observer && !run->times)
        return run_with_replay(run);
    return run_range(run, 0, run->binding->run_count);
}
