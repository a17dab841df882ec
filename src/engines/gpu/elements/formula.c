/* Element-wise arithmetic on float32: one operator, or several that were fused. */
#include "engines/gpu/elements/elements.h"
#include "engines/gpu/elements/formula_code.h"
#include "ops/fused/elementwise.h"

_Static_assert(sizeof(formula_params) <= HEFT_MAX_LAUNCH_PARAMS, "the parameters fit in a launch");

static bool has_formula(const heft_op *op)
{
    return heft_maps_floats(op) || heft_is_fused_elementwise(op);
}

static const char *rejects(const heft_site *site)
{
    formula_translation translation;
    const char *problem = heft_formula_translate(site->call.node, &translation);
    for (int i = 0; !problem && i < translation.code.loads; i++)
        if (heft_array_count(site->call.inputs[translation.inputs[i]]) == 0)
            problem = "a bound is empty, and not a constant";
    return problem;
}

static heft_layout input_layout(const heft_site *site, int input)
{
    return heft_formula_code_embeds(site->call.node->inputs[input]) ? HEFT_PACKED : HEFT_STRIDED;
}

static heft_status prepare(heft_site *site, heft_weights *weights)
{
    (void)weights;
    formula_translation *translation = heft_alloc(1, sizeof *translation);
    if (!translation)
        return heft_out_of_memory(site->call.error);
    site->prepared.own = translation;
    const char *problem = heft_formula_translate(site->call.node, translation);
    if (problem)
        return heft_fail(site->call.error, HEFT_UNSUPPORTED, "%s", problem);
    return heft_gpu_function(site, 0, &heft_gpu_formula_source, "run_formula");
}

static heft_status bind(heft_site *site)
{
    const formula_translation *translation = site->prepared.own;
    formula_params *params = site->state;
    params->code = translation->code;
    const heft_array *arrays[GRID_OPERANDS] = {site->call.outputs[0]};
    for (int i = 0; i < params->code.loads; i++)
        arrays[1 + i] = site->call.inputs[translation->inputs[i]];
    heft_grid_span(&params->grid, GRID_OPERANDS, arrays);
    heft_grid_finish(&params->grid, QUAD);
    return HEFT_OK;
}

static heft_status run(const heft_site *site)
{
    const formula_translation *translation = site->prepared.own;
    const formula_params *params = site->state;
    heft_launch launch = heft_grid_launch(site, 0, params->grid.pieces, params, sizeof *params);
    launch.buffers[0] = site->call.outputs[0]->data;
    for (int i = 0; i < params->code.loads; i++)
        launch.buffers[1 + i] = heft_gpu_input(site, translation->inputs[i]);
    launch.buffer_count = GRID_OPERANDS;
    return heft_gpu_launch(site, &launch);
}

const heft_kernel heft_gpu_formula = {
    .engine = "gpu",
    .name = "chain", /* as rules and stored plans have it */
    .version = 1,
    .signatures = HEFT_SIGNATURES({.has_trait = has_formula, .output = HEFT_F32}),
    .rejects = rejects,
    .input_layout = input_layout,
    .output_layout = heft_elements_like_inputs,
    .estimate = heft_elements_estimate,
    .prepare = prepare,
    .release = heft_free,
    .state_size = sizeof(formula_params),
    .bind = bind,
    .run = run,
};
