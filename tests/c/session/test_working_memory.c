/* Working memory follows what is in use. These count the bytes in the pool of pages, and tell it
 * what time it is. */
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory/alloc.h"
#include "base/memory/page_pool.h"
#include "base/numbers/arith.h"
#include "base/numbers/random.h"
#include "base/system/clock.h"
#include "session/context.h"
#include "support/check.h"

enum {
    SMALL = 100,
    MEDIUM = 100000,
    LARGE = 1000000,
    CONTEXTS = 4,
    TRIPS = 3
};

/* Longer than any test. */
static const char long_keep[] = "keep_memory=100000";
static const double long_keep_us = 100000e6;

static float zeros[LARGE];
static heft_error error;

/* Each of the settings is "name=value", or NULL. */
static heft_model *open_growing(const char *threads, const char *first, const char *second)
{
    heft_options *options;
    heft_model *model;
    assert_ok(heft_options_create(&options, &error), &error);
    assert_ok(heft_options_set(options, "threads", threads, &error), &error);
    const char *settings[] = {first, second};
    for (int i = 0; i < HEFT_COUNT(settings) && settings[i]; i++) {
        char name[32] = "";
        size_t length = strcspn(settings[i], "=");
        memcpy(name, settings[i], length);
        assert_ok(heft_options_set(options, name, settings[i] + length + 1, &error), &error);
    }
    assert_ok(heft_model_open("tests/data/api/growing.onnx", options, &model, &error), &error);
    heft_options_destroy(options);
    return model;
}

static heft_context *new_context(const heft_model *model)
{
    heft_context *context;
    assert_ok(heft_context_create(model, &context, &error), &error);
    return context;
}

static heft_status try_running(heft_context *context, const float *x, int64_t length, int64_t count,
                               heft_error *failure)
{
    heft_tensor values = {(void *)x, .type = HEFT_FLOAT32, .rank = 1, .shape = &length};
    HEFT_TRY(heft_context_set_input(context, "x", &values, failure));
    heft_tensor number = {&count, .type = HEFT_INT64};
    HEFT_TRY(heft_context_set_input(context, "count", &number, failure));
    return heft_context_run(context, failure);
}

static void run(heft_context *context, int64_t length)
{
    assert_ok(try_running(context, zeros, length, length, &error), &error);
}

static const void *output(const heft_context *context, const char *name)
{
    heft_tensor tensor;
    return heft_context_output(context, name, &tensor, NULL) == HEFT_OK ? tensor.data : NULL;
}

static bool are_all(const float *values, int64_t length, float expected)
{
    for (int64_t i = 0; i < length; i++)
        if (values[i] != expected)
            return false;
    return true;
}

/* For an x that was all `start`. */
static bool has_right_outputs(const heft_context *context, int64_t length, float start)
{
    const float *turns = output(context, "turns");
    const heft_tensor *parts = output(context, "parts");
    for (int turn = 0; turn < TRIPS; turn++)
        if (!are_all(turns + turn * length, length, -start - (float)turn))
            return false;
    return are_all(output(context, "y"), length, start + TRIPS) &&
           are_all(parts[0].data, length, start) && are_all(parts[1].data, length, start + TRIPS) &&
           *(const int64_t *)output(context, "total") == length * (length - 1) / 2;
}

static size_t mapped_bytes(void)
{
    heft_pool_counts counts = heft_pool_count();
    return counts.taken_bytes + counts.idle_bytes;
}

static void close_all(heft_model *model, heft_context **contexts, int count)
{
    for (int i = 0; i < count; i++)
        heft_context_destroy(contexts[i]);
    heft_model_close(model);
    assert_int_equal(mapped_bytes(), 0);
}

static void contexts_that_take_turns_share_one_runs_memory(void **state)
{
    (void)state;
    const char *setups[][2] = {{"1", NULL}, {"2", NULL}, {"2", "executor=parallel"}};
    for (int setup = 0; setup < HEFT_COUNT(setups); setup++) {
        heft_model *model = open_growing(setups[setup][0], long_keep, setups[setup][1]);
        heft_context *contexts[CONTEXTS];
        size_t after_first = 0;
        for (int i = 0; i < CONTEXTS; i++) {
            contexts[i] = new_context(model);
            run(contexts[i], LARGE);
            run(contexts[i], SMALL);
            assert_int_equal(heft_pool_count().taken_bytes, 0);
            after_first = i == 0 ? mapped_bytes() : after_first;
        }
        assert_in_range(mapped_bytes(), sizeof zeros, after_first + after_first / 4);
        close_all(model, contexts, CONTEXTS);
    }
}

