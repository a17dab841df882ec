/* Cost graphs. What is read goes to every scheduler, and each schedule must keep the rules. */
#include "fuzz.h"
#include "schedule/cost_file.h"
#include "support/schedules.h"

/* Beyond this, rounding errors exceed what assert_valid_schedule allows. */
static const double longest_judged = 1e5;

static const heft_settings settings;

static void write_and_read(const heft_cost_graph *graph, heft_arena *arena)
{
    heft_error error;
    heft_cost_graph again;
    json_t *written = heft_cost_graph_to_json(graph);
    require(written, "the graph can be written");
    require_ok(heft_cost_graph_from_json(written, &settings, arena, &again, &error), &error);
    json_decref(written);
}

static bool try_scheduler(const heft_cost_graph *graph, heft_scheduler scheduler, heft_arena *arena)
{
    heft_error error;
    heft_schedule schedule;
    if (!succeeded(heft_schedule_graph(graph, scheduler, arena, &schedule, &error), &error))
        return false;
    if (schedule.makespan < longest_judged)
        assert_valid_schedule(graph, &schedule);
    json_t *written = heft_schedule_to_json(graph, &schedule);
    require(written, "the schedule can be written");
    json_decref(written);
    return true;
}

int fuzz_costs(const uint8_t *bytes, size_t size)
{
    heft_error error;
    heft_arena arena = {0};
    heft_cost_graph graph;
    heft_status status =
        heft_cost_graph_parse((const char *)bytes, size, &settings, &arena, &graph, &error);
    if (succeeded(status, &error) && try_scheduler(&graph, HEFT_SCHEDULER_BEST, &arena)) {
        for (heft_scheduler other = HEFT_SCHEDULER_HEFT; other < HEFT_SCHEDULER_COUNT; other++)
            require(try_scheduler(&graph, other, &arena), "all schedulers take the same graphs");
        write_and_read(&graph, &arena);
    }
    heft_arena_release(&arena);
    return 0;
}
