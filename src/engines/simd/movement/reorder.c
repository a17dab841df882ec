/* heft.Reorder. */
#include "ops/fused/reorder.h"

#include "engines/simd/movement/copy.h"

static heft_layout output_layout(const heft_site *site)
{
    const heft_reorder_params *params = site->call.params;
    return params->layout;
}

static heft_status bind(heft_site *site)
{
    const heft_array *arrays[] = {site->call.outputs[0], site->call.inputs[0]};
    HEFT_SIMD(plan_grid)(site->state, 2, arrays);
    return HEFT_OK;
}

static heft_status run(const heft_site *site)
{
    const heft_call *call = &site->call;
    HEFT_SIMD(copy_grid)(site->share, site->state, call->outputs[0]->data, call->inputs[0]->data);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(reorder) = {
    .engine = "simd",
    .name = "reorder",
    .version = 2,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("heft.Reorder"), .input = HEFT_ALL_TYPES}),
    .input_layout = HEFT_SIMD(strided_input),
    .output_layout = output_layout,
    .estimate = HEFT_SIMD(estimate_stream),
    .state_size = sizeof(grid),
    .bind = bind,
    .run = run,
};
