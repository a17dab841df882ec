/* The tuner, on a planted device. Its clock is simulated, so that no outcome depends on how busy
 * the machine is. */
#include <stdio.h>
#include <string.h>

#include "support/waves.h"

enum {
    SLOW_US = 1000,
    VERY_SLOW_US = 100000
};

static const char *report;

static heft_status try_to_tune(heft_progress_callback *progress, void *user)
{
    return heft_tune(&waves.context, 1, progress, user, &report, &waves.error);
}

static void tune_under(const char *options)
{
    open_waves(options);
    assert_ok(try_to_tune(NULL, NULL), &waves.error);
}

static int reported(const char *field)
{
    json_t *json = json_loads(report, 0, NULL);
    assert_true(json_is_integer(json_object_get(json, field)));
    int count = (int)json_integer_value(json_object_get(json, field));
    json_decref(json);
    return count;
}

static void slow_down(int first, int second)
{
    planted[first].delay_us = planted[second].delay_us = SLOW_US;
}

static int planted_runs(void)
{
    return planted[ALPHA].runs + planted[BETA].runs + planted[GAMMA].runs;
}

static void the_fastest_wins_and_is_remembered(void **state)
{
    (void)state;
    slow_down(ALPHA, BETA);
    tune_under("");
    assert_int_equal(reported("measured"), 2);
    assert_string_equal(run_waves(), "gamma gamma gamma");
    assert_string_equal(step_text("first", "source"), "measured");
    assert_string_equal(rival_text("first", "beta", "source"), "measured");

    int runs = planted_runs();
    tune_under("strict=on");
    assert_int_equal(reported("reused"), 2);
    assert_int_equal(planted_runs() - runs, 3 + 3); /* the sample's run, and the survey */
    assert_string_equal(run_waves(), "gamma gamma gamma");
    assert_string_equal(step_text("first", "source"), "cached");
}

static void a_tuning_can_win(void **state)
{
    (void)state;
    slow_down(ALPHA, BETA);
    planted[BETA].has_tuning = true;
    tune_under("deny=gamma");
    assert_string_equal(engines_under("deny=gamma"), "beta beta beta");
    assert_string_equal(step_text("first", "tuning"), "haste=1");
}

static void a_request_measures_only_if_asked_to(void **state)
{
    (void)state;
    slow_down(ALPHA, BETA);
    assert_string_equal(engines_under(""), "alpha alpha alpha");
    assert_int_equal(planted_runs(), 3);
    assert_string_equal(engines_under("tune=missing"), "gamma gamma gamma");
    planted[BETA].delay_us = 0;
    slow_down(ALPHA, GAMMA);
    assert_string_equal(engines_under("tune=missing"), "gamma gamma gamma");
    assert_string_equal(engines_under("tune=all"), "beta beta beta");
}

/* A faulty kernel that takes no time is ruled out, for this process and the next. */
static void assert_ruled_out(int engine, planted_fault fault, const char *options,
                             const char *reason)
{
    const char *name = planted_platform.engines[engine]->name;
    const char *expected = engine == ALPHA ? "beta beta beta" : "alpha alpha alpha";
    planted[engine == ALPHA ? BETA : ALPHA].delay_us = SLOW_US;
    planted[GAMMA].version = NULL;
    planted[engine].fault = fault;
    tune_under(options);
    assert_int_equal(reported("failures"), 2);
    assert_string_equal(run_waves(), expected);

    tune_under(options);
    assert_int_equal(reported("measured"), 0);
    assert_string_equal(run_waves(), expected);
    assert_contains(rival_text("middle", name, "rejected"), "it failed when tuned");
    assert_contains(rival_text("middle", name, "rejected"), reason);
    set_height(GREATEST_HEIGHT);
    assert_string_equal(run_waves(), expected);
}

static void a_wrong_rival_never_wins(void **state)
{
    (void)state;
    assert_ruled_out(BETA, SLIGHTLY_WRONG, "", "its result is wrong");
}

