#include "base/memory/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "base/memory/alloc.h"
#include "base/memory/budget.h"
#include "base/memory/page_pool.h"
#include "base/memory/poison.h"
#include "base/numbers/arith.h"

enum {
    SMALLEST_CHUNK = 4 << 10,
    LARGEST_SHARED_CHUNK = 1 << 20
};

typedef struct heft_chunk {
    struct heft_chunk *next;
    size_t capacity;
    size_t used;
    heft_charge charge;
    heft_pages *pages; /* that it lies in; or NULL */
    alignas(HEFT_ALIGNMENT) char data[];
} heft_chunk;

static heft_chunk *new_pooled_chunk(const heft_pool_client *client, size_t capacity)
{
    heft_pages *pages = heft_pages_take(client, sizeof(heft_chunk) + capacity);
    if (!pages)
        return NULL;
    heft_chunk *chunk = pages->data;
    *chunk = (heft_chunk){.capacity = pages->size - sizeof *chunk, .pages = pages};
    return chunk;
}

static heft_chunk *new_plain_chunk(size_t capacity)
{
    heft_charge charge;
    if (!heft_charge_take(&charge, capacity))
        return NULL;
    heft_chunk *chunk = heft_alloc_data(sizeof *chunk + capacity);
    if (!chunk) {
        heft_charge_release(charge);
        return NULL;
    }
    *chunk = (heft_chunk){.capacity = capacity, .charge = charge};
    return chunk;
}

static heft_chunk *new_chunk(const heft_arena *arena, size_t capacity)
{
    heft_chunk *chunk = arena->client && capacity >= HEFT_POOLED_BYTES
                            ? new_pooled_chunk(arena->client, capacity)
                            : new_plain_chunk(capacity);
    if (chunk)
        ASAN_POISON_MEMORY_REGION(chunk->data, chunk->capacity);
    return chunk;
}

static void free_chunk(heft_chunk *chunk)
{
    if (chunk && chunk->pages) {
        heft_pages_give_back(chunk->pages);
    } else if (chunk) {
        heft_charge_release(chunk->charge);
        heft_free(chunk);
    }
}

/* Moves on to the next empty chunk of at least `bytes`. If none is large enough, one is replaced,
 * so that slow growth does not pile up small chunks. Chunks keep their order and never shrink, so
 * any use that has fitted once fits again. */
static heft_chunk *advance(heft_arena *arena, size_t bytes)
{
    heft_chunk **link = arena->current ? &arena->current->next : &arena->first;
    for (heft_chunk *kept = *link; kept; kept = kept->next)
        if (kept->capacity >= bytes)
            return arena->current = kept;

    int64_t doubled = arena->current ? 2 * (int64_t)arena->current->capacity : 0;
    size_t usual = (size_t)heft_clamp(doubled, SMALLEST_CHUNK, LARGEST_SHARED_CHUNK);
    heft_chunk *chunk = new_chunk(arena, bytes > usual ? bytes : usual);
    if (!chunk)
        return NULL;
    chunk->next = *link ? (*link)->next : NULL;
    free_chunk(*link);
    return arena->current = *link = chunk;
}

static inline void *take(heft_arena *arena, size_t count, size_t size, size_t alignment)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 4) {
        arena->failed = true;
        return NULL;
    }
    heft_chunk *chunk = arena->current;
    size_t start = chunk ? (chunk->used + alignment - 1) & ~(alignment - 1) : 0;
    if (!chunk || start + bytes + HEFT_RED_ZONE > chunk->capacity) {
        chunk = advance(arena, bytes + HEFT_RED_ZONE);
        start = 0;
    }
    if (!chunk) {
        arena->failed = true;
        return NULL;
    }
    chunk->used = start + bytes + HEFT_RED_ZONE;
    ASAN_UNPOISON_MEMORY_REGION(chunk->data + start, bytes);
    return chunk->data + start;
}

void *heft_arena_alloc(heft_arena *arena, size_t count, size_t size)
{
    void *memory = take(arena, count, size, alignof(max_align_t));
    return memory ? memset(memory, 0, count * size) : NULL;
}

void *heft_arena_data(heft_arena *arena, size_t bytes)
{
    return take(arena, bytes, 1, HEFT_ALIGNMENT);
}

void *heft_arena_copy(heft_arena *arena, const void *source, size_t count, size_t size)
{
    void *memory = take(arena, count, size, alignof(max_align_t));
    return memory && count ? memcpy(memory, source, count * size) : memory;
}

char *heft_arena_string(heft_arena *arena, const char *text, size_t length)
{
    char *copy = take(arena, length + 1, 1, 1);
    if (!copy)
        return NULL;
    if (length)
        memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

char *heft_arena_printf(heft_arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);

    size_t size = length < 0 ? SIZE_MAX : (size_t)length + 1; /* too long for an int */
    char *text = take(arena, size, 1, 1);
    if (!text)
        return NULL;
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

void *heft_arena_grow(heft_arena *arena, void *items, size_t count, size_t size)
{
    /* Capacity is the count rounded up to a power of two, so it need not be stored. */
    if (count & (count - 1))
        return items;
    void *grown = heft_arena_alloc(arena, count ? 2 * count : 1, size);
    return grown && count ? memcpy(grown, items, count * size) : grown;
}

typedef struct heft_cleanup {
    struct heft_cleanup *next;
    void (*function)(void *);
    void *argument;
} heft_cleanup;

bool heft_arena_defer(heft_arena *arena, void (*function)(void *), void *argument)
{
    const heft_cleanup cleanup = {arena->cleanups, function, argument};
    heft_cleanup *kept = heft_arena_copy(arena, &cleanup, 1, sizeof cleanup);
    if (kept)
        arena->cleanups = kept;
    else
        function(argument);
    return kept != NULL;
}

static void clean_up(heft_arena *arena)
{
    for (; arena->cleanups; arena->cleanups = arena->cleanups->next)
        arena->cleanups->function(arena->cleanups->argument);
}

bool heft_arena_contains(const heft_arena *arena, const void *address)
{
    for (const heft_chunk *chunk = arena->first; chunk; chunk = chunk->next)
        if ((uintptr_t)address - (uintptr_t)chunk->data < chunk->capacity)
            return true;
    return false;
}

void heft_arena_reset(heft_arena *arena)
{
    clean_up(arena);
    for (heft_chunk *chunk = arena->first; arena->current; chunk = chunk->next) {
        ASAN_POISON_MEMORY_REGION(chunk->data, chunk->capacity);
        chunk->used = 0;
        if (chunk == arena->current)
            arena->current = NULL;
    }
    arena->failed = false;
}

void heft_arena_trim(heft_arena *arena)
{
    heft_arena_reset(arena);
    for (heft_chunk **link = &arena->first; *link;) {
        heft_chunk *chunk = *link;
        if (chunk->pages) {
            *link = chunk->next;
            free_chunk(chunk);
        } else {
            link = &chunk->next;
        }
    }
}

void heft_arena_release(heft_arena *arena)
{
    clean_up(arena);
    heft_chunk *chunk = arena->first;
    while (chunk) {
        heft_chunk *next = chunk->next;
        free_chunk(chunk);
        chunk = next;
    }
    *arena = (heft_arena){.client = arena->client};
}
