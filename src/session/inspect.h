/* A view inside models and contexts, for the command, the Python binding and the tests. They link
 * the static library; none of this is public. */
#ifndef HEFT_SESSION_INSPECT_H
#define HEFT_SESSION_INSPECT_H

#include <jansson.h>

#include "base/threads/cancel.h"
#include "devices/buffer.h"
#include "exec/observer.h"
#include "io/onnx/import.h"
#include "options/options.h"
#include "select/selector.h"

const heft_onnx *heft_model_onnx(const heft_model *model);
const heft_settings *heft_model_settings(const heft_model *model);
const heft_selector *heft_model_selector(const heft_model *model);

/* An output's type, which is known even where the file does not declare it. */
const heft_value *heft_model_result(const heft_model *model, size_t index);

/* Makes the random operators that have no seed of their own repeatable. */
void heft_context_seed(heft_context *context, uint64_t seed);

/* Whether later runs advance the streams of those that have one, as they do at first. If not, they
 * draw as if they had none. */
void heft_context_use_random_streams(heft_context *context, bool use);

/* Keeps later runs out of the model's trace. */
void heft_context_stop_tracing(heft_context *context);

/* Stands in for the `output_device` option in later runs; NULL returns to that. */
heft_status heft_context_set_output_device(heft_context *context, const char *name,
                                           heft_error *error);

/* Reports each step of later runs; NULL stops that. The observer is copied. */
void heft_context_observe(heft_context *context, const heft_observer *observer);

/* Later runs ask `check`, which may be NULL, every 50 ms or so; see base/threads/cancel.h. */
void heft_context_watch_for_interrupts(heft_context *context, heft_interrupt_check *check,
                                       void *user);

/* Hands over the memory of an output that the last run left on a device, with no target. What
 * heft_context_output gave then lasts until the caller releases that. Empty the second time. */
heft_status heft_context_take_output(heft_context *context, const char *name,
                                     heft_device_buffer *memory, heft_error *error);

/* For a caller that has no use for the promise about threads=1: the context then holds no working
 * memory between runs, whatever its number of threads. */
void heft_context_waive_real_time(heft_context *context);

/* Gives back the memory of large outputs on the host. No output may be read until the next run. */
void heft_context_drop_outputs(heft_context *context);

/* The same, and returns its devices' arenas and the model's idle pages to the system at once. */
void heft_context_shrink(heft_context *context);

/* Frees the working memory of an idle context, and with it the last run's outputs. */
void heft_context_shed_memory(heft_context *context);

/* Where the last run's time went, apart from running steps. */
typedef struct heft_run_stats {
    double decide_us;
    double bind_us;
} heft_run_stats;

heft_run_stats heft_context_stats(const heft_context *context);

/* The plans that the last run used, as docs/tuning.md describes. NULL if out of memory. */
json_t *heft_context_explain_json(const heft_context *context);

/* The same, but shows `annotate` each step in turn, with the node by which observers know it. */
typedef void heft_step_annotator(void *user, const heft_node *node, json_t *step);
json_t *heft_context_explain_annotated(const heft_context *context, heft_step_annotator *annotate,
                                       void *user);

/* The cost graph of the segment that took most of the last run, whose inputs must still be set. */
heft_status heft_context_costs(const heft_context *context, json_t **costs, heft_error *error);

#endif
