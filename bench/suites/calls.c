/* What a call costs on a tiny model, tests/data/ort/scaled.onnx: through heft's own interface, and
 * through ONNX Runtime's in each library that is named. Each makes its input and owns its output.
 */
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/system/clock.h"
#include "heft/heft.h"
#include "ort/interface.h"

enum {
    CALLS = 20000,
    ROUNDS = 15
};

static float numbers[2] = {1, 2};
static const int64_t shape[] = {1, 2};

static void require(bool succeeded, const char *what)
{
    if (succeeded)
        return;
    fprintf(stderr, "%s failed\n", what);
    exit(EXIT_FAILURE);
}

static void print_best(const char *label, void (*call)(void *), void *argument)
{
    double best = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
        const double start = heft_now_us();
        for (int i = 0; i < CALLS; i++)
            call(argument);
        best = fmin(best, (heft_now_us() - start) / CALLS);
    }
    printf("%6.2f us a call through %s\n", best, label);
}

static void call_heft(void *context)
{
    const heft_tensor x = {numbers, .rank = 2, .type = HEFT_FLOAT32, .shape = shape};
    heft_tensor y;
    require(!heft_context_set_input(context, "x", &x, NULL) && !heft_context_run(context, NULL) &&
                !heft_context_output(context, "y", &y, NULL),
            "heft's run");
}

typedef struct client {
    const OrtApi *api;
    OrtSession *session;
} client;

/* As sherpa-onnx does, with fresh descriptions each time. */
static void call_library(void *argument)
{
    const client *self = argument;
    const OrtApi *api = self->api;
    const char *const names[] = {"x", "y"};
    const int floats = 1;
    OrtMemoryInfo *memory;
    OrtRunOptions *options;
    OrtValue *x, *y = NULL;
    require(
        !api->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &memory) &&
            !api->CreateRunOptions(&options) &&
            !api->CreateTensorWithDataAsOrtValue(memory, numbers, sizeof numbers, shape, 2, floats,
                                                 &x) &&
            !api->Run(self->session, options, names, (const OrtValue **)&x, 1, names + 1, 1, &y),
        "the library's run");
    api->ReleaseValue(x);
    api->ReleaseValue(y);
    api->ReleaseRunOptions(options);
    api->ReleaseMemoryInfo(memory);
}

static void time_library(const char *path, const char *model)
{
    void *library = dlopen(path, RTLD_NOW);
    require(library, path);
    const OrtApiBase *base = ((const OrtApiBase *(*)(void))dlsym(library, "OrtGetApiBase"))();
    client self = {base->GetApi(HEFT_ORT_API_VERSION)};
    OrtEnv *env;
    require(!self.api->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "", &env) &&
                !self.api->DisableTelemetryEvents(env) &&
                !self.api->CreateSession(env, model, NULL, &self.session),
            model);
    print_best(path, call_library, &self);
    self.api->ReleaseSession(self.session);
    self.api->ReleaseEnv(env);
}

int main(int argc, char **argv)
{
    heft_model *model;
    heft_context *context;
    require(argc > 1 && !heft_model_open(argv[1], NULL, &model, NULL) &&
                !heft_context_create(model, &context, NULL),
            "opening the model");
    print_best("heft.h", call_heft, context);
    heft_context_destroy(context);
    heft_model_close(model);
    for (int i = 2; i < argc; i++)
        time_library(argv[i], argv[1]);
}
