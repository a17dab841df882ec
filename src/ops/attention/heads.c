/* The operators that arrange the heads of attention. They exist because ranks and sizes are not
 * known when a model is lowered. */
#include <inttypes.h>
#include <string.h>

#include "graph/build.h"
#include "ops/attention/attention.h"
#include "ops/families.h"

heft_status heft_attr_heads(const heft_node *node, const char *name, bool required, int64_t *heads,
                            heft_error *error)
{
    const int64_t most = 1 << 20;
    *heads = heft_attr_int(node, name, 0);
    if (*heads >= required && *heads <= most)
        return HEFT_OK;
    return heft_fail(error, HEFT_BAD_MODEL, "%s is %" PRId64 "; expected 1 to %" PRId64, name,
                     *heads, most);
}

heft_status heft_view_heads(const heft_call *call, const heft_array *x, int64_t heads,
                            heft_array *view)
{
    *view = *x;
    if (x->rank == 4 && (heads == 0 || x->dims[1] == heads))
        return HEFT_OK;
    if (heads == 0)
        return heft_reject(call, "an input has shape %s; expected rank 4, or a number of heads",
                           heft_shape_text(x).text);
    if (x->rank != 3 || x->dims[2] % heads != 0)
        return heft_reject(call,
                           "an input has shape %s; expected [batch, length, %" PRId64
                           " * size] or [batch, %" PRId64 ", length, size]",
                           heft_shape_text(x).text, heads, heads);
    int64_t size = x->dims[2] / heads;
    const int64_t strides[] = {x->strides[0], size * x->strides[2], x->strides[1], x->strides[2]};
    heft_set_shape(view, 4, (int64_t[]){x->dims[0], heads, x->dims[1], size});
    memcpy(view->strides, strides, sizeof strides);
    return HEFT_OK;
}

static heft_status parse_split(const heft_node *node, void *params, heft_error *error)
{
    return heft_attr_heads(node, "heads", false, params, error);
}

static heft_status infer_split(const heft_call *call)
{
    heft_array view;
    HEFT_TRY(heft_view_heads(call, call->inputs[0], *(const int64_t *)call->params, &view));
    heft_set_shape(call->outputs[0], 4, view.dims);
    memcpy(call->outputs[0]->strides, view.strides, sizeof view.strides);
    return HEFT_OK;
}

static bool view_split(const heft_call *call, int output, int64_t *offset)
{
    (void)output;
    *offset = 0;
    return infer_split(call) == HEFT_OK;
}

heft_value *heft_emit_split_heads(heft_node *node, heft_value *x, int64_t heads)
{
    heft_node *split = heft_emit_node(node, "heft.SplitHeads", 1, &x);
    heft_set_int(split, "heads", heads);
    return heft_node_output(split, 0);
}

heft_status heft_check_groups(const heft_call *call, const heft_array *x, int64_t batch,
                              int64_t groups)
{
    if (x->dims[0] == batch && groups >= 1 && x->dims[1] % groups == 0)
        return HEFT_OK;
    return heft_reject(call,
                       "the heads have shape %s; expected the key's batch of %" PRId64
                       " and a multiple of its %" PRId64 " heads",
                       heft_shape_text(x).text, batch, groups);
}

/* heft.GroupHeads(X, the key's shape) */
static heft_status infer_group(const heft_call *call)
{
    const heft_array *x = call->inputs[0];
    HEFT_TRY(heft_expect_rank(call, 0, 4, 4));
    HEFT_TRY(heft_expect_count(call, 1, 4));
    int64_t batch = heft_get_int(call->inputs[1], 0);
    int64_t groups = heft_get_int(call->inputs[1], 1);
    HEFT_TRY(heft_check_groups(call, x, batch, groups));
    heft_set_shape(call->outputs[0], 5,
                   (int64_t[]){batch, groups, x->dims[1] / groups, x->dims[2], x->dims[3]});
    return HEFT_OK;
}

static bool view_group(const heft_call *call, int output, int64_t *offset)
{
    const int64_t *from = call->inputs[0]->strides;
    heft_array *y = call->outputs[output];
    const int64_t strides[] = {from[0], y->dims[2] * from[1], from[1], from[2], from[3]};
    memcpy(y->strides, strides, sizeof strides);
    *offset = 0;
    return true;
}

