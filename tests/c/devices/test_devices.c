/* What device.h promises, asked of the CPU and of the GPU that tests run on. */
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory/alloc.h"
#include "base/numbers/arith.h"
#include "base/system/clock.h"
#include "devices/code.h"
#include "devices/self_test.h"
#include "support/folder.h"
#include "support/gpu.h"

extern const char heft_test_devices_cl[];

enum {
    BYTES = 1 << 22,
    ITEMS = 384, /* of a launch */
    THREADS = 4
};

typedef struct fill_params {
    int32_t first;
    int64_t wide;
    int32_t filler[187];
    int32_t last;
} fill_params;

_Static_assert(sizeof(fill_params) == HEFT_MAX_LAUNCH_PARAMS, "the largest that is allowed");

static const heft_source source = {"test_devices", heft_test_devices_cl, "-DSTEP=3"};

static const heft_device *device;
static const heft_driver *driver;
static heft_error error;

/* Each test has these afresh. `sent` holds a pattern, and the rest are zero. */
static heft_queue queue;
static uint8_t *sent, *received; /* for staging */
static uint8_t *first, *second;  /* on the device */

static void ok(heft_status status)
{
    assert_ok(status, &error);
}

static void *allocate(size_t bytes)
{
    void *memory;
    ok(heft_device_allocate(device, bytes, &memory, &error));
    return memory;
}

static void *allocate_staging(size_t bytes)
{
    void *memory;
    ok(driver->allocate_staging(device, bytes, &memory, &error));
    return memory;
}

static void copy(heft_direction direction, void *to, const void *from, size_t bytes)
{
    ok(heft_queue_copy(&queue, direction, to, from, bytes, &error));
}

static void fetch(const void *from, size_t bytes)
{
    copy(HEFT_TO_HOST, received, from, bytes);
    ok(heft_queue_finish(&queue, &error));
}

/* Gives `second` the pattern, but only after so much work that whatever fails to wait is seen. */
static void send_slowly(void)
{
    for (int i = 0; i < 20; i++)
        copy(HEFT_WITHIN_DEVICE, second, first, BYTES);
    copy(HEFT_TO_DEVICE, first, sent, BYTES);
    copy(HEFT_WITHIN_DEVICE, second, first, BYTES);
}

static int start(void **state)
{
    (void)state;
    driver = device->driver;
    ok(heft_queue_open(&queue, device, &error));
    sent = allocate_staging(BYTES);
    received = allocate_staging(BYTES);
    first = allocate(BYTES);
    second = allocate(BYTES);
    for (int i = 0; i < BYTES; i++)
        sent[i] = (uint8_t)(1 + i % 251);
    memset(received, 0, BYTES);
    copy(HEFT_TO_DEVICE, first, received, BYTES);
    copy(HEFT_TO_DEVICE, second, received, BYTES);
    ok(heft_queue_finish(&queue, &error));
    return 0;
}

static int finish(void **state)
{
    (void)state;
    heft_queue_close(&queue);
    heft_device_free(device, first);
    heft_device_free(device, second);
    driver->free_staging(device, sent);
    driver->free_staging(device, received);
    return 0;
}

static void memory_is_aligned_and_distinct(void **state)
{
    (void)state;
    uint8_t *pieces[40];
    for (int i = 0; i < HEFT_COUNT(pieces); i++) {
        pieces[i] = allocate((size_t)i);
        assert_int_equal((uintptr_t)pieces[i] % HEFT_ALIGNMENT, 0);
        copy(HEFT_TO_DEVICE, pieces[i], sent + i, (size_t)i);
    }
    for (int i = 0; i < HEFT_COUNT(pieces); i++) {
        int scattered = i * 7 % HEFT_COUNT(pieces);
        fetch(pieces[scattered], (size_t)scattered);
        assert_memory_equal(received, sent + scattered, (size_t)scattered);
        heft_device_free(device, pieces[scattered]);
    }
}

static void copies_at_odd_offsets_touch_nothing_else(void **state)
{
    (void)state;
    copy(HEFT_TO_DEVICE, first + 3, sent + 1, 1001);
    copy(HEFT_WITHIN_DEVICE, second + 77, first + 2, 1003);
    copy(HEFT_WITHIN_DEVICE, second + 2001, second + 78, 5);
    copy(HEFT_TO_HOST, received + 5, second + 7, 2999);
    ok(heft_queue_finish(&queue, &error));

    uint8_t expected[4000] = {0};
    memcpy(expected + 76, sent + 1, 1001);
    memcpy(expected + 1999, sent + 1, 5);
    assert_memory_equal(received, expected, sizeof expected);

    /* Memory that is not for staging serves too. */
    char word[] = "the very end", back[sizeof word] = "";
    uint8_t *end = first + BYTES - sizeof word;
    ok(heft_device_transfer(device, HEFT_TO_DEVICE, end, word, sizeof word, &error));
    ok(heft_device_transfer(device, HEFT_TO_HOST, back, end, sizeof word, &error));
    assert_string_equal(back, word);
}

