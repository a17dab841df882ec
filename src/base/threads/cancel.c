#include "base/threads/cancel.h"

#include <math.h>

#include "base/system/clock.h"

/* Asking can be slow: in Python it means waiting for the GIL. */
static const double check_interval_us = 50e3;

void heft_brake_reset(heft_brake *brake)
{
    brake->cancelled = false;
    brake->watches_clock = brake->timeout_us > 0 || brake->is_interrupted;
    brake->deadline_us = brake->timeout_us > 0 ? heft_now_us() + brake->timeout_us : INFINITY;
    brake->next_check_us =
        brake->is_interrupted ? heft_coarse_now_us() + check_interval_us : INFINITY;
}

double heft_brake_next_look(const heft_brake *brake)
{
    double check_us = brake->is_interrupted ? heft_now_us() + check_interval_us : INFINITY;
    return brake->timeout_us > 0 ? fmin(check_us, brake->deadline_us) : check_us;
}

heft_status heft_brake_look(heft_brake *brake, bool on_caller, heft_error *error)
{
    if (on_caller && brake->is_interrupted && heft_coarse_now_us() >= brake->next_check_us) {
        if (brake->is_interrupted(brake->user))
            brake->cancelled = true;
        brake->next_check_us = heft_coarse_now_us() + check_interval_us;
    }
    if (atomic_load_explicit(&brake->cancelled, memory_order_relaxed))
        return heft_fail(error, HEFT_CANCELLED, "the run was cancelled");
    if (brake->timeout_us > 0 && heft_now_us() >= brake->deadline_us)
        return heft_fail(error, HEFT_CANCELLED, "the run was cancelled at its timeout, of %g s",
                         brake->timeout_us / 1e6);
    return HEFT_OK;
}
