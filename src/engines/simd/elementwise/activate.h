/* An activation over memory, compiled once for each kind. */
#ifndef HEFT_ENGINES_SIMD_ELEMENTWISE_ACTIVATE_H
#define HEFT_ENGINES_SIMD_ELEMENTWISE_ACTIVATE_H

#include "engines/simd/vec/vec.h"
#include "ops/elementwise/activation.h"

/* `rows` of `length` elements, `stride` apart in both arrays, which may be the same. */
void HEFT_SIMD(activate)(heft_activation activation, float *to, const float *from, int64_t rows,
                         int64_t length, int64_t stride);

/* The same in place, for a kernel that flushes denormals. */
void HEFT_SIMD(activate_sums)(heft_activation activation, float *data, int64_t rows, int64_t length,
                              int64_t stride);

/* That, with the functions of vec_rough.h. */
void HEFT_SIMD(activate_roughly)(heft_activation activation, float *data, int64_t rows,
                                 int64_t length, int64_t stride);

#endif
