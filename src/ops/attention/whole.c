#include "ops/attention/whole.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "graph/walk.h"
#include "ops/attention/attention.h"
#include "ops/families.h"
#include "ops/fused/attention.h"
#include "ops/linalg/rows.h"

/* Further than any axis is long, and too near for a sum to overflow. */
static const int64_t farthest = INT64_C(1) << 48;

heft_sight heft_read_sight(const heft_node *node)
{
    bool causal = heft_attr_int(node, "causal", 0) != 0;
    return (heft_sight){
        .window = heft_clamp(heft_attr_int(node, "window", 0), 0, farthest),
        .reach = causal ? 1 : heft_clamp(heft_attr_int(node, "reach", 0), 0, farthest),
        .last_sees_all = heft_attr_int(node, "last_sees_all", 0) != 0,
    };
}

int64_t heft_first_position(const heft_array *past, int64_t sequence)
{
    if (!past)
        return 0;
    return heft_clamp(heft_get_int(past, sequence % heft_array_count(past)), -farthest, farthest);
}

heft_status heft_count_keys(const heft_call *call, const heft_array *lengths,
                            const heft_array *bias, int64_t sequence, int64_t *keys)
{
    int64_t length = lengths ? heft_get_int(lengths, sequence) : *keys;
    if (length < 0 || length > *keys)
        return heft_reject(call, "a sequence has %" PRId64 " keys; expected 0 to %" PRId64, length,
                           *keys);
    *keys = bias ? heft_min(length, bias->dims[bias->rank - 1]) : length;
    return HEFT_OK;
}

heft_status heft_check_masks(const heft_call *call, int bias, int lengths, int past,
                             const int64_t *scores)
{
    HEFT_TRY(heft_expect_rank(call, bias, 1, 4));
    if (heft_input(call, bias)) {
        const heft_array target = heft_array_make(HEFT_NO_TYPE, 4, scores, NULL);
        heft_array padded = *call->inputs[bias];
        padded.dims[padded.rank - 1] = heft_max(padded.dims[padded.rank - 1], scores[3]);
        if (!heft_broadcasts_to(&padded, &target))
            return heft_reject(call, "the mask has shape %s; expected one that broadcasts to %s",
                               heft_shape_text(call->inputs[bias]).text,
                               heft_shape_text(&target).text);
    }
    HEFT_TRY(heft_expect_count(call, lengths, scores[0]));
    bool one_past = !heft_input(call, past) || heft_array_count(call->inputs[past]) == 1;
    return one_past ? HEFT_OK : heft_expect_count(call, past, scores[0]);
}

static heft_status parse(const heft_node *node, void *params, heft_error *error)
{
    (void)error;
    *(heft_attention_params *)params = (heft_attention_params){
        .sight = heft_read_sight(node),
        .scale = heft_attr_float(node, "scale", 0),
        .softcap = heft_attr_float(node, "softcap", 0),
    };
    return HEFT_OK;
}

float heft_attention_scale(const heft_call *call)
{
    const heft_attention_params *params = call->params;
    const int64_t depth = heft_max(call->inputs[HEFT_ATTENTION_QUERY]->dims[3], 1);
    return params->scale != 0 ? params->scale : 1 / sqrtf((float)depth);
}

static heft_status check_heads(const heft_call *call)
{
    const heft_array *query = call->inputs[HEFT_ATTENTION_QUERY];
    const heft_array *key = call->inputs[HEFT_ATTENTION_KEY];
    const heft_array *value = call->inputs[HEFT_ATTENTION_VALUE];
    for (int i = HEFT_ATTENTION_QUERY; i <= HEFT_ATTENTION_VALUE; i++)
        HEFT_TRY(heft_expect_rank(call, i, 4, 4));
    HEFT_TRY(heft_check_groups(call, query, key->dims[0], key->dims[1]));
    if (query->dims[3] != key->dims[3])
        return heft_reject(call, "a key has %" PRId64 " elements; expected a query's %" PRId64,
                           key->dims[3], query->dims[3]);
    if (memcmp(key->dims, value->dims, 3 * sizeof *key->dims) != 0)
        return heft_reject(call, "the values have shape %s; expected one for each key, of %s",
                           heft_shape_text(value).text, heft_shape_text(key).text);
    return HEFT_OK;
}

static heft_status infer(const heft_call *call)
{
    HEFT_TRY(check_heads(call));
    const int64_t *dims = call->inputs[HEFT_ATTENTION_QUERY]->dims;
    const int64_t *value = call->inputs[HEFT_ATTENTION_VALUE]->dims;
    HEFT_TRY(heft_check_masks(call, HEFT_ATTENTION_BIAS, HEFT_ATTENTION_LENGTHS,
                              HEFT_ATTENTION_PAST,
                              (int64_t[]){dims[0], dims[1], dims[2], value[2]}));
    const heft_array *sinks = heft_input(call, HEFT_ATTENTION_SINKS);
    if (sinks && heft_array_count(sinks) != 1)
        HEFT_TRY(heft_expect_count(call, HEFT_ATTENTION_SINKS, dims[1]));
    heft_array *y = call->outputs[0];
    heft_set_shape(y, 4, (int64_t[]){dims[0], dims[1], dims[2], value[3]});
    HEFT_TRY(heft_check_shape(y, call->error));
    if (heft_array_count(call->inputs[HEFT_ATTENTION_LIKE]) == 3)
        heft_set_shape(y, 3, (int64_t[]){dims[0], dims[2], dims[1] * value[3]});
    return HEFT_OK;
}

