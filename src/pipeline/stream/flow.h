/* A flow is a pipeline at run time: a series of stages, each of which pulls records from the one
 * before it, on its consumer's thread. Only two kinds of stage use other threads: a window
 * (window.h), which processes several records at once, and a prefetch. Both keep the records'
 * order, so a stream's results do not depend on its threads. */
#ifndef HEFT_PIPELINE_STREAM_FLOW_H
#define HEFT_PIPELINE_STREAM_FLOW_H

#include "base/threads/cancel.h"
#include "base/threads/run_group.h"
#include "pipeline/offload/offload.h"

typedef struct heft_flow heft_flow;

/* No stage works more records ahead than this, whatever size it is given. */
enum {
    HEFT_MOST_AHEAD = 1 << 16
};

/* A stage at run time. Each kind of stage starts its own struct with this. */
typedef struct heft_iterator {
    /* Gives the caller a record, or NULL at the end and from then on. */
    heft_status (*next)(struct heft_iterator *self, heft_record **record, heft_error *error);

    /* Optional. `restart` is called only after the end. `close` waits for background work. */
    void (*restart)(struct heft_iterator *self);
    void (*close)(struct heft_iterator *self);

    heft_flow *flow;
    const heft_phase *phase; /* NULL for the source and the model */
    struct heft_iterator *upstream;
    _Atomic int64_t busy_ns; /* on all threads, and without waiting for other stages */
} heft_iterator;

/* Set the first three fields, and zero the rest. */
struct heft_flow {
    const heft_pipeline *pipeline;
    const heft_offloading *offloading;
    int threads;

    heft_arena arena;
    heft_iterator *last;
    int64_t sample_count;      /* in one pass of the source; -1 if that is a function */
    heft_run_group *run_group; /* background work counts as a run, so that models leave it a core */
    _Atomic bool closing;      /* any thread may set it, and the stages then end early */

    /* For the windows, which share the threads. */
    struct heft_window_stage *last_window;
    struct heft_helper *helpers;
    pthread_mutex_t lock;
    pthread_cond_t progress;
    int engaged;
    int woken; /* engaged, but yet to arrive */

    /* Optional. The flow's threads poll it, without a lock. Once it returns true, `closing` is set.
     */
    heft_interrupt_check *is_interrupted;
    void *user;
};

/* Close it whether or not this succeeds. */
heft_status heft_flow_open(heft_flow *flow, heft_error *error);
void heft_flow_close(heft_flow *flow);

/* ---- For the stages ---- */

/* Adds a zeroed struct of this size as the last stage, which starts as `model`. NULL if out of
 * memory. */
void *heft_flow_add(heft_flow *flow, size_t size, const heft_iterator *model);

heft_status heft_open_source(heft_flow *flow, heft_error *error);
heft_status heft_open_map(heft_flow *flow, const heft_phase *phase, heft_error *error);
heft_status heft_open_filter(heft_flow *flow, const heft_phase *phase, heft_error *error);
heft_status heft_open_shuffle(heft_flow *flow, const heft_phase *phase, heft_error *error);
heft_status heft_open_repeat(heft_flow *flow, const heft_phase *phase, heft_error *error);
heft_status heft_open_batch(heft_flow *flow, const heft_phase *phase, heft_error *error);
heft_status heft_open_prefetch(heft_flow *flow, const heft_phase *phase, heft_error *error);

/* The next record from upstream. Once the flow is closing, there is none. */
heft_status heft_pull(const heft_iterator *self, heft_record **record, heft_error *error);

/* Whether the flow is closing, or has now been interrupted. */
bool heft_flow_is_stopped(void *flow);

/* As pthread_cond_wait, but it wakes now and then to look for an interrupt. */
void heft_flow_wait(heft_flow *flow, pthread_cond_t *condition, pthread_mutex_t *lock);

/* Adds the time since `start_us` to the stage's. */
void heft_iterator_add_time(heft_iterator *self, double start_us);

/* Calls a function of the user's. Whatever its failure, that ends the stream. */
heft_status heft_call_routine(const heft_transform *step, const heft_record *record,
                              const heft_cell *const *inputs, int count, heft_cells *results,
                              heft_error *error);

void heft_cells_release(heft_cells *cells);

#endif
