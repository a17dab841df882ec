/* Reads many channels of an image at a sampler's point. */
#ifndef HEFT_ENGINES_SIMD_VISION_SAMPLING_H
#define HEFT_ENGINES_SIMD_VISION_SAMPLING_H

#include "engines/simd/gemm/typed_lanes.h"
#include "ops/vision/interpolate.h"

enum {
    SAMPLED_VECTORS = 4
};

VEC_INLINE vec broadcast_weight(heft_type type, double weight)
{
    return type == HEFT_FLOAT64 ? (vec)dvec_broadcast(weight) : vec_broadcast((float)weight);
}

/* Only a lone vector may be partial. */
VEC_INLINE void sample_vectors(heft_type type, const heft_sampler *sampler, const float *image,
                               int vectors, int64_t left, float *to)
{
    vec sums[SAMPLED_VECTORS] = {{0}};
    for (int64_t i = 0; i < sampler->count; i++) {
        const float *pixel = image + sampler->elements[i].offset * heft_element_words(type);
        const vec weight = broadcast_weight(type, sampler->elements[i].weight);
        VEC_UNROLL
        for (int v = 0; v < vectors; v++) {
            vec x = vec_load_up_to(pixel + v * VEC_WIDTH, left);
            sums[v] = typed_multiply_add(type, x, weight, sums[v]);
        }
    }
    VEC_UNROLL
    for (int v = 0; v < vectors; v++)
        vec_store_up_to(to + v * VEC_WIDTH, sums[v], left);
}

/* For float32 or float64, channels-last. */
VEC_INLINE void sample_channels(heft_type type, const heft_sampler *sampler, const void *image,
                                int64_t channels, void *to)
{
    const int64_t words = channels * heft_element_words(type);
    const int64_t group = (int64_t)SAMPLED_VECTORS * VEC_WIDTH;
    int64_t i = 0;
    for (; i + group <= words; i += group)
        sample_vectors(type, sampler, (const float *)image + i, SAMPLED_VECTORS, VEC_WIDTH,
                       (float *)to + i);
    for (; i < words; i += VEC_WIDTH)
        sample_vectors(type, sampler, (const float *)image + i, 1, words - i, (float *)to + i);
}

#endif
