/* An Einsum's operand waits for the other's shape, in case it has to be broadcast. A constant that
 * needs no broadcasting is freed from that, so that its product can pack it. */
#include "ops/linalg/einsum.h"
#include "passes/passes.h"

heft_status heft_drop_idle_broadcasts(heft_graph *graph, heft_error *error)
{
    (void)error;
    HEFT_FOR_EACH_NODE (node, graph)
        if (heft_is_idle_broadcast(node))
            heft_replace_value(node->outputs[0], node->inputs[0]);
    return HEFT_OK;
}
