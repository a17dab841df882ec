/* The attention core, and ONNX's own operators on it. */
#include "ops/attention/attention.h"

#include <inttypes.h>
#include <math.h>

#include "graph/build.h"
#include "graph/clone.h"
#include "ops/attention/whole.h"
#include "ops/families.h"

heft_value *heft_emit_dim(heft_node *node, heft_value *x, int64_t axis)
{
    heft_node *shape = heft_emit_node(node, "Shape", 1, &x);
    heft_set_int(shape, "start", axis);
    heft_set_int(shape, "end", axis + 1);
    return heft_node_output(shape, 0);
}

heft_value *heft_emit_int(heft_node *node, int64_t value)
{
    return heft_emit_ints(node, 1, &value);
}

heft_value *heft_emit_indices(heft_node *node, heft_value *count)
{
    return heft_emit3(node, "Range", heft_emit_int(node, 0), count, heft_emit_int(node, 1));
}

heft_value *heft_emit_prefix(heft_node *node, heft_value *x, int64_t axis, heft_value *count)
{
    heft_value *inputs[] = {x, heft_emit_int(node, 0), count, heft_emit_int(node, axis)};
    return heft_node_output(heft_emit_node(node, "Slice", HEFT_COUNT(inputs), inputs), 0);
}

void heft_emit_parts(heft_node *node, heft_value *x, int64_t axis, heft_value *sizes, int count,
                     heft_value **parts)
{
    heft_node *split = heft_emit_node(node, "Split", sizes ? 2 : 1, (heft_value *[]){x, sizes});
    heft_set_int(split, "axis", axis);
    for (int i = 0; i < count; i++)
        parts[i] = i == 0 ? heft_node_output(split, 0) : heft_emit_output(split, i);
}

heft_status heft_check_float_query(const heft_node *node, heft_error *error)
{
    if (heft_type_is(node->inputs[0]->type, HEFT_FLOATS))
        return HEFT_OK;
    return heft_fail(error, HEFT_UNSUPPORTED, "input 0 cannot be of type %s",
                     heft_type_name(node->inputs[0]->type));
}

static heft_value *emit_append(heft_node *node, heft_value *past, heft_value *x)
{
    heft_node *concat = heft_emit_node(node, "Concat", 2, (heft_value *[]){past, x});
    heft_set_int(concat, "axis", 2);
    return heft_node_output(concat, 0);
}

heft_status heft_emit_past(heft_node *node, heft_attention *attention, heft_value *past_key,
                           heft_value *past_value, heft_error *error)
{
    if (!past_key != !past_value)
        return heft_fail(error, HEFT_BAD_MODEL,
                         "expected both past_key and past_value, or neither");
    if (past_key) {
        attention->masks[HEFT_MASK_PAST] = heft_emit_dim(node, past_key, 2);
        attention->key = emit_append(node, past_key, attention->key);
        attention->value = emit_append(node, past_value, attention->value);
    }
    return HEFT_OK;
}

/* Scores are never narrower than float32, whose range they need and whose kernels are quick. */
static heft_type working_type(const heft_node *node)
{
    bool wide = node->inputs[0]->type == HEFT_FLOAT64 ||
                heft_attr_int(node, "softmax_precision", 0) == heft_type_to_onnx(HEFT_FLOAT64);
    return wide ? HEFT_FLOAT64 : HEFT_FLOAT32;
}

static bool has_one_type(const heft_node *node)
{
    for (int i = 0; i < 3; i++)
        if (heft_node_input(node, i) && node->inputs[i]->type != working_type(node))
            return false;
    return true;
}

static heft_value *emit_widened(heft_node *node, heft_value *x)
{
    return has_one_type(node) ? x : heft_emit_cast(node, x, working_type(node));
}

static heft_value *emit_narrowed(heft_node *node, heft_value *x)
{
    return has_one_type(node) ? x : heft_emit_cast(node, x, node->inputs[0]->type);
}

