/* Arrays on devices that a binding's callers own, and waiting for other libraries' arrays. */
#include <assert.h>
#include <stdatomic.h>

#include "session/context.h"
#include "session/tensors.h"

struct heft_device_array {
    atomic_int references;
    heft_device_buffer memory; /* empty if the array lies in the caller's */
    heft_array array;
};

static heft_status allocate(heft_device_array **array, heft_error *error)
{
    *array = heft_alloc(1, sizeof **array);
    if (!*array)
        return heft_out_of_memory(error);
    (*array)->references = 1;
    return HEFT_OK;
}

static heft_status discard_on_failure(heft_status status, heft_device_array **array)
{
    if (status != HEFT_OK) {
        heft_device_array_release(*array);
        *array = NULL;
    }
    return status;
}

static heft_status place(heft_device_array *self, const char *name, heft_tensor tensor,
                         heft_error *error)
{
    const heft_device *device;
    HEFT_TRY(heft_find_gpu(name, &device, error));
    if (tensor.data && device->kind != HEFT_CUDA)
        return heft_fail(error, HEFT_BAD_ARGUMENT, "%s has no addresses; use an OrtValue", name);

    /* The shape is checked before there is memory for it, and that check wants an address. */
    void *given = tensor.data;
    tensor.data = self;
    HEFT_TRY(heft_tensor_to_array(&tensor, NULL, &self->array, error));
    self->memory.device = device;
    if (!given)
        HEFT_TRY(heft_device_buffer_reserve(&self->memory, heft_array_bytes(&self->array), error));
    self->array.data = given ? given : self->memory.data;
    self->array.device = device;
    return HEFT_OK;
}

heft_status heft_device_array_create(const char *device, const heft_tensor *tensor,
                                     heft_device_array **array, heft_error *error)
{
    HEFT_TRY(allocate(array, error));
    return discard_on_failure(place(*array, device, *tensor, error), array);
}

static heft_status take(heft_device_array *self, heft_context *context, const char *output,
                        heft_error *error)
{
    int index;
    HEFT_TRY(heft_model_find_output(context->model, output, &index, error));
    const heft_tensor *result = &context->outputs[index].result;
    assert(context->has_results && heft_is_on_a_gpu(result));
    HEFT_TRY(heft_context_take_device_memory(context, output, &self->memory, error));
    self->array = heft_array_make(result->type, result->rank, result->shape, self->memory.data);
    self->array.device = self->memory.device;
    return HEFT_OK;
}

heft_status heft_device_array_take(heft_context *context, const char *output,
                                   heft_device_array **array, heft_error *error)
{
    HEFT_TRY(allocate(array, error));
    return discard_on_failure(take(*array, context, output, error), array);
}

void heft_device_array_retain(heft_device_array *array)
{
    array->references++;
}

void heft_device_array_release(heft_device_array *array)
{
    if (array && atomic_fetch_sub(&array->references, 1) == 1) {
        heft_device_buffer_release(&array->memory);
        heft_free(array);
    }
}

heft_tensor heft_device_array_tensor(const heft_device_array *array)
{
    const heft_array *own = &array->array;
    heft_tensor tensor = {
        .rank = own->rank, .type = own->type, .shape = own->dims, .strides = own->strides};
    heft_locate(own, &tensor);
    return tensor;
}

const char *heft_device_array_device(const heft_device_array *array)
{
    return array->array.device->name;
}

static size_t bytes_to_copy(const heft_device_array *array, size_t size)
{
    size_t whole = heft_array_bytes(&array->array);
    return size < whole ? size : whole;
}

heft_status heft_device_array_read(const heft_device_array *array, void *to, size_t size,
                                   heft_error *error)
{
    return heft_device_transfer(array->array.device, HEFT_TO_HOST, to, array->array.data,
                                bytes_to_copy(array, size), error);
}

heft_status heft_device_array_write(const heft_device_array *array, const void *from, size_t size,
                                    heft_error *error)
{
    return heft_device_transfer(array->array.device, HEFT_TO_DEVICE, array->array.data, from,
                                bytes_to_copy(array, size), error);
}

heft_status heft_device_array_await_owner(const heft_device_array *array, heft_error *error)
{
    if (array->memory.data)
        return HEFT_OK;
    heft_queue default_stream = {array->array.device};
    HEFT_TRY(heft_device_check(default_stream.device, error));
    return heft_queue_finish(&default_stream, error);
}

/* ---- Consumers' streams ---- */

struct heft_consumer_stream {
    heft_queue queue;
};

static heft_status open_queue(heft_queue *queue, int index, heft_error *error)
{
    if (queue->device && queue->device->index == index)
        return heft_device_check(queue->device, error);
    char name[32];
    snprintf(name, sizeof name, "%s:%d", heft_device_kind_name(HEFT_CUDA), index);
    const heft_device *device;
    HEFT_TRY(heft_find_gpu(name, &device, error));
    heft_queue_close(queue);
    return heft_queue_open(queue, device, error);
}

heft_status heft_consumer_stream_open(heft_consumer_stream **stream, int device_index,
                                      void **handle, heft_error *error)
{
    if (!*stream)
        *stream = heft_alloc(1, sizeof **stream);
    if (!*stream)
        return heft_out_of_memory(error);
    HEFT_TRY(open_queue(&(*stream)->queue, device_index, error));
    *handle = (*stream)->queue.handle;
    return HEFT_OK;
}

heft_status heft_consumer_stream_finish(heft_consumer_stream *stream, heft_error *error)
{
    return heft_queue_finish(&stream->queue, error);
}

void heft_consumer_stream_close(heft_consumer_stream *stream)
{
    if (stream)
        heft_queue_close(&stream->queue);
    heft_free(stream);
}
