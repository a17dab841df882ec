/* Computes float16 and bfloat16 in float32, which has the range that intermediate values need and
 * is what CPUs have fast kernels for. Each half that is computed gets a wide form, and is cast from
 * that only for the readers that need its own type. Subgraphs are rewritten with their parent, so
 * that wide forms can pass in and out. */
#include <math.h>

#include "base/numbers/minifloat.h"
#include "ops/control/control.h"
#include "ops/linalg/own_precision.h"
#include "ops/resolve.h"
#include "passes/match.h"
#include "passes/simplify/half_roles.h"

/* Where a half's wide form comes from. Later ones prevail where data is put together. */
typedef enum origin {
    FROM_THE_HALF,
    BEFORE_A_CAST, /* of the model's own. As in ONNX Runtime, only a Cast back sees its rounding */
    FROM_ARITHMETIC,
} origin;

typedef struct wide_form {
    heft_value *value; /* NULL until it is needed, if it comes from the half */
    origin from;
    bool is_output;          /* whether the half leaves the graph in its own type */
    const heft_value *outer; /* the constant that a subgraph's input captures, if it does */
} wide_form;

/* For one graph. The lists are by id, and cover the values that it had at first. */
typedef struct widener {
    heft_graph *graph;
    wide_form *forms;
    bool *wanted;
    heft_arena *scratch;
    heft_error *error;
} widener;

static heft_status widen_nodes(widener *self);

/* `before` is NULL for the end of the graph. */
static void add_cast(heft_graph *graph, heft_node *before, heft_value *from, heft_value *to)
{
    heft_node *cast = heft_node_new(graph, before, "Cast");
    if (!cast)
        return;
    cast->name = before ? before->name : "";
    heft_set_int(cast, "to", heft_type_to_onnx(to->type));
    heft_node_set_input(cast, 0, from);
    heft_node_set_output(cast, 0, to);
}

static heft_value *new_float(heft_graph *graph)
{
    heft_value *value = heft_value_new(graph, "");
    if (value)
        value->type = HEFT_FLOAT32;
    return value;
}

static heft_value *cast_to_float(heft_graph *graph, heft_node *before, heft_value *value)
{
    heft_value *wide = new_float(graph);
    if (wide)
        add_cast(graph, before, value, wide);
    return wide;
}

static heft_value *wide_form_of(const widener *self, heft_node *reader, heft_value *half)
{
    wide_form *form = &self->forms[half->id];
    if (!form->value)
        form->value = cast_to_float(self->graph, reader, half);
    return form->value;
}

static void set_form(const widener *self, const heft_value *half, heft_value *wide, origin from)
{
    self->forms[half->id].value = wide;
    self->forms[half->id].from = from;
}

/* Gives the node a new output, from which the half is cast. */
static void cast_output(heft_node *node, int index)
{
    heft_type half = node->outputs[index]->type;
    heft_set_int(heft_append_to_output(node, index, "Cast"), "to", heft_type_to_onnx(half));
}

/* ---- Operators ---- */

/* The gates' factors get their lost digits back, or the gates would not be recognised. */
static heft_value *unrounded(const widener *self, heft_node *reader, const heft_value *half)
{
    static const double known[] = {M_SQRT2, M_SQRT1_2, M_2_SQRTPI * M_SQRT1_2, 0.044715, 1.0 / 6};
    const heft_value *factor = half->constant ? half : self->forms[half->id].outer;
    double number;
    if (!heft_scalar_of(factor, &number) || factor->constant->rank > 0 ||
        !(heft_node_is(reader, "Mul") || heft_node_is(reader, "Div")))
        return NULL;
    for (int i = 0; i < HEFT_COUNT(known); i++) {
        uint32_t nearest = heft_minifloat_encode(half->type, known[i], false);
        if (number == heft_minifloat_decode(half->type, nearest))
            return heft_emit_scalar(reader, HEFT_FLOAT32, known[i]);
    }
    return NULL;
}

