/* One thread of the pool, which is offered work items through a mailbox of its own. Whoever makes
 * an offer takes it back if it has not been picked up in time, so a slow or sleeping worker delays
 * nobody. Nothing is locked unless a thread starts, sleeps or wakes. */
#ifndef HEFT_BASE_THREADS_WORKER_H
#define HEFT_BASE_THREADS_WORKER_H

#include <pthread.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/memory/alloc.h"
#include "base/system/float_mode.h"
#include "base/threads/pool.h"

typedef struct heft_work_item heft_work_item;

typedef struct heft_offer {
    heft_work_item *work_item;
    int place;
    int spin_us;
    int room; /* with more runs than this in progress, the worker has no core to spin on */
} heft_offer;

/* A line of the cache can take 200 ns to pass between cores. So what the worker polls has a line of
 * its own, which an offer writes in one go. */
typedef struct heft_worker {
    alignas(HEFT_ALIGNMENT) _Atomic(heft_work_item *) work_item;
    _Atomic bool asleep;
    _Atomic bool woken; /* set by heft_waiter_wake */
    _Atomic int spin_us;
    _Atomic int room;
    int place;

    /* From before an offer until it is taken back or finished with. */
    alignas(HEFT_ALIGNMENT) _Atomic bool engaged;

    alignas(HEFT_ALIGNMENT) _Atomic bool started;
    pthread_mutex_t mutex;
    pthread_cond_t wake;
} heft_worker;

enum {
    HEFT_MOST_ASKED = HEFT_MAX_THREADS + 64
};

/* Work that any number of workers may join. One thread at a time makes offers of it. */
struct heft_work_item {
    void (*serve)(heft_work_item *work_item, int place);
    struct heft_run_group *run_group;
    heft_float_mode float_mode; /* that of the thread whose work it is */
    _Atomic int helpers;        /* offers not yet taken back or finished with */
    heft_streams next;          /* see heft_share */
    bool lasting;               /* whether one worker may be asked more than once */
    int asked_count;
    heft_worker *asked[HEFT_MOST_ASKED];
};

/* The runs in progress in the process, each of which has a thread at work on it. */
extern _Atomic int heft_runs_in_progress;

/* The group that this thread is working for, or NULL; see run_group.h. */
extern _Thread_local struct heft_run_group *heft_current_run_group;

/* For each turn of a loop that waits. */
static inline void heft_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* Starts to fetch a line that this thread will write. */
static inline void heft_fetch_for_writing(const volatile void *address)
{
#ifdef __x86_64__
    __asm__("prefetchw %0" : : "m"(*(const volatile char *)address));
#else
    __builtin_prefetch((const void *)address, 1);
#endif
}

/* A detached thread that takes no signals and keeps denormals. `processors` may be NULL. */
bool heft_start_thread(void *(*body)(void *), void *argument, const char *name,
                       const cpu_set_t *processors);

/* Starts the worker's thread. */
bool heft_worker_start(heft_worker *worker, const cpu_set_t *processors);

/* False if the worker is busy. */
bool heft_worker_offer(heft_worker *worker, const heft_offer *offer);

/* Takes back the offers that were not picked up, and waits until the other workers have finished.
 */
void heft_work_item_join(heft_work_item *work_item);

/* A waiter is a mailbox without a thread of its own. An idle thread serves it until
 * heft_waiter_wake is called, or until `until_us` on heft_now_us, which may be infinite. If the
 * wake comes first, heft_waiter_serve returns at once. */
void heft_waiter_init(heft_worker *waiter);
void heft_waiter_release(heft_worker *waiter);
void heft_waiter_serve(heft_worker *waiter, int spin_us, double until_us);
void heft_waiter_wake(heft_worker *waiter);

#endif
