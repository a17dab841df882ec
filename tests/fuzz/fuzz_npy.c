/* .npy files. What is read must read the same after being written. */
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"
#include "pipeline/npy.h"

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

int fuzz_npy(const uint8_t *bytes, size_t size)
{
    heft_error error;
    heft_arena arena = {0};
    heft_array array;
    if (heft_is_npy(bytes, size) &&
        succeeded(heft_npy_read(bytes, size, &arena, &array, &error), &error))
        write_and_read(&array, &arena);
    heft_arena_release(&arena);
    return 0;
}
