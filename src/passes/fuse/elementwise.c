/* Merges element-wise nodes on one device into one node, which takes one launch and keeps the
 * values between them out of memory. A group grows backwards from its last node. */
#include "ops/fused/elementwise.h"

#include <assert.h>

#include "ops/resolve.h"
#include "passes/match.h"

typedef struct group {
    heft_node *members[HEFT_FUSED_STEPS]; /* each before those whose results it reads */
    int count;
    heft_placement *placement;
    const heft_device *device;
} group;

typedef struct group_inputs {
    heft_value *values[HEFT_FUSED_STEPS * HEFT_FUSED_OPERANDS];
    int count;
} group_inputs;

static bool is_scalar_constant(const heft_value *value)
{
    double number;
    return heft_scalar_of(value, &number);
}

/* An optional input that is not a constant might turn out to be empty, and so absent. */
static bool has_settled_inputs(const heft_node *node)
{
    if (node->op->inputs.max == HEFT_VARIADIC)
        return true;
    for (int i = node->op->inputs.min; i < node->input_count; i++)
        if (node->inputs[i] && !is_scalar_constant(node->inputs[i]))
            return false;
    return true;
}

static bool may_be_member(const heft_node *node)
{
    if (!heft_may_be_fused_step(node) || !has_settled_inputs(node))
        return false;
    const heft_array *shape = node->outputs[0]->shape;
    return !shape || !shape->data;
}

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
static group_inputs list_inputs(const group *draft)
{
    group_inputs inputs = {0};
    for (int i = draft->count - 1; i >= 0; i--) {
        const heft_node *member = draft->members[i];
        for (int k = 0; k < member->input_count; k++) {
            heft_value *value = member->inputs[k];
            if (value && find_maker(draft, value) < 0 && find_input(&inputs, value) < 0)
                inputs.values[inputs.count++] = value;
        }
    }
    return inputs;
}

static bool has_few_inputs(const group *draft)
{
    group_inputs inputs = list_inputs(draft);
    int tensors = 0;
    for (int i = 0; i < inputs.count; i++)
        tensors += !is_scalar_constant(inputs.values[i]);
    return inputs.count <= HEFT_FUSED_INPUTS && tensors <= HEFT_FUSED_TENSORS;
}

/* Whether a value may leave the graph: only members read it, and binding checks nothing on it. */
static bool is_private(const group *draft, const heft_value *value)
{
    int reads = 0;
    for (int i = 0; i < draft->count; i++)
        for (int k = 0; k < draft->members[i]->input_count; k++)
            reads += draft->members[i]->inputs[k] == value;
    return reads == value->uses && !value->pinned_axes;
}

static bool has_room_for(const group *draft, const heft_node *node)
{
    assert(draft->count < HEFT_FUSED_STEPS);
    int weight = heft_fusion_weight(node);
    for (int i = 0; i < draft->count; i++)
        weight += heft_fusion_weight(draft->members[i]);
    return weight <= HEFT_FUSED_WEIGHT;
}

/* Prefers a member with which the group has few enough inputs. */
static bool add_member(group *draft)
{
    group_inputs inputs = list_inputs(draft);
    heft_node *fallback = NULL;
    for (int i = 0; i < inputs.count; i++) {
        heft_node *maker = inputs.values[i]->producer;
        if (!maker || heft_node_device(draft->placement, maker) != draft->device ||
            !may_be_member(maker) || !is_private(draft, inputs.values[i]) ||
            !has_room_for(draft, maker))
            continue;
        draft->members[draft->count++] = maker;
        if (has_few_inputs(draft))
            return true;
        draft->count--;
        fallback = maker;
    }
    if (fallback)
        draft->members[draft->count++] = fallback;
    return fallback != NULL;
}

/* A draft with too many inputs may have fewer once it is longer, so it is cut back afterwards. */
static group draft_group(heft_placement *placement, heft_node *last)
{
    group draft = {{last}, 1, placement, heft_node_device(placement, last)};
    bool grows = true;
    while (grows && draft.count < HEFT_FUSED_STEPS)
        grows = add_member(&draft);
    while (draft.count > 1 && !has_few_inputs(&draft))
        draft.count--;
    return draft;
}

static int value_number(const group *draft, const group_inputs *inputs, const heft_value *value)
{
    if (!value)
        return -1;
    int maker = find_maker(draft, value);
    return maker < 0 ? find_input(inputs, value) : inputs->count + draft->count - 1 - maker;
}

/* NULL if the arena runs out. */
static heft_node *emit_fused(const group *draft)
{
    heft_node *last = draft->members[0];
    group_inputs inputs = list_inputs(draft);
    heft_node *fused = heft_emit_node(last, HEFT_FUSED_ELEMENTWISE, inputs.count, inputs.values);
    if (!fused)
        return NULL;
    heft_place_node(draft->placement, fused, (heft_target){draft->device});
    for (int step = 0; step < draft->count; step++) {
        const heft_node *member = draft->members[draft->count - 1 - step];
        int64_t numbers[HEFT_FUSED_OPERANDS] = {0};
        for (int k = 0; k < member->input_count; k++)
            numbers[k] = value_number(draft, &inputs, member->inputs[k]);
        heft_set_fused_step(fused, step, member, numbers);
    }
    for (int i = 1; i < draft->count; i++)
        heft_node_absorb(fused, draft->members[i]);
    return fused;
}

/* Moves `last` to the fused node, if that takes the members' place. */
static heft_status offer(const heft_placed_graph *placed, const group *draft, heft_node **last,
                         heft_error *error)
{
    _Static_assert((int)HEFT_FUSED_STEPS <= (int)HEFT_MAX_MEMBERS, "the steps make one group");
    heft_fusion fusion = heft_fusion_start(draft->members[0]);
    for (int i = 1; i < draft->count; i++)
        heft_fusion_add(&fusion, draft->members[i]);
    fusion.fused = emit_fused(draft);
    bool accepted;
    HEFT_TRY(heft_offer_fusion(placed, &fusion, &accepted, error));
    if (!accepted)
        return HEFT_OK;
    heft_take_over(fusion.fused, draft->members[0]);
    for (int i = 1; i < draft->count; i++)
        heft_node_remove(draft->members[i]);
    *last = fusion.fused;
    return heft_resolve_node(fusion.fused, error);
}

heft_status heft_fuse_elementwise(const heft_placed_graph *placed, heft_error *error)
{
    const heft_graph *graph = placed->graph;
    for (heft_node *node = graph->last; node; node = node->previous) {
        if (!heft_node_device(placed->placement, node) || !may_be_member(node))
            continue;
        group draft = draft_group(placed->placement, node);
        if (draft.count > 1)
            HEFT_TRY(offer(placed, &draft, &node, error));
    }
    return HEFT_OK;
}
