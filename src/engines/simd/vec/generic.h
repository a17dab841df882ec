/* vec.h for any machine: the compiler uses what vectors it has. */
#ifndef HEFT_ENGINES_SIMD_VEC_GENERIC_H
#define HEFT_ENGINES_SIMD_VEC_GENERIC_H

#include <math.h>

#include "base/numbers/minifloat.h"

#define HEFT_SIMD(name) heft_simd_##name##_generic
#define VEC_WIDTH 4
#define VEC_REGISTERS 16

typedef float vec __attribute__((vector_size(16)));
typedef int32_t vec_mask __attribute__((vector_size(16)));

VEC_INLINE vec vec_broadcast(float x)
{
    return (vec){x, x, x, x};
}

VEC_INLINE vec vec_load_partial(const float *from, int count)
{
    vec v = {0};
    VEC_UNROLL
    for (int i = 0; i < VEC_WIDTH; i++)
        if (i < count)
            v[i] = from[i];
    return v;
}

VEC_INLINE void vec_store_partial(float *to, vec v, int count)
{
    VEC_UNROLL
    for (int i = 0; i < VEC_WIDTH; i++)
        if (i < count)
            to[i] = v[i];
}

VEC_INLINE vec vec_fma(vec a, vec b, vec c)
{
    return a * b + c;
}

VEC_INLINE vec_mask vec_less(vec a, vec b)
{
    return a < b;
}

VEC_INLINE vec_mask vec_less_equal(vec a, vec b)
{
    return a <= b;
}

VEC_INLINE vec_mask vec_equal(vec a, vec b)
{
    return a == b;
}

VEC_INLINE vec vec_select(vec_mask mask, vec yes, vec no)
{
    return (vec)((mask & (vec_mask)yes) | (~mask & (vec_mask)no));
}

VEC_INLINE vec vec_min(vec a, vec b)
{
    return vec_select(a < b, a, b);
}

VEC_INLINE vec vec_max(vec a, vec b)
{
    return vec_select(b < a, a, b);
}

VEC_INLINE vec vec_sqrt(vec v)
{
    return (vec){sqrtf(v[0]), sqrtf(v[1]), sqrtf(v[2]), sqrtf(v[3])};
}

VEC_INLINE vec vec_floor(vec v)
{
    return (vec){floorf(v[0]), floorf(v[1]), floorf(v[2]), floorf(v[3])};
}

VEC_INLINE vec vec_ceil(vec v)
{
    return (vec){ceilf(v[0]), ceilf(v[1]), ceilf(v[2]), ceilf(v[3])};
}

VEC_INLINE vec vec_round(vec v)
{
    return (vec){rintf(v[0]), rintf(v[1]), rintf(v[2]), rintf(v[3])};
}

VEC_INLINE float vec_reduce_sum(vec v)
{
    return (v[0] + v[2]) + (v[1] + v[3]);
}

VEC_INLINE float vec_reduce_max(vec v)
{
    vec two = vec_max(v, (vec){v[2], v[3], v[0], v[1]});
    return two[0] > two[1] ? two[0] : two[1];
}

VEC_INLINE void vec_transpose(vec rows[VEC_WIDTH])
{
    vec old[VEC_WIDTH] = {rows[0], rows[1], rows[2], rows[3]};
    VEC_UNROLL
    for (int i = 0; i < VEC_WIDTH; i++)
        rows[i] = (vec){old[0][i], old[1][i], old[2][i], old[3][i]};
}

#define VEC_EMULATES_HALF
VEC_INLINE vec vec_load_half(const uint16_t *from)
{
    vec v = {0};
    for (int i = 0; i < VEC_WIDTH; i++)
        v[i] = (float)heft_minifloat_decode(HEFT_FLOAT16, from[i]);
    return v;
}

VEC_INLINE void vec_store_half(uint16_t *to, vec v)
{
    for (int i = 0; i < VEC_WIDTH; i++)
        to[i] = (uint16_t)heft_minifloat_encode(HEFT_FLOAT16, v[i], false);
}

#endif