static heft_status widen(const widener *self, heft_node *node, origin from)
{
    /* Products remember their type, for a GPU's tensor cores. */
    if (heft_is_conv(node) || heft_is_matmul(node))
        heft_set_own_precision(node, node->inputs[0]->type);
    for (int i = 0; i < node->input_count; i++) {
        heft_value *half = node->inputs[i];
        if (!heft_is_half(half))
            continue;
        heft_value *exact = unrounded(self, node, half);
        heft_node_set_input(node, i, exact ? exact : wide_form_of(self, node, half));
    }
    const heft_node *after = node->next;
    for (int i = 0; i < node->output_count; i++)
        if (heft_is_half(node->outputs[i]))
            cast_output(node, i);

    /* An output stays a half if an attribute names its type. */
    heft_status status = heft_resolve_node(node, self->error);
    if (status != HEFT_OK)
        return heft_within_node(self->error, status, node);
    for (const heft_node *cast = node->next; cast != after; cast = cast->next)
        if (cast->inputs[0]->type == HEFT_FLOAT32)
            set_form(self, cast->outputs[0], cast->inputs[0], from);
    return HEFT_OK;
}

static bool is_wanted(const widener *self, const heft_node *node)
{
    for (int i = 0; i < node->output_count; i++)
        if (heft_is_half(node->outputs[i]) && self->wanted[node->outputs[i]->id])
            return true;
    return false;
}

static bool is_small_constant(const heft_value *value)
{
    return value->constant && heft_array_count(value->constant) <= HEFT_SMALL_CONSTANT;
}

/* Moving floats costs twice as much as moving halves. So a node follows an input that is wide
 * already only if that is free, or spares a later reader the rounding. A cache that comes in and
 * goes out as halves stays so. */
static heft_status follow_inputs(const widener *self, heft_node *node)
{
    origin from = FROM_THE_HALF;
    bool reads_stored_halves = false;
    for (int i = 0; i < node->input_count; i++) {
        const heft_value *input = node->inputs[i];
        if (!heft_is_half(input))
            continue;
        origin own = self->forms[input->id].from;
        from = own > from ? own : from;
        reads_stored_halves |= own == FROM_THE_HALF && !is_small_constant(input);
    }
    const heft_value *result = heft_node_output(node, 0);
    bool is_cache = reads_stored_halves && result && self->forms[result->id].is_output;
    bool is_free = node->op->view || !heft_is_half(result);
    if (from == FROM_THE_HALF || is_cache || !(is_free || is_wanted(self, node)))
        return HEFT_OK;
    return widen(self, node, from);
}

/* Halves have fast casts only to and from float32. */
static void cast_through_float(const widener *self, heft_node *cast)
{
    heft_value *from = cast->inputs[0];
    heft_value *to = cast->outputs[0];
    if (from->type == to->type) {
        set_form(self, to, self->forms[from->id].value, self->forms[from->id].from);
        return;
    }
    if (from->type == HEFT_STRING || to->type == HEFT_STRING)
        return;
    bool computed = heft_is_half(from) && self->forms[from->id].from == FROM_ARITHMETIC;
    if (to->type == HEFT_FLOAT32) {
        if (computed)
            heft_replace_value(to, self->forms[from->id].value);
        return;
    }
    heft_value *wide = from;
    if (from->type != HEFT_FLOAT32)
        wide = computed ? self->forms[from->id].value : cast_to_float(self->graph, cast, from);
    if (from->type != HEFT_FLOAT64) /* which would be rounded twice */
        heft_node_set_input(cast, 0, wide);
    if (heft_is_half(to))
        set_form(self, to, wide, BEFORE_A_CAST);
}

/* ---- Subgraphs ---- */

static heft_status start(widener *self, heft_graph *graph, heft_arena *scratch, heft_error *error)
{
    size_t count = (size_t)graph->value_count;
    *self = (widener){graph, heft_arena_alloc(scratch, count, sizeof(wide_form)),
                      heft_arena_alloc(scratch, count, sizeof(bool)), scratch, error};
    if (scratch->failed)
        return heft_out_of_memory(error);
    for (int i = 0; i < graph->output_count; i++)
        self->forms[graph->outputs[i]->id].is_output = true;
    return HEFT_OK;
}

