/* devices=auto, on a machine with the made-up card. Each model that is opened stands for a new
 * process, which shares only the store with the others. */
#include <string.h>

#include "session/context.h"
#include "support/on_card.h"

enum {
    FAST = 1000,
    SLOW = 8000
};

static const char line[] = "a=Sin(x) b=Sin(a) y=Sin(b)";
static heft_error error;

static int set_up(void **state)
{
    set_up_card(state);
    card.has_device_node = true;
    card.host_us[SIN] = card.host_us[COS] = SLOW;
    card.card_us[SIN] = card.card_us[COS] = FAST;
    return 0;
}

static heft_context *open_auto(const char *formula, const char *options)
{
    return context_for(formula, heft_arena_printf(&test_arena, "devices=auto %s", options));
}

/* Gives the report. */
static const char *tune(heft_context *context)
{
    const char *report;
    assert_ok(heft_tune(&context, 1, NULL, NULL, &report, &error), &error);
    return report;
}

static bool runs_on_card(heft_context *context, const char *formula)
{
    reset_tally();
    run_and_check(context, formula);
    return tally.steps_on_card > 0;
}

static void assert_loads_nothing(const char *formula, const char *options)
{
    reset_tally();
    run_and_check(open_auto(formula, options), formula);
    assert_int_equal(tally.listings + tally.queues_opened, 0);
}

static void assert_has(const char *text, const char *part)
{
    if (!text || !strstr(text, part))
        fail_msg("'%s' is not in '%s'", part, text ? text : "");
}

static const char *note_of(const heft_context *context)
{
    return json_string_value(explained(context, "gpu"));
}

static void assert_one_warning(const char *part)
{
    assert_has(card_warnings.text, part);
    assert_string_equal(strchr(card_warnings.text, '\n'), "\n");
    card_warnings = (heft_phrase){&test_arena};
}

static void an_untuned_model_stays_on_the_cpu_and_says_how_to_try(void **state)
{
    (void)state;
    assert_loads_nothing(line, "");
    assert_loads_nothing(line, "tune=off");
    heft_context *context = open_auto(line, "");
    assert_false(runs_on_card(context, line));
    assert_has(note_of(context), "has not been tried on this model at these sizes. `heft tune`");
    assert_null(card_warnings.text);
}

static void nothing_is_said_without_a_gpu_or_under_named_devices(void **state)
{
    (void)state;
    heft_context *named = context_for(line, "devices=card");
    assert_true(runs_on_card(named, line));
    assert_null(note_of(named));
    assert_true(runs_on_card(open_auto(line, "place=node:b=card"), line));

    card.has_device_node = false;
    heft_context *context = open_auto(line, "");
    assert_null(strstr(tune(context), "gpu"));
    assert_false(runs_on_card(context, line));
    assert_null(note_of(context));
}

static void a_gpu_that_is_right_and_faster_is_used_and_remembered(void **state)
{
    (void)state;
    heft_context *context = open_auto(line, "");
    assert_false(runs_on_card(context, line));
    assert_has(tune(context), "\"gpu\":[\"used: its answer agreed");
    assert_true(runs_on_card(context, line));

    context = open_auto(line, "strict=on");
    assert_true(runs_on_card(context, line));
    assert_has(note_of(context), "took 3002 us against 24000 us");
    assert_null(card_warnings.text);
}

static void run_at_length(heft_context *context, int64_t length)
{
    static float zeros[16 * LENGTH];
    heft_tensor x = {zeros, .type = HEFT_FLOAT32, .rank = 1, .shape = &length};
    assert_ok(heft_context_set_input(context, "x", &x, &error), &error);
    reset_tally();
    assert_ok(heft_context_run(context, &error), &error);
}

static void a_verdict_is_for_the_sizes_that_were_tried(void **state)
{
    (void)state;
    tune(open_auto(line, ""));
    heft_context *context = open_auto(line, "");
    run_at_length(context, LENGTH - 1);
    assert_int_equal(tally.listings, 0);
    for (int round = 0; round < 2; round++) {
        run_at_length(context, LENGTH + 1);
        assert_int_equal(tally.steps_on_card, 3);
        run_at_length(context, INT64_C(4) * LENGTH);
        assert_int_equal(tally.steps_on_card, 0);
    }
}

