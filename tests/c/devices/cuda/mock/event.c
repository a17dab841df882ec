#include <time.h>

#include "state.h"

struct CUevent_st {
    bool is_timed;
    bool is_recorded;
    bool is_captured;
    struct timespec when;
};

CUresult cuEventCreate(CUevent *phEvent, unsigned int Flags)
{
    TRY(admit_in_context(__func__));
    *phEvent = create_handle(EVENT, sizeof **phEvent);
    if (!*phEvent)
        return CUDA_ERROR_OUT_OF_MEMORY;
    (*phEvent)->is_timed = !(Flags & CU_EVENT_DISABLE_TIMING);
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent hEvent)
{
    TRY(admit_in_context(__func__));
    TRY(check_handle(__func__, EVENT, hEvent));
    destroy_handle(hEvent);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream)
{
    TRY(admit_in_context(__func__));
    TRY(check_handle(__func__, EVENT, hEvent));
    TRY(check_handle(__func__, STREAM, hStream));
    hEvent->is_recorded = true;
    hEvent->is_captured = hStream == captured_stream();
    clock_gettime(CLOCK_MONOTONIC, &hEvent->when);
    return CUDA_SUCCESS;
}

/* The real driver lets a second stream join a capture this way, which is not imitated. */
CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned int Flags)
{
    (void)Flags;
    TRY(admit_in_context(__func__));
    TRY(check_handle(__func__, EVENT, hEvent));
    TRY(check_handle(__func__, STREAM, hStream));
    if (hEvent->is_recorded && hEvent->is_captured != (hStream == captured_stream()))
        return spoil_capture(__func__, CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
                             "the wait crosses the edge of a capture");
    return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent hEvent)
{
    TRY(admit_outside_capture(__func__));
    TRY(check_handle(__func__, EVENT, hEvent));
    if (hEvent->is_captured)
        return violation(__func__, CUDA_ERROR_CAPTURED_EVENT, "it was recorded in a capture");
    return CUDA_SUCCESS;
}

static CUresult check_timed(const char *call, CUevent event)
{
    TRY(check_handle(call, EVENT, event));
    if (!event->is_timed || !event->is_recorded || event->is_captured)
        return violation(call, CUDA_ERROR_INVALID_HANDLE, "the event holds no time");
    return CUDA_SUCCESS;
}

/* Only the version that every driver of CUDA 12 has. */
#ifdef cuEventElapsedTime
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *pMilliseconds, CUevent hStart, CUevent hEnd);
#endif

CUresult cuEventElapsedTime(float *pMilliseconds, CUevent hStart, CUevent hEnd)
{
    TRY(admit_in_context(__func__));
    TRY(check_timed(__func__, hStart));
    TRY(check_timed(__func__, hEnd));
    *pMilliseconds = (float)(1e3 * (double)(hEnd->when.tv_sec - hStart->when.tv_sec) +
                             1e-6 * (double)(hEnd->when.tv_nsec - hStart->when.tv_nsec));
    return CUDA_SUCCESS;
}
