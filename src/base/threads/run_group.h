/* A run group is the threads that work on one run: its caller, and workers from a team of the pool.
 *
 * Runs divide the cores between them. Each counts for one, and only the cores that are left over
 * get workers, so any number of callers together never keep more threads busy than there are
 * cores, or than one of them asked for. */
#ifndef HEFT_BASE_THREADS_RUN_GROUP_H
#define HEFT_BASE_THREADS_RUN_GROUP_H

#include "base/threads/worker.h"

/* Workers, which start on first use. NULL is the team that all models share. */
typedef struct heft_team heft_team;

/* A team for one model, or NULL if out of memory. Its threads are kept for the next. */
heft_team *heft_team_acquire(void);
void heft_team_release(heft_team *team); /* accepts NULL */

typedef struct heft_run_group {
    heft_worker caller; /* a waiter: while the caller is idle, it helps with the run's loops */
    heft_team *team;
} heft_run_group;

/* NULL if out of memory. */
heft_run_group *heft_run_group_create(heft_team *team);
void heft_run_group_destroy(heft_run_group *run_group); /* accepts NULL */

/* Between these two calls, this thread works for the group, and counts as a run in progress. */
heft_run_group *heft_run_group_enter(heft_run_group *run_group);
void heft_run_group_leave(heft_run_group *previous);

/* For the run group that this thread is working for. */
void heft_work_item_init(heft_work_item *work_item, void (*serve)(heft_work_item *, int));

/* Offers the work item to up to `wanted` idle workers, with places from `place` on, and gives how
 * many that was. Those on this thread's NUMA node come first. */
int heft_offer_work(heft_work_item *work_item, heft_share share, int place, int wanted);

/* The same for the one worker of a device, which needs no core: it only queues work. */
bool heft_offer_device_work(heft_work_item *work_item, const void *device, int place);

#endif
