#include "ops/fused/reorder.h"

#include "ops/families.h"

heft_node *heft_reorder_new(heft_graph *graph, heft_node *before, heft_value *input,
                            heft_layout layout)
{
    heft_node *node = heft_node_new(graph, before, "heft.Reorder");
    heft_node_set_input(node, 0, input);
    heft_node_set_output(node, 0, heft_value_new(graph, input->name));
    heft_set_int(node, "layout", layout);
    return node;
}

static heft_status parse(const heft_node *node, void *params, heft_error *error)
{
    (void)error;
    bool channels_last = heft_attr_int(node, "layout", HEFT_PLAIN) == HEFT_CHANNELS_LAST;
    ((heft_reorder_params *)params)->layout = channels_last ? HEFT_CHANNELS_LAST : HEFT_PLAIN;
    return HEFT_OK;
}

/* The one reference kernel that takes any strides. */
static heft_status reference(const heft_call *call)
{
    heft_array_copy(call->outputs[0], call->inputs[0]);
    return HEFT_OK;
}

const heft_op heft_reorder_ops[] = {
    {"heft.Reorder",
     {1, 1},
     {1, 1},
     HEFT_OP_UNALIGNED,
     HEFT_TENSORS,
     .params_size = sizeof(heft_reorder_params),
     .parse = parse,
     .infer = heft_infer_same_shape,
     .reference = reference},
    {"heft.Copy",
     {1, 1},
     {1, 1},
     0,
     HEFT_TENSORS,
     .infer = heft_infer_same_shape,
     .reference = reference},
    {NULL},
};
