/* A way to watch a run step by step. */
#ifndef HEFT_EXEC_OBSERVER_H
#define HEFT_EXEC_OBSERVER_H

#include "plan/plan.h"

typedef struct heft_step_report {
    /* The node, and its operands, which may be strided and last only for the callback. A step in
     * place has overwritten an input. The node lasts while the context's input shapes stay. */
    const heft_call *call;
    const heft_kernel *kernel;
    double microseconds;
    const heft_device *device; /* NULL for the host */
    heft_precision precision;  /* that the kernel computed in */
} heft_step_report;

/* Any callback may be NULL. */
typedef struct heft_observer {
    /* After each step that computes or copies. Views are not steps. */
    void (*step)(void *user, const heft_step_report *report);
    void *user;

    /* Before each segment runs. The job lasts only for the callback. */
    void (*segment)(void *user, const heft_job *job);

    bool reads_outputs; /* whether `step` needs a device's outputs brought to the host */

    /* When a step ran, by heft_now_us, once its segment is over. Unlike `step`, this leaves the
     * executor as it is. It must be set before the context's first run on a device. */
    void (*step_time)(void *user, const heft_node *node, double start_us, double end_us);

    /* The clock by which `step` is told a segment's times. NULL for heft_now_us. */
    double (*now_us)(void);
} heft_observer;

#endif
