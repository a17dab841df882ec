#include "engines/gpu/products/operands.h"

#include <string.h>

/* Packing pads the weights' first or last axis to whole quads. */
static int64_t most_packed(const heft_array *weights)
{
    int64_t without_first = heft_dims_product(weights, 1, weights->rank);
    int64_t without_last = heft_dims_product(weights, 0, weights->rank - 1);
    return heft_array_count(weights) + 3 * heft_max(without_first, without_last);
}

const char *heft_gpu_operands_reject(const heft_site *site)
{
    const heft_call *call = &site->call;
    if (site->device->limits.group_size < HEFT_GPU_FINISH_ITEMS)
        return "the device's work groups are too small";
    if (heft_array_count(call->inputs[0]) > HEFT_GPU_MOST_FLOATS ||
        most_packed(call->inputs[HEFT_GPU_WEIGHTS]) > HEFT_GPU_MOST_FLOATS ||
        heft_array_count(call->outputs[0]) > HEFT_GPU_MOST_FLOATS)
        return "an operand is too large for 32-bit indices";
    return NULL;
}

heft_status heft_gpu_check_view(const heft_site *site, int input)
{
    size_t before;
    if (heft_array_span(site->call.inputs[input], &before) / sizeof(float) <= HEFT_GPU_MOST_FLOATS)
        return HEFT_OK;
    return heft_fail(site->call.error, HEFT_UNSUPPORTED,
                     "input %d is a view that spans over 8 GiB; place this node on the CPU", input);
}

static void fill(const heft_packing *packing, void *packed)
{
    heft_array to = *(const heft_array *)packing->argument;
    to.data = packed;
    memset(packed, 0, packing->bytes);
    heft_array_copy(&to, packing->source);
}

heft_status heft_gpu_pack_weights(heft_site *site, heft_weights *weights, const char *format,
                                  const heft_array *layout, int64_t count)
{
    heft_packing packing = {
        .source = heft_constant_input(site, HEFT_GPU_WEIGHTS),
        .format = format,
        .bytes = (size_t)count * sizeof(float),
        .fill = fill,
        .argument = layout,
        .device = site->device,
    };
    return heft_pack(weights, &packing, &site->prepared.packed[0], site->call.error);
}

heft_gpu_operands heft_gpu_operands_of(const heft_site *site)
{
    const void *packed = site->prepared.packed[0];
    return (heft_gpu_operands){
        .a = heft_gpu_input(site, 0),
        .b = packed ? packed : heft_gpu_input(site, HEFT_GPU_WEIGHTS),
        .bias = heft_epilogue_data(&site->call, HEFT_EPILOGUE_BIAS),
        .residual = heft_epilogue_data(&site->call, HEFT_EPILOGUE_RESIDUAL),
        .y = site->call.outputs[0]->data,
    };
}

heft_status heft_gpu_launch_on(const heft_site *site, heft_launch launch,
                               heft_gpu_operands operands)
{
    const void *buffers[] = {operands.a, operands.b, operands.bias, operands.residual, operands.y};
    launch.buffer_count = HEFT_COUNT(buffers);
    for (int i = 0; i < launch.buffer_count; i++)
        launch.buffers[i] = buffers[i];
    return heft_gpu_launch(site, &launch);
}