static heft_value *emit_grouped(heft_node *node, const heft_attention *attention, heft_value *x)
{
    return heft_emit2(node, "heft.GroupHeads", emit_widened(node, x),
                      heft_emit1(node, "Shape", attention->key));
}

static heft_value *emit_ungrouped(heft_node *node, const heft_attention *attention, heft_value *x)
{
    return heft_emit2(node, "heft.MergeHeads", x, heft_emit1(node, "Shape", attention->query));
}

static heft_value *emit_scores(heft_node *node, const heft_attention *attention)
{
    heft_value *query = emit_grouped(node, attention, attention->query);
    if (attention->scale == 0) {
        heft_value *size = heft_emit_cast(node, heft_emit_dim(node, query, 4), working_type(node));
        query = heft_emit2(node, "Div", query, heft_emit1(node, "Sqrt", size));
    }
    heft_value *key = emit_grouped(node, attention, attention->key);
    heft_value *columns = heft_emit_transpose(node, key, 5, (const int64_t[]){0, 1, 2, 4, 3});
    heft_node *product = heft_emit_node(node, "heft.MatMul", 2, (heft_value *[]){query, columns});
    heft_set_float(product, "alpha", attention->scale == 0 ? 1 : attention->scale);
    return heft_node_output(product, 0);
}

static heft_value *emit_capped(heft_node *node, heft_value *scores, float softcap)
{
    if (!(softcap > 0))
        return scores;
    heft_value *cap = heft_emit_scalar(node, working_type(node), softcap);
    return heft_emit2(node, "Mul", heft_emit1(node, "Tanh", heft_emit2(node, "Div", scores, cap)),
                      cap);
}

/* Asking the scores for their shape would keep them from being fused away. */
static heft_value *emit_score_shape(heft_node *node, const heft_attention *attention)
{
    heft_value *query = emit_grouped(node, attention, attention->query);
    heft_node *rows = heft_emit_node(node, "Shape", 1, &query);
    heft_set_int(rows, "end", -1);
    heft_value *parts[] = {heft_node_output(rows, 0), heft_emit_dim(node, attention->key, 2)};
    heft_node *shape = heft_emit_node(node, "Concat", 2, parts);
    heft_set_int(shape, "axis", 0);
    return heft_node_output(shape, 0);
}

/* The others become heft.FusedAttention, which reads no key that is hidden. */
static bool stays_unfused(const heft_node *node, const heft_attention *attention)
{
    return attention->softcap > 0 || attention->sinks || heft_node_output(node, 3) ||
           working_type(node) == HEFT_FLOAT64;
}

/* Adding -inf does not hide a score that is NaN or infinite. */
static heft_value *emit_hidden(heft_node *node, heft_value *scores, heft_value *mask)
{
    heft_value *lowest = heft_emit_scalar(node, working_type(node), -INFINITY);
    return heft_emit3(node, "Where", heft_emit2(node, "Equal", mask, lowest), lowest, scores);
}

static void set_sight(heft_node *node, const heft_attention *attention)
{
    heft_set_int(node, "causal", attention->causal);
    heft_set_int(node, "window", attention->window);
    if (attention->reach > 0)
        heft_set_int(node, "reach", attention->reach);
    if (attention->causal && attention->last_sees_all)
        heft_set_int(node, "last_sees_all", 1);
}

/* Sets `gain`, a factor for each query, where the mask could leave one with no key. */
static heft_value *emit_masked(heft_node *node, const heft_attention *attention, heft_value *scores,
                               heft_value **gain)
{
    heft_attention masked = *attention;
    bool can_starve = masked.masks[HEFT_MASK_BIAS] || masked.masks[HEFT_MASK_LENGTHS] ||
                      masked.masks[HEFT_MASK_PADDING] || masked.window > 0;
    if (!can_starve && !masked.causal && masked.reach == 0)
        return scores;
    masked.masks[HEFT_MASK_SHAPE] = emit_score_shape(node, attention);
    heft_node *mask = heft_emit_node(node, "heft.AttentionMask", HEFT_MASK_INPUTS, masked.masks);
    heft_set_int(mask, "to", heft_type_to_onnx(working_type(node)));
    set_sight(mask, attention);
    heft_copy_attr(mask, node, "mask_filter_value");
    if (can_starve)
        *gain = heft_emit_output(mask, 1);
    heft_value *addend = heft_node_output(mask, 0);
    heft_value *sums = heft_emit2(node, "Add", scores, addend);
    return stays_unfused(node, attention) ? emit_hidden(node, sums, addend) : sums;
}

