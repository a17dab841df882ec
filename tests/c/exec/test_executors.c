/* The executors, on the host and a made-up card. Steps that must overlap wait for each other, so
 * nothing is timed. */
#include <pthread.h>
#include <string.h>

#include "base/phrase.h"
#include "base/system/numa.h"
#include "session/context.h"
#include "support/formula.h"
#include "support/on_card.h"

static const char diamond[] = "a=Sin(x) b=Cos(a) c=Cos(a) y=Add(b,c)";
static const char two_roots[] = "a=Cos(x) b=Cos(x) y=Add(a,b)";

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static heft_phrase started;
static pthread_t threads[16];
static int step_count;

static void log_step(const char *node)
{
    pthread_mutex_lock(&log_lock);
    heft_phrase_add(&started, "%s", node);
    threads[step_count++] = pthread_self();
    pthread_mutex_unlock(&log_lock);
}

/* The names of the nodes, in the order in which they start. */
static const char *order_under(const char *formula, const char *options)
{
    heft_context *context = context_for(formula, options);
    started = (heft_phrase){&test_arena};
    step_count = 0;
    card.on_step = log_step;
    run_and_check(context, formula);
    return heft_phrase_text(&started);
}

static const heft_plan *plan_of(const heft_context *context)
{
    return context->frame->stages[0].binding.plan;
}

/* As in "ab c<ab": each chain's nodes, and the last nodes of its parents. */
static const char *chains_of(const char *formula)
{
    heft_context *context = context_for(formula, "devices=cpu executor=parallel");
    run_and_check(context, formula);
    const heft_plan *plan = plan_of(context);
    heft_phrase text = {&test_arena};
    for (int i = 0; i < plan->chain_count; i++) {
        const heft_chain *chain = &plan->chains[i];
        heft_phrase_add(&text, "%s", i ? " " : "");
        for (int k = 0; k < chain->steps.count; k++)
            heft_phrase_add(&text, "%s", plan->steps[chain->steps.items[k]].node->name);
        for (int k = 0; k < chain->parents.count; k++) {
            const heft_numbers *steps = &plan->chains[chain->parents.items[k]].steps;
            heft_phrase_add(&text, "<%s", plan->steps[steps->items[steps->count - 1]].node->name);
        }
    }
    return heft_phrase_text(&text);
}

static void straight_runs_are_merged(void **state)
{
    (void)state;
    assert_string_equal(chains_of("a=Sin(x) b=Cos(a) y=Sin(b)"), "aby");
    assert_string_equal(chains_of("a=Sin(x) b=Cos(a) c=Cos(a) d=Sin(c) y=Add(b,d)"),
                        "a cd<a b<a y<d<b");
}

static void a_dependency_that_others_imply_is_dropped(void **state)
{
    (void)state;
    assert_string_equal(chains_of("a=Sin(x) b=Cos(a) c=Add(a,b) d=Sin(c) y=Add(a,d)"), "abcdy");
}

static const char uneven[] = "a=Sin(x) b=Cos(x) c=Cos(b) d=Cos(c) y=Add(a,d)";

static void linear_keeps_the_files_order_on_the_caller(void **state)
{
    (void)state;
    assert_string_equal(order_under(uneven, "devices=cpu executor=linear"), "abcdy");
    for (int i = 0; i < step_count; i++)
        assert_true(pthread_equal(threads[i], pthread_self()));
}

static void dataflow_takes_the_most_critical_chain_first(void **state)
{
    (void)state;
    card.jitter_us = 500;
    assert_string_equal(order_under(uneven, "devices=cpu executor=dataflow"), "bcday");
    assert_int_equal(tally.most_at_once, 1);
}

static void one_chain_overrides_the_preset(void **state)
{
    (void)state;
    assert_string_equal(order_under(uneven, "devices=cpu executor=parallel one_chain=on"), "abcdy");
}

