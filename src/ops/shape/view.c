/* Operators that show part of a tensor, or all of it in another order or repeated. */
#include <inttypes.h>

#include "graph/walk.h"
#include "ops/families.h"
#include "ops/movement/movement.h"

/* ---- Transpose ---- */

typedef struct transpose_params {
    int rank; /* 0 reverses the axes of any rank */
    int order[HEFT_MAX_RANK];
} transpose_params;

static heft_status parse_transpose(const heft_node *node, void *params, heft_error *error)
{
    transpose_params *transpose = params;
    heft_ints perm = heft_attr_ints(node, "perm");
    if (perm.count > HEFT_MAX_RANK)
        return heft_fail(error, HEFT_UNSUPPORTED, "rank %" PRId64 " is over heft's limit of %d",
                         perm.count, HEFT_MAX_RANK);
    transpose->rank = (int)perm.count;
    unsigned seen = 0;
    for (int i = 0; i < transpose->rank; i++) {
        int64_t axis = perm.items[i];
        if (axis < 0 || axis >= perm.count || heft_has_bit(seen, (int)axis))
            return heft_fail(error, HEFT_BAD_MODEL,
                             "perm has %" PRId64 " at position %d; expected each of 0 to %d once",
                             axis, i, transpose->rank - 1);
        seen |= HEFT_BIT(axis);
        transpose->order[i] = (int)axis;
    }
    return HEFT_OK;
}

static int source_axis(const heft_call *call, int axis)
{
    const transpose_params *transpose = call->params;
    return transpose->rank ? transpose->order[axis] : call->inputs[0]->rank - 1 - axis;
}

static heft_status infer_transpose(const heft_call *call)
{
    const transpose_params *transpose = call->params;
    const heft_array *x = call->inputs[0];
    heft_array *y = call->outputs[0];
    if (transpose->rank)
        HEFT_TRY(heft_expect_rank(call, 0, transpose->rank, transpose->rank));
    y->rank = x->rank;
    for (int axis = 0; axis < y->rank; axis++)
        y->dims[axis] = x->dims[source_axis(call, axis)];
    return HEFT_OK;
}

static bool view_transpose(const heft_call *call, int output, int64_t *offset)
{
    heft_array *y = call->outputs[output];
    for (int axis = 0; axis < y->rank; axis++)
        y->strides[axis] = call->inputs[0]->strides[source_axis(call, axis)];
    *offset = 0;
    return true;
}

/* ---- Slice ---- */

typedef struct slice {
    int axis;
    int64_t start;
    int64_t step;
    int64_t length;
} slice;

static int64_t slice_bound(int64_t index, int64_t dim, int64_t low, int64_t high)
{
    return heft_clamp(index < 0 ? index + dim : index, low, high);
}

static heft_status read_slice(const heft_call *call, int64_t i, slice *result)
{
    const heft_array *x = call->inputs[0];
    const heft_array *axes = heft_optional_input(call, 3);
    const heft_array *steps = heft_optional_input(call, 4);
    HEFT_TRY(heft_check_axis(call, axes ? heft_get_int(axes, i) : i, x->rank, &result->axis));
    int64_t step = steps ? heft_get_int(steps, i) : 1;
    if (step == 0)
        return heft_reject(call, "the step along axis %d is 0", result->axis);

    int64_t dim = x->dims[result->axis];
    int64_t last = step > 0 ? dim : dim - 1;
    int64_t start = slice_bound(heft_get_int(call->inputs[1], i), dim, 0, last);
    int64_t end = slice_bound(heft_get_int(call->inputs[2], i), dim, step > 0 ? 0 : -1, last);
    int64_t span = step > 0 ? end - start : start - end;
    int64_t distance = step > 0 ? step : -heft_max(step, -INT64_MAX);
    result->start = start;
    result->length = span > 0 ? heft_ceil_div(span, distance) : 0;
    /* A step that is never taken could overflow a stride. */
    result->step = result->length > 1 ? step : 1;
    return HEFT_OK;
}

static heft_status infer_slice(const heft_call *call)
{
    int64_t count = heft_array_count(call->inputs[1]);
    for (int input = 2; input <= 4; input++)
        if (input == 2 || heft_optional_input(call, input))
            HEFT_TRY(heft_expect_count(call, input, count));

    HEFT_TRY(heft_infer_same_shape(call));
    unsigned seen = 0;
    for (int64_t i = 0; i < count; i++) {
        slice part;
        HEFT_TRY(read_slice(call, i, &part));
        if (heft_has_bit(seen, part.axis))
            return heft_reject(call, "axis %d is listed twice", part.axis);
        seen |= HEFT_BIT(part.axis);
        call->outputs[0]->dims[part.axis] = part.length;
    }
    return HEFT_OK;
}

