/* How far one answer of a model is from another. */
#ifndef HEFT_TUNE_MODEL_DIFFERENCE_H
#define HEFT_TUNE_MODEL_DIFFERENCE_H

#include "graph/array.h"

/* The relative L2 error between dense arrays on the host. Infinite if they differ in shape, or in
 * what is not a finite number. */
double heft_relative_difference(const heft_array *actual, const heft_array *expected);

#endif
