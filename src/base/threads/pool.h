/* Parallel loops, on the process's one thread pool, which starts on first use and survives fork.
 *
 * The caller takes part in its own loop, and never waits for a worker to wake. How many workers
 * come depends on what else the process is doing, so a result must not depend on which thread runs
 * which iteration. worker.h says how work reaches a thread, and run_group.h how concurrent runs
 * share the cores. */
#ifndef HEFT_BASE_THREADS_POOL_H
#define HEFT_BASE_THREADS_POOL_H

#include <stdint.h>

enum {
    HEFT_MAX_THREADS = 256
};

/* Memory that a loop reads once, with an equal part for each thread. */
typedef struct heft_streams {
    const char *data;
    int64_t part_bytes; /* 0 for none */
} heft_streams;

/* How much of the pool a caller takes. */
typedef struct heft_share {
    int threads; /* the caller included */
    int spin_us; /* how long workers then wait for more work before they sleep */

    /* Those of a loop that is soon to follow. A thread that waits fetches the start of its part. */
    heft_streams next;
} heft_share;

/* `worker` is below the share's thread count, and differs between iterations that run at once. */
typedef void heft_loop_body(void *argument, int64_t index, int worker);

/* Runs iterations 0 to count - 1, and returns when all have finished. Each thread starts on its own
 * contiguous range, then helps the others. The caller takes part, and may end up doing it all, so
 * iterations must not wait for each other. With one thread or one iteration this is a plain loop.
 */
void heft_parallel_for(heft_share share, int64_t count, heft_loop_body *body, void *argument);

#endif