static void an_idle_context_holds_only_its_outputs_which_stay_valid(void **state)
{
    (void)state;
    heft_model *model = open_growing("2", long_keep, NULL);
    heft_context *contexts[] = {new_context(model), new_context(model)};
    run(contexts[0], LARGE);
    const size_t outputs = (1 + TRIPS + 2) * sizeof zeros;
    assert_in_range(heft_pool_count().taken_bytes, outputs, 2 * outputs);

    assert_ok(try_running(contexts[1], output(contexts[0], "y"), LARGE, LARGE, &error), &error);
    heft_pool_unmap_expired(INFINITY);
    assert_int_equal(heft_pool_count().idle_bytes, 0);
    assert_true(has_right_outputs(contexts[0], LARGE, 0));
    assert_true(has_right_outputs(contexts[1], LARGE, TRIPS));
    close_all(model, contexts, 2);
}

static void outputs_can_be_fed_back_though_nothing_is_kept(void **state)
{
    (void)state;
    heft_model *model = open_growing("1", "keep_memory=0", NULL);
    heft_context *context = new_context(model);
    run(context, LARGE);
    for (int round = 1; round <= 4; round++) {
        const heft_tensor *parts = output(context, "parts");
        const float *x = round % 2 ? output(context, "y") : parts[1].data;
        assert_ok(try_running(context, x, LARGE >> round, LARGE >> round, &error), &error);
        assert_true(has_right_outputs(context, LARGE >> round, (float)(round * TRIPS)));
        assert_int_equal(heft_pool_count().idle_bytes, 0);
    }
    close_all(model, &context, 1);
}

static void alternating_sizes_map_nothing_new(void **state)
{
    (void)state;
    heft_model *model = open_growing("2", long_keep, NULL);
    heft_context *context = new_context(model);
    const int64_t lengths[] = {LARGE, SMALL, MEDIUM, LARGE / 3, LARGE - 1};
    uint64_t mappings = 0;
    for (int round = 0; round < 6; round++) {
        mappings = round == 3 ? heft_pool_count().mappings : mappings;
        for (int i = 0; i < HEFT_COUNT(lengths); i++)
            run(context, lengths[i]);
    }
    assert_int_equal(heft_pool_count().mappings, mappings);
    close_all(model, &context, 1);
}

static void slow_growth_seldom_maps_and_leaves_no_trail(void **state)
{
    (void)state;
    heft_pool_client client = {long_keep_us};
    uint64_t mappings = heft_pool_count().mappings;
    for (size_t bytes = 1 << 20; bytes <= 16 << 20; bytes += 4096) {
        heft_pages_give_back(heft_pages_take(&client, bytes));
        assert_in_range(mapped_bytes(), bytes, bytes + bytes / 2);
    }
    assert_in_range(heft_pool_count().mappings - mappings, 1, 8);
    heft_pool_unmap_client(&client);
}

static void smaller_needs_do_not_keep_large_pages_mapped(void **state)
{
    (void)state;
    heft_pool_client earlier = {long_keep_us};
    heft_pool_client later = {3 * long_keep_us};
    const size_t large = 16 << 20;
    const size_t needs[] = {large / 8, large / 3, large * 3 / 4};
    const size_t left[] = {large / 8, 0, large};
    for (int i = 0; i < HEFT_COUNT(needs); i++) {
        heft_pages_give_back(heft_pages_take(&earlier, large));
        heft_pages_give_back(heft_pages_take(&later, needs[i]));
        heft_pool_unmap_expired(heft_now_us() + 2 * long_keep_us);
        assert_int_equal(mapped_bytes(), left[i]);
        heft_pool_unmap_client(&later);
    }
}

static void a_need_leaves_far_larger_pages_idle(void **state)
{
    (void)state;
    heft_pool_client client = {long_keep_us};
    const size_t large = 200 << 20;
    heft_pages_give_back(heft_pages_take(&client, large));
    heft_pages *pages = heft_pages_take(&client, large / 3);
    assert_int_equal(pages->size, large / 3);
    heft_pages_give_back(pages);
    heft_pool_unmap_client(&client);
}

static bool idle_pages_go(void)
{
    for (int turn = 0; turn < 1000 * PATIENCE_SECONDS && heft_pool_count().idle_bytes > 0; turn++)
        usleep(1000);
    return heft_pool_count().idle_bytes == 0;
}

