/* Compiling, loading and launching heft's own kernels. */
#include <inttypes.h>

#include "base/memory/alloc.h"
#include "devices/cuda/driver.h"

static heft_status choose_target(const heft_device *device, const heft_nvrtc_target **target,
                                 heft_error *error)
{
    heft_cuda_gpu *gpu = device->own;
    HEFT_TRY(heft_device_check(device, error));
    heft_status status = HEFT_OK;
    pthread_mutex_lock(&gpu->lock);
    if (!gpu->target.compiler)
        status =
            heft_nvrtc_choose(heft_cuda_driver_version(), gpu->capability, &gpu->target, error);
    pthread_mutex_unlock(&gpu->lock);
    *target = &gpu->target;
    return status;
}

heft_status heft_cuda_compiler(const heft_device *device, const char **name, heft_error *error)
{
    const heft_nvrtc_target *target;
    HEFT_TRY(choose_target(device, &target, error));
    *name = target->name;
    return HEFT_OK;
}

heft_status heft_cuda_compile(const heft_device *device, const heft_source *source, void **module,
                              heft_code *code, heft_error *error)
{
    const heft_nvrtc_target *target;
    heft_code compiled;
    HEFT_TRY(choose_target(device, &target, error));
    HEFT_TRY(heft_nvrtc_compile(target, source, &compiled, error));
    heft_status status = heft_cuda_load(device, &compiled, module, error);
    if (status == HEFT_OK && code)
        *code = compiled;
    else
        heft_free(compiled.bytes);
    return status;
}

/* The driver takes no size, and trusts what the code says of its own. */
heft_status heft_cuda_load(const heft_device *device, const heft_code *code, void **module,
                           heft_error *error)
{
    HEFT_TRY(heft_cuda_enter(device, error));
    CUmodule loaded = NULL;
    CUresult result = heft_cu->cuModuleLoadData(&loaded, code->bytes);
    *module = loaded;
    return heft_cuda_leave_after(result, "load compiled code", error);
}

heft_status heft_cuda_find(const heft_device *device, void *module, const char *entry,
                           void **function, heft_error *error)
{
    HEFT_TRY(heft_cuda_enter(device, error));
    CUfunction found = NULL;
    CUresult result = heft_cu->cuModuleGetFunction(&found, module, entry);
    *function = found;
    heft_status status = heft_cuda_leave_after(result, "find the kernel", error);
    return status == HEFT_OK ? status : heft_within(error, status, "%s", entry);
}

static heft_status read_extents(const heft_launch *launch, unsigned grid[3], unsigned block[3],
                                heft_error *error)
{
    for (int axis = 0; axis < 3; axis++) {
        int64_t groups = launch->groups[axis];
        int64_t most = axis == 0 ? INT32_MAX : UINT16_MAX;
        if (groups < 0 || groups > most)
            return heft_fail(error, HEFT_UNSUPPORTED,
                             "a launch of %" PRId64 " groups along axis %d exceeds CUDA's %" PRId64
                             "; use smaller inputs, or set devices=cpu",
                             groups, axis, most);
        grid[axis] = groups ? (unsigned)groups : 1;
        block[axis] = launch->group_size[axis] ? (unsigned)launch->group_size[axis] : 1;
    }
    return HEFT_OK;
}

heft_status heft_cuda_launch(heft_queue *queue, const heft_launch *launch, heft_error *error)
{
    unsigned grid[3], block[3];
    HEFT_TRY(read_extents(launch, grid, block, error));

    /* The driver only reads the arguments, and copies them before it returns. */
    int64_t no_offset = 0;
    void *arguments[2 * HEFT_MAX_LAUNCH_BUFFERS + 1] = {NULL};
    int count = 0;
    for (int i = 0; i < launch->buffer_count; i++) {
        arguments[count++] = (void *)&launch->buffers[i];
        arguments[count++] = &no_offset;
    }
    arguments[count] = (void *)launch->params;

    HEFT_TRY(heft_cuda_enter(queue->device, error));
    CUresult result =
        heft_cu->cuLaunchKernel(launch->function, grid[0], grid[1], grid[2], block[0], block[1],
                                block[2], 0, queue->handle, arguments, NULL);
    return heft_cuda_leave_after(result, "launch a kernel", error);
}
