/* Sorts entries by the most significant digit first. A digit is taken from the range that the keys
 * at hand span, so their width and their scale cost nothing. */
#include <string.h>

#include "base/numbers/arith.h"
#include "ops/support/sort.h"

enum {
    FEW_ENTRIES = 16, /* which are not dealt into buckets */
    MOST_DIGIT_BITS = 10
};

/* Counts the entries before each one, which takes no branch that depends on the keys. */
static void sort_few(heft_sort_entry *entries, int64_t count)
{
    heft_sort_entry given[FEW_ENTRIES];
    for (int64_t i = 0; i < count; i++)
        given[i] = entries[i];
    for (int64_t i = 0; i < count; i++) {
        int64_t place = 0;
        for (int64_t j = 0; j < i; j++)
            place += given[j].key <= given[i].key;
        for (int64_t j = i + 1; j < count; j++)
            place += given[j].key < given[i].key;
        entries[place] = given[i];
    }
}

/* For entries that are each near their place. */
static void insert_in_order(heft_sort_entry *to, const heft_sort_entry *from, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        heft_sort_entry next = from[i];
        int64_t place = i;
        for (; place > 0 && to[place - 1].key > next.key; place--)
            to[place] = to[place - 1];
        to[place] = next;
    }
}

static int bit_length(uint64_t number)
{
    return 64 - __builtin_clzll(number);
}

void heft_sort_entries(heft_sort_entry *entries, heft_sort_entry *spare, int64_t count,
                       int64_t wanted)
{
    if (count <= FEW_ENTRIES) {
        sort_few(entries, count);
        return;
    }
    uint64_t least = UINT64_MAX;
    uint64_t greatest = 0;
    for (int64_t i = 0; i < count; i++) {
        least = entries[i].key < least ? entries[i].key : least;
        greatest = entries[i].key > greatest ? entries[i].key : greatest;
    }
    if (least == greatest)
        return;

    int64_t digit_bits = heft_min(bit_length((uint64_t)count) + 1, MOST_DIGIT_BITS);
    int64_t shift = heft_max(bit_length(greatest - least) - digit_bits, 0);
    int64_t buckets = (int64_t)((greatest - least) >> shift) + 1;
    int64_t ends[1 << MOST_DIGIT_BITS];
    memset(ends, 0, (size_t)buckets * sizeof *ends);
    for (int64_t i = 0; i < count; i++)
        ends[(entries[i].key - least) >> shift]++;
    for (int64_t bucket = 0, start = 0; bucket < buckets; bucket++) {
        int64_t size = ends[bucket];
        ends[bucket] = start;
        start += size;
    }
    for (int64_t i = 0; i < count; i++)
        spare[ends[(entries[i].key - least) >> shift]++] = entries[i];

    /* The small buckets are all left to one pass. */
    int64_t start = 0;
    for (const int64_t *end = ends; start < wanted; start = *end++) {
        int64_t size = *end - start;
        if (size > FEW_ENTRIES && *end > wanted) {
            heft_sort_entries(spare + start, entries + start, size, wanted - start);
            start = wanted;
            break;
        }
        if (size > FEW_ENTRIES)
            heft_sort_entries(spare + start, entries + start, size, size);
    }
    insert_in_order(entries, spare, start);
}
