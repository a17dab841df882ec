#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/numbers/arith.h"
#include "base/threads/pool.h"
#include "support/check.h"

enum {
    MOST_ITERATIONS = 200,
    MOST_THREADS = 5
};

/* cmocka's assertions are for one thread, so iterations only keep a record. */
typedef struct record {
    int threads;
    _Atomic int runs[MOST_ITERATIONS];
    _Atomic bool busy[MOST_THREADS];
    _Atomic bool faulty;
} record;

static void note(void *argument, int64_t index, int worker)
{
    record *seen = argument;
    if (worker < 0 || worker >= seen->threads || atomic_exchange(&seen->busy[worker], true)) {
        seen->faulty = true;
        return;
    }
    seen->runs[index]++;
    if (index == 0)
        sched_yield(); /* lets others in, however few cores there are */
    seen->busy[worker] = false;
}

/* Whether each iteration ran once, under a worker number that nobody else had at the time. */
static bool runs_properly(heft_share share, int count)
{
    record seen = {.threads = share.threads};
    heft_parallel_for(share, count, note, &seen);
    for (int i = 0; i < MOST_ITERATIONS; i++)
        if (seen.runs[i] != (i < count))
            return false;
    return !seen.faulty;
}

static bool every_size_runs_properly(int spin_us)
{
    static const int counts[] = {0, 1, 2, 3, 7, MOST_ITERATIONS};
    for (int threads = 1; threads <= MOST_THREADS; threads++)
        for (int i = 0; i < HEFT_COUNT(counts); i++)
            if (!runs_properly((heft_share){threads, spin_us}, counts[i]))
                return false;
    return true;
}

static void every_iteration_runs_once_under_a_number_of_its_own(void **state)
{
    (void)state;
    assert_true(every_size_runs_properly(0));
    assert_true(every_size_runs_properly(50));
}

static void wait_for_the_other(void *argument, int64_t index, int worker)
{
    (void)index;
    (void)worker;
    _Atomic int *arrived = argument;
    ++*arrived;
    while (*arrived < 2)
        usleep(100);
}

/* Real iterations may not wait for each other. These do, so that this returns only if a worker
 * helps. */
static void demand_help(void)
{
    _Atomic int arrived = 0;
    alarm(PATIENCE_SECONDS);
    heft_parallel_for((heft_share){2, 0}, 2, wait_for_the_other, &arrived);
    alarm(0);
}

static void a_sleeping_worker_wakes(void **state)
{
    (void)state;
    for (int round = 0; round < 10; round++) {
        demand_help();
        usleep(1000);
    }
}

static void *call_pool(void *result)
{
    *(bool *)result = every_size_runs_properly(0) && every_size_runs_properly(50);
    return NULL;
}

static void callers_share_the_pool(void **state)
{
    (void)state;
    pthread_t callers[4];
    bool proper[HEFT_COUNT(callers)];
    for (int i = 0; i < HEFT_COUNT(callers); i++)
        assert_int_equal(pthread_create(&callers[i], NULL, call_pool, &proper[i]), 0);
    for (int i = 0; i < HEFT_COUNT(callers); i++)
        pthread_join(callers[i], NULL);
    for (int i = 0; i < HEFT_COUNT(callers); i++)
        assert_true(proper[i]);
}

static void run_inner_loop(void *argument, int64_t index, int worker)
{
    (void)worker;
    _Atomic int *proper = argument;
    *proper += runs_properly((heft_share){MOST_THREADS, 0}, (int)index);
}

static void an_iteration_may_use_the_pool(void **state)
{
    (void)state;
    _Atomic int proper = 0;
    heft_parallel_for((heft_share){3, 0}, 30, run_inner_loop, &proper);
    assert_int_equal(proper, 30);
}

static void a_forked_child_gets_workers_of_its_own(void **state)
{
    (void)state;
    demand_help();
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        demand_help();
        _exit(!every_size_runs_properly(0));
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    demand_help();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_iteration_runs_once_under_a_number_of_its_own),
        cmocka_unit_test(a_sleeping_worker_wakes),
        cmocka_unit_test(callers_share_the_pool),
        cmocka_unit_test(an_iteration_may_use_the_pool),
        cmocka_unit_test(a_forked_child_gets_workers_of_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
