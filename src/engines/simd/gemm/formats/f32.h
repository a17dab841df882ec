/* The parts of the float32 format that serve formats whose panels are like its, or expand to them.
 */
#ifndef HEFT_ENGINES_SIMD_GEMM_FORMATS_F32_H
#define HEFT_ENGINES_SIMD_GEMM_FORMATS_F32_H

#include "engines/simd/gemm/product.h"

bool HEFT_SIMD(f32_copies_rows)(const heft_product *product);
void HEFT_SIMD(plan_f32)(heft_product *product);

/* Points the block's strip at its panel, which is packed into the scratch if need be. */
void HEFT_SIMD(find_f32_panel)(heft_block *block);

/* Multiplies the block's strip, whose B is a panel of floats, in the blocking's reading. This uses
 * the start of the scratch: as much of it as plan_f32 asked for. */
void HEFT_SIMD(multiply_f32_panel)(heft_block *block);

#endif
