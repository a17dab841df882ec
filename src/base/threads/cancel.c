#include "base/threads/cancel.h"

#include <math.h>

#include "base/system/clock.h"

/* Asking can be slow: in Python it means waiting for the GIL. */
static const double check_interval_us = 50e3;

void heft_cancellation_reset(heft_cancellation *cancellation)
{
    cancellation->cancelled = false;
    cancellation->watches_clock = cancellation->timeout_us > 0 || cancellation->is_interrupted;
    cancellation->deadline_us =
        cancellation->timeout_us > 0 ? heft_now_us() + cancellation->timeout_us : INFINITY;
    cancellation->next_check_us =
        cancellation->is_interrupted ? heft_coarse_now_us() + check_interval_us : INFINITY;
}

double heft_cancellation_next_poll(const heft_cancellation *cancellation)
{
    double check_us = cancellation->is_interrupted ? heft_now_us() + check_interval_us : INFINITY;
    return cancellation->timeout_us > 0 ? fmin(check_us, cancellation->deadline_us) : check_us;
}

heft_status heft_cancellation_poll(heft_cancellation *cancellation, bool on_caller,
                                   heft_error *error)
{
    if (on_caller && cancellation->is_interrupted &&
        heft_coarse_now_us() >= cancellation->next_check_us) {
        if (cancellation->is_interrupted(cancellation->user))
            cancellation->cancelled = true;
        cancellation->next_check_us = heft_coarse_now_us() + check_interval_us;
    }
    if (atomic_load_explicit(&cancellation->cancelled, memory_order_relaxed))
        return heft_fail(error, HEFT_CANCELLED, "the run was cancelled");
    if (cancellation->timeout_us > 0 && heft_now_us() >= cancellation->deadline_us)
        return heft_fail(error, HEFT_CANCELLED, "the run was cancelled at its timeout, of %g s",
                         cancellation->timeout_us / 1e6);
    return HEFT_OK;
}