static void a_verdict_is_for_one_model_options_and_hardware(void **state)
{
    (void)state;
    tune(open_auto(line, ""));
    assert_loads_nothing("a=Sin(x) b=Cos(a) y=Sin(b)", ""); /* a file of the same size */
    assert_loads_nothing(line, "threads=1");
    assert_loads_nothing(line, "executor=linear");
    card.hardware = "another card";
    assert_false(runs_on_card(open_auto(line, ""), line));
}

static void measurements_under_named_devices_are_no_verdict(void **state)
{
    (void)state;
    tune(context_for(line, "devices=card,cpu"));
    assert_loads_nothing(line, "");
}

static void a_slower_gpu_is_not_loaded_again(void **state)
{
    (void)state;
    card.card_us[COPY] = 2 * SLOW;
    assert_has(tune(open_auto(line, "")), "not used: tuning found no step that gains");
    assert_loads_nothing(line, "");
    assert_loads_nothing(line, "tune=missing");
    assert_null(card_warnings.text);
}

static void the_whole_model_must_be_faster(void **state)
{
    (void)state;
    /* This scheduler puts every step on the card, whatever it costs. */
    card.card_us[SIN] = SLOW - SLOW / 50;
    heft_context *context = open_auto(line, "scheduler=first");
    assert_has(tune(context), "not used: its answer agreed");
    assert_false(runs_on_card(context, line));
}

static void tuning_again_changes_the_verdict(void **state)
{
    (void)state;
    heft_context *context = open_auto(line, "");
    tune(context);
    card.card_us[SIN] = 2 * SLOW;
    tune(context);
    assert_false(runs_on_card(context, line));
    assert_loads_nothing(line, "");
}

static void tuning_within_a_run_tries_the_gpu(void **state)
{
    (void)state;
    heft_context *context = open_auto(line, "tune=missing");
    run_and_check(context, line);
    assert_true(runs_on_card(context, line));
}

static void a_gpu_whose_answer_is_wrong_is_not_used(void **state)
{
    (void)state;
    /* Its kernels were right when they were measured, so only the whole model shows this. */
    tune(open_auto(line, ""));
    card.fault = CARD_MISCOMPUTES;
    assert_has(tune(open_auto(line, "")), "not used: its answer differed from the CPU's");
    assert_one_warning("its answer differed");
    assert_loads_nothing(line, "");
}

static void any_fault_in_tuning_leaves_the_model_tuned_for_the_cpu(void **state)
{
    for (card_fault fault = CARD_IS_SOUND + 1; fault < CARD_FAULTS; fault++) {
        card.fault = fault;
        heft_context *context = open_auto(line, "");
        tune(context);
        assert_has(card_warnings.text, fault == CARD_FAILS_TO_START ? "not using card" : "GPU");
        assert_false(runs_on_card(context, line));
        assert_loads_nothing(line, "strict=on");
        tear_down_card(state);
        set_up(state);
    }
}

static void any_fault_in_a_run_gives_way_to_the_cpu(void **state)
{
    static const char diamond[] = "a=Sin(x) b=Cos(a) c=Sin(a) y=Add(b,c)";
    static const char *const executors[] = {"executor=linear", "executor=parallel"};
    for (int i = 0; i < HEFT_COUNT(executors); i++) {
        tune(open_auto(diamond, executors[i]));
        for (card_fault fault = CARD_FAILS_TO_START; fault < CARD_MISCOMPUTES; fault++) {
            close_formulas();
            heft_context *context = open_auto(diamond, executors[i]);
            card.fault = fault;
            run_and_check(context, diamond);
            card.fault = CARD_IS_SOUND;
            assert_false(runs_on_card(context, diamond));
            assert_has(note_of(context), "not used");
            assert_one_warning("card:0 failed");
        }
        tear_down_card(state);
        set_up(state);
    }
}

