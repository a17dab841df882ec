#include "plan/plan.h"

#include "graph/clone.h"
#include "passes/passes.h"
#include "passes/shapes.h"
#include "plan/memory/memory.h"
#include "plan/place/placing.h"
#include "schedule/cost_file.h"
#include "select/winner.h"

static heft_status give_input_shapes(heft_graph *graph, const heft_job *job, heft_error *error)
{
    const heft_array *const *inputs = job->inputs;
    for (int i = 0; i < graph->input_count; i++) {
        heft_array *shape = heft_arena_alloc(graph->arena, 1, sizeof *shape);
        if (!shape)
            return heft_out_of_memory(error);
        *shape = heft_array_make(inputs[i]->type, inputs[i]->rank, inputs[i]->dims, NULL);
        shape->device = inputs[i]->device;
        if (job->segment->keyed[i])
            HEFT_TRY(heft_array_clone(inputs[i], graph->arena, shape, error));
        graph->inputs[i]->shape = shape;
    }
    return HEFT_OK;
}

/* A plan file's choices, or else those of the plan that tuning found fastest, or else NULL. */
static heft_status find_choices(const heft_job *job, const heft_selector *selector,
                                const heft_strategy *strategy, heft_arena *arena,
                                const heft_plan_choices **choices, heft_error *error)
{
    *choices = job->choices;
    if (job->choices || !selector->measurements || strategy->ignores_winners)
        return HEFT_OK;
    heft_row key;
    HEFT_TRY(heft_winner_key(selector, job->segment->graph, job->inputs, arena, &key, error));
    return heft_winner_load(selector, &key, arena, choices, error);
}

static heft_executor executor_for(const heft_selector *selector, const heft_strategy *strategy,
                                  const heft_plan_choices *choices)
{
    heft_executor asked = (heft_executor)selector->settings->execution.executor;
    if (asked != HEFT_EXECUTOR_AUTO)
        return asked;
    return choices ? choices->executor : strategy->executor;
}

static heft_status shape_graph(heft_plan *plan, const heft_job *job, const heft_settings *settings,
                               heft_error *error)
{
    plan->share = (heft_share){settings->threads, settings->spin_us};
    plan->graph = heft_clone_graph(job->segment->graph, &plan->arena);
    if (!plan->graph)
        return heft_out_of_memory(error);
    HEFT_TRY(give_input_shapes(plan->graph, job, error));
    HEFT_TRY(heft_propagate_shapes(plan->graph, error));
    return settings->optimize ? heft_specialize(plan->graph, job->segment->fixed, error) : HEFT_OK;
}

static int count_kernels(const heft_plan *plan)
{
    int count = 0;
    for (int i = 0; i < plan->step_count; i++)
        count += plan->steps[i].kind == HEFT_STEP_KERNEL;
    return count;
}

void heft_plan_set_times(heft_plan *plan, const double *times_us)
{
    for (int i = 0; i < plan->step_count; i++)
        if (plan->steps[i].kind == HEFT_STEP_KERNEL)
            plan->steps[i].us = *times_us++;
}

static heft_status decide(heft_plan *plan, const heft_job *job, const heft_selector *selector,
                          const heft_strategy *strategy, heft_weights *weights, heft_error *error)
{
    HEFT_TRY(shape_graph(plan, job, selector->settings, error));
    const heft_plan_choices *choices;
    HEFT_TRY(find_choices(job, selector, strategy, &plan->arena, &choices, error));
    heft_executor executor = executor_for(selector, strategy, choices);
    HEFT_TRY(heft_place(plan, job, selector, strategy, choices, &executor, error));
    HEFT_TRY(heft_lower(plan, job, selector, strategy, choices, weights, error));
    if (choices && choices->time_count == count_kernels(plan))
        heft_plan_set_times(plan, choices->times_us);
    HEFT_TRY(heft_assign_buffers(plan, error));
    return heft_choose_executor(plan, &selector->settings->execution, executor, error);
}

heft_status heft_plan_decide(const heft_job *job, const heft_selector *selector,
                             const heft_strategy *strategy, heft_weights *weights, heft_plan **plan,
                             heft_error *error)
{
    *plan = heft_alloc(1, sizeof **plan);
    if (!*plan)
        return heft_out_of_memory(error);
    heft_status status = decide(*plan, job, selector, strategy, weights, error);
    heft_measurement_cache_close_store(selector->measurements);
    if (status != HEFT_OK) {
        heft_plan_destroy(*plan, weights);
        *plan = NULL;
    }
    return status;
}

static heft_status describe_costs(heft_placing *placing, json_t **costs)
{
    heft_cost_graph graph;
    HEFT_TRY(shape_graph(placing->plan, placing->job, placing->selector->settings, placing->error));
    HEFT_TRY(heft_list_tasks(placing));
    HEFT_TRY(heft_find_costs(placing, &graph));
    *costs = heft_cost_graph_to_json(&graph);
    return *costs ? HEFT_OK : heft_out_of_memory(placing->error);
}

heft_status heft_plan_costs(const heft_job *job, const heft_selector *selector, const char *layers,
                            json_t **costs, heft_error *error)
{
    heft_plan plan = {0};
    heft_placing placing = {&plan, job, selector, {layers, .divides_cores = true}, error};
    heft_status status = describe_costs(&placing, costs);
    heft_measurement_cache_close_store(selector->measurements);
    heft_arena_release(&placing.arena);
    heft_arena_release(&plan.arena);
    return status;
}

void heft_plan_destroy(heft_plan *plan, heft_weights *weights)
{
    for (int i = 0; weights && i < plan->step_count; i++) {
        heft_step *step = &plan->steps[i];
        if (step->kind == HEFT_STEP_KERNEL)
            heft_kernel_release(step->choice.chosen->kernel, &step->prepared, weights);
    }
    for (int i = 0; i < plan->converted_count; i++)
        heft_unpack(weights, plan->converted[i]);
    heft_arena_release(&plan->arena);
    heft_free(plan);
}
