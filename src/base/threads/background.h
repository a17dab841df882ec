/* Long jobs that nobody waits for, each done on a thread of the pool that would otherwise sleep. */
#ifndef HEFT_BASE_THREADS_BACKGROUND_H
#define HEFT_BASE_THREADS_BACKGROUND_H

#include <stdbool.h>

typedef struct heft_chore {
    void (*run)(struct heft_chore *chore); /* the chore is not touched once this has been called */
    struct heft_chore *next;
} heft_chore;

/* With 64 in progress, it waits its turn. False if there is no thread, and none can be started. */
bool heft_chore_submit(heft_chore *chore);

#endif
