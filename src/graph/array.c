#include "graph/array.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "graph/walk.h"

heft_array heft_array_make(heft_type type, int rank, const int64_t *dims, void *data)
{
    heft_array array = {.type = type, .data = data};
    heft_set_shape(&array, rank, dims);
    heft_make_dense(&array);
    return array;
}

void heft_set_shape(heft_array *array, int rank, const int64_t *dims)
{
    array->rank = rank;
    for (int axis = 0; axis < rank; axis++)
        array->dims[axis] = dims[axis];
}

bool heft_same_shape(const heft_array *a, const heft_array *b)
{
    if (a->rank != b->rank)
        return false;
    for (int axis = 0; axis < a->rank; axis++)
        if (a->dims[axis] != b->dims[axis])
            return false;
    return true;
}

heft_status heft_check_shape(const heft_array *array, heft_error *error)
{
    /* No more could be allocated, and it leaves kernels room to multiply by threads and lanes. */
    const int most_bits = 40;
    const int64_t most_elements = (int64_t)1 << most_bits;
    int64_t count = 1;
    for (int axis = 0; axis < array->rank; axis++) {
        int64_t dim = array->dims[axis];
        if (dim < 0)
            return heft_fail(error, HEFT_BAD_INPUT, "the shape %s has a negative dimension",
                             heft_shape_text(array).text);
        if (dim > 0 && (__builtin_mul_overflow(count, dim, &count) || count > most_elements))
            return heft_fail(error, HEFT_BAD_INPUT,
                             "the shape %s is too large: heft's limit is 2^%d elements",
                             heft_shape_text(array).text, most_bits);
    }
    return HEFT_OK;
}

heft_text heft_shape_text(const heft_array *array)
{
    heft_text result = {"["};
    size_t used = 1;
    for (int axis = 0; axis < array->rank; axis++)
        used += (size_t)snprintf(result.text + used, sizeof result.text - used, "%s%" PRId64,
                                 axis ? ", " : "", array->dims[axis]);
    result.text[used] = ']';
    return result;
}

void heft_make_dense(heft_array *array)
{
    int64_t stride = 1;
    for (int axis = array->rank - 1; axis >= 0; axis--) {
        array->strides[axis] = stride;
        stride *= array->dims[axis];
    }
}

bool heft_is_dense(const heft_array *array)
{
    int64_t stride = 1;
    for (int axis = array->rank - 1; axis >= 0; axis--) {
        if (array->dims[axis] != 1 && array->strides[axis] != stride)
            return heft_array_count(array) == 0;
        stride *= array->dims[axis];
    }
    return true;
}

size_t heft_array_span(const heft_array *array, size_t *before)
{
    *before = 0;
    if (heft_array_count(array) == 0)
        return 0;
    size_t size = heft_element_size(array);
    size_t after = size;
    for (int axis = 0; axis < array->rank; axis++) {
        int64_t reach = (array->dims[axis] - 1) * array->strides[axis];
        if (reach < 0)
            *before += (size_t)-reach * size;
        else
            after += (size_t)reach * size;
    }
    return *before + after;
}

bool heft_is_aligned(const heft_array *array)
{
    size_t size = heft_element_size(array);
    size_t alignment = size < sizeof(double) ? size : sizeof(double);
    return alignment == 0 || ((uintptr_t)array->data & (alignment - 1)) == 0;
}

heft_status heft_array_allocate(heft_array *array, heft_arena *arena, heft_error *error)
{
    HEFT_TRY(heft_check_shape(array, error));
    heft_make_dense(array);
    array->data = heft_arena_data(arena, heft_array_bytes(array));
    return array->data ? HEFT_OK : heft_out_of_memory(error);
}

/* Inlined with a constant size, each memcpy is one move. */
static inline void copy_elements(char *to, int64_t to_step, const char *from, int64_t from_step,
                                 int64_t count, int64_t size)
{
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * to_step * size, from + i * from_step * size, (size_t)size);
}

static void copy_row(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count,
                     int64_t size)
{
    if (to == from && to_step == from_step)
        return;
    if (to_step == 1 && from_step == 1)
        memcpy(to, from, (size_t)(count * size));
    else if (size == 4)
        copy_elements(to, to_step, from, from_step, count, 4);
    else if (size == 8)
        copy_elements(to, to_step, from, from_step, count, 8);
    else if (size == 1)
        copy_elements(to, to_step, from, from_step, count, 1);
    else
        copy_elements(to, to_step, from, from_step, count, size);
}

void heft_array_copy(const heft_array *to, const heft_array *from)
{
    heft_walk walk;
    heft_walk_start(&walk, to, 2, (const heft_array *[]){to, from});
    for (int64_t row = 0; row < walk.rows; row++, heft_walk_next(&walk))
        copy_row(heft_array_at(to, walk.offsets[0]), walk.steps[0],
                 heft_array_at(from, walk.offsets[1]), walk.steps[1], walk.length,
                 (int64_t)heft_element_size(to));
}

heft_status heft_array_clone(const heft_array *from, heft_arena *arena, heft_array *to,
                             heft_error *error)
{
    heft_array copy = *from;
    HEFT_TRY(heft_array_allocate(&copy, arena, error));
    if (copy.type != HEFT_NO_TYPE)
        heft_array_copy(&copy, from);
    *to = copy;
    return HEFT_OK;
}

heft_status heft_array_clone_deep(const heft_array *from, heft_arena *arena, heft_array *to,
                                  heft_error *error)
{
    HEFT_TRY(heft_array_clone(from, arena, to, error));
    int64_t count = heft_array_count(to);
    if (to->type == HEFT_STRING) {
        const char **strings = to->data;
        for (int64_t i = 0; i < count; i++) {
            if (!strings[i])
                return heft_fail(error, HEFT_BAD_INPUT, "string %" PRId64 " is a null pointer", i);
            strings[i] = heft_arena_string(arena, strings[i], strlen(strings[i]));
            if (!strings[i])
                return heft_out_of_memory(error);
        }
    } else if (heft_type_is(to->type, HEFT_CONTAINERS)) {
        heft_array *elements = to->data;
        for (int64_t i = 0; i < count; i++)
            HEFT_TRY(heft_array_clone_deep(&elements[i], arena, &elements[i], error));
    }
    return HEFT_OK;
}
