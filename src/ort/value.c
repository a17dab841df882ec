/* Making values, and reading tensors of numbers and containers. */
#include "ort/value.h"

#include <string.h>

enum {
    MOST_INLINE_BYTES = 4 << 10
};

size_t heft_ort_bytes(const OrtValue *value)
{
    const size_t count = (size_t)heft_ort_count(value);
    if (heft_type_is(value->type, HEFT_CONTAINERS))
        return count * sizeof(OrtValue *);
    return (count * (size_t)heft_type_bits(value->type) + 7) / 8;
}

static OrtValue describe(heft_type type, int rank, const int64_t *dims)
{
    OrtValue value = {1, type, rank, .memory = heft_ort_host_memory};
    for (int axis = 0; axis < rank; axis++)
        value.dims[axis] = dims[axis];
    return value;
}

static OrtValue *allocate(const OrtValue *described, size_t spare_bytes)
{
    OrtValue *value = heft_realloc(NULL, 1, sizeof *value + spare_bytes);
    return value ? memcpy(value, described, sizeof *value) : NULL;
}

OrtValue *heft_ort_value_new(heft_type type, int rank, const int64_t *dims)
{
    const OrtValue described = describe(type, rank, dims);
    return allocate(&described, 0);
}

OrtValue *heft_ort_value_with_room(heft_type type, int rank, const int64_t *dims)
{
    const OrtValue described = describe(type, rank, dims);
    const size_t bytes = heft_ort_bytes(&described);
    const bool holds_pointers = heft_type_is(type, HEFT_STRINGS | HEFT_CONTAINERS);
    const bool is_inline = holds_pointers || bytes <= MOST_INLINE_BYTES;
    OrtValue *value = allocate(&described, is_inline ? bytes + HEFT_ALIGNMENT : 0);
    if (!value)
        return NULL;
    if (is_inline) {
        char *after = (char *)(value + 1);
        value->data = after + -(uintptr_t)after % HEFT_ALIGNMENT;
        if (holds_pointers)
            memset(value->data, 0, bytes);
        return value;
    }
    heft_ort_GetAllocatorWithDefaultOptions(&value->allocator);
    value->data = value->allocator->Alloc(value->allocator, bytes);
    if (value->data)
        return value;
    heft_free(value);
    return NULL;
}

void heft_ort_ReleaseValue(OrtValue *value)
{
    if (!value || atomic_fetch_sub_explicit(&value->references, 1, memory_order_acq_rel) > 1)
        return;
    const bool is_container = value->type == HEFT_SEQUENCE || value->type == HEFT_MAP;
    const int64_t owned = is_container || value->type == HEFT_STRING ? heft_ort_count(value) : 0;
    for (int64_t i = 0; i < owned; i++) {
        if (is_container)
            heft_ort_ReleaseValue(((OrtValue **)value->data)[i]);
        else
            heft_free(((char **)value->data)[i]);
    }
    if (value->allocator && value->data)
        value->allocator->Free(value->allocator, value->data);
    heft_tensor_release(value->taken);
    heft_device_array_release(value->on_gpu);
    heft_free(value);
}

/* ---- Making tensors ---- */

OrtStatus *heft_ort_check_tensor(ONNXTensorElementDataType type, const int64_t *dims, size_t rank)
{
    if (heft_type_from_onnx(type) == HEFT_NO_TYPE)
        return heft_ort_fail(ORT_NOT_IMPLEMENTED, "%d is no type of element that heft has", type);
    if (rank > HEFT_MAX_RANK)
        return heft_ort_fail(ORT_NOT_IMPLEMENTED, "the rank is %zu, and heft's highest is %d", rank,
                             HEFT_MAX_RANK);
    heft_array array = {heft_type_from_onnx(type)};
    heft_set_shape(&array, (int)rank, dims);
    heft_error error;
    return heft_check_shape(&array, &error) == HEFT_OK ? NULL
                                                       : heft_ort_failure(HEFT_BAD_INPUT, &error);
}

