#include "engines/gpu/elements/copy.h"

/* With a shorter side most of a tile is idle, and the caches serve a direct copy well enough. */
enum {
    SHORTEST_TILED_SIDE = 12
};

heft_status heft_copy_prepare(heft_site *site, heft_weights *weights)
{
    (void)weights;
    HEFT_TRY(heft_gpu_function(site, COPY_SLOT, &heft_gpu_move_source, "copy_grid"));
    return heft_gpu_function(site, TRANSPOSE_SLOT, &heft_gpu_move_source, "transpose_tiles");
}

/* The outer axis along which the source is contiguous, if tiles are worth it; else 0. */
static int find_tiled_axis(const element_grid *grid, int64_t size)
{
    const int64_t *steps = grid->strides[0];
    if (size > (int64_t)sizeof(uint32_t) || grid->dims[0].value < SHORTEST_TILED_SIDE ||
        steps[0] != size || steps[1] == size || steps[1] == 0)
        return 0;
    for (int axis = 1; axis < grid->rank; axis++)
        if (grid->strides[axis][1] == size && grid->dims[axis].value >= SHORTEST_TILED_SIDE)
            return axis;
    return 0;
}

static void add_tiled_axis(element_grid *tiles, const element_grid *grid, int axis, int counter)
{
    int64_t strides[GRID_OPERANDS] = {grid->strides[axis][0] * TRANSPOSE_TILE,
                                      grid->strides[axis][1] * TRANSPOSE_TILE};
    strides[counter] = TRANSPOSE_TILE;
    heft_grid_add_axis(tiles, heft_ceil_div(grid->dims[axis].value, TRANSPOSE_TILE), strides);
}

static void plan_tiles(transpose_params *params, const element_grid *grid, int row_axis)
{
    params->columns = grid->dims[0].value;
    params->rows = grid->dims[row_axis].value;
    params->x_column_step = grid->strides[0][1];
    params->y_row_step = grid->strides[row_axis][0];

    element_grid *tiles = &params->tiles;
    heft_grid_start(tiles);
    add_tiled_axis(tiles, grid, 0, 2);
    add_tiled_axis(tiles, grid, row_axis, 3);
    for (int axis = 1; axis < grid->rank; axis++)
        if (axis != row_axis)
            heft_grid_add_axis(tiles, grid->dims[axis].value, grid->strides[axis]);
    heft_grid_finish(tiles, 1);
}

/* From an unfinished grid of a target and a source, whose elements have this size. */
static void plan_grid(copy_plan *plan, const element_grid *grid, size_t size)
{
    int row_axis = find_tiled_axis(grid, (int64_t)size);
    plan->transposes = row_axis > 0;
    if (plan->transposes) {
        plan->tiled.size = (int32_t)size;
        plan_tiles(&plan->tiled, grid, row_axis);
    } else {
        plan->direct = (copy_params){*grid, (int32_t)size};
        heft_grid_finish(&plan->direct.grid, heft_grid_moving_lanes((int)size));
    }
}

void heft_copy_plan_arrays(copy_plan *plan, const heft_array *to, const heft_array *from)
{
    element_grid grid;
    heft_grid_span(&grid, 2, (const heft_array *[]){to, from});
    plan_grid(plan, &grid, heft_element_size(to));
}

heft_status heft_copy_launch(const heft_site *site, const copy_plan *plan, void *to,
                             const void *from)
{
    heft_launch launch;
    if (plan->transposes)
        launch = heft_grid_launch(site, TRANSPOSE_SLOT, plan->tiled.tiles.pieces * GRID_GROUP,
                                  &plan->tiled, sizeof plan->tiled);
    else
        launch = heft_grid_launch(site, COPY_SLOT, plan->direct.grid.pieces, &plan->direct,
                                  sizeof plan->direct);
    launch.buffers[0] = to;
    launch.buffers[1] = from;
    launch.buffer_count = 2;
    return heft_gpu_launch(site, &launch);
}

heft_status heft_copy_run(const heft_site *site)
{
    return heft_copy_launch(site, site->state, site->call.outputs[0]->data,
                            heft_gpu_input(site, 0));
}
