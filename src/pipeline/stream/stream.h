/* A pass through a pipeline. What is here beyond heft.h is for the command and the binding. */
#ifndef HEFT_PIPELINE_STREAM_STREAM_H
#define HEFT_PIPELINE_STREAM_STREAM_H

#include <sys/types.h>

#include "pipeline/stream/flow.h"
#include "pipeline/stream/model_stage.h"

struct heft_stream {
    heft_arena arena;
    heft_offloading offloading;
    heft_flow flow;
    heft_feeder feeder; /* its model is NULL if there is none */
    pid_t process;
    heft_error failure; /* that ended it */

    heft_record *record; /* the current one */
    heft_item item;
    const char **names;
    heft_tensor *columns;
    char *json;
};

/* heft_stream_open, with values for inputs that no column is to feed: one for each of the model's,
 * without a type if it has none. They are borrowed. */
heft_status heft_stream_open_with(const heft_pipeline *pipeline, const heft_model *model,
                                  const heft_array *given, const heft_options *options,
                                  heft_stream **stream, heft_error *error);
void heft_stream_free(heft_stream *stream); /* accepts NULL */

/* heft_stream_next. An error goes to the stream's `failure`. */
heft_status heft_stream_advance(heft_stream *stream, const heft_item **item);

/* What heft_stream_save writes. */
heft_status heft_stream_to_json(const heft_stream *stream, json_t **root, heft_error *error);

/* Before the first item. All of the stream's threads ask often, and a yes stops it. */
void heft_stream_watch_for_interrupts(heft_stream *stream, heft_interrupt_check *check, void *user);

/* Ends it with HEFT_CANCELLED, and does not wait. Any thread may call this. */
void heft_stream_stop(heft_stream *stream);

/* What heft_stream_explain gives. NULL if out of memory. */
json_t *heft_stream_explain_json(heft_stream *stream);

#endif