static void a_queue_keeps_its_order_and_becomes_idle(void **state)
{
    (void)state;
    assert_true(driver->is_idle(&queue));
    send_slowly();
    copy(HEFT_TO_HOST, received, second, BYTES);
    while (!driver->is_idle(&queue))
        sched_yield();
    assert_memory_equal(received, sent, BYTES);
}

static void an_event_holds_back_another_queue(void **state)
{
    (void)state;
    heft_queue other;
    void *event;
    ok(heft_queue_open(&other, device, &error));
    ok(driver->create_event(device, false, &event, &error));
    ok(driver->follow(&other, event, &error)); /* never recorded, so nothing to wait for */
    ok(driver->record(&queue, event, &error));

    send_slowly();
    ok(driver->record(&queue, event, &error));
    ok(driver->follow(&other, event, &error));
    ok(heft_queue_copy(&other, HEFT_TO_HOST, received, second, BYTES, &error));
    heft_queue_close(&other);
    assert_memory_equal(received, sent, BYTES);
    driver->destroy_event(device, event);
}

typedef struct arrival {
    sem_t signal;
    bool succeeded;
} arrival;

static void arrive(void *user, bool succeeded)
{
    arrival *awaited = user;
    awaited->succeeded = succeeded;
    sem_post(&awaited->signal);
}

static void await_notice(void)
{
    arrival awaited = {0};
    assert_int_equal(sem_init(&awaited.signal, 0, 0), 0);
    ok(driver->notify(&queue, arrive, &awaited, &error));
    assert_int_equal(sem_wait(&awaited.signal), 0);
    assert_true(awaited.succeeded);
    sem_destroy(&awaited.signal);
}

static void a_queue_calls_back_when_its_work_is_done(void **state)
{
    (void)state;
    for (int i = 0; i < 100; i++)
        await_notice();
    send_slowly();
    copy(HEFT_TO_HOST, received, second, BYTES);
    await_notice();
    assert_memory_equal(received, sent, BYTES);
}

static void events_measure_the_work_between_them(void **state)
{
    (void)state;
    void *before, *after;
    ok(driver->create_event(device, true, &before, &error));
    ok(driver->create_event(device, true, &after, &error));
    double began = heft_now_us();
    ok(driver->record(&queue, before, &error));
    send_slowly();
    ok(driver->record(&queue, after, &error));
    double us;
    ok(driver->elapsed(device, before, after, &us, &error));

    /* Only the unit is checked: nothing copies 80 MB in 2 us, and two clocks agree roughly. */
    assert_true(us > 2 && us < 2 * (heft_now_us() - began));
    driver->destroy_event(device, before);
    driver->destroy_event(device, after);
}

static void too_much_memory_is_refused(void **state)
{
    (void)state;
    void *memory;
    assert_fails(heft_device_allocate(device, SIZE_MAX - 7, &memory, &error), &error,
                 HEFT_OUT_OF_MEMORY, device == &heft_cpu_device ? "out of memory" : "devices=cpu");
    assert_null(memory);
}

static void memory_runs_out_and_comes_back(void **state)
{
    (void)state;
    size_t bytes = device->limits.memory_bytes / 8;
    void *pieces[9];
    int count = 0;
    heft_status status = HEFT_OK;
    while (status == HEFT_OK && count < HEFT_COUNT(pieces))
        status = heft_device_allocate(device, bytes, &pieces[count++], &error);
    assert_fails(status, &error, HEFT_OUT_OF_MEMORY, "MiB");
    while (count > 0)
        heft_device_free(device, pieces[--count]);
    heft_device_free(device, allocate(bytes));
}

static void *function_on(const heft_device *target, const char *folder)
{
    void *function;
    ok(heft_device_function(target, &source, "fill", folder, &function, &error));
    return function;
}

/* Item i gives 3 * i + base + extra[i]. */
static heft_status fill(heft_queue *on, void *function, const void *extra, void *y, int base,
                        heft_error *failure)
{
    fill_params params = {.first = base - 30, .wide = (int64_t)10 << 32, .last = 20};
    heft_launch launch = {function, {3, 2, 2}, {8, 0, 4}, {extra, y}, 2, &params, sizeof params};
    return driver->launch(on, &launch, failure);
}

