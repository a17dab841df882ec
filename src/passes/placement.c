#include "passes/placement.h"

#include <assert.h>
#include <string.h>

void heft_place_node(heft_placement *placement, const heft_node *node, heft_target target)
{
    if (!node || heft_same_target(heft_node_target(placement, node), target))
        return;
    assert(node->id < node->graph->node_count);
    if (node->id >= placement->count) {
        int count = 2 * node->graph->node_count;
        heft_target *larger = heft_arena_alloc(node->graph->arena, (size_t)count, sizeof *larger);
        if (!larger)
            return;
        if (placement->count > 0)
            memcpy(larger, placement->by_node, (size_t)placement->count * sizeof *larger);
        *placement = (heft_placement){larger, count};
    }
    placement->by_node[node->id] = target;
}
