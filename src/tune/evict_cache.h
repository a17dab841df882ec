/* Leaves a kernel's weights as far from the core as they will be in the model, where the other
 * layers have pushed them out since the last run. */
#ifndef HEFT_TUNE_EVICT_CACHE_H
#define HEFT_TUNE_EVICT_CACHE_H

#include "plan/plan.h"

typedef enum heft_warmth {
    HEFT_WARM,   /* the model's weights fit in the cores' own caches */
    HEFT_SHARED, /* they fit in the last-level cache */
    HEFT_COLD,   /* they come from memory */
} heft_warmth;

typedef struct heft_chiller {
    heft_warmth warmth;
    heft_share share;
    heft_weights *weights;
    heft_buffer filler; /* read to push everything else out of the cores' caches */
} heft_chiller;

heft_status heft_chiller_open(heft_chiller *chiller, const heft_plan *plan, heft_weights *weights,
                              heft_error *error);
void heft_chiller_close(heft_chiller *chiller);

/* Chills the weights of a site that has just run, and leaves its other inputs warm. False if
 * there was nothing to chill. */
bool heft_chill(const heft_chiller *chiller, const heft_site *site);

#endif
