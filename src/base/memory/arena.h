/* Many allocations with one lifetime, such as a graph's or a plan's. An arena hands out memory from
 * a list of chunks, and frees it all at once. A reset keeps the chunks, so repeated work stops
 * allocating. A zeroed arena is ready for use. */
#ifndef HEFT_BASE_MEMORY_ARENA_H
#define HEFT_BASE_MEMORY_ARENA_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

typedef struct heft_arena {
    struct heft_chunk *first;
    struct heft_chunk *current;
    const struct heft_pool_client *client; /* optional: large chunks are then the pool's pages */
    bool failed; /* set by any failed allocation, so that a run of them needs one check */
    struct heft_cleanup *cleanups;
} heft_arena;

/* Zeroed memory for `count` objects. */
void *heft_arena_alloc(heft_arena *arena, size_t count, size_t size);

/* Uninitialised memory, aligned for tensor data. */
void *heft_arena_data(heft_arena *arena, size_t bytes);

void *heft_arena_copy(heft_arena *arena, const void *source, size_t count, size_t size);

/* A terminated copy of `length` bytes. */
char *heft_arena_string(heft_arena *arena, const char *text, size_t length);
char *heft_arena_printf(heft_arena *arena, const char *format, ...) HEFT_PRINTF(2, 3);

/* Returns an array with room for one more object: `items`, or a larger copy of it. The array
 * must have room for the next power of two, as it has if this function grew it from NULL. */
void *heft_arena_grow(heft_arena *arena, void *items, size_t count, size_t size);

/* Has the function called when the arena's memory is next freed, for something that it refers to
 * and does not hold. If memory runs out, it is called at once and the result is false. */
bool heft_arena_defer(heft_arena *arena, void (*function)(void *), void *argument);

bool heft_arena_contains(const heft_arena *arena, const void *address);

/* Frees everything but keeps the memory: repeating the same allocations then costs nothing. */
void heft_arena_reset(heft_arena *arena);

/* Frees everything, and gives back the pool's pages. */
void heft_arena_trim(heft_arena *arena);

/* It may be used again. */
void heft_arena_release(heft_arena *arena);

#endif
