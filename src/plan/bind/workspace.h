/* A workspace: what one run at a time needs besides its plans, which all its bindings and kernels
 * share. Segments run one after another, so one arena for the host and one for each device serve
 * them all, and a binding holds only offsets into those. */
#ifndef HEFT_PLAN_BIND_WORKSPACE_H
#define HEFT_PLAN_BIND_WORKSPACE_H

#include "base/memory/page_pool.h"
#include "base/threads/cancel.h"
#include "base/threads/run_group.h"
#include "devices/buffer.h"
#include "ops/random/streams.h"
#include "options/options.h"

/* What a workspace has on one device. */
typedef struct heft_device_state {
    struct heft_device_state *next;
    const heft_device *device;
    heft_device_buffer arena;
    heft_device_buffer staging;
    heft_queue queues[HEFT_MAX_STREAMS];
    int queue_count; /* at least 1 */
    void **events;
    int event_count;
    bool timed;   /* whether the events can be timed */
    bool copying; /* whether the first queue may still be using the host's memory */

    heft_device_buffer fault; /* an int32_t, which is zero between runs; see heft_site */
    int32_t fault_seen;
} heft_device_state;

/* Starts zeroed. */
typedef struct heft_workspace {
    heft_buffer arena;
    heft_device_state *device_states;
    heft_arena scratch;
    heft_arena storage;
    heft_random_source random;
    heft_cancellation cancellation;
    struct heft_tracer *tracer; /* may be NULL; see exec/trace.h */
    bool timed;                 /* whether devices' events can be timed, even with no tracer */
    heft_run_group *run_group;  /* its owner's, who enters it for each run */

    heft_arena *lane_scratch; /* for chains that run at once */
    int lane_count;
    heft_buffer dispatch_state; /* the executor's */
    heft_buffer step_times;     /* the trace's */

    heft_error error;
} heft_workspace;

/* Before its first use: makes its large memory on the host come from the pool of pages. */
void heft_workspace_use_pool(heft_workspace *workspace, const heft_pool_client *client);

/* Finds or opens the state of a device, which lasts as long as the workspace. */
heft_status heft_workspace_device_state(heft_workspace *workspace, const heft_device *device,
                                        heft_device_state **device_state);

/* These make sure that there are at least so many. */
heft_status heft_workspace_provide_lanes(heft_workspace *workspace, int count);
heft_status heft_device_state_provide(heft_device_state *device_state, int queues, int events,
                                      heft_error *error);

heft_status heft_device_state_clear_fault(heft_device_state *device_state, heft_error *error);

void heft_workspace_release(heft_workspace *workspace);

#endif
