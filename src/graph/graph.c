#include "graph/graph.h"

#include <string.h>

/* A node may stand for any number of others, so only its latest are searched for a repeat. */
enum {
    MOST_ORIGINS_SEARCHED = 256
};

heft_graph *heft_graph_new(heft_arena *arena)
{
    heft_graph *graph = heft_arena_alloc(arena, 1, sizeof *graph);
    if (graph)
        graph->arena = arena;
    return graph;
}

/* Extends a list with NULLs until it has an item at `index`. */
static bool extend(heft_arena *arena, heft_value ***list, int *count, int index)
{
    while (*count <= index) {
        heft_value **grown = heft_arena_grow(arena, *list, (size_t)*count, sizeof(heft_value *));
        if (!grown)
            return false;
        *list = grown;
        grown[(*count)++] = NULL;
    }
    return true;
}

static void assign(heft_value **reader, heft_value *value)
{
    if (value)
        value->uses++;
    if (*reader)
        (*reader)->uses--;
    *reader = value;
}

void heft_graph_add_input(heft_graph *graph, heft_value *value)
{
    if (graph && value &&
        extend(graph->arena, &graph->inputs, &graph->input_count, graph->input_count))
        graph->inputs[graph->input_count - 1] = value;
}

void heft_graph_add_output(heft_graph *graph, heft_value *value)
{
    if (graph && value &&
        extend(graph->arena, &graph->outputs, &graph->output_count, graph->output_count))
        assign(&graph->outputs[graph->output_count - 1], value);
}

heft_value *heft_value_new(heft_graph *graph, const char *name)
{
    heft_value *value = graph ? heft_arena_alloc(graph->arena, 1, sizeof *value) : NULL;
    if (value) {
        value->name = name;
        value->id = graph->value_count++;
    }
    return value;
}

heft_node *heft_node_new(heft_graph *graph, heft_node *before, const char *operator_name)
{
    heft_node *node = graph ? heft_arena_alloc(graph->arena, 1, sizeof *node) : NULL;
    if (!node)
        return NULL;
    node->graph = graph;
    node->id = graph->node_count++;
    node->name = "";
    heft_node_set_op(node, operator_name);

    node->next = before;
    node->previous = before ? before->previous : graph->last;
    *(node->previous ? &node->previous->next : &graph->first) = node;
    *(before ? &before->previous : &graph->last) = node;
    return node;
}

void heft_node_set_op(heft_node *node, const char *operator_name)
{
    if (!node)
        return;
    const char *dot = strrchr(operator_name, '.');
    const char *domain = NULL;
    if (dot)
        domain =
            heft_arena_string(node->graph->arena, operator_name, (size_t)(dot - operator_name));
    node->domain = domain ? domain : "";
    node->op_type = dot ? dot + 1 : operator_name;
    node->opset = 0;
    node->custom = NULL;
    node->op = NULL;
}

bool heft_node_is(const heft_node *node, const char *operator_name)
{
    if (!node)
        return false;
    if (node->domain[0] == '\0')
        return strcmp(node->op_type, operator_name) == 0;
    size_t length = strlen(node->domain);
    return strncmp(operator_name, node->domain, length) == 0 && operator_name[length] == '.' &&
           strcmp(operator_name + length + 1, node->op_type) == 0;
}

heft_value *heft_node_input(const heft_node *node, int index)
{
    return node && index < node->input_count ? node->inputs[index] : NULL;
}

heft_value *heft_node_output(const heft_node *node, int index)
{
    return node && index < node->output_count ? node->outputs[index] : NULL;
}

void heft_node_set_input(heft_node *node, int index, heft_value *value)
{
    if (!node || !extend(node->graph->arena, &node->inputs, &node->input_count, index))
        return;
    assign(&node->inputs[index], value);
    node->op = NULL;
}

void heft_node_set_inputs(heft_node *node, int count, heft_value *const *inputs)
{
    if (!node)
        return;
    for (int i = 0; i < count; i++)
        heft_node_set_input(node, i, inputs[i]);
    while (node->input_count > count)
        assign(&node->inputs[--node->input_count], NULL);
    node->op = NULL;
}

