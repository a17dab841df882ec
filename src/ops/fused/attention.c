#include "ops/fused/attention.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "graph/walk.h"
#include "ops/families.h"
#include "ops/linalg/rows.h"

/* The least that any form of the gpu engine's kernel needs, and the most that any can take. */
enum {
    LEAST_GROUP_SIZE = 128,
    LEAST_LOCAL_BYTES = 32 << 10,
    LARGEST_HEAD = 128,
    HIGHEST_RANK = 5,
    MOST_ROWS = 1 << 30
};

const char *heft_fused_attention_obstacle(const heft_device *device, const heft_array *key,
                                          const heft_array *output)
{
    int last = output->rank - 1;
    if (heft_array_count(key) == 0)
        return "the keys are empty";
    if (!device)
        return output->dims[last] > MOST_ROWS ? "a head is too large to count in 32 bits" : NULL;
    if (device->limits.group_size < LEAST_GROUP_SIZE ||
        device->limits.local_bytes < LEAST_LOCAL_BYTES)
        return "the device's groups are too small";
    if (output->rank > HIGHEST_RANK)
        return "there are more than three leading axes";
    if (heft_max(key->dims[key->rank - 2], output->dims[last]) > LARGEST_HEAD)
        return "a head has more than 128 elements";
    if (heft_max(key->dims[key->rank - 1], heft_dims_product(output, 0, last)) > MOST_ROWS)
        return "there are too many keys or queries to count in 32 bits";
    return NULL;
}

static heft_status parse(const heft_node *node, void *params, heft_error *error)
{
    (void)error;
    *(heft_fused_attention_params *)params = (heft_fused_attention_params){
        .scale = heft_attr_float(node, "scale", 1),
        .group = heft_max(heft_attr_int(node, "group", 1), 1),
        .zeroes_nan = heft_attr_int(node, "zeroes_nan", 0) != 0,
    };
    return HEFT_OK;
}

static int64_t rows_of(const heft_array *matrices)
{
    return matrices->dims[matrices->rank - 2];
}

static int64_t columns_of(const heft_array *matrices)
{
    return matrices->dims[matrices->rank - 1];
}

/* The array's axes before those of its matrices. */
static heft_array batch_of(const heft_array *array)
{
    heft_array batch = *array;
    batch.rank = (int)heft_max(array->rank - 2, 0);
    return batch;
}

static heft_status infer(const heft_call *call)
{
    heft_array *y = call->outputs[0];
    y->rank = 0;
    for (int i = HEFT_FUSED_QUERY; i <= HEFT_FUSED_VALUE; i++) {
        HEFT_TRY(heft_expect_rank(call, i, 2, HEFT_MAX_RANK));
        const heft_array *right = call->inputs[i];
        if (i > HEFT_FUSED_QUERY && rows_of(right) != columns_of(call->inputs[i - 1]))
            return heft_reject(call, "input %d has shape %s; expected %" PRId64 " rows", i,
                               heft_shape_text(right).text, columns_of(call->inputs[i - 1]));
        heft_array batch = batch_of(right);
        if (i > HEFT_FUSED_QUERY && batch.rank > 0)
            batch.dims[batch.rank - 1] *=
                ((const heft_fused_attention_params *)call->params)->group;
        HEFT_TRY(heft_broadcast_into(call, y, &batch));
    }
    y->dims[y->rank++] = rows_of(call->inputs[HEFT_FUSED_QUERY]);
    y->dims[y->rank++] = columns_of(call->inputs[HEFT_FUSED_VALUE]);

    const heft_array *mask = heft_input(call, HEFT_FUSED_MASK);
    heft_array scores = *y;
    scores.dims[scores.rank - 1] = columns_of(call->inputs[HEFT_FUSED_KEY]);
    if (mask && !heft_broadcasts_to(mask, &scores))
        return heft_reject(call, "the mask has shape %s, which does not broadcast to %s",
                           heft_shape_text(mask).text, heft_shape_text(&scores).text);
    return heft_expect_count(call, HEFT_FUSED_FACTOR, 1);
}

static double operations(const heft_call *call)
{
    const heft_array *key = call->inputs[HEFT_FUSED_KEY];
    const heft_array *y = call->outputs[0];
    double scores = (double)heft_dims_product(y, 0, y->rank - 1) * (double)columns_of(key);
    return 2 * scores * (double)(rows_of(key) + columns_of(y));
}

/* Adds the row of the mask that starts at `row`, and notes which keys take no part. */
static void apply_mask(const heft_call *call, int64_t row, double *scores, bool *hidden)
{
    const heft_array *mask = call->inputs[HEFT_FUSED_MASK];
    int64_t keys = columns_of(call->inputs[HEFT_FUSED_KEY]);
    int rank = call->outputs[0]->rank;
    int64_t stride = heft_broadcast_stride(mask, rank, rank - 1);
    bool shows_any = false;
    for (int64_t k = 0; k < keys; k++)
        shows_any |= heft_mask_shows((float)heft_get(mask, row + k * stride));
    for (int64_t k = 0; k < keys; k++) {
        double addend = heft_get(mask, row + k * stride);
        hidden[k] = shows_any && heft_mask_hides((float)addend);
        scores[k] = hidden[k] ? -INFINITY : scores[k] + addend;

        /* A mask of -1e9 swallows a float's score, and models count on that. */
        if (mask->type == HEFT_FLOAT32)
            scores[k] = (float)scores[k];
    }
}

