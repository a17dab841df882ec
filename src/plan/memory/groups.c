/* Memory for plans whose steps may run in any order that their dependencies allow. Which blocks
 * share it is settled here, once, so that a binding has only to find the largest of each group. */
#include <math.h>
#include <string.h>

#include "plan/memory/memory.h"

/* Only the groups that were joined last are considered, to keep planning linear. */
enum {
    LONGEST_SEARCH = 256
};

typedef struct block_group {
    int group_head;
    int latest_block;
    size_t bytes;
} block_group;

static bool is_vacant(const heft_order *order, const heft_numbers *users, int writer)
{
    for (int i = users->count - 1; i >= 0; i--)
        if (!heft_comes_before(order, users->items[i], writer))
            return false;
    return true;
}

/* Of those that are vacant, the nearest in size, and of those the last used, which is in cache. */
static block_group *choose(block_group *groups, int count, const heft_order *order,
                           const heft_numbers *users, int writer, size_t bytes)
{
    block_group *best = NULL;
    double least = INFINITY;
    int first = count > LONGEST_SEARCH ? count - LONGEST_SEARCH : 0;
    for (block_group *each = groups + first; each < groups + count; each++) {
        if (!is_vacant(order, &users[each->latest_block], writer))
            continue;
        double misfit = fabs((double)each->bytes - (double)bytes);
        if (misfit <= least) {
            best = each;
            least = misfit;
        }
    }
    return best;
}

/* The groups are kept in order of their latest blocks. */
static void group_region(heft_plan *plan, const heft_region *region, const heft_order *order,
                         const heft_numbers *users, block_group *groups)
{
    int count = 0;
    for (int i = region->first_block; i < region->first_block + region->block_count; i++) {
        heft_block *block = &plan->blocks[i];
        block->group_head = i;
        if (plan->steps[block->first_step].kind != HEFT_STEP_KERNEL)
            continue; /* it stays empty */
        if (block->overwritten != HEFT_NO_BLOCK) {
            block->group_head = plan->blocks[block->overwritten].group_head;
            continue;
        }
        size_t bytes = heft_array_bytes(plan->operands[block->operand].value->shape);
        block_group *chosen = choose(groups, count, order, users, block->first_step, bytes);
        if (chosen) {
            block->group_head = chosen->group_head;
            bytes = bytes > chosen->bytes ? bytes : chosen->bytes;
            count--;
            memmove(chosen, chosen + 1, (size_t)(groups + count - chosen) * sizeof *chosen);
        }
        groups[count++] = (block_group){block->group_head, i, bytes};
    }
}

void heft_group_blocks(heft_plan *plan, const heft_order *order, heft_numbers *users,
                       heft_arena *scratch)
{
    /* A block's memory is busy until the last block that is written over it has been read. */
    for (int i = plan->block_count - 1; i >= 0; i--)
        if (plan->blocks[i].overwritten != HEFT_NO_BLOCK)
            users[plan->blocks[i].overwritten] = users[i];

    block_group *groups = heft_arena_alloc(scratch, (size_t)plan->block_count, sizeof *groups);
    for (int i = 0; i < plan->region_count && !scratch->failed; i++)
        group_region(plan, &plan->regions[i], order, users, groups);
}
