/* A cl_mem is not an address, so each is given a range of the host's addresses that nothing backs.
 * Reading one by mistake faults at once. */
#include <sys/mman.h>

#include "devices/opencl/driver.h"

/* One byte more is reserved, so that a buffer's end is never the next one's start. */
static heft_status give_addresses(const heft_device *device, cl_mem buffer, size_t bytes,
                                  void **memory, heft_error *error)
{
    heft_cl_device *own = device->own;
    void *start =
        mmap(NULL, bytes + 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        return heft_fail(error, HEFT_OUT_OF_MEMORY,
                         "no addresses are left for %zu bytes on %s; raise ulimit -v, or %s", bytes,
                         device->name, heft_cl_memory_advice);
    if (!heft_cl_ranges_add(&own->buffers, (heft_cl_range){start, bytes, buffer})) {
        munmap(start, bytes + 1);
        return heft_out_of_memory(error);
    }
    *memory = start;
    return HEFT_OK;
}

/* Gives the size. OpenCL keeps the buffer until the work that uses it is done. */
static size_t release(const heft_device *device, void *memory)
{
    heft_cl_device *own = device->own;
    heft_cl_range range = heft_cl_ranges_remove(&own->buffers, memory);
    if (range.buffer) {
        heft_cl.ReleaseMemObject(range.buffer);
        munmap(range.start, range.size + 1);
    }
    return range.size;
}

static double mebibytes(size_t bytes)
{
    return (double)bytes / (1 << 20);
}

static heft_status check_size(const heft_device *device, size_t bytes, heft_error *error)
{
    const heft_cl_device *own = device->own;
    if (bytes <= own->largest_allocation)
        return HEFT_OK;
    return heft_fail(error, HEFT_OUT_OF_MEMORY,
                     "%s cannot give %.1f MiB, since it allows %.1f MiB in one piece; %s",
                     device->name, mebibytes(bytes), mebibytes(own->largest_allocation),
                     heft_cl_memory_advice);
}

/* Makes the driver allocate now. It would otherwise do so on first use, and fail in the middle of a
 * run. */
static heft_status claim(const heft_device *device, size_t bytes, heft_error *error)
{
    heft_cl_device *own = device->own;
    size_t total = device->limits.memory_bytes;
    size_t used = own->allocated_bytes;
    while (bytes <= total - used)
        if (atomic_compare_exchange_weak(&own->allocated_bytes, &used, used + bytes))
            return HEFT_OK;
    return heft_fail(error, HEFT_OUT_OF_MEMORY,
                     "%s cannot give %.1f MiB, since %.1f of its %.1f MiB are in use; %s",
                     device->name, mebibytes(bytes), mebibytes(used), mebibytes(total),
                     heft_cl_memory_advice);
}

static heft_status create(const heft_device *device, size_t bytes, void **memory, heft_error *error)
{
    const heft_cl_device *own = device->own;
    cl_int code;
    cl_mem buffer = heft_cl.CreateBuffer(own->context, CL_MEM_READ_WRITE, bytes, NULL, &code);
    HEFT_TRY(heft_opencl_check(device, code, "make a buffer", error));
    heft_status status = give_addresses(device, buffer, bytes, memory, error);
    if (status != HEFT_OK)
        heft_cl.ReleaseMemObject(buffer);
    return status;
}

heft_status heft_cl_allocate(const heft_device *device, size_t bytes, void **memory,
                             heft_error *error)
{
    heft_cl_device *own = device->own;
    HEFT_TRY(heft_cl_start(device, error));
    HEFT_TRY(check_size(device, bytes, error));
    HEFT_TRY(claim(device, bytes, error));
    heft_status status = create(device, bytes, memory, error);
    if (status != HEFT_OK)
        own->allocated_bytes -= bytes;
    return status;
}

void heft_cl_free(const heft_device *device, void *memory)
{
    heft_cl_device *own = device->own;
    own->allocated_bytes -= release(device, memory);
}

static void unmap_and_release(const heft_cl_device *own, heft_cl_range range)
{
    cl_int code =
        heft_cl.EnqueueUnmapMemObject(own->map_queue, range.buffer, range.start, 0, NULL, NULL);
    if (code == CL_SUCCESS)
        heft_cl.Finish(own->map_queue);
    heft_cl.ReleaseMemObject(range.buffer);
}

/* OpenCL's way to pin host memory is to map a buffer that the driver has put there. */
heft_status heft_cl_allocate_staging(const heft_device *device, size_t bytes, void **memory,
                                     heft_error *error)
{
    heft_cl_device *own = device->own;
    HEFT_TRY(heft_cl_start(device, error));
    HEFT_TRY(check_size(device, bytes, error));
    heft_cl_range range = {.size = bytes ? bytes : 1};
    cl_int code;
    range.buffer = heft_cl.CreateBuffer(own->context, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR,
                                        range.size, NULL, &code);
    HEFT_TRY(heft_opencl_check(device, code, "make a buffer on the host", error));
    range.start =
        heft_cl.EnqueueMapBuffer(own->map_queue, range.buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE,
                                 0, range.size, 0, NULL, NULL, &code);
    if (code != CL_SUCCESS) {
        heft_cl.ReleaseMemObject(range.buffer);
        return heft_opencl_check(device, code, "map a buffer", error);
    }
    if (!heft_cl_ranges_add(&own->staging, range)) {
        unmap_and_release(own, range);
        return heft_out_of_memory(error);
    }
    *memory = range.start;
    return HEFT_OK;
}

void heft_cl_free_staging(const heft_device *device, void *memory)
{
    heft_cl_device *own = device->own;
    heft_cl_range range = heft_cl_ranges_remove(&own->staging, memory);
    if (range.buffer)
        unmap_and_release(own, range);
}

static heft_status check_foreign(const heft_device *device, cl_mem buffer, size_t bytes,
                                 heft_error *error)
{
    const heft_cl_device *own = device->own;
    cl_context context;
    size_t size;
    cl_int code = CL_INVALID_MEM_OBJECT;
    if (buffer)
        code = heft_cl.GetMemObjectInfo(buffer, CL_MEM_CONTEXT, sizeof(cl_context),
                                        (void *)&context, NULL);
    if (code == CL_SUCCESS)
        code = heft_cl.GetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof size, &size, NULL);
    if (code != CL_SUCCESS)
        return heft_fail(error, HEFT_BAD_INPUT, "data on %s must be a cl_mem, and this is not (%s)",
                         device->name, heft_cl_code_name(code));
    if (context != own->context)
        return heft_fail(error, HEFT_BAD_INPUT,
                         "the cl_mem belongs to another context than heft's for %s; create it in "
                         "heft's context, or pass the data from the host",
                         device->name);
    if (size < bytes)
        return heft_fail(error, HEFT_BAD_INPUT, "the cl_mem has %zu bytes, but %zu are needed",
                         size, bytes);
    return HEFT_OK;
}

