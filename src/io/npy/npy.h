/* NumPy's .npy files. */
#ifndef HEFT_IO_NPY_NPY_H
#define HEFT_IO_NPY_NPY_H

#include <stdio.h>

#include "graph/array.h"

bool heft_is_npy(const uint8_t *bytes, size_t size);

/* Gives a dense array in this machine's byte order, which shares nothing with `bytes`. */
heft_status heft_npy_read(const uint8_t *bytes, size_t size, heft_arena *arena, heft_array *array,
                          heft_error *error);

/* The same in two parts, for a file that is not read whole. */

typedef struct heft_npy_header {
    heft_array array; /* without strides or data */
    char kind;        /* NumPy's letter for the type */
    size_t item_size;
    bool swapped;
    bool fortran_order;
    size_t data_offset;
} heft_npy_header;

/* Takes the first `size` bytes of a file. Fails if the file is too short for its data. */
heft_status heft_npy_read_header(const uint8_t *bytes, size_t size, size_t file_size,
                                 heft_arena *arena, heft_npy_header *header, heft_error *error);

/* Where it can, gives a view of the data, which may be strided and unaligned. */
heft_status heft_npy_view(const heft_npy_header *header, const void *data, heft_arena *arena,
                          heft_array *array, heft_error *error);

/* Writes a dense tensor. A type that NumPy lacks is widened exactly, to float32, int8 or uint8.
 * The caller checks the stream. */
void heft_npy_write(FILE *stream, const heft_array *array);

enum {
    HEFT_NPY_LONGEST_HEADER = 320
};

/* The same in two parts, for numbers. A header that is padded to the longest can be replaced by
 * any other as the file grows. */
void heft_npy_write_header(FILE *stream, const heft_array *array, int least_bytes);
void heft_npy_write_numbers(FILE *stream, const heft_array *array);

#endif
