/* Runs of floats to 8-bit levels, and back. */
#ifndef HEFT_ENGINES_SIMD_ELEMENTWISE_LEVELS_H
#define HEFT_ENGINES_SIMD_ELEMENTWISE_LEVELS_H

#include "engines/simd/simd.h"
#include "engines/simd/vec/narrow.h"
#include "ops/quantized/levels.h"

/* What turns a level's bits into those of the same level, counted from the lowest. */
static inline int32_t heft_sign_flip(heft_type type)
{
    return type == HEFT_INT8 ? 0x80 : 0;
}

/* level - zero */
VEC_INLINE vec vec_load_steps(heft_levels levels, const uint8_t *from, int64_t left)
{
    int32_t flip = heft_sign_flip(levels.type);
    return vec_from_ints((ivec_load_bytes(from, left) ^ flip) - (levels.zero + flip));
}

/* NaN gives `low`. */
VEC_INLINE vec vec_saturate(vec v, vec low, vec high)
{
    return vec_min(vec_max(v, low), high);
}

/* Finds steps without dividing: a product with the reciprocal, corrected by its remainder, is the
 * rounded quotient (Brisebarre, Muller and Raina, 2004). */
typedef struct heft_quantizer {
    bool is_exact; /* that needs fused multiplication, and a scale of ordinary size */
    vec scale;
    vec reciprocal;
    vec low;
    vec high;
} heft_quantizer;

VEC_INLINE heft_quantizer heft_make_quantizer(heft_levels levels)
{
    return (heft_quantizer){VEC_FUSES && levels.scale > 0x1p-60F && levels.scale < 0x1p60F,
                            vec_broadcast(levels.scale), vec_broadcast(1 / levels.scale),
                            vec_broadcast(heft_lowest_step(levels) * levels.scale),
                            vec_broadcast(heft_highest_step(levels) * levels.scale)};
}

/* The steps are within the levels' range, and not yet rounded. */
VEC_INLINE vec vec_quantize(const heft_quantizer *by, vec x)
{
    x = vec_saturate(x, by->low, by->high);
    const vec rough = x * by->reciprocal;
    return vec_fma(vec_fma(rough, -by->scale, x), by->reciprocal, rough);
}

enum {
    BYTE_VECTORS = 4 /* whose levels fill one vector of bytes */
};

/* Rounds and stores 1, 2 or BYTE_VECTORS vectors of steps, all within the levels' range. Only a
 * lone vector may be partial. */
VEC_INLINE void store_steps(heft_levels levels, uint8_t *to, const vec *steps, int vectors,
                            int64_t left)
{
#ifdef HEFT_VEC_AVX512
    if (vectors > 1) { /* packing takes half the shuffles that narrowing each vector would */
        const int32_t flip = heft_sign_flip(levels.type);
        const ivec order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
        __m512i shorts[2];
        VEC_UNROLL
        for (int i = 0; i < vectors / 2; i++) {
            __m512i both = _mm512_packs_epi32((__m512i)ivec_nearest(steps[2 * i]),
                                              (__m512i)ivec_nearest(steps[2 * i + 1]));
            shorts[i] = _mm512_add_epi16(both, _mm512_set1_epi16((short)(levels.zero + flip)));
        }
        __m512i bytes = _mm512_packus_epi16(shorts[0], shorts[vectors / 2 - 1]);
        bytes = _mm512_permutexvar_epi32((__m512i)order, bytes) ^ _mm512_set1_epi8((char)flip);
        memcpy(to, &bytes, (size_t)vectors * VEC_WIDTH);
        return;
    }
#endif
    VEC_UNROLL
    for (int v = 0; v < vectors; v++)
        ivec_store_bytes(to + v * VEC_WIDTH, ivec_nearest(steps[v]) + levels.zero, left);
}

void HEFT_SIMD(quantize_run)(heft_levels levels, const float *from, uint8_t *to, int64_t count);
void HEFT_SIMD(dequantize_run)(heft_levels levels, const uint8_t *from, float *to, int64_t count);

typedef struct heft_range {
    float low;
    float high;
} heft_range;

/* It takes in zero. `high` is NaN if any number is. */
heft_range HEFT_SIMD(find_range)(const float *from, int64_t count);

#endif
