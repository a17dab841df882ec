#include "devices/cuda/nvrtc.h"

#include <nvrtc.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/memory/alloc.h"
#include "base/numbers/arith.h"
#include "devices/cuda/library.h"

#define FUNCTIONS(X)                                                                               \
    X(nvrtcVersion)                                                                                \
    X(nvrtcGetErrorString)                                                                         \
    X(nvrtcGetNumSupportedArchs)                                                                   \
    X(nvrtcGetSupportedArchs)                                                                      \
    X(nvrtcCreateProgram)                                                                          \
    X(nvrtcDestroyProgram)                                                                         \
    X(nvrtcCompileProgram)                                                                         \
    X(nvrtcGetProgramLogSize)                                                                      \
    X(nvrtcGetProgramLog)                                                                          \
    X(nvrtcGetCUBINSize)                                                                           \
    X(nvrtcGetCUBIN)                                                                               \
    X(nvrtcGetPTXSize)                                                                             \
    X(nvrtcGetPTX)

typedef struct heft_nvrtc {
    const char *soname;
    const char *what_to_install;
    int major;

    bool is_loaded;
    int minor;
#define MEMBER(function) HEFT_SYMBOL_MEMBER(function);
    FUNCTIONS(MEMBER)
#undef MEMBER
} heft_nvrtc;

static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;
static heft_nvrtc newest_first[] = {
    {"libnvrtc.so.13", "the CUDA 13 toolkit, or run pip install 'nvidia-cuda-nvrtc==13.*'", 13},
    {"libnvrtc.so.12", "the CUDA 12 toolkit, or run pip install nvidia-cuda-nvrtc-cu12", 12},
};

/* These are NVRTC's defaults, but results depend on them. */
static const char *const exact_arithmetic[] = {"--ftz=false", "--prec-div=true",
                                               "--prec-sqrt=true"};

static heft_status check(const heft_nvrtc *nvrtc, nvrtcResult result, const char *action,
                         heft_error *error)
{
    if (result == NVRTC_SUCCESS)
        return HEFT_OK;
    if (result == NVRTC_ERROR_OUT_OF_MEMORY)
        return heft_out_of_memory(error);
    return heft_fail(error, HEFT_DEVICE_ERROR, "NVRTC could not %s (%s)", action,
                     nvrtc->nvrtcGetErrorString(result));
}

static heft_status open_nvrtc(heft_nvrtc *nvrtc, heft_error *error)
{
#define SYMBOL(function) HEFT_SYMBOL(heft_nvrtc, function),
    static const heft_symbol symbols[] = {FUNCTIONS(SYMBOL)};
#undef SYMBOL

    const char *const sonames[] = {nvrtc->soname, NULL};
    void *library;
    int major;
    HEFT_TRY(heft_cuda_open_library(sonames, nvrtc->what_to_install, &library, error));
    HEFT_TRY(heft_cuda_resolve(library, nvrtc->soname, symbols, HEFT_COUNT(symbols), nvrtc, error));
    HEFT_TRY(check(nvrtc, nvrtc->nvrtcVersion(&major, &nvrtc->minor), "give its version", error));

    char builtins[64];
    snprintf(builtins, sizeof builtins, "libnvrtc-builtins.so.%d.%d", major, nvrtc->minor);
    heft_cuda_preload_beside((const void *)nvrtc->nvrtcVersion, builtins);
    nvrtc->is_loaded = true;
    return HEFT_OK;
}

static heft_status load(heft_nvrtc *nvrtc, heft_error *error)
{
    pthread_mutex_lock(&loading);
    heft_status status = nvrtc->is_loaded ? HEFT_OK : open_nvrtc(nvrtc, error);
    pthread_mutex_unlock(&loading);
    return status;
}

/* The newest architecture that is not beyond the GPU, or 0. */
static heft_status find_architecture(const heft_nvrtc *nvrtc, int capability, int *architecture,
                                     heft_error *error)
{
    static const char action[] = "list its architectures";
    int count;
    HEFT_TRY(check(nvrtc, nvrtc->nvrtcGetNumSupportedArchs(&count), action, error));
    int *ascending = heft_alloc((size_t)count, sizeof *ascending);
    if (!ascending)
        return heft_out_of_memory(error);
    heft_status status = check(nvrtc, nvrtc->nvrtcGetSupportedArchs(ascending), action, error);
    *architecture = 0;
    for (int i = 0; i < count && ascending[i] <= capability; i++)
        *architecture = ascending[i];
    heft_free(ascending);
    return status;
}

static heft_status try_nvrtc(heft_nvrtc *nvrtc, int capability, heft_nvrtc_target *target,
                             heft_error *error)
{
    int architecture;
    HEFT_TRY(load(nvrtc, error));
    HEFT_TRY(find_architecture(nvrtc, capability, &architecture, error));
    if (!architecture)
        return heft_fail(error, HEFT_DEVICE_ERROR,
                         "NVRTC %d.%d does not support a GPU as old as compute capability %d.%d",
                         nvrtc->major, nvrtc->minor, capability / 10, capability % 10);

    *target = (heft_nvrtc_target){nvrtc, architecture, .is_ptx = architecture != capability};
    snprintf(target->name, sizeof target->name, "NVRTC %d.%d for %s_%d", nvrtc->major, nvrtc->minor,
             target->is_ptx ? "compute" : "sm", architecture);
    return HEFT_OK;
}

/* Code runs on any driver of the same major version, or a later one. */
static bool is_too_new(const heft_nvrtc *nvrtc, int driver_version)
{
    return nvrtc->major > driver_version / 1000;
}

