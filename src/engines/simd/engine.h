/* heft's own CPU kernels, written once over vec.h and compiled for each instruction set. */
#ifndef HEFT_ENGINES_SIMD_ENGINE_H
#define HEFT_ENGINES_SIMD_ENGINE_H

#include "engines/engines.h"
#include "ops/elementwise/activation.h"

extern const heft_engine heft_simd_engine;

/* For other engines' results: in place, on `rows` of `length` floats that start `stride` apart. */
typedef void heft_activator(heft_activation activation, float *data, int64_t rows, int64_t length,
                            int64_t stride);

/* That of the machine's best instruction set. */
heft_activator *heft_simd_activator(void);

/* The same kernels in the same order, ending with NULL. A build has those of its target. */
extern const heft_kernel *const heft_simd_kernels_generic[];
extern const heft_kernel *const heft_simd_kernels_neon[];
extern const heft_kernel *const heft_simd_kernels_avx2[];
extern const heft_kernel *const heft_simd_kernels_avx512[];

#endif
