#include "ort/type_info.h"

#include <string.h>

#include "ort/value.h"

struct OrtTensorTypeAndShapeInfo {
    heft_type type;
    int rank; /* -1 if it is not known */
    int64_t dims[HEFT_MAX_RANK];
    char *names[HEFT_MAX_RANK]; /* NULL for none */
};

/* The descriptions of a sequence, a map and an optional are this too, under their own names. */
struct OrtTypeInfo {
    ONNXType kind;
    OrtTensorTypeAndShapeInfo tensor; /* for a map, the type of its keys */
    OrtTypeInfo *contained;           /* NULL for a tensor */
};

/* ---- Tensors ---- */

static void clear_names(OrtTensorTypeAndShapeInfo *info)
{
    for (int axis = 0; axis < HEFT_MAX_RANK; axis++)
        if (info->names[axis])
            heft_ort_set_text(&info->names[axis], NULL);
}

static OrtStatus *check_rank(size_t rank)
{
    return heft_ort_check_index(rank, HEFT_MAX_RANK + 1, "ranks that heft allows");
}

OrtStatus *heft_ort_CreateTensorTypeAndShapeInfo(OrtTensorTypeAndShapeInfo **info)
{
    *info = heft_realloc(NULL, 1, sizeof **info);
    if (!*info)
        return heft_ort_out_of_memory();
    **info = (OrtTensorTypeAndShapeInfo){HEFT_FLOAT32, -1};
    return NULL;
}

void heft_ort_ReleaseTensorTypeAndShapeInfo(OrtTensorTypeAndShapeInfo *info)
{
    if (info)
        clear_names(info);
    heft_free(info);
}

OrtStatus *heft_ort_SetTensorElementType(OrtTensorTypeAndShapeInfo *info,
                                         ONNXTensorElementDataType type)
{
    info->type = heft_type_from_onnx(type);
    return NULL;
}

OrtStatus *heft_ort_SetDimensions(OrtTensorTypeAndShapeInfo *info, const int64_t *dims, size_t rank)
{
    HEFT_ORT_TRY(check_rank(rank));
    info->rank = (int)rank;
    for (size_t axis = 0; axis < rank; axis++)
        info->dims[axis] = dims[axis];
    return NULL;
}

OrtStatus *heft_ort_SetSymbolicDimensions(OrtTensorTypeAndShapeInfo *info, const char **names,
                                          size_t rank)
{
    HEFT_ORT_TRY(check_rank(rank));
    clear_names(info);
    for (size_t axis = 0; axis < rank; axis++)
        HEFT_ORT_TRY(heft_ort_set_text(&info->names[axis], names[axis]));
    return NULL;
}

OrtStatus *heft_ort_GetTensorElementType(const OrtTensorTypeAndShapeInfo *info,
                                         ONNXTensorElementDataType *type)
{
    *type = heft_type_to_onnx(info->type);
    return NULL;
}

bool heft_ort_TensorTypeAndShape_HasShape(const OrtTensorTypeAndShapeInfo *info)
{
    return info->rank >= 0;
}

OrtStatus *heft_ort_GetDimensionsCount(const OrtTensorTypeAndShapeInfo *info, size_t *rank)
{
    *rank = info->rank > 0 ? (size_t)info->rank : 0;
    return NULL;
}

OrtStatus *heft_ort_GetDimensions(const OrtTensorTypeAndShapeInfo *info, int64_t *dims, size_t room)
{
    for (int axis = 0; axis < info->rank && (size_t)axis < room; axis++)
        dims[axis] = info->dims[axis];
    return NULL;
}

OrtStatus *heft_ort_GetSymbolicDimensions(const OrtTensorTypeAndShapeInfo *info, const char **names,
                                          size_t room)
{
    for (int axis = 0; axis < info->rank && (size_t)axis < room; axis++)
        names[axis] = info->names[axis] ? info->names[axis] : "";
    return NULL;
}

/* A free dimension makes it -1. */
OrtStatus *heft_ort_GetTensorShapeElementCount(const OrtTensorTypeAndShapeInfo *info, size_t *count)
{
    *count = 1;
    for (int axis = 0; axis < info->rank && *count != SIZE_MAX; axis++)
        *count = info->dims[axis] < 0 ? SIZE_MAX : *count * (size_t)info->dims[axis];
    return NULL;
}

