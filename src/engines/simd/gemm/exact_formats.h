/* Several formats compute a float32 product with float32's error, and which is the fastest depends
 * on the weights' values. A *survey* looks at them once. It is a small packing of its own, so that
 * a later plan, or one from a plan file, knows the format without reading the weights again. */
#ifndef HEFT_ENGINES_SIMD_GEMM_EXACT_FORMATS_H
#define HEFT_ENGINES_SIMD_GEMM_EXACT_FORMATS_H

#include "engines/simd/gemm/product.h"

/* Sets the format of a stack of f32 to the one that suits its values, among those allowed. */
heft_status HEFT_SIMD(survey_weights)(heft_site *site, heft_weights *weights,
                                      const heft_array *source, heft_matrix_stack *stack,
                                      bool may_halve, bool may_pair);

/* As prepare_panels, for a stack whose format is f32, in the format that suits its values. Only
 * a product that may have few rows gains from 16 bits. The survey is site->prepared.packed[1]. */
heft_status HEFT_SIMD(prepare_exact_panels)(heft_site *site, heft_weights *weights,
                                            const char *name, const heft_array *source,
                                            heft_matrix_stack stack, bool may_have_few_rows);

/* The format that it chose for a prepared site; f32 if it was not called. */
const heft_format *HEFT_SIMD(exact_format)(const heft_site *site);

/* The `details` of that format's operands. */
const void *HEFT_SIMD(exact_details)(const heft_site *site);

#endif
