#include "ops/support/lowering.h"

#include "graph/build.h"
#include "ops/linalg/einsum.h"

heft_node *heft_emit_with_attributes(heft_node *node, const char *operator_name, int input_count,
                                     heft_value *const *inputs)
{
    heft_node *emitted = heft_emit_node(node, operator_name, input_count, inputs);
    for (int i = 0; i < node->attr_count; i++)
        heft_set_attr(emitted, &node->attrs[i]);
    return emitted;
}

void heft_emit_results(heft_node *node, heft_node *emitted)
{
    heft_emit_result(node, 0, heft_node_output(emitted, 0));
    for (int i = 1; i < node->output_count; i++)
        if (node->outputs[i])
            heft_emit_result(node, i, heft_emit_output(emitted, i));
}

heft_status heft_lower_alias(heft_node *node, heft_error *error)
{
    (void)error;
    const char *standard = node->op->family_data;
    heft_emit_results(node,
                      heft_emit_with_attributes(node, standard, node->input_count, node->inputs));
    return HEFT_OK;
}

heft_value *heft_emit_factor(heft_node *node, float value)
{
    heft_type type = node->inputs[0]->type;
    if (type != HEFT_FLOAT16 && type != HEFT_BFLOAT16)
        return heft_emit_scalar(node, type, value);
    return heft_emit_cast(node, heft_emit_scalar(node, HEFT_FLOAT32, value), type);
}

heft_value *heft_emit_channels_first(heft_node *node, heft_value *x)
{
    return heft_emit_subscript(node, x, "n.c", "nc.");
}

heft_value *heft_emit_channels_last(heft_node *node, heft_value *x)
{
    return heft_emit_subscript(node, x, "nc.", "n.c");
}

heft_value *heft_emit_aligned(heft_node *node, heft_value *settings, heft_value *x, int64_t axis)
{
    heft_node *align = heft_emit_node(node, "heft.AlignAxes", 2, (heft_value *[]){settings, x});
    heft_set_int(align, "axis", axis);
    return heft_node_output(align, 0);
}

static heft_value *emit_joined(heft_node *node, heft_value *first, heft_value *second)
{
    heft_node *list = heft_emit_node(node, "Concat", 2, (heft_value *[]){first, second});
    heft_set_int(list, "axis", 0);
    return heft_node_output(list, 0);
}

heft_value *heft_emit_shape_ending(heft_node *node, heft_value *x, heft_value *tail)
{
    heft_node *leading = heft_emit_node(node, "Shape", 1, &x);
    heft_set_int(leading, "end", -1);
    return emit_joined(node, heft_node_output(leading, 0), tail);
}

heft_value *heft_emit_last_dim(heft_node *node, heft_value *x)
{
    heft_node *shape = heft_emit_node(node, "Shape", 1, &x);
    heft_set_int(shape, "start", -1);
    return heft_node_output(shape, 0);
}

/* Reshape could not work out a size of -1 for an empty tensor, so it is given both. */
heft_value *heft_emit_unflatten(heft_node *node, heft_value *x, heft_value *outer,
                                heft_value *inner)
{
    heft_value *length = heft_emit_last_dim(node, x);
    heft_value *other = heft_emit2(node, "Div", length, outer ? outer : inner);
    heft_value *sizes = emit_joined(node, outer ? outer : other, inner ? inner : other);
    return heft_emit2(node, "Reshape", x, heft_emit_shape_ending(node, x, sizes));
}

heft_status heft_require_inputs(const heft_node *node, unsigned inputs, heft_error *error)
{
    for (int i = 0; inputs; i++, inputs >>= 1)
        if ((inputs & 1) && !heft_node_input(node, i))
            return heft_fail(error, HEFT_BAD_MODEL, "input %d is required", i);
    return HEFT_OK;
}
