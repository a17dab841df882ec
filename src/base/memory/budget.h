/* The option memory_limit. A thread that works for a model enters its allowance, and whatever
 * arenas, buffers and packed weights then take is charged to that until it is freed. */
#ifndef HEFT_BASE_MEMORY_BUDGET_H
#define HEFT_BASE_MEMORY_BUDGET_H

#include <stdbool.h>

#include "base/error.h"

/* NULL stands for no limit. */
typedef struct heft_allowance heft_allowance;

/* A limit of 0 is none. It lasts until it is released and all its charges are too. */
heft_status heft_allowance_create(size_t limit, heft_allowance **allowance, heft_error *error);
void heft_allowance_release(heft_allowance *allowance);

/* The one that this thread is in. */
heft_allowance *heft_current_allowance(void);

/* How many more bytes it would grant. */
size_t heft_allowance_room(const heft_allowance *allowance);

typedef struct heft_spending {
    heft_allowance *previous;
    uint64_t refusals; /* before it began */
} heft_spending;

heft_spending heft_allowance_enter(heft_allowance *allowance);

/* Gives `status`. If the limit is why memory ran out, the error says so afterwards. */
heft_status heft_allowance_leave(heft_spending spending, heft_status status, heft_error *error);

typedef struct heft_charge {
    heft_allowance *allowance;
    size_t bytes;
} heft_charge;

/* Charges this thread's allowance. False, with nothing to release, if that would pass its limit
 * even without its idle pages. */
bool heft_charge_take(heft_charge *charge, size_t bytes);

/* On any thread. */
void heft_charge_release(heft_charge charge);

#endif
