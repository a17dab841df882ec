/* Each allocation fails in turn, and each start of a thread. The call that needed it says so or
 * does without, works when it is repeated, and leaks nothing. The linker sends the library's calls
 * to the wrappers here; see CMakeLists.txt. */
#include <errno.h>
#include <jansson.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory/arena.h"
#include "base/numbers/arith.h"
#include "support/check.h"
#include "support/custom_ops.h"

typedef enum resource {
    NOTHING,
    BLOCKS, /* from the system */
    PIECES, /* from an arena. In some model, each is the one that needs a new block. */
    THREADS,
} resource;

enum {
    MOST_PLACES = 1 << 20
};

static _Atomic resource scarce;
static _Atomic int countdown;    /* to the request that fails */
static _Atomic bool stays_short; /* whether later ones fail too, until that is reported */
static _Atomic int blocks;

static bool allowed(resource kind)
{
    if (scarce != kind)
        return true;
    int left = countdown--;
    return left > 0 || (left < 0 && !stays_short);
}

/* Pieces are too many to fail each, so each place in the code fails once: that is, each caller at
 * each depth of the stack. */
static bool allowed_at(heft_arena *arena, const void *caller, const void *frame)
{
    static _Atomic bool has_failed[MOST_PLACES];
    size_t place = ((uintptr_t)caller * 31 + (uintptr_t)frame * 4099) % MOST_PLACES;
    if (scarce != PIECES || countdown < 0 || atomic_exchange(&has_failed[place], true))
        return true;
    countdown = -1;
    arena->failed = true;
    return false;
}

#define ALLOWED_IN(arena) allowed_at(arena, __builtin_return_address(0), __builtin_frame_address(0))

/* NOLINTBEGIN(clang-diagnostic-reserved-identifier) */
#define WRAPPER(type, name, ...)                                                                   \
    type __real_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__)

WRAPPER(void *, calloc, size_t count, size_t size)
{
    if (!allowed(BLOCKS))
        return NULL;
    blocks++;
    return __real_calloc(count, size);
}

WRAPPER(void *, realloc, void *memory, size_t size)
{
    if (!allowed(BLOCKS))
        return NULL;
    blocks += memory == NULL;
    return __real_realloc(memory, size);
}

WRAPPER(int, posix_memalign, void **memory, size_t alignment, size_t size)
{
    if (!allowed(BLOCKS))
        return ENOMEM;
    blocks++;
    return __real_posix_memalign(memory, alignment, size);
}

WRAPPER(void, free, void *memory)
{
    blocks -= memory != NULL;
    __real_free(memory);
}

WRAPPER(void *, mmap, void *start, size_t size, int access, int flags, int file, off_t offset)
{
    if (!allowed(BLOCKS)) {
        errno = ENOMEM;
        return MAP_FAILED;
    }
    blocks++;
    return __real_mmap(start, size, access, flags, file, offset);
}

WRAPPER(int, munmap, void *start, size_t size)
{
    blocks--;
    return __real_munmap(start, size);
}

WRAPPER(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes,
        void *(*body)(void *), void *argument)
{
    return allowed(THREADS) ? __real_pthread_create(thread, attributes, body, argument) : EAGAIN;
}

WRAPPER(void *, heft_arena_alloc, heft_arena *arena, size_t count, size_t size)
{
    return ALLOWED_IN(arena) ? __real_heft_arena_alloc(arena, count, size) : NULL;
}

WRAPPER(void *, heft_arena_data, heft_arena *arena, size_t bytes)
{
    return ALLOWED_IN(arena) ? __real_heft_arena_data(arena, bytes) : NULL;
}

WRAPPER(void *, heft_arena_copy, heft_arena *arena, const void *source, size_t count, size_t size)
{
    return ALLOWED_IN(arena) ? __real_heft_arena_copy(arena, source, count, size) : NULL;
}

WRAPPER(char *, heft_arena_string, heft_arena *arena, const char *text, size_t length)
{
    return ALLOWED_IN(arena) ? __real_heft_arena_string(arena, text, length) : NULL;
}

WRAPPER(void *, heft_arena_grow, heft_arena *arena, void *items, size_t count, size_t size)
{
    bool has_room = count & (count - 1);
    return has_room || ALLOWED_IN(arena) ? __real_heft_arena_grow(arena, items, count, size) : NULL;
}

