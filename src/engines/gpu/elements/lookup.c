/* The three Gathers and ScatterND. Each moves elements between a list and the places in a table
 * that the indices name. */
#include <string.h>

#include "engines/gpu/elements/copy.h"
#include "ops/movement/movement.h"

enum {
    LOOKUP_SLOT = SLOT_AFTER_COPY
};

static const char index_fault[] = "an index is out of range for the axis that it selects from";

/* The table and the indices as views of the list's shape, which repeat along the other's axes. */
typedef struct lookup_views {
    heft_array table;
    heft_array indices;
} lookup_views;

static lookup_views repeating_views(const heft_array *list, const heft_array *indices)
{
    lookup_views views = {{.type = list->type}, {.type = indices->type}};
    heft_set_shape(&views.table, list->rank, list->dims);
    heft_set_shape(&views.indices, list->rank, list->dims);
    return views;
}

static void take_strides(heft_array *view, int at, const heft_array *array, int first, int end)
{
    for (int axis = first; axis < end; axis++)
        view->strides[at++] = array->strides[axis];
}

/* For indices into `depth` axes of the table, from `first` on. */
static void plan_lookup(lookup_params *params, const heft_array *list, const lookup_views *views,
                        const heft_array *table, int first, int depth)
{
    params->depth = depth;
    params->size = (int32_t)heft_element_size(list);
    params->index_size = (int32_t)heft_element_size(&views->indices);
    for (int i = 0; i < depth; i++) {
        params->lengths[i] = table->dims[first + i];
        params->strides[i] = table->strides[first + i] * params->size;
    }
    element_grid *grid = &params->grid;
    heft_grid_span(grid, 3, (const heft_array *[]){list, &views->table, &views->indices});
    bool row_shares_index = grid->strides[0][2] == 0;
    heft_grid_finish(grid, row_shares_index ? heft_grid_moving_lanes(params->size) : 1);
}

/* For indices whose last axis holds coordinates. */
static void plan_by_coordinates(lookup_params *params, const heft_array *list,
                                const heft_array *table, const heft_array *indices, int batch_rank)
{
    int last = indices->rank - 1;
    int depth = (int)indices->dims[last];
    lookup_views views = repeating_views(list, indices);
    take_strides(&views.indices, 0, indices, 0, last);
    take_strides(&views.table, 0, table, 0, batch_rank);
    take_strides(&views.table, last, table, batch_rank + depth, table->rank);
    plan_lookup(params, list, &views, table, batch_rank, depth);
    params->coordinate_step = indices->strides[last] * params->index_size;
}

static heft_status launch_lookup(const heft_site *site, const lookup_params *planned,
                                 const void *list, const void *table)
{
    lookup_params params = *planned;
    params.fault_code = site->fault_code;
    heft_launch launch =
        heft_grid_launch(site, LOOKUP_SLOT, params.grid.pieces, &params, sizeof params);
    launch.buffers[0] = list;
    launch.buffers[1] = table;
    launch.buffers[2] = heft_gpu_input(site, 1);
    launch.buffers[3] = site->fault;
    launch.buffer_count = 4;
    return heft_gpu_launch(site, &launch);
}

static heft_status prepare_lookup(heft_site *site, heft_weights *weights)
{
    (void)weights;
    return heft_gpu_function(site, LOOKUP_SLOT, &heft_gpu_move_source, "look_up");
}

/* ---- Gathering ---- */

/* It reads only as much of the table as it writes. */
static double estimate_gather(const heft_site *site)
{
    heft_site touched = *site;
    touched.call.inputs = (const heft_array *[]){site->call.outputs[0], site->call.inputs[1]};
    touched.call.input_count = 2;
    return heft_elements_estimate(&touched);
}

static heft_status bind_gather(heft_site *site)
{
    const heft_call *call = &site->call;
    const heft_array *x = call->inputs[0];
    const heft_array *indices = call->inputs[1];
    const heft_array *y = call->outputs[0];
    lookup_params *params = site->state;
    *params = (lookup_params){0};
    if (heft_node_is(call->node, "GatherND")) {
        plan_by_coordinates(params, y, x, indices, (int)heft_attr_int(call->node, "batch_dims", 0));
        return HEFT_OK;
    }

    int axis;
    HEFT_TRY(heft_check_axis(call, heft_plain_axis(call), x->rank, &axis));
    bool by_element = heft_node_is(call->node, "GatherElements");
    lookup_views views = repeating_views(y, indices);
    take_strides(&views.indices, by_element ? 0 : axis, indices, 0, indices->rank);
    take_strides(&views.table, 0, x, 0, axis);
    take_strides(&views.table, axis + (by_element ? 1 : indices->rank), x, axis + 1, x->rank);
    plan_lookup(params, y, &views, x, axis, 1);
    return HEFT_OK;
}

