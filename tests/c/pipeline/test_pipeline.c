/* Pipelines through the C interface. tests/python/pipeline/test_pipeline.py covers the stages in
 * depth. */
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/numbers/random.h"
#include "support/check.h"
#include "support/folder.h"
#include "support/formula.h"

enum {
    SAMPLES = 10,
    HEIGHT = 4,
    WIDTH = 5,
    PIXELS = HEIGHT * WIDTH
};

static heft_error error;
static heft_pipeline *pipeline;
static heft_options *options;
static heft_model *model;
static heft_stream *stream;
static char path[256];
static uint8_t pictures[SAMPLES][PIXELS][3];

static void check(heft_status status)
{
    assert_ok(status, &error);
}

static int set_up(void **state)
{
    (void)state;
    uint64_t random = 1;
    for (size_t i = 0; i < sizeof pictures; i++)
        ((uint8_t *)pictures)[i] = (uint8_t)heft_random_bits(&random);
    snprintf(path, sizeof path, "%s/file", folder_start());
    check(heft_pipeline_create(7, &pipeline, &error));
    check(heft_options_create(&options, &error));
    check(heft_options_set(options, "threads", "3", &error));
    check(heft_options_set(options, "devices", "cpu", &error));
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    heft_stream_close(stream);
    heft_model_close(model);
    heft_pipeline_destroy(pipeline);
    heft_options_destroy(options);
    stream = NULL;
    model = NULL;
    folder_finish();
    return 0;
}

static void add_pictures(void)
{
    heft_tensor all = {pictures, .rank = 4, .type = HEFT_UINT8,
                       .shape = (int64_t[]){SAMPLES, HEIGHT, WIDTH, 3}};
    check(heft_pipeline_add_tensor(pipeline, "image", &all, &error));
}

static void map(const char *steps)
{
    check(heft_pipeline_map(pipeline, steps, NULL, NULL, 0, HEFT_OFFLOAD_UNSET, &error));
}

static void open_stream(void)
{
    heft_stream_close(stream);
    check(heft_stream_open(pipeline, model, options, &stream, &error));
}

static const heft_item *next(void)
{
    const heft_item *item;
    check(heft_stream_next(stream, &item, &error));
    return item;
}

static void batches_come_in_order(void **state)
{
    (void)state;
    add_pictures();
    map("rescale(1/2, shift=1), to_chw");
    check(heft_pipeline_batch(pipeline, 4, 0, NULL, &error));
    open_stream();
    for (int first = 0; first < SAMPLES; first += 4) {
        const heft_item *item = next();
        assert_int_equal(item->sample_count, first < 8 ? 4 : 2);
        assert_int_equal(item->indices[1], first + 1);
        assert_string_equal(item->names[0], "image");
        assert_int_equal(item->columns[0].shape[1], 3);
        const float *values = item->columns[0].data;
        assert_true(values[3 * PIXELS + 2 * PIXELS + 6] ==
                    (float)pictures[first + 1][6][2] / 2 + 1);
    }
    assert_null(next());
    assert_null(next());
}

static void use_model(const char *offload)
{
    heft_stream_close(stream);
    heft_model_close(model);
    stream = NULL;
    write_formula("y=Tanh(x)", path);
    check(heft_options_set(options, "offload", offload, &error));
    check(heft_options_set(options, "mmap", "off", &error));
    check(heft_model_open(path, options, &model, &error));
}

static void collect(float *values)
{
    open_stream();
    for (const heft_item *item; (item = next()); values += item->sample_count * PIXELS * 3) {
        assert_string_equal(item->names[0], "y");
        memcpy(values, item->columns[0].data, item->sample_count * PIXELS * 3 * sizeof *values);
    }
}

static void steps_give_the_same_wherever_they_run(void **state)
{
    (void)state;
    static float on_host[SAMPLES * PIXELS * 3], moved[SAMPLES * PIXELS * 3];
    add_pictures();
    map("random_flip, swap_channels, random_color(0.3, 0.3, 0.3, 0.1), rescale");
    check(heft_pipeline_shuffle(pipeline, 4, &error));
    map("to_chw, random_sharpness(1), random_flip(vertical), normalize([0.4, 0.5, 0.6], 2)");
    check(heft_pipeline_batch(pipeline, 3, 0, NULL, &error));
    check(heft_pipeline_prefetch(pipeline, 2, &error));
    use_model("off");
    collect(on_host);
    for (int automatic = 1; automatic >= 0; automatic--) {
        use_model(automatic ? "auto" : "on");
        collect(moved);
        for (int i = 0; i < SAMPLES * PIXELS * 3; i++)
            assert_float_equal(moved[i], on_host[i], 1e-5);
    }
    const char *json;
    check(heft_stream_explain(stream, &json, &error));
    assert_non_null(strstr(json, "\"host_steps\":0"));
    assert_non_null(strstr(json, "pipeline/image/normalize"));
}

typedef struct counter {
    _Atomic int64_t made;
    _Atomic int at_work;
    _Atomic bool crowded;
    int64_t failing;
} counter;

static heft_status count_for_ever(void *user, heft_request *request, heft_error *failure)
{
    ((counter *)user)->made++;
    return heft_request_reply(request, request->inputs, failure);
}

