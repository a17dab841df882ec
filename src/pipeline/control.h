/* Pipelines and streams: what a binding, or the command, needs beyond heft.h. They link the static
 * library, and none of this is public. No pointer may be NULL unless its comment says so. */
#ifndef HEFT_PIPELINE_CONTROL_H
#define HEFT_PIPELINE_CONTROL_H

#include <jansson.h>

#include "base/threads/cancel.h"
#include "graph/array.h"

/* ---- Steps and files ---- */

bool heft_is_built_in_step(const char *name);

/* Reads a Hugging Face preprocessor_config.json or a timm config.json, and gives the steps from
 * `decode` to `to_chw` as text. Errors name the path, and any setting that cannot be honoured. */
heft_status heft_read_published_steps(const char *path, heft_arena *arena, const char **steps,
                                      heft_error *error);

/* How a model takes a picture. */
typedef struct heft_picture_format {
    heft_type type;
    int channels;
    bool channels_first;
} heft_picture_format;

/* Adds what `given` lacks, to go from a file to such a picture: decoding, the order of the axes,
 * and the type. Published steps put the channels first, which is dropped if it is not wanted. */
heft_status heft_complete_picture_steps(const char *given, bool is_published,
                                        heft_picture_format format, heft_arena *arena,
                                        const char **steps, heft_error *error);

/* A list of strings. A folder gives the pictures at any depth in it, by their suffixes, in the
 * order of their names' bytes; what is hidden is left out. Any other path is kept, even if it is
 * missing, and so is a folder that cannot be read: it is for their reader to report. */
heft_status heft_list_files(const char *const *paths, heft_arena *arena, heft_array *files,
                            heft_error *error);

/* ---- A pipeline that has no streams ---- */

uint64_t heft_pipeline_seed(const heft_pipeline *pipeline);
void heft_pipeline_set_seed(heft_pipeline *pipeline, uint64_t seed);

/* 0 if it forms no batches, and its size then cannot be set. */
int64_t heft_pipeline_batch_size(const heft_pipeline *pipeline);
void heft_pipeline_set_batch_size(heft_pipeline *pipeline, int64_t size);

/* Unless it pads them, a batch then ends early at a sample of another shape. */
void heft_pipeline_end_batches_at_new_shapes(heft_pipeline *pipeline);

/* Streams then begin at this sample of the source. */
void heft_pipeline_skip_to(heft_pipeline *pipeline, int64_t sample);

/* Adds to the pipeline, as heft_pipeline_load does. */
heft_status heft_pipeline_from_json(heft_pipeline *pipeline, json_t *root, heft_error *error);

/* The kind of the first stage that shuffles, repeats or drops samples, and its index. NULL if each
 * sample comes once and in order. */
const char *heft_pipeline_reordering_stage(const heft_pipeline *pipeline, int *index);

/* The steps of all its maps, as one list. NULL if out of memory. */
const char *heft_pipeline_steps_text(const heft_pipeline *pipeline, heft_arena *arena);

/* ---- Streams ---- */

/* heft_stream_open, with values for inputs that no column is to feed: one for each of the model's,
 * without a type if it has none. They are borrowed. `model`, `given` and `options` may be NULL. */
heft_status heft_stream_open_with(const heft_pipeline *pipeline, const heft_model *model,
                                  const heft_array *given, const heft_options *options,
                                  heft_stream **stream, heft_error *error);

/* Before the first item. All of the stream's threads call `check` often, and true stops it. */
void heft_stream_watch_for_interrupts(heft_stream *stream, heft_interrupt_check *check, void *user);

/* Ends it with HEFT_CANCELLED, and does not wait. Any thread may call this. */
void heft_stream_stop(heft_stream *stream);

/* Of the current item, or of the one that heft_stream_next failed on; 0 if there is none. */
int heft_stream_sample_count(const heft_stream *stream);

/* The time that all threads have spent in a stream that has a model. */
typedef struct heft_stream_times {
    double preprocessing_us;
    double model_us;
} heft_stream_times;

heft_stream_times heft_stream_busy_times(const heft_stream *stream);

/* What heft_stream_explain gives. NULL if out of memory. */
json_t *heft_stream_explain_json(heft_stream *stream);

/* What heft_stream_save writes. */
heft_status heft_stream_to_json(const heft_stream *stream, json_t **root, heft_error *error);

/* The cost graph of its model's last run, or NULL if that has not run. */
heft_status heft_stream_costs(heft_stream *stream, json_t **costs, heft_error *error);

#endif
