/* The fused GELU, normalisation and embedding layers that ONNX Runtime's transformer optimiser
 * writes, lowered to standard operators. */
#include "graph/build.h"
#include "ops/families.h"
#include "ops/support/lowering.h"

static const float bert_epsilon = 1e-12F;

/* The input, or NULL if it is absent or an empty constant. */
static heft_value *optional_input(const heft_node *node, int index)
{
    heft_value *input = heft_node_input(node, index);
    return input && input->constant && heft_array_count(input->constant) == 0 ? NULL : input;
}

static bool is_used(const heft_node *node, int index)
{
    const heft_value *output = heft_node_output(node, index);
    return output && output->uses > 0;
}

static heft_value *add_optional(heft_node *node, heft_value *x, int input)
{
    heft_value *addend = optional_input(node, input);
    return addend ? heft_emit2(node, "Add", x, addend) : x;
}

/* ---- GELU ---- */

static heft_status lower_gelu(heft_node *node, heft_error *error)
{
    (void)error;
    heft_value *x = add_optional(node, node->inputs[0], 1);
    heft_node *gelu = heft_emit_node(node, "Gelu", 1, &x);
    heft_set_string(gelu, "approximate", node->op->family_data);
    heft_emit_result(node, 0, heft_node_output(gelu, 0));
    return HEFT_OK;
}

static heft_status lower_quick_gelu(heft_node *node, heft_error *error)
{
    (void)error;
    heft_node *swish = heft_emit_node(node, "Swish", 1, node->inputs);
    heft_set_float(swish, "alpha", heft_attr_float(node, "alpha", 1.702F));
    heft_emit_result(node, 0, heft_node_output(swish, 0));
    return HEFT_OK;
}

/* ---- Layer norms ---- */

/* Gives output 0. A beta goes only with LayerNormalization. */
static heft_node *emit_norm(heft_node *node, const char *operator_name, heft_value *x,
                            heft_value *gamma, heft_value *beta, float usual_epsilon)
{
    heft_node *norm =
        heft_emit_node(node, operator_name, beta ? 3 : 2, (heft_value *[]){x, gamma, beta});
    heft_set_float(norm, "epsilon", heft_attr_float(node, "epsilon", usual_epsilon));
    heft_copy_attr(norm, node, "axis");
    heft_emit_result(node, 0, heft_node_output(norm, 0));
    return norm;
}

/* The factor by which an RMSNormalization scales each row. A layer norm's statistics give it, for
 * whatever rank, since the mean square is the variance plus the square of the mean. */
static heft_value *emit_inverse_rms(heft_node *node, const heft_node *rms)
{
    if (!rms)
        return NULL;
    heft_node *norm = heft_emit_node(node, "LayerNormalization", 2, rms->inputs);
    heft_copy_attr(norm, rms, "axis");
    heft_copy_attr(norm, rms, "epsilon");
    heft_copy_attr(norm, node, "stash_type");
    heft_value *mean = heft_emit_output(norm, 1);
    heft_value *deviation = heft_emit1(node, "Reciprocal", heft_emit_output(norm, 2));
    heft_value *square = heft_emit2(node, "Add", heft_emit2(node, "Mul", mean, mean),
                                    heft_emit2(node, "Mul", deviation, deviation));
    return heft_emit1(node, "Reciprocal", heft_emit1(node, "Sqrt", square));
}

static heft_status lower_simplified(heft_node *node, heft_error *error)
{
    (void)error;
    heft_node *rms =
        emit_norm(node, "RMSNormalization", node->inputs[0], node->inputs[1], NULL, 1e-5F);
    if (is_used(node, 1))
        heft_emit_result(node, 1, emit_inverse_rms(node, rms));
    return HEFT_OK;
}

/* Gives output 3: the input, plus the bias and the skip connection. Adding the bias first lets it
 * fuse with the product before. */
static heft_value *emit_skip(heft_node *node, int bias)
{
    heft_value *biased = add_optional(node, node->inputs[0], bias);
    heft_value *sum = heft_emit2(node, "Add", biased, node->inputs[1]);
    heft_emit_result(node, 3, sum);
    return sum;
}

static heft_status lower_skip(heft_node *node, heft_error *error)
{
    (void)error;
    heft_node *norm = emit_norm(node, "LayerNormalization", emit_skip(node, 4), node->inputs[2],
                                optional_input(node, 3), bert_epsilon);
    for (int i = 1; i <= 2; i++)
        if (is_used(node, i))
            heft_emit_result(node, i, heft_emit_output(norm, i));
    return HEFT_OK;
}

static heft_status lower_skip_simplified(heft_node *node, heft_error *error)
{
    (void)error;
    heft_node *rms = emit_norm(node, "RMSNormalization", emit_skip(node, 3), node->inputs[2], NULL,
                               bert_epsilon);
    if (!is_used(node, 1) && !is_used(node, 2))
        return HEFT_OK;

    /* The mean that it takes away is zero. */
    heft_value *factor = emit_inverse_rms(node, rms);
    heft_emit_result(node, 1,
                     heft_emit1(node, "ConstantOfShape", heft_emit1(node, "Shape", factor)));
    heft_emit_result(node, 2, factor);
    return HEFT_OK;
}

/* ---- EmbedLayerNormalization and QEmbedLayerNormalization ---- */

enum {
    WORD_IDS,
    SEGMENT_IDS,
    WORD_TABLE,
    POSITION_TABLE,
    SEGMENT_TABLE,
    GAMMA,
    BETA,
    MASK,
    POSITION_IDS
};

