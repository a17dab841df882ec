/* The Reduce operators, as engines see them. */
#ifndef HEFT_OPS_REDUCE_REDUCE_H
#define HEFT_OPS_REDUCE_REDUCE_H

#include "ops/op.h"

/* The reduced axes, by HEFT_BIT, of a call that has passed its shape rule. Reads input 1. */
unsigned heft_reduced_axes(const heft_call *call);

/* A dense array without data, shaped as `x` but with length 1 along `axes`. */
heft_array heft_collapse_axes(const heft_array *x, unsigned axes);

#endif
