#include "session/tensors.h"

#include <inttypes.h>
#include <string.h>

#include "base/memory/alloc.h"

enum {
    DLPACK_PINNED_HOST = 3,
    DEEPEST_CONTAINER = 2
};

bool heft_is_on_a_gpu(const heft_tensor *tensor)
{
    return tensor->device.type == HEFT_CUDA || tensor->device.type == HEFT_OPENCL;
}

static heft_status describe(const heft_tensor *tensor, heft_array *array, heft_error *error)
{
    /* An empty tensor needs no memory, but offsets are added to its address. */
    static _Alignas(HEFT_ALIGNMENT) char nothing[1];

    if (!heft_type_is(tensor->type, HEFT_ANYTHING))
        return heft_fail(error, HEFT_BAD_INPUT, "its type, %#x, is no heft_type", tensor->type);
    if (tensor->rank < 0 || tensor->rank > HEFT_MAX_RANK)
        return heft_fail(error, HEFT_BAD_INPUT, "its rank is %d; expected 0 to %d", tensor->rank,
                         HEFT_MAX_RANK);
    if (tensor->rank > 0 && !tensor->shape)
        return heft_fail(error, HEFT_BAD_INPUT, "its shape is a null pointer");

    *array = (heft_array){tensor->type};
    heft_set_shape(array, tensor->rank, tensor->shape);
    HEFT_TRY(heft_check_shape(array, error));
    heft_make_dense(array);
    if (heft_array_count(array) == 0) {
        array->data = nothing;
        return HEFT_OK;
    }
    if (!tensor->data)
        return heft_fail(error, HEFT_BAD_INPUT, "its data is a null pointer");
    array->data = (char *)tensor->data + tensor->byte_offset;
    if (tensor->strides)
        memcpy(array->strides, tensor->strides, (size_t)tensor->rank * sizeof(int64_t));
    return HEFT_OK;
}

static heft_status check_device(const heft_tensor *tensor, int depth, heft_error *error)
{
    int32_t type = tensor->device.type;
    if (type == 0 || type == HEFT_CPU || type == DLPACK_PINNED_HOST)
        return HEFT_OK;
    if (type != HEFT_CUDA && type != HEFT_OPENCL)
        return heft_fail(error, HEFT_BAD_INPUT,
                         "it is on a device of DLPack's type %d; expected the host, CUDA or OpenCL",
                         type);
    if (depth > 0 || !heft_type_is(tensor->type, HEFT_REALS | HEFT_COMPLEXES))
        return heft_fail(error, HEFT_BAD_INPUT,
                         "strings, sequences and maps must be in host memory");
    return HEFT_OK;
}

static heft_status check_map(const heft_array *parts, int64_t count, heft_error *error)
{
    if (count == 2 && parts[0].rank == 1 && heft_same_shape(&parts[0], &parts[1]) &&
        (parts[0].type == HEFT_INT64 || parts[0].type == HEFT_STRING))
        return HEFT_OK;
    return heft_fail(error, HEFT_BAD_INPUT,
                     "a map must be two lists of one length: int64 or string keys, then values");
}

static heft_status import_nested(const heft_tensor *tensor, int depth, heft_arena *arena,
                                 heft_array *array, heft_error *error)
{
    HEFT_TRY(describe(tensor, array, error));
    HEFT_TRY(check_device(tensor, depth, error));
    if (!heft_type_is(array->type, HEFT_CONTAINERS))
        return HEFT_OK;
    if (array->rank != 1 || !heft_is_dense(array) || depth == DEEPEST_CONTAINER)
        return heft_fail(error, HEFT_BAD_INPUT, "a %s must be a dense list of tensors",
                         heft_type_name(array->type));

    const heft_tensor *given = array->data;
    heft_array *elements = heft_arena_alloc(arena, (size_t)array->dims[0], sizeof *elements);
    if (!elements)
        return heft_out_of_memory(error);
    for (int64_t i = 0; i < array->dims[0]; i++)
        HEFT_TRY(import_nested(&given[i], depth + 1, arena, &elements[i], error));
    array->data = elements;
    return array->type == HEFT_MAP ? check_map(elements, array->dims[0], error) : HEFT_OK;
}

heft_status heft_tensor_to_array(const heft_tensor *tensor, heft_arena *arena, heft_array *array,
                                 heft_error *error)
{
    return import_nested(tensor, 0, arena, array, error);
}

static heft_status check_elements(const heft_array *array, const heft_port *port, heft_error *error)
{
    const heft_array *elements = array->data;
    for (int64_t i = array->type == HEFT_MAP; i < array->dims[0]; i++)
        if (elements[i].type != port->element_type)
            return heft_fail(error, HEFT_BAD_INPUT, "it holds %s; expected %s",
                             heft_type_name(elements[i].type), port->type_name);
    return HEFT_OK;
}

static bool has_declared_shape(const heft_array *array, const heft_port *port)
{
    /* ONNX Runtime allows this, and sherpa-onnx gives Silero VAD its rate so. */
    if (port->rank == 0)
        return heft_array_count(array) == 1;
    if (port->rank >= 0 && array->rank != port->rank)
        return false;
    for (int axis = 0; axis < port->rank; axis++)
        if (port->shape[axis] >= 0 && port->shape[axis] != array->dims[axis])
            return false;
    return true;
}

heft_status heft_check_against_port(const heft_array *array, const heft_port *port,
                                    heft_error *error)
{
    if (array->type != port->type)
        return heft_fail(error, HEFT_BAD_INPUT, "it has type %s; expected %s",
                         heft_type_name(array->type), heft_type_name(port->type));
    if (heft_type_is(array->type, HEFT_CONTAINERS))
        return check_elements(array, port, error);
    if (has_declared_shape(array, port))
        return HEFT_OK;

    heft_error_set(error, HEFT_BAD_INPUT, "it has shape %s; expected [",
                   heft_shape_text(array).text);
    for (int axis = 0; axis < port->rank; axis++) {
        const char *name = port->dim_names[axis];
        if (port->shape[axis] >= 0)
            heft_error_append(error, "%s%" PRId64, axis ? ", " : "", port->shape[axis]);
        else
            heft_error_append(error, "%s%s", axis ? ", " : "", name[0] ? name : "?");
    }
    heft_error_append(error, "]");
    return HEFT_BAD_INPUT;
}

heft_status heft_array_to_tensor(const heft_array *array, heft_arena *arena, heft_tensor *tensor,
                                 heft_error *error)
{
    *tensor = (heft_tensor){
        .data = array->data,
        .device.type = HEFT_CPU,
        .rank = array->rank,
        .type = array->type,
        .shape = array->dims,
    };
    if (!heft_type_is(array->type, HEFT_CONTAINERS))
        return HEFT_OK;

    const heft_array *elements = array->data;
    heft_tensor *tensors = heft_arena_alloc(arena, (size_t)array->dims[0], sizeof *tensors);
    if (!tensors)
        return heft_out_of_memory(error);
    for (int64_t i = 0; i < array->dims[0]; i++)
        HEFT_TRY(heft_array_to_tensor(&elements[i], arena, &tensors[i], error));
    tensor->data = tensors;
    return HEFT_OK;
}
