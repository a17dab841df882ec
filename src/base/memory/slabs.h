/* Long-lived tensor data, laid end to end so that small pieces too are on huge pages. The caller
 * keeps two threads from using one set of slabs at once. */
#ifndef HEFT_BASE_MEMORY_SLABS_H
#define HEFT_BASE_MEMORY_SLABS_H

#include <stddef.h>

#include "base/threads/pool.h"

/* Zeroed, it is ready for use. Once every piece is back or disowned, it holds no memory. */
typedef struct heft_slabs {
    struct heft_slab *current;
    int pieces_in_current;
    size_t bytes_in_use;
} heft_slabs;

typedef struct heft_piece {
    void *data;
    size_t bytes;
    struct heft_slab *slab; /* NULL if it was allocated alone */
} heft_piece;

/* Uninitialised, aligned memory. Its `data` is NULL if there is none. The threads share the work
 * of getting its pages from the system. */
heft_piece heft_slabs_take(heft_slabs *slabs, size_t bytes, heft_share share);

/* If it was the last to be cut, the next piece takes its place. */
void heft_slabs_give_back(heft_slabs *slabs, heft_piece piece);

/* Lets a piece outlive the set. Any thread may then free it. */
void heft_slabs_disown(heft_slabs *slabs, heft_piece piece);
void heft_piece_free(heft_piece piece);

#endif
