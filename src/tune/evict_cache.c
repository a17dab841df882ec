#include "tune/evict_cache.h"

#include <string.h>

#if defined(__x86_64__)
#include <cpuid.h>
#include <immintrin.h>
#endif

static size_t weight_bytes(const heft_plan *plan, heft_weights *weights)
{
    size_t bytes = 0;
    for (int i = 0; i < plan->step_count; i++)
        for (int j = 0; j < HEFT_MAX_PACKED && !plan->steps[i].device; j++)
            bytes += heft_packed_bytes(weights, plan->steps[i].prepared.packed[j]);
    return bytes;
}

heft_status heft_evictor_open(heft_evictor *evictor, const heft_plan *plan, heft_weights *weights,
                              heft_error *error)
{
    const heft_cpu *cpu = heft_cpu_info();
    size_t own_caches = cpu->l2_bytes * (size_t)plan->share.threads;
    size_t bytes = weight_bytes(plan, weights);
    *evictor = (heft_evictor){HEFT_IN_MEMORY, plan->share, weights};
    /* Activations, and other programs, take their half. */
    if (bytes <= own_caches / 2) {
        evictor->cache_level = HEFT_IN_CORE_CACHE;
    } else if (bytes <= cpu->l3_bytes / 2) {
        evictor->cache_level = HEFT_IN_SHARED_CACHE;
        if (!heft_buffer_reserve(&evictor->filler, 2 * own_caches))
            return heft_out_of_memory(error);
        memset(evictor->filler.data, 1, evictor->filler.capacity);
    }
    return HEFT_OK;
}

void heft_evictor_close(heft_evictor *evictor)
{
    heft_buffer_release(&evictor->filler);
}

typedef struct region {
    const char *start;
    size_t lines;
    size_t parts;
} region;

static void touch_part(void *argument, int64_t index, int worker)
{
    (void)worker;
    const region *whole = argument;
    size_t end = whole->lines * (size_t)(index + 1) / whole->parts;
    for (size_t line = whole->lines * (size_t)index / whole->parts; line < end; line++)
        (void)*(const volatile char *)(whole->start + line * HEFT_ALIGNMENT);
}

/* Each thread reads the part that it is likely to have written in the model. */
static void touch(heft_share share, const void *start, size_t bytes)
{
    region whole = {start, bytes / HEFT_ALIGNMENT, (size_t)share.threads};
    heft_parallel_for(share, share.threads, touch_part, &whole);
}

#if defined(__x86_64__)

__attribute__((target("clflushopt"))) static void flush_quickly(const char *start, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += HEFT_ALIGNMENT)
        _mm_clflushopt((void *)(start + at));
}

static bool has_clflushopt(void)
{
    unsigned eax;
    unsigned ebx;
    unsigned ecx;
    unsigned edx;
    return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && (ebx & bit_CLFLUSHOPT);
}

static void flush(const char *start, size_t bytes)
{
    if (has_clflushopt())
        flush_quickly(start, bytes);
    else
        for (size_t at = 0; at < bytes; at += HEFT_ALIGNMENT)
            _mm_clflush(start + at);
    _mm_mfence();
}

#elif defined(__aarch64__)

static void flush(const char *start, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += HEFT_ALIGNMENT)
        __asm__ volatile("dc civac, %0" : : "r"(start + at) : "memory");
    __asm__ volatile("dsb ish" : : : "memory");
}

#else

static void flush(const char *start, size_t bytes)
{
    (void)start;
    (void)bytes;
}

#endif

bool heft_evict_weights(const heft_evictor *evictor, const heft_site *site)
{
    const void *const *packed = site->prepared.packed;
    if (evictor->cache_level == HEFT_IN_CORE_CACHE || !packed[0])
        return false;
    if (evictor->cache_level == HEFT_IN_SHARED_CACHE)
        touch(evictor->share, evictor->filler.data, evictor->filler.capacity);
    for (int i = 0; evictor->cache_level == HEFT_IN_MEMORY && i < HEFT_MAX_PACKED; i++)
        if (packed[i])
            flush(packed[i], heft_packed_bytes(evictor->weights, packed[i]));

    /* This also wakes any worker that has gone to sleep meanwhile. */
    for (int i = 0; i < site->call.input_count; i++) {
        const heft_array *input = site->call.inputs[i];
        if (input && !heft_constant_input(site, i) &&
            (heft_is_dense(input) || heft_has_layout(input, HEFT_CHANNELS_LAST)))
            touch(evictor->share, input->data, heft_array_bytes(input));
    }
    return true;
}