/* The share of the weight that the keys keep when a sink competes with them. */
static heft_value *emit_unsunk(heft_node *node, heft_value *scores, heft_value *sinks)
{
    heft_value *total =
        heft_emit2(node, "ReduceLogSumExp", scores, heft_emit_ints(node, 1, (const int64_t[]){-1}));
    return heft_emit1(node, "Sigmoid", heft_emit2(node, "Sub", total, emit_widened(node, sinks)));
}

static heft_value *emit_gained(heft_node *node, heft_value *x, heft_value *gain)
{
    return gain ? heft_emit2(node, "Mul", x, gain) : x;
}

static void emit_output(heft_node *node, const heft_attention *attention, heft_value *weights,
                        heft_value *gain, heft_value *like)
{
    heft_value *values = emit_grouped(node, attention, attention->value);
    heft_value *mixed = emit_gained(node, heft_emit2(node, "MatMul", weights, values), gain);
    heft_emit_result(node, 0,
                     emit_narrowed(node, heft_emit2(node, "heft.MergeHeads", mixed, like)));
}

static heft_value *emit_core(heft_node *node, const heft_attention *attention,
                             heft_attention_stage stage, heft_value *like)
{
    heft_value *gain = NULL;
    heft_value *scaled = emit_scores(node, attention);
    heft_value *capped = emit_capped(node, scaled, attention->softcap);
    heft_value *masked = emit_masked(node, attention, capped, &gain);
    heft_value *weights = heft_emit1(node, "Softmax", masked);
    if (attention->sinks)
        gain = emit_gained(node, emit_unsunk(node, masked, attention->sinks), gain);
    emit_output(node, attention, weights, gain, like);
    if (!heft_node_output(node, 3))
        return NULL;

    heft_value *scores = (heft_value *[]){scaled, capped, masked, weights}[stage];
    if (stage == HEFT_SCORES_MASKED && gain)
        scores = heft_emit2(node, "Add", scores, heft_emit1(node, "Log", gain));
    if (stage == HEFT_SCORES_NORMALIZED)
        scores = emit_gained(node, scores, gain);
    return emit_narrowed(node, emit_ungrouped(node, attention, scores));
}

void heft_emit_attention_core(heft_node *node)
{
    const heft_attention_params *params = node->params;
    const heft_attention attention = {
        .query = node->inputs[HEFT_ATTENTION_QUERY],
        .key = node->inputs[HEFT_ATTENTION_KEY],
        .value = node->inputs[HEFT_ATTENTION_VALUE],
        .masks[HEFT_MASK_BIAS] = heft_node_input(node, HEFT_ATTENTION_BIAS),
        .masks[HEFT_MASK_LENGTHS] = heft_node_input(node, HEFT_ATTENTION_LENGTHS),
        .masks[HEFT_MASK_PAST] = heft_node_input(node, HEFT_ATTENTION_PAST),
        .sinks = heft_node_input(node, HEFT_ATTENTION_SINKS),
        .causal = heft_attr_int(node, "causal", 0) != 0,
        .last_sees_all = params->sight.last_sees_all,
        .window = params->sight.window,
        .reach = params->sight.reach,
        .scale = params->scale,
        .softcap = params->softcap,
    };
    emit_core(node, &attention, HEFT_SCORES_MASKED, node->inputs[HEFT_ATTENTION_LIKE]);
}