static heft_status dawdle(void *user, heft_request *request, heft_error *failure)
{
    counter *self = user;
    self->crowded |= ++self->at_work > 2;
    usleep((useconds_t)(request->seed % 300));
    self->at_work--;
    if (*(const int64_t *)request->inputs->data != self->failing)
        return heft_request_reply(request, request->inputs, failure);
    snprintf(failure->message, sizeof failure->message, "unlucky");
    return HEFT_BAD_INPUT;
}

static void add_counting(counter *count)
{
    check(heft_pipeline_define(pipeline, "count", count_for_ever, count, &error));
    check(heft_pipeline_define(pipeline, "dawdle", dawdle, count, &error));
    check(heft_pipeline_add_source(pipeline, (const char *const[]){"n", NULL}, "count", &error));
    check(heft_pipeline_map(pipeline, "dawdle", NULL, NULL, 2, HEFT_OFFLOAD_UNSET, &error));
    check(heft_pipeline_prefetch(pipeline, 3, &error));
}

static void an_endless_source_is_read_only_a_little_ahead(void **state)
{
    (void)state;
    static counter count = {.failing = -1};
    add_counting(&count);
    open_stream();
    for (int64_t i = 0; i < 300; i++) {
        assert_int_equal(*(const int64_t *)next()->columns[0].data, i);
        assert_in_range(count.made, i, i + 10);
    }
    assert_false(count.crowded);
}

static void a_failure_comes_in_its_turn_and_ends_the_stream(void **state)
{
    (void)state;
    static counter count = {.failing = 13};
    add_counting(&count);
    open_stream();
    for (int i = 0; i < 13; i++)
        assert_int_equal(next()->indices[0], i);
    const heft_item *item;
    for (int again = 0; again < 2; again++)
        assert_fails(heft_stream_next(stream, &item, &error), &error, HEFT_BAD_INPUT,
                     "dawdle: unlucky");
}

static void an_unreadable_picture_is_left_out(void **state)
{
    (void)state;
    const char *const paths[] = {"examples/demo/pictures", "missing.png", NULL};
    check(heft_pipeline_add_files(pipeline, paths, &error));
    map("decode, resize(8x8)");
    check(heft_pipeline_batch(pipeline, 100, 0, NULL, &error));
    open_stream();
    const heft_item *item = next();
    int64_t readable = item->indices[0];
    assert_non_null(strstr(item->failure, "missing.png"));
    assert_int_equal(next()->sample_count, readable);
}

static void a_refused_stage_changes_nothing(void **state)
{
    (void)state;
    static const char *const refusals[][2] = {
        {"rescale(factor=)", "rescale: factor: expected a number at ')'"},
        {"normalise([1, 2])", "'normalise' is neither"},
        {"normalize", "it needs mean"},
        {"resize(0)", "0 is not a whole number"},
        {"cast(half)", "cannot be 'half'; expected float32"},
        {"to_chw rescale", "expected ',' between steps"},
        {"random_flip(chance=1)", "no setting 'chance'; it takes direction, p"},
        {"dawdle(2), rescale", "the function 'dawdle' takes no arguments"},
    };
    add_pictures();
    check(heft_pipeline_define(pipeline, "dawdle", dawdle, NULL, &error));
    const char *const renamed[] = {"other", NULL};
    for (size_t i = 0; i < sizeof refusals / sizeof *refusals; i++)
        assert_fails(heft_pipeline_map(pipeline, refusals[i][0], NULL, renamed, 0,
                                       HEFT_OFFLOAD_UNSET, &error),
                     &error, HEFT_BAD_ARGUMENT, refusals[i][1]);
    const char *const latin1[] = {"gr\xfcn", NULL};
    assert_fails(
        heft_pipeline_map(pipeline, "rescale", NULL, latin1, 0, HEFT_OFFLOAD_UNSET, &error), &error,
        HEFT_BAD_ARGUMENT, "not in UTF-8");
    open_stream();
    assert_string_equal(next()->names[0], "image");
}

static void a_saved_pipeline_keeps_its_split(void **state)
{
    (void)state;
    add_pictures();
    map("resize(3x3), rescale, to_chw");
    use_model("on");
    open_stream();
    float first = *(const float *)next()->columns[0].data;
    check(heft_stream_save(stream, path, &error));

    heft_stream_close(stream);
    stream = NULL;
    heft_pipeline_destroy(pipeline);
    check(heft_pipeline_create(0, &pipeline, &error));
    assert_fails(heft_pipeline_load(pipeline, path, &error), &error, HEFT_BAD_ARGUMENT,
                 "must be given a source");
    add_pictures();
    check(heft_pipeline_load(pipeline, path, &error));
    use_model("off");
    open_stream();
    assert_true(*(const float *)next()->columns[0].data == first);
    const char *json;
    check(heft_stream_explain(stream, &json, &error));
    assert_non_null(strstr(json, "pipeline/image/rescale"));
}

#define PIPELINE_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        PIPELINE_TEST(batches_come_in_order),
        PIPELINE_TEST(steps_give_the_same_wherever_they_run),
        PIPELINE_TEST(an_endless_source_is_read_only_a_little_ahead),
        PIPELINE_TEST(a_failure_comes_in_its_turn_and_ends_the_stream),
        PIPELINE_TEST(an_unreadable_picture_is_left_out),
        PIPELINE_TEST(a_refused_stage_changes_nothing),
        PIPELINE_TEST(a_saved_pipeline_keeps_its_split),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
