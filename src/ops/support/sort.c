#include "ops/support/sort.h"

#include <math.h>
#include <string.h>

static const uint64_t sign_bit = (uint64_t)1 << 63;

static uint64_t float_key(double value)
{
    return isnan(value) ? UINT64_MAX : heft_real_key(value);
}

void heft_read_sort_keys(const heft_array *array, int64_t offset, int64_t step, int64_t count,
                         bool reversed, heft_sort_key *keys)
{
    heft_type type = array->type;
    const void *data = array->data;
    uint64_t flips = reversed ? UINT64_MAX : 0;
    if (type == HEFT_STRING) {
        for (int64_t i = 0; i < count; i++)
            keys[i].string = ((const char *const *)data)[offset + i * step];
    } else if (type == HEFT_FLOAT32 || heft_type_is(type, HEFT_FLOATS)) {
        for (int64_t i = 0; i < count; i++)
            keys[i].number = float_key(heft_load_real(type, data, offset + i * step)) ^ flips;
    } else {
        flips ^= type == HEFT_UINT64 ? 0 : sign_bit;
        for (int64_t i = 0; i < count; i++)
            keys[i].number = (uint64_t)heft_load_int(type, data, offset + i * step) ^ flips;
    }
}

int heft_compare_items(const heft_sort_items *items, int64_t a, int64_t b)
{
    const heft_sort_key *left = items->keys + a * items->width;
    const heft_sort_key *right = items->keys + b * items->width;
    int order = 0;
    for (int64_t i = 0; i < items->width && order == 0; i++) {
        if (items->strings)
            order = strcmp(left[i].string, right[i].string);
        else
            order = (left[i].number > right[i].number) - (left[i].number < right[i].number);
    }
    return order;
}

static bool has_plain_keys(const heft_sort_items *items)
{
    return items->width == 1 && !items->strings;
}

static inline bool precedes(const heft_sort_items *items, int64_t a, int64_t b)
{
    if (has_plain_keys(items)) {
        uint64_t left = items->keys[a].number;
        uint64_t right = items->keys[b].number;
        return (left < right) | ((left == right) & (a < b));
    }
    int order = heft_compare_items(items, a, b);
    return order < 0 || (order == 0 && a < b);
}

/* Puts an item in a heap, whose root is its greatest, at or below the vacant place `at`. */
static void sift_down(const heft_sort_items *items, int64_t *heap, int64_t size, int64_t at,
                      int64_t item)
{
    for (int64_t child = 2 * at + 1; child < size; child = 2 * at + 1) {
        if (child + 1 < size)
            child += precedes(items, heap[child], heap[child + 1]);
        if (precedes(items, heap[child], item))
            break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = item;
}

/* The first item from `start` on that precedes `rival`, an earlier one; or the count. */
static int64_t find_preceding(const heft_sort_items *items, int64_t start, int64_t rival)
{
    if (has_plain_keys(items)) {
        uint64_t bound = items->keys[rival].number;
        while (start < items->count && items->keys[start].number >= bound)
            start++;
    } else {
        while (start < items->count && !precedes(items, start, rival))
            start++;
    }
    return start;
}

void heft_sort_least(const heft_sort_items *items, int64_t wanted, int64_t *order)
{
    if (wanted == 0)
        return;
    for (int64_t item = wanted - 1; item >= 0; item--)
        sift_down(items, order, wanted, item, item);
    for (int64_t item = find_preceding(items, wanted, order[0]); item < items->count;
         item = find_preceding(items, item + 1, order[0]))
        sift_down(items, order, wanted, 0, item);
    for (int64_t last = wanted - 1; last > 0; last--) {
        int64_t displaced = order[last];
        order[last] = order[0];
        sift_down(items, order, last, 0, displaced);
    }
}
