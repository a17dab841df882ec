/* Runs of float16 to float32, and back. */
#ifndef HEFT_ENGINES_SIMD_ELEMENTWISE_HALVES_H
#define HEFT_ENGINES_SIMD_ELEMENTWISE_HALVES_H

#include <stdbool.h>

#include "engines/simd/vec/vec.h"

/* A whole vector, or a part if fewer elements are `left`. The other lanes are zero. */
VEC_INLINE vec vec_load_half_up_to(const uint16_t *from, int64_t left)
{
    if (left >= VEC_WIDTH)
        return vec_load_half(from);
#ifdef HEFT_VEC_AVX512
    return _mm512_cvtph_ps(_mm256_maskz_loadu_epi16(vec_first_lanes((int)left), from));
#else
    uint16_t rest[VEC_WIDTH] = {0};
    memcpy(rest, from, (size_t)left * sizeof *rest);
    return vec_load_half(rest);
#endif
}

/* Likewise, from element `at` of halves or of floats. */
VEC_INLINE vec vec_load_numbers(bool are_halves, const void *from, int64_t at, int64_t left)
{
    return are_halves ? vec_load_half_up_to((const uint16_t *)from + at, left)
                      : vec_load_up_to((const float *)from + at, left);
}

VEC_INLINE void vec_store_half_up_to(uint16_t *to, vec v, int64_t left)
{
    if (left >= VEC_WIDTH) {
        vec_store_half(to, v);
        return;
    }
    uint16_t rest[VEC_WIDTH];
    vec_store_half(rest, v);
    memcpy(to, rest, (size_t)left * sizeof *rest);
}

void HEFT_SIMD(halves_to_floats)(const uint16_t *from, float *to, int64_t count);
void HEFT_SIMD(floats_to_halves)(const float *from, uint16_t *to, int64_t count);

#endif
