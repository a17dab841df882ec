#include "base/threads/ranges.h"

#include "base/numbers/arith.h"

enum {
    LEAST_RANGE_COST = 8192, /* a few microseconds */
    RANGES_PER_THREAD = 4
};

typedef struct ranges {
    const void *argument;
    heft_range_body *body;
    int64_t count;
    int64_t parts;
} ranges;

static void run_range(void *argument, int64_t index, int worker)
{
    const ranges *all = argument;
    all->body(all->argument, all->count * index / all->parts, all->count * (index + 1) / all->parts,
              worker);
}

void heft_parallel_ranges(heft_share share, int64_t count, int64_t cost, heft_range_body *body,
                          const void *argument)
{
    int64_t threads = share.threads;
    double worth = (double)count * (double)cost / LEAST_RANGE_COST;
    if (threads < 2 || count < 2 || worth < 2) {
        body(argument, 0, count, 0);
        return;
    }
    /* Equal parts for each thread keep data on the core that the previous step left it on. */
    int64_t most = threads * RANGES_PER_THREAD;
    int64_t parts = worth < (double)most ? (int64_t)worth : most;
    parts = heft_min(parts, count);
    if (parts > threads)
        parts -= parts % threads;
    ranges all = {argument, body, count, parts};
    heft_parallel_for(share, parts, run_range, &all);
}
