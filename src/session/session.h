/* Running a model from another language: what a binding, or the command, needs beyond heft.h.
 * They link the static library, and none of this is public.
 *
 * A model is shared, and a context serves one run at a time. So a binding keeps a pool of contexts
 * for each model, and each call, on whichever thread, goes:
 *
 *     heft_context_pool_take(pool, &context, &error);
 *     heft_context_feed(context, index, &tensor, &error);      for each input
 *     heft_context_run(context, &error);                       or heft_context_start
 *     heft_context_output(context, name, &tensor, &error);     for each output
 *     heft_context_pool_give_back(pool, context);
 *
 * Unlike in heft.h, no pointer may be NULL unless its comment says so. */
#ifndef HEFT_SESSION_SESSION_H
#define HEFT_SESSION_SESSION_H

#include <jansson.h>
#include <stdio.h>

#include "base/threads/cancel.h"
#include "options/options.h"

const heft_settings *heft_model_settings(const heft_model *model);

/* Takes most of the packing of a transformer's weights out of its first run. ONNX Runtime's callers
 * expect that of opening a session. */
void heft_model_pack_ahead(const heft_model *model);

/* ---- The pool of contexts ---- */

/* Any number of threads may use a pool at once, and it grows to the number of runs that overlap.
 * A forked child can go on using it, without the contexts that other threads had taken. Its
 * contexts hold no working memory between runs, so they do not keep heft.h's real-time promise. */
typedef struct heft_context_pool heft_context_pool;

typedef struct heft_context_pool_config {
    /* If so, each new context's seed is drawn from `seed`; see heft_context_seed. */
    bool is_seeded;
    uint64_t seed;

    /* Each context carries this many bytes for the binding's own state, zeroed at first. */
    size_t attachment_bytes;
    void (*release_attachment)(void *attachment); /* may be NULL */
} heft_context_pool_config;

/* The model must outlive the pool. */
heft_status heft_context_pool_create(const heft_model *model,
                                     const heft_context_pool_config *config,
                                     heft_context_pool **pool, heft_error *error);

/* Accepts NULL. Every context must have been given back. It waits for any run's callback that is
 * still returning, unless that is the caller. */
void heft_context_pool_destroy(heft_context_pool *pool);

/* Gives the context that was last given back, which is the likeliest to be ready for the same
 * shapes, or else a new one. Nothing that an earlier caller set is still set. */
heft_status heft_context_pool_take(heft_context_pool *pool, heft_context **context,
                                   heft_error *error);

/* The context's outputs end here. A run's callback may give its context back. */
void heft_context_pool_give_back(heft_context_pool *pool, heft_context *context);

/* The same, but first frees its bindings and its devices' memory, which may be slow. This is for
 * when enough contexts are ready, as after a burst of runs in the background. */
void heft_context_pool_give_back_bare(heft_context_pool *pool, heft_context *context);
bool heft_context_pool_has_enough_ready(const heft_context_pool *pool);

/* Keeps the runs of contexts that are taken from now on out of the model's trace. */
void heft_context_pool_stop_tracing(heft_context_pool *pool);

/* Of a context from a pool. */
void *heft_context_attachment(const heft_context *context);

/* ---- Setting up the runs of an idle context ---- */

/* heft_context_set_input and heft_context_set_output, by the port's index. */
heft_status heft_context_feed(heft_context *context, size_t index, const heft_tensor *tensor,
                              heft_error *error);
heft_status heft_context_set_target(heft_context *context, size_t index, const heft_tensor *tensor,
                                    heft_error *error);

/* Stands in for the option `output_device`; NULL returns to that. */
heft_status heft_context_set_output_device(heft_context *context, const char *name,
                                           heft_error *error);

/* Runs ask `check`, which may be NULL, every 50 ms or so; see base/threads/cancel.h. */
void heft_context_watch_for_interrupts(heft_context *context, heft_interrupt_check *check,
                                       void *user);

/* Whether runs advance the streams of the random operators that have a seed of their own, as they
 * do at first. If not, those draw as if they had none. */
void heft_context_use_random_streams(heft_context *context, bool use);

/* Undoes all of the above, and heft_context_set_timeout. The context then refers to none of its
 * caller's memory. Giving a context back does this too. */