static heft_value *emit_addend(heft_node *node, const heft_attention *attention)
{
    heft_value *bias = attention->masks[HEFT_MASK_BIAS];
    if (!bias)
        return NULL;
    if (bias->type != HEFT_BOOL)
        return heft_emit_cast(node, bias, HEFT_FLOAT32);
    return heft_emit3(node, "Where", bias, heft_emit_scalar(node, HEFT_FLOAT32, 0),
                      heft_emit_scalar(node, HEFT_FLOAT32, -INFINITY));
}

static void emit_whole(heft_node *node, const heft_attention *attention, heft_value *like)
{
    heft_value *inputs[HEFT_ATTENTION_INPUTS] = {
        emit_widened(node, attention->query),
        emit_widened(node, attention->key),
        emit_widened(node, attention->value),
        like,
        emit_addend(node, attention),
        attention->masks[HEFT_MASK_LENGTHS],
        attention->masks[HEFT_MASK_PAST],
        attention->sinks ? heft_emit_cast(node, attention->sinks, HEFT_FLOAT32) : NULL,
    };
    heft_node *whole = heft_emit_node(node, "heft.Attention", HEFT_COUNT(inputs), inputs);
    set_sight(whole, attention);
    heft_set_float(whole, "scale", attention->scale);
    heft_set_float(whole, "softcap", attention->softcap);
    heft_emit_result(node, 0, emit_narrowed(node, heft_node_output(whole, 0)));
}

heft_value *heft_emit_attention(heft_node *node, const heft_attention *attention,
                                heft_attention_stage stage)
{
    heft_value *like = heft_emit1(node, "Shape", node->inputs[0]);
    if (heft_node_output(node, 3) || working_type(node) != HEFT_FLOAT32 ||
        attention->masks[HEFT_MASK_PADDING])
        return emit_core(node, attention, stage, like);
    emit_whole(node, attention, like);
    return NULL;
}

/* Reads one side of a sliding window, as a number of keys that counts the query's own. */
static heft_status read_window(const heft_node *node, const char *name, int64_t *keys,
                               heft_error *error)
{
    int64_t size = heft_attr_int(node, name, -1);
    if (size < -1)
        return heft_fail(error, HEFT_BAD_MODEL, "%s is %" PRId64 "; expected -1 or more", name,
                         size);
    *keys = size == INT64_MAX ? 0 : size + 1;
    return HEFT_OK;
}

static heft_status lower_attention(heft_node *node, heft_error *error)
{
    int64_t heads;
    int64_t key_heads;
    HEFT_TRY(heft_attr_heads(node, "q_num_heads", false, &heads, error));
    HEFT_TRY(heft_attr_heads(node, "kv_num_heads", false, &key_heads, error));
    int64_t stage = heft_attr_int(node, "qk_matmul_output_mode", 0);
    if (stage < 0 || stage > HEFT_SCORES_NORMALIZED)
        return heft_fail(error, HEFT_BAD_MODEL,
                         "qk_matmul_output_mode is %" PRId64 "; expected 0 to 3", stage);
    HEFT_TRY(heft_check_float_query(node, error));

    heft_attention attention = {
        .query = heft_emit_split_heads(node, node->inputs[0], heads),
        .key = heft_emit_split_heads(node, node->inputs[1], key_heads),
        .value = heft_emit_split_heads(node, node->inputs[2], key_heads),
        .masks[HEFT_MASK_BIAS] = heft_node_input(node, 3),
        .masks[HEFT_MASK_LENGTHS] = heft_node_input(node, 6),
        .causal = heft_attr_int(node, "is_causal", 0) != 0,
        .scale = heft_attr_float(node, "scale", 0),
        .softcap = heft_attr_float(node, "softcap", 0),
    };
    HEFT_TRY(read_window(node, "left_window_size", &attention.window, error));
    HEFT_TRY(read_window(node, "right_window_size", &attention.reach, error));

    /* With a cache that is updated elsewhere, the queries are each sequence's last tokens. */
    heft_value *lengths = attention.masks[HEFT_MASK_LENGTHS];
    if (lengths && (attention.causal || attention.window > 0 || attention.reach > 0))
        attention.masks[HEFT_MASK_PAST] =
            heft_emit2(node, "Sub", heft_emit_cast(node, lengths, HEFT_INT64),
                       heft_emit_dim(node, attention.query, 2));
    HEFT_TRY(heft_emit_past(node, &attention, heft_node_input(node, 4), heft_node_input(node, 5),
                            error));
    heft_emit_result(node, 3, heft_emit_attention(node, &attention, (heft_attention_stage)stage));
    heft_emit_result(node, 1, attention.key);
    heft_emit_result(node, 2, attention.value);
    return HEFT_OK;
}