static void inline_children_goes_depth_first(void **state)
{
    (void)state;
    const char *forks = "a=Sin(x) b=Sin(x) c=Cos(a) d=Cos(a) e=Add(c,d) f=Cos(b) g=Cos(b) "
                        "h=Add(f,g) y=Add(e,h)";
    assert_string_equal(order_under(forks, "devices=cpu executor=dataflow"), "abcdfgehy");
    assert_string_equal(order_under(forks, "devices=cpu executor=dataflow inline_children=on"),
                        "acbfdeghy");
}

static void assert_they_meet(const char *formula, const char *options)
{
    heft_context *context = context_for(formula, options);
    reset_tally();
    card.meeting_size = 2;
    run_and_check(context, formula);
    assert_false(tally.stood_up);
    assert_true(tally.most_at_once >= 2);
}

static void parallel_runs_branches_at_once(void **state)
{
    (void)state;
    card.meets[COS] = true;
    assert_they_meet(diamond, "devices=cpu executor=parallel");
    assert_they_meet(diamond, "devices=cpu executor=parallel private_workers=on spin_us=0");
    assert_they_meet(two_roots, "devices=cpu executor=parallel");
}

static void branches_keep_within_the_threads(void **state)
{
    (void)state;
    const char *wide = "a=Sin(x) b=Sin(x) c=Sin(x) d=Sin(x) e=Add(a,b) f=Add(c,d) y=Add(e,f)";
    card.sleeps = true;
    card.host_us[SIN] = 2000;
    run_and_check(context_for(wide, "devices=cpu executor=parallel"), wide);
    assert_in_range(tally.most_at_once, 1, 2);
    reset_tally();
    run_and_check(context_for(wide, "devices=cpu executor=parallel tasks_at_once=1"), wide);
    assert_int_equal(tally.most_at_once, 1);
}

static void roots_may_be_left_to_workers(void **state)
{
    (void)state;
    const char *line = "a=Sin(x) y=Cos(a)";
    order_under(line, "devices=cpu executor=parallel roots_on_caller=on");
    assert_true(pthread_equal(threads[0], pthread_self()));
    order_under(line, "devices=cpu executor=parallel roots_on_caller=off");
    assert_false(pthread_equal(threads[0], pthread_self()));
}

static void private_workers_are_not_the_shared_ones(void **state)
{
    (void)state;
    order_under("y=Sin(x)", "devices=cpu executor=parallel roots_on_caller=off");
    pthread_t shared = threads[0];
    order_under("y=Sin(x)", "devices=cpu executor=parallel roots_on_caller=off");
    assert_true(pthread_equal(threads[0], shared));
    order_under("y=Sin(x)", "devices=cpu executor=parallel roots_on_caller=off private_workers=on");
    assert_false(pthread_equal(threads[0], shared));
}

static void the_host_and_a_device_work_at_once(void **state)
{
    (void)state;
    card.meets[COS] = true;
    assert_they_meet(diamond, "executor=parallel place=node:b=card;cpu");
    assert_they_meet(diamond, "executor=parallel place=node:b=card;cpu workers_per_device=off");
    assert_true(tally.callbacks > 0);
}

static void a_devices_branches_take_separate_streams(void **state)
{
    (void)state;
    card.meets[COS] = true;
    assert_they_meet(diamond, "executor=parallel place=card");
    assert_true(tally.follows > 0);
    assert_int_equal(tally.callbacks, 0);
}

static void a_copy_overlaps_a_devices_step(void **state)
{
    (void)state;
    const char *formula = "a=Sin(x) b=Cos(a) c=Tanh(a) y=Add(b,c)";
    heft_context *context = context_for(formula, "executor=parallel place=node:[ab]=card;cpu");
    run_and_check(context, formula);
    /* The upload of x is the first to arrive. Cos then needs the download of a to come. */
    reset_tally();
    card.meets[COS] = true;
    card.counts_as_arrival[COPY] = true;
    card.meeting_size = 3;
    run_and_check(context, formula);
    assert_false(tally.stood_up);
}

/* Those of a run after the first. */
static void count_calls(const char *formula, const char *options)
{
    heft_error error;
    heft_context *context = context_for(formula, options);
    reset_tally();
    run_and_check(context, formula);
    int queues = tally.queues_opened;
    reset_tally();
    assert_ok(heft_context_run(context, &error), &error);
    tally.queues_opened = queues;
}

