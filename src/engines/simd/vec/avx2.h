/* vec.h for AVX2 with FMA and F16C. */
#ifndef HEFT_ENGINES_SIMD_VEC_AVX2_H
#define HEFT_ENGINES_SIMD_VEC_AVX2_H

#include <immintrin.h>

#define HEFT_SIMD(name) heft_simd_##name##_avx2
#define VEC_WIDTH 8
#define VEC_REGISTERS 16

typedef float vec __attribute__((vector_size(32)));
typedef __m256 vec_mask;

/* Transposes each 4 x 4 block of four rows. */
VEC_INLINE void vec_transpose_quads(vec rows[4])
{
    vec low01 = _mm256_unpacklo_ps(rows[0], rows[1]);
    vec high01 = _mm256_unpackhi_ps(rows[0], rows[1]);
    vec low23 = _mm256_unpacklo_ps(rows[2], rows[3]);
    vec high23 = _mm256_unpackhi_ps(rows[2], rows[3]);
    rows[0] = _mm256_shuffle_ps(low01, low23, 0x44);
    rows[1] = _mm256_shuffle_ps(low01, low23, 0xee);
    rows[2] = _mm256_shuffle_ps(high01, high23, 0x44);
    rows[3] = _mm256_shuffle_ps(high01, high23, 0xee);
}

VEC_INLINE __m256i vec_partial_mask(int count)
{
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

VEC_INLINE vec vec_broadcast(float x)
{
    return _mm256_set1_ps(x);
}

VEC_INLINE vec vec_load_partial(const float *from, int count)
{
    return _mm256_maskload_ps(from, vec_partial_mask(count));
}

VEC_INLINE void vec_store_partial(float *to, vec v, int count)
{
    _mm256_maskstore_ps(to, vec_partial_mask(count), v);
}

VEC_INLINE vec vec_fma(vec a, vec b, vec c)
{
    return _mm256_fmadd_ps(a, b, c);
}

VEC_INLINE vec_mask vec_less(vec a, vec b)
{
    return _mm256_cmp_ps(a, b, _CMP_LT_OQ);
}

VEC_INLINE vec_mask vec_less_equal(vec a, vec b)
{
    return _mm256_cmp_ps(a, b, _CMP_LE_OQ);
}

VEC_INLINE vec_mask vec_equal(vec a, vec b)
{
    return _mm256_cmp_ps(a, b, _CMP_EQ_OQ);
}

VEC_INLINE vec vec_select(vec_mask mask, vec yes, vec no)
{
    return _mm256_blendv_ps(no, yes, mask);
}

VEC_INLINE vec vec_min(vec a, vec b)
{
    return _mm256_min_ps(a, b);
}

VEC_INLINE vec vec_max(vec a, vec b)
{
    return _mm256_max_ps(a, b);
}

VEC_INLINE vec vec_sqrt(vec v)
{
    return _mm256_sqrt_ps(v);
}

VEC_INLINE vec vec_floor(vec v)
{
    return _mm256_round_ps(v, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

VEC_INLINE vec vec_ceil(vec v)
{
    return _mm256_round_ps(v, _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC);
}

VEC_INLINE vec vec_round(vec v)
{
    return _mm256_round_ps(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

VEC_INLINE float vec_reduce_sum(vec v)
{
    __m128 four = _mm_add_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1));
    __m128 two = _mm_add_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)));
}

VEC_INLINE float vec_reduce_max(vec v)
{
    __m128 four = _mm_max_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1));
    __m128 two = _mm_max_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)));
}

VEC_INLINE void vec_transpose(vec rows[VEC_WIDTH])
{
    vec_transpose_quads(rows);
    vec_transpose_quads(rows + 4);
    VEC_UNROLL
    for (int i = 0; i < 4; i++) {
        vec top = rows[i];
        rows[i] = _mm256_permute2f128_ps(top, rows[i + 4], 0x20);
        rows[i + 4] = _mm256_permute2f128_ps(top, rows[i + 4], 0x31);
    }
}

VEC_INLINE vec vec_load_half(const uint16_t *from)
{
    return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i_u *)from));
}

VEC_INLINE void vec_store_half(uint16_t *to, vec v)
{
    _mm_storeu_si128((__m128i_u *)to, _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

#endif
