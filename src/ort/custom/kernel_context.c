/* One call of a custom operator. It asks for each output when it knows the shape. */
#include <string.h>

#include "ort/custom/exceptions.h"
#include "ort/custom/kernel.h"

struct OrtKernelContext {
    const heft_ort_kernel *kernel;
    const heft_call *call;
    OrtValue **inputs;  /* NULL where absent */
    OrtValue **outputs; /* NULL until asked for */
    size_t input_count;
    size_t output_count;
};

/* ---- The call ---- */

static heft_status lend_inputs(const OrtKernelContext *self)
{
    const heft_call *call = self->call;
    for (int i = 0; i < (int)self->input_count; i++) {
        const heft_array *input = heft_input(call, i);
        if (!input)
            continue;
        if (!heft_ort_is_plain(input->type)) {
            HEFT_TRY(heft_ort_value_of_array(input, &self->inputs[i], call->error));
            continue;
        }
        self->inputs[i] = heft_ort_value_new(input->type, input->rank, input->dims);
        if (!self->inputs[i])
            return heft_out_of_memory(call->error);
        self->inputs[i]->data = input->data;
    }
    return HEFT_OK;
}

/* Numbers are in their place already. */
static heft_status keep_output(const heft_call *call, int index, const OrtValue *value)
{
    heft_array *output = heft_output(call, index);
    if (!output || !value || heft_ort_is_plain(value->type))
        return HEFT_OK;
    heft_tensor made;
    HEFT_TRY(heft_ort_value_view(value, call->scratch, &made, call->error));
    HEFT_TRY(heft_allocate_output(call, index, value->rank, value->dims));
    const heft_array given = heft_array_make(made.type, made.rank, made.shape, made.data);
    heft_array lasting = given;
    if (made.type == HEFT_STRING)
        HEFT_TRY(heft_array_clone_deep(&given, call->storage, &lasting, call->error));
    heft_array_copy(output, &lasting);
    return HEFT_OK;
}

static OrtStatus *call_kernel(void *context)
{
    const heft_ort_kernel *kernel = ((OrtKernelContext *)context)->kernel;
    if (kernel->op->version >= 16 && kernel->op->KernelComputeV2)
        return kernel->op->KernelComputeV2(kernel->own, context);
    kernel->op->KernelCompute(kernel->own, context);
    return NULL;
}

static heft_status compute(OrtKernelContext *self)
{
    HEFT_TRY(lend_inputs(self));
    HEFT_TRY(heft_ort_check(heft_ort_guard(call_kernel, self), self->call->error));
    for (size_t i = 0; i < self->output_count; i++)
        HEFT_TRY(keep_output(self->call, (int)i, self->outputs[i]));
    return HEFT_OK;
}

heft_status heft_ort_compute(void *kernel, const heft_call *call)
{
    const heft_node *node = &((const heft_ort_kernel *)kernel)->info->node;
    const int count = node->input_count + node->output_count;
    OrtValue **values = heft_scratch(call, count, sizeof(OrtValue *));
    if (!values)
        return HEFT_OUT_OF_MEMORY;
    OrtKernelContext self = {kernel,
                             call,
                             values,
                             values + node->input_count,
                             (size_t)node->input_count,
                             (size_t)node->output_count};
    const heft_status status = compute(&self);
    for (int i = 0; i < count; i++)
        heft_ort_ReleaseValue(values[i]);
    return status;
}

/* ---- What the operator asks ---- */

OrtStatus *heft_ort_KernelContext_GetInputCount(const OrtKernelContext *context, size_t *count)
{
    *count = context->input_count;
    return NULL;
}

OrtStatus *heft_ort_KernelContext_GetOutputCount(const OrtKernelContext *context, size_t *count)
{
    *count = context->output_count;
    return NULL;
}

OrtStatus *heft_ort_KernelContext_GetInput(const OrtKernelContext *context, size_t index,
                                           const OrtValue **value)
{
    *value = index < context->input_count ? context->inputs[index] : NULL;
    return NULL;
}

