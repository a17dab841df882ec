/* The pool of contexts: reuse, what a caller finds, threads and fork. */
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system/cpu.h"
#include "session/context.h"
#include "support/on_card.h"

enum {
    THREADS = 4,
    CALLS_FOR_EACH_THREAD = 300,
    FORKS = 20
};

static const char formula[] = "a=Sin(x) y=Cos(a)";
static const int64_t shape[] = {LENGTH};
static heft_error error;

typedef struct attachment {
    atomic_int holders;
    int calls;
} attachment;

static int attachments_released;
static int calls_counted;

static void count_attachment(void *own)
{
    attachments_released++;
    calls_counted += ((attachment *)own)->calls;
}

static heft_context_pool *create_pool(const char *options)
{
    const heft_context_pool_config config = {.attachment_bytes = sizeof(attachment),
                                             .release_attachment = count_attachment};
    heft_context_pool *pool;
    attachments_released = calls_counted = 0;
    assert_ok(heft_context_pool_create(open_formula(formula, options), &config, &pool, &error),
              &error);
    return pool;
}

static heft_context *take(heft_context_pool *pool)
{
    heft_context *context;
    assert_ok(heft_context_pool_take(pool, &context, &error), &error);
    return context;
}

static heft_tensor filled(float *data, float value)
{
    for (int i = 0; i < LENGTH; i++)
        data[i] = value;
    return (heft_tensor){data, .type = HEFT_FLOAT32, .rank = 1, .shape = shape};
}

/* This and the next make no assertion, so that any thread may call them. */
static bool runs_correctly(heft_context *context, float value)
{
    heft_error own;
    float data[LENGTH];
    heft_tensor x = filled(data, value);
    heft_tensor y;
    return heft_context_feed(context, 0, &x, &own) == HEFT_OK &&
           heft_context_run(context, &own) == HEFT_OK &&
           heft_context_output(context, "y", &y, &own) == HEFT_OK &&
           fabsf(((const float *)y.data)[LENGTH - 1] - cosf(sinf(value))) < 1e-5f;
}

static bool calls_correctly(heft_context_pool *pool, float value)
{
    heft_error own;
    heft_context *context;
    if (heft_context_pool_take(pool, &context, &own) != HEFT_OK)
        return false;
    attachment *state = heft_context_attachment(context);
    bool is_correct = atomic_fetch_add(&state->holders, 1) == 0 && runs_correctly(context, value);
    state->calls++;
    state->holders--;
    heft_context_pool_give_back(pool, context);
    return is_correct;
}

static void the_last_context_given_back_is_taken_first(void **state)
{
    (void)state;
    heft_context_pool *pool = create_pool("devices=cpu");
    heft_context *first = take(pool);
    heft_context *second = take(pool);
    assert_ptr_not_equal(first, second);
    heft_context_pool_give_back(pool, second);
    heft_context_pool_give_back(pool, first);
    assert_ptr_equal(take(pool), first);
    assert_ptr_equal(take(pool), second);
    heft_context_pool_give_back(pool, first);
    heft_context_pool_give_back(pool, second);
    heft_context_pool_destroy(pool);
    assert_int_equal(attachments_released, 2);
}

static bool always(void *user)
{
    (void)user;
    return true;
}

static void a_caller_finds_nothing_that_the_last_one_set(void **state)
{
    (void)state;
    heft_context_pool *pool = create_pool("");
    heft_context *context = take(pool);
    assert_true(runs_correctly(context, 1));
    float buffer[LENGTH];
    heft_tensor y = filled(buffer, -7);
    assert_ok(heft_context_set_target(context, 0, &y, &error), &error);
    assert_ok(heft_context_set_output_device(context, "card:0", &error), &error);
    heft_context_set_timeout(context, 1e-9);
    heft_context_watch_for_interrupts(context, always, NULL);
    heft_context_pool_give_back(pool, context);

    assert_ptr_equal(take(pool), context);
    assert_null(context->runner.workspace.cancellation.is_interrupted);
    assert_null(context->output_device);
    assert_fails(heft_context_output(context, "y", &y, &error), &error, HEFT_BAD_ARGUMENT,
                 "no outputs");
    assert_fails(heft_context_run(context, &error), &error, HEFT_BAD_INPUT, "no value was given");
    assert_true(runs_correctly(context, 2));
    assert_true(buffer[0] == -7);
    heft_context_pool_give_back(pool, context);
    heft_context_pool_destroy(pool);
}

static void a_bare_context_comes_after_the_ready_ones_and_still_runs(void **state)
{
    (void)state;
    heft_context_pool *pool = create_pool("devices=cpu");
    heft_context *ready = take(pool);
    heft_context *bare = take(pool);
    assert_true(runs_correctly(ready, 1) && runs_correctly(bare, 1));
    heft_context_pool_give_back(pool, ready);
    heft_context_pool_give_back_bare(pool, bare);
    assert_ptr_equal(take(pool), ready);
    assert_ptr_equal(take(pool), bare);
    assert_non_null(ready->frame);
    assert_null(bare->frame);
    assert_true(runs_correctly(bare, 2));
    heft_context_pool_give_back(pool, ready);
    heft_context_pool_give_back_bare(pool, bare);
    heft_context_pool_destroy(pool);
    assert_int_equal(attachments_released, 2);
}

static void enough_are_ready_at_sixteen_or_one_for_each_core(void **state)
{
    (void)state;
    heft_context_pool *pool = create_pool("devices=cpu");
    int enough = (int)heft_max(16, heft_cpu_info()->usable_cores);
    heft_context **contexts = heft_arena_alloc(&test_arena, (size_t)enough, sizeof(heft_context *));
    for (int i = 0; i < enough; i++)
        contexts[i] = take(pool);
    for (int i = 0; i < enough; i++) {
        assert_false(heft_context_pool_has_enough_ready(pool));
        heft_context_pool_give_back(pool, contexts[i]);
    }
    assert_true(heft_context_pool_has_enough_ready(pool));
    heft_context_pool_give_back_bare(pool, take(pool));
    assert_false(heft_context_pool_has_enough_ready(pool));
    heft_context_pool_destroy(pool);
}

