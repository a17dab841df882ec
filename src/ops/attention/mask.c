/* heft.AttentionMask joins every kind of mask into one term to add to the scores, with an axis of
 * 1 wherever nothing varies. A query that may see no key would make Softmax give NaN, which the
 * next layer would spread; its row is zero instead, and so is its element of the second output,
 * which is otherwise 1. */
#include <math.h>

#include "graph/walk.h"
#include "ops/attention/attention.h"
#include "ops/attention/whole.h"
#include "ops/families.h"

enum {
    AXIS_BATCH,
    AXIS_KEY_HEADS,
    AXIS_GROUP,
    AXIS_QUERIES,
    AXIS_KEYS,
    SCORE_RANK
};

typedef struct mask_params {
    heft_type type;
    heft_sight sight;
    double padding_value;
} mask_params;

static heft_status parse(const heft_node *node, void *memory, heft_error *error)
{
    mask_params *params = memory;
    params->sight = heft_read_sight(node);
    params->padding_value = heft_attr_float(node, "mask_filter_value", -10000);
    return heft_attr_type(node, "to", HEFT_FLOAT32, &params->type, error);
}

static heft_status types(const heft_node *node, heft_error *error)
{
    (void)error;
    for (int i = 0; i < node->output_count; i++)
        heft_set_output_type(node, i, ((const mask_params *)node->params)->type);
    return HEFT_OK;
}

static int64_t score_dim(const heft_call *call, int axis)
{
    return heft_get_int(call->inputs[HEFT_MASK_SHAPE], axis);
}

/* The bias with the four axes [batch, heads, queries, keys]; all 1 if it is absent. */
static heft_array full_bias(const heft_call *call)
{
    const heft_array *bias = heft_input(call, HEFT_MASK_BIAS);
    int64_t dims[4] = {1, 1, 1, 1};
    if (!bias)
        return heft_array_make(HEFT_NO_TYPE, 4, dims, NULL);
    for (int axis = 0; axis < bias->rank; axis++)
        dims[4 - bias->rank + axis] = bias->dims[axis];
    return heft_array_make(bias->type, 4, dims, bias->data);
}

/* A list gives each sequence's end, perhaps followed by each one's start, or by running totals
 * that add nothing. A matrix or a stack of them has a zero for each padding key. With four axes,
 * it has a row for every position that a query could have. */
static heft_status check_padding(const heft_call *call, const heft_array *scores)
{
    const heft_array *padding = heft_input(call, HEFT_MASK_PADDING);
    int64_t batch = scores->dims[AXIS_BATCH];
    int64_t keys = scores->dims[AXIS_KEYS];
    HEFT_TRY(heft_expect_rank(call, HEFT_MASK_PADDING, 1, 4));
    if (!padding)
        return HEFT_OK;
    if (padding->rank == 4) {
        int64_t side = heft_max(padding->dims[3], heft_max(keys, scores->dims[AXIS_QUERIES]));
        return heft_expect_shape(call, HEFT_MASK_PADDING, 4, (int64_t[]){batch, 1, side, side});
    }
    if (padding->rank == 3)
        return heft_expect_shape(call, HEFT_MASK_PADDING, 3,
                                 (int64_t[]){batch, scores->dims[AXIS_QUERIES], keys});
    if (padding->rank == 2 &&
        heft_broadcasts_to(padding, &(heft_array){.rank = 2, .dims = {batch, keys}}))
        return HEFT_OK;
    if (padding->rank == 2)
        return heft_expect_shape(call, HEFT_MASK_PADDING, 2, (int64_t[]){batch, keys});
    if (padding->dims[0] == 2 * batch || padding->dims[0] == 3 * batch + 2)
        return HEFT_OK;
    return heft_expect_count(call, HEFT_MASK_PADDING, batch);
}

static heft_status infer(const heft_call *call)
{
    const mask_params *params = call->params;
    const heft_array *padding = heft_input(call, HEFT_MASK_PADDING);
    const heft_array *past = heft_input(call, HEFT_MASK_PAST);
    heft_array *y = call->outputs[0];
    HEFT_TRY(heft_expect_count(call, HEFT_MASK_SHAPE, SCORE_RANK));
    y->rank = SCORE_RANK;
    for (int axis = 0; axis < SCORE_RANK; axis++)
        y->dims[axis] = score_dim(call, axis);
    HEFT_TRY(heft_check_shape(y, call->error));
    const int64_t ungrouped[] = {y->dims[AXIS_BATCH],
                                 heft_dims_product(y, AXIS_KEY_HEADS, AXIS_QUERIES),
                                 y->dims[AXIS_QUERIES], y->dims[AXIS_KEYS]};
    HEFT_TRY(heft_check_masks(call, HEFT_MASK_BIAS, HEFT_MASK_LENGTHS, HEFT_MASK_PAST, ungrouped));
    HEFT_TRY(check_padding(call, y));

    bool one_past = !past || heft_array_count(past) == 1;
    heft_array bias = full_bias(call);
    if (bias.dims[0] == 1 && !padding && one_past && !heft_input(call, HEFT_MASK_LENGTHS))
        y->dims[AXIS_BATCH] = 1;
    if (bias.dims[1] == 1)
        y->dims[AXIS_KEY_HEADS] = y->dims[AXIS_GROUP] = 1;
    bool follows_position = params->sight.window > 0 || params->sight.reach > 0;
    if (bias.dims[2] == 1 && !follows_position && !(padding && padding->rank >= 3))
        y->dims[AXIS_QUERIES] = 1;
    if (heft_output(call, 1)) {
        heft_set_shape(call->outputs[1], SCORE_RANK, y->dims);
        call->outputs[1]->dims[AXIS_KEYS] = 1;
    }
    return HEFT_OK;
}

