#include "base/intervals.h"

static void sift_down(heft_interval *heap, int count, int at, heft_interval sinking)
{
    for (int below = 2 * at + 1; below < count; below = 2 * at + 1) {
        if (below + 1 < count && heap[below + 1].start > heap[below].start)
            below++;
        if (heap[below].start <= sinking.start)
            break;
        heap[at] = heap[below];
        at = below;
    }
    heap[at] = sinking;
}

/* A heapsort, because qsort may allocate. */
static void sort_by_start(heft_interval *items, int count)
{
    for (int at = count / 2 - 1; at >= 0; at--)
        sift_down(items, count, at, items[at]);
    for (int last = count - 1; last > 0; last--) {
        heft_interval displaced = items[last];
        items[last] = items[0];
        sift_down(items, last, 0, displaced);
    }
}

/* Each end becomes the farthest so far, so that one interval answers for all before it. */
void heft_intervals_seal(heft_intervals *set)
{
    sort_by_start(set->items, set->count);
    for (int i = 1; i < set->count; i++)
        if (set->items[i].end < set->items[i - 1].end)
            set->items[i].end = set->items[i - 1].end;
}

int heft_intervals_count_met(const heft_intervals *set, uint64_t start, uint64_t length)
{
    int low = 0;
    int high = set->count;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (set->items[middle].start < start + length)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0 || set->items[low - 1].end <= start)
        return 0;
    return low > 1 && set->items[low - 2].end > start ? 2 : 1;
}
