#include "engines/simd/elementwise/levels.h"

#include "engines/simd/reduce/fold.h"

void HEFT_SIMD(quantize_run)(heft_levels levels, const float *from, uint8_t *to, int64_t count)
{
    const int64_t group = (int64_t)BYTE_VECTORS * VEC_WIDTH;
    int64_t i = 0;
    if (count >= group) {
        const heft_quantizer quantizer = heft_make_quantizer(levels);
        for (; quantizer.is_exact && i + group <= count; i += group) {
            vec steps[BYTE_VECTORS];
            VEC_UNROLL
            for (int64_t v = 0; v < BYTE_VECTORS; v++)
                steps[v] = vec_quantize(&quantizer, vec_load(from + i + v * VEC_WIDTH));
            store_steps(levels, to + i, steps, BYTE_VECTORS, VEC_WIDTH);
        }
    }
    vec low = vec_broadcast(heft_lowest_step(levels));
    vec high = vec_broadcast(heft_highest_step(levels));
    for (; i < count; i += VEC_WIDTH) {
        vec steps = vec_saturate(vec_load_up_to(from + i, count - i) / levels.scale, low, high);
        ivec_store_bytes(to + i, ivec_nearest(steps) + levels.zero, count - i);
    }
}

void HEFT_SIMD(dequantize_run)(heft_levels levels, const uint8_t *from, float *to, int64_t count)
{
    for (int64_t i = 0; i < count; i += VEC_WIDTH)
        vec_store_up_to(to + i, vec_load_steps(levels, from + i, count - i) * levels.scale,
                        count - i);
}

heft_range HEFT_SIMD(find_range)(const float *from, int64_t count)
{
    vec low = vec_zero();
    vec high = vec_zero();
    for (int64_t i = 0; i < count; i += VEC_WIDTH) {
        vec x = vec_load_up_to(from + i, count - i);
        low = vec_min(x, low);
        high = vec_maximum(x, high);
    }
    return (heft_range){-vec_reduce_max(-low), fold_lanes(FOLD_MAXIMUM, high)};
}
