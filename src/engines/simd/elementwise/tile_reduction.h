/* Runs a program whose first output is the terms of a reduction, and folds each tile of them while
 * it is in the cache. Any axes may be reduced, and the inputs may have any strides. */
#ifndef HEFT_ENGINES_SIMD_ELEMENTWISE_TILE_REDUCTION_H
#define HEFT_ENGINES_SIMD_ELEMENTWISE_TILE_REDUCTION_H

#include "engines/simd/elementwise/interpreter.h"

/* A group is the tiles that give one block of results. If there are few, each is cut into parts. */
typedef struct tile_reduction {
    int64_t terms; /* of each result */
    const heft_reduction *how;
    int64_t groups;
    int64_t parts;      /* of a group */
    int64_t part_tiles; /* the most in a part */
    int64_t block;      /* the most results of a group */
} tile_reduction;

/* For a site whose `own` is the program, and whose arrays are in the order of their slots. Returns
 * the bytes of scratch that it needs. */
size_t HEFT_SIMD(plan_tile_reduction)(tile_reduction *plan, tiling *tiles, const heft_site *site,
                                      const heft_array **arrays);

void HEFT_SIMD(run_tile_reduction)(const tile_reduction *plan, const tile_job *job,
                                   heft_share share);

#endif
