/* Places blocks in one arena, reusing the memory of those that are finished with. */
#ifndef HEFT_PLAN_MEMORY_FIRST_FIT_H
#define HEFT_PLAN_MEMORY_FIRST_FIT_H

#include <stddef.h>

/* Steps run in turn. A block is written by step `first`, and is busy until its last reader, `last`.
 */
typedef struct heft_extent {
    int first;
    int last;
    size_t bytes;
    size_t offset; /* the result */
    int above;     /* private: the next busy block, in order of address */
} heft_extent;

/* The extents are in order of `first`. Returns the size of the arena. */
size_t heft_plan_memory(heft_extent *extents, int count);

#endif
