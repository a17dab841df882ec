/* Finds the outputs that may be written over an input of their own step. */
#include <assert.h>

#include "plan/memory/memory.h"

typedef struct search {
    heft_plan *plan;
    const heft_order *order;
    const heft_memory_users *users;
} search;

bool heft_can_replace(const heft_array *output, const heft_array *input, const heft_array *whole)
{
    if (output->type != input->type || output->device != input->device ||
        !heft_same_shape(output, input))
        return false;
    for (int axis = 0; axis < output->rank; axis++)
        if (output->dims[axis] > 1 && output->strides[axis] != input->strides[axis])
            return false;
    return heft_array_bytes(input) == heft_array_bytes(whole);
}

/* Whether every other user has finished when the step starts, in any order that steps may run in.
 */
static bool is_last_user(const search *self, const heft_numbers *users, int step)
{
    assert(users->count > 0);
    if (users->items[users->count - 1] != step)
        return false;
    for (int i = 0; self->order && i < users->count - 1; i++)
        if (!heft_comes_before(self->order, users->items[i], step))
            return false;
    return true;
}

/* x * x may be computed in place, but not x + transpose(x), nor a scatter of x into itself. */
static bool reads_it_otherwise(const search *self, const heft_node *node, heft_alias alias,
                               const heft_value *input)
{
    const heft_numbers *memory = heft_users_of(self->plan, self->users, input);
    for (int i = 0; i < node->input_count; i++) {
        bool is_permitted = node->inputs[i] == input && heft_has_bit(alias.inputs, i);
        if (!is_permitted && heft_users_of(self->plan, self->users, node->inputs[i]) == memory)
            return true;
    }
    return false;
}

/* Only an update is worth the memory of a segment's input or output, since it then skips a copy. */
static bool suits_buffers(const heft_plan *plan, heft_alias alias, const heft_operand *input,
                          const heft_operand *output)
{
    if (input->buffer != HEFT_ARENA_BUFFER || output->buffer != HEFT_ARENA_BUFFER)
        return alias.kind == HEFT_UPDATES;
    return plan->blocks[input->block].region == plan->blocks[output->block].region;
}

/* The value that fills the block or the input that the operand lies in. */
static const heft_value *whole_of(const heft_plan *plan, const heft_operand *operand)
{
    if (operand->buffer == HEFT_ARENA_BUFFER)
        return plan->operands[plan->blocks[operand->block].operand].value;
    return plan->graph->inputs[operand->buffer - HEFT_FIRST_INPUT_BUFFER];
}

static bool may_overwrite(const search *self, int step, heft_alias alias, const heft_value *input)
{
    const heft_plan *plan = self->plan;
    const heft_node *node = plan->steps[step].node;
    const heft_value *output = node->outputs[alias.output];
    const heft_numbers *users = heft_users_of(plan, self->users, input);
    if (!users)
        return false;
    const heft_operand *operand = &plan->operands[input->id];
    return suits_buffers(plan, alias, operand, &plan->operands[output->id]) &&
           heft_can_replace(output->shape, input->shape, whole_of(plan, operand)->shape) &&
           is_last_user(self, users, step) && !reads_it_otherwise(self, node, alias, input);
}

static void add_pair(heft_plan *plan, const heft_value *input, const heft_value *output,
                     heft_alias_kind kind)
{
    heft_in_place *pairs =
        heft_arena_grow(&plan->arena, plan->in_place, (size_t)plan->in_place_count, sizeof *pairs);
    if (!pairs)
        return;
    const heft_operand *from = &plan->operands[input->id];
    const heft_operand *to = &plan->operands[output->id];
    plan->in_place = pairs;
    pairs[plan->in_place_count++] =
        (heft_in_place){kind, input->id, whole_of(plan, from)->id, output->id};
    if (from->buffer == HEFT_ARENA_BUFFER && to->buffer == HEFT_ARENA_BUFFER)
        plan->blocks[to->block].overwritten = from->block;
}

static void choose_input(const search *self, int step, heft_alias alias)
{
    const heft_node *node = self->plan->steps[step].node;
    const heft_value *output = heft_node_output(node, alias.output);
    for (int i = 0; output && i < node->input_count; i++) {
        if (heft_has_bit(alias.inputs, i) && may_overwrite(self, step, alias, node->inputs[i])) {
            add_pair(self->plan, node->inputs[i], output, alias.kind);
            return;
        }
    }
}

void heft_find_in_place(heft_plan *plan, const heft_order *order, const heft_memory_users *users)
{
    const search self = {plan, order, users};
    for (int i = 0; i < plan->step_count; i++) {
        const heft_step *step = &plan->steps[i];
        if (step->kind != HEFT_STEP_KERNEL || !step->choice.chosen->kernel->works_in_place)
            continue;
        for (int k = 0; k < HEFT_MAX_ALIASES; k++) {
            heft_alias alias = heft_op_alias(step->node->op, k);
            if (alias.kind != HEFT_NO_ALIAS)
                choose_input(&self, i, alias);
        }
    }
}
