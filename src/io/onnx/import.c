#include "io/onnx/import.h"

#include <inttypes.h>

#include "io/onnx/scope.h"

/* Before this IR version a model named no opsets. */
enum {
    IR_WITH_OPSETS = 3
};

heft_status heft_check_limit(const heft_importer *self, int64_t count, int limit, const char *what)
{
    if (count <= limit)
        return HEFT_OK;
    return heft_fail(self->error, HEFT_UNSUPPORTED, "%" PRId64 " %s are over heft's limit of %d",
                     count, what, limit);
}

static heft_status read_metadata(heft_importer *self, heft_spans entries)
{
    heft_onnx *onnx = self->onnx;
    onnx->metadata = heft_arena_alloc(self->arena, (size_t)entries.count, sizeof(heft_property));
    if (!onnx->metadata)
        return heft_out_of_memory(self->error);
    for (int i = 0; i < entries.count; i++) {
        heft_pb_Entry entry;
        HEFT_TRY(HEFT_DECODE(self, Entry, entries.items[i], &entry));
        onnx->metadata[onnx->metadata_count++] = (heft_property){
            heft_span_string(self->arena, entry.key), heft_span_string(self->arena, entry.value)};
    }
    return HEFT_OK;
}

static heft_status read_header(heft_importer *self, const heft_pb_Model *model)
{
    heft_onnx *onnx = self->onnx;
    const char *version = heft_span_string(&self->scratch, model->producer_version);
    onnx->producer_name = heft_span_string(self->arena, model->producer_name);
    onnx->producer = heft_arena_printf(self->arena, "%s%s%s", onnx->producer_name,
                                       version[0] ? " " : "", version);
    onnx->domain = heft_span_string(self->arena, model->domain);
    onnx->model_version = model->model_version;
    onnx->ir_version = model->ir_version;
    onnx->description = heft_span_string(self->arena, model->doc_string);
    HEFT_TRY(heft_import_opsets(self, model->opset_list, &onnx->opsets, &onnx->opset_count));
    if (onnx->opset_count == 0) {
        onnx->opsets = heft_arena_copy(self->arena, &(heft_opset){"", 1}, 1, sizeof(heft_opset));
        onnx->opset_count = onnx->opsets != NULL;
    }
    return read_metadata(self, model->metadata_list);
}

static heft_status read_model(heft_importer *self, const heft_pb_Model *model)
{
    HEFT_TRY(read_header(self, model));
    HEFT_TRY(heft_import_functions(self, model->function_list));
    heft_frame frame = {self->onnx->graph = heft_graph_new(self->arena)};
    if (!frame.graph)
        return heft_out_of_memory(self->error);
    return heft_import_graph(self, model->graph, &frame, NULL);
}

heft_status heft_add_file(heft_importer *self, const char *location, const char *path,
                          heft_file **file)
{
    heft_onnx *onnx = self->onnx;
    size_t count = (size_t)onnx->file_count;
    heft_data_file names = {heft_arena_printf(self->arena, "%s", location),
                            heft_arena_printf(self->arena, "%s", path)};
    heft_file *files = heft_arena_grow(self->arena, onnx->files, count, sizeof *files);
    heft_data_file *data_files =
        heft_arena_grow(self->arena, onnx->data_files, count - 1, sizeof names);
    if (!names.location || !names.path || !files || !data_files)
        return heft_out_of_memory(self->error);
    onnx->files = files;
    onnx->data_files = data_files;
    data_files[count - 1] = names;
    *file = &files[onnx->file_count++];
    **file = (heft_file){0};
    return HEFT_OK;
}

static heft_status load_own_file(const heft_onnx_source *source, heft_file *file, heft_error *error)
{
    if (source->path)
        return heft_file_load(source->path, source->access, file, error);
    if (source->copies_bytes)
        return heft_copy_into_file(file, source->bytes, source->size, error);
    *file = (heft_file){source->bytes, source->size, .borrowed = true};
    return HEFT_OK;
}

static heft_status decode_model(heft_importer *self, heft_span file, heft_pb_Model *model)
{
    heft_status status = HEFT_DECODE(self, Model, file, model);
    if (status == HEFT_OUT_OF_MEMORY)
        return status;
    bool lacks_opsets = model->opset_list.count == 0 && model->ir_version >= IR_WITH_OPSETS;
    if (status != HEFT_OK || !model->graph.bytes || lacks_opsets)
        return heft_explain_bad_file(file, self->error);
    return HEFT_OK;
}

heft_status heft_importer_start(heft_importer *self, const heft_onnx_source *source,
                                heft_onnx *onnx, heft_pb_Model *model, heft_error *error)
{
    *onnx = (heft_onnx){0};
    *self = (heft_importer){onnx,
                            &onnx->arena,
                            .error = error,
                            .path = source->path,
                            .access = source->access,
                            .custom_ops = source->custom_ops};
    self->data_files.arena = self->functions.arena = &self->scratch;
    heft_file *file = onnx->files = heft_arena_grow(&onnx->arena, NULL, 0, sizeof *file);
    if (!file)
        return heft_out_of_memory(error);
    HEFT_TRY(load_own_file(source, file, error));
    onnx->file_count = 1;
    self->file_size = file->size;
    HEFT_TRY(heft_index_supplies(self, &source->supplies));
    return decode_model(self, (heft_span){file->bytes, file->size}, model);
}

heft_status heft_importer_finish(heft_importer *self, heft_status status)
{
    /* Running out of memory leaves empty names behind, which can look like another fault. */
    if (heft_check_memory(self) != HEFT_OK)
        status = HEFT_OUT_OF_MEMORY;
    heft_arena_release(&self->scratch);
    /* An error in reading the file names it already. */
    if (status == HEFT_OK || !self->path || self->onnx->file_count == 0)
        return status;
    return heft_within(self->error, status, "'%s'", self->path);
}

heft_status heft_onnx_load(const heft_onnx_source *source, heft_onnx *onnx, heft_error *error)
{
    heft_importer self;
    heft_pb_Model model;
    heft_status status = heft_importer_start(&self, source, onnx, &model, error);
    if (status == HEFT_OK)
        status = read_model(&self, &model);
    return heft_importer_finish(&self, status);
}

heft_status heft_onnx_open(const char *path, heft_file_access access, heft_onnx *onnx,
                           heft_error *error)
{
    return heft_onnx_load(&(heft_onnx_source){path, access}, onnx, error);
}

heft_status heft_onnx_open_memory(const void *bytes, size_t size, heft_onnx *onnx,
                                  heft_error *error)
{
    return heft_onnx_load(&(heft_onnx_source){.bytes = bytes, .size = size}, onnx, error);
}

void heft_onnx_close(heft_onnx *onnx)
{
    for (int i = 0; i < onnx->file_count; i++)
        heft_file_close(&onnx->files[i]);
    heft_arena_release(&onnx->arena);
    *onnx = (heft_onnx){0};
}

heft_status heft_onnx_read_tensor(const void *bytes, size_t size, heft_arena *arena,
                                  heft_array *array, heft_error *error)
{
    heft_importer self = {.error = error};
    self.arena = self.data_files.arena = &self.scratch;
    heft_array stored;
    heft_status status = heft_import_tensor(&self, (heft_span){bytes, size}, NULL, &stored);
    if (status == HEFT_OK)
        status = heft_array_clone_deep(&stored, arena, array, error);
    heft_arena_release(&self.scratch);
    return status;
}