static void the_host_waits_for_a_device_only_at_the_end(void **state)
{
    (void)state;
    count_calls(diamond, "executor=parallel place=card streams=1");
    assert_int_equal(tally.finishes, 1);
    assert_int_equal(tally.follows + tally.callbacks, 0);
    count_calls(diamond, "executor=parallel place=card streams=1 finish_chains=on");
    assert_int_equal(tally.finishes, 1 + 4);
}

static void streams_sets_how_many_are_opened(void **state)
{
    (void)state;
    count_calls(diamond, "executor=parallel place=card streams=5");
    assert_int_equal(tally.queues_opened, 5);
    count_calls(diamond, "executor=linear place=card");
    assert_int_equal(tally.queues_opened, 1);
}

static bool share_memory(const heft_plan *plan, const char *first, const char *second)
{
    int heads[2] = {-1, -2};
    for (int i = 0; i < plan->block_count; i++) {
        const char *name = plan->operands[plan->blocks[i].operand].value->name;
        if (strcmp(name, first) == 0 || strcmp(name, second) == 0)
            heads[strcmp(name, first) != 0] = plan->blocks[i].group_head;
    }
    return heads[0] == heads[1];
}

static void memory_is_reused_only_where_every_order_allows(void **state)
{
    (void)state;
    const char *towers = "a=Sin(x) b=Sin(a) c=Sin(b) d=Cos(x) e=Cos(d) f=Cos(e) y=Add(c,f)";
    heft_context *context = context_for(towers, "devices=cpu executor=parallel");
    run_and_check(context, towers);
    assert_true(share_memory(plan_of(context), "a", "c"));
    assert_true(share_memory(plan_of(context), "d", "f"));
    assert_false(share_memory(plan_of(context), "a", "d"));
    assert_false(share_memory(plan_of(context), "b", "e"));
}

static const char *executor_for(const char *formula, const char *options)
{
    heft_context *context = context_for(formula, options);
    run_and_check(context, formula);
    return json_string_value(explained(context, "executor"));
}

static void auto_goes_by_predicted_time(void **state)
{
    (void)state;
    card.estimate_us = 5;
    heft_phrase towers = {&test_arena};
    for (int i = 0; i < 16; i++)
        heft_phrase_add(&towers, "a%d=Sin(%s%.0d) b%d=Cos(%s%.0d) ", i + 1, i ? "a" : "x", i, i + 1,
                        i ? "b" : "x", i);
    heft_phrase_add(&towers, "y=Add(a16,b16)");
    assert_string_equal(executor_for(towers.text, "devices=cpu"), "parallel");
    assert_string_equal(executor_for(towers.text, "devices=cpu threads=1"), "linear");
    assert_string_equal(executor_for("a=Sin(x) y=Cos(a)", "devices=cpu"), "linear");
    assert_string_equal(executor_for(two_roots, "devices=cpu"), "linear");
}

static void auto_goes_by_measured_time_after_tuning(void **state)
{
    (void)state;
    heft_error error;
    card.host_us[COS] = 3000; /* they do not compete for cores, which predictions cannot know */
    assert_string_equal(executor_for(two_roots, "devices=cpu"), "linear");
    heft_context *context = context_for(two_roots, "devices=cpu tune_budget=20");
    assert_ok(heft_tune(&context, 1, NULL, NULL, NULL, &error), &error);
    assert_string_equal(executor_for(two_roots, "devices=cpu"), "parallel");
}

static void a_failure_names_its_node_and_stops_new_work(void **state)
{
    (void)state;
    static const char *const executors[] = {"linear", "dataflow", "parallel"};
    const char *formula = "a=Sin(x) b=Cos(a) c=Cos(b) d=Sin(b) y=Add(c,d)";
    for (int i = 0; i < HEFT_COUNT(executors); i++) {
        heft_error error;
        const char *options =
            heft_arena_printf(&test_arena, "devices=cpu executor=%s", executors[i]);
        heft_context *context = context_for(formula, options);
        reset_tally();
        card.steps_until_failure = 2;
        assert_fails(heft_context_run(context, &error), &error, HEFT_BAD_INPUT, "'b'");
        assert_int_equal(tally.steps, 2);
        run_and_check(context, formula);
    }
}

