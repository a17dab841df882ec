/* The schedulers, put together from rankings, region moves and refinement. */
#include "schedule/schedule.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers/arith.h"
#include "schedule/ranks.h"
#include "schedule/refine.h"
#include "schedule/regions.h"

/* Functions that take this return false if out of memory. */
typedef struct planner {
    heft_arena scratch;
    heft_problem problem;
    heft_simulator simulator;
    heft_draft draft; /* the latest */
    heft_draft best;
    int *wishes;
} planner;

static heft_status begin(planner *state, const heft_cost_graph *graph, heft_error *error)
{
    heft_problem *problem = &state->problem;
    HEFT_TRY(heft_problem_init(problem, graph, &state->scratch, error));
    state->wishes = heft_arena_alloc(&state->scratch, (size_t)graph->task_count, sizeof(int));
    if (!state->wishes || !heft_simulator_init(&state->simulator, problem, graph->sequential) ||
        !heft_draft_init(&state->draft, problem) || !heft_draft_init(&state->best, problem))
        return heft_out_of_memory(error);
    return HEFT_OK;
}

static void start_draft(planner *state, const int *order, const int *processors)
{
    size_t bytes = (size_t)state->problem.graph->task_count * sizeof(int);
    memcpy(state->draft.order, order, bytes);
    memmove(state->draft.processors, processors, bytes);
}

/* Simulates the latest draft, and keeps it if it is the best. */
static void enter(planner *state, const heft_wishes *wishes)
{
    heft_simulate(&state->simulator, &state->draft, wishes, INFINITY);
    if (heft_draft_beats(&state->draft, &state->best))
        heft_draft_copy(&state->best, &state->draft, &state->problem);
}

static void enter_single(planner *state, int processor)
{
    for (int task = 0; task < state->problem.graph->task_count; task++)
        state->wishes[task] = processor;
    start_draft(state, state->problem.order, state->problem.fallback);
    enter(state, &(heft_wishes){state->wishes, HEFT_NO_PROCESSOR});
}

static bool enter_ranked(planner *state, heft_scheduler scheduler)
{
    heft_ranking ranking;
    if (!heft_rank(&state->problem, scheduler, &ranking))
        return false;
    start_draft(state, ranking.order, state->problem.fallback);
    if (!state->simulator.sequential) {
        enter(state, &ranking.wishes);
        return true;
    }
    /* The sum is the same in any order, so the ranks only place the tasks. */
    heft_simulate(&state->simulator, &state->draft, &ranking.wishes, INFINITY);
    start_draft(state, state->problem.order, state->draft.processors);
    enter(state, NULL);
    return true;
}

static void enter_moved(planner *state, heft_regions *regions)
{
    heft_regions_move(regions, &state->draft);
    enter(state, NULL);
}

/* Overlap only shortens a schedule, so a small sum is a good start for any executor. Sets
 * `is_optimal` if no schedule can be better. */
static bool enter_regions(planner *state, bool *is_optimal)
{
    const heft_cost_graph *graph = state->problem.graph;
    heft_regions regions;
    if (!heft_regions_init(&regions, &state->problem))
        return false;
    /* The fallback leaves limited memories empty, so that they go to the tasks that gain most. */
    start_draft(state, state->problem.order, state->problem.fallback);
    enter_moved(state, &regions);
    bool has_least_sum = graph->processor_count == 2 && !regions.was_limited;
    *is_optimal = has_least_sum && graph->sequential;
    if (has_least_sum)
        return true;

    /* Other starts may end elsewhere. */
    heft_draft_copy(&state->draft, &state->best, &state->problem);
    enter_moved(state, &regions);
    for (int single = 0; single < graph->processor_count && !heft_regions_are_spent(&regions);
         single++) {
        enter_single(state, single);
        enter_moved(state, &regions);
    }
    return true;
}

static bool enter_all(planner *state)
{
    static const heft_scheduler ranked[] = {HEFT_SCHEDULER_HEFT, HEFT_SCHEDULER_PEFT,
                                            HEFT_SCHEDULER_CPOP, HEFT_SCHEDULER_SPREAD};
    const heft_cost_graph *graph = state->problem.graph;
    /* These come first, so that they win ties. */
    for (int processor = 0; processor < graph->processor_count; processor++)
        enter_single(state, processor);
    for (int i = 0; i < HEFT_COUNT(ranked); i++)
        if (!enter_ranked(state, ranked[i]))
            return false;
    if (graph->processor_count == 1 && (graph->sequential || graph->memory_count == 1))
        return true;
    bool is_optimal;
    return enter_regions(state, &is_optimal) &&
           (is_optimal || heft_refine(&state->simulator, &state->best));
}

/* ---- Results ---- */

static int compare_copies(const void *first, const void *second)
{
    const heft_scheduled_copy *a = first;
    const heft_scheduled_copy *b = second;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (a->finish != b->finish)
        return a->finish < b->finish ? -1 : 1;
    /* A datum reaches the host before it leaves it. */
    return a->to != b->to ? a->to - b->to : a->datum - b->datum;
}

