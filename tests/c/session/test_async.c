/* Runs in the background, cancellation, timeouts and fork. */
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "session/context.h"
#include "support/on_card.h"

static const char line[] = "a=Sin(x) b=Cos(a) c=Sin(b) y=Sin(c)";
static const char diamond[] = "a=Sin(x) b=Cos(a) c=Cos(a) y=Add(b,c)";
static const char *const each_executor[] = {
    "devices=cpu executor=linear", "devices=cpu executor=dataflow", "devices=cpu executor=parallel",
    "devices=cpu executor=parallel roots_on_caller=off"};

static heft_error error;

static void check(heft_status status)
{
    assert_ok(status, &error);
}

/* Cos holds up a run until `release`. */
static void start_and_hold(heft_context *context, heft_run_callback *callback, void *user)
{
    reset_tally();
    card.meets[COS] = true;
    card.meeting_size = 2;
    check(heft_context_start(context, callback, user, &error));
    while (tally.arrivals == 0)
        usleep(100);
}

static void release(void)
{
    tally.arrivals++;
}

static void a_started_run_can_be_polled_and_waited_for(void **state)
{
    (void)state;
    heft_context *context = context_for(line, "devices=cpu");
    assert_fails(heft_context_wait(context, &error), &error, HEFT_BAD_ARGUMENT, "no run");
    start_and_hold(context, NULL, NULL);
    assert_false(heft_context_poll(context));
    release();
    check(heft_context_wait(context, &error));
    assert_true(heft_context_poll(context));
    check_result(context, line);
}

static void a_running_context_refuses_other_calls(void **state)
{
    (void)state;
    heft_tensor y;
    heft_context *context = context_for(line, "devices=cpu");
    start_and_hold(context, NULL, NULL);
    const char *busy = "the context is running";
    assert_fails(heft_context_run(context, &error), &error, HEFT_BAD_ARGUMENT, busy);
    assert_fails(heft_context_start(context, NULL, NULL, &error), &error, HEFT_BAD_ARGUMENT, busy);
    assert_fails(heft_context_set_input(context, "x", NULL, &error), &error, HEFT_BAD_ARGUMENT,
                 busy);
    assert_fails(heft_context_output(context, "y", &y, &error), &error, HEFT_BAD_ARGUMENT, busy);
    release();
    check(heft_context_wait(context, &error));
}

typedef struct outcome {
    _Atomic int calls;
    heft_status status;
    float first;
} outcome;

static void note_outcome(void *user, heft_context *context, const heft_error *failure)
{
    outcome *seen = user;
    heft_tensor y;
    seen->status = failure ? failure->status : heft_context_output(context, "y", &y, NULL);
    if (!failure && seen->status == HEFT_OK)
        seen->first = *(const float *)y.data;
    seen->calls++;
}

static void the_callback_gets_the_outputs_or_the_error(void **state)
{
    (void)state;
    outcome seen = {0};
    heft_context *context = context_for(line, "devices=cpu");
    check(heft_context_start(context, note_outcome, &seen, &error));
    check(heft_context_wait(context, &error));
    assert_int_equal(seen.calls, 1);
    assert_true(seen.first == result_of(context)[0]);

    card.steps_until_failure = 2;
    check(heft_context_start(context, note_outcome, &seen, &error));
    assert_fails(heft_context_wait(context, &error), &error, HEFT_BAD_INPUT, "'b'");
    assert_int_equal(seen.status, HEFT_BAD_INPUT);
}

static void run_again(void *user, heft_context *context, const heft_error *failure)
{
    outcome *seen = user;
    if (!failure && ++seen->calls < 50)
        seen->status = heft_context_start(context, run_again, seen, NULL);
}

static void a_callback_may_start_the_next_run(void **state)
{
    (void)state;
    outcome seen = {0};
    heft_context *context = context_for(line, "devices=cpu");
    check(heft_context_start(context, run_again, &seen, &error));
    check(heft_context_wait(context, &error));
    assert_int_equal(seen.calls, 50);
}

static void destroy(void *user, heft_context *context, const heft_error *failure)
{
    (void)failure;
    heft_context_destroy(context);
    ((outcome *)user)->calls++;
}

