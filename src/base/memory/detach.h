/* Memory that leaves a buffer for a new owner, such as the caller who takes an output. It no longer
 * counts against a budget, and it may outlive the model. */
#ifndef HEFT_BASE_MEMORY_DETACH_H
#define HEFT_BASE_MEMORY_DETACH_H

#include "base/memory/alloc.h"

typedef struct heft_detached {
    void *data;
    struct heft_pages *pages; /* NULL if heft_free takes the data */
} heft_detached;

/* Leaves the buffer empty, and ready for use. */
heft_detached heft_buffer_detach(heft_buffer *buffer);

/* On any thread. */
void heft_detached_release(heft_detached memory);

#endif
