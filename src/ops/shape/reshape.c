/* Operators that give the same elements, in the same order, another shape. */
#include "graph/build.h"
#include "graph/layout.h"
#include "ops/families.h"
#include "ops/movement/movement.h"

static heft_status lower_identity(heft_node *node, heft_error *error)
{
    (void)error;
    heft_emit_result(node, 0, node->inputs[0]);
    return HEFT_OK;
}

static bool view(const heft_call *call, int output, int64_t *offset)
{
    *offset = 0;
    return heft_reshape_strides(call->inputs[0], call->outputs[output]);
}

static heft_status parse_reshape(const heft_node *node, void *params, heft_error *error)
{
    (void)error;
    bool *allow_zero = params;
    *allow_zero = heft_attr_int(node, "allowzero", 0) != 0;
    return HEFT_OK;
}

static heft_status reject_reshape(const heft_call *call, const char *reason)
{
    heft_array wanted;
    HEFT_TRY(heft_shape_from_input(call, 1, &wanted));
    return heft_reject(call, "cannot reshape %s to %s: %s", heft_shape_text(call->inputs[0]).text,
                       heft_shape_text(&wanted).text, reason);
}

static int64_t product_without_zeros(const heft_array *array)
{
    int64_t product = 1;
    for (int axis = 0; axis < array->rank; axis++)
        product *= heft_max(array->dims[axis], 1);
    return product;
}

/* The length of the axis given as -1, which is 1 for now. Where the others already make the
 * result empty, any length would do, and it is the one that a longer input would have had. */
static int64_t inferred_length(const heft_array *x, const heft_array *y)
{
    int64_t known = heft_array_count(y);
    if (known == 0)
        return product_without_zeros(x) / product_without_zeros(y);
    return heft_array_count(x) / known;
}

static heft_status infer_reshape(const heft_call *call)
{
    const bool *allow_zero = call->params;
    const heft_array *x = call->inputs[0];
    heft_array *y = call->outputs[0];
    HEFT_TRY(heft_shape_from_input(call, 1, y));

    int inferred = -1;
    for (int axis = 0; axis < y->rank; axis++) {
        if (y->dims[axis] == -1) {
            if (inferred >= 0)
                return reject_reshape(call, "only one dimension may be -1");
            inferred = axis;
            y->dims[axis] = 1;
        } else if (y->dims[axis] == 0 && !*allow_zero) {
            if (axis >= x->rank)
                return reject_reshape(call, "a 0 copies a dimension that the input lacks");
            y->dims[axis] = x->dims[axis];
        }
    }
    HEFT_TRY(heft_check_shape(y, call->error));
    if (inferred >= 0)
        y->dims[inferred] = inferred_length(x, y);
    if (heft_array_count(y) != heft_array_count(x))
        return reject_reshape(call, "the numbers of elements differ");
    return HEFT_OK;
}

static heft_status parse_flatten(const heft_node *node, void *params, heft_error *error)
{
    (void)error;
    *(int64_t *)params = heft_attr_int(node, "axis", 1);
    return HEFT_OK;
}

static heft_status infer_flatten(const heft_call *call)
{
    const heft_array *x = call->inputs[0];
    int axis = x->rank;
    if (heft_plain_axis(call) != x->rank)
        HEFT_TRY(heft_check_axis(call, heft_plain_axis(call), x->rank, &axis));
    int64_t dims[] = {heft_dims_product(x, 0, axis), heft_dims_product(x, axis, x->rank)};
    heft_set_shape(call->outputs[0], 2, dims);
    return HEFT_OK;
}

static heft_status infer_squeeze(const heft_call *call)
{
    const heft_array *x = call->inputs[0];
    const heft_array *axes = heft_optional_input(call, 1);
    heft_array *y = call->outputs[0];
    unsigned listed = 0;
    if (axes)
        HEFT_TRY(heft_check_axes(call, axes, x->rank, &listed));

    y->rank = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        bool dropped = axes ? heft_has_bit(listed, axis) : x->dims[axis] == 1;
        if (!dropped)
            y->dims[y->rank++] = x->dims[axis];
        else if (x->dims[axis] != 1)
            return heft_reject(call, "cannot squeeze axis %d of %s; expected a length of 1", axis,
                               heft_shape_text(x).text);
    }
    return HEFT_OK;
}

static heft_status infer_unsqueeze(const heft_call *call)
{
    const heft_array *x = call->inputs[0];
    heft_array *y = call->outputs[0];
    int64_t rank = x->rank + heft_array_count(call->inputs[1]);
    HEFT_TRY(heft_check_rank(call, rank));
    y->rank = (int)rank;

    unsigned added;
    HEFT_TRY(heft_check_axes(call, call->inputs[1], y->rank, &added));
    for (int axis = 0, kept = 0; axis < y->rank; axis++)
        y->dims[axis] = heft_has_bit(added, axis) ? 1 : x->dims[kept++];
    return HEFT_OK;
}

/* heft.AlignAxes(B, A) appends axes to B until its first lines up with A's `axis`, which turns
 * the broadcasting of opset 6 into NumPy's. */
static heft_status infer_align_axes(const heft_call *call)
{
    const heft_array *b = call->inputs[0];
    const heft_array *a = call->inputs[1];
    heft_array *y = call->outputs[0];
    heft_set_shape(y, b->rank, b->dims);
    if (heft_array_count(b) == 1)
        return HEFT_OK;

    int axis;
    HEFT_TRY(heft_check_axis(call, heft_plain_axis(call), a->rank, &axis));
    if (axis + b->rank > a->rank)
        return heft_reject(call, "the shape %s does not fit in %s from axis %d on",
                           heft_shape_text(b).text, heft_shape_text(a).text, axis);
    while (axis + y->rank < a->rank)
        y->dims[y->rank++] = 1;
    return HEFT_OK;
}

/* clang-format off */
const heft_op heft_reshape_ops[] = {
    {"Identity", {1, 1}, {1, 1}, .accepts = HEFT_ANYTHING, .lower = lower_identity},
    {"Reshape", {2, 2}, {1, 1}, HEFT_OP_REARRANGES, HEFT_TENSORS, .shape_inputs = HEFT_BIT(1),
     .params_size = sizeof(bool), .parse = parse_reshape, .infer = infer_reshape, .view = view,
     .attributes = {.integer = "allowzero"}},
    {"Flatten", {1, 1}, {1, 1}, HEFT_OP_REARRANGES, HEFT_TENSORS, .params_size = sizeof(int64_t),
     .parse = parse_flatten, .infer = infer_flatten, .view = view,
     .attributes = {.integer = "axis"}},
    {"Squeeze", {1, 2}, {1, 1}, HEFT_OP_REARRANGES, HEFT_TENSORS, .shape_inputs = HEFT_BIT(1),
     .infer = infer_squeeze, .view = view},
    {"Unsqueeze", {2, 2}, {1, 1}, HEFT_OP_REARRANGES, HEFT_TENSORS, .shape_inputs = HEFT_BIT(1),
     .infer = infer_unsqueeze, .view = view},
    {"heft.AlignAxes", {2, 2}, {1, 1}, .accepts = HEFT_TENSORS, .params_size = sizeof(int64_t),
     .parse = heft_parse_plain_axis, .infer = infer_align_axes, .view = view},
    {NULL},
};
/* clang-format on */
