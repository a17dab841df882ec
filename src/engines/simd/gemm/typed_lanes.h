/* The arithmetic of products in float32, float64, int32 and int64, on vectors that hold any of
 * them.
 *
 * The driver counts in *words* of 32 bits, and takes each word of C for a column. So an element of
 * 64 bits is two of its columns, and only a format needs to know. Integers wrap. Where `type` is a
 * constant, the compiler keeps only that type's code. */
#ifndef HEFT_ENGINES_SIMD_GEMM_TYPED_LANES_H
#define HEFT_ENGINES_SIMD_GEMM_TYPED_LANES_H

#include "engines/simd/gemm/strip.h"
#include "engines/simd/vec/doubles.h"

VEC_INLINE int heft_element_words(heft_type type)
{
    return type == HEFT_FLOAT64 || type == HEFT_INT64 ? 2 : 1;
}

VEC_INLINE vec typed_broadcast(heft_type type, const float *from)
{
    uint64_t pair;
    uint32_t word;
    if (heft_element_words(type) == 2) {
        memcpy(&pair, from, sizeof pair);
        return (vec)((dvec_bits){0} + pair);
    }
    memcpy(&word, from, sizeof word);
    return (vec)((uvec){0} + word);
}

VEC_INLINE vec typed_add(heft_type type, vec a, vec b)
{
    switch (type) {
    case HEFT_FLOAT64:
        return (vec)((dvec)a + (dvec)b);
    case HEFT_INT32:
        return (vec)((uvec)a + (uvec)b);
    case HEFT_INT64:
        return (vec)((dvec_bits)a + (dvec_bits)b);
    default:
        return a + b;
    }
}

VEC_INLINE vec typed_multiply_add(heft_type type, vec a, vec b, vec sum)
{
    switch (type) {
    case HEFT_FLOAT64:
        return (vec)((dvec)a * (dvec)b + (dvec)sum);
    case HEFT_INT32:
        return (vec)((uvec)a * (uvec)b + (uvec)sum);
    case HEFT_INT64:
        return (vec)((dvec_bits)a * (dvec_bits)b + (dvec_bits)sum);
    default:
        return vec_fma(a, b, sum);
    }
}

/* Writes the sum of the lanes as one element. */
VEC_INLINE void typed_store_total(heft_type type, float *to, vec v)
{
    if (type == HEFT_FLOAT32) {
        *to = vec_reduce_sum(v);
        return;
    }
    double real = 0;
    uint64_t pair = 0;
    uint32_t word = 0;
    VEC_UNROLL
    for (int i = 0; i < VEC_WIDTH / 2; i++) {
        real += ((dvec)v)[i];
        pair += ((dvec_bits)v)[i];
        word += ((uvec)v)[2 * i] + ((uvec)v)[2 * i + 1];
    }
    if (type == HEFT_FLOAT64)
        memcpy(to, &real, sizeof real);
    else if (type == HEFT_INT64)
        memcpy(to, &pair, sizeof pair);
    else
        memcpy(to, &word, sizeof word);
}

/* The epilogue for the vector of sums at a row and column of the strip, without what is applied
 * after the store. Only float32 has an activation, and only floats have an alpha. */
VEC_INLINE void typed_finish(heft_type type, const heft_strip *strip, int64_t row, int column,
                             vec sums)
{
    const heft_epilogue *epilogue = strip->epilogue;
    const int64_t offset = row * strip->c_stride + column;
    const int left = strip->columns - column;
    if (type == HEFT_FLOAT32)
        sums *= epilogue->alpha;
    else if (type == HEFT_FLOAT64)
        sums = (vec)((dvec)sums * (double)epilogue->alpha);
    if (strip->bias)
        sums = typed_add(type, sums, vec_load_up_to(strip->bias + column, left));
    if (strip->residual)
        sums = typed_add(type, sums, vec_load_up_to(strip->residual + offset, left));
    if (type == HEFT_FLOAT32 && epilogue->clips)
        sums = heft_epilogue_clip(epilogue, sums);
    vec_store_up_to(strip->c + offset, sums, left);
}

#endif
