/* Operators that move elements within a tensor by a fixed pattern. */
#include <inttypes.h>

#include "graph/layout.h"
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

/* Shows both forms as [batch, channel, row in block, column in block, row, column]. */
static void match_blocks(const block_params *block, heft_array *depth, heft_array *space)
{
    int64_t n = depth->dims[0];
    int64_t c = space->dims[1];
    int64_t h = depth->dims[2];
    int64_t w = depth->dims[3];
    int64_t b = block->size;
    *space = heft_array_make(space->type, 6, (int64_t[]){n, c, h, b, w, b}, space->data);
    *space = heft_permuted(space, (int[]){0, 1, 3, 5, 2, 4});
    if (block->channel_first) {
        *depth = heft_array_make(depth->type, 6, space->dims, depth->data);
    } else {
        *depth = heft_array_make(depth->type, 6, (int64_t[]){n, b, b, c, h, w}, depth->data);
        *depth = heft_permuted(depth, (int[]){0, 3, 1, 2, 4, 5});
    }
}

static heft_status run_depth_to_space(const heft_call *call)
{
    heft_array depth = *call->inputs[0];
    heft_array space = *call->outputs[0];
    match_blocks(call->params, &depth, &space);
    heft_array_copy(&space, &depth);
    return HEFT_OK;
}

static heft_status run_space_to_depth(const heft_call *call)
{
    heft_array space = *call->inputs[0];
    heft_array depth = *call->outputs[0];
    match_blocks(call->params, &depth, &space);
    heft_array_copy(&depth, &space);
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

static heft_status run_triangle(const heft_call *call)
{
    const bool *upper = call->params;
    const heft_array *k = heft_optional_input(call, 1);
    const heft_array *y = call->outputs[0];
    int64_t rows = y->dims[y->rank - 2];
    int64_t columns = y->dims[y->rank - 1];
    int64_t all_rows = heft_dims_product(y, 0, y->rank - 1);
    int64_t shift = heft_clamp(k ? heft_get_int(k, 0) : 0, -rows, columns);

    heft_array_copy(y, call->inputs[0]);
    for (int64_t row = 0; row < all_rows; row++) {
        int64_t diagonal = row % rows + shift;
        int64_t first = *upper ? 0 : heft_clamp(diagonal + 1, 0, columns);
        int64_t end = *upper ? heft_clamp(diagonal, 0, columns) : columns;
        heft_repeat_bytes(heft_array_at(y, row * columns + first), end - first,
                          heft_zero_element(y->type), heft_element_size(y));
    }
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

static heft_status run_reverse(const heft_call *call)
{
    int batch_axis = *(const int *)call->params;
    const heft_array *x = call->inputs[0];
    int64_t steps = x->dims[1 - batch_axis];
    int64_t inner = heft_dims_product(x, 2, x->rank);
    int64_t batch_stride = batch_axis == 0 ? steps * inner : inner;
    int64_t time_stride = batch_axis == 0 ? inner : x->dims[1] * inner;
    for (int64_t batch = 0; batch < x->dims[batch_axis]; batch++) {
        int64_t length = heft_get_int(call->inputs[1], batch);
        if (length < 0 || length > steps)
            return heft_reject(call, "a sequence has length %" PRId64 "; expected 0 to %" PRId64,
                               length, steps);
        for (int64_t to = 0; to < steps; to++) {
            int64_t from = to < length ? length - 1 - to : to;
            heft_move_bytes(
                heft_array_at(call->outputs[0], batch * batch_stride + to * time_stride),
                heft_array_at(x, batch * batch_stride + from * time_stride),
                (size_t)inner * heft_element_size(x));
        }
    }
    return HEFT_OK;
}

/* clang-format off */
const heft_op heft_rearrange_ops[] = {
    {"DepthToSpace", {1, 1}, {1, 1}, .accepts = HEFT_TENSORS, .params_size = sizeof(block_params),
     .parse = parse_block, .infer = infer_depth_to_space, .reference = run_depth_to_space,
     .attributes = {.integer = "blocksize", .string = "mode"}},
    {"SpaceToDepth", {1, 1}, {1, 1}, .accepts = HEFT_TENSORS, .params_size = sizeof(block_params),
     .parse = parse_block, .infer = infer_space_to_depth, .reference = run_space_to_depth,
     .attributes = {.integer = "blocksize", .string = "mode"}},
    {"Trilu", {1, 2}, {1, 1}, .accepts = HEFT_TENSORS, .params_size = sizeof(bool),
     .parse = parse_triangle, .types = heft_types_indexed, .infer = infer_triangle,
     .reference = run_triangle, .attributes = {.integer = "upper"},
     .aliases = {{HEFT_OVERWRITES, 0, HEFT_BIT(0)}}},
    {"ReverseSequence", {2, 2}, {1, 1}, .accepts = HEFT_TENSORS, .params_size = sizeof(int),
     .parse = parse_reverse, .types = heft_types_indexed, .infer = infer_reverse,
     .reference = run_reverse, .attributes = {.integer = "batch_axis time_axis"}},
    {NULL},
};
/* clang-format on */
