/* Merges element-wise nodes on one device into one node, which takes one step and keeps the values
 * between them out of memory. A group grows backwards from its last node, whose place the fused
 * node takes. On the host, a value that is also read after that place becomes a further output. */
#include "ops/fused/elementwise.h"

#include "ops/quantized/quantize.h"
#include "ops/reduce/reduce.h"
#include "ops/resolve.h"
#include "passes/match.h"

enum {
    /* In a group of no more elements, starting a step costs more than repeating its work. */
    FEW_ELEMENTS = 1024,

    /* With fewer for each result, the reduction's own kernel is quicker. */
    FEWEST_TERMS = 128
};

typedef struct group_limits {
    int steps;
    int inputs;
    int tensors; /* inputs other than constants of one element */
    int outputs;
} group_limits;

static const group_limits host_limits = {HEFT_CHAIN_STEPS, HEFT_CHAIN_INPUTS, HEFT_CHAIN_TENSORS,
                                         HEFT_CHAIN_OUTPUTS};
static const group_limits gpu_limits = {HEFT_GPU_CHAIN_STEPS, HEFT_GPU_CHAIN_INPUTS,
                                        HEFT_GPU_CHAIN_TENSORS, 1};

/* The pass, on its way from the last node to the first. */
typedef struct sweep {
    const heft_placed_graph *placed;
    bool on_host;
    group_limits limits;
    int *later_reads; /* by value: as an output of the graph, or by a node that has been passed */
} sweep;

typedef struct group {
    const sweep *pass;
    heft_target target;
    const heft_array *shape;              /* of the elements that it works through */
    heft_node *members[HEFT_CHAIN_STEPS]; /* each before those whose results it reads */
    int count;
} group;

typedef struct group_inputs {
    heft_value *values[HEFT_CHAIN_STEPS * HEFT_CHAIN_OPERANDS];
    int count;
} group_inputs;

/* ---- Which nodes may be members ---- */

static bool is_scalar_constant(const heft_value *value)
{
    double number;
    return heft_scalar_of(value, &number);
}

/* An optional input might turn out to be empty, and so absent, and a scale to be many. Neither can
 * if it is a constant, or has rank 0, which binding checks. */
static bool has_settled_inputs(const sweep *pass, const heft_node *node)
{
    if (node->op->inputs.max == HEFT_VARIADIC)
        return true;
    int first = heft_converts_levels(node->op) ? HEFT_LINEAR_SCALE : node->op->inputs.min;
    for (int i = first; i < node->input_count; i++) {
        const heft_value *input = node->inputs[i];
        if (input && !is_scalar_constant(input) && !(pass->on_host && input->shape->rank == 0))
            return false;
    }
    return true;
}

static bool runs_here(const sweep *pass, const heft_node *node)
{
    const heft_value *output = heft_node_output(node, 0);
    bool on_host = !heft_node_device(pass->placed->placement, node);
    return output && on_host == pass->on_host && !(output->shape && output->shape->data);
}

static bool may_be_member(const sweep *pass, const heft_node *node)
{
    if (!runs_here(pass, node) || !heft_may_be_fused_step(node) || !has_settled_inputs(pass, node))
        return false;
    return pass->on_host ||
           (heft_is_float_arithmetic(node) && node->input_count <= HEFT_GPU_CHAIN_OPERANDS);
}

static bool may_end_by_reducing(const sweep *pass, const heft_node *node)
{
    if (!pass->on_host || !runs_here(pass, node) || !heft_may_end_fused_steps(node))
        return false;
    int64_t results = heft_array_count(node->outputs[0]->shape);
    return results > 0 && heft_array_count(node->inputs[0]->shape) / results >= FEWEST_TERMS;
}

/* ---- Growing a group ---- */

/* The member that makes a value, or -1. */
static int find_maker(const group *draft, const heft_value *value)
{
    for (int i = 0; i < draft->count; i++)
        if (draft->members[i] == value->producer)
            return i;
    return -1;
}

static int find_input(const group_inputs *inputs, const heft_value *value)
{
    for (int i = 0; i < inputs->count; i++)
        if (inputs->values[i] == value)
            return i;
    return -1;
}

