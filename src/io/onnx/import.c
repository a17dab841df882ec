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

static heft_status read_model(heft_importer *self, heft_span file)
{
    heft_pb_Model model;
    heft_status status = HEFT_DECODE(self, Model, file, &model);
    if (status == HEFT_OUT_OF_MEMORY)
        return status;
    bool lacks_opsets = model.opset_list.count == 0 && model.ir_version >= IR_WITH_OPSETS;
    if (status != HEFT_OK || !model.graph.bytes || lacks_opsets)
        return heft_explain_bad_file(file, self->error);

    HEFT_TRY(read_header(self, &model));
    HEFT_TRY(heft_import_functions(self, model.function_list));
    heft_frame frame = {self->onnx->graph = heft_graph_new(self->arena)};
    if (!frame.graph)
        return heft_out_of_memory(self->error);
    return heft_import_graph(self, model.graph, &frame, NULL);
}

static heft_status import(heft_onnx *onnx, heft_span file, const heft_onnx_source *source,
                          heft_error *error)
{
    heft_importer self = {onnx,
                          &onnx->arena,
                          .error = error,
                          .path = source->path,
                          .access = source->access,
                          .custom_ops = source->custom_ops,
                          .file_size = file.size};
    self.data_files.arena = self.functions.arena = &self.scratch;
    heft_status status = read_model(&self, file);
    /* Running out of memory leaves empty names behind, which can look like another fault. */
    if (heft_check_memory(&self) != HEFT_OK)
        status = HEFT_OUT_OF_MEMORY;
    heft_arena_release(&self.scratch);
    return status;
}

heft_status heft_onnx_load(const heft_onnx_source *source, heft_onnx *onnx, heft_error *error)
{
    *onnx = (heft_onnx){0};
    const char *path = source->path;
    if (!path)
        return import(onnx, (heft_span){source->bytes, source->size}, source, error);
    onnx->files = heft_arena_grow(&onnx->arena, NULL, 0, sizeof(heft_file));
    if (!onnx->files)
        return heft_out_of_memory(error);
    HEFT_TRY(heft_file_load(path, source->access, &onnx->files[0], error));
    onnx->file_count = 1;
    heft_span file = {onnx->files[0].bytes, onnx->files[0].size};
    heft_status status = import(onnx, file, source, error);
    return status == HEFT_OK ? HEFT_OK : heft_within(error, status, "'%s'", path);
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
