/* A pass through a pipeline, and through a model if it has one. See also pipeline/control.h. */
#ifndef HEFT_PIPELINE_STREAM_STREAM_H
#define HEFT_PIPELINE_STREAM_STREAM_H

#include <sys/types.h>

#include "pipeline/control.h"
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

void heft_stream_free(heft_stream *stream); /* accepts NULL */

/* heft_stream_next. An error goes to the stream's `failure`. */
heft_status heft_stream_advance(heft_stream *stream, const heft_item **item);

#endif
