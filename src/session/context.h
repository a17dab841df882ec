/* A context is the state of one run at a time: its inputs, its outputs, and the frame that executes
 * the model's program. It keeps the frame between runs, so the same shapes need no new binding.
 *
 * context.c sets it up, run.c runs it, async.c does that in the background, and working_memory.c
 * decides when its memory goes back. A failure's message is left in the workspace, so that a run
 * that fails need not allocate. */
#ifndef HEFT_SESSION_CONTEXT_H
#define HEFT_SESSION_CONTEXT_H

#include <jansson.h>

#include "exec/frame.h"
#include "session/async.h"
#include "session/device_tensors.h"
#include "session/model.h"

typedef struct heft_input_state {
    heft_array array;    /* the caller's; of no type while it is not set */
    heft_arena elements; /* the descriptions of a container's elements */
    heft_adoption adoption;
} heft_input_state;

typedef struct heft_output_state {
    heft_array target; /* the caller's buffer; of no type if there is none */
    heft_adoption adoption;
    heft_tensor result;
    bool is_in_callers_buffer; /* these two are of the result */
    bool is_taken;

    /* On a device: where the result goes without a target, and a spare for when that is an input.
     */
    heft_device_buffer output_devices[2];
} heft_output_state;

struct heft_context {
    heft_async_run async;
    const heft_model *model;
    heft_runner runner;
    heft_input_state *inputs;
    heft_output_state *outputs;
    bool *given;              /* as in heft_variant */
    heft_interval *intervals; /* room for one for each input */
    const heft_device *output_device;
    bool has_results;

    heft_gpu_choice gpu;
    const heft_variant *variant;
    heft_frame *frame;

    /* The previous run's storage, which this run's inputs may point into. */
    heft_arena old_storage;

    bool is_real_time;   /* whether it keeps heft.h's promise not to allocate or lock */
    uint32_t input_hash; /* if so, a hash of the types and shapes of the last run's inputs */

    /* Whether a run has taken pages from the pool. Until then the frame is not searched for pages
     * to give back, since that would slow small models. */
    bool has_taken_pages;

    uint64_t tuned_bucket; /* of the last inputs that are known to have been tuned for */
    char *json;            /* the last report or explanation */

    void *attachment;        /* of a context from a pool; see session.h */
    heft_context *next_idle; /* in that pool */
};

/* Whether a run that was started in the background has yet to end. */
static inline bool heft_context_is_running(const heft_context *context)
{
    return context->async.running;
}

heft_status heft_context_new(const heft_model *model, heft_context **context, heft_error *error);
void heft_context_free(heft_context *context); /* accepts NULL */

/* Reports each step of later runs; NULL stops that. The observer is copied. */
void heft_context_observe(heft_context *context, const heft_observer *observer);

/* Keeps later runs out of the model's trace. */
void heft_context_stop_tracing(heft_context *context);

/* Hands over the memory of an output that the last run left on a device, with no target. What
 * heft_context_output gave then lasts until the caller releases that. Empty the second time. */
heft_status heft_context_take_device_memory(heft_context *context, const char *name,
                                            heft_device_buffer *memory, heft_error *error);

/* Of the sizes of the inputs that are set; see heft_widen_bucket. */
uint64_t heft_context_bucket(const heft_context *context);

/* These leave their errors in the workspace. The first resets the cancellation and calls the
 * second, which tunes if that is due, chooses the device, and calls the last two. */
heft_status heft_context_run_now(heft_context *context);
heft_status heft_context_run_here(heft_context *context);
heft_status heft_context_execute(heft_context *context);
heft_status heft_context_report_idle_rules(heft_context *context);

/* These give back the pool's pages, apart from the outputs'. The first is for a run that is free to
 * lock and allocate, and comes once the storage has been emptied. */
void heft_context_trim_before_run(heft_context *context);
void heft_context_trim_after_run(heft_context *context, bool succeeded);

/* For a caller that has no use for the promise about threads=1: the context then holds no working
 * memory between runs, whatever its number of threads. */
void heft_context_waive_real_time(heft_context *context);

/* Gives back the memory of large outputs on the host. No output may be read until the next run. */
void heft_context_drop_outputs(heft_context *context);

/* Frees the working memory of an idle context, and with it the last run's outputs. */
void heft_context_shed_memory(heft_context *context);

/* Takes over `json`, which is NULL if memory ran out, and gives it as text. */
heft_status heft_context_keep_json(heft_context *context, json_t *json, const char **text);

#endif