static void mention_newer_ones(int driver_version, heft_error *error)
{
    heft_error ignored;
    for (int i = 0; i < HEFT_COUNT(newest_first); i++) {
        heft_nvrtc *nvrtc = &newest_first[i];
        if (is_too_new(nvrtc, driver_version) && load(nvrtc, &ignored) == HEFT_OK)
            heft_error_append(
                error,
                ". NVRTC %d.%d is here, but is newer than NVIDIA's driver, which runs "
                "CUDA up to %d.%d; update the driver to use it",
                nvrtc->major, nvrtc->minor, driver_version / 1000, driver_version % 1000 / 10);
    }
}

heft_status heft_nvrtc_choose(int driver_version, int capability, heft_nvrtc_target *target,
                              heft_error *error)
{
    heft_error refusals[HEFT_COUNT(newest_first)];
    int count = 0;
    for (int i = 0; i < HEFT_COUNT(newest_first); i++) {
        if (is_too_new(&newest_first[i], driver_version))
            continue;
        heft_status status = try_nvrtc(&newest_first[i], capability, target, &refusals[count++]);
        if (status == HEFT_OK)
            return HEFT_OK;
        if (status == HEFT_OUT_OF_MEMORY)
            return heft_out_of_memory(error);
    }
    heft_error_set(error, HEFT_DEVICE_ERROR, "no NVRTC can compile heft's kernels for this GPU");
    for (int i = 0; i < count; i++)
        heft_error_append(error, "%s%s", i ? ". Or else: " : ": ", refusals[i].message);
    mention_newer_ones(driver_version, error);
    return HEFT_DEVICE_ERROR;
}

static void append_log(const heft_nvrtc *nvrtc, nvrtcProgram program, heft_error *error)
{
    size_t size;
    if (nvrtc->nvrtcGetProgramLogSize(program, &size) != NVRTC_SUCCESS || size <= 1)
        return;
    char *log = heft_alloc(size, 1);
    if (log && nvrtc->nvrtcGetProgramLog(program, log) == NVRTC_SUCCESS) {
        heft_error_append(error, ":\n");
        heft_error_append_lines(error, log);
    }
    heft_free(log);
}

/* NVRTC takes each option as a string of its own. Cuts up `defines`. */
static int list_options(const heft_nvrtc *nvrtc, const char *architecture, char *defines,
                        const char **options)
{
    int count = 0;
    options[count++] = architecture;
    for (int i = 0; i < HEFT_COUNT(exact_arithmetic); i++)
        options[count++] = exact_arithmetic[i];
    /* From 12.9 it keeps a cache of its own in the user's home, whatever heft has been told. */
    if (nvrtc->major > 12 || nvrtc->minor >= 9)
        options[count++] = "--no-cache";
    char *rest;
    for (char *word = strtok_r(defines, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        options[count++] = word;
    return count;
}

static heft_status run_compiler(const heft_nvrtc_target *target, nvrtcProgram program,
                                const char *defines, heft_error *error)
{
    const heft_nvrtc *nvrtc = target->compiler;
    char architecture[48];
    snprintf(architecture, sizeof architecture, "--gpu-architecture=%s_%d",
             target->is_ptx ? "compute" : "sm", target->architecture);

    char *words = heft_strdup(defines);
    size_t most_options = 2 + HEFT_COUNT(exact_arithmetic) + strlen(defines);
    const char **options = heft_alloc(most_options, sizeof *options);
    nvrtcResult result = NVRTC_ERROR_OUT_OF_MEMORY;
    if (words && options) {
        int count = list_options(nvrtc, architecture, words, options);
        result = nvrtc->nvrtcCompileProgram(program, count, options);
    }
    heft_free(options);
    heft_free(words);

    heft_status status = check(nvrtc, result, "compile it", error);
    if (status == HEFT_DEVICE_ERROR)
        append_log(nvrtc, program, error);
    return status;
}

static heft_status take_code(const heft_nvrtc_target *target, nvrtcProgram program, heft_code *code,
                             heft_error *error)
{
    const heft_nvrtc *nvrtc = target->compiler;
    nvrtcResult result = target->is_ptx ? nvrtc->nvrtcGetPTXSize(program, &code->size)
                                        : nvrtc->nvrtcGetCUBINSize(program, &code->size);
    HEFT_TRY(check(nvrtc, result, "measure its code", error));
    code->bytes = heft_alloc(code->size, 1);
    if (!code->bytes)
        return heft_out_of_memory(error);
    result = target->is_ptx ? nvrtc->nvrtcGetPTX(program, code->bytes)
                            : nvrtc->nvrtcGetCUBIN(program, code->bytes);
    return check(nvrtc, result, "give its code", error);
}

static heft_status compile(const heft_nvrtc_target *target, const heft_source *source,
                           heft_code *code, heft_error *error)
{
    const heft_nvrtc *nvrtc = target->compiler;
    nvrtcProgram program;
    HEFT_TRY(check(nvrtc,
                   nvrtc->nvrtcCreateProgram(&program, source->text, source->name, 0, NULL, NULL),
                   "read it", error));
    heft_status status = run_compiler(target, program, source->defines, error);
    if (status == HEFT_OK)
        status = take_code(target, program, code, error);
    nvrtcResult destroyed = nvrtc->nvrtcDestroyProgram(&program);
    return status == HEFT_OK ? check(nvrtc, destroyed, "free it", error) : status;
}

heft_status heft_nvrtc_compile(const heft_nvrtc_target *target, const heft_source *source,
                               heft_code *code, heft_error *error)
{
    *code = (heft_code){0};
    heft_status status = compile(target, source, code, error);
    if (status == HEFT_OK)
        return HEFT_OK;
    heft_free(code->bytes);
    *code = (heft_code){0};
    return heft_within(error, status, "program %s%s%s, with %s", source->name,
                       *source->defines ? " " : "", source->defines, target->name);
}
