/* Running a program. A frame holds one context's state for one program: the values between its
 * stages, the bindings of its segments, and the frames of its bodies.
 *
 * Values pass between stages in slots. A stage writes an output to the slot's own buffer, or to
 * memory that the caller gave. Each output of the program has a second buffer, which is written
 * when the first holds an input, so a result can be fed back without a copy. Inputs are only read,
 * unless the caller gives one as an output's memory too. */
#ifndef HEFT_EXEC_FRAME_H
#define HEFT_EXEC_FRAME_H

#include "base/intervals.h"
#include "exec/observer.h"
#include "ops/control/sequence_store.h"
#include "plan/cache.h"

/* What all of a context's frames share. Errors go to the workspace. */
typedef struct heft_runner {
    heft_planner *planner;
    heft_workspace workspace;
    heft_observer observer;
    heft_sequence_store sequences;
    bool strict; /* whether a choice between rivals must rest on measurements */
    uint64_t run_number;
    double decide_us;
    double bind_us;
} heft_runner;

/* A caller's memory for an output. */
typedef struct heft_given_output {
    const heft_array *array; /* NULL if there is none */

    /* It overlaps one input. It is then written only if it is that very input, and the plan can
     * update it in place. */
    bool is_an_input;
} heft_given_output;

typedef struct heft_frame heft_frame;

typedef struct heft_stage_state {
    const heft_stage *stage;
    heft_call call; /* over the frame's slots; its node is NULL for a segment */
    heft_binding binding;
    heft_frame *bodies[2];
    uint64_t last_run;
} heft_stage_state;

struct heft_frame {
    const heft_program *program;
    heft_runner *runner;
    heft_stage_state *stages;

    /* For each slot. The caller sets the arrays of the inputs, dense and aligned. */
    heft_array *slots;
    heft_buffer *buffers;
    heft_buffer *spares;              /* written instead when an input lies in the buffer */
    heft_given_output *given_outputs; /* where a segment should write, if the shape is right */

    /* Optional, for an output that is not host_only: the device where a segment should leave it,
     * and the memory to use there unless the caller's suits. */
    const heft_device **output_devices;
    heft_device_buffer **device_buffers;

    heft_intervals input_addresses; /* of the latest run */
    heft_arena arena;
};

heft_status heft_frame_create(const heft_program *program, heft_runner *runner, heft_frame **frame);
void heft_frame_destroy(heft_frame *frame); /* accepts NULL */

/* The inputs may be outputs of the frame's previous run. */
heft_status heft_frame_run(heft_frame *frame);

/* Valid until the end of the frame's next run. */
static inline const heft_array *heft_frame_output(const heft_frame *frame, int index)
{
    return &frame->slots[frame->program->results[index]];
}

/* Allocates now what feeding an output back as an input would allocate in the next run. */
heft_status heft_frame_expect_feedback(heft_frame *frame, int output);

/* After a run: gives back the pages that hold no output, in the bodies too. With `keeps_needed`,
 * only those that repeating the run would have no use for. */
void heft_frame_trim(heft_frame *frame, bool keeps_needed);

/* Gives back the outputs' pages. With `keeps_inputs`, only those that no input lies in. */
void heft_frame_trim_outputs(heft_frame *frame, bool keeps_inputs);

/* The kinds of stage. */
heft_status heft_run_segment(heft_frame *frame, heft_stage_state *state);
heft_status heft_run_control(heft_stage_state *state);

#endif
