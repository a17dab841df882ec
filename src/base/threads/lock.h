/* A mutex for work on a model that may take seconds. Waiting for it can be cancelled, and a forked
 * child gets an error where it would wait for ever for a thread that stayed in the parent. */
#ifndef HEFT_BASE_THREADS_LOCK_H
#define HEFT_BASE_THREADS_LOCK_H

#include <pthread.h>
#include <stdint.h>

#include "base/threads/cancel.h"

typedef struct heft_lock {
    pthread_mutex_t mutex;
    _Atomic uint64_t claims; /* a process id, and below it how many of its threads hold or wait */
} heft_lock;

void heft_lock_init(heft_lock *lock);
void heft_lock_destroy(heft_lock *lock);

/* With a `cancellation`, which may be NULL, this thread must be the run's caller. */
heft_status heft_lock_take(heft_lock *lock, heft_cancellation *cancellation, heft_error *error);
void heft_lock_give_back(heft_lock *lock);

/* Whether a thread had it at a fork. What it guards may be half changed, and must be left alone. */
bool heft_lock_is_abandoned(const heft_lock *lock);

#endif
