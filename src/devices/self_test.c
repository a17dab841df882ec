#include "devices/self_test.h"

#include <stdatomic.h>

#include "devices/code.h"
#include "devices/registry.h"
#include "devices/stored.h"

extern const char heft_self_test_cl[];

enum {
    ITEMS = 64, /* as in self_test.cl */
    GROUPS = 4,
    COUNT = ITEMS * GROUPS
};

static const heft_source source = {"self_test", heft_self_test_cl, ""};
static const float scale = -2;

/* The devices that have passed. Slots are filled in order, and never emptied. */
static const heft_device *_Atomic passed[HEFT_MAX_DEVICES];

static bool has_passed(const heft_device *device)
{
    for (int i = 0; i < HEFT_MAX_DEVICES; i++)
        if (passed[i] == device)
            return true;
    return false;
}

static void note_pass(const heft_device *device)
{
    for (int i = 0; i < HEFT_MAX_DEVICES; i++) {
        const heft_device *found = NULL;
        if (atomic_compare_exchange_strong(&passed[i], &found, device) || found == device)
            return;
    }
}

/* The values go in, through the kernel, across the device and out. `memory` has three parts. */
static heft_status round_trip(heft_queue *queue, void *function, float *memory, const float *given,
                              float *results, heft_error *error)
{
    size_t bytes = COUNT * sizeof(float);
    float *mirrored = memory + COUNT;
    float *copied = mirrored + COUNT;
    heft_launch launch = {
        .function = function,
        .groups = {GROUPS},
        .group_size = {ITEMS},
        .buffers = {memory, mirrored},
        .buffer_count = 2,
        .params = &scale,
        .params_size = sizeof scale,
    };
    HEFT_TRY(heft_queue_copy(queue, HEFT_TO_DEVICE, memory, given, bytes, error));
    HEFT_TRY(queue->device->driver->launch(queue, &launch, error));
    HEFT_TRY(heft_queue_copy(queue, HEFT_WITHIN_DEVICE, copied, mirrored, bytes, error));
    HEFT_TRY(heft_queue_copy(queue, HEFT_TO_HOST, results, copied, bytes, error));
    return heft_queue_finish(queue, error);
}

static heft_status compute(const heft_device *device, const float *given, float *results,
                           heft_error *error)
{
    void *function, *memory;
    HEFT_TRY(heft_device_function(device, &source, "mirror", NULL, &function, error));
    HEFT_TRY(heft_device_allocate(device, 3 * sizeof(float[COUNT]), &memory, error));
    heft_queue queue;
    heft_status status = heft_queue_open(&queue, device, error);
    if (status == HEFT_OK)
        status = round_trip(&queue, function, memory, given, results, error);
    heft_queue_close(&queue);
    heft_device_free(device, memory);
    return status;
}

static heft_status try_device(const heft_device *device, heft_error *error)
{
    float given[COUNT];
    float results[COUNT] = {0};
    for (int i = 0; i < COUNT; i++)
        given[i] = (float)i + 0.5F;
    HEFT_TRY(compute(device, given, results, error));
    for (int i = 0; i < COUNT; i++) {
        int opposite = i - i % ITEMS + (ITEMS - 1 - i % ITEMS);
        float expected = given[opposite] * scale;
        if (results[i] != expected)
            return heft_fail(error, HEFT_DEVICE_ERROR,
                             "its self-test gave %g where %g is right; update its driver",
                             results[i], expected);
    }
    return HEFT_OK;
}

heft_status heft_device_self_test(const heft_device *device, const char *folder, heft_error *error)
{
    HEFT_TRY(heft_device_check(device, error));
    if (has_passed(device))
        return HEFT_OK;

    const char *compiler;
    HEFT_TRY(device->driver->compiler(device, &compiler, error));
    const char *const facts[] = {source.text, device->hardware(device), compiler, NULL};
    heft_stored stored;
    heft_stored_locate(&stored, folder, ".passed", facts);
    heft_file file;
    size_t size;
    if (heft_stored_read(&stored, &file, &size)) {
        heft_file_close(&file);
    } else {
        HEFT_TRY(try_device(device, error));
        heft_stored_write(&stored, "", 0);
    }
    note_pass(device);
    return HEFT_OK;
}