static void a_callback_may_destroy_its_context(void **state)
{
    (void)state;
    outcome seen = {0};
    check(heft_context_start(create_context(open_formula(line, "devices=cpu")), destroy, &seen,
                             &error));
    while (seen.calls == 0)
        usleep(100);
    assert_int_equal(tally.steps, 4);
}

static heft_context *doomed;

static void wait_until_cancelled(const char *node)
{
    (void)node;
    while (!doomed->runner.workspace.cancellation.cancelled)
        usleep(100);
}

static void destroying_a_context_cancels_its_run(void **state)
{
    (void)state;
    outcome seen = {0};
    doomed = create_context(open_formula(line, "devices=cpu"));
    card.on_step = wait_until_cancelled;
    check(heft_context_start(doomed, note_outcome, &seen, &error));
    heft_context_destroy(doomed);
    assert_int_equal(seen.calls, 1);
    assert_int_equal(seen.status, HEFT_CANCELLED);
}

static void many_runs_of_one_model_proceed_at_once(void **state)
{
    (void)state;
    heft_context *contexts[5];
    const heft_model *model = open_formula(line, "devices=cpu");
    card.meets[COS] = true;
    card.meeting_size = HEFT_COUNT(contexts);
    for (int i = 0; i < HEFT_COUNT(contexts); i++) {
        contexts[i] = create_context(model);
        check(heft_context_start(contexts[i], NULL, NULL, &error));
    }
    for (int i = 0; i < HEFT_COUNT(contexts); i++) {
        check(heft_context_wait(contexts[i], &error));
        check_result(contexts[i], line);
        heft_context_destroy(contexts[i]);
    }
    assert_false(tally.stood_up);
}

static void a_cancelled_run_ends_with_its_current_step(void **state)
{
    (void)state;
    for (int i = 0; i < HEFT_COUNT(each_executor); i++) {
        heft_context *context = context_for(line, each_executor[i]);
        start_and_hold(context, NULL, NULL);
        heft_context_cancel(context);
        release();
        assert_fails(heft_context_wait(context, &error), &error, HEFT_CANCELLED, "cancelled");
        assert_int_equal(tally.steps, 2);
        run_and_check(context, line);
    }
}

static void cancelling_an_idle_context_does_nothing(void **state)
{
    (void)state;
    heft_context *context = context_for(line, "devices=cpu");
    heft_context_cancel(context);
    run_and_check(context, line);
}

static void a_timeout_cancels_the_run(void **state)
{
    (void)state;
    for (int i = 0; i < HEFT_COUNT(each_executor); i++) {
        const char *options = heft_arena_printf(&test_arena, "%s timeout=0.01", each_executor[i]);
        heft_context *context = context_for(line, options);
        reset_tally();
        card.sleeps = true; /* for at least this long, so the timeout is sure to pass */
        card.host_us[COS] = 11000;
        assert_fails(heft_context_run(context, &error), &error, HEFT_CANCELLED,
                     "timeout, of 0.01 s");
        assert_in_range(tally.steps, 0, 2);
        heft_context_set_timeout(context, 0);
        run_and_check(context, line);
    }
}

static void cancelling_stops_the_tuning_within_a_run(void **state)
{
    (void)state;
    heft_context *context = context_for(line, "devices=cpu tune=missing");
    start_and_hold(context, NULL, NULL);
    heft_context_cancel(context);
    release();
    assert_int_equal(heft_context_wait(context, &error), HEFT_CANCELLED);
    assert_in_range(tally.steps, 2, 4);
}

static void a_run_that_waits_for_anothers_tuning_can_be_cancelled(void **state)
{
    (void)state;
    const heft_model *model = open_formula(line, "devices=cpu tune=missing");
    heft_context *tuning = create_context(model);
    heft_context *waiting = create_context(model);
    start_and_hold(tuning, NULL, NULL);
    heft_context_set_timeout(waiting, 0.001);
    assert_fails(heft_context_run(waiting, &error), &error, HEFT_CANCELLED, "timeout");
    assert_false(heft_context_poll(tuning));
    heft_context_cancel(tuning);
    release();
    heft_context_destroy(tuning);
    heft_context_destroy(waiting);
}

