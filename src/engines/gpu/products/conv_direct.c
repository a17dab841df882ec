/* Convolutions whose groups are too narrow to fill a tile: depthwise ones, and all the others. */
#include "engines/gpu/products/conv_shape.h"
#include "engines/gpu/products/kernels.h"

extern const char heft_depthwise_cl[];
extern const char heft_direct_cl[];

const heft_source heft_gpu_depthwise_source = {"depthwise", heft_depthwise_cl, ""};
const heft_source heft_gpu_direct_source = {"direct", heft_direct_cl, ""};

enum {
    KNOB_ITEMS,
    WIDE_GROUP = 16 /* channels, and filters */
};

static const char *rejects(const heft_site *site)
{
    int items = site->tuning.knobs[KNOB_ITEMS];
    if (items < 0 || items > heft_min(HEFT_GPU_PIXEL_ITEMS, site->device->limits.group_size))
        return "the work group is too large";
    return heft_gpu_conv_rejects(site);
}

static int list_tunings(const heft_site *site, heft_tuning tunings[HEFT_MAX_TUNINGS])
{
    tunings[0] = (heft_tuning){{HEFT_GPU_FEW_PIXEL_ITEMS}};
    tunings[1] = (heft_tuning){{HEFT_GPU_PIXEL_ITEMS}};
    return site->device->limits.group_size >= HEFT_GPU_PIXEL_ITEMS ? 2 : 1;
}

static heft_status bind(heft_site *site)
{
    HEFT_TRY(heft_gpu_check_view(site, HEFT_CONV_X));
    heft_gpu_direct_params *params = site->state;
    *params = heft_gpu_describe_direct(&site->call, site->call.inputs[HEFT_CONV_X]);
    heft_array w = heft_gpu_filter_as_read(site);
    params->w_group = (int32_t)(w.dims[0] / params->groups * w.strides[0]);
    params->w_filter = (int32_t)w.strides[params->is_transposed ? 1 : 0];
    params->w_channel = (int32_t)w.strides[params->is_transposed ? 0 : 1];
    params->w_tap = (int32_t)w.strides[w.rank - 1];
    return HEFT_OK;
}

static heft_status run(const heft_site *site)
{
    return heft_gpu_launch_direct(site, 0, site->tuning.knobs[KNOB_ITEMS], site->state,
                                  heft_gpu_operands_of(site));
}

/* ---- One output for each item ---- */

static const char *direct_rejects(const heft_site *site)
{
    const heft_call *call = &site->call;
    int64_t groups = ((const heft_conv_params *)call->params)->groups;
    int64_t narrower = heft_min(call->inputs[HEFT_CONV_X]->dims[1], call->outputs[0]->dims[1]);
    if (narrower / groups >= WIDE_GROUP)
        return "it is for groups of fewer than 16 channels or filters";
    return rejects(site);
}

static double direct_estimate(const heft_site *site)
{
    return heft_gpu_estimate(site, 0.04);
}

static heft_status direct_prepare(heft_site *site, heft_weights *weights)
{
    HEFT_TRY(heft_gpu_function(site, 0, &heft_gpu_direct_source, "direct"));
    return heft_gpu_pack_filter(site, weights);
}

const heft_kernel heft_gpu_conv_direct = {
    .engine = "gpu",
    .name = "conv_direct",
    .version = 1,
    .signatures =
        HEFT_SIGNATURES({HEFT_OPS("Conv", "heft.Conv", "ConvTranspose"), .input = HEFT_F32}),
    .rejects = direct_rejects,
    .input_layout = heft_gpu_conv_input_layout,
    .output_layout = heft_gpu_conv_output_layout,
    .estimate = direct_estimate,
    .knobs = {"items"},
    .tunings = list_tunings,
    .prepare = direct_prepare,
    .state_size = sizeof(heft_gpu_direct_params),
    .bind = bind,
    .run = run,
};

/* ---- Depthwise ---- */

static const char *depthwise_rejects(const heft_site *site)
{
    const heft_array *w = site->call.inputs[HEFT_CONV_W];
    int64_t groups = ((const heft_conv_params *)site->call.params)->groups;
    if (w->dims[0] != groups || w->dims[1] != 1)
        return "it is for groups of one channel and one filter";
    if (w->rank > 4)
        return "it takes only one or two spatial axes";
    if (!heft_constant_input(site, HEFT_CONV_W))
        return "the filter is not a constant";
    return rejects(site);
}

static double depthwise_estimate(const heft_site *site)
{
    int64_t channels = site->call.outputs[0]->dims[1];
    return heft_gpu_estimate(site, 0.15 * (double)channels / (double)heft_round_up(channels, 4));
}

static heft_status depthwise_prepare(heft_site *site, heft_weights *weights)
{
    HEFT_TRY(heft_gpu_function(site, 0, &heft_gpu_depthwise_source, "depthwise"));
    return heft_gpu_pack_filter(site, weights);
}

static heft_status depthwise_bind(heft_site *site)
{
    HEFT_TRY(bind(site));
    heft_gpu_direct_params *params = site->state;
    int64_t lines = params->items / params->groups / params->width;
    int64_t runs = heft_ceil_div(params->width, HEFT_GPU_DEPTHWISE_PIXELS);
    int64_t quads = heft_ceil_div(params->groups, 4);
    params->window.axes[HEFT_GPU_SPATIAL - 1].outputs = heft_gpu_extent_of(runs);
    params->pixel_items = heft_gpu_extent_of(quads);
    params->items = (int32_t)(lines * runs * quads);
    return HEFT_OK;
}

const heft_kernel heft_gpu_conv_depthwise = {
    .engine = "gpu",
    .name = "conv_depthwise",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("Conv", "heft.Conv"), .input = HEFT_F32}),
    .rejects = depthwise_rejects,
    .input_layout = heft_gpu_conv_input_layout,
    .output_layout = heft_gpu_conv_output_layout,
    .estimate = depthwise_estimate,
    .knobs = {"items"},
    .tunings = list_tunings,
    .prepare = depthwise_prepare,
    .state_size = sizeof(heft_gpu_direct_params),
    .bind = depthwise_bind,
    .run = run,
};
