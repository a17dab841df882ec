/* How a scatter's updates, input 2, are combined with the elements of its output. */
#ifndef HEFT_OPS_MOVEMENT_UPDATE_H
#define HEFT_OPS_MOVEMENT_UPDATE_H

#include "ops/op.h"

typedef enum heft_update_kind {
    HEFT_UPDATE_REPLACE,
    HEFT_UPDATE_ADD,
    HEFT_UPDATE_MULTIPLY,
    HEFT_UPDATE_MAXIMUM,
    HEFT_UPDATE_MINIMUM,
    HEFT_UPDATE_MEAN,
} heft_update_kind;

typedef struct heft_updater {
    heft_update_kind kind;
    const heft_array *y;
    const heft_array *updates;
    struct heft_mean *means; /* one for each element, if a mean is taken */
} heft_updater;

/* Copies the data to the output, unless it is there already. */
heft_status heft_updater_start(heft_updater *self, const heft_call *call, heft_update_kind kind);

/* These apply `count` updates in order, starting at `from`: to the elements that start at `to`, or
 * to those that are listed. Threads may update different elements at once. */
void heft_update_run(const heft_updater *self, int64_t to, int64_t from, int64_t count);
void heft_update_places(const heft_updater *self, const int64_t *places, int64_t from,
                        int64_t count);

#endif
