/* Fails each call to the driver in turn, in a tour of everything that the CUDA device does. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory/alloc.h"
#include "devices/cuda/mocked.h"
#include "devices/cuda/nvrtc.h"

enum {
    BYTES = 64
};

typedef enum outcome {
    NOTHING_FAILED,
    FAILURE_REPORTED
} outcome;

typedef struct tour {
    const heft_device *device;
    const heft_driver *driver;
    heft_queue queue;
    void *memory, *staging, *start, *end, *function, *recording;
    int notices_due, notices, notices_of_failure;
} tour;

static heft_code probe_code;

static void take_notice(void *user, bool succeeded)
{
    tour *t = user;
    t->notices++;
    t->notices_of_failure += !succeeded;
}

static heft_status acquire(tour *t, heft_error *error)
{
    heft_device_list list = {0};
    void *module;
    HEFT_TRY(heft_cuda_family.list(&list, error));
    t->device = list.items[0];
    t->driver = t->device->driver;
    HEFT_TRY(heft_queue_open(&t->queue, t->device, error));
    HEFT_TRY(heft_device_allocate(t->device, 2 * BYTES, &t->memory, error));
    HEFT_TRY(t->driver->allocate_staging(t->device, BYTES, &t->staging, error));
    HEFT_TRY(t->driver->create_event(t->device, true, &t->start, error));
    HEFT_TRY(t->driver->create_event(t->device, true, &t->end, error));
    HEFT_TRY(t->driver->load(t->device, &probe_code, &module, error));
    return t->driver->find(t->device, module, "probe", &t->function, error);
}

static heft_status enqueue(tour *t, heft_error *error)
{
    char *upper = (char *)t->memory + BYTES;
    probe_params params = {1, 2};
    heft_launch launch = {t->function, .buffers = {t->memory, upper}, 2, &params, sizeof params};
    HEFT_TRY(heft_queue_copy(&t->queue, HEFT_TO_DEVICE, t->memory, t->staging, BYTES, error));
    HEFT_TRY(heft_queue_copy(&t->queue, HEFT_WITHIN_DEVICE, upper, t->memory, BYTES, error));
    HEFT_TRY(t->driver->launch(&t->queue, &launch, error));
    return heft_queue_copy(&t->queue, HEFT_TO_HOST, t->staging, upper, BYTES, error);
}

static heft_status capture(tour *t, heft_error *error)
{
    heft_error later;
    HEFT_TRY(t->driver->begin_capture(&t->queue, error));
    heft_status status = enqueue(t, error);
    heft_status ended =
        t->driver->end_capture(&t->queue, &t->recording, status == HEFT_OK ? error : &later);
    return status == HEFT_OK ? ended : status;
}

static heft_status travel(tour *t, heft_error *error)
{
    double us;
    HEFT_TRY(acquire(t, error));
    HEFT_TRY(capture(t, error));
    HEFT_TRY(t->driver->record(&t->queue, t->start, error));
    HEFT_TRY(t->driver->follow(&t->queue, t->start, error));
    HEFT_TRY(t->driver->replay(&t->queue, t->recording, error));
    HEFT_TRY(t->driver->record(&t->queue, t->end, error));
    HEFT_TRY(t->driver->elapsed(t->device, t->start, t->end, &us, error));
    HEFT_TRY(heft_queue_finish(&t->queue, error));
    HEFT_TRY(t->driver->notify(&t->queue, take_notice, t, error));
    t->notices_due++;
    return HEFT_OK;
}

static void release(tour *t)
{
    if (!t->device)
        return;
    /* Only a context that could not be entered leaves a capture open. */
    heft_error error;
    if (mock_cuda_count("capturing")) {
        assert_string_equal(mock_cuda_failed_call(), "cuCtxPushCurrent_v2");
        assert_ok(t->driver->end_capture(&t->queue, &t->recording, &error), &error);
    }
    t->driver->destroy_recording(t->device, t->recording);
    t->driver->destroy_event(t->device, t->start);
    t->driver->destroy_event(t->device, t->end);
    t->driver->free_staging(t->device, t->staging);
    heft_device_free(t->device, t->memory);
    heft_queue_close(&t->queue);
}

static int fail_one_call(const void *number)
{
    char text[24];
    snprintf(text, sizeof text, "%ld", mock_cuda_count("calls") + *(const int *)number);
    setenv("MOCK_CUDA_FAIL", text, 1);
    tour t = {0};
    heft_error error;
    heft_status status = travel(&t, &error);
    unsetenv("MOCK_CUDA_FAIL");
    release(&t);

    const char *failed = mock_cuda_failed_call();
    bool is_still_entered = strcmp(failed, "cuCtxPopCurrent_v2") == 0;
    assert_int_equal(mock_cuda_count("violations"), 0);
    assert_int_equal(mock_cuda_count("handles"), 0);
    assert_int_equal(mock_cuda_count("depth"), is_still_entered);
    assert_int_equal(t.notices, t.notices_due);
    assert_int_equal(t.notices_of_failure, strcmp(failed, "callback") == 0);

    /* Once a callback is queued, only it can bring news. */
    if (!*failed || t.notices)
        assert_ok(status, &error);
    else
        assert_fails(status, &error, HEFT_DEVICE_ERROR, "error");
    return *failed ? FAILURE_REPORTED : NOTHING_FAILED;
}

static void each_failure_is_reported_and_leaks_nothing(void **state)
{
    (void)state;
    heft_nvrtc_target target;
    heft_error error;
    assert_ok(heft_nvrtc_choose(13000, 80, &target, &error), &error);
    assert_ok(heft_nvrtc_compile(&target, &probe_source, &probe_code, &error), &error);

    int number = 1;
    while (run_in_new_process(fail_one_call, &number) == FAILURE_REPORTED)
        number++;
    print_message("%d calls failed in turn\n", number - 1);
    assert_true(number > 70);
    heft_free(probe_code.bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_failure_is_reported_and_leaks_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
