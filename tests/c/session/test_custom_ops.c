/* A model's own operators. test_out_of_memory.c has them run short. */
#include <string.h>

#include "session/model.h"
#include "support/check.h"
#include "support/custom_ops.h"

static heft_error error;
static heft_model *model;
static heft_context *context;
static float x[] = {1, -2, 3, -4, 5};

static int set_up(void **state)
{
    (void)state;
    memset(&custom_seen, 0, sizeof custom_seen);
    return 0;
}

static void set_input(const char *name, float *data, int64_t length)
{
    heft_tensor input = {data, .type = HEFT_FLOAT32, .rank = 1, .shape = &length};
    assert_ok(heft_context_set_input(context, name, &input, &error), &error);
}

static void open_model(const char *option, const char *value)
{
    heft_options *options;
    assert_ok(heft_options_create(&options, &error), &error);
    assert_ok(heft_options_set(options, "devices", "cpu", &error), &error);
    assert_ok(heft_options_set(options, option, value, &error), &error);
    assert_ok(open_with_custom_ops(custom_ops, CUSTOM_OP_COUNT, options, &model, &error), &error);
    heft_options_destroy(options);
    assert_int_equal(custom_seen.created, STATEFUL_NODES);
    assert_ok(heft_context_create(model, &context, &error), &error);
    set_input("x", x, 3);
}

static void close_model(void)
{
    heft_context_destroy(context);
    assert_int_equal(custom_seen.destroyed, 0);
    heft_model_close(model);
    assert_int_equal(custom_seen.created, STATEFUL_NODES);
    assert_int_equal(custom_seen.destroyed, STATEFUL_NODES);
}

static void run(void)
{
    assert_ok(heft_context_run(context, &error), &error);
}

static heft_array output(const char *name)
{
    heft_tensor tensor;
    assert_ok(heft_context_output(context, name, &tensor, &error), &error);
    return heft_array_make(tensor.type, tensor.rank, tensor.shape, tensor.data);
}

static void assert_starts_with(const char *name, double expected)
{
    heft_array array = output(name);
    assert_float_equal(heft_get(&array, 0), expected, 0);
}

static void run_and_check(int runs)
{
    run();
    assert_starts_with("counted", 2 * (x[0] + (float)runs));
    assert_starts_with("from_constants", 3 + runs);
    assert_starts_with("called", x[0] + 2 * (float)runs);
    assert_starts_with("looped", x[0] + 3 * (3 * (float)runs - 1));
    assert_starts_with("half", x[0] + (float)runs);
}

static void each_node_keeps_its_state_through_new_plans_and_variants(void **state)
{
    static const char *const settings[][2] = {
        {"optimize", "on"}, {"optimize", "off"}, {"executor", "parallel"}};
    for (int i = 0; i < HEFT_COUNT(settings); i++) {
        set_up(state);
        open_model(settings[i][0], settings[i][1]);
        run_and_check(1);
        assert_starts_with("scaled", 8);
        set_input("x", x, 5);
        run_and_check(2);
        heft_model_forget_plans(model);
        run_and_check(3);
        set_input("gain", &x[2], 1);
        run_and_check(4);
        assert_starts_with("scaled", 12);
        close_model();
    }
}

static void only_pure_nodes_are_folded_and_merged(void **state)
{
    (void)state;
    open_model("optimize", "on");
    assert_int_equal(custom_seen.scalings, 1);
    run_and_check(1);
    assert_int_equal(custom_seen.scalings, 2);
    close_model();
}

static void a_dynamic_operator_shapes_its_outputs(void **state)
{
    (void)state;
    open_model("threads", "1");
    for (int64_t length = 1; length <= HEFT_COUNT(x); length++) {
        set_input("x", x, length);
        run();
        heft_array places = output("positive");
        assert_int_equal(places.dims[0], (length + 1) / 2);
        for (int64_t i = 0; i < places.dims[0]; i++)
            assert_int_equal(heft_get_int(&places, i), 2 * i);
    }
    custom_seen.forgets_output = true;
    assert_fails(heft_context_run(context, &error), &error, HEFT_BAD_ARGUMENT, "made no output 0");
    assert_non_null(strstr(error.message, "finder"));
    custom_seen.forgets_output = false;
    run();
    close_model();
}

static void tuning_and_derived_models_share_the_state(void **state)
{
    (void)state;
    open_model("threads", "2");
    const char *report;
    assert_ok(heft_tune(&context, 1, NULL, NULL, &report, &error), &error);

    heft_model *derived;
    assert_ok(heft_model_derive(model, &derived, &error), &error);
    assert_ok(heft_model_finish(derived, &error), &error);
    heft_model_free(derived);
    run();
    assert_starts_with("scaled", 8);
    close_model();
}

static void a_failure_to_open_destroys_what_was_made(void **state)
{
    for (int failing = 1; failing <= STATEFUL_NODES; failing++) {
        set_up(state);
        custom_seen.failing_creation = failing;
        assert_fails(open_with_custom_ops(custom_ops, CUSTOM_OP_COUNT, NULL, &model, &error),
                     &error, HEFT_BAD_MODEL, "): a planted failure");
        assert_int_equal(custom_seen.created, failing - 1);
        assert_int_equal(custom_seen.destroyed, failing - 1);
    }

    set_up(state);
    assert_fails(open_with_custom_ops(custom_ops, POSITIVE_OP, NULL, &model, &error), &error,
                 HEFT_UNSUPPORTED, "Positive(float) of domain org.test");
    assert_int_equal(custom_seen.destroyed, custom_seen.created);
}

static void no_other_model_knows_the_operators(void **state)
{
    (void)state;
    open_model("threads", "1");
    heft_model *other;
    assert_fails(open_with_custom_ops(NULL, 0, NULL, &other, &error), &error, HEFT_UNSUPPORTED,
                 "Count(float) of domain org.test");
    close_model();
}

static void assert_refused(heft_custom_op op, const char *message)
{
    const heft_custom_op ops[] = {custom_ops[COUNT_OP], op};
    assert_fails(open_with_custom_ops(ops, HEFT_COUNT(ops), NULL, &model, &error), &error,
                 HEFT_BAD_ARGUMENT, message);
}

static void a_bad_definition_is_refused(void **state)
{
    (void)state;
    assert_refused((heft_custom_op){"org.test"}, "needs a domain and a name");
    assert_refused((heft_custom_op){"", "Twice"}, "needs a domain of its own");
    assert_refused((heft_custom_op){"heft", "Twice"}, "needs a domain of its own");
    assert_refused((heft_custom_op){"com.microsoft", "Attention"}, "heft has already");
    assert_refused(custom_ops[COUNT_OP], "'Count' of domain 'org.test' is given twice");
    assert_refused((heft_custom_op){"org.test", "Twice", {2, 1}, {1, 1}}, "impossible number");
    assert_refused((heft_custom_op){"org.test", "Twice", {1, 1}, {1, 1}}, "no function");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(each_node_keeps_its_state_through_new_plans_and_variants, set_up),
        cmocka_unit_test_setup(only_pure_nodes_are_folded_and_merged, set_up),
        cmocka_unit_test_setup(a_dynamic_operator_shapes_its_outputs, set_up),
        cmocka_unit_test_setup(tuning_and_derived_models_share_the_state, set_up),
        cmocka_unit_test_setup(a_failure_to_open_destroys_what_was_made, set_up),
        cmocka_unit_test_setup(no_other_model_knows_the_operators, set_up),
        cmocka_unit_test_setup(a_bad_definition_is_refused, set_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
