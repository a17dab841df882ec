/* GroupedMatMul, for its kernels. Its parameters are one bool: whether the weights are transposed.
 */
#ifndef HEFT_OPS_LINALG_GROUPED_MATMUL_H
#define HEFT_OPS_LINALG_GROUPED_MATMUL_H

#include "ops/op.h"

enum {
    HEFT_GROUPED_ROWS,
    HEFT_GROUPED_WEIGHTS,
    HEFT_GROUPED_SELECTIONS,
    HEFT_GROUPED_BIAS
};

/* Fails unless each selects one of so many groups. */
heft_status heft_check_selections(const heft_call *call, const heft_array *selections,
                                  int64_t groups);

#endif