/* The scores of one query, given where each input's matrix starts. */
static void score(const heft_call *call, const int64_t *starts, int64_t query, double *scores,
                  bool *hidden)
{
    const heft_fused_attention_params *params = call->params;
    const heft_array *key = call->inputs[HEFT_FUSED_KEY];
    const heft_array *mask = heft_input(call, HEFT_FUSED_MASK);
    const heft_array *factor = heft_input(call, HEFT_FUSED_FACTOR);
    double scale = params->scale * (factor ? heft_get(factor, 0) : 1);
    int64_t depth = rows_of(key);
    int64_t keys = columns_of(key);
    memset(scores, 0, (size_t)keys * sizeof *scores);
    for (int64_t d = 0; d < depth; d++) {
        int64_t at = starts[HEFT_FUSED_QUERY] + query * depth + d;
        heft_row_add(scores, scale * heft_get(call->inputs[HEFT_FUSED_QUERY], at), key,
                     starts[HEFT_FUSED_KEY] + d * keys, keys);
    }
    if (!mask)
        return;

    int rank = call->outputs[0]->rank;
    int64_t row = starts[HEFT_FUSED_MASK] + query * heft_broadcast_stride(mask, rank, rank - 2);
    apply_mask(call, row, scores, hidden);
}

static void soften(double *scores, int64_t count, bool zeroes_nan)
{
    double peak = -INFINITY;
    for (int64_t i = 0; i < count; i++)
        peak = fmax(peak, scores[i]);
    double sum = 0;
    for (int64_t i = 0; i < count; i++) {
        scores[i] = exp(scores[i] - peak);
        sum += scores[i];
    }
    for (int64_t i = 0; i < count; i++)
        scores[i] = zeroes_nan && isnan(sum) ? 0 : scores[i] / sum;
}

/* Of an input's matrix for this position in the output. */
static int64_t start_of(const heft_call *call, int input, const int64_t *position)
{
    const heft_fused_attention_params *params = call->params;
    const int rank = call->outputs[0]->rank;
    const bool is_shared = input == HEFT_FUSED_KEY || input == HEFT_FUSED_VALUE;
    int64_t start = 0;
    for (int axis = 0; axis < rank - 2; axis++) {
        const int64_t place = position[axis] / (is_shared && axis == rank - 3 ? params->group : 1);
        start += place * heft_broadcast_stride(call->inputs[input], rank, axis);
    }
    return start;
}

static heft_status reference(const heft_call *call)
{
    const heft_fused_attention_params *params = call->params;
    const heft_array *value = call->inputs[HEFT_FUSED_VALUE];
    const heft_array *y = call->outputs[0];
    int64_t keys = rows_of(value);
    int64_t width = columns_of(value);
    double *weights = heft_scratch(call, keys + width, sizeof *weights);
    bool *hidden = heft_scratch(call, keys, sizeof *hidden);
    if (!weights || !hidden)
        return HEFT_OUT_OF_MEMORY;
    double *sums = weights + keys;

    int64_t position[HEFT_MAX_RANK] = {0};
    int64_t written = 0;
    do {
        int64_t starts[HEFT_FUSED_INPUTS] = {0};
        for (int i = 0; i <= HEFT_FUSED_MASK; i++)
            starts[i] = heft_input(call, i) ? start_of(call, i, position) : 0;
        score(call, starts, position[y->rank - 2], weights, hidden);
        soften(weights, keys, params->zeroes_nan);

        memset(sums, 0, (size_t)width * sizeof *sums);
        for (int64_t k = 0; k < keys; k++)
            if (!hidden[k])
                heft_row_add(sums, weights[k], value, starts[HEFT_FUSED_VALUE] + k * width, width);
        heft_row_store(sums, y, written, width);
        written += width;
    } while (heft_next_position(position, y->dims, y->rank - 1));
    return HEFT_OK;
}

const heft_op heft_fused_attention_ops[] = {
    {"heft.FusedAttention",
     {3, HEFT_FUSED_INPUTS},
     {1, 1},
     .flags = HEFT_OP_NARROWS,
     .accepts = HEFT_FLOATS,
     .same_type = ~(HEFT_BIT(HEFT_FUSED_KEY) | HEFT_BIT(HEFT_FUSED_VALUE)),
     .params_size = sizeof(heft_fused_attention_params),
     .parse = parse,
     .infer = infer,
     .reference = reference,
     .operations = operations},
    {NULL},
};
