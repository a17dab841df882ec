/* Lists the elements that may be among the best of a row, for sorting. */
#include "engines/simd/reduce/typed/loops.h"

/* Keys compare as the elements do, with NaN the greatest. */
VEC_INLINE uint64_t key_of(elem x)
{
#ifdef ELEM_IS_FLOAT
    const elem_bits infinity = ((emask)evec_broadcast(ELEM_TOP))[0];
    const elem_bits sign = ((emask)-evec_zero())[0];
    elem_bits bits;
    memcpy(&bits, &x, sizeof bits);
    int64_t size = bits & ~sign;
    int64_t negative = -(int64_t)(bits < 0);
    int64_t ordered = size > infinity ? infinity + 1 : (size ^ negative) - negative;
#else
    int64_t ordered = (int64_t)x;
#endif
    return (uint64_t)ordered ^ (UINT64_C(1) << 63);
}

static int64_t list_candidates(bool largest, const void *data, int64_t length, const void *bound,
                               heft_sort_entry *entries)
{
    const elem *x = data;
    const uint64_t flips = largest ? UINT64_MAX : 0;
    if (!bound) {
        for (int64_t i = 0; i < length; i++)
            entries[i] = (heft_sort_entry){key_of(x[i]) ^ flips, i};
        return length;
    }

    /* A word of bits is filled before it is read, since its branches are hard to predict. */
    const evec limit = evec_broadcast(*(const elem *)bound);
    int64_t count = 0;
    for (int64_t start = 0; start < length; start += 64) {
        int64_t left = heft_min(64, length - start);
        uint64_t worse = left < 64 ? UINT64_MAX << left : 0;
        for (int64_t i = 0; i < left; i += EVEC_WIDTH) {
            evec v = evec_load_up_to(x + start + i, left - i);
            worse |= emask_bits((emask)(largest ? v < limit : v > limit)) << i;
        }
        for (uint64_t kept = ~worse; kept; kept &= kept - 1) {
            int64_t i = start + __builtin_ctzll(kept);
            entries[count++] = (heft_sort_entry){key_of(x[i]) ^ flips, i};
        }
    }
    return count;
}

/* It counts each element's betters, which takes no branch that depends on the data. */
static void keep_ranked(bool largest, void *data, int64_t count, int64_t rank)
{
    elem *x = data;
    evec worst = largest ? fold_start(FOLD_MINIMUM) : fold_start(FOLD_MAXIMUM);
    for (int64_t i = 0; i < count; i += EVEC_WIDTH) {
        evec v = evec_load(x + i);
        emask betters = {0};
        for (int64_t j = 0; j < count; j++)
            betters -= (emask)(largest ? x[j] > v : x[j] < v);
        emask placed = (emask)(betters < (elem_bits)rank) & emask_first_lanes(count - i);
        evec worse = largest ? evec_minimum(v, worst) : evec_maximum(v, worst);
        worst = evec_select(placed, worse, worst);
    }
    x[0] = largest ? fold_lanes(FOLD_MINIMUM, worst) : fold_lanes(FOLD_MAXIMUM, worst);
}

static void pick(void *to, int64_t step, const void *x, const heft_sort_entry *entries,
                 int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        ((elem *)to)[i * step] = ((const elem *)x)[entries[i].index];
}
