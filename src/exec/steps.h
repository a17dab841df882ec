/* Running the steps of a binding that has its addresses.
 *
 * There are two executors: linear.c runs the whole plan in order on the caller's thread, and
 * dispatch.c hands out its chains as they become ready. The executors that users name are presets
 * of these two. Once warm, neither allocates, looks anything up or works out a shape. */
#ifndef HEFT_EXEC_STEPS_H
#define HEFT_EXEC_STEPS_H

#include "exec/observer.h"
#include "exec/trace.h"

/* One run of one binding. */
typedef struct heft_run {
    heft_binding *binding;
    heft_workspace *workspace;
    const heft_observer *observer; /* may be NULL. It makes the executor `dataflow`, in effect. */
    heft_step_time *times;         /* by step; NULL unless the run is traced or timed */
    const heft_observer *timer;    /* NULL, or one that has a `step_time` */
} heft_run;

/* Runs it under the plan's executor, and waits for its devices. The thread must have entered the
 * workspace's run group. */
heft_status heft_execute(heft_run *run);

/* Likewise, but only the first `count` of the binding's runs, in order, for the run's observer. */
heft_status heft_execute_first(heft_run *run, int count);

/* ---- The parts ---- */

/* The executors. They leave work on the devices' queues, even after a failure. */
heft_status heft_run_one_chain(const heft_run *run);
heft_status heft_run_chains(const heft_run *run);

heft_status heft_take_observed_step(const heft_run *run, const heft_bound_step *step,
                                    const heft_site *site);

/* `site` is the step's, or a copy with another lane's or stream's scratch, queue and error. */
static inline heft_status heft_take_step(const heft_run *run, const heft_bound_step *step,
                                         const heft_site *site)
{
    bool observed = run->observer || run->times;
    heft_status status =
        observed ? heft_take_observed_step(run, step, site) : heft_kernel_run(step->kernel, site);
    return status == HEFT_OK ? status : heft_within_node(site->call.error, status, site->call.node);
}

#endif
