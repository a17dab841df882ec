/* Products in which each row selects its matrices, as in a mixture of experts. The rows that have
 * selected one are gathered, multiplied by it together, and put in their places. */
#ifndef HEFT_ENGINES_SIMD_GEMM_EXPERTS_H
#define HEFT_ENGINES_SIMD_GEMM_EXPERTS_H

#include "engines/simd/gemm/product.h"

/* Sets the B and the details of one expert's operands, and multiplies. */
typedef void heft_expert_function(const heft_site *site, int64_t expert,
                                  const heft_product *product, heft_operands *operands);

typedef struct heft_experts {
    heft_product each; /* with no rows and no blocking */
    int64_t count;
    int selections; /* the inputs that hold the experts of each row, and their biases */
    int biases;
    heft_expert_function *multiply;
} heft_experts;

/* Returns the bytes of scratch. */
size_t HEFT_SIMD(experts_scratch)(const heft_experts *experts, const heft_site *site);

double HEFT_SIMD(estimate_experts)(const heft_experts *experts, const heft_site *site);

heft_status HEFT_SIMD(run_experts)(const heft_experts *experts, const heft_site *site);

#endif
