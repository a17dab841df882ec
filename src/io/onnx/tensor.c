/* TensorProto and SparseTensorProto. */
#include <inttypes.h>
#include <string.h>

#include "io/onnx/importer.h"

/* A few bytes of a file can declare a sparse tensor of any size. This is for all together. */
static const size_t largest_sparse_bytes = (size_t)1 << 32;

static heft_status read_shape(heft_importer *self, heft_packed_numbers dims, heft_array *array)
{
    int64_t rank = heft_varint_count(dims);
    if (rank > HEFT_MAX_RANK)
        return heft_fail(self->error, HEFT_UNSUPPORTED,
                         "its rank is %" PRId64 "; heft allows at most %d", rank, HEFT_MAX_RANK);
    array->rank = (int)rank;
    HEFT_TRY(heft_read_varints(dims, sizeof(int64_t), array->dims, self->error));
    if (heft_check_shape(array, self->error) != HEFT_OK)
        return self->error->status = HEFT_BAD_MODEL;
    heft_make_dense(array);
    return HEFT_OK;
}

/* Its size in a file, where narrow elements share bytes. */
static size_t stored_size(const heft_array *array)
{
    return ((size_t)heft_array_count(array) * (size_t)heft_type_bits(array->type) + 7) / 8;
}

static heft_status expect_amount(heft_importer *self, const heft_array *array, size_t given,
                                 size_t expected, const char *unit)
{
    if (given == expected)
        return HEFT_OK;
    return heft_malformed(self, "it holds %zu %s, but %s of shape %s needs %zu", given, unit,
                          heft_type_name(array->type), heft_shape_text(array).text, expected);
}

static heft_status read_integers(heft_importer *self, heft_packed_numbers numbers,
                                 const heft_array *array, heft_span *data)
{
    size_t width = heft_type_size(array->type);
    size_t size = stored_size(array);
    HEFT_TRY(
        expect_amount(self, array, (size_t)heft_varint_count(numbers), size / width, "values"));
    uint8_t *bytes = heft_arena_data(self->arena, size);
    if (!bytes)
        return heft_out_of_memory(self->error);
    *data = (heft_span){bytes, size};
    return heft_read_varints(numbers, width, bytes, self->error);
}

static heft_status read_floats(heft_importer *self, heft_packed_numbers numbers, heft_span *data)
{
    *data = numbers.packed;
    if (numbers.capacity > 0)
        data->bytes = heft_arena_copy(self->arena, data->bytes, data->size, 1);
    return heft_check_memory(self);
}

/* Gives the bytes that raw_data would hold, wherever the tensor keeps them. */
static heft_status find_data(heft_importer *self, const heft_pb_Tensor *tensor,
                             const heft_array *array, heft_span *data)
{
    if (tensor->data_location == HEFT_LOCATION_EXTERNAL)
        return heft_import_external(self, tensor->external_list, stored_size(array), data);
    *data = tensor->raw;
    if (data->size > 0)
        return HEFT_OK;
    switch (array->type) {
    case HEFT_FLOAT32:
    case HEFT_COMPLEX64:
        return read_floats(self, tensor->float_data, data);
    case HEFT_FLOAT64:
    case HEFT_COMPLEX128:
        return read_floats(self, tensor->double_data, data);
    case HEFT_INT64:
        return read_integers(self, tensor->int64_data, array, data);
    case HEFT_UINT32:
    case HEFT_UINT64:
        return read_integers(self, tensor->uint64_data, array, data);
    default:
        return read_integers(self, tensor->int32_data, array, data);
    }
}

static heft_status unpack(heft_importer *self, heft_span data, heft_array *array)
{
    HEFT_TRY(heft_array_allocate(array, self->arena, self->error));
    int bits = heft_type_bits(array->type);
    int64_t count = heft_array_count(array);
    uint8_t *elements = array->data;
    for (int64_t i = 0; i < count; i++)
        elements[i] = (data.bytes[i * bits / 8] >> (i * bits % 8)) & ((1 << bits) - 1);
    return HEFT_OK;
}

