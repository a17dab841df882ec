/* What a model's file says, whether or not heft can run it. */
#include "inspect/inspect.h"
#include "ops/resolve.h"
#include "session/model.h"

struct heft_model_file {
    heft_onnx onnx;
};

heft_status heft_model_file_open(const char *path, const heft_settings *settings,
                                 heft_model_file **file, heft_error *error)
{
    *file = heft_alloc(1, sizeof **file);
    if (!*file)
        return heft_out_of_memory(error);
    heft_file_access access =
        settings ? heft_file_access_for(settings) : (heft_file_access){.share.threads = 1};
    heft_status status = heft_onnx_open(path, access, &(*file)->onnx, error);
    if (status != HEFT_OK) {
        heft_model_file_close(*file);
        *file = NULL;
    }
    return status;
}

void heft_model_file_close(heft_model_file *file)
{
    if (file)
        heft_onnx_close(&file->onnx);
    heft_free(file);
}

static heft_status describe(const heft_onnx *onnx, heft_arena *arena, heft_model_info *info,
                            heft_error *error)
{
    int data_file_count = onnx->file_count > 0 ? onnx->file_count - 1 : 0;
    *info = (heft_model_info){
        .producer = onnx->producer,
        .producer_name = onnx->producer_name,
        .domain = onnx->domain,
        .description = onnx->description,
        .graph_name = onnx->graph_name,
        .graph_description = onnx->graph_description,
        .ir_version = onnx->ir_version,
        .model_version = onnx->model_version,
        .inputs = onnx->inputs,
        .input_count = onnx->graph->input_count,
        .outputs = onnx->outputs,
        .output_count = onnx->graph->output_count,
        .opsets = heft_arena_alloc(arena, (size_t)onnx->opset_count, sizeof *info->opsets),
        .opset_count = onnx->opset_count,
        .metadata = heft_arena_alloc(arena, (size_t)onnx->metadata_count, sizeof *info->metadata),
        .metadata_count = onnx->metadata_count,
        .data_files = heft_arena_alloc(arena, (size_t)data_file_count, sizeof *info->data_files),
        .data_file_count = data_file_count,
    };
    if (arena->failed)
        return heft_out_of_memory(error);
    while (info->plain_input_count < info->input_count && !onnx->defaults[info->plain_input_count])
        info->plain_input_count++;
    for (int i = 0; i < info->opset_count; i++)
        info->opsets[i] = (heft_opset_info){onnx->opsets[i].domain, onnx->opsets[i].version};
    for (int i = 0; i < info->metadata_count; i++)
        info->metadata[i] = (heft_named_text){onnx->metadata[i].key, onnx->metadata[i].value};
    for (int i = 0; i < data_file_count; i++)
        info->data_files[i] =
            (heft_named_text){onnx->data_files[i].location, onnx->data_files[i].path};
    return HEFT_OK;
}

heft_status heft_model_file_info(const heft_model_file *file, heft_arena *arena,
                                 heft_model_info *info, heft_error *error)
{
    return describe(&file->onnx, arena, info, error);
}

heft_status heft_model_get_info(const heft_model *model, heft_arena *arena, heft_model_info *info,
                                heft_error *error)
{
    return describe(&model->onnx, arena, info, error);
}

/* Here and below, the arena remembers a failure. */
static void list_operators(const heft_graph *graph, heft_arena *arena, heft_names *names)
{
    HEFT_FOR_EACH_NODE (node, graph) {
        const char *name = heft_arena_printf(arena, "%s%s%s", node->domain,
                                             node->domain[0] ? "." : "", node->op_type);
        const char **items =
            heft_arena_grow(arena, (void *)names->items, (size_t)names->count, sizeof *items);
        if (!name || !items)
            return;
        names->items = items;
        items[names->count++] = name;
        for (int i = 0; i < node->attr_count; i++)
            if (node->attrs[i].graph)
                list_operators(node->attrs[i].graph, arena, names);
    }
}

static heft_unsupported_node describe_refusal(const heft_refusal *refusal, heft_arena *arena)
{
    const heft_node *node = refusal->node;
    heft_type *types = heft_arena_alloc(arena, (size_t)node->input_count, sizeof *types);
    for (int i = 0; types && i < node->input_count; i++)
        types[i] = node->inputs[i] ? node->inputs[i]->type : HEFT_NO_TYPE;
    return (heft_unsupported_node){
        .name = node->name,
        .op = node->op_type,
        .domain = node->domain,
        .opset = node->opset,
        .input_types = types,
        .input_count = node->input_count,
        .input_types_text = heft_arena_printf(arena, "%s", heft_input_types_text(node).text),
        .reason = refusal->reason,
    };
}

heft_status heft_model_file_survey(heft_model_file *file, heft_arena *arena,
                                   heft_node_survey *survey, heft_error *error)
{
    *survey = (heft_node_survey){0};
    list_operators(file->onnx.graph, arena, &survey->operators); /* before any is lowered */
    heft_refusals refusals = {0};
    heft_status status = heft_resolve(file->onnx.graph, &refusals, error);
    heft_unsupported_node *nodes = heft_arena_alloc(arena, (size_t)refusals.count, sizeof *nodes);
    for (int i = 0; nodes && i < refusals.count; i++)
        nodes[i] = describe_refusal(&refusals.items[i], arena);
    if (arena->failed)
        return heft_out_of_memory(error);
    survey->unsupported = nodes;
    survey->unsupported_count = refusals.count;
    return status;
}

heft_status heft_read_tensor_proto(const void *bytes, size_t size, heft_arena *arena,
                                   heft_array *array, heft_error *error)
{
    return heft_onnx_read_tensor(bytes, size, arena, array, error);
}
