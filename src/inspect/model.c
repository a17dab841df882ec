/* Questions about an open model: its files, and how its graph uses its inputs and outputs. */
#include "session/model.h"

#include <sys/stat.h>
#include <xxhash.h>

#include "inspect/inspect.h"

heft_type heft_model_output_type(const heft_model *model, size_t output)
{
    return heft_model_result(model, output)->type;
}

static bool only_converts(const heft_node *node)
{
    static const char *const operators[] = {"Cast",     "DequantizeLinear", "Flatten",
                                            "Identity", "QuantizeLinear",   "Reshape",
                                            "Squeeze",  "Transpose",        "Unsqueeze"};
    for (int i = 0; i < HEFT_COUNT(operators); i++)
        if (heft_node_is(node, operators[i]))
            return true;
    return false;
}

bool heft_model_output_comes_from(const heft_model *model, size_t output, const char *op)
{
    const heft_node *node = heft_model_result(model, output)->producer;
    while (only_converts(node))
        node = heft_node_input(node, 0)->producer;
    return heft_node_is(node, op);
}

static bool keeps_values(const heft_node *node)
{
    static const char *const operators[] = {"Cast",  "Flatten", "Identity",  "Pad",      "Reshape",
                                            "Slice", "Squeeze", "Transpose", "Unsqueeze"};
    for (int i = 0; i < HEFT_COUNT(operators); i++)
        if (heft_node_is(node, operators[i]))
            return true;
    return false;
}

static bool comes_from(const heft_value *value, const heft_value *input)
{
    while (value && keeps_values(value->producer))
        value = heft_node_input(value->producer, 0);
    return value == input;
}

int64_t heft_model_rows_indexed_by(const heft_model *model, size_t input)
{
    const heft_graph *graph = model->onnx.graph;
    const heft_value *value = graph->inputs[input];
    int64_t rows = 0;
    HEFT_FOR_EACH_NODE (node, graph) {
        if (!heft_node_is(node, "Gather") || !comes_from(heft_node_input(node, 1), value))
            continue;
        const heft_array *table = node->inputs[0]->constant;
        if (table && table->rank > 0 && heft_attr_int(node, "axis", 0) == 0)
            rows = rows ? heft_min(rows, table->dims[0]) : table->dims[0];
    }
    return rows;
}

bool heft_model_filters_input(const heft_model *model, size_t input)
{
    const heft_graph *graph = model->onnx.graph;
    const heft_value *value = graph->inputs[input];
    HEFT_FOR_EACH_NODE (node, graph) {
        bool filters =
            heft_node_is(node, "Conv") || heft_node_is(node, "DFT") || heft_node_is(node, "STFT");
        if (filters && comes_from(heft_node_input(node, 0), value))
            return true;
    }
    return false;
}

uint64_t heft_model_digest(const heft_model *model)
{
    const heft_onnx *onnx = &model->onnx;
    uint64_t digest = 0;
    for (int i = 0; i < onnx->file_count; i++)
        digest = XXH3_64bits_withSeed(onnx->files[i].bytes, onnx->files[i].size, digest);
    return digest;
}

bool heft_model_has_file(const heft_model *model, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    const heft_onnx *onnx = &model->onnx;
    for (int i = 0; i < onnx->file_count; i++)
        if (onnx->files[i].device == status.st_dev && onnx->files[i].inode == status.st_ino)
            return true;
    return false;
}

bool heft_model_has_gpu(const heft_model *model)
{
    return heft_model_first_gpu(model) != NULL;
}
