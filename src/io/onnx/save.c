#include "io/onnx/save.h"

#include <string.h>
#include <sys/stat.h>

#include "base/memory/alloc.h"
#include "base/numbers/arith.h"
#include "base/system/new_file.h"
#include "io/onnx/encoder.h"
#include "io/onnx/importer.h"

enum {
    /* ONNX's shape inference cannot read an external tensor, such as the target of a Reshape. */
    LEAST_EXTERNAL_BYTES = 1024,

    /* A subgraph lies in an attribute of a node of a graph. */
    MOST_DEPTH = 3 * (HEFT_MAX_NESTING + 3)
};

typedef enum message_kind {
    NO_TENSORS,
    MODEL,
    TRAINING_INFO,
    FUNCTION,
    GRAPH,
    NODE,
    ATTRIBUTE,
    SPARSE_TENSOR,
    TENSOR,
} message_kind;

/* The fields that lead to tensors. Those with a number are not in heft's onnx.proto. */
static const struct {
    message_kind outer;
    uint32_t tag;
    message_kind inner;
} nested_fields[] = {
    {MODEL, heft_pb_Model_graph_tag, GRAPH},
    {MODEL, heft_pb_Model_function_list_tag, FUNCTION},
    {MODEL, 20, TRAINING_INFO}, /* training_info */
    {TRAINING_INFO, 1, GRAPH},  /* initialization */
    {TRAINING_INFO, 2, GRAPH},  /* algorithm */
    {FUNCTION, heft_pb_Function_node_list_tag, NODE},
    {FUNCTION, heft_pb_Function_default_list_tag, ATTRIBUTE},
    {GRAPH, heft_pb_Graph_node_list_tag, NODE},
    {GRAPH, heft_pb_Graph_initializer_list_tag, TENSOR},
    {GRAPH, heft_pb_Graph_sparse_initializer_list_tag, SPARSE_TENSOR},
    {NODE, heft_pb_Node_attribute_list_tag, ATTRIBUTE},
    {ATTRIBUTE, heft_pb_Attribute_t_tag, TENSOR},
    {ATTRIBUTE, heft_pb_Attribute_g_tag, GRAPH},
    {ATTRIBUTE, heft_pb_Attribute_sparse_tensor_tag, SPARSE_TENSOR},
    {ATTRIBUTE, 10, TENSOR},        /* tensors */
    {ATTRIBUTE, 11, GRAPH},         /* graphs */
    {ATTRIBUTE, 23, SPARSE_TENSOR}, /* sparse_tensors */
    {SPARSE_TENSOR, heft_pb_SparseTensor_values_tag, TENSOR},
    {SPARSE_TENSOR, heft_pb_SparseTensor_indices_tag, TENSOR},
};

typedef struct saver {
    heft_importer importer;
    heft_encoder model;
    heft_encoder data;
    const char *data_path; /* NULL while all data goes inline */
} saver;

/* ---- Tensors ---- */

static bool holds_data(uint32_t tag)
{
    switch (tag) {
    case heft_pb_Tensor_float_data_tag:
    case heft_pb_Tensor_int32_data_tag:
    case heft_pb_Tensor_string_list_tag:
    case heft_pb_Tensor_int64_data_tag:
    case heft_pb_Tensor_raw_tag:
    case heft_pb_Tensor_double_data_tag:
    case heft_pb_Tensor_uint64_data_tag:
    case heft_pb_Tensor_external_list_tag:
    case heft_pb_Tensor_data_location_tag:
        return true;
    default:
        return false;
    }
}

static heft_status copy_without_data(saver *self, heft_span tensor)
{
    while (tensor.size > 0) {
        heft_field field;
        HEFT_TRY(heft_wire_next_field(&tensor, &field, self->importer.error));
        if (!holds_data(field.tag))
            heft_encode_raw(&self->model, field.whole);
    }
    return HEFT_OK;
}

static void add_external_entry(saver *self, const char *key, const char *value)
{
    heft_nested_message entry = heft_begin_message(&self->model, heft_pb_Tensor_external_list_tag);
    heft_encode_bytes(&self->model, heft_pb_Entry_key_tag, heft_span_of(key));
    heft_encode_bytes(&self->model, heft_pb_Entry_value_tag, heft_span_of(value ? value : ""));
    heft_end_message(&self->model, entry);
}

