/* Operators that make a tensor from a shape or a few numbers. */
#include <math.h>

#include "ops/families.h"
#include "ops/movement/movement.h"

/* ---- Shape and Size ---- */

typedef struct shape_params {
    int64_t start;
    int64_t end;
} shape_params;

static heft_status parse_shape(const heft_node *node, void *params, heft_error *error)
{
    (void)error;
    shape_params *shape = params;
    shape->start = heft_attr_int(node, "start", 0);
    shape->end = heft_attr_int(node, "end", HEFT_MAX_RANK);
    return HEFT_OK;
}

static int64_t clamp_axis(int64_t axis, int rank)
{
    return heft_clamp(axis < 0 ? axis + rank : axis, 0, rank);
}

static heft_status infer_shape(const heft_call *call)
{
    const shape_params *shape = call->params;
    int rank = call->inputs[0]->rank;
    int64_t count = heft_max(clamp_axis(shape->end, rank) - clamp_axis(shape->start, rank), 0);
    heft_set_shape(call->outputs[0], 1, &count);
    return HEFT_OK;
}

static heft_status run_shape(const heft_call *call)
{
    const shape_params *shape = call->params;
    const heft_array *x = call->inputs[0];
    const heft_array *y = call->outputs[0];
    memcpy(y->data, x->dims + clamp_axis(shape->start, x->rank), heft_array_bytes(y));
    return HEFT_OK;
}

static heft_status infer_size(const heft_call *call)
{
    call->outputs[0]->rank = 0;
    return HEFT_OK;
}

static heft_status run_size(const heft_call *call)
{
    heft_put_int(call->outputs[0], 0, heft_array_count(call->inputs[0]));
    return HEFT_OK;
}

/* ---- ConstantOfShape ---- */

typedef struct fill_params {
    heft_type type;
    const void *value;
} fill_params;

static heft_status parse_fill(const heft_node *node, void *params, heft_error *error)
{
    fill_params *fill = params;
    const heft_array *value = heft_attr_array(node, "value");
    if (value && heft_array_count(value) != 1)
        return heft_fail(error, HEFT_BAD_MODEL, "value has shape %s; expected one element",
                         heft_shape_text(value).text);
    fill->type = value ? value->type : HEFT_FLOAT32;
    fill->value = value ? value->data : heft_zero_element(HEFT_FLOAT32);
    return HEFT_OK;
}

static heft_status type_fill(const heft_node *node, heft_error *error)
{
    (void)error;
    heft_set_output_type(node, 0, ((const fill_params *)node->params)->type);
    return HEFT_OK;
}

static heft_status infer_fill(const heft_call *call)
{
    return heft_shape_from_input(call, 0, call->outputs[0]);
}

static heft_status run_fill(const heft_call *call)
{
    const fill_params *fill = call->params;
    heft_fill(call->share, call->outputs[0], fill->value);
    return HEFT_OK;
}

/* ---- Range ---- */

/* In unsigned arithmetic, which holds the distance between any two int64s. */
static double integer_range_length(int64_t start, int64_t limit, int64_t delta)
{
    if (delta > 0 ? limit <= start : limit >= start)
        return 0;
    uint64_t span = (uint64_t)heft_max(start, limit) - (uint64_t)heft_min(start, limit);
    uint64_t step = delta > 0 ? (uint64_t)delta : 0 - (uint64_t)delta;
    uint64_t length = (span - 1) / step + 1;
    return (double)length;
}

static double range_length(const heft_array *start, const heft_array *limit,
                           const heft_array *delta)
{
    if (!heft_type_is(start->type, HEFT_FLOATS))
        return integer_range_length(heft_get_int(start, 0), heft_get_int(limit, 0),
                                    heft_get_int(delta, 0));
    double span = heft_get(limit, 0) - heft_get(start, 0);
    if (start->type != HEFT_FLOAT64)
        span = (float)span;
    return ceil(span / heft_get(delta, 0));
}

