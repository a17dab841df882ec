/* The formats q4 and q8: weights in blocks of levels along the depth, each block with a scale and a
 * zero point. A is floats. The levels, the scales and the zero points are three packings, each laid
 * out as f32 panels are. The elements of the first are the model's own words of 32 bits. */
#ifndef HEFT_ENGINES_SIMD_GEMM_FORMATS_Q4_Q8_H
#define HEFT_ENGINES_SIMD_GEMM_FORMATS_Q4_Q8_H

#include "engines/simd/gemm/product.h"
#include "ops/quantized/matmul_nbits.h"

/* A product's `details`. Its B is the levels. */
typedef struct heft_block_weights {
    const heft_block_params *params;
    const float *scales;
    const float *zeros; /* NULL if each is the middle level */
} heft_block_weights;

static inline int64_t heft_words_in_block(const heft_block_params *params)
{
    return params->block_size * params->bits / 32;
}

#endif
