/* Ranks items without allocating, which qsort does not promise. */
#ifndef HEFT_OPS_SUPPORT_SORT_H
#define HEFT_OPS_SUPPORT_SORT_H

#include <string.h>

#include "graph/array.h"

/* For a number that is not NaN. Keys are in the numbers' order, with room at both ends. */
static inline uint64_t heft_real_key(double value)
{
    uint64_t bits;
    value += 0.0; /* so that both zeros have one key */
    memcpy(&bits, &value, sizeof bits);
    return bits ^ ((0 - (bits >> 63)) | UINT64_C(1) << 63);
}

typedef union heft_sort_key {
    uint64_t number;
    const char *string;
} heft_sort_key;

/* Makes keys from `count` real numbers or strings, `step` apart. Keys compare as the elements do,
 * with NaN the greatest; those of numbers may be `reversed`. */
void heft_read_sort_keys(const heft_array *array, int64_t offset, int64_t step, int64_t count,
                         bool reversed, heft_sort_key *keys);

/* Items of `width` keys each, which compare as words do in a dictionary. */
typedef struct heft_sort_items {
    heft_sort_key *keys;
    int64_t count;
    int64_t width;
    bool strings;
} heft_sort_items;

/* Negative, zero or positive. */
int heft_compare_items(const heft_sort_items *items, int64_t a, int64_t b);

/* Lists the `wanted` least items in rising order. Equal ones keep their order. */
void heft_sort_least(const heft_sort_items *items, int64_t wanted, int64_t *order);

/* For the faster sort below, which takes only one number as an item's key. */
typedef struct heft_sort_entry {
    uint64_t key;
    int64_t index;
} heft_sort_entry;

/* Moves the `wanted` least entries to the front, in rising order; the others may be lost. Equal
 * ones keep their order. `spare` has room for as many. The time is linear in the count. */
void heft_sort_entries(heft_sort_entry *entries, heft_sort_entry *spare, int64_t count,
                       int64_t wanted);

#endif