static void assert_filled(const void *y, int step, int base)
{
    fetch(y, sizeof(int32_t[ITEMS + 1]));
    int32_t values[ITEMS + 1];
    memcpy(values, received, sizeof values);
    for (int i = 0; i < ITEMS; i++)
        assert_int_equal(values[i], step * i + base);
    assert_int_equal(values[ITEMS], 0);
}

static void a_launch_passes_buffers_and_parameters(void **state)
{
    (void)state;
    void *function = function_on(device, NULL);
    assert_ptr_equal(function, function_on(device, NULL));
    ok(fill(&queue, function, NULL, first + 12, 5, &error));
    ok(fill(&queue, function, first + 12, second + 4100, 100, &error));
    assert_filled(first + 12, 3, 5);
    assert_filled(second + 4100, 6, 105);
}

/* Adds `*base` to its own part of `first` a hundred times. Gives NULL if all went well. */
static void *launch_many(void *base)
{
    int number = *(int *)base;
    uint8_t *parts[] = {first + number * 4096L, second + number * 4096L};
    heft_error failure;
    heft_queue own = {0};
    void *function;
    heft_status status = heft_device_function(device, &source, "fill", NULL, &function, &failure);
    if (status == HEFT_OK)
        status = heft_queue_open(&own, device, &failure);
    for (int i = 0; i < 100 && status == HEFT_OK; i++)
        status = fill(&own, function, parts[i % 2], parts[1 - i % 2], number, &failure);
    heft_queue_close(&own);
    return status == HEFT_OK ? NULL : base;
}

static void threads_share_a_function(void **state)
{
    (void)state;
    pthread_t threads[THREADS];
    static int numbers[THREADS] = {0, 1, 2, 3};
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, launch_many, &numbers[i]), 0);
    for (int i = 0; i < THREADS; i++) {
        void *failure;
        assert_int_equal(pthread_join(threads[i], &failure), 0);
        assert_null(failure);
        assert_filled(first + i * 4096L, 300, 100 * i);
    }
}

static void a_faulty_program_gives_the_compilers_words(void **state)
{
    (void)state;
    static const heft_source faulty = {"test_devices", heft_test_devices_cl, "-DSTEP=undeclared"};
    void *function;
    assert_fails(heft_device_function(device, &faulty, "fill", NULL, &function, &error), &error,
                 HEFT_DEVICE_ERROR, "identifier");
    assert_int_equal(heft_device_function(device, &source, "absent", NULL, &function, &error),
                     HEFT_DEVICE_ERROR);
}

static int compilations;

static heft_status count_compilation(const heft_device *twin, const heft_source *program,
                                     void **module, heft_code *code, heft_error *failure)
{
    compilations++;
    return driver->compile(twin, program, module, code, failure);
}

/* A twin of the device knows nothing that has been compiled, like another process. */
static int compilations_in_new_process(const char *folder)
{
    static heft_driver counting;
    static heft_device twins[4];
    static int twin_count;
    counting = *driver;
    counting.compile = count_compilation;
    assert_true(twin_count < HEFT_COUNT(twins));
    heft_device *twin = &twins[twin_count++];
    *twin = *device;
    twin->driver = &counting;

    compilations = 0;
    ok(fill(&queue, function_on(twin, folder), NULL, first, twin_count, &error));
    assert_filled(first, 3, twin_count);
    return compilations;
}

static void stored_code_is_reused_unless_it_is_damaged(void **state)
{
    (void)state;
    const char *folder = folder_start();
    assert_int_equal(compilations_in_new_process(folder), 1);
    assert_int_equal(compilations_in_new_process(folder), 0);
    char path[PATH_MAX];
    assert_int_equal(folder_count_files(path), 1);
    assert_int_equal(truncate(path, 200), 0);
    assert_int_equal(compilations_in_new_process(folder), 1);
    assert_int_equal(compilations_in_new_process(folder), 0);
    folder_finish();
}

static void captured_work_is_done_only_when_replayed(void **state)
{
    (void)state;
    if (!driver->begin_capture)
        skip();
    void *function = function_on(device, NULL);
    void *recording;
    ok(driver->begin_capture(&queue, &error));
    ok(fill(&queue, function, first, second, 1, &error));
    copy(HEFT_WITHIN_DEVICE, first, second, sizeof(int32_t[ITEMS]));
    ok(driver->end_capture(&queue, &recording, &error));
    assert_filled(first, 0, 0);
    for (int replays = 1; replays <= 2; replays++) {
        ok(driver->replay(&queue, recording, &error));
        assert_filled(first, 3 * replays, replays);
    }
    driver->destroy_recording(device, recording);
}

