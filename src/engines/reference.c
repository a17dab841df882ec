#include "engines/kernel.h"
#include "ops/fused/reorder.h"

static bool is_reorder(const heft_site *site)
{
    return heft_node_is(site->call.node, "heft.Reorder");
}

static heft_layout input_layout(const heft_site *site, int input)
{
    (void)input;
    return is_reorder(site) ? HEFT_STRIDED : HEFT_PLAIN;
}

static heft_layout output_layout(const heft_site *site)
{
    const heft_reorder_params *params = site->call.params;
    return is_reorder(site) ? params->layout : HEFT_PLAIN;
}

static double estimate(const heft_site *site)
{
    const double operations_per_us = 1000;
    return 0.05 + heft_call_operations(&site->call) / operations_per_us;
}

static heft_status run(const heft_site *site)
{
    heft_call call = site->call;
    call.share = site->share;
    heft_status status = call.node->op->reference(&call);
    heft_arena_reset(call.scratch);
    return status;
}

const heft_kernel heft_reference_kernel = {
    .engine = "reference",
    .name = "reference",
    .version = 1,
    .works_in_place = true,
    .input_layout = input_layout,
    .output_layout = output_layout,
    .estimate = estimate,
    .run = run,
};
