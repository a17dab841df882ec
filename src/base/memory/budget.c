#include "base/memory/budget.h"

#include <stdatomic.h>

#include "base/memory/alloc.h"
#include "base/memory/page_pool.h"

struct heft_allowance {
    size_t limit;
    _Atomic size_t used;
    _Atomic size_t holders; /* its owner, and each charge */
    _Atomic uint64_t refusals;
    _Atomic size_t wanted; /* in all, at the last refusal */
};

static _Thread_local heft_allowance *current;

heft_status heft_allowance_create(size_t limit, heft_allowance **allowance, heft_error *error)
{
    *allowance = NULL;
    if (limit == 0)
        return HEFT_OK;
    *allowance = heft_alloc(1, sizeof **allowance);
    if (!*allowance)
        return heft_out_of_memory(error);
    (*allowance)->limit = limit;
    (*allowance)->holders = 1;
    return HEFT_OK;
}

void heft_allowance_release(heft_allowance *allowance)
{
    if (allowance && --allowance->holders == 0)
        heft_free(allowance);
}

heft_allowance *heft_current_allowance(void)
{
    return current;
}

size_t heft_allowance_room(const heft_allowance *allowance)
{
    return allowance ? allowance->limit - allowance->used : SIZE_MAX;
}

heft_spending heft_allowance_enter(heft_allowance *allowance)
{
    heft_spending spending = {current, allowance ? allowance->refusals : 0};
    current = allowance;
    return spending;
}

heft_status heft_allowance_leave(heft_spending spending, heft_status status, heft_error *error)
{
    const heft_allowance *left = current;
    current = spending.previous;
    if (status == HEFT_OUT_OF_MEMORY && left && left != current &&
        left->refusals != spending.refusals)
        heft_error_append(error, "; memory_limit is %zu bytes, and the model needs at least %zu",
                          left->limit, (size_t)left->wanted);
    return status;
}

static void note_refusal(heft_allowance *allowance, size_t used, size_t bytes)
{
    allowance->wanted = bytes > SIZE_MAX - used ? SIZE_MAX : used + bytes;
    allowance->refusals++;
}

bool heft_charge_take(heft_charge *charge, size_t bytes)
{
    heft_allowance *allowance = current;
    *charge = (heft_charge){NULL};
    if (!allowance)
        return true;
    if (bytes > heft_allowance_room(allowance))
        heft_pool_unmap_charged(allowance);
    size_t used = allowance->used;
    do {
        if (bytes > allowance->limit - used) {
            note_refusal(allowance, used, bytes);
            return false;
        }
    } while (!atomic_compare_exchange_weak(&allowance->used, &used, used + bytes));
    allowance->holders++;
    *charge = (heft_charge){allowance, bytes};
    return true;
}

void heft_charge_release(heft_charge charge)
{
    if (!charge.allowance)
        return;
    charge.allowance->used -= charge.bytes;
    heft_allowance_release(charge.allowance);
}