static heft_status publish(planner *state, heft_arena *arena, heft_schedule *schedule,
                           heft_error *error)
{
    heft_simulator *simulator = &state->simulator;
    int count = state->problem.graph->task_count;
    heft_simulate(simulator, &state->best, NULL, INFINITY);
    *schedule = (heft_schedule){
        .makespan = simulator->makespan,
        .tasks = heft_arena_copy(arena, simulator->tasks, (size_t)count, sizeof *schedule->tasks),
        .order = heft_arena_alloc(arena, (size_t)count, sizeof(int)),
        .copies = heft_arena_copy(arena, simulator->copies, (size_t)simulator->copy_count,
                                  sizeof *schedule->copies),
        .copy_count = simulator->copy_count,
        .critical_path = heft_arena_alloc(arena, (size_t)count, sizeof(int)),
    };
    double *earliness = heft_arena_alloc(&state->scratch, (size_t)count, sizeof *earliness);
    if (!schedule->tasks || !schedule->order || !schedule->copies || !schedule->critical_path ||
        !earliness)
        return heft_out_of_memory(error);

    qsort(schedule->copies, (size_t)schedule->copy_count, sizeof *schedule->copies, compare_copies);
    schedule->critical_count = heft_critical_path(simulator, schedule->critical_path);
    for (int task = 0; task < count; task++)
        earliness[task] = -schedule->tasks[task].start;
    if (heft_problem_sort(&state->problem, earliness, schedule->order) != count)
        return heft_out_of_memory(error);
    return HEFT_OK;
}

/* Publishes the best draft unless `status` is a failure, and releases the planner either way. */
static heft_status end(planner *state, heft_status status, heft_arena *arena,
                       heft_schedule *schedule, heft_error *error)
{
    if (status == HEFT_OK)
        status = publish(state, arena, schedule, error);
    heft_arena_release(&state->scratch);
    return status;
}

heft_status heft_schedule_graph(const heft_cost_graph *graph, heft_scheduler scheduler,
                                heft_arena *arena, heft_schedule *schedule, heft_error *error)
{
    if (scheduler == HEFT_SCHEDULER_FIRST)
        return heft_schedule_single(graph, 0, arena, schedule, error);
    planner state = {0};
    heft_status status = begin(&state, graph, error);
    if (status == HEFT_OK &&
        !(scheduler == HEFT_SCHEDULER_BEST ? enter_all(&state) : enter_ranked(&state, scheduler)))
        status = heft_out_of_memory(error);
    return end(&state, status, arena, schedule, error);
}

static heft_status check_processor(const heft_cost_graph *graph, int processor, heft_error *error)
{
    if (processor >= 0 && processor < graph->processor_count)
        return HEFT_OK;
    return heft_fail(error, HEFT_BAD_INPUT, "there is no processor %lld; the graph has %d",
                     processor + 1LL, graph->processor_count);
}

heft_status heft_schedule_single(const heft_cost_graph *graph, int processor, heft_arena *arena,
                                 heft_schedule *schedule, heft_error *error)
{
    planner state = {0};
    heft_status status = begin(&state, graph, error);
    if (status == HEFT_OK)
        status = check_processor(graph, processor, error);
    if (status == HEFT_OK)
        enter_single(&state, processor);
    return end(&state, status, arena, schedule, error);
}

static heft_status enter_assigned(planner *state, const int *processors, heft_error *error)
{
    const heft_cost_graph *graph = state->problem.graph;
    for (int task = 0; task < graph->task_count; task++) {
        int processor = processors[task];
        HEFT_TRY(check_processor(graph, processor, error));
        if (!heft_can_run(graph, task, processor)) {
            heft_error_set(error, HEFT_UNSUPPORTED, "the assignment is impossible: ");
            heft_error_name(error, "task", task, graph->tasks[task].name);
            heft_error_name(error, " cannot run on processor", processor,
                            graph->processors[processor].name);
            return HEFT_UNSUPPORTED;
        }
        state->draft.processors[task] = processor;
    }
    int64_t *used = state->simulator.used;
    int memory = heft_overfull_memory(graph, processors, used);
    if (memory != HEFT_NO_MEMORY) {
        heft_error_set(error, HEFT_UNSUPPORTED, "the assignment puts %lld resident bytes in ",
                       (long long)used[memory]);
        heft_error_name(error, "memory", memory, graph->memories[memory].name);
        heft_error_append(error, ", which has a capacity of %lld",
                          (long long)graph->memories[memory].capacity);
        return HEFT_UNSUPPORTED;
    }
    enter(state, NULL);
    return HEFT_OK;
}

heft_status heft_schedule_assigned(const heft_cost_graph *graph, const int *processors,
                                   heft_arena *arena, heft_schedule *schedule, heft_error *error)
{
    planner state = {0};
    heft_status status = begin(&state, graph, error);
    if (status == HEFT_OK)
        status = enter_assigned(&state, processors, error);
    return end(&state, status, arena, schedule, error);
}
