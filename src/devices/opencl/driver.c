#include "devices/opencl/driver.h"

#include <string.h>

#include "devices/opencl/saved_state.h"

static bool is_too_old(const char *version)
{
    static const char first[] = "OpenCL 1.0 ";
    static const char second[] = "OpenCL 1.1 ";
    return strncmp(version, first, strlen(first)) == 0 ||
           strncmp(version, second, strlen(second)) == 0;
}

static cl_int make_context(heft_cl_device *own)
{
    const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                                (cl_context_properties)own->platform, 0};
    cl_int code;
    cl_context context = heft_cl.CreateContext(properties, 1, &own->id, NULL, NULL, &code);
    if (code != CL_SUCCESS)
        return code;
    own->map_queue = heft_cl.CreateCommandQueue(context, own->id, 0, &code);
    if (code == CL_SUCCESS)
        own->context = context;
    else
        heft_cl.ReleaseContext(context);
    return code;
}

heft_status heft_cl_start(const heft_device *device, heft_error *error)
{
    heft_cl_device *own = device->own;
    if (is_too_old(own->version))
        return heft_fail(error, HEFT_DEVICE_ERROR,
                         "%s has %s, but heft needs OpenCL 1.2; install a newer driver",
                         device->name, own->version);
    cl_int code = CL_SUCCESS;
    pthread_mutex_lock(&own->start_lock);
    if (!own->context) {
        heft_cl_saved_state saved;
        heft_cl_save_state(&saved);
        code = make_context(own);
        heft_cl_restore_state(&saved);
    }
    pthread_mutex_unlock(&own->start_lock);
    return heft_opencl_check(device, code, "start", error);
}

const heft_driver heft_cl_driver = {
    .allocate = heft_cl_allocate,
    .free = heft_cl_free,
    .allocate_staging = heft_cl_allocate_staging,
    .free_staging = heft_cl_free_staging,
    .open_queue = heft_cl_open_queue,
    .close_queue = heft_cl_close_queue,
    .finish = heft_cl_finish,
    .is_idle = heft_cl_is_idle,
    .copy = heft_cl_copy,
    .notify = heft_cl_notify,
    .create_event = heft_cl_create_event,
    .destroy_event = heft_cl_destroy_event,
    .record = heft_cl_record,
    .follow = heft_cl_follow,
    .elapsed = heft_cl_elapsed,
    .compiler = heft_cl_compiler,
    .compile = heft_cl_compile,
    .load = heft_cl_load_code,
    .find = heft_cl_find,
    .launch = heft_cl_launch,
    .adopt = heft_cl_adopt,
    .disown = heft_cl_disown,
    .locate = heft_cl_locate,
};
