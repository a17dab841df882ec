/* A few large numbers in a row of A, as transformers have, set its scale and leave the others few
 * of the 256 levels. *Spreading* cuts the row into 16 parts, and replaces them with their
 * Walsh-Hadamard transform, so that each number is shared among 16. The transform is orthonormal,
 * so a product is the same if the columns of B are spread too. */
#ifndef HEFT_ENGINES_SIMD_GEMM_FORMATS_I8_SPREAD_H
#define HEFT_ENGINES_SIMD_GEMM_FORMATS_I8_SPREAD_H

#include "engines/simd/vec/vec.h"

enum {
    SPREAD_STAGES = 4,
    SPREAD_PARTS = 1 << SPREAD_STAGES
};

/* Takes `count` items of `size` floats, and may be in place. Items that do not fill a part are
 * copied as they are. */
void HEFT_SIMD(spread)(const float *from, float *to, int64_t count, int64_t size);

#endif
