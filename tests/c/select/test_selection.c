/* The order of choice, on a planted device. Measurements are planted too, so nothing is timed. */
#include "support/waves.h"

static const planted_row users = {0};
static const planted_row shipped = {.shipped = true};

static void assert_run_fails(const char *options, const char *text)
{
    open_waves(options);
    assert_fails(heft_context_run(waves.context, &waves.error), &waves.error, HEFT_BAD_ARGUMENT,
                 text);
}

static void the_reference_is_the_last_resort(void **state)
{
    (void)state;
    planted[ALPHA].refused_op = planted[BETA].refused_op = planted[GAMMA].refused_op = "Cos";
    assert_string_equal(engines_under(""), "alpha reference alpha");
    assert_string_equal(rival_text("middle", "beta", "rejected"), "it refuses this operator");
    assert_string_equal(step_text("middle", "device"), "rig");
}

static void estimates_decide_when_nothing_else_does(void **state)
{
    (void)state;
    planted[GAMMA].estimate_us = 5;
    assert_string_equal(engines_under(""), "gamma gamma gamma");
    assert_string_equal(step_text("first", "source"), "estimated");
    assert_contains(step_text("first", "note"), "nothing is stored");
    assert_int_equal(planted[ALPHA].runs + planted[BETA].runs, 0);
    assert_int_equal(planted[GAMMA].runs, 3);
}

static void the_devices_order_beats_estimates(void **state)
{
    (void)state;
    planted_device.engine_order = (const char *const[]){"gamma", "beta", NULL};
    planted[GAMMA].refused_op = "Cos";
    assert_string_equal(engines_under(""), "gamma beta gamma");
}

static void shipped_measurements_beat_the_devices_order(void **state)
{
    (void)state;
    planted_device.engine_order = (const char *const[]){"gamma", NULL};
    plant_times(shipped, 300, 100, 200);
    assert_string_equal(engines_under(""), "beta gamma beta");
    assert_string_equal(step_text("first", "source"), "cached");
    assert_string_equal(step_text("first", "note"), "from the shipped measurements");
    assert_string_equal(engines_under("tune=off"), "gamma gamma gamma");
}

static void the_users_measurements_beat_the_shipped(void **state)
{
    (void)state;
    plant_times(shipped, 3, 1, 2);
    plant_times(users, 300, 200, 100);
    assert_string_equal(engines_under(""), "gamma alpha gamma");
    assert_string_equal(step_text("first", "note"), "");
    assert_string_equal(engines_under("cache=none"), "beta alpha beta");
}

static void a_rival_must_win_by_more_than_noise(void **state)
{
    (void)state;
    plant_times(users, 100, 98, 200);
    assert_string_equal(engines_under(""), "alpha alpha alpha");
    plant_times(users, 100, 96, 200);
    assert_string_equal(engines_under(""), "beta alpha beta");
}

static void a_preference_for_the_device_beats_measurements(void **state)
{
    (void)state;
    plant_times(users, 1, 100, 100);
    assert_string_equal(engines_under("prefer=gamma;device:rig=beta"), "beta beta beta");
}

static void a_preference_for_the_operator_beats_one_for_the_device(void **state)
{
    (void)state;
    assert_string_equal(engines_under("prefer=device:rig=beta;op:Sin=gamma"), "gamma beta gamma");
    assert_string_equal(engines_under("prefer=op:Sin=beta;op:Sin&device:rig=gamma"),
                        "gamma alpha gamma");
}

static void a_preference_for_the_node_beats_one_for_the_operator(void **state)
{
    (void)state;
    assert_string_equal(engines_under("prefer=op:Sin&device:rig=gamma;node:la*=beta"),
                        "gamma alpha beta");
}

static void preferences_fall_through(void **state)
{
    (void)state;
    planted[GAMMA].refused_op = "Cos";
    assert_string_equal(engines_under("prefer=gamma,beta"), "gamma beta gamma");
    assert_string_equal(engines_under("prefer=node:middle=gamma;op:Cos=beta"), "alpha beta alpha");
    assert_string_equal(engines_under("prefer=op:Cos=gamma;device:rig=beta"), "beta beta beta");
    assert_string_equal(engines_under("prefer=gamma"), "gamma alpha gamma");
}

static void measurements_decide_among_the_equally_preferred(void **state)
{
    (void)state;
    plant_times(users, 1, 200, 100);
    assert_string_equal(engines_under("prefer=[bg]*_wave"), "gamma beta gamma");
}

static void force_and_deny_beat_a_preference_for_the_node(void **state)
{
    (void)state;
    assert_string_equal(engines_under("prefer=node:first=beta force=gamma"), "gamma gamma gamma");
    assert_string_equal(step_text("first", "source"), "forced");
    assert_string_equal(engines_under("prefer=node:first=beta deny=b*"), "alpha alpha alpha");
    assert_string_equal(rival_text("first", "beta", "rejected"), "it is denied");
    assert_string_equal(engines_under("deny=op:Cos=*_wave"), "alpha reference alpha");
}