static double operations(const heft_call *call)
{
    const heft_array *query = call->inputs[HEFT_ATTENTION_QUERY];
    const int64_t *value = call->inputs[HEFT_ATTENTION_VALUE]->dims;
    return 2 * (double)heft_dims_product(query, 0, 3) * (double)value[2] *
           (double)(query->dims[3] + value[3]);
}

typedef struct query_place {
    int64_t sequence;
    int64_t head;
    int64_t query;
    int64_t first_key; /* of its head, counted through all heads and sequences */
    heft_key_range keys;
} query_place;

static double bias_at(const heft_array *bias, const query_place *at, int64_t key)
{
    if (!bias)
        return 0;
    return heft_get(bias, at->sequence * heft_broadcast_stride(bias, 4, 0) +
                              at->head * heft_broadcast_stride(bias, 4, 1) +
                              at->query * heft_broadcast_stride(bias, 4, 2) + key);
}

static double score_of(const heft_call *call, const query_place *at, int64_t key)
{
    const heft_attention_params *params = call->params;
    const heft_array *query = call->inputs[HEFT_ATTENTION_QUERY];
    const heft_array *bias = heft_input(call, HEFT_ATTENTION_BIAS);
    const int64_t *dims = query->dims;
    const int64_t row = (at->sequence * dims[1] + at->head) * dims[2] + at->query;
    double score = 0;
    for (int64_t i = 0; i < dims[3]; i++)
        score += heft_get(query, row * dims[3] + i) *
                 heft_get(call->inputs[HEFT_ATTENTION_KEY], (at->first_key + key) * dims[3] + i);
    score *= heft_attention_scale(call);
    if (params->softcap > 0)
        score = params->softcap * tanh(score / params->softcap);
    /* A mask of -1e9 swallows a float's score, and models count on that. */
    return bias ? (float)(score + bias_at(bias, at, key)) : score;
}

/* Sums are relative to the highest score so far. Hidden keys and values are never read. */
static void attend(const heft_call *call, const query_place *at, double *mixed)
{
    const heft_array *value = call->inputs[HEFT_ATTENTION_VALUE];
    const heft_array *bias = heft_input(call, HEFT_ATTENTION_BIAS);
    const heft_array *sinks = heft_input(call, HEFT_ATTENTION_SINKS);
    const int64_t width = value->dims[3];
    bool shows_any = false;
    for (int64_t key = at->keys.first; key < at->keys.end; key++)
        shows_any |= heft_mask_shows((float)bias_at(bias, at, key));

    const double sink = sinks ? heft_get(sinks, at->head % heft_array_count(sinks)) : -INFINITY;
    double peak = fmax(sink, -FLT_MAX);
    double sum = exp(sink - peak);
    memset(mixed, 0, (size_t)width * sizeof *mixed);
    for (int64_t key = at->keys.first; key < at->keys.end; key++) {
        const float addend = (float)bias_at(bias, at, key);
        if (addend == -INFINITY || (shows_any && heft_mask_hides(addend)))
            continue;
        const double score = score_of(call, at, key);
        const double shrinkage = score > peak ? exp(peak - score) : 1;
        peak = fmax(peak, score);
        for (int64_t i = 0; i < width; i++)
            mixed[i] *= shrinkage;
        heft_row_add(mixed, exp(score - peak), value, (at->first_key + key) * width, width);
        sum = sum * shrinkage + exp(score - peak);
    }
    for (int64_t i = 0; i < width; i++)
        mixed[i] = sum == 0 ? 0 : mixed[i] / sum;
}

static heft_status reference(const heft_call *call)
{
    const heft_attention_params *params = call->params;
    const int64_t *dims = call->inputs[HEFT_ATTENTION_QUERY]->dims;
    const int64_t *value = call->inputs[HEFT_ATTENTION_VALUE]->dims;
    const heft_array *y = call->outputs[0];
    double *mixed = heft_scratch(call, value[3], sizeof *mixed);
    if (!mixed)
        return HEFT_OUT_OF_MEMORY;
    for (int64_t row = 0; row < dims[0] * dims[1] * dims[2]; row++) {
        query_place at = {row / dims[2] / dims[1], row / dims[2] % dims[1], row % dims[2]};
        int64_t keys = value[2];
        HEFT_TRY(heft_count_keys(call, heft_input(call, HEFT_ATTENTION_LENGTHS),
                                 heft_input(call, HEFT_ATTENTION_BIAS), at.sequence, &keys));
        const int64_t first =
            heft_first_position(heft_input(call, HEFT_ATTENTION_PAST), at.sequence);
        at.keys =
            heft_keys_in_sight(params->sight, first + at.query, at.query == dims[2] - 1, keys);
        at.first_key = (at.sequence * value[1] + at.head / (dims[1] / value[1])) * value[2];
        attend(call, &at, mixed);
        const int64_t joined = (at.sequence * dims[2] + at.query) * dims[1] + at.head;
        heft_row_store(mixed, y, (y->rank == 3 ? joined : row) * value[3], value[3]);
    }
    return HEFT_OK;
}

const heft_op heft_whole_attention_ops[] = {
    {"heft.Attention",
     {HEFT_ATTENTION_LIKE + 1, HEFT_ATTENTION_INPUTS},
     {1, 1},
     .flags = HEFT_OP_NARROWS,
     .same_type = HEFT_BIT(HEFT_ATTENTION_QUERY) | HEFT_BIT(HEFT_ATTENTION_BIAS) |
                  HEFT_BIT(HEFT_ATTENTION_SINKS),
     .params_size = sizeof(heft_attention_params),
     .parse = parse,
     .infer = infer,
     .reference = reference,
     .operations = operations},
    {NULL},
};
