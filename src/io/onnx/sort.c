/* A depth-first topological sort, without recursion, since a graph can be very deep. */
#include "io/onnx/importer.h"

typedef enum progress {
    UNSEEN,
    WAITING,
    PLACED
} progress;

typedef struct visit {
    heft_node *node;
    int next_input;
} visit;

typedef struct sorter {
    heft_graph *graph;
    progress *states; /* of each value's producer */
    visit *stack;
} sorter;

static void mark(sorter *self, const heft_node *node, progress state)
{
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            self->states[node->outputs[i]->id] = state;
}

static void move_before(heft_graph *graph, heft_node *node, heft_node *before)
{
    node->previous->next = node->next;
    *(node->next ? &node->next->previous : &graph->last) = node->previous;
    node->previous = before->previous;
    node->next = before;
    *(before->previous ? &before->previous->next : &graph->first) = node;
    before->previous = node;
}

/* Brings everything that `root` needs, and that comes after it, to just before it. */
static heft_status place(sorter *self, heft_node *root, heft_error *error)
{
    int depth = 0;
    self->stack[0] = (visit){root};
    mark(self, root, WAITING);
    while (depth >= 0) {
        visit *top = &self->stack[depth];
        if (top->next_input == top->node->input_count) {
            mark(self, top->node, PLACED);
            if (depth-- > 0)
                move_before(self->graph, top->node, root);
            continue;
        }
        const heft_value *input = top->node->inputs[top->next_input++];
        if (!input || !input->producer || self->states[input->id] == PLACED)
            continue;
        if (self->states[input->id] == WAITING) {
            heft_error_set(error, HEFT_BAD_MODEL,
                           "the graph has a cycle: the input '%s' depends on this node",
                           input->name);
            return heft_within_node(error, HEFT_BAD_MODEL, top->node);
        }
        mark(self, input->producer, WAITING);
        self->stack[++depth] = (visit){input->producer};
    }
    return HEFT_OK;
}

heft_status heft_sort_nodes(heft_graph *graph, heft_arena *scratch, heft_error *error)
{
    size_t count = (size_t)graph->value_count + 1;
    sorter self = {graph, heft_arena_alloc(scratch, count, sizeof(progress)),
                   heft_arena_alloc(scratch, count, sizeof(visit))};
    if (!self.states || !self.stack)
        return heft_out_of_memory(error);
    HEFT_FOR_EACH_NODE (node, graph)
        HEFT_TRY(place(&self, node, error));
    return HEFT_OK;
}
