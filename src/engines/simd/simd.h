/* What every kernel source of this engine includes. */
#ifndef HEFT_ENGINES_SIMD_SIMD_H
#define HEFT_ENGINES_SIMD_SIMD_H

#include "engines/kernel.h"
#include "engines/simd/vec/vec.h"

#define KERNEL(name) extern const heft_kernel HEFT_SIMD(name);
#include "engines/simd/kernels.def"
#undef KERNEL

#endif