/* A control node, with a widener for its body or for each of its branches. */
typedef struct control {
    heft_node *node;
    widener bodies[2];
    int body_count;
    int carried_count;
    int first_carried; /* among the node's inputs */
    int output_count;  /* with the carried values that the node does not give */
    bool *wide_outputs;
} control;

static heft_status start_control(const widener *outer, heft_node *node, control *self)
{
    *self = (control){node};
    for (int i = 0; i < node->attr_count && self->body_count < HEFT_COUNT(self->bodies); i++)
        if (node->attrs[i].graph)
            HEFT_TRY(start(&self->bodies[self->body_count++], node->attrs[i].graph, outer->scratch,
                           outer->error));
    if (heft_node_is(node, "Loop") || heft_node_is(node, "Scan"))
        self->carried_count = heft_control_carried_count(node);
    self->first_carried = heft_node_is(node, "Loop") ? HEFT_LOOP_CARRIED : 0;
    self->output_count = (int)heft_max(node->output_count, self->carried_count);
    self->wide_outputs = heft_arena_alloc(outer->scratch, (size_t)self->output_count, sizeof(bool));
    return outer->scratch->failed ? heft_out_of_memory(outer->error) : HEFT_OK;
}

static bool is_wanted_inside(const control *self, int input)
{
    for (int i = 0; i < self->body_count; i++) {
        const widener *body = &self->bodies[i];
        heft_value **inner = heft_inner_input(self->node, body->graph, input);
        if (inner && heft_is_half(*inner) && body->wanted[(*inner)->id])
            return true;
    }
    return false;
}

static bool is_computed_inside(const control *self, int output)
{
    for (int i = 0; i < self->body_count; i++)
        if (heft_is_computed_half(*heft_inner_output(self->node, self->bodies[i].graph, output)))
            return true;
    return false;
}

static void mark_wanted_inside(const control *self)
{
    for (const widener *body = self->bodies; body < self->bodies + self->body_count; body++) {
        for (int i = 0; i < self->output_count; i++)
            if (self->wide_outputs[i])
                body->wanted[(*heft_inner_output(self->node, body->graph, i))->id] = true;
        heft_mark_wanted_wide(body->graph, body->wanted, body->scratch);
    }
}

/* A result is wide if arithmetic makes it and reads it, after the node or in its next iteration. */
static void choose_wide_outputs(const widener *outer, control *self)
{
    mark_wanted_inside(self);
    for (int i = 0; i < self->output_count; i++) {
        const heft_value *output = heft_node_output(self->node, i);
        bool wanted = i < self->carried_count ? is_wanted_inside(self, self->first_carried + i)
                                              : heft_is_half(output) && outer->wanted[output->id];
        self->wide_outputs[i] = wanted && is_computed_inside(self, i);
    }
    mark_wanted_inside(self);
}

static void pass_in_wide(const widener *outer, const control *self, int input, origin from)
{
    heft_node *node = self->node;
    heft_node_set_input(node, input, wide_form_of(outer, node, node->inputs[input]));
    for (const widener *body = self->bodies; body < self->bodies + self->body_count; body++) {
        heft_value **inner = heft_inner_input(node, body->graph, input);
        heft_value *wide = new_float(body->graph);
        if (!wide)
            return;
        add_cast(body->graph, body->graph->first, wide, *inner);
        set_form(body, *inner, wide, from);
        *inner = wide;
    }
}

static void note_captured_constant(const widener *outer, const control *self, int input)
{
    const heft_value *half = self->node->inputs[input];
    for (const widener *body = self->bodies; body < self->bodies + self->body_count; body++)
        body->forms[(*heft_inner_input(self->node, body->graph, input))->id].outer =
            half->constant ? half : outer->forms[half->id].outer;
}