void heft_context_clear(heft_context *context);

/* Makes the random operators that have no seed of their own repeatable. */
void heft_context_seed(heft_context *context, uint64_t seed);

/* ---- After a run ---- */

/* Where the last run's time went, apart from running steps. */
typedef struct heft_run_stats {
    double decide_us;
    double bind_us;
} heft_run_stats;

heft_run_stats heft_context_stats(const heft_context *context);

/* The plans that the last run used, as docs/tuning.md describes. NULL if out of memory. */
json_t *heft_context_explain_json(const heft_context *context);

/* The same, but shows `annotate` each step in turn, with the node that identifies it. */
struct heft_node;
typedef void heft_step_annotator(void *user, const struct heft_node *node, json_t *step);
json_t *heft_context_explain_annotated(const heft_context *context, heft_step_annotator *annotate,
                                       void *user);

/* The cost graph of the segment that took most of the last run, whose inputs must still be set. */
heft_status heft_context_costs(const heft_context *context, json_t **costs, heft_error *error);

/* Returns the outputs' memory, the devices' arenas and the model's idle pages to the system at
 * once. No output may be read until the next run. */
void heft_context_shrink(heft_context *context);

/* ---- Arrays on devices ---- */

bool heft_is_on_a_gpu(const heft_tensor *tensor);

/* A dense array on a GPU, which outlives contexts and models. Its references are counted, and any
 * thread may release one. */
typedef struct heft_device_array heft_device_array;

/* Over the caller's CUDA memory, or over new memory if the tensor's data is NULL. */
heft_status heft_device_array_create(const char *device, const heft_tensor *tensor,
                                     heft_device_array **array, heft_error *error);

/* Takes over an output that the last run left on a device, with no target. Once for each run. */
heft_status heft_device_array_take(heft_context *context, const char *output,
                                   heft_device_array **array, heft_error *error);

void heft_device_array_retain(heft_device_array *array);
void heft_device_array_release(heft_device_array *array); /* accepts NULL */

/* Both last as long as the array. */
heft_tensor heft_device_array_tensor(const heft_device_array *array);
const char *heft_device_array_device(const heft_device_array *array);

/* These copy `size` bytes to or from the host, or the whole array if that is smaller. */
heft_status heft_device_array_read(const heft_device_array *array, void *to, size_t size,
                                   heft_error *error);
heft_status heft_device_array_write(const heft_device_array *array, const void *from, size_t size,
                                    heft_error *error);

/* If the memory is the caller's, waits for CUDA's default stream. A bare address names no stream,
 * so its owner is taken to use that one. */
heft_status heft_device_array_await_owner(const heft_device_array *array, heft_error *error);

/* A CUDA stream on which to wait for another library's tensor: DLPack has the producer make the
 * consumer's stream wait for its own. */
typedef struct heft_consumer_stream heft_consumer_stream;

/* `*stream` is NULL, or an earlier one to reuse. `handle` is the CUstream. */
heft_status heft_consumer_stream_open(heft_consumer_stream **stream, int device_index,
                                      void **handle, heft_error *error);
heft_status heft_consumer_stream_finish(heft_consumer_stream *stream, heft_error *error);
void heft_consumer_stream_close(heft_consumer_stream *stream); /* accepts NULL */

/* ---- Making a plan file ---- */

/* Gathers the plans that runs have needed. No other thread may use the model meanwhile. */
typedef struct heft_compiler heft_compiler;

typedef struct heft_compiler_tally {
    int plans;
    int steps;
    size_t weight_bytes;
    size_t file_bytes;
} heft_compiler_tally;

heft_status heft_compiler_create(const heft_model *model, heft_compiler **compiler,
                                 heft_error *error);
void heft_compiler_destroy(heft_compiler *compiler); /* accepts NULL */

/* Takes in the plans that the model has now. It keeps only a few, so call this after each run. */
heft_status heft_compiler_collect(heft_compiler *compiler, heft_error *error);

/* Once, after the last run: does all that can fail, apart from writing. */
heft_status heft_compiler_finish(heft_compiler *compiler, heft_compiler_tally *tally,
                                 heft_error *error);

/* To a stream that has just been opened. Errors are left in it. */
void heft_compiler_write(const heft_compiler *compiler, FILE *stream);

#endif
