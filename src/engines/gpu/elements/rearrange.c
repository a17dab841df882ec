/* Tile, DepthToSpace and SpaceToDepth, which are copies once their axes are split. */
#include <assert.h>

#include "engines/gpu/elements/copy.h"

static_assert((int)GRID_RANK >= (int)HEFT_MAX_RANK, "a grid holds any view");

static const char *rejects(const heft_site *site)
{
    heft_array to;
    heft_array from;
    return site->call.node->op->as_copy(&site->call, &to, &from) ? NULL : "it has too many axes";
}

static heft_layout output_layout(const heft_site *site)
{
    return heft_elements_has_inner_channels(site->call.inputs[0]) ? HEFT_CHANNELS_LAST : HEFT_PLAIN;
}

static heft_status bind(heft_site *site)
{
    heft_array to;
    heft_array from;
    site->call.node->op->as_copy(&site->call, &to, &from);
    heft_copy_plan_arrays(site->state, &to, &from);
    return HEFT_OK;
}

const heft_kernel heft_gpu_rearrange = {
    .engine = "gpu",
    .name = "rearrange",
    .version = 1,
    .signatures = HEFT_SIGNATURES({.has_trait = heft_op_is_copy, .input = HEFT_DEVICE_TYPES}),
    .rejects = rejects,
    .input_layout = heft_elements_strided,
    .output_layout = output_layout,
    .estimate = heft_elements_estimate,
    .prepare = heft_copy_prepare,
    .state_size = sizeof(copy_plan),
    .bind = bind,
    .run = heft_copy_run,
};
