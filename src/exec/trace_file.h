/* A trace's file. It ends with its closing bracket after each flush, even one that fails, so it can
 * be opened while the model is in use. A pipe or a descriptor gets the bracket when it is closed.
 */
#ifndef HEFT_EXEC_TRACE_FILE_H
#define HEFT_EXEC_TRACE_FILE_H

#include <jansson.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/memory/alloc.h"

typedef struct heft_trace_file {
    int descriptor;
    pid_t process; /* a forked child must leave its parent's file alone */
    bool is_stream;
    off_t ending; /* where the bracket starts */
    int event_count;
    heft_buffer pending;
    size_t pending_size;
} heft_trace_file;

/* Replaces the file with a trace that has no events. Leaves nothing to close if it fails. */
heft_status heft_trace_file_open(const char *path, heft_trace_file *file, heft_error *error);

/* False if out of memory. */
bool heft_trace_file_add(heft_trace_file *file, const json_t *event);

/* Writes the events that were added. Returns 0, or an errno if they are lost. */
int heft_trace_file_flush(heft_trace_file *file);

void heft_trace_file_close(heft_trace_file *file);

#endif
