/* Running: plainly, with bindings, in the background and on many threads. */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

#include "interface.h"

enum {
    LARGE_ROWS = 50000,
    THREADS = 8,
    TURNS = 200
};

static const char *const input_names[] = {"x", "gain"};
static const char *const output_names[] = {"y", "negated"};

static OrtStatus *run_one(OrtSession *session, OrtValue *x, OrtValue **y)
{
    return ort->Run(session, NULL, input_names, (const OrtValue **)&x, 1, output_names, 1, y);
}

static void outputs_outlive_later_runs_and_the_session(void **state)
{
    (void)state;
    OrtSession *session = open_model("scaled", NULL);
    float *numbers = calloc(2 * LARGE_ROWS, sizeof *numbers);
    OrtValue *outputs[4] = {NULL};
    for (int i = 0; i < 4; i++) {
        numbers[0] = (float)i;
        OrtValue *x =
            lend(FLOAT, numbers, 2 * LARGE_ROWS * sizeof(float), i < 2 ? 1 : LARGE_ROWS, 2);
        expect_code(run_one(session, x, &outputs[i]), ORT_OK, __FILE__, __LINE__);
        ort->ReleaseValue(x);
    }
    ort->ReleaseSession(session);
    free(numbers);
    for (int i = 0; i < 4; i++) {
        assert_true(*(float *)data_of(outputs[i]) == (float)(10 + 2 * i));
        ort->ReleaseValue(outputs[i]);
    }
}

static void a_default_is_overridden_and_a_given_output_is_filled(void **state)
{
    (void)state;
    OrtSession *session = open_model("scaled", NULL);
    float x[] = {1, 2}, gain = 3, y[2];
    OrtValue *inputs[] = {lend(FLOAT, x, sizeof x, 1, 2), lend(FLOAT, &gain, sizeof gain, 1, -1)};
    OrtValue *outputs[] = {lend(FLOAT, y, sizeof y, 1, 2), NULL};
    OK(Run(session, NULL, input_names, (const OrtValue **)inputs, 2, output_names, 2, outputs));
    assert_true(y[0] == 13 && y[1] == 26);
    assert_floats(outputs[1], (float[]){-1, -2}, 2);
    for (int i = 0; i < 2; i++) {
        ort->ReleaseValue(inputs[i]);
        ort->ReleaseValue(outputs[i]);
    }
    ort->ReleaseSession(session);
}

static void a_wrong_run_fails_and_makes_no_output(void **state)
{
    (void)state;
    OrtSession *session = open_model("scaled", NULL);
    int64_t memory[4] = {0};
    OrtValue *right = lend(FLOAT, memory, sizeof memory, 1, 2);
    OrtValue *wrong[] = {lend(FLOAT, memory, sizeof memory, 1, 3),
                         lend(INT64, memory, sizeof memory, 1, 2),
                         lend(FLOAT, memory, sizeof memory, 2, -1)};
    const OrtValue **x = (const OrtValue **)&right;
    OrtValue *y = NULL;
    for (int i = 0; i < 3; i++) {
        expect_code(run_one(session, wrong[i], &y), ORT_INVALID_ARGUMENT, __FILE__, __LINE__);
        expect_code(run_one(session, right, &wrong[i]), ANY_FAILURE, __FILE__, __LINE__);
        ort->ReleaseValue(wrong[i]);
    }
    FAILS(Run(session, NULL, output_names, x, 1, output_names, 1, &y), ORT_INVALID_ARGUMENT);
    FAILS(Run(session, NULL, input_names, x, 1, input_names, 1, &y), ORT_INVALID_ARGUMENT);
    FAILS(Run(session, NULL, input_names, x, 1, output_names, 0, &y), ORT_INVALID_ARGUMENT);
    FAILS(Run(session, NULL, input_names, x, 0, output_names, 1, &y), ANY_FAILURE);
    const char *const no_name = NULL;
    FAILS(Run(session, NULL, &no_name, x, 1, output_names, 1, &y), ORT_INVALID_ARGUMENT);
    FAILS(Run(session, NULL, input_names, x, 1, &no_name, 1, &y), ORT_INVALID_ARGUMENT);
    assert_null(y);
    ort->ReleaseValue(right);
    ort->ReleaseSession(session);
}

