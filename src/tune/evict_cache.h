/* Leaves a kernel's weights as far from the core as they will be in the model, where the other
 * layers have pushed them out since the last run. */
#ifndef HEFT_TUNE_EVICT_CACHE_H
#define HEFT_TUNE_EVICT_CACHE_H

#include "plan/plan.h"

typedef enum heft_cache_level {
    HEFT_IN_CORE_CACHE,   /* the model's weights fit in the cores' own caches */
    HEFT_IN_SHARED_CACHE, /* they fit in the last-level cache */
    HEFT_IN_MEMORY,       /* they come from memory */
} heft_cache_level;

typedef struct heft_evictor {
    heft_cache_level cache_level;
    heft_share share;
    heft_weights *weights;
    heft_buffer filler; /* read to push everything else out of the cores' caches */
} heft_evictor;

heft_status heft_evictor_open(heft_evictor *evictor, const heft_plan *plan, heft_weights *weights,
                              heft_error *error);
void heft_evictor_close(heft_evictor *evictor);

/* Evicts from the caches the weights of a site that has just run, and leaves its other inputs warm.
 * False if there was nothing to evict. */
bool heft_evict_weights(const heft_evictor *evictor, const heft_site *site);

#endif
