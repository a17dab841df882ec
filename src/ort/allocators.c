/* Allocators, which clients also call directly. heft's own are never destroyed, so a value may
 * outlive the session whose allocator made it. */
#include <pthread.h>
#include <string.h>

#include "base/numbers/arith.h"
#include "base/table.h"
#include "ort/memory.h"
#include "session/session.h"

enum {
    MOST_GPUS = 64
};

typedef struct own_allocator {
    OrtAllocator functions;
    OrtMemoryInfo memory;
} own_allocator;

static const OrtMemoryInfo *describe(const OrtAllocator *self)
{
    return &((const own_allocator *)self)->memory;
}

/* ---- The host ---- */

static void *allocate_on_host(OrtAllocator *self, size_t size)
{
    (void)self;
    return heft_alloc_data(size);
}

static void free_on_host(OrtAllocator *self, void *memory)
{
    (void)self;
    heft_free(memory);
}

static own_allocator host = {
    {HEFT_ORT_API_VERSION, allocate_on_host, free_on_host, describe, allocate_on_host},
    {"Cpu", OrtDeviceAllocator, OrtMemTypeDefault},
};

/* ---- CUDA. A client frees by address, so each allocation is kept in a table. ---- */

typedef struct allocation {
    void *address; /* the key */
    heft_device_array *array;
} allocation;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static heft_table allocations;
static own_allocator gpus[MOST_GPUS];

static void release(allocation *made)
{
    if (made)
        heft_device_array_release(made->array);
    heft_free(made);
}

static void *allocate_on_gpu(OrtAllocator *self, size_t size)
{
    const int64_t length = heft_max((int64_t)size, 1);
    const heft_tensor bytes = {.rank = 1, .type = HEFT_UINT8, .shape = &length};
    allocation *made = heft_alloc(1, sizeof *made);
    heft_error unused;
    bool is_kept = made && heft_device_array_create(heft_ort_device_of(describe(self)).text, &bytes,
                                                    &made->array, &unused) == HEFT_OK;
    if (is_kept) {
        made->address = heft_device_array_tensor(made->array).data;
        pthread_mutex_lock(&lock);
        is_kept = heft_table_put(&allocations, (void *)&made->address, sizeof(void *), made);
        pthread_mutex_unlock(&lock);
    }
    if (is_kept)
        return made->address;
    release(made);
    return NULL;
}

static void free_on_gpu(OrtAllocator *self, void *address)
{
    (void)self;
    pthread_mutex_lock(&lock);
    allocation *made = heft_table_get(&allocations, (void *)&address, sizeof address);
    heft_table_remove(&allocations, (void *)&address, sizeof address);
    pthread_mutex_unlock(&lock);
    release(made);
}

static void describe_gpus(void)
{
    for (int id = 0; id < MOST_GPUS; id++)
        gpus[id] = (own_allocator){
            {HEFT_ORT_API_VERSION, allocate_on_gpu, free_on_gpu, describe, allocate_on_gpu},
            heft_ort_cuda_memory(id)};
}

OrtStatus *heft_ort_allocator_for(const OrtMemoryInfo *memory, OrtAllocator **allocator)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    *allocator = &host.functions;
    if (!memory->is_on_gpu)
        return NULL;
    HEFT_ORT_TRY(heft_ort_check_index((size_t)memory->id, MOST_GPUS, "possible GPUs"));
    pthread_once(&once, describe_gpus);
    *allocator = &gpus[memory->id].functions;
    return NULL;
}

/* ---- The interface ---- */

OrtStatus *heft_ort_GetAllocatorWithDefaultOptions(OrtAllocator **allocator)
{
    return heft_ort_allocator_for(&heft_ort_host_memory, allocator);
}

OrtStatus *heft_ort_CreateAllocator(const OrtSession *session, const OrtMemoryInfo *memory,
                                    OrtAllocator **allocator)
{
    (void)session;
    return heft_ort_allocator_for(memory, allocator);
}

OrtStatus *heft_ort_GetSharedAllocator(OrtEnv *env, const OrtMemoryInfo *memory,
                                       OrtAllocator **allocator)
{
    (void)env;
    return heft_ort_allocator_for(memory, allocator);
}

void heft_ort_ReleaseAllocator(OrtAllocator *allocator)
{
    (void)allocator;
}

OrtStatus *heft_ort_AllocatorAlloc(OrtAllocator *allocator, size_t size, void **memory)
{
    *memory = allocator->Alloc(allocator, size);
    return *memory || size == 0 ? NULL : heft_ort_out_of_memory();
}

OrtStatus *heft_ort_AllocatorFree(OrtAllocator *allocator, void *memory)
{
    allocator->Free(allocator, memory);
    return NULL;
}

OrtStatus *heft_ort_AllocatorGetInfo(const OrtAllocator *allocator, const OrtMemoryInfo **memory)
{
    *memory = allocator->Info(allocator);
    return NULL;
}

OrtStatus *heft_ort_hand_over(OrtAllocator *allocator, const char *text, char **copy)
{
    const size_t size = strlen(text) + 1;
    *copy = allocator->Alloc(allocator, size);
    if (!*copy)
        return heft_ort_out_of_memory();
    memcpy(*copy, text, size);
    return NULL;
}

/* ---- heft has no arena to configure, and always shares packed weights. So these objects hold
 * nothing, and releasing one does nothing. ---- */

static max_align_t token;

OrtStatus *heft_ort_CreateArenaCfg(size_t most, int strategy, int first_chunk, int most_dead,
                                   OrtArenaCfg **arena)
{
    (void)most;
    (void)strategy;
    (void)first_chunk;
    (void)most_dead;
    *arena = (OrtArenaCfg *)&token;
    return NULL;
}

OrtStatus *heft_ort_CreateArenaCfgV2(const char *const *keys, const size_t *values, size_t count,
                                     OrtArenaCfg **arena)
{
    (void)keys;
    (void)values;
    (void)count;
    *arena = (OrtArenaCfg *)&token;
    return NULL;
}

OrtStatus *heft_ort_CreatePrepackedWeightsContainer(OrtPrepackedWeightsContainer **container)
{
    *container = (OrtPrepackedWeightsContainer *)&token;
    return NULL;
}
