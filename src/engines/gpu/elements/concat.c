/* Concat of inputs with any strides, into the layout that most of them have. Those that have it
 * share launches. There may be any number, so their parameters cannot wait in a state. */
#include "engines/gpu/elements/copy.h"
#include "ops/movement/movement.h"

enum {
    JOIN_SLOT = SLOT_AFTER_COPY
};

/* The inputs that wait for a launch. */
typedef struct join_batch {
    join_params params;
    const void *inputs[JOIN_PARTS];
    int count;
} join_batch;

static heft_layout output_layout(const heft_site *site)
{
    int64_t balance = 0;
    for (int i = 0; i < site->call.input_count; i++) {
        const heft_array *x = site->call.inputs[i];
        if (heft_elements_has_inner_channels(x))
            balance += heft_array_count(x);
        else if (!heft_has_layout(x, HEFT_CHANNELS_LAST))
            balance -= heft_array_count(x);
    }
    return balance > 0 ? HEFT_CHANNELS_LAST : HEFT_PLAIN;
}

static heft_status prepare(heft_site *site, heft_weights *weights)
{
    HEFT_TRY(heft_copy_prepare(site, weights));
    return heft_gpu_function(site, JOIN_SLOT, &heft_gpu_move_source, "join_rows");
}

static heft_status launch_batch(const heft_site *site, join_batch *batch)
{
    const join_params *params = &batch->params;
    int64_t widest = 0;
    for (int i = 0; i < batch->count; i++)
        widest = heft_max(widest, params->parts[i].row_pieces.value);
    heft_launch launch =
        heft_grid_launch(site, JOIN_SLOT, params->rows * widest, params, sizeof *params);
    launch.groups[1] = batch->count;
    launch.buffers[0] = site->call.outputs[0]->data;
    for (int i = 0; i < batch->count; i++)
        launch.buffers[1 + i] = batch->inputs[i];
    launch.buffer_count = 1 + JOIN_PARTS;
    batch->count = 0;
    return heft_gpu_launch(site, &launch);
}

/* Whether an input, given with its place in the output, is just its runs one after another. */
static bool is_in_output_order(const heft_array *x, const heft_array *place)
{
    int order[HEFT_MAX_RANK] = {0};
    heft_axis_order(place, order);
    heft_array in_memory = heft_permuted(x, order);
    return heft_is_dense(&in_memory);
}

static heft_status add_input(const heft_site *site, join_batch *batch, const heft_array *x,
                             int64_t start)
{
    heft_array place = *site->call.outputs[0];
    heft_set_shape(&place, x->rank, x->dims);
    if (!is_in_output_order(x, &place)) {
        copy_plan plan;
        heft_copy_plan_arrays(&plan, &place, x);
        return heft_copy_launch(site, &plan, heft_array_at(&place, start), x->data);
    }
    join_params *params = &batch->params;
    int64_t length = heft_array_count(x) / params->rows;
    grid_divisor pieces = heft_grid_divisor(heft_ceil_div(length, params->lanes));
    params->parts[batch->count] = (join_part){pieces, length, start};
    batch->inputs[batch->count++] = x->data;
    return batch->count == JOIN_PARTS ? launch_batch(site, batch) : HEFT_OK;
}

static heft_status run(const heft_site *site)
{
    const heft_call *call = &site->call;
    const heft_array *y = call->outputs[0];
    int axis;
    HEFT_TRY(heft_check_axis(call, heft_plain_axis(call), y->rank, &axis));
    join_batch batch = {0};
    batch.params.row_length = y->strides[axis] * y->dims[axis];
    batch.params.rows = heft_array_count(y) / batch.params.row_length;
    batch.params.size = (int32_t)heft_element_size(y);
    batch.params.lanes = heft_grid_moving_lanes(batch.params.size);

    int64_t start = 0;
    for (int i = 0; i < call->input_count; i++) {
        const heft_array *x = call->inputs[i];
        if (x->dims[axis] > 0)
            HEFT_TRY(add_input(site, &batch, x, start));
        start += x->dims[axis] * y->strides[axis];
    }
    return batch.count > 0 ? launch_batch(site, &batch) : HEFT_OK;
}

const heft_kernel heft_gpu_concat = {
    .engine = "gpu",
    .name = "concat",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("Concat"), .input = HEFT_DEVICE_TYPES}),
    .input_layout = heft_elements_strided,
    .output_layout = output_layout,
    .estimate = heft_elements_estimate,
    .prepare = prepare,
    .run = run,
};
