#include "plan/memory/memory.h"

heft_numbers *heft_users_of(const heft_plan *plan, const heft_memory_users *users,
                            const heft_value *value)
{
    if (!value)
        return NULL;
    const heft_operand *operand = &plan->operands[value->id];
    if (operand->buffer == HEFT_ARENA_BUFFER)
        return &users->of_blocks[operand->block];
    int input = operand->buffer - HEFT_FIRST_INPUT_BUFFER;
    return input >= 0 && input < plan->graph->input_count ? &users->of_inputs[input] : NULL;
}

static void add_user(const heft_plan *plan, const heft_memory_users *users,
                     heft_value *const *values, int count, int step, heft_arena *arena)
{
    for (int i = 0; i < count; i++) {
        heft_numbers *steps = heft_users_of(plan, users, values[i]);
        if (steps && (steps->count == 0 || steps->items[steps->count - 1] != step))
            heft_numbers_add(steps, step, arena);
    }
}

static heft_memory_users find_users(const heft_plan *plan, heft_arena *arena)
{
    heft_memory_users users = {
        heft_arena_alloc(arena, (size_t)plan->block_count, sizeof(heft_numbers)),
        heft_arena_alloc(arena, (size_t)plan->graph->input_count, sizeof(heft_numbers)),
    };
    for (int i = 0; i < plan->step_count && !arena->failed; i++) {
        const heft_node *node = plan->steps[i].node;
        if (plan->steps[i].kind != HEFT_STEP_KERNEL)
            continue;
        add_user(plan, &users, node->inputs, node->input_count, i, arena);
        add_user(plan, &users, node->outputs, node->output_count, i, arena);
    }
    return users;
}

void heft_share_memory(heft_plan *plan, const heft_order *order, heft_arena *scratch)
{
    heft_memory_users users = find_users(plan, scratch);
    if (scratch->failed)
        return;
    heft_find_in_place(plan, order, &users);
    if (order)
        heft_group_blocks(plan, order, users.of_blocks, scratch);
}
