/* Softmax and LogSoftmax. */
#include "ops/reduce/softmax.h"

#include "engines/gpu/axes/lanes.h"

static heft_status prepare(heft_site *site, heft_weights *weights)
{
    (void)weights;
    return heft_gpu_function(site, 0, &heft_lanes_source, "softmax");
}

static heft_status bind(heft_site *site)
{
    const heft_softmax_params *softmax = site->call.params;
    const heft_array *x = site->call.inputs[0];
    int axis;
    HEFT_TRY(heft_check_axis(&site->call, softmax->axis, x->rank, &axis));
    unsigned axes = softmax->flatten ? HEFT_BIT(x->rank) - HEFT_BIT(axis) : HEFT_BIT(axis);
    const heft_array *arrays[HEFT_LANES_ARRAYS] = {x, site->call.outputs[0]};
    heft_lanes_params *params = heft_bind_lanes(site, axes, arrays);
    if (heft_node_is(site->call.node, "LogSoftmax"))
        params->result = HEFT_RESULT_LOGARITHM;
    return HEFT_OK;
}

static heft_status run(const heft_site *site)
{
    return heft_run_lanes(site, true, 0, NULL);
}

const heft_kernel heft_gpu_softmax = {
    .engine = "gpu",
    .name = "softmax",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("Softmax", "LogSoftmax"), .input = HEFT_F32}),
    .rejects = heft_axes_rejects,
    .input_layout = heft_lanes_input_layout,
    .output_layout = heft_axes_like_inputs,
    .estimate = heft_axes_estimate,
    .knobs = {"group", "share"},
    .tunings = heft_lanes_tunings,
    .prepare = prepare,
    .state_size = sizeof(heft_lanes_params),
    .bind = bind,
    .run = run,
};
