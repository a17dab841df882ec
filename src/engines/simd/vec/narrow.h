/* Vectors of numbers that take a byte or two: loading, storing and multiplying them. */
#ifndef HEFT_ENGINES_SIMD_VEC_NARROW_H
#define HEFT_ENGINES_SIMD_VEC_NARROW_H

#include <stdbool.h>
#include <stddef.h>

#include "engines/simd/vec/vec.h"

typedef uint8_t lane_bytes __attribute__((vector_size(VEC_WIDTH)));
typedef uint16_t lane_shorts __attribute__((vector_size(2 * VEC_WIDTH)));

VEC_INLINE ivec ivec_load_up_to(const int32_t *from, int64_t left)
{
    ivec v;
    if (left < VEC_WIDTH) {
        v = (ivec){0};
        memcpy(&v, from, (size_t)left * sizeof *from);
    } else {
        memcpy(&v, from, sizeof v);
    }
    return v;
}

VEC_INLINE ivec ivec_load(const int32_t *from)
{
    return ivec_load_up_to(from, VEC_WIDTH);
}

VEC_INLINE void ivec_store(int32_t *to, ivec v)
{
    memcpy(to, &v, sizeof v);
}

VEC_INLINE bool uvec_is_zero(uvec v)
{
    uint32_t any = 0;
    for (int i = 0; i < VEC_WIDTH; i++)
        any |= v[i];
    return any == 0;
}

VEC_INLINE vec vec_from_ints(ivec v)
{
    return __builtin_convertvector(v, vec);
}

VEC_INLINE uvec uvec_signed_part(uvec word, int place, int bits)
{
    return (uvec)((ivec)(word << (32 - bits * (place + 1))) >> (32 - bits));
}

/* In each lane, the sum of four products of unsigned bytes with signed ones. */
VEC_INLINE uvec uvec_multiply_bytes(uvec a, uvec b)
{
    uvec sum = {0};
    VEC_UNROLL
    for (int place = 0; place < 4; place++)
        sum += (a >> 8 * place & UINT8_MAX) * uvec_signed_part(b, place, 8);
    return sum;
}

#ifdef HEFT_VEC_AVX512
/* That, added to a sum, where the processor has VNNI. */
VEC_INLINE uvec uvec_dot_bytes(uvec sum, uvec a, uvec b)
{
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}
#endif

/* Compilers make poor code of the portable forms. Narrowing keeps the low bits. */
#if defined(HEFT_VEC_AVX512)

VEC_INLINE ivec ivec_nearest(vec v)
{
    return (ivec)_mm512_cvtps_epi32(v);
}

VEC_INLINE uvec uvec_widen_shorts(lane_shorts shorts)
{
    return (uvec)_mm512_cvtepu16_epi32((__m256i)shorts);
}

VEC_INLINE ivec ivec_widen(lane_bytes bytes)
{
    return (ivec)_mm512_cvtepu8_epi32((__m128i)bytes);
}

VEC_INLINE lane_bytes ivec_to_bytes(ivec v)
{
    return (lane_bytes)_mm512_cvtepi32_epi8((__m512i)v);
}

VEC_INLINE lane_shorts ivec_to_shorts(ivec v)
{
    return (lane_shorts)_mm512_cvtepi32_epi16((__m512i)v);
}

#elif defined(HEFT_VEC_AVX2)

VEC_INLINE ivec ivec_nearest(vec v)
{
    return (ivec)_mm256_cvtps_epi32(v);
}

VEC_INLINE uvec uvec_widen_shorts(lane_shorts shorts)
{
    return (uvec)_mm256_cvtepu16_epi32((__m128i)shorts);
}

VEC_INLINE ivec ivec_widen(lane_bytes bytes)
{
    return (ivec)_mm256_cvtepu8_epi32(_mm_cvtsi64_si128((int64_t)bytes));
}

VEC_INLINE lane_shorts ivec_to_shorts(ivec v)
{
    __m256i low = (__m256i)(v & UINT16_MAX);
    return (lane_shorts)_mm_packus_epi32(_mm256_castsi256_si128(low),
                                         _mm256_extracti128_si256(low, 1));
}

