/* Products in bfloat16. Two neighbours along the depth share a word of 32 bits, which takes a
 * float's place. So the float32 code serves, with half the depth and another multiply-add.
 *
 * Only AVX-512 has the instructions, and so only it is offered the precision. The other sets
 * imitate them, which lets any machine test these kernels. */
#ifndef HEFT_ENGINES_SIMD_GEMM_FORMATS_BF16_H
#define HEFT_ENGINES_SIMD_GEMM_FORMATS_BF16_H

#include "engines/simd/simd.h"
#include "engines/simd/vec/narrow.h"

#ifdef HEFT_VEC_AVX512

/* These are assembly so that the code around them needs no extension to run. */

VEC_INLINE vec vec_dot_pairs(vec a, vec b, vec sum)
{
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}

VEC_INLINE lane_shorts vec_to_bfloats(vec v)
{
    lane_shorts rounded;
    __asm__ volatile("vcvtneps2bf16 %1, %0" : "=v"(rounded) : "v"(v));
    return rounded;
}

VEC_INLINE vec vec_pair_up(vec first, vec second)
{
    const ivec lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const ivec interleaved = lanes | (lanes + VEC_WIDTH) << 16;
    __m512i halves;
    __asm__ volatile("vcvtne2ps2bf16 %1, %2, %0" : "=v"(halves) : "v"(first), "v"(second));
    return (vec)_mm512_permutexvar_epi16((__m512i)interleaved, halves);
}

#else

/* The bits of the nearest bfloat16, with ties to even. */
VEC_INLINE uvec uvec_bfloats(vec v)
{
    uvec rounded = (uvec)v + 0x7fff + ((uvec)v >> 16 & 1);
    return (uvec)vec_select(vec_equal(v, v), (vec)rounded, (vec)((uvec)v | 0x400000)) >> 16;
}

VEC_INLINE vec vec_dot_pairs(vec a, vec b, vec sum)
{
    const uint32_t upper = 0xffff0000;
    sum = vec_fma((vec)((uvec)a & upper), (vec)((uvec)b & upper), sum);
    return vec_fma((vec)((uvec)a << 16), (vec)((uvec)b << 16), sum);
}

VEC_INLINE lane_shorts vec_to_bfloats(vec v)
{
    return ivec_to_shorts((ivec)uvec_bfloats(v));
}

VEC_INLINE vec vec_pair_up(vec first, vec second)
{
    return (vec)(uvec_bfloats(first) | uvec_bfloats(second) << 16);
}

#endif

VEC_INLINE vec vec_load_bfloats(const void *from)
{
    lane_shorts shorts;
    memcpy(&shorts, from, sizeof shorts);
    return (vec)(uvec_widen_shorts(shorts) << 16);
}

VEC_INLINE vec vec_multiply_add(bool is_bf16, vec a, vec b, vec sum)
{
    return is_bf16 ? vec_dot_pairs(a, b, sum) : vec_fma(a, b, sum);
}

/* The words of 32 bits that so many numbers take. */
static inline int64_t heft_places(bool is_bf16, int64_t count)
{
    return is_bf16 ? (count + 1) / 2 : count;
}

/* Rows of floats, to be rounded into rows of bfloat16. */
typedef struct heft_rounding {
    const float *from;
    int64_t from_stride;
    void *to;
    int64_t to_stride; /* in pairs */
    int64_t rows;
    int64_t length;
} heft_rounding;

void HEFT_SIMD(round_rows)(heft_rounding rounding);

/* Pairs each row with the next, or a last one with zeros, in whole vectors. It may be in place. */
void HEFT_SIMD(pair_rows)(heft_rounding rounding);

/* Why a kernel that narrows cannot compute the site in bfloat16, whatever its shapes. */
const char *HEFT_SIMD(bfloats_reject)(const heft_site *site);

#endif
