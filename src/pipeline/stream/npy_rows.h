/* The rows of a .npy file, which is read a block at a time. If the file changes meanwhile, reading
 * fails. Errors name the path. */
#ifndef HEFT_PIPELINE_STREAM_NPY_ROWS_H
#define HEFT_PIPELINE_STREAM_NPY_ROWS_H

#include "pipeline/stream/cell.h"

typedef struct heft_npy_rows heft_npy_rows;

/* `path` is borrowed. Close `rows` whether or not this succeeds. `shape` gets no data. */
heft_status heft_npy_rows_open(const char *path, heft_npy_rows **rows, heft_array *shape,
                               heft_error *error);

/* Is quickest when the indices rise by one. */
heft_status heft_npy_rows_read(heft_npy_rows *rows, int64_t index, heft_cell *cell,
                               heft_error *error);

/* Accepts NULL. */
void heft_npy_rows_close(heft_npy_rows *rows);

#endif