/* In the order in which the steps read them. */
static void list_inputs(const group *draft, group_inputs *inputs)
{
    inputs->count = 0;
    for (int i = draft->count - 1; i >= 0; i--) {
        const heft_node *member = draft->members[i];
        for (int k = 0; k < heft_fused_operand_count(member); k++) {
            heft_value *value = member->inputs[k];
            if (value && find_maker(draft, value) < 0 && find_input(inputs, value) < 0)
                inputs->values[inputs->count++] = value;
        }
    }
}

static bool has_few_inputs(const group *draft)
{
    group_inputs inputs;
    list_inputs(draft, &inputs);
    int tensors = 0;
    for (int i = 0; i < inputs.count; i++)
        tensors += !is_scalar_constant(inputs.values[i]);
    return inputs.count <= draft->pass->limits.inputs && tensors <= draft->pass->limits.tensors;
}

/* Whether a member's result stays in the graph: it is read later, or binding checks it. */
static bool is_kept(const group *draft, const heft_value *value)
{
    return draft->pass->later_reads[value->id] > 0 || value->pinned_axes;
}

static int count_outputs(const group *draft)
{
    int count = 1;
    for (int i = 1; i < draft->count; i++)
        count += is_kept(draft, draft->members[i]->outputs[0]);
    return count;
}

/* Whether nothing but members reads a value before the group's place. */
static bool can_wait(const group *draft, const heft_value *value)
{
    int reads = draft->pass->later_reads[value->id];
    for (int i = 0; i < draft->count; i++)
        for (int k = 0; k < draft->members[i]->input_count; k++)
            reads += draft->members[i]->inputs[k] == value;
    return reads == value->uses;
}

/* A result that is broadcast would be computed again for each element. A GPU does not mind. */
static bool has_fitting_result(const group *draft, const heft_value *value)
{
    if (is_kept(draft, value))
        return !value->pinned_axes && count_outputs(draft) < draft->pass->limits.outputs &&
               heft_same_shape(value->shape, draft->shape);
    int64_t count = draft->pass->on_host ? heft_array_count(draft->shape) : 0;
    return count <= FEW_ELEMENTS || heft_array_count(value->shape) == count;
}

static bool has_room_for(const group *draft, const heft_node *node)
{
    if (draft->pass->on_host)
        return true;
    int weight = heft_fusion_weight(node);
    for (int i = 0; i < draft->count; i++)
        weight += heft_fusion_weight(draft->members[i]);
    return weight <= HEFT_GPU_CHAIN_WEIGHT;
}

static bool may_join(const group *draft, const heft_value *value)
{
    const heft_node *maker = value->producer;
    if (!maker || !may_be_member(draft->pass, maker))
        return false;
    heft_target target = heft_node_target(draft->pass->placed->placement, maker);
    return heft_same_target(target, draft->target) && can_wait(draft, value) &&
           has_fitting_result(draft, value) && has_room_for(draft, maker);
}

/* Prefers a member with which the group has few enough inputs. */
static bool add_member(group *draft)
{
    group_inputs inputs;
    list_inputs(draft, &inputs);
    heft_node *fallback = NULL;
    for (int i = 0; i < inputs.count; i++) {
        if (!may_join(draft, inputs.values[i]))
            continue;
        draft->members[draft->count++] = inputs.values[i]->producer;
        if (has_few_inputs(draft))
            return true;
        fallback = draft->members[--draft->count];
    }
    if (fallback)
        draft->members[draft->count++] = fallback;
    return fallback != NULL;
}

/* A draft with too many inputs may have fewer once it is longer, so it is cut back afterwards. */
static group draft_group(const sweep *pass, heft_node *last)
{
    const heft_value *elements = last->op->reduction ? last->inputs[0] : last->outputs[0];
    group draft = {
        pass, heft_node_target(pass->placed->placement, last), elements->shape, {last}, 1};
    bool grows = true;
    while (grows && draft.count < pass->limits.steps)
        grows = add_member(&draft);
    while (draft.count > 1 && !has_few_inputs(&draft))
        draft.count--;
    return draft;
}

