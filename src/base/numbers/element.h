/* Reads and writes one element of any type in HEFT_REALS, so that reference kernels need no copy
 * for each type. `data` is aligned for the type. */
#ifndef HEFT_BASE_NUMBERS_ELEMENT_H
#define HEFT_BASE_NUMBERS_ELEMENT_H

#include "base/numbers/types.h"

double heft_load_other_real(heft_type type, const void *data, int64_t index);
void heft_store_other_real(heft_type type, void *data, int64_t index, double value);
int64_t heft_load_other_int(heft_type type, const void *data, int64_t index);
void heft_store_other_int(heft_type type, void *data, int64_t index, int64_t value);

static inline double heft_load_real(heft_type type, const void *data, int64_t index)
{
    if (type == HEFT_FLOAT32)
        return ((const float *)data)[index];
    if (type == HEFT_FLOAT64)
        return ((const double *)data)[index];
    return heft_load_other_real(type, data, index);
}

/* Floats round to nearest even, and the 8- and 4-bit ones saturate. Integers truncate, then wrap.
 */
static inline void heft_store_real(heft_type type, void *data, int64_t index, double value)
{
    if (type == HEFT_FLOAT32)
        ((float *)data)[index] = (float)value;
    else if (type == HEFT_FLOAT64)
        ((double *)data)[index] = value;
    else
        heft_store_other_real(type, data, index, value);
}

/* Exact for integers; a uint64 keeps its bits. Floats truncate. */
static inline int64_t heft_load_int(heft_type type, const void *data, int64_t index)
{
    if (type == HEFT_INT64)
        return ((const int64_t *)data)[index];
    return heft_load_other_int(type, data, index);
}

/* Integers wrap; a bool is whether the value is non-zero. */
static inline void heft_store_int(heft_type type, void *data, int64_t index, int64_t value)
{
    if (type == HEFT_INT64)
        ((int64_t *)data)[index] = value;
    else if (type == HEFT_INT32)
        ((uint32_t *)data)[index] = (uint32_t)value;
    else
        heft_store_other_int(type, data, index, value);
}

#endif