static heft_status run_gather(const heft_site *site)
{
    return launch_lookup(site, site->state, site->call.outputs[0]->data, heft_gpu_input(site, 0));
}

const heft_kernel heft_gpu_gather = {
    .engine = "gpu",
    .name = "gather",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("Gather", "GatherElements", "GatherND"),
                                   .input = HEFT_DEVICE_TYPES, .second = HEFT_I32 | HEFT_I64}),
    .input_layout = heft_elements_strided,
    .estimate = estimate_gather,
    .prepare = prepare_lookup,
    .state_size = sizeof(lookup_params),
    .bind = bind_gather,
    .run = run_gather,
    .fault = index_fault,
};

/* ---- Scattering ---- */

typedef struct scatter_state {
    copy_plan copy;
    lookup_params updates; /* with no pieces if there are none */
} scatter_state;

/* An element of a constant, which may be strided and unaligned, by its row-major index. */
static int64_t constant_coordinate(const heft_array *indices, int64_t index)
{
    int64_t offset = 0;
    for (int axis = indices->rank - 1; axis >= 0; axis--) {
        offset += index % indices->dims[axis] * indices->strides[axis];
        index /= indices->dims[axis];
    }
    int64_t coordinate;
    memcpy(&coordinate, heft_array_at(indices, offset), sizeof coordinate);
    return coordinate;
}

/* Whether each index names a later place than the one before, as in an assignment to a slice. */
static bool indices_ascend(const heft_array *indices, const heft_array *table)
{
    int64_t depth = indices->dims[indices->rank - 1];
    int64_t count = heft_dims_product(indices, 0, indices->rank - 1);
    int64_t previous = -1;
    for (int64_t i = 0; i < count; i++) {
        int64_t place = 0;
        for (int axis = 0; axis < depth; axis++) {
            int64_t coordinate = constant_coordinate(indices, i * depth + axis);
            if (coordinate < 0 || coordinate >= table->dims[axis])
                return false;
            place = place * table->dims[axis] + coordinate;
        }
        if (place <= previous)
            return false;
        previous = place;
    }
    return true;
}

/* Two updates of one place would race, and a plan must give the same bits in every run. */
static const char *rejects_scatter(const heft_site *site)
{
    const heft_array *indices = heft_constant_input(site, 1);
    if (strcmp(heft_attr_string(site->call.node, "reduction", "none"), "none") != 0)
        return "it has a reduction";
    if (!indices || !indices_ascend(indices, site->call.inputs[0]))
        return "the indices are not a constant that ascends, so they might repeat";
    return NULL;
}

static heft_status prepare_scatter(heft_site *site, heft_weights *weights)
{
    HEFT_TRY(heft_copy_prepare(site, weights));
    return prepare_lookup(site, weights);
}

static heft_status bind_scatter(heft_site *site)
{
    const heft_array *const *inputs = site->call.inputs;
    const heft_array *y = site->call.outputs[0];
    scatter_state *state = site->state;
    heft_copy_plan_arrays(&state->copy, y, inputs[0]);
    state->updates = (lookup_params){.writes_table = true};
    if (heft_array_count(inputs[2]) > 0)
        plan_by_coordinates(&state->updates, inputs[2], y, inputs[1], 0);
    return HEFT_OK;
}

static heft_status run_scatter(const heft_site *site)
{
    const scatter_state *state = site->state;
    void *y = site->call.outputs[0]->data;
    if (y != site->call.inputs[0]->data)
        HEFT_TRY(heft_copy_launch(site, &state->copy, y, heft_gpu_input(site, 0)));
    if (state->updates.grid.pieces == 0)
        return HEFT_OK;
    return launch_lookup(site, &state->updates, heft_gpu_input(site, 2), y);
}

const heft_kernel heft_gpu_scatter = {
    .engine = "gpu",
    .name = "scatter",
    .version = 1,
    .signatures =
        HEFT_SIGNATURES({HEFT_OPS("ScatterND"), .input = HEFT_DEVICE_TYPES, .second = HEFT_I64}),
    .works_in_place = true,
    .rejects = rejects_scatter,
    .input_layout = heft_elements_strided,
    .estimate = heft_elements_estimate,
    .prepare = prepare_scatter,
    .state_size = sizeof(scatter_state),
    .bind = bind_scatter,
    .run = run_scatter,
    .fault = index_fault,
};
