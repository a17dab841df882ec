/* The CUDA device's use of its driver, as the mock sees it. */
#include <stdlib.h>
#include <string.h>

#include "base/memory/alloc.h"
#include "devices/cuda/cuda.h"
#include "devices/cuda/mocked.h"

static heft_device_list gpus;
static const heft_device *gpu;
static const heft_driver *driver;
static heft_queue queue;
static heft_error error;

static int set_up(void **state)
{
    (void)state;
    setenv("MOCK_CUDA_DEVICES", "2", 1);
    gpus.count = 0;
    assert_ok(heft_cuda_family.list(&gpus, &error), &error);
    gpu = gpus.items[1];
    driver = gpu->driver;
    assert_ok(heft_queue_open(&queue, gpu, &error), &error);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    unsetenv("MOCK_CUDA_FAIL");
    unsetenv("MOCK_CUDA_ERROR");
    unsetenv("MOCK_CUDA_MEMORY");
    heft_queue_close(&queue);
    return 0;
}

static void *allocate(size_t bytes)
{
    void *memory;
    assert_ok(heft_device_allocate(gpu, bytes, &memory, &error), &error);
    return memory;
}

static heft_launch launch_of_probe(void *memory)
{
    static const probe_params params = {1, 2};
    heft_launch launch = {NULL, {3}, {96}, {NULL, memory}, 2, &params, sizeof params};
    void *module;
    assert_ok(driver->compile(gpu, &probe_source, &module, NULL, &error), &error);
    assert_fails(driver->find(gpu, module, "absent", &launch.function, &error), &error,
                 HEFT_DEVICE_ERROR, "absent: CUDA could not find the kernel");
    assert_ok(driver->find(gpu, module, "probe", &launch.function, &error), &error);
    return launch;
}

static void devices_are_described(void **state)
{
    (void)state;
    assert_int_equal(gpus.count, 2);
    assert_string_equal(gpu->name, "cuda:1");
    assert_string_equal(gpu->hardware(gpu), "Mock GPU");
    assert_int_equal(gpu->limits.compute_units, 108);
    assert_int_equal(gpu->limits.group_size, 1024);
    assert_int_equal(gpu->limits.local_bytes, 48 << 10);
    assert_int_equal(heft_cuda_capability(gpu), 80);
    assert_int_equal(mock_cuda_count("contexts"), 1);

    const char *compiler;
    assert_ok(driver->compiler(gpu, &compiler, &error), &error);
    assert_non_null(strstr(compiler, " for sm_80"));
}

static void copies_keep_the_callers_context(void **state)
{
    (void)state;
    char text[] = "abcdefgh";
    assert_ok(heft_cuda_enter(gpus.items[0], &error), &error);
    char *memory = allocate(16);
    assert_ok(heft_queue_copy(&queue, HEFT_TO_DEVICE, memory, text, 8, &error), &error);
    assert_ok(heft_queue_copy(&queue, HEFT_WITHIN_DEVICE, memory + 8, memory, 8, &error), &error);
    assert_ok(heft_device_transfer(gpu, HEFT_TO_HOST, text, memory + 5, 8, &error), &error);
    assert_string_equal(text, "fghabcde");
    heft_device_free(gpu, memory);
    assert_int_equal(mock_cuda_count("depth"), 1);
    assert_ok(heft_cuda_leave(HEFT_OK, &error), &error);
}

static void running_out_gives_the_sizes(void **state)
{
    (void)state;
    setenv("MOCK_CUDA_MEMORY", "4194304", 1);
    void *first = allocate(3 << 20), *second;
    assert_fails(heft_device_allocate(gpu, 2 << 20, &second, &error), &error, HEFT_OUT_OF_MEMORY,
                 "cuda:1 is out of memory: 2.0 MiB more are needed, and 1.0 of 4.0 MiB are free; "
                 "use smaller inputs");
    assert_null(second);
    assert_fails(driver->allocate_staging(gpu, 8 << 20, &second, &error), &error,
                 HEFT_OUT_OF_MEMORY, "cannot pin 8.0 MiB");
    heft_device_free(gpu, first);
    heft_device_free(gpu, allocate(4 << 20));
}

