/* Describing a matrix product to the driver. */
#ifndef HEFT_ENGINES_SIMD_GEMM_MATMUL_H
#define HEFT_ENGINES_SIMD_GEMM_MATMUL_H

#include "engines/simd/gemm/product.h"

/* The product of A, whose rows are contiguous, and B, as MatMul defines it, into a dense C. B is
 * not packed. The caller adds the epilogue, and then the blocking. */
heft_product HEFT_SIMD(describe_matmul)(const heft_array *a, const heft_array *b);

#endif
