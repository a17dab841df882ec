/* What the kernels of this family share on the host. */
#ifndef HEFT_ENGINES_GPU_ELEMENTS_ELEMENTS_H
#define HEFT_ENGINES_GPU_ELEMENTS_ELEMENTS_H

#include "engines/gpu/elements/grid.h"
#include "engines/gpu/gpu.h"

extern const heft_source heft_gpu_formula_source;
extern const heft_source heft_gpu_typed_source;
extern const heft_source heft_gpu_move_source;

extern const heft_kernel heft_gpu_formula;
extern const heft_kernel heft_gpu_batch_norm;
extern const heft_kernel heft_gpu_typed;
extern const heft_kernel heft_gpu_cast;
extern const heft_kernel heft_gpu_generate;
extern const heft_kernel heft_gpu_trilu;
extern const heft_kernel heft_gpu_reorder;
extern const heft_kernel heft_gpu_rearrange;
extern const heft_kernel heft_gpu_concat;
extern const heft_kernel heft_gpu_gather;
extern const heft_kernel heft_gpu_scatter;
extern const heft_kernel heft_gpu_pad;

/* ---- Grids: start one, add its axes from the innermost outwards, and finish it ---- */

grid_divisor heft_grid_divisor(int64_t value);

void heft_grid_start(element_grid *grid);

/* Adds nothing for a length of 1. */
void heft_grid_add_axis(element_grid *grid, int64_t length, const int64_t strides[GRID_OPERANDS]);

/* Starts a grid with the axes of the first array, in its order in memory. The other arrays
 * broadcast to it, or are NULL. */
void heft_grid_span(element_grid *grid, int count, const heft_array *const *arrays);

void heft_grid_finish(element_grid *grid, int lanes);

/* For pieces that are only moved, of elements of this size. */
static inline int heft_grid_moving_lanes(int size)
{
    return size < PIECE_BYTES ? PIECE_BYTES / size : 1;
}

/* A launch of the function in a slot, with a work item for each piece, and no buffers yet. */
heft_launch heft_grid_launch(const heft_site *site, int slot, int64_t pieces, const void *params,
                             size_t params_size);

/* ---- For the fields of kernels ---- */

heft_layout heft_elements_strided(const heft_site *site, int input);
heft_layout heft_elements_like_inputs(const heft_site *site);
double heft_elements_estimate(const heft_site *site);

/* Whether an array is nearer to channels-last than to plain. */
bool heft_elements_has_inner_channels(const heft_array *array);

#endif
