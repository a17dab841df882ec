/* Stands between the passes that offer fusions and the selection of a form: it describes each group
 * as sites, and notes in the plan which group each node belongs to. */
#include "ops/evaluate.h"
#include "passes/passes.h"
#include "plan/place/placing.h"
#include "select/precisions.h"

typedef struct fusing {
    heft_plan *plan;
    const heft_selector *selector;
    const heft_strategy *strategy;
    const heft_plan_choices *choices;
    heft_error *error;
} fusing;

static heft_status describe(const fusing *self, const heft_node *node, heft_site *site)
{
    const heft_array **inputs;
    HEFT_TRY(heft_describe_node(self->plan, self->selector, node, site, &inputs, self->error));
    site->precision =
        heft_allowed_precision(self->selector, self->strategy->layers, node, site->device);
    return HEFT_OK;
}

static bool computes(const heft_site *site)
{
    return !heft_was_evaluated(site->call.node) && !heft_outputs_are_empty(&site->call);
}

static heft_status note_node(const fusing *self, const heft_node *node, heft_fusion_choice *choice)
{
    bool noted = heft_table_put(&self->plan->fusions, &node->id, sizeof node->id, choice);
    return noted ? HEFT_OK : heft_out_of_memory(self->error);
}

static heft_status note_group(const fusing *self, const heft_fusion *fusion,
                              heft_fusion_choice *choice)
{
    if (choice->fuses) {
        const heft_node *end = fusion->fused->next;
        for (const heft_node *node = heft_fusion_first(fusion); node != end; node = node->next)
            HEFT_TRY(note_node(self, node, choice));
        return HEFT_OK;
    }
    for (int i = 0; i < fusion->member_count; i++)
        HEFT_TRY(note_node(self, fusion->members[i], choice));
    return HEFT_OK;
}

/* A group that was left unfused is not fused in part, since that form has not been weighed. */
static bool overlaps_unfused_group(const fusing *self, const heft_fusion *fusion)
{
    for (int i = 0; i < fusion->member_count; i++) {
        const heft_fusion_choice *earlier = heft_plan_fusion(self->plan, fusion->members[i]);
        if (earlier && !earlier->fuses)
            return true;
    }
    return false;
}

static heft_status accepts(void *user, const heft_fusion *fusion, bool *accepted)
{
    const fusing *self = user;
    heft_site fused;
    HEFT_TRY(describe(self, fusion->fused, &fused));
    *accepted = false;
    if (!computes(&fused) || overlaps_unfused_group(self, fusion))
        return HEFT_OK;

    heft_site members[HEFT_MAX_MEMBERS];
    heft_fusion_question question = {&fused, members, 0, self->strategy, self->choices};
    for (int i = 0; i < fusion->member_count; i++) {
        heft_site *site = &members[question.member_count];
        HEFT_TRY(describe(self, fusion->members[i], site));
        question.member_count += computes(site);
    }
    heft_fusion_choice *choice = heft_arena_alloc(&self->plan->arena, 1, sizeof *choice);
    if (!choice)
        return heft_out_of_memory(self->error);
    HEFT_TRY(heft_select_fusion(self->selector, &question, &self->plan->arena, choice));
    *accepted = choice->fuses;
    return note_group(self, fusion, choice);
}

static bool leaves_to_simd(void *user, const heft_node *node)
{
    const fusing *self = user;
    return heft_selector_leaves_to_simd(self->selector, node);
}

static bool uses_a_gpu(const heft_plan *plan)
{
    HEFT_FOR_EACH_NODE (node, plan->graph)
        if (heft_node_device(&plan->targets, node))
            return true;
    return false;
}

heft_status heft_choose_fusions(heft_plan *plan, const heft_selector *selector,
                                const heft_strategy *strategy, const heft_plan_choices *choices,
                                heft_error *error)
{
    if (plan->arena.failed)
        return heft_out_of_memory(error);
    if (!selector->settings->optimize)
        return HEFT_OK;
    fusing self = {plan, selector, strategy, choices, error};
    const heft_placed_graph placed = {plan->graph, &plan->targets, &self, accepts, leaves_to_simd};
    plan->fusions.arena = &plan->arena;
    HEFT_TRY(heft_fuse_for_host(&placed, error));
    return uses_a_gpu(plan) ? heft_fuse_for_devices(&placed, error) : HEFT_OK;
}
