/* `evec`: a vector of `elem`, as wide as a `vec`, for code that is written once for several types.
 *
 * A source file chooses the type by defining one of the ELEM_ names below, such as ELEM_F64,
 * before any include. Otherwise it is float, and an `evec` is a `vec`. A comparison gives an
 * `emask`, whose lanes are all ones or all zeros. */
#ifndef HEFT_ENGINES_SIMD_VEC_EVEC_H
#define HEFT_ENGINES_SIMD_VEC_EVEC_H

#include <stdbool.h>

#include "engines/simd/vec/double_math.h"
#include "engines/simd/vec/math.h"

/* `elem_bits` is the signed integer of the same size. Sums and products are taken in
 * `elem_wrapping`, in which overflow is defined. */
#if defined(ELEM_F64)
typedef double elem, elem_wrapping;
typedef int64_t elem_bits;
#define ELEM_IS_FLOAT 1
#define ELEM_HIGHEST DBL_MAX
#elif defined(ELEM_I64)
typedef int64_t elem, elem_bits;
typedef uint64_t elem_wrapping;
#define ELEM_HIGHEST INT64_MAX
#elif defined(ELEM_I32)
typedef int32_t elem, elem_bits;
typedef uint32_t elem_wrapping;
#define ELEM_HIGHEST INT32_MAX
#elif defined(ELEM_U64)
typedef uint64_t elem, elem_wrapping;
typedef int64_t elem_bits;
#define ELEM_HIGHEST UINT64_MAX
#elif defined(ELEM_U32)
typedef uint32_t elem, elem_wrapping;
typedef int32_t elem_bits;
#define ELEM_HIGHEST UINT32_MAX
#elif defined(ELEM_I8)
typedef int8_t elem, elem_bits;
typedef uint8_t elem_wrapping;
#define ELEM_HIGHEST INT8_MAX
#elif defined(ELEM_U8)
typedef uint8_t elem, elem_wrapping;
typedef int8_t elem_bits;
#define ELEM_HIGHEST UINT8_MAX
#else
typedef float elem, elem_wrapping;
typedef int32_t elem_bits;
#define ELEM_F32
#define ELEM_IS_FLOAT 1
#define ELEM_HIGHEST FLT_MAX
#endif

/* Nothing is above the top, or below the bottom. */
#ifdef ELEM_IS_FLOAT
#define ELEM_TOP ((elem)INFINITY)
#define ELEM_BOTTOM (-ELEM_TOP)
#else
#define ELEM_TOP ((elem)ELEM_HIGHEST)
#define ELEM_BOTTOM ((elem)~ELEM_TOP)
#endif

typedef elem evec __attribute__((vector_size(sizeof(vec))));
typedef elem_bits emask __attribute__((vector_size(sizeof(vec))));
typedef elem_wrapping evec_wrapping __attribute__((vector_size(sizeof(vec))));
typedef elem evec_in_memory __attribute__((vector_size(sizeof(vec)), aligned(sizeof(elem))));

enum {
    EVEC_WIDTH = sizeof(evec) / sizeof(elem)
};

VEC_INLINE evec evec_zero(void)
{
    return (evec){0};
}

VEC_INLINE evec evec_broadcast(elem x)
{
    return x - evec_zero(); /* adding zero would lose the sign of -0 */
}

/* ---- Memory ---- */

VEC_INLINE evec evec_load(const elem *from)
{
    return *(const evec_in_memory *)from;
}

VEC_INLINE void evec_store(elem *to, evec v)
{
    *(evec_in_memory *)to = v;
}

/* 0 <= count < EVEC_WIDTH. The other lanes are zero. */
VEC_INLINE evec evec_load_partial(const elem *from, int count)
{
#if defined(ELEM_F32)
    return vec_load_partial(from, count);
#elif defined(HEFT_VEC_AVX512)
    return (evec)_mm512_maskz_loadu_epi8((UINT64_C(1) << (count * sizeof(elem))) - 1, from);
#else
#ifdef HEFT_VEC_AVX2
    if (sizeof(elem) > 1)
        return (evec)vec_load_partial((const float *)from, count * (int)sizeof(elem) / 4);
#endif
    evec v = {0};
    memcpy(&v, from, (size_t)count * sizeof(elem));
    return v;
#endif
}

