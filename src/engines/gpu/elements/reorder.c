/* heft.Reorder. */
#include "ops/fused/reorder.h"

#include "engines/gpu/elements/copy.h"

static heft_layout output_layout(const heft_site *site)
{
    const heft_reorder_params *params = site->call.params;
    return params->layout;
}

static heft_status bind(heft_site *site)
{
    heft_copy_plan_arrays(site->state, site->call.outputs[0], site->call.inputs[0]);
    return HEFT_OK;
}

const heft_kernel heft_gpu_reorder = {
    .engine = "gpu",
    .name = "reorder",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("heft.Reorder"), .input = HEFT_DEVICE_TYPES}),
    .input_layout = heft_elements_strided,
    .output_layout = output_layout,
    .estimate = heft_elements_estimate,
    .prepare = heft_copy_prepare,
    .state_size = sizeof(copy_plan),
    .bind = bind,
    .run = heft_copy_run,
};
