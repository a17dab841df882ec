#include "engines/simd/streaming.h"

enum {
    LEAST_TASK_COST = 8192, /* a few microseconds */
    TASKS_PER_THREAD = 4
};

typedef struct ranges {
    const void *argument;
    range_task *task;
    int64_t count;
    int64_t each;
} ranges;

static void run_range(void *argument, int64_t index, int worker)
{
    const ranges *all = argument;
    int64_t first = index * all->each;
    all->task(all->argument, first, heft_min(first + all->each, all->count), worker);
}

void HEFT_SIMD(for_ranges)(heft_share share, int64_t count, int64_t cost, range_task *task,
                           const void *argument)
{
    int64_t threads = share.threads;
    double worth = (double)count * (double)cost / LEAST_TASK_COST;
    if (threads < 2 || count < 2 || worth < 2) {
        task(argument, 0, count, 0);
        return;
    }
    /* Equal parts for each thread keep data on the core that the previous step left it on. */
    int64_t most = threads * TASKS_PER_THREAD;
    int64_t tasks = worth < (double)most ? (int64_t)worth : most;
    if (tasks > threads)
        tasks -= tasks % threads;
    ranges all = {argument, task, count, heft_ceil_div(count, tasks)};
    heft_parallel_for(share, heft_ceil_div(count, all.each), run_range, &all);
}

double HEFT_SIMD(estimate_stream)(const heft_site *site)
{
    const double bytes_per_us = 20000;
    const double operations_per_us = 16000;
    double moving = heft_call_bytes(&site->call) / bytes_per_us;
    double computing = heft_call_operations(&site->call) / operations_per_us;
    return 0.03 + moving + computing;
}

heft_layout HEFT_SIMD(strided_input)(const heft_site *site, int input)
{
    (void)site;
    (void)input;
    return HEFT_STRIDED;
}

heft_layout HEFT_SIMD(like_inputs)(const heft_site *site)
{
    (void)site;
    return HEFT_LIKE_INPUTS;
}

bool HEFT_SIMD(channels_are_innermost)(const heft_array *x)
{
    return x->rank >= 3 && x->dims[1] > 1 && x->strides[1] == 1 && !heft_is_dense(x);
}

heft_layout HEFT_SIMD(nearest_layout)(const heft_site *site)
{
    return HEFT_SIMD(channels_are_innermost)(site->call.inputs[0]) ? HEFT_CHANNELS_LAST
                                                                   : HEFT_PLAIN;
}

heft_layout HEFT_SIMD(nearest_input_layout)(const heft_site *site, int input)
{
    return input == 0 ? HEFT_SIMD(nearest_layout)(site) : HEFT_PLAIN;
}
