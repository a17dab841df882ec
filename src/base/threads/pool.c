/* Parallel loops. A caller describes its loop on its own stack, and offers it to idle workers. */
#include "base/threads/pool.h"

#include <assert.h>
#include <stddef.h>

#include "base/numbers/arith.h"
#include "base/system/clock.h"
#include "base/system/cpu.h"
#include "base/threads/run_group.h"

/* The iterations that one thread starts on. It takes from the front, and helpers from the back. */
typedef struct iteration_range {
    alignas(HEFT_ALIGNMENT) _Atomic int64_t left;
    _Atomic int64_t end;
    int64_t start;
} iteration_range;

/* All that a worker needs to start lies in the first line of the cache. */
typedef struct shared_loop {
    heft_loop_body *body;
    void *argument;
    int threads;
    heft_work_item work_item;
    iteration_range ranges[HEFT_MAX_THREADS];
} shared_loop;

static bool claim(iteration_range *range)
{
    return atomic_load_explicit(&range->left, memory_order_relaxed) > 0 &&
           atomic_fetch_sub_explicit(&range->left, 1, memory_order_relaxed) > 0;
}

/* A worker starts a little after the caller, and would lose its last iteration to it in every short
 * loop. That iteration's data would then cross between the cores, which takes longer than waiting.
 */
static void wait_for_owner(const iteration_range *range)
{
    const double patience_us = 2;
    const int64_t left = atomic_load_explicit(&range->left, memory_order_relaxed);
    const bool has_started =
        left < atomic_load_explicit(&range->end, memory_order_relaxed) - range->start;
    if (left <= 0 || !has_started)
        return;
    for (const double until = heft_now_us() + patience_us; heft_now_us() < until;)
        heft_relax();
}

static void work(heft_work_item *work_item, int place)
{
    shared_loop *shared = (shared_loop *)((char *)work_item - offsetof(shared_loop, work_item));
    iteration_range *own = &shared->ranges[place];
    heft_fetch_for_writing(own);
    __builtin_prefetch(shared->argument);
    __builtin_prefetch((char *)shared->argument + HEFT_ALIGNMENT);
    for (int64_t index = own->start; claim(own); index++)
        shared->body(shared->argument, index, place);

    for (int i = 1; i < shared->threads; i++) {
        iteration_range *other = &shared->ranges[(place + i) % shared->threads];
        wait_for_owner(other);
        while (claim(other)) {
            int64_t end = atomic_fetch_sub_explicit(&other->end, 1, memory_order_relaxed);
            shared->body(shared->argument, end - 1, place);
        }
    }
}

static void run_shared(heft_share share, int64_t count, heft_loop_body *body, void *argument)
{
    shared_loop shared; /* only the ranges in use are initialised */
    shared.body = body;
    shared.argument = argument;
    shared.threads = (int)heft_min(share.threads, count);
    for (int i = 0; i < shared.threads; i++) {
        iteration_range *range = &shared.ranges[i];
        int64_t end = count * (i + 1) / shared.threads;
        range->start = count * i / shared.threads;
        atomic_init(&range->end, end);
        atomic_init(&range->left, end - range->start);
    }

    heft_work_item *work_item = &shared.work_item;
    heft_work_item_init(work_item, work);
    work_item->next = share.next;
    int place = 1;
    if (work_item->run_group) {
        heft_offer offer = {work_item, place, share.spin_us, heft_cpu_info()->usable_cores};
        place += heft_worker_offer(&work_item->run_group->caller, &offer);
    }
    heft_offer_work(work_item, share, place, shared.threads - place);
    work(work_item, 0);
    heft_work_item_join(work_item);
}

void heft_parallel_for(heft_share share, int64_t count, heft_loop_body *body, void *argument)
{
    assert(share.threads <= HEFT_MAX_THREADS);
    if (share.threads > 1 && count > 1) {
        run_shared(share, count, body, argument);
        return;
    }
    for (int64_t index = 0; index < count; index++)
        body(argument, index, 0);
}
