#include "engines/simd/elementwise/halves.h"

void HEFT_SIMD(halves_to_floats)(const uint16_t *from, float *to, int64_t count)
{
    int64_t i = 0;
    for (; i + VEC_WIDTH <= count; i += VEC_WIDTH)
        vec_store(to + i, vec_load_half(from + i));
    if (i < count)
        vec_store_partial(to + i, vec_load_half_up_to(from + i, count - i), (int)(count - i));
}

void HEFT_SIMD(floats_to_halves)(const float *from, uint16_t *to, int64_t count)
{
    int64_t i = 0;
    for (; i + VEC_WIDTH <= count; i += VEC_WIDTH)
        vec_store_half(to + i, vec_load(from + i));
    if (i < count)
        vec_store_half_up_to(to + i, vec_load_partial(from + i, (int)(count - i)), count - i);
}
