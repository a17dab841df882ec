/* Runs that the caller does not wait for. A thread of the pool takes the caller's part in them. */
#ifndef HEFT_SESSION_ASYNC_H
#define HEFT_SESSION_ASYNC_H

#include <pthread.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/threads/background.h"

typedef struct heft_async_run {
    heft_background_job background;
    _Atomic bool running; /* until the outputs are ready; the callback comes after */
    heft_run_callback *callback;
    void *user;
    _Atomic pid_t process; /* that started it; 0 if none has been */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t ended;
    int callbacks; /* in progress */
    heft_status status;
} heft_async_run;

/* heft_context_start, heft_context_poll and heft_context_wait. Errors go to the workspace. */
heft_status heft_async_start(heft_context *context, heft_run_callback *callback, void *user);
bool heft_async_has_ended(heft_context *context);
heft_status heft_async_wait(heft_context *context);

/* Cancels the run, if there is one, and waits for it and its callback. */
void heft_async_cancel_and_wait(heft_context *context);

#endif
