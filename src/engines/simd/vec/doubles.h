/* A vector of DVEC_WIDTH doubles. Its functions mirror those of vec.h. */
#ifndef HEFT_ENGINES_SIMD_VEC_DOUBLES_H
#define HEFT_ENGINES_SIMD_VEC_DOUBLES_H

#include <math.h>

#include "engines/simd/vec/vec.h"

#define DVEC_WIDTH (VEC_WIDTH / 2)

typedef double dvec __attribute__((vector_size(sizeof(vec))));
typedef uint64_t dvec_bits __attribute__((vector_size(sizeof(vec))));

/* What a comparison gives: all ones in each lane where it holds. */
typedef __typeof__((dvec){0} < (dvec){0}) dvec_mask;

#if defined(HEFT_VEC_AVX512)

VEC_INLINE dvec dvec_fma(dvec a, dvec b, dvec c)
{
    return _mm512_fmadd_pd(a, b, c);
}

VEC_INLINE dvec dvec_sqrt(dvec v)
{
    return _mm512_sqrt_pd(v);
}

VEC_INLINE dvec dvec_floor(dvec v)
{
    return _mm512_roundscale_pd(v, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

VEC_INLINE dvec dvec_round(dvec v)
{
    return _mm512_roundscale_pd(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

VEC_INLINE dvec dvec_from_lower(vec v)
{
    return _mm512_cvtps_pd(_mm512_castps512_ps256(v));
}

VEC_INLINE dvec dvec_from_upper(vec v)
{
    return _mm512_cvtps_pd(_mm512_extractf32x8_ps(v, 1));
}

VEC_INLINE vec vec_from_doubles(dvec lower, dvec upper)
{
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(lower)),
                              _mm512_cvtpd_ps(upper), 1);
}

#elif defined(HEFT_VEC_AVX2)

VEC_INLINE dvec dvec_fma(dvec a, dvec b, dvec c)
{
    return _mm256_fmadd_pd(a, b, c);
}

VEC_INLINE dvec dvec_sqrt(dvec v)
{
    return _mm256_sqrt_pd(v);
}

VEC_INLINE dvec dvec_floor(dvec v)
{
    return _mm256_floor_pd(v);
}

VEC_INLINE dvec dvec_round(dvec v)
{
    return _mm256_round_pd(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

VEC_INLINE dvec dvec_from_lower(vec v)
{
    return _mm256_cvtps_pd(_mm256_castps256_ps128(v));
}

VEC_INLINE dvec dvec_from_upper(vec v)
{
    return _mm256_cvtps_pd(_mm256_extractf128_ps(v, 1));
}

VEC_INLINE vec vec_from_doubles(dvec lower, dvec upper)
{
    return _mm256_set_m128(_mm256_cvtpd_ps(upper), _mm256_cvtpd_ps(lower));
}

#else

VEC_INLINE dvec dvec_fma(dvec a, dvec b, dvec c)
{
#ifdef HEFT_VEC_NEON
    return vfmaq_f64(c, a, b);
#else
    return a * b + c;
#endif
}

VEC_INLINE dvec dvec_sqrt(dvec v)
{
    return (dvec){sqrt(v[0]), sqrt(v[1])};
}

VEC_INLINE dvec dvec_floor(dvec v)
{
    return (dvec){floor(v[0]), floor(v[1])};
}

VEC_INLINE dvec dvec_round(dvec v)
{
    return (dvec){rint(v[0]), rint(v[1])};
}

VEC_INLINE dvec dvec_from_lower(vec v)
{
    return (dvec){v[0], v[1]};
}

VEC_INLINE dvec dvec_from_upper(vec v)
{
    return (dvec){v[2], v[3]};
}

VEC_INLINE vec vec_from_doubles(dvec lower, dvec upper)
{
    return (vec){(float)lower[0], (float)lower[1], (float)upper[0], (float)upper[1]};
}

#endif

VEC_INLINE dvec dvec_broadcast(double x)
{
    return x - (dvec){0}; /* adding zero would lose the sign of -0 */
}

VEC_INLINE dvec dvec_select(dvec_mask mask, dvec yes, dvec no)
{
    return (dvec)((mask & (dvec_mask)yes) | (~mask & (dvec_mask)no));
}

VEC_INLINE dvec_mask dvec_is_nan(dvec v)
{
    const dvec same = v;
    return v != same;
}

VEC_INLINE dvec dvec_min(dvec a, dvec b)
{
    return dvec_select(a < b, a, b);
}

VEC_INLINE dvec dvec_max(dvec a, dvec b)
{
    return dvec_select(b < a, a, b);
}

VEC_INLINE dvec dvec_clip(dvec v, dvec low, dvec high)
{
    return dvec_min(high, dvec_max(low, v));
}

VEC_INLINE dvec dvec_ceil(dvec v)
{
    return -dvec_floor(-v);
}

VEC_INLINE dvec dvec_abs(dvec v)
{
    return (dvec)((dvec_mask)v & INT64_MAX);
}

/* Transposes DVEC_WIDTH vectors of 64-bit lanes in place. Each round interleaves the two halves of
 * the square, which rotates the bits of every lane's position by one. */
VEC_INLINE void vec_transpose_pairs(vec *rows)
{
    VEC_UNROLL
    for (int round = 0; round < __builtin_ctz(DVEC_WIDTH); round++) {
        vec mixed[DVEC_WIDTH];
        VEC_UNROLL
        for (int i = 0; i < DVEC_WIDTH / 2; i++) {
            const dvec a = (dvec)rows[i];
            const dvec b = (dvec)rows[i + DVEC_WIDTH / 2];
#if DVEC_WIDTH == 8
            mixed[2 * i] =
                (vec)_mm512_permutex2var_pd(a, _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11), b);
            mixed[2 * i + 1] =
                (vec)_mm512_permutex2var_pd(a, _mm512_setr_epi64(4, 12, 5, 13, 6, 14, 7, 15), b);
#elif DVEC_WIDTH == 4
            mixed[2 * i] = (vec)(dvec){a[0], b[0], a[1], b[1]};
            mixed[2 * i + 1] = (vec)(dvec){a[2], b[2], a[3], b[3]};
#else
            mixed[2 * i] = (vec)(dvec){a[0], b[0]};
            mixed[2 * i + 1] = (vec)(dvec){a[1], b[1]};
#endif
        }
        VEC_UNROLL
        for (int i = 0; i < DVEC_WIDTH; i++)
            rows[i] = mixed[i];
    }
}

VEC_INLINE dvec dvec_with_sign_of(dvec magnitude, dvec sign)
{
    return (dvec)((dvec_mask)magnitude | ((dvec_mask)sign & INT64_MIN));
}

#endif
