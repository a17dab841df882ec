#include "base/threads/run_group.h"

#include <assert.h>
#include <string.h>

#include "base/numbers/arith.h"
#include "base/system/cpu.h"
#include "base/system/numa.h"

enum {
    MOST_DEVICES = 32
};

struct heft_team {
    heft_worker workers[HEFT_MAX_THREADS];
    heft_team *next;
    bool taken;
};

static heft_team shared_team;
static heft_team device_team;
static _Atomic(const void *) devices_served[MOST_DEVICES];

/* Guards starting threads, and the list of private teams. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static heft_team *private_teams;

static void forget_team(heft_team *team)
{
    for (int i = 0; i < HEFT_MAX_THREADS; i++)
        team->workers[i].started = false;
}

/* Only the thread that forked lives on in the child, which starts new workers when it needs them.
 */
static void forget_workers(void)
{
    forget_team(&shared_team);
    forget_team(&device_team);
    for (heft_team *team = private_teams; team; team = team->next)
        forget_team(team);
    heft_runs_in_progress = heft_current_run_group != NULL;
    pthread_mutex_init(&lock, NULL);
}

static void register_for_fork(void)
{
    pthread_atfork(NULL, NULL, forget_workers);
}

static void watch_for_fork(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_for_fork);
}

heft_team *heft_team_acquire(void)
{
    watch_for_fork();
    pthread_mutex_lock(&lock);
    heft_team *team = private_teams;
    while (team && team->taken)
        team = team->next;
    if (!team && (team = heft_alloc_data(sizeof *team))) {
        memset(team, 0, sizeof *team);
        team->next = private_teams;
        private_teams = team;
    }
    if (team)
        team->taken = true;
    pthread_mutex_unlock(&lock);
    return team;
}

void heft_team_release(heft_team *team)
{
    if (!team)
        return;
    pthread_mutex_lock(&lock);
    assert(team->taken);
    team->taken = false;
    pthread_mutex_unlock(&lock);
}

heft_run_group *heft_run_group_create(heft_team *team)
{
    watch_for_fork();
    heft_run_group *run_group = heft_alloc_data(sizeof *run_group);
    if (run_group) {
        run_group->team = team;
        heft_waiter_init(&run_group->caller);
    }
    return run_group;
}

void heft_run_group_destroy(heft_run_group *run_group)
{
    if (run_group)
        heft_waiter_release(&run_group->caller);
    heft_free(run_group);
}

heft_run_group *heft_run_group_enter(heft_run_group *run_group)
{
    heft_run_group *previous = heft_current_run_group;
    heft_current_run_group = run_group;
    if (!previous)
        atomic_fetch_add_explicit(&heft_runs_in_progress, 1, memory_order_relaxed);
    return previous;
}

void heft_run_group_leave(heft_run_group *previous)
{
    heft_current_run_group = previous;
    if (!previous)
        atomic_fetch_sub_explicit(&heft_runs_in_progress, 1, memory_order_relaxed);
}

void heft_work_item_init(heft_work_item *work_item, void (*serve)(heft_work_item *, int))
{
    work_item->serve = serve;
    work_item->run_group = heft_current_run_group;
    work_item->float_mode = heft_get_float_mode();
    work_item->next = (heft_streams){0};
    work_item->lasting = false;
    work_item->asked_count = 0;
    atomic_init(&work_item->helpers, 0);
}

/* If a thread cannot be started, those that there are do the work. */
static bool ensure_started(heft_worker *worker, const cpu_set_t *processors)
{
    if (atomic_load_explicit(&worker->started, memory_order_acquire))
        return true;
    watch_for_fork();
    pthread_mutex_lock(&lock);
    bool started = worker->started || heft_worker_start(worker, processors);
    pthread_mutex_unlock(&lock);
    return started;
}

int heft_offer_work(heft_work_item *work_item, heft_share share, int place, int wanted)
{
    heft_team *team = work_item->run_group && work_item->run_group->team
                          ? work_item->run_group->team
                          : &shared_team;
    int cores = (int)heft_clamp(heft_cpu_info()->usable_cores, share.threads, HEFT_MAX_THREADS);
    int runs = (int)heft_max(atomic_load_explicit(&heft_runs_in_progress, memory_order_relaxed), 1);
    int reach = (int)heft_min(cores - runs, (int64_t)runs * (share.threads - 1));

    /* The caller takes the place of its node's first worker. */
    const heft_numa *numa = heft_numa_info();
    int first = numa->node_count ? heft_numa_first_worker(numa, sched_getcpu()) : 0;
    int count = (int)heft_clamp(heft_numa_worker_count(numa), cores, HEFT_MAX_THREADS);
    int offered = 0;
    for (int i = 1; i <= reach && offered < wanted; i++) {
        int index = (first + i) % count;
        heft_offer offer = {work_item, place + offered, share.spin_us, cores - i};
        if (ensure_started(&team->workers[index], heft_numa_processors(numa, index)))
            offered += heft_worker_offer(&team->workers[index], &offer);
    }
    return offered;
}

bool heft_offer_device_work(heft_work_item *work_item, const void *device, int place)
{
    for (int index = 0; index < MOST_DEVICES; index++) {
        const void *served = NULL;
        if (atomic_compare_exchange_strong(&devices_served[index], &served, device) ||
            served == device) {
            heft_worker *worker = &device_team.workers[index];
            return ensure_started(worker, NULL) &&
                   heft_worker_offer(worker, &(heft_offer){work_item, place});
        }
    }
    return false;
}
