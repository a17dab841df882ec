/* Places blocks in one arena, reusing the memory of those that are finished with. */
#ifndef HEFT_PLAN_MEMORY_FIRST_FIT_H
#define HEFT_PLAN_MEMORY_FIRST_FIT_H

#include <stddef.h>

/* Steps are numbered in some order in which they can run. A block is written by step `first`, and
 * is busy until `last`: the highest-numbered step that does not have to wait for all of the block's
 * readers. When steps run in turn that is simply its last reader; under a partial order it is
 * later, which is all that the planner needs to know of the order. */
typedef struct heft_extent {
    int first;
    int last;
    size_t bytes;
    size_t offset; /* the result */
    int above;     /* the planner's own */
} heft_extent;

/* The extents are in order of `first`. Returns the size of the arena. */
size_t heft_plan_memory(heft_extent *extents, int count);

#endif
