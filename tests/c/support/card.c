/* The card's driver. */
#include "support/card.h"

#include <pthread.h>

#include "base/memory/alloc.h"
#include "support/self_test.h"
#include "support/simulated_time.h"

/* Guards a stream's list, or an event. Each has its own, so that nothing is ordered by accident. */
typedef struct monitor {
    pthread_mutex_t lock;
    pthread_cond_t changed;
} monitor;

typedef struct event {
    monitor monitor;
    int recorded; /* how many times */
    int reached;
    double us;
} event;

typedef struct command {
    enum {
        TASK,
        RECORD,
        FOLLOW,
        NOTIFY
    } kind;
    card_task task;
    event *event;
    int occasion;
    heft_completion *completion;
    void *user;
    struct command *next;
} command;

typedef struct stream {
    monitor monitor;
    pthread_t thread;
    command *first; /* stays on the list until it is done */
    command *last;
    bool failed;
    bool closing;
} stream;

static const monitor new_monitor = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static void enter(monitor *self)
{
    pthread_mutex_lock(&self->lock);
}

static void await_change(monitor *self)
{
    pthread_cond_wait(&self->changed, &self->lock);
}

static void leave(monitor *self)
{
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

static void count(_Atomic int *counter, int by)
{
    atomic_fetch_add_explicit(counter, by, memory_order_relaxed);
}

static int latest_occasion(event *self, int step)
{
    enter(&self->monitor);
    int occasion = self->recorded += step;
    leave(&self->monitor);
    return occasion;
}

static double await_event(event *self, int occasion)
{
    enter(&self->monitor);
    while (self->reached < occasion)
        await_change(&self->monitor);
    double us = self->us;
    leave(&self->monitor);
    return us;
}

static bool obey(const command *next, bool sound)
{
    if (next->kind == TASK)
        return do_task(&next->task, time_of(next->task.work, &card_device, 1)) && sound &&
               card.fault != CARD_FAILS_AFTER_LAUNCHING;
    if (next->kind == FOLLOW) {
        await_event(next->event, next->occasion);
    } else if (next->kind == NOTIFY) {
        next->completion(next->user, sound);
    } else {
        enter(&next->event->monitor);
        next->event->reached = next->occasion;
        next->event->us = simulated_now_us();
        leave(&next->event->monitor);
    }
    return sound;
}

static void *serve(void *argument)
{
    stream *self = argument;
    enter(&self->monitor);
    while (self->first || !self->closing) {
        command *next = self->first;
        if (!next) {
            await_change(&self->monitor);
            continue;
        }
        bool sound = !self->failed;
        leave(&self->monitor);
        sound = obey(next, sound);
        count(&tally.queued, -1);
        enter(&self->monitor);
        self->failed = !sound;
        self->first = next->next;
        heft_free(next);
        pthread_cond_broadcast(&self->monitor.changed);
    }
    leave(&self->monitor);
    return NULL;
}

static heft_status add(heft_queue *queue, command wanted, heft_error *error)
{
    stream *self = queue->own;
    command *added = heft_alloc(1, sizeof *added);
    if (!added)
        return heft_out_of_memory(error);
    *added = wanted;
    count(&tally.queued, 1);
    enter(&self->monitor);
    *(self->first ? &self->last->next : &self->first) = added;
    self->last = added;
    leave(&self->monitor);
    return HEFT_OK;
}

heft_status fail_on(card_fault fault, heft_error *error)
{
    heft_status status = fault == CARD_FAILS_TO_ALLOCATE ? HEFT_OUT_OF_MEMORY : HEFT_DEVICE_ERROR;
    return card.fault == fault ? heft_fail(error, status, "card:0 failed, as planted") : HEFT_OK;
}

heft_status queue_task(heft_queue *queue, const card_task *task, heft_error *error)
{
    return add(queue, (command){TASK, *task}, error);
}

static heft_status open_queue(heft_queue *queue, heft_error *error)
{
    HEFT_TRY(fail_on(CARD_FAILS_TO_OPEN_A_QUEUE, error));
    stream *self = heft_alloc(1, sizeof *self);
    if (self)
        self->monitor = new_monitor;
    if (!self || pthread_create(&self->thread, NULL, serve, self) != 0) {
        heft_free(self);
        return heft_out_of_memory(error);
    }
    queue->own = self;
    count(&tally.queues_opened, 1);
    return HEFT_OK;
}

static void close_queue(heft_queue *queue)
{
    stream *self = queue->own;
    enter(&self->monitor);
    self->closing = true;
    leave(&self->monitor);
    pthread_join(self->thread, NULL);
    heft_free(self);
}

static heft_status finish(heft_queue *queue, heft_error *error)
{
    stream *self = queue->own;
    count(&tally.finishes, 1);
    enter(&self->monitor);
    while (self->first)
        await_change(&self->monitor);
    bool failed = self->failed;
    self->failed = false;
    leave(&self->monitor);
    return failed ? heft_fail(error, HEFT_DEVICE_ERROR, "card:0 failed") : HEFT_OK;
}

static bool is_idle(heft_queue *queue)
{
    stream *self = queue->own;
    enter(&self->monitor);
    bool idle = !self->first;
    leave(&self->monitor);
    return idle;
}

static heft_status copy(heft_queue *queue, heft_direction direction, void *to, const void *from,
                        size_t bytes, heft_error *error)
{
    HEFT_TRY(fail_on(CARD_FAILS_TO_COPY, error));
    bool spoils = card.fault == CARD_SPOILS_DOWNLOADS && direction == HEFT_TO_HOST;
    return queue_task(queue, &(card_task){COPY, "", to, {from}, bytes, spoils ? 1 : 0}, error);
}

static heft_status notify(heft_queue *queue, heft_completion *completion, void *user,
                          heft_error *error)
{
    count(&tally.callbacks, 1);
    return add(queue, (command){NOTIFY, .completion = completion, .user = user}, error);
}

static heft_status allocate(const heft_device *device, size_t bytes, void **memory,
                            heft_error *error)
{
    (void)device;
    HEFT_TRY(fail_on(CARD_FAILS_TO_ALLOCATE, error));
    return heft_device_allocate(NULL, bytes, memory, error);
}

static void release(const heft_device *device, void *memory)
{
    (void)device;
    heft_free(memory);
}

static heft_status create_event(const heft_device *device, bool timed, void **created,
                                heft_error *error)
{
    (void)timed;
    HEFT_TRY(allocate(device, sizeof(event), created, error));
    *(event *)*created = (event){new_monitor};
    return HEFT_OK;
}

static heft_status record(heft_queue *queue, void *mark, heft_error *error)
{
    return add(queue, (command){RECORD, .event = mark, .occasion = latest_occasion(mark, 1)},
               error);
}

static heft_status follow(heft_queue *queue, void *mark, heft_error *error)
{
    count(&tally.follows, 1);
    return add(queue, (command){FOLLOW, .event = mark, .occasion = latest_occasion(mark, 0)},
               error);
}

static heft_status elapsed(const heft_device *device, void *start, void *end, double *us,
                           heft_error *error)
{
    (void)device;
    (void)error;
    *us = await_event(end, latest_occasion(end, 0)) - await_event(start, latest_occasion(start, 0));
    return HEFT_OK;
}

/* ---- The one program that it has, which is the self-test ---- */

static heft_status name_compiler(const heft_device *device, const char **name, heft_error *error)
{
    (void)device;
    (void)error;
    *name = "none";
    return HEFT_OK;
}

static heft_status compile(const heft_device *device, const heft_source *source, void **module,
                           heft_code *code, heft_error *error)
{
    (void)device;
    (void)source;
    (void)code;
    *module = &card;
    return fail_on(CARD_FAILS_TO_COMPILE, error);
}

static heft_status find(const heft_device *device, void *module, const char *entry, void **function,
                        heft_error *error)
{
    (void)device;
    (void)entry;
    (void)error;
    *function = module;
    return HEFT_OK;
}

static heft_status launch(heft_queue *queue, const heft_launch *call, heft_error *error)
{
    HEFT_TRY(finish(queue, error));
    play_self_test(call, false);
    return HEFT_OK;
}

static const heft_driver driver = {
    .allocate = allocate,
    .free = release,
    .allocate_staging = allocate,
    .free_staging = release,
    .open_queue = open_queue,
    .close_queue = close_queue,
    .finish = finish,
    .is_idle = is_idle,
    .copy = copy,
    .notify = notify,
    .create_event = create_event,
    .destroy_event = release,
    .record = record,
    .follow = follow,
    .elapsed = elapsed,
    .compiler = name_compiler,
    .compile = compile,
    .find = find,
    .launch = launch,
};

static const char *hardware(const heft_device *device)
{
    (void)device;
    return card.hardware ? card.hardware : "a made-up card";
}

heft_device card_device = {"card:0", hardware, .kind = HEFT_OPENCL, .driver = &driver};

static bool is_present(void)
{
    return card.has_device_node;
}

static heft_status list(heft_device_list *found, heft_error *error)
{
    count(&tally.listings, 1);
    HEFT_TRY(fail_on(CARD_FAILS_TO_START, error));
    *found = (heft_device_list){{&card_device}, 1};
    return HEFT_OK;
}

const heft_device_family card_family = {"card", is_present, list};