static void a_wrong_favourite_never_wins(void **state)
{
    (void)state;
    assert_ruled_out(ALPHA, SLIGHTLY_WRONG, "", "its result is wrong");
}

static void a_wrong_kernel_never_wins_by_being_preferred(void **state)
{
    (void)state;
    assert_ruled_out(BETA, SLIGHTLY_WRONG, "prefer=beta", "its result is wrong");
}

static void a_kernel_that_writes_nothing_never_wins(void **state)
{
    (void)state;
    assert_ruled_out(BETA, WRITES_NOTHING, "", "its result is wrong");
}

static void a_favourite_that_fails_to_prepare_is_recorded(void **state)
{
    (void)state;
    assert_ruled_out(ALPHA, FAILS_TO_PREPARE, "", "a planted fault in prepare");
}

static void a_favourite_that_fails_to_bind_is_recorded(void **state)
{
    (void)state;
    assert_ruled_out(ALPHA, FAILS_TO_BIND, "", "a planted fault in bind");
}

static void a_favourite_that_fails_to_run_is_recorded(void **state)
{
    (void)state;
    assert_ruled_out(ALPHA, FAILS_TO_RUN, "", "a planted fault in run");
}

static void rivals_that_fail_are_recorded(void **state)
{
    (void)state;
    planted[BETA].fault = FAILS_TO_PREPARE;
    planted[GAMMA].fault = FAILS_TO_RUN;
    tune_under("");
    assert_string_equal(engines_under(""), "alpha alpha alpha");
    assert_contains(rival_text("first", "beta", "rejected"), "a planted fault in prepare");
    assert_contains(rival_text("first", "gamma", "rejected"), "a planted fault in run");
}

static void the_reference_is_left_when_all_fail(void **state)
{
    (void)state;
    planted[ALPHA].fault = FAILS_TO_BIND;
    planted[BETA].fault = FAILS_TO_RUN;
    planted[GAMMA].fault = SLIGHTLY_WRONG;
    tune_under("");
    assert_string_equal(run_waves(), "reference reference reference");
    tune_under("");
    assert_int_equal(reported("measured"), 0);

    planted[GAMMA].fault = SOUND;
    assert_string_equal(engines_under("tune=all"), "gamma gamma gamma");
}

static void a_forced_kernel_that_is_wrong_is_an_error(void **state)
{
    (void)state;
    planted[BETA].fault = SLIGHTLY_WRONG;
    open_waves("force=beta");
    assert_fails(try_to_tune(NULL, NULL), &waves.error, HEFT_BAD_ARGUMENT, "its result is wrong");
}

static void a_rule_for_one_node_leaves_its_twin_a_full_contest(void **state)
{
    (void)state;
    slow_down(ALPHA, BETA);
    tune_under("force=node:first=gamma");
    assert_string_equal(run_waves(), "gamma gamma gamma");
}

static void stale_and_shipped_measurements_are_taken_again(void **state)
{
    (void)state;
    slow_down(ALPHA, BETA);
    plant_times((planted_row){.shipped = true}, 3, 1, 2);
    plant_times((planted_row){.subject = "Cos(float)", .engine_version = "0.9"}, 3, 1, 2);
    tune_under("");
    assert_int_equal(reported("measured"), 2);
    assert_string_equal(run_waves(), "gamma gamma gamma");
}

static void the_whole_model_has_the_last_word(void **state)
{
    (void)state;
    planted[ALPHA].delay_us = SLOW_US;
    planted[BETA].switching_delay_us = VERY_SLOW_US;
    plant_times((planted_row){0}, 1000, 1, 2000);
    plant_times((planted_row){.subject = "Cos(float)"}, 1000, 1, 2000);
    planted[GAMMA].version = NULL;
    assert_string_equal(engines_under(""), "beta beta beta");

    tune_under("");
    assert_int_equal(reported("measured"), 0);
    assert_string_equal(engines_under(""), "alpha alpha alpha");
    assert_string_equal(step_text("first", "note"), "the whole model was faster with this choice");
    assert_string_equal(engines_under("deny=gamma"), "beta beta beta"); /* other options */
}

