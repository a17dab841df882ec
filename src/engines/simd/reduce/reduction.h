/* Folds an array along any of its axes.
 *
 * A unit of work is a strip of neighbouring results. Where each has many terms, those are cut into
 * parts, whose totals a second loop joins. That shares even one result among the threads, and keeps
 * long sums accurate. The cuts depend only on the shape. */
#ifndef HEFT_ENGINES_SIMD_REDUCE_REDUCTION_H
#define HEFT_ENGINES_SIMD_REDUCE_REDUCTION_H

#include "engines/simd/reduce/typed/loops.h"

typedef struct reduction_plan {
    heft_type type;       /* of the input */
    heft_type total_type; /* in which it is folded: the same, or a wider one */
    heft_walk kept;       /* over the input (0) and the result (1) */
    heft_walk folded;     /* over the input */
    bool along_lines;     /* a vector holds terms of one result, not one term of several */
    int64_t width;        /* the results in a strip */
    int64_t strips;       /* in a row of `kept` */
    int64_t terms;        /* of each result */
    int64_t part_terms;
    int64_t parts;
    size_t scratch_bytes;
} reduction_plan;

typedef struct reduction {
    fold_kind kind;
    heft_result_kind finish;
    heft_type result_type;
    void *result;
    const void *x;
    const void *centres; /* in the totals' type, laid out as the result is; NULL means zero */
    void *scratch;
} reduction;

/* `x` is not empty. `result` has its rank, and length 1 along `axes`, a set of HEFT_BITs. */
void HEFT_SIMD(plan_reduction)(reduction_plan *plan, const heft_array *result, const heft_array *x,
                               unsigned axes, heft_type total_type);

void HEFT_SIMD(run_reduction)(const reduction_plan *plan, heft_share share, reduction what);

#endif
