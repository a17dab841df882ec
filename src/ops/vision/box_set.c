#include "ops/vision/box_set.h"

#include "base/memory/alloc.h"
#include "base/numbers/arith.h"

enum {
    BLOCK_BOXES = 8,
    STRIP_BOXES = 16 /* the aim, in a full set */
};

/* Laid out so that its boxes are compared all at once. Unused ones are zero, and meet nothing. */
typedef struct heft_box_block {
    float low[2][BLOCK_BOXES];
    float high[2][BLOCK_BOXES];
    float area[BLOCK_BOXES];
    struct heft_box_block *next; /* in its strip; only the first may have room */
    int64_t count;
} block;

static int count_strips(int64_t capacity)
{
    return (int)heft_clamp(capacity / STRIP_BOXES, 1, HEFT_MOST_STRIPS);
}

bool heft_box_set_has_strips(int64_t capacity)
{
    return count_strips(capacity) > 1;
}

size_t heft_box_set_bytes(int64_t capacity)
{
    int64_t blocks = capacity / BLOCK_BOXES + count_strips(capacity);
    return (size_t)heft_round_up(blocks * (int64_t)sizeof(block), HEFT_ALIGNMENT);
}

void heft_box_set_start(heft_box_set *set, int64_t capacity, heft_box bounds, void *memory)
{
    set->axis = bounds.high[1] - bounds.low[1] > bounds.high[0] - bounds.low[0];
    set->origin = bounds.low[set->axis];
    set->strip_count = count_strips(capacity);
    float length = bounds.high[set->axis] - set->origin;
    set->strips_per_unit = length > 0 ? (float)set->strip_count / length : 0;
    set->reach = 0;
    set->unused = memory;
    for (int i = 0; i < set->strip_count; i++)
        set->strips[i] = NULL;
}

/* It never falls as the coordinate rises, whatever the rounding, so no overlap is missed. */
static int strip_of(const heft_box_set *set, float coordinate)
{
    float place = (coordinate - set->origin) * set->strips_per_unit;
    if (place >= (float)set->strip_count)
        return set->strip_count - 1;
    return place > 0 ? (int)place : 0;
}

static float area_of(const heft_box *box)
{
    return (box->high[0] - box->low[0]) * (box->high[1] - box->low[1]);
}

void heft_box_set_add(heft_box_set *set, const heft_box *box)
{
    int strip = strip_of(set, box->low[set->axis]);
    set->reach = (int)heft_max(set->reach, strip_of(set, box->high[set->axis]) - strip);
    block *home = set->strips[strip];
    if (!home || home->count == BLOCK_BOXES) {
        *set->unused = (block){.next = home};
        home = set->strips[strip] = set->unused++;
    }
    for (int axis = 0; axis < 2; axis++) {
        home->low[axis][home->count] = box->low[axis];
        home->high[axis][home->count] = box->high[axis];
    }
    home->area[home->count++] = area_of(box);
}

static inline float shared_length(const block *members, int index, const heft_box *box, int axis)
{
    float low = members->low[axis][index];
    float high = members->high[axis][index];
    return (box->high[axis] < high ? box->high[axis] : high) -
           (box->low[axis] > low ? box->low[axis] : low);
}

/* Without branches, so that the compiler can vectorise a loop of it. */
static inline int member_overlaps(const block *members, int index, const heft_box *box, float most)
{
    float height = shared_length(members, index, box, 0);
    float width = shared_length(members, index, box, 1);
    float shared = height * width;
    return (height > 0) & (width > 0) &
           (shared / (area_of(box) + members->area[index] - shared) > most);
}

static inline bool block_overlaps(const block *members, heft_box box, float most)
{
    int found = 0;
    for (int i = 0; i < BLOCK_BOXES; i++)
        found |= member_overlaps(members, i, &box, most);
    return found;
}

/* A vector could not be loaded until the latest stores had reached the cache. */
static inline bool few_overlap(const block *members, const heft_box *box, float most)
{
    for (int i = 0; i < members->count; i++)
        if (member_overlaps(members, i, box, most))
            return true;
    return false;
}

static inline bool strip_overlaps(const heft_box_set *set, int strip, const heft_box *box,
                                  float most)
{
    for (const block *members = set->strips[strip]; members; members = members->next)
        if (block_overlaps(members, *box, most))
            return true;
    return false;
}

/* The boxes that start nearest come first, as they are the likeliest to overlap enough. */
bool heft_box_set_overlaps(const heft_box_set *set, const heft_box *box, float most)
{
    const block *first = set->strips[0];
    if (set->strip_count == 1 && (!first || !first->next))
        return first && few_overlap(first, box, most);
    int own = strip_of(set, box->low[set->axis]);
    int last = strip_of(set, box->high[set->axis]);
    for (int distance = 0; distance <= set->reach || own + distance <= last; distance++) {
        int before = own - distance;
        int after = own + distance;
        if (distance <= set->reach && before >= 0 && strip_overlaps(set, before, box, most))
            return true;
        if (distance > 0 && after <= last && strip_overlaps(set, after, box, most))
            return true;
    }
    return false;
}
