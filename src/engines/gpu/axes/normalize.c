/* Normalisations that measure their input: by layer, by instance and by group. */
#include "engines/gpu/axes/lanes.h"
#include "ops/reduce/reduce.h"

enum {
    NORM_X,
    NORM_SCALE,
    NORM_BIAS
};

static heft_status prepare(heft_site *site, heft_weights *weights)
{
    (void)weights;
    return heft_gpu_function(site, 0, &heft_lanes_source, "normalize_lanes");
}

static void bind_norm(heft_site *site, unsigned axes, const heft_array *const *arrays)
{
    heft_lanes_params *params = heft_bind_lanes(site, axes, arrays);
    params->centred = !heft_node_is(site->call.node, "RMSNormalization");
    params->epsilon = heft_attr_float(site->call.node, "epsilon", 1e-5F);
}

static const void *data_of(const heft_array *array)
{
    return array ? array->data : NULL;
}

static heft_status run(const heft_site *site)
{
    const heft_call *call = &site->call;
    const void *others[] = {call->inputs[NORM_SCALE]->data,
                            data_of(heft_optional_input(call, NORM_BIAS)),
                            data_of(heft_output(call, 1)), data_of(heft_output(call, 2))};
    return heft_run_lanes(site, true, HEFT_COUNT(others), others);
}

/* ---- LayerNormalization and RMSNormalization ---- */

static const char *rejects_layer(const heft_site *site)
{
    const heft_array *scale = site->call.inputs[NORM_SCALE];
    const heft_array *bias = heft_optional_input(&site->call, NORM_BIAS);
    if (bias && !(heft_array_count(bias) == heft_array_count(scale) &&
                  (heft_broadcasts_to(bias, scale) || heft_broadcasts_to(scale, bias))))
        return "the scale and the bias differ in shape";

    /* A scale that repeats along some axes would keep those from merging. */
    if (site->call.inputs[NORM_X]->rank > HEFT_LANES_AXES && scale->rank > HEFT_LANES_AXES - 2)
        return "there are too many axes";
    return heft_axes_rejects(site);
}

static heft_status bind_layer(heft_site *site)
{
    const heft_call *call = &site->call;
    const heft_array *x = call->inputs[NORM_X];
    int first;
    HEFT_TRY(heft_check_axis(call, heft_attr_int(call->node, "axis", -1), x->rank, &first));
    unsigned axes = HEFT_BIT(x->rank) - HEFT_BIT(first);
    heft_array statistics = heft_collapse_axes(x, axes);
    bind_norm(site, axes,
              (const heft_array *[]){x, call->outputs[0], call->inputs[NORM_SCALE], &statistics});
    return HEFT_OK;
}

const heft_kernel heft_gpu_layer_norm = {
    .engine = "gpu",
    .name = "layer_norm",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("LayerNormalization", "RMSNormalization"),
                                   .input = HEFT_F32, .others = HEFT_F32}),
    .rejects = rejects_layer,
    .input_layout = heft_lanes_input_layout,
    .output_layout = heft_axes_like_inputs,
    .estimate = heft_axes_estimate,
    .knobs = {"group", "share"},
    .tunings = heft_lanes_tunings,
    .prepare = prepare,
    .state_size = sizeof(heft_lanes_params),
    .bind = bind_layer,
    .run = run,
};

/* ---- InstanceNormalization and GroupNormalization ---- */

static const char *rejects_group(const heft_site *site)
{
    bool can_split = site->call.inputs[NORM_X]->rank < HEFT_MAX_RANK;
    return can_split ? heft_axes_rejects(site) : "there are too many axes";
}

/* The same elements as [batch, groups, channels of a group, ...]. */
static heft_array split_channels(const heft_array *array, int64_t groups)
{
    heft_array split = *array;
    for (int axis = split.rank++; axis > 1; axis--) {
        split.dims[axis] = array->dims[axis - 1];
        split.strides[axis] = array->strides[axis - 1];
    }
    split.dims[1] = groups;
    split.dims[2] /= groups;
    split.strides[1] *= split.dims[2];
    return split;
}

static heft_status bind_group(heft_site *site)
{
    const heft_call *call = &site->call;
    int64_t groups = heft_node_is(call->node, "GroupNormalization")
                         ? heft_attr_int(call->node, "num_groups", 1)
                         : call->inputs[NORM_X]->dims[1];
    heft_array x = split_channels(call->inputs[NORM_X], groups);
    heft_array y = split_channels(call->outputs[0], groups);

    /* There is a weight for each channel, or one for each group. */
    heft_array weights = heft_collapse_axes(&x, ~HEFT_BIT(1));
    weights.dims[2] = heft_array_count(call->inputs[NORM_SCALE]) / groups;
    heft_make_dense(&weights);
    bind_norm(site, HEFT_BIT(x.rank) - HEFT_BIT(2), (const heft_array *[]){&x, &y, &weights, NULL});
    return HEFT_OK;
}

const heft_kernel heft_gpu_group_norm = {
    .engine = "gpu",
    .name = "group_norm",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("InstanceNormalization", "GroupNormalization"),
                                   .input = HEFT_F32, .others = HEFT_F32}),
    .rejects = rejects_group,
    .input_layout = heft_lanes_input_layout,
    .output_layout = heft_axes_like_inputs,
    .estimate = heft_axes_estimate,
    .knobs = {"group", "share"},
    .tunings = heft_lanes_tunings,
    .prepare = prepare,
    .state_size = sizeof(heft_lanes_params),
    .bind = bind_group,
    .run = run,
};
