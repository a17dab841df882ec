/* Concatenation, for operators that find their parts elsewhere than in their inputs. */
#ifndef HEFT_OPS_MOVEMENT_CONCAT_H
#define HEFT_OPS_MOVEMENT_CONCAT_H

#include "ops/op.h"

/* Sets `result` to the shape of one or more parts joined along `axis`, which is in range. */
heft_status heft_concat_shape(const heft_call *call, const heft_array *const *parts, int64_t count,
                              int axis, heft_array *result);

/* All arrays are dense. */
void heft_concat(heft_share share, const heft_array *const *parts, int64_t count, int axis,
                 const heft_array *result);

#endif