heft_status heft_cl_adopt(const heft_device *device, void *handle, size_t bytes, void **memory,
                          heft_error *error)
{
    HEFT_TRY(heft_cl_start(device, error));
    HEFT_TRY(check_foreign(device, handle, bytes, error));
    HEFT_TRY(heft_opencl_check(device, heft_cl.RetainMemObject(handle), "keep a buffer", error));
    heft_status status = give_addresses(device, handle, bytes, memory, error);
    if (status != HEFT_OK)
        heft_cl.ReleaseMemObject(handle);
    return status;
}

void heft_cl_disown(const heft_device *device, void *memory)
{
    release(device, memory);
}

heft_opencl_place heft_opencl_locate(const heft_device *device, const void *address)
{
    heft_cl_device *own = device->own;
    heft_cl_range range = heft_cl_ranges_find(&own->buffers, address);
    if (!range.buffer)
        return (heft_opencl_place){0};
    return (heft_opencl_place){range.buffer, (uintptr_t)address - (uintptr_t)range.start};
}

void heft_cl_locate(const heft_device *device, const void *address, void **handle, size_t *offset)
{
    heft_opencl_place place = heft_opencl_locate(device, address);
    *handle = place.buffer;
    *offset = place.offset;
}

heft_status heft_cl_resolve(const heft_device *device, const void *address,
                            heft_opencl_place *place, heft_error *error)
{
    *place = heft_opencl_locate(device, address);
    if (address && !place->buffer)
        return heft_fail(error, HEFT_BAD_ARGUMENT, "the address %p is not in the memory of %s",
                         address, device->name);
    return HEFT_OK;
}
