/* Writes the program of an element-wise node, fused or not, of a Cast, or of a quantisation. */
#ifndef HEFT_ENGINES_SIMD_ELEMENTWISE_TRANSLATE_H
#define HEFT_ENGINES_SIMD_ELEMENTWISE_TRANSLATE_H

#include "engines/simd/elementwise/program.h"

/* The node is a fused one, or could be a step of one. If it ends in a reduction, the program's
 * first output is the terms. */
void HEFT_SIMD(translate_node)(program_draft *draft, const heft_node *node);

/* `estimate` and `prepare` for a kernel that runs its node's program, which is left in `own`. */
double HEFT_SIMD(estimate_program)(const heft_site *site);
heft_status HEFT_SIMD(prepare_program)(heft_site *site, heft_weights *weights);

#endif
