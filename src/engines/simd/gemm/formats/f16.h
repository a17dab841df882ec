/* Whether float32 weights can be kept in 16 bits. */
#ifndef HEFT_ENGINES_SIMD_GEMM_FORMATS_F16_H
#define HEFT_ENGINES_SIMD_GEMM_FORMATS_F16_H

#include "engines/simd/vec/vec.h"

enum {
    FITS_F16 = 1,
    FITS_BF16 = 2
};

/* The types that hold all of these numbers bit for bit. They are whole vectors. */
unsigned HEFT_SIMD(fitting_halves)(const float *numbers, int64_t count);

#endif
