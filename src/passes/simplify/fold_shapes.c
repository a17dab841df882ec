/* Where shapes never change, the results of shape arithmetic are constants. */
#include "passes/passes.h"

heft_status heft_fold_shapes(heft_graph *graph, heft_error *error)
{
    (void)error;
    HEFT_FOR_EACH_NODE (node, graph) {
        for (int i = 0; i < node->output_count; i++) {
            heft_value *output = node->outputs[i];
            if (output && output->shape->data)
                heft_value_set_constant(graph, output, output->shape);
        }
    }
    return HEFT_OK;
}
