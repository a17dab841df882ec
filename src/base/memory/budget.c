#include "base/memory/budget.h"

#include <stdatomic.h>

#include "base/memory/alloc.h"
#include "base/memory/page_pool.h"

struct heft_budget {
    size_t limit;
    _Atomic size_t used;
    _Atomic size_t holders; /* its owner, and each charge */
    _Atomic uint64_t refusals;
    _Atomic size_t wanted; /* in all, at the last refusal */
};

static _Thread_local heft_budget *current;

heft_status heft_budget_create(size_t limit, heft_budget **budget, heft_error *error)
{
    *budget = NULL;
    if (limit == 0)
        return HEFT_OK;
    *budget = heft_alloc(1, sizeof **budget);
    if (!*budget)
        return heft_out_of_memory(error);
    (*budget)->limit = limit;
    (*budget)->holders = 1;
    return HEFT_OK;
}

void heft_budget_release(heft_budget *budget)
{
    if (budget && --budget->holders == 0)
        heft_free(budget);
}

heft_budget *heft_current_budget(void)
{
    return current;
}

size_t heft_budget_room(const heft_budget *budget)
{
    return budget ? budget->limit - budget->used : SIZE_MAX;
}

heft_budget_scope heft_budget_enter(heft_budget *budget)
{
    heft_budget_scope budget_scope = {current, budget ? budget->refusals : 0};
    current = budget;
    return budget_scope;
}

heft_status heft_budget_leave(heft_budget_scope budget_scope, heft_status status, heft_error *error)
{
    const heft_budget *left = current;
    current = budget_scope.previous;
    if (status == HEFT_OUT_OF_MEMORY && left && left != current &&
        left->refusals != budget_scope.refusals)
        heft_error_append(error, "; memory_limit is %zu bytes, and the model needs at least %zu",
                          left->limit, (size_t)left->wanted);
    return status;
}

static void note_refusal(heft_budget *budget, size_t used, size_t bytes)
{
    budget->wanted = bytes > SIZE_MAX - used ? SIZE_MAX : used + bytes;
    budget->refusals++;
}

bool heft_charge_take(heft_charge *charge, size_t bytes)
{
    heft_budget *budget = current;
    *charge = (heft_charge){NULL};
    if (!budget)
        return true;
    if (bytes > heft_budget_room(budget))
        heft_pool_unmap_charged(budget);
    size_t used = budget->used;
    do {
        if (bytes > budget->limit - used) {
            note_refusal(budget, used, bytes);
            return false;
        }
    } while (!atomic_compare_exchange_weak(&budget->used, &used, used + bytes));
    budget->holders++;
    *charge = (heft_charge){budget, bytes};
    return true;
}

bool heft_charge_resize(heft_charge *charge, size_t bytes)
{
    heft_budget *budget = charge->budget;
    if (!budget)
        return true;
    size_t used = budget->used;
    do {
        if (bytes > budget->limit - (used - charge->bytes))
            return false;
    } while (!atomic_compare_exchange_weak(&budget->used, &used, used - charge->bytes + bytes));
    charge->bytes = bytes;
    return true;
}

void heft_charge_release(heft_charge charge)
{
    if (!charge.budget)
        return;
    charge.budget->used -= charge.bytes;
    heft_budget_release(charge.budget);
}
