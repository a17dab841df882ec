/* Says where each operand lies: in an input, an output, or a block of some region's arena. */
#include "plan/memory/memory.h"

static void note_reads(heft_plan *plan, int step)
{
    const heft_node *node = plan->steps[step].node;
    for (int i = 0; i < node->input_count; i++) {
        const heft_value *input = node->inputs[i];
        if (!input)
            continue;
        heft_operand *operand = &plan->operands[input->id];
        if (input->constant)
            *operand = (heft_operand){input, HEFT_NO_BUFFER};
        else if (operand->buffer == HEFT_ARENA_BUFFER && plan->steps[step].kind == HEFT_STEP_KERNEL)
            plan->blocks[operand->block].last_step = step;
    }
}

static void place_outputs(heft_plan *plan, int step)
{
    const heft_node *node = plan->steps[step].node;
    heft_step_kind kind = plan->steps[step].kind;
    for (int i = 0; i < node->output_count; i++) {
        const heft_value *output = node->outputs[i];
        if (!output || plan->operands[output->id].value)
            continue;
        heft_operand *operand = &plan->operands[output->id];
        if (kind == HEFT_STEP_SHAPE || kind == HEFT_STEP_UPLOAD) {
            operand->buffer = HEFT_NO_BUFFER;
        } else if (kind == HEFT_STEP_VIEW) {
            *operand = plan->operands[node->inputs[0]->id];
        } else {
            operand->buffer = HEFT_ARENA_BUFFER;
            operand->block = plan->block_count++;
            plan->blocks[operand->block] =
                (heft_block){output->id, step, step, .overwritten = HEFT_NO_BLOCK};
        }
        operand->value = output;
    }
}

/* The device's own region; its staging follows. */
static int region_of(heft_plan *plan, const heft_device *device)
{
    for (int i = 0; i < plan->region_count; i++)
        if (plan->regions[i].device == device)
            return i;
    plan->regions[plan->region_count++] = (heft_region){device};
    plan->regions[plan->region_count++] = (heft_region){device, .staging = true};
    return plan->region_count - 2;
}

static void choose_regions(heft_plan *plan)
{
    plan->region_count = 1;
    for (int i = 0; i < plan->block_count; i++) {
        heft_block *block = &plan->blocks[i];
        block->region = region_of(plan, plan->operands[block->operand].value->shape->device);
    }
    for (int i = 0; i < plan->step_count; i++) {
        const heft_node *node = plan->steps[i].node;
        int region = region_of(plan, plan->steps[i].device);
        if (!heft_step_is_copy(&plan->steps[i]))
            continue;
        const heft_value *host =
            node->inputs[0]->shape->device ? node->outputs[0] : node->inputs[0];
        const heft_operand *operand = &plan->operands[host->id];
        if (operand->buffer == HEFT_ARENA_BUFFER)
            plan->blocks[operand->block].region = region + 1;
    }
}

static heft_status sort_blocks(heft_plan *plan, heft_error *error)
{
    size_t count = (size_t)plan->block_count;
    const heft_block *unsorted =
        heft_arena_copy(&plan->arena, plan->blocks, count, sizeof *unsorted);
    int *places = heft_arena_alloc(&plan->arena, count, sizeof *places);
    if (!unsorted || !places)
        return heft_out_of_memory(error);
    int sorted = 0;
    for (int region = 0; region < plan->region_count; region++) {
        plan->regions[region].first_block = sorted;
        for (size_t i = 0; i < count; i++) {
            if (unsorted[i].region == region) {
                places[i] = sorted;
                plan->blocks[sorted++] = unsorted[i];
            }
        }
        plan->regions[region].block_count = sorted - plan->regions[region].first_block;
    }
    for (int i = 0; i < plan->graph->value_count; i++) {
        heft_operand *operand = &plan->operands[i];
        if (operand->value && operand->buffer == HEFT_ARENA_BUFFER)
            operand->block = places[operand->block];
    }
    return HEFT_OK;
}

heft_status heft_assign_buffers(heft_plan *plan, heft_error *error)
{
    const heft_graph *graph = plan->graph;
    plan->operands =
        heft_arena_alloc(&plan->arena, (size_t)graph->value_count, sizeof(heft_operand));
    plan->blocks = heft_arena_alloc(&plan->arena, (size_t)graph->value_count, sizeof(heft_block));
    plan->regions = heft_arena_alloc(&plan->arena, 1 + 2 * HEFT_MAX_DEVICES, sizeof(heft_region));
    if (plan->arena.failed)
        return heft_out_of_memory(error);

    int buffer = HEFT_FIRST_INPUT_BUFFER;
    for (int i = 0; i < graph->input_count; i++)
        plan->operands[graph->inputs[i]->id] = (heft_operand){graph->inputs[i], buffer++};
    for (int i = 0; i < graph->output_count; i++)
        plan->operands[graph->outputs[i]->id] = (heft_operand){graph->outputs[i], buffer++};
    for (int step = 0; step < plan->step_count; step++) {
        note_reads(plan, step);
        place_outputs(plan, step);
    }
    choose_regions(plan);
    return sort_blocks(plan, error);
}
