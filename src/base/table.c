#include "base/table.h"

#include <assert.h>
#include <string.h>
#define XXH_INLINE_ALL /* keys are short, and a call would take as long as their hash */
#include <xxhash.h>

#include "base/memory/alloc.h"

typedef struct heft_table_entry {
    const void *key; /* NULL if the entry is empty */
    size_t key_size;
    void *value;
} entry;

static size_t wrap(const heft_table *table, size_t index)
{
    return index & (table->capacity - 1);
}

static inline entry *probe(const heft_table *table, size_t hash, const void *key, size_t key_size)
{
    for (size_t i = hash;; i++) {
        entry *at = &table->entries[wrap(table, i)];
        if (!at->key || (at->key_size == key_size && memcmp(at->key, key, key_size) == 0))
            return at;
    }
}

/* The key's entry, or the empty one where it belongs. Many keys are one number or address. */
static inline entry *locate(const heft_table *table, const void *key, size_t key_size)
{
    if (key_size == sizeof(uint64_t))
        return probe(table, XXH3_64bits(key, sizeof(uint64_t)), key, sizeof(uint64_t));
    return probe(table, XXH3_64bits(key, key_size), key, key_size);
}

static bool grow(heft_table *table)
{
    heft_table grown = *table;
    grown.capacity = table->capacity ? 2 * table->capacity : 16;
    grown.entries = table->arena ? heft_arena_alloc(table->arena, grown.capacity, sizeof(entry))
                                 : heft_alloc(grown.capacity, sizeof(entry));
    if (!grown.entries)
        return false;
    for (size_t i = 0; i < table->capacity; i++) {
        const entry *old = &table->entries[i];
        if (old->key)
            *locate(&grown, old->key, old->key_size) = *old;
    }
    heft_table_release(table);
    *table = grown;
    return true;
}

static bool has_room(const heft_table *table)
{
    return 2 * (table->count + 1) <= table->capacity;
}

bool heft_table_make_room(heft_table *table)
{
    return has_room(table) || grow(table);
}

void *heft_table_get(const heft_table *table, const void *key, size_t key_size)
{
    return table->capacity ? locate(table, key, key_size)->value : NULL;
}

bool heft_table_put(heft_table *table, const void *key, size_t key_size, void *value)
{
    assert(key);
    bool must_grow = !has_room(table) && !(table->count && locate(table, key, key_size)->key);
    if (must_grow && !grow(table))
        return false;
    entry *at = locate(table, key, key_size);
    table->count += at->key == NULL;
    *at = (entry){key, key_size, value};
    return true;
}

void *heft_table_get_name(const heft_table *table, const char *name)
{
    return heft_table_get(table, name, strlen(name));
}

bool heft_table_put_name(heft_table *table, const char *name, void *value)
{
    return heft_table_put(table, name, strlen(name), value);
}

void heft_table_remove(heft_table *table, const void *key, size_t key_size)
{
    entry *found = table->count ? locate(table, key, key_size) : NULL;
    if (!found || !found->key)
        return;
    *found = (entry){0};
    table->count--;

    /* A search stops at an empty entry, so those that follow the gap are placed again. */
    size_t gap = (size_t)(found - table->entries);
    for (size_t i = wrap(table, gap + 1); table->entries[i].key; i = wrap(table, i + 1)) {
        entry moved = table->entries[i];
        table->entries[i] = (entry){0};
        *locate(table, moved.key, moved.key_size) = moved;
    }
}

void heft_table_release(heft_table *table)
{
    if (!table->arena)
        heft_free(table->entries);
    *table = (heft_table){table->arena};
}
