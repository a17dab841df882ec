/* Folds an array of floats along any of its axes. */
#ifndef HEFT_ENGINES_SIMD_REDUCE_REDUCTION_H
#define HEFT_ENGINES_SIMD_REDUCE_REDUCTION_H

#include "engines/simd/grid.h"
#include "engines/simd/reduce/fold.h"

typedef struct reduction_plan {
    heft_walk kept;   /* over the input (0) and the result (1) */
    heft_walk folded; /* over the input */
    bool along_rows;  /* a vector holds terms of one result, not one term of several */
    int64_t width;    /* the results in a unit of work */
    int64_t terms;    /* of each result */
} reduction_plan;

typedef struct reduction {
    fold_kind kind;
    bool average;
    bool root; /* last of all, takes the square root */
    float *result;
    const float *x;
    const float *centres; /* for FOLD_SQUARES, laid out as the result is; NULL means zero */
} reduction;

/* `x` is not empty. `result` has its rank, and length 1 along `axes`, a set of HEFT_BITs. */
void HEFT_SIMD(plan_reduction)(reduction_plan *plan, const heft_array *result, const heft_array *x,
                               unsigned axes);

void HEFT_SIMD(run_reduction)(const reduction_plan *plan, heft_share share, reduction what);

#endif
