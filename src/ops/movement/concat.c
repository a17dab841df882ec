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

void heft_concat(const heft_array *const *parts, int64_t count, int axis, const heft_array *result)
{
    int64_t rows = heft_dims_product(result, 0, axis);
    size_t unit = (size_t)heft_dims_product(result, axis + 1, result->rank);
    unit *= heft_element_size(result);
    size_t row_size = (size_t)result->dims[axis] * unit;
    char *start = result->data;
    for (int64_t i = 0; i < count; i++) {
        const char *from = parts[i]->data;
        size_t size = (size_t)parts[i]->dims[axis] * unit;
        if (size == 0)
            continue;
        for (size_t row = 0; row < (size_t)rows; row++)
            heft_move_bytes(start + row * row_size, from + row * size, size);
        start += size;
    }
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
    heft_concat(call->inputs, call->input_count, axis, call->outputs[0]);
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
    {"Concat", {1, HEFT_VARIADIC}, {1, 1}, .accepts = HEFT_TENSORS, .same_type = HEFT_ALL_BITS,
     .params_size = sizeof(int64_t), .parse = parse_concat, .infer = infer_concat,
     .reference = run_concat, .attributes = {.integer = "axis"}},
    {"Tile", {2, 2}, {1, 1}, .accepts = HEFT_TENSORS, .shape_inputs = HEFT_BIT(1),
     .infer = infer_tile, .reference = run_tile},
    {NULL},
};
/* clang-format on */
