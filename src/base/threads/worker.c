#include "base/threads/worker.h"

#include <assert.h>
#include <math.h>
#include <signal.h>

#include "base/numbers/arith.h"
#include "base/system/clock.h"
#include "base/system/cpu.h"

_Atomic int heft_runs_in_progress;
_Thread_local struct heft_run_group *heft_current_run_group;

/* Waits are short, so this spins at first. Then it yields, in case the other thread needs this
 * core. */
static void back_off(unsigned turn)
{
    const unsigned spins_before_yielding = 4096;
    if (turn < spins_before_yielding)
        heft_relax();
    else
        sched_yield();
}

/* What a waiting thread has yet to fetch. Memory would otherwise be idle between two loops. */
typedef struct fetching {
    const char *at;
    int64_t left;
} fetching;

static fetching start_fetching(heft_streams streams, int place)
{
    const int64_t most = 256 << 10;
    if (streams.part_bytes == 0)
        return (fetching){0};
    return (fetching){streams.data + place * streams.part_bytes,
                      heft_min(streams.part_bytes, most)};
}

/* A few lines, so that the wait's end is soon noticed. False if there are no more. */
static bool fetch_some(fetching *ahead)
{
    const int64_t bytes = 8 * HEFT_ALIGNMENT;
    if (ahead->left < bytes)
        return false;
    for (int64_t i = 0; i < bytes; i += HEFT_ALIGNMENT)
        __builtin_prefetch(ahead->at + i, 0, 2);
    *ahead = (fetching){ahead->at + bytes, ahead->left - bytes};
    return true;
}

static void init_mailbox(heft_worker *worker, bool engaged)
{
    worker->work_item = NULL;
    worker->engaged = engaged;
    worker->asleep = false;
    worker->woken = false;
    worker->spin_us = 0;
    pthread_mutex_init(&worker->mutex, NULL);
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&worker->wake, &attributes);
    pthread_condattr_destroy(&attributes);
}

static void wake_if_asleep(heft_worker *worker)
{
    if (!worker->asleep)
        return;
    pthread_mutex_lock(&worker->mutex);
    pthread_cond_signal(&worker->wake);
    pthread_mutex_unlock(&worker->mutex);
}

static void sleep_until(heft_worker *self, double until_us)
{
    pthread_mutex_lock(&self->mutex);
    self->asleep = true;
    bool wanted = self->work_item || self->woken;
    if (!wanted && isinf(until_us)) {
        pthread_cond_wait(&self->wake, &self->mutex);
    } else if (!wanted) {
        time_t seconds = (time_t)fmin(until_us / 1e6, INT32_MAX);
        struct timespec until = {seconds, (long)(fmod(until_us, 1e6) * 1e3)};
        pthread_cond_timedwait(&self->wake, &self->mutex, &until);
    }
    self->asleep = false;
    pthread_mutex_unlock(&self->mutex);
}

static bool serve_offer(heft_worker *self, fetching *ahead)
{
    const heft_work_item *offered = atomic_load_explicit(&self->work_item, memory_order_relaxed);
    if (!offered)
        return false;
    __builtin_prefetch(offered);
    heft_work_item *work_item = atomic_exchange(&self->work_item, NULL);
    if (!work_item)
        return false;
    heft_fetch_for_writing(&self->engaged);
    struct heft_run_group *own = heft_current_run_group;
    heft_current_run_group = work_item->run_group;
    heft_float_mode own_mode = heft_get_float_mode();
    heft_set_float_mode(work_item->float_mode);
    *ahead = start_fetching(work_item->next, self->place);
    work_item->serve(work_item, self->place);
    heft_set_float_mode(own_mode);
    heft_current_run_group = own;
    /* In this order, the worker is free by the time that the caller makes its next offer. */
    atomic_store_explicit(&self->engaged, false, memory_order_release);
    atomic_fetch_sub_explicit(&work_item->helpers, 1, memory_order_release);
    return true;
}

static void serve_until(heft_worker *self, double until_us)
{
    double idle_since = heft_now_us();
    fetching ahead = {0};
    for (unsigned turn = 0; !atomic_load_explicit(&self->woken, memory_order_relaxed); turn++) {
        if (serve_offer(self, &ahead))
            idle_since = heft_now_us();
        if (!fetch_some(&ahead))
            heft_relax();
        if (turn % 64 != 0)
            continue;
        double now = heft_now_us();
        if (now >= until_us)
            return;
        if (now - idle_since >= self->spin_us || heft_runs_in_progress > self->room) {
            sleep_until(self, until_us);
            /* The offer that woke it may be gone by now, but more are likely to follow. */
            idle_since = heft_now_us();
        }
    }
}

