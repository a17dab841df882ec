/* Attention, QAttention and MultiHeadAttention, as ONNX Runtime's tools write them. */
#include "graph/build.h"
#include "ops/attention/attention.h"
#include "ops/families.h"
#include "ops/support/lowering.h"

static heft_attention start_attention(const heft_node *node, heft_value *parts[3])
{
    return (heft_attention){
        .query = parts[0],
        .key = parts[1],
        .value = parts[2],
        .causal = heft_attr_int(node, "unidirectional", 0) != 0,
        .scale = heft_attr_float(node, "scale", 0),
    };
}

/* The keys and then the values. */
typedef struct cache {
    heft_value *past[2];
    heft_value *present[2];
    heft_value *length; /* how much of the past is in use, if it has room for the present */
    heft_value *beams;  /* [batch, beams, positions]: the beam that holds each past token */
} cache;

static heft_value *emit_length(heft_node *node, heft_value *given)
{
    if (!given)
        return NULL;
    return heft_emit_reshape(node, heft_emit_cast(node, given, HEFT_INT64), 1, (int64_t[]){1});
}

/* Gives each beam the past tokens of the beams that it came from. */
static heft_value *emit_ancestry(heft_node *node, const cache *self, heft_value *past)
{
    heft_value *beams =
        heft_emit_cast(node, heft_emit_prefix(node, self->beams, 2, self->length), HEFT_INT64);
    heft_value *items = heft_emit_indices(node, heft_emit_dim(node, beams, 0));
    heft_value *firsts = heft_emit2(node, "Mul", items, heft_emit_dim(node, beams, 1));
    heft_value *rows =
        heft_emit2(node, "Add", beams, heft_emit_reshape(node, firsts, 3, (int64_t[]){-1, 1, 1}));
    heft_node *flat = heft_emit_node(node, "Flatten", 1, &rows);
    heft_set_int(flat, "axis", 2);
    heft_value *spread = heft_emit2(node, "Unsqueeze", heft_node_output(flat, 0),
                                    heft_emit_ints(node, 2, (int64_t[]){1, 3}));
    return heft_emit2(node, "GatherElements", past,
                      heft_emit2(node, "Expand", spread, heft_emit1(node, "Shape", past)));
}

static heft_value *emit_update(heft_node *node, const cache *self, heft_value *past,
                               heft_value *added, int batch_axis)
{
    heft_value *starts =
        heft_emit2(node, "Expand", self->length, heft_emit_dim(node, past, batch_axis));
    heft_value *inputs[] = {added, heft_emit_dim(node, past, batch_axis + 2), starts, past};
    return heft_node_output(heft_emit_node(node, "heft.UpdateCache", 4, inputs), 0);
}

/* Has the attention read the present, into which its own keys and values have been written. */
static heft_status attend_to_present(heft_node *node, heft_attention *attention, const cache *self,
                                     heft_error *error)
{
    heft_value *length = self->length;
    if (!self->beams)
        length = heft_emit2(node, "Add", length, heft_emit_dim(node, attention->key, 2));
    heft_value *used[2];
    for (int i = 0; i < 2; i++)
        used[i] = heft_emit_prefix(node, self->present[i], 2, length);
    if (self->beams)
        return heft_emit_past(node, attention, emit_ancestry(node, self, used[0]),
                              emit_ancestry(node, self, used[1]), error);
    attention->key = used[0];
    attention->value = used[1];
    attention->masks[HEFT_MASK_PAST] = self->length;
    return HEFT_OK;
}

/* Puts the past before the attention's keys and values, and makes the present. */
static heft_status emit_cache(heft_node *node, heft_attention *attention, cache *self,
                              heft_error *error)
{
    if (self->length && self->past[0] && self->past[1]) {
        self->present[0] = emit_update(node, self, self->past[0], attention->key, 0);
        self->present[1] = emit_update(node, self, self->past[1], attention->value, 0);
        return attend_to_present(node, attention, self, error);
    }
    HEFT_TRY(heft_emit_past(node, attention, self->past[0], self->past[1], error));
    self->present[0] = attention->key;
    self->present[1] = attention->value;
    return HEFT_OK;
}

/* ---- Attention, which includes its projections ---- */

enum {
    SELF_X,
    SELF_WEIGHTS,
    SELF_BIAS,
    SELF_PADDING,
    SELF_PAST,
    SELF_SCORE_BIAS,
    SELF_PAST_LENGTH
};

