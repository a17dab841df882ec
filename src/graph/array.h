/* A tensor inside the library: a type, a shape, strides and, where it has any, data.
 *
 * An array owns nothing, and is copied by assignment. Strides count elements, and may be zero or
 * negative, so a broadcast, a transpose or a slice is another array over the same data. While a
 * plan is decided, most arrays have a shape and no data. */
#ifndef HEFT_GRAPH_ARRAY_H
#define HEFT_GRAPH_ARRAY_H

#include "base/memory/arena.h"
#include "base/numbers/element.h"

enum {
    HEFT_MAX_RANK = 10
};

/* An array of type HEFT_SEQUENCE has rank 1, and its elements are dense heft_arrays. One of type
 * HEFT_MAP has two such elements: keys and values. What those elements and strings point to is
 * immutable and lasts for the run, so copying the elements copies the value. */
typedef struct heft_array {
    heft_type type;
    int rank;
    int64_t dims[HEFT_MAX_RANK];
    int64_t strides[HEFT_MAX_RANK]; /* in elements; may be zero or negative in a view */
    void *data;
    const struct heft_device *device; /* where the data is; NULL for the host */
} heft_array;

/* A dense array. */
heft_array heft_array_make(heft_type type, int rank, const int64_t *dims, void *data);

/* The product of the dimensions from `first` up to but not including `end`. */
static inline int64_t heft_dims_product(const heft_array *array, int first, int end)
{
    int64_t product = 1;
    for (int axis = first; axis < end; axis++)
        product *= array->dims[axis];
    return product;
}

static inline int64_t heft_array_count(const heft_array *array)
{
    return heft_dims_product(array, 0, array->rank);
}

static inline size_t heft_element_size(const heft_array *array)
{
    bool container = array->type == HEFT_SEQUENCE || array->type == HEFT_MAP;
    return container ? sizeof(heft_array) : heft_type_size(array->type);
}

/* Its size when dense. */
static inline size_t heft_array_bytes(const heft_array *array)
{
    return (size_t)heft_array_count(array) * heft_element_size(array);
}

/* The address `offset` elements from the start. */
static inline void *heft_array_at(const heft_array *array, int64_t offset)
{
    return (char *)array->data + offset * (int64_t)heft_element_size(array);
}

/* Elements of any real type, by their offset from the start; see base/numbers/element.h. */

static inline double heft_get(const heft_array *array, int64_t offset)
{
    return heft_load_real(array->type, array->data, offset);
}

static inline void heft_put(const heft_array *array, int64_t offset, double value)
{
    heft_store_real(array->type, array->data, offset, value);
}

static inline int64_t heft_get_int(const heft_array *array, int64_t offset)
{
    return heft_load_int(array->type, array->data, offset);
}

static inline void heft_put_int(const heft_array *array, int64_t offset, int64_t value)
{
    heft_store_int(array->type, array->data, offset, value);
}

void heft_set_shape(heft_array *array, int rank, const int64_t *dims);
bool heft_same_shape(const heft_array *a, const heft_array *b);

/* Fails on a negative dimension, or a size that later arithmetic could overflow on. */
heft_status heft_check_shape(const heft_array *array, heft_error *error);

/* A shape for a message, as in `printf("%s", heft_shape_text(array).text)`. */
typedef struct heft_text {
    char text[24 * HEFT_MAX_RANK];
} heft_text;

heft_text heft_shape_text(const heft_array *array);

/* Sets row-major strides. */
void heft_make_dense(heft_array *array);

/* Whether the elements lie in row-major order with no gaps. */
bool heft_is_dense(const heft_array *array);

/* The bytes that the strides reach, and how many of those lie before `data`. */
size_t heft_array_span(const heft_array *array, size_t *before);

/* Whether the data may be accessed as its type. Weights in a mapped file need not be. */
bool heft_is_aligned(const heft_array *array);

/* Makes the array dense, and gives it uninitialised data. */
heft_status heft_array_allocate(heft_array *array, heft_arena *arena, heft_error *error);

/* Copies between arrays of the same type and shape, with any strides and alignment. They are
 * apart, or else the very same, and then nothing is done. */
void heft_array_copy(const heft_array *to, const heft_array *from);

/* A dense, aligned copy. Strings and elements of containers are shared, not copied. */
heft_status heft_array_clone(const heft_array *from, heft_arena *arena, heft_array *to,
                             heft_error *error);

/* A copy that shares nothing. */
heft_status heft_array_clone_deep(const heft_array *from, heft_arena *arena, heft_array *to,
                                  heft_error *error);

#endif
