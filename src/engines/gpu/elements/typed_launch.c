#include "engines/gpu/elements/typed_launch.h"

heft_status heft_typed_prepare(heft_site *site, heft_weights *weights)
{
    (void)weights;
    return heft_gpu_function(site, 0, &heft_gpu_typed_source, "map_typed");
}

static number_kind kind_of(heft_type type)
{
    switch (type) {
    case HEFT_BOOL:
        return NUMBER_BOOL;
    case HEFT_FLOAT32:
        return NUMBER_FLOAT32;
    case HEFT_FLOAT16:
        return NUMBER_FLOAT16;
    case HEFT_BFLOAT16:
        return NUMBER_BFLOAT16;
    default:
        return heft_type_is(type, HEFT_SIGNED) ? NUMBER_SIGNED : NUMBER_UNSIGNED;
    }
}

typed_params *heft_typed_bind(heft_site *site, typed_operation operation, int setting,
                              const heft_array *const inputs[TYPED_INPUTS])
{
    typed_params *params = site->state;
    *params = (typed_params){.operation = operation, .setting = setting};
    const heft_array *arrays[] = {site->call.outputs[0], inputs[0], inputs[1], inputs[2]};
    for (int i = 0; i < HEFT_COUNT(arrays); i++) {
        bool in_memory = i == 0 || (arrays[i] && arrays[i] == heft_input(&site->call, i - 1));
        if (in_memory)
            params->formats[i] =
                (number_format){kind_of(arrays[i]->type), (int32_t)heft_element_size(arrays[i])};
    }
    heft_grid_span(&params->grid, HEFT_COUNT(arrays), arrays);
    heft_grid_finish(&params->grid, QUAD);
    return params;
}

/* Of bytes, so that the grid takes its strides as they are. */
heft_array heft_typed_counter(const heft_array *shape)
{
    heft_array counter = {.type = HEFT_UINT8};
    heft_set_shape(&counter, shape->rank, shape->dims);
    return counter;
}

heft_status heft_typed_run(const heft_site *site)
{
    const typed_params *params = site->state;
    heft_launch launch = heft_grid_launch(site, 0, params->grid.pieces, params, sizeof *params);
    launch.buffers[0] = site->call.outputs[0]->data;
    for (int i = 0; i < TYPED_INPUTS; i++)
        if (params->formats[1 + i].size > 0)
            launch.buffers[1 + i] = heft_gpu_input(site, i);
    launch.buffer_count = 1 + TYPED_INPUTS;
    return heft_gpu_launch(site, &launch);
}
