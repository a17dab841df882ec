/* Cuts a few arrays of one shape, with any strides, into two-dimensional patches. */
#ifndef HEFT_ENGINES_SIMD_GRID_H
#define HEFT_ENGINES_SIMD_GRID_H

#include "engines/simd/streaming.h"
#include "graph/walk.h"

enum {
    PATCH_ELEMENTS = 4096 /* the aim; rounding to whole tiles adds to it */
};

/* Where a patch lies in one array. Distances are in bytes. */
typedef struct patch_operand {
    char *data;
    int64_t step;   /* along a line */
    int64_t stride; /* from one line to the next */
} patch_operand;

/* Lines run along the innermost axis of operand 0, the output. Where an input is contiguous along
 * another axis, that one counts the lines, so that a patch can be transposed tile by tile. */
typedef struct patch {
    int64_t lines;
    int64_t length;
    patch_operand operands[HEFT_WALK_ARRAYS];
} patch;

typedef struct grid {
    patch whole; /* the largest, without data */
    int64_t count;
    int64_t across; /* patches in a plane */
    int64_t down;
    int64_t length; /* of a plane's lines */
    int64_t sizes[HEFT_WALK_ARRAYS];
    heft_walk planes; /* its row is the axis that counts the lines */
} grid;

typedef void patch_body(const patch *part, const void *argument, int worker);

/* Array 0 is not empty, and the others broadcast to its shape. No data is read. */
void HEFT_SIMD(plan_grid)(grid *plan, int count, const heft_array *const *arrays);

/* Runs the body on each patch. `data` is where each array starts, and `cost` is that of an element
 * against copying a float. */
void HEFT_SIMD(for_patches)(heft_share share, const grid *plan, void *const *data, int64_t cost,
                            patch_body *body, const void *argument);

/* A walk of the arrays in the memory order of the first, to whose shape the rest broadcast. */
void HEFT_SIMD(walk_in_memory_order)(heft_walk *walk, int count, const heft_array *const *arrays);

#endif
