/* Chooses each task's target: as the tuner found fastest, or else by scheduling a cost graph. */
#include <string.h>

#include "plan/place/placing.h"

static int target_of_letter(char letter)
{
    return letter - heft_target_letter(0);
}

static bool has_only_host(const heft_selector *selector)
{
    return selector->devices.count == 1 && selector->place.count == 0;
}

static bool has_a_choice(const heft_placing *self)
{
    for (int i = 0; i < self->task_count; i++)
        if (self->tasks[i].options != UINT64_C(1) << self->tasks[i].first)
            return true;
    return false;
}

static bool has_branches(const heft_placing *self)
{
    for (int i = 0; i < self->task_count; i++)
        if (!self->tasks[i].is_lone)
            return true;
    return false;
}

static void put_all_on(const heft_placing *self, const heft_target *wanted, char *placement)
{
    for (int target = 0; target < self->target_count; target++) {
        bool is_wanted = heft_same_target(self->targets[target], *wanted);
        for (int i = 0; is_wanted && i < self->task_count; i++)
            if (heft_task_may_go(&self->tasks[i], target))
                placement[i] = heft_target_letter(target);
    }
}

/* One that was stored by a release with other passes may not fit. */
static bool fits(const heft_placing *self, const char *placement)
{
    for (int i = 0; i < self->task_count; i++) {
        int target = target_of_letter(placement[i]);
        if (target < 0 || target >= self->target_count ||
            !heft_task_may_go(&self->tasks[i], target))
            return false;
    }
    return placement[self->task_count] == '\0';
}

static heft_status schedule(heft_placing *self, heft_cost_graph *graph, bool sequential,
                            heft_schedule *result)
{
    graph->sequential = sequential;
    return heft_schedule_graph(graph, (heft_scheduler)self->selector->settings->scheduler,
                               &self->arena, result, self->error);
}

static heft_status schedule_for(heft_placing *self, heft_cost_graph *graph, heft_executor *executor,
                                heft_schedule *result)
{
    const heft_execution *given = &self->selector->settings->execution;
    bool may_overlap = has_branches(self) && given->one_chain != true && given->tasks_at_once != 1;
    HEFT_TRY(schedule(self, graph, *executor != HEFT_EXECUTOR_PARALLEL || !may_overlap, result));
    if (*executor != HEFT_EXECUTOR_AUTO || !may_overlap)
        return HEFT_OK;
    heft_schedule at_once;
    HEFT_TRY(schedule(self, graph, false, &at_once));
    if (heft_parallel_pays(at_once.makespan, result->makespan)) {
        *result = at_once;
        *executor = HEFT_EXECUTOR_PARALLEL;
    }
    return HEFT_OK;
}

static heft_status place_by_costs(heft_placing *self, heft_executor *executor, char *placement)
{
    heft_cost_graph graph;
    heft_schedule result;
    HEFT_TRY(heft_find_costs(self, &graph));
    heft_status status = schedule_for(self, &graph, executor, &result);
    if (status == HEFT_UNSUPPORTED)
        return HEFT_OK; /* the weights fit nowhere, and the device will say so in its own terms */
    HEFT_TRY(status);
    for (int i = 0; i < self->task_count; i++)
        placement[i] =
            heft_target_letter((int)heft_min(result.tasks[i].processor, self->target_count - 1));
    return HEFT_OK;
}

static heft_status choose(heft_placing *self, const char *tuned, heft_executor *executor,
                          char *placement)
{
    for (int i = 0; i < self->task_count; i++)
        placement[i] = heft_target_letter(self->tasks[i].first);
    if (!has_a_choice(self))
        return HEFT_OK;
    if (self->strategy.only_target)
        put_all_on(self, self->strategy.only_target, placement);
    else if (tuned && fits(self, tuned))
        memcpy(placement, tuned, (size_t)self->task_count);
    else
        return place_by_costs(self, executor, placement);
    return HEFT_OK;
}

static heft_status place(heft_placing *self, const char *tuned, heft_executor *executor)
{
    HEFT_TRY(heft_list_tasks(self));
    char *placement = heft_arena_alloc(&self->plan->arena, (size_t)self->task_count + 1, 1);
    if (!placement)
        return heft_out_of_memory(self->error);
    HEFT_TRY(choose(self, tuned, executor, placement));
    bool all_on_host = true;
    for (int i = 0; i < self->task_count; i++) {
        heft_target target = self->targets[target_of_letter(placement[i])];
        heft_place_node(&self->plan->targets, self->tasks[i].node, target);
        all_on_host &= !target.device && !target.threads;
    }
    self->plan->placement = all_on_host && has_only_host(self->selector) ? NULL : placement;
    return HEFT_OK;
}

/* The tuner has its inputs and outputs on the host. */
static bool is_as_when_tuned(const heft_job *job)
{
    const heft_graph *graph = job->segment->graph;
    for (int i = 0; i < graph->input_count; i++)
        if (job->inputs[i]->device)
            return false;
    for (int i = 0; i < graph->output_count; i++)
        if (heft_job_output_device(job, i))
            return false;
    return true;
}

heft_status heft_place(heft_plan *plan, const heft_job *job, const heft_selector *selector,
                       const heft_strategy *strategy, const heft_plan_choices *choices,
                       heft_executor *executor, heft_error *error)
{
    const char *tuned = choices && is_as_when_tuned(job) ? choices->placement : NULL;
    heft_placing self = {plan, job, selector, *strategy, error};
    self.strategy.divides_cores |= tuned != NULL;
    bool has_targets = !has_only_host(selector) || self.strategy.divides_cores;
    heft_status status = has_targets ? place(&self, tuned, executor) : HEFT_OK;
    heft_arena_release(&self.arena);
    HEFT_TRY(status);
    return heft_choose_fusions(plan, selector, strategy, choices, error);
}
