/* The trait of the Reduce operators and the pools, by which kernels and passes know them. */
#ifndef HEFT_OPS_REDUCE_REDUCE_H
#define HEFT_OPS_REDUCE_REDUCE_H

#include "ops/op.h"
#include "ops/reduce/reduction_kind.h"

/* Which elements go into one result. */
typedef enum heft_reduction_extent {
    HEFT_OVER_AXES,   /* those along the axes in input 1 */
    HEFT_OVER_PLANES, /* those along every axis after the first two, as in a global pool */
    HEFT_OVER_WINDOWS /* see nn/pooling.h */
} heft_reduction_extent;

struct heft_reduction {
    heft_join_kind join;
    heft_term_kind term;
    heft_result_kind result;
    heft_reduction_extent extent;
};

/* Whether the operator reduces whole axes, with no setting of its own but which. */
static inline bool heft_reduces_axes(const heft_op *op)
{
    const heft_reduction *how = op->reduction;
    return how && how->extent != HEFT_OVER_WINDOWS && how->term != HEFT_TERM_POWER;
}

/* Whether it gives the largest or the mean of each window. */
static inline bool heft_pools_windows(const heft_op *op)
{
    const heft_reduction *how = op->reduction;
    return how && how->extent == HEFT_OVER_WINDOWS && how->term == HEFT_TERM_VALUE;
}

/* Whether elements of this type are reduced in integers. */
bool heft_reduces_exactly(const heft_reduction *how, heft_type type);

/* Those axes, by HEFT_BIT, for a call that has passed its shape rule. May read input 1. */
unsigned heft_reduced_axes(const heft_call *call);

/* A dense array without data, shaped as `x` but with length 1 along `axes`. */
heft_array heft_collapse_axes(const heft_array *x, unsigned axes);

/* A reduction's output with the axes that it has dropped put back. */
static inline heft_array heft_with_all_axes(const heft_array *y, int rank, unsigned axes)
{
    heft_array result = *y;
    result.rank = rank;
    for (int axis = 0, own = 0; y->rank != rank && axis < rank; axis++) {
        bool dropped = heft_has_bit(axes, axis);
        result.dims[axis] = dropped ? 1 : y->dims[own];
        result.strides[axis] = dropped ? 0 : y->strides[own++];
    }
    return result;
}

#endif
