/* Weights that the caller supplies. Each that the model uses is copied and becomes one of its
 * files. So it counts in the model's identity, and is dropped once packed, as if it had been read.
 */
#include <string.h>

#include "base/memory/alloc.h"
#include "io/onnx/importer.h"

typedef struct replacement {
    const heft_supplied_tensor *supplied;
    void *copy; /* of the elements; NULL until an initializer needs them */
} replacement;

heft_status heft_index_supplies(heft_importer *self, const heft_supplies *supplies)
{
    heft_arena *scratch = &self->scratch;
    self->supplied_files.arena = self->supplied_tensors.arena = scratch;
    if (supplies->data_folder)
        self->data_folder = supplies->data_folder[0] ? supplies->data_folder : ".";
    for (int i = 0; i < supplies->file_count; i++) {
        const heft_supplied_file *file = &supplies->files[i];
        const char *location = heft_plain_location(scratch, file->location);
        if (!location || !heft_table_put_name(&self->supplied_files, location, (void *)file))
            return heft_out_of_memory(self->error);
    }
    for (int i = 0; i < supplies->tensor_count; i++) {
        replacement *added = heft_arena_alloc(scratch, 1, sizeof *added);
        const heft_supplied_tensor *tensor = &supplies->tensors[i];
        if (!added || !heft_table_put_name(&self->supplied_tensors, tensor->name, added))
            return heft_out_of_memory(self->error);
        added->supplied = tensor;
    }
    return HEFT_OK;
}

static uint8_t *allocate_file(heft_file *file, size_t size)
{
    uint8_t *bytes = heft_alloc_data(size);
    *file = (heft_file){bytes, bytes ? size : 0};
    return bytes;
}

heft_status heft_copy_into_file(heft_file *file, const void *bytes, size_t size, heft_error *error)
{
    uint8_t *copy = allocate_file(file, size);
    if (!copy)
        return heft_out_of_memory(error);
    if (size > 0)
        memcpy(copy, bytes, size);
    return HEFT_OK;
}

static bool has_its_elements(const heft_array *array)
{
    int64_t count = heft_array_count(array);
    if (count > 0 && (!array->data || array->device || !heft_is_dense(array)))
        return false;
    for (int64_t i = 0; array->type == HEFT_STRING && i < count; i++)
        if (!((const char **)array->data)[i])
            return false;
    return true;
}

static heft_status check_supplied(const heft_supplied_tensor *supplied, const heft_array *declared,
                                  heft_error *error)
{
    const heft_array *array = &supplied->array;
    if (array->type != declared->type || !heft_same_shape(array, declared))
        return heft_fail(error, HEFT_BAD_ARGUMENT,
                         "the tensor supplied for '%s' is %s %s, but the model declares %s %s",
                         supplied->name, heft_type_name(array->type), heft_shape_text(array).text,
                         heft_type_name(declared->type), heft_shape_text(declared).text);
    if (!has_its_elements(array))
        return heft_fail(error, HEFT_BAD_ARGUMENT,
                         "the tensor supplied for '%s' must have all its elements, dense and on "
                         "the host",
                         supplied->name);
    return HEFT_OK;
}

heft_status heft_find_supplied(heft_importer *self, heft_span initializer, bool sparse,
                               const heft_supplied_tensor **supplied)
{
    *supplied = NULL;
    if (self->supplied_tensors.count == 0)
        return HEFT_OK;
    heft_span name;
    HEFT_TRY(heft_import_tensor_name(self, initializer, sparse, &name));
    const replacement *found =
        name.size > 0 ? heft_table_get(&self->supplied_tensors, name.bytes, name.size) : NULL;
    if (!found)
        return HEFT_OK;
    heft_array declared;
    HEFT_TRY(heft_import_tensor_shape(self, initializer, sparse, &declared));
    *supplied = found->supplied;
    return check_supplied(*supplied, &declared, self->error);
}

/* Strings lie end to end, each with its terminator. */
static size_t copied_size(const heft_array *array)
{
    if (array->type != HEFT_STRING)
        return heft_array_bytes(array);
    size_t size = 0;
    for (int64_t i = 0; i < heft_array_count(array); i++)
        size += strlen(((const char **)array->data)[i]) + 1;
    return size;
}

/* Gives the list of the copies, or NULL if memory runs out. */
static void *copy_strings(heft_arena *arena, const heft_array *array, char *to)
{
    int64_t count = heft_array_count(array);
    const char **copies = heft_arena_data(arena, heft_array_bytes(array));
    for (int64_t i = 0; copies && i < count; i++) {
        copies[i] = to;
        to = stpcpy(to, ((const char **)array->data)[i]) + 1;
    }
    return (void *)copies;
}

/* Kernels rely on a bool being 0 or 1, and on the unused bits of a narrow element being clear. */
static void *copy_numbers(const heft_array *array, uint8_t *to)
{
    const uint8_t *from = array->data;
    size_t size = heft_array_bytes(array);
    int bits = heft_type_bits(array->type);
    if (array->type == HEFT_BOOL) {
        for (size_t i = 0; i < size; i++)
            to[i] = from[i] != 0;
    } else if (bits < 8) {
        for (size_t i = 0; i < size; i++)
            to[i] = from[i] & ((1 << bits) - 1);
    } else if (size > 0) {
        memcpy(to, from, size);
    }
    return to;
}

/* The name ends the file, since the same elements for another initializer make another model. */
static heft_status copy_tensor(heft_importer *self, replacement *tensor)
{
    const heft_array *array = &tensor->supplied->array;
    const char *name = tensor->supplied->name;
    size_t size = copied_size(array);
    size_t name_size = strlen(name) + 1;
    heft_file *file;
    HEFT_TRY(heft_add_file(self, name, "", &file));
    uint8_t *bytes = allocate_file(file, size + name_size);
    if (!bytes)
        return heft_out_of_memory(self->error);
    memcpy(bytes + size, name, name_size);
    if (array->type == HEFT_STRING)
        tensor->copy = copy_strings(self->arena, array, (char *)bytes);
    else
        tensor->copy = copy_numbers(array, bytes);
    return heft_check_memory(self);
}

heft_status heft_import_supplied(heft_importer *self, const heft_supplied_tensor *supplied,
                                 heft_array *array)
{
    replacement *tensor = heft_table_get_name(&self->supplied_tensors, supplied->name);
    if (!tensor->copy)
        HEFT_TRY(copy_tensor(self, tensor));
    const heft_array *given = &supplied->array;
    *array = heft_array_make(given->type, given->rank, given->dims, tensor->copy);
    return HEFT_OK;
}
