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

    /* On a device: where the result goes without a target, and a spare for when that is an input.
     */
    heft_device_buffer output_devices[2];
} heft_output_state;

struct heft_context {
    heft_async_run async; /* first, so that its job leads to the context */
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

    /* Until it has, its frames need not be searched for pages, which small models would feel. */
    bool has_taken_pages;

    uint64_t tuned_bucket; /* of the last inputs that are known to have been tuned for */
    char *json;            /* the last report or explanation */
};

/* Whether a run that was started in the background has yet to end. */
static inline bool heft_context_is_running(const heft_context *context)
{
    return context->async.running;
}

heft_status heft_context_new(const heft_model *model, heft_context **context, heft_error *error);
void heft_context_free(heft_context *context); /* accepts NULL */

/* heft_context_set_input and heft_context_set_output, by the port's index. */
heft_status heft_context_feed(heft_context *context, size_t index, const heft_tensor *tensor,
                              heft_error *error);
heft_status heft_context_set_target(heft_context *context, size_t index, const heft_tensor *tensor,
                                    heft_error *error);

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

/* Takes over `json`, which is NULL if memory ran out, and gives it as text. */
heft_status heft_context_keep_json(heft_context *context, json_t *json, const char **text);

#endif