static void impossible_rules_are_errors(void **state)
{
    (void)state;
    planted[BETA].refused_op = "Cos";
    assert_run_fails("force=beta", "the force rule 'beta' cannot be met");
    assert_contains(waves.error.message, "middle");
    assert_contains(waves.error.message, "beta_wave: it refuses this operator");
    assert_run_fails("force=alpha deny=alpha", "it is denied");
    assert_run_fails("deny=*", "deny leaves no kernel");
}

static void misspelt_rules_are_errors(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"prefer=alfa", "'alfa' is no engine"},       {"deny=op:Sine=beta", "no operator 'Sine'"},
        {"force=device:gpu=beta", "no device 'gpu'"}, {"prefer=nod:first=beta", "is no selector"},
        {"prefer=op:Sin=", "expected an engine"},
    };
    for (int i = 0; i < HEFT_COUNT(cases); i++)
        assert_fails(try_to_open_waves(cases[i][0]), &waves.error, HEFT_BAD_ARGUMENT, cases[i][1]);
}

static void a_selector_that_matches_nothing_is_reported(void **state)
{
    (void)state;
    assert_string_equal(engines_under("prefer=node:frist=beta;op:Gemm=beta"), "alpha alpha alpha");
    assert_contains(waves.warnings, "'node:frist=beta' matches no node");
    assert_contains(waves.warnings, "'op:Gemm=beta' matches no node");
    assert_run_fails("force=beta deny=node:frist=beta strict=on", "matches no node");
}

static void an_engine_is_loaded_only_if_it_would_win(void **state)
{
    (void)state;
    assert_string_equal(engines_under(""), "alpha alpha alpha");
    assert_int_equal(planted[BETA].loads, 0);
    plant_times(users, 300, 100, 200);
    assert_string_equal(engines_under(""), "beta alpha beta");
    assert_true(planted[BETA].loads > 0);
    assert_int_equal(planted[GAMMA].loads, 0);
}

static void a_missing_engine_is_passed_over(void **state)
{
    (void)state;
    planted[ALPHA].version = NULL;
    plant_times(users, 100, 300, 200);
    assert_string_equal(engines_under(""), "gamma beta gamma");
    assert_string_equal(rival_text("first", "alpha", "rejected"), "its library was not found");
    assert_string_equal(waves.warnings, "");
    assert_string_equal(engines_under("prefer=alpha"), "gamma beta gamma");
    assert_contains(waves.warnings, "its library was not found");
    assert_run_fails("force=alpha", "its library was not found");
}

static void another_kernel_version_is_a_miss(void **state)
{
    (void)state;
    plant_times(users, 300, 100, 200);
    planted[BETA].kernel_version = 2;
    assert_string_equal(engines_under(""), "gamma alpha gamma");
    assert_contains(step_text("first", "note"), "stale: it is for version 1 of beta_wave");
    planted[ALPHA].kernel_version = 2;
    assert_string_equal(engines_under(""), "alpha alpha alpha");
    assert_string_equal(step_text("first", "source"), "estimated");
    assert_contains(step_text("first", "note"), "stale: it is for version 1 of alpha_wave");
}

static void another_engine_version_is_a_miss(void **state)
{
    (void)state;
    plant_times(users, 300, 100, 200);
    planted[BETA].version = "2.0";
    assert_string_equal(engines_under(""), "gamma alpha gamma");
    assert_contains(step_text("first", "note"), "in beta 1.0");
}

static void an_unseen_shape_borrows_from_the_nearest(void **state)
{
    (void)state;
    plant_times((planted_row){.height = 2}, 300, 100, 200);
    plant_times((planted_row){.height = 16}, 300, 200, 100);
    assert_string_equal(engines_under(""), "gamma alpha gamma");
    assert_contains(step_text("first", "note"), "borrowed from stored measurements of 1x2x16x4");
    set_height(3);
    assert_string_equal(run_waves(), "beta alpha beta");
    set_height(GREATEST_HEIGHT);
    assert_string_equal(run_waves(), "alpha alpha alpha");
    assert_contains(step_text("first", "note"), "too unlike");
}

static double time_at_height(int height)
{
    open_waves("");
    set_height(height);
    run_waves();
    return json_real_value(json_object_get(step_of("first"), "us"));
}

static void times_are_interpolated_between_sizes_and_scaled_beyond(void **state)
{
    (void)state;
    plant_times((planted_row){.height = 4}, 100, 900, 900);
    plant_times((planted_row){.height = 16}, 160, 900, 900);
    assert_float_equal(time_at_height(8), 120, 1e-3);
    assert_float_equal(time_at_height(14), 150, 1e-3);
    assert_float_equal(time_at_height(32), 320, 1e-3);
    assert_float_equal(time_at_height(2), 50, 1e-3);
}

static void a_compatible_machine_guides_the_choice(void **state)
{
    (void)state;
    plant_times((planted_row){.isa = "neon"}, 300, 100, 200);
    assert_string_equal(engines_under(""), "alpha alpha alpha");
    assert_contains(step_text("first", "note"), "isa=neon");
    plant_times((planted_row){.hardware = "another rig", .threads = 8}, 300, 100, 200);
    assert_string_equal(engines_under(""), "beta alpha beta");
    assert_contains(step_text("first", "note"), "threads=8 on another rig");
    assert_run_fails("strict=on", "has not been measured");
    plant_times((planted_row){.threads = 8}, 300, 200, 100);
    assert_string_equal(engines_under(""), "gamma alpha gamma");
}

