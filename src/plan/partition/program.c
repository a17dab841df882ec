/* Each node gets the earliest wave at which it can run. A wave becomes one segment, followed by
 * that wave's dynamic and control nodes. */
#include "plan/partition/program.h"

#include "graph/clone.h"
#include "passes/constants.h"
#include "passes/shapes.h"

typedef struct value_facts {
    int made;         /* the wave whose stage makes it; -1 for an input or a constant */
    int ready;        /* the first wave whose segment can read it */
    bool from_shapes; /* computed from constants and shapes alone */
    bool crosses;     /* read outside the stage that makes it */
    bool fixed;
    bool handed_over; /* its slot is already some output's result */
    int slot;         /* -1 until it has one */
} value_facts;

typedef struct placed_node {
    heft_node *node;
    struct placed_node *next; /* in its wave */
} placed_node;

typedef struct wave {
    placed_node *first;
    placed_node *last;
} wave;

typedef struct builder {
    heft_graph *graph;
    heft_program *program;
    heft_arena scratch;
    value_facts *facts;
    wave *waves;
    int wave_count;
    heft_value **copies; /* for cloning a segment; all NULL in between */
    heft_error *error;
} builder;

static bool runs_alone(const heft_node *node)
{
    return node->op->evaluate || (node->op->flags & HEFT_OP_CONTROL);
}

static int earliest_wave(const builder *self, const heft_node *node)
{
    int64_t earliest = 0;
    for (int i = 0; i < node->input_count; i++) {
        if (!node->inputs[i])
            continue;
        const value_facts *input = &self->facts[node->inputs[i]->id];
        earliest = heft_max(earliest, input->ready);
        if (!runs_alone(node) && heft_has_bit(node->op->shape_inputs, i) && !input->from_shapes)
            earliest = heft_max(earliest, input->made + 1);
    }
    return (int)earliest;
}

static void note_operands(builder *self, const heft_node *node, int at)
{
    bool alone = runs_alone(node);
    bool from_shapes = !alone && !(node->op->flags & HEFT_OP_RANDOM);
    for (int i = 0; i < node->input_count; i++) {
        if (!node->inputs[i])
            continue;
        value_facts *input = &self->facts[node->inputs[i]->id];
        input->crosses |= alone || input->made != at;
        from_shapes &= input->from_shapes || (node->op->flags & HEFT_OP_SHAPE_ONLY);
    }
    for (int i = 0; i < node->output_count; i++) {
        if (!node->outputs[i])
            continue;
        value_facts *output = &self->facts[node->outputs[i]->id];
        output->made = at;
        output->ready = at + alone;
        output->from_shapes = from_shapes;
    }
}

static heft_status assign_waves(builder *self)
{
    HEFT_FOR_EACH_NODE (node, self->graph) {
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i] && node->inputs[i]->constant)
                self->facts[node->inputs[i]->id].from_shapes = true;
        int at = earliest_wave(self, node);
        note_operands(self, node, at);

        if (at == self->wave_count)
            self->waves = heft_arena_grow(&self->scratch, self->waves, (size_t)self->wave_count++,
                                          sizeof(wave));
        placed_node *placed = heft_arena_alloc(&self->scratch, 1, sizeof *placed);
        if (!self->waves || !placed)
            return heft_out_of_memory(self->error);
        wave *home = &self->waves[at];
        placed->node = node;
        *(home->last ? &home->last->next : &home->first) = placed;
        home->last = placed;
    }
    for (int i = 0; i < self->graph->output_count; i++)
        self->facts[self->graph->outputs[i]->id].crosses = true;
    return HEFT_OK;
}

/* `value` may be NULL, for a slot that stands for none. */
static heft_status add_slot(builder *self, heft_value *value)
{
    heft_program *program = self->program;
    if (value && value->constant)
        HEFT_TRY(heft_make_constant_dense(self->graph, value, self->error));
    program->constants = heft_arena_grow(self->graph->arena, program->constants,
                                         (size_t)program->slot_count, sizeof(heft_array *));
    if (!program->constants)
        return heft_out_of_memory(self->error);
    program->constants[program->slot_count] = value ? value->constant : NULL;
    if (value)
        self->facts[value->id].slot = program->slot_count;
    program->slot_count++;
    return HEFT_OK;
}

/* Only a constant can be read before it has a slot. */
static heft_status slot_of(builder *self, heft_value *value, int *slot)
{
    if (value && self->facts[value->id].slot < 0)
        HEFT_TRY(add_slot(self, value));
    *slot = value ? self->facts[value->id].slot : -1;
    return HEFT_OK;
}

