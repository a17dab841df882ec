/* MatMul and heft.MatMul, as engines see them. Gemm is lowered to these.
 *
 * heft.MatMul(A, B, bias?, Z?) = activation(alpha * MatMul(A, B) + bias + Z), where the bias has
 * shape [N], one value for each column, and Z has exactly the result's shape. MatMul shares its
 * parameters, with an alpha of 1 and no activation, so one kernel serves both. */
#ifndef HEFT_OPS_LINALG_MATMUL_H
#define HEFT_OPS_LINALG_MATMUL_H

#include "ops/elementwise/activation.h"

enum {
    HEFT_MATMUL_A,
    HEFT_MATMUL_B,
    HEFT_MATMUL_BIAS,
    HEFT_MATMUL_RESIDUAL
};

typedef struct heft_matmul_params {
    float alpha; /* the attribute `alpha` */
    heft_activation activation;
    bool matrices; /* the attribute `matrices`: A and B must have rank 2, as Gemm's must */
} heft_matmul_params;

#endif
