#include "session/taken_outputs.h"

#include <assert.h>
#include <string.h>

#include "base/memory/detach.h"

/* A result keeps all of its buffer alive, so one that fills less than half of it is copied out. */
enum {
    MOST_OVERSIZE = 2
};

typedef struct taken_output {
    heft_tensor tensor; /* first, since the caller holds its address */
    int64_t shape[HEFT_MAX_RANK];
    heft_detached on_host;
    heft_device_buffer on_device;
} taken_output;

static heft_status take_from_host(heft_frame *frame, size_t index, taken_output *taken,
                                  heft_error *error)
{
    const heft_array *result = heft_frame_output(frame, (int)index);
    heft_buffer *buffer = &frame->buffers[frame->program->results[index]];
    size_t bytes = heft_array_bytes(result);
    if (result->data == buffer->data && buffer->capacity <= MOST_OVERSIZE * bytes) {
        taken->on_host = heft_buffer_detach(buffer);
    } else {
        taken->on_host.data = heft_alloc_data(bytes);
        if (!taken->on_host.data)
            return heft_out_of_memory(error);
        if (bytes > 0)
            memcpy(taken->on_host.data, result->data, bytes);
    }
    taken->tensor.data = taken->on_host.data;
    return HEFT_OK;
}

static heft_status take(heft_context *context, size_t index, taken_output *taken, heft_error *error)
{
    const heft_tensor *result = &context->outputs[index].result;
    taken->tensor = *result;
    taken->tensor.shape = taken->shape;
    taken->tensor.strides = NULL;
    for (int axis = 0; axis < result->rank; axis++)
        taken->shape[axis] = result->shape[axis];
    if (!heft_is_on_a_gpu(result))
        return take_from_host(context->frame, index, taken, error);
    const char *name = context->model->onnx.outputs[index].name;
    return heft_context_take_device_memory(context, name, &taken->on_device, error);
}

heft_status heft_take_output(heft_context *context, size_t index, heft_tensor **tensor,
                             heft_error *error)
{
    heft_output_state *output = &context->outputs[index];
    const char *name = context->model->onnx.outputs[index].name;
    assert(context->has_results && !output->is_taken);
    if (!heft_type_is(output->result.type, HEFT_REALS | HEFT_COMPLEXES))
        return heft_fail(error, HEFT_BAD_ARGUMENT, "output '%s' is not a tensor of numbers", name);
    if (output->is_in_callers_buffer)
        return heft_fail(error, HEFT_BAD_ARGUMENT, "output '%s' is in the caller's buffer", name);

    taken_output *taken = heft_alloc(1, sizeof *taken);
    heft_status status = taken ? take(context, index, taken, error) : heft_out_of_memory(error);
    if (status != HEFT_OK) {
        heft_free(taken);
        return status;
    }
    output->is_taken = true;
    *tensor = &taken->tensor;
    return HEFT_OK;
}

void heft_release_taken_output(heft_tensor *tensor)
{
    taken_output *taken = (taken_output *)tensor;
    heft_detached_release(taken->on_host);
    heft_device_buffer_release(&taken->on_device);
    heft_free(taken);
}
