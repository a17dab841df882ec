/* The promises of heft.h, on the models that tests/data/api/make.py wrote. */
#include <fenv.h>
#include <float.h>
#include <pthread.h>
#include <string.h>

#include "base/numbers/random.h"
#include "session/context.h"
#include "session/model.h"
#include "support/check.h"

static heft_model *model;
static heft_context *context;
static heft_error error;

static int open_path(const char *path)
{
    return heft_model_open(path, NULL, &model, &error) ||
           heft_context_create(model, &context, &error);
}

static int open_numbers(void **state)
{
    (void)state;
    return open_path("tests/data/api/numbers.onnx");
}

static int open_words(void **state)
{
    (void)state;
    return open_path("tests/data/api/words.onnx");
}

static int close_model(void **state)
{
    (void)state;
    heft_context_destroy(context);
    heft_model_close(model);
    return 0;
}

static const int64_t two_by_two[] = {2, 2};
static int64_t reversed[] = {1, 0};

static heft_tensor tensor_of(heft_type type, void *data, int rank, const int64_t *shape)
{
    return (heft_tensor){.data = data, .type = type, .rank = rank, .shape = shape};
}

static heft_tensor square(float *data)
{
    return tensor_of(HEFT_FLOAT32, data, 2, two_by_two);
}

static void set_input(const char *name, heft_tensor tensor)
{
    assert_ok(heft_context_set_input(context, name, &tensor, &error), &error);
}

static void set_output(const char *name, heft_tensor tensor)
{
    assert_ok(heft_context_set_output(context, name, &tensor, &error), &error);
}

static void set_inputs(heft_tensor state, int64_t order[2])
{
    set_input("state", state);
    set_input("order", tensor_of(HEFT_INT64, order, 1, (int64_t[]){2}));
}

static void run(void)
{
    assert_ok(heft_context_run(context, &error), &error);
}

static heft_tensor output(const char *name)
{
    heft_tensor tensor;
    assert_ok(heft_context_output(context, name, &tensor, &error), &error);
    return tensor;
}

static void assert_square(const void *data, float a, float b, float c, float d)
{
    const float expected[] = {a, b, c, d};
    assert_memory_equal(data, expected, sizeof expected);
}

static void inputs_are_borrowed_and_read_by_every_run(void **state)
{
    (void)state;
    float numbers[] = {1, 2, 3, 4};
    set_inputs(square(numbers), reversed);
    run();
    numbers[0] = 5;
    assert_square(output("same").data, 1, 2, 3, 4);
    run();
    assert_square(output("next").data, 6, 8, 10, 4);
}

static void outputs_go_to_the_callers_buffers_until_unset(void **state)
{
    (void)state;
    float next[4];
    float same[4];
    set_inputs(square((float[]){1, 2, 3, 4}), reversed);
    set_output("next", square(next));
    set_output("same", square(same));
    run();
    assert_ptr_equal(output("next").data, next);
    assert_square(next, 6, 8, 2, 4);
    assert_square(same, 1, 2, 3, 4);

    assert_ok(heft_context_set_output(context, "next", NULL, &error), &error);
    set_inputs(square((float[]){1, 1, 1, 1}), reversed);
    run();
    assert_square(next, 6, 8, 2, 4);
    assert_square(output("next").data, 2, 2, 2, 2);
}

static void an_output_may_overwrite_an_input(void **state)
{
    (void)state;
    float numbers[] = {1, 2, 3, 4};
    set_inputs(square(numbers), reversed);
    set_output("next", square(numbers));
    run();
    run();
    assert_square(numbers, 4, 8, 12, 16);
    assert_square(output("negated").data, -6, -8, -2, -4);
    assert_square(output("same").data, 6, 8, 2, 4);
}

static void an_unsuitable_buffer_is_refused_and_does_no_harm(void **state)
{
    (void)state;
    float numbers[] = {1, 2, 3, 4};
    heft_tensor buffer = tensor_of(HEFT_INT32, numbers, 2, two_by_two);
    assert_fails(heft_context_set_output(context, "next", &buffer, &error), &error,
                 HEFT_BAD_ARGUMENT, "expected float");
    buffer.type = HEFT_FLOAT32;
    buffer.strides = (int64_t[]){1, 2};
    assert_fails(heft_context_set_output(context, "next", &buffer, &error), &error,
                 HEFT_BAD_ARGUMENT, "dense");

    float small[] = {9, 9, 9, 9};
    set_inputs(square(numbers), reversed);
    set_output("next", square(numbers));
    set_output("negated", tensor_of(HEFT_FLOAT32, small, 2, (int64_t[]){1, 2}));
    assert_fails(heft_context_run(context, &error), &error, HEFT_BAD_ARGUMENT, "[1, 2]");
    assert_square(small, 9, 9, 9, 9);
    assert_square(numbers, 1, 2, 3, 4);
}

