/* BatchNormalization at inference. */
#include "engines/gpu/elements/elements.h"
#include "engines/gpu/elements/formula_params.h"

enum {
    BATCH_INPUTS = 5
};

static const char *rejects(const heft_site *site)
{
    const heft_call *call = &site->call;
    for (int i = 1; i < call->output_count; i++)
        if (call->outputs[i])
            return "it gives statistics";
    if (heft_attr_int(call->node, "training_mode", 0))
        return "it is in training mode";
    return heft_attr_int(call->node, "spatial", 1) ? NULL : "each position has its own statistics";
}

static heft_layout input_layout(const heft_site *site, int input)
{
    (void)site;
    return input == 0 ? HEFT_STRIDED : HEFT_PLAIN;
}

static heft_status prepare(heft_site *site, heft_weights *weights)
{
    (void)weights;
    return heft_gpu_function(site, 0, &heft_gpu_formula_source, "normalize_batch");
}

static heft_status bind(heft_site *site)
{
    const heft_array *x = site->call.inputs[0];
    heft_array by_channel = {.type = HEFT_FLOAT32, .strides = {0, 1}};
    heft_set_shape(&by_channel, x->rank, x->dims);

    batch_norm_params *params = site->state;
    params->epsilon = heft_attr_float(site->call.node, "epsilon", 1e-5F);
    heft_grid_span(&params->grid, 3, (const heft_array *[]){site->call.outputs[0], x, &by_channel});
    heft_grid_finish(&params->grid, QUAD);
    return HEFT_OK;
}

static heft_status run(const heft_site *site)
{
    const batch_norm_params *params = site->state;
    heft_launch launch = heft_grid_launch(site, 0, params->grid.pieces, params, sizeof *params);
    launch.buffers[0] = site->call.outputs[0]->data;
    for (int i = 0; i < BATCH_INPUTS; i++)
        launch.buffers[1 + i] = heft_gpu_input(site, i);
    launch.buffer_count = 1 + BATCH_INPUTS;
    return heft_gpu_launch(site, &launch);
}

const heft_kernel heft_gpu_batch_norm = {
    .engine = "gpu",
    .name = "batch_norm",
    .version = 1,
    .signatures =
        HEFT_SIGNATURES({HEFT_OPS("BatchNormalization"), .input = HEFT_F32, .others = HEFT_F32}),
    .rejects = rejects,
    .input_layout = input_layout,
    .output_layout = heft_elements_like_inputs,
    .estimate = heft_elements_estimate,
    .prepare = prepare,
    .state_size = sizeof(batch_norm_params),
    .bind = bind,
    .run = run,
};
