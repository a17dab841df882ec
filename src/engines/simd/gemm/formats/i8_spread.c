#include "engines/simd/gemm/formats/i8_spread.h"

/* These make the transform orthonormal. Their signs keep what the parts have in common from ending
 * up in one of them. */
static const float factors[SPREAD_PARTS] = {
    0.25F, 0.25F, 0.25F, -0.25F, 0.25F,  0.25F,  0.25F,  -0.25F,
    0.25F, 0.25F, 0.25F, -0.25F, -0.25F, -0.25F, -0.25F, 0.25F,
};

/* Takes one vector from each part. */
VEC_INLINE void spread_lanes(const float *from, float *to, int64_t part_length, int64_t left)
{
    vec parts[SPREAD_PARTS];
    VEC_UNROLL
    for (int i = 0; i < SPREAD_PARTS; i++)
        parts[i] = vec_load_up_to(from + i * part_length, left) * factors[i];
    VEC_UNROLL
    for (int stage = 0; stage < SPREAD_STAGES; stage++) {
        const int apart = 1 << stage;
        VEC_UNROLL
        for (int i = 0; i < SPREAD_PARTS; i++) {
            if (i & apart)
                continue;
            vec difference = parts[i] - parts[i + apart];
            parts[i] += parts[i + apart];
            parts[i + apart] = difference;
        }
    }
    VEC_UNROLL
    for (int i = 0; i < SPREAD_PARTS; i++)
        vec_store_up_to(to + i * part_length, parts[i], left);
}

void HEFT_SIMD(spread)(const float *from, float *to, int64_t count, int64_t size)
{
    const int64_t part_length = count / SPREAD_PARTS * size;
    int64_t i = 0;
    for (; i + VEC_WIDTH <= part_length; i += VEC_WIDTH)
        spread_lanes(from + i, to + i, part_length, VEC_WIDTH);
    if (i < part_length)
        spread_lanes(from + i, to + i, part_length, part_length - i);
    for (i = SPREAD_PARTS * part_length; i < count * size; i++)
        to[i] = from[i];
}