VEC_INLINE lane_bytes ivec_to_bytes(ivec v)
{
    __m128i shorts = (__m128i)ivec_to_shorts(v & UINT8_MAX);
    return (lane_bytes)_mm_cvtsi128_si64(_mm_packus_epi16(shorts, shorts));
}

#elif defined(HEFT_VEC_NEON)

VEC_INLINE ivec ivec_nearest(vec v)
{
    return vcvtnq_s32_f32(v);
}

VEC_INLINE uvec uvec_widen_shorts(lane_shorts shorts)
{
    return (uvec)vmovl_u16((uint16x4_t)shorts);
}

VEC_INLINE ivec ivec_widen(lane_bytes bytes)
{
    uint8x8_t twice = vreinterpret_u8_u32(vdup_n_u32((uint32_t)bytes));
    return (ivec)vmovl_u16(vget_low_u16(vmovl_u8(twice)));
}

VEC_INLINE lane_shorts ivec_to_shorts(ivec v)
{
    return (lane_shorts)vmovn_s32(v);
}

VEC_INLINE lane_bytes ivec_to_bytes(ivec v)
{
    int16x4_t shorts = vmovn_s32(v);
    int8x8_t twice = vmovn_s16(vcombine_s16(shorts, shorts));
    return (lane_bytes)vget_lane_u32(vreinterpret_u32_s8(twice), 0);
}

#else

/* For numbers below 2^22 in size: adding this leaves the nearest integer in the low bits. */
VEC_INLINE ivec ivec_nearest(vec v)
{
    const vec shift = vec_broadcast(0x1.8p23F);
    return (ivec)((uvec)(v + shift) - (uvec)shift);
}

VEC_INLINE uvec uvec_widen_shorts(lane_shorts shorts)
{
    return __builtin_convertvector(shorts, uvec);
}

VEC_INLINE ivec ivec_widen(lane_bytes bytes)
{
    return __builtin_convertvector(bytes, ivec);
}

VEC_INLINE lane_bytes ivec_to_bytes(ivec v)
{
    return __builtin_convertvector(v, lane_bytes);
}

VEC_INLINE lane_shorts ivec_to_shorts(ivec v)
{
    return __builtin_convertvector(v, lane_shorts);
}

#endif

VEC_INLINE ivec ivec_load_bytes(const uint8_t *from, int64_t left)
{
    if (left >= VEC_WIDTH) {
        lane_bytes whole;
        memcpy(&whole, from, sizeof whole);
        return ivec_widen(whole);
    }
#ifdef HEFT_VEC_AVX512
    return ivec_widen((lane_bytes)_mm_maskz_loadu_epi8(vec_first_lanes((int)left), from));
#else
    lane_bytes part = {0};
    memcpy(&part, from, (size_t)left);
    return ivec_widen(part);
#endif
}

VEC_INLINE void ivec_store_bytes(uint8_t *to, ivec v, int64_t left)
{
    if (left >= VEC_WIDTH) {
        lane_bytes whole = ivec_to_bytes(v);
        memcpy(to, &whole, sizeof whole);
        return;
    }
#ifdef HEFT_VEC_AVX512
    _mm512_mask_cvtepi32_storeu_epi8(to, vec_first_lanes((int)left), (__m512i)v);
#else
    lane_bytes part = ivec_to_bytes(v);
    memcpy(to, &part, (size_t)left);
#endif
}

VEC_INLINE void store_shorts(void *to, lane_shorts shorts, int64_t left)
{
    if (left >= VEC_WIDTH) {
        memcpy(to, &shorts, sizeof shorts);
        return;
    }
#ifdef HEFT_VEC_AVX512
    _mm256_mask_storeu_epi16(to, vec_first_lanes((int)left), (__m256i)shorts);
#else
    lane_shorts part = shorts;
    memcpy(to, &part, 2 * (size_t)left);
#endif
}

#endif
