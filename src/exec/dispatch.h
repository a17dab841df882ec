/* The executor for plans of several chains. A chain is a run of steps on one device that nothing
 * else comes between; see plan/plan.h.
 *
 * The host and each device have a queue of the chains whose parents let them start. The caller and
 * the pool's workers take chains from those queues, under one lock, and run them without it. A
 * chain on the host takes a lane, which is a share of the scratch memory, and one on a device takes
 * a stream. ready.c keeps the queues, dispatch.c finds the threads, and chain.c runs one chain. */
#ifndef HEFT_EXEC_DISPATCH_H
#define HEFT_EXEC_DISPATCH_H

#include "base/memory/budget.h"
#include "exec/steps.h"

typedef struct heft_dispatch heft_dispatch;

typedef struct heft_chain_state {
    heft_dispatch *dispatch;
    int pending_parents; /* parents that do not yet let it start */
    int lane;            /* on a device, its stream */
    bool finished;
} heft_chain_state;

/* The chains that are ready on the host, or on one device. */
typedef struct heft_ready_queue {
    uint64_t *chains; /* a set */
    int first;        /* no chain before this is ready */
    int count;
    int room;    /* how many more may be running. One thread at a time fills a device's queues. */
    int invited; /* workers on their way */

    int next_stream;
    int last_chains[HEFT_MAX_STREAMS]; /* the latest on each stream */
} heft_ready_queue;

struct heft_dispatch {
    heft_work_item work_item;
    const heft_run *run;
    const heft_plan *plan;
    heft_execution execution;
    heft_budget *budget;  /* the caller's */
    _Atomic bool stopped; /* by the first failure */

    /* Guards the rest, and the work item's offers. */
    pthread_mutex_t lock;
    pthread_cond_t chain_finished;
    heft_chain_state *chains;
    heft_ready_queue *ready_queues; /* by region */
    bool *busy_lanes;
    int unstarted;
    int running;
    int pending_callbacks; /* from devices */
    int workers;           /* that take any chain, those on their way included */
    bool caller_waits;
    heft_status status;
};

enum {
    HEFT_NO_CHAIN = -1,
    HEFT_ANY_REGION = -1
};

/* ---- With the lock held ---- */

/* Gives the dispatch its memory, in the workspace, and makes the roots ready. */
heft_status heft_ready_open(heft_dispatch *self);

/* The most critical chain that can start in this region, or in any; or HEFT_NO_CHAIN. */
int heft_ready_find(heft_dispatch *self, int region);
bool heft_ready_can_start(const heft_dispatch *self, int chain);

/* That chain, or one as critical that this lane had in the last run. */
int heft_ready_prefer_same_lane(const heft_dispatch *self, int best, int preferred_lane);

/* A thread takes a chain, in the preferred lane if that is free, and releases it once it has run.
 */
void heft_ready_take(heft_dispatch *self, int chain, int preferred_lane);
void heft_ready_release(heft_dispatch *self, int chain);

/* Its work is all queued, or all done. Each gives its most critical child that this made ready. */
int heft_ready_note_queued(heft_dispatch *self, int chain);
int heft_ready_note_finished(heft_dispatch *self, int chain);

/* ---- Without it ---- */

/* Does a chain's steps, or on a device queues them behind its parents. */
heft_status heft_run_chain(heft_dispatch *self, int chain, bool on_caller, heft_error *error);

/* The queue that a device's chain was given. */
heft_queue *heft_chain_queue(const heft_dispatch *self, int chain);

#endif
