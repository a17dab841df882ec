/* A task's cost at a target is its time in a draft plan that has everything there that may be. So
 * it includes the fusions and the conversions of layout that it would have among neighbours, and it
 * is of the very step that the tuner measures. */
#include <math.h>

#include "graph/clone.h"
#include "plan/place/placing.h"

typedef struct share_of_step {
    int leader;        /* the task whose step does this one's work too; HEFT_NO_TASK until known */
    double us;         /* of that step, if this task leads it */
    double operations; /* of all the tasks that it leads */
} share_of_step;

typedef struct draft {
    const heft_placing *placing;
    heft_plan plan;
    int *task_of; /* by the id of one of its outputs in the draft */
    int value_count;
    share_of_step *shares;
} draft;

static const heft_value *first_output(const heft_node *node)
{
    int index = 0;
    while (!node->outputs[index])
        index++;
    return node->outputs[index];
}

static void put_all_on(draft *self, int target)
{
    const heft_placing *placing = self->placing;
    heft_node *copy = self->plan.graph->first;
    int next = 0;
    HEFT_FOR_EACH_NODE (node, placing->plan->graph) {
        if (next < placing->task_count && placing->tasks[next].node == node) {
            const heft_placed_task *task = &placing->tasks[next];
            heft_target where =
                placing->targets[heft_task_may_go(task, target) ? target : task->first];
            heft_place_node(&self->plan.targets, copy, where);
            self->shares[next].leader = HEFT_NO_TASK;
            self->task_of[first_output(copy)->id] = next++;
        }
        copy = copy->next;
    }
}

static bool is_at(const heft_step *step, heft_target target)
{
    return step->kind == HEFT_STEP_KERNEL && !heft_step_is_copy(step) &&
           step->device == target.device;
}

/* How far out the estimates were, on the steps that have been measured there. */
static double error_of_estimates(const heft_plan *plan, heft_target target)
{
    double measured_us = 0;
    double estimated_us = 0;
    for (int i = 0; i < plan->step_count; i++) {
        const heft_candidate *chosen = plan->steps[i].choice.chosen;
        if (is_at(&plan->steps[i], target) && chosen->provenance) {
            measured_us += chosen->us;
            estimated_us += chosen->estimate_us;
        }
    }
    return estimated_us > 0 ? measured_us / estimated_us : 1;
}

/* A conversion is charged to the task after it, or at the end to the one before. */
static void charge_steps(draft *self, heft_target target)
{
    double correction = error_of_estimates(&self->plan, target);
    double owed_us = 0;
    share_of_step *latest = NULL;
    for (int i = 0; i < self->plan.step_count; i++) {
        const heft_step *step = &self->plan.steps[i];
        if (!is_at(step, target))
            continue;
        const heft_candidate *chosen = step->choice.chosen;
        owed_us += chosen->us * (chosen->provenance ? 1 : correction);
        int output = first_output(step->node)->id;
        if (output >= self->value_count)
            continue;
        latest = &self->shares[self->task_of[output]];
        *latest = (share_of_step){self->task_of[output], owed_us};
        owed_us = 0;
    }
    if (latest)
        latest->us += owed_us;
}

/* A task that has no step of its own was fused into that of its readers. */
static void find_leaders(draft *self, int target)
{
    const heft_placing *placing = self->placing;
    for (int i = placing->task_count - 1; i >= 0; i--) {
        const heft_placed_task *task = &placing->tasks[i];
        if (!heft_task_may_go(task, target))
            continue;
        if (self->shares[i].leader == HEFT_NO_TASK)
            self->shares[i].leader = i;
        self->shares[self->shares[i].leader].operations += task->operations + 1;
        for (int k = 0; k < task->node->input_count; k++) {
            const heft_value_source *source = heft_source_read(placing, task->node, k);
            if (source && source->task != HEFT_NO_TASK &&
                self->shares[source->task].leader == HEFT_NO_TASK)
                self->shares[source->task].leader = self->shares[i].leader;
        }
    }
}

static heft_status make_draft(draft *self, int target, double *costs)
{
    const heft_placing *placing = self->placing;
    heft_arena *arena = &self->plan.arena;
    heft_graph *graph = self->plan.graph = heft_clone_graph(placing->plan->graph, arena);
    self->value_count = graph ? graph->value_count : 0;
    self->task_of = heft_arena_alloc(arena, (size_t)self->value_count, sizeof(int));
    self->shares = heft_arena_alloc(arena, (size_t)placing->task_count, sizeof(share_of_step));
    if (!graph || arena->failed)
        return heft_out_of_memory(placing->error);

    put_all_on(self, target);
    HEFT_TRY(heft_choose_fusions(&self->plan, placing->selector, &placing->strategy,
                                 placing->job->choices, placing->error));
    HEFT_TRY(heft_lower(&self->plan, placing->job, placing->selector, &placing->strategy,
                        placing->job->choices, NULL, placing->error));
    charge_steps(self, placing->targets[target]);
    find_leaders(self, target);
    for (int i = 0; i < placing->task_count; i++) {
        const heft_placed_task *task = &placing->tasks[i];
        costs[i] = INFINITY;
        if (heft_task_may_go(task, target)) {
            const share_of_step *whole = &self->shares[self->shares[i].leader];
            costs[i] = whole->us * (task->operations + 1) / whole->operations;
        }
    }
    return HEFT_OK;
}

heft_status heft_cost_tasks_at(const heft_placing *placing, int target, double *costs)
{
    draft self = {placing, .plan.share = placing->plan->share};
    heft_status status = make_draft(&self, target, costs);
    heft_arena_release(&self.plan.arena);
    return status;
}
