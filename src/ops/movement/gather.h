/* Gather, for operators that find their indices elsewhere than in their inputs. */
#ifndef HEFT_OPS_MOVEMENT_GATHER_H
#define HEFT_OPS_MOVEMENT_GATHER_H

#include "ops/op.h"

/* Copies the slices of `x` at `indices` along an axis. The result is dense, and not empty. */
heft_status heft_gather(const heft_call *call, const heft_array *x, const heft_array *indices,
                        int axis, void *result);

#endif
