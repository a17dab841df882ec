/* Threads of the pool work through a flow's windows from the front, and so does each one's
 * consumer, rather than wait. They go back to the pool when none holds anything new. */
#include "pipeline/stream/window.h"

#include "base/numbers/arith.h"
#include "base/system/clock.h"
#include "base/threads/background.h"

typedef struct seat {
    heft_record *record;
    bool done;
    heft_status status;
    char *message; /* of that, unless it is HEFT_OK or memory ran out */
} seat;

typedef struct heft_helper {
    heft_background_job background;
    heft_flow *flow;
    bool engaged;
} helper;

typedef struct heft_window_stage {
    heft_pump pump;
    heft_treatment treatment;
    struct heft_window_stage *earlier;
    int64_t capacity;
    bool drained; /* upstream has ended or failed */

    /* The flow's lock guards the rest, and is held in the functions that take a window. */
    seat *seats;
    int64_t given; /* these three count records from the start */
    int64_t started;
    int64_t pulled;
    int at_work;
} window;

static seat *seat_at(const window *self, int64_t number)
{
    return &self->seats[number % self->capacity];
}

static bool has_work(const window *self)
{
    return self->started < self->pulled && self->at_work < self->treatment.workers &&
           !self->pump.flow->closing;
}

static void work_on_next(window *self)
{
    heft_flow *flow = self->pump.flow;
    seat *mine = seat_at(self, self->started++);
    if (mine->done)
        return;
    self->at_work++;
    pthread_mutex_unlock(&flow->lock);
    heft_error error;
    double start_us = heft_now_us();
    heft_run_group *previous = heft_run_group_enter(flow->run_group);
    heft_status status =
        self->treatment.process(&self->pump, self->treatment.user, mine->record, &error);
    heft_run_group_leave(previous);
    heft_pump_charge(&self->pump, start_us);
    pthread_mutex_lock(&flow->lock);
    *mine =
        (seat){mine->record, true, status, status == HEFT_OK ? NULL : heft_strdup(error.message)};
    self->at_work--;
    pthread_cond_broadcast(&flow->progress);
}

/* Later stages come first, so that results do not wait behind work that can. */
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
static void recruit(window *self)
{
    heft_flow *flow = self->pump.flow;
    int64_t wanted =
        heft_min(self->pulled - self->started, self->treatment.workers - self->at_work);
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

/* A failure upstream takes its turn after the records that came before it. */
static void top_up(window *self, heft_error *error)
{
    heft_flow *flow = self->pump.flow;
    while (!self->drained && self->pulled - self->given < self->capacity) {
        heft_record *record;
        pthread_mutex_unlock(&flow->lock);
        heft_status status = heft_pull(&self->pump, &record, error);
        pthread_mutex_lock(&flow->lock);
        self->drained = !record;
        if (status != HEFT_OK)
            *seat_at(self, self->pulled++) =
                (seat){NULL, true, status, heft_strdup(error->message)};
        else if (record)
            *seat_at(self, self->pulled++) = (seat){record, record->failure != NULL};
        recruit(self);
    }
}

static seat take_first(window *self)
{
    heft_flow *flow = self->pump.flow;
    seat *first = seat_at(self, self->given);
    while (!first->done || self->started == self->given) {
        if (has_work(self))
            work_on_next(self);
        else if (flow->closing)
            return (seat){0};
        else
            heft_flow_wait(flow, &flow->progress, &flow->lock);
    }
    self->given++;
    recruit(self);
    return *first;
}

static heft_status next(heft_pump *pump, heft_record **record, heft_error *error)
{
    window *self = (window *)pump;
    heft_flow *flow = pump->flow;
    pthread_mutex_lock(&flow->lock);
    top_up(self, error);
    seat first = self->given < self->pulled ? take_first(self) : (seat){0};
    pthread_mutex_unlock(&flow->lock);
    *record = first.status == HEFT_OK ? first.record : NULL;
    if (first.status == HEFT_OK)
        return HEFT_OK;
    heft_error_repeat(error, first.status, first.message ? first.message : "out of memory");
    heft_free(first.message);
    heft_record_destroy(first.record);
    return first.status;
}

static void restart(heft_pump *pump)
{
    ((window *)pump)->drained = false;
}

static void close_window(heft_pump *pump)
{
    window *self = (window *)pump;
    heft_flow *flow = pump->flow;
    pthread_mutex_lock(&flow->lock);
    while (flow->engaged > 0)
        pthread_cond_wait(&flow->progress, &flow->lock);
    pthread_mutex_unlock(&flow->lock);
    for (; self->given < self->pulled; self->given++) {
        heft_record_destroy(seat_at(self, self->given)->record);
        heft_free(seat_at(self, self->given)->message);
    }
}

heft_status heft_open_window(heft_flow *flow, const heft_phase *phase,
                             const heft_treatment *treatment, heft_error *error)
{
    window *self = heft_flow_add(flow, sizeof *self,
                                 &(heft_pump){next, restart, close_window, .phase = phase});
    if (!self)
        return heft_out_of_memory(error);
    self->treatment = *treatment;
    self->earlier = flow->last_window;
    flow->last_window = self;
    self->capacity = flow->threads == 1 ? 1
                                        : 2 * (int64_t)treatment->workers +
                                              heft_min(treatment->reserve, HEFT_MOST_AHEAD);
    self->seats = heft_arena_alloc(&flow->arena, (size_t)self->capacity, sizeof(seat));
    if (!flow->helpers)
        flow->helpers = heft_arena_alloc(&flow->arena, (size_t)flow->threads, sizeof(helper));
    return flow->arena.failed ? heft_out_of_memory(error) : HEFT_OK;
}
