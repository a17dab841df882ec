#include <stdint.h>

#include "state.h"

/* No process maps an address with this bit, so reading a device's memory crashes, as it should. */
static const CUdeviceptr device_bit = 1ULL << 54;

void *behind(CUdeviceptr address)
{
    return (void *)(uintptr_t)(address ^ device_bit); // NOLINT(performance-no-int-to-ptr)
}

size_t device_capacity(void)
{
    return (size_t)setting("MOCK_CUDA_MEMORY", 1L << 32);
}

static size_t available(void)
{
    size_t used = bytes_on_device(current_device());
    return used < device_capacity() ? device_capacity() - used : 0;
}

CUresult cuMemGetInfo(size_t *free, size_t *total)
{
    TRY(admit_in_context(__func__));
    *free = available();
    *total = device_capacity();
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)
{
    TRY(admit_outside_capture(__func__));
    if (bytesize == 0)
        return violation(__func__, CUDA_ERROR_INVALID_VALUE, "the size is 0");
    void *memory = bytesize <= available() ? create_handle(MEMORY, bytesize) : NULL;
    if (!memory)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *dptr = (uintptr_t)memory ^ device_bit;
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr dptr)
{
    TRY(admit_outside_capture(__func__));
    TRY(check_handle(__func__, MEMORY, behind(dptr)));
    destroy_handle(behind(dptr));
    return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned int Flags)
{
    (void)Flags;
    TRY(admit_outside_capture(__func__));
    *pp = bytesize <= device_capacity() ? create_handle(PINNED, bytesize) : NULL;
    return *pp ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemFreeHost(void *p)
{
    TRY(admit_outside_capture(__func__));
    TRY(check_handle(__func__, PINNED, p));
    destroy_handle(p);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount,
                           CUstream hStream)
{
    operation copy = {behind(dstDevice), srcHost, ByteCount, .from_host = true};
    return submit(__func__, hStream, &copy);
}

CUresult cuMemcpyDtoHAsync(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream)
{
    operation copy = {dstHost, behind(srcDevice), ByteCount, .to_host = true};
    return submit(__func__, hStream, &copy);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount,
                           CUstream hStream)
{
    operation copy = {behind(dstDevice), behind(srcDevice), ByteCount};
    return submit(__func__, hStream, &copy);
}
