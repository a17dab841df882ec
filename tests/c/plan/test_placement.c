/* Placement from measurements, of a made-up card whose speed and links are set here. Each test
 * tunes, and then runs the model afresh, as another process would. */
#include <string.h>

#include "base/phrase.h"
#include "schedule/cost_file.h"
#include "session/context.h"
#include "support/on_card.h"

enum {
    FAST = 1000,
    SLOW = 8000
};

static heft_error error;

static const char *text_of(const json_t *object, const char *field)
{
    return json_string_value(json_object_get(object, field));
}

/* As in "a > B < c": nodes on the card are in capitals, and copies are arrows. */
static const char *layout_of(const heft_context *context)
{
    heft_phrase text = {&test_arena};
    const json_t *steps = explained(context, "steps");
    for (size_t i = 0; i < json_array_size(steps); i++) {
        const json_t *step = json_array_get(steps, i);
        char letter = json_string_value(json_array_get(json_object_get(step, "nodes"), 0))[0];
        if (strcmp(text_of(step, "op"), "Copy") == 0)
            letter = strstr(text_of(step, "reason"), "is on cpu") ? '>' : '<';
        else if (strcmp(text_of(step, "device"), "card:0") == 0)
            letter = (char)(letter - 'a' + 'A');
        heft_phrase_add(&text, "%s%c", i ? " " : "", letter);
    }
    return heft_phrase_text(&text);
}

static heft_context *run_afresh(const char *formula, const char *options)
{
    heft_context *context = context_for(formula, options);
    run_and_check(context, formula);
    return context;
}

static void tune(const char *formula, const char *options)
{
    heft_context *context = context_for(formula, options);
    assert_ok(heft_tune(&context, 1, NULL, NULL, NULL, &error), &error);
}

/* The scheduler by itself must come to what timing whole plans confirms. Another option is enough
 * to hide their winner. */
static void assert_tuned_layout(const char *formula, const char *options, const char *expected)
{
    const char *usual = heft_arena_printf(&test_arena, "threads=1 %s", options);
    tune(formula, heft_arena_printf(&test_arena, "tune=all tune_budget=3 %s", usual));
    assert_string_equal(layout_of(run_afresh(formula, usual)), expected);
    const char *unconfirmed = heft_arena_printf(&test_arena, "prefer=desk,card %s", usual);
    assert_string_equal(layout_of(run_afresh(formula, unconfirmed)), expected);
}

static void set_times(card_work work, int host_us, int card_us)
{
    card.host_us[work] = host_us;
    card.card_us[work] = card_us;
}

static const char line[] = "a=Sin(x) b=Cos(a) y=Tanh(b)";

static void favour_the_card_for_cos(void)
{
    set_times(SIN, FAST, SLOW);
    set_times(COS, SLOW, FAST);
    set_times(TANH, FAST, SLOW);
}

static void a_line_spreads_out_under_cheap_copies(void **state)
{
    (void)state;
    favour_the_card_for_cos();
    assert_tuned_layout(line, "", "a > B < y");
}

static void a_line_stays_together_under_dear_copies(void **state)
{
    (void)state;
    favour_the_card_for_cos();
    card.card_us[COPY] = SLOW;
    assert_tuned_layout(line, "", "a b y");
}

static void a_line_moves_as_a_whole_when_no_part_would_alone(void **state)
{
    (void)state;
    set_times(SIN, SLOW, FAST);
    card.card_us[COPY] = SLOW * 3 / 4;
    assert_tuned_layout("a=Sin(x) b=Sin(a) c=Sin(b) y=Sin(c)", "", "> A B C Y <");
}

static const char diamond[] = "a=Sin(x) b=Cos(a) c=Tanh(a) y=Add(b,c)";

static void slow_the_card_to(int tanh_us)
{
    set_times(SIN, 0, SLOW);
    set_times(ADD, 0, SLOW);
    set_times(COS, SLOW, 3 * SLOW);
    set_times(TANH, SLOW, tanh_us);
}

static void a_diamond_splits_when_that_is_faster(void **state)
{
    (void)state;
    slow_the_card_to(SLOW + FAST);
    assert_tuned_layout(diamond, "", "a b > C < y");
    assert_string_equal(json_string_value(explained(run_afresh(diamond, "threads=1"), "executor")),
                        "parallel");
}

static void a_diamond_stays_whole_if_the_card_is_too_slow(void **state)
{
    (void)state;
    slow_the_card_to(3 * SLOW);
    assert_tuned_layout(diamond, "", "a b c y");
}

static void a_diamond_stays_whole_under_a_sequential_executor(void **state)
{
    (void)state;
    slow_the_card_to(SLOW * 3 / 2);
    assert_tuned_layout(diamond, "executor=dataflow", "a b c y");
}

static void an_unsupported_operator_causes_no_round_trip(void **state)
{
    (void)state;
    const char *formula = "a=Sin(x) b=Cos(a) y=Sin(b)";
    set_times(SIN, 4 * FAST, FAST);
    set_times(COS, FAST, UNSUPPORTED);
    card.card_us[COPY] = 4 * FAST;
    assert_tuned_layout(formula, "", "a b y");
    assert_string_equal(layout_of(run_afresh(formula, "devices=card,cpu scheduler=first")),
                        "> A < b > Y <");
    card.card_us[COPY] = 0;
    assert_tuned_layout(formula, "", "> A < b > Y <");
}

