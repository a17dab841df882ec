/* Schedules a cost graph, and lays the result out as a timeline. */
#include "inspect/inspect.h"
#include "schedule/cost_file.h"

/* Here and below, the arena remembers a failure. */
static const char *label(const char *name, int index, heft_arena *arena)
{
    return name && name[0] ? name : heft_arena_printf(arena, "%d", index + 1);
}

static void list_tasks(const heft_cost_graph *graph, const heft_schedule *schedule,
                       heft_arena *arena, heft_simulation *simulation)
{
    const char **processors =
        heft_arena_alloc(arena, (size_t)graph->processor_count, sizeof *processors);
    bool *is_critical = heft_arena_alloc(arena, (size_t)graph->task_count, sizeof *is_critical);
    heft_simulated_task *tasks = heft_arena_alloc(arena, (size_t)graph->task_count, sizeof *tasks);
    if (!processors || !is_critical || !tasks)
        return;
    for (int i = 0; i < graph->processor_count; i++)
        processors[i] = label(graph->processors[i].name, i, arena);
    for (int i = 0; i < schedule->critical_count; i++)
        is_critical[schedule->critical_path[i]] = true;
    for (int position = 0; position < graph->task_count; position++) {
        int task = schedule->order[position];
        const heft_scheduled_task *slot = &schedule->tasks[task];
        const char *name = graph->tasks[task].name;
        tasks[position] = (heft_simulated_task){
            .number = task + 1,
            .name = name ? label(name, task, arena) : NULL,
            .processor = processors[slot->processor],
            .start = slot->start,
            .finish = slot->finish,
            .is_critical = is_critical[task],
        };
    }
    simulation->processors = (heft_names){processors, graph->processor_count};
    simulation->tasks = tasks;
    simulation->task_count = graph->task_count;
}

static void list_copies(const heft_cost_graph *graph, const heft_schedule *schedule,
                        heft_arena *arena, heft_simulation *simulation)
{
    heft_simulated_copy *copies =
        heft_arena_alloc(arena, (size_t)schedule->copy_count, sizeof *copies);
    for (int i = 0; copies && i < schedule->copy_count; i++) {
        const heft_scheduled_copy *copy = &schedule->copies[i];
        const heft_cost_datum *datum = &graph->data[copy->datum];
        copies[i] = (heft_simulated_copy){
            .datum = label(datum->name, copy->datum, arena),
            .from = label(graph->memories[copy->from].name, copy->from, arena),
            .to = label(graph->memories[copy->to].name, copy->to, arena),
            .bytes = datum->bytes,
            .start = copy->start,
            .finish = copy->finish,
        };
    }
    simulation->copies = copies;
    simulation->copy_count = schedule->copy_count;
}

heft_status heft_simulate_cost_file(const char *text, size_t size, const heft_settings *settings,
                                    heft_arena *arena, heft_simulation *simulation,
                                    heft_error *error)
{
    heft_cost_graph graph;
    heft_schedule schedule;
    HEFT_TRY(heft_cost_graph_parse(text, size, settings, arena, &graph, error));
    HEFT_TRY(
        heft_schedule_graph(&graph, (heft_scheduler)settings->scheduler, arena, &schedule, error));
    *simulation =
        (heft_simulation){.makespan = schedule.makespan, .is_sequential = graph.sequential};
    list_tasks(&graph, &schedule, arena, simulation);
    list_copies(&graph, &schedule, arena, simulation);
    simulation->json = arena->failed ? NULL : heft_schedule_to_json(&graph, &schedule);
    return simulation->json ? HEFT_OK : heft_out_of_memory(error);
}