OrtStatus *heft_ort_CreateTensorAsOrtValue(OrtAllocator *allocator, const int64_t *dims,
                                           size_t rank, ONNXTensorElementDataType code,
                                           OrtValue **made)
{
    HEFT_ORT_TRY(heft_ort_check_tensor(code, dims, rank));
    const heft_type type = heft_type_from_onnx(code);
    OrtAllocator *own;
    heft_ort_GetAllocatorWithDefaultOptions(&own);
    if (allocator == own || type == HEFT_STRING) {
        *made = heft_ort_value_with_room(type, (int)rank, dims);
        return *made ? NULL : heft_ort_out_of_memory();
    }
    OrtValue *value = heft_ort_value_new(type, (int)rank, dims);
    if (!value)
        return heft_ort_out_of_memory();
    value->memory = *allocator->Info(allocator);
    value->allocator = allocator;
    OrtStatus *status = heft_ort_AllocatorAlloc(allocator, heft_ort_bytes(value), &value->data);
    if (status)
        heft_ort_ReleaseValue(value);
    else
        *made = value;
    return status;
}

OrtStatus *heft_ort_CreateTensorWithDataAsOrtValue(const OrtMemoryInfo *memory, void *data,
                                                   size_t size, const int64_t *dims, size_t rank,
                                                   ONNXTensorElementDataType code, OrtValue **made)
{
    HEFT_ORT_TRY(heft_ort_check_tensor(code, dims, rank));
    OrtValue described = describe(heft_type_from_onnx(code), (int)rank, dims);
    if (described.type == HEFT_STRING)
        return heft_ort_fail(ORT_NOT_IMPLEMENTED, "strings cannot lie in a caller's memory; make "
                                                  "the tensor with CreateTensorAsOrtValue");
    if (size < heft_ort_bytes(&described))
        return heft_ort_fail(ORT_INVALID_ARGUMENT, "the buffer has %zu bytes, and %zu are needed",
                             size, heft_ort_bytes(&described));
    described.memory = *memory;
    described.data = data;
    *made = allocate(&described, 0);
    return *made ? NULL : heft_ort_out_of_memory();
}

OrtStatus *heft_ort_CreateTensorWithDataAndDeleterAsOrtValue(OrtAllocator *deleter, void *data,
                                                             size_t size, const int64_t *dims,
                                                             size_t rank,
                                                             ONNXTensorElementDataType code,
                                                             OrtValue **made)
{
    HEFT_ORT_TRY(heft_ort_CreateTensorWithDataAsOrtValue(deleter->Info(deleter), data, size, dims,
                                                         rank, code, made));
    (*made)->allocator = deleter;
    return NULL;
}

/* ---- Reading tensors ---- */

OrtStatus *heft_ort_IsTensor(const OrtValue *value, int *is_tensor)
{
    *is_tensor = heft_type_is(value->type, HEFT_TENSORS);
    return NULL;
}

OrtStatus *heft_ort_IsSparseTensor(const OrtValue *value, int *is_sparse)
{
    (void)value;
    *is_sparse = false;
    return NULL;
}

OrtStatus *heft_ort_HasValue(const OrtValue *value, int *has_value)
{
    *has_value = value->type != HEFT_NO_TYPE;
    return NULL;
}

/* ONNX Runtime would give C++ objects for strings. */
static OrtStatus *expect_numbers(const OrtValue *value)
{
    if (heft_type_is(value->type, HEFT_REALS | HEFT_COMPLEXES))
        return NULL;
    return heft_ort_fail(ORT_INVALID_ARGUMENT, "the value is not a tensor of numbers");
}

OrtStatus *heft_ort_GetTensorMutableData(OrtValue *value, void **data)
{
    HEFT_ORT_TRY(expect_numbers(value));
    *data = value->data;
    return NULL;
}

OrtStatus *heft_ort_GetTensorData(const OrtValue *value, const void **data)
{
    HEFT_ORT_TRY(expect_numbers(value));
    *data = value->data;
    return NULL;
}

OrtStatus *heft_ort_GetTensorSizeInBytes(const OrtValue *value, size_t *size)
{
    HEFT_ORT_TRY(expect_numbers(value));
    *size = heft_ort_bytes(value);
    return NULL;
}

