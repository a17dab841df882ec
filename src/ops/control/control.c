#include "ops/control/control.h"

#include "ops/families.h"

static int own_input_count(const heft_node *node)
{
    return node->input_count - node->capture_count;
}

int heft_control_carried_count(const heft_node *node)
{
    if (heft_node_is(node, "Loop"))
        return (int)heft_max(own_input_count(node) - HEFT_LOOP_CARRIED, 0);
    int64_t scanned = heft_attr_int(node, "num_scan_inputs", 0);
    return own_input_count(node) - (int)heft_clamp(scanned, 0, own_input_count(node));
}

static void copy_type(heft_value *to, const heft_value *from)
{
    if (to && from && from->type != HEFT_NO_TYPE) {
        to->type = from->type;
        to->element_type = from->element_type;
    }
}

/* Checks a subgraph's numbers of operands, and types the values that it captures. */
static heft_status open_body(const heft_node *node, const char *name, int inputs, int outputs,
                             heft_graph **result, heft_error *error)
{
    heft_graph *body = heft_attr_graph(node, name);
    if (!body)
        return heft_fail(error, HEFT_BAD_MODEL, "the attribute '%s' is missing", name);
    if (body->input_count != inputs + node->capture_count || body->output_count < outputs)
        return heft_fail(
            error, HEFT_BAD_MODEL, "its %s has %d inputs and %d outputs; expected %d and %d", name,
            body->input_count - node->capture_count, body->output_count, inputs, outputs);
    for (int i = 0; i < node->capture_count; i++)
        copy_type(body->inputs[inputs + i], node->inputs[own_input_count(node) + i]);
    *result = body;
    return HEFT_OK;
}

static heft_status require_inputs(const heft_node *node, int first, heft_error *error)
{
    for (int i = first; i < own_input_count(node); i++)
        if (!node->inputs[i])
            return heft_fail(error, HEFT_BAD_MODEL, "input %d is required", i);
    return HEFT_OK;
}

static heft_status type_loop_body(const heft_node *node, heft_error *error)
{
    int carried = heft_control_carried_count(node);
    int outputs = 1 + (int)heft_max(node->output_count, carried);
    heft_graph *body;
    HEFT_TRY(require_inputs(node, HEFT_LOOP_CARRIED, error));
    HEFT_TRY(open_body(node, "body", HEFT_LOOP_CARRIED + carried, outputs, &body, error));
    body->inputs[HEFT_LOOP_COUNT]->type = HEFT_INT64;
    body->inputs[HEFT_LOOP_CONDITION]->type = HEFT_BOOL;
    for (int i = HEFT_LOOP_CARRIED; i < HEFT_LOOP_CARRIED + carried; i++)
        copy_type(body->inputs[i], node->inputs[i]);
    return HEFT_OK;
}

/* Scan's body sees slices of tensors, and SequenceMap's sees elements of sequences. */
static heft_status type_mapped_body(const heft_node *node, heft_error *error)
{
    bool scan = heft_node_is(node, "Scan");
    int carried = scan ? heft_control_carried_count(node) : 0;
    if (carried == own_input_count(node))
        return heft_fail(error, HEFT_BAD_MODEL, "num_scan_inputs must be at least 1");
    int outputs = (int)heft_max(node->output_count, carried);
    heft_graph *body;
    HEFT_TRY(require_inputs(node, 0, error));
    HEFT_TRY(open_body(node, "body", own_input_count(node), outputs, &body, error));
    for (int i = 0; i < own_input_count(node); i++) {
        copy_type(body->inputs[i], node->inputs[i]);
        if (!scan && node->inputs[i]->type == HEFT_SEQUENCE)
            body->inputs[i]->type = node->inputs[i]->element_type;
    }
    return HEFT_OK;
}

heft_status heft_control_type_bodies(const heft_node *node, heft_error *error)
{
    if (heft_node_is(node, "Loop"))
        return type_loop_body(node, error);
    if (!heft_node_is(node, "If"))
        return type_mapped_body(node, error);
    heft_graph *branch;
    HEFT_TRY(open_body(node, "then_branch", 0, node->output_count, &branch, error));
    return open_body(node, "else_branch", 0, node->output_count, &branch, error);
}

