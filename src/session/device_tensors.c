#include "session/device_tensors.h"

#include <stdio.h>

#include "devices/registry.h"
#include "session/session.h"

static heft_status find_device(const heft_selector *selector, const heft_tensor *tensor,
                               const heft_device **device, heft_error *error)
{
    char name[32];
    snprintf(name, sizeof name, "%s:%d",
             heft_device_kind_name((heft_device_kind)tensor->device.type), tensor->device.id);
    HEFT_TRY(heft_selector_find_device(selector, name, device, error));
    return heft_device_check(*device, error);
}

heft_status heft_adopt(const heft_selector *selector, const heft_tensor *tensor, heft_array *array,
                       heft_adoption *adoption, heft_error *error)
{
    if (!heft_is_on_a_gpu(tensor) || heft_array_count(array) == 0)
        return HEFT_OK;
    HEFT_TRY(find_device(selector, tensor, &array->device, error));
    const heft_driver *driver = array->device->driver;
    if (!driver->adopt)
        return HEFT_OK;

    size_t before;
    size_t span = heft_array_span(array, &before);
    if (before > tensor->byte_offset)
        return heft_fail(error, HEFT_BAD_INPUT, "its strides reach before the start of its memory");
    HEFT_TRY(driver->adopt(array->device, tensor->data, tensor->byte_offset + span - before,
                           &adoption->memory, error));
    adoption->device = array->device;
    array->data = (char *)adoption->memory + tensor->byte_offset;
    return HEFT_OK;
}

void heft_disown(heft_adoption *adoption)
{
    if (adoption->device && !heft_device_is_inherited(adoption->device))
        adoption->device->driver->disown(adoption->device, adoption->memory);
    *adoption = (heft_adoption){0};
}

void heft_locate(const heft_array *array, heft_tensor *tensor)
{
    const heft_device *device = array->device;
    size_t offset = 0;
    tensor->data = array->data;
    if (device && device->driver->locate)
        device->driver->locate(device, array->data, &tensor->data, &offset);
    tensor->byte_offset = offset;
    tensor->device.type = device ? (int32_t)device->kind : HEFT_CPU;
    tensor->device.id = device ? device->index : 0;
}

heft_status heft_find_gpu(const char *name, const heft_device **gpu, heft_error *error)
{
    heft_device_list list = {0};
    HEFT_TRY(heft_devices_add_named(heft_device_families, name, &list, error));
    *gpu = list.items[0];
    return *gpu ? HEFT_OK : heft_fail(error, HEFT_BAD_ARGUMENT, "%s is not a GPU", name);
}
