/* Queues, copies and events. */
#include "base/memory/alloc.h"
#include "devices/opencl/driver.h"

/* A heft event. OpenCL's own cannot be recorded twice, so each recording replaces the marker. */
typedef struct mark {
    cl_event marker; /* NULL until recorded */
} mark;

/* A queue's `own`. OpenCL cannot say whether a queue is idle, only whether a marker has passed. */
typedef struct progress {
    mark last;
    bool has_unmarked_work;
} progress;

static void clear(mark *point)
{
    if (point->marker)
        heft_cl.ReleaseEvent(point->marker);
    point->marker = NULL;
}

/* Flushes, since a driver may hold work back until then, and whoever waits would wait for ever. */
static cl_int place_marker(heft_queue *queue, mark *point)
{
    cl_event marker;
    cl_int code = heft_cl.EnqueueMarkerWithWaitList(queue->handle, 0, NULL, &marker);
    if (code != CL_SUCCESS)
        return code;
    clear(point);
    point->marker = marker;
    return heft_cl.Flush(queue->handle);
}

heft_status heft_cl_open_queue(heft_queue *queue, heft_error *error)
{
    HEFT_TRY(heft_cl_start(queue->device, error));
    const heft_cl_device *own = queue->device->own;
    queue->own = heft_alloc(1, sizeof(progress));
    if (!queue->own)
        return heft_out_of_memory(error);
    /* Every queue has profiling on, because it cannot be turned on when a timed event first needs
     * it. */
    cl_int code;
    queue->handle =
        heft_cl.CreateCommandQueue(own->context, own->id, CL_QUEUE_PROFILING_ENABLE, &code);
    if (code != CL_SUCCESS)
        heft_free(queue->own);
    return heft_opencl_check(queue->device, code, "open a queue", error);
}

void heft_cl_close_queue(heft_queue *queue)
{
    progress *own = queue->own;
    clear(&own->last);
    heft_free(own);
    heft_cl.ReleaseCommandQueue(queue->handle);
}

cl_command_queue heft_opencl_queue(heft_queue *queue)
{
    progress *own = queue->own;
    own->has_unmarked_work = true;
    return queue->handle;
}

heft_status heft_cl_finish(heft_queue *queue, heft_error *error)
{
    progress *own = queue->own;
    clear(&own->last);
    own->has_unmarked_work = false;
    return heft_opencl_check(queue->device, heft_cl.Finish(queue->handle), "finish its work",
                             error);
}

/* A queue that has failed is idle, so that whoever polls it goes on to learn why. */
bool heft_cl_is_idle(heft_queue *queue)
{
    progress *own = queue->own;
    if (own->has_unmarked_work && place_marker(queue, &own->last) != CL_SUCCESS)
        return true;
    own->has_unmarked_work = false;
    if (!own->last.marker)
        return true;
    cl_int state;
    cl_int code = heft_cl.GetEventInfo(own->last.marker, CL_EVENT_COMMAND_EXECUTION_STATUS,
                                       sizeof state, &state, NULL);
    return code != CL_SUCCESS || state <= CL_COMPLETE;
}

heft_status heft_cl_copy(heft_queue *queue, heft_direction direction, void *to, const void *from,
                         size_t bytes, heft_error *error)
{
    heft_opencl_place source = {0}, target = {0};
    if (direction != HEFT_TO_DEVICE)
        HEFT_TRY(heft_cl_resolve(queue->device, from, &source, error));
    if (direction != HEFT_TO_HOST)
        HEFT_TRY(heft_cl_resolve(queue->device, to, &target, error));

    cl_command_queue handle = heft_opencl_queue(queue);
    cl_int code;
    if (direction == HEFT_TO_DEVICE)
        code = heft_cl.EnqueueWriteBuffer(handle, target.buffer, CL_FALSE, target.offset, bytes,
                                          from, 0, NULL, NULL);
    else if (direction == HEFT_TO_HOST)
        code = heft_cl.EnqueueReadBuffer(handle, source.buffer, CL_FALSE, source.offset, bytes, to,
                                         0, NULL, NULL);
    else
        code = heft_cl.EnqueueCopyBuffer(handle, source.buffer, target.buffer, source.offset,
                                         target.offset, bytes, 0, NULL, NULL);
    return heft_opencl_check(queue->device, code, "copy", error);
}

typedef struct notice {
    heft_completion *completion;
    void *user;
} notice;

static void CL_CALLBACK deliver(cl_event marker, cl_int state, void *user)
{
    (void)marker;
    notice due = *(notice *)user;
    heft_free(user);
    due.completion(due.user, state == CL_COMPLETE);
}

heft_status heft_cl_notify(heft_queue *queue, heft_completion *completion, void *user,
                           heft_error *error)
{
    notice *pending = heft_alloc(1, sizeof *pending);
    if (!pending)
        return heft_out_of_memory(error);
    *pending = (notice){completion, user};
    mark point = {0};
    cl_int code = place_marker(queue, &point);
    if (code == CL_SUCCESS)
        code = heft_cl.SetEventCallback(point.marker, CL_COMPLETE, deliver, pending);
    if (code != CL_SUCCESS)
        heft_free(pending);
    clear(&point); /* OpenCL keeps it until it has called back */
    return heft_opencl_check(queue->device, code, "arrange to call back", error);
}

heft_status heft_cl_create_event(const heft_device *device, bool timed, void **event,
                                 heft_error *error)
{
    (void)device;
    (void)timed;
    *event = heft_alloc(1, sizeof(mark));
    return *event ? HEFT_OK : heft_out_of_memory(error);
}

void heft_cl_destroy_event(const heft_device *device, void *event)
{
    (void)device;
    if (event)
        clear(event);
    heft_free(event);
}

heft_status heft_cl_record(heft_queue *queue, void *event, heft_error *error)
{
    return heft_opencl_check(queue->device, place_marker(queue, event), "record an event", error);
}

heft_status heft_cl_follow(heft_queue *queue, void *event, heft_error *error)
{
    const mark *point = event;
    if (!point->marker)
        return HEFT_OK;
    cl_int code =
        heft_cl.EnqueueBarrierWithWaitList(heft_opencl_queue(queue), 1, &point->marker, NULL);
    return heft_opencl_check(queue->device, code, "follow an event", error);
}

static heft_status time_of(const heft_device *device, const mark *point, cl_ulong *ns,
                           heft_error *error)
{
    cl_int code = point->marker ? heft_cl.WaitForEvents(1, &point->marker) : CL_INVALID_EVENT;
    if (code == CL_SUCCESS)
        code = heft_cl.GetEventProfilingInfo(point->marker, CL_PROFILING_COMMAND_END, sizeof *ns,
                                             ns, NULL);
    return heft_opencl_check(device, code, "time an event", error);
}

heft_status heft_cl_elapsed(const heft_device *device, void *start, void *end, double *us,
                            heft_error *error)
{
    cl_ulong start_ns = 0, end_ns = 0;
    HEFT_TRY(time_of(device, end, &end_ns, error));
    HEFT_TRY(time_of(device, start, &start_ns, error));
    *us = (double)(int64_t)(end_ns - start_ns) * 1e-3;
    return HEFT_OK;
}
