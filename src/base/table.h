/* A hash table from byte strings to pointers, kept in an arena. */
#ifndef HEFT_BASE_TABLE_H
#define HEFT_BASE_TABLE_H

#include "base/memory/arena.h"

/* Set `arena` and zero the rest. */
typedef struct heft_table {
    heft_arena *arena;
    struct heft_table_entry *entries;
    size_t capacity;
    size_t count;
} heft_table;

/* NULL if the key is absent. */
void *heft_table_get(const heft_table *table, const void *key, size_t key_size);

/* Adds or replaces. The key is borrowed. False if out of memory. */
bool heft_table_put(heft_table *table, const void *key, size_t key_size, void *value);

/* The same, for terminated strings. */
void *heft_table_get_name(const heft_table *table, const char *name);
bool heft_table_put_name(heft_table *table, const char *name, void *value);

#endif
