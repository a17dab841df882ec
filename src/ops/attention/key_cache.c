/* The operators that keep attention's cache of keys or values, in which each sequence has a length
 * of its own. */
#include <inttypes.h>
#include <string.h>

#include "ops/families.h"

/* heft.UpdateCache(X, total length, starts, cache?) writes each sequence's new entries at its own
 * start. X is [batch, heads, length, size], or a stack of those. The result is as long as the
 * cache or the total. After the new entries it is zero, or in place, as the cache was. */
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
    HEFT_TRY(heft_expect_rank(call, CACHE_NEW, 4, 5));
    const int axis = x->rank - 2;
    HEFT_TRY(heft_expect_count(call, CACHE_TOTAL, 1));
    HEFT_TRY(heft_expect_count(call, CACHE_STARTS, x->dims[axis - 2]));
    HEFT_TRY(heft_expect_rank(call, CACHE_OLD, x->rank, x->rank));
    heft_set_shape(y, x->rank, x->dims);
    y->dims[axis] = old ? old->dims[axis] : 0;
    HEFT_TRY(heft_expect_shape(call, CACHE_OLD, y->rank, y->dims));
    int64_t total = heft_get_int(call->inputs[CACHE_TOTAL], 0);
    if (total < x->dims[axis])
        return heft_reject(call, "total_sequence_length is %" PRId64 "; expected at least %" PRId64,
                           total, x->dims[axis]);
    y->dims[axis] = heft_max(y->dims[axis], total);
    return HEFT_OK;
}

/* In bytes. */
static size_t head_size(const heft_array *cache)
{
    return (size_t)heft_dims_product(cache, cache->rank - 2, cache->rank) *
           heft_element_size(cache);
}

static bool is_in_place(const heft_call *call)
{
    const heft_array *old = heft_input(call, CACHE_OLD);
    return old && old->data == call->outputs[0]->data && heft_same_shape(old, call->outputs[0]);
}

/* A unit is one of a head's halves, so that two threads can share an odd number of heads. */
static void update_halves(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const heft_call *call = argument;
    const heft_array *x = call->inputs[CACHE_NEW];
    const heft_array *old = heft_input(call, CACHE_OLD);
    const heft_array *y = call->outputs[0];
    const int axis = y->rank - 2;
    const size_t row = (size_t)y->dims[axis + 1] * heft_element_size(y);
    const size_t added = head_size(x);
    const bool copies = !is_in_place(call);
    for (int64_t unit = first; unit < end; unit++) {
        const size_t head = (size_t)unit / 2;
        const int64_t sequence = unit / 2 / y->dims[axis - 1] % y->dims[axis - 2];
        const size_t kept = (size_t)heft_get_int(call->inputs[CACHE_STARTS], sequence) * row;
        const size_t from = unit % 2 ? kept / 2 : 0;
        const size_t to = unit % 2 ? kept : kept / 2;
        char *target = (char *)y->data + head * head_size(y);
        if (copies && old && to > from)
            memcpy(target + from, (char *)old->data + head * head_size(old) + from, to - from);
        if (unit % 2 && added > 0)
            memcpy(target + kept, (char *)x->data + head * added, added);
        if (unit % 2 && copies)
            memset(target + kept + added, 0, head_size(y) - kept - added);
    }
}

static heft_status update_cache(const heft_call *call)
{
    const heft_array *x = call->inputs[CACHE_NEW];
    const heft_array *old = heft_input(call, CACHE_OLD);
    const heft_array *y = call->outputs[0];
    const int axis = y->rank - 2;
    const int64_t latest = old ? heft_min(old->dims[axis], y->dims[axis] - x->dims[axis]) : 0;
    for (int64_t sequence = 0; sequence < y->dims[axis - 2]; sequence++) {
        int64_t start = heft_get_int(call->inputs[CACHE_STARTS], sequence);
        if (start < 0 || start > latest)
            return heft_reject(call,
                               "the lengths imply %" PRId64 " past keys; expected 0 to %" PRId64,
                               start, latest);
    }
    const size_t floats = head_size(is_in_place(call) ? x : y) / sizeof(float);
    heft_parallel_ranges(call->share, 2 * heft_dims_product(y, 0, axis), (int64_t)floats / 2,
                         update_halves, call);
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

/* As when it is in place, however much room the cache has. */
static double cache_operations(const heft_call *call)
{
    return (double)heft_array_count(call->inputs[CACHE_NEW]);
}

/* clang-format off */
const heft_op heft_key_cache_ops[] = {
    {"heft.UpdateCache", {3, 4}, {1, 1}, HEFT_OP_MOVES | HEFT_OP_THREADED,
     .same_type = HEFT_BIT(CACHE_NEW) | HEFT_BIT(CACHE_OLD),
     .shape_inputs = HEFT_BIT(CACHE_TOTAL), .infer = infer_cache, .reference = update_cache,
     .operations = cache_operations,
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