static void a_seed_decides_each_contexts_random_numbers(void **state)
{
    (void)state;
    const heft_model *model = open_formula(formula, "devices=cpu");
    uint64_t states[2][2];
    for (int i = 0; i < 2; i++) {
        const heft_context_pool_config config = {.is_seeded = true, .seed = 5};
        heft_context_pool *pool;
        assert_ok(heft_context_pool_create(model, &config, &pool, &error), &error);
        heft_context *contexts[2];
        for (int k = 0; k < 2; k++) {
            contexts[k] = take(pool);
            states[i][k] = contexts[k]->runner.workspace.random.state;
        }
        heft_context_pool_give_back(pool, contexts[0]);
        heft_context_pool_give_back(pool, contexts[1]);
        heft_context_pool_destroy(pool);
    }
    assert_memory_equal(states[0], states[1], sizeof states[0]);
    assert_true(states[0][0] != states[0][1]);
}

static atomic_int callbacks;

static void give_back(void *pool, heft_context *context, const heft_error *failure)
{
    (void)failure;
    heft_context_pool_give_back(pool, context);
    callbacks++;
}

static void a_runs_callback_may_give_its_context_back(void **state)
{
    (void)state;
    heft_context_pool *pool = create_pool("devices=cpu");
    float data[LENGTH];
    heft_tensor x = filled(data, 1);
    callbacks = 0;
    for (int i = 0; i < CALLS_FOR_EACH_THREAD; i++) {
        heft_context *context = take(pool);
        assert_ok(heft_context_feed(context, 0, &x, &error), &error);
        assert_ok(heft_context_start(context, give_back, pool, &error), &error);
    }
    while (callbacks < CALLS_FOR_EACH_THREAD)
        usleep(100);
    assert_true(calls_correctly(pool, 3));
    heft_context_pool_destroy(pool);
}

/* ---- Threads ---- */

typedef struct caller {
    pthread_t thread;
    heft_context_pool *pool;
    int number;
    int mistakes;
} caller;

static void start_callers(caller *callers, heft_context_pool *pool, void *(*body)(void *))
{
    for (int i = 0; i < THREADS; i++) {
        callers[i] = (caller){.pool = pool, .number = i};
        assert_int_equal(pthread_create(&callers[i].thread, NULL, body, &callers[i]), 0);
    }
}

static void join_callers(caller *callers)
{
    for (int i = 0; i < THREADS; i++)
        pthread_join(callers[i].thread, NULL);
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(callers[i].mistakes, 0);
}

static void *call_often(void *user)
{
    caller *self = user;
    for (int i = 0; i < CALLS_FOR_EACH_THREAD; i++)
        self->mistakes += !calls_correctly(self->pool, (float)self->number + (float)i / 1000);
    return NULL;
}

static void threads_never_share_a_context(void **state)
{
    (void)state;
    heft_context_pool *pool = create_pool("devices=cpu");
    caller callers[THREADS];
    start_callers(callers, pool, call_often);
    join_callers(callers);
    heft_context_pool_destroy(pool);
    assert_in_range(attachments_released, 1, THREADS);
    assert_int_equal(calls_counted, THREADS * CALLS_FOR_EACH_THREAD);
}

static atomic_bool is_forking;

/* These spend much of their time in the pool's lock, so a fork is likely to find one there. */
static void *take_and_give_back(void *user)
{
    caller *self = user;
    heft_error own;
    heft_context *context;
    while (is_forking) {
        if (heft_context_pool_take(self->pool, &context, &own) == HEFT_OK)
            heft_context_pool_give_back(self->pool, context);
        else
            self->mistakes++;
    }
    return NULL;
}

static void a_forked_child_can_use_a_pool_that_was_busy(void **state)
{
    (void)state;
    heft_context_pool *pool = create_pool("devices=cpu threads=1");
    /* Enough for all, so that no thread is in a sanitizer's allocator at a fork. */
    heft_context *contexts[THREADS + 1];
    for (int i = 0; i <= THREADS; i++) {
        contexts[i] = take(pool);
        assert_true(runs_correctly(contexts[i], 1));
    }
    for (int i = 0; i <= THREADS; i++)
        heft_context_pool_give_back(pool, contexts[i]);
    caller callers[THREADS];
    is_forking = true;
    start_callers(callers, pool, take_and_give_back);
    int failures = 0;
    for (int i = 0; i < FORKS; i++) {
        pid_t child = fork();
        if (child == 0) {
            alarm(PATIENCE_SECONDS);
            _exit(!calls_correctly(pool, 2));
        }
        int status;
        failures += waitpid(child, &status, 0) != child || status != 0;
    }
    is_forking = false;
    join_callers(callers);
    heft_context_pool_destroy(pool);
    assert_int_equal(failures, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CARD_TEST(the_last_context_given_back_is_taken_first),
        CARD_TEST(a_caller_finds_nothing_that_the_last_one_set),
        CARD_TEST(a_bare_context_comes_after_the_ready_ones_and_still_runs),
        CARD_TEST(enough_are_ready_at_sixteen_or_one_for_each_core),
        CARD_TEST(a_seed_decides_each_contexts_random_numbers),
        CARD_TEST(a_runs_callback_may_give_its_context_back),
        CARD_TEST(threads_never_share_a_context),
        CARD_TEST(a_forked_child_can_use_a_pool_that_was_busy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