static void a_failure_drains_the_device(void **state)
{
    (void)state;
    heft_error error;
    const char *formula = "a=Cos(x) b=Sin(x) c=Sin(b) y=Add(a,c)";
    heft_context *context = context_for(formula, "executor=parallel place=op:Sin=card;cpu");
    card.sleeps = true;
    card.card_us[SIN] = 20000;
    card.card_us[COPY] = 2000;
    card.steps_until_failure = 1;
    assert_int_not_equal(heft_context_run(context, &error), HEFT_OK);
    assert_int_equal(tally.queued, 0);
    run_and_check(context, formula);
}

static void a_devices_failure_is_reported_with_a_node(void **state)
{
    (void)state;
    heft_error error;
    const char *formula = "a=Sin(x) y=Cos(a)";
    heft_context *context = context_for(formula, "executor=parallel place=op:Sin=card;cpu");
    card.steps_until_failure = 1;
    assert_fails(heft_context_run(context, &error), &error, HEFT_DEVICE_ERROR, "card:0 failed");
    assert_non_null(strstr(error.message, "node '"));
    assert_int_equal(tally.steps, 1);
    run_and_check(context, formula);
}

static void workers_are_grouped_by_numa_node(void **state)
{
    (void)state;
    hwloc_topology_t topology;
    assert_int_equal(hwloc_topology_init(&topology), 0);
    assert_int_equal(hwloc_topology_set_synthetic(topology, "pack:3 numa:1 core:4 pu:1"), 0);
    assert_int_equal(hwloc_topology_load(topology), 0);
    cpu_set_t allowed;
    CPU_ZERO(&allowed);
    for (int processor = 0; processor < 12; processor++)
        if (processor < 3 || processor > 9)
            CPU_SET(processor, &allowed);

    heft_numa numa;
    heft_numa_read(&numa, topology, &allowed);
    hwloc_topology_destroy(topology);
    assert_int_equal(numa.node_count, 2);
    assert_int_equal(heft_numa_worker_count(&numa), 5);
    assert_int_equal(heft_numa_first_worker(&numa, 2), 0);
    assert_int_equal(heft_numa_first_worker(&numa, 11), 3);
    assert_true(CPU_ISSET(10, heft_numa_processors(&numa, 4)));
    assert_false(CPU_ISSET(0, heft_numa_processors(&numa, 3)));
    assert_null(heft_numa_processors(&numa, 5));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CARD_TEST(straight_runs_are_merged),
        CARD_TEST(a_dependency_that_others_imply_is_dropped),
        CARD_TEST(linear_keeps_the_files_order_on_the_caller),
        CARD_TEST(dataflow_takes_the_most_critical_chain_first),
        CARD_TEST(one_chain_overrides_the_preset),
        CARD_TEST(inline_children_goes_depth_first),
        CARD_TEST(parallel_runs_branches_at_once),
        CARD_TEST(branches_keep_within_the_threads),
        CARD_TEST(roots_may_be_left_to_workers),
        CARD_TEST(private_workers_are_not_the_shared_ones),
        CARD_TEST(the_host_and_a_device_work_at_once),
        CARD_TEST(a_devices_branches_take_separate_streams),
        CARD_TEST(a_copy_overlaps_a_devices_step),
        CARD_TEST(the_host_waits_for_a_device_only_at_the_end),
        CARD_TEST(streams_sets_how_many_are_opened),
        CARD_TEST(memory_is_reused_only_where_every_order_allows),
        CARD_TEST(auto_goes_by_predicted_time),
        CARD_TEST(auto_goes_by_measured_time_after_tuning),
        CARD_TEST(a_failure_names_its_node_and_stops_new_work),
        CARD_TEST(a_failure_drains_the_device),
        CARD_TEST(a_devices_failure_is_reported_with_a_node),
        cmocka_unit_test(workers_are_grouped_by_numa_node),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
