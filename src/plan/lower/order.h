/* Which of a plan's steps must come before which, and what follows from that. */
#ifndef HEFT_PLAN_LOWER_ORDER_H
#define HEFT_PLAN_LOWER_ORDER_H

#include "base/bits.h"
#include "plan/plan.h"

/* By step. Only kernels take part. */
typedef struct heft_order {
    heft_numbers *parents; /* without those that others are known to imply */
    uint64_t **ancestors;  /* from the step's horizon on */
    int *child_counts;
} heft_order;

/* A step knows its ancestors only this far back, since knowing all would take time and memory by
 * the square of the steps. It is a whole number of a set's words. */
static inline int heft_horizon(int step)
{
    const int remembered = 4096;
    return step < remembered ? 0 : (step - remembered) / 64 * 64;
}

/* False if that is not known. */
static inline bool heft_comes_before(const heft_order *order, int earlier, int later)
{
    int horizon = heft_horizon(later);
    return earlier >= horizon && earlier < later &&
           heft_bits_has(order->ancestors[later], earlier - horizon);
}

/* The plan must have its buffers. These report running out of memory through their arenas. */
void heft_find_order(const heft_plan *plan, heft_arena *arena, heft_order *order);

/* Merges straight runs of steps into the plan's chains, and ranks them. */
void heft_make_chains(heft_plan *plan, const heft_order *order, heft_arena *scratch);

void heft_numbers_add(heft_numbers *numbers, int number, heft_arena *arena);

#endif
