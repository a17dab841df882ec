/* A custom operator, Repeat. It gives its input once for each factor, times that, and a label. */
#include <stdlib.h>

#include "interface.h"

typedef struct repeater {
    int64_t times;
    float factors[2];
    char note[16];
} repeater;

typedef struct repeating {
    const repeater *kernel;
    const float *x;
    float *y;
    size_t length;
} repeating;

static int live_kernels;

static OrtStatus *create(const OrtCustomOp *op, const OrtApi *api, const OrtKernelInfo *info,
                         void **made)
{
    (void)op;
    (void)api;
    repeater *self = *made = calloc(1, sizeof *self);
    live_kernels++;
    char name[16];
    float absent;
    OK(KernelInfoGetAttribute_int64(info, "times", &self->times));
    OK(KernelInfoGetAttributeArray_float(info, "factors", self->factors, &(size_t){2}));
    OK(KernelInfoGetAttribute_string(info, "note", self->note, &(size_t){sizeof self->note}));
    FAILS(KernelInfoGetAttribute_float(info, "absent", &absent), ORT_FAIL);
    OK(KernelInfo_GetNodeName(info, name, &(size_t){sizeof name}));
    assert_string_equal(name, "repeater");
    OK(KernelInfo_GetOutputName(info, 1, name, &(size_t){sizeof name}));
    assert_string_equal(name, "label");
    return NULL;
}

static void destroy(void *kernel)
{
    live_kernels--;
    free(kernel);
}

static void write_one(void *user, size_t turn)
{
    const repeating *job = user;
    for (size_t i = 0; i < job->length; i++)
        job->y[turn * job->length + i] = job->x[i] * job->kernel->factors[turn];
}

static OrtStatus *compute(void *kernel, OrtKernelContext *context)
{
    const repeater *self = kernel;
    const OrtValue *x;
    OrtValue *y, *label;
    size_t size;
    OK(KernelContext_GetInput(context, 0, &x));
    OK(GetTensorSizeInBytes(x, &size));
    if (size == 0)
        return ort->CreateStatus(ORT_INVALID_ARGUMENT, "there is nothing to repeat");
    const size_t length = size / sizeof(float);
    OK(KernelContext_GetOutput(context, 0, &(int64_t){self->times * (int64_t)length}, 1, &y));
    repeating job = {self, data_of((OrtValue *)x), data_of(y), length};
    OK(KernelContext_ParallelFor(context, write_one, (size_t)self->times, 0, &job));
    OK(KernelContext_GetOutput(context, 1, &(int64_t){1}, 1, &label));
    return ort->FillStringTensorElement(label, self->note, 0);
}

static const char *name_of(const OrtCustomOp *op)
{
    (void)op;
    return "Repeat";
}

static const char *provider_of(const OrtCustomOp *op)
{
    (void)op;
    return NULL;
}

static int type_at(const OrtCustomOp *op, size_t index)
{
    (void)op;
    return index == 0 ? FLOAT : STRING;
}

static size_t one(const OrtCustomOp *op)
{
    (void)op;
    return 1;
}

static size_t two(const OrtCustomOp *op)
{
    (void)op;
    return 2;
}

static OrtCustomOpInputOutputCharacteristic required(const OrtCustomOp *op, size_t index)
{
    (void)op;
    (void)index;
    return INPUT_OUTPUT_REQUIRED;
}

static OrtMemType usual_memory(const OrtCustomOp *op, size_t index)
{
    (void)op;
    (void)index;
    return OrtMemTypeDefault;
}

static const OrtCustomOp repeat = {
    .version = 16,
    .GetName = name_of,
    .GetExecutionProviderType = provider_of,
    .GetInputType = type_at,
    .GetInputTypeCount = one,
    .GetOutputType = type_at,
    .GetOutputTypeCount = two,
    .KernelDestroy = destroy,
    .GetInputCharacteristic = required,
    .GetOutputCharacteristic = required,
    .GetInputMemoryType = usual_memory,
    .CreateKernelV2 = create,
    .KernelComputeV2 = compute,
};

static OrtStatus *run_on(OrtSession *session, int64_t length, OrtValue **outputs)
{
    float numbers[] = {1, 2};
    OrtValue *x = lend(FLOAT, numbers, sizeof numbers, length, -1);
    OrtStatus *status = ort->Run(session, NULL, (const char *[]){"x"}, (const OrtValue **)&x, 1,
                                 (const char *[]){"y", "label"}, 2, outputs);
    ort->ReleaseValue(x);
    return status;
}

static void it_reads_its_node_shapes_its_outputs_and_can_fail(void **state)
{
    (void)state;
    OrtSession *session;
    FAILS(CreateSession(env, "tests/data/ort/custom.onnx", NULL, &session), ANY_FAILURE);
    OrtCustomOpDomain *domain;
    OrtSessionOptions *options;
    OK(CreateCustomOpDomain("test", &domain));
    OK(CustomOpDomain_Add(domain, &repeat));
    OK(CreateSessionOptions(&options));
    OK(AddCustomOpDomain(options, domain));
    FAILS(RegisterCustomOpsLibrary_V2(options, "/nowhere/libabsent.so"), ORT_FAIL);
    session = open_model("custom", options);
    ort->ReleaseSessionOptions(options);

    OrtValue *outputs[2] = {NULL};
    OrtStatus *status = run_on(session, 0, outputs);
    assert_non_null(strstr(ort->GetErrorMessage(status), "there is nothing to repeat"));
    expect_code(status, ORT_INVALID_ARGUMENT, __FILE__, __LINE__);
    expect_code(run_on(session, 2, outputs), ORT_OK, __FILE__, __LINE__);
    assert_int_equal(live_kernels, 1);
    ort->ReleaseSession(session);
    assert_int_equal(live_kernels, 0);
    assert_floats(outputs[0], (float[]){1, 2, -1, -2}, 4);
    assert_string_at(outputs[1], 0, "said");
    ort->ReleaseValue(outputs[0]);
    ort->ReleaseValue(outputs[1]);
    ort->ReleaseCustomOpDomain(domain);
}

int run_custom_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_reads_its_node_shapes_its_outputs_and_can_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