static void pass_inputs(const widener *outer, const control *self)
{
    const heft_node *node = self->node;
    for (int i = 0; i < node->input_count; i++) {
        if (!heft_is_half(node->inputs[i]) || !is_wanted_inside(self, i))
            continue;
        int carried = i - self->first_carried;
        origin from = outer->forms[node->inputs[i]->id].from;
        if (carried >= 0 && carried < self->carried_count) {
            if (self->wide_outputs[carried])
                pass_in_wide(outer, self, i, FROM_ARITHMETIC);
        } else if (from != FROM_THE_HALF) {
            pass_in_wide(outer, self, i, from);
        } else if (i >= node->input_count - node->capture_count) {
            note_captured_constant(outer, self, i);
        }
    }
}

static void pass_out_wide(const widener *outer, const control *self, int output)
{
    heft_node *node = self->node;
    for (const widener *body = self->bodies; body < self->bodies + self->body_count; body++) {
        heft_value **inner = heft_inner_output(node, body->graph, output);
        heft_value *wide = wide_form_of(body, NULL, *inner);
        if (!wide)
            return;
        /* A loop that never runs goes by the declared shape. */
        wide->shape = wide->shape ? wide->shape : (*inner)->shape;
        (*inner)->uses--;
        wide->uses++;
        *inner = wide;
    }
    const heft_value *half = heft_node_output(node, output);
    if (!half)
        return;
    cast_output(node, output);
    heft_set_output_type(node, output, HEFT_FLOAT32);
    set_form(outer, half, node->outputs[output], FROM_ARITHMETIC);
}

static heft_status widen_control(const widener *outer, heft_node *node)
{
    control self;
    HEFT_TRY(start_control(outer, node, &self));
    choose_wide_outputs(outer, &self);
    pass_inputs(outer, &self);
    for (int i = 0; i < self.body_count; i++)
        HEFT_TRY(widen_nodes(&self.bodies[i]));
    for (int i = 0; i < self.output_count; i++)
        if (self.wide_outputs[i])
            pass_out_wide(outer, &self, i);
    node->op = NULL; /* so that its subgraphs are resolved again */
    return HEFT_OK;
}

/* ---- Graphs ---- */

static bool keeps_its_halves(const widener *self, const heft_node *node)
{
    if (!(node->op->flags & HEFT_OP_READS_HALVES) || node->inputs[0]->type != HEFT_FLOAT16)
        return false;
    for (int i = 0; i < node->input_count; i++)
        if (heft_is_half(node->inputs[i]) && self->forms[node->inputs[i]->id].from != FROM_THE_HALF)
            return false;
    return !is_wanted(self, node);
}

static heft_status widen_node(const widener *self, heft_node *node)
{
    heft_half_role role = heft_half_role_of(node);
    if (role == HEFT_PASSES_HALVES)
        return widen_control(self, node);
    if (role == HEFT_MOVES_HALVES)
        return follow_inputs(self, node);
    if (role == HEFT_KEEPS_HALVES)
        return HEFT_OK;
    if (heft_makes_table(node) && heft_is_half(node->outputs[0]) && !is_wanted(self, node))
        return HEFT_OK;
    if (role == HEFT_COMPUTES_HALVES && keeps_its_halves(self, node))
        return HEFT_OK;
    if (role == HEFT_COMPUTES_HALVES)
        return widen(self, node, FROM_ARITHMETIC);
    cast_through_float(self, node);
    return HEFT_OK;
}

/* The casts that are added have no operator yet, and are passed over. */
static heft_status widen_nodes(widener *self)
{
    HEFT_FOR_EACH_NODE (node, self->graph) {
        if (self->graph->arena->failed || self->scratch->failed)
            return heft_out_of_memory(self->error);
        if (node->op)
            HEFT_TRY(widen_node(self, node));
    }
    return HEFT_OK;
}

heft_status heft_widen_halves(heft_graph *graph, heft_error *error)
{
    heft_arena scratch = {0};
    widener self;
    heft_status status = start(&self, graph, &scratch, error);
    if (status == HEFT_OK) {
        heft_mark_wanted_wide(graph, self.wanted, &scratch);
        status = widen_nodes(&self);
    }
    heft_arena_release(&scratch);
    return status;
}
