/* vec.h for AVX-512. */
#ifndef HEFT_ENGINES_SIMD_VEC_AVX512_H
#define HEFT_ENGINES_SIMD_VEC_AVX512_H

#include <immintrin.h>

#define HEFT_SIMD(name) heft_simd_##name##_avx512
#define VEC_WIDTH 16
#define VEC_REGISTERS 32

typedef float vec __attribute__((vector_size(64)));
typedef __mmask16 vec_mask;

/* Transposes each 4 x 4 block of four rows. */
VEC_INLINE void vec_transpose_quads(vec rows[4])
{
    vec low01 = _mm512_unpacklo_ps(rows[0], rows[1]);
    vec high01 = _mm512_unpackhi_ps(rows[0], rows[1]);
    vec low23 = _mm512_unpacklo_ps(rows[2], rows[3]);
    vec high23 = _mm512_unpackhi_ps(rows[2], rows[3]);
    rows[0] = _mm512_shuffle_ps(low01, low23, 0x44);
    rows[1] = _mm512_shuffle_ps(low01, low23, 0xee);
    rows[2] = _mm512_shuffle_ps(high01, high23, 0x44);
    rows[3] = _mm512_shuffle_ps(high01, high23, 0xee);
}

VEC_INLINE vec vec_broadcast(float x)
{
    return _mm512_set1_ps(x);
}

VEC_INLINE vec vec_load_partial(const float *from, int count)
{
    return _mm512_maskz_loadu_ps((vec_mask)((1U << count) - 1), from);
}

VEC_INLINE void vec_store_partial(float *to, vec v, int count)
{
    _mm512_mask_storeu_ps(to, (vec_mask)((1U << count) - 1), v);
}

VEC_INLINE vec vec_fma(vec a, vec b, vec c)
{
    return _mm512_fmadd_ps(a, b, c);
}

VEC_INLINE vec_mask vec_less(vec a, vec b)
{
    return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ);
}

VEC_INLINE vec_mask vec_less_equal(vec a, vec b)
{
    return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ);
}

VEC_INLINE vec_mask vec_equal(vec a, vec b)
{
    return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ);
}

VEC_INLINE vec vec_select(vec_mask mask, vec yes, vec no)
{
    return _mm512_mask_blend_ps(mask, no, yes);
}

VEC_INLINE vec vec_min(vec a, vec b)
{
    return _mm512_min_ps(a, b);
}

VEC_INLINE vec vec_max(vec a, vec b)
{
    return _mm512_max_ps(a, b);
}

VEC_INLINE vec vec_sqrt(vec v)
{
    return _mm512_sqrt_ps(v);
}

VEC_INLINE vec vec_floor(vec v)
{
    return _mm512_roundscale_ps(v, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

VEC_INLINE vec vec_ceil(vec v)
{
    return _mm512_roundscale_ps(v, _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC);
}

VEC_INLINE vec vec_round(vec v)
{
    return _mm512_roundscale_ps(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

VEC_INLINE float vec_reduce_sum(vec v)
{
    return _mm512_reduce_add_ps(v);
}

VEC_INLINE float vec_reduce_max(vec v)
{
    return _mm512_reduce_max_ps(v);
}

VEC_INLINE void vec_transpose(vec rows[VEC_WIDTH])
{
    VEC_UNROLL
    for (int i = 0; i < VEC_WIDTH; i += 4)
        vec_transpose_quads(rows + i);
    VEC_UNROLL
    for (int i = 0; i < 4; i++) {
        vec even_top = _mm512_shuffle_f32x4(rows[i], rows[i + 4], 0x88);
        vec odd_top = _mm512_shuffle_f32x4(rows[i], rows[i + 4], 0xdd);
        vec even_bottom = _mm512_shuffle_f32x4(rows[i + 8], rows[i + 12], 0x88);
        vec odd_bottom = _mm512_shuffle_f32x4(rows[i + 8], rows[i + 12], 0xdd);
        rows[i] = _mm512_shuffle_f32x4(even_top, even_bottom, 0x88);
        rows[i + 4] = _mm512_shuffle_f32x4(odd_top, odd_bottom, 0x88);
        rows[i + 8] = _mm512_shuffle_f32x4(even_top, even_bottom, 0xdd);
        rows[i + 12] = _mm512_shuffle_f32x4(odd_top, odd_bottom, 0xdd);
    }
}

VEC_INLINE vec vec_load_half(const uint16_t *from)
{
    return _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i_u *)from));
}

VEC_INLINE void vec_store_half(uint16_t *to, vec v)
{
    _mm256_storeu_si256((__m256i_u *)to, _mm512_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

#define VEC_HAS_SCALE
VEC_INLINE vec vec_scale(vec v, vec exponent)
{
    return _mm512_scalef_ps(v, exponent);
}

/* The other lanes are zero, and cannot underflow. */
VEC_INLINE vec vec_scale_unless(vec_mask skipped, vec v, vec exponent)
{
    return _mm512_maskz_scalef_ps((vec_mask)~skipped, v, exponent);
}

#endif
