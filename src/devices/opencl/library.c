#include "devices/opencl/library.h"

#include <dlfcn.h>
#include <string.h>

#include "base/numbers/arith.h"

heft_cl_functions heft_cl;

const char heft_cl_memory_advice[] =
    "use a smaller batch, move some steps to the CPU with place, or set devices=cpu";

static const struct {
    const char *name;
    void *slot;
} symbols[] = {
#define SYMBOL(name) {"cl" #name, (void *)&heft_cl.name},
    HEFT_CL_FUNCTIONS(SYMBOL)
#undef SYMBOL
};

heft_status heft_cl_load(heft_error *error)
{
    void *library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return heft_fail(error, HEFT_DEVICE_ERROR,
                         "OpenCL's loader is missing (%s); install it (ocl-icd-libopencl1 on "
                         "Debian) and the OpenCL driver for your GPU",
                         dlerror());
    for (int i = 0; i < HEFT_COUNT(symbols); i++) {
        void *function = dlsym(library, symbols[i].name);
        if (!function) {
            dlclose(library);
            return heft_fail(error, HEFT_DEVICE_ERROR,
                             "libOpenCL.so.1 has no %s; install a loader for OpenCL 1.2 or later "
                             "(ocl-icd-libopencl1 on Debian)",
                             symbols[i].name);
        }
        memcpy(symbols[i].slot, (const void *)&function, sizeof function);
    }
    return HEFT_OK;
}

#define NAMED(code) [-(code)] = #code

/* The error codes that heft's calls can return. */
static const char *const code_names[] = {
    NAMED(CL_DEVICE_NOT_AVAILABLE),
    NAMED(CL_COMPILER_NOT_AVAILABLE),
    NAMED(CL_MEM_OBJECT_ALLOCATION_FAILURE),
    NAMED(CL_OUT_OF_RESOURCES),
    NAMED(CL_OUT_OF_HOST_MEMORY),
    NAMED(CL_PROFILING_INFO_NOT_AVAILABLE),
    NAMED(CL_MEM_COPY_OVERLAP),
    NAMED(CL_BUILD_PROGRAM_FAILURE),
    NAMED(CL_MAP_FAILURE),
    NAMED(CL_MISALIGNED_SUB_BUFFER_OFFSET),
    NAMED(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST),
    NAMED(CL_INVALID_VALUE),
    NAMED(CL_INVALID_PLATFORM),
    NAMED(CL_INVALID_DEVICE),
    NAMED(CL_INVALID_CONTEXT),
    NAMED(CL_INVALID_QUEUE_PROPERTIES),
    NAMED(CL_INVALID_COMMAND_QUEUE),
    NAMED(CL_INVALID_MEM_OBJECT),
    NAMED(CL_INVALID_BINARY),
    NAMED(CL_INVALID_BUILD_OPTIONS),
    NAMED(CL_INVALID_PROGRAM_EXECUTABLE),
    NAMED(CL_INVALID_KERNEL_NAME),
    NAMED(CL_INVALID_ARG_INDEX),
    NAMED(CL_INVALID_ARG_VALUE),
    NAMED(CL_INVALID_ARG_SIZE),
    NAMED(CL_INVALID_KERNEL_ARGS),
    NAMED(CL_INVALID_WORK_GROUP_SIZE),
    NAMED(CL_INVALID_WORK_ITEM_SIZE),
    NAMED(CL_INVALID_EVENT_WAIT_LIST),
    NAMED(CL_INVALID_EVENT),
    NAMED(CL_INVALID_OPERATION),
    NAMED(CL_INVALID_BUFFER_SIZE),
    NAMED(CL_INVALID_GLOBAL_WORK_SIZE),
};

const char *heft_cl_code_name(cl_int code)
{
    bool is_known = code < 0 && code > -HEFT_COUNT(code_names) && code_names[-code];
    return is_known ? code_names[-code] : "an unknown error";
}

heft_status heft_opencl_check(const heft_device *device, cl_int code, const char *action,
                              heft_error *error)
{
    if (code == CL_SUCCESS)
        return HEFT_OK;
    bool ran_out = code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_RESOURCES ||
                   code == CL_OUT_OF_HOST_MEMORY;
    if (ran_out)
        return heft_fail(error, HEFT_OUT_OF_MEMORY,
                         "%s, which has %zu MiB, ran out of memory and could not %s (%s); %s",
                         device->name, device->limits.memory_bytes >> 20, action,
                         heft_cl_code_name(code), heft_cl_memory_advice);
    return heft_fail(error, HEFT_DEVICE_ERROR,
                     "%s could not %s: %s (%d); devices=cpu does without it", device->name, action,
                     heft_cl_code_name(code), code);
}