typedef struct watcher {
    char steps[256];    /* in the order in which they were taken up */
    const char *fatal;  /* the step at which to stop, or NULL */
    int reports_spared; /* within that step */
} watcher;

static int watch(void *user, const heft_progress *progress)
{
    watcher *self = user;
    assert_true(progress->done <= progress->total);
    size_t used = strlen(self->steps);
    if (!strstr(self->steps, progress->step))
        snprintf(self->steps + used, sizeof self->steps - used, "%s;", progress->step);
    return self->fatal && strcmp(progress->step, self->fatal) == 0 && self->reports_spared-- == 0;
}

static void the_costliest_step_is_measured_first(void **state)
{
    (void)state;
    planted[ALPHA].cosine_delay_us = 2 * VERY_SLOW_US;
    watcher seen = {""};
    open_waves("");
    assert_ok(try_to_tune(watch, &seen), &waves.error);
    assert_string_equal(seen.steps, "middle;first;the whole model;");
}

/* Stops at the second of the two steps, once one candidate has been tried there. */
static void cancelling_keeps_what_was_learned(void **state)
{
    (void)state;
    planted[ALPHA].cosine_delay_us = 2 * VERY_SLOW_US;
    planted[ALPHA].fault = SLIGHTLY_WRONG;
    slow_down(ALPHA, BETA);
    watcher seen = {.fatal = "first", .reports_spared = 1};
    open_waves("");
    assert_fails(try_to_tune(watch, &seen), &waves.error, HEFT_CANCELLED, "tuning was stopped");
    assert_string_equal(run_waves(), "beta gamma beta");
    assert_string_equal(engines_under(""), "beta gamma beta");

    tune_under("");
    assert_int_equal(reported("reused"), 1);
    assert_int_equal(reported("measured"), 1);
    assert_string_equal(run_waves(), "gamma gamma gamma");
}

static void a_spent_budget_leaves_the_estimates(void **state)
{
    (void)state;
    slow_down(ALPHA, BETA);
    tune_under("tune_budget=0.001");
    assert_int_equal(reported("unmeasured"), 2);
    assert_string_equal(run_waves(), "alpha alpha alpha");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WAVES_TEST(the_fastest_wins_and_is_remembered),
        WAVES_TEST(a_tuning_can_win),
        WAVES_TEST(a_request_measures_only_if_asked_to),
        WAVES_TEST(a_wrong_rival_never_wins),
        WAVES_TEST(a_wrong_favourite_never_wins),
        WAVES_TEST(a_wrong_kernel_never_wins_by_being_preferred),
        WAVES_TEST(a_kernel_that_writes_nothing_never_wins),
        WAVES_TEST(a_favourite_that_fails_to_prepare_is_recorded),
        WAVES_TEST(a_favourite_that_fails_to_bind_is_recorded),
        WAVES_TEST(a_favourite_that_fails_to_run_is_recorded),
        WAVES_TEST(rivals_that_fail_are_recorded),
        WAVES_TEST(the_reference_is_left_when_all_fail),
        WAVES_TEST(a_forced_kernel_that_is_wrong_is_an_error),
        WAVES_TEST(a_rule_for_one_node_leaves_its_twin_a_full_contest),
        WAVES_TEST(stale_and_shipped_measurements_are_taken_again),
        WAVES_TEST(the_whole_model_has_the_last_word),
        WAVES_TEST(the_costliest_step_is_measured_first),
        WAVES_TEST(cancelling_keeps_what_was_learned),
        WAVES_TEST(a_spent_budget_leaves_the_estimates),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
