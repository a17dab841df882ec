#include "passes/simplify/half_roles.h"

#include "passes/match.h"

static bool any_is(heft_value *const *values, int count, unsigned classes)
{
    for (int i = 0; i < count; i++)
        if (values[i] && heft_type_is(values[i]->type, classes))
            return true;
    return false;
}

static const heft_value *first_half(heft_value *const *values, int count)
{
    for (int i = 0; i < count; i++)
        if (heft_is_half(values[i]))
            return values[i];
    return NULL;
}

heft_half_role heft_half_role_of(const heft_node *node)
{
    if (node->op->flags & HEFT_OP_CONTROL)
        return HEFT_PASSES_HALVES;
    bool reads_halves = first_half(node->inputs, node->input_count);
    if (!reads_halves && !first_half(node->outputs, node->output_count))
        return HEFT_KEEPS_HALVES;
    if (heft_node_is(node, "Cast"))
        return HEFT_CASTS_HALVES;
    if (!reads_halves || (node->op->flags & (HEFT_OP_KEEPS_TYPE | HEFT_OP_OPTIONALS)) ||
        any_is(node->inputs, node->input_count, HEFT_CONTAINERS) ||
        any_is(node->outputs, node->output_count, HEFT_CONTAINERS))
        return HEFT_KEEPS_HALVES;
    return heft_only_moves(node) ? HEFT_MOVES_HALVES : HEFT_COMPUTES_HALVES;
}

bool heft_makes_table(const heft_node *node)
{
    bool large = false;
    for (int i = 0; node && i < node->input_count; i++) {
        const heft_value *input = node->inputs[i];
        if (input && !input->constant)
            return false;
        large |= input && heft_array_count(input->constant) > HEFT_SMALL_CONSTANT;
    }
    return large;
}

heft_value **heft_inner_input(const heft_node *node, const heft_graph *body, int input)
{
    int index = input - (node->input_count - body->input_count);
    return index >= 0 ? &body->inputs[index] : NULL;
}

heft_value **heft_inner_output(const heft_node *node, const heft_graph *body, int output)
{
    return &body->outputs[heft_node_is(node, "Loop") + output];
}

/* ---- Which halves are wanted wide ---- */

static void mark_through_body(const heft_node *node, const heft_graph *body, bool *wanted,
                              heft_arena *scratch)
{
    if (!first_half(body->inputs, body->input_count))
        return;
    bool *inside = heft_arena_alloc(scratch, (size_t)body->value_count, sizeof *inside);
    if (!inside)
        return;
    heft_mark_wanted_wide(body, inside, scratch);
    for (int i = 0; i < node->input_count; i++) {
        heft_value **inner = heft_inner_input(node, body, i);
        if (inner && heft_is_half(node->inputs[i]))
            wanted[node->inputs[i]->id] |= inside[(*inner)->id];
    }
}

/* A table of which a run picks a few rows would take twice the memory for nothing. */
static bool passes_on_the_want(const heft_node *node, const bool *wanted)
{
    if ((node->op->flags & HEFT_OP_PICKS) && heft_makes_table(node->inputs[0]->producer))
        return false;
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && wanted[node->outputs[i]->id])
            return true;
    return false;
}

void heft_mark_wanted_wide(const heft_graph *graph, bool *wanted, heft_arena *scratch)
{
    for (const heft_node *node = graph->last; node; node = node->previous) {
        for (int i = 0; i < node->attr_count; i++)
            if (node->attrs[i].graph)
                mark_through_body(node, node->attrs[i].graph, wanted, scratch);
        heft_half_role role = heft_half_role_of(node);
        bool wants = role == HEFT_COMPUTES_HALVES || role == HEFT_CASTS_HALVES ||
                     (role == HEFT_MOVES_HALVES && passes_on_the_want(node, wanted));
        for (int i = 0; wants && i < node->input_count; i++)
            if (heft_is_half(node->inputs[i]))
                wanted[node->inputs[i]->id] = true;
    }
}

/* ---- Which halves are computed ---- */

static bool is_computed_inside(const heft_value *value)
{
    const heft_node *node = value->producer;
    int output = 0;
    while (node->outputs[output] != value)
        output++;
    for (int i = 0; i < node->attr_count; i++) {
        const heft_graph *body = node->attrs[i].graph;
        if (body && heft_is_computed_half(*heft_inner_output(node, body, output)))
            return true;
    }
    return false;
}

/* Of a node that moves several, the first decides: that is the cache, where one is extended. */
bool heft_is_computed_half(const heft_value *value)
{
    while (heft_is_half(value) && value->producer) {
        const heft_node *node = value->producer;
        heft_half_role role = heft_half_role_of(node);
        if (role == HEFT_PASSES_HALVES)
            return is_computed_inside(value);
        if (role != HEFT_MOVES_HALVES)
            return role == HEFT_COMPUTES_HALVES;
        value = first_half(node->inputs, node->input_count);
    }
    return false;
}
