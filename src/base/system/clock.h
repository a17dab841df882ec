#ifndef HEFT_BASE_SYSTEM_CLOCK_H
#define HEFT_BASE_SYSTEM_CLOCK_H

#include <time.h>

static inline double heft_read_clock_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec * 1e-3;
}

/* Microseconds on a clock that never goes back. */
static inline double heft_now_us(void)
{
    return heft_read_clock_us(CLOCK_MONOTONIC);
}

/* The same, some milliseconds behind, and several times quicker to read. */
static inline double heft_coarse_now_us(void)
{
    return heft_read_clock_us(CLOCK_MONOTONIC_COARSE);
}

#endif
