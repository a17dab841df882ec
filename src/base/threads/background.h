/* Long jobs that the caller does not wait for, such as asynchronous runs and prefetching. They have
 * threads of their own, which start on demand and are then kept. */
#ifndef HEFT_BASE_THREADS_BACKGROUND_H
#define HEFT_BASE_THREADS_BACKGROUND_H

#include <stdbool.h>

typedef struct heft_background_job {
    /* The queue does not touch the job once it has called this. */
    void (*run)(struct heft_background_job *job);
    struct heft_background_job *next;
} heft_background_job;

/* At most 64 jobs run at once, and the rest queue. False if there is no thread, and none can be
 * started. */
bool heft_background_submit(heft_background_job *job);

#endif
