/* The CUDA driver API, from libcuda.so.1. */
#ifndef HEFT_DEVICES_CUDA_API_H
#define HEFT_DEVICES_CUDA_API_H

#include <cuda.h>

#include "devices/cuda/library.h"

/* Each name is spelt with its version, so that newer headers cannot ask more of the driver than
 * CUDA 12.0 has. */
#define HEFT_CUDA_FUNCTIONS(X)                                                                     \
    X(cuGetErrorName)                                                                              \
    X(cuGetErrorString)                                                                            \
    X(cuInit)                                                                                      \
    X(cuDeviceGetCount)                                                                            \
    X(cuDeviceGet)                                                                                 \
    X(cuDeviceGetName)                                                                             \
    X(cuDeviceGetAttribute)                                                                        \
    X(cuDeviceTotalMem_v2)                                                                         \
    X(cuDevicePrimaryCtxRetain)                                                                    \
    X(cuCtxPushCurrent_v2)                                                                         \
    X(cuCtxPopCurrent_v2)                                                                          \
    X(cuCtxSynchronize)                                                                            \
    X(cuMemGetInfo_v2)                                                                             \
    X(cuMemAlloc_v2)                                                                               \
    X(cuMemFree_v2)                                                                                \
    X(cuMemHostAlloc)                                                                              \
    X(cuMemFreeHost)                                                                               \
    X(cuMemcpyHtoDAsync_v2)                                                                        \
    X(cuMemcpyDtoHAsync_v2)                                                                        \
    X(cuMemcpyDtoDAsync_v2)                                                                        \
    X(cuStreamCreate)                                                                              \
    X(cuStreamDestroy_v2)                                                                          \
    X(cuStreamSynchronize)                                                                         \
    X(cuStreamQuery)                                                                               \
    X(cuStreamAddCallback)                                                                         \
    X(cuStreamWaitEvent)                                                                           \
    X(cuEventCreate)                                                                               \
    X(cuEventDestroy_v2)                                                                           \
    X(cuEventRecord)                                                                               \
    X(cuEventSynchronize)                                                                          \
    X(cuEventElapsedTime)                                                                          \
    X(cuModuleLoadData)                                                                            \
    X(cuModuleGetFunction)                                                                         \
    X(cuLaunchKernel)                                                                              \
    X(cuStreamBeginCapture_v2)                                                                     \
    X(cuStreamEndCapture)                                                                          \
    X(cuGraphInstantiateWithFlags)                                                                 \
    X(cuGraphDestroy)                                                                              \
    X(cuGraphLaunch)                                                                               \
    X(cuGraphExecDestroy)

/* CUDA 13 renames this one to a version that drivers before 12.8 lack. */
#ifdef cuEventElapsedTime
#undef cuEventElapsedTime
CUresult CUDAAPI cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end);
#endif

typedef struct heft_cuda_api {
#define MEMBER(function) HEFT_SYMBOL_MEMBER(function);
    HEFT_CUDA_FUNCTIONS(MEMBER)
#undef MEMBER
} heft_cuda_api;

/* Usable once heft_cuda_start has succeeded. */
extern const heft_cuda_api *const heft_cu;

/* Loads and initialises the driver, once. */
heft_status heft_cuda_start(heft_error *error);

/* `action` completes "CUDA could not". */
heft_status heft_cuda_check(CUresult result, const char *action, heft_error *error);

#endif
