/* Descriptions of memory. */
#include "ort/memory.h"

#include <stdio.h>
#include <string.h>

enum {
    NVIDIA = 0x10de,
    HOST_ACCESSIBLE = 5 /* an OrtDeviceMemoryType */
};

static const char pinned[] = "CudaPinned";

const OrtMemoryInfo heft_ort_host_memory = {"Cpu", OrtDeviceAllocator, OrtMemTypeDefault};

heft_ort_device_name heft_ort_device_of(const OrtMemoryInfo *memory)
{
    heft_ort_device_name name = {"cpu"};
    if (memory->is_on_gpu)
        snprintf(name.text, sizeof name.text, "cuda:%d", memory->id);
    return name;
}

OrtStatus *heft_ort_CreateMemoryInfo(const char *name, OrtAllocatorType allocator, int id,
                                     OrtMemType type, OrtMemoryInfo **memory)
{
    OrtMemoryInfo wanted = heft_ort_host_memory;
    if (strcmp(name, "Cuda") == 0)
        wanted = heft_ort_cuda_memory(id);
    else if (strcmp(name, pinned) == 0)
        wanted = (OrtMemoryInfo){.name = pinned, .id = id};
    else if (strcmp(name, wanted.name) != 0)
        return heft_ort_fail(ORT_INVALID_ARGUMENT,
                             "heft has no memory named '%s'; expected Cpu, Cuda or CudaPinned",
                             name);
    wanted.allocator = allocator;
    wanted.type = type;
    *memory = heft_realloc(NULL, 1, sizeof wanted);
    if (!*memory)
        return heft_ort_out_of_memory();
    **memory = wanted;
    return NULL;
}

OrtStatus *heft_ort_CreateCpuMemoryInfo(OrtAllocatorType allocator, OrtMemType type,
                                        OrtMemoryInfo **memory)
{
    return heft_ort_CreateMemoryInfo(heft_ort_host_memory.name, allocator, 0, type, memory);
}

OrtStatus *heft_ort_CreateMemoryInfo_V2(const char *name, OrtMemoryInfoDeviceType device,
                                        uint32_t vendor, int32_t id, OrtDeviceMemoryType type,
                                        size_t alignment, OrtAllocatorType allocator,
                                        OrtMemoryInfo **memory)
{
    (void)alignment;
    if (device == OrtMemoryInfoDeviceType_CPU)
        return heft_ort_CreateCpuMemoryInfo(allocator, OrtMemTypeDefault, memory);
    if (device != OrtMemoryInfoDeviceType_GPU || vendor != NVIDIA)
        return heft_ort_fail(ORT_NOT_IMPLEMENTED, "'%s' is the memory of neither a CPU nor CUDA",
                             name);
    return heft_ort_CreateMemoryInfo(type == HOST_ACCESSIBLE ? pinned : "Cuda", allocator, id,
                                     OrtMemTypeDefault, memory);
}

void heft_ort_ReleaseMemoryInfo(OrtMemoryInfo *memory)
{
    heft_free(memory);
}

OrtStatus *heft_ort_CompareMemoryInfo(const OrtMemoryInfo *a, const OrtMemoryInfo *b, int *order)
{
    const bool are_equal = strcmp(a->name, b->name) == 0 && a->allocator == b->allocator &&
                           a->type == b->type && a->id == b->id;
    *order = are_equal ? 0 : -1;
    return NULL;
}

OrtStatus *heft_ort_MemoryInfoGetName(const OrtMemoryInfo *memory, const char **name)
{
    *name = memory->name;
    return NULL;
}

OrtStatus *heft_ort_MemoryInfoGetId(const OrtMemoryInfo *memory, int *id)
{
    *id = memory->id;
    return NULL;
}

OrtStatus *heft_ort_MemoryInfoGetMemType(const OrtMemoryInfo *memory, OrtMemType *type)
{
    *type = memory->type;
    return NULL;
}

OrtStatus *heft_ort_MemoryInfoGetType(const OrtMemoryInfo *memory, OrtAllocatorType *type)
{
    *type = memory->allocator;
    return NULL;
}

void heft_ort_MemoryInfoGetDeviceType(const OrtMemoryInfo *memory, OrtMemoryInfoDeviceType *type)
{
    *type = memory->is_on_gpu ? OrtMemoryInfoDeviceType_GPU : OrtMemoryInfoDeviceType_CPU;
}

OrtDeviceMemoryType heft_ort_MemoryInfoGetDeviceMemType(const OrtMemoryInfo *memory)
{
    return memory->name == pinned ? HOST_ACCESSIBLE : 0;
}

uint32_t heft_ort_MemoryInfoGetVendorId(const OrtMemoryInfo *memory)
{
    return memory->is_on_gpu || memory->name == pinned ? NVIDIA : 0;
}
