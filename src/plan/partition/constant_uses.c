#include "plan/partition/constant_uses.h"

#include "passes/shapes.h"

/* Less than this has too few whole pages to be worth a system call. */
enum {
    LEAST_DROPPED_BYTES = 32 << 10
};

typedef struct survey {
    heft_originals *originals;
    bool failed;
} survey;

static void note(survey *self, const heft_array *array, bool needed)
{
    self->failed |= !heft_originals_add(self->originals, heft_bytes_of(array), needed);
}

/* A small constant has memory of its own. */
static void note_value(survey *self, const heft_value *value, bool needed)
{
    const heft_array *constant = value ? value->constant : NULL;
    if (constant && heft_array_count(constant) > HEFT_SMALL_CONSTANT)
        note(self, constant, needed || heft_array_bytes(constant) < LEAST_DROPPED_BYTES);
}

static void note_graph(survey *self, const heft_graph *graph)
{
    HEFT_FOR_EACH_NODE (node, graph) {
        for (int i = 0; i < node->input_count; i++)
            note_value(self, node->inputs[i], !heft_has_bit(node->op->weight_inputs, i));
        for (int i = 0; i < node->attr_count; i++) {
            if (node->attrs[i].graph)
                note_graph(self, node->attrs[i].graph);
            else if (node->attrs[i].kind == HEFT_ATTR_ARRAY && node->attrs[i].array.rank > 0)
                note(self, &node->attrs[i].array, true);
        }
    }
    for (int i = 0; i < graph->output_count; i++)
        note_value(self, graph->outputs[i], true);
}

/* A product that decides a shape is computed while binding, from its weights as they are. */
static void note_shape_arithmetic(void *user, heft_segment *segment)
{
    survey *self = user;
    const bool *marks = heft_find_shape_values(segment->graph);
    self->failed |= !marks;
    for (const heft_node *node = segment->graph->first; marks && node; node = node->next)
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i] && marks[node->inputs[i]->id])
                note_value(self, node->inputs[i], true);
}

heft_status heft_note_constant_uses(const heft_program *program, heft_originals *originals,
                                    heft_error *error)
{
    survey self = {originals};
    size_t count = originals->count;
    note_graph(&self, program->graph);
    heft_program_visit(program, note_shape_arithmetic, &self);
    if (self.failed) {
        originals->count = count;
        return heft_out_of_memory(error);
    }
    heft_originals_merge(originals);
    return HEFT_OK;
}
