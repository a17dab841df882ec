/* A constant that a subgraph captures becomes the subgraph's own, to be folded and packed there. */
#include "passes/passes.h"

static void push_into(heft_graph *body, const heft_node *node)
{
    heft_value *const *captured = node->inputs + node->input_count - node->capture_count;
    int first = body->input_count - node->capture_count;
    body->input_count = first;
    for (int i = 0; i < node->capture_count; i++) {
        heft_value *input = body->inputs[first + i];
        if (captured[i]->constant)
            input->constant = input->shape = captured[i]->constant;
        else
            body->inputs[body->input_count++] = input;
    }
}

static void drop_constant_captures(heft_node *node)
{
    int kept = node->input_count - node->capture_count;
    for (int i = kept; i < node->input_count; i++)
        if (!node->inputs[i]->constant)
            heft_node_set_input(node, kept++, node->inputs[i]);
    node->capture_count -= node->input_count - kept;
    heft_node_set_inputs(node, kept, node->inputs);
}

heft_status heft_push_constants_into_subgraphs(heft_graph *graph, heft_error *error)
{
    (void)error;
    HEFT_FOR_EACH_NODE (node, graph) {
        if (node->capture_count == 0)
            continue;
        for (int i = 0; i < node->attr_count; i++)
            if (node->attrs[i].graph)
                push_into(node->attrs[i].graph, node);
        drop_constant_captures(node);
    }
    return HEFT_OK;
}
