/* Copies a tensor between the host and the site's device. It has no gaps, and keeps its strides. */
#include "engines/kernel.h"

#include <assert.h>

static heft_layout input_layout(const heft_site *site, int input)
{
    (void)site;
    (void)input;
    return HEFT_STRIDED;
}

static heft_layout output_layout(const heft_site *site)
{
    (void)site;
    return HEFT_LIKE_INPUTS;
}

static heft_status run(const heft_site *site)
{
    const heft_array *from = site->call.inputs[0];
    assert(heft_fills_its_range(from));
    return heft_queue_copy(site->queue, from->device ? HEFT_TO_HOST : HEFT_TO_DEVICE,
                           site->call.outputs[0]->data, from->data, heft_array_bytes(from),
                           site->call.error);
}

const heft_kernel heft_copy_kernel = {
    .engine = "device",
    .name = "copy",
    .version = 1,
    .input_layout = input_layout,
    .output_layout = output_layout,
    .run = run,
};
