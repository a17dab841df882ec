/* The schedulers, against published answers, exhaustive search and an independent checker. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers/arith.h"
#include "schedule/cost_file.h"
#include "schedule/ranks.h"
#include "support/check.h"
#include "support/schedules.h"

static const heft_settings no_settings;
static heft_arena arena;
static heft_error error;

static int release_arena(void **state)
{
    (void)state;
    heft_arena_release(&arena);
    return 0;
}

static heft_cost_graph graph_from(json_t *root)
{
    heft_cost_graph graph;
    assert_ok(heft_cost_graph_from_json(root, &no_settings, &arena, &graph, &error), &error);
    return graph;
}

static heft_schedule schedule_by(const heft_cost_graph *graph, heft_scheduler scheduler)
{
    heft_schedule schedule;
    assert_ok(heft_schedule_graph(graph, scheduler, &arena, &schedule, &error), &error);
    assert_valid_schedule(graph, &schedule);
    return schedule;
}

static heft_schedule schedule_on(const heft_cost_graph *graph, int processor)
{
    heft_schedule schedule;
    assert_ok(heft_schedule_single(graph, processor, &arena, &schedule, &error), &error);
    assert_valid_schedule(graph, &schedule);
    return schedule;
}

/* Checks every scheduler's result, and that none beats `best`, whose makespan it gives. */
static double compare_schedulers(const heft_cost_graph *graph)
{
    double best = schedule_by(graph, HEFT_SCHEDULER_BEST).makespan;
    for (heft_scheduler rival = HEFT_SCHEDULER_HEFT; rival < HEFT_SCHEDULER_COUNT; rival++)
        assert_true(best <= schedule_by(graph, rival).makespan);
    for (int processor = 0; processor < graph->processor_count; processor++)
        assert_true(best <= schedule_on(graph, processor).makespan);
    return best;
}

/* ---- Known answers ---- */

static double number_at(const json_t *list, int index)
{
    assert_true(json_is_number(json_array_get(list, (size_t)index)));
    return json_number_value(json_array_get(list, (size_t)index));
}

static json_t *values_of(const json_t *expected, const char *key)
{
    return json_object_get(json_object_get(expected, key), "values");
}

static void assert_values(const json_t *list, const double *values)
{
    for (int i = 0; i < (int)json_array_size(list); i++)
        assert_true(fabs(values[i] - number_at(list, i)) < 0.001);
}

static void check_ranks(const heft_ranking *rankings, const json_t *expected)
{
    const double *upward = rankings[HEFT_SCHEDULER_HEFT].priorities;
    const heft_ranking *cpop = &rankings[HEFT_SCHEDULER_CPOP];
    const heft_ranking *peft = &rankings[HEFT_SCHEDULER_PEFT];
    assert_values(values_of(expected, "upward_rank"), upward);
    assert_values(values_of(expected, "peft_rank"), peft->priorities);

    const json_t *downward = values_of(expected, "downward_rank");
    for (int i = 0; i < (int)json_array_size(downward); i++)
        assert_true(fabs(cpop->priorities[i] - upward[i] - number_at(downward, i)) < 0.001);
    const json_t *table = values_of(expected, "optimistic_cost_table");
    for (size_t i = 0; i < json_array_size(table); i++) {
        const json_t *row = json_array_get(table, i);
        assert_values(row, peft->wishes.outlook + i * json_array_size(row));
    }
    const json_t *path = json_object_get(json_object_get(expected, "cpop"), "critical_path");
    const json_t *pin =
        json_object_get(json_object_get(expected, "cpop"), "critical_path_processor");
    for (int i = 0; i < (int)json_array_size(path); i++)
        assert_int_equal(cpop->wishes.processors[(int)number_at(path, i) - 1] + 1,
                         json_integer_value(pin));
}

static void check_answer(const heft_cost_graph *graph, heft_scheduler scheduler, const int *order,
                         const json_t *answer)
{
    heft_schedule schedule = schedule_by(graph, scheduler);
    json_t *result = heft_schedule_to_json(graph, &schedule);
    assert_true(schedule.makespan == json_number_value(json_object_get(answer, "makespan")));
    const json_t *tasks = json_object_get(answer, "schedule");
    assert_true(!tasks || json_equal(tasks, json_object_get(result, "schedule")));
    json_decref(result);
    const json_t *known_order = json_object_get(answer, "order");
    for (int i = 0; i < (int)json_array_size(known_order); i++)
        assert_int_equal(order[i] + 1, number_at(known_order, i));
}

