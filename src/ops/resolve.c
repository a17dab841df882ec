#include "ops/resolve.h"

#include <stdio.h>
#include <string.h>

#include "ops/control/control.h"
#include "ops/custom.h"

typedef struct resolver {
    heft_refusals refusals;
    heft_error *error;
} resolver;

static heft_status resolve_graph(resolver *self, heft_graph *graph);

/* The reason is kept as an attribute, so that it passes to copies of the node. */
static const char refusal_attribute[] = "refused because";

void heft_refuse_node(heft_node *node, const char *reason)
{
    heft_set_string(node, refusal_attribute, reason);
}

static heft_status check_operands(const char *what, heft_value *const *values, int count, int min,
                                  int max, heft_error *error)
{
    while (count > min && !values[count - 1])
        count--;
    if (count < min)
        return heft_fail(error, HEFT_BAD_MODEL, "it has %d %ss; expected at least %d", count, what,
                         min);
    if (count > max)
        return heft_fail(error, HEFT_UNSUPPORTED,
                         "heft does not know %s %d ('%.200s'); expected at most %d %ss", what,
                         count - 1, values[count - 1]->name, max, what);
    for (int i = 0; i < min; i++)
        if (!values[i])
            return heft_fail(error, HEFT_BAD_MODEL, "%s %d is required", what, i);
    return HEFT_OK;
}

static heft_status check_arity(const heft_node *node, const heft_op *op, heft_error *error)
{
    int inputs = node->input_count - node->capture_count;
    bool all_required = op->inputs.max == HEFT_VARIADIC && !(op->flags & HEFT_OP_CONTROL);
    int required = all_required && inputs > op->inputs.min ? inputs : op->inputs.min;
    HEFT_TRY(check_operands("input", node->inputs, inputs, required, op->inputs.max, error));
    return check_operands("output", node->outputs, node->output_count, op->outputs.min,
                          op->outputs.max, error);
}

/* Absent operands past the most that an operator has are allowed, and kernels must not see them. */
static void drop_surplus_operands(heft_node *node, const heft_op *op)
{
    if (node->capture_count == 0)
        node->input_count = (int)heft_min(node->input_count, op->inputs.max);
    node->output_count = (int)heft_min(node->output_count, op->outputs.max);
}

/* Passes go into every subgraph, and what one captures is among the node's inputs. */
static heft_status check_subgraphs(const heft_node *node, const heft_op *op, heft_error *error)
{
    for (int i = 0; i < node->attr_count; i++)
        if (node->attrs[i].graph &&
            !heft_lists_attribute(op->attributes.graph, node->attrs[i].name))
            return heft_fail(error, HEFT_BAD_MODEL, "the attribute '%s' cannot be a graph",
                             node->attrs[i].name);
    if (node->capture_count > 0 && !op->attributes.graph)
        return heft_fail(error, HEFT_BAD_MODEL, "none of its attributes can be a graph");
    return HEFT_OK;
}

static heft_status check_types(const heft_node *node, const heft_op *op, heft_error *error)
{
    const heft_value *first = NULL;
    for (int i = 0; i < node->input_count - node->capture_count; i++) {
        const heft_value *input = node->inputs[i];
        if (!input)
            continue;
        bool numeric = !op->accepts || heft_has_bit(op->shape_inputs, i);
        if (!heft_type_is(input->type, numeric ? HEFT_REALS : op->accepts))
            return heft_fail(error, HEFT_UNSUPPORTED, "input %d cannot be of type %s", i,
                             heft_type_name(input->type));
        if (!heft_has_bit(op->same_type, i))
            continue;
        if (first && first->type != input->type)
            return heft_fail(error, HEFT_BAD_MODEL, "'%s' is %s but '%s' is %s; they must match",
                             first->name, heft_type_name(first->type), input->name,
                             heft_type_name(input->type));
        first = input;
    }
    return HEFT_OK;
}

/* Past a refused node, a value has a type only if the file declares one. */
static bool inputs_have_types(const heft_node *node)
{
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && node->inputs[i]->type == HEFT_NO_TYPE)
            return false;
    return true;
}

static heft_status parse(heft_node *node, const heft_op *op, heft_error *error)
{
    node->params = NULL;
    if (!op->parse)
        return HEFT_OK;
    void *params = heft_arena_alloc(node->graph->arena, 1, op->params_size);
    if (!params)
        return heft_out_of_memory(error);
    node->params = params;
    return op->parse(node, params, error);
}

static heft_status set_types(const heft_node *node, heft_error *error)
{
    const heft_value *first = heft_node_input(node, 0);
    for (int i = 0; first && i < node->output_count; i++) {
        if (node->outputs[i]) {
            node->outputs[i]->type = first->type;
            node->outputs[i]->element_type = first->element_type;
        }
    }
    return node->op->types ? node->op->types(node, error) : HEFT_OK;
}

static heft_status resolve_subgraphs(resolver *self, const heft_node *node)
{
    for (int i = 0; i < node->attr_count; i++)
        if (node->attrs[i].graph)
            HEFT_TRY(resolve_graph(self, node->attrs[i].graph));
    return HEFT_OK;
}

static const char *why_unknown(const heft_node *node)
{
    if (strcmp(node->domain, "com.microsoft.nchwc") == 0)
        return "ONNX Runtime saved this file in a layout for one processor (NCHWc); use the "
               "original model, or optimise it again at a level no higher than ORT_ENABLE_EXTENDED";
    return "heft does not know this operator";
}

