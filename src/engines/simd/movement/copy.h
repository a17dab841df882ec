/* Copies with any strides and any size of element. The source may be unaligned. */
#ifndef HEFT_ENGINES_SIMD_MOVEMENT_COPY_H
#define HEFT_ENGINES_SIMD_MOVEMENT_COPY_H

#include "engines/simd/grid.h"

void HEFT_SIMD(copy_patch)(patch_operand to, patch_operand from, int64_t lines, int64_t length,
                           int64_t size);

/* The grid is that of the target and the source. */
void HEFT_SIMD(copy_grid)(heft_share share, const grid *plan, void *to, void *from);

#endif
