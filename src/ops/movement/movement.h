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

/* Reads an index, which may count from the end, and gives it counted from the start. */
static inline heft_status heft_read_index(const heft_call *call, const heft_array *indices,
                                          int64_t at, int64_t length, int64_t *result)
{
    int64_t index = heft_get_int(indices, at);
    *result = index < 0 ? index + length : index;
    return *result >= 0 && *result < length ? HEFT_OK : heft_reject_index(call, index, length);
}

/* Reads `depth` coordinates, starting at `at`, as an offset into the axes of `data`
 * from `first_axis` on. */
heft_status heft_read_coordinates(const heft_call *call, const heft_array *indices, int64_t at,
                                  const heft_array *data, int first_axis, int depth,
                                  int64_t *offset);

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
    else if (size > 0)
        memcpy(to, from, size);
}

/* Writes `count` copies of a pattern, which may be the first of them. */
void heft_repeat_bytes(void *to, int64_t count, const void *pattern, size_t size);

/* Zero, false or the empty string. */
const void *heft_zero_element(heft_type type);

#endif
