/* devices=auto on a real driver, with real weights. OpenCL's device is passed off as a GPU, and
 * each of the calls to its driver is made to fail in turn. */
#include <math.h>
#include <string.h>

#include "session/context.h"
#include "session/gpu_verdicts.h"
#include "support/gpu.h"
#include "support/open_on.h"
#include "tune/model/gpu_trial.h"

enum {
    SIDE = 48,
    MOST_SCORES = 16
};

static heft_error error;
static heft_device *gpu;
static heft_driver real;
static heft_driver faulty;
static int calls_until_failure;
static int warnings;

static heft_status count_call(heft_error *failure)
{
    return --calls_until_failure == 0 ? heft_fail(failure, HEFT_DEVICE_ERROR, "planted") : HEFT_OK;
}

static heft_status allocate(const heft_device *device, size_t bytes, void **memory,
                            heft_error *failure)
{
    HEFT_TRY(count_call(failure));
    return real.allocate(device, bytes, memory, failure);
}

static heft_status open_queue(heft_queue *queue, heft_error *failure)
{
    HEFT_TRY(count_call(failure));
    return real.open_queue(queue, failure);
}

static heft_status copy(heft_queue *queue, heft_direction direction, void *to, const void *from,
                        size_t bytes, heft_error *failure)
{
    HEFT_TRY(count_call(failure));
    return real.copy(queue, direction, to, from, bytes, failure);
}

static heft_status launch(heft_queue *queue, const heft_launch *call, heft_error *failure)
{
    HEFT_TRY(count_call(failure));
    return real.launch(queue, call, failure);
}

static heft_status finish(heft_queue *queue, heft_error *failure)
{
    HEFT_TRY(real.finish(queue, failure));
    return count_call(failure);
}

static bool is_present(void)
{
    return true;
}

static heft_status list(heft_device_list *found, heft_error *failure)
{
    (void)failure;
    *found = (heft_device_list){{gpu}, 1};
    return HEFT_OK;
}

static int pass_off_as_gpu(void **state)
{
    (void)state;
    gpu = (heft_device *)test_gpu();
    real = faulty = *gpu->driver;
    faulty.allocate = allocate;
    faulty.open_queue = open_queue;
    faulty.copy = copy;
    faulty.launch = launch;
    faulty.finish = finish;
    gpu->driver = &faulty;
    gpu->limits.is_host_processor = false;
    return 0;
}

static void count_warning(void *user, const char *message)
{
    (void)user;
    (void)message;
    warnings++;
}

/* Under this scheduler the GPU takes all that it can. */
static heft_context *open_demo(void)
{
    static const heft_device_family family = {"opencl", is_present, list};
    static const heft_device_family *const families[] = {&family, NULL};
    static heft_platform platform;
    platform = heft_host_platform;
    platform.families = families;
    static const char *const settings[][2] = {
        {"devices", "auto"}, {"cache", "none"}, {"scheduler", "first"}, {"deny", "clblast"}};
    heft_options *options;
    assert_ok(heft_options_create(&options, &error), &error);
    for (int i = 0; i < HEFT_COUNT(settings); i++)
        assert_ok(heft_options_set(options, settings[i][0], settings[i][1], &error), &error);
    heft_options_set_log(options, count_warning, NULL);
    heft_model *model;
    assert_ok(heft_model_open_on(&platform, "examples/demo/model.onnx", options, &model, &error),
              &error);
    heft_options_destroy(options);

    static float pixels[3 * SIDE * SIDE];
    for (int i = 0; i < HEFT_COUNT(pixels); i++)
        pixels[i] = (float)(i % 11) / 11;
    heft_tensor image = {pixels, .type = HEFT_FLOAT32, .rank = 4,
                         .shape = (int64_t[]){1, 3, SIDE, SIDE}};
    heft_context *context;
    assert_ok(heft_context_create(model, &context, &error), &error);
    assert_ok(heft_context_set_input(context, "image", &image, &error), &error);
    calls_until_failure = 0;
    warnings = 0;
    return context;
}

static void close_demo(heft_context *context)
{
    heft_model *model = (heft_model *)context->model;
    heft_context_destroy(context);
    heft_model_close(model);
}

static const heft_selector *start_gpu(const heft_context *context)
{
    const heft_selector *gpus;
    assert_ok(heft_auto_gpu_start(context->model, &gpus, &error), &error);
    assert_non_null(gpus);
    return gpus;
}

static void run(heft_context *context, float scores[MOST_SCORES])
{
    heft_tensor output;
    const char *name = heft_model_output(context->model, 0)->name;
    assert_ok(heft_context_run(context, &error), &error);
    assert_ok(heft_context_output(context, name, &output, &error), &error);
    assert_in_range(output.shape[1], 1, MOST_SCORES);
    memcpy(scores, output.data, (size_t)output.shape[1] * sizeof *scores);
}

/* Which is faster is up to the machine. */
static void a_sound_driver_agrees_with_the_cpu(void **state)
{
    (void)state;
    heft_context *context = open_demo();
    heft_tuner tuner = {start_gpu(context)};
    json_t *outcomes = json_array();
    assert_ok(heft_try_gpus(&context, 1, &tuner, NULL, outcomes, &error), &error);
    assert_non_null(strstr(json_string_value(json_array_get(outcomes, 0)), "its answer agreed"));
    assert_int_equal(warnings, 0);
    json_decref(outcomes);
    close_demo(context);
}

/* False if two runs made too few calls for that one to fail. */
static bool fail_call(int number, const float *expected, int *fallbacks)
{
    heft_context *context = open_demo();
    const heft_gpu_verdict verdict = {true, "the test says so"};
    assert_ok(heft_gpu_verdict_store(context->model, start_gpu(context),
                                     heft_context_bucket(context), &verdict, &error),
              &error);
    calls_until_failure = number;
    for (int round = 0; round < 2; round++) {
        float scores[MOST_SCORES] = {0};
        run(context, scores);
        for (int i = 0; i < MOST_SCORES; i++)
            assert_true(fabsf(scores[i] - expected[i]) <= 1e-4f * (1 + fabsf(expected[i])));
    }
    bool has_failed = calls_until_failure <= 0;
    /* A kernel that fails to prepare may give way to another on the same device. */
    assert_int_equal(warnings, context->gpu.selector == NULL);
    assert_true(has_failed || warnings == 0);
    *fallbacks += warnings;
    close_demo(context);
    return has_failed;
}

static void the_answer_survives_the_failure_of_any_call(void **state)
{
    (void)state;
    float expected[MOST_SCORES] = {0};
    heft_context *context = open_demo();
    run(context, expected);
    assert_int_equal(calls_until_failure, 0);
    close_demo(context);

    int fallbacks = 0;
    for (int number = 1; fail_call(number, expected, &fallbacks);)
        number++;
    assert_true(fallbacks > 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sound_driver_agrees_with_the_cpu),
        cmocka_unit_test(the_answer_survives_the_failure_of_any_call),
    };
    return cmocka_run_group_tests(tests, pass_off_as_gpu, NULL);
}