static void the_best_of_a_few_is_not_taken_for_the_best_of_all(void **state)
{
    (void)state;
    plant_row((planted_row){"beta", .us = 2});
    plant_row((planted_row){"gamma", .us = 1});
    assert_string_equal(engines_under(""), "alpha alpha alpha");
    assert_string_equal(engines_under("deny=alpha"), "gamma beta gamma");
}

static void a_failure_counts_until_a_nearer_success(void **state)
{
    (void)state;
    plant_row((planted_row){"alpha", .failure = "it was wrong", .height = GREATEST_HEIGHT});
    assert_string_equal(engines_under("prefer=alpha"), "beta alpha beta");
    assert_string_equal(rival_text("first", "alpha", "rejected"), "it was wrong");
    plant_row((planted_row){"alpha", .us = 1, .height = 16});
    assert_string_equal(engines_under(""), "alpha alpha alpha");
}

static void a_new_version_is_forgiven_a_failure(void **state)
{
    (void)state;
    plant_row((planted_row){"alpha", .failure = "it was wrong"});
    planted[ALPHA].version = "2.0";
    assert_string_equal(engines_under(""), "alpha alpha alpha");
    planted[ALPHA].version = NULL;
    assert_string_equal(engines_under(""), "beta beta beta");
}

static void a_kernel_that_fails_while_planning_is_skipped(void **state)
{
    (void)state;
    planted[ALPHA].fault = FAILS_TO_PREPARE;
    planted[ALPHA].layout = HEFT_CHANNELS_LAST;
    planted[BETA].fault = FAILS_TO_BIND;
    assert_string_equal(engines_under(""), "gamma gamma gamma");
    assert_string_equal(rival_text("first", "alpha", "rejected"), "a planted fault in prepare");
    assert_string_equal(rival_text("first", "beta", "rejected"), "a planted fault in bind");
    assert_run_fails("force=beta", "a planted fault in bind");
}

static void conversions_are_charged_to_the_choice_that_causes_them(void **state)
{
    (void)state;
    planted[ALPHA].layout = HEFT_CHANNELS_LAST;
    planted[ALPHA].refused_op = "Cos";
    assert_string_equal(engines_under(""), "~ alpha ~ beta ~ alpha ~");
    double both_us = json_real_value(json_object_get(step_of("first"), "conversion_us"));
    assert_true(both_us > 0);

    planted[ALPHA].estimate_us = planted[BETA].estimate_us - 0.75 * both_us;
    assert_string_equal(engines_under(""), "beta beta beta");

    /* Only the conversion of its input is left, once its reader takes what it writes. */
    planted[ALPHA].refused_op = NULL;
    assert_string_equal(engines_under(""), "~ alpha alpha alpha ~");
    assert_string_equal(engines_under("prefer=op:Cos=beta"), "beta beta beta");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WAVES_TEST(the_reference_is_the_last_resort),
        WAVES_TEST(estimates_decide_when_nothing_else_does),
        WAVES_TEST(the_devices_order_beats_estimates),
        WAVES_TEST(shipped_measurements_beat_the_devices_order),
        WAVES_TEST(the_users_measurements_beat_the_shipped),
        WAVES_TEST(a_rival_must_win_by_more_than_noise),
        WAVES_TEST(a_preference_for_the_device_beats_measurements),
        WAVES_TEST(a_preference_for_the_operator_beats_one_for_the_device),
        WAVES_TEST(a_preference_for_the_node_beats_one_for_the_operator),
        WAVES_TEST(preferences_fall_through),
        WAVES_TEST(measurements_decide_among_the_equally_preferred),
        WAVES_TEST(force_and_deny_beat_a_preference_for_the_node),
        WAVES_TEST(impossible_rules_are_errors),
        WAVES_TEST(misspelt_rules_are_errors),
        WAVES_TEST(a_selector_that_matches_nothing_is_reported),
        WAVES_TEST(an_engine_is_loaded_only_if_it_would_win),
        WAVES_TEST(a_missing_engine_is_passed_over),
        WAVES_TEST(another_kernel_version_is_a_miss),
        WAVES_TEST(another_engine_version_is_a_miss),
        WAVES_TEST(an_unseen_shape_borrows_from_the_nearest),
        WAVES_TEST(times_are_interpolated_between_sizes_and_scaled_beyond),
        WAVES_TEST(a_compatible_machine_guides_the_choice),
        WAVES_TEST(the_best_of_a_few_is_not_taken_for_the_best_of_all),
        WAVES_TEST(a_failure_counts_until_a_nearer_success),
        WAVES_TEST(a_new_version_is_forgiven_a_failure),
        WAVES_TEST(a_kernel_that_fails_while_planning_is_skipped),
        WAVES_TEST(conversions_are_charged_to_the_choice_that_causes_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
