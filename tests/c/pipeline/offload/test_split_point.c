/* Where offload=auto splits a pipeline's steps, by the simulated clock. */
#include <math.h>

#include "graph/build.h"
#include "pipeline/pipeline.h"
#include "support/on_card.h"
#include "support/simulated_time.h"

enum {
    STEPS = 4,
    IN_GRAPH_US = 100
};

static heft_error error;
static const int *host_us;

static heft_status apply(const heft_transform *step, heft_cell *cell, uint64_t seed,
                         heft_error *failure)
{
    (void)seed;
    HEFT_TRY(heft_begin_float_step(step, cell, failure));
    float *values = cell->array.data;
    for (int64_t i = 0; i < heft_array_count(&cell->array); i++)
        values[i] = cosf(values[i]);
    simulated_time_pass(host_us[step->number]);
    return HEFT_OK;
}

static heft_status describe(const heft_transform *step, heft_cell *cell, heft_error *failure)
{
    (void)step;
    (void)cell;
    (void)failure;
    return HEFT_OK;
}

static void emit(const heft_transform *step, heft_emission *emission)
{
    (void)step;
    emission->x = heft_emit1(emission->before, "Cos", emission->x);
}

static const heft_transform_kind cosine = {"cosine", .apply = apply, .describe = describe,
                                           .emit = emit};

static heft_pipeline *create_cosines(void)
{
    static float x[LENGTH];
    heft_tensor samples = {x, .rank = 2, .type = HEFT_FLOAT32, .shape = (int64_t[]){1, LENGTH}};
    heft_pipeline *pipeline;
    assert_ok(heft_pipeline_create(0, &pipeline, &error), &error);
    assert_ok(heft_pipeline_add_tensor(pipeline, "x", &samples, &error), &error);
    assert_ok(heft_pipeline_map(pipeline, "rescale, rescale, rescale, rescale", NULL, NULL, 0,
                                HEFT_OFFLOAD_UNSET, &error),
              &error);
    heft_transform *steps = (heft_transform *)pipeline->phases[pipeline->phase_count - 1].steps;
    for (int i = 0; i < STEPS; i++)
        steps[i].kind = &cosine;
    return pipeline;
}

static void assert_split(const char *options, const int times_us[STEPS], int expected)
{
    host_us = times_us;
    card.host_us[COS] = IN_GRAPH_US;
    heft_pipeline *pipeline = create_cosines();
    heft_stream *stream;
    const heft_item *item;
    const char *text;
    assert_ok(heft_stream_open(pipeline, open_formula("y=Sin(x)", options), NULL, &stream, &error),
              &error);
    assert_ok(heft_stream_next(stream, &item, &error), &error);
    assert_ok(heft_stream_explain(stream, &text, &error), &error);

    json_t *report = json_loads(text, 0, NULL);
    const json_t *map = json_array_get(json_object_get(report, "stages"), 1);
    const char *reason = json_string_value(json_object_get(map, "reason"));
    assert_int_equal(json_integer_value(json_object_get(map, "host_steps")), expected);
    assert_string_equal(reason ? reason : "", expected ? "they are cheaper on the host" : "");
    json_decref(report);
    heft_stream_close(stream);
    heft_pipeline_destroy(pipeline);
}

static const char alone[] = "devices=cpu threads=1 offload=auto";

static void what_a_graph_would_only_slow_down_stays_on_the_host(void **state)
{
    (void)state;
    assert_split(alone, (const int[]){1, 1, 1, 1}, STEPS);
}

static void what_a_graph_does_far_more_cheaply_moves(void **state)
{
    (void)state;
    assert_split(alone, (const int[]){1000, 1000, 1000, 1000}, 0);
    assert_split(alone, (const int[]){1, 1, 1000, 1}, 2);
}

static void a_slight_gain_moves_nothing(void **state)
{
    (void)state;
    assert_split(alone, (const int[]){105, 105, 105, 105}, STEPS);
}

static void a_model_that_auto_runs_on_a_gpu_is_left_as_it_was_checked(void **state)
{
    (void)state;
    const char *options = "devices=auto threads=1 offload=auto";
    const int slow[] = {1000, 1000, 1000, 1000};
    card.has_device_node = true;
    card.host_us[SIN] = 1000;
    assert_split(options, slow, 0);

    heft_context *context = context_for("y=Sin(x)", options);
    assert_ok(heft_tune(&context, 1, NULL, NULL, NULL, &error), &error);
    reset_tally();
    assert_split(options, slow, STEPS);
    assert_int_equal(tally.steps_on_card, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CARD_TEST(what_a_graph_would_only_slow_down_stays_on_the_host),
        CARD_TEST(what_a_graph_does_far_more_cheaply_moves),
        CARD_TEST(a_slight_gain_moves_nothing),
        CARD_TEST(a_model_that_auto_runs_on_a_gpu_is_left_as_it_was_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
