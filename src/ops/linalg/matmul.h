/* MatMul and heft.MatMul, as engines see them. Gemm is lowered to these.
 *
 * heft.MatMul is MatMul with an alpha, a bias, a residual and an activation in its epilogue
 * (epilogue.h). The two have the same parameters, so one kernel serves both. */
#ifndef HEFT_OPS_LINALG_MATMUL_H
#define HEFT_OPS_LINALG_MATMUL_H

#include "ops/linalg/epilogue.h"

enum {
    HEFT_MATMUL_A,
    HEFT_MATMUL_B,
    HEFT_MATMUL_BIAS,
    HEFT_MATMUL_RESIDUAL
};

typedef struct heft_matmul_params {
    heft_epilogue_params epilogue;
    bool matrices; /* the attribute `matrices`: A and B must have rank 2, as Gemm's must */
} heft_matmul_params;

/* For other operators that multiply their first two inputs as MatMul does. The reference needs no
 * parameters if those are integers. */
heft_status heft_matmul_infer_shape(const heft_call *call, bool matrices);
heft_status heft_matmul_reference(const heft_call *call);
double heft_matmul_operations(const heft_call *call);

#endif