/* ---- The fused node ---- */

static int value_number(const group *draft, const group_inputs *inputs, const heft_value *value)
{
    if (!value)
        return -1;
    int maker = find_maker(draft, value);
    return maker < 0 ? find_input(inputs, value) : inputs->count + draft->count - 1 - maker;
}

/* NULL if the arena runs out. The later outputs are in the order of their steps. */
static heft_node *emit_fused(const group *draft)
{
    heft_node *last = draft->members[0];
    group_inputs inputs;
    list_inputs(draft, &inputs);
    heft_node *fused = heft_emit_node(last, HEFT_FUSED_ELEMENTWISE, inputs.count, inputs.values);
    if (!fused)
        return NULL;
    heft_place_node(draft->pass->placed->placement, fused, draft->target);
    for (int step = 0; step < draft->count; step++) {
        const heft_node *member = draft->members[draft->count - 1 - step];
        int64_t numbers[HEFT_CHAIN_OPERANDS] = {0};
        for (int k = 0; k < heft_fused_operand_count(member); k++)
            numbers[k] = value_number(draft, &inputs, member->inputs[k]);
        int output = member != last && is_kept(draft, member->outputs[0]) ? fused->output_count : 0;
        if (output > 0)
            heft_emit_output(fused, output);
        heft_set_fused_step(fused, step, member, numbers, output);
    }
    for (int i = 1; i < draft->count; i++)
        heft_node_absorb(fused, draft->members[i]);
    return fused;
}

static void replace_members(const group *draft, heft_node *fused)
{
    int outputs = 1;
    for (int i = draft->count - 1; i > 0; i--) {
        heft_value *result = draft->members[i]->outputs[0];
        heft_node_remove(draft->members[i]);
        if (is_kept(draft, result))
            heft_node_set_output(fused, outputs++, result);
    }
    heft_take_over(fused, draft->members[0]);
}

/* Moves `last` to the fused node, if that takes the members' place. */
static heft_status offer(const group *draft, heft_node **last, heft_error *error)
{
    _Static_assert((int)HEFT_CHAIN_STEPS <= (int)HEFT_MAX_MEMBERS, "the steps make one group");
    heft_fusion fusion = heft_fusion_start(draft->members[0]);
    for (int i = 1; i < draft->count; i++)
        heft_fusion_add(&fusion, draft->members[i]);
    fusion.fused = emit_fused(draft);
    bool accepted;
    HEFT_TRY(heft_offer_fusion(draft->pass->placed, &fusion, &accepted, error));
    if (!accepted)
        return HEFT_OK;
    replace_members(draft, fusion.fused);
    *last = fusion.fused;
    return heft_resolve_node(fusion.fused, error);
}

static void count_reads(const sweep *pass, heft_value *const *values, int count)
{
    for (int i = 0; i < count; i++)
        if (values[i])
            pass->later_reads[values[i]->id]++;
}

static heft_status fuse_groups(const heft_placed_graph *placed, bool on_host, heft_error *error)
{
    const heft_graph *graph = placed->graph;
    const sweep pass = {placed, on_host, on_host ? host_limits : gpu_limits,
                        heft_arena_alloc(graph->arena, (size_t)graph->value_count, sizeof(int))};
    if (graph->arena->failed)
        return heft_out_of_memory(error);
    count_reads(&pass, graph->outputs, graph->output_count);
    for (heft_node *node = graph->last; node; node = node->previous) {
        if (may_be_member(&pass, node) || may_end_by_reducing(&pass, node)) {
            group draft = draft_group(&pass, node);
            if (draft.count > 1)
                HEFT_TRY(offer(&draft, &node, error));
        }
        count_reads(&pass, node->inputs, node->input_count);
    }
    return HEFT_OK;
}

heft_status heft_fuse_elementwise(const heft_placed_graph *placed, heft_error *error)
{
    return fuse_groups(placed, false, error);
}

heft_status heft_fuse_host_elementwise(const heft_placed_graph *placed, heft_error *error)
{
    return fuse_groups(placed, true, error);
}