static OrtStatus *expect_tensor(const OrtValue *value)
{
    if (heft_type_is(value->type, HEFT_TENSORS))
        return NULL;
    return heft_ort_fail(ORT_INVALID_ARGUMENT, "the value is not a tensor");
}

OrtStatus *heft_ort_GetTensorTypeAndShape(const OrtValue *value, OrtTensorTypeAndShapeInfo **info)
{
    HEFT_ORT_TRY(expect_tensor(value));
    HEFT_ORT_TRY(heft_ort_CreateTensorTypeAndShapeInfo(info));
    (*info)->type = value->type;
    return heft_ort_SetDimensions(*info, value->dims, (size_t)value->rank);
}

OrtStatus *heft_ort_GetTensorElementTypeAndShapeDataReference(const OrtValue *value,
                                                              ONNXTensorElementDataType *type,
                                                              const int64_t **dims, size_t *rank)
{
    HEFT_ORT_TRY(expect_tensor(value));
    *type = heft_type_to_onnx(value->type);
    *dims = value->rank > 0 ? value->dims : NULL;
    *rank = (size_t)value->rank;
    return NULL;
}

/* ---- Making descriptions. What is half made is linked in, for the caller to release. ---- */

void heft_ort_ReleaseTypeInfo(OrtTypeInfo *info)
{
    if (!info)
        return;
    heft_ort_ReleaseTypeInfo(info->contained);
    clear_names(&info->tensor);
    heft_free(info);
}

static OrtStatus *start(ONNXType kind, heft_type type, OrtTypeInfo **info)
{
    *info = heft_alloc(1, sizeof **info);
    if (!*info)
        return heft_ort_out_of_memory();
    **info = (OrtTypeInfo){kind, {type, -1}};
    return NULL;
}

static OrtStatus *release_on_failure(OrtStatus *status, OrtTypeInfo **info)
{
    if (status) {
        heft_ort_ReleaseTypeInfo(*info);
        *info = NULL;
    }
    return status;
}

static ONNXType kind_of(heft_type type)
{
    if (type == HEFT_SEQUENCE || type == HEFT_MAP)
        return type == HEFT_MAP ? ONNX_TYPE_MAP : ONNX_TYPE_SEQUENCE;
    return type == HEFT_NO_TYPE ? ONNX_TYPE_UNKNOWN : ONNX_TYPE_TENSOR;
}

/* A container's parts have types, and no one shape. */
static OrtStatus *describe_type_of(const OrtValue *value, OrtTypeInfo **info)
{
    HEFT_ORT_TRY(start(kind_of(value->type), value->type, info));
    if (!heft_type_is(value->type, HEFT_CONTAINERS))
        return NULL;
    OrtValue *const *parts = value->data;
    if (value->dims[0] == 0)
        return start(ONNX_TYPE_TENSOR, HEFT_NO_TYPE, &(*info)->contained);
    (*info)->tensor.type = parts[0]->type;
    return describe_type_of(parts[value->type == HEFT_MAP], &(*info)->contained);
}

OrtStatus *heft_ort_GetTypeInfo(const OrtValue *value, OrtTypeInfo **info)
{
    *info = NULL;
    if (value->type == HEFT_NO_TYPE)
        return NULL;
    HEFT_ORT_TRY(release_on_failure(describe_type_of(value, info), info));
    const bool is_tensor = kind_of(value->type) == ONNX_TYPE_TENSOR;
    return is_tensor ? heft_ort_SetDimensions(&(*info)->tensor, value->dims, (size_t)value->rank)
                     : NULL;
}

OrtStatus *heft_ort_GetValueType(const OrtValue *value, ONNXType *kind)
{
    *kind = kind_of(value->type);
    return NULL;
}

static bool skip(const char **text, const char *prefix)
{
    const bool is_there = strncmp(*text, prefix, strlen(prefix)) == 0;
    *text += is_there ? strlen(prefix) : 0;
    return is_there;
}

static heft_type read_element_type(const char **text)
{
    const char *name = *text;
    const size_t length = strcspn(name, ",)");
    *text += length + (name[length] != '\0');
    heft_type type;
    for (int code = 1; (type = heft_type_from_onnx(code)) != HEFT_NO_TYPE; code++)
        if (strlen(heft_type_name(type)) == length && !strncmp(heft_type_name(type), name, length))
            break;
    return type;
}

