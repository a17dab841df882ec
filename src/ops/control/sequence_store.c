#include "ops/control/sequence_store.h"

#include <string.h>

#include "base/numbers/arith.h"

enum {
    SHORTEST_GROWING = 8,

    /* Storage is not freed during a run. A sequence that is replaced at each turn, as a queue is,
     * would leave a copy there every time, so each append pays for only this many elements. */
    BUDGET_PER_APPEND = 6
};

static heft_growing_sequence *find(heft_sequence_store *store, const heft_array *sequence)
{
    for (int i = 0; i < store->count; i++)
        if (store->items[i].elements == sequence->data &&
            store->items[i].length == sequence->dims[0])
            return &store->items[i];
    return NULL;
}

heft_array *heft_sequence_extend(heft_sequence_store *store, const heft_array *sequence,
                                 heft_arena *storage)
{
    int64_t length = sequence->dims[0];
    store->budget += BUDGET_PER_APPEND;
    heft_growing_sequence *item = find(store, sequence);
    if (!item || item->capacity == length) {
        int64_t capacity = 2 * length;
        if (length < SHORTEST_GROWING || capacity > store->budget)
            return NULL;
        heft_array *elements = heft_arena_data(storage, (size_t)capacity * sizeof *elements);
        if (!elements)
            return NULL;
        memcpy(elements, sequence->data, (size_t)length * sizeof *elements);
        store->budget -= capacity;
        if (!item) {
            item = &store->items[store->started++ % HEFT_GROWING_SEQUENCES];
            store->count = (int)heft_min(store->started, HEFT_GROWING_SEQUENCES);
        }
        *item = (heft_growing_sequence){elements, length, capacity};
    }
    item->length++;
    return item->elements;
}