WRAPPER(char *, heft_arena_printf, heft_arena *arena, const char *format, ...)
{
    if (!ALLOWED_IN(arena))
        return NULL;
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        abort();
    char *copy = __real_heft_arena_string(arena, text, (size_t)length);
    __real_free(text);
    return copy;
}
/* NOLINTEND(clang-diagnostic-reserved-identifier) */

static void *allocate_for_json(size_t size)
{
    return calloc(1, size);
}

/* ---- One use of a model ---- */

typedef struct use {
    const char *path;
    int64_t length;          /* of free dimensions after the first */
    const char *options[12]; /* names and values */
    bool tunes;
    bool starts;         /* the run, on a thread of heft's */
    bool has_custom_ops; /* in place of a path */
} use;

static heft_error error;

static bool ran_out(heft_status status)
{
    if (status != HEFT_OUT_OF_MEMORY) {
        assert_ok(status, &error);
        return false;
    }
    assert_true(strstr(error.message, "memory") || strstr(error.message, "no thread"));
    assert_null(strstr(error.message, "memory_limit"));
    stays_short = false;
    return true;
}

#define WITH_ONE_RETRY(call) assert_false(ran_out(call) && ran_out(call))

static heft_options *options_for(const use *how)
{
    heft_options *options;
    WITH_ONE_RETRY(heft_options_create(&options, &error));
    WITH_ONE_RETRY(heft_options_set(options, "devices", "cpu", &error));
    for (const char *const *pair = how->options; *pair; pair += 2)
        WITH_ONE_RETRY(heft_options_set(options, pair[0], pair[1], &error));
    return options;
}

static heft_status run(const use *how, heft_context *context)
{
    if (!how->starts)
        return heft_context_run(context, &error);
    HEFT_TRY(heft_context_start(context, NULL, NULL, &error));
    return heft_context_wait(context, &error);
}

/* The mean size of the first output's elements. */
static double summarise(const heft_model *model, const heft_context *context)
{
    heft_tensor output;
    const char *name = heft_model_output(model, 0)->name;
    assert_ok(heft_context_output(context, name, &output, &error), &error);
    int64_t count = 1;
    for (int axis = 0; axis < output.rank; axis++)
        count *= output.shape[axis];
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += fabsf(((const float *)output.data)[i]);
    return sum / (double)count;
}

/* Integers are all zero. */
static void set_input(const use *how, heft_context *context, const heft_port *port)
{
    static int64_t zeros[64];
    static float floats[3 * 48 * 48];
    for (int i = 0; i < HEFT_COUNT(floats) && !floats[i]; i++)
        floats[i] = (float)(i % 7 + 1) / 7;
    int64_t shape[4];
    for (int axis = 0; axis < port->rank; axis++)
        shape[axis] = port->shape[axis] >= 0 ? port->shape[axis] : axis ? how->length : 1;
    heft_tensor input = {port->type == HEFT_FLOAT32 ? (void *)floats : zeros, .type = port->type,
                         .rank = port->rank, .shape = shape};
    WITH_ONE_RETRY(heft_context_set_input(context, port->name, &input, &error));
}

static heft_status open_model(const use *how, const heft_options *options, heft_model **model)
{
    if (how->has_custom_ops)
        return open_with_custom_ops(custom_ops, CUSTOM_OP_COUNT, options, model, &error);
    return heft_model_open(how->path, options, model, &error);
}

static double use_model(const use *how)
{
    heft_options *options = options_for(how);
    heft_model *model;
    heft_context *context;
    const char *json;
    WITH_ONE_RETRY(open_model(how, options, &model));
    WITH_ONE_RETRY(heft_context_create(model, &context, &error));
    for (size_t i = 0; i < heft_model_input_count(model); i++)
        set_input(how, context, heft_model_input(model, i));
    if (how->tunes)
        WITH_ONE_RETRY(heft_tune(&context, 1, NULL, NULL, &json, &error));
    WITH_ONE_RETRY(run(how, context));
    double summary = summarise(model, context);
    heft_context_destroy(context);
    heft_model_close(model);
    heft_options_destroy(options);
    return summary;
}

/* ---- All in turn ---- */

typedef struct shortage {
    resource kind;
    bool lasts;
} shortage;

/* False if the use made too few requests for that one to fail. */
static bool fail_one(const use *how, shortage lack, int failing, double expected)
{
    countdown = failing;
    stays_short = lack.lasts;
    blocks = 0;
    scarce = lack.kind;
    double actual = use_model(how);
    scarce = NOTHING;
    /* Tuning may choose other kernels each time. */
    if (!(fabs(actual - expected) <= (how->tunes ? 1e-5 * expected : 0)) || blocks != 0)
        fail_msg("when request %d fails, the result is %.9g for %.9g, and %d blocks are left",
                 failing, actual, expected, blocks);
    return countdown < 0;
}

