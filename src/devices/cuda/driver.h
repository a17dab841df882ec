/* What the files of the CUDA device share. */
#ifndef HEFT_DEVICES_CUDA_DRIVER_H
#define HEFT_DEVICES_CUDA_DRIVER_H

#include <pthread.h>

#include "devices/cuda/api.h"
#include "devices/cuda/cuda.h"
#include "devices/cuda/nvrtc.h"

typedef struct heft_cuda_gpu {
    heft_device device; /* whose `own` points here */
    CUdevice handle;
    int capability;
    char name[24];
    char hardware[256];

    pthread_mutex_t lock;       /* held while the rest is first set */
    _Atomic(CUcontext) context; /* NULL until first use */
    heft_nvrtc_target target;   /* zeroed until first use */
} heft_cuda_gpu;

/* heft_cuda_leave, after a single call to the driver. */
heft_status heft_cuda_leave_after(CUresult result, const char *action, heft_error *error);

/* Calls a function that frees a handle. A failure has nobody to be reported to, and means that the
 * context is lost, which the next use of the device reports. */
void heft_cuda_release(const heft_device *device, CUresult (*release)(void *handle), void *handle);

/* heft_cuda_leave, after making `*handle`. Releases it if leaving fails. */
heft_status heft_cuda_leave_with(heft_status status, CUresult (*release)(void *handle),
                                 void **handle, heft_error *error);

/* The members of heft_driver. */

heft_status heft_cuda_allocate(const heft_device *device, size_t bytes, void **memory,
                               heft_error *error);
void heft_cuda_free(const heft_device *device, void *memory);
heft_status heft_cuda_allocate_staging(const heft_device *device, size_t bytes, void **memory,
                                       heft_error *error);
void heft_cuda_free_staging(const heft_device *device, void *memory);
heft_status heft_cuda_copy(heft_queue *queue, heft_direction direction, void *to, const void *from,
                           size_t bytes, heft_error *error);

heft_status heft_cuda_open_queue(heft_queue *queue, heft_error *error);
void heft_cuda_close_queue(heft_queue *queue);
heft_status heft_cuda_finish(heft_queue *queue, heft_error *error);
heft_status heft_cuda_finish_all(const heft_device *device, heft_error *error);
bool heft_cuda_is_idle(heft_queue *queue);
heft_status heft_cuda_notify(heft_queue *queue, heft_completion *completion, void *user,
                             heft_error *error);

heft_status heft_cuda_create_event(const heft_device *device, bool timed, void **event,
                                   heft_error *error);
void heft_cuda_destroy_event(const heft_device *device, void *event);
heft_status heft_cuda_record(heft_queue *queue, void *event, heft_error *error);
heft_status heft_cuda_follow(heft_queue *queue, void *event, heft_error *error);
heft_status heft_cuda_elapsed(const heft_device *device, void *start, void *end, double *us,
                              heft_error *error);

heft_status heft_cuda_compiler(const heft_device *device, const char **name, heft_error *error);
heft_status heft_cuda_compile(const heft_device *device, const heft_source *source, void **module,
                              heft_code *code, heft_error *error);
heft_status heft_cuda_load(const heft_device *device, const heft_code *code, void **module,
                           heft_error *error);
heft_status heft_cuda_find(const heft_device *device, void *module, const char *entry,
                           void **function, heft_error *error);
heft_status heft_cuda_launch(heft_queue *queue, const heft_launch *launch, heft_error *error);

heft_status heft_cuda_begin_capture(heft_queue *queue, heft_error *error);
heft_status heft_cuda_end_capture(heft_queue *queue, void **recording, heft_error *error);
heft_status heft_cuda_replay(heft_queue *queue, void *recording, heft_error *error);
void heft_cuda_destroy_recording(const heft_device *device, void *recording);

#endif
