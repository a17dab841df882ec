#include "devices/opencl/ranges.h"

#include <string.h>

#include "base/memory/alloc.h"

/* How many ranges start at the address or before it. */
static size_t count_up_to(const heft_cl_ranges *ranges, const void *address)
{
    size_t low = 0;
    size_t high = ranges->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if ((uintptr_t)ranges->items[middle].start <= (uintptr_t)address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool make_room(heft_cl_ranges *ranges)
{
    if (ranges->count < ranges->capacity)
        return true;
    size_t capacity = 2 * ranges->capacity + 16;
    heft_cl_range *items = heft_realloc(ranges->items, capacity, sizeof *items);
    if (!items)
        return false;
    ranges->items = items;
    ranges->capacity = capacity;
    return true;
}

bool heft_cl_ranges_add(heft_cl_ranges *ranges, heft_cl_range range)
{
    pthread_mutex_lock(&ranges->lock);
    bool has_room = make_room(ranges);
    if (has_room) {
        size_t before = count_up_to(ranges, range.start);
        heft_cl_range *place = ranges->items + before;
        memmove(place + 1, place, (ranges->count - before) * sizeof *place);
        *place = range;
        ranges->count++;
    }
    pthread_mutex_unlock(&ranges->lock);
    return has_room;
}

heft_cl_range heft_cl_ranges_find(heft_cl_ranges *ranges, const void *address)
{
    heft_cl_range found = {0};
    pthread_mutex_lock(&ranges->lock);
    size_t count = count_up_to(ranges, address);
    if (count > 0)
        found = ranges->items[count - 1];
    pthread_mutex_unlock(&ranges->lock);
    return (uintptr_t)address - (uintptr_t)found.start <= found.size ? found : (heft_cl_range){0};
}

heft_cl_range heft_cl_ranges_remove(heft_cl_ranges *ranges, const void *start)
{
    heft_cl_range removed = {0};
    pthread_mutex_lock(&ranges->lock);
    size_t count = count_up_to(ranges, start);
    if (count > 0 && ranges->items[count - 1].start == start) {
        heft_cl_range *place = ranges->items + count - 1;
        removed = *place;
        memmove(place, place + 1, (ranges->count - count) * sizeof *place);
        ranges->count--;
    }
    pthread_mutex_unlock(&ranges->lock);
    return removed;
}