static void an_output_may_be_taken_once(void **state)
{
    (void)state;
    heft_tensor *taken;
    heft_tensor *none;
    assert_fails(heft_context_take_output(context, "next", &none, &error), &error,
                 HEFT_BAD_ARGUMENT, "until a run succeeds");
    float same[4];
    set_inputs(square((float[]){1, 2, 3, 4}), reversed);
    set_output("same", square(same));
    run();
    assert_ok(heft_context_take_output(context, "next", &taken, &error), &error);
    assert_fails(heft_context_take_output(context, "next", &none, &error), &error,
                 HEFT_BAD_ARGUMENT, "'next' has been taken");
    assert_fails(heft_context_take_output(context, "same", &none, &error), &error,
                 HEFT_BAD_ARGUMENT, "caller's buffer");
    assert_null(none);

    set_input("state", *taken);
    run();
    run();
    assert_square(output("next").data, 4, 8, 12, 16);
    assert_square(taken->data, 6, 8, 2, 4);
    heft_tensor_release(taken);
    heft_tensor_release(NULL);
}

static void an_output_may_be_fed_back(void **state)
{
    (void)state;
    set_inputs(square((float[]){1, 2, 3, 4}), reversed);
    const char *const route[] = {"next", "next", "same", "same", "swapped", "next"};
    for (int i = 0; i < HEFT_COUNT(route); i++) {
        run();
        set_input("state", output(route[i]));
    }
    /* Replacing a default changes the program under the output that is fed back. */
    set_input("gain", tensor_of(HEFT_FLOAT32, (float[]){0.5F}, 0, NULL));
    run();
    assert_square(output("negated").data, -32, -24, -16, -8);
    assert_square(output("next").data, 8, 4, 16, 12);
}

static void inputs_may_be_strided_and_unaligned(void **state)
{
    (void)state;
    float numbers[] = {1, 2, 3, 4, 5, 6};
    _Alignas(float) char bytes[sizeof numbers + 1];
    memcpy(bytes + 1, numbers, sizeof numbers);
    const struct {
        int64_t strides[2];
        size_t first;
        float seen[4];
    } views[] = {
        {{2, 1}, 0, {1, 2, 3, 4}},   {{1, 2}, 0, {1, 3, 2, 4}}, {{3, 2}, 0, {1, 3, 4, 6}},
        {{-2, -1}, 5, {6, 5, 4, 3}}, {{0, 1}, 2, {3, 4, 3, 4}},
    };
    for (int i = 0; i < 2 * HEFT_COUNT(views); i++) {
        bool unaligned = i % 2;
        const float *seen = views[i / 2].seen;
        heft_tensor view =
            tensor_of(HEFT_FLOAT32, unaligned ? bytes : (char *)numbers, 2, two_by_two);
        view.strides = views[i / 2].strides;
        view.byte_offset = views[i / 2].first * sizeof(float) + unaligned;
        set_inputs(view, reversed);
        run();
        assert_square(output("swapped").data, seen[1], seen[0], seen[3], seen[2]);
    }
}

static void null_arguments_are_errors(void **state)
{
    (void)state;
    heft_model *no_model;
    heft_context *no_context;
    heft_tensor tensor = square(NULL);
    const heft_status statuses[] = {
        heft_options_create(NULL, NULL),
        heft_options_set(NULL, "threads", "1", NULL),
        heft_model_open(NULL, NULL, &no_model, NULL),
        heft_model_open("model.onnx", NULL, NULL, NULL),
        heft_model_open_memory(NULL, 1, NULL, &no_model, NULL),
        heft_context_create(NULL, &no_context, NULL),
        heft_context_create(model, NULL, NULL),
        heft_context_set_input(NULL, "state", &tensor, NULL),
        heft_context_set_input(context, NULL, &tensor, NULL),
        heft_context_set_output(NULL, "next", &tensor, NULL),
        heft_context_set_output(context, NULL, &tensor, NULL),
        heft_context_output(NULL, "next", &tensor, NULL),
        heft_context_output(context, "next", NULL, NULL),
        heft_context_explain(context, NULL, NULL),
        heft_tune(NULL, 1, NULL, NULL, NULL, NULL),
    };
    for (int i = 0; i < HEFT_COUNT(statuses); i++)
        assert_int_equal(statuses[i], HEFT_BAD_ARGUMENT);
    assert_fails(heft_context_run(NULL, &error), &error, HEFT_BAD_ARGUMENT, "heft_context_run");
    assert_fails(heft_context_set_input(context, "state", &tensor, &error), &error, HEFT_BAD_INPUT,
                 "null pointer");
    assert_null(heft_model_input(NULL, 0));
    assert_null(heft_model_output(NULL, 0));
    heft_options_set_log(NULL, NULL, NULL);
    heft_options_destroy(NULL);
    heft_context_destroy(NULL);
    heft_model_close(NULL);
}