/* One row of the mask. Only the keys from `first` up to `end` can take part. */
typedef struct row {
    int64_t sequence;
    int64_t head;
    int64_t query;
    int64_t position; /* of the query among the keys; it may lie outside them */
    int64_t first;
    int64_t end;
} row;

static heft_status limit_keys(const heft_call *call, row *at)
{
    const mask_params *params = call->params;
    int64_t keys = score_dim(call, AXIS_KEYS);
    HEFT_TRY(heft_count_keys(call, heft_input(call, HEFT_MASK_LENGTHS),
                             heft_input(call, HEFT_MASK_BIAS), at->sequence, &keys));
    at->position = heft_first_position(heft_input(call, HEFT_MASK_PAST), at->sequence) + at->query;
    bool is_last = at->query == score_dim(call, AXIS_QUERIES) - 1;
    heft_key_range range = heft_keys_in_sight(params->sight, at->position, is_last, keys);
    at->first = range.first;
    at->end = range.end;
    return HEFT_OK;
}

static void add_bias(const heft_array *bias, const row *at, double *values)
{
    int64_t start = at->sequence * heft_broadcast_stride(bias, 4, 0) +
                    at->head * heft_broadcast_stride(bias, 4, 1) +
                    at->query * heft_broadcast_stride(bias, 4, 2);
    for (int64_t key = at->first; key < at->end; key++) {
        double value = heft_get(bias, start + key);
        if (bias->type == HEFT_BOOL)
            value = value != 0 ? 0 : -INFINITY;
        values[key] += value;
    }
}

static bool is_padding(const heft_array *padding, int64_t batch, const row *at, int64_t key)
{
    if (padding->rank == 1) {
        bool has_starts = padding->dims[0] == 2 * batch;
        return key >= heft_get_int(padding, at->sequence) ||
               (has_starts && key < heft_get_int(padding, batch + at->sequence));
    }
    int rank = padding->rank;
    int64_t offset = at->sequence * heft_broadcast_stride(padding, rank, 0) +
                     key * heft_broadcast_stride(padding, rank, rank - 1);
    if (rank == 3)
        offset += at->query * padding->dims[2];
    if (rank == 4)
        offset += heft_clamp(at->position, 0, padding->dims[2] - 1) * padding->dims[3];
    return heft_get_int(padding, offset) <= 0;
}

/* Returns whether any key takes part. */
static bool fill_row(const heft_call *call, const heft_array *bias, const row *at, double *values)
{
    const mask_params *params = call->params;
    const heft_array *padding = heft_input(call, HEFT_MASK_PADDING);
    const int64_t *dims = call->outputs[0]->dims;
    for (int64_t key = 0; key < dims[AXIS_KEYS]; key++)
        values[key] = key >= at->first && key < at->end ? 0 : -INFINITY;
    if (bias->type != HEFT_NO_TYPE)
        add_bias(bias, at, values);
    bool any = false;
    for (int64_t key = at->first; key < at->end; key++) {
        if (padding && is_padding(padding, dims[AXIS_BATCH], at, key))
            values[key] += params->padding_value;
        any = any || values[key] != -INFINITY;
    }
    return any;
}

static heft_status reference(const heft_call *call)
{
    const heft_array *y = call->outputs[0];
    heft_array bias = full_bias(call);
    int64_t heads = heft_dims_product(y, AXIS_KEY_HEADS, AXIS_QUERIES);
    int64_t queries = y->dims[AXIS_QUERIES];
    int64_t keys = y->dims[AXIS_KEYS];
    double *values = heft_scratch(call, keys, sizeof *values);
    if (!values)
        return HEFT_OUT_OF_MEMORY;
    for (int64_t i = 0; i < heft_dims_product(y, 0, AXIS_KEYS); i++) {
        row at = {i / queries / heads, i / queries % heads, i % queries};
        HEFT_TRY(limit_keys(call, &at));
        bool any = fill_row(call, &bias, &at, values);
        for (int64_t key = 0; key < keys; key++)
            heft_put(y, i * keys + key, any ? values[key] : 0);
        if (heft_output(call, 1))
            heft_put(call->outputs[1], i, any);
    }
    return HEFT_OK;
}

const heft_op heft_attention_mask_ops[] = {
    {"heft.AttentionMask",
     {1, HEFT_MASK_INPUTS},
     {1, 2},
     .shape_inputs = HEFT_BIT(HEFT_MASK_SHAPE),
     .params_size = sizeof(mask_params),
     .parse = parse,
     .types = types,
     .infer = infer,
     .reference = reference},
    {NULL},
};