/* The past and the present hold the keys and then the values along their first axis. */
static void emit_unstacked(heft_node *node, heft_value *stack, heft_value *halves[2])
{
    for (int i = 0; i < 2; i++) {
        heft_value *half =
            heft_emit3(node, "Slice", stack, heft_emit_int(node, i), heft_emit_int(node, i + 1));
        halves[i] = heft_emit2(node, "Squeeze", half, heft_emit_int(node, 0));
    }
}

static heft_status read_stacked_past(heft_node *node, cache *self, heft_error *error)
{
    heft_value *past = heft_node_input(node, SELF_PAST);
    if (past)
        emit_unstacked(node, past, self->past);
    if (!past || !heft_attr_int(node, "past_present_share_buffer", 0))
        return HEFT_OK;
    if (!heft_node_input(node, SELF_PAST_LENGTH))
        return heft_fail(error, HEFT_BAD_MODEL,
                         "past_present_share_buffer needs past_sequence_length");
    self->length = emit_length(node, node->inputs[SELF_PAST_LENGTH]);
    return HEFT_OK;
}

static heft_value *emit_stacked(heft_node *node, const heft_attention *attention)
{
    heft_value *halves[] = {attention->key, attention->value};
    for (int i = 0; i < 2; i++)
        halves[i] = heft_emit2(node, "Unsqueeze", halves[i], heft_emit_int(node, 0));
    heft_node *stack = heft_emit_node(node, "Concat", 2, halves);
    heft_set_int(stack, "axis", 0);
    return heft_node_output(stack, 0);
}

static heft_status emit_stacked_cache(heft_node *node, heft_attention *attention, cache *self,
                                      heft_error *error)
{
    if (!self->length) {
        HEFT_TRY(emit_cache(node, attention, self, error));
        heft_emit_result(node, 1, emit_stacked(node, attention));
        return HEFT_OK;
    }
    heft_value *present =
        emit_update(node, self, node->inputs[SELF_PAST], emit_stacked(node, attention), 1);
    heft_emit_result(node, 1, present);
    emit_unstacked(node, present, self->present);
    return attend_to_present(node, attention, self, error);
}

/* As in GPT-NeoX, pair i of the `size` rotated elements turns by 10000^(-2i / size) a token. */
static heft_value *emit_angles(heft_node *node, const cache *self, heft_value *query)
{
    int64_t rotated = heft_attr_int(node, "rotary_embedding_dim", 0);
    heft_value *size = rotated ? heft_emit_int(node, rotated) : heft_emit_dim(node, query, 3);
    heft_value *evens =
        heft_emit3(node, "Range", heft_emit_int(node, 0), size, heft_emit_int(node, 2));
    heft_value *exponents = heft_emit2(node, "Div", heft_emit_cast(node, evens, HEFT_FLOAT32),
                                       heft_emit_cast(node, size, HEFT_FLOAT32));
    heft_value *periods =
        heft_emit2(node, "Pow", heft_emit_scalar(node, HEFT_FLOAT32, 10000), exponents);

    heft_value *positions = heft_emit_indices(node, heft_emit_dim(node, query, 2));
    if (self->past[0])
        positions = heft_emit2(node, "Add", positions,
                               self->length ? self->length : heft_emit_dim(node, self->past[0], 2));
    heft_value *column =
        heft_emit2(node, "Unsqueeze", positions, heft_emit_ints(node, 2, (int64_t[]){0, 2}));
    return heft_emit2(node, "Div", heft_emit_cast(node, column, HEFT_FLOAT32), periods);
}

static void emit_rotation(heft_node *node, const cache *self, heft_value *parts[3])
{
    heft_type type = node->inputs[SELF_X]->type;
    heft_value *angles = emit_angles(node, self, parts[0]);
    heft_value *cosines = heft_emit_cast(node, heft_emit1(node, "Cos", angles), type);
    heft_value *sines = heft_emit_cast(node, heft_emit1(node, "Sin", angles), type);
    for (int i = 0; i < 2; i++) {
        heft_node *rotation =
            heft_emit_node(node, "RotaryEmbedding", 3, (heft_value *[]){parts[i], cosines, sines});
        heft_copy_attr(rotation, node, "rotary_embedding_dim");
        parts[i] = heft_node_output(rotation, 0);
    }
}

/* heft.ProjectedAttention has no weights: its input is the queries, keys and values. */
static heft_value *emit_projection(heft_node *node)
{
    heft_value *operands[] = {node->inputs[SELF_X], heft_node_input(node, SELF_WEIGHTS),
                              heft_node_input(node, SELF_BIAS)};
    if (!operands[1])
        return operands[0];
    return heft_node_output(heft_emit_node(node, "heft.MatMul", operands[2] ? 3 : 2, operands), 0);
}

