/* A dense array as lanes: the runs of elements along one axis, or along several neighbours. */
#ifndef HEFT_OPS_SUPPORT_LANES_H
#define HEFT_OPS_SUPPORT_LANES_H

#include "graph/array.h"

typedef struct heft_lanes {
    int64_t count;
    int64_t length;
    int64_t step; /* between the elements of a lane */
} heft_lanes;

/* The lanes along the axes from `first` up to but not including `end`. */
static inline heft_lanes heft_lanes_along(const heft_array *array, int first, int end)
{
    int64_t step = heft_dims_product(array, end, array->rank);
    return (heft_lanes){heft_dims_product(array, 0, first) * step,
                        heft_dims_product(array, first, end), step};
}

/* The offset of a lane's first element. Lanes are in row-major order of the other axes. */
static inline int64_t heft_lane_start(heft_lanes lanes, int64_t lane)
{
    return lane / lanes.step * lanes.step * lanes.length + lane % lanes.step;
}

#endif