/* Inlines a subgraph of FlexAttention, which sees the scores with their heads ungrouped. */
static heft_status emit_modifier(heft_node *node, const heft_attention *attention, const char *name,
                                 heft_value **scores, heft_error *error)
{
    const heft_graph *body = heft_attr_graph(node, name);
    if (!body)
        return HEFT_OK;
    if (body->input_count != 1 + node->capture_count || body->output_count != 1)
        return heft_fail(error, HEFT_BAD_MODEL, "%s must have one input and one output", name);
    heft_cloner cloner = {.graph = node->graph, .before = node};
    cloner.copies =
        heft_arena_alloc(node->graph->arena, (size_t)body->value_count, sizeof(heft_value *));
    if (!cloner.copies)
        return heft_out_of_memory(error);

    heft_value *ungrouped = emit_ungrouped(node, attention, *scores);
    heft_type declared = body->inputs[0]->type ? body->inputs[0]->type : working_type(node);
    cloner.copies[body->inputs[0]->id] = heft_emit_cast(node, ungrouped, declared);
    for (int i = 1; i <= node->capture_count; i++)
        cloner.copies[body->inputs[body->input_count - i]->id] =
            node->inputs[node->input_count - i];
    HEFT_FOR_EACH_NODE (inner, body)
        heft_clone_node(&cloner, inner);
    heft_value *modified = heft_clone_value(&cloner, body->outputs[0]);
    *scores = emit_grouped(node, attention, heft_emit_cast(node, modified, working_type(node)));
    return HEFT_OK;
}

static heft_status lower_flex_attention(heft_node *node, heft_error *error)
{
    heft_attention attention = {
        .query = heft_emit_split_heads(node, node->inputs[0], 0),
        .key = heft_emit_split_heads(node, node->inputs[1], 0),
        .value = heft_emit_split_heads(node, node->inputs[2], 0),
        .scale = heft_attr_float(node, "scale", 0),
    };
    heft_value *scores = emit_scores(node, &attention);
    HEFT_TRY(emit_modifier(node, &attention, "score_mod", &scores, error));
    heft_value *weights = heft_emit1(node, "Softmax", scores);
    HEFT_TRY(emit_modifier(node, &attention, "prob_mod", &weights, error));
    emit_output(node, &attention, weights, NULL, heft_emit1(node, "Shape", node->inputs[0]));
    return HEFT_OK;
}

const heft_op heft_attention_ops[] = {
    {"Attention",
     {3, 7},
     {1, 4},
     .same_type = HEFT_BIT(0) | HEFT_BIT(1) | HEFT_BIT(4),
     .lower = lower_attention,
     .attributes = {.integer = "is_causal kv_num_heads left_window_size q_num_heads "
                               "qk_matmul_output_mode right_window_size softmax_precision",
                    .real = "scale softcap"}},
    {"ai.onnx.preview.FlexAttention",
     {3, 3},
     {1, 1},
     .accepts = HEFT_FLOATS,
     .same_type = HEFT_ALL_BITS,
     .lower = lower_flex_attention,
     .attributes = {.integer = "softmax_precision",
                    .real = "scale",
                    .graph = "prob_mod score_mod"}},
    {NULL},
};
