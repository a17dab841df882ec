/* What a custom operator may ask about its node. */
#include <string.h>

#include "ort/custom/kernel.h"
#include "ort/type_info.h"

/* ---- Copying the node. The arena remembers a failure. ---- */

static const char *keep(heft_arena *arena, const char *text)
{
    return heft_arena_string(arena, text, strlen(text));
}

static heft_port *copy_ports(heft_arena *arena, heft_value *const *values, int count)
{
    heft_port *ports = heft_arena_alloc(arena, (size_t)count, sizeof *ports);
    for (int i = 0; ports && i < count; i++)
        ports[i] = (heft_port){keep(arena, values[i] ? values[i]->name : ""), "",
                               values[i] ? values[i]->type : HEFT_NO_TYPE, .rank = -1};
    return ports;
}

static void copy_attr(heft_arena *arena, const heft_attr *from, heft_attr *to)
{
    heft_error unused;
    *to = (heft_attr){keep(arena, from->name), from->kind, .string_size = from->string_size};
    if (from->kind != HEFT_ATTR_ARRAY ||
        heft_array_clone_deep(&from->array, arena, &to->array, &unused) != HEFT_OK)
        return;
    if (from->string_size > 0)
        *(const char **)to->array.data =
            heft_arena_string(arena, *(const char **)from->array.data, from->string_size);
}

heft_status heft_ort_describe_node(const heft_node *node, const OrtLogger *logger,
                                   OrtKernelInfo **info, heft_error *error)
{
    OrtKernelInfo *self = *info = heft_alloc(1, sizeof *self);
    if (!self)
        return heft_out_of_memory(error);
    heft_arena *arena = &self->arena;
    self->references = 1;
    self->logger = *logger;
    self->original = node;
    self->node = (heft_node){
        .name = keep(arena, node->name),
        .domain = keep(arena, node->domain),
        .op_type = keep(arena, node->op_type),
        .opset = node->opset,
        .attrs = heft_arena_alloc(arena, (size_t)node->attr_count, sizeof(heft_attr)),
        .input_count = node->input_count,
        .output_count = node->output_count,
        .attr_count = node->attr_count,
    };
    for (int i = 0; self->node.attrs && i < node->attr_count; i++)
        copy_attr(arena, &node->attrs[i], &self->node.attrs[i]);
    self->inputs = copy_ports(arena, node->inputs, node->input_count);
    self->outputs = copy_ports(arena, node->outputs, node->output_count);
    self->constants = heft_arena_alloc(arena, (size_t)node->input_count, sizeof(OrtValue *));
    return arena->failed ? heft_out_of_memory(error) : HEFT_OK;
}

OrtStatus *heft_ort_CopyKernelInfo(const OrtKernelInfo *info, OrtKernelInfo **copy)
{
    *copy = (OrtKernelInfo *)info;
    (*copy)->references++;
    return NULL;
}

void heft_ort_ReleaseKernelInfo(OrtKernelInfo *info)
{
    if (!info || --info->references > 0)
        return;
    for (int i = 0; info->constants && i < info->node.input_count; i++)
        heft_ort_ReleaseValue(info->constants[i]);
    heft_arena_release(&info->arena);
    heft_free(info);
}

/* ---- Attributes ---- */

static OrtStatus *find(const OrtKernelInfo *info, const char *name, heft_type type, int rank,
                       const heft_array **array)
{
    *array = heft_attr_array(&info->node, name);
    if (*array && (*array)->type == type && (*array)->rank == rank)
        return NULL;
    return heft_ort_fail(ORT_FAIL, "the node has no attribute '%s' that is %s %s", name,
                         rank ? "a list of" : "one", heft_type_name(type));
}

static OrtStatus *read_numbers(const OrtKernelInfo *info, const char *name, heft_type type,
                               int rank, void *numbers, size_t *count)
{
    const heft_array *array;
    HEFT_ORT_TRY(find(info, name, type, rank, &array));
    return heft_ort_fill(array->data, (size_t)heft_array_count(array), heft_type_size(type),
                         numbers, count);
}

OrtStatus *heft_ort_KernelInfoGetAttribute_float(const OrtKernelInfo *info, const char *name,
                                                 float *number)
{
    return read_numbers(info, name, HEFT_FLOAT32, 0, number, &(size_t){1});
}

OrtStatus *heft_ort_KernelInfoGetAttribute_int64(const OrtKernelInfo *info, const char *name,
                                                 int64_t *number)
{
    return read_numbers(info, name, HEFT_INT64, 0, number, &(size_t){1});
}

OrtStatus *heft_ort_KernelInfoGetAttributeArray_float(const OrtKernelInfo *info, const char *name,
                                                      float *numbers, size_t *count)
{
    return read_numbers(info, name, HEFT_FLOAT32, 1, numbers, count);
}

OrtStatus *heft_ort_KernelInfoGetAttributeArray_int64(const OrtKernelInfo *info, const char *name,
                                                      int64_t *numbers, size_t *count)
{
    return read_numbers(info, name, HEFT_INT64, 1, numbers, count);
}

