/* A vector of VEC_WIDTH floats, in a machine that has VEC_REGISTERS of them. The build picks the
 * instruction set; HEFT_SIMD(name) gives an external symbol a name of its own in each.
 *
 * `vec` and `ivec` (of int32) are GNU C vectors, so + - * / and [] work on them, with a scalar on
 * either side too, and a cast between the two keeps the bits. Each instruction set supplies:
 *
 *   vec_broadcast(x)
 *   vec_load_partial(from, count)       0 <= count <= VEC_WIDTH; the other lanes are zero
 *   vec_store_partial(to, v, count)     neither touches memory past `count` elements
 *   vec_fma(a, b, c)                    a b + c, rounded once where the machine can
 *   vec_min(a, b), vec_max(a, b)        b if either is NaN
 *   vec_sqrt(v), vec_floor(v), vec_ceil(v), vec_round(v)   the last with ties to even
 *   vec_less(a, b), vec_less_equal(a, b), vec_equal(a, b)  a vec_mask; false for NaN
 *   vec_select(mask, yes, no)
 *   vec_reduce_sum(v), vec_reduce_max(v)                   a float; the latter not for NaN
 *   vec_transpose(rows)                 of VEC_WIDTH vectors, in place
 *   vec_load_half(from), vec_store_half(to, v)             as float16; slowly if VEC_EMULATES_HALF
 */
#ifndef HEFT_ENGINES_SIMD_VEC_VEC_H
#define HEFT_ENGINES_SIMD_VEC_VEC_H

#include <stdint.h>
#include <string.h>

/* For code whose vectors must stay in registers, or that is specialised by constant arguments. */
#define VEC_INLINE static inline __attribute__((always_inline))

/* Unrolls the next loop, whose count is a small constant. With a sanitizer's checks in each copy,
 * that would take minutes to compile. */
#if defined(__SANITIZE_ADDRESS__) || defined(__OPTIMIZE_SIZE__)
#define VEC_UNROLL
#elif defined(__clang__)
#define VEC_UNROLL _Pragma("unroll")
#else
#define VEC_UNROLL _Pragma("GCC unroll 32")
#endif

#if defined(HEFT_VEC_AVX512)
#include "engines/simd/vec/avx512.h"
#elif defined(HEFT_VEC_AVX2)
#include "engines/simd/vec/avx2.h"
#elif defined(HEFT_VEC_NEON)
#include "engines/simd/vec/neon.h"
#else
#include "engines/simd/vec/generic.h"
#endif

/* Whether vec_fma is sure to round once. */
#ifdef HEFT_VEC_GENERIC
#define VEC_FUSES 0
#else
#define VEC_FUSES 1
#endif

enum {
    VEC_LINE_BYTES = 64 /* of the cache, for fetching ahead */
};

typedef int32_t ivec __attribute__((vector_size(sizeof(vec))));
typedef uint32_t uvec __attribute__((vector_size(sizeof(vec))));

/* A vector in memory, aligned only as a float is. */
typedef float vec_in_memory __attribute__((vector_size(sizeof(vec)), aligned(sizeof(float))));

VEC_INLINE vec vec_zero(void)
{
    return (vec){0};
}

VEC_INLINE vec vec_load(const float *from)
{
    return *(const vec_in_memory *)from;
}

VEC_INLINE void vec_store(float *to, vec v)
{
    *(vec_in_memory *)to = v;
}

/* A whole vector, or a part if fewer elements are `left`, which is not negative. */
VEC_INLINE vec vec_load_up_to(const float *from, int64_t left)
{
    return left >= VEC_WIDTH ? vec_load(from) : vec_load_partial(from, (int)left);
}

VEC_INLINE void vec_store_up_to(float *to, vec v, int64_t left)
{
    if (left >= VEC_WIDTH)
        vec_store(to, v);
    else
        vec_store_partial(to, v, (int)left);
}

/* True in the first `count` lanes. */
VEC_INLINE vec_mask vec_first_lanes(int count)
{
    static const float lanes[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return vec_less(vec_load(lanes), vec_broadcast((float)count));
}

VEC_INLINE vec vec_abs(vec v)
{
    return (vec)((ivec)v & INT32_MAX);
}

/* `magnitude` is not negative. */
VEC_INLINE vec vec_with_sign_of(vec magnitude, vec sign)
{
    return (vec)((ivec)magnitude | ((ivec)sign & INT32_MIN));
}

/* NaN passes through, and `high` wins where the bounds cross. */
VEC_INLINE vec vec_clip(vec v, vec low, vec high)
{
    return vec_min(high, vec_max(low, v));
}

/* These two give NaN if either number is. */
VEC_INLINE vec vec_minimum(vec a, vec b)
{
    return vec_select(vec_equal(a, a), vec_min(a, b), a);
}

VEC_INLINE vec vec_maximum(vec a, vec b)
{
    return vec_select(vec_equal(a, a), vec_max(a, b), a);
}

/* Lane i is the sum of the lanes of `rows[i]`, of which there are VEC_WIDTH. They are overwritten.
 */
VEC_INLINE vec vec_sum_each(vec *rows)
{
#ifdef HEFT_VEC_AVX512
    /* Halving the vectors at each round takes half the shuffles of a transposition. */
    VEC_UNROLL
    for (int i = 0; i < 8; i++)
        rows[i] = _mm512_unpacklo_ps(rows[2 * i], rows[2 * i + 1]) +
                  _mm512_unpackhi_ps(rows[2 * i], rows[2 * i + 1]);
    VEC_UNROLL
    for (int i = 0; i < 4; i++)
        rows[i] = _mm512_shuffle_ps(rows[2 * i], rows[2 * i + 1], 0x44) +
                  _mm512_shuffle_ps(rows[2 * i], rows[2 * i + 1], 0xEE);
    VEC_UNROLL
    for (int i = 0; i < 2; i++)
        rows[i] = _mm512_shuffle_f32x4(rows[2 * i], rows[2 * i + 1], 0x88) +
                  _mm512_shuffle_f32x4(rows[2 * i], rows[2 * i + 1], 0xDD);
    return _mm512_shuffle_f32x4(rows[0], rows[1], 0x88) +
           _mm512_shuffle_f32x4(rows[0], rows[1], 0xDD);
#else
    vec_transpose(rows);
    VEC_UNROLL
    for (int i = 1; i < VEC_WIDTH; i++)
        rows[0] += rows[i];
    return rows[0];
#endif
}

/* Into every level of cache. Any address will do. */
VEC_INLINE void vec_prefetch(const void *address)
{
    __builtin_prefetch(address, 0, 3);
}

/* Into the second level only. */
VEC_INLINE void vec_prefetch_l2(const void *address)
{
    __builtin_prefetch(address, 0, 2);
}

#endif
