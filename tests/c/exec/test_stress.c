/* Random graphs under random settings, with random delays, failures and cancellations. A run that
 * succeeds must give the bits that `linear` gives. HEFT_TEST_RUNS sets how many runs there are. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/numbers/random.h"
#include "base/phrase.h"
#include "support/formula.h"
#include "support/on_card.h"

enum {
    CONTEXTS = 3,
    ROUNDS_FOR_EACH_GRAPH = 8
};

static uint64_t seed = 1;
static int outcomes[HEFT_CANCELLED + 1];

static int below(int limit)
{
    return (int)heft_random_between(&seed, 0, limit - 1);
}

static const char *random_options(void)
{
    static const char *const executors[] = {"linear", "dataflow", "parallel", "parallel",
                                            "parallel"};
    static const char *const switches[] = {
        "skip_busy_streams", "queue_unchecked",    "roots_on_caller", "inline_children",
        "finish_chains",     "workers_per_device", "private_workers"};
    heft_phrase options = {&test_arena};
    heft_phrase_add(&options, "cache=none executor=%s", executors[below(HEFT_COUNT(executors))]);
    heft_phrase_add(&options, " threads=%d", 1 + below(4));
    heft_phrase_add(&options, " streams=%d", 1 + below(4));
    heft_phrase_add(&options, " spin_us=%d", 20 * below(2));
    if (below(4) == 0)
        heft_phrase_add(&options, " tasks_at_once=%d one_chain=off", 1 + below(3));
    for (int i = 0; i < HEFT_COUNT(switches); i++)
        if (below(3) == 0)
            heft_phrase_add(&options, " %s=%s", switches[i], below(2) ? "on" : "off");

    heft_phrase_add(&options, " place=");
    int cards_share = below(4);
    for (int digit = 0; digit <= 9; digit++)
        if (below(3) < cards_share)
            heft_phrase_add(&options, "node:*%d=card;", digit);
    heft_phrase_add(&options, "cpu");
    return heft_phrase_text(&options);
}

static void check_outcome(heft_context *context, heft_status status, const heft_error *error,
                          bool troubled, const float *expected)
{
    if (!troubled)
        assert_ok(status, error);
    if (status == HEFT_OK)
        assert_memory_equal(result_of(context), expected, LENGTH * sizeof *expected);
    else if (status != HEFT_CANCELLED && !strstr(error->message, "card:0 failed"))
        assert_fails(status, error, HEFT_BAD_INPUT, "a planted failure");
    outcomes[status == HEFT_OK || status == HEFT_CANCELLED ? status : HEFT_BAD_INPUT]++;
}

/* The first context runs on this thread, and the others beside it. */
static void run_round(heft_context *const *contexts, const float *expected)
{
    heft_error error;
    bool fails = below(3) == 0;
    bool cancels = below(3) == 0;
    card.steps_until_failure = fails ? 1 + below(30) : 0;
    heft_context_set_timeout(contexts[0], cancels ? 1e-6 * (1 + below(500)) : 0);
    for (int i = 1; i < CONTEXTS; i++)
        assert_ok(heft_context_start(contexts[i], NULL, NULL, &error), &error);
    if (cancels) {
        usleep((useconds_t)below(300));
        heft_context_cancel(contexts[1]);
    }
    for (int i = 0; i < CONTEXTS; i++) {
        heft_status status = (i ? heft_context_wait : heft_context_run)(contexts[i], &error);
        check_outcome(contexts[i], status, &error, fails || (cancels && i < 2), expected);
    }
    assert_int_equal(tally.queued, 0);
    assert_int_equal(tally.in_progress, 0);
}

static void try_a_graph(void)
{
    heft_error error;
    const char *formula = random_formula(6 + below(24), &seed, &test_arena);
    heft_context *linear = context_for(formula, "cache=none devices=cpu executor=linear");
    card.steps_until_failure = 0;
    assert_ok(heft_context_run(linear, &error), &error);

    const heft_model *model = open_formula(formula, random_options());
    heft_context *contexts[CONTEXTS];
    for (int i = 0; i < CONTEXTS; i++)
        contexts[i] = create_context(model);
    for (int round = 0; round < ROUNDS_FOR_EACH_GRAPH; round++)
        run_round(contexts, result_of(linear));
    for (int i = 0; i < CONTEXTS; i++)
        heft_context_destroy(contexts[i]);
    close_formulas();
}

static void runs_end_and_are_right(void **state)
{
    (void)state;
    const char *setting = getenv("HEFT_TEST_RUNS");
    long runs = setting ? strtol(setting, NULL, 10) : 1000;
    card.jitter_us = 100;
    for (; runs > 0; runs -= (long)CONTEXTS * ROUNDS_FOR_EACH_GRAPH) {
        alarm(PATIENCE_SECONDS);
        try_a_graph();
    }
    print_message("%d runs succeeded, %d failed and %d were cancelled\n", outcomes[HEFT_OK],
                  outcomes[HEFT_BAD_INPUT], outcomes[HEFT_CANCELLED]);
    assert_true(outcomes[HEFT_OK] && outcomes[HEFT_BAD_INPUT] && outcomes[HEFT_CANCELLED]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {CARD_TEST(runs_end_and_are_right)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
