/* Events are written after each segment, so that tracing takes no lock between steps. */
#include "exec/trace.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "base/system/clock.h"
#include "base/table.h"
#include "exec/trace_file.h"

/* About 200 MB, which viewers still manage. */
enum {
    MOST_EVENTS = 1000000
};

struct heft_tracer {
    const heft_settings *settings;
    pthread_mutex_t lock;
    heft_trace_file file;
    double origin_us;
    bool given_up;
    heft_arena arena;
    heft_table tracks; /* from a name to its number */
};

static void give_up(heft_tracer *self, const char *why)
{
    if (!self->given_up)
        heft_warn(self->settings, "the trace in %s stops here: %s", self->settings->trace, why);
    self->given_up = true;
}

static void write_event(heft_tracer *self, json_t *event)
{
    if (self->file.event_count == MOST_EVENTS)
        give_up(self, "it has a million events");
    if (!self->given_up && !(event && heft_trace_file_add(&self->file, event)))
        give_up(self, "out of memory");
    json_decref(event);
}

heft_status heft_tracer_open(const heft_settings *settings, heft_tracer **tracer, heft_error *error)
{
    *tracer = NULL;
    if (strcmp(settings->trace, "none") == 0)
        return HEFT_OK;
    heft_tracer *self = heft_alloc(1, sizeof *self);
    if (!self)
        return heft_out_of_memory(error);
    *self = (heft_tracer){settings, PTHREAD_MUTEX_INITIALIZER, .origin_us = heft_now_us(),
                          .tracks.arena = &self->arena};
    heft_status status = heft_trace_file_open(settings->trace, &self->file, error);
    if (status != HEFT_OK) {
        heft_free(self);
        return heft_within(error, status, "trace");
    }
    *tracer = self;
    return HEFT_OK;
}

void heft_tracer_close(heft_tracer *tracer)
{
    if (!tracer)
        return;
    heft_trace_file_close(&tracer->file);
    heft_arena_release(&tracer->arena);
    heft_free(tracer);
}

static int track_named(heft_tracer *self, const char *name)
{
    const int *known = heft_table_get_name(&self->tracks, name);
    if (known)
        return *known;
    int track = (int)self->tracks.count + 1;
    int *number = heft_arena_copy(&self->arena, &track, 1, sizeof track);
    const char *kept = heft_arena_string(&self->arena, name, strlen(name));
    if (!number || !kept || !heft_table_put_name(&self->tracks, kept, number))
        give_up(self, "out of memory");
    write_event(self, json_pack("{ss ss si si s{ss}}", "ph", "M", "name", "thread_name", "pid", 1,
                                "tid", track, "args", "name", name));
    return track;
}

/* What is drawn as one bar. */
typedef struct slice {
    const heft_node *node;
    const heft_kernel *kernel;
    const char *category;
    char track[64];
    double start_us;
    double end_us;
    size_t bytes; /* of the first output */
} slice;

static void write_slice(heft_tracer *self, const slice *bar)
{
    json_t *details = json_pack("{so ss ss sI}", "node", heft_json_text(bar->node->name), "engine",
                                bar->kernel->engine, "kernel", bar->kernel->name, "bytes",
                                (json_int_t)bar->bytes);
    int track = track_named(self, bar->track);
    write_event(self, json_pack("{ss so ss si si sf sf so}", "ph", "X", "name",
                                heft_json_text(bar->node->op_type), "cat", bar->category, "pid", 1,
                                "tid", track, "ts", bar->start_us - self->origin_us, "dur",
                                bar->end_us - bar->start_us, "args", details));
}

static bool start_writing(heft_tracer *self)
{
    return self->file.process == getpid() && pthread_mutex_lock(&self->lock) == 0;
}

static void stop_writing(heft_tracer *self)
{
    int failure = heft_trace_file_flush(&self->file);
    if (failure)
        give_up(self, strerror(failure));
    pthread_mutex_unlock(&self->lock);
}

void heft_trace_node(heft_tracer *tracer, const heft_node *node, double start_us)
{
    slice bar = {node, &heft_reference_kernel, "step", "", start_us, heft_now_us()};
    snprintf(bar.track, sizeof bar.track, "thread %d", (int)gettid());
    if (start_writing(tracer)) {
        write_slice(tracer, &bar);
        stop_writing(tracer);
    }
}

/* A device state's events: one for each chain, which are the executor's; one at the start of the
 * run; then two for each step. Each region's start is timed after the last step. */
static void **start_event(const heft_binding *binding, const heft_device_state *device_state)
{
    return &device_state->events[binding->plan->chain_count];
}

