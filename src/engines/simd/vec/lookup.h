/* Vectors whose lanes come from places that another vector gives.
 *
 *   vec_gather(from, indices)        from anywhere; about a cycle a lane
 *   vec_window_at(from, left)        the next VEC_WINDOW floats, or as many as are `left`, if fewer
 *   vec_pick(window, indices)        from those; about a cycle in all
 */
#ifndef HEFT_ENGINES_SIMD_VEC_LOOKUP_H
#define HEFT_ENGINES_SIMD_VEC_LOOKUP_H

#include "engines/simd/vec/vec.h"

enum {
    VEC_WINDOW = 2 * VEC_WIDTH
};

/* 0, 1, 2 and so on. */
VEC_INLINE ivec ivec_lane_numbers(void)
{
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    ivec v;
    memcpy(&v, numbers, sizeof v);
    return v;
}

VEC_INLINE vec vec_gather(const float *from, ivec indices)
{
#if defined(HEFT_VEC_AVX512)
    return _mm512_i32gather_ps((__m512i)indices, from, sizeof(float));
#elif defined(HEFT_VEC_AVX2)
    return _mm256_i32gather_ps(from, (__m256i)indices, sizeof(float));
#else
    return (vec){from[indices[0]], from[indices[1]], from[indices[2]], from[indices[3]]};
#endif
}

#if defined(HEFT_VEC_AVX512) || defined(HEFT_VEC_AVX2)

typedef struct vec_window {
    vec low;
    vec high;
} vec_window;

VEC_INLINE vec_window vec_window_at(const float *from, int64_t left)
{
    if (left >= VEC_WINDOW)
        return (vec_window){vec_load(from), vec_load(from + VEC_WIDTH)};
    if (left > VEC_WIDTH)
        return (vec_window){vec_load(from), vec_load_up_to(from + VEC_WIDTH, left - VEC_WIDTH)};
    return (vec_window){vec_load_up_to(from, left), vec_zero()};
}

VEC_INLINE vec vec_pick(vec_window window, ivec indices)
{
#if defined(HEFT_VEC_AVX512)
    return _mm512_permutex2var_ps(window.low, (__m512i)indices, window.high);
#else
    vec low = _mm256_permutevar8x32_ps(window.low, (__m256i)indices);
    vec high = _mm256_permutevar8x32_ps(window.high, (__m256i)indices);
    return _mm256_blendv_ps(low, high, (vec)(indices >= VEC_WIDTH));
#endif
}

#else

typedef const float *vec_window;

VEC_INLINE vec_window vec_window_at(const float *from, int64_t left)
{
    (void)left;
    return from;
}

VEC_INLINE vec vec_pick(vec_window window, ivec indices)
{
    return vec_gather(window, indices);
}

#endif

#endif
