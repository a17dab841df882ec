/* ONNX Runtime's execution providers, as heft's devices. */
#include <stdio.h>
#include <string.h>

#include "base/numbers/arith.h"
#include "base/phrase.h"
#include "inspect/inspect.h"
#include "ort/memory.h"
#include "ort/session_options.h"

enum {
    CUDA,
    OPENCL,
    CPU,
    PROVIDER_COUNT
};

/* ONNX Runtime has nothing for OpenCL, so that name is heft's. */
static const struct {
    const char *name;
    const char *short_name;
    const char *family;
} providers[PROVIDER_COUNT] = {
    [CUDA] = {"CUDAExecutionProvider", "CUDA", "cuda"},
    [OPENCL] = {"OpenCLExecutionProvider", "OpenCL", "opencl"},
    [CPU] = {"CPUExecutionProvider", "CPU", "cpu"},
};

const char *heft_ort_provider_at(int index)
{
    return index < PROVIDER_COUNT ? providers[index].name : NULL;
}

const char *heft_ort_provider_of(const char *device)
{
    int index = 0;
    while (index < CPU && strncmp(device, providers[index].family, strlen(providers[index].family)))
        index++;
    return providers[index].name;
}

/* ---- Appending ---- */

static OrtStatus *append_device(OrtSessionOptions *options, int provider,
                                const OrtKeyValuePairs *given)
{
    const char *number = provider == CPU ? NULL : heft_ort_GetKeyValue(given, "device_id");
    if (!number && provider == CUDA)
        number = "0";
    char device[64];
    snprintf(device, sizeof device, "%s%s%s", providers[provider].family, number ? ":" : "",
             number ? number : "");
    heft_error error;
    if (provider != CPU && heft_check_gpu(device, &error) != HEFT_OK)
        return heft_ort_failure(HEFT_DEVICE_ERROR, &error);

    const char *stream = heft_ort_GetKeyValue(given, "user_compute_stream");
    options->has_user_stream |= provider != CPU && stream && strcmp(stream, "0") != 0;
    const char *earlier = options->devices;
    options->devices = heft_arena_printf(&options->arena, "%s%s%s", earlier ? earlier : "",
                                         earlier ? "," : "", device);
    return heft_ort_check_memory(options);
}

OrtStatus *heft_ort_SessionOptionsAppendExecutionProvider(OrtSessionOptions *options,
                                                          const char *name, const char *const *keys,
                                                          const char *const *values, size_t count)
{
    int provider = 0;
    while (provider < PROVIDER_COUNT && strcmp(name, providers[provider].name) != 0 &&
           strcmp(name, providers[provider].short_name) != 0)
        provider++;
    if (provider == PROVIDER_COUNT)
        return heft_ort_fail(ORT_NOT_IMPLEMENTED, "heft has only %s, %s, %s, and not '%s'",
                             providers[CUDA].name, providers[OPENCL].name, providers[CPU].name,
                             name);
    const OrtKeyValuePairs given = {(char **)keys, (char **)values, count};
    return append_device(options, provider, &given);
}

OrtStatus *heft_ort_SessionOptionsAppendExecutionProvider_CUDA(OrtSessionOptions *options,
                                                               const OrtCUDAProviderOptions *cuda)
{
    char number[16];
    snprintf(number, sizeof number, "%d", cuda->device_id);
    const char *const keys[] = {"device_id", "user_compute_stream"};
    const char *const values[] = {number, cuda->has_user_compute_stream ? "1" : "0"};
    return heft_ort_SessionOptionsAppendExecutionProvider(options, providers[CUDA].name, keys,
                                                          values, HEFT_COUNT(keys));
}

void heft_ort_fall_back_on_cpu(OrtSessionOptions *options)
{
    options->falls_back_on_cpu = true;
}

/* ---- CUDA's newer options, which are just texts ---- */

struct OrtCUDAProviderOptionsV2 {
    OrtKeyValuePairs given;
};

OrtStatus *heft_ort_CreateCUDAProviderOptions(OrtCUDAProviderOptionsV2 **cuda)
{
    *cuda = heft_alloc(1, sizeof **cuda);
    return *cuda ? NULL : heft_ort_out_of_memory();
}

OrtStatus *heft_ort_UpdateCUDAProviderOptions(OrtCUDAProviderOptionsV2 *cuda,
                                              const char *const *keys, const char *const *values,
                                              size_t count)
{
    return heft_ort_pairs_set_all(&cuda->given, keys, values, count);
}

OrtStatus *heft_ort_UpdateCUDAProviderOptionsWithValue(OrtCUDAProviderOptionsV2 *cuda,
                                                       const char *key, void *value)
{
    char address[32];
    snprintf(address, sizeof address, "%zu", (size_t)(uintptr_t)value);
    return heft_ort_pairs_set(&cuda->given, key, address);
}