static void fail_each(const use *how, shortage lack)
{
    scarce = NOTHING;
    double expected = use_model(how);
    int failing = 0;
    while (fail_one(how, lack, failing, expected))
        failing++;
    assert_true(failing > 0);
}

static void fail_each_allocation(const use *how)
{
    fail_each(how, (shortage){BLOCKS});
    fail_each(how, (shortage){PIECES});
}

static void in_control_flow(void **state)
{
    (void)state;
    const use stages = {"tests/data/api/stages.onnx", .options = {"memory_limit", "1G"}};
    fail_each_allocation(&stages);
    fail_each(&stages, (shortage){BLOCKS, .lasts = true});
}

static void in_exported_models(void **state)
{
    (void)state;
    const use uses[] = {
        {"examples/demo/model.onnx", 48, {"spin_us", "0"}},
        {"tests/data/exporters/lstm_torchscript.onnx", 3, {"threads", "1"}},
        {"tests/data/exporters/transformer_torchscript.onnx", 3, {"threads", "1"}},
    };
    for (int i = 0; i < HEFT_COUNT(uses); i++)
        fail_each_allocation(&uses[i]);
}

static void with_custom_operators(void **state)
{
    (void)state;
    const use custom = {.options = {"threads", "1"}, .has_custom_ops = true};
    fail_each_allocation(&custom);
    fail_each(&custom, (shortage){BLOCKS, .lasts = true});
    assert_int_equal(custom_seen.destroyed, custom_seen.created);
}

static const use on_many_threads = {
    "tests/data/exporters/lstm_torchscript.onnx",
    3,
    {"executor", "parallel", "threads", "3", "spin_us", "0", "mmap", "off"},
    .starts = true};

static void in_parallel_tasks(void **state)
{
    (void)state;
    fail_each_allocation(&on_many_threads);
}

static void in_tuning(void **state)
{
    (void)state;
    const use tuning = {"tests/data/api/numbers.onnx", .options = {"threads", "1", "deny", "dnnl"},
                        .tunes = true};
    fail_each_allocation(&tuning);
}

/* Threads last as long as their process, so each trial has a new one. */
static bool fail_one_thread(const use *how, bool lasts, int failing, double expected)
{
    enum {
        ALL_STARTED = 100,
        ONE_FAILED
    };
    pid_t child = fork();
    if (child == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", true);
        _exit(fail_one(how, (shortage){THREADS, lasts}, failing, expected) ? ONE_FAILED
                                                                           : ALL_STARTED);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    assert_in_range(WEXITSTATUS(status), ALL_STARTED, ONE_FAILED);
    return WEXITSTATUS(status) == ONE_FAILED;
}

static double use_without_threads(use how)
{
    how.starts = false;
    countdown = 0;
    stays_short = true;
    scarce = THREADS;
    return use_model(&how);
}

/* It comes first, because the sanitizers may hang after a fork in a process that has threads. */
static void in_starting_threads(void **state)
{
    (void)state;
    const use uses[] = {
        on_many_threads,
        {"examples/demo/model.onnx", 48, {"threads", "3", "spin_us", "0"}},
        {"examples/demo/model.onnx",
         48,
         {"threads", "2", "tune_budget", "0.05", "deny", "dnnl"},
         .tunes = true},
    };
    for (int i = 0; i < HEFT_COUNT(uses); i++) {
        double expected = use_without_threads(uses[i]);
        assert_true(fail_one_thread(&uses[i], true, 0, expected));
        for (int failing = 0; fail_one_thread(&uses[i], false, failing, expected);)
            failing++;
    }
}

static int set_up(void **state)
{
    (void)state;
    json_set_alloc_funcs(allocate_for_json, free);
    /* Or the thread that unmaps idle pages might be at work while blocks are counted. */
    setenv("HEFT_KEEP_MEMORY", "1e6", true);
    return setenv("HEFT_CACHE", "none", true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(in_starting_threads), cmocka_unit_test(in_control_flow),
        cmocka_unit_test(in_exported_models),  cmocka_unit_test(in_parallel_tasks),
        cmocka_unit_test(in_tuning),           cmocka_unit_test(with_custom_operators),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