static void check_example(json_t *example)
{
    heft_cost_graph graph = graph_from(example);
    const json_t *expected = json_object_get(example, "expected");
    heft_problem problem;
    assert_ok(heft_problem_init(&problem, &graph, &arena, &error), &error);
    heft_ranking rankings[HEFT_SCHEDULER_COUNT];
    for (heft_scheduler each = HEFT_SCHEDULER_HEFT; each <= HEFT_SCHEDULER_CPOP; each++) {
        assert_true(heft_rank(&problem, each, &rankings[each]));
        const json_t *answer = json_object_get(expected, heft_scheduler_name(each));
        if (answer)
            check_answer(&graph, each, rankings[each].order, answer);
    }
    check_ranks(rankings, expected);

    const json_t *singles = json_object_get(expected, "single_processor_makespans");
    for (int i = 0; i < (int)json_array_size(singles); i++)
        assert_true(schedule_on(&graph, i).makespan == number_at(singles, i));
    const json_t *optimum = json_object_get(json_object_get(expected, "optimum"), "makespan");
    assert_true(compare_schedulers(&graph) == json_number_value(optimum));
    assert_true(least_makespan(&graph, INFINITY) == json_number_value(optimum));
}

static void known_answers_are_reproduced(void **state)
{
    (void)state;
    const char *folder = getenv("HEFT_TEST_DATA");
    if (!folder || !folder[0])
        skip();
    json_t *root =
        json_load_file(heft_arena_printf(&arena, "%s/schedule-examples.json", folder), 0, NULL);
    const json_t *examples = json_object_get(root, "examples");
    assert_true(json_array_size(examples) > 0);
    for (size_t i = 0; i < json_array_size(examples); i++)
        check_example(json_array_get(examples, i));
    json_decref(root);
}

/* ---- Random graphs ---- */

static void best_is_close_to_the_optimum(void **state)
{
    (void)state;
    const int count = 120;
    uint64_t seed = 1;
    double excess = 0;
    for (int i = 0; i < count; i++) {
        heft_cost_graph graph = random_textbook_graph(&seed, 10 - i % 5, 2 + i % 3, &arena);
        double best = compare_schedulers(&graph);
        /* From above `best`, so that the search must find its makespan or a smaller one. */
        double optimum = least_makespan(&graph, best + 0.5);
        assert_true(optimum <= best);
        excess += (best / optimum - 1) / count;
    }
    print_message("best is %.3f%% above the optimum, on average\n", 100 * excess);
    assert_true(excess < 0.02);
}

static void every_schedule_is_valid(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (int i = 0; i < 140; i++) {
        heft_cost_graph graph = random_real_graph(&seed, i % 28, 1 + i % 5, i % 2, &arena);
        graph.sequential = i % 3 == 0;
        compare_schedulers(&graph);
        heft_arena_reset(&arena);
    }
}

static void the_least_sum_on_two_processors_is_found_exactly(void **state)
{
    (void)state;
    uint64_t seed = 3;
    for (int i = 0; i < 300; i++) {
        heft_cost_graph graph = random_real_graph(&seed, 1 + i % 10, 2, false, &arena);
        graph.sequential = true;
        assert_true(fabs(compare_schedulers(&graph) - least_sum(&graph)) < 1e-9);
    }
}

static void the_sum_is_close_to_the_least_in_cramped_memories(void **state)
{
    (void)state;
    const int count = 60;
    uint64_t seed = 4;
    double excess = 0;
    for (int i = 0; i < count; i++) {
        heft_cost_graph graph = random_real_graph(&seed, 7, 2 + i % 3, true, &arena);
        graph.sequential = true;
        excess += (compare_schedulers(&graph) / least_sum(&graph) - 1) / count;
    }
    print_message("best is %.3f%% above the least sum, on average\n", 100 * excess);
    assert_true(excess < 0.02);
}

/* Which also shows that a graph gives the same schedule twice. */
static void a_written_graph_is_read_back_unchanged(void **state)
{
    (void)state;
    uint64_t seed = 5;
    for (int i = 0; i < 16; i++) {
        heft_cost_graph graph = i % 4 ? random_real_graph(&seed, 9, 3, true, &arena)
                                      : random_textbook_graph(&seed, 9, 3, &arena);
        graph.sequential = i % 3 == 0;
        json_t *written = heft_cost_graph_to_json(&graph);
        char *text = json_dumps(written, 0);
        assert_non_null(text);
        heft_cost_graph read;
        assert_ok(heft_cost_graph_parse(text, strlen(text), &no_settings, &arena, &read, &error),
                  &error);
        heft_schedule original = schedule_by(&graph, HEFT_SCHEDULER_BEST);
        heft_schedule again = schedule_by(&read, HEFT_SCHEDULER_BEST);
        json_t *all[] = {written, heft_cost_graph_to_json(&read),
                         heft_schedule_to_json(&graph, &original),
                         heft_schedule_to_json(&read, &again)};
        assert_true(json_equal(all[0], all[1]) && json_equal(all[2], all[3]));
        for (int j = 0; j < HEFT_COUNT(all); j++)
            json_decref(all[j]);
        free(text);
    }
}

