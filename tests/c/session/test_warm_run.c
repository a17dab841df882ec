/* A warm run with threads=1 leaves the allocator alone. The linker sends the library's calls to
 * the wrappers here; see CMakeLists.txt. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/memory/arena.h"
#include "base/numbers/random.h"
#include "support/check.h"

static int allocator_calls;

#define WRAP(result, name, parameters, arguments)                                                  \
    result __real_##name parameters;                                                               \
    result __wrap_##name parameters;                                                               \
    result __wrap_##name parameters                                                                \
    {                                                                                              \
        allocator_calls++;                                                                         \
        return __real_##name arguments;                                                            \
    }

/* NOLINTBEGIN(clang-diagnostic-reserved-identifier) */
WRAP(void *, malloc, (size_t size), (size))
WRAP(void *, calloc, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, (void *memory, size_t size), (memory, size))
WRAP(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size))
WRAP(int, posix_memalign, (void **memory, size_t alignment, size_t size), (memory, alignment, size))
WRAP(char *, strdup, (const char *text), (text))
WRAP(void *, mmap, (void *at, size_t size, int access, int flags, int file, off_t offset),
     (at, size, access, flags, file, offset))

void __real_free(void *memory);
void __wrap_free(void *memory);
void __wrap_free(void *memory)
{
    allocator_calls++;
    __real_free(memory);
}
/* NOLINTEND(clang-diagnostic-reserved-identifier) */

enum {
    WARM_RUNS = 10,
    SAMPLES = 576
};

typedef struct session {
    heft_model *model;
    heft_context *context;
} session;

static heft_error error;

static session open_session(const char *path)
{
    heft_options *options;
    session self;
    assert_ok(heft_options_create(&options, &error), &error);
    assert_ok(heft_options_set(options, "threads", "1", &error), &error);
    assert_ok(heft_model_open(path, options, &self.model, &error), &error);
    assert_ok(heft_context_create(self.model, &self.context, &error), &error);
    heft_options_destroy(options);
    return self;
}

static void close_session(const session *self)
{
    heft_context_destroy(self->context);
    heft_model_close(self->model);
}

static heft_tensor floats(float *data, int rank, const int64_t *shape)
{
    return (heft_tensor){.data = data, .type = HEFT_FLOAT32, .rank = rank, .shape = shape};
}

static void set_input(const session *self, const char *name, heft_tensor tensor)
{
    assert_ok(heft_context_set_input(self->context, name, &tensor, &error), &error);
}

/* Also shows that the wrappers are in place, since a first run must allocate. */
static void warm_up(const session *self)
{
    allocator_calls = 0;
    assert_ok(heft_context_run(self->context, &error), &error);
    assert_true(allocator_calls > 0);
    allocator_calls = 0;
}

static void a_convolutional_network_allocates_nothing(void **state)
{
    (void)state;
    static float image[3 * 48 * 48];
    session self = open_session("examples/demo/model.onnx");
    set_input(&self, "image", floats(image, 4, (int64_t[]){1, 3, 48, 48}));
    warm_up(&self);
    for (int run = 0; run < WARM_RUNS; run++)
        assert_ok(heft_context_run(self.context, &error), &error);
    assert_int_equal(allocator_calls, 0);
    close_session(&self);
}

static void strings_allocate_nothing(void **state)
{
    (void)state;
    const char *words[] = {"one", "two"};
    int64_t check = 0;
    session self = open_session("tests/data/api/words.onnx");
    set_input(&self, "words",
              (heft_tensor){words, .type = HEFT_STRING, .rank = 1, .shape = (int64_t[]){2}});
    set_input(&self, "check",
              (heft_tensor){&check, .type = HEFT_INT64, .rank = 1, .shape = (int64_t[]){1}});
    warm_up(&self);
    for (int run = 0; run < WARM_RUNS; run++)
        assert_ok(heft_context_run(self.context, &error), &error);
    assert_int_equal(allocator_calls, 0);
    close_session(&self);
}

/* Each round of uses is like the kernels of one run, which share their scratch. */
static void use_arena(heft_arena *arena, uint64_t random)
{
    for (int use = 0; use < 4; use++) {
        for (int piece = 0; piece < 6; piece++) {
            int64_t most = 100 << heft_random_between(&random, 0, 12);
            assert_non_null(heft_arena_data(arena, (size_t)heft_random_between(&random, 1, most)));
        }
        heft_arena_reset(arena);
    }
}

static void an_arena_allocates_nothing_for_uses_that_it_has_seen(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 200; seed++) {
        heft_arena arena = {0};
        use_arena(&arena, seed);
        allocator_calls = 0;
        use_arena(&arena, seed);
        assert_int_equal(allocator_calls, 0);
        heft_arena_release(&arena);
    }
}

static session open_voice_detector(float memory[2 * 128])
{
    static float samples[SAMPLES];
    static int64_t rate = 16000;
    const char *folder = getenv("HEFT_TEST_DATA");
    if (!folder || !folder[0]) {
        print_message("HEFT_TEST_DATA is not set\n");
        skip();
    }
    char path[4096];
    snprintf(path, sizeof path, "%s/models/silero_vad.onnx", folder);
    for (int i = 0; i < SAMPLES; i++)
        samples[i] = sinf((float)i / 10);

    session self = open_session(path);
    set_input(&self, "input", floats(samples, 2, (int64_t[]){1, SAMPLES}));
    set_input(&self, "state", floats(memory, 3, (int64_t[]){2, 1, 128}));
    set_input(&self, "sr", (heft_tensor){.data = &rate, .type = HEFT_INT64});
    return self;
}

static void voice_detection_with_the_state_fed_back_allocates_nothing(void **state)
{
    (void)state;
    float memory[2 * 128] = {0};
    session self = open_voice_detector(memory);
    warm_up(&self);
    float previous = 0;
    for (int run = 0; run < WARM_RUNS; run++) {
        heft_tensor carried;
        assert_ok(heft_context_output(self.context, "stateN", &carried, &error), &error);
        float cell = ((const float *)carried.data)[128];
        assert_true(cell != previous);
        previous = cell;
        set_input(&self, "state", carried);
        assert_ok(heft_context_run(self.context, &error), &error);
    }
    assert_int_equal(allocator_calls, 0);
    close_session(&self);
}

static void voice_detection_with_the_state_in_place_allocates_nothing(void **state)
{
    (void)state;
    float memory[2 * 128] = {0};
    session self = open_voice_detector(memory);
    heft_tensor carried = floats(memory, 3, (int64_t[]){2, 1, 128});
    assert_ok(heft_context_set_output(self.context, "stateN", &carried, &error), &error);
    warm_up(&self);
    float first = memory[128];
    for (int run = 0; run < WARM_RUNS; run++)
        assert_ok(heft_context_run(self.context, &error), &error);
    assert_int_equal(allocator_calls, 0);
    assert_true(memory[128] != first);
    close_session(&self);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_convolutional_network_allocates_nothing),
        cmocka_unit_test(strings_allocate_nothing),
        cmocka_unit_test(an_arena_allocates_nothing_for_uses_that_it_has_seen),
        cmocka_unit_test(voice_detection_with_the_state_fed_back_allocates_nothing),
        cmocka_unit_test(voice_detection_with_the_state_in_place_allocates_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
