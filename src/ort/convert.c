/* Between OrtValues and heft's tensors. */
#include <string.h>

#include "devices/device.h"
#include "ort/value.h"

static void unpack(const OrtValue *value, uint8_t *elements)
{
    const int bits = heft_type_bits(value->type);
    const uint8_t *bytes = value->data;
    for (int64_t i = 0, count = heft_ort_count(value); i < count; i++)
        elements[i] = bytes[i * bits / 8] >> i * bits % 8 & ((1 << bits) - 1);
}

static void pack(const uint8_t *elements, OrtValue *value)
{
    const int bits = heft_type_bits(value->type);
    uint8_t *bytes = memset(value->data, 0, heft_ort_bytes(value));
    for (int64_t i = 0, count = heft_ort_count(value); i < count; i++)
        bytes[i * bits / 8] |= elements[i] << i * bits % 8;
}

heft_status heft_ort_value_view(const OrtValue *value, heft_arena *arena, heft_tensor *tensor,
                                heft_error *error)
{
    *tensor =
        (heft_tensor){value->data, .rank = value->rank, .type = value->type, .shape = value->dims};
    if (value->memory.is_on_gpu) {
        tensor->device.type = HEFT_CUDA;
        tensor->device.id = value->memory.id;
    }
    if (value->type == HEFT_NO_TYPE || heft_ort_is_plain(value->type))
        return HEFT_OK;
    if (value->memory.is_on_gpu)
        return heft_fail(error, HEFT_UNSUPPORTED, "a tensor of %s must be in host memory",
                         heft_type_name(value->type));

    const bool is_container = heft_type_is(value->type, HEFT_CONTAINERS);
    const int64_t count = heft_ort_count(value);
    tensor->data = heft_arena_alloc(arena, (size_t)count,
                                    is_container ? sizeof *tensor : heft_type_size(value->type));
    if (!tensor->data)
        return heft_out_of_memory(error);
    if (heft_ort_is_packed(value->type))
        unpack(value, tensor->data);
    for (int64_t i = 0; value->type == HEFT_STRING && i < count; i++)
        ((const char **)tensor->data)[i] = heft_ort_string_at(value, i);
    for (int64_t i = 0; is_container && i < count; i++)
        HEFT_TRY(heft_ort_value_view(((OrtValue **)value->data)[i], arena,
                                     (heft_tensor *)tensor->data + i, error));
    return HEFT_OK;
}

heft_status heft_ort_value_fill(OrtValue *value, const heft_tensor *tensor, heft_error *error)
{
    const int64_t count = value->type == HEFT_NO_TYPE ? 0 : heft_ort_count(value);
    if (count == 0)
        return HEFT_OK;
    const void *data = (const char *)tensor->data + tensor->byte_offset;
    if (value->type == HEFT_STRING)
        return heft_ort_check(heft_ort_FillStringTensor(value, data, (size_t)count), error);
    if (heft_ort_is_packed(value->type)) {
        pack(data, value);
    } else if (heft_type_is(value->type, HEFT_CONTAINERS)) {
        for (int64_t i = 0; i < count; i++) {
            OrtValue **part = (OrtValue **)value->data + i;
            heft_ort_ReleaseValue(*part);
            HEFT_TRY(heft_ort_value_copy((const heft_tensor *)data + i, part, error));
        }
    } else {
        memcpy(value->data, data, heft_ort_bytes(value));
    }
    return HEFT_OK;
}

heft_status heft_ort_value_copy(const heft_tensor *tensor, OrtValue **value, heft_error *error)
{
    *value = heft_ort_value_with_room(tensor->type, tensor->rank, tensor->shape);
    const heft_status status =
        *value ? heft_ort_value_fill(*value, tensor, error) : heft_out_of_memory(error);
    if (status != HEFT_OK) {
        heft_ort_ReleaseValue(*value);
        *value = NULL;
    }
    return status;
}

heft_status heft_ort_value_of_array(const heft_array *array, OrtValue **value, heft_error *error)
{
    heft_arena arena = {0};
    heft_array dense;
    heft_status status = heft_array_clone(array, &arena, &dense, error);
    if (status == HEFT_OK) {
        const heft_tensor tensor = {dense.data, .rank = dense.rank, .type = dense.type,
                                    .shape = dense.dims};
        status = heft_ort_value_copy(&tensor, value, error);
    }
    heft_arena_release(&arena);
    return status;
}
