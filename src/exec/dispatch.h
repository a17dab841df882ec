/* The state of a run whose chains are handed out as they become ready. ready.c keeps the books,
 * dispatch.c has the threads take turns at them, and chain.c runs one chain. */
#ifndef HEFT_EXEC_DISPATCH_H
#define HEFT_EXEC_DISPATCH_H

#include "base/memory/budget.h"
#include "exec/steps.h"

typedef struct heft_dispatch heft_dispatch;

typedef struct heft_chain_state {
    heft_dispatch *dispatch;
    int blockers; /* parents that do not yet let it start */
    int lane;     /* on a device, its stream */
    bool finished;
} heft_chain_state;

/* The chains of the host, or of one device. */
typedef struct heft_ready_queue {
    uint64_t *ready;
    int first_ready; /* no chain before this is ready */
    int ready_count;
    int free_threads; /* how many more may be in hand. One thread at a time fills a device's queues.
                       */
    int invited;      /* workers on their way */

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
    int in_hand;
    int awaited; /* callbacks */
    int workers; /* that take any chain, those on their way included */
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
int heft_ready_prefer_familiar(const heft_dispatch *self, int best, int wished_lane);

/* A chain is taken in hand, in the lane that is wished for if that is free, and then put down. */
void heft_ready_take(heft_dispatch *self, int chain, int wished_lane);
void heft_ready_put_down(heft_dispatch *self, int chain);

/* Its work is all queued, or all done. Each gives its most critical child that this made ready. */
int heft_ready_note_queued(heft_dispatch *self, int chain);
int heft_ready_note_finished(heft_dispatch *self, int chain);

/* ---- Without it ---- */

/* Does a chain's steps, or on a device queues them behind its parents. */
heft_status heft_run_chain(heft_dispatch *self, int chain, bool on_caller, heft_error *error);

/* The queue that a device's chain was given. */
heft_queue *heft_chain_queue(const heft_dispatch *self, int chain);

#endif
