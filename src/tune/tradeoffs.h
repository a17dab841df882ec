/* Puts in order the ways to gain time by accepting error, the best value first. */
#ifndef HEFT_TUNE_TRADEOFFS_H
#define HEFT_TUNE_TRADEOFFS_H

#include "base/numbers/precision.h"

typedef struct heft_layer {
    const char *name;
    double us[HEFT_PRECISION_COUNT];            /* 0 in a precision that it cannot have */
    double squared_error[HEFT_PRECISION_COUNT]; /* of the outputs, from this layer alone */
    heft_precision precision;
} heft_layer;

typedef struct heft_tradeoff {
    int layer;
    heft_precision precision;
} heft_tradeoff;

/* Layers' errors are independent, so their squares add. A layer may come up again, for a faster
 * precision. `tradeoffs` has room for each layer in each precision. Returns their number. */
int heft_rank_tradeoffs(heft_layer *layers, int count, heft_tradeoff *tradeoffs);

/* Sets each layer's precision as the first `taken` tradeoffs leave it. */
void heft_take_tradeoffs(heft_layer *layers, int count, const heft_tradeoff *tradeoffs, int taken);

#endif
