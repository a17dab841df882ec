#include "base/memory.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/allowance.h"
#include "base/poison.h"

/* No machine has this much. Refusing it here also keeps callers' rounding from overflowing. */
static const size_t largest_allocation = (size_t)1 << 40;

static bool too_large(size_t count, size_t size)
{
    return size != 0 && count > largest_allocation / size;
}

void *heft_alloc(size_t count, size_t size)
{
    if (too_large(count, size))
        return NULL;
    size_t bytes = count * size;
    return calloc(1, bytes ? bytes : 1);
}

void *heft_realloc(void *memory, size_t count, size_t size)
{
    if (too_large(count, size))
        return NULL;
    size_t bytes = count * size;
    return realloc(memory, bytes ? bytes : 1);
}

void *heft_alloc_data(size_t bytes)
{
    if (too_large(bytes, 1))
        return NULL;
    bool huge = bytes >= HEFT_HUGE_PAGE;
    void *memory;
    if (posix_memalign(&memory, huge ? HEFT_HUGE_PAGE : HEFT_ALIGNMENT, bytes ? bytes : 1) != 0)
        return NULL;
    if (huge)
        madvise(memory, bytes - bytes % HEFT_HUGE_PAGE, MADV_HUGEPAGE); /* only a hint */
    return memory;
}

char *heft_strdup(const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = heft_alloc(size, 1);
    return copy ? memcpy(copy, text, size) : NULL;
}

void heft_free(void *memory)
{
    free(memory);
}

/* A buffer's charge lies just past its capacity. */
static heft_buffer new_buffer(size_t capacity)
{
    heft_charge charge;
    if (!heft_charge_take(&charge, capacity))
        return (heft_buffer){NULL};
    char *data = too_large(capacity, 1) ? NULL : heft_alloc_data(capacity + sizeof charge);
    if (!data) {
        heft_charge_release(charge);
        return (heft_buffer){NULL};
    }
    memcpy(data + capacity, &charge, sizeof charge);
    ASAN_POISON_MEMORY_REGION(data + capacity, sizeof charge);
    return (heft_buffer){data, capacity};
}

bool heft_buffer_extend(heft_buffer *buffer, size_t bytes, size_t kept)
{
    if (buffer->data && bytes <= buffer->capacity)
        return true;
    /* Growth by half keeps a slowly growing tensor from moving at every run. */
    size_t grown = buffer->capacity + buffer->capacity / 2;
    heft_buffer larger = grown > bytes ? new_buffer(grown) : (heft_buffer){NULL};
    if (!larger.data)
        larger = new_buffer(bytes);
    if (!larger.data)
        return false;
    if (kept && buffer->data)
        memcpy(larger.data, buffer->data, kept);
    heft_buffer_release(buffer);
    *buffer = larger;
    return true;
}

bool heft_buffer_reserve(heft_buffer *buffer, size_t bytes)
{
    return heft_buffer_extend(buffer, bytes, 0);
}

bool heft_buffer_contains(const heft_buffer *buffer, const void *address)
{
    return (uintptr_t)address - (uintptr_t)buffer->data < buffer->capacity;
}

void heft_buffer_release(heft_buffer *buffer)
{
    if (buffer->data) {
        heft_charge charge;
        const char *end = (const char *)buffer->data + buffer->capacity;
        ASAN_UNPOISON_MEMORY_REGION(end, sizeof charge);
        memcpy(&charge, end, sizeof charge);
        heft_charge_release(charge);
    }
    heft_free(buffer->data);
    *buffer = (heft_buffer){0};
}
