/* heft's one hash table, from byte strings to pointers. It borrows its keys and its values.
 *
 * It probes linearly, and is at most half full. A table that lives as long as an arena takes its
 * memory from that, and needs no release. Any other uses the heap. */
#ifndef HEFT_BASE_TABLE_H
#define HEFT_BASE_TABLE_H

#include "base/memory/arena.h"

/* Empty when zeroed, apart from `arena`. */
typedef struct heft_table {
    heft_arena *arena; /* NULL for the heap */
    struct heft_table_entry *entries;
    size_t capacity; /* 0, or a power of two */
    size_t count;
} heft_table;

/* NULL if the key is absent. */
void *heft_table_get(const heft_table *table, const void *key, size_t key_size);

/* Adds the key, or replaces it and its value. False if out of memory, which only adding can be. */
bool heft_table_put(heft_table *table, const void *key, size_t key_size, void *value);

/* The same, for terminated strings. */
void *heft_table_get_name(const heft_table *table, const char *name);
bool heft_table_put_name(heft_table *table, const char *name, void *value);

/* After this has returned true, adding one key cannot fail. */
bool heft_table_make_room(heft_table *table);

/* Accepts a key that is absent. */
void heft_table_remove(heft_table *table, const void *key, size_t key_size);

/* Empties the table. It may be used again. */
void heft_table_release(heft_table *table);

#endif
