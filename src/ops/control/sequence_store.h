/* Lets a sequence grow at its end without being copied, so that a Loop builds a list in linear
 * time.
 *
 * A sequence's elements are immutable. But if there is room after them that no other sequence has
 * taken, a longer sequence can share them and take it. The store remembers where there is room. It
 * lies in the run's storage, so the store is cleared whenever that is emptied. */
#ifndef HEFT_OPS_CONTROL_SEQUENCE_STORE_H
#define HEFT_OPS_CONTROL_SEQUENCE_STORE_H

#include "graph/array.h"

enum {
    HEFT_GROWING_SEQUENCES = 32
};

typedef struct heft_growing_sequence {
    heft_array *elements;
    int64_t length; /* of the longest sequence that has them */
    int64_t capacity;
} heft_growing_sequence;

typedef struct heft_sequence_store {
    heft_growing_sequence items[HEFT_GROWING_SEQUENCES];
    int count;
    int64_t started; /* how many items have been started; a new one replaces the oldest */
    int64_t budget;  /* the elements that may still be allocated */
} heft_sequence_store;

static inline void heft_sequence_store_clear(heft_sequence_store *store)
{
    store->count = 0;
    store->started = 0;
    store->budget = 0;
}

/* The sequence's elements, with a place for one more after them. NULL if the caller must make a
 * copy of its own. */
heft_array *heft_sequence_extend(heft_sequence_store *store, const heft_array *sequence,
                                 heft_arena *storage);

#endif