heft_status heft_raw_data_of(heft_importer *self, const heft_array *array, heft_span *data)
{
    *data = (heft_span){array->data, stored_size(array)};
    int bits = heft_type_bits(array->type);
    if (bits >= 8)
        return HEFT_OK;
    uint8_t *packed = heft_arena_alloc(&self->scratch, data->size, 1);
    if (!packed)
        return heft_out_of_memory(self->error);
    int64_t count = heft_array_count(array);
    const uint8_t *elements = array->data;
    for (int64_t i = 0; i < count; i++)
        packed[i * bits / 8] |= (uint8_t)((elements[i] & ((1 << bits) - 1)) << (i * bits % 8));
    data->bytes = packed;
    return HEFT_OK;
}

/* Kernels rely on a bool being 0 or 1. */
static heft_status normalise_bools(heft_importer *self, heft_span data, heft_array *array)
{
    uint8_t seen = 0;
    for (size_t i = 0; i < data.size; i++)
        seen |= data.bytes[i];
    if (seen <= 1)
        return HEFT_OK;
    HEFT_TRY(heft_array_allocate(array, self->arena, self->error));
    for (size_t i = 0; i < data.size; i++)
        ((uint8_t *)array->data)[i] = data.bytes[i] != 0;
    return HEFT_OK;
}

static heft_status read_strings(heft_importer *self, heft_spans strings, heft_array *array)
{
    size_t count = (size_t)heft_array_count(array);
    HEFT_TRY(expect_amount(self, array, (size_t)strings.count, count, "strings"));
    heft_array list;
    HEFT_TRY(heft_spans_array(self->arena, strings, &list, self->error));
    array->data = list.data;
    return HEFT_OK;
}

static heft_status read_type_and_shape(heft_importer *self, const heft_pb_Tensor *tensor,
                                       heft_array *array)
{
    *array = (heft_array){.type = heft_type_from_onnx(tensor->data_type)};
    if (tensor->data_type <= 0)
        return heft_malformed(self, "it has no element type");
    if (array->type == HEFT_NO_TYPE)
        return heft_fail(self->error, HEFT_UNSUPPORTED, "heft does not know its element type, %d",
                         tensor->data_type);
    return read_shape(self, tensor->dim_data, array);
}

static heft_status read_tensor(heft_importer *self, const heft_pb_Tensor *tensor, heft_array *array)
{
    HEFT_TRY(read_type_and_shape(self, tensor, array));
    if (heft_array_count(array) == 0)
        return heft_array_allocate(array, self->arena, self->error);
    if (array->type == HEFT_STRING)
        return read_strings(self, tensor->string_list, array);

    heft_span data;
    HEFT_TRY(find_data(self, tensor, array, &data));
    HEFT_TRY(expect_amount(self, array, data.size, stored_size(array), "bytes"));
    if (heft_type_bits(array->type) < 8)
        return unpack(self, data, array);
    array->data = (void *)data.bytes;
    return array->type == HEFT_BOOL ? normalise_bools(self, data, array) : HEFT_OK;
}

static heft_status within_tensor(heft_importer *self, heft_status status, heft_span name)
{
    if (status == HEFT_OK || name.size == 0)
        return status;
    return heft_within(self->error, status, "tensor '%s'", heft_span_string(&self->scratch, name));
}

heft_status heft_import_tensor(heft_importer *self, heft_span source, heft_span *name,
                               heft_array *array)
{
    heft_pb_Tensor tensor;
    HEFT_TRY(HEFT_DECODE(self, Tensor, source, &tensor));
    if (name)
        *name = tensor.name;
    return within_tensor(self, read_tensor(self, &tensor, array), tensor.name);
}

/* An index is a row-major offset, or a row of coordinates. Negative if it is out of range. */
static int64_t sparse_offset(const heft_array *indices, int64_t item, const heft_array *dense)
{
    if (indices->rank == 1) {
        int64_t offset = heft_get_int(indices, item);
        return offset < heft_array_count(dense) ? offset : -1;
    }
    int64_t offset = 0;
    for (int axis = 0; axis < dense->rank; axis++) {
        int64_t coordinate = heft_get_int(indices, item * dense->rank + axis);
        if (coordinate < 0 || coordinate >= dense->dims[axis])
            return -1;
        offset += coordinate * dense->strides[axis];
    }
    return offset;
}