void heft_node_set_output(heft_node *node, int index, heft_value *value)
{
    if (!node || !extend(node->graph->arena, &node->outputs, &node->output_count, index))
        return;
    heft_value *old = node->outputs[index];
    if (old && old->producer == node)
        old->producer = NULL;
    node->outputs[index] = value;
    if (value)
        value->producer = node;
    node->op = NULL;
}

static void add_origin(heft_node *node, const char *name)
{
    if (strcmp(name, node->name) == 0 || name[0] == '\0')
        return;
    const heft_origin *known = node->fused;
    for (int i = 0; known && i < MOST_ORIGINS_SEARCHED; i++, known = known->next)
        if (strcmp(name, known->name) == 0)
            return;
    heft_origin origin = {name, node->fused};
    const heft_origin *copy = heft_arena_copy(node->graph->arena, &origin, 1, sizeof origin);
    if (copy)
        node->fused = copy;
}

void heft_node_absorb(heft_node *node, const heft_node *other)
{
    if (!node)
        return;
    bool has_its_origins = node->fused == other->fused;
    add_origin(node, other->name);
    if (has_its_origins)
        return;
    for (const heft_origin *origin = other->fused; origin; origin = origin->next)
        add_origin(node, origin->name);
}

void heft_node_remove(heft_node *node)
{
    heft_graph *graph = node->graph;
    *(node->previous ? &node->previous->next : &graph->first) = node->next;
    *(node->next ? &node->next->previous : &graph->last) = node->previous;
    heft_node_set_inputs(node, 0, NULL);
    for (int i = 0; i < node->output_count; i++)
        heft_node_set_output(node, i, NULL);
}

static bool is_used(const heft_node *node)
{
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && node->outputs[i]->uses > 0)
            return true;
    return false;
}

void heft_graph_prune(heft_graph *graph)
{
    for (heft_node *node = graph->last; node; node = node->previous)
        if (!is_used(node))
            heft_node_remove(node);
}

void heft_value_set_constant(heft_graph *graph, heft_value *value, const heft_array *array)
{
    heft_array *constant = value ? heft_arena_copy(graph->arena, array, 1, sizeof *array) : NULL;
    if (!constant)
        return;
    if (heft_array_count(array) <= HEFT_SMALL_CONSTANT) {
        heft_make_dense(constant);
        constant->data = heft_arena_alloc(graph->arena, heft_array_bytes(array), 1);
        if (!constant->data)
            return;
        if (array->type != HEFT_NO_TYPE)
            heft_array_copy(constant, array);
    }
    for (int i = 0; value->producer && i < value->producer->output_count; i++)
        if (value->producer->outputs[i] == value)
            value->producer->outputs[i] = NULL;
    value->producer = NULL;
    value->type = array->type;
    value->constant = constant;
    value->shape = constant;
}

void heft_replace_value(heft_value *value, heft_value *replacement)
{
    if (value)
        value->replacement = replacement;
}

static void forward(heft_value **readers, int count)
{
    for (int i = 0; i < count; i++)
        while (readers[i] && readers[i]->replacement)
            assign(&readers[i], readers[i]->replacement);
}

void heft_node_forward(heft_node *node)
{
    forward(node->inputs, node->input_count);
}

void heft_graph_forward(heft_graph *graph)
{
    HEFT_FOR_EACH_NODE (node, graph)
        heft_node_forward(node);
    for (int i = 0; i < graph->output_count; i++) {
        /* A loop that never runs has only the declared shapes of its body's outputs to go by. */
        const heft_array *declared = graph->outputs[i]->shape;
        forward(&graph->outputs[i], 1);
        if (!graph->outputs[i]->shape && declared && !declared->data)
            graph->outputs[i]->shape = declared;
    }
}

heft_status heft_within_node(heft_error *error, heft_status status, const heft_node *node)
{
    return heft_within(error, status, "node '%s' (%s)", node->name, node->op_type);
}