/* Tokenisers keep whole binary files in these. */
OrtStatus *heft_ort_KernelInfoGetAttribute_string(const OrtKernelInfo *info, const char *name,
                                                  char *buffer, size_t *size)
{
    const heft_array *array;
    HEFT_ORT_TRY(find(info, name, HEFT_STRING, 0, &array));
    const char *string = *(const char **)array->data;
    const size_t length = heft_attr_find(&info->node, name)->string_size;
    return heft_ort_fill(string, (length ? length : strlen(string)) + 1, 1, buffer, size);
}

OrtStatus *heft_ort_KernelInfoGetAttribute_tensor(const OrtKernelInfo *info, const char *name,
                                                  OrtAllocator *allocator, OrtValue **value)
{
    (void)allocator;
    const heft_array *array = heft_attr_array(&info->node, name);
    if (!array)
        return heft_ort_fail(ORT_FAIL, "the node has no attribute '%s' that is a tensor", name);
    heft_error error;
    return heft_ort_status(heft_ort_value_of_array(array, value, &error), &error);
}

/* ---- Inputs and outputs ---- */

static OrtStatus *expect_input(const OrtKernelInfo *info, size_t index)
{
    return heft_ort_check_index(index, (size_t)info->node.input_count, "inputs");
}

static OrtStatus *expect_output(const OrtKernelInfo *info, size_t index)
{
    return heft_ort_check_index(index, (size_t)info->node.output_count, "outputs");
}

OrtStatus *heft_ort_KernelInfo_GetInputCount(const OrtKernelInfo *info, size_t *count)
{
    *count = (size_t)info->node.input_count;
    return NULL;
}

OrtStatus *heft_ort_KernelInfo_GetOutputCount(const OrtKernelInfo *info, size_t *count)
{
    *count = (size_t)info->node.output_count;
    return NULL;
}

OrtStatus *heft_ort_KernelInfo_GetInputName(const OrtKernelInfo *info, size_t index, char *buffer,
                                            size_t *size)
{
    HEFT_ORT_TRY(expect_input(info, index));
    return heft_ort_fill_text(info->inputs[index].name, buffer, size);
}

OrtStatus *heft_ort_KernelInfo_GetOutputName(const OrtKernelInfo *info, size_t index, char *buffer,
                                             size_t *size)
{
    HEFT_ORT_TRY(expect_output(info, index));
    return heft_ort_fill_text(info->outputs[index].name, buffer, size);
}

OrtStatus *heft_ort_KernelInfo_GetInputTypeInfo(const OrtKernelInfo *info, size_t index,
                                                OrtTypeInfo **type)
{
    HEFT_ORT_TRY(expect_input(info, index));
    return heft_ort_describe_port(&info->inputs[index], type);
}

OrtStatus *heft_ort_KernelInfo_GetOutputTypeInfo(const OrtKernelInfo *info, size_t index,
                                                 OrtTypeInfo **type)
{
    HEFT_ORT_TRY(expect_output(info, index));
    return heft_ort_describe_port(&info->outputs[index], type);
}

OrtStatus *heft_ort_KernelInfoGetConstantInput_tensor(const OrtKernelInfo *info, size_t index,
                                                      int *is_constant, const OrtValue **value)
{
    HEFT_ORT_TRY(expect_input(info, index));
    const heft_value *input = info->original ? info->original->inputs[index] : NULL;
    OrtValue **kept = &info->constants[index];
    heft_error error;
    if (!*kept && input && input->constant)
        HEFT_ORT_TRY(
            heft_ort_status(heft_ort_value_of_array(input->constant, kept, &error), &error));
    *is_constant = *kept != NULL;
    *value = *kept;
    return NULL;
}

/* ---- The rest ---- */

OrtStatus *heft_ort_KernelInfo_GetNodeName(const OrtKernelInfo *info, char *buffer, size_t *size)
{
    return heft_ort_fill_text(info->node.name, buffer, size);
}

OrtStatus *heft_ort_KernelInfo_GetOperatorDomain(const OrtKernelInfo *info, char *buffer,
                                                 size_t *size)
{
    return heft_ort_fill_text(info->node.domain, buffer, size);
}

OrtStatus *heft_ort_KernelInfo_GetOperatorType(const OrtKernelInfo *info, char *buffer,
                                               size_t *size)
{
    return heft_ort_fill_text(info->node.op_type, buffer, size);
}

OrtStatus *heft_ort_KernelInfo_GetLogger(const OrtKernelInfo *info, const OrtLogger **logger)
{
    *logger = &info->logger;
    return NULL;
}

OrtStatus *heft_ort_KernelInfoGetAllocator(const OrtKernelInfo *info, OrtMemType type,
                                           OrtAllocator **allocator)
{
    (void)info;
    (void)type;
    return heft_ort_GetAllocatorWithDefaultOptions(allocator);
}
