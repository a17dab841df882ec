/* The CPU as a device. Its queues do everything at once, on the calling thread. */
#include "base/system/cpu.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/memory/alloc.h"
#include "base/system/clock.h"
#include "devices/device.h"

static char description[160];

/* Virtual machines give many processors one name; their caches tell generations apart. */
static void describe(void)
{
    const heft_cpu *cpu = heft_cpu_info();
    snprintf(description, sizeof description, "%s, L1 %zu KiB, L2 %zu KiB", cpu->model,
             cpu->l1_bytes >> 10, cpu->l2_bytes >> 10);
}

static const char *hardware(const heft_device *device)
{
    (void)device;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, describe);
    return description;
}

static heft_status allocate(const heft_device *device, size_t bytes, void **memory,
                            heft_error *error)
{
    (void)device;
    return heft_device_allocate(NULL, bytes, memory, error);
}

static void release(const heft_device *device, void *memory)
{
    (void)device;
    heft_free(memory);
}

static heft_status succeed(heft_queue *queue, heft_error *error)
{
    (void)queue;
    (void)error;
    return HEFT_OK;
}

static void close_queue(heft_queue *queue)
{
    (void)queue;
}

static bool is_idle(heft_queue *queue)
{
    (void)queue;
    return true;
}

static heft_status copy(heft_queue *queue, heft_direction direction, void *to, const void *from,
                        size_t bytes, heft_error *error)
{
    (void)direction;
    memcpy(to, from, bytes);
    return succeed(queue, error);
}

static heft_status notify(heft_queue *queue, heft_completion *completion, void *user,
                          heft_error *error)
{
    completion(user, true);
    return succeed(queue, error);
}

/* An event is the time at which it was recorded. */
static heft_status create_event(const heft_device *device, bool timed, void **event,
                                heft_error *error)
{
    (void)device;
    (void)timed;
    *event = heft_alloc(1, sizeof(double));
    return *event ? HEFT_OK : heft_out_of_memory(error);
}

static heft_status record(heft_queue *queue, void *event, heft_error *error)
{
    *(double *)event = heft_now_us();
    return succeed(queue, error);
}

static heft_status follow(heft_queue *queue, void *event, heft_error *error)
{
    (void)event;
    return succeed(queue, error);
}

static heft_status elapsed(const heft_device *device, void *start, void *end, double *us,
                           heft_error *error)
{
    (void)device;
    (void)error;
    *us = *(const double *)end - *(const double *)start;
    return HEFT_OK;
}

static const heft_driver driver = {
    .allocate = allocate,
    .free = release,
    .allocate_staging = allocate,
    .free_staging = release,
    .open_queue = succeed,
    .close_queue = close_queue,
    .finish = succeed,
    .is_idle = is_idle,
    .copy = copy,
    .notify = notify,
    .create_event = create_event,
    .destroy_event = release,
    .record = record,
    .follow = follow,
    .elapsed = elapsed,
};

/* Its cores and caches are known only at run time, from heft_cpu_info. */
const heft_device heft_cpu_device = {
    .name = "cpu",
    .hardware = hardware,
    .kind = HEFT_CPU,
    .limits = {.group_size = 1, .is_host_processor = true},
    .driver = &driver,
};
