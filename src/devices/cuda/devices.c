/* Listing the GPUs, which starts no context. */
#include <stdio.h>

#include "devices/cuda/driver.h"
#include "devices/cuda/family.h"

static const heft_driver driver = {
    .allocate = heft_cuda_allocate,
    .free = heft_cuda_free,
    .allocate_staging = heft_cuda_allocate_staging,
    .free_staging = heft_cuda_free_staging,
    .open_queue = heft_cuda_open_queue,
    .close_queue = heft_cuda_close_queue,
    .finish = heft_cuda_finish,
    .finish_all = heft_cuda_finish_all,
    .is_idle = heft_cuda_is_idle,
    .copy = heft_cuda_copy,
    .notify = heft_cuda_notify,
    .create_event = heft_cuda_create_event,
    .destroy_event = heft_cuda_destroy_event,
    .record = heft_cuda_record,
    .follow = heft_cuda_follow,
    .elapsed = heft_cuda_elapsed,
    .compiler = heft_cuda_compiler,
    .compile = heft_cuda_compile,
    .load = heft_cuda_load,
    .find = heft_cuda_find,
    .launch = heft_cuda_launch,
    .begin_capture = heft_cuda_begin_capture,
    .end_capture = heft_cuda_end_capture,
    .replay = heft_cuda_replay,
    .destroy_recording = heft_cuda_destroy_recording,
};

static const char *const engine_order[] = {"cudnn", "cublas", NULL};

static heft_cuda_gpu gpus[HEFT_MAX_DEVICES];
static int gpu_count;
static heft_error listing_error;

static const char *hardware(const heft_device *device)
{
    const heft_cuda_gpu *gpu = device->own;
    return gpu->hardware;
}

static heft_status ask(const heft_cuda_gpu *gpu, CUdevice_attribute attribute, int *value,
                       heft_error *error)
{
    return heft_cuda_check(heft_cu->cuDeviceGetAttribute(value, attribute, gpu->handle),
                           "read a GPU's attributes", error);
}

static heft_status read_limits(const heft_cuda_gpu *gpu, heft_device_limits *limits,
                               heft_error *error)
{
    int shared_bytes;
    HEFT_TRY(ask(gpu, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &limits->compute_units, error));
    HEFT_TRY(ask(gpu, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, &limits->group_size, error));
    HEFT_TRY(ask(gpu, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, &shared_bytes, error));
    limits->local_bytes = (size_t)shared_bytes;
    return heft_cuda_check(heft_cu->cuDeviceTotalMem_v2(&limits->memory_bytes, gpu->handle),
                           "read the size of a GPU's memory", error);
}

static unsigned tensor_core_precisions(int major)
{
    const unsigned since_volta = 1U << HEFT_PRECISION_FP16;
    const unsigned since_ampere = 1U << HEFT_PRECISION_TF32 | 1U << HEFT_PRECISION_BF16;
    return (major >= 7 ? since_volta : 0) | (major >= 8 ? since_ampere : 0);
}

static heft_status describe(heft_cuda_gpu *gpu, int index, heft_error *error)
{
    *gpu = (heft_cuda_gpu){.lock = PTHREAD_MUTEX_INITIALIZER};
    snprintf(gpu->name, sizeof gpu->name, "cuda:%d", index);
    gpu->device = (heft_device){
        .name = gpu->name,
        .hardware = hardware,
        .engine_order = engine_order,
        .kind = HEFT_CUDA,
        .index = index,
        .driver = &driver,
        .own = gpu,
    };

    HEFT_TRY(heft_cuda_check(heft_cu->cuDeviceGet(&gpu->handle, index), "find a GPU", error));
    CUresult named = heft_cu->cuDeviceGetName(gpu->hardware, sizeof gpu->hardware - 1, gpu->handle);
    HEFT_TRY(heft_cuda_check(named, "read a GPU's name", error));

    int major, minor;
    HEFT_TRY(ask(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major, error));
    HEFT_TRY(ask(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor, error));
    gpu->capability = 10 * major + minor;
    HEFT_TRY(read_limits(gpu, &gpu->device.limits, error));
    gpu->device.limits.precisions = tensor_core_precisions(major);
    return HEFT_OK;
}

static heft_status find_gpus(heft_error *error)
{
    int count;
    HEFT_TRY(heft_cuda_start(error));
    HEFT_TRY(heft_cuda_check(heft_cu->cuDeviceGetCount(&count), "count the GPUs", error));
    if (count == 0)
        return heft_cuda_check(CUDA_ERROR_NO_DEVICE, "find a GPU", error);
    if (count > HEFT_MAX_DEVICES)
        count = HEFT_MAX_DEVICES;
    for (int i = 0; i < count; i++)
        HEFT_TRY(describe(&gpus[i], i, error));
    gpu_count = count;
    return HEFT_OK;
}

static void find_gpus_once(void)
{
    (void)find_gpus(&listing_error);
}

heft_status heft_cuda_list(heft_device_list *list, heft_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_gpus_once);

    list->count = gpu_count;
    for (int i = 0; i < gpu_count; i++)
        list->items[i] = &gpus[i].device;
    if (gpu_count > 0)
        return HEFT_OK;
    return heft_fail(error, listing_error.status, "%s", listing_error.message);
}
