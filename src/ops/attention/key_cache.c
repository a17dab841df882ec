/* The operators that keep attention's cache of keys or values, in which each sequence has a length
 * of its own. */
#include <inttypes.h>
#include <string.h>

#include "ops/families.h"

/* heft.UpdateCache(X, total length, starts, cache?) writes each sequence's new entries at its own
 * start. The result is as long as the cache or the total, and is zero after the new entries. */
enum {
    CACHE_NEW,
    CACHE_TOTAL,
    CACHE_STARTS,
    CACHE_OLD
};

static heft_status infer_cache(const heft_call *call)
{
    const heft_array *x = call->inputs[CACHE_NEW];
    const heft_array *old = heft_input(call, CACHE_OLD);
    heft_array *y = call->outputs[0];
    HEFT_TRY(heft_expect_rank(call, CACHE_NEW, 4, 4));
    HEFT_TRY(heft_expect_count(call, CACHE_TOTAL, 1));
    HEFT_TRY(heft_expect_count(call, CACHE_STARTS, x->dims[0]));
    HEFT_TRY(heft_expect_rank(call, CACHE_OLD, 4, 4));
    heft_set_shape(y, 4, x->dims);
    y->dims[2] = old ? old->dims[2] : 0;
    HEFT_TRY(heft_expect_shape(call, CACHE_OLD, 4, y->dims));
    int64_t total = heft_get_int(call->inputs[CACHE_TOTAL], 0);
    if (total < x->dims[2])
        return heft_reject(call, "total_sequence_length is %" PRId64 "; expected at least %" PRId64,
                           total, x->dims[2]);
    y->dims[2] = heft_max(y->dims[2], total);
    return HEFT_OK;
}

static heft_status update_cache(const heft_call *call)
{
    const heft_array *x = call->inputs[CACHE_NEW];
    const heft_array *old = heft_input(call, CACHE_OLD);
    const heft_array *y = call->outputs[0];
    size_t row = (size_t)y->dims[3] * heft_element_size(y);
    size_t added = (size_t)x->dims[2] * row;
    int64_t latest = old ? heft_min(old->dims[2], y->dims[2] - x->dims[2]) : 0;
    for (int64_t head = 0; head < y->dims[0] * y->dims[1]; head++) {
        int64_t start = heft_get_int(call->inputs[CACHE_STARTS], head / y->dims[1]);
        if (start < 0 || start > latest)
            return heft_reject(call,
                               "the lengths imply %" PRId64 " past keys; expected 0 to %" PRId64,
                               start, latest);
        char *target = heft_array_at(y, head * y->dims[2] * y->dims[3]);
        size_t kept = (size_t)start * row;
        if (old && old->data != y->data && kept > 0)
            memcpy(target, heft_array_at(old, head * old->dims[2] * old->dims[3]), kept);
        if (added > 0)
            memcpy(target + kept, heft_array_at(x, head * x->dims[2] * x->dims[3]), added);
        memset(target + kept + added, 0, (size_t)y->dims[2] * row - kept - added);
    }
    return HEFT_OK;
}

/* heft.CountPast(lengths, new tokens, chunk size) is how many tokens each sequence had before a
 * padded chunk. */
static heft_status infer_past(const heft_call *call)
{
    HEFT_TRY(heft_expect_count(call, 1, heft_array_count(call->inputs[0])));
    HEFT_TRY(heft_expect_count(call, 2, 1));
    return heft_infer_same_shape(call);
}

static heft_status count_past(const heft_call *call)
{
    for (int64_t i = 0; i < heft_array_count(call->outputs[0]); i++) {
        int64_t length = heft_get_int(call->inputs[0], i);
        int64_t added = heft_get_int(call->inputs[1], i);
        int64_t most = heft_min(length, heft_get_int(call->inputs[2], 0));
        if (added < 0 || added > most)
            return heft_reject(call, "query_seqlens holds %" PRId64 "; expected 0 to %" PRId64,
                               added, most);
        heft_put_int(call->outputs[0], i, length - added);
    }
    return HEFT_OK;
}

/* heft.CountEvicted(lengths, capacity) is how many of each sequence's first tokens a cache for a
 * sliding window has dropped. When it is full it drops all that the next query cannot see. */
static heft_status parse_evicted(const heft_node *node, void *params, heft_error *error)
{
    int64_t *window = params;
    *window = heft_attr_int(node, "local_window_size", -1);
    if (*window < 1)
        return heft_fail(error, HEFT_BAD_MODEL,
                         "sliding_window_cache needs a positive local_window_size");
    return HEFT_OK;
}

