/* What the files of the mock share. */
#ifndef HEFT_TESTS_CUDA_MOCK_STATE_H
#define HEFT_TESTS_CUDA_MOCK_STATE_H

#include <cuda.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#define TRY(call)                                                                                  \
    do {                                                                                           \
        CUresult tried_ = (call);                                                                  \
        if (tried_ != CUDA_SUCCESS)                                                                \
            return tried_;                                                                         \
    } while (0)

enum {
    MOST_DEVICES = 8,
    MOST_BUFFERS = 16
};

typedef enum counter {
    CALLS,
    VIOLATIONS,
    CONTEXTS,
    COPIES,
    LAUNCHES,
    CAPTURES,
    REPLAYS,
    REPLAYED_LAUNCHES,
    HANDLES,
    BYTES,
    COUNTERS
} counter;

extern atomic_long counts[COUNTERS];

long setting(const char *name, long otherwise);
CUresult violation(const char *call, CUresult result, const char *complaint);

/* Each function starts with one of these. All count the call, and fail it if asked. The second
 * also needs a context, and the third a thread that is not capturing. */
CUresult admit(const char *call);
CUresult admit_in_context(const char *call);
CUresult admit_outside_capture(const char *call);

int context_depth(void);
int current_device(void);

typedef enum kind {
    MEMORY,
    PINNED,
    STREAM,
    EVENT,
    GRAPH,
    EXECUTABLE,
    MODULE,
    FUNCTION,
} kind;

/* Zeroed memory that belongs to the current context. Its address is the handle. */
void *create_handle(kind what, size_t bytes);
void destroy_handle(void *handle);

/* The handle must be live, of that kind, and of the current context. */
CUresult check_handle(const char *call, kind what, const void *handle);

/* Whether the bytes lie within one live handle's memory. */
bool is_within(kind what, const void *start, size_t bytes);
size_t bytes_on_device(int device);
size_t device_capacity(void);

/* Where the host keeps what a device's address means. */
void *behind(CUdeviceptr address);

/* A copy or a launch. */
typedef struct operation {
    void *to;
    const void *from;
    size_t bytes;
    bool to_host, from_host;
    bool is_launch;
    CUdeviceptr buffers[MOST_BUFFERS];
} operation;

/* Does it now, or keeps it if the stream is being captured. */
CUresult submit(const char *call, CUstream stream, const operation *work);

/* The stream that this thread is capturing, or NULL. */
CUstream captured_stream(void);

/* A violation that also spoils this thread's capture. */
CUresult spoil_capture(const char *call, CUresult result, const char *complaint);

#endif