static void a_binding_holds_its_values_and_hands_out_its_outputs(void **state)
{
    (void)state;
    OrtSession *session = open_model("scaled", NULL);
    float x[] = {1, 2}, negated[2];
    OrtValue *given[] = {lend(FLOAT, x, sizeof x, 1, 2),
                         lend(FLOAT, negated, sizeof negated, 1, 2)};
    OrtIoBinding *binding;
    OK(CreateIoBinding(session, &binding));
    OK(BindInput(binding, "x", given[0]));
    OK(BindOutput(binding, "negated", given[1]));
    OK(BindOutputToDevice(binding, "y", host));
    ort->ReleaseValue(given[0]);
    ort->ReleaseValue(given[1]);
    OK(RunWithBinding(session, NULL, binding));
    x[0] = 5;
    OK(RunWithBinding(session, NULL, binding));
    assert_true(negated[0] == -5);

    char *names;
    size_t *lengths, count;
    OrtValue **outputs;
    OK(GetBoundOutputNames(binding, allocator, &names, &lengths, &count));
    assert_true(count == 2 && lengths[0] == 7 && memcmp(names, "negatedy", 8) == 0);
    OK(GetBoundOutputValues(binding, allocator, &outputs, &count));
    ort->ClearBoundInputs(binding);
    FAILS(RunWithBinding(session, NULL, binding), ANY_FAILURE);
    ort->ReleaseIoBinding(binding);
    ort->ReleaseSession(session);
    assert_floats(outputs[1], (float[]){20, 24}, 2);
    ort->ReleaseValue(outputs[0]);
    ort->ReleaseValue(outputs[1]);
    allocator->Free(allocator, names);
    allocator->Free(allocator, lengths);
    allocator->Free(allocator, (void *)outputs);
}

typedef struct ending {
    sem_t done;
    size_t count;
    OrtStatus *status;
} ending;

static void note_end(void *user, OrtValue **outputs, size_t count, OrtStatus *status)
{
    (void)outputs;
    ending *end = user;
    end->count = count;
    end->status = status;
    sem_post(&end->done);
}

static void a_run_in_the_background_ends_or_is_terminated(void **state)
{
    (void)state;
    OrtSessionOptions *options;
    OK(CreateSessionOptions(&options));
    OK(SetIntraOpNumThreads(options, 2));
    OrtSession *session = open_model("counting", options);
    ort->ReleaseSessionOptions(options);
    OrtRunOptions *run;
    OK(CreateRunOptions(&run));
    const char *const names[] = {"limit", "total"};
    int64_t limit = INT64_MAX;
    OrtValue *input = lend(INT64, &limit, sizeof limit, -1, -1);
    const OrtValue **inputs = (const OrtValue **)&input;
    OrtValue *total = NULL;
    ending end;
    sem_init(&end.done, 0, 0);

    OK(RunAsync(session, run, names, inputs, 1, names + 1, 1, &total, note_end, &end));
    usleep(20000);
    OK(RunOptionsSetTerminate(run));
    sem_wait(&end.done);
    expect_code(end.status, ORT_FAIL, __FILE__, __LINE__);
    limit = 9;
    FAILS(Run(session, run, names, inputs, 1, names + 1, 1, &total), ORT_FAIL);

    OK(RunOptionsUnsetTerminate(run));
    OK(RunAsync(session, run, names, inputs, 1, names + 1, 1, &total, note_end, &end));
    sem_wait(&end.done);
    assert_true(!end.status && end.count == 1 && *(int64_t *)data_of(total) == 9);
    ort->ReleaseValue(total);
    ort->ReleaseValue(input);
    ort->ReleaseRunOptions(run);
    ort->ReleaseSession(session);
    sem_destroy(&end.done);
}

typedef struct caller {
    pthread_t thread;
    OrtSession *session;
    int number;
    int right_answers;
} caller;

/* cmocka's checks are for the main thread alone. */
static void *call_repeatedly(void *argument)
{
    caller *self = argument;
    float x[2 * 1024] = {0};
    for (int turn = 0; turn < TURNS; turn++) {
        const int64_t dims[] = {1 + turn * 37 % 1024, 2};
        const int64_t last = 2 * dims[0] - 1;
        x[last] = (float)(self->number * TURNS + turn);
        OrtValue *input = NULL, *y = NULL;
        void *result;
        if (!ort->CreateTensorWithDataAsOrtValue(host, x, sizeof x, dims, 2, FLOAT, &input) &&
            !run_one(self->session, input, &y) && !ort->GetTensorMutableData(y, &result))
            self->right_answers += ((float *)result)[last] == 2 * x[last] + 20;
        ort->ReleaseValue(input);
        ort->ReleaseValue(y);
    }
    return NULL;
}

static void many_threads_share_one_session(void **state)
{
    (void)state;
    OrtSession *session = open_model("scaled", NULL);
    caller callers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        callers[i] = (caller){.session = session, .number = i};
        assert_int_equal(pthread_create(&callers[i].thread, NULL, call_repeatedly, &callers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(callers[i].thread, NULL);
        assert_int_equal(callers[i].right_answers, TURNS);
    }
    ort->ReleaseSession(session);
}

int run_run_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(outputs_outlive_later_runs_and_the_session),
        cmocka_unit_test(a_default_is_overridden_and_a_given_output_is_filled),
        cmocka_unit_test(a_wrong_run_fails_and_makes_no_output),
        cmocka_unit_test(a_binding_holds_its_values_and_hands_out_its_outputs),
        cmocka_unit_test(a_run_in_the_background_ends_or_is_terminated),
        cmocka_unit_test(many_threads_share_one_session),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