static void a_context_runs_again_after_a_failure(void **state)
{
    (void)state;
    assert_fails(heft_context_run(context, &error), &error, HEFT_BAD_INPUT, "'state'");
    int64_t order[] = {1, 0};
    set_inputs(square((float[]){1, 2, 3, 4}), order);
    run();
    set_input("state", output("next"));

    order[1] = 2;
    heft_tensor none;
    assert_fails(heft_context_run(context, &error), &error, HEFT_BAD_INPUT, "out of range");
    assert_fails(heft_context_output(context, "next", &none, &error), &error, HEFT_BAD_ARGUMENT,
                 "until a run succeeds");
    order[1] = 0;
    run();
    assert_square(output("next").data, 4, 8, 12, 16);
    assert_non_null(strstr(error.message, "until a run succeeds"));
}

static void strings_may_be_fed_back_even_through_a_failure(void **state)
{
    (void)state;
    const char *words[] = {"a", NULL};
    int64_t check = 0;
    set_input("words", tensor_of(HEFT_STRING, words, 1, (int64_t[]){2}));
    set_input("check", tensor_of(HEFT_INT64, &check, 1, (int64_t[]){1}));
    assert_fails(heft_context_run(context, &error), &error, HEFT_BAD_INPUT,
                 "input 'words': string 1 is a null pointer");
    words[1] = "some more";
    for (int i = 0; i < 3; i++) {
        run();
        set_input("words", output("longer"));
    }
    check = 1;
    assert_fails(heft_context_run(context, &error), &error, HEFT_BAD_INPUT, "out of range");
    check = 0;
    run();
    const char *const *longer = output("longer").data;
    assert_string_equal(longer[0], "a!!!!");
    assert_string_equal(longer[1], "some more!!!!");
}

enum {
    MOST_ROWS = 2000
};

static bool runs_rightly(heft_context *own, uint64_t *random)
{
    float numbers[MOST_ROWS][2];
    int64_t order[MOST_ROWS];
    int64_t rows = heft_random_between(random, 1, MOST_ROWS >> heft_random_between(random, 0, 10));
    int64_t picks = heft_random_between(random, 0, MOST_ROWS >> heft_random_between(random, 0, 10));
    for (int64_t i = 0; i < rows; i++)
        numbers[i][0] = numbers[i][1] = (float)i;
    for (int64_t i = 0; i < picks; i++)
        order[i] = heft_random_between(random, 0, rows - 1);
    float gain = (float)heft_random_between(random, 2, 3);

    heft_tensor state = tensor_of(HEFT_FLOAT32, numbers, 2, (int64_t[]){rows, 2});
    heft_tensor indices = tensor_of(HEFT_INT64, order, 1, &picks);
    heft_tensor factor = tensor_of(HEFT_FLOAT32, &gain, 0, NULL);
    heft_tensor next;
    if (heft_context_set_input(own, "state", &state, NULL) ||
        heft_context_set_input(own, "order", &indices, NULL) ||
        heft_context_set_input(own, "gain", gain == 2 ? NULL : &factor, NULL) ||
        heft_context_run(own, NULL) || heft_context_output(own, "next", &next, NULL))
        return false;
    for (int64_t i = 0; i < 2 * picks; i++) {
        int64_t row = i / 2;
        if (((const float *)next.data)[i] != gain * (float)order[row])
            return false;
    }
    return next.shape[0] == picks;
}

typedef struct caller {
    pthread_t thread;
    uint64_t random;
    bool right;
} caller;

