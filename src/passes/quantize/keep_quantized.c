/* Keeps a tensor in 8 bits through the operators that only pick or move its elements, and makes
 * it unsigned, as the instructions for products of bytes want it. */
#include "passes/quantize/quantized.h"

/* Other pools are faster in float. */
static bool pools_images(const heft_node *node)
{
    heft_ints dilations = heft_attr_ints(node, "dilations");
    for (int64_t i = 0; i < dilations.count; i++)
        if (dilations.items[i] != 1)
            return false;
    return node->output_count == 1 && heft_attr_ints(node, "kernel_shape").count == 2;
}

static bool only_picks(const heft_node *node)
{
    if (!node)
        return false;
    if (node->op && (node->op->flags & HEFT_OP_REARRANGES))
        return true;
    return heft_node_is(node, "MaxPool") && pools_images(node);
}

static void skip_floats(heft_node *quantize)
{
    heft_node *picker = quantize->inputs[0]->producer;
    heft_levels before;
    heft_levels after;
    if (!heft_quantizes(quantize, &after) || !only_picks(picker))
        return;
    heft_node *dequantize = picker->inputs[0]->producer;
    if (!heft_dequantizes(dequantize, &before) || !heft_same_levels(before, after))
        return;
    heft_node *copy = heft_emit_copy(quantize, picker, picker->op_type);
    heft_node_set_input(copy, 0, dequantize->inputs[0]);
    heft_take_over(copy, quantize);
}

heft_status heft_keep_levels(heft_graph *graph, heft_error *error)
{
    (void)error;
    for (heft_node *node = graph->first; node && !graph->arena->failed; node = node->next)
        if (heft_node_input(node, 0))
            skip_floats(node);
    return HEFT_OK;
}

static heft_levels as_unsigned(heft_levels levels)
{
    return (heft_levels){HEFT_UINT8, levels.scale, levels.zero - INT8_MIN};
}

/* Each reader gets a QuantizeLinear of its own, and those are merged later. */
heft_status heft_unsign_levels(heft_graph *graph, heft_error *error)
{
    (void)error;
    for (heft_node *node = graph->first; node && !graph->arena->failed; node = node->next) {
        heft_levels written;
        heft_levels read;
        if (!heft_dequantizes(node, &read) || read.type != HEFT_INT8)
            continue;
        heft_node *quantize = node->inputs[0]->producer;
        if (!heft_quantizes(quantize, &written))
            continue;
        heft_node *copy = heft_emit_copy(node, quantize, "QuantizeLinear");
        heft_remove_attr(copy, "output_dtype");
        heft_set_levels(copy, HEFT_LINEAR_SCALE, as_unsigned(written));
        heft_set_levels(node, HEFT_LINEAR_SCALE, as_unsigned(read));
        heft_node_set_input(node, 0, heft_node_output(copy, 0));
    }
    return HEFT_OK;
}