static bool view_slice(const heft_call *call, int output, int64_t *offset)
{
    const heft_array *x = call->inputs[0];
    heft_array *y = call->outputs[output];
    memcpy(y->strides, x->strides, sizeof y->strides);
    *offset = 0;
    for (int64_t i = 0; i < heft_array_count(call->inputs[1]); i++) {
        slice part;
        if (read_slice(call, i, &part) != HEFT_OK)
            return false;
        *offset += part.start * x->strides[part.axis];
        y->strides[part.axis] *= part.step;
    }
    return true;
}

/* ---- Split ---- */

static heft_status parse_split(const heft_node *node, void *params, heft_error *error)
{
    int64_t parts = heft_attr_int(node, "num_outputs", node->output_count);
    if (parts != node->output_count)
        return heft_fail(error, HEFT_BAD_MODEL, "num_outputs is %" PRId64 " but it has %d outputs",
                         parts, node->output_count);
    return heft_parse_plain_axis(node, params, error);
}

static int64_t part_length(const heft_call *call, int64_t dim, int part)
{
    const heft_array *lengths = heft_optional_input(call, 1);
    if (lengths)
        return heft_get_int(lengths, part);
    int64_t even = heft_ceil_div(dim, call->output_count);
    return heft_clamp(dim - part * even, 0, even);
}

static heft_status infer_split(const heft_call *call)
{
    const heft_array *x = call->inputs[0];
    int axis;
    HEFT_TRY(heft_check_axis(call, heft_plain_axis(call), x->rank, &axis));
    if (heft_optional_input(call, 1))
        HEFT_TRY(heft_expect_count(call, 1, call->output_count));

    HEFT_TRY(heft_infer_same_shape(call));
    int64_t left = x->dims[axis];
    for (int part = 0; part < call->output_count && left >= 0; part++) {
        int64_t length = part_length(call, x->dims[axis], part);
        if (length < 0)
            return heft_reject(call, "part %d has the negative length %" PRId64, part, length);
        left -= length;
        if (call->outputs[part])
            call->outputs[part]->dims[axis] = length;
    }
    if (left != 0)
        return heft_reject(call, "the parts' lengths do not add up to that of axis %d of %s", axis,
                           heft_shape_text(x).text);
    return HEFT_OK;
}

static bool view_split(const heft_call *call, int output, int64_t *offset)
{
    const heft_array *x = call->inputs[0];
    int64_t axis = heft_plain_axis(call);
    if (axis < 0)
        axis += x->rank;
    memcpy(call->outputs[output]->strides, x->strides, sizeof x->strides);
    for (int part = output - 1; part >= 0; part--) {
        int64_t length = part_length(call, x->dims[axis], part);
        *offset += length * x->strides[axis];
        if (call->outputs[part] && length > 0)
            break; /* the offset was this part's */
    }
    return true;
}

/* ---- Expand ---- */

static heft_status infer_expand(const heft_call *call)
{
    HEFT_TRY(heft_shape_from_input(call, 1, call->outputs[0]));
    return heft_broadcast_into(call, call->outputs[0], call->inputs[0]);
}

static bool view_expand(const heft_call *call, int output, int64_t *offset)
{
    heft_array *y = call->outputs[output];
    for (int axis = 0; axis < y->rank; axis++)
        y->strides[axis] = heft_broadcast_stride(call->inputs[0], y->rank, axis);
    *offset = 0;
    return true;
}

/* clang-format off */
const heft_op heft_view_ops[] = {
    {"Transpose", {1, 1}, {1, 1}, HEFT_OP_REARRANGES, HEFT_TENSORS,
     .params_size = sizeof(transpose_params), .parse = parse_transpose, .infer = infer_transpose,
     .view = view_transpose, .attributes = {.integers = "perm"}},
    {"Slice", {3, 5}, {1, 1}, .accepts = HEFT_TENSORS,
     .shape_inputs = HEFT_BIT(1) | HEFT_BIT(2) | HEFT_BIT(3) | HEFT_BIT(4),
     .infer = infer_slice, .view = view_slice},
    {"Split", {1, 2}, {0, HEFT_VARIADIC}, .accepts = HEFT_TENSORS, .shape_inputs = HEFT_BIT(1),
     .params_size = sizeof(int64_t), .parse = parse_split, .infer = infer_split,
     .view = view_split, .attributes = {.integer = "axis"}},
    {"Expand", {2, 2}, {1, 1}, .accepts = HEFT_TENSORS, .shape_inputs = HEFT_BIT(1),
     .infer = infer_expand, .view = view_expand},
    {NULL},
};
/* clang-format on */