static int status_of_child(pid_t child)
{
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static void a_forked_child_starts_its_own_threads(void **state)
{
    (void)state;
    heft_context *context = context_for(diamond, "devices=cpu executor=parallel");
    check(heft_context_start(context, NULL, NULL, &error));
    check(heft_context_wait(context, &error));
    pid_t child = fork();
    if (child == 0) {
        alarm(PATIENCE_SECONDS);
        reset_tally();
        card.meets[COS] = true;
        card.meeting_size = 2;
        bool failed =
            heft_context_start(context, NULL, NULL, NULL) || heft_context_wait(context, NULL);
        _exit(failed || tally.stood_up);
    }
    assert_int_equal(status_of_child(child), 0);
}

static void a_run_in_progress_stays_behind_at_a_fork(void **state)
{
    (void)state;
    heft_context *context = context_for(line, "devices=cpu");
    start_and_hold(context, NULL, NULL);
    pid_t child = fork();
    if (child == 0) {
        alarm(PATIENCE_SECONDS);
        _exit(heft_context_wait(context, &error) != HEFT_CANCELLED ||
              !strstr(error.message, "fork"));
    }
    assert_int_equal(status_of_child(child), 0);
    release();
    check(heft_context_wait(context, &error));
}

static void a_fork_during_tuning_gives_the_child_an_error(void **state)
{
    (void)state;
    const heft_model *model = open_formula(line, "devices=cpu tune=missing");
    heft_context *tuning = create_context(model);
    heft_context *other = create_context(model);
    start_and_hold(tuning, NULL, NULL);
    pid_t child = fork();
    if (child == 0) {
        alarm(PATIENCE_SECONDS);
        _exit(heft_context_run(other, &error) == HEFT_OK || !strstr(error.message, "forked"));
    }
    assert_int_equal(status_of_child(child), 0);
    heft_context_cancel(tuning);
    release();
    heft_context_destroy(tuning);
    heft_context_destroy(other);
}

static void linger(void *user, heft_context *context, const heft_error *failure)
{
    (void)context;
    (void)failure;
    outcome *seen = user;
    seen->calls++;
    while (seen->calls > 0)
        usleep(100);
}

static void a_child_does_not_wait_for_its_parents_callback(void **state)
{
    (void)state;
    outcome seen = {0};
    heft_context *context = context_for(line, "devices=cpu");
    check(heft_context_start(context, linger, &seen, &error));
    while (seen.calls == 0)
        usleep(100);
    pid_t child = fork();
    if (child == 0) {
        alarm(PATIENCE_SECONDS);
        _exit(heft_context_wait(context, NULL) || heft_context_start(context, NULL, NULL, NULL) ||
              heft_context_wait(context, NULL));
    }
    int status = status_of_child(child);
    seen.calls = 0;
    check(heft_context_wait(context, &error));
    assert_int_equal(status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CARD_TEST(a_started_run_can_be_polled_and_waited_for),
        CARD_TEST(a_running_context_refuses_other_calls),
        CARD_TEST(the_callback_gets_the_outputs_or_the_error),
        CARD_TEST(a_callback_may_start_the_next_run),
        CARD_TEST(a_callback_may_destroy_its_context),
        CARD_TEST(destroying_a_context_cancels_its_run),
        CARD_TEST(many_runs_of_one_model_proceed_at_once),
        CARD_TEST(a_cancelled_run_ends_with_its_current_step),
        CARD_TEST(cancelling_an_idle_context_does_nothing),
        CARD_TEST(a_timeout_cancels_the_run),
        CARD_TEST(cancelling_stops_the_tuning_within_a_run),
        CARD_TEST(a_run_that_waits_for_anothers_tuning_can_be_cancelled),
        CARD_TEST(a_forked_child_starts_its_own_threads),
        CARD_TEST(a_run_in_progress_stays_behind_at_a_fork),
        CARD_TEST(a_fork_during_tuning_gives_the_child_an_error),
        CARD_TEST(a_child_does_not_wait_for_its_parents_callback),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
