/* Drops each Cast to the type that its input has already. Exporters leave one wherever a model
 * makes sure of its precision, and it would stand in the way of fusions. */
#include "passes/passes.h"

static bool is_idle_cast(const heft_node *node)
{
    if (!heft_node_is(node, "Cast") || node->inputs[0]->type != node->outputs[0]->type)
        return false;
    heft_type type = node->inputs[0]->type;
    bool saturates = heft_type_is(type, HEFT_FLOATS) && heft_type_size(type) == 1;
    return !saturates;
}

heft_status heft_drop_idle_casts(heft_graph *graph, heft_error *error)
{
    (void)error;
    HEFT_FOR_EACH_NODE (node, graph) {
        heft_node_forward(node);
        if (is_idle_cast(node))
            heft_replace_value(node->outputs[0], node->inputs[0]);
    }
    return HEFT_OK;
}