static void rules_constrain_the_choice(void **state)
{
    (void)state;
    favour_the_card_for_cos();
    tune(line, "threads=1 tune_budget=3");
    assert_string_equal(layout_of(run_afresh(line, "threads=1 place=node:a=card")), "> A B < y");
    assert_string_equal(layout_of(run_afresh(line, "threads=1 place=op:Cos=cpu")), "a b y");
    assert_string_equal(layout_of(run_afresh(line, "threads=1 place=card,cpu")), "a > B < y");
    assert_string_equal(layout_of(run_afresh(line, "threads=1 devices=card")), "> A B Y <");
    assert_string_equal(layout_of(run_afresh(line, "threads=1 force=node:y=card")), "a > B Y <");
}

static void the_finals_overrule_the_prediction(void **state)
{
    (void)state;
    favour_the_card_for_cos();
    tune(line, "threads=1 tune_budget=3");
    /* Its steps and links are now known, and another rule needs only whole plans to be timed again.
     */
    card.card_us[COS] = 2 * SLOW;
    const char *options = "threads=1 tune_budget=3 prefer=desk,card";
    assert_string_equal(layout_of(run_afresh(line, options)), "a > B < y");
    tune(line, options);
    assert_string_equal(layout_of(run_afresh(line, options)), "a b y");
}

static void copies_are_predicted_from_measurements(void **state)
{
    (void)state;
    card.card_us[COPY] = SLOW;
    const json_t *copy =
        json_array_get(explained(run_afresh("y=Sin(x)", "devices=card"), "steps"), 0);
    assert_string_equal(text_of(copy, "source"), "estimated");
    tune("y=Sin(x)", "devices=card");
    copy = json_array_get(explained(run_afresh("y=Sin(x)", "devices=card"), "steps"), 0);
    assert_string_equal(text_of(copy, "source"), "cached");
    assert_true(json_number_value(json_object_get(copy, "us")) >= SLOW);
}

static void a_tuned_plan_is_predicted_from_its_own_profile(void **state)
{
    (void)state;
    tune(line, "devices=cpu threads=1");
    /* The steps keep their stored times, and only timing whole plans shows that one has slowed. */
    card.host_us[COS] = SLOW;
    const char *options = "devices=cpu threads=1 prefer=desk";
    assert_true(json_number_value(explained(run_afresh(line, options), "predicted_us")) < SLOW);
    tune(line, options);
    heft_context *context = run_afresh(line, options);
    const json_t *cosine = json_array_get(explained(context, "steps"), 1);
    assert_true(json_number_value(explained(context, "predicted_us")) >= SLOW);
    assert_true(json_number_value(json_object_get(cosine, "us")) < FAST);
    assert_true(json_number_value(json_object_get(cosine, "in_plan_us")) > FAST);
}

static void branches_take_half_the_cores_where_that_is_faster(void **state)
{
    (void)state;
    const char *formula = "a=Sin(x) b=Cos(a) c=Cos(a) y=Add(b,c)";
    card.host_us[COS] = SLOW;
    card.us_for_each_thread = SLOW / 2;
    tune(formula, "devices=cpu tune_budget=4");
    const heft_plan *plan = run_afresh(formula, "devices=cpu")->frame->stages[0].binding.plan;
    assert_int_equal(plan->execution.executor, HEFT_EXECUTOR_PARALLEL);
    const int threads[] = {2, 1, 1, 2};
    for (int i = 0; i < plan->step_count; i++)
        assert_int_equal(plan->steps[i].share.threads, threads[i]);
}

static void the_cost_graph_has_every_target_and_value(void **state)
{
    (void)state;
    card.card_us[TANH] = UNSUPPORTED;
    card_device.limits.memory_bytes = 10000;
    heft_context *context = run_afresh(diamond, "");
    json_t *costs;
    heft_cost_graph graph;
    assert_ok(heft_context_costs(context, &costs, &error), &error);
    assert_ok(heft_cost_graph_from_json(costs, heft_model_settings(context->model), &test_arena,
                                        &graph, &error),
              &error);
    json_decref(costs);

    assert_int_equal(graph.processor_count, 4);
    assert_string_equal(graph.processors[1].name, "card:0");
    assert_int_equal(graph.processors[0].resources,
                     graph.processors[2].resources | graph.processors[3].resources);
    assert_int_equal(graph.memories[1].capacity, 10000 - sizeof(float) * 3 * LENGTH);
    assert_string_equal(graph.tasks[2].name, "Tanh c");
    assert_true(graph.tasks[2].costs[1] > 1e100); /* unsupported */
    assert_true(graph.tasks[0].costs[2] > 1e100); /* nothing could run beside it */
    assert_true(graph.tasks[1].costs[2] == card.estimate_us);
    assert_int_equal(graph.datum_count, 5);
    assert_int_equal(graph.data[1].reader_count, 2);
    assert_int_equal(graph.data[4].destination, HEFT_HOST_MEMORY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CARD_TEST(a_line_spreads_out_under_cheap_copies),
        CARD_TEST(a_line_stays_together_under_dear_copies),
        CARD_TEST(a_line_moves_as_a_whole_when_no_part_would_alone),
        CARD_TEST(a_diamond_splits_when_that_is_faster),
        CARD_TEST(a_diamond_stays_whole_if_the_card_is_too_slow),
        CARD_TEST(a_diamond_stays_whole_under_a_sequential_executor),
        CARD_TEST(an_unsupported_operator_causes_no_round_trip),
        CARD_TEST(rules_constrain_the_choice),
        CARD_TEST(the_finals_overrule_the_prediction),
        CARD_TEST(copies_are_predicted_from_measurements),
        CARD_TEST(a_tuned_plan_is_predicted_from_its_own_profile),
        CARD_TEST(branches_take_half_the_cores_where_that_is_faster),
        CARD_TEST(the_cost_graph_has_every_target_and_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