/* `text` is what is left of the port's `type_name`, such as "seq(map(int64,tensor(float)))". */
static OrtStatus *describe_named(const heft_port *port, const char *text, OrtTypeInfo **info)
{
    if (skip(&text, "optional(")) {
        HEFT_ORT_TRY(start(ONNX_TYPE_OPTIONAL, HEFT_NO_TYPE, info));
    } else if (skip(&text, "seq(")) {
        HEFT_ORT_TRY(start(ONNX_TYPE_SEQUENCE, HEFT_NO_TYPE, info));
    } else if (skip(&text, "map(")) {
        HEFT_ORT_TRY(start(ONNX_TYPE_MAP, read_element_type(&text), info));
    } else {
        const heft_type type = skip(&text, "tensor(") ? read_element_type(&text) : port->type;
        HEFT_ORT_TRY(start(ONNX_TYPE_TENSOR, type, info));
        if (port->rank < 0)
            return NULL;
        HEFT_ORT_TRY(heft_ort_SetDimensions(&(*info)->tensor, port->shape, (size_t)port->rank));
        return heft_ort_SetSymbolicDimensions(&(*info)->tensor, (const char **)port->dim_names,
                                              (size_t)port->rank);
    }
    return describe_named(port, text, &(*info)->contained);
}

OrtStatus *heft_ort_describe_port(const heft_port *port, OrtTypeInfo **info)
{
    return release_on_failure(describe_named(port, port->type_name, info), info);
}

/* ---- Reading descriptions ---- */

OrtStatus *heft_ort_GetOnnxTypeFromTypeInfo(const OrtTypeInfo *info, ONNXType *kind)
{
    *kind = info->kind;
    return NULL;
}

OrtStatus *heft_ort_CastTypeInfoToTensorInfo(const OrtTypeInfo *info,
                                             const OrtTensorTypeAndShapeInfo **tensor)
{
    *tensor = info->kind == ONNX_TYPE_TENSOR ? &info->tensor : NULL;
    return NULL;
}

OrtStatus *heft_ort_CastTypeInfoToMapTypeInfo(const OrtTypeInfo *info, const OrtMapTypeInfo **map)
{
    *map = info->kind == ONNX_TYPE_MAP ? (const OrtMapTypeInfo *)info : NULL;
    return NULL;
}

OrtStatus *heft_ort_CastTypeInfoToSequenceTypeInfo(const OrtTypeInfo *info,
                                                   const OrtSequenceTypeInfo **sequence)
{
    *sequence = info->kind == ONNX_TYPE_SEQUENCE ? (const OrtSequenceTypeInfo *)info : NULL;
    return NULL;
}

OrtStatus *heft_ort_CastTypeInfoToOptionalTypeInfo(const OrtTypeInfo *info,
                                                   const OrtOptionalTypeInfo **optional)
{
    *optional = info->kind == ONNX_TYPE_OPTIONAL ? (const OrtOptionalTypeInfo *)info : NULL;
    return NULL;
}

static OrtStatus *copy(const OrtTypeInfo *from, OrtTypeInfo **to)
{
    const OrtTensorTypeAndShapeInfo *tensor = &from->tensor;
    HEFT_ORT_TRY(start(from->kind, tensor->type, to));
    if (from->contained)
        return copy(from->contained, &(*to)->contained);
    if (tensor->rank < 0)
        return NULL;
    HEFT_ORT_TRY(heft_ort_SetDimensions(&(*to)->tensor, tensor->dims, (size_t)tensor->rank));
    return heft_ort_SetSymbolicDimensions(&(*to)->tensor, (const char **)tensor->names,
                                          (size_t)tensor->rank);
}

static OrtStatus *copy_contained(const void *container, OrtTypeInfo **info)
{
    return release_on_failure(copy(((const OrtTypeInfo *)container)->contained, info), info);
}

OrtStatus *heft_ort_GetMapKeyType(const OrtMapTypeInfo *map, ONNXTensorElementDataType *type)
{
    return heft_ort_GetTensorElementType(&((const OrtTypeInfo *)map)->tensor, type);
}

OrtStatus *heft_ort_GetMapValueType(const OrtMapTypeInfo *map, OrtTypeInfo **info)
{
    return copy_contained(map, info);
}

OrtStatus *heft_ort_GetSequenceElementType(const OrtSequenceTypeInfo *sequence, OrtTypeInfo **info)
{
    return copy_contained(sequence, info);
}

OrtStatus *heft_ort_GetOptionalContainedTypeInfo(const OrtOptionalTypeInfo *optional,
                                                 OrtTypeInfo **info)
{
    return copy_contained(optional, info);
}
