#include "devices/device.h"

#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/memory/alloc.h"

/* Sets of heft_device_kind. */
static atomic_uint used_kinds;
static unsigned inherited_kinds;

const char *heft_device_kind_name(heft_device_kind kind)
{
    if (kind == HEFT_CUDA)
        return "cuda";
    return kind == HEFT_OPENCL ? "opencl" : "cpu";
}

bool heft_device_answers_to(const heft_device *device, const char *name)
{
    size_t length = strlen(name);
    return strncmp(device->name, name, length) == 0 &&
           (device->name[length] == '\0' || device->name[length] == ':');
}

static void after_fork(void)
{
    inherited_kinds = used_kinds;
}

static void watch_for_forks(void)
{
    pthread_atfork(NULL, NULL, after_fork);
}

void heft_devices_note_use(heft_device_kind kind)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_forks);
    used_kinds |= kind;
}

bool heft_device_is_inherited(const heft_device *device)
{
    return device && (inherited_kinds & device->kind);
}

heft_status heft_device_check(const heft_device *device, heft_error *error)
{
    if (!heft_device_is_inherited(device))
        return HEFT_OK;
    return heft_fail(error, HEFT_DEVICE_ERROR,
                     "%s was in use before this process forked, and its driver does not survive "
                     "that; open models after forking, spawn the process instead, or set "
                     "devices=cpu",
                     device->name);
}

heft_status heft_device_allocate(const heft_device *device, size_t bytes, void **memory,
                                 heft_error *error)
{
    *memory = NULL;
    if (!device) {
        *memory = heft_alloc_data(bytes);
        return *memory ? HEFT_OK : heft_out_of_memory(error);
    }
    HEFT_TRY(heft_device_check(device, error));
    return device->driver->allocate(device, bytes ? bytes : 1, memory, error);
}

void heft_device_free(const heft_device *device, void *memory)
{
    if (!device)
        heft_free(memory);
    else if (memory && !heft_device_is_inherited(device))
        device->driver->free(device, memory);
}

heft_status heft_queue_open(heft_queue *queue, const heft_device *device, heft_error *error)
{
    *queue = (heft_queue){0};
    HEFT_TRY(heft_device_check(device, error));
    queue->device = device;
    heft_status status = device->driver->open_queue(queue, error);
    if (status != HEFT_OK)
        *queue = (heft_queue){0};
    return status;
}

void heft_queue_close(heft_queue *queue)
{
    if (queue->device && !heft_device_is_inherited(queue->device)) {
        heft_error ignored;
        (void)heft_queue_finish(queue, &ignored);
        for (int i = 0; i < HEFT_QUEUE_EXTRAS; i++)
            if (queue->extras[i].handle)
                queue->extras[i].release(queue->extras[i].handle);
        queue->device->driver->close_queue(queue);
    }
    *queue = (heft_queue){0};
}

heft_status heft_device_transfer(const heft_device *device, heft_direction direction, void *to,
                                 const void *from, size_t bytes, heft_error *error)
{
    assert(device);
    heft_queue queue;
    HEFT_TRY(heft_queue_open(&queue, device, error));
    heft_status status = heft_queue_copy(&queue, direction, to, from, bytes, error);
    if (status == HEFT_OK)
        status = heft_queue_finish(&queue, error);
    heft_queue_close(&queue);
    return status;
}
