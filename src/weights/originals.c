#include "weights/originals.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory/alloc.h"
#include "base/memory/poison.h"
#include "base/numbers/arith.h"
#include "graph/layout.h"

heft_byte_range heft_bytes_of(const heft_array *array)
{
    size_t before;
    size_t span = heft_array_span(array, &before);
    return (heft_byte_range){span > 0 ? (char *)array->data - before : NULL, span};
}

static uintptr_t start_of(heft_byte_range range)
{
    return (uintptr_t)range.start;
}

static uintptr_t end_of(heft_byte_range range)
{
    return (uintptr_t)range.start + range.size;
}

bool heft_ranges_overlap(heft_byte_range a, heft_byte_range b)
{
    return start_of(a) < end_of(b) && start_of(b) < end_of(a);
}

bool heft_originals_add(heft_originals *originals, heft_byte_range range, bool needed)
{
    if (range.size == 0)
        return true;
    if (originals->count == originals->capacity) {
        size_t capacity = originals->capacity ? 2 * originals->capacity : 64;
        heft_original *items = heft_realloc(originals->items, capacity, sizeof *items);
        if (!items)
            return false;
        originals->items = items;
        originals->capacity = capacity;
    }
    originals->items[originals->count++] = (heft_original){range, needed};
    return true;
}

static int compare_starts(const void *first, const void *second)
{
    uintptr_t a = start_of(((const heft_original *)first)->range);
    uintptr_t b = start_of(((const heft_original *)second)->range);
    return (a > b) - (a < b);
}

void heft_originals_merge(heft_originals *originals)
{
    if (originals->count == 0)
        return;
    qsort(originals->items, originals->count, sizeof *originals->items, compare_starts);
    heft_original *last = originals->items;
    for (size_t i = 1; i < originals->count; i++) {
        heft_original next = originals->items[i];
        if (!heft_ranges_overlap(last->range, next.range)) {
            *++last = next;
            continue;
        }
        assert(!last->dropped && !next.dropped);
        last->needed |= next.needed;
        if (end_of(next.range) > end_of(last->range))
            last->range.size = end_of(next.range) - start_of(last->range);
    }
    originals->count = (size_t)(last - originals->items) + 1;
}

static int compare_to_address(const void *address, const void *original)
{
    heft_byte_range range = ((const heft_original *)original)->range;
    return ((uintptr_t)address >= end_of(range)) - ((uintptr_t)address < start_of(range));
}

heft_original *heft_originals_find(const heft_originals *originals, heft_byte_range range)
{
    if (originals->count == 0 || !range.start)
        return NULL;
    return bsearch(range.start, originals->items, originals->count, sizeof *originals->items,
                   compare_to_address);
}

void heft_originals_release(heft_originals *originals)
{
    heft_free(originals->items);
    *originals = (heft_originals){0};
}

bool heft_fills_its_range(const heft_array *array)
{
    int order[HEFT_MAX_RANK];
    heft_axis_order(array, order);
    heft_array in_memory_order = heft_permuted(array, order);
    return heft_is_dense(&in_memory_order);
}

/* A huge page that is only partly unmapped stays allocated in full. Freeing one of its pages with
 * MADV_FREE splits it, so that is done at both ends first. */
static void free_pages(char *start, size_t size, size_t page)
{
    madvise(start, page, MADV_FREE);
    madvise(start + size - page, page, MADV_FREE);
    madvise(start, size, MADV_DONTNEED);
}

void heft_discard_pages(heft_byte_range range)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t before = start_of(range) % page;
    size_t skipped = (page - before) % page;
    if (range.size >= skipped + page) {
        free_pages(range.start + skipped, (range.size - skipped) / page * page, page);
        /* Otherwise the kernel would fill the gap again in time, to make a huge page. */
        madvise(range.start - before, before + range.size, MADV_NOHUGEPAGE);
    }
    ASAN_POISON_MEMORY_REGION(range.start, range.size);
}

void heft_reuse_pages(heft_byte_range range)
{
    (void)range;
    ASAN_UNPOISON_MEMORY_REGION(range.start, range.size);
}
