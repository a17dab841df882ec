/* A stage that works on several records at once, and passes them on in order. */
#ifndef HEFT_PIPELINE_STREAM_WINDOW_H
#define HEFT_PIPELINE_STREAM_WINDOW_H

#include "pipeline/stream/flow.h"

typedef struct heft_window_work {
    /* Changes a record that has not failed. A failure ends the stream, in its turn. */
    heft_status (*process)(heft_iterator *iterator, void *user, heft_record *record,
                           heft_error *error);
    void *user;
    int workers;     /* the most threads in `process` at once */
    int64_t reserve; /* records to hold beyond those that keep the workers busy */
} heft_window_work;

heft_status heft_open_window(heft_flow *flow, const heft_phase *phase, const heft_window_work *work,
                             heft_error *error);

#endif
