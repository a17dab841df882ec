#include "base/threads/worker.h"

#include <math.h>
#include <signal.h>

#include "base/system/clock.h"
#include "base/system/cpu.h"

_Atomic int heft_runs_in_progress;
_Thread_local struct heft_crew *heft_current_crew;

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* What is waited for is a moment's work, unless its thread needs this core to do it. */
static void be_patient(unsigned turn)
{
    const unsigned patience = 4096;
    if (turn < patience)
        relax();
    else
        sched_yield();
}

static void init_mailbox(heft_worker *worker, bool engaged)
{
    worker->errand = NULL;
    worker->engaged = engaged;
    worker->asleep = false;
    worker->summoned = false;
    worker->spin_us = 0;
    pthread_mutex_init(&worker->mutex, NULL);
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&worker->wake, &attributes);
    pthread_condattr_destroy(&attributes);
}

static void rouse(heft_worker *worker)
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
    bool wanted = self->errand || self->summoned;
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

static bool serve_offer(heft_worker *self)
{
    if (!atomic_load_explicit(&self->errand, memory_order_relaxed))
        return false;
    heft_errand *errand = atomic_exchange(&self->errand, NULL);
    if (!errand)
        return false;
    struct heft_crew *own = heft_current_crew;
    heft_current_crew = errand->crew;
    heft_float_mode own_mode = heft_get_float_mode();
    heft_set_float_mode(errand->float_mode);
    errand->serve(errand, self->place);
    heft_set_float_mode(own_mode);
    heft_current_crew = own;
    /* In this order, the worker is free by the time that the caller makes its next offer. */
    atomic_store_explicit(&self->engaged, false, memory_order_release);
    atomic_fetch_sub_explicit(&errand->helpers, 1, memory_order_release);
    return true;
}

static void serve_until(heft_worker *self, double until_us)
{
    double idle_since = heft_now_us();
    for (unsigned turn = 0; !atomic_load_explicit(&self->summoned, memory_order_relaxed); turn++) {
        if (serve_offer(self))
            idle_since = heft_now_us();
        relax();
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

static void note_asked(heft_errand *errand, heft_worker *worker)
{
    for (int i = 0; errand->lasting && i < errand->asked_count; i++)
        if (errand->asked[i] == worker)
            return;
    errand->asked[errand->asked_count++] = worker;
}

bool heft_worker_offer(heft_worker *worker, const heft_offer *offer)
{
    heft_errand *errand = offer->errand;
    if (atomic_load_explicit(&worker->engaged, memory_order_relaxed) ||
        atomic_exchange_explicit(&worker->engaged, true, memory_order_acquire))
        return false;
    worker->place = offer->place;
    atomic_store_explicit(&worker->spin_us, offer->spin_us, memory_order_relaxed);
    atomic_store_explicit(&worker->room, offer->room, memory_order_relaxed);
    atomic_fetch_add_explicit(&errand->helpers, 1, memory_order_relaxed);
    note_asked(errand, worker);
    worker->errand = errand;
    rouse(worker);
    return true;
}

static void take_back(heft_worker *worker, heft_errand *errand)
{
    heft_errand *expected = errand;
    if (atomic_load_explicit(&worker->errand, memory_order_relaxed) == errand &&
        atomic_compare_exchange_strong(&worker->errand, &expected, NULL)) {
        atomic_store_explicit(&worker->engaged, false, memory_order_release);
        atomic_fetch_sub_explicit(&errand->helpers, 1, memory_order_relaxed);
    }
}

void heft_errand_dismiss(heft_errand *errand)
{
    for (int i = 0; i < errand->asked_count; i++)
        take_back(errand->asked[i], errand);
    for (unsigned turn = 0; atomic_load_explicit(&errand->helpers, memory_order_acquire); turn++)
        be_patient(turn);
}

void heft_guest_init(heft_worker *guest)
{
    init_mailbox(guest, true);
}

void heft_guest_release(heft_worker *guest)
{
    pthread_cond_destroy(&guest->wake);
    pthread_mutex_destroy(&guest->mutex);
}

void heft_guest_serve(heft_worker *guest, int spin_us, double until_us)
{
    guest->spin_us = spin_us;
    guest->room = heft_cpu_info()->usable_cores;
    guest->engaged = false;
    serve_until(guest, until_us);
    guest->summoned = false;
    /* An offer may be on its way, and must be served or taken back before the mailbox closes. */
    for (unsigned turn = 0; atomic_exchange(&guest->engaged, true); turn++)
        if (!serve_offer(guest))
            be_patient(turn);
}

void heft_guest_summon(heft_worker *guest)
{
    guest->summoned = true;
    rouse(guest);
}
