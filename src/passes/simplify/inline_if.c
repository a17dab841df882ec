/* An If whose condition is a constant gives way to the branch that it would take. */
#include "graph/build.h"
#include "graph/clone.h"
#include "passes/constants.h"
#include "passes/passes.h"

static void inline_branch(heft_node *node, const heft_graph *branch)
{
    heft_graph *graph = node->graph;
    heft_cloner cloner = {
        .graph = graph,
        .before = node,
        .copies = heft_arena_alloc(graph->arena, (size_t)branch->value_count, sizeof(heft_value *)),
    };
    if (!cloner.copies)
        return;
    for (int i = 0; i < branch->input_count; i++)
        cloner.copies[branch->inputs[i]->id] = node->inputs[1 + i];
    HEFT_FOR_EACH_NODE (inner, branch)
        heft_clone_node(&cloner, inner);
    for (int i = 0; i < node->output_count; i++)
        heft_emit_result(node, i, heft_clone_value(&cloner, branch->outputs[i]));
}

/* NULL unless the node is an If whose condition is a constant. */
static const heft_graph *certain_branch(const heft_node *node)
{
    double condition;
    if (!heft_node_is(node, "If") || !heft_constant_scalar(node->inputs[0], &condition))
        return NULL;
    return heft_attr_graph(node, condition ? "then_branch" : "else_branch");
}

bool heft_has_constant_if(const heft_graph *graph)
{
    HEFT_FOR_EACH_NODE (node, graph)
        if (certain_branch(node))
            return true;
    return false;
}

heft_status heft_inline_constant_ifs(heft_graph *graph, heft_error *error)
{
    (void)error;
    HEFT_FOR_EACH_NODE (node, graph) {
        heft_node_forward(node);
        const heft_graph *branch = certain_branch(node);
        if (branch)
            inline_branch(node, branch);
    }
    return HEFT_OK;
}