static heft_status infer_range(const heft_call *call)
{
    const heft_array *const *inputs = call->inputs;
    for (int i = 0; i < 3; i++)
        HEFT_TRY(heft_expect_count(call, i, 1));
    double delta = heft_get(inputs[2], 0);
    double length = delta == 0 ? INFINITY : range_length(inputs[0], inputs[1], inputs[2]);
    if (!(length < 0x1p62))
        return heft_reject(call, "the range from %g to %g in steps of %g has too many elements",
                           heft_get(inputs[0], 0), heft_get(inputs[1], 0), delta);
    int64_t count = length > 0 ? (int64_t)length : 0;
    heft_set_shape(call->outputs[0], 1, &count);
    return HEFT_OK;
}

HEFT_SPECIALIZED void count_reals(const heft_call *call, heft_type type, int64_t first, int64_t end)
{
    void *y = call->outputs[0]->data;
    double start = heft_get(call->inputs[0], 0);
    double delta = heft_get(call->inputs[2], 0);
    for (int64_t i = first; i < end; i++)
        heft_store_real(type, y, i, start + (double)i * delta);
}

HEFT_SPECIALIZED void count_integers(const heft_call *call, heft_type type, int64_t first,
                                     int64_t end)
{
    void *y = call->outputs[0]->data;
    uint64_t start = (uint64_t)heft_get_int(call->inputs[0], 0);
    uint64_t delta = (uint64_t)heft_get_int(call->inputs[2], 0);
    uint64_t value = start + (uint64_t)first * delta;
    uint32_t low = (uint32_t)value; /* counted apart, so that it fills whole vectors */
    for (int64_t i = first; i < end; i++, value += delta, low += (uint32_t)delta) {
        if (type == HEFT_INT32)
            ((uint32_t *)y)[i] = low;
        else
            heft_store_int(type, y, i, (int64_t)value);
    }
}

static void count_range(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const heft_call *call = argument;
    heft_type type = call->outputs[0]->type;
    if (type == HEFT_INT64)
        count_integers(call, HEFT_INT64, first, end);
    else if (type == HEFT_INT32)
        count_integers(call, HEFT_INT32, first, end);
    else if (type == HEFT_FLOAT32)
        count_reals(call, HEFT_FLOAT32, first, end);
    else if (heft_type_is(type, HEFT_FLOATS))
        count_reals(call, type, first, end);
    else
        count_integers(call, type, first, end);
}

static heft_status run_range(const heft_call *call)
{
    heft_parallel_ranges(call->share, call->outputs[0]->dims[0], 2, count_range, call);
    return HEFT_OK;
}

/* ---- EyeLike ---- */

static heft_status parse_eye(const heft_node *node, void *params, heft_error *error)
{
    (void)error;
    *(int64_t *)params = heft_attr_int(node, "k", 0);
    return HEFT_OK;
}

static heft_status type_eye(const heft_node *node, heft_error *error)
{
    heft_type type;
    HEFT_TRY(heft_attr_type(node, "dtype", node->inputs[0]->type, &type, error));
    if (!heft_type_is(type, HEFT_REALS))
        return heft_fail(error, HEFT_UNSUPPORTED, "dtype cannot be %s", heft_type_name(type));
    heft_set_output_type(node, 0, type);
    return HEFT_OK;
}

static heft_status infer_eye(const heft_call *call)
{
    HEFT_TRY(heft_expect_rank(call, 0, 2, 2));
    return heft_infer_same_shape(call);
}

static heft_status run_eye(const heft_call *call)
{
    const heft_array *y = call->outputs[0];
    int64_t rows = y->dims[0];
    int64_t columns = y->dims[1];
    int64_t shift = heft_clamp(*(const int64_t *)call->params, -rows, columns);
    heft_fill(call->share, y, &(double){0});
    for (int64_t row = heft_max(-shift, 0); row < heft_min(rows, columns - shift); row++)
        heft_put_int(y, row * columns + row + shift, 1);
    return HEFT_OK;
}

/* ---- OneHot ---- */

