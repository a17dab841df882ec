/* Stops a run early. The executor checks between steps for a request from another thread, a
 * timeout, or an interrupt. Without the last two, a check is one relaxed load. */
#ifndef HEFT_BASE_THREADS_CANCEL_H
#define HEFT_BASE_THREADS_CANCEL_H

#include <stdatomic.h>
#include <stdbool.h>

#include "base/error.h"

/* Called now and then on the caller's own thread. True cancels the run. */
typedef bool heft_interrupt_check(void *user);

/* A zeroed one never stops anything. */
typedef struct heft_cancellation {
    _Atomic bool cancelled;
    double timeout_us;                    /* 0 for none */
    heft_interrupt_check *is_interrupted; /* may be NULL */
    void *user;

    bool watches_clock;
    double deadline_us;
    double next_check_us;
} heft_cancellation;

/* At the start of a run. */
void heft_cancellation_reset(heft_cancellation *cancellation);

/* The time on heft_now_us when the caller should next check, if it has nothing else to do. */
double heft_cancellation_next_poll(const heft_cancellation *cancellation);

heft_status heft_cancellation_poll(heft_cancellation *cancellation, bool on_caller,
                                   heft_error *error);

/* HEFT_CANCELLED if the run should stop. */
static inline heft_status heft_cancellation_check(heft_cancellation *cancellation, bool on_caller,
                                                  heft_error *error)
{
    if (!cancellation->watches_clock &&
        !atomic_load_explicit(&cancellation->cancelled, memory_order_relaxed))
        return HEFT_OK;
    return heft_cancellation_poll(cancellation, on_caller, error);
}

#endif
