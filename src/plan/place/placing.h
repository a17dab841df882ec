/* The parts of placing a plan's nodes. tasks.c finds where each may go, drafts.c what it takes
 * there, costs.c makes a cost graph of that, and place.c chooses. */
#ifndef HEFT_PLAN_PLACE_PLACING_H
#define HEFT_PLAN_PLACE_PLACING_H

#include "plan/lower/lower.h"
#include "schedule/schedule.h"

/* A node that computes. Views and shape arithmetic are not placed. */
typedef struct heft_placed_task {
    heft_node *node;
    uint64_t options; /* a bit for each target that it may go to */
    int first;        /* the one that the user named first */
    bool is_lone;     /* every other task must come before it or after it */
    double operations;
} heft_placed_task;

/* The memory that a value lies in: its own, or that of the value that it is a view of. */
typedef struct heft_value_source {
    const heft_value *root; /* NULL for constants, shape arithmetic and what is empty */
    int task;               /* that makes the root; HEFT_NO_TASK for an input */
} heft_value_source;

/* Set the first five fields, and zero the rest. */
typedef struct heft_placing {
    heft_plan *plan;
    const heft_job *job;
    const heft_selector *selector;
    heft_strategy strategy;
    heft_error *error;

    heft_arena arena;
    heft_target targets[HEFT_MAX_TARGETS];
    int target_count;
    heft_placed_task *tasks; /* in the graph's order */
    int task_count;
    heft_value_source *sources; /* by value id */
} heft_placing;

heft_status heft_list_tasks(heft_placing *self);

/* Each task's time at the target, or INFINITY if it may not go there. */
heft_status heft_cost_tasks_at(const heft_placing *placing, int target, double *costs);

/* Its processors are the targets, and then the other half of the host if the last target is one. */
heft_status heft_find_costs(heft_placing *self, heft_cost_graph *graph);

static inline bool heft_task_may_go(const heft_placed_task *task, int target)
{
    return (task->options >> target) & 1;
}

/* The source of an input whose elements the node reads; NULL if it has none. */
static inline const heft_value_source *heft_source_read(const heft_placing *self,
                                                        const heft_node *node, int index)
{
    const heft_value *input = node->inputs[index];
    if (!input || heft_has_bit(node->op->shape_inputs, index) || !self->sources[input->id].root)
        return NULL;
    return &self->sources[input->id];
}

/* Runs the passes that come after placing, and chooses a form for each group that they offer.
 * `choices` may be NULL. */
heft_status heft_choose_fusions(heft_plan *plan, const heft_selector *selector,
                                const heft_strategy *strategy, const heft_plan_choices *choices,
                                heft_error *error);

#endif
