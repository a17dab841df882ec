/* Images of float32 or of bytes, read and written as floats. */
#ifndef HEFT_ENGINES_SIMD_VISION_ELEMENTS_H
#define HEFT_ENGINES_SIMD_VISION_ELEMENTS_H

#include "engines/simd/elementwise/levels.h"

/* A place in an image. */
typedef struct elements {
    void *data;
    heft_type type;
} elements;

VEC_INLINE elements elements_after(elements start, int64_t count)
{
    int64_t size = start.type == HEFT_FLOAT32 ? sizeof(float) : 1;
    return (elements){(char *)start.data + count * size, start.type};
}

VEC_INLINE elements floats_at(const float *data)
{
    return (elements){(void *)data, HEFT_FLOAT32};
}

VEC_INLINE vec load_elements(elements from, int64_t index, int64_t left)
{
    if (from.type == HEFT_FLOAT32)
        return vec_load_up_to((const float *)from.data + index, left);
    return vec_load_steps((heft_levels){.type = from.type}, (const uint8_t *)from.data + index,
                          left);
}

/* Bytes are rounded to even, and saturate. */
VEC_INLINE void store_elements(elements to, int64_t index, vec v, int64_t left)
{
    if (to.type == HEFT_FLOAT32) {
        vec_store_up_to((float *)to.data + index, v, left);
        return;
    }
    vec low = vec_broadcast(to.type == HEFT_INT8 ? INT8_MIN : 0);
    ivec levels = ivec_nearest(vec_saturate(v, low, low + UINT8_MAX));
    ivec_store_bytes((uint8_t *)to.data + index, levels, left);
}

#endif