/* The quantised form has no position ids. It has a scale for each input from WORD_TABLE to BETA,
 * and then a zero point for each. These are how far those lie from their input. */
enum {
    TO_SCALE = MASK + 1 - WORD_TABLE,
    TO_ZERO_POINT = TO_SCALE + BETA + 1 - WORD_TABLE
};

static bool is_quantized(const heft_node *node)
{
    return heft_node_is(node, "com.microsoft.QEmbedLayerNormalization");
}

/* `x` is the input, or some of its rows. */
static heft_value *as_real(heft_node *node, heft_value *x, int input)
{
    if (!is_quantized(node))
        return x;
    return heft_emit3(node, "DequantizeLinear", x, node->inputs[input + TO_SCALE],
                      node->inputs[input + TO_ZERO_POINT]);
}

static heft_value *position_ids(heft_node *node)
{
    heft_value *given = is_quantized(node) ? NULL : optional_input(node, POSITION_IDS);
    if (given)
        return given;
    heft_value *one = heft_emit_scalar(node, HEFT_INT64, 1);
    heft_value *shape = heft_emit1(node, "Shape", node->inputs[WORD_IDS]);
    heft_value *length = heft_emit2(node, "Gather", shape, one);
    return heft_emit3(node, "Range", heft_emit_scalar(node, HEFT_INT64, 0), length, one);
}

/* A quantised table stays so, and only the rows that are picked become floats. */
static heft_value *look_up(heft_node *node, int table, heft_value *ids)
{
    return as_real(node, heft_emit2(node, "Gather", node->inputs[table], ids), table);
}

/* How many tokens of each sequence the mask keeps; zeros without a mask. */
static heft_value *mask_index(heft_node *node)
{
    heft_value *mask = optional_input(node, MASK);
    if (!mask) {
        heft_value *ids = node->inputs[WORD_IDS];
        mask = heft_emit2(node, "Sub", ids, ids);
    }
    heft_value *axes = heft_emit_ints(node, 1, (const int64_t[]){1});
    heft_node *count = heft_emit_node(node, "ReduceSum", 2, (heft_value *[]){mask, axes});
    heft_set_int(count, "keepdims", 0);
    return heft_node_output(count, 0);
}

static unsigned required_inputs(const heft_node *node, bool has_segments)
{
    unsigned weights = HEFT_BIT(WORD_TABLE) | HEFT_BIT(POSITION_TABLE) | HEFT_BIT(GAMMA);
    if (has_segments)
        weights |= HEFT_BIT(SEGMENT_TABLE);
    if (!has_segments || is_quantized(node))
        weights |= HEFT_BIT(BETA);
    return is_quantized(node) ? weights | weights << TO_SCALE | weights << TO_ZERO_POINT : weights;
}

static heft_status lower_embed(heft_node *node, heft_error *error)
{
    heft_value *segments = optional_input(node, SEGMENT_IDS);
    HEFT_TRY(heft_require_inputs(node, required_inputs(node, segments != NULL), error));

    heft_value *sum = look_up(node, WORD_TABLE, node->inputs[WORD_IDS]);
    sum = heft_emit2(node, "Add", sum, look_up(node, POSITION_TABLE, position_ids(node)));
    if (segments)
        sum = heft_emit2(node, "Add", sum, look_up(node, SEGMENT_TABLE, segments));
    heft_value *gamma = as_real(node, node->inputs[GAMMA], GAMMA);
    heft_value *beta = as_real(node, optional_input(node, BETA), BETA);
    emit_norm(node, "LayerNormalization", sum, gamma, beta, bert_epsilon);
    if (is_used(node, 1))
        heft_emit_result(node, 1, mask_index(node));
    heft_emit_result(node, 2, sum);
    return HEFT_OK;
}

/* clang-format off */
const heft_op heft_bert_layer_ops[] = {
    {"com.microsoft.Gelu", {1, 1}, {1, 1}, .lower = lower_gelu, .family_data = "none"},
    {"com.microsoft.BiasGelu", {2, 2}, {1, 1}, .lower = lower_gelu, .family_data = "none"},
    {"com.microsoft.FastGelu", {1, 2}, {1, 1}, .lower = lower_gelu, .family_data = "tanh"},
    {"com.microsoft.QuickGelu", {1, 1}, {1, 1}, .lower = lower_quick_gelu,
     .attributes = {.real = "alpha"}},
    {"SimplifiedLayerNormalization", {2, 2}, {1, 2}, .lower = lower_simplified,
     .attributes = {.integer = "axis stash_type", .real = "epsilon", .open = true}},
    {"com.microsoft.SkipLayerNormalization", {3, 5}, {1, 4}, .lower = lower_skip,
     .attributes = {.real = "epsilon"}},
    {"com.microsoft.SkipSimplifiedLayerNormalization", {3, 4}, {1, 4},
     .lower = lower_skip_simplified, .attributes = {.real = "epsilon"}},
    {"com.microsoft.EmbedLayerNormalization", {1, 9}, {1, 3}, .lower = lower_embed,
     .attributes = {.integer = "mask_index_type", .real = "epsilon"}},
    {"com.microsoft.QEmbedLayerNormalization", {1, 18}, {1, 2}, .lower = lower_embed,
     .attributes = {.real = "epsilon"}},
    {NULL},
};
/* clang-format on */
