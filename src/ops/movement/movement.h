/* Helpers for the operators that move elements without looking at them. */
#ifndef HEFT_OPS_MOVEMENT_MOVEMENT_H
#define HEFT_OPS_MOVEMENT_MOVEMENT_H

#include <string.h>

#include "ops/op.h"

/* Inputs are numbered by HEFT_BIT. Those in `integers` must be integers, and those in `reals`
 * real numbers. For operators whose other inputs may have any type. */
heft_status heft_expect_numbers(const heft_node *node, unsigned integers, unsigned reals,
                                heft_error *error);

/* `types` for operators whose input 1 holds indices. */
heft_status heft_types_indexed(const heft_node *node, heft_error *error);

/* `parse` for operators whose parameters are one int64_t: the attribute `axis`, by default 0. */
heft_status heft_parse_plain_axis(const heft_node *node, void *params, heft_error *error);

static inline int64_t heft_plain_axis(const heft_call *call)
{
    return *(const int64_t *)call->params;
}

/* Reads a shape from an input, without checking its dimensions. */
heft_status heft_shape_from_input(const heft_call *call, int input, heft_array *shape);

heft_status heft_reject_index(const heft_call *call, int64_t index, int64_t length);

/* Extends a shape with the axes of `from` from `first` up to but not including `end`. */
heft_status heft_append_dims(const heft_call *call, heft_array *shape, const heft_array *from,
                             int first, int end);

/* A memcpy that makes no call for one element of a common size, and accepts an empty array's NULL.
 */
static inline void heft_move_bytes(void *to, const void *from, size_t size)
{
    if (size == 4)
        memcpy(to, from, 4);
    else if (size == 8)
        memcpy(to, from, 8);
    else if (size == 2)
        memcpy(to, from, 2);
    else if (size == 1)
        memcpy(to, from, 1);
    else if (size > 0)
        memcpy(to, from, size);
}

/* What moving so many bytes costs, for heft_parallel_ranges. */
static inline int64_t heft_moving_cost(size_t bytes)
{
    return (int64_t)(bytes / sizeof(float)) + 1;
}

/* A memcpy on several threads. It does nothing if the two are the same. */
void heft_copy_bytes(heft_share share, void *to, const void *from, size_t size);

/* Sets every element of a dense array, on several threads. */
void heft_fill(heft_share share, const heft_array *array, const void *element);

/* Writes `count` copies of a pattern, which may be the first of them. */
void heft_repeat_bytes(void *to, int64_t count, const void *pattern, size_t size);

/* Zero, false or the empty string. */
const void *heft_zero_element(heft_type type);

#endif
