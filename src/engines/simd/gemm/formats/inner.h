/* When a product should take the format `inner`. */
#ifndef HEFT_ENGINES_SIMD_GEMM_FORMATS_INNER_H
#define HEFT_ENGINES_SIMD_GEMM_FORMATS_INNER_H

#include "engines/simd/gemm/product.h"

/* Whether it suits a B of this shape whatever A is. `columns` counts words. */
bool HEFT_SIMD(is_narrow_b)(heft_type type, int64_t depth, int64_t columns);

/* The product's B is not packed. */
bool HEFT_SIMD(suits_inner_products)(const heft_product *product);

#endif
