/* The Reduce operators, the global pools, ArgMax and ArgMin. */
#include "ops/reduce/reduce.h"

#include <float.h>

#include "engines/gpu/axes/lanes.h"

static heft_layout output_layout(const heft_site *site)
{
    int rank = site->call.inputs[0]->rank;
    bool may_follow = site->call.outputs[0]->rank == rank && rank <= HEFT_LANES_AXES;
    return may_follow ? heft_axes_nearest_layout(site) : HEFT_PLAIN;
}

static heft_lanes_params *bind_along(heft_site *site, unsigned axes)
{
    const heft_array *x = site->call.inputs[0];
    const heft_array *y = site->call.outputs[0];

    /* An output that has dropped axes is plain. */
    heft_array collapsed = heft_collapse_axes(x, axes);
    const heft_array *arrays[HEFT_LANES_ARRAYS] = {x, y->rank == x->rank ? y : &collapsed};
    return heft_bind_lanes(site, axes, arrays);
}

static heft_status run(const heft_site *site)
{
    return heft_run_lanes(site, false, 0, NULL);
}

/* ---- Reduce and the global pools ---- */

static heft_status prepare_reduce(heft_site *site, heft_weights *weights)
{
    (void)weights;
    return heft_gpu_function(site, 0, &heft_lanes_source, "reduce");
}

static heft_status bind_reduce(heft_site *site)
{
    const heft_reduction *how = site->call.node->op->reduction;
    heft_lanes_params *params = bind_along(site, heft_reduced_axes(&site->call));
    params->join = how->join;
    params->term = how->term;
    params->result = how->result;
    return HEFT_OK;
}

const heft_kernel heft_gpu_reduce = {
    .engine = "gpu",
    .name = "reduce",
    .version = 1,
    .signatures = HEFT_SIGNATURES({.has_trait = heft_reduces_axes, .input = HEFT_F32}),
    .rejects = heft_axes_rejects,
    .input_layout = heft_lanes_input_layout,
    .output_layout = output_layout,
    .estimate = heft_axes_estimate,
    .knobs = {"group", "share"},
    .tunings = heft_lanes_tunings,
    .prepare = prepare_reduce,
    .state_size = sizeof(heft_lanes_params),
    .bind = bind_reduce,
    .run = run,
};

/* ---- ArgMax and ArgMin ---- */

static int arg_axis(const heft_call *call)
{
    int64_t axis = heft_attr_int(call->node, "axis", 0);
    return (int)(axis < 0 ? axis + call->inputs[0]->rank : axis);
}

static const char *rejects_arg(const heft_site *site)
{
    if (site->call.inputs[0]->dims[arg_axis(&site->call)] > 1 << FLT_MANT_DIG)
        return "the axis is too long for a float to hold its positions";
    return heft_axes_rejects(site);
}

static heft_status prepare_arg(heft_site *site, heft_weights *weights)
{
    (void)weights;
    return heft_gpu_function(site, 0, &heft_lanes_source, "arg_best");
}

static heft_status bind_arg(heft_site *site)
{
    const heft_node *node = site->call.node;
    heft_lanes_params *params = bind_along(site, HEFT_BIT(arg_axis(&site->call)));
    params->join = heft_node_is(node, "ArgMax") ? HEFT_JOIN_MAXIMUM : HEFT_JOIN_MINIMUM;
    params->prefers_last = heft_attr_int(node, "select_last_index", 0) != 0;
    return HEFT_OK;
}

const heft_kernel heft_gpu_arg_best = {
    .engine = "gpu",
    .name = "arg_best",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("ArgMax", "ArgMin"), .input = HEFT_F32}),
    .rejects = rejects_arg,
    .input_layout = heft_lanes_input_layout,
    .output_layout = output_layout,
    .estimate = heft_axes_estimate,
    .knobs = {"group", "share"},
    .tunings = heft_lanes_tunings,
    .prepare = prepare_arg,
    .state_size = sizeof(heft_lanes_params),
    .bind = bind_arg,
    .run = run,
};
