/* The driver itself, its devices and their contexts. */
#include <stdio.h>

#include "state.h"

enum {
    DEEPEST_STACK = 16
};

struct CUctx_st {
    atomic_bool is_retained;
};

static atomic_bool is_initialised;
static struct CUctx_st contexts[MOST_DEVICES];
static _Thread_local CUcontext stack[DEEPEST_STACK];
static _Thread_local int depth;

int context_depth(void)
{
    return depth;
}

int current_device(void)
{
    return depth ? (int)(stack[depth - 1] - contexts) : -1;
}

static int device_count(void)
{
    long count = setting("MOCK_CUDA_DEVICES", 1);
    return count < MOST_DEVICES ? (int)count : MOST_DEVICES;
}

static CUresult admit_for(const char *call, CUdevice device)
{
    if (!is_initialised)
        return violation(call, CUDA_ERROR_NOT_INITIALIZED, "cuInit has not been called");
    if (device < 0 || device >= device_count())
        return violation(call, CUDA_ERROR_INVALID_DEVICE, "there is no such device");
    return admit(call);
}

CUresult cuGetErrorName(CUresult error, const char **pStr)
{
    *pStr = error == CUDA_ERROR_UNKNOWN ? "CUDA_ERROR_UNKNOWN" : NULL;
    return *pStr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char **pStr)
{
    *pStr = error == CUDA_ERROR_UNKNOWN ? "unknown error" : NULL;
    return *pStr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDriverGetVersion(int *driverVersion)
{
    TRY(admit(__func__));
    *driverVersion = (int)setting("MOCK_CUDA_VERSION", 13000);
    return CUDA_SUCCESS;
}

CUresult cuInit(unsigned int Flags)
{
    TRY(admit(__func__));
    if (Flags != 0)
        return violation(__func__, CUDA_ERROR_INVALID_VALUE, "the flags must be 0");
    is_initialised = device_count() > 0;
    return is_initialised ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

/* NVIDIA's own libraries reach the driver's private functions through this. */
CUresult cuGetExportTable(const void **ppExportTable, const CUuuid *pExportTableId)
{
    (void)pExportTableId;
    *ppExportTable = NULL;
    return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuDeviceGetCount(int *count)
{
    TRY(admit_for(__func__, 0));
    *count = device_count();
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    TRY(admit_for(__func__, ordinal));
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev)
{
    TRY(admit_for(__func__, dev));
    snprintf(name, (size_t)len, "Mock GPU");
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
    TRY(admit_for(__func__, dev));
    int capability = (int)setting("MOCK_CUDA_CAPABILITY", 80);
    if (attrib == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
        *pi = capability / 10;
    else if (attrib == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)
        *pi = capability % 10;
    else if (attrib == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
        *pi = 108;
    else if (attrib == CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)
        *pi = 1024;
    else if (attrib == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)
        *pi = 48 << 10;
    else
        return CUDA_ERROR_NOT_SUPPORTED;
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice dev)
{
    TRY(admit_for(__func__, dev));
    *bytes = device_capacity();
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    TRY(admit_for(__func__, dev));
    contexts[dev].is_retained = true;
    counts[CONTEXTS]++;
    *pctx = &contexts[dev];
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext ctx)
{
    TRY(admit(__func__));
    if (!ctx || !ctx->is_retained || depth == DEEPEST_STACK)
        return violation(__func__, CUDA_ERROR_INVALID_CONTEXT, "no context, or too many");
    stack[depth++] = ctx;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *pctx)
{
    TRY(admit_in_context(__func__));
    *pctx = stack[--depth];
    return CUDA_SUCCESS;
}
