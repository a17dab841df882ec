#include "pipeline/stream/cell.h"

#include <string.h>

#include "base/memory/alloc.h"
#include "base/numbers/arith.h"

void heft_cell_release(heft_cell *cell)
{
    heft_free(cell->array.data);
    *cell = (heft_cell){0};
}

void heft_cell_take(heft_cell *cell, const heft_array *array)
{
    heft_free(cell->array.data);
    cell->array = *array;
}

heft_status heft_cell_allocate(heft_array *array, heft_error *error)
{
    HEFT_TRY(heft_check_shape(array, error));
    heft_make_dense(array);
    array->data = heft_alloc_data(heft_array_bytes(array));
    return array->data ? HEFT_OK : heft_out_of_memory(error);
}

/* Replaces the array's block, whose pointers are borrowed, with one that holds the text too. */
static heft_status own_strings(heft_array *array, heft_error *error)
{
    const char **borrowed = array->data;
    size_t count = (size_t)heft_array_count(array);
    size_t bytes = count * sizeof *borrowed;
    for (size_t i = 0; i < count; i++)
        bytes += borrowed[i] ? strlen(borrowed[i]) + 1 : 1;
    char **owned = heft_alloc(bytes, 1);
    char *text = owned ? (char *)(owned + count) : NULL;
    for (size_t i = 0; owned && i < count; i++) {
        owned[i] = text;
        text = stpcpy(text, borrowed[i] ? borrowed[i] : "") + 1;
    }
    heft_free(array->data);
    array->data = (void *)owned;
    return owned ? HEFT_OK : heft_out_of_memory(error);
}

static heft_status finish(heft_cell *cell, heft_array *array, heft_error *error)
{
    if (array->type == HEFT_STRING)
        HEFT_TRY(own_strings(array, error));
    heft_cell_take(cell, array);
    return HEFT_OK;
}

heft_status heft_cell_copy(heft_cell *cell, const heft_array *from, heft_error *error)
{
    if (from->device || !heft_type_is(from->type, HEFT_TENSORS))
        return heft_fail(error, HEFT_BAD_INPUT, "a column holds numbers or strings, on the host");
    heft_array copy = *from;
    HEFT_TRY(heft_cell_allocate(&copy, error));
    heft_array_copy(&copy, from);
    return finish(cell, &copy, error);
}

void heft_cell_note_range(heft_cell *cell)
{
    if (cell->has_own_range)
        return;
    cell->has_own_range = true;
    cell->black = 0;
    cell->white = cell->array.type == HEFT_UINT8 ? 255 : 1;
}

static void widen_bytes(float *restrict to, const uint8_t *restrict from, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        to[i] = from[i];
}

heft_status heft_cell_make_float(heft_cell *cell, heft_error *error)
{
    const heft_array *from = &cell->array;
    if (from->type == HEFT_FLOAT32)
        return HEFT_OK;
    heft_array floats = heft_array_make(HEFT_FLOAT32, from->rank, from->dims, NULL);
    HEFT_TRY(heft_cell_allocate(&floats, error));
    int64_t count = heft_array_count(from);
    if (from->type == HEFT_UINT8)
        widen_bytes(floats.data, from->data, count);
    for (int64_t i = 0; from->type != HEFT_UINT8 && i < count; i++)
        heft_put(&floats, i, heft_get(from, i));
    heft_cell_take(cell, &floats);
    return HEFT_OK;
}

heft_array heft_array_row(const heft_array *array, int64_t index)
{
    heft_array row = {array->type, array->rank - 1,
                      .data = heft_array_at(array, index * array->strides[0])};
    memcpy(row.dims, array->dims + 1, (size_t)row.rank * sizeof *row.dims);
    memcpy(row.strides, array->strides + 1, (size_t)row.rank * sizeof *row.strides);
    return row;
}

static heft_status find_stacked_shape(heft_array *stacked, const heft_cell *const *cells, int count,
                                      bool may_pad, heft_error *error)
{
    const heft_array *first = &cells[0]->array;
    if (first->rank == HEFT_MAX_RANK)
        return heft_fail(error, HEFT_BAD_INPUT, "it has %d axes already", first->rank);
    *stacked = (heft_array){first->type, first->rank + 1, {count}};
    for (int i = 0; i < count; i++) {
        const heft_array *each = &cells[i]->array;
        if (each->type != first->type)
            return heft_fail(error, HEFT_BAD_INPUT, "one sample is %s, and another %s",
                             heft_type_name(first->type), heft_type_name(each->type));
        if (each->rank != first->rank || (!may_pad && !heft_same_shape(each, first)))
            return heft_fail(error, HEFT_BAD_INPUT,
                             "one sample has shape %s, and another %s; resize or pad them",
                             heft_shape_text(first).text, heft_shape_text(each).text);
        for (int axis = 0; axis < each->rank; axis++)
            stacked->dims[axis + 1] = heft_max(stacked->dims[axis + 1], each->dims[axis]);
    }
    return HEFT_OK;
}

heft_status heft_cell_stack(heft_cell *stacked, const heft_cell *const *cells, int count,
                            const double *pad, heft_error *error)
{
    heft_array array;
    bool may_pad = pad && heft_type_is(cells[0]->array.type, HEFT_REALS);
    HEFT_TRY(find_stacked_shape(&array, cells, count, may_pad, error));
    HEFT_TRY(heft_cell_allocate(&array, error));
    for (int i = 0; i < count; i++) {
        heft_array row = heft_array_row(&array, i);
        const heft_array *each = &cells[i]->array;
        for (int64_t k = heft_same_shape(&row, each) ? 0 : heft_array_count(&row); pad && k > 0;
             k--)
            heft_put(&row, k - 1, *pad);
        heft_set_shape(&row, each->rank, each->dims);
        heft_array_copy(&row, each);
    }
    heft_cell_release(stacked);
    *stacked = *cells[0];
    stacked->array.data = NULL;
    return finish(stacked, &array, error);
}
