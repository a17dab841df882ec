#include "engines/gpu/axes/axes.h"

#include "engines/gpu/axes/params.h"

const char *heft_axes_rejects(const heft_site *site)
{
    const heft_array *x = site->call.inputs[0];
    const heft_array *y = site->call.outputs[0];
    if (!y)
        return "the first output is not wanted";
    if (heft_array_count(x) == 0)
        return "the input is empty";
    if (heft_max(heft_array_count(x), heft_array_count(y)) > HEFT_AXES_MOST_ELEMENTS)
        return "there are too many elements to count in 32 bits";
    return NULL;
}

static int fitted_group_size(const heft_device *device, int wanted)
{
    if (wanted <= 0)
        wanted = device->limits.is_host_processor ? 64 : HEFT_AXES_MOST_ITEMS;
    int size = HEFT_AXES_MOST_ITEMS;
    while (size > 1 && size > heft_min(wanted, device->limits.group_size))
        size /= 2;
    return size;
}

int heft_axes_group_size(const heft_site *site)
{
    return fitted_group_size(site->device, site->tuning.knobs[HEFT_AXES_GROUP_KNOB]);
}

int heft_axes_tunings(const heft_site *site, heft_tuning tunings[HEFT_MAX_TUNINGS])
{
    /* A CPU's driver compiles anew for each size, so it is offered fewer. */
    const heft_device *device = site->device;
    int step = device->limits.is_host_processor ? 4 : 2;
    int count = 0;
    for (int size = 64; size <= HEFT_AXES_MOST_ITEMS; size *= step)
        if (size <= device->limits.group_size && size != fitted_group_size(device, 0))
            tunings[count++] = (heft_tuning){{[HEFT_AXES_GROUP_KNOB] = size}};
    return count;
}

heft_layout heft_axes_nearest_layout(const heft_site *site)
{
    const heft_array *x = site->call.inputs[0];
    bool channels_innermost = x->rank > 2 && x->strides[1] == 1 && x->dims[1] > 1;
    return channels_innermost ? HEFT_CHANNELS_LAST : HEFT_PLAIN;
}

heft_layout heft_axes_like_inputs(const heft_site *site)
{
    (void)site;
    return HEFT_LIKE_INPUTS;
}

double heft_axes_estimate(const heft_site *site)
{
    return heft_gpu_estimate(site, 0.1);
}
