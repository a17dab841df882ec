/* Finding the elements that are not zero, on several threads. They are counted first, so that the
 * caller can make room for their coordinates. */
#ifndef HEFT_OPS_MOVEMENT_NONZERO_H
#define HEFT_OPS_MOVEMENT_NONZERO_H

#include "ops/op.h"

typedef struct heft_nonzeros {
    int64_t count;

    const heft_array *x;
    uint64_t value_bits; /* an element is zero if these are; 0 if its type is not that simple */
    int64_t block_count;
    int64_t *before; /* for each block and the end: how many the earlier blocks have */
    int64_t *coordinates;
} heft_nonzeros;

heft_status heft_count_nonzeros(const heft_call *call, const heft_array *x, heft_nonzeros *found);

/* Writes a row of `count` coordinates for each axis. */
void heft_list_nonzeros(heft_share share, heft_nonzeros *found, int64_t *coordinates);

#endif