static void add_data(saver *self, heft_span data)
{
    if (!self->data_path || data.size < LEAST_EXTERNAL_BYTES) {
        heft_encode_bytes(&self->model, heft_pb_Tensor_raw_tag, data);
        return;
    }
    static const uint8_t zeros[HEFT_ALIGNMENT];
    size_t offset = (size_t)heft_round_up((int64_t)self->data.size, HEFT_ALIGNMENT);
    heft_encode_raw(&self->data, (heft_span){zeros, offset - self->data.size});
    heft_encode_raw(&self->data, data);

    heft_arena *scratch = &self->importer.scratch;
    const char *slash = strrchr(self->data_path, '/');
    add_external_entry(self, "location", slash ? slash + 1 : self->data_path);
    add_external_entry(self, "offset", heft_arena_printf(scratch, "%zu", offset));
    add_external_entry(self, "length", heft_arena_printf(scratch, "%zu", data.size));
    heft_encode_number(&self->model, heft_pb_Tensor_data_location_tag, HEFT_LOCATION_EXTERNAL);
}

static heft_status add_elements(saver *self, const heft_array *array)
{
    int64_t count = heft_array_count(array);
    if (array->type == HEFT_STRING) {
        const char *const *strings = array->data;
        for (int64_t i = 0; i < count; i++)
            heft_encode_bytes(&self->model, heft_pb_Tensor_string_list_tag,
                              heft_span_of(strings[i]));
        return HEFT_OK;
    }
    heft_span data;
    HEFT_TRY(heft_raw_data_of(&self->importer, array, &data));
    add_data(self, data);
    return HEFT_OK;
}

static heft_status copy_tensor(saver *self, heft_span source)
{
    heft_pb_Tensor tensor;
    HEFT_TRY(HEFT_DECODE(&self->importer, Tensor, source, &tensor));
    if (tensor.data_location != HEFT_LOCATION_EXTERNAL) {
        heft_encode_raw(&self->model, source);
        return HEFT_OK;
    }
    heft_array array;
    HEFT_TRY(heft_import_tensor(&self->importer, source, NULL, &array));
    HEFT_TRY(copy_without_data(self, source));
    return add_elements(self, &array);
}

/* A sparse initializer becomes a dense one. */
static heft_status add_supplied(saver *self, heft_span source, bool sparse,
                                const heft_supplied_tensor *supplied)
{
    heft_encoder *model = &self->model;
    const heft_array *array = &supplied->array;
    heft_nested_message tensor = heft_begin_message(model, heft_pb_Graph_initializer_list_tag);
    if (sparse) {
        for (int axis = 0; axis < array->rank; axis++)
            heft_encode_number(model, heft_pb_Tensor_dim_data_tag, (uint64_t)array->dims[axis]);
        heft_encode_number(model, heft_pb_Tensor_data_type_tag,
                           (uint64_t)heft_type_to_onnx(array->type));
        heft_encode_bytes(model, heft_pb_Tensor_name_tag, heft_span_of(supplied->name));
    } else {
        HEFT_TRY(copy_without_data(self, source));
    }
    HEFT_TRY(add_elements(self, array));
    heft_end_message(model, tensor);
    return HEFT_OK;
}

/* ---- The messages that hold them ---- */

static message_kind kind_of(message_kind outer, const heft_field *field)
{
    for (int i = 0; field->contents.bytes && i < HEFT_COUNT(nested_fields); i++)
        if (nested_fields[i].outer == outer && nested_fields[i].tag == field->tag)
            return nested_fields[i].inner;
    return NO_TENSORS;
}

static heft_status copy_message(saver *self, message_kind kind, heft_span source, int depth);

