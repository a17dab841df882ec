/* The inner loops of reference kernels that multiply: a row of doubles against consecutive
 * elements of an array of any real type, starting at `offset`. They are quick on float32. */
#ifndef HEFT_OPS_LINALG_ROWS_H
#define HEFT_OPS_LINALG_ROWS_H

#include "graph/array.h"

void heft_row_load(double *row, const heft_array *array, int64_t offset, int64_t count);
void heft_row_store(const double *row, const heft_array *array, int64_t offset, int64_t count);

double heft_row_dot(const double *row, const heft_array *array, int64_t offset, int64_t count);

/* Adds `factor` times the elements to the row. */
void heft_row_add(double *row, double factor, const heft_array *array, int64_t offset,
                  int64_t count);

#endif
