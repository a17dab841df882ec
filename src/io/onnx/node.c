/* NodeProto. */
#include <string.h>

#include "io/onnx/schemas.h"
#include "io/onnx/scope.h"

static const char *name_node(const heft_scope *scope, heft_span name, const char *op_type)
{
    heft_importer *importer = scope->importer;
    int index = importer->node_count++;
    const char *own = name.size ? heft_span_string(importer->arena, name)
                                : heft_arena_printf(importer->arena, "%s_%d", op_type, index);
    if (own && scope->call)
        own = heft_arena_printf(importer->arena, "%.200s/%s", scope->call->name, own);
    return own ? own : "";
}

static heft_status connect(const heft_scope *scope, const heft_pb_Node *source, heft_node *node)
{
    for (int i = 0; i < source->input_list.count; i++) {
        heft_value *input;
        HEFT_TRY(heft_scope_find(scope, source->input_list.items[i], &input));
        heft_node_set_input(node, i, input);
    }
    for (int i = 0; i < source->output_list.count; i++)
        heft_node_set_output(node, i, heft_scope_own(scope, source->output_list.items[i]));
    return heft_check_memory(scope->importer);
}

/* Each of Constant's attributes, once imported, is the array that it stands for. */
static heft_status make_constant(heft_importer *importer, heft_node *node)
{
    const heft_array *array = NULL;
    int count = 0;
    for (int i = 0; i < node->attr_count; i++) {
        const heft_attr *attr = &node->attrs[i];
        if (attr->kind == HEFT_ATTR_ARRAY && strstr(attr->name, "value")) {
            array = &attr->array;
            count++;
        }
    }
    if (count != 1 || node->output_count != 1)
        return heft_malformed(importer, "it has %d values and %d outputs; expected one of each",
                              count, node->output_count);
    heft_value_set_constant(node->graph, node->outputs[0], array);
    heft_node_remove(node);
    return heft_check_memory(importer);
}

static heft_status fill_node(const heft_scope *scope, const heft_pb_Node *source,
                             const heft_function *function, heft_node *node)
{
    HEFT_TRY(heft_check_limit(scope->importer, source->attribute_list.count, HEFT_MAX_ATTRIBUTES,
                              "attributes"));
    HEFT_TRY(connect(scope, source, node));
    if (function)
        return heft_check_call(scope, function, node);
    HEFT_TRY(heft_import_attributes(scope, source->attribute_list, node));
    if (heft_node_is(node, "Constant"))
        return make_constant(scope->importer, node);
    if (!node->custom)
        heft_check_attributes(node);
    return heft_check_memory(scope->importer);
}

static heft_status read_node(const heft_scope *scope, const heft_pb_Node *source)
{
    heft_importer *importer = scope->importer;
    heft_node *node = heft_node_new(scope->frame->graph, NULL, "");
    if (!node)
        return heft_out_of_memory(importer->error);
    node->op_type = heft_span_string(importer->arena, source->op_type);
    node->domain = heft_import_domain(importer->arena, source->domain);
    node->name = name_node(scope, source->name, node->op_type);
    node->opset = heft_scope_opset(scope, node->domain);
    importer->inlined_count += scope->call != NULL;
    HEFT_TRY(heft_check_memory(importer));
    HEFT_TRY(heft_custom_ops_claim(importer->custom_ops, node, importer->error));
    const heft_function *function = node->custom ? NULL : heft_find_function(importer, source);
    heft_status status = fill_node(scope, source, function, node);
    if (status != HEFT_OK)
        return heft_within_node(importer->error, status, node);
    /* An error in the body needs no more context: a node's name there starts with the call's. */
    return function ? heft_inline_function(scope, function, source->attribute_list, node) : HEFT_OK;
}

static heft_status read_nodes(heft_scope *scope, heft_spans sources)
{
    heft_importer *importer = scope->importer;
    importer->listed_nodes += sources.count;
    HEFT_TRY(heft_check_limit(importer, importer->listed_nodes, HEFT_MAX_NODES, "nodes"));
    heft_pb_Node *nodes =
        heft_arena_alloc(&importer->scratch, (size_t)sources.count, sizeof *nodes);
    if (!nodes)
        return heft_out_of_memory(importer->error);
    for (int i = 0; i < sources.count; i++) {
        HEFT_TRY(HEFT_DECODE(importer, Node, sources.items[i], &nodes[i]));
        heft_value *output;
        for (int j = 0; j < nodes[i].output_list.count; j++)
            HEFT_TRY(heft_scope_define(scope, nodes[i].output_list.items[j], &output));
    }
    for (int i = 0; i < sources.count; i++)
        HEFT_TRY(read_node(scope, &nodes[i]));
    return HEFT_OK;
}

heft_status heft_import_nodes(heft_scope *scope, heft_spans nodes)
{
    heft_importer *importer = scope->importer;
    if (importer->depth > HEFT_MAX_NESTING)
        return heft_fail(importer->error, HEFT_UNSUPPORTED,
                         "subgraphs and functions are nested more than %d deep", HEFT_MAX_NESTING);
    importer->depth++;
    heft_status status = read_nodes(scope, nodes);
    importer->depth--;
    return status;
}
