/* Concat and Tile. */
#include "ops/movement/concat.h"

#include <inttypes.h>

#include "ops/families.h"
#include "ops/movement/movement.h"

static bool same_apart_from(const heft_array *a, const heft_array *b, int free_axis)
{
    if (a->rank != b->rank)
        return false;
    for (int axis = 0; axis < a->rank; axis++)
        if (axis != free_axis && a->dims[axis] != b->dims[axis])
            return false;
    return true;
}

heft_status heft_concat_shape(const heft_call *call, const heft_array *const *parts, int64_t count,
                              int axis, heft_array *result)
{
    heft_set_shape(result, parts[0]->rank, parts[0]->dims);
    for (int64_t i = 1; i < count; i++) {
        if (!same_apart_from(parts[0], parts[i], axis))
            return heft_reject(call, "cannot join %s and %s: only axis %d may differ",
                               heft_shape_text(parts[0]).text, heft_shape_text(parts[i]).text,
                               axis);
        if (__builtin_add_overflow(result->dims[axis], parts[i]->dims[axis], &result->dims[axis]))
            return heft_reject(call, "the joined axis is too long");
    }
    return HEFT_OK;
}

typedef struct joining {
    const heft_array *const *parts;
    int64_t count;
    int axis;
    char *result;
    size_t unit; /* the bytes in a row, for each position along the axis */
    size_t row_size;
} joining;

static void join_rows(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const joining *job = argument;
    char *start = job->result;
    for (int64_t i = 0; i < job->count; i++) {
        const char *from = job->parts[i]->data;
        size_t size = (size_t)job->parts[i]->dims[job->axis] * job->unit;
        for (size_t row = (size_t)first; size > 0 && row < (size_t)end; row++)
            heft_move_bytes(start + row * job->row_size, from + row * size, size);
        start += size;
    }
}

/* For a result of one row: copies the bytes of each part that fall within a range of the axis. */
static void join_positions(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const joining *job = argument;
    int64_t start = 0;
    for (int64_t i = 0; i < job->count && start < end; i++) {
        const char *from = job->parts[i]->data;
        int64_t length = job->parts[i]->dims[job->axis];
        int64_t low = heft_max(first, start);
        int64_t high = heft_min(end, start + length);
        if (low < high)
            memcpy(job->result + (size_t)low * job->unit, from + (size_t)(low - start) * job->unit,
                   (size_t)(high - low) * job->unit);
        start += length;
    }
}

void heft_concat(heft_share share, const heft_array *const *parts, int64_t count, int axis,
                 const heft_array *result)
{
    int64_t rows = heft_dims_product(result, 0, axis);
    int64_t length = result->dims[axis];
    size_t unit = (size_t)heft_dims_product(result, axis + 1, result->rank);
    unit *= heft_element_size(result);
    joining job = {parts, count, axis, result->data, unit, (size_t)length * unit};
    if (rows > 1)
        heft_parallel_ranges(share, rows, heft_moving_cost(job.row_size), join_rows, &job);
    else
        heft_parallel_ranges(share, length, heft_moving_cost(unit), join_positions, &job);
}

static heft_status parse_concat(const heft_node *node, void *params, heft_error *error)
{
    if (!heft_attr_find(node, "axis"))
        return heft_fail(error, HEFT_BAD_MODEL, "the attribute 'axis' is missing");
    return heft_parse_plain_axis(node, params, error);
}

static heft_status infer_concat(const heft_call *call)
{
    int axis;
    HEFT_TRY(heft_check_axis(call, heft_plain_axis(call), call->inputs[0]->rank, &axis));
    return heft_concat_shape(call, call->inputs, call->input_count, axis, call->outputs[0]);
}

static heft_status run_concat(const heft_call *call)
{
    int axis;
    HEFT_TRY(heft_check_axis(call, heft_plain_axis(call), call->inputs[0]->rank, &axis));
    heft_concat(call->share, call->inputs, call->input_count, axis, call->outputs[0]);
    return HEFT_OK;
}

static heft_status infer_tile(const heft_call *call)
{
    const heft_array *x = call->inputs[0];
    heft_array *y = call->outputs[0];
    HEFT_TRY(heft_expect_count(call, 1, x->rank));
    y->rank = x->rank;
    for (int axis = 0; axis < x->rank; axis++) {
        int64_t repeats = heft_get_int(call->inputs[1], axis);
        if (repeats < 0 || __builtin_mul_overflow(x->dims[axis], repeats, &y->dims[axis]))
            return heft_reject(call, "axis %d cannot be repeated %" PRId64 " times", axis, repeats);
    }
    return HEFT_OK;
}

static bool add_axis(heft_array *to, heft_array *from, int64_t length, int64_t to_stride,
                     int64_t from_stride)
{
    if (length == 1)
        return true;
    if (to->rank == HEFT_MAX_RANK)
        return false;
    to->dims[to->rank] = length;
    to->strides[to->rank++] = to_stride;
    from->dims[from->rank] = length;
    from->strides[from->rank++] = from_stride;
    return true;
}

/* Each axis becomes two: the tile, and the position within it. */
static bool tile_as_copy(const heft_call *call, heft_array *to, heft_array *from)
{
    const heft_array *x = call->inputs[0];
    const heft_array *y = call->outputs[0];
    *to = heft_array_make(y->type, 0, NULL, y->data);
    *from = heft_array_make(x->type, 0, NULL, x->data);
    for (int axis = 0; axis < x->rank; axis++) {
        int64_t length = x->dims[axis];
        if (!add_axis(to, from, y->dims[axis] / length, y->strides[axis] * length, 0) ||
            !add_axis(to, from, length, y->strides[axis], x->strides[axis]))
            return false;
    }
    return true;
}

/* Writes the first tile along `axis`, and then copies of it. */
static void tile(const heft_call *call, int axis, const char *from, char *to)
{
    const heft_array *x = call->inputs[0];
    const heft_array *y = call->outputs[0];
    size_t from_step = (size_t)heft_dims_product(x, axis + 1, x->rank) * heft_element_size(x);
    size_t to_step = (size_t)heft_dims_product(y, axis + 1, y->rank) * heft_element_size(y);
    size_t length = (size_t)x->dims[axis];
    if (from_step == to_step)
        memcpy(to, from, length * to_step);
    else
        for (size_t i = 0; i < length; i++)
            tile(call, axis + 1, from + i * from_step, to + i * to_step);
    heft_repeat_bytes(to, heft_get_int(call->inputs[1], axis), to, length * to_step);
}

static heft_status run_tile(const heft_call *call)
{
    const heft_array *x = call->inputs[0];
    const heft_array *y = call->outputs[0];
    if (x->rank == 0)
        heft_array_copy(y, x);
    else
        tile(call, 0, x->data, y->data);
    return HEFT_OK;
}

/* clang-format off */
const heft_op heft_concat_ops[] = {
    {"Concat", {1, HEFT_VARIADIC}, {1, 1}, HEFT_OP_THREADED, .accepts = HEFT_TENSORS,
     .same_type = HEFT_ALL_BITS,
     .params_size = sizeof(int64_t), .parse = parse_concat, .infer = infer_concat,
     .reference = run_concat, .attributes = {.integer = "axis"}},
    {"Tile", {2, 2}, {1, 1}, .accepts = HEFT_TENSORS, .shape_inputs = HEFT_BIT(1),
     .infer = infer_tile, .reference = run_tile, .as_copy = tile_as_copy},
    {NULL},
};
/* clang-format on */
