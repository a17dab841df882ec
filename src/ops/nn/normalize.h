/* The normalisations, as engines see them. */
#ifndef HEFT_OPS_NN_NORMALIZE_H
#define HEFT_OPS_NN_NORMALIZE_H

#include "ops/op.h"

/* The axes of a MeanVarianceNormalization that has passed its shape rule, by HEFT_BIT. */
unsigned heft_standardized_axes(const heft_call *call);

#endif
