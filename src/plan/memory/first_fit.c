/* First fit, lowest address first, which also hands out the memory most likely to be in cache.
 * The busy blocks form a list in order of address. */
#include "plan/memory/first_fit.h"

#include <assert.h>

#include "base/memory/alloc.h"
#include "base/numbers/arith.h"

enum {
    NONE = -1
};

/* With more blocks than this busy at once, their memory is given up, to keep planning linear. */
enum {
    LONGEST_SEARCH = 1024
};

static size_t end_of(const heft_extent *extent)
{
    return extent->offset + (size_t)heft_round_up((int64_t)extent->bytes, HEFT_ALIGNMENT);
}

/* Links block `index` into the first gap that holds it. Returns how many blocks it passed. */
static int place(heft_extent *extents, int index, int *link, size_t floor)
{
    heft_extent *added = &extents[index];
    added->offset = floor;
    int passed = 0;
    while (*link != NONE) {
        heft_extent *busy = &extents[*link];
        if (busy->last < added->first) {
            *link = busy->above;
        } else if (end_of(added) > busy->offset) {
            added->offset = end_of(busy);
            link = &busy->above;
            passed++;
        } else {
            break;
        }
    }
    added->above = *link;
    *link = index;
    return passed;
}

size_t heft_plan_memory(heft_extent *extents, int count)
{
    int lowest = NONE;
    size_t floor = 0;
    size_t total = 0;
    for (int i = 0; i < count; i++) {
        assert(i == 0 || extents[i - 1].first <= extents[i].first);
        int passed = place(extents, i, &lowest, floor);
        if (end_of(&extents[i]) > total)
            total = end_of(&extents[i]);
        if (passed > LONGEST_SEARCH) {
            lowest = NONE;
            floor = total;
        }
    }
    return total;
}
