/* Operators that are strided copies once their axes are split, in either layout. */
#include "engines/simd/movement/copy.h"

static const char *rejects(const heft_site *site)
{
    heft_array to;
    heft_array from;
    return site->call.node->op->as_copy(&site->call, &to, &from) ? NULL : "it has too many axes";
}

static heft_status bind(heft_site *site)
{
    heft_array to;
    heft_array from;
    site->call.node->op->as_copy(&site->call, &to, &from);
    HEFT_SIMD(plan_grid)(site->state, 2, (const heft_array *[]){&to, &from});
    return HEFT_OK;
}

static heft_status run(const heft_site *site)
{
    const heft_call *call = &site->call;
    HEFT_SIMD(copy_grid)(site->share, site->state, call->outputs[0]->data, call->inputs[0]->data);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(rearrange) = {
    .engine = "simd",
    .name = "rearrange",
    .version = 1,
    .signatures = HEFT_SIGNATURES({.has_trait = heft_op_is_copy, .input = HEFT_ALL_TYPES}),
    .rejects = rejects,
    .input_layout = HEFT_SIMD(strided_input),
    .output_layout = HEFT_SIMD(nearest_layout),
    .estimate = HEFT_SIMD(estimate_stream),
    .state_size = sizeof(grid),
    .bind = bind,
    .run = run,
};
