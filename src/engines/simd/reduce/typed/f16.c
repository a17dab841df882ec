/* Halves are only ever read, into lists of floats. */
#include "engines/simd/elementwise/halves.h"
#include "engines/simd/reduce/typed/loops.h"

static void gather_f32(void *to, const void *from, int64_t step, int64_t count)
{
    const uint16_t *halves = from;
    if (step == 1) {
        HEFT_SIMD(halves_to_floats)(halves, to, count);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        HEFT_SIMD(halves_to_floats)(halves + i * step, (float *)to + i, 1);
}

const typed_loops HEFT_SIMD(f16_loops) = {.size = sizeof(uint16_t), .gather_f32 = gather_f32};
