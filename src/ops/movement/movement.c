#include "ops/movement/movement.h"

#include <assert.h>
#include <inttypes.h>

heft_status heft_expect_numbers(const heft_node *node, unsigned integers, unsigned reals,
                                heft_error *error)
{
    for (int i = 0; i < node->input_count; i++) {
        const heft_value *input = node->inputs[i];
        bool integer = heft_has_bit(integers, i);
        if (!input || !(integer || heft_has_bit(reals, i)))
            continue;
        if (!heft_type_is(input->type, integer ? HEFT_INTEGERS : HEFT_REALS))
            return heft_fail(error, HEFT_BAD_MODEL, "input %d ('%s') is %s; expected %s", i,
                             input->name, heft_type_name(input->type),
                             integer ? "integers" : "real numbers");
    }
    return HEFT_OK;
}

heft_status heft_types_indexed(const heft_node *node, heft_error *error)
{
    return heft_expect_numbers(node, HEFT_BIT(1), 0, error);
}

heft_status heft_parse_plain_axis(const heft_node *node, void *params, heft_error *error)
{
    (void)error;
    *(int64_t *)params = heft_attr_int(node, "axis", 0);
    return HEFT_OK;
}

heft_status heft_shape_from_input(const heft_call *call, int input, heft_array *shape)
{
    const heft_array *dims = call->inputs[input];
    HEFT_TRY(heft_expect_rank(call, input, 0, 1));
    HEFT_TRY(heft_check_rank(call, heft_array_count(dims)));
    shape->rank = (int)heft_array_count(dims);
    for (int axis = 0; axis < shape->rank; axis++)
        shape->dims[axis] = heft_get_int(dims, axis);
    return HEFT_OK;
}

heft_status heft_reject_index(const heft_call *call, int64_t index, int64_t length)
{
    return heft_reject(call, "index %" PRId64 " is out of range for a length of %" PRId64, index,
                       length);
}

heft_status heft_append_dims(const heft_call *call, heft_array *shape, const heft_array *from,
                             int first, int end)
{
    HEFT_TRY(heft_check_rank(call, shape->rank + end - first));
    for (int axis = first; axis < end; axis++)
        shape->dims[shape->rank++] = from->dims[axis];
    return HEFT_OK;
}

void heft_repeat_bytes(void *to, int64_t count, const void *pattern, size_t size)
{
    if (count <= 0)
        return;
    const char *bytes = pattern;
    if (size <= sizeof(double) && size > 0 && memcmp(bytes, bytes + 1, size - 1) == 0) {
        memset(to, bytes[0], (size_t)count * size);
        return;
    }
    if (to != pattern)
        heft_move_bytes(to, pattern, size);

    /* The source doubles only while it fits in the first-level cache. */
    const size_t cached = 8192;
    size_t total = (size_t)count * size;
    size_t source = size;
    for (size_t done = size; done < total; done += source) {
        if (source < cached)
            source = done;
        memcpy((char *)to + done, to, source < total - done ? source : total - done);
    }
}

enum {
    BLOCK_BYTES = 1024 /* threads share bytes in these, so that they share no line of the cache */
};

typedef struct transfer {
    char *to;
    const char *from;
    size_t size;
    size_t element_size; /* for a fill */
} transfer;

static size_t bytes_between(const transfer *job, int64_t first, int64_t end)
{
    return (size_t)(heft_min(end * BLOCK_BYTES, (int64_t)job->size) - first * BLOCK_BYTES);
}

static void copy_blocks(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const transfer *job = argument;
    memcpy(job->to + first * BLOCK_BYTES, job->from + first * BLOCK_BYTES,
           bytes_between(job, first, end));
}

static void fill_blocks(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const transfer *job = argument;
    int64_t count = (int64_t)(bytes_between(job, first, end) / job->element_size);
    heft_repeat_bytes(job->to + first * BLOCK_BYTES, count, job->from, job->element_size);
}

static void for_blocks(heft_share share, heft_range_body *body, const transfer *job)
{
    /* The C library's loops are about four times as fast as the unit of cost. */
    if (job->size > 0)
        heft_parallel_ranges(share, heft_ceil_div((int64_t)job->size, BLOCK_BYTES),
                             heft_moving_cost(BLOCK_BYTES) / 4, body, job);
}

void heft_copy_bytes(heft_share share, void *to, const void *from, size_t size)
{
    if (to != from)
        for_blocks(share, copy_blocks, &(transfer){to, from, size});
}

void heft_fill(heft_share share, const heft_array *array, const void *element)
{
    transfer job = {array->data, element, heft_array_bytes(array), heft_element_size(array)};
    assert(BLOCK_BYTES % job.element_size == 0);
    for_blocks(share, fill_blocks, &job);
}

const void *heft_zero_element(heft_type type)
{
    static const char *const empty = "";
    static const double zero[2];
    return type == HEFT_STRING ? (const void *)&empty : zero;
}