static void *call_model(void *argument)
{
    caller *self = argument;
    heft_context *own = NULL;
    self->right = heft_context_create(model, &own, NULL) == HEFT_OK;
    for (int i = 0; i < 100 && self->right; i++) {
        self->right = runs_rightly(own, &self->random);
        if (i % 40 == 39)
            heft_model_forget_plans(model);
    }
    heft_context_destroy(own);
    return NULL;
}

static void many_threads_run_one_model_on_changing_shapes(void **state)
{
    (void)state;
    caller callers[6];
    for (int i = 0; i < HEFT_COUNT(callers); i++) {
        callers[i].random = (uint64_t)i;
        assert_int_equal(pthread_create(&callers[i].thread, NULL, call_model, &callers[i]), 0);
    }
    for (int i = 0; i < HEFT_COUNT(callers); i++)
        pthread_join(callers[i].thread, NULL);
    for (int i = 0; i < HEFT_COUNT(callers); i++)
        assert_true(callers[i].right);
}

static void a_plan_outlives_the_cache_but_not_tuning(void **state)
{
    (void)state;
    static float many[MOST_ROWS][2];
    static int64_t zeros[MOST_ROWS];
    heft_context *first = context;
    set_inputs(square((float[]){1, 2, 3, 4}), reversed);
    run();

    assert_ok(heft_context_create(model, &context, &error), &error);
    for (int64_t rows = 4; rows < MOST_ROWS; rows *= 4) {
        for (int64_t picks = 4; picks < MOST_ROWS; picks *= 4) {
            set_input("state", tensor_of(HEFT_FLOAT32, many, 2, (int64_t[]){rows, 2}));
            set_input("order", tensor_of(HEFT_INT64, zeros, 1, &picks));
            run();
        }
    }
    heft_context_destroy(context);
    context = first;

    run();
    assert_true(heft_context_stats(context).decide_us == 0);
    heft_model_forget_plans(model);
    run();
    assert_true(heft_context_stats(context).decide_us > 0);
    assert_square(output("next").data, 6, 8, 2, 4);
}

static bool keeps_denormals(void)
{
    volatile float smallest = FLT_MIN;
    volatile float half = smallest / 2;
    return half * 2 == smallest;
}

static void the_callers_floating_point_mode_is_neither_used_nor_changed(void **state)
{
    (void)state;
    int64_t order[] = {0, 1};
    volatile float gain = 1 + FLT_EPSILON;
    volatile float nearest = gain * gain;
    set_inputs(square((float[]){gain, FLT_MAX, 0, 0}), order);
    set_input("gain", tensor_of(HEFT_FLOAT32, (float[]){gain}, 0, NULL));

    fesetround(FE_UPWARD);
    feenableexcept(FE_OVERFLOW);
    heft_status status = heft_context_run(context, &error);
    fedisableexcept(FE_OVERFLOW);
    volatile float upward = gain * gain;
    fesetround(FE_TONEAREST);

    assert_ok(status, &error);
    assert_true(upward > nearest);
    assert_true(*(const float *)output("next").data == nearest);
    assert_true(keeps_denormals());
    order[0] = 2;
    assert_fails(heft_context_run(context, &error), &error, HEFT_BAD_INPUT, "out of range");
    assert_true(keeps_denormals());
}

#define ON_NUMBERS(test) cmocka_unit_test_setup_teardown(test, open_numbers, close_model)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_NUMBERS(inputs_are_borrowed_and_read_by_every_run),
        ON_NUMBERS(outputs_go_to_the_callers_buffers_until_unset),
        ON_NUMBERS(an_output_may_overwrite_an_input),
        ON_NUMBERS(an_output_may_be_taken_once),
        ON_NUMBERS(an_unsuitable_buffer_is_refused_and_does_no_harm),
        ON_NUMBERS(an_output_may_be_fed_back),
        ON_NUMBERS(inputs_may_be_strided_and_unaligned),
        ON_NUMBERS(null_arguments_are_errors),
        ON_NUMBERS(a_context_runs_again_after_a_failure),
        ON_NUMBERS(many_threads_run_one_model_on_changing_shapes),
        ON_NUMBERS(a_plan_outlives_the_cache_but_not_tuning),
        ON_NUMBERS(the_callers_floating_point_mode_is_neither_used_nor_changed),
        cmocka_unit_test_setup_teardown(strings_may_be_fed_back_even_through_a_failure, open_words,
                                        close_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
