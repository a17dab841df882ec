/* Compiling programs and launching their kernels. A module is a cl_program. */
#include <fenv.h>
#include <stdio.h>

#include "base/memory/alloc.h"
#include "base/memory/arena.h"
#include "base/numbers/arith.h"
#include "devices/opencl/driver.h"

typedef struct kernel {
    cl_kernel handle;
    pthread_mutex_t lock; /* a cl_kernel holds its arguments until it is on a queue */
    char action[128];     /* "launch NAME", for errors */
} kernel;

heft_status heft_cl_compiler(const heft_device *device, const char **name, heft_error *error)
{
    (void)error;
    const heft_cl_device *own = device->own;
    *name = own->compiler;
    return HEFT_OK;
}

/* NULL if there is none to be had. */
static char *build_log(const heft_cl_device *own, cl_program program)
{
    size_t size;
    if (heft_cl.GetProgramBuildInfo(program, own->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size) !=
        CL_SUCCESS)
        return NULL;
    char *log = heft_alloc(size + 1, 1);
    if (log && heft_cl.GetProgramBuildInfo(program, own->id, CL_PROGRAM_BUILD_LOG, size, log,
                                           NULL) == CL_SUCCESS)
        return log;
    heft_free(log);
    return NULL;
}

/* Leaves `code` empty if the driver gives none, which only costs a compilation next time. */
static void extract_code(cl_program program, heft_code *code)
{
    *code = (heft_code){0};
    size_t size = 0;
    cl_int result =
        heft_cl.GetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
    void *bytes = result == CL_SUCCESS && size ? heft_alloc(size, 1) : NULL;
    if (!bytes)
        return;
    result =
        heft_cl.GetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof bytes, (void *)&bytes, NULL);
    if (result == CL_SUCCESS)
        *code = (heft_code){bytes, size};
    else
        heft_free(bytes);
}

/* A compiler may fold constants on this thread, so it must not find denormals flushed. */
static cl_int build_in_default_mode(const heft_cl_device *own, cl_program program,
                                    const char *options, heft_code *code)
{
    fenv_t float_mode;
    fegetenv(&float_mode);
    fesetenv(FE_DFL_ENV);
    cl_int result = heft_cl.BuildProgram(program, 1, &own->id, options, NULL, NULL);
    if (result == CL_SUCCESS && code)
        extract_code(program, code);
    fesetenv(&float_mode);
    return result;
}

static heft_status build(const heft_device *device, cl_program program, const heft_source *source,
                         heft_code *code, heft_error *error)
{
    const heft_cl_device *own = device->own;
    heft_arena arena = {0};
    const char *options = heft_arena_printf(&arena, "%s %s", own->build_options, source->defines);
    cl_int result =
        options ? build_in_default_mode(own, program, options, code) : CL_OUT_OF_HOST_MEMORY;
    heft_arena_release(&arena);
    if (result != CL_BUILD_PROGRAM_FAILURE)
        return heft_opencl_check(device, result, "compile a program", error);

    char *log = build_log(own, program);
    heft_error_set(
        error, HEFT_DEVICE_ERROR,
        "%s could not compile '%s'%s%s; devices=cpu does without it. Its compiler says:\n",
        device->name, source->name, *source->defines ? " with " : "", source->defines);
    heft_error_append_lines(error, log ? log : "nothing");
    heft_free(log);
    return HEFT_DEVICE_ERROR;
}

heft_status heft_cl_compile(const heft_device *device, const heft_source *source, void **module,
                            heft_code *code, heft_error *error)
{
    HEFT_TRY(heft_cl_start(device, error));
    const heft_cl_device *own = device->own;
    const char *text = source->text;
    cl_int result;
    cl_program program = heft_cl.CreateProgramWithSource(own->context, 1, &text, NULL, &result);
    HEFT_TRY(heft_opencl_check(device, result, "take a program", error));
    heft_status status = build(device, program, source, code, error);
    if (status == HEFT_OK)
        *module = program;
    else
        heft_cl.ReleaseProgram(program);
    return status;
}

heft_status heft_cl_load_code(const heft_device *device, const heft_code *code, void **module,
                              heft_error *error)
{
    HEFT_TRY(heft_cl_start(device, error));
    const heft_cl_device *own = device->own;
    const unsigned char *bytes = code->bytes;
    cl_int result;
    cl_program program = heft_cl.CreateProgramWithBinary(own->context, 1, &own->id, &code->size,
                                                         &bytes, NULL, &result);
    HEFT_TRY(heft_opencl_check(device, result, "take compiled code", error));
    result = build_in_default_mode(own, program, own->build_options, NULL);
    if (result == CL_SUCCESS)
        *module = program;
    else
        heft_cl.ReleaseProgram(program);
    return heft_opencl_check(device, result, "load compiled code", error);
}

heft_status heft_cl_find(const heft_device *device, void *module, const char *entry,
                         void **function, heft_error *error)
{
    kernel *found = heft_alloc(1, sizeof *found);
    if (!found)
        return heft_out_of_memory(error);
    cl_int result;
    *found = (kernel){heft_cl.CreateKernel(module, entry, &result), PTHREAD_MUTEX_INITIALIZER};
    snprintf(found->action, sizeof found->action, "launch '%s'", entry);
    heft_status status = heft_opencl_check(device, result, found->action, error);
    if (status == HEFT_OK)
        *function = found;
    else
        heft_free(found);
    return status;
}

static cl_int set_arguments(cl_kernel handle, const heft_launch *launch,
                            const heft_opencl_place *places)
{
    cl_uint index = 0;
    for (int i = 0; i < launch->buffer_count; i++) {
        cl_long offset = (cl_long)places[i].offset;
        cl_int result =
            heft_cl.SetKernelArg(handle, index++, sizeof(cl_mem), (const void *)&places[i].buffer);
        if (result == CL_SUCCESS)
            result = heft_cl.SetKernelArg(handle, index++, sizeof offset, &offset);
        if (result != CL_SUCCESS)
            return result;
    }
    if (launch->params_size == 0)
        return CL_SUCCESS;
    return heft_cl.SetKernelArg(handle, index, launch->params_size, launch->params);
}

heft_status heft_cl_launch(heft_queue *queue, const heft_launch *launch, heft_error *error)
{
    heft_opencl_place places[HEFT_MAX_LAUNCH_BUFFERS];
    for (int i = 0; i < launch->buffer_count; i++)
        HEFT_TRY(heft_cl_resolve(queue->device, launch->buffers[i], &places[i], error));

    size_t group_size[3], items[3];
    for (int axis = 0; axis < 3; axis++) {
        group_size[axis] = (size_t)heft_max(launch->group_size[axis], 1);
        items[axis] = group_size[axis] * (size_t)heft_max(launch->groups[axis], 1);
    }

    kernel *function = launch->function;
    pthread_mutex_lock(&function->lock);
    cl_int result = set_arguments(function->handle, launch, places);
    if (result == CL_SUCCESS)
        result = heft_cl.EnqueueNDRangeKernel(heft_opencl_queue(queue), function->handle, 3, NULL,
                                              items, group_size, 0, NULL, NULL);
    pthread_mutex_unlock(&function->lock);
    return heft_opencl_check(queue->device, result, function->action, error);
}