static heft_status resolve_node(resolver *self, heft_node *node)
{
    const heft_op *op = node->custom ? heft_custom_node_op(node->custom)
                                     : heft_op_find(node->domain, node->op_type);
    if (!op)
        return heft_fail(self->error, HEFT_UNSUPPORTED, "%s", why_unknown(node));
    HEFT_TRY(check_subgraphs(node, op, self->error));
    const char *refusal = heft_attr_string(node, refusal_attribute, NULL);
    if (refusal)
        return heft_fail(self->error, HEFT_UNSUPPORTED, "%s", refusal);
    HEFT_TRY(check_arity(node, op, self->error));
    drop_surplus_operands(node, op);
    if (op->flags & HEFT_OP_CONTROL) {
        HEFT_TRY(heft_control_type_bodies(node, self->error));
        HEFT_TRY(resolve_subgraphs(self, node));
    }
    if (self->refusals.count > 0 && !inputs_have_types(node))
        return HEFT_OK;
    if (self->refusals.count > 0 && (op->flags & HEFT_OP_CONTROL))
        return HEFT_OK;

    HEFT_TRY(check_types(node, op, self->error));
    node->op = op;
    HEFT_TRY(parse(node, op, self->error));
    if (op->infer || op->evaluate || (op->flags & HEFT_OP_CONTROL))
        HEFT_TRY(set_types(node, self->error));
    return op->lower ? op->lower(node, self->error) : HEFT_OK;
}

static heft_status refuse(resolver *self, heft_node *node)
{
    heft_arena *arena = node->graph->arena;
    heft_refusals *list = &self->refusals;
    const char *reason = heft_arena_printf(arena, "%s", self->error->message);
    heft_refusal *items = heft_arena_grow(arena, list->items, (size_t)list->count, sizeof *items);
    if (!reason || !items)
        return heft_out_of_memory(self->error);
    list->items = items;
    items[list->count++] = (heft_refusal){node, reason};
    node->op = NULL;
    return HEFT_OK;
}

static bool was_lowered(const heft_node *node)
{
    for (int i = 0; node->op && node->op->lower && i < node->output_count; i++)
        if (node->outputs[i] && node->outputs[i]->replacement)
            return true;
    return false;
}

static heft_status resolve_graph(resolver *self, heft_graph *graph)
{
    heft_node *node = graph->first;
    while (node && !graph->arena->failed) {
        heft_node *previous = node->previous;
        heft_node_forward(node);
        heft_status status = node->op ? HEFT_OK : resolve_node(self, node);
        if (status == HEFT_UNSUPPORTED)
            status = refuse(self, node);
        if (status != HEFT_OK)
            return heft_within_node(self->error, status, node);
        if (was_lowered(node)) {
            heft_node_remove(node);
            node = previous ? previous->next : graph->first;
        } else {
            node = node->next;
        }
    }
    if (graph->arena->failed)
        return heft_out_of_memory(self->error);
    heft_graph_forward(graph);
    return HEFT_OK;
}

heft_text heft_input_types_text(const heft_node *node)
{
    heft_text result = {""};
    size_t used = 0;
    for (int i = 0; i < node->input_count && used < sizeof result.text; i++) {
        const heft_value *input = node->inputs[i];
        if (input)
            used +=
                (size_t)snprintf(result.text + used, sizeof result.text - used, "%s%s",
                                 used ? ", " : "", input->type ? heft_type_name(input->type) : "?");
    }
    return result;
}

static bool same_cause(const heft_refusal *a, const heft_refusal *b)
{
    return strcmp(a->node->op_type, b->node->op_type) == 0 &&
           strcmp(a->node->domain, b->node->domain) == 0 && strcmp(a->reason, b->reason) == 0;
}

/* One line for each operator and reason, naming its first node. */
static void describe_refusals(const heft_refusals *list, heft_error *error)
{
    heft_error_set(error, HEFT_UNSUPPORTED, "heft cannot run %d node%s:", list->count,
                   list->count == 1 ? "" : "s");
    for (int i = 0; i < list->count; i++) {
        const heft_refusal *refusal = &list->items[i];
        int first = 0;
        while (!same_cause(&list->items[first], refusal))
            first++;
        if (first < i)
            continue;
        if (strlen(error->message) + 1024 > sizeof error->message) {
            heft_error_append(error, "\n  and more, which `heft inspect` lists");
            return;
        }
        int others = 0;
        for (int j = i + 1; j < list->count; j++)
            others += same_cause(&list->items[j], refusal);

        const heft_node *node = refusal->node;
        heft_error_append(error, "\n  %s(%s) of domain %s, opset %d, in node '%s'", node->op_type,
                          heft_input_types_text(node).text,
                          node->domain[0] ? node->domain : "ai.onnx", node->opset, node->name);
        if (others)
            heft_error_append(error, " and %d more", others);
        heft_error_append(error, ": %s", refusal->reason);
    }
}

heft_status heft_resolve(heft_graph *graph, heft_refusals *refusals, heft_error *error)
{
    resolver self = {.error = error};
    heft_status status = resolve_graph(&self, graph);
    if (refusals)
        *refusals = self.refusals;
    if (status != HEFT_OK || self.refusals.count == 0)
        return status;
    describe_refusals(&self.refusals, error);
    return HEFT_UNSUPPORTED;
}

heft_status heft_resolve_node(heft_node *node, heft_error *error)
{
    if (!node || node->graph->arena->failed)
        return heft_out_of_memory(error);
    resolver self = {.error = error};
    return resolve_node(&self, node);
}
