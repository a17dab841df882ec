/* What only the OpenCL driver has to get right. test_devices.c has the rest. */
#include <signal.h>

#include "base/numbers/arith.h"
#include "base/system/float_mode.h"
#include "devices/opencl/driver.h"
#include "devices/registry.h"
#include "devices/self_test.h"
#include "support/check.h"

static const heft_device *device;
static heft_error error;

static void ignore(int number)
{
    (void)number;
}

/* This comes first, since it must be the one to start the driver. */
static void starting_leaves_signals_and_the_float_mode_alone(void **state)
{
    (void)state;
    const int numbers[] = {SIGINT, SIGTERM, SIGUSR1, SIGABRT};
    for (int i = 0; i < HEFT_COUNT(numbers); i++)
        assert_true(signal(numbers[i], ignore) != SIG_ERR);
    heft_float_mode mode = heft_flush_denormals();

    heft_device_list list = {0};
    assert_ok(heft_devices_add_named(heft_device_families, "opencl", &list, &error), &error);
    device = list.items[0];
    assert_ok(heft_device_self_test(device, NULL, &error), &error);

    volatile float tiny = 1e-30F;
    volatile float flushed = tiny * 1e-10F;
    heft_set_float_mode(mode);
    assert_true(flushed == 0);
    sigset_t blocked;
    assert_int_equal(pthread_sigmask(SIG_BLOCK, NULL, &blocked), 0);
    for (int i = 0; i < HEFT_COUNT(numbers); i++) {
        assert_true(signal(numbers[i], SIG_DFL) == ignore);
        assert_false(sigismember(&blocked, numbers[i]));
    }
}

static void a_buffer_of_another_context_is_refused(void **state)
{
    (void)state;
    assert_non_null(device);
    const heft_cl_device *own = device->own;
    cl_context context = heft_cl.CreateContext(NULL, 1, &own->id, NULL, NULL, NULL);
    cl_mem buffer = heft_cl.CreateBuffer(context, CL_MEM_READ_WRITE, 64, NULL, NULL);
    assert_non_null(buffer);
    void *memory;
    assert_fails(device->driver->adopt(device, buffer, 64, &memory, &error), &error, HEFT_BAD_INPUT,
                 "another context");
    assert_fails(device->driver->adopt(device, NULL, 64, &memory, &error), &error, HEFT_BAD_INPUT,
                 "must be a cl_mem");
    assert_int_equal(heft_cl.ReleaseMemObject(buffer), CL_SUCCESS);
    assert_int_equal(heft_cl.ReleaseContext(context), CL_SUCCESS);
}

static void addresses_outside_a_buffer_are_refused(void **state)
{
    (void)state;
    assert_non_null(device);
    void *memory;
    assert_ok(heft_device_allocate(device, 100, &memory, &error), &error);
    char *end = (char *)memory + 100;
    assert_int_equal(heft_opencl_locate(device, end).offset, 100);
    assert_null(heft_opencl_locate(device, end + 1).buffer);
    assert_null(heft_opencl_locate(device, NULL).buffer);

    char host[8] = "";
    assert_fails(heft_device_transfer(device, HEFT_TO_DEVICE, end - 4, host, 8, &error), &error,
                 HEFT_DEVICE_ERROR, "could not copy: CL_INVALID_VALUE");
    assert_fails(heft_device_transfer(device, HEFT_WITHIN_DEVICE, memory, host, 8, &error), &error,
                 HEFT_BAD_ARGUMENT, "is not in the memory of opencl:");
    heft_device_free(device, memory);
    assert_null(heft_opencl_locate(device, memory).buffer);
}

static void a_drivers_shortage_is_out_of_memory(void **state)
{
    (void)state;
    assert_non_null(device);
    const cl_int codes[] = {CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_RESOURCES};
    for (int i = 0; i < HEFT_COUNT(codes); i++)
        assert_fails(heft_opencl_check(device, codes[i], "copy", &error), &error,
                     HEFT_OUT_OF_MEMORY, "smaller batch");
    assert_fails(heft_opencl_check(device, -9999, "copy", &error), &error, HEFT_DEVICE_ERROR,
                 "(-9999)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(starting_leaves_signals_and_the_float_mode_alone),
        cmocka_unit_test(a_buffer_of_another_context_is_refused),
        cmocka_unit_test(addresses_outside_a_buffer_are_refused),
        cmocka_unit_test(a_drivers_shortage_is_out_of_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
