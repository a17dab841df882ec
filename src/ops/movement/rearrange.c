/* Operators that move elements within a tensor by a fixed pattern. */
#include <inttypes.h>

#include "graph/walk.h"
#include "ops/families.h"
#include "ops/movement/movement.h"

/* ---- DepthToSpace and SpaceToDepth ---- */

typedef struct block_params {
    int64_t size;
    int channel_first; /* mode CRD */
} block_params;

static heft_status parse_block(const heft_node *node, void *params, heft_error *error)
{
    static const char *const modes[] = {"DCR", "CRD", NULL};
    block_params *block = params;
    block->size = heft_attr_int(node, "blocksize", 0);
    if (block->size < 1 || block->size > INT16_MAX)
        return heft_fail(error, HEFT_BAD_MODEL, "blocksize is %" PRId64 "; expected 1 to %d",
                         block->size, INT16_MAX);
    return heft_attr_choice(node, "mode", modes, &block->channel_first, error);
}

static heft_status infer_depth_to_space(const heft_call *call)
{
    int64_t size = ((const block_params *)call->params)->size;
    const int64_t *x = call->inputs[0]->dims;
    HEFT_TRY(heft_expect_rank(call, 0, 4, 4));
    if (x[1] % (size * size) != 0)
        return heft_reject(call, "%" PRId64 " channels do not divide into blocks of %" PRId64, x[1],
                           size * size);
    heft_set_shape(call->outputs[0], 4,
                   (int64_t[]){x[0], x[1] / (size * size), x[2] * size, x[3] * size});
    return HEFT_OK;
}

static heft_status infer_space_to_depth(const heft_call *call)
{
    int64_t size = ((const block_params *)call->params)->size;
    const int64_t *x = call->inputs[0]->dims;
    HEFT_TRY(heft_expect_rank(call, 0, 4, 4));
    int64_t channels;
    if (x[2] % size != 0 || x[3] % size != 0 ||
        __builtin_mul_overflow(x[1], size * size, &channels))
        return heft_reject(call, "the shape %s does not divide into blocks of side %" PRId64,
                           heft_shape_text(call->inputs[0]).text, size);
    heft_set_shape(call->outputs[0], 4, (int64_t[]){x[0], channels, x[2] / size, x[3] / size});
    return HEFT_OK;
}

/* Shows both forms as [batch, channel, row, row in block, column, column in block]. */
static void split_blocks(const block_params *block, heft_array *depth, heft_array *space)
{
    int64_t side = block->size;
    int64_t channels = space->dims[1];
    const int64_t dims[] = {depth->dims[0], channels, depth->dims[2], side, depth->dims[3], side};

    const int64_t *s = space->strides;
    const int64_t in_space[] = {s[0], s[1], s[2] * side, s[2], s[3] * side, s[3]};
    const int64_t *d = depth->strides;
    int64_t channel = block->channel_first ? d[1] * side * side : d[1];
    int64_t cell = block->channel_first ? d[1] : d[1] * channels;
    const int64_t in_depth[] = {d[0], channel, d[2], cell * side, d[3], cell};

    heft_set_shape(space, HEFT_COUNT(dims), dims);
    heft_set_shape(depth, HEFT_COUNT(dims), dims);
    memcpy(space->strides, in_space, sizeof in_space);
    memcpy(depth->strides, in_depth, sizeof in_depth);
}

static bool depth_to_space(const heft_call *call, heft_array *to, heft_array *from)
{
    *to = *call->outputs[0];
    *from = *call->inputs[0];
    split_blocks(call->params, from, to);
    return true;
}

static bool space_to_depth(const heft_call *call, heft_array *to, heft_array *from)
{
    *to = *call->outputs[0];
    *from = *call->inputs[0];
    split_blocks(call->params, to, from);
    return true;
}

static heft_status run_blocks(const heft_call *call)
{
    heft_array to;
    heft_array from;
    call->node->op->as_copy(call, &to, &from);
    heft_array_copy(&to, &from);
    return HEFT_OK;
}

/* ---- Trilu ---- */

static heft_status parse_triangle(const heft_node *node, void *params, heft_error *error)
{
    (void)error;
    bool *upper = params;
    *upper = heft_attr_int(node, "upper", 1) != 0;
    return HEFT_OK;
}

static heft_status infer_triangle(const heft_call *call)
{
    HEFT_TRY(heft_expect_rank(call, 0, 2, HEFT_MAX_RANK));
    if (heft_optional_input(call, 1))
        HEFT_TRY(heft_expect_count(call, 1, 1));
    return heft_infer_same_shape(call);
}

static void triangle_rows(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const heft_call *call = argument;
    const bool *upper = call->params;
    const heft_array *k = heft_optional_input(call, 1);
    const heft_array *x = call->inputs[0];
    const heft_array *y = call->outputs[0];
    int64_t rows = y->dims[y->rank - 2];
    int64_t columns = y->dims[y->rank - 1];
    int64_t shift = heft_clamp(k ? heft_get_int(k, 0) : 0, -rows, columns);
    size_t size = heft_element_size(y);
    for (int64_t row = first; row < end; row++) {
        int64_t left = heft_clamp(row % rows + shift + !*upper, 0, columns);
        int64_t kept = *upper ? columns - left : left;
        int64_t kept_at = row * columns + (*upper ? left : 0);
        int64_t zeros_at = row * columns + (*upper ? 0 : left);
        if (y->data != x->data)
            memcpy(heft_array_at(y, kept_at), heft_array_at(x, kept_at), (size_t)kept * size);
        heft_repeat_bytes(heft_array_at(y, zeros_at), columns - kept, heft_zero_element(y->type),
                          size);
    }
}

