/* Pad in every mode, which keeps channels last. */
#include "engines/gpu/elements/elements.h"
#include "engines/gpu/elements/move_params.h"

enum {
    PAD_X,
    PAD_AMOUNTS,
    PAD_VALUE,
    PAD_AXES
};

static heft_layout output_layout(const heft_site *site)
{
    const heft_array *x = site->call.inputs[PAD_X];
    return heft_elements_has_inner_channels(x) ? HEFT_CHANNELS_LAST : HEFT_PLAIN;
}

static heft_status prepare(heft_site *site, heft_weights *weights)
{
    (void)weights;
    return heft_gpu_function(site, 0, &heft_gpu_move_source, "pad_axes");
}

static heft_status read_amounts_before(const heft_call *call, int64_t *before)
{
    int rank = call->inputs[PAD_X]->rank;
    const heft_array *axes = heft_optional_input(call, PAD_AXES);
    int64_t count = axes ? heft_array_count(axes) : rank;
    for (int64_t i = 0; i < count; i++) {
        int axis;
        HEFT_TRY(heft_check_axis(call, axes ? heft_get_int(axes, i) : i, rank, &axis));
        before[axis] = heft_get_int(call->inputs[PAD_AMOUNTS], i);
    }
    return HEFT_OK;
}

static bool has_border(const padded_axis *axis)
{
    return axis->kept < axis->length.value;
}

/* An axis with no border merges into an inner one like it, if the input's strides allow. */
static void add_axis(pad_params *params, padded_axis axis)
{
    if (axis.from == 0 && axis.length.value == 1 && axis.kept == 1)
        return;
    padded_axis *inner = params->rank > 0 ? &params->axes[params->rank - 1] : NULL;
    if (inner && !has_border(inner) && !has_border(&axis) && axis.from == 0 &&
        axis.x_stride == inner->x_stride * inner->kept) {
        inner->kept *= axis.kept;
        inner->length.value = inner->kept;
    } else {
        params->axes[params->rank++] = axis;
    }
}

static void cut_into_pieces(pad_params *params)
{
    padded_axis *row = &params->axes[0];
    if (params->rank == 0)
        params->axes[params->rank++] = (padded_axis){.length.value = 1, .kept = 1};
    params->lanes = has_border(row) ? 1 : heft_grid_moving_lanes(params->size);
    params->row_length = row->length.value;
    row->length.value = heft_ceil_div(params->row_length, params->lanes);
    params->pieces = 1;
    for (int i = 0; i < params->rank; i++) {
        params->axes[i].length = heft_grid_divisor(params->axes[i].length.value);
        params->pieces *= params->axes[i].length.value;
    }
}

static heft_status bind(heft_site *site)
{
    static const char *const modes[] = {[BORDER_CONSTANT] = "constant",
                                        [BORDER_REFLECT] = "reflect",
                                        [BORDER_EDGE] = "edge",
                                        [BORDER_WRAP] = "wrap",
                                        NULL};
    const heft_call *call = &site->call;
    const heft_array *x = call->inputs[PAD_X];
    const heft_array *y = call->outputs[0];
    pad_params *params = site->state;
    *params = (pad_params){.size = (int32_t)heft_element_size(y),
                           .has_value = heft_optional_input(call, PAD_VALUE) != NULL};
    HEFT_TRY(heft_attr_choice(call->node, "mode", modes, &params->border, call->error));
    int64_t before[HEFT_MAX_RANK] = {0};
    HEFT_TRY(read_amounts_before(call, before));

    int order[HEFT_MAX_RANK] = {0};
    heft_axis_order(y, order);
    for (int place = y->rank - 1; place >= 0; place--) {
        int i = order[place];
        padded_axis axis = {.length.value = y->dims[i],
                            .x_stride = x->strides[i] * params->size,
                            .y_stride = y->strides[i] * params->size,
                            .from = heft_clamp(-before[i], 0, x->dims[i]),
                            .to = heft_clamp(before[i], 0, y->dims[i])};
        axis.kept = heft_min(x->dims[i] - axis.from, y->dims[i] - axis.to);
        add_axis(params, axis);
    }
    cut_into_pieces(params);
    return HEFT_OK;
}

static heft_status run(const heft_site *site)
{
    const pad_params *params = site->state;
    heft_launch launch = heft_grid_launch(site, 0, params->pieces, params, sizeof *params);
    launch.buffers[0] = site->call.outputs[0]->data;
    launch.buffers[1] = heft_gpu_input(site, PAD_X);
    launch.buffers[2] = params->has_value ? heft_gpu_input(site, PAD_VALUE) : NULL;
    launch.buffer_count = 3;
    return heft_gpu_launch(site, &launch);
}

const heft_kernel heft_gpu_pad = {
    .engine = "gpu",
    .name = "pad",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("Pad"), .input = HEFT_WORD_TYPES}),
    .input_layout = heft_elements_strided,
    .output_layout = output_layout,
    .estimate = heft_elements_estimate,
    .prepare = prepare,
    .state_size = sizeof(pad_params),
    .bind = bind,
    .run = run,
};
