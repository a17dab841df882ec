/* Fusions where either form can win.
 *
 * Whether such a fusion pays depends on the device, the kernels, the shapes and the user's rules,
 * which a pass knows nothing of. So the pass finds a group of nodes, emits the fused form beside
 * them, and offers it. If the offer is accepted, the pass lets the fused node take over.
 *
 *     heft_fusion fusion = heft_fusion_start(last);
 *     heft_fusion_add(&fusion, each other member);
 *     fusion.fused = heft_emit_node(last, ...);
 *     HEFT_TRY(heft_offer_fusion(placed, &fusion, &accepted, error));
 *     if (accepted)
 *         heft_take_over(fusion.fused, last);
 *
 * select/fusions.h says how the choice is made. */
#ifndef HEFT_PASSES_FUSION_H
#define HEFT_PASSES_FUSION_H

#include "passes/placement.h"

enum {
    HEFT_MAX_MEMBERS = 32
};

typedef struct heft_fusion {
    heft_node *members[HEFT_MAX_MEMBERS]; /* the first of them gives the group's result */
    int member_count;

    /* The fused form is the nodes after `before`, up to and including `fused`. */
    const heft_node *before; /* NULL for the start of the graph */
    heft_node *fused;        /* NULL if the arena ran out */
} heft_fusion;

/* What a pass that comes after placing works on, and whom it asks. Without the two functions, every
 * answer is yes. */
typedef struct heft_placed_graph {
    heft_graph *graph;
    heft_placement *placement;

    void *user;
    heft_status (*accepts)(void *user, const heft_fusion *fusion, bool *accepted);
    bool (*leaves_to_simd)(void *user, const heft_node *node);
} heft_placed_graph;

/* Call it before emitting anything. `last` gives the group's result. */
heft_fusion heft_fusion_start(heft_node *last);

/* Accepts NULL. */
void heft_fusion_add(heft_fusion *fusion, heft_node *member);

/* The first node of the fused form. */
heft_node *heft_fusion_first(const heft_fusion *fusion);

/* Resolves and shapes the fused form, whose nodes must have their targets. The fused node must
 * have absorbed the members, so that rules find it by their names. If the offer is declined, the
 * fused form is removed. */
heft_status heft_offer_fusion(const heft_placed_graph *placed, const heft_fusion *fusion,
                              bool *accepted, heft_error *error);

/* Whether a node is on the host, and may be rewritten in a way that only the engine simd gains
 * from. */
bool heft_is_left_to_simd(const heft_placed_graph *placed, const heft_node *node);

#endif