OrtStatus *heft_ort_GetCUDAProviderOptionsAsString(const OrtCUDAProviderOptionsV2 *cuda,
                                                   OrtAllocator *allocator, char **text)
{
    heft_arena arena = {0};
    heft_phrase phrase = {&arena};
    for (size_t i = 0; i < cuda->given.count; i++)
        heft_phrase_add(&phrase, "%s%s=%s", i ? ";" : "", cuda->given.keys[i],
                        cuda->given.values[i]);
    const char *whole = heft_phrase_text(&phrase);
    OrtStatus *status =
        whole ? heft_ort_hand_over(allocator, whole, text) : heft_ort_out_of_memory();
    heft_arena_release(&arena);
    return status;
}

void heft_ort_ReleaseCUDAProviderOptions(OrtCUDAProviderOptionsV2 *cuda)
{
    if (cuda)
        heft_ort_pairs_clear(&cuda->given);
    heft_free(cuda);
}

OrtStatus *
heft_ort_SessionOptionsAppendExecutionProvider_CUDA_V2(OrtSessionOptions *options,
                                                       const OrtCUDAProviderOptionsV2 *cuda)
{
    return append_device(options, CUDA, &cuda->given);
}

/* ---- What is available. Programs use whatever this reports, so it has a GPU's provider only if
 * HEFT_DEVICES names the GPU. ---- */

static void list_once(char **list, int *count, const char *provider)
{
    for (int i = 0; i < *count; i++)
        if (list[i] == provider)
            return;
    list[(*count)++] = (char *)provider;
}

OrtStatus *heft_ort_GetAvailableProviders(char ***list, int *count)
{
    heft_arena arena = {0};
    heft_names devices;
    heft_error error;
    OrtStatus *status =
        heft_ort_status(heft_default_device_names(&arena, &devices, &error), &error);
    *count = 0;
    *list = status ? NULL : heft_alloc(PROVIDER_COUNT, sizeof **list);
    for (int i = 0; *list && i <= devices.count; i++)
        list_once(*list, count, heft_ort_provider_of(i < devices.count ? devices.items[i] : "cpu"));
    heft_arena_release(&arena);
    return status || *list ? status : heft_ort_out_of_memory();
}

OrtStatus *heft_ort_ReleaseAvailableProviders(char **list, int count)
{
    (void)count;
    heft_free((void *)list);
    return NULL;
}

/* ---- The newer way to choose a provider, from a list of devices. It has only the CPU. ---- */

struct OrtHardwareDevice {
    OrtKeyValuePairs metadata;
};

struct OrtEpDevice {
    OrtHardwareDevice hardware;
};

static const OrtEpDevice host_device;

OrtStatus *heft_ort_GetEpDevices(const OrtEnv *env, const OrtEpDevice *const **devices,
                                 size_t *count)
{
    (void)env;
    static const OrtEpDevice *const all[] = {&host_device};
    *devices = all;
    *count = HEFT_COUNT(all);
    return NULL;
}

OrtStatus *heft_ort_SessionOptionsAppendExecutionProvider_V2(
    OrtSessionOptions *options, OrtEnv *env, const OrtEpDevice *const *devices, size_t device_count,
    const char *const *keys, const char *const *values, size_t count)
{
    (void)env;
    if (device_count != 1 || devices[0] != &host_device)
        return heft_ort_fail(ORT_INVALID_ARGUMENT, "expected one device from GetEpDevices");
    return heft_ort_SessionOptionsAppendExecutionProvider(options, providers[CPU].name, keys,
                                                          values, count);
}

const char *heft_ort_EpDevice_EpName(const OrtEpDevice *device)
{
    (void)device;
    return providers[CPU].name;
}

const char *heft_ort_EpDevice_EpVendor(const OrtEpDevice *device)
{
    (void)device;
    return "heft";
}

const OrtKeyValuePairs *heft_ort_EpDevice_EpMetadata(const OrtEpDevice *device)
{
    return &device->hardware.metadata;
}

const OrtKeyValuePairs *heft_ort_EpDevice_EpOptions(const OrtEpDevice *device)
{
    return &device->hardware.metadata;
}

const OrtHardwareDevice *heft_ort_EpDevice_Device(const OrtEpDevice *device)
{
    return &device->hardware;
}

const char *heft_ort_HardwareDevice_Vendor(const OrtHardwareDevice *hardware)
{
    (void)hardware;
    return "";
}

const OrtKeyValuePairs *heft_ort_HardwareDevice_Metadata(const OrtHardwareDevice *hardware)
{
    return &hardware->metadata;
}
