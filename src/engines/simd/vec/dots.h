/* Dot products within each lane of 32 bits. Those of an extension are assembly, so that the code
 * around them needs none to run; ask heft_cpu_has_integer_dots first. */
#ifndef HEFT_ENGINES_SIMD_VEC_DOTS_H
#define HEFT_ENGINES_SIMD_VEC_DOTS_H

#include "engines/simd/vec/narrow.h"

VEC_INLINE uvec uvec_broadcast_word(const uint8_t *from)
{
    uint32_t word;
    memcpy(&word, from, sizeof word);
    return (uvec){0} + word;
}

#ifdef HEFT_VEC_NEON

#ifndef __ARM_FEATURE_DOTPROD
#define ALLOW_DOTS ".arch armv8.2-a+dotprod\n\t"
#else
#define ALLOW_DOTS
#endif

/* As uvec_dot_bytes, but both are signed. */
VEC_INLINE uvec uvec_dot_signed_bytes(uvec sum, uvec a, uvec b)
{
    __asm__(ALLOW_DOTS "sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(a), "w"(b));
    return sum;
}

#endif

/* uvec_multiply_shorts gives the sum of two products of signed shorts. uvec_multiply_byte_pairs,
 * which only x86 has, gives two such sums of unsigned bytes by signed ones, as shorts that
 * saturate.
 */
#if defined(HEFT_VEC_AVX512)

#define VEC_HAS_BYTE_PAIRS

VEC_INLINE uvec uvec_multiply_shorts(uvec a, uvec b)
{
    return (uvec)_mm512_madd_epi16((__m512i)a, (__m512i)b);
}

VEC_INLINE uvec uvec_multiply_byte_pairs(uvec a, uvec b)
{
    return (uvec)_mm512_maddubs_epi16((__m512i)a, (__m512i)b);
}

#elif defined(HEFT_VEC_AVX2)

#define VEC_HAS_BYTE_PAIRS

VEC_INLINE uvec uvec_multiply_shorts(uvec a, uvec b)
{
    return (uvec)_mm256_madd_epi16((__m256i)a, (__m256i)b);
}

VEC_INLINE uvec uvec_multiply_byte_pairs(uvec a, uvec b)
{
    return (uvec)_mm256_maddubs_epi16((__m256i)a, (__m256i)b);
}

#else

VEC_INLINE uvec uvec_multiply_shorts(uvec a, uvec b)
{
    return uvec_signed_part(a, 0, 16) * uvec_signed_part(b, 0, 16) +
           uvec_signed_part(a, 1, 16) * uvec_signed_part(b, 1, 16);
}

#endif

/* The sum of each lane's two shorts, times a factor. */
VEC_INLINE uvec uvec_sum_shorts(uvec shorts, uint32_t factor)
{
    return uvec_multiply_shorts(shorts, (uvec){0} + 0x10001 * factor);
}

#endif