OrtStatus *heft_ort_GetTensorMemoryInfo(const OrtValue *value, const OrtMemoryInfo **memory)
{
    *memory = &value->memory;
    return NULL;
}

OrtStatus *heft_ort_TensorAt(OrtValue *value, const int64_t *place, size_t rank, void **element)
{
    if (!heft_ort_is_plain(value->type) || rank != (size_t)value->rank)
        return heft_ort_fail(ORT_INVALID_ARGUMENT,
                             "expected a tensor of whole bytes, and an index for each of its axes");
    size_t offset = 0;
    for (int axis = 0; axis < value->rank; axis++) {
        HEFT_ORT_TRY(heft_ort_check_index((size_t)place[axis], (size_t)value->dims[axis],
                                          "elements along the axis"));
        offset = offset * (size_t)value->dims[axis] + (size_t)place[axis];
    }
    *element = (char *)value->data + offset * heft_type_size(value->type);
    return NULL;
}

/* ---- Sequences and maps. Their parts are copied in and out, as ONNX Runtime's callers expect.
 * ---- */

static OrtStatus *copy_of(const OrtValue *value, OrtValue **copy)
{
    if (value->memory.is_on_gpu)
        return heft_ort_fail(ORT_NOT_IMPLEMENTED, "sequences and maps must be in host memory");
    heft_arena arena = {0};
    heft_tensor tensor;
    heft_error error;
    heft_status status = heft_ort_value_view(value, &arena, &tensor, &error);
    if (status == HEFT_OK)
        status = heft_ort_value_copy(&tensor, copy, &error);
    heft_arena_release(&arena);
    return heft_ort_status(status, &error);
}

static OrtStatus *check_parts(const OrtValue *const *parts, size_t count, ONNXType kind)
{
    if (kind == ONNX_TYPE_MAP) {
        const bool is_sound = count == 2 && parts[0]->rank == 1 &&
                              (parts[0]->type == HEFT_INT64 || parts[0]->type == HEFT_STRING) &&
                              heft_ort_count(parts[0]) == heft_ort_count(parts[1]);
        return is_sound ? NULL
                        : heft_ort_fail(ORT_FAIL, "a map takes two lists of one length: int64 or "
                                                  "string keys, then values");
    }
    if (kind != ONNX_TYPE_SEQUENCE || count == 0)
        return heft_ort_fail(ORT_FAIL, "expected a map, or a sequence of one value or more");
    for (size_t i = 0; i < count; i++)
        if (parts[i]->type != parts[0]->type || parts[i]->type == HEFT_SEQUENCE)
            return heft_ort_fail(ORT_FAIL, "a sequence holds maps, or tensors of one type");
    return NULL;
}

OrtStatus *heft_ort_CreateValue(const OrtValue *const *parts, size_t count, ONNXType kind,
                                OrtValue **made)
{
    HEFT_ORT_TRY(check_parts(parts, count, kind));
    const heft_type type = kind == ONNX_TYPE_MAP ? HEFT_MAP : HEFT_SEQUENCE;
    OrtValue *value = heft_ort_value_with_room(type, 1, &(int64_t){(int64_t)count});
    OrtStatus *status = value ? NULL : heft_ort_out_of_memory();
    for (size_t i = 0; !status && i < count; i++)
        status = copy_of(parts[i], (OrtValue **)value->data + i);
    if (status)
        heft_ort_ReleaseValue(value);
    else
        *made = value;
    return status;
}

OrtStatus *heft_ort_GetValueCount(const OrtValue *value, size_t *count)
{
    if (!heft_type_is(value->type, HEFT_CONTAINERS))
        return heft_ort_fail(ORT_FAIL, "the value is neither a sequence nor a map");
    *count = (size_t)value->dims[0];
    return NULL;
}

OrtStatus *heft_ort_GetValue(const OrtValue *value, int index, OrtAllocator *allocator,
                             OrtValue **part)
{
    (void)allocator;
    size_t count = 0;
    HEFT_ORT_TRY(heft_ort_GetValueCount(value, &count));
    HEFT_ORT_TRY(heft_ort_check_index((size_t)index, count, "parts"));
    return copy_of(((OrtValue **)value->data)[index], part);
}
