/* Tile, DepthToSpace and SpaceToDepth, which are copies once their axes are split. */
#include <string.h>

#include "engines/gpu/elements/copy.h"

static bool is_tile(const heft_site *site)
{
    return heft_node_is(site->call.node, "Tile");
}

static const char *rejects(const heft_site *site)
{
    const heft_array *x = site->call.inputs[0];
    const heft_array *y = site->call.outputs[0];
    int split_rank = 0;
    for (int axis = 0; axis < x->rank; axis++)
        split_rank += (x->dims[axis] > 1) + (y->dims[axis] > x->dims[axis]);
    return split_rank > GRID_RANK ? "it repeats too many axes" : NULL;
}

static void plan_tile(copy_plan *plan, const heft_array *y, const heft_array *x)
{
    int64_t size = (int64_t)heft_element_size(y);
    element_grid grid;
    heft_grid_start(&grid);
    for (int axis = x->rank - 1; axis >= 0; axis--) {
        int64_t length = x->dims[axis];
        int64_t within[GRID_OPERANDS] = {y->strides[axis] * size, x->strides[axis] * size};
        int64_t between[GRID_OPERANDS] = {within[0] * length};
        heft_grid_add_axis(&grid, length, within);
        heft_grid_add_axis(&grid, y->dims[axis] / length, between);
    }
    heft_copy_plan_grid(plan, &grid, (size_t)size);
}

/* Shows both forms as [batch, channel, row, row in block, column, column in block]. */
static void split_blocks(const heft_node *node, heft_array *depth, heft_array *space)
{
    int64_t side = heft_attr_int(node, "blocksize", 1);
    int64_t channels = space->dims[1];
    const int64_t dims[] = {depth->dims[0], channels, depth->dims[2], side, depth->dims[3], side};

    const int64_t *s = space->strides;
    const int64_t in_space[] = {s[0], s[1], s[2] * side, s[2], s[3] * side, s[3]};
    const int64_t *d = depth->strides;
    bool channel_first = strcmp(heft_attr_string(node, "mode", "DCR"), "CRD") == 0;
    int64_t channel = channel_first ? d[1] * side * side : d[1];
    int64_t cell = channel_first ? d[1] : d[1] * channels;
    const int64_t in_depth[] = {d[0], channel, d[2], cell * side, d[3], cell};

    heft_set_shape(space, HEFT_COUNT(dims), dims);
    heft_set_shape(depth, HEFT_COUNT(dims), dims);
    memcpy(space->strides, in_space, sizeof in_space);
    memcpy(depth->strides, in_depth, sizeof in_depth);
}

static heft_layout output_layout(const heft_site *site)
{
    bool channels_last = !is_tile(site) && heft_elements_has_inner_channels(site->call.inputs[0]);
    return channels_last ? HEFT_CHANNELS_LAST : HEFT_PLAIN;
}

static heft_status bind(heft_site *site)
{
    const heft_node *node = site->call.node;
    heft_array x = *site->call.inputs[0];
    heft_array y = *site->call.outputs[0];
    if (is_tile(site)) {
        plan_tile(site->state, &y, &x);
        return HEFT_OK;
    }
    if (heft_node_is(node, "DepthToSpace"))
        split_blocks(node, &x, &y);
    else
        split_blocks(node, &y, &x);
    heft_copy_plan_arrays(site->state, &y, &x);
    return HEFT_OK;
}

const heft_kernel heft_gpu_rearrange = {
    .engine = "gpu",
    .name = "rearrange",
    .version = 1,
    .signatures = HEFT_SIGNATURES(
        {HEFT_OPS("Tile", "DepthToSpace", "SpaceToDepth"), .input = HEFT_DEVICE_TYPES}),
    .rejects = rejects,
    .input_layout = heft_elements_strided,
    .output_layout = output_layout,
    .estimate = heft_elements_estimate,
    .prepare = heft_copy_prepare,
    .state_size = sizeof(copy_plan),
    .bind = bind,
    .run = heft_copy_run,
};