/* heft.Unrepeat(X, shape) takes the place of a Reshape that merges each head of X with its
 * `repeats` copies, and checks that it would. Output 0 has each head once. Output 1 has the
 * Reshape's shape, and elements that mean nothing. */
static heft_status parse_unrepeat(const heft_node *node, void *params, heft_error *error)
{
    return heft_attr_heads(node, "repeats", true, params, error);
}

static heft_status infer_unrepeat(const heft_call *call)
{
    HEFT_TRY(heft_expect_rank(call, 0, 5, 5));
    HEFT_TRY(heft_expect_count(call, 1, 4));
    const int64_t *dims = call->inputs[0]->dims;
    const int64_t merged[] = {dims[0], dims[1] * dims[2], dims[3], dims[4]};
    int unknown = 0;
    bool merges =
        dims[2] == *(const int64_t *)call->params && heft_array_count(call->inputs[0]) > 0;
    for (int axis = 0; axis < 4; axis++) {
        const int64_t asked = heft_get_int(call->inputs[1], axis);
        merges &= asked == merged[axis] || (asked == -1 && unknown++ == 0);
    }
    if (!merges)
        return heft_reject(call, "the heads are no longer repeated");
    heft_set_shape(call->outputs[0], 4, (int64_t[]){dims[0], dims[1], dims[3], dims[4]});
    if (heft_output(call, 1))
        heft_set_shape(call->outputs[1], 4, merged);
    return HEFT_OK;
}

static bool view_unrepeat(const heft_call *call, int output, int64_t *offset)
{
    const int64_t *from = call->inputs[0]->strides;
    const int64_t strides[] = {from[0], from[1], from[3], from[4]};
    for (int axis = 0; axis < 4; axis++)
        call->outputs[output]->strides[axis] = output == 0 ? strides[axis] : 0;
    *offset = 0;
    return true;
}

/* heft.MergeHeads(X, a shape whose rank the result takes) */
static heft_status infer_merge(const heft_call *call)
{
    const int64_t *dims = call->inputs[0]->dims;
    HEFT_TRY(heft_expect_rank(call, 0, 5, 5));
    if (heft_array_count(call->inputs[1]) == 3)
        heft_set_shape(call->outputs[0], 3,
                       (int64_t[]){dims[0], dims[3], dims[1] * dims[2] * dims[4]});
    else
        heft_set_shape(call->outputs[0], 4,
                       (int64_t[]){dims[0], dims[1] * dims[2], dims[3], dims[4]});
    return HEFT_OK;
}

static bool merge_as_copy(const heft_call *call, heft_array *to, heft_array *from)
{
    *from = *call->inputs[0];
    const int64_t *dims = from->dims;
    const heft_array *y = call->outputs[0];
    const bool are_joined = y->rank == 3; /* the heads and their features, in the last axis */
    const int64_t feature = y->strides[y->rank - 1];
    const int64_t head = are_joined ? dims[4] * feature : y->strides[1];
    const int64_t token = y->strides[y->rank - 2];
    const int64_t strides[] = {y->strides[0], dims[2] * head, head, token, feature};
    *to = heft_array_make(from->type, 5, dims, y->data);
    for (int axis = 0; axis < to->rank; axis++)
        to->strides[axis] = strides[axis];
    return true;
}

static heft_status merge(const heft_call *call)
{
    heft_array to;
    heft_array from;
    merge_as_copy(call, &to, &from);
    heft_array_copy(&to, &from);
    return HEFT_OK;
}

const heft_op heft_head_ops[] = {
    {"heft.SplitHeads",
     {1, 1},
     {1, 1},
     .params_size = sizeof(int64_t),
     .parse = parse_split,
     .infer = infer_split,
     .view = view_split},
    {"heft.GroupHeads",
     {2, 2},
     {1, 1},
     .shape_inputs = HEFT_BIT(1),
     .infer = infer_group,
     .view = view_group},
    {"heft.Unrepeat",
     {2, 2},
     {1, 2},
     .shape_inputs = HEFT_BIT(1),
     .params_size = sizeof(int64_t),
     .parse = parse_unrepeat,
     .infer = infer_unrepeat,
     .view = view_unrepeat},
    {"heft.MergeHeads",
     {2, 2},
     {1, 1},
     HEFT_OP_MOVES,
     .as_copy = merge_as_copy,
     .infer = infer_merge,
     .reference = merge},
    {NULL},
};
