/* Streams, and the graphs that are captured from them. */
#include <stdlib.h>
#include <string.h>

#include "state.h"

typedef struct sequence {
    operation *items;
    size_t count;
} sequence;

struct CUstream_st {
    bool is_captured;
    bool is_spoilt;
    sequence kept;
};

struct CUgraph_st {
    sequence kept;
};

struct CUgraphExec_st {
    sequence kept;
};

static _Thread_local CUstream capture;

CUstream captured_stream(void)
{
    return capture;
}

CUresult spoil_capture(const char *call, CUresult result, const char *complaint)
{
    if (capture)
        capture->is_spoilt = true;
    return violation(call, result, complaint);
}

static CUresult append(sequence *s, const operation *work)
{
    operation *items = realloc(s->items, (s->count + 1) * sizeof *items);
    if (!items)
        return CUDA_ERROR_OUT_OF_MEMORY;
    items[s->count++] = *work;
    s->items = items;
    return CUDA_SUCCESS;
}

/* A graph goes back to the host's memory long after the call, so only pinned memory will do. */
static bool is_usable(const void *start, size_t bytes, bool on_host, bool in_graph)
{
    if (on_host)
        return !in_graph || is_within(PINNED, start, bytes);
    return is_within(MEMORY, start, bytes);
}

static CUresult check_memory(const char *call, const operation *work, bool in_graph)
{
    for (int i = 0; i < MOST_BUFFERS; i++)
        if (work->buffers[i] && !is_within(MEMORY, behind(work->buffers[i]), 0))
            return spoil_capture(call, CUDA_ERROR_ILLEGAL_ADDRESS,
                                 "a kernel's buffer is not live memory of the device");
    if (work->bytes && !(is_usable(work->to, work->bytes, work->to_host, in_graph) &&
                         is_usable(work->from, work->bytes, work->from_host, in_graph)))
        return spoil_capture(call, CUDA_ERROR_INVALID_VALUE,
                             "a copy leaves live memory, or is in a graph and not pinned");
    return CUDA_SUCCESS;
}

static CUresult admit_on(const char *call, CUstream stream)
{
    TRY(admit_in_context(call));
    TRY(check_handle(call, STREAM, stream));
    return stream->is_spoilt ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

static CUresult admit_on_uncaptured(const char *call, CUstream stream)
{
    TRY(admit_on(call, stream));
    if (stream->is_captured)
        return spoil_capture(call, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                             "the stream is being captured");
    return CUDA_SUCCESS;
}

CUresult submit(const char *call, CUstream stream, const operation *work)
{
    TRY(admit_on(call, stream));
    TRY(check_memory(call, work, stream->is_captured));
    if (!work->is_launch && !work->bytes)
        return CUDA_SUCCESS;
    if (stream->is_captured)
        return append(&stream->kept, work);
    if (!work->is_launch)
        memcpy(work->to, work->from, work->bytes);
    counts[work->is_launch ? LAUNCHES : COPIES]++;
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *phStream, unsigned int Flags)
{
    TRY(admit_in_context(__func__));
    if (Flags != CU_STREAM_NON_BLOCKING)
        return violation(__func__, CUDA_ERROR_INVALID_VALUE,
                         "it would wait for the default stream");
    *phStream = create_handle(STREAM, sizeof **phStream);
    return *phStream ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuStreamDestroy(CUstream hStream)
{
    TRY(admit_on_uncaptured(__func__, hStream));
    destroy_handle(hStream);
    return CUDA_SUCCESS;
}

static CUresult wait_for(const char *call, CUstream stream)
{
    if (capture || !stream) /* the default stream may be waited for, but given no work */
        return admit_outside_capture(call);
    return admit_on_uncaptured(call, stream);
}

CUresult cuStreamSynchronize(CUstream hStream)
{
    return wait_for(__func__, hStream);
}

CUresult cuCtxSynchronize(void)
{
    return admit_outside_capture(__func__);
}

CUresult cuStreamQuery(CUstream hStream)
{
    return wait_for(__func__, hStream);
}

CUresult cuStreamAddCallback(CUstream hStream, CUstreamCallback callback, void *userData,
                             unsigned int flags)
{
    TRY(admit_on_uncaptured(__func__, hStream));
    if (flags != 0)
        return violation(__func__, CUDA_ERROR_INVALID_VALUE, "the flags must be 0");
    callback(hStream, admit("callback"), userData);
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode)
{
    TRY(admit_on_uncaptured(__func__, hStream));
    if (mode != CU_STREAM_CAPTURE_MODE_THREAD_LOCAL || capture)
        return violation(__func__, CUDA_ERROR_NOT_SUPPORTED,
                         "only one thread-local capture at a time is imitated");
    hStream->is_captured = true;
    capture = hStream;
    return CUDA_SUCCESS;
}

/* The capture ends even if this fails. */
CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph)
{
    *phGraph = NULL;
    CUresult result = admit_on(__func__, hStream);
    TRY(check_handle(__func__, STREAM, hStream));
    if (!hStream->is_captured)
        return CUDA_ERROR_ILLEGAL_STATE;
    if (hStream != capture)
        return violation(__func__, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD,
                         "another thread began it");

    sequence kept = hStream->kept;
    *hStream = (struct CUstream_st){0};
    capture = NULL;
    if (result == CUDA_SUCCESS)
        *phGraph = create_handle(GRAPH, sizeof **phGraph);
    if (!*phGraph) {
        free(kept.items);
        return result == CUDA_SUCCESS ? CUDA_ERROR_OUT_OF_MEMORY : result;
    }
    (*phGraph)->kept = kept;
    counts[CAPTURES]++;
    return CUDA_SUCCESS;
}

/* The graph goes even if this fails, since its caller can do no more. */
CUresult cuGraphDestroy(CUgraph hGraph)
{
    TRY(check_handle(__func__, GRAPH, hGraph));
    free(hGraph->kept.items);
    destroy_handle(hGraph);
    return admit_in_context(__func__);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *phGraphExec, CUgraph hGraph,
                                     unsigned long long flags)
{
    (void)flags;
    TRY(admit_outside_capture(__func__));
    TRY(check_handle(__func__, GRAPH, hGraph));
    *phGraphExec = create_handle(EXECUTABLE, sizeof **phGraphExec);
    if (!*phGraphExec)
        return CUDA_ERROR_OUT_OF_MEMORY;
    for (size_t i = 0; i < hGraph->kept.count; i++)
        TRY(append(&(*phGraphExec)->kept, &hGraph->kept.items[i]));
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec)
{
    TRY(admit_in_context(__func__));
    TRY(check_handle(__func__, EXECUTABLE, hGraphExec));
    free(hGraphExec->kept.items);
    destroy_handle(hGraphExec);
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream)
{
    TRY(admit_on_uncaptured(__func__, hStream));
    TRY(check_handle(__func__, EXECUTABLE, hGraphExec));
    for (size_t i = 0; i < hGraphExec->kept.count; i++) {
        const operation *work = &hGraphExec->kept.items[i];
        TRY(check_memory(__func__, work, true));
        if (work->is_launch)
            counts[REPLAYED_LAUNCHES]++;
        else
            memcpy(work->to, work->from, work->bytes);
    }
    counts[REPLAYS]++;
    return CUDA_SUCCESS;
}
