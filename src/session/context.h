#ifndef HEFT_SESSION_CONTEXT_H
#define HEFT_SESSION_CONTEXT_H

#include <jansson.h>

#include "base/threads/background.h"
#include "exec/frame.h"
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

/* A run that heft_context_start began. */
typedef struct heft_flight {
    heft_background_job background;
    _Atomic bool running; /* until the outputs are ready; the callback comes after */
    heft_run_callback *callback;
    void *user;
    _Atomic pid_t process; /* that started it; 0 if none has been */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t landed;
    int callbacks; /* in progress */
    heft_status status;
} heft_flight;

struct heft_context {
    heft_flight flight;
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

/* Fails, into the caller's error, while a run that was started is in progress. */
heft_status heft_context_check_idle(const heft_context *context, heft_error *error);

/* Cancels such a run, and waits for it and its callback. */
void heft_context_cancel_and_wait(heft_context *context);

/* Of the sizes of the inputs that are set; see heft_widen_bucket. */
uint64_t heft_context_bucket(const heft_context *context);

/* These leave their errors in the workspace. The first is made of the next three. */

heft_status heft_context_run_here(heft_context *context);
heft_status heft_context_tune_if_due(heft_context *context);
heft_status heft_context_execute(heft_context *context);
heft_status heft_context_report_idle_rules(heft_context *context);

/* These give back the pool's pages, apart from the outputs'. The first is for a run that is free to
 * lock and allocate, and comes once the storage has been emptied. */
void heft_context_trim_before_run(heft_context *context);
void heft_context_trim_after_run(heft_context *context, bool succeeded);

/* For tuning: runs on the inputs of another context, with the outputs on the host. */
struct heft_tuner;
heft_status heft_context_rehearse(heft_context *context, const heft_context *sample,
                                  struct heft_tuner *tuner);

/* Takes over `json`, which is NULL if memory ran out, and gives it as text. */
heft_status heft_context_keep_json(heft_context *context, json_t *json, const char **text);

#endif
