/* Seeded random numbers (SplitMix64). Any value of the state is a good seed. */
#ifndef HEFT_BASE_NUMBERS_RANDOM_H
#define HEFT_BASE_NUMBERS_RANDOM_H

#include <stdint.h>

/* The state after so many more numbers, so that threads can share a stream. */
static inline uint64_t heft_random_skip(uint64_t state, uint64_t count)
{
    return state + count * 0x9e3779b97f4a7c15;
}

static inline uint64_t heft_random_bits(uint64_t *state)
{
    uint64_t bits = *state = heft_random_skip(*state, 1);
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

/* Uniform in [0, 1). */
static inline double heft_random_unit(uint64_t *state)
{
    return (double)(heft_random_bits(state) >> 11) * 0x1p-53;
}

/* Uniform from `low` to `high`, both included. */
static inline int64_t heft_random_between(uint64_t *state, int64_t low, int64_t high)
{
    return low + (int64_t)(heft_random_bits(state) % (uint64_t)(high - low + 1));
}

#endif