static void a_queue_is_idle_unless_work_is_pending(void **state)
{
    (void)state;
    assert_true(driver->is_idle(&queue));
    setenv("MOCK_CUDA_FAIL", "cuStreamQuery", 1);
    setenv("MOCK_CUDA_ERROR", "600", 1);
    assert_false(driver->is_idle(&queue));
    setenv("MOCK_CUDA_ERROR", "700", 1);
    assert_true(driver->is_idle(&queue));
    setenv("MOCK_CUDA_FAIL", "cuStreamSynchronize", 1);
    assert_fails(heft_queue_finish(&queue, &error), &error, HEFT_DEVICE_ERROR, "must restart");
}

static void a_grid_beyond_the_limits_is_refused(void **state)
{
    (void)state;
    heft_launch launch = launch_of_probe(NULL);
    launch.groups[0] = INT32_MAX;
    launch.groups[2] = UINT16_MAX;
    assert_ok(driver->launch(&queue, &launch, &error), &error);
    launch.groups[0] = (1LL << 32) + 1;
    assert_fails(driver->launch(&queue, &launch, &error), &error, HEFT_UNSUPPORTED,
                 "4294967297 groups along axis 0");
}

static void a_recording_does_its_work_at_each_replay(void **state)
{
    (void)state;
    void *memory = allocate(sizeof(int)), *staging, *recording;
    assert_ok(driver->allocate_staging(gpu, 2 * sizeof(int), &staging, &error), &error);
    int *in = staging, *out = in + 1;
    *in = 1;
    *out = 0;
    heft_launch launch = launch_of_probe(memory);
    long launches = mock_cuda_count("launches");

    assert_ok(driver->begin_capture(&queue, &error), &error);
    assert_ok(heft_queue_copy(&queue, HEFT_TO_DEVICE, memory, in, sizeof *in, &error), &error);
    assert_ok(driver->launch(&queue, &launch, &error), &error);
    assert_ok(heft_queue_copy(&queue, HEFT_TO_HOST, out, memory, sizeof *out, &error), &error);
    assert_ok(driver->end_capture(&queue, &recording, &error), &error);
    assert_int_equal(*out, 0);

    for (*in = 7; *in < 10; ++*in) {
        assert_ok(driver->replay(&queue, recording, &error), &error);
        assert_int_equal(*out, *in);
    }
    assert_int_equal(mock_cuda_count("launches"), launches);
    assert_int_equal(mock_cuda_count("replayed_launches"), 3);
    driver->destroy_recording(gpu, recording);
    driver->free_staging(gpu, staging);
    heft_device_free(gpu, memory);
}

static void nothing_so_far_leaked_or_broke_a_rule(void **state)
{
    (void)state;
    assert_mock_is_clean();
}

/* These also show that the mock notices. */
static void a_queue_outlives_broken_rules(void **state)
{
    (void)state;
    float on_host;
    heft_launch launch = launch_of_probe(&on_host);
    assert_fails(driver->launch(&queue, &launch, &error), &error, HEFT_DEVICE_ERROR, "launch");
    launch.buffers[1] = NULL;
    launch.group_size[0] = 128;
    assert_fails(driver->launch(&queue, &launch, &error), &error, HEFT_DEVICE_ERROR, "launch");

    void *memory, *recording;
    assert_ok(driver->begin_capture(&queue, &error), &error);
    assert_fails(heft_device_allocate(gpu, 1, &memory, &error), &error, HEFT_DEVICE_ERROR, "alloc");
    assert_fails(driver->end_capture(&queue, &recording, &error), &error, HEFT_DEVICE_ERROR,
                 "capture a graph");
    assert_null(recording);
    assert_ok(heft_queue_finish(&queue, &error), &error);
    assert_int_equal(mock_cuda_count("violations"), 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(devices_are_described, set_up, tear_down),
        cmocka_unit_test_setup_teardown(copies_keep_the_callers_context, set_up, tear_down),
        cmocka_unit_test_setup_teardown(running_out_gives_the_sizes, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_queue_is_idle_unless_work_is_pending, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_grid_beyond_the_limits_is_refused, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_recording_does_its_work_at_each_replay, set_up,
                                        tear_down),
        cmocka_unit_test(nothing_so_far_leaked_or_broke_a_rule),
        cmocka_unit_test_setup_teardown(a_queue_outlives_broken_rules, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
