/* One column's value, for a sample or for a batch. */
#ifndef HEFT_PIPELINE_STREAM_CELL_H
#define HEFT_PIPELINE_STREAM_CELL_H

#include "graph/array.h"

/* A zeroed one is empty. */
typedef struct heft_cell {
    heft_array array; /* dense; its data, strings included, is one block that the cell owns */

    /* What earlier steps have made of a picture. */
    bool channels_first;
    bool has_own_range; /* if not, black is 0, and white is 255 for bytes and otherwise 1 */
    float black;
    float white;

    int tail_done; /* how many of the column's movable steps it has been through; see offload.h */
} heft_cell;

void heft_cell_release(heft_cell *cell);

/* These leave the rest of the cell as it is. `array` is dense, and its data is from heft_alloc. */
void heft_cell_take(heft_cell *cell, const heft_array *array);
heft_status heft_cell_copy(heft_cell *cell, const heft_array *from, heft_error *error);

/* Makes the array dense, and gives it uninitialised data for heft_cell_take. */
heft_status heft_cell_allocate(heft_array *array, heft_error *error);

/* Gives an array of any real type float32 elements. */
heft_status heft_cell_make_float(heft_cell *cell, heft_error *error);

/* Fixes the range that its type implies, before the type changes. */
void heft_cell_note_range(heft_cell *cell);

/* The view of one row of the first axis. */
heft_array heft_array_row(const heft_array *array, int64_t index);

/* Stacks cells along a new first axis. `pad` may be NULL. */
heft_status heft_cell_stack(heft_cell *stacked, const heft_cell *const *cells, int count,
                            const double *pad, heft_error *error);

#endif
