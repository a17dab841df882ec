/* Writes when each step ran as Chrome trace JSON, with a track for each thread and each stream. */
#ifndef HEFT_EXEC_TRACE_H
#define HEFT_EXEC_TRACE_H

#include "exec/observer.h"
#include "plan/bind/binding.h"

/* A model's. Any thread may use it. Trouble with the file, once it is open, is a warning. */
typedef struct heft_tracer heft_tracer;

/* Opens the file of the `trace` option; gives NULL if that is none. */
heft_status heft_tracer_open(const heft_settings *settings, heft_tracer **tracer,
                             heft_error *error);
void heft_tracer_close(heft_tracer *tracer); /* accepts NULL */

/* One step in one run. */
typedef struct heft_step_time {
    int thread; /* 0 if the step has not run */
    double start_us;
    double end_us;
    const heft_queue *queue;
    void **events; /* on a device, two */
} heft_step_time;

/* Before and after a run of a binding in a workspace that has a tracer. */
heft_status heft_trace_begin(const heft_binding *binding, heft_workspace *workspace,
                             heft_step_time **times);
heft_status heft_trace_end(const heft_binding *binding, heft_workspace *workspace,
                           const heft_step_time *times);

/* Gives them to the observer's `step_time`, for which the workspace need only be timed. */
heft_status heft_report_step_times(const heft_binding *binding, const heft_step_time *times,
                                   const heft_observer *observer, heft_error *error);

/* Before and after a step. */
heft_status heft_step_time_open(heft_step_time *when, const heft_site *site);
heft_status heft_step_time_close(heft_step_time *when, const heft_site *site);

/* After a node that runs between segments. */
void heft_trace_node(heft_tracer *tracer, const heft_node *node, double start_us);

#endif
