/* Settings, counts, injected failures and the list of live handles. */
#include "state.h"

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mock.h"

enum {
    ALIGNMENT = 256
};

typedef struct record {
    struct record *next;
    kind what;
    int device;
    void *memory;
    size_t bytes;
} record;

static const char *const counter_names[COUNTERS] = {
    "calls",    "violations", "contexts",          "copies",  "launches",
    "captures", "replays",    "replayed_launches", "handles", "bytes",
};

atomic_long counts[COUNTERS];
static _Atomic(const char *) failed_call = "";

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static record *records;

long mock_cuda_count(const char *what)
{
    for (int i = 0; i < COUNTERS; i++)
        if (strcmp(what, counter_names[i]) == 0)
            return counts[i];
    if (strcmp(what, "depth") == 0)
        return context_depth();
    return strcmp(what, "capturing") == 0 ? captured_stream() != NULL : -1;
}

const char *mock_cuda_failed_call(void)
{
    return failed_call;
}

__attribute__((destructor)) static void report(void)
{
    for (int i = 0; i < COUNTERS && setting("MOCK_CUDA_REPORT", 0); i++)
        fprintf(stderr, "mock CUDA: %s %ld\n", counter_names[i], (long)counts[i]);
}

long setting(const char *name, long otherwise)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : otherwise;
}

CUresult violation(const char *call, CUresult result, const char *complaint)
{
    counts[VIOLATIONS]++;
    fprintf(stderr, "mock CUDA: %s: %s\n", call, complaint);
    return result;
}

CUresult admit(const char *call)
{
    long number = ++counts[CALLS];
    const char *chosen = getenv("MOCK_CUDA_FAIL");
    if (!chosen || (strcmp(chosen, call) != 0 && strtol(chosen, NULL, 10) != number))
        return CUDA_SUCCESS;
    failed_call = call;
    return (CUresult)setting("MOCK_CUDA_ERROR", CUDA_ERROR_UNKNOWN);
}

CUresult admit_in_context(const char *call)
{
    if (context_depth() == 0)
        return violation(call, CUDA_ERROR_INVALID_CONTEXT, "no context is current");
    return admit(call);
}

CUresult admit_outside_capture(const char *call)
{
    if (captured_stream())
        return spoil_capture(call, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                             "this thread is capturing a stream");
    return admit_in_context(call);
}

static void tally(const record *r, long sign)
{
    if (r->what != MODULE && r->what != FUNCTION)
        counts[HANDLES] += sign;
    if (r->what == MEMORY)
        counts[BYTES] += sign * (long)r->bytes;
}

void *create_handle(kind what, size_t bytes)
{
    /* With a byte to spare, the end of one handle is never the start of another. */
    record *r = malloc(sizeof *r);
    void *memory;
    if (!r || posix_memalign(&memory, ALIGNMENT, bytes + 1) != 0) {
        free(r);
        return NULL;
    }
    memset(memory, 0, bytes);
    pthread_mutex_lock(&lock);
    *r = (record){records, what, current_device(), memory, bytes};
    records = r;
    tally(r, 1);
    pthread_mutex_unlock(&lock);
    return memory;
}

void destroy_handle(void *handle)
{
    pthread_mutex_lock(&lock);
    record **link = &records;
    while ((*link)->memory != handle)
        link = &(*link)->next;
    record *r = *link;
    *link = r->next;
    tally(r, -1);
    pthread_mutex_unlock(&lock);
    free(r->memory);
    free(r);
}

/* Zeroed if there is none. */
static record find_holder(kind what, const void *address)
{
    record found = {0};
    pthread_mutex_lock(&lock);
    for (const record *r = records; r && !found.memory; r = r->next)
        if (r->what == what && (uintptr_t)address - (uintptr_t)r->memory <= r->bytes)
            found = *r;
    pthread_mutex_unlock(&lock);
    return found;
}

CUresult check_handle(const char *call, kind what, const void *handle)
{
    record found = find_holder(what, handle);
    if (!handle || found.memory != handle)
        return violation(call, CUDA_ERROR_INVALID_HANDLE, "the handle is not live");
    if (found.device != current_device())
        return violation(call, CUDA_ERROR_INVALID_HANDLE, "the handle is of another context");
    return CUDA_SUCCESS;
}

bool is_within(kind what, const void *start, size_t bytes)
{
    record found = find_holder(what, start);
    if (!found.memory || (what == MEMORY && found.device != current_device()))
        return false;
    return bytes <= found.bytes - ((uintptr_t)start - (uintptr_t)found.memory);
}

size_t bytes_on_device(int device)
{
    size_t bytes = 0;
    pthread_mutex_lock(&lock);
    for (const record *r = records; r; r = r->next)
        if (r->what == MEMORY && r->device == device)
            bytes += r->bytes;
    pthread_mutex_unlock(&lock);
    return bytes;
}
