/* A step that is observed or traced. */
#include "base/system/clock.h"
#include "exec/steps.h"

/* Shows the observer the call with its outputs on the host. */
static heft_status fetch_outputs(heft_call *call)
{
    size_t count = (size_t)call->output_count;
    heft_array **outputs = heft_arena_alloc(call->scratch, count, sizeof(heft_array *));
    heft_array *fetched = heft_arena_alloc(call->scratch, count, sizeof *fetched);
    if (!outputs || !fetched)
        return heft_out_of_memory(call->error);
    for (size_t i = 0; i < count; i++) {
        outputs[i] = call->outputs[i] ? &fetched[i] : NULL;
        if (outputs[i])
            HEFT_TRY(heft_array_fetch(call->outputs[i], call->scratch, outputs[i], call->error));
    }
    call->outputs = outputs;
    return HEFT_OK;
}

static double now_us(const heft_observer *observer)
{
    return observer && observer->now_us ? observer->now_us() : heft_now_us();
}

static heft_status report(const heft_observer *observer, const heft_bound_step *step,
                          const heft_site *site, double start_us)
{
    heft_call call = site->call;
    if (site->device)
        HEFT_TRY(heft_queue_finish(site->queue, call.error));
    heft_step_report seen = {&call, step->step->choice.chosen->kernel, now_us(observer) - start_us,
                             site->device, heft_step_precision(step->step)};
    heft_status status = site->device && observer->reads_outputs ? fetch_outputs(&call) : HEFT_OK;
    if (status == HEFT_OK)
        observer->step(observer->user, &seen);
    heft_arena_reset(call.scratch);
    return status;
}

heft_status heft_take_observed_step(const heft_run *run, const heft_bound_step *step,
                                    const heft_site *site)
{
    heft_step_time *when = run->times ? &run->times[step - run->binding->steps] : NULL;
    if (when)
        HEFT_TRY(heft_step_time_open(when, site));
    double start_us = now_us(run->observer);
    HEFT_TRY(heft_kernel_run(step->kernel, site));
    if (when)
        HEFT_TRY(heft_step_time_close(when, site));
    return run->observer ? report(run->observer, step, site, start_us) : HEFT_OK;
}