static heft_status parse_one_hot(const heft_node *node, void *params, heft_error *error)
{
    (void)error;
    *(int64_t *)params = heft_attr_int(node, "axis", -1);
    return HEFT_OK;
}

static heft_status type_one_hot(const heft_node *node, heft_error *error)
{
    heft_set_output_type(node, 0, node->inputs[2]->type);
    return heft_expect_numbers(node, 0, HEFT_BIT(0), error);
}

static heft_status infer_one_hot(const heft_call *call)
{
    const heft_array *indices = call->inputs[0];
    heft_array *y = call->outputs[0];
    int axis;
    HEFT_TRY(heft_check_axis(call, heft_plain_axis(call), indices->rank + 1, &axis));
    HEFT_TRY(heft_check_rank(call, indices->rank + 1));
    HEFT_TRY(heft_expect_count(call, 1, 1));
    HEFT_TRY(heft_expect_count(call, 2, 2));
    heft_set_shape(y, axis, indices->dims);
    y->dims[y->rank++] = heft_get_int(call->inputs[1], 0);
    return heft_append_dims(call, y, indices, axis, indices->rank);
}

static heft_status run_one_hot(const heft_call *call)
{
    const heft_array *indices = call->inputs[0];
    const heft_array *values = call->inputs[2];
    const heft_array *y = call->outputs[0];
    int axis;
    HEFT_TRY(heft_check_axis(call, heft_plain_axis(call), y->rank, &axis));
    int64_t depth = y->dims[axis];
    int64_t inner = heft_dims_product(y, axis + 1, y->rank);
    size_t size = heft_element_size(y);

    heft_fill(call->share, y, values->data);
    for (int64_t i = 0; i < heft_array_count(indices); i++) {
        int64_t index = heft_get_int(indices, i);
        if (index < -depth || index >= depth)
            continue;
        int64_t row = i / inner * depth + (index < 0 ? index + depth : index);
        heft_move_bytes(heft_array_at(y, row * inner + i % inner), heft_array_at(values, 1), size);
    }
    return HEFT_OK;
}

/* clang-format off */
const heft_op heft_generate_ops[] = {
    {"Shape", {1, 1}, {1, 1}, HEFT_OP_SHAPE_ONLY, HEFT_TENSORS, .params_size = sizeof(shape_params),
     .parse = parse_shape, .types = heft_types_int64, .infer = infer_shape, .reference = run_shape,
     .attributes = {.integer = "end start"}},
    {"Size", {1, 1}, {1, 1}, HEFT_OP_SHAPE_ONLY, HEFT_TENSORS, .types = heft_types_int64,
     .infer = infer_size, .reference = run_size},
    {"ConstantOfShape", {1, 1}, {1, 1}, HEFT_OP_THREADED,
     .shape_inputs = HEFT_BIT(0),
     .params_size = sizeof(fill_params), .parse = parse_fill, .types = type_fill,
     .infer = infer_fill, .reference = run_fill, .attributes = {.tensor = "value"}},
    {"Range", {3, 3}, {1, 1}, HEFT_OP_THREADED,
     .same_type = HEFT_ALL_BITS,
     .shape_inputs = HEFT_BIT(0) | HEFT_BIT(1) | HEFT_BIT(2),
     .infer = infer_range, .reference = run_range, .attributes = {.integer = "stash_type"}},
    {"EyeLike", {1, 1}, {1, 1}, HEFT_OP_THREADED,
     .params_size = sizeof(int64_t), .parse = parse_eye,
     .types = type_eye, .infer = infer_eye, .reference = run_eye,
     .attributes = {.integer = "dtype k"}},
    {"OneHot", {3, 3}, {1, 1}, HEFT_OP_THREADED,
     .accepts = HEFT_TENSORS, .shape_inputs = HEFT_BIT(1),
     .params_size = sizeof(int64_t), .parse = parse_one_hot, .types = type_one_hot,
     .infer = infer_one_hot, .reference = run_one_hot, .attributes = {.integer = "axis"}},
    {NULL},
};
/* clang-format on */