static heft_status run_triangle(const heft_call *call)
{
    const heft_array *y = call->outputs[0];
    int64_t cost = heft_moving_cost((size_t)y->dims[y->rank - 1] * heft_element_size(y));
    heft_parallel_ranges(call->share, heft_dims_product(y, 0, y->rank - 1), cost, triangle_rows,
                         call);
    return HEFT_OK;
}

/* ---- ReverseSequence ---- */

static heft_status parse_reverse(const heft_node *node, void *params, heft_error *error)
{
    int64_t batch_axis = heft_attr_int(node, "batch_axis", 1);
    int64_t time_axis = heft_attr_int(node, "time_axis", 0);
    if ((batch_axis != 0 && batch_axis != 1) || time_axis != 1 - batch_axis)
        return heft_fail(error, HEFT_BAD_MODEL,
                         "batch_axis is %" PRId64 " and time_axis is %" PRId64
                         "; expected 0 and 1 in either order",
                         batch_axis, time_axis);
    *(int *)params = (int)batch_axis;
    return HEFT_OK;
}

static heft_status infer_reverse(const heft_call *call)
{
    int batch_axis = *(const int *)call->params;
    HEFT_TRY(heft_expect_rank(call, 0, 2, HEFT_MAX_RANK));
    HEFT_TRY(heft_expect_count(call, 1, call->inputs[0]->dims[batch_axis]));
    return heft_infer_same_shape(call);
}

/* A unit is one step of one sequence, in the output's order. */
static void reverse_steps(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const heft_call *call = argument;
    int batch_axis = *(const int *)call->params;
    const heft_array *x = call->inputs[0];
    const char *from = x->data;
    char *to = call->outputs[0]->data;
    size_t size = (size_t)heft_dims_product(x, 2, x->rank) * heft_element_size(x);
    int64_t place[] = {first / x->dims[1], first % x->dims[1]};
    for (int64_t unit = first; unit < end; unit++, heft_next_position(place, x->dims, 2)) {
        int64_t length = heft_get_int(call->inputs[1], place[batch_axis]);
        int64_t source[] = {place[0], place[1]};
        if (place[1 - batch_axis] < length)
            source[1 - batch_axis] = length - 1 - place[1 - batch_axis];
        heft_move_bytes(to + (size_t)unit * size,
                        from + (size_t)(source[0] * x->dims[1] + source[1]) * size, size);
    }
}

static heft_status run_reverse(const heft_call *call)
{
    int batch_axis = *(const int *)call->params;
    const heft_array *x = call->inputs[0];
    int64_t steps = x->dims[1 - batch_axis];
    for (int64_t batch = 0; batch < x->dims[batch_axis]; batch++) {
        int64_t length = heft_get_int(call->inputs[1], batch);
        if (length < 0 || length > steps)
            return heft_reject(call, "a sequence has length %" PRId64 "; expected 0 to %" PRId64,
                               length, steps);
    }
    int64_t units = heft_dims_product(x, 0, 2);
    int64_t cost = 8 + heft_moving_cost(heft_array_bytes(x)) / units;
    heft_parallel_ranges(call->share, units, cost, reverse_steps, call);
    return HEFT_OK;
}

/* clang-format off */
const heft_op heft_rearrange_ops[] = {
    {"DepthToSpace", {1, 1}, {1, 1}, .accepts = HEFT_TENSORS, .params_size = sizeof(block_params),
     .parse = parse_block, .infer = infer_depth_to_space, .reference = run_blocks,
     .as_copy = depth_to_space, .attributes = {.integer = "blocksize", .string = "mode"}},
    {"SpaceToDepth", {1, 1}, {1, 1}, .accepts = HEFT_TENSORS, .params_size = sizeof(block_params),
     .parse = parse_block, .infer = infer_space_to_depth, .reference = run_blocks,
     .as_copy = space_to_depth, .attributes = {.integer = "blocksize", .string = "mode"}},
    {"Trilu", {1, 2}, {1, 1}, HEFT_OP_THREADED, .accepts = HEFT_TENSORS,
     .params_size = sizeof(bool),
     .parse = parse_triangle, .types = heft_types_indexed, .infer = infer_triangle,
     .reference = run_triangle, .attributes = {.integer = "upper"},
     .aliases = {{HEFT_OVERWRITES, 0, HEFT_BIT(0)}}},
    {"ReverseSequence", {2, 2}, {1, 1}, HEFT_OP_THREADED, .accepts = HEFT_TENSORS,
     .params_size = sizeof(int),
     .parse = parse_reverse, .types = heft_types_indexed, .infer = infer_reverse,
     .reference = run_reverse, .attributes = {.integer = "batch_axis time_axis"}},
    {NULL},
};
/* clang-format on */
