/* A binding: a plan fitted to particular input shapes. It holds every operand's shape, strides and
 * offset, and every kernel's state, and it belongs to one context.
 *
 * It is made in three stages, each repeated only when what it depends on changes.
 *   attach    for a new plan: allocates the tables, and links each step to its operands.
 *   bind      for new shapes: runs the shape rules, checks what the plan relied on, and plans
 *             memory. A decoder binds at every step, so this never chooses, compiles or packs,
 *             and passes over the steps whose inputs are as they were.
 *   address   when memory has moved: adds each buffer's address to its operands' offsets. */
#ifndef HEFT_PLAN_BIND_BINDING_H
#define HEFT_PLAN_BIND_BINDING_H

#include "plan/bind/workspace.h"
#include "plan/memory/first_fit.h"
#include "plan/plan.h"

typedef struct heft_bound_step {
    const heft_kernel *kernel;
    heft_site site;
    const heft_step *step;
    struct heft_bound_region *region; /* that of the step's device */
    bool active;                      /* whether it is among the runs */
    int last_lane; /* if it starts a chain: where that last ran, and so whose cache has its data */
    heft_device_buffer upload; /* an upload's result */
} heft_bound_step;

typedef struct heft_bound_region {
    heft_device_state *device_state; /* NULL for the host's own */
    size_t scratch_offset;
    size_t scratch_stride; /* from one lane's or stream's to the next */
    size_t bytes;          /* kernels' scratch included */
    bool may_fault;
    void *address;
} heft_bound_region;

/* The steps of a plan that lies wholly on one device, between the copies in and out. The device may
 * record them once and replay them, as a CUDA graph does. */
typedef struct heft_replay {
    int first; /* among the runs */
    int end;   /* 0 if there is nothing to record */
    bool warm; /* whether they have run at their present addresses */
    const heft_device *device;
    void *recording;
} heft_replay;

/* Where a block lies, for these shapes. */
typedef struct heft_bound_block {
    int owner;   /* the block whose memory it has: itself, unless it is written in place */
    int buffer;  /* of an owner: the arena, or the output that it becomes by updates in place */
    int updated; /* the input's buffer that it is made from by updates alone, or HEFT_NO_BUFFER */
} heft_bound_block;

/* Starts zeroed. */
typedef struct heft_binding {
    const heft_plan *plan;
    struct heft_cached_plan *cached; /* NULL unless the plan came from plan/cache.h */
    bool valid;

    heft_array *arrays;    /* by operand */
    int64_t *offsets;      /* in bytes, from the start of the operand's buffer */
    int64_t *view_offsets; /* likewise, from the start of its block */
    bool *changed;         /* by the last binding: its shape, its strides, or its known values */
    bool sizes_changed;    /* of a block or a scratch, so that memory must be planned again */
    size_t shape_bytes;    /* about what `for_shapes` holds, with the values of earlier bindings */
    heft_bound_step *steps;
    int step_count;
    heft_bound_step **runs; /* the steps that have something to do */
    int run_count;
    heft_bound_block *blocks;
    heft_extent *extents; /* by block; empty unless it is an owner in the arena */
    int *updated;         /* by output, as in heft_bound_block */
    heft_bound_region *regions;
    size_t arena_bytes; /* of all regions */
    heft_replay replay;

    void **buffers; /* the addresses that the arrays now point into */
    bool addressed;
    const void **keys; /* copies of the keyed inputs' data */

    heft_arena for_plan;
    heft_arena for_shapes;
} heft_binding;

/* Makes the binding one of this plan, though not yet valid. */
heft_status heft_binding_attach(heft_binding *binding, const heft_plan *plan,
                                heft_workspace *workspace);

/* Whether it is valid for this job. */
bool heft_binding_matches(const heft_binding *binding, const heft_job *job);

/* Fails if the plan does not fit the job. */
heft_status heft_bind(heft_binding *binding, const heft_job *job, heft_error *error);

/* Gives an input or an output, by its buffer's number, this array's memory. */
void heft_binding_set_buffer(heft_binding *binding, int buffer, const heft_array *array);

/* The input whose memory this output may be given, to be updated in place; -1 if there is none. */
int heft_binding_updated_input(const heft_binding *binding, int output);

/* Makes room in the workspace's arenas. */
heft_status heft_binding_reserve(heft_binding *binding, heft_workspace *workspace);

/* After that, and once the buffers are set: points the arrays into the buffers if any has moved. */
void heft_binding_address(heft_binding *binding);

/* Leaves the plan to the caller. */
void heft_binding_release(heft_binding *binding);

/* The parts of binding that concern memory. */
void heft_binding_plan_memory(heft_binding *binding);
void heft_binding_forget_recording(heft_binding *binding);

#endif
