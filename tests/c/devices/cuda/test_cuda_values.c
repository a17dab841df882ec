/* CUDA's memory through ONNX Runtime's interface. The mock copies, but computes nothing. */
#include <stdlib.h>

#include "mocked.h"
#include "ort/ort.h"

static heft_error error;

#define OK(call) assert_ok(heft_ort_check(heft_ort_api.call, &error), &error)

static OrtMemoryInfoDeviceType device_of(const OrtValue *value)
{
    const OrtMemoryInfo *memory;
    OrtMemoryInfoDeviceType device;
    OK(GetTensorMemoryInfo(value, &memory));
    heft_ort_api.MemoryInfoGetDeviceType(memory, &device);
    return device;
}

static void values_are_made_bound_and_left_on_the_gpu(void **state)
{
    (void)state;
    const OrtApi *ort = &heft_ort_api;
    const int floats = 1;
    OrtEnv *env;
    OrtSession *session;
    OrtMemoryInfo *gpu, *host;
    OrtAllocator *on_gpu, *on_host;
    OrtValue *x, **outputs;
    OrtIoBinding *binding;
    size_t count;
    OK(CreateEnv(ORT_LOGGING_LEVEL_ERROR, "", &env));
    OK(CreateSession(env, "tests/data/ort/scaled.onnx", NULL, &session));
    OK(CreateMemoryInfo("Cuda", OrtDeviceAllocator, 0, OrtMemTypeDefault, &gpu));
    OK(CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &host));
    OK(CreateAllocator(session, gpu, &on_gpu));
    OK(GetAllocatorWithDefaultOptions(&on_host));
    OK(CreateTensorAsOrtValue(on_gpu, (int64_t[]){3, 2}, 2, floats, &x));
    assert_int_equal(device_of(x), OrtMemoryInfoDeviceType_GPU);

    OK(CreateIoBinding(session, &binding));
    OK(BindInput(binding, "x", x));
    OK(BindOutputToDevice(binding, "y", gpu));
    OK(BindOutputToDevice(binding, "negated", host));
    OK(SynchronizeBoundInputs(binding));
    OK(RunWithBinding(session, NULL, binding));
    setenv("MOCK_CUDA_FAIL", "cuCtxSynchronize", 1);
    assert_int_equal(heft_ort_check(ort->SynchronizeBoundInputs(binding), &error),
                     HEFT_DEVICE_ERROR);
    assert_int_equal(heft_ort_check(ort->SynchronizeBoundOutputs(binding), &error),
                     HEFT_DEVICE_ERROR);
    unsetenv("MOCK_CUDA_FAIL");
    OK(GetBoundOutputValues(binding, on_host, &outputs, &count));
    ort->ReleaseIoBinding(binding);
    ort->ReleaseSession(session);
    assert_int_equal(device_of(outputs[0]), OrtMemoryInfoDeviceType_GPU);
    assert_int_equal(device_of(outputs[1]), OrtMemoryInfoDeviceType_CPU);

    const long held = mock_cuda_count("handles");
    ort->ReleaseValue(x);
    ort->ReleaseValue(outputs[0]);
    ort->ReleaseValue(outputs[1]);
    assert_int_equal(mock_cuda_count("handles"), held - 2);
    assert_int_equal(mock_cuda_count("violations"), 0);
    on_host->Free(on_host, (void *)outputs);
    ort->ReleaseMemoryInfo(gpu);
    ort->ReleaseMemoryInfo(host);
    ort->ReleaseEnv(env);
}

int main(void)
{
    setenv("HEFT_DEVICES", "cpu,cuda", 1);
    setenv("HEFT_PLACE", "cpu", 1);
    setenv("HEFT_CACHE", "none", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_made_bound_and_left_on_the_gpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
