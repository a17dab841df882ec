/* vec.h for the NEON of AArch64. */
#ifndef HEFT_ENGINES_SIMD_VEC_NEON_H
#define HEFT_ENGINES_SIMD_VEC_NEON_H

#include <arm_neon.h>

#define HEFT_SIMD(name) heft_simd_##name##_neon
#define VEC_WIDTH 4
#define VEC_REGISTERS 32

typedef float vec __attribute__((vector_size(16)));
typedef uint32x4_t vec_mask;

VEC_INLINE vec vec_broadcast(float x)
{
    return vdupq_n_f32(x);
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
    return vfmaq_f32(c, a, b);
}

VEC_INLINE vec_mask vec_less(vec a, vec b)
{
    return vcltq_f32(a, b);
}

VEC_INLINE vec_mask vec_less_equal(vec a, vec b)
{
    return vcleq_f32(a, b);
}

VEC_INLINE vec_mask vec_equal(vec a, vec b)
{
    return vceqq_f32(a, b);
}

VEC_INLINE vec vec_select(vec_mask mask, vec yes, vec no)
{
    return vbslq_f32(mask, yes, no);
}

VEC_INLINE vec vec_min(vec a, vec b)
{
    return vec_select(vec_less(a, b), a, b);
}

VEC_INLINE vec vec_max(vec a, vec b)
{
    return vec_select(vec_less(b, a), a, b);
}

VEC_INLINE vec vec_sqrt(vec v)
{
    return vsqrtq_f32(v);
}

VEC_INLINE vec vec_floor(vec v)
{
    return vrndmq_f32(v);
}

VEC_INLINE vec vec_ceil(vec v)
{
    return vrndpq_f32(v);
}

VEC_INLINE vec vec_round(vec v)
{
    return vrndnq_f32(v);
}

VEC_INLINE float vec_reduce_sum(vec v)
{
    return vaddvq_f32(v);
}

VEC_INLINE float vec_reduce_max(vec v)
{
    return vmaxvq_f32(v);
}

VEC_INLINE void vec_transpose(vec rows[VEC_WIDTH])
{
    vec low02 = vzip1q_f32(rows[0], rows[2]);
    vec high02 = vzip2q_f32(rows[0], rows[2]);
    vec low13 = vzip1q_f32(rows[1], rows[3]);
    vec high13 = vzip2q_f32(rows[1], rows[3]);
    rows[0] = vzip1q_f32(low02, low13);
    rows[1] = vzip2q_f32(low02, low13);
    rows[2] = vzip1q_f32(high02, high13);
    rows[3] = vzip2q_f32(high02, high13);
}

VEC_INLINE vec vec_load_half(const uint16_t *from)
{
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from)));
}

VEC_INLINE void vec_store_half(uint16_t *to, vec v)
{
    vst1_u16(to, vreinterpret_u16_f16(vcvt_f16_f32(v)));
}

#endif
