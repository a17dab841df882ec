/* Integer helpers. */
#ifndef HEFT_BASE_NUMBERS_ARITH_H
#define HEFT_BASE_NUMBERS_ARITH_H

#include <stdint.h>

#define HEFT_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

static inline int64_t heft_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t heft_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t heft_clamp(int64_t value, int64_t low, int64_t high)
{
    return heft_min(heft_max(value, low), high);
}

/* For a >= 0 and b > 0. */
static inline int64_t heft_ceil_div(int64_t a, int64_t b)
{
    return a / b + (a % b != 0);
}

static inline int64_t heft_round_up(int64_t value, int64_t multiple)
{
    return heft_ceil_div(value, multiple) * multiple;
}

#endif
