/* A window is a ring of records that have been pulled but not yet passed on. Background jobs
 * process the oldest unstarted record of any window, and end when there is none. A window's
 * consumer processes records too, rather than wait. */
#include "pipeline/stream/window.h"

#include <assert.h>

#include "base/numbers/arith.h"
#include "base/system/clock.h"
#include "base/threads/background.h"

typedef struct slot {
    heft_record *record;
    bool done;
    heft_status status;
    char *message; /* the error's; NULL for HEFT_OK, or if memory ran out */
} slot;

typedef struct heft_helper {
    heft_background_job background;
    heft_flow *flow;
    bool engaged;
} helper;

typedef struct heft_window_stage {
    heft_iterator iterator;
    heft_window_work work;
    struct heft_window_stage *earlier;
    int64_t capacity;
    bool drained; /* upstream has ended or failed */

    /* The flow's lock guards the rest, and is held in the functions that take a window. */
    slot *slots;
    int64_t given; /* these three count records from the start */
    int64_t started;
    int64_t pulled;
    int at_work;
} window;

static slot *slot_at(const window *self, int64_t number)
{
    assert(number >= self->given && number < self->given + self->capacity);
    return &self->slots[number % self->capacity];
}

static bool has_work(const window *self)
{
    return self->started < self->pulled && self->at_work < self->work.workers &&
           !self->iterator.flow->closing;
}

static void work_on_next(window *self)
{
    heft_flow *flow = self->iterator.flow;
    assert(self->started < self->pulled);
    slot *mine = slot_at(self, self->started++);
    if (mine->done)
        return;
    self->at_work++;
    pthread_mutex_unlock(&flow->lock);
    heft_error error;
    double start_us = heft_now_us();
    heft_run_group *previous = heft_run_group_enter(flow->run_group);
    heft_status status = self->work.process(&self->iterator, self->work.user, mine->record, &error);
    heft_run_group_leave(previous);
    heft_iterator_add_time(&self->iterator, start_us);
    pthread_mutex_lock(&flow->lock);
    *mine =
        (slot){mine->record, true, status, status == HEFT_OK ? NULL : heft_strdup(error.message)};
    self->at_work--;
    pthread_cond_broadcast(&flow->progress);
}

/* Later stages come first, since their records are nearest to being results. */
static window *find_work(const heft_flow *flow)
{
    window *each = flow->last_window;
    while (each && !has_work(each))
        each = each->earlier;
    return each;
}

static void help(heft_background_job *background)
{
    helper *own = (helper *)background;
    heft_flow *flow = own->flow;
    pthread_mutex_lock(&flow->lock);
    flow->woken--;
    for (window *busy; (busy = find_work(flow));)
        work_on_next(busy);
    own->engaged = false;
    flow->engaged--;
    pthread_cond_broadcast(&flow->progress);
    pthread_mutex_unlock(&flow->lock);
}

/* The consumer is one of the flow's threads. */
static void start_helpers(window *self)
{
    heft_flow *flow = self->iterator.flow;
    int64_t wanted = heft_min(self->pulled - self->started, self->work.workers - self->at_work);
    for (helper *each = flow->helpers; each < flow->helpers + flow->threads - 1; each++) {
        if (flow->woken >= wanted || flow->closing)
            return;
        if (each->engaged)
            continue;
        *each = (helper){{help}, flow};
        each->engaged = heft_background_submit(&each->background);
        flow->engaged += each->engaged;
        flow->woken += each->engaged;
    }
}

/* An upstream failure is queued, so that it is reported after the records that came before it. */
static void top_up(window *self, heft_error *error)
{
    heft_flow *flow = self->iterator.flow;
    while (!self->drained && self->pulled - self->given < self->capacity) {
        heft_record *record;
        pthread_mutex_unlock(&flow->lock);
        heft_status status = heft_pull(&self->iterator, &record, error);
        pthread_mutex_lock(&flow->lock);
        self->drained = !record;
        if (status != HEFT_OK)
            *slot_at(self, self->pulled++) =
                (slot){NULL, true, status, heft_strdup(error->message)};
        else if (record)
            *slot_at(self, self->pulled++) = (slot){record, record->failure != NULL};
        start_helpers(self);
    }
}

static slot take_first(window *self)
{
    heft_flow *flow = self->iterator.flow;
    slot *first = slot_at(self, self->given);
    while (!first->done || self->started == self->given) {
        if (has_work(self))
            work_on_next(self);
        else if (flow->closing)
            return (slot){0};
        else
            heft_flow_wait(flow, &flow->progress, &flow->lock);
    }
    self->given++;
    start_helpers(self);
    return *first;
}

static heft_status next(heft_iterator *iterator, heft_record **record, heft_error *error)
{
    window *self = (window *)iterator;
    heft_flow *flow = iterator->flow;
    pthread_mutex_lock(&flow->lock);
    top_up(self, error);
    slot first = self->given < self->pulled ? take_first(self) : (slot){0};
    pthread_mutex_unlock(&flow->lock);
    *record = first.status == HEFT_OK ? first.record : NULL;
    if (first.status == HEFT_OK)
        return HEFT_OK;
    heft_error_repeat(error, first.status, first.message ? first.message : "out of memory");
    heft_free(first.message);
    heft_record_destroy(first.record);
    return first.status;
}

static void restart(heft_iterator *iterator)
{
    ((window *)iterator)->drained = false;
}

static void close_window(heft_iterator *iterator)
{
    window *self = (window *)iterator;
    heft_flow *flow = iterator->flow;
    pthread_mutex_lock(&flow->lock);
    while (flow->engaged > 0)
        pthread_cond_wait(&flow->progress, &flow->lock);
    pthread_mutex_unlock(&flow->lock);
    for (; self->given < self->pulled; self->given++) {
        heft_record_destroy(slot_at(self, self->given)->record);
        heft_free(slot_at(self, self->given)->message);
    }
}

heft_status heft_open_window(heft_flow *flow, const heft_phase *phase, const heft_window_work *work,
                             heft_error *error)
{
    window *self = heft_flow_add(flow, sizeof *self,
                                 &(heft_iterator){next, restart, close_window, .phase = phase});
    if (!self)
        return heft_out_of_memory(error);
    self->work = *work;
    self->earlier = flow->last_window;
    flow->last_window = self;
    self->capacity = flow->threads == 1
                         ? 1
                         : 2 * (int64_t)work->workers + heft_min(work->reserve, HEFT_MOST_AHEAD);
    self->slots = heft_arena_alloc(&flow->arena, (size_t)self->capacity, sizeof(slot));
    if (!flow->helpers)
        flow->helpers = heft_arena_alloc(&flow->arena, (size_t)flow->threads, sizeof(helper));
    return flow->arena.failed ? heft_out_of_memory(error) : HEFT_OK;
}