static void a_failure_takes_every_context_off_the_gpu(void **state)
{
    (void)state;
    heft_context *context = open_auto(line, "");
    tune(context);
    heft_context *other = create_context(context->model);
    assert_true(runs_on_card(other, line));
    card.steps_until_failure = 2;
    run_and_check(context, line);
    assert_one_warning("runs on the CPU from now on");
    assert_false(runs_on_card(other, line));
    heft_context_destroy(other);
    assert_true(runs_on_card(open_auto(line, ""), line));
}

static void a_run_that_is_repeated_still_has_its_inputs(void **state)
{
    (void)state;
    heft_context *context = open_auto(line, "");
    tune(context);
    run_and_check(context, line);
    heft_tensor y;
    assert_ok(heft_context_output(context, "y", &y, &error), &error);
    assert_ok(heft_context_set_input(context, "x", &y, &error), &error);
    card.steps_until_failure = 3;
    run_and_check(context, "a=Sin(x) b=Sin(a) c=Sin(b) d=Sin(c) e=Sin(d) y=Sin(e)");
    assert_one_warning("card:0 failed");
}

static void fail_every_step(const char *node)
{
    (void)node;
    card.steps_until_failure = 1;
}

static void a_failure_that_the_cpu_shares_is_not_the_gpus(void **state)
{
    (void)state;
    heft_context *context = open_auto(line, "");
    tune(context);
    card.on_step = fail_every_step;
    assert_fails(heft_context_run(context, &error), &error, HEFT_BAD_INPUT, "a planted failure");
    card.on_step = NULL;
    assert_true(runs_on_card(context, line));
    assert_null(card_warnings.text);
}

static void a_named_gpu_and_strict_do_not_give_way(void **state)
{
    (void)state;
    tune(open_auto(line, ""));
    heft_context *const contexts[] = {open_auto(line, "strict=on"),
                                      context_for(line, "devices=card,cpu")};
    card.fault = CARD_FAILS_TO_LAUNCH;
    for (int i = 0; i < HEFT_COUNT(contexts); i++)
        assert_fails(heft_context_run(contexts[i], &error), &error, HEFT_DEVICE_ERROR, "card:0");
}

static void a_plan_file_is_made_for_the_cpu(void **state)
{
    (void)state;
    tune(open_auto(line, ""));
    heft_context *context = open_auto(line, "");
    heft_compiler *compiler;
    assert_ok(heft_compiler_create(context->model, &compiler, &error), &error);
    assert_false(runs_on_card(context, line));
    heft_compiler_destroy(compiler);
    assert_null(card_warnings.text);
}

#define AUTO_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down_card)

int main(void)
{
    const struct CMUnitTest tests[] = {
        AUTO_TEST(an_untuned_model_stays_on_the_cpu_and_says_how_to_try),
        AUTO_TEST(nothing_is_said_without_a_gpu_or_under_named_devices),
        AUTO_TEST(a_gpu_that_is_right_and_faster_is_used_and_remembered),
        AUTO_TEST(a_verdict_is_for_the_sizes_that_were_tried),
        AUTO_TEST(a_verdict_is_for_one_model_options_and_hardware),
        AUTO_TEST(measurements_under_named_devices_are_no_verdict),
        AUTO_TEST(a_slower_gpu_is_not_loaded_again),
        AUTO_TEST(the_whole_model_must_be_faster),
        AUTO_TEST(tuning_again_changes_the_verdict),
        AUTO_TEST(tuning_within_a_run_tries_the_gpu),
        AUTO_TEST(a_gpu_whose_answer_is_wrong_is_not_used),
        AUTO_TEST(any_fault_in_tuning_leaves_the_model_tuned_for_the_cpu),
        AUTO_TEST(any_fault_in_a_run_gives_way_to_the_cpu),
        AUTO_TEST(a_failure_takes_every_context_off_the_gpu),
        AUTO_TEST(a_run_that_is_repeated_still_has_its_inputs),
        AUTO_TEST(a_failure_that_the_cpu_shares_is_not_the_gpus),
        AUTO_TEST(a_named_gpu_and_strict_do_not_give_way),
        AUTO_TEST(a_plan_file_is_made_for_the_cpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