VEC_INLINE void evec_store_partial(elem *to, evec v, int count)
{
#if defined(ELEM_F32)
    vec_store_partial(to, v, count);
#elif defined(HEFT_VEC_AVX512)
    _mm512_mask_storeu_epi8(to, (UINT64_C(1) << (count * sizeof(elem))) - 1, (__m512i)v);
#else
#ifdef HEFT_VEC_AVX2
    if (sizeof(elem) > 1) {
        vec_store_partial((float *)to, (vec)v, count * (int)sizeof(elem) / 4);
        return;
    }
#endif
    memcpy(to, &v, (size_t)count * sizeof(elem));
#endif
}

/* A whole vector, or a part if fewer elements are `left`, which is not negative. */
VEC_INLINE evec evec_load_up_to(const elem *from, int64_t left)
{
    return left >= EVEC_WIDTH ? evec_load(from) : evec_load_partial(from, (int)left);
}

VEC_INLINE void evec_store_up_to(elem *to, evec v, int64_t left)
{
    if (left >= EVEC_WIDTH)
        evec_store(to, v);
    else
        evec_store_partial(to, v, (int)left);
}

/* ---- Masks ---- */

VEC_INLINE emask emask_lane_numbers(void)
{
    static const elem_bits numbers[] = {
        0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
        22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43,
        44, 45, 46, 47, 48, 49, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59, 60, 61, 62, 63};
    emask lanes;
    memcpy(&lanes, numbers, sizeof lanes);
    return lanes;
}

/* True in the first `count` lanes, which may be more than there are. */
VEC_INLINE emask emask_first_lanes(int64_t count)
{
    return (emask)(emask_lane_numbers() < (elem_bits)(count < EVEC_WIDTH ? count : EVEC_WIDTH));
}

/* Bit i is set if lane i is true. */
VEC_INLINE uint64_t emask_bits(emask mask)
{
#if defined(HEFT_VEC_AVX512)
    if (sizeof(elem) == 1)
        return _mm512_movepi8_mask((__m512i)mask);
    return sizeof(elem) == 4 ? _mm512_movepi32_mask((__m512i)mask)
                             : _mm512_movepi64_mask((__m512i)mask);
#elif defined(HEFT_VEC_AVX2)
    if (sizeof(elem) == 1)
        return (uint32_t)_mm256_movemask_epi8((__m256i)mask);
    return (uint32_t)(sizeof(elem) == 4 ? _mm256_movemask_ps((__m256)mask)
                                        : _mm256_movemask_pd((__m256d)mask));
#else
    uint64_t bits = 0;
    for (int i = 0; i < EVEC_WIDTH; i++)
        bits |= (uint64_t)(mask[i] & 1) << i;
    return bits;
#endif
}

/* Writes the first `count` lanes as bytes of 0 or 1. */
VEC_INLINE void emask_store_bools(uint8_t *to, emask mask, int count)
{
#ifdef HEFT_VEC_AVX512
    if (sizeof(elem) > 1) {
        __m128i bools = _mm_maskz_set1_epi8((__mmask16)emask_bits(mask), 1);
        if (count == EVEC_WIDTH)
            memcpy(to, &bools, EVEC_WIDTH);
        else
            _mm_mask_storeu_epi8(to, (__mmask16)((1U << count) - 1), bools);
        return;
    }
#endif
    if (sizeof(elem) == 1) {
        evec_store_up_to((elem *)to, (evec)(mask & 1), count);
        return;
    }
    /* Eight lanes at most: the product copies their bits to each byte, which keeps its own. */
    const uint64_t ones = 0x0101010101010101;
    const uint64_t own_bits = (emask_bits(mask) * ones) & 0x8040201008040201;
    const uint64_t bools = (own_bits + 0x7f * ones) >> 7 & ones;
    memcpy(to, &bools, (size_t)count);
}

