#include "passes/match.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "ops/linalg/epilogue.h"

heft_node *heft_made_by(const heft_value *value, const char *operator_name)
{
    return value && heft_node_is(value->producer, operator_name) ? value->producer : NULL;
}

bool heft_is_conv(const heft_node *node)
{
    return heft_is_real_product(node, HEFT_CONVOLUTION);
}

bool heft_is_matmul(const heft_node *node)
{
    return heft_is_real_product(node, HEFT_MATRIX_PRODUCT);
}

static bool all_are(heft_ints list, int64_t number)
{
    for (int64_t i = 0; i < list.count; i++)
        if (list.items[i] != number)
            return false;
    return true;
}

bool heft_is_pointwise_conv(const heft_node *node)
{
    const heft_array *filter = node->inputs[1]->constant;
    return filter && heft_dims_product(filter, 2, filter->rank) == 1 &&
           heft_attr_int(node, "group", 1) == 1 && all_are(heft_attr_ints(node, "strides"), 1) &&
           all_are(heft_attr_ints(node, "pads"), 0);
}

/* An operator that takes every type, strings too, can do no arithmetic, unless it scatters with a
 * reduction. */
bool heft_only_moves(const heft_node *node)
{
    bool takes_anything = (node->op->accepts & HEFT_TENSORS) == HEFT_TENSORS && !node->custom;
    bool reduces = strcmp(heft_attr_string(node, "reduction", "none"), "none") != 0;
    return node->op->view || (node->op->flags & HEFT_OP_MOVES) || (takes_anything && !reduces);
}

bool heft_scalar_of(const heft_value *value, double *number)
{
    const heft_array *constant = value ? value->constant : NULL;
    if (!constant || heft_array_count(constant) != 1 || !heft_type_is(constant->type, HEFT_REALS))
        return false;
    *number = heft_get(constant, 0);
    return true;
}

bool heft_is_near(double number, double exact)
{
    return fabs(number - exact) <= 4 * FLT_EPSILON * fabs(exact);
}

bool heft_list_along(const heft_value *value, int rank, int axis, int64_t length, heft_array *list)
{
    const heft_array *constant = value ? value->constant : NULL;
    if (!constant || constant->rank > rank || heft_array_count(constant) != length)
        return false;
    int own = axis - (rank - constant->rank);
    if (length != 1 && (own < 0 || constant->dims[own] != length))
        return false;
    *list = heft_array_make(constant->type, 1, &length, constant->data);
    list->strides[0] = length == 1 ? 1 : constant->strides[own];
    return length > 0;
}

float heft_list_float(const heft_array *list, int64_t index)
{
    float element;
    memcpy(&element, heft_array_at(list, index * list->strides[0]), sizeof element);
    return element;
}

heft_node *heft_emit_copy(heft_node *place, const heft_node *model, const char *operator_name)
{
    heft_node *copy = heft_emit_node(place, operator_name, model->input_count, model->inputs);
    if (!copy)
        return NULL;
    copy->name = model->name;
    copy->fused = model->fused;
    for (int i = 0; i < model->attr_count; i++)
        heft_set_attr(copy, &model->attrs[i]);
    return copy;
}

void heft_take_over(heft_node *emitted, heft_node *root)
{
    if (!emitted)
        return;
    heft_node_absorb(emitted, root);
    heft_node_set_output(emitted, 0, root->outputs[0]);
    heft_node_remove(root);
}

void heft_absorb_between(heft_node *fused, const heft_value *input, const heft_value *output)
{
    /* The other types are those of shape arithmetic, which leads out of the pattern. */
    if (!output || output == input || !output->producer || output->type != input->type)
        return;
    for (int i = 0; i < output->producer->input_count; i++)
        heft_absorb_between(fused, input, output->producer->inputs[i]);
    heft_node_absorb(fused, output->producer);
}
