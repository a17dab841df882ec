/* Weights in blocks of 2, 4 or 8 bits, as com.microsoft.MatMulNBits has them.
 *
 * heft.UnpackBlocks(packed, scales, zeros?, blocks?) is the matrix, transposed: [N, K].
 * heft.BlockMatMul(A, packed, scales, zeros?, bias?, residual?, gate?) multiplies by it, in
 * float32. With an `accuracy_level` of 4 it first rounds each block of A to bytes, as ONNX Runtime
 * does.
 * heft.GroupedBlockMatMul(A, packed, scales, zeros?, bias?, selections) is to that as GroupedMatMul
 * is to MatMul. Its N counts the rows of all `groups`. */
#ifndef HEFT_OPS_QUANTIZED_MATMUL_NBITS_H
#define HEFT_OPS_QUANTIZED_MATMUL_NBITS_H

#include <float.h>
#include <math.h>

#include "ops/linalg/epilogue.h"

enum {
    HEFT_BLOCKS_A,
    HEFT_BLOCKS_PACKED,
    HEFT_BLOCKS_SCALES,
    HEFT_BLOCKS_ZEROS,
    HEFT_BLOCKS_BIAS,
    HEFT_BLOCKS_RESIDUAL,
    HEFT_BLOCKS_GATE,
    HEFT_BLOCKS_SELECTIONS = HEFT_BLOCKS_RESIDUAL
};

typedef struct heft_block_params {
    heft_epilogue_params epilogue; /* BlockMatMul only */
    int64_t rows;                  /* N */
    int64_t columns;               /* K */
    int64_t bits;
    int64_t block_size;
    int64_t blocks; /* in a row */
    int64_t groups; /* 1 but for GroupedBlockMatMul */
    bool rounds_a;  /* the size of a block is then a power of two, from 16 on */
} heft_block_params;

/* A block of A is rounded to the integers nearest to its numbers times `factor`. */
typedef struct heft_block_rounding {
    float factor;
    float scale; /* NaN for a block that is not finite, whose levels are zero */
} heft_block_rounding;

static inline heft_block_rounding heft_block_rounding_for(float largest_size)
{
    const float least = 1e-35F; /* whose factor is still finite */
    if (largest_size < least)
        return (heft_block_rounding){0, 0};
    if (largest_size <= FLT_MAX)
        return (heft_block_rounding){INT8_MAX / largest_size, largest_size / INT8_MAX};
    return (heft_block_rounding){0, NAN};
}

/* One of the levels that fill some bytes, each from its lowest bits. */
static inline int heft_packed_level(const uint8_t *bytes, int64_t bits, int64_t index)
{
    const int64_t bit = index * bits;
    return (bytes[bit >> 3] >> (bit & 7)) & ((1 << bits) - 1);
}

enum {
    HEFT_LARGEST_SIZE = 1 << 24 /* so that a product of two lengths cannot overflow */
};

/* Reads a required length, which is no more than that. */
heft_status heft_attr_size(const heft_node *node, const char *name, int64_t *size,
                           heft_error *error);

void heft_copy_block_attrs(heft_node *to, const heft_node *from);

/* `zeros` is dense and aligned, or NULL. */
double heft_block_zero(const heft_block_params *params, const heft_array *zeros, int64_t row,
                       int64_t block);

#endif
