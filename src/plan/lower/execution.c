/* Chooses a plan's executor, and gives the plan what that one needs. */
#include "plan/lower/lower.h"
#include "plan/lower/order.h"
#include "plan/memory/memory.h"
#include "plan/place/forecast.h"

static const heft_execution presets[] = {
    [HEFT_EXECUTOR_LINEAR] = {HEFT_EXECUTOR_LINEAR, .tasks_at_once = 1, .streams = 1,
                              .one_chain = true, .roots_on_caller = true, .inline_children = true},
    [HEFT_EXECUTOR_DATAFLOW] = {HEFT_EXECUTOR_DATAFLOW, .tasks_at_once = 1, .streams = 1,
                                .queue_unchecked = true, .roots_on_caller = true,
                                .finish_chains = true},
    [HEFT_EXECUTOR_PARALLEL] = {HEFT_EXECUTOR_PARALLEL, .tasks_at_once = HEFT_MAX_THREADS,
                                .streams = 3, .skip_busy_streams = true, .roots_on_caller = true,
                                .workers_per_device = true},
};

static int unless_preset(int setting, int preset)
{
    return setting == HEFT_PRESET ? preset : setting;
}

static heft_execution resolve(const heft_execution *given, heft_executor executor)
{
    const heft_execution *preset = &presets[executor];
    return (heft_execution){
        (int)executor,
        unless_preset(given->tasks_at_once, preset->tasks_at_once),
        unless_preset(given->streams, preset->streams),
        unless_preset(given->one_chain, preset->one_chain),
        unless_preset(given->skip_busy_streams, preset->skip_busy_streams),
        unless_preset(given->queue_unchecked, preset->queue_unchecked),
        unless_preset(given->roots_on_caller, preset->roots_on_caller),
        unless_preset(given->inline_children, preset->inline_children),
        unless_preset(given->finish_chains, preset->finish_chains),
        unless_preset(given->workers_per_device, preset->workers_per_device),
    };
}

static bool has_branches(const heft_plan *plan)
{
    for (int i = 0; i < plan->chain_count; i++)
        if (plan->chains[i].children.count > 1 || (i > 0 && plan->chains[i].parents.count == 0))
            return true;
    return false;
}

/* Each chain that is not the first child of its first parent starts a path of its own, and no more
 * chains can run at once than there are paths. */
static int count_paths(const heft_plan *plan)
{
    int paths = 0;
    for (int i = 0; i < plan->chain_count; i++) {
        const heft_numbers *parents = &plan->chains[i].parents;
        paths += parents->count == 0 || plan->chains[parents->items[0]].children.items[0] != i;
    }
    return paths;
}

static bool parallel_pays(const heft_plan *plan, const heft_execution *given, heft_arena *scratch)
{
    heft_execution parallel = resolve(given, HEFT_EXECUTOR_PARALLEL);
    return plan->has_branches &&
           heft_parallel_pays(heft_forecast(plan, &parallel, scratch, NULL),
                              heft_forecast(plan, &presets[HEFT_EXECUTOR_LINEAR], scratch, NULL));
}

static void arrange(heft_plan *plan, const heft_execution *given, heft_executor executor,
                    heft_arena *scratch)
{
    heft_order order;
    heft_find_order(plan, scratch, &order);
    if (!scratch->failed)
        heft_make_chains(plan, &order, scratch);
    if (scratch->failed || plan->arena.failed)
        return;
    plan->has_branches = has_branches(plan);
    if (executor == HEFT_EXECUTOR_AUTO)
        executor =
            parallel_pays(plan, given, scratch) ? HEFT_EXECUTOR_PARALLEL : HEFT_EXECUTOR_LINEAR;
    plan->execution = resolve(given, executor);
    heft_share_memory(plan, plan->execution.one_chain ? NULL : &order, scratch);
    if (plan->execution.one_chain)
        return;
    int most_lanes = (int)heft_min(plan->share.threads, plan->execution.tasks_at_once);
    plan->host_lanes = (int)heft_clamp(count_paths(plan), 1, most_lanes);
}

heft_status heft_choose_executor(heft_plan *plan, const heft_execution *given,
                                 heft_executor executor, heft_error *error)
{
    plan->host_lanes = 1;
    plan->execution = presets[HEFT_EXECUTOR_LINEAR];
    heft_arena scratch = {0};
    arrange(plan, given, executor, &scratch);
    if (plan->execution.one_chain) {
        plan->chain_count = 0;
        plan->execution.streams = 1;
    }
    if (!scratch.failed && !plan->arena.failed)
        plan->predicted_us = heft_forecast(plan, &plan->execution, &scratch, NULL);
    bool failed = scratch.failed || plan->arena.failed;
    heft_arena_release(&scratch);
    return failed ? heft_out_of_memory(error) : HEFT_OK;
}
