/* The process's one thread pool. It starts on first use and survives fork. */
#ifndef HEFT_BASE_THREADS_POOL_H
#define HEFT_BASE_THREADS_POOL_H

#include <stdint.h>

enum {
    HEFT_MAX_THREADS = 256
};

/* How much of the pool a caller takes. */
typedef struct heft_share {
    int threads; /* the caller included */
    int spin_us; /* how long workers then wait for more work before they sleep */
} heft_share;

/* `worker` is below the share's thread count, and no two tasks that run at once have the same. */
typedef void heft_loop_body(void *argument, int64_t index, int worker);

/* Runs tasks 0 to count - 1, and returns when all have finished. Each thread starts on its own
 * contiguous range, then helps the others. The caller takes part, and may end up doing it all, so
 * tasks must not wait for each other. With one thread or one task this is a plain loop. */
void heft_parallel_for(heft_share share, int64_t count, heft_loop_body *task, void *argument);

#endif
