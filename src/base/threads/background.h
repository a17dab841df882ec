/* Long jobs that nobody waits for, each done on a thread of the pool that would otherwise sleep. */
#ifndef HEFT_BASE_THREADS_BACKGROUND_H
#define HEFT_BASE_THREADS_BACKGROUND_H

#include <stdbool.h>

typedef struct heft_background_job {
    void (*run)(struct heft_background_job
                    *background); /* the chore is not touched once this has been called */
    struct heft_background_job *next;
} heft_background_job;

/* With 64 in progress, it waits its turn. False if there is no thread, and none can be started. */
bool heft_background_submit(heft_background_job *background);

#endif
