/* For kernels that cut their scratch into parts. */
#ifndef HEFT_ENGINES_SIMD_VISION_SCRATCH_H
#define HEFT_ENGINES_SIMD_VISION_SCRATCH_H

#include "engines/kernel.h"

/* Adds an aligned part of `count` items to the `used` bytes, and returns where it starts. */
static inline size_t heft_place_part(size_t *used, int64_t count, size_t size)
{
    size_t offset = *used;
    *used += (size_t)heft_round_up(count * (int64_t)size, HEFT_ALIGNMENT);
    return offset;
}

#endif
