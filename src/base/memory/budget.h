/* The option memory_limit. Each model has a budget, which a thread enters while it works for the
 * model. Arenas, buffers and packed weights charge the current budget when they allocate, so no
 * allocating function needs a parameter for it. A charge remembers its budget, and can be released
 * on any thread. */
#ifndef HEFT_BASE_MEMORY_BUDGET_H
#define HEFT_BASE_MEMORY_BUDGET_H

#include <stdbool.h>

#include "base/error.h"

/* NULL stands for no limit. */
typedef struct heft_budget heft_budget;

/* A limit of 0 is none. It lasts until it is released and all its charges are too. */
heft_status heft_budget_create(size_t limit, heft_budget **budget, heft_error *error);
void heft_budget_release(heft_budget *budget);

/* The one that this thread is in. */
heft_budget *heft_current_budget(void);

/* How many more bytes it would grant. */
size_t heft_budget_room(const heft_budget *budget);

typedef struct heft_budget_scope {
    heft_budget *previous;
    uint64_t refusals; /* before it began */
} heft_budget_scope;

heft_budget_scope heft_budget_enter(heft_budget *budget);

/* Gives `status`. If the limit is why memory ran out, the error says so afterwards. */
heft_status heft_budget_leave(heft_budget_scope budget_scope, heft_status status,
                              heft_error *error);

typedef struct heft_charge {
    heft_budget *budget;
    size_t bytes;
} heft_charge;

/* Charges this thread's budget. False, with nothing to release, if that would pass its limit
 * even without its idle pages. */
bool heft_charge_take(heft_charge *charge, size_t bytes);

/* On any thread. False, with nothing changed, if more is asked than the budget has room for. */
bool heft_charge_resize(heft_charge *charge, size_t bytes);

/* On any thread. */
void heft_charge_release(heft_charge charge);

#endif
