/* .npy files. What is read must read the same after being written, and row by row. */
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"
#include "io/npy/npy.h"
#include "pipeline/stream/npy_rows.h"

static void write_and_read(const heft_array *array, heft_arena *arena)
{
    char *bytes = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&bytes, &size);
    heft_npy_write(stream, array);
    require(fclose(stream) == 0, "the array can be written");

    heft_error error;
    heft_array again;
    require_ok(heft_npy_read((const uint8_t *)bytes, size, arena, &again, &error), &error);
    free(bytes);
    require(again.type == array->type && heft_same_shape(&again, array), "the shape is kept");
    if (array->type != HEFT_STRING) /* bytes that are not UTF-8 are replaced */
        require(memcmp(again.data, array->data, heft_array_bytes(array)) == 0, "numbers are kept");
}

static void read_last_row(const char *path, const heft_array *array, heft_arena *arena)
{
    heft_error error;
    heft_npy_rows *rows;
    heft_array shape, expected;
    heft_cell cell = {0};
    require_ok(heft_npy_rows_open(path, &rows, &shape, &error), &error);
    require_ok(heft_npy_rows_read(rows, shape.dims[0] - 1, &cell, &error), &error);
    const heft_array row = heft_array_row(array, array->dims[0] - 1);
    require_ok(heft_array_clone(&row, arena, &expected, &error), &error);
    require(heft_same_shape(&cell.array, &expected), "a row has its shape");
    if (array->type != HEFT_STRING)
        require(memcmp(cell.array.data, expected.data, heft_array_bytes(&expected)) == 0,
                "a row has its numbers");
    heft_cell_release(&cell);
    heft_npy_rows_close(rows);
}

int fuzz_npy(const uint8_t *bytes, size_t size)
{
    heft_error error;
    heft_arena arena = {0};
    heft_array array;
    if (succeeded(heft_npy_read(bytes, size, &arena, &array, &error), &error)) {
        write_and_read(&array, &arena);
        if (array.rank > 0 && array.dims[0] > 0)
            read_last_row(as_file(bytes, size), &array, &arena);
    }
    heft_arena_release(&arena);
    return 0;
}
