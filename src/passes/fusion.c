#include "passes/fusion.h"

#include <assert.h>

#include "ops/resolve.h"
#include "passes/shapes.h"

heft_fusion heft_fusion_start(heft_node *last)
{
    return (heft_fusion){{last}, 1, last->previous};
}

void heft_fusion_add(heft_fusion *fusion, heft_node *member)
{
    assert(fusion->member_count < HEFT_MAX_MEMBERS);
    if (member)
        fusion->members[fusion->member_count++] = member;
}

heft_node *heft_fusion_first(const heft_fusion *fusion)
{
    return fusion->before ? fusion->before->next : fusion->fused->graph->first;
}

heft_status heft_offer_fusion(const heft_placed_graph *placed, const heft_fusion *fusion,
                              bool *accepted, heft_error *error)
{
    if (placed->graph->arena->failed)
        return heft_out_of_memory(error);
    const heft_node *end = fusion->members[0];
    assert(fusion->fused->next == end);
    for (heft_node *node = heft_fusion_first(fusion); node != end; node = node->next) {
        HEFT_TRY(heft_resolve_node(node, error));
        HEFT_TRY(heft_shape_new_node(node, error));
    }
    *accepted = true;
    if (placed->accepts)
        HEFT_TRY(placed->accepts(placed->user, fusion, accepted));
    while (!*accepted && end->previous != fusion->before)
        heft_node_remove(end->previous);
    return HEFT_OK;
}

bool heft_is_left_to_simd(const heft_placed_graph *placed, const heft_node *node)
{
    return !heft_node_device(placed->placement, node) &&
           (!placed->leaves_to_simd || placed->leaves_to_simd(placed->user, node));
}