VEC_INLINE bool emask_any(emask mask)
{
#if defined(HEFT_VEC_AVX512) || defined(HEFT_VEC_AVX2)
    return emask_bits(mask) != 0;
#else
    uint64_t halves[2];
    memcpy(halves, &mask, sizeof halves);
    return (halves[0] | halves[1]) != 0;
#endif
}

VEC_INLINE evec evec_select(emask mask, evec yes, evec no)
{
    return (evec)(((emask)yes & mask) | ((emask)no & ~mask));
}

VEC_INLINE emask evec_is_nan(evec v)
{
    const evec same = v;
    return (emask)(v != same);
}

VEC_INLINE bool elem_is_nan(elem x)
{
    const elem same = x;
    return x != same;
}

/* Lane i takes lane i ^ distance, which is a constant power of two. */
VEC_INLINE evec evec_exchange(evec v, int distance)
{
#ifdef HEFT_VEC_AVX512
    /* Its shuffles of bytes stay within 16, so these go by way of words. */
    if (sizeof(elem) == 1 && distance >= 16)
        return (evec)(distance == 16 ? _mm512_shuffle_i32x4((__m512i)v, (__m512i)v, 0xB1)
                                     : _mm512_shuffle_i32x4((__m512i)v, (__m512i)v, 0x4E));
    if (sizeof(elem) == 1)
        return (evec)_mm512_shuffle_epi8((__m512i)v,
                                         (__m512i)(emask_lane_numbers() ^ (elem_bits)distance));
#endif
#ifdef __clang__
    evec result;
    VEC_UNROLL
    for (int i = 0; i < EVEC_WIDTH; i++)
        result[i] = v[i ^ distance];
    return result;
#else
    return __builtin_shuffle(v, emask_lane_numbers() ^ (elem_bits)distance);
#endif
}

/* ---- Arithmetic. Integers wrap. ---- */

VEC_INLINE evec evec_add(evec a, evec b)
{
    return (evec)((evec_wrapping)a + (evec_wrapping)b);
}

VEC_INLINE evec evec_multiply(evec a, evec b)
{
    return (evec)((evec_wrapping)a * (evec_wrapping)b);
}

VEC_INLINE evec evec_abs(evec v)
{
#ifdef ELEM_IS_FLOAT
    return (evec)((emask)v & ~(emask)-evec_zero());
#else
    return evec_select((emask)(v < evec_zero()), (evec) - (evec_wrapping)v, v);
#endif
}

/* These two give NaN if either number is. */
VEC_INLINE evec evec_maximum(evec a, evec b)
{
#ifdef ELEM_F32
    return vec_maximum(a, b);
#else
    return evec_select((emask)(a > b) | evec_is_nan(a), a, b);
#endif
}

VEC_INLINE evec evec_minimum(evec a, evec b)
{
#ifdef ELEM_F32
    return vec_minimum(a, b);
#else
    return evec_select((emask)(a < b) | evec_is_nan(a), a, b);
#endif
}

#ifdef ELEM_IS_FLOAT

/* e^x, for x <= 0. */
VEC_INLINE evec evec_exp_of_shifted(evec x)
{
#ifdef ELEM_F32
    return vec_exp_of_shifted(x);
#else
    return dvec_exp(x);
#endif
}

VEC_INLINE evec evec_log(evec v)
{
#ifdef ELEM_F32
    return vec_log(v);
#else
    return dvec_log(v);
#endif
}

VEC_INLINE evec evec_sqrt(evec v)
{
#ifdef ELEM_F32
    return vec_sqrt(v);
#else
    return dvec_sqrt(v);
#endif
}

#endif

#endif
