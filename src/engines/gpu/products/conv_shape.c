#include "engines/gpu/products/conv_shape.h"

#include <math.h>

#include "engines/gpu/elements/elements.h"

enum {
    FEW_CHANNELS = 4
};

static bool fits_indices(const heft_window_axis *axis)
{
    /* A depthwise item may look at a pixel beyond the last. */
    double positions = (double)heft_max(axis->input, axis->output) + HEFT_GPU_DEPTHWISE_PIXELS;
    double reach = positions * (double)axis->stride + (double)axis->taps * (double)axis->dilation;
    return reach + fabs((double)axis->pad_before) <= HEFT_GPU_MOST_FLOATS;
}

const char *heft_gpu_conv_rejects(const heft_site *site)
{
    const char *reason = heft_gpu_operands_reject(site);
    if (reason)
        return reason;
    const heft_array *x = site->call.inputs[HEFT_CONV_X];
    if (x->rank > 2 + HEFT_GPU_SPATIAL)
        return "it takes at most three spatial axes";
    if (heft_array_count(x) == 0 || heft_array_count(site->call.inputs[HEFT_CONV_W]) == 0)
        return "an input is empty";
    heft_window window = heft_conv_window(&site->call);
    for (int axis = 0; axis < window.rank; axis++)
        if (!fits_indices(&window.axes[axis]))
            return "the window reaches too far for 32-bit indices";
    return NULL;
}

heft_layout heft_gpu_conv_input_layout(const heft_site *site, int input)
{
    if (input == HEFT_CONV_X && site->call.inputs[input]->dims[1] <= FEW_CHANNELS)
        return HEFT_STRIDED;
    if (input == HEFT_CONV_W && heft_constant_input(site, input))
        return HEFT_PACKED;
    return input == HEFT_CONV_BIAS ? HEFT_PLAIN : HEFT_CHANNELS_LAST;
}

heft_layout heft_gpu_conv_output_layout(const heft_site *site)
{
    (void)site;
    return HEFT_CHANNELS_LAST;
}

heft_array heft_gpu_filter_as_read(const heft_site *site)
{
    heft_array w = *site->call.inputs[HEFT_CONV_W];
    heft_set_layout(&w, HEFT_CHANNELS_LAST);
    if (heft_constant_input(site, HEFT_CONV_W)) {
        for (int axis = 1; axis < w.rank; axis++)
            w.strides[axis] *= heft_round_up(w.dims[0], 4);
        w.strides[0] = 1;
    }
    return w;
}

heft_status heft_gpu_pack_filter(heft_site *site, heft_weights *weights)
{
    if (!heft_constant_input(site, HEFT_CONV_W))
        return HEFT_OK;
    heft_array w = heft_gpu_filter_as_read(site);
    return heft_gpu_pack_weights(site, weights, "gpu.filter", &w, w.dims[2] * w.strides[2]);
}

heft_gpu_extent heft_gpu_extent_of(int64_t size)
{
    grid_divisor divisor = heft_grid_divisor(size);
    return (heft_gpu_extent){(int32_t)size, divisor.multiplier, divisor.shift};
}

static heft_gpu_conv_axis describe_axis(const heft_window_axis *axis, int32_t x_stride)
{
    return (heft_gpu_conv_axis){
        .outputs = heft_gpu_extent_of(axis->output),
        .taps = heft_gpu_extent_of(axis->taps),
        .stride = heft_gpu_extent_of(axis->stride),
        .inputs = (int32_t)axis->input,
        .dilation = (int32_t)axis->dilation,
        .pad = (int32_t)axis->pad_before,
        .x_stride = x_stride,
    };
}

heft_gpu_conv_window heft_gpu_conv_window_over(const heft_call *call, const heft_array *x)
{
    static const heft_window_axis single = {
        .input = 1, .output = 1, .taps = 1, .stride = 1, .dilation = 1};
    const heft_conv_params *attributes = call->params;
    heft_window window = heft_conv_window(call);
    heft_gpu_conv_window result = {
        .channels = heft_gpu_extent_of(x->dims[1] / attributes->groups),
        .x_image = heft_gpu_stride(x, 0),
        .x_channel = heft_gpu_stride(x, 1),
    };
    bool has_quads = result.x_channel == 1 && x->dims[1] % 4 == 0 && result.x_image % 4 == 0;
    for (int i = 0; i < HEFT_GPU_SPATIAL; i++) {
        int axis = i - (HEFT_GPU_SPATIAL - window.rank);
        result.axes[i] = axis < 0 ? describe_axis(&single, 0)
                                  : describe_axis(&window.axes[axis], heft_gpu_stride(x, 2 + axis));
        has_quads = has_quads && result.axes[i].x_stride % 4 == 0;
    }
    result.has_quads = has_quads;
    return result;
}

heft_gpu_direct_params heft_gpu_describe_direct(const heft_call *call, const heft_array *x)
{
    const heft_conv_params *attributes = call->params;
    const heft_array *y = call->outputs[0];
    return (heft_gpu_direct_params){
        .window = heft_gpu_conv_window_over(call, x),
        .epilogue = heft_gpu_epilogue_of(call),
        .items = (int32_t)heft_array_count(y),
        .pixel_items = heft_gpu_extent_of(y->dims[1]),
        .filters = heft_gpu_extent_of(y->dims[1] / attributes->groups),
        .groups = (int32_t)attributes->groups,
        .width = (int32_t)y->dims[y->rank - 1],
        .is_transposed = heft_node_is(call->node, "ConvTranspose"),
    };
}

heft_status heft_gpu_launch_direct(const heft_site *site, int slot, int group_size,
                                   const heft_gpu_direct_params *params, heft_gpu_operands operands)
{
    const heft_device_limits *limits = &site->device->limits;
    if (group_size == 0) {
        /* Small groups share out a small launch more evenly. */
        bool is_large = params->items / HEFT_GPU_PIXEL_ITEMS >= 4 * limits->compute_units;
        bool fits = limits->group_size >= HEFT_GPU_PIXEL_ITEMS;
        group_size = is_large && fits ? HEFT_GPU_PIXEL_ITEMS : HEFT_GPU_FEW_PIXEL_ITEMS;
    }
    heft_launch launch = {
        .function = site->prepared.functions[slot],
        .groups = {heft_ceil_div(params->items, group_size)},
        .group_size = {group_size},
        .params = params,
        .params_size = sizeof *params,
    };
    return heft_gpu_launch_on(site, launch, operands);
}