static heft_status lower_self_attention(heft_node *node, heft_error *error)
{
    int64_t heads;
    HEFT_TRY(heft_check_float_query(node, error));
    HEFT_TRY(heft_attr_heads(node, "num_heads", true, &heads, error));

    heft_ints sizes = heft_attr_ints(node, "qkv_hidden_sizes");
    heft_value *projection = emit_projection(node);
    heft_value *parts[3];
    heft_emit_parts(node, projection, 2,
                    sizes.count ? heft_emit_ints(node, sizes.count, sizes.items) : NULL, 3, parts);
    for (int i = 0; i < 3; i++)
        parts[i] = heft_emit_split_heads(node, parts[i], heads);
    cache stacked = {0};
    HEFT_TRY(read_stacked_past(node, &stacked, error));
    if (heft_attr_int(node, "do_rotary", 0))
        emit_rotation(node, &stacked, parts);

    heft_attention attention = start_attention(node, parts);
    attention.masks[HEFT_MASK_PADDING] = heft_node_input(node, SELF_PADDING);
    attention.masks[HEFT_MASK_BIAS] = heft_node_input(node, SELF_SCORE_BIAS);
    HEFT_TRY(emit_stacked_cache(node, &attention, &stacked, error));
    heft_emit_attention(node, &attention, HEFT_SCORES_MASKED);
    return HEFT_OK;
}

/* ---- QAttention, whose projections are a product of bytes ---- */

/* The first three are as in Attention. */
enum {
    QUANTIZED_X_SCALE = SELF_BIAS + 1,
    QUANTIZED_WEIGHT_SCALE,
    QUANTIZED_PADDING,
    QUANTIZED_X_ZERO_POINT,
    QUANTIZED_WEIGHT_ZERO_POINT,
    QUANTIZED_PAST
};

static heft_status lower_quantized(heft_node *node, heft_error *error)
{
    int64_t heads;
    HEFT_TRY(heft_attr_heads(node, "num_heads", true, &heads, error));
    heft_value *operands[] = {
        node->inputs[SELF_X],
        node->inputs[SELF_WEIGHTS],
        node->inputs[QUANTIZED_X_SCALE],
        node->inputs[QUANTIZED_WEIGHT_SCALE],
        heft_node_input(node, QUANTIZED_X_ZERO_POINT),
        heft_node_input(node, QUANTIZED_WEIGHT_ZERO_POINT),
        node->inputs[SELF_BIAS],
    };
    heft_node *projection =
        heft_emit_node(node, "com.microsoft.MatMulIntegerToFloat", HEFT_COUNT(operands), operands);
    heft_value *inputs[] = {
        [SELF_X] = heft_node_output(projection, 0),
        [SELF_PADDING] = heft_node_input(node, QUANTIZED_PADDING),
        [SELF_PAST] = heft_node_input(node, QUANTIZED_PAST),
    };
    heft_emit_results(node, heft_emit_with_attributes(node, "heft.ProjectedAttention",
                                                      HEFT_COUNT(inputs), inputs));
    return HEFT_OK;
}

/* ---- MultiHeadAttention ---- */

enum {
    MULTI_BIAS = 3,
    MULTI_PADDING,
    MULTI_SCORE_BIAS,
    MULTI_PAST_KEY,
    MULTI_PAST_VALUE,
    MULTI_PAST_LENGTH,
    MULTI_INDIRECTION
};

/* Keys and values that come in heads are a cache, and had their bias when they were made. */
static heft_value *emit_unless_in_heads(heft_node *node, heft_value *x, heft_value *bias)
{
    heft_value *rank = heft_emit1(node, "Size", heft_emit1(node, "Shape", x));
    heft_value *in_heads = heft_emit2(node, "Equal", rank, heft_emit_int(node, 4));
    return heft_emit3(node, "Where", in_heads, heft_emit_scalar(node, x->type, 0), bias);
}

/* The bias is the query's, the key's of the same size, and then the value's. */
static void emit_biases(heft_node *node, int64_t heads, heft_value *parts[3])
{
    heft_value *size = heft_emit_dim(node, node->inputs[0], 2);
    heft_value *bounds[] = {heft_emit_int(node, 0), size, heft_emit2(node, "Add", size, size),
                            heft_emit_int(node, INT64_MAX)};
    for (int i = 0; i < 3; i++) {
        heft_value *bias =
            heft_emit3(node, "Slice", node->inputs[MULTI_BIAS], bounds[i], bounds[i + 1]);
        if (i > 0)
            bias = emit_unless_in_heads(node, node->inputs[i], bias);
        parts[i] = heft_emit2(node, "Add", parts[i],
                              heft_emit_reshape(node, bias, 3, (int64_t[]){heads, 1, -1}));
    }
}

