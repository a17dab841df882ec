#include <math.h>
#include <stdlib.h>

#include "plan/lower/order.h"

/* Keeps every parent's rank above its children's, so that the order of rank is one to run in. */
static const double least_step_us = 0.01;

static int region_of(const heft_plan *plan, int step)
{
    int region = 0;
    while (plan->regions[region].device != plan->steps[step].device)
        region++;
    return region;
}

static bool extends_parent(const heft_plan *plan, const heft_order *order, int step)
{
    const heft_numbers *parents = &order->parents[step];
    return parents->count == 1 && order->child_counts[parents->items[0]] == 1 &&
           plan->steps[parents->items[0]].device == plan->steps[step].device;
}

static void merge_steps(heft_plan *plan, const heft_order *order, int *chain_of)
{
    for (int i = 0; i < plan->step_count; i++) {
        if (plan->steps[i].kind != HEFT_STEP_KERNEL)
            continue;
        bool extends = extends_parent(plan, order, i);
        chain_of[i] = extends ? chain_of[order->parents[i].items[0]] : plan->chain_count++;
        plan->chains[chain_of[i]].region = region_of(plan, i);
        heft_numbers_add(&plan->chains[chain_of[i]].steps, i, &plan->arena);
    }
}

/* A chain's children were made after it, so they have their ranks by the time that it is met. */
static void rank(heft_plan *plan, const heft_order *order, const int *chain_of)
{
    for (int i = plan->chain_count - 1; i >= 0; i--) {
        heft_chain *chain = &plan->chains[i];
        for (int k = 0; k < chain->steps.count; k++)
            chain->rank_us += fmax(plan->steps[chain->steps.items[k]].us, least_step_us);
        const heft_numbers *parents = &order->parents[chain->steps.items[0]];
        for (int k = 0; k < parents->count; k++) {
            heft_chain *parent = &plan->chains[chain_of[parents->items[k]]];
            parent->rank_us = fmax(parent->rank_us, chain->rank_us);
        }
    }
}

static int most_critical_first(const void *first, const void *second)
{
    const heft_chain *a = first;
    const heft_chain *b = second;
    if (a->rank_us != b->rank_us)
        return a->rank_us < b->rank_us ? 1 : -1;
    return a->steps.items[0] - b->steps.items[0];
}

static void link_chains(heft_plan *plan, const heft_order *order, int *chain_of)
{
    for (int i = 0; i < plan->chain_count; i++) {
        heft_chain *chain = &plan->chains[i];
        chain_of[chain->steps.items[chain->steps.count - 1]] = i;
        const heft_numbers *parents = &order->parents[chain->steps.items[0]];
        for (int k = 0; k < parents->count; k++) {
            int index = chain_of[parents->items[k]];
            heft_chain *parent = &plan->chains[index];
            heft_numbers_add(&chain->parents, index, &plan->arena);
            heft_numbers_add(&parent->children, i, &plan->arena);
            parent->has_near_child |= parent->region == chain->region;
            parent->has_far_child |= parent->region != chain->region;
        }
    }
}

void heft_make_chains(heft_plan *plan, const heft_order *order, heft_arena *scratch)
{
    size_t most = 0;
    for (int i = 0; i < plan->step_count; i++)
        most += plan->steps[i].kind == HEFT_STEP_KERNEL && !extends_parent(plan, order, i);
    int *chain_of = heft_arena_alloc(scratch, (size_t)plan->step_count, sizeof *chain_of);
    plan->chains = heft_arena_alloc(&plan->arena, most, sizeof(heft_chain));
    if (!chain_of || !plan->chains)
        return;
    merge_steps(plan, order, chain_of);
    if (plan->arena.failed)
        return;
    rank(plan, order, chain_of);
    qsort(plan->chains, most, sizeof(heft_chain), most_critical_first);
    link_chains(plan, order, chain_of);
}