static heft_status expect_same_type(const heft_value *a, const heft_value *b, heft_error *error)
{
    if (a->type == b->type)
        return HEFT_OK;
    return heft_fail(error, HEFT_BAD_MODEL, "'%s' is %s but '%s' is %s; they must match", a->name,
                     heft_type_name(a->type), b->name, heft_type_name(b->type));
}

static heft_status expect_class(const heft_value *value, unsigned classes, heft_error *error)
{
    if (!value || heft_type_is(value->type, classes))
        return HEFT_OK;
    return heft_fail(error, HEFT_BAD_MODEL, "'%s' cannot be of type %s", value->name,
                     heft_type_name(value->type));
}

static heft_status if_types(const heft_node *node, heft_error *error)
{
    const heft_graph *then_branch = heft_attr_graph(node, "then_branch");
    const heft_graph *else_branch = heft_attr_graph(node, "else_branch");
    for (int i = 0; i < node->output_count; i++) {
        HEFT_TRY(expect_same_type(then_branch->outputs[i], else_branch->outputs[i], error));
        copy_type(node->outputs[i], then_branch->outputs[i]);
    }
    return expect_class(node->inputs[0], HEFT_REALS, error);
}

/* For Loop and Scan. The carried values start at `first_input` and `first_output` of the body. */
static heft_status iteration_types(const heft_node *node, int first_input, int first_output,
                                   heft_error *error)
{
    const heft_graph *body = heft_attr_graph(node, "body");
    int carried = heft_control_carried_count(node);
    for (int i = 0; first_output + i < body->output_count; i++) {
        const heft_value *result = body->outputs[first_output + i];
        if (i < carried)
            HEFT_TRY(expect_same_type(body->inputs[first_input + i], result, error));
        else
            HEFT_TRY(expect_class(result, HEFT_TENSORS, error));
        copy_type(heft_node_output(node, i), result);
    }
    return HEFT_OK;
}

static heft_status loop_types(const heft_node *node, heft_error *error)
{
    for (int i = 0; i < HEFT_LOOP_CARRIED && i < own_input_count(node); i++)
        HEFT_TRY(expect_class(node->inputs[i], HEFT_REALS, error));
    HEFT_TRY(expect_class(heft_attr_graph(node, "body")->outputs[0], HEFT_REALS, error));
    return iteration_types(node, HEFT_LOOP_CARRIED, 1, error);
}

static heft_status scan_types(const heft_node *node, heft_error *error)
{
    for (int i = heft_control_carried_count(node); i < own_input_count(node); i++)
        HEFT_TRY(expect_class(node->inputs[i], HEFT_TENSORS, error));
    return iteration_types(node, 0, 0, error);
}

static heft_status sequence_map_types(const heft_node *node, heft_error *error)
{
    if (node->inputs[0]->type != HEFT_SEQUENCE)
        return heft_fail(error, HEFT_BAD_MODEL, "input 0 must be a sequence");
    const heft_graph *body = heft_attr_graph(node, "body");
    for (int i = 0; i < node->output_count; i++) {
        heft_set_output_type(node, i, HEFT_SEQUENCE);
        if (node->outputs[i])
            node->outputs[i]->element_type = body->outputs[i]->type;
    }
    return HEFT_OK;
}

const heft_op heft_control_ops[] = {
    {"If",
     {1, 1},
     {0, HEFT_VARIADIC},
     HEFT_OP_CONTROL,
     HEFT_ANYTHING,
     .types = if_types,
     .attributes = {.graph = "else_branch then_branch"}},
    {"Loop",
     {0, HEFT_VARIADIC},
     {0, HEFT_VARIADIC},
     HEFT_OP_CONTROL,
     HEFT_ANYTHING,
     .types = loop_types,
     .attributes = {.graph = "body"}},
    {"Scan",
     {1, HEFT_VARIADIC},
     {0, HEFT_VARIADIC},
     HEFT_OP_CONTROL,
     HEFT_ANYTHING,
     .types = scan_types,
     .attributes = {.integer = "num_scan_inputs", .graph = "body"}},
    {"SequenceMap",
     {1, HEFT_VARIADIC},
     {0, HEFT_VARIADIC},
     HEFT_OP_CONTROL,
     HEFT_ANYTHING,
     .types = sequence_map_types,
     .attributes = {.graph = "body"}},
    {NULL},
};