static heft_status copy_field(saver *self, message_kind outer, const heft_field *field, int depth)
{
    message_kind kind = kind_of(outer, field);
    if (kind == NO_TENSORS) {
        heft_encode_raw(&self->model, field->whole);
        return HEFT_OK;
    }
    if (outer == GRAPH && kind != NODE) {
        bool sparse = kind == SPARSE_TENSOR;
        const heft_supplied_tensor *supplied;
        HEFT_TRY(heft_find_supplied(&self->importer, field->contents, sparse, &supplied));
        if (supplied)
            return add_supplied(self, field->contents, sparse, supplied);
    }
    heft_nested_message message = heft_begin_message(&self->model, field->tag);
    HEFT_TRY(copy_message(self, kind, field->contents, depth + 1));
    heft_end_message(&self->model, message);
    return HEFT_OK;
}

static heft_status copy_message(saver *self, message_kind kind, heft_span source, int depth)
{
    if (kind == TENSOR)
        return copy_tensor(self, source);
    HEFT_TRY(heft_check_limit(&self->importer, depth, MOST_DEPTH, "nested messages"));
    while (source.size > 0) {
        heft_field field;
        HEFT_TRY(heft_wire_next_field(&source, &field, self->importer.error));
        HEFT_TRY(copy_field(self, kind, &field, depth));
    }
    return heft_check_memory(&self->importer);
}

/* ---- The files ---- */

static heft_status encode(saver *self)
{
    const heft_file *file = &self->importer.onnx->files[0];
    self->model = self->data = (heft_encoder){&self->importer.scratch};
    return copy_message(self, MODEL, (heft_span){file->bytes, file->size}, 0);
}

static bool is_among_files(const heft_onnx *onnx, const char *path)
{
    struct stat facts;
    if (stat(path, &facts) != 0)
        return false;
    for (int i = 0; i < onnx->file_count; i++)
        if (onnx->files[i].device == facts.st_dev && onnx->files[i].inode == facts.st_ino)
            return true;
    return false;
}

static heft_status choose_data_path(saver *self, const char *path)
{
    heft_arena *scratch = &self->importer.scratch;
    self->data_path = heft_arena_printf(scratch, "%s.data", path);
    for (int i = 1; self->data_path && is_among_files(self->importer.onnx, self->data_path); i++)
        self->data_path = heft_arena_printf(scratch, "%s.%d.data", path, i);
    return heft_check_memory(&self->importer);
}

static heft_status write_draft(const heft_encoder *contents, heft_new_file *file, heft_error *error)
{
    heft_encoder_write(contents, file->stream);
    return heft_new_file_close(file, error);
}

/* Neither file gets its name until both are on the disk. */
static heft_status write_files(const saver *self, const char *path, heft_new_file *model,
                               heft_new_file *data, heft_error *error)
{
    HEFT_TRY(heft_new_file_open(path, model, error));
    HEFT_TRY(write_draft(&self->model, model, error));
    if (self->data.size > 0) {
        HEFT_TRY(heft_new_file_open_entry(self->data_path, data, error));
        HEFT_TRY(write_draft(&self->data, data, error));
        HEFT_TRY(heft_new_file_publish(data, error));
    }
    return heft_new_file_publish(model, error);
}

static heft_status save(saver *self, const char *path, size_t limit)
{
    HEFT_TRY(encode(self));
    if (self->model.size > limit) {
        HEFT_TRY(choose_data_path(self, path));
        HEFT_TRY(encode(self));
    }
    heft_new_file model = {0};
    heft_new_file data = {0};
    heft_status status = write_files(self, path, &model, &data, self->importer.error);
    heft_new_file_release(&model);
    heft_new_file_release(&data);
    return status;
}

heft_status heft_onnx_save_within(const heft_onnx_source *source, const char *path, size_t limit,
                                  heft_error *error)
{
    saver self = {0};
    heft_onnx onnx;
    heft_pb_Model model;
    heft_status status = heft_importer_start(&self.importer, source, &onnx, &model, error);
    if (status == HEFT_OK)
        status = save(&self, path, limit);
    status = heft_importer_finish(&self.importer, status);
    heft_onnx_close(&onnx);
    return status;
}

heft_status heft_onnx_save(const heft_onnx_source *source, const char *path, heft_error *error)
{
    /* A little under the limit, since a reader adds to the model, as shape inference does. */
    const size_t limit = 2000000000;
    return heft_onnx_save_within(source, path, limit, error);
}