/* The last of the query, key and value that the node has holds those after it too, as [batch,
 * length, heads, parts, size]. Emits a node that has all three. */
static heft_status lower_packed(heft_node *node, heft_error *error)
{
    if (heft_node_input(node, 2))
        return heft_fail(error, HEFT_BAD_MODEL, "it has a value but no key");
    int first = heft_node_input(node, 1) ? 1 : 0;
    heft_value *inputs[MULTI_INDIRECTION + 1];
    for (int i = 0; i < HEFT_COUNT(inputs); i++)
        inputs[i] = heft_node_input(node, i);
    heft_emit_parts(node, node->inputs[first], 3, NULL, 3 - first, inputs + first);
    for (int i = first; i < 3; i++) {
        heft_value *part = heft_emit2(node, "Squeeze", inputs[i], heft_emit_int(node, 3));
        inputs[i] = heft_emit_reshape(node, part, 3, (int64_t[]){0, 0, -1});
    }
    heft_emit_results(node,
                      heft_emit_with_attributes(node, node->op->name, HEFT_COUNT(inputs), inputs));
    return HEFT_OK;
}

static heft_status lower_multi_head(heft_node *node, heft_error *error)
{
    int64_t heads;
    HEFT_TRY(heft_check_float_query(node, error));
    HEFT_TRY(heft_attr_heads(node, "num_heads", true, &heads, error));
    if (!heft_node_input(node, 1) || !heft_node_input(node, 2))
        return lower_packed(node, error);
    cache separate = {
        .past = {heft_node_input(node, MULTI_PAST_KEY), heft_node_input(node, MULTI_PAST_VALUE)},
        .length = emit_length(node, heft_node_input(node, MULTI_PAST_LENGTH)),
        .beams = heft_node_input(node, MULTI_INDIRECTION),
    };
    if (separate.beams && separate.past[0] && !separate.length)
        return heft_fail(error, HEFT_BAD_MODEL, "cache_indirection needs past_sequence_length");

    heft_value *parts[3];
    for (int i = 0; i < 3; i++)
        parts[i] = heft_emit_split_heads(node, node->inputs[i], heads);
    if (heft_node_input(node, MULTI_BIAS))
        emit_biases(node, heads, parts);
    heft_attention attention = start_attention(node, parts);
    attention.last_sees_all = true; /* this matters only with more new keys than queries */
    attention.masks[HEFT_MASK_PADDING] = heft_node_input(node, MULTI_PADDING);
    attention.masks[HEFT_MASK_BIAS] = heft_node_input(node, MULTI_SCORE_BIAS);
    HEFT_TRY(emit_cache(node, &attention, &separate, error));
    heft_emit_result(node, 3, heft_emit_attention(node, &attention, HEFT_SCORES_MASKED));
    heft_emit_result(node, 1, separate.present[0]);
    heft_emit_result(node, 2, separate.present[1]);
    return HEFT_OK;
}

#define FIRST_THREE (HEFT_BIT(0) | HEFT_BIT(1) | HEFT_BIT(2))

const heft_op heft_microsoft_attention_ops[] = {
    {"com.microsoft.Attention",
     {2, 7},
     {1, 2},
     .same_type = FIRST_THREE,
     .lower = lower_self_attention,
     .attributes = {.integer = "do_rotary num_heads past_present_share_buffer "
                               "rotary_embedding_dim unidirectional",
                    .real = "mask_filter_value scale",
                    .integers = "qkv_hidden_sizes"}},
    {"com.microsoft.QAttention",
     {5, 9},
     {1, 2},
     .lower = lower_quantized,
     .attributes = {.integer = "do_rotary num_heads past_present_share_buffer unidirectional",
                    .real = "mask_filter_value scale"}},
    {"heft.ProjectedAttention", {1, 5}, {1, 2}, .lower = lower_self_attention},
    {"com.microsoft.MultiHeadAttention",
     {1, 10},
     {1, 4},
     .same_type = FIRST_THREE,
     .lower = lower_multi_head,
     .attributes = {.integer = "num_heads unidirectional", .real = "mask_filter_value scale"}},
    {NULL},
};