static heft_status read_indices(heft_importer *self, heft_span source, int64_t count, int rank,
                                heft_array *indices)
{
    heft_array stored;
    HEFT_TRY(heft_import_tensor(self, source, NULL, &stored));
    bool fits = stored.rank == 1 || (stored.rank == 2 && stored.dims[1] == rank);
    if (!heft_type_is(stored.type, HEFT_INTEGERS) || !fits || stored.dims[0] != count)
        return heft_malformed(
            self, "its indices are %s %s; expected integers [%" PRId64 "] or [%" PRId64 ", %d]",
            heft_type_name(stored.type), heft_shape_text(&stored).text, count, count, rank);
    return heft_array_clone(&stored, &self->scratch, indices, self->error);
}

static heft_status allocate_zeros(heft_importer *self, heft_array *array)
{
    self->sparse_bytes += heft_array_bytes(array);
    if (self->sparse_bytes > largest_sparse_bytes)
        return heft_fail(
            self->error, HEFT_UNSUPPORTED,
            "heft makes sparse tensors dense, and with %s they would pass its limit of 4 GiB",
            heft_shape_text(array).text);
    HEFT_TRY(heft_array_allocate(array, self->arena, self->error));
    memset(array->data, 0, heft_array_bytes(array));
    for (int64_t i = 0; array->type == HEFT_STRING && i < heft_array_count(array); i++)
        ((const char **)array->data)[i] = "";
    return HEFT_OK;
}

static heft_status densify(heft_importer *self, const heft_pb_SparseTensor *sparse,
                           const heft_array *values, heft_array *dense)
{
    *dense = (heft_array){.type = values->type};
    HEFT_TRY(read_shape(self, sparse->dim_data, dense));
    HEFT_TRY(allocate_zeros(self, dense));
    int64_t count = heft_array_count(values);
    if (count == 0)
        return HEFT_OK;
    heft_array indices;
    HEFT_TRY(read_indices(self, sparse->indices, count, dense->rank, &indices));
    for (int64_t i = 0; i < count; i++) {
        int64_t offset = sparse_offset(&indices, i, dense);
        if (offset < 0)
            return heft_malformed(self, "index %" PRId64 " lies outside the shape %s", i,
                                  heft_shape_text(dense).text);
        memcpy(heft_array_at(dense, offset), heft_array_at(values, i), heft_element_size(dense));
    }
    return HEFT_OK;
}

heft_status heft_import_sparse_tensor(heft_importer *self, heft_span source, heft_span *name,
                                      heft_array *array)
{
    heft_pb_SparseTensor sparse;
    heft_span own_name;
    heft_array values;
    HEFT_TRY(HEFT_DECODE(self, SparseTensor, source, &sparse));
    HEFT_TRY(heft_import_tensor(self, sparse.values, &own_name, &values));
    if (name)
        *name = own_name;
    return within_tensor(self, densify(self, &sparse, &values, array), own_name);
}

/* A sparse tensor has the name and the type of its values. */
static heft_status decode_either(heft_importer *self, heft_span source, bool sparse,
                                 heft_pb_Tensor *tensor)
{
    if (!sparse)
        return HEFT_DECODE(self, Tensor, source, tensor);
    heft_pb_SparseTensor whole;
    HEFT_TRY(HEFT_DECODE(self, SparseTensor, source, &whole));
    HEFT_TRY(HEFT_DECODE(self, Tensor, whole.values, tensor));
    tensor->dim_data = whole.dim_data;
    return HEFT_OK;
}

heft_status heft_import_tensor_shape(heft_importer *self, heft_span source, bool sparse,
                                     heft_array *array)
{
    heft_pb_Tensor tensor;
    HEFT_TRY(decode_either(self, source, sparse, &tensor));
    return within_tensor(self, read_type_and_shape(self, &tensor, array), tensor.name);
}

heft_status heft_import_tensor_name(heft_importer *self, heft_span source, bool sparse,
                                    heft_span *name)
{
    heft_pb_Tensor tensor;
    HEFT_TRY(decode_either(self, source, sparse, &tensor));
    *name = tensor.name;
    return HEFT_OK;
}
