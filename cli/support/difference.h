#ifndef HEFT_CLI_SUPPORT_DIFFERENCE_H
#define HEFT_CLI_SUPPORT_DIFFERENCE_H

#include "graph/array.h"

/* The relative L2 error between dense arrays. It is infinite if their types, shapes, infinities or
 * NaNs differ, or any element that is not a floating-point number. */
double heft_difference(const heft_array *actual, const heft_array *expected);

#endif