heft_status heft_trace_begin(const heft_binding *binding, heft_workspace *workspace,
                             heft_step_time **times)
{
    const heft_plan *plan = binding->plan;
    size_t bytes = (size_t)(plan->step_count + plan->region_count) * sizeof **times;
    if (!heft_buffer_reserve(&workspace->step_times, bytes))
        return heft_out_of_memory(&workspace->error);
    *times = memset(workspace->step_times.data, 0, bytes);

    for (int i = 1; i < plan->region_count; i++) {
        heft_device_state *device_state = binding->regions[i].device_state;
        if (plan->regions[i].staging)
            continue;
        int events = plan->chain_count + 1 + 2 * plan->step_count;
        HEFT_TRY(heft_device_state_provide(device_state, 1, events, &workspace->error));
        HEFT_TRY(device_state->device->driver->record(
            device_state->queues, *start_event(binding, device_state), &workspace->error));
        HEFT_TRY(heft_queue_finish(device_state->queues, &workspace->error));
        (*times)[plan->step_count + i].start_us = heft_now_us();
    }
    for (int i = 0; i < plan->step_count; i++) {
        const heft_device_state *device_state = binding->steps[i].region->device_state;
        if (device_state)
            (*times)[i].events = start_event(binding, device_state) + 1 + 2 * (ptrdiff_t)i;
    }
    return HEFT_OK;
}

static heft_status mark(const heft_step_time *when, const heft_site *site, int which)
{
    if (!site->device)
        return HEFT_OK;
    return site->device->driver->record(site->queue, when->events[which], site->call.error);
}

heft_status heft_step_time_open(heft_step_time *when, const heft_site *site)
{
    when->thread = (int)gettid();
    when->queue = site->queue;
    when->start_us = heft_now_us();
    return mark(when, site, 0);
}

heft_status heft_step_time_close(heft_step_time *when, const heft_site *site)
{
    when->end_us = heft_now_us();
    return mark(when, site, 1);
}

/* Moves the bar from the thread that queued the step to the stream that ran it. */
static heft_status move_to_stream(const heft_binding *binding, int index,
                                  const heft_step_time *times, slice *bar, heft_error *error)
{
    const heft_bound_region *region = binding->steps[index].region;
    const heft_device_state *device_state = region->device_state;
    const heft_device *device = device_state->device;
    const heft_step_time *when = &times[index];
    void *start = *start_event(binding, device_state);
    HEFT_TRY(device->driver->elapsed(device, start, when->events[0], &bar->start_us, error));
    HEFT_TRY(device->driver->elapsed(device, start, when->events[1], &bar->end_us, error));
    double origin_us = times[binding->plan->step_count + (region - binding->regions)].start_us;
    bar->start_us += origin_us;
    bar->end_us += origin_us;
    bar->category = heft_step_is_copy(binding->steps[index].step) ? "copy" : "step";
    snprintf(bar->track, sizeof bar->track, "%s stream %d", device->name,
             (int)(when->queue - device_state->queues));
    return HEFT_OK;
}

static heft_status write_step(heft_tracer *self, const heft_binding *binding, int index,
                              const heft_step_time *times, heft_error *error)
{
    const heft_step_time *when = &times[index];
    const heft_step *step = binding->steps[index].step;
    const heft_array *output = heft_output(&binding->steps[index].site.call, 0);
    slice bar = {step->node,
                 step->choice.chosen->kernel,
                 when->queue ? "queueing" : "step",
                 "",
                 when->start_us,
                 when->end_us,
                 output ? heft_array_bytes(output) : 0};
    snprintf(bar.track, sizeof bar.track, "thread %d", when->thread);
    write_slice(self, &bar);
    if (when->queue) {
        HEFT_TRY(move_to_stream(binding, index, times, &bar, error));
        write_slice(self, &bar);
    }
    return HEFT_OK;
}

heft_status heft_trace_end(const heft_binding *binding, heft_workspace *workspace,
                           const heft_step_time *times)
{
    heft_tracer *self = workspace->tracer;
    if (!start_writing(self))
        return HEFT_OK;
    heft_status status = HEFT_OK;
    for (int i = 0; i < binding->plan->step_count && status == HEFT_OK && !self->given_up; i++)
        if (times[i].thread)
            status = write_step(self, binding, i, times, &workspace->error);
    stop_writing(self);
    return status;
}

heft_status heft_report_step_times(const heft_binding *binding, const heft_step_time *times,
                                   const heft_observer *observer, heft_error *error)
{
    for (int i = 0; i < binding->plan->step_count; i++) {
        if (!times[i].thread)
            continue;
        slice bar = {.start_us = times[i].start_us, .end_us = times[i].end_us};
        if (times[i].queue)
            HEFT_TRY(move_to_stream(binding, i, times, &bar, error));
        observer->step_time(observer->user, binding->steps[i].site.call.node, bar.start_us,
                            bar.end_us);
    }
    return HEFT_OK;
}