static void a_callers_memory_is_adopted_and_located(void **state)
{
    (void)state;
    if (!driver->adopt)
        skip();
    void *handle, *found, *adopted;
    size_t offset;
    driver->locate(device, first + BYTES, &handle, &offset);
    assert_int_equal(offset, BYTES);
    assert_fails(driver->adopt(device, handle, BYTES + 1, &adopted, &error), &error, HEFT_BAD_INPUT,
                 "4194305 are needed");

    ok(driver->adopt(device, handle, 4096, &adopted, &error));
    uint8_t *inside = (uint8_t *)adopted + 8;
    driver->locate(device, inside, &found, &offset);
    assert_ptr_equal(found, handle);
    assert_int_equal(offset, 8);
    ok(fill(&queue, function_on(device, NULL), NULL, inside, 7, &error));
    driver->disown(device, adopted);
    assert_filled(first + 8, 3, 7);
}

static void the_self_test_passes(void **state)
{
    (void)state;
    ok(heft_device_self_test(device, NULL, &error));
}

/* Takes the driver away, so that any call to it crashes. */
static bool is_refused_in_child(void)
{
    heft_device inherited = *device;
    inherited.driver = NULL;
    queue.device = &inherited;
    heft_queue_close(&queue);
    heft_device_free(&inherited, first);
    void *made;
    return heft_device_allocate(&inherited, 8, &made, &error) == HEFT_DEVICE_ERROR &&
           heft_queue_open(&queue, &inherited, &error) == HEFT_DEVICE_ERROR &&
           heft_device_function(&inherited, &source, "fill", NULL, &made, &error) ==
               HEFT_DEVICE_ERROR &&
           heft_device_self_test(&inherited, NULL, &error) == HEFT_DEVICE_ERROR &&
           strstr(error.message, "forked");
}

static void only_the_cpu_survives_a_fork(void **state)
{
    (void)state;
    pid_t child = fork();
    if (child == 0 && device == &heft_cpu_device)
        _exit(heft_device_transfer(device, HEFT_TO_DEVICE, first, sent, 8, &error));
    if (child == 0)
        _exit(!is_refused_in_child());
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    await_notice(); /* the parent's driver still works */
}

static int use_cpu(void **state)
{
    (void)state;
    device = &heft_cpu_device;
    return 0;
}

static int use_gpu(void **state)
{
    (void)state;
    device = test_gpu();
    return 0;
}

#define DEVICE_TEST(test) cmocka_unit_test_setup_teardown(test, start, finish)

/* --no-programs is for a driver that cannot run them. */
int main(int argc, char **argv)
{
    const struct CMUnitTest any_device[] = {
        DEVICE_TEST(memory_is_aligned_and_distinct),
        DEVICE_TEST(copies_at_odd_offsets_touch_nothing_else),
        DEVICE_TEST(a_queue_keeps_its_order_and_becomes_idle),
        DEVICE_TEST(an_event_holds_back_another_queue),
        DEVICE_TEST(a_queue_calls_back_when_its_work_is_done),
        DEVICE_TEST(events_measure_the_work_between_them),
        DEVICE_TEST(too_much_memory_is_refused),
        DEVICE_TEST(only_the_cpu_survives_a_fork),
    };
    const struct CMUnitTest any_gpu[] = {
        DEVICE_TEST(memory_runs_out_and_comes_back),
        DEVICE_TEST(a_launch_passes_buffers_and_parameters),
        DEVICE_TEST(threads_share_a_function),
        DEVICE_TEST(a_faulty_program_gives_the_compilers_words),
        DEVICE_TEST(stored_code_is_reused_unless_it_is_damaged),
        DEVICE_TEST(captured_work_is_done_only_when_replayed),
        DEVICE_TEST(a_callers_memory_is_adopted_and_located),
        DEVICE_TEST(the_self_test_passes),
    };
    int failures = cmocka_run_group_tests_name("the CPU", any_device, use_cpu, NULL);
    failures += cmocka_run_group_tests_name("the GPU", any_device, use_gpu, NULL);
    if (argc > 1 && strcmp(argv[1], "--no-programs") == 0)
        return failures;
    return failures + cmocka_run_group_tests_name("the GPU's programs", any_gpu, use_gpu, NULL);
}
