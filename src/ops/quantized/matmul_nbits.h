/* Weights in blocks of 2, 4 or 8 bits, as com.microsoft.MatMulNBits has them.
 *
 * heft.UnpackBlocks(packed, scales, zeros?, blocks?) is the matrix, transposed: [N, K].
 * heft.BlockMatMul(A, packed, scales, zeros?, bias?) multiplies by it, in float32. */
#ifndef HEFT_OPS_QUANTIZED_MATMUL_NBITS_H
#define HEFT_OPS_QUANTIZED_MATMUL_NBITS_H

#include "ops/linalg/epilogue.h"

enum {
    HEFT_BLOCKS_A,
    HEFT_BLOCKS_PACKED,
    HEFT_BLOCKS_SCALES,
    HEFT_BLOCKS_ZEROS,
    HEFT_BLOCKS_BIAS
};

typedef struct heft_block_params {
    heft_epilogue_params epilogue; /* BlockMatMul only */
    int64_t rows;                  /* N */
    int64_t columns;               /* K */
    int64_t bits;
    int64_t block_size;
    int64_t blocks; /* in a row */
} heft_block_params;

void heft_copy_block_attrs(heft_node *to, const heft_node *from);

/* `zeros` is dense and aligned, or NULL. */
double heft_block_zero(const heft_block_params *params, const heft_array *zeros, int64_t row,
                       int64_t block);

#endif
