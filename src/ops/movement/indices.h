/* Reading the indices of gathers and scatters, on several threads. An index may have any integer
 * type, and may count from the end. One that is out of range is an error. */
#ifndef HEFT_OPS_MOVEMENT_INDICES_H
#define HEFT_OPS_MOVEMENT_INDICES_H

#include "ops/op.h"

/* Makes an index count from the start. False if it is out of range. */
static inline bool heft_resolve_index(int64_t *index, int64_t length)
{
    if (__builtin_expect((uint64_t)*index < (uint64_t)length, true))
        return true;
    if (*index >= 0 || *index < -length)
        return false;
    *index += length;
    return true;
}

/* Reads the indices as `count` points in a grid of `depth` axes, which have those lengths. Gives
 * each point's position in row-major order, in the call's scratch. */
heft_status heft_locate_points(const heft_call *call, const heft_array *indices, int64_t count,
                               int depth, const int64_t *lengths, int64_t **positions);

/* ---- GatherElements and ScatterElements, whose data and indices are inputs 0 and 1 ---- */

/* Checks that the indices fit in the data along every axis but `axis`. */
heft_status heft_check_element_indices(const heft_call *call, int64_t axis);

/* Neighbouring indices. Number i stands for the data at `base + i * step + index * stride`. */
typedef struct heft_index_row {
    const int64_t *indices;
    int64_t first; /* its place among all the indices */
    int64_t count;
    int64_t base;
    int64_t step;
    int64_t stride;
    int64_t length; /* of the indexed axis */
} heft_index_row;

/* False if an index is out of range. */
typedef bool heft_index_row_body(const void *argument, heft_index_row row);

/* Runs the body on all the indices. If it `writes` the data, then indices that may stand for the
 * same element go to one thread, in their order. */
heft_status heft_for_index_rows(const heft_call *call, int64_t axis, bool writes,
                                heft_index_row_body *body, const void *argument);

#endif