static heft_status add_input(builder *self, heft_stage *stage, heft_value *value)
{
    stage->inputs =
        heft_arena_grow(self->graph->arena, stage->inputs, (size_t)stage->input_count, sizeof(int));
    if (!stage->inputs)
        return heft_out_of_memory(self->error);
    return slot_of(self, value, &stage->inputs[stage->input_count++]);
}

static heft_status add_stage(builder *self, const heft_stage *stage)
{
    heft_program *program = self->program;
    program->stages = heft_arena_grow(self->graph->arena, program->stages,
                                      (size_t)program->stage_count, sizeof *stage);
    if (!program->stages || self->graph->arena->failed)
        return heft_out_of_memory(self->error);
    program->stages[program->stage_count++] = *stage;
    return HEFT_OK;
}

static heft_status build_body(const heft_node *node, const char *name, const heft_program **body,
                              heft_error *error)
{
    return heft_program_build(heft_attr_graph(node, name), NULL, body, error);
}

static heft_status add_node_stage(builder *self, const heft_node *node)
{
    heft_stage stage = {.node = node, .output_count = node->output_count};
    if (heft_node_is(node, "If")) {
        HEFT_TRY(build_body(node, "then_branch", &stage.bodies[0], self->error));
        HEFT_TRY(build_body(node, "else_branch", &stage.bodies[1], self->error));
    } else if (node->op->flags & HEFT_OP_CONTROL) {
        HEFT_TRY(build_body(node, "body", &stage.bodies[0], self->error));
    }
    for (int i = 0; i < node->input_count; i++)
        HEFT_TRY(add_input(self, &stage, node->inputs[i]));
    stage.first_output = self->program->slot_count;
    for (int i = 0; i < node->output_count; i++)
        HEFT_TRY(add_slot(self, node->outputs[i]));
    return add_stage(self, &stage);
}

/* Copies a node into a segment, whose inputs and outputs grow to suit. */
static heft_status add_to_segment(builder *self, heft_stage *stage, heft_cloner *cloner,
                                  const heft_node *node)
{
    for (int i = 0; i < node->input_count; i++) {
        heft_value *input = node->inputs[i];
        if (!input || input->constant || self->copies[input->id])
            continue;
        heft_graph_add_input(cloner->graph, heft_clone_value(cloner, input));
        HEFT_TRY(add_input(self, stage, input));
        stage->segment->fixed &= self->facts[input->id].fixed;
    }
    heft_clone_node(cloner, node);
    for (int i = 0; i < node->output_count; i++) {
        heft_value *output = node->outputs[i];
        if (output && self->facts[output->id].crosses) {
            heft_graph_add_output(cloner->graph, heft_clone_value(cloner, output));
            HEFT_TRY(add_slot(self, output));
            stage->output_count++;
        }
    }
    return HEFT_OK;
}

static void forget_copies(builder *self, heft_value *const *values, int count)
{
    for (int i = 0; i < count; i++)
        if (values[i])
            self->copies[values[i]->id] = NULL;
}

static heft_status find_keyed_inputs(heft_segment *segment, heft_error *error)
{
    const heft_graph *graph = segment->graph;
    bool *keyed = heft_arena_alloc(graph->arena, (size_t)graph->input_count, sizeof *keyed);
    const bool *marks = graph->arena->failed ? NULL : heft_find_shape_values(graph);
    if (!marks)
        return heft_out_of_memory(error);
    for (int i = 0; i < graph->input_count; i++) {
        keyed[i] = marks[graph->inputs[i]->id];
        segment->fixed &= !keyed[i];
    }
    segment->keyed = keyed;
    return HEFT_OK;
}

static heft_status add_segment_stage(builder *self, const wave *members)
{
    heft_arena *arena = self->graph->arena;
    heft_cloner cloner = {.graph = heft_graph_new(arena), .copies = self->copies};
    heft_stage stage = {
        .segment = heft_arena_alloc(arena, 1, sizeof(heft_segment)),
        .first_output = self->program->slot_count,
    };
    if (!cloner.graph || !stage.segment)
        return heft_out_of_memory(self->error);
    *stage.segment = (heft_segment){.graph = cloner.graph, .fixed = true};

    for (const placed_node *member = members->first; member; member = member->next)
        if (!runs_alone(member->node))
            HEFT_TRY(add_to_segment(self, &stage, &cloner, member->node));
    for (const placed_node *member = members->first; member; member = member->next) {
        forget_copies(self, member->node->inputs, member->node->input_count);
        forget_copies(self, member->node->outputs, member->node->output_count);
    }
    HEFT_TRY(find_keyed_inputs(stage.segment, self->error));
    return cloner.graph->first ? add_stage(self, &stage) : HEFT_OK;
}

