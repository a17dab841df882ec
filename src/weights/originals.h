/* The memory that a model's large constants lie in, and which of it may be freed once kernels have
 * packed it. Constants may be views of one another, so those that overlap count as one original. */
#ifndef HEFT_WEIGHTS_ORIGINALS_H
#define HEFT_WEIGHTS_ORIGINALS_H

#include "graph/array.h"

typedef struct heft_byte_range {
    char *start;
    size_t size;
} heft_byte_range;

/* The bytes that the array's strides reach. */
heft_byte_range heft_bytes_of(const heft_array *array);

bool heft_ranges_overlap(heft_byte_range a, heft_byte_range b);

typedef struct heft_original {
    heft_byte_range range;
    bool needed;                  /* by something other than a packing, so it is never dropped */
    struct heft_dropped *dropped; /* a list of the parts that are; see weights.c */
} heft_original;

/* In order of address, and disjoint. Empty when zeroed. */
typedef struct heft_originals {
    heft_original *items;
    size_t count;
    size_t capacity;
} heft_originals;

/* False if memory runs out. The list must be merged before it is next searched. */
bool heft_originals_add(heft_originals *originals, heft_byte_range range, bool needed);

/* Sorts the list and joins those that overlap. Those may have no dropped parts. */
void heft_originals_merge(heft_originals *originals);

/* The one that holds the range's start, or NULL. */
heft_original *heft_originals_find(const heft_originals *originals, heft_byte_range range);

void heft_originals_release(heft_originals *originals);

/* Whether the array has each byte of its range in just one element. */
bool heft_fills_its_range(const heft_array *array);

/* Gives the range's whole pages back to the system. Its contents are lost. */
void heft_discard_pages(heft_byte_range range);

/* Must come before a discarded range is written or freed. */
void heft_reuse_pages(heft_byte_range range);

#endif
