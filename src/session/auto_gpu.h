/* How `devices=auto` comes to use a GPU.
 *
 * The model is opened for the CPU alone. Tuning compiles it again for the machine's GPUs, compares
 * the two (gpu_trial.h), and stores a verdict for each bucket of input sizes (gpu_verdicts.h). Only
 * a run whose verdict is for the GPUs loads their software. If such a run fails, it is repeated on
 * the CPU. */
#ifndef HEFT_SESSION_AUTO_GPU_H
#define HEFT_SESSION_AUTO_GPU_H

#include <jansson.h>

#include "base/checksum.h"
#include "base/threads/lock.h"
#include "select/selector.h"

/* A model's part. Its lock is taken before the planner's. */
typedef struct heft_auto_gpu {
    heft_lock lock;
    heft_checksum weights; /* empty until a verdict needs it */
    bool has_started;
    const heft_selector *selector; /* with the GPUs before the CPU; NULL if none is usable */
    const char *failure;           /* why the GPUs were given up, or NULL */
    heft_arena arena;              /* holds those two */
    _Atomic uint64_t generation;   /* goes up when contexts must choose again */
} heft_auto_gpu;

/* A context's part, which starts zeroed. */
typedef struct heft_gpu_choice {
    const heft_selector *selector; /* NULL for the model's own */
    bool may_fall_back;
    const char *reason; /* NULL if there is no verdict */
    uint64_t bucket;
    uint64_t generation;
} heft_gpu_choice;

/* Leaves the model's `auto_gpu` NULL unless `devices` is auto and the machine has a GPU's device
 * node. Loads nothing. */
heft_status heft_auto_gpu_create(heft_model *model, heft_error *error);
void heft_auto_gpu_destroy(heft_auto_gpu *self); /* accepts NULL */

/* Loads the GPUs' software, once. The selector is NULL if no GPU can be used. */
heft_status heft_auto_gpu_start(const heft_model *model, const heft_selector **selector,
                                heft_error *error);

/* Sets the context's choice for its present inputs. Errors go to its workspace. */
heft_status heft_auto_gpu_choose(heft_context *context);

/* Keeps all later runs on the CPU. With a `fault`, it warns of that. */
void heft_auto_gpu_give_up(const heft_model *model, const heft_error *fault);

/* Whether tuning has chosen GPUs for inputs of any size. */
bool heft_auto_gpu_is_ever_chosen(const heft_model *model);

/* Why the last run used a GPU, or why not and how to try one. The model must have `auto_gpu`. */
json_t *heft_auto_gpu_explain(const heft_context *context);

#endif
