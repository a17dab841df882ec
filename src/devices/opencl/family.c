/* Finding OpenCL's devices. */
#include "base/numbers/arith.h"
#include "devices/opencl/driver.h"
#include "devices/opencl/nodes.h"
#include "devices/opencl/saved_state.h"
#include "devices/registry.h"

/* After opencl.h, which chooses the version. */
#include <CL/cl_ext.h>

enum {
    MAX_PLATFORMS = 16,
    MAX_TEXT = 1024
};

/* All of these are written once, by discover. */
static heft_arena arena;
static heft_device_list devices;
static heft_error failure; /* why there are none */
static cl_int first_fault; /* of a driver that is installed */

/* Asks a device many things, with one check at the end. */
typedef struct inquiry {
    cl_device_id id;
    cl_int code;
} inquiry;

static void ask(inquiry *asking, cl_device_info what, void *answer, size_t size)
{
    if (asking->code == CL_SUCCESS)
        asking->code = heft_cl.GetDeviceInfo(asking->id, what, size, answer, NULL);
}

static const char *hardware(const heft_device *device)
{
    const heft_cl_device *own = device->own;
    return own->hardware;
}

static void read_limits(inquiry *asking, heft_device *device, heft_cl_device *own)
{
    cl_uint units = 0;
    size_t group_size = 0;
    cl_ulong local_bytes = 0, memory_bytes = 0, largest = 0;
    ask(asking, CL_DEVICE_VENDOR_ID, &device->vendor, sizeof device->vendor);
    ask(asking, CL_DEVICE_MAX_COMPUTE_UNITS, &units, sizeof units);
    ask(asking, CL_DEVICE_MAX_WORK_GROUP_SIZE, &group_size, sizeof group_size);
    ask(asking, CL_DEVICE_LOCAL_MEM_SIZE, &local_bytes, sizeof local_bytes);
    ask(asking, CL_DEVICE_GLOBAL_MEM_SIZE, &memory_bytes, sizeof memory_bytes);
    ask(asking, CL_DEVICE_MAX_MEM_ALLOC_SIZE, &largest, sizeof largest);
    device->limits.compute_units = (int)units;
    device->limits.group_size = (int)group_size;
    device->limits.local_bytes = local_bytes;
    device->limits.memory_bytes = memory_bytes;
    own->largest_allocation = largest;
}

static void read_descriptions(inquiry *asking, heft_cl_device *own)
{
    char name[MAX_TEXT] = "", version[MAX_TEXT] = "", driver[MAX_TEXT] = "",
         platform[MAX_TEXT] = "";
    cl_device_fp_config floats = 0;
    ask(asking, CL_DEVICE_NAME, name, sizeof name);
    ask(asking, CL_DEVICE_VERSION, version, sizeof version);
    ask(asking, CL_DRIVER_VERSION, driver, sizeof driver);
    ask(asking, CL_DEVICE_SINGLE_FP_CONFIG, &floats, sizeof floats);
    if (asking->code == CL_SUCCESS)
        asking->code = heft_cl.GetPlatformInfo(own->platform, CL_PLATFORM_NAME, sizeof platform,
                                               platform, NULL);

    /* -w, since some compilers print their warnings. */
    own->build_options = floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT
                             ? "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt"
                             : "-cl-std=CL1.2 -w";
    own->version = heft_arena_printf(&arena, "%s", version);
    own->hardware = heft_arena_printf(&arena, "%s, through %s", name, platform);
    own->compiler = heft_arena_printf(&arena, "%s %s, %s, for %s, with %s", platform, driver,
                                      version, name, own->build_options);
}

static cl_int add_device(cl_platform_id platform, cl_device_id id, cl_device_type type)
{
    heft_device *device = heft_arena_alloc(&arena, 1, sizeof *device);
    heft_cl_device *own = heft_arena_alloc(&arena, 1, sizeof *own);
    if (!device || !own)
        return CL_OUT_OF_HOST_MEMORY;
    *own = (heft_cl_device){
        .platform = platform,
        .id = id,
        .start_lock = PTHREAD_MUTEX_INITIALIZER,
        .buffers.lock = PTHREAD_MUTEX_INITIALIZER,
        .staging.lock = PTHREAD_MUTEX_INITIALIZER,
    };
    *device = (heft_device){
        .name = heft_arena_printf(&arena, "opencl:%d", devices.count),
        .hardware = hardware,
        .kind = HEFT_OPENCL,
        .index = devices.count,
        .limits.is_host_processor = type == CL_DEVICE_TYPE_CPU,
        .driver = &heft_cl_driver,
        .own = own,
    };
    inquiry asking = {id, CL_SUCCESS};
    read_limits(&asking, device, own);
    read_descriptions(&asking, own);
    if (arena.failed)
        return CL_OUT_OF_HOST_MEMORY;
    if (asking.code == CL_SUCCESS)
        devices.items[devices.count++] = device;
    return asking.code;
}

/* One broken driver must not hide the devices of the others. */
static void note_fault(cl_int code)
{
    bool only_empty = code == CL_DEVICE_NOT_FOUND || code == CL_PLATFORM_NOT_FOUND_KHR;
    if (first_fault == CL_SUCCESS && !only_empty)
        first_fault = code;
}

static void add_devices(cl_platform_id platform, cl_device_type type)
{
    cl_device_id ids[HEFT_MAX_DEVICES];
    cl_uint count = 0;
    cl_int code = heft_cl.GetDeviceIDs(platform, type, HEFT_MAX_DEVICES, ids, &count);
    note_fault(code);
    if (code != CL_SUCCESS)
        return;
    int64_t kept = heft_min(count, HEFT_MAX_DEVICES - devices.count);
    for (int i = 0; i < kept; i++)
        note_fault(add_device(platform, ids[i], type));
}

static void search_platforms(void)
{
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint count = 0;
    cl_int code = heft_cl.GetPlatformIDs(MAX_PLATFORMS, platforms, &count);
    note_fault(code);
    if (code != CL_SUCCESS)
        return;
    static const cl_device_type types[] = {CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_CPU};
    for (int type = 0; type < HEFT_COUNT(types); type++)
        for (int i = 0; i < heft_min(count, MAX_PLATFORMS); i++)
            add_devices(platforms[i], types[type]);
}

static void discover(void)
{
    if (heft_cl_load(&failure) != HEFT_OK)
        return;
    /* Merely listing devices starts some drivers' threads. */
    heft_devices_note_use(HEFT_OPENCL);
    heft_cl_saved_state saved;
    heft_cl_save_state(&saved);
    search_platforms();
    heft_cl_restore_state(&saved);

    if (first_fault != CL_SUCCESS)
        heft_error_set(&failure, HEFT_DEVICE_ERROR,
                       "an OpenCL driver could not list its devices: %s (%d); check it with clinfo",
                       heft_cl_code_name(first_fault), first_fault);
    else
        heft_error_set(&failure, HEFT_DEVICE_ERROR,
                       "OpenCL has no device; install the OpenCL driver for your GPU (on Debian "
                       "intel-opencl-icd, mesa-opencl-icd or nvidia-opencl-icd), and check that "
                       "you may open its node under /dev");
}

static heft_status list_devices(heft_device_list *list, heft_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, discover);
    if (devices.count == 0)
        return heft_fail(error, HEFT_DEVICE_ERROR, "%s", failure.message);
    *list = devices;
    return HEFT_OK;
}

static bool lacks_software(void)
{
    return first_fault == CL_SUCCESS;
}

const heft_device_family heft_opencl_family = {"opencl", heft_opencl_is_present, list_devices,
                                               lacks_software};
