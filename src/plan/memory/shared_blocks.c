/* Memory for plans whose steps may run in any order that their dependencies allow. Which blocks
 * share it is settled here, once, so that a binding has only to find the largest of each group. */
#include <math.h>
#include <string.h>

#include "plan/lower/order.h"

/* Only the lodgings that were taken last are considered, to keep planning linear. */
enum {
    LONGEST_SEARCH = 256
};

typedef struct lodging {
    int landlord;
    int tenant; /* the latest */
    size_t bytes;
} lodging;

/* For each block, the steps that write or read it. */
static heft_numbers *find_users(const heft_plan *plan, heft_arena *arena)
{
    heft_numbers *users = heft_arena_alloc(arena, (size_t)plan->block_count, sizeof *users);
    for (int i = 0; users && i < plan->block_count; i++)
        if (plan->steps[plan->blocks[i].first_step].kind == HEFT_STEP_KERNEL)
            heft_numbers_add(&users[i], plan->blocks[i].first_step, arena);
    for (int i = 0; users && i < plan->step_count; i++) {
        const heft_node *node = plan->steps[i].node;
        for (int k = 0; plan->steps[i].kind == HEFT_STEP_KERNEL && k < node->input_count; k++) {
            const heft_operand *input =
                node->inputs[k] ? &plan->operands[node->inputs[k]->id] : NULL;
            if (input && input->buffer == HEFT_ARENA_BUFFER)
                heft_numbers_add(&users[input->block], i, arena);
        }
    }
    return users;
}

static bool is_vacant(const heft_order *order, const heft_numbers *users, int writer)
{
    for (int i = users->count - 1; i >= 0; i--)
        if (!heft_comes_before(order, users->items[i], writer))
            return false;
    return true;
}

/* Of those that are vacant, the nearest in size, and of those the last used, which is in cache. */
static lodging *choose(lodging *lodgings, int count, const heft_order *order,
                       const heft_numbers *users, int writer, size_t bytes)
{
    lodging *best = NULL;
    double least = INFINITY;
    int first = count > LONGEST_SEARCH ? count - LONGEST_SEARCH : 0;
    for (lodging *each = lodgings + first; each < lodgings + count; each++) {
        if (!is_vacant(order, &users[each->tenant], writer))
            continue;
        double misfit = fabs((double)each->bytes - (double)bytes);
        if (misfit <= least) {
            best = each;
            least = misfit;
        }
    }
    return best;
}

/* The lodgings are kept in order of their latest tenants. */
static void lodge_region(heft_plan *plan, const heft_region *region, const heft_order *order,
                         const heft_numbers *users, lodging *lodgings)
{
    int count = 0;
    for (int i = region->first_block; i < region->first_block + region->block_count; i++) {
        heft_block *block = &plan->blocks[i];
        block->landlord = i;
        if (plan->steps[block->first_step].kind != HEFT_STEP_KERNEL)
            continue; /* it stays empty */
        size_t bytes = heft_array_bytes(plan->operands[block->operand].value->shape);
        lodging *chosen = choose(lodgings, count, order, users, block->first_step, bytes);
        if (chosen) {
            block->landlord = chosen->landlord;
            bytes = bytes > chosen->bytes ? bytes : chosen->bytes;
            count--;
            memmove(chosen, chosen + 1, (size_t)(lodgings + count - chosen) * sizeof *chosen);
        }
        lodgings[count++] = (lodging){block->landlord, i, bytes};
    }
}

void heft_find_landlords(heft_plan *plan, const heft_order *order, heft_arena *scratch)
{
    const heft_numbers *users = find_users(plan, scratch);
    lodging *lodgings = heft_arena_alloc(scratch, (size_t)plan->block_count, sizeof *lodgings);
    for (int i = 0; i < plan->region_count && !scratch->failed; i++)
        lodge_region(plan, &plan->regions[i], order, users, lodgings);
}
