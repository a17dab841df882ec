/* Indexing that several operators share. */
#ifndef HEFT_OPS_MOVEMENT_GATHER_H
#define HEFT_OPS_MOVEMENT_GATHER_H

#include "graph/walk.h"
#include "ops/op.h"

/* Copies the slices of `x` at `indices` along an axis. The result is dense, and not empty. */
heft_status heft_gather(const heft_call *call, const heft_array *x, const heft_array *indices,
                        int axis, void *result);

/* Checks that the indices, input 1, fit in the data, input 0, along every axis but `axis`. */
heft_status heft_check_element_indices(const heft_call *call, int64_t axis);

/* A walk over the indices (array 0) and over the data at position 0 of the indexed axis (1). */
typedef struct heft_element_walk {
    heft_walk walk;
    int64_t length; /* of the indexed axis */
    int64_t stride;
} heft_element_walk;

void heft_element_walk_start(heft_element_walk *elements, const heft_call *call, int64_t axis);

#endif
