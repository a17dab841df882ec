#include "graph/clone.h"

heft_value *heft_clone_value(heft_cloner *cloner, const heft_value *value)
{
    if (!value)
        return NULL;
    if (cloner->copies[value->id])
        return cloner->copies[value->id];
    heft_value *copy = heft_value_new(cloner->graph, value->name);
    if (copy) {
        copy->type = value->type;
        copy->element_type = value->element_type;
        copy->constant = value->constant;
        copy->weight_range = value->weight_range;
        copy->shape = value->shape;
    }
    cloner->copies[value->id] = copy;
    return copy;
}

void heft_clone_node(heft_cloner *cloner, const heft_node *node)
{
    heft_node *copy = heft_node_new(cloner->graph, cloner->before, "");
    if (!copy)
        return;
    copy->name = node->name;
    copy->fused = node->fused;
    copy->domain = node->domain;
    copy->op_type = node->op_type;
    copy->opset = node->opset;
    copy->custom = node->custom;
    copy->capture_count = node->capture_count;
    for (int i = 0; i < node->input_count; i++)
        heft_node_set_input(copy, i, heft_clone_value(cloner, node->inputs[i]));
    for (int i = 0; i < node->output_count; i++)
        heft_node_set_output(copy, i, heft_clone_value(cloner, node->outputs[i]));
    for (int i = 0; i < node->attr_count; i++) {
        heft_attr attr = node->attrs[i];
        if (attr.graph)
            attr.graph = heft_clone_graph(attr.graph, cloner->graph->arena);
        heft_set_attr(copy, &attr);
    }
    copy->op = node->op;
    copy->params = node->params;
}

heft_graph *heft_clone_graph(const heft_graph *graph, heft_arena *arena)
{
    heft_cloner cloner = {
        .graph = heft_graph_new(arena),
        .copies = heft_arena_alloc(arena, (size_t)graph->value_count, sizeof(heft_value *)),
    };
    if (arena->failed)
        return NULL;
    for (int i = 0; i < graph->input_count; i++)
        heft_graph_add_input(cloner.graph, heft_clone_value(&cloner, graph->inputs[i]));
    HEFT_FOR_EACH_NODE (node, graph)
        heft_clone_node(&cloner, node);
    for (int i = 0; i < graph->output_count; i++)
        heft_graph_add_output(cloner.graph, heft_clone_value(&cloner, graph->outputs[i]));
    return arena->failed ? NULL : cloner.graph;
}
