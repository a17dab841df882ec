/* Tells whether an interval meets any of a set, in logarithmic time and with no allocation. */
#ifndef HEFT_BASE_INTERVALS_H
#define HEFT_BASE_INTERVALS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct heft_interval {
    uint64_t start;
    uint64_t end;
} heft_interval;

/* The caller provides the room. */
typedef struct heft_intervals {
    heft_interval *items;
    int count;
} heft_intervals;

static inline void heft_intervals_add(heft_intervals *set, uint64_t start, uint64_t length)
{
    set->items[set->count++] = (heft_interval){start, start + length};
}

/* Once all are added, and before any question. */
void heft_intervals_seal(heft_intervals *set);

/* 0 if the interval meets none, 1 if it is sure to meet only one, and otherwise 2. */
int heft_intervals_count_met(const heft_intervals *set, uint64_t start, uint64_t length);

static inline bool heft_intervals_meet(const heft_intervals *set, uint64_t start, uint64_t length)
{
    return heft_intervals_count_met(set, start, length) > 0;
}

#endif
