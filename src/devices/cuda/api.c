#include "devices/cuda/api.h"

#include <dlfcn.h>
#include <pthread.h>

#include "base/numbers/arith.h"
#include "devices/cuda/cuda.h"

enum {
    OLDEST_VERSION = 12000
};

static heft_cuda_api api;
const heft_cuda_api *const heft_cu = &api;

static int driver_version;
static heft_error start_error;

/* What to do about a result; NULL if there is nothing to add to the driver's words. */
static const char *remedy(CUresult result)
{
    switch (result) {
    case CUDA_ERROR_NO_DEVICE:
        return "check that nvidia-smi lists a GPU, that CUDA_VISIBLE_DEVICES does not hide it, and "
               "that a container was started with its GPUs";
    case CUDA_ERROR_NOT_INITIALIZED:
        return "CUDA does not survive fork, so spawn this process if its parent used a GPU";
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
        return "libcuda and the kernel's module differ in version, so reboot if the driver was "
               "just updated";
    case CUDA_ERROR_DEVICE_UNAVAILABLE:
        return "the GPU's compute mode bars this process; see nvidia-smi";
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
        return "NVRTC is newer than NVIDIA's driver, so update the driver";
    case CUDA_ERROR_OUT_OF_MEMORY:
        return "see with nvidia-smi what else is using the GPU";
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
        return "earlier work may be the cause, and the process must restart to use this GPU again";
    default:
        return NULL;
    }
}

heft_status heft_cuda_check(CUresult result, const char *action, heft_error *error)
{
    if (result == CUDA_SUCCESS)
        return HEFT_OK;
    heft_status status =
        result == CUDA_ERROR_OUT_OF_MEMORY ? HEFT_OUT_OF_MEMORY : HEFT_DEVICE_ERROR;
    heft_error_set(error, status, "CUDA could not %s: ", action);

    const char *name, *meaning;
    if (api.cuGetErrorName(result, &name) == CUDA_SUCCESS &&
        api.cuGetErrorString(result, &meaning) == CUDA_SUCCESS)
        heft_error_append(error, "%s (%s)", meaning, name);
    else
        heft_error_append(error, "error %d", (int)result);
    if (remedy(result))
        heft_error_append(error, "; %s", remedy(result));
    return status;
}

/* Comes before the other functions are sought, since an old driver lacks some of them. */
static heft_status read_version(void *library, int *version, heft_error *error)
{
    static const heft_symbol symbol = {"cuDriverGetVersion", 0};
    __typeof__(cuDriverGetVersion) *get_version;
    HEFT_TRY(heft_cuda_resolve(library, "NVIDIA's driver", &symbol, 1, &get_version, error));

    CUresult result = get_version(version);
    if (result == CUDA_ERROR_STUB_LIBRARY)
        return heft_fail(error, HEFT_DEVICE_ERROR,
                         "libcuda.so.1 is the toolkit's stub, which is only for linking; take its "
                         "folder off LD_LIBRARY_PATH, and install NVIDIA's driver");
    if (result != CUDA_SUCCESS)
        return heft_fail(error, HEFT_DEVICE_ERROR,
                         "NVIDIA's driver does not give its version (error %d); reinstall it",
                         (int)result);
    if (*version < OLDEST_VERSION)
        return heft_fail(error, HEFT_DEVICE_ERROR,
                         "NVIDIA's driver runs CUDA up to %d.%d, and heft needs 12.0; update the "
                         "driver to release 525 or later",
                         *version / 1000, *version % 1000 / 10);
    return HEFT_OK;
}

static heft_status load(heft_error *error)
{
#define SYMBOL(function) HEFT_SYMBOL(heft_cuda_api, function),
    static const heft_symbol symbols[] = {HEFT_CUDA_FUNCTIONS(SYMBOL)};
#undef SYMBOL

    /* It comes with the kernel's module, so no toolkit or wheel has a copy that works. */
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return heft_fail(error, HEFT_DEVICE_ERROR,
                         "NVIDIA's driver does not load (%s); install it, or start the container "
                         "with its GPUs, as by docker run --gpus all",
                         dlerror());
    int version;
    HEFT_TRY(read_version(library, &version, error));
    HEFT_TRY(
        heft_cuda_resolve(library, "NVIDIA's driver", symbols, HEFT_COUNT(symbols), &api, error));
    HEFT_TRY(heft_cuda_check(api.cuInit(0), "start", error));
    heft_devices_note_use(HEFT_CUDA);
    driver_version = version;
    return HEFT_OK;
}

static void load_once(void)
{
    (void)load(&start_error);
}

int heft_cuda_driver_version(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_once);
    return driver_version;
}

heft_status heft_cuda_start(heft_error *error)
{
    if (heft_cuda_driver_version())
        return HEFT_OK;
    return heft_fail(error, start_error.status, "%s", start_error.message);
}