/* ---- Given assignments, and graphs that no file can hold ---- */

typedef struct pair {
    heft_cost_memory memories[2];
    heft_cost_processor processors[2];
    double costs[2][2];
    heft_cost_task tasks[2];
    int reader;
    heft_cost_datum datum;
    heft_cost_graph graph;
} pair;

/* One task feeds another. The GPU has room for only the first, and alone can run it. */
static void make_pair(pair *parts)
{
    *parts = (pair){
        .memories = {{"host", HEFT_UNLIMITED_BYTES}, {"card", 10, {1, 100}, {2, 50}}},
        .processors = {{"cpu", 0, .wake_up = 7}, {"gpu", 1}},
        .costs = {{INFINITY, 3}, {5, 1}},
        .tasks = {{"conv", parts->costs[0], 8}, {"gemm", parts->costs[1], 8}},
        .reader = 1,
        .datum = {"y", 0, 0, HEFT_NO_MEMORY, &parts->reader, 1, 200},
        .graph = {parts->memories, parts->processors, parts->tasks, &parts->datum, 2, 2, 2, 1},
    };
}

static void an_assignment_is_timed_or_refused(void **state)
{
    (void)state;
    pair parts;
    make_pair(&parts);
    const heft_cost_graph *graph = &parts.graph;
    heft_schedule result;
    assert_ok(heft_schedule_assigned(graph, (int[]){1, 0}, &arena, &result, &error), &error);
    assert_valid_schedule(graph, &result);
    assert_true(result.makespan == 3 + (2 + 200.0 / 50) + 7 + 5);
    assert_true(schedule_on(graph, 1).makespan == result.makespan);

    assert_fails(heft_schedule_assigned(graph, (int[]){0, 0}, &arena, &result, &error), &error,
                 HEFT_UNSUPPORTED, "task 1 (conv) cannot run on processor 1 (cpu)");
    assert_fails(heft_schedule_assigned(graph, (int[]){1, 1}, &arena, &result, &error), &error,
                 HEFT_UNSUPPORTED, "16 resident bytes in memory 2 (card)");
    assert_fails(heft_schedule_assigned(graph, (int[]){1, 2}, &arena, &result, &error), &error,
                 HEFT_BAD_INPUT, "no processor 3");
    assert_fails(heft_schedule_single(graph, -1, &arena, &result, &error), &error, HEFT_BAD_INPUT,
                 "no processor 0");
}

static void assert_malformed(pair *parts, const char *text)
{
    heft_schedule result;
    assert_fails(heft_schedule_graph(&parts->graph, HEFT_SCHEDULER_BEST, &arena, &result, &error),
                 &error, HEFT_BAD_INPUT, text);
    make_pair(parts);
}

static void a_malformed_graph_is_refused(void **state)
{
    (void)state;
    pair parts;
    make_pair(&parts);
    parts.costs[1][0] = NAN;
    assert_malformed(&parts, "task 2 (gemm): its cost is nan");
    parts.reader = 2;
    assert_malformed(&parts, "datum 1 (y): there is no task 3");
    parts.processors[1].memory = 2;
    assert_malformed(&parts, "processor 2 (gpu): there is no memory 3");
    parts.memories[1].download.bandwidth = 0;
    assert_malformed(&parts, "memory 2 (card): its bandwidth is 0");
    parts.tasks[0].resident_bytes = INT64_MAX;
    assert_malformed(&parts, "too many");
    parts.graph.memory_count = 0;
    assert_malformed(&parts, "at least one memory");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_answers_are_reproduced),
        cmocka_unit_test(best_is_close_to_the_optimum),
        cmocka_unit_test(every_schedule_is_valid),
        cmocka_unit_test(the_least_sum_on_two_processors_is_found_exactly),
        cmocka_unit_test(the_sum_is_close_to_the_least_in_cramped_memories),
        cmocka_unit_test(a_written_graph_is_read_back_unchanged),
        cmocka_unit_test(an_assignment_is_timed_or_refused),
        cmocka_unit_test(a_malformed_graph_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, release_arena);
}
