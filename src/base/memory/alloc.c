#include "base/memory/alloc.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/memory/budget.h"
#include "base/memory/detach.h"
#include "base/memory/page_pool.h"
#include "base/memory/poison.h"

static bool too_large(size_t count, size_t size)
{
    return size != 0 && count > HEFT_LARGEST_ALLOCATION / size;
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
static void *alloc_charged(size_t capacity)
{
    heft_charge charge;
    if (!heft_charge_take(&charge, capacity))
        return NULL;
    char *data = too_large(capacity, 1) ? NULL : heft_alloc_data(capacity + sizeof charge);
    if (!data) {
        heft_charge_release(charge);
        return NULL;
    }
    memcpy(data + capacity, &charge, sizeof charge);
    ASAN_POISON_MEMORY_REGION(data + capacity, sizeof charge);
    return data;
}

static void release_charge(char *data, size_t capacity)
{
    heft_charge charge;
    ASAN_UNPOISON_MEMORY_REGION(data + capacity, sizeof charge);
    memcpy(&charge, data + capacity, sizeof charge);
    heft_charge_release(charge);
}

static bool uses_pool(const heft_buffer *buffer, size_t bytes)
{
    return buffer->client && bytes >= HEFT_POOLED_BYTES;
}

/* The buffer must be empty. */
static bool allocate(heft_buffer *buffer, size_t bytes)
{
    if (!uses_pool(buffer, bytes)) {
        buffer->data = alloc_charged(bytes);
        buffer->capacity = buffer->data ? bytes : 0;
        return buffer->data != NULL;
    }
    buffer->pages = heft_pages_take(buffer->client, bytes);
    if (!buffer->pages)
        return false;
    buffer->data = buffer->pages->data;
    buffer->capacity = buffer->pages->size;
    return true;
}

static size_t larger_of(size_t a, size_t b)
{
    return a > b ? a : b;
}

static bool grow(heft_buffer *buffer, size_t bytes, size_t kept)
{
    /* The pool adds room to grow by itself, and can then replace the old pages. */
    if (uses_pool(buffer, bytes) && kept == 0) {
        heft_buffer_release(buffer);
        return allocate(buffer, bytes);
    }
    /* Growth by half keeps a slowly growing tensor from moving at every run. One that grows within
     * a run is likely to become as large as it did the last time. */
    size_t roomy = buffer->capacity + buffer->capacity / 2;
    if (uses_pool(buffer, bytes))
        roomy = larger_of(roomy, buffer->needed_before);
    heft_buffer larger = {.client = buffer->client, .needed_before = buffer->needed_before};
    if (!(roomy > bytes && allocate(&larger, roomy)) && !allocate(&larger, bytes))
        return false;
    if (kept && buffer->data)
        memcpy(larger.data, buffer->data, kept);
    heft_buffer_release(buffer);
    *buffer = larger;
    return true;
}

bool heft_buffer_extend(heft_buffer *buffer, size_t bytes, size_t kept)
{
    if ((!buffer->data || bytes > buffer->capacity) && !grow(buffer, bytes, kept))
        return false;
    buffer->needed = larger_of(buffer->needed, bytes);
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

void heft_buffer_trim(heft_buffer *buffer, size_t bytes)
{
    if (!buffer->pages)
        return;
    if (buffer->capacity > HEFT_MOST_OVERSIZE * bytes) {
        heft_buffer_release(buffer);
        /* Writing to it now saves the next run the page faults. */
        if (bytes > 0 && allocate(buffer, bytes))
            memset(buffer->data, 0, bytes);
    } else {
        buffer->pages->needed = buffer->needed;
    }
    buffer->needed = 0;
}

/* Gives up the buffer's memory, which is still charged if it is the pool's. */
static heft_detached empty_out(heft_buffer *buffer)
{
    heft_detached memory = {buffer->data, buffer->pages};
    heft_buffer emptied = {.client = buffer->client, .needed_before = buffer->needed_before};
    if (buffer->pages) {
        emptied.needed_before = buffer->needed > 0 ? buffer->needed : buffer->pages->needed;
        buffer->pages->needed = emptied.needed_before;
    } else if (buffer->data) {
        release_charge(buffer->data, buffer->capacity);
    }
    *buffer = emptied;
    return memory;
}

void heft_buffer_release(heft_buffer *buffer)
{
    heft_detached memory = empty_out(buffer);
    if (memory.pages)
        heft_pages_give_back(memory.pages);
    else if (memory.data)
        heft_free(memory.data);
}

heft_detached heft_buffer_detach(heft_buffer *buffer)
{
    heft_detached memory = empty_out(buffer);
    if (memory.pages)
        heft_pages_lend(memory.pages);
    return memory;
}

void heft_detached_release(heft_detached memory)
{
    if (memory.pages)
        heft_pages_end_loan(memory.pages);
    else
        heft_free(memory.data);
}