static void idle_pages_go_with_no_further_call_in_a_forked_child_too(void **state)
{
    (void)state;
    heft_model *model = open_growing("1", long_keep, NULL);
    heft_context *context = new_context(model);
    heft_pool_client brief = {50e3};
    run(context, LARGE);
    assert_true(heft_pool_count().idle_bytes > 0);
    pid_t child = fork();
    if (child == 0) {
        bool is_sound = heft_pool_count().idle_bytes == 0 && has_right_outputs(context, LARGE, 0);
        heft_pages_give_back(heft_pages_take(&brief, LARGE));
        is_sound = is_sound && idle_pages_go() &&
                   try_running(context, zeros, LARGE, LARGE, &error) == HEFT_OK;
        _exit(!is_sound || !has_right_outputs(context, LARGE, 0));
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    close_all(model, &context, 1);

    heft_pages_give_back(heft_pages_take(&brief, LARGE));
    assert_true(idle_pages_go());
}

static void assert_warm(heft_context *context, int64_t length, int64_t count)
{
    heft_pool_unmap_expired(INFINITY);
    heft_pool_counts before = heft_pool_count();
    for (int i = 0; i < 3; i++)
        assert_ok(try_running(context, zeros, length, count, &error), &error);
    heft_pool_counts after = heft_pool_count();
    assert_memory_equal(&after, &before, sizeof before);
}

static void a_real_time_context_holds_what_its_last_run_needed(void **state)
{
    (void)state;
    heft_model *model = open_growing("1", NULL, NULL);
    heft_context *context = new_context(model);
    run(context, LARGE);
    size_t large = heft_pool_count().taken_bytes;
    assert_warm(context, LARGE, LARGE);

    run(context, MEDIUM);
    assert_in_range(heft_pool_count().taken_bytes, 1, large / 2);
    assert_warm(context, MEDIUM, MEDIUM);

    /* From here on only an input's value changes. */
    const int64_t counts[] = {LARGE, MEDIUM, SMALL};
    for (int i = 0; i < HEFT_COUNT(counts); i++) {
        assert_ok(try_running(context, zeros, SMALL, counts[i], &error), &error);
        size_t needed = (size_t)counts[i] * sizeof(int64_t);
        assert_in_range(heft_pool_count().taken_bytes, 0, HEFT_MOST_OVERSIZE * needed);
        assert_warm(context, SMALL, counts[i]);
    }
    close_all(model, &context, 1);
}

static void idle_pages_count_towards_the_limit_but_cause_no_refusal(void **state)
{
    (void)state;
    const size_t limit = 64 << 20;
    const int64_t most_numbers = (60 << 20) / sizeof(int64_t);
    heft_model *model = open_growing("2", long_keep, "memory_limit=64M");
    heft_context *contexts[] = {new_context(model), new_context(model)};
    for (int round = 0; round < 4; round++) {
        heft_context *context = contexts[round % 2];
        run(context, LARGE / 2);
        assert_in_range(mapped_bytes(), 1, limit);
        assert_ok(try_running(context, zeros, SMALL, most_numbers, &error), &error);
        assert_in_range(mapped_bytes(), limit / 2, limit);
        assert_fails(try_running(context, zeros, SMALL, 2 * most_numbers, &error), &error,
                     HEFT_OUT_OF_MEMORY, "memory_limit");
    }
    close_all(model, contexts, 2);
}

static void shrinking_leaves_nothing_of_the_models(void **state)
{
    (void)state;
    heft_model *model = open_growing("2", long_keep, NULL);
    heft_context *context = new_context(model);
    for (int round = 0; round < 2; round++) {
        run(context, LARGE);
        assert_true(has_right_outputs(context, LARGE, 0));
        heft_context_shrink(context);
        assert_int_equal(mapped_bytes(), 0);
    }
    close_all(model, &context, 1);
}

static void a_stream_holds_no_pages_between_items(void **state)
{
    (void)state;
    heft_model *model = open_growing("1", NULL, NULL);
    heft_pipeline *pipeline;
    heft_stream *stream;
    const heft_item *item;
    heft_tensor x = {zeros, .type = HEFT_FLOAT32, .rank = 2, .shape = (int64_t[]){1, LARGE}};
    heft_tensor count = {&(int64_t){LARGE}, .type = HEFT_INT64, .rank = 1, .shape = x.shape};
    assert_ok(heft_pipeline_create(0, &pipeline, &error), &error);
    assert_ok(heft_pipeline_add_tensor(pipeline, "x", &x, &error), &error);
    assert_ok(heft_pipeline_add_tensor(pipeline, "count", &count, &error), &error);
    assert_ok(heft_stream_open(pipeline, model, NULL, &stream, &error), &error);
    assert_ok(heft_stream_next(stream, &item, &error), &error);
    assert_true(are_all(item->columns[0].data, LARGE, TRIPS));
    assert_int_equal(heft_pool_count().taken_bytes, 0);
    heft_stream_close(stream);
    heft_pipeline_destroy(pipeline);
    close_all(model, NULL, 0);
}

typedef struct server {
    heft_context *context;
    uint64_t random;
    bool is_right;
} server;

static void *serve(void *argument)
{
    server *self = argument;
    heft_error failure;
    for (int i = 0; i < 12 && self->is_right; i++) {
        int64_t length = heft_random_between(&self->random, 1, 3 * MEDIUM);
        self->is_right = try_running(self->context, zeros, length, length, &failure) == HEFT_OK &&
                         has_right_outputs(self->context, length, 0);
    }
    return NULL;
}

static void threads_get_right_answers_while_pages_change_hands_and_expire(void **state)
{
    (void)state;
    heft_model *model = open_growing("2", "keep_memory=0.005", NULL);
    heft_context *contexts[CONTEXTS];
    server servers[CONTEXTS];
    pthread_t threads[CONTEXTS];
    for (int i = 0; i < CONTEXTS; i++) {
        contexts[i] = new_context(model);
        servers[i] = (server){contexts[i], (uint64_t)i, true};
        assert_int_equal(pthread_create(&threads[i], NULL, serve, &servers[i]), 0);
    }
    for (int i = 0; i < CONTEXTS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < CONTEXTS; i++)
        assert_true(servers[i].is_right);
    close_all(model, contexts, CONTEXTS);
}

static heft_tensor *take(heft_context *context, const char *name)
{
    heft_tensor *tensor;
    assert_ok(heft_context_take_output(context, name, &tensor, &error), &error);
    return tensor;
}

static void a_taken_output_is_not_copied_and_its_pages_come_back(void **state)
{
    (void)state;
    heft_model *model = open_growing("2", long_keep, NULL);
    heft_context *context = new_context(model);
    uint64_t mappings = 0;
    for (int turn = 0; turn < 6; turn++) {
        if (turn == 3)
            mappings = heft_pool_count().mappings;
        run(context, LARGE);
        const void *written = output(context, "y");
        heft_tensor *y = take(context, "y");
        assert_ptr_equal(y->data, written);
        heft_tensor_release(y);
    }
    assert_int_equal(heft_pool_count().mappings, mappings);
    close_all(model, &context, 1);
}

static void a_taken_output_outlives_its_model_and_is_then_unmapped(void **state)
{
    (void)state;
    heft_model *model = open_growing("1", long_keep, "memory_limit=1000000000");
    heft_context *context = new_context(model);
    heft_tensor *taken[3];
    for (int i = 0; i < HEFT_COUNT(taken); i++) {
        run(context, LARGE);
        taken[i] = take(context, "y");
    }
    heft_tensor_release(taken[1]);
    close_all(model, &context, 1);
    for (int i = 0; i < HEFT_COUNT(taken); i += 2) {
        assert_true(are_all(taken[i]->data, taken[i]->shape[0], TRIPS));
        heft_tensor_release(taken[i]);
    }
    assert_int_equal(mapped_bytes(), 0);
}

static void a_smaller_output_does_not_take_large_pages_with_it(void **state)
{
    (void)state;
    heft_model *model = open_growing("2", long_keep, NULL);
    heft_context *context = new_context(model);
    run(context, LARGE);
    run(context, LARGE / 3);
    size_t mapped = mapped_bytes();
    heft_tensor *y = take(context, "y");
    assert_in_range(mapped - mapped_bytes(), 0, LARGE / 3 * sizeof(float) * 2);
    assert_true(are_all(y->data, LARGE / 3, TRIPS));
    heft_tensor_release(y);
    close_all(model, &context, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(contexts_that_take_turns_share_one_runs_memory),
        cmocka_unit_test(an_idle_context_holds_only_its_outputs_which_stay_valid),
        cmocka_unit_test(outputs_can_be_fed_back_though_nothing_is_kept),
        cmocka_unit_test(alternating_sizes_map_nothing_new),
        cmocka_unit_test(slow_growth_seldom_maps_and_leaves_no_trail),
        cmocka_unit_test(smaller_needs_do_not_keep_large_pages_mapped),
        cmocka_unit_test(a_need_leaves_far_larger_pages_idle),
        cmocka_unit_test(idle_pages_go_with_no_further_call_in_a_forked_child_too),
        cmocka_unit_test(a_real_time_context_holds_what_its_last_run_needed),
        cmocka_unit_test(idle_pages_count_towards_the_limit_but_cause_no_refusal),
        cmocka_unit_test(shrinking_leaves_nothing_of_the_models),
        cmocka_unit_test(a_taken_output_is_not_copied_and_its_pages_come_back),
        cmocka_unit_test(a_taken_output_outlives_its_model_and_is_then_unmapped),
        cmocka_unit_test(a_smaller_output_does_not_take_large_pages_with_it),
        cmocka_unit_test(a_stream_holds_no_pages_between_items),
        cmocka_unit_test(threads_get_right_answers_while_pages_change_hands_and_expire),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