static heft_status add_results(builder *self)
{
    heft_program *program = self->program;
    for (int i = 0; i < self->graph->output_count; i++) {
        heft_value *output = self->graph->outputs[i];
        value_facts *facts = &self->facts[output->id];
        HEFT_TRY(slot_of(self, output, &program->sources[i]));
        /* What a loop carries lies in the memory of its body. */
        const heft_node *node = output->producer;
        bool own = node && (!(node->op->flags & HEFT_OP_CONTROL) || heft_node_is(node, "If"));
        if (own && !facts->handed_over) {
            program->results[i] = facts->slot;
            facts->handed_over = true;
        } else {
            program->results[i] = program->slot_count;
            HEFT_TRY(add_slot(self, NULL));
        }
    }
    return HEFT_OK;
}

static heft_status find_host_slots(const builder *self)
{
    heft_program *program = self->program;
    program->host_only =
        heft_arena_alloc(self->graph->arena, (size_t)program->slot_count, sizeof(bool));
    if (!program->host_only)
        return heft_out_of_memory(self->error);
    for (int i = 0; i < program->stage_count; i++) {
        const heft_stage *stage = &program->stages[i];
        for (int k = 0; k < stage->input_count; k++)
            if (stage->inputs[k] >= 0 && (!stage->segment || stage->segment->keyed[k]))
                program->host_only[stage->inputs[k]] = true;
    }
    for (int i = 0; i < self->graph->output_count; i++)
        program->host_only[program->sources[i]] |= program->sources[i] != program->results[i];
    return HEFT_OK;
}

static heft_status find_last_readers(builder *self)
{
    heft_program *program = self->program;
    int input_count = self->graph->input_count;
    program->last_readers =
        heft_arena_alloc(self->graph->arena, (size_t)input_count, sizeof(heft_segment *));
    bool *escapes = heft_arena_alloc(&self->scratch, (size_t)input_count, sizeof *escapes);
    if (!program->last_readers || !escapes)
        return heft_out_of_memory(self->error);
    for (int i = 0; i < self->graph->output_count; i++)
        if (program->sources[i] < input_count)
            escapes[program->sources[i]] = true;
    for (int i = 0; i < program->stage_count; i++) {
        const heft_stage *stage = &program->stages[i];
        for (int k = 0; k < stage->input_count; k++) {
            int slot = stage->inputs[k];
            if (slot < 0 || slot >= input_count)
                continue;
            escapes[slot] |= !stage->segment;
            program->last_readers[slot] = escapes[slot] ? NULL : stage->segment;
        }
    }
    return HEFT_OK;
}

static heft_status build(builder *self, const bool *fixed)
{
    heft_graph *graph = self->graph;
    size_t output_count = (size_t)graph->output_count;
    self->facts = heft_arena_alloc(&self->scratch, (size_t)graph->value_count, sizeof(value_facts));
    self->copies =
        heft_arena_alloc(&self->scratch, (size_t)graph->value_count, sizeof(heft_value *));
    self->program = heft_arena_alloc(graph->arena, 1, sizeof(heft_program));
    int *slots = heft_arena_alloc(graph->arena, 2 * output_count, sizeof *slots);
    if (!self->facts || !self->copies || !self->program || !slots)
        return heft_out_of_memory(self->error);
    *self->program = (heft_program){graph, .sources = slots, .results = slots + output_count};

    for (int i = 0; i < graph->value_count; i++)
        self->facts[i] = (value_facts){.made = -1, .slot = -1};
    for (int i = 0; i < graph->input_count; i++) {
        self->facts[graph->inputs[i]->id].fixed = fixed && fixed[i];
        HEFT_TRY(add_slot(self, graph->inputs[i]));
    }
    HEFT_TRY(assign_waves(self));
    for (int i = 0; i < self->wave_count; i++) {
        HEFT_TRY(add_segment_stage(self, &self->waves[i]));
        for (const placed_node *member = self->waves[i].first; member; member = member->next)
            if (runs_alone(member->node))
                HEFT_TRY(add_node_stage(self, member->node));
    }
    HEFT_TRY(add_results(self));
    HEFT_TRY(find_last_readers(self));
    return find_host_slots(self);
}

heft_status heft_program_build(heft_graph *graph, const bool *fixed, const heft_program **program,
                               heft_error *error)
{
    heft_graph_prune(graph);
    builder self = {.graph = graph, .error = error};
    heft_status status = build(&self, fixed);
    heft_arena_release(&self.scratch);
    *program = status == HEFT_OK ? self.program : NULL;
    return status;
}

void heft_program_visit(const heft_program *program, void (*visit)(void *, heft_segment *),
                        void *user)
{
    for (int i = 0; program && i < program->stage_count; i++) {
        const heft_stage *stage = &program->stages[i];
        if (stage->segment)
            visit(user, stage->segment);
        heft_program_visit(stage->bodies[0], visit, user);
        heft_program_visit(stage->bodies[1], visit, user);
    }
}