static void *serve_for_ever(void *worker)
{
    serve_until(worker, INFINITY);
    return NULL;
}

bool heft_start_thread(void *(*body)(void *), void *argument, const char *name,
                       const cpu_set_t *processors)
{
    /* Signals are for the program's own threads. */
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_t thread;
    heft_float_mode mode = heft_keep_denormals(); /* which the thread inherits */
    bool started = pthread_create(&thread, NULL, body, argument) == 0;
    heft_set_float_mode(mode);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (!started)
        return false;
    pthread_setname_np(thread, name);
    if (processors)
        pthread_setaffinity_np(thread, sizeof *processors, processors);
    pthread_detach(thread);
    return true;
}

bool heft_worker_start(heft_worker *worker, const cpu_set_t *processors)
{
    init_mailbox(worker, false);
    worker->started = heft_start_thread(serve_for_ever, worker, "heft worker", processors);
    return worker->started;
}

static void note_asked(heft_work_item *work_item, heft_worker *worker)
{
    for (int i = 0; work_item->lasting && i < work_item->asked_count; i++)
        if (work_item->asked[i] == worker)
            return;
    assert(work_item->asked_count < HEFT_MOST_ASKED);
    work_item->asked[work_item->asked_count++] = worker;
}

bool heft_worker_offer(heft_worker *worker, const heft_offer *offer)
{
    heft_work_item *work_item = offer->work_item;
    if (atomic_load_explicit(&worker->engaged, memory_order_relaxed) ||
        atomic_exchange_explicit(&worker->engaged, true, memory_order_acquire))
        return false;
    atomic_fetch_add_explicit(&work_item->helpers, 1, memory_order_relaxed);
    note_asked(work_item, worker);
    worker->place = offer->place;
    atomic_store_explicit(&worker->spin_us, offer->spin_us, memory_order_relaxed);
    atomic_store_explicit(&worker->room, offer->room, memory_order_relaxed);
    worker->work_item = work_item;
    wake_if_asleep(worker);
    return true;
}

static void take_back(heft_worker *worker, heft_work_item *work_item)
{
    heft_work_item *expected = work_item;
    if (atomic_load_explicit(&worker->work_item, memory_order_relaxed) == work_item &&
        atomic_compare_exchange_strong(&worker->work_item, &expected, NULL)) {
        atomic_store_explicit(&worker->engaged, false, memory_order_release);
        atomic_fetch_sub_explicit(&work_item->helpers, 1, memory_order_relaxed);
    }
}

void heft_work_item_join(heft_work_item *work_item)
{
    for (int i = 0; i < work_item->asked_count; i++)
        take_back(work_item->asked[i], work_item);
    fetching ahead = start_fetching(work_item->next, 0);
    for (unsigned turn = 0; atomic_load_explicit(&work_item->helpers, memory_order_acquire); turn++)
        if (!fetch_some(&ahead))
            back_off(turn);
    for (int i = 0; i < work_item->asked_count; i++) /* for the next offer */
        heft_fetch_for_writing(&work_item->asked[i]->engaged);
}

void heft_waiter_init(heft_worker *waiter)
{
    init_mailbox(waiter, true);
}

void heft_waiter_release(heft_worker *waiter)
{
    pthread_cond_destroy(&waiter->wake);
    pthread_mutex_destroy(&waiter->mutex);
}

void heft_waiter_serve(heft_worker *waiter, int spin_us, double until_us)
{
    waiter->spin_us = spin_us;
    waiter->room = heft_cpu_info()->usable_cores;
    waiter->engaged = false;
    serve_until(waiter, until_us);
    waiter->woken = false;
    /* An offer may be on its way, and must be served or taken back before the mailbox closes. */
    for (unsigned turn = 0; atomic_exchange(&waiter->engaged, true); turn++)
        if (!serve_offer(waiter, &(fetching){0}))
            back_off(turn);
}

void heft_waiter_wake(heft_worker *waiter)
{
    waiter->woken = true;
    wake_if_asleep(waiter);
}
