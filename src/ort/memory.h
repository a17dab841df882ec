/* Where memory lies, and the allocators that give it. */
#ifndef HEFT_ORT_MEMORY_H
#define HEFT_ORT_MEMORY_H

#include "ort/status.h"

struct OrtMemoryInfo {
    const char *name; /* static */
    OrtAllocatorType allocator;
    OrtMemType type;
    int id;
    bool is_on_gpu;
};

extern const OrtMemoryInfo heft_ort_host_memory;

static inline OrtMemoryInfo heft_ort_cuda_memory(int id)
{
    return (OrtMemoryInfo){"Cuda", OrtDeviceAllocator, OrtMemTypeDefault, id, true};
}

typedef struct heft_ort_device_name {
    char text[32];
} heft_ort_device_name;

/* As in heft's options. */
heft_ort_device_name heft_ort_device_of(const OrtMemoryInfo *memory);

/* heft's own, which lasts as long as the process. */
OrtStatus *heft_ort_allocator_for(const OrtMemoryInfo *memory, OrtAllocator **allocator);

/* A copy that the caller frees with the allocator. */
OrtStatus *heft_ort_hand_over(OrtAllocator *allocator, const char *text, char **copy);

#endif
