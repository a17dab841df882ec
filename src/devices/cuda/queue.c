/* Queues are streams that never wait for the default stream, which other libraries may be using. */
#include "base/memory/alloc.h"
#include "devices/cuda/driver.h"

typedef struct notice {
    heft_completion *completion;
    void *user;
} notice;

static CUresult release_stream(void *stream)
{
    return heft_cu->cuStreamDestroy_v2(stream);
}

heft_status heft_cuda_open_queue(heft_queue *queue, heft_error *error)
{
    HEFT_TRY(heft_cuda_enter(queue->device, error));
    CUstream stream = NULL;
    heft_status status = heft_cuda_check(heft_cu->cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING),
                                         "create a stream", error);
    queue->handle = stream;
    return heft_cuda_leave_with(status, release_stream, &queue->handle, error);
}

void heft_cuda_close_queue(heft_queue *queue)
{
    heft_cuda_release(queue->device, release_stream, queue->handle);
}

heft_status heft_cuda_finish(heft_queue *queue, heft_error *error)
{
    HEFT_TRY(heft_cuda_enter(queue->device, error));
    return heft_cuda_leave_after(heft_cu->cuStreamSynchronize(queue->handle), "finish its work",
                                 error);
}

heft_status heft_cuda_finish_all(const heft_device *device, heft_error *error)
{
    HEFT_TRY(heft_cuda_enter(device, error));
    return heft_cuda_leave_after(heft_cu->cuCtxSynchronize(), "finish all its work", error);
}

/* A queue that has failed will do nothing more, and `finish` reports why. */
bool heft_cuda_is_idle(heft_queue *queue)
{
    heft_error ignored;
    if (heft_cuda_enter(queue->device, &ignored) != HEFT_OK)
        return true;
    CUresult result = heft_cu->cuStreamQuery(queue->handle);
    (void)heft_cuda_leave(HEFT_OK, &ignored);
    return result != CUDA_ERROR_NOT_READY;
}

static void CUDA_CB deliver(CUstream stream, CUresult result, void *pending)
{
    (void)stream;
    notice due = *(notice *)pending;
    heft_free(pending);
    due.completion(due.user, result == CUDA_SUCCESS);
}

/* cuLaunchHostFunc is newer, but never calls back once the device has failed. */
static heft_status add_callback(CUstream stream, notice wanted, heft_error *error)
{
    notice *pending = heft_alloc(1, sizeof *pending);
    if (!pending)
        return heft_out_of_memory(error);
    *pending = wanted;
    CUresult result = heft_cu->cuStreamAddCallback(stream, deliver, pending, 0);
    if (result != CUDA_SUCCESS)
        heft_free(pending);
    return heft_cuda_check(result, "queue a callback", error);
}

heft_status heft_cuda_notify(heft_queue *queue, heft_completion *completion, void *user,
                             heft_error *error)
{
    HEFT_TRY(heft_cuda_enter(queue->device, error));
    heft_status status = add_callback(queue->handle, (notice){completion, user}, error);
    /* A queued callback will be called, so a failure to leave the context must not be reported as
     * if it would not. */
    heft_error ignored;
    (void)heft_cuda_leave(status, &ignored);
    return status;
}
