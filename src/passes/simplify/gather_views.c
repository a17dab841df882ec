/* A Gather at one constant index becomes Slice and Squeeze, which are views. If a later run has no
 * element there, the slice is empty, and the shape rule of Squeeze notices. */
#include "passes/match.h"

static bool picks_one(const heft_node *node, int64_t *axis, int64_t *index)
{
    if (!heft_node_is(node, "Gather"))
        return false;
    const heft_array *x = node->inputs[0]->shape;
    const heft_array *indices = node->inputs[1]->constant;
    if (x->data || node->inputs[0]->constant || !indices || indices->rank != 0)
        return false;
    *axis = heft_attr_int(node, "axis", 0);
    *index = heft_get_int(indices, 0);
    int64_t length = x->dims[*axis < 0 ? *axis + x->rank : *axis];
    return *index >= -length && *index < length;
}

heft_status heft_view_gathers(heft_graph *graph, heft_error *error)
{
    (void)error;
    for (heft_node *node = graph->first; node && !graph->arena->failed; node = node->next) {
        int64_t axis;
        int64_t index;
        if (!picks_one(node, &axis, &index))
            continue;
        int64_t end = index == -1 ? INT64_MAX : index + 1;
        heft_value *axes = heft_emit_ints(node, 1, &axis);
        heft_value *bounds[] = {node->inputs[0], heft_emit_ints(node, 1, &index),
                                heft_emit_ints(node, 1, &end), axes};
        heft_value *slice = heft_node_output(heft_emit_node(node, "Slice", 4, bounds), 0);
        heft_take_over(heft_emit_node(node, "Squeeze", 2, (heft_value *[]){slice, axes}), node);
    }
    return HEFT_OK;
}