static heft_status infer_evicted(const heft_call *call)
{
    const int64_t *window = call->params;
    HEFT_TRY(heft_expect_count(call, 1, 1));
    int64_t capacity = heft_get_int(call->inputs[1], 0);
    if (capacity < *window)
        return heft_reject(
            call, "the cache holds %" PRId64 " keys; expected at least the window's %" PRId64,
            capacity, *window);
    return heft_infer_same_shape(call);
}

static heft_status count_evicted(const heft_call *call)
{
    const int64_t *window = call->params;
    int64_t capacity = heft_get_int(call->inputs[1], 0);
    int64_t at_once = capacity - *window + 1;
    for (int64_t i = 0; i < heft_array_count(call->outputs[0]); i++) {
        int64_t length = heft_get_int(call->inputs[0], i);
        int64_t evictions = length > capacity ? (length - capacity - 1) / at_once + 1 : 0;
        heft_put_int(call->outputs[0], i, (int64_t)((uint64_t)evictions * (uint64_t)at_once));
    }
    return HEFT_OK;
}

/* heft.SliceEach(X, starts, length) takes `length` positions along `axis` from each sequence's own
 * start, with zeros past the end. X has four axes, and its first may broadcast. */
static heft_status parse_slice(const heft_node *node, void *params, heft_error *error)
{
    int64_t axis = heft_attr_int(node, "axis", 2);
    if (axis != 2 && axis != 3)
        return heft_fail(error, HEFT_BAD_MODEL, "axis is %" PRId64 "; expected 2 or 3", axis);
    *(int *)params = (int)axis;
    return HEFT_OK;
}

static heft_status infer_slice(const heft_call *call)
{
    const int *axis = call->params;
    const heft_array *x = call->inputs[0];
    heft_array *y = call->outputs[0];
    HEFT_TRY(heft_expect_rank(call, 0, 4, 4));
    if (x->dims[0] != 1)
        HEFT_TRY(heft_expect_count(call, 1, x->dims[0]));
    HEFT_TRY(heft_expect_count(call, 2, 1));
    heft_set_shape(y, 4, x->dims);
    y->dims[0] = heft_array_count(call->inputs[1]);
    y->dims[*axis] = heft_get_int(call->inputs[2], 0);
    return HEFT_OK;
}

static heft_status slice_each(const heft_call *call)
{
    int axis = *(const int *)call->params;
    const heft_array *x = call->inputs[0];
    const heft_array *y = call->outputs[0];
    int64_t rows = heft_dims_product(y, 1, axis);
    int64_t inner = heft_dims_product(y, axis + 1, 4);
    memset(y->data, 0, heft_array_bytes(y));
    for (int64_t row = 0; row < y->dims[0] * rows; row++) {
        int64_t start = heft_clamp(heft_get_int(call->inputs[1], row / rows), 0, x->dims[axis]);
        int64_t count = heft_min(x->dims[axis] - start, y->dims[axis]) * inner;
        int64_t from = (row % (x->dims[0] * rows) * x->dims[axis] + start) * inner;
        if (count > 0)
            memcpy(heft_array_at(y, row * y->dims[axis] * inner), heft_array_at(x, from),
                   (size_t)count * heft_element_size(y));
    }
    return HEFT_OK;
}

/* clang-format off */
const heft_op heft_key_cache_ops[] = {
    {"heft.UpdateCache", {3, 4}, {1, 1}, HEFT_OP_MOVES,
     .same_type = HEFT_BIT(CACHE_NEW) | HEFT_BIT(CACHE_OLD),
     .shape_inputs = HEFT_BIT(CACHE_TOTAL), .infer = infer_cache, .reference = update_cache,
     .aliases = {{HEFT_UPDATES, 0, HEFT_BIT(CACHE_OLD)}}},
    {"heft.CountPast", {3, 3}, {1, 1}, .infer = infer_past, .reference = count_past},
    {"heft.CountEvicted", {2, 2}, {1, 1}, .shape_inputs = HEFT_BIT(1),
     .params_size = sizeof(int64_t), .parse = parse_evicted, .infer = infer_evicted,
     .reference = count_evicted},
    {"heft.SliceEach", {3, 3}, {1, 1}, HEFT_OP_MOVES, .shape_inputs = HEFT_BIT(2),
     .params_size = sizeof(int), .parse = parse_slice, .infer = infer_slice, .reference = slice_each},
    {NULL},
};
/* clang-format on */