static OrtStatus *make_output(const OrtKernelContext *context, size_t index, heft_type type,
                              const int64_t *dims, int rank)
{
    const heft_call *call = context->call;
    const heft_array *output = heft_output(call, (int)index);
    OrtValue **made = &context->outputs[index];
    if (!output || !heft_ort_is_plain(type)) {
        *made = heft_ort_value_with_room(type, rank, dims);
    } else {
        const heft_status status = heft_allocate_output(call, (int)index, rank, dims);
        HEFT_ORT_TRY(heft_ort_status(status, call->error));
        *made = heft_ort_value_new(type, rank, dims);
        if (*made)
            (*made)->data = output->data;
    }
    return *made ? NULL : heft_ort_out_of_memory();
}

OrtStatus *heft_ort_KernelContext_GetOutput(OrtKernelContext *context, size_t index,
                                            const int64_t *dims, size_t rank, OrtValue **value)
{
    *value = NULL;
    if (index >= context->output_count)
        return NULL;
    const heft_type type = context->kernel->info->outputs[index].type;
    if (!heft_output(context->call, (int)index) &&
        heft_ort_output_kind(context->kernel->op, index) == INPUT_OUTPUT_OPTIONAL)
        return NULL;
    HEFT_ORT_TRY(heft_ort_check_tensor(heft_type_to_onnx(type), dims, rank));
    const OrtValue *earlier = context->outputs[index];
    if (!earlier)
        HEFT_ORT_TRY(make_output(context, index, type, dims, (int)rank));
    else if ((size_t)earlier->rank != rank ||
             (rank > 0 && memcmp(earlier->dims, dims, rank * sizeof *dims) != 0))
        return heft_ort_fail(ORT_FAIL, "output %zu has been given another shape", index);
    *value = context->outputs[index];
    return NULL;
}

OrtStatus *heft_ort_KernelContext_GetAllocator(const OrtKernelContext *context,
                                               const OrtMemoryInfo *memory,
                                               OrtAllocator **allocator)
{
    (void)context;
    return heft_ort_allocator_for(memory, allocator);
}

OrtStatus *heft_ort_KernelContext_GetLogger(const OrtKernelContext *context,
                                            const OrtLogger **logger)
{
    return heft_ort_KernelInfo_GetLogger(context->kernel->info, logger);
}

/* Custom operators run on the host, which has no stream and no resources. */
OrtStatus *heft_ort_KernelContext_GetGPUComputeStream(const OrtKernelContext *context,
                                                      void **stream)
{
    (void)context;
    *stream = NULL;
    return NULL;
}

OrtStatus *heft_ort_KernelContext_GetResource(const OrtKernelContext *context, int version, int id,
                                              void **resource)
{
    (void)version;
    (void)id;
    return heft_ort_KernelContext_GetGPUComputeStream(context, resource);
}

/* ---- Parallel loops ---- */

typedef struct loop {
    void (*body)(void *user, size_t index);
    void *user;
    _Atomic(OrtStatus *) failure; /* the first */
} loop;

typedef struct iteration {
    const loop *loop;
    size_t index;
} iteration;

static OrtStatus *call_body(void *argument)
{
    const iteration *self = argument;
    self->loop->body(self->loop->user, self->index);
    return NULL;
}

static void iterate(void *argument, int64_t index, int worker)
{
    (void)worker;
    loop *self = argument;
    OrtStatus *none = NULL;
    OrtStatus *status = heft_ort_guard(call_body, &(iteration){self, (size_t)index});
    if (status && !atomic_compare_exchange_strong(&self->failure, &none, status))
        heft_ort_ReleaseStatus(status);
}

OrtStatus *heft_ort_KernelContext_ParallelFor(const OrtKernelContext *context,
                                              void (*body)(void *, size_t), size_t count,
                                              size_t batches, void *user)
{
    (void)batches;
    loop self = {body, user};
    heft_parallel_for(context->call->share, (int64_t)count, iterate, &self);
    return self.failure;
}
