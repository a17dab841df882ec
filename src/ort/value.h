/* An OrtValue: a tensor, a sequence, a map or an optional that is absent.
 *
 * Its references are counted, since a binding or a sequence may hold it after its caller has let
 * go. Elements narrower than a byte are packed, as in ONNX's files and unlike in heft. */
#ifndef HEFT_ORT_VALUE_H
#define HEFT_ORT_VALUE_H

#include <stdatomic.h>

#include "graph/array.h"
#include "ort/memory.h"
#include "session/session.h"

struct OrtValue {
    _Atomic int references;
    heft_type type; /* HEFT_NO_TYPE if it is absent */
    int rank;
    int64_t dims[HEFT_MAX_RANK];
    OrtMemoryInfo memory;

    /* Numbers; or a `char *` for each string; or an `OrtValue *` for each part of a container. The
     * value owns strings and parts. */
    void *data;

    /* At most one of these holds the numbers. With none, they are borrowed or follow the value. */
    OrtAllocator *allocator;
    heft_tensor *taken;
    heft_device_array *on_gpu;
};

static inline int64_t heft_ort_count(const OrtValue *value)
{
    int64_t count = 1;
    for (int axis = 0; axis < value->rank; axis++)
        count *= value->dims[axis];
    return count;
}

static inline bool heft_ort_is_packed(heft_type type)
{
    return heft_type_bits(type) > 0 && heft_type_bits(type) < 8;
}

/* Whether heft can read and write its data where it lies. */
static inline bool heft_ort_is_plain(heft_type type)
{
    return heft_type_is(type, HEFT_REALS | HEFT_COMPLEXES) && !heft_ort_is_packed(type);
}

/* The size of its data. */
size_t heft_ort_bytes(const OrtValue *value);

/* On the host, with no data. NULL if there is no memory. */
OrtValue *heft_ort_value_new(heft_type type, int rank, const int64_t *dims);

/* The same with room for its data. Strings are empty, and parts are NULL. */
OrtValue *heft_ort_value_with_room(heft_type type, int rank, const int64_t *dims);

static inline OrtValue *heft_ort_retain(const OrtValue *value)
{
    OrtValue *shared = (OrtValue *)value;
    atomic_fetch_add_explicit(&shared->references, 1, memory_order_relaxed);
    return shared;
}

/* Checks a caller's type and shape. */
OrtStatus *heft_ort_check_tensor(ONNXTensorElementDataType type, const int64_t *dims, size_t rank);

/* A string that has never been set is NULL. */
static inline const char *heft_ort_string_at(const OrtValue *value, int64_t index)
{
    const char *string = ((char *const *)value->data)[index];
    return string ? string : "";
}

/* ---- To and from heft's tensors, in convert.c ---- */

/* The tensor refers to the value and the arena. */
heft_status heft_ort_value_view(const OrtValue *value, heft_arena *arena, heft_tensor *tensor,
                                heft_error *error);

/* Copies a dense tensor or container on the host into a value of its type and shape. */
heft_status heft_ort_value_fill(OrtValue *value, const heft_tensor *tensor, heft_error *error);

/* A value with its own copy of an array on the host, which may have any strides. */
heft_status heft_ort_value_of_array(const heft_array *array, OrtValue **value, heft_error *error);

#endif
