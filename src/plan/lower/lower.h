/* The parts of deciding a plan. */
#ifndef HEFT_PLAN_LOWER_LOWER_H
#define HEFT_PLAN_LOWER_LOWER_H

#include "plan/plan.h"

/* Gives a target to each node of the plan's graph, which has shapes, and then chooses the fusions
 * that depend on it. `choices` are a plan file's or a winner's, or NULL. If the executor is auto,
 * and the placement relies on branches running at once, it becomes parallel. */
heft_status heft_place(heft_plan *plan, const heft_job *job, const heft_selector *selector,
                       const heft_strategy *strategy, const heft_plan_choices *choices,
                       heft_executor *executor, heft_error *error);

/* Turns the nodes into steps: chooses and prepares kernels, and inserts a Copy wherever a value is
 * on another device, and a Reorder wherever a layout does not suit. A draft has no `weights`. */
heft_status heft_lower(heft_plan *plan, const heft_job *job, const heft_selector *selector,
                       const heft_strategy *strategy, const heft_plan_choices *choices,
                       heft_weights *weights, heft_error *error);

/* Predictions are rough, and `linear` needs less memory, so a small gain does not count. */
static inline bool heft_parallel_pays(double at_once_us, double in_turn_us)
{
    return at_once_us < 0.85 * in_turn_us;
}

/* Settles how the steps will be run. `executor` stands in for the one in `given`. */
heft_status heft_choose_executor(heft_plan *plan, const heft_execution *given,
                                 heft_executor executor, heft_error *error);

/* A call over a node's inputs as they lie, and over dense copies of its outputs' shapes. */
heft_status heft_describe_node(heft_plan *plan, const heft_selector *selector,
                               const heft_node *node, heft_site *site, const heft_array ***inputs,
                               heft_error *error);

/* Whether the node is shape arithmetic. */
bool heft_was_evaluated(const heft_node *node);

#endif
