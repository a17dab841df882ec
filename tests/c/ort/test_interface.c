/* ONNX Runtime's C interface, in the library that the argument names, or else in heft's. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "interface.h"

const OrtApi *ort;
OrtEnv *env;
OrtAllocator *allocator;
OrtMemoryInfo *host;
static const OrtApiBase *base;

void expect_code(OrtStatus *status, int code, const char *file, int line)
{
    const int found = status ? (int)ort->GetErrorCode(status) : ORT_OK;
    const bool is_expected = code == ANY_FAILURE ? found != ORT_OK : found == code;
    if (!is_expected)
        print_error("code %d: %s\n", found, status ? ort->GetErrorMessage(status) : "success");
    ort->ReleaseStatus(status);
    if (!is_expected)
        _fail(file, line);
}

OrtSession *open_model(const char *name, const OrtSessionOptions *options)
{
    char path[64];
    snprintf(path, sizeof path, "tests/data/ort/%s.onnx", name);
    OrtSession *session;
    OK(CreateSession(env, path, options, &session));
    return session;
}

OrtValue *lend(int type, void *data, size_t size, int64_t rows, int64_t columns)
{
    OrtValue *value;
    const size_t rank = (rows >= 0) + (columns >= 0);
    OK(CreateTensorWithDataAsOrtValue(host, data, size, (int64_t[]){rows, columns}, rank, type,
                                      &value));
    return value;
}

OrtValue *make_strings(const char *const *strings, int64_t count)
{
    OrtValue *value;
    OK(CreateTensorAsOrtValue(allocator, &count, 1, STRING, &value));
    OK(FillStringTensor(value, strings, (size_t)count));
    return value;
}

void *data_of(OrtValue *value)
{
    void *data;
    OK(GetTensorMutableData(value, &data));
    return data;
}

void assert_floats(OrtValue *value, const float *expected, size_t count)
{
    size_t size;
    OK(GetTensorSizeInBytes(value, &size));
    assert_int_equal(size, count * sizeof(float));
    assert_memory_equal(data_of(value), expected, size);
}

void assert_string_at(const OrtValue *value, size_t index, const char *expected)
{
    char found[64] = "";
    size_t length;
    OK(GetStringTensorElementLength(value, index, &length));
    OK(GetStringTensorElement(value, length, index, found));
    assert_string_equal(found, expected);
}

void assert_given(char *text, const char *expected)
{
    assert_string_equal(text, expected);
    OK(AllocatorFree(allocator, text));
}

static void every_version_has_a_table_with_no_empty_slot(void **state)
{
    (void)state;
    const size_t slots_of_1_29 = 425;
    assert_string_equal(base->GetVersionString(), HEFT_ORT_RELEASE);
    assert_ptr_equal(base->GetApi(17), ort);
    assert_null(base->GetApi(HEFT_ORT_API_VERSION + 1));
    for (size_t i = 0; i < slots_of_1_29; i++)
        assert_non_null(((void *const *)ort)[i]);
}

static void the_table_for_compiling_has_no_empty_slot(void **state)
{
    (void)state;
    const size_t slots_of_1_24 = 14;
    void *const *slots = (void *const *)ort->GetCompileApi();
    for (size_t i = 0; i < slots_of_1_24; i++)
        assert_non_null(slots[i]);
}

static void a_process_has_one_environment(void **state)
{
    (void)state;
    OrtEnv *second;
    OK(CreateEnv(ORT_LOGGING_LEVEL_VERBOSE, "second", &second));
    assert_ptr_equal(second, env);
    ort->ReleaseEnv(second);
    OK(CreateAndRegisterAllocator(env, host, NULL));
    OK(UnregisterAllocator(env, host));
}

static void a_status_keeps_its_code_and_its_own_message(void **state)
{
    (void)state;
    char message[] = "100% wrong";
    OrtStatus *status = ort->CreateStatus(ORT_EP_FAIL, message);
    message[0] = '\0';
    assert_string_equal(ort->GetErrorMessage(status), "100% wrong");
    expect_code(status, ORT_EP_FAIL, __FILE__, __LINE__);
}

static void the_cpu_is_the_last_provider_and_cuda_is_refused_without_a_gpu(void **state)
{
    (void)state;
    char **providers;
    int count;
    OK(GetAvailableProviders(&providers, &count));
    assert_string_equal(providers[count - 1], "CPUExecutionProvider");
    OK(ReleaseAvailableProviders(providers, count));

    OrtSessionOptions *options;
    struct {
        OrtCUDAProviderOptions known;
        char later_fields[64];
    } cuda = {{.device_id = 63}};
    OK(CreateSessionOptions(&options));
    FAILS(SessionOptionsAppendExecutionProvider_CUDA(options, &cuda.known), ANY_FAILURE);
    FAILS(SessionOptionsAppendExecutionProvider(options, "Abacus", NULL, NULL, 0), ANY_FAILURE);
    ort->ReleaseSessionOptions(options);
}

int main(int argc, char **argv)
{
    void *library = dlopen(argc > 1 ? argv[1] : HEFT_ONNXRUNTIME, RTLD_NOW);
    if (!library) {
        fprintf(stderr, "%s\n", dlerror());
        return EXIT_FAILURE;
    }
    base = ((const OrtApiBase *(*)(void))dlsym(library, "OrtGetApiBase"))();
    ort = base->GetApi(HEFT_ORT_API_VERSION);
    OK(CreateEnv(ORT_LOGGING_LEVEL_FATAL, "test", &env));
    OK(DisableTelemetryEvents(env));
    OK(GetAllocatorWithDefaultOptions(&allocator));
    OK(CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &host));

    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_version_has_a_table_with_no_empty_slot),
        cmocka_unit_test(the_table_for_compiling_has_no_empty_slot),
        cmocka_unit_test(a_process_has_one_environment),
        cmocka_unit_test(a_status_keeps_its_code_and_its_own_message),
        cmocka_unit_test(the_cpu_is_the_last_provider_and_cuda_is_refused_without_a_gpu),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL) + run_value_tests() +
                         run_session_tests() + run_run_tests() + run_custom_tests();
    ort->ReleaseMemoryInfo(host);
    ort->ReleaseEnv(env);
    return failures > 0;
}
