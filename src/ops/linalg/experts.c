/* com.microsoft.MoE and QMoE: each token goes through the few small networks that a router has
 * scored highest, and their results are mixed. */
#include <inttypes.h>
#include <math.h>

#include "graph/build.h"
#include "ops/attention/attention.h"
#include "ops/families.h"

enum {
    INPUT_TOKENS,
    INPUT_SCORES,
    INPUT_LAYERS,
    INPUT_ZEROS = 11,          /* this and the next are QMoE's */
    INPUT_ROUTER_WEIGHTS = 14, /* those after it are for FP4 and FP8 */
    INPUT_COUNT = 21,
    LAYER_UP = 0,
    LAYER_DOWN,
    LAYER_LINEAR /* the gated half of SwiGLU, where that is not part of the first */
};

typedef enum activation {
    RELU,
    GELU,
    SILU,
    IDENTITY,
    SWIGLU,
    GEGLU,
    RELU_SQUARED
} activation;

typedef enum gate_layout {
    APART,
    INTERLEAVED,
    IN_HALVES
} gate_layout;

typedef struct lowering {
    heft_node *node;
    bool is_quantized;
    int activation;
    int64_t gate_layout;
    heft_value *selections; /* [tokens, k] */
    heft_error *error;
} lowering;

static heft_value *weights_of(const lowering *self, int layer)
{
    return heft_node_input(self->node, INPUT_LAYERS + layer * (self->is_quantized ? 3 : 2));
}

static heft_value *emit_number(const lowering *self, double number)
{
    return heft_emit_scalar(self->node, self->node->inputs[INPUT_TOKENS]->type, number);
}

static heft_value *emit_rows(heft_node *node, heft_value *x)
{
    heft_node *flat = heft_emit_node(node, "Flatten", 1, &x);
    heft_set_int(flat, "axis", -1);
    return heft_node_output(flat, 0);
}

/* ---- Layers ---- */

static heft_status emit_block_layer(const lowering *self, int layer, heft_value *rows,
                                    heft_value *selections, heft_value **result)
{
    static const char *const own_bits[] = {"fc1_expert_weight_bits", "fc2_expert_weight_bits",
                                           "fc3_expert_weight_bits"};
    heft_node *node = self->node;
    heft_value *weights = weights_of(self, layer);
    heft_value *scales = heft_node_input(node, INPUT_LAYERS + 3 * layer + 1);
    heft_value *bias = heft_node_input(node, INPUT_LAYERS + 3 * layer + 2);
    if (!weights->constant || weights->constant->rank != 3 || !scales)
        return heft_fail(self->error, HEFT_UNSUPPORTED,
                         "expected constant weights of rank 3, with scales");
    const int64_t bits =
        heft_attr_int(node, own_bits[layer], heft_attr_int(node, "expert_weight_bits", 4));
    const int64_t *dims = weights->constant->dims;
    const int64_t depth = dims[2] * 8 / heft_clamp(bits, 1, 8);
    const int64_t block_size = heft_attr_int(node, "block_size", 0);
    if (depth % (block_size > 0 ? block_size : 8) != 0)
        return heft_fail(self->error, HEFT_UNSUPPORTED,
                         "an expert's rows have %" PRId64
                         " weights; expected a multiple of 8, and of any block_size",
                         depth);
    heft_value *zeros = heft_node_input(node, INPUT_ZEROS + layer);
    if (zeros && block_size <= 0 && bits < 8) {
        /* With one for each row, they are packed along the rows. */
        heft_node *unpack = heft_emit_node(node, "Unpack", 2,
                                           (heft_value *[]){zeros, heft_emit_int(node, dims[1])});
        heft_set_int(unpack, "bits", bits);
        zeros = heft_node_output(unpack, 0);
    }
    heft_value *inputs[] = {heft_emit_cast(node, rows, HEFT_FLOAT32),
                            weights,
                            heft_emit_cast(node, scales, HEFT_FLOAT32),
                            zeros,
                            bias ? heft_emit_cast(node, bias, HEFT_FLOAT32) : NULL,
                            selections};
    heft_node *product =
        heft_emit_node(node, "heft.GroupedBlockMatMul", HEFT_COUNT(inputs), inputs);
    heft_set_int(product, "groups", dims[0]);
    heft_set_int(product, "N", dims[0] * dims[1]);
    heft_set_int(product, "K", depth);
    heft_set_int(product, "bits", bits);
    heft_set_int(product, "block_size", block_size > 0 ? block_size : depth);
    heft_copy_attr(product, node, "accuracy_level");
    *result = heft_emit_cast(node, heft_node_output(product, 0), node->inputs[INPUT_TOKENS]->type);
    return HEFT_OK;
}

/* The result is [rows, selections of each, columns]. */
static heft_status emit_layer(const lowering *self, int layer, heft_value *rows,
                              heft_value *selections, heft_value **result)
{
    if (!weights_of(self, layer))
        return heft_fail(self->error, HEFT_BAD_MODEL, "fc%d_experts_weights is missing", layer + 1);
    if (self->is_quantized)
        return emit_block_layer(self, layer, rows, selections, result);
    heft_value *inputs[] = {rows, weights_of(self, layer), selections,
                            heft_node_input(self->node, INPUT_LAYERS + 2 * layer + 1)};
    heft_node *product = heft_emit_node(self->node, "GroupedMatMul", HEFT_COUNT(inputs), inputs);
    heft_set_int(product, "transB", 1);
    *result = heft_node_output(product, 0);
    return HEFT_OK;
}

/* ---- Activations ---- */

static heft_value *emit_gelu(heft_node *node, heft_value *x)
{
    heft_node *gelu = heft_emit_node(node, "Gelu", 1, &x);
    heft_set_string(gelu, "approximate", "tanh");
    return heft_node_output(gelu, 0);
}

static heft_value *emit_swish(heft_node *node, heft_value *x, float alpha)
{
    heft_node *swish = heft_emit_node(node, "Swish", 1, &x);
    heft_set_float(swish, "alpha", alpha);
    return heft_node_output(swish, 0);
}

static heft_value *emit_swiglu(const lowering *self, heft_value *gate, heft_value *linear)
{
    heft_node *node = self->node;
    const float limit = heft_attr_float(node, "swiglu_limit", INFINITY);
    const bool limits_after = heft_attr_int(node, "swiglu_limit_after_activation", 0) != 0;
    heft_value *most = emit_number(self, limit);
    gate = limits_after ? gate : heft_emit2(node, "Min", gate, most);
    gate = emit_swish(node, gate, heft_attr_float(node, "activation_alpha", 1));
    gate = limits_after ? heft_emit2(node, "Min", gate, most) : gate;
    linear = heft_emit3(node, "Clip", linear, emit_number(self, -limit), most);
    heft_value *beta = emit_number(self, heft_attr_float(node, "activation_beta", 0));
    return heft_emit2(node, "Mul", gate, heft_emit2(node, "Add", linear, beta));
}

static void emit_gate_parts(const lowering *self, heft_value *both, heft_value *parts[2])
{
    heft_node *node = self->node;
    if (self->gate_layout == IN_HALVES) {
        heft_emit_parts(node, both, 2, NULL, 2, parts);
        return;
    }
    for (int i = 0; i < 2; i++) {
        heft_value *inputs[] = {both, heft_emit_int(node, i), heft_emit_int(node, INT64_MAX),
                                heft_emit_int(node, 2), heft_emit_int(node, 2)};
        parts[i] = heft_node_output(heft_emit_node(node, "Slice", HEFT_COUNT(inputs), inputs), 0);
    }
}

static heft_value *emit_activation(const lowering *self, heft_value *x)
{
    heft_node *node = self->node;
    if (self->activation == GELU || self->activation == GEGLU)
        return emit_gelu(node, x);
    if (self->activation == SILU)
        return emit_swish(node, x, 1);
    if (self->activation == IDENTITY)
        return x;
    x = heft_emit1(node, "Relu", x);
    return self->activation == RELU_SQUARED ? heft_emit2(node, "Mul", x, x) : x;
}

static heft_status emit_hidden(const lowering *self, heft_value **hidden)
{
    heft_node *node = self->node;
    heft_value *tokens = emit_rows(node, node->inputs[INPUT_TOKENS]);
    heft_value *parts[2] = {NULL};
    HEFT_TRY(emit_layer(self, LAYER_UP, tokens, self->selections, &parts[0]));
    if (weights_of(self, LAYER_LINEAR))
        HEFT_TRY(emit_layer(self, LAYER_LINEAR, tokens, self->selections, &parts[1]));
    else if (self->activation == SWIGLU || self->activation == GEGLU)
        emit_gate_parts(self, parts[0], parts);
    if (self->activation == SWIGLU) {
        *hidden = emit_swiglu(self, parts[0], parts[1]);
        return HEFT_OK;
    }
    *hidden = emit_activation(self, parts[0]);
    if (parts[1])
        *hidden = heft_emit2(node, "Mul", *hidden, parts[1]);
    return HEFT_OK;
}

/* ---- Routing ---- */

static heft_value *emit_selected(const lowering *self, heft_value *all)
{
    heft_node *gather =
        heft_emit_node(self->node, "GatherElements", 2, (heft_value *[]){all, self->selections});
    heft_set_int(gather, "axis", 1);
    return heft_node_output(gather, 0);
}

/* Selects the experts, and returns their shares. */
static heft_value *emit_routing(lowering *self)
{
    heft_node *node = self->node;
    heft_value *scores = node->inputs[INPUT_SCORES];
    heft_value *inputs[] = {scores, heft_emit_int(node, heft_attr_int(node, "k", 1))};
    heft_node *top = heft_emit_node(node, "TopK", 2, inputs);
    self->selections = heft_emit_output(top, 1);
    const bool normalizes = heft_attr_int(node, "normalize_routing_weights", 0) != 0;
    heft_value *given = heft_node_input(node, INPUT_ROUTER_WEIGHTS);
    /* ONNX Runtime's QMoE normalises the scores whatever the attribute says. */
    if (!given)
        return normalizes || self->is_quantized
                   ? heft_emit1(node, "Softmax", heft_node_output(top, 0))
                   : emit_selected(self, heft_emit1(node, "Softmax", scores));
    heft_value *shares = emit_selected(self, given);
    if (!normalizes)
        return shares;
    heft_value *sum = heft_emit2(node, "ReduceSum", shares, heft_emit_int(node, 1));
    heft_value *is_zero = heft_emit2(node, "Equal", sum, emit_number(self, 0));
    return heft_emit2(node, "Div", shares,
                      heft_emit3(node, "Where", is_zero, emit_number(self, 1), sum));
}

static heft_status check_attributes(lowering *self)
{
    static const char *const activations[] = {"relu",   "gelu",  "silu",  "identity",
                                              "swiglu", "geglu", "relu2", NULL};
    static const char *const kinds[] = {"int", NULL};
    const heft_node *node = self->node;
    int kind;
    HEFT_TRY(heft_check_float_query(node, self->error));
    HEFT_TRY(heft_attr_choice(node, "quant_type", kinds, &kind, self->error));
    HEFT_TRY(
        heft_attr_choice(node, "activation_type", activations, &self->activation, self->error));
    self->gate_layout = heft_attr_int(node, "swiglu_fusion", APART);
    if (self->gate_layout < APART || self->gate_layout > IN_HALVES)
        return heft_fail(self->error, HEFT_BAD_MODEL,
                         "swiglu_fusion is %" PRId64 "; expected 0 to 2", self->gate_layout);
    for (int i = INPUT_ROUTER_WEIGHTS + 1; i < node->input_count; i++)
        if (node->inputs[i])
            return heft_fail(self->error, HEFT_UNSUPPORTED,
                             "input %d is for FP4 and FP8, which are not supported", i);
    if (heft_attr_int(node, "use_sparse_mixer", 0))
        return heft_fail(self->error, HEFT_UNSUPPORTED, "use_sparse_mixer is not supported");
    if (heft_attr_int(node, "weights_prepacked", 0) > 0)
        return heft_fail(self->error, HEFT_UNSUPPORTED,
                         "the weights are packed for CUDA; export the model for the CPU");
    return HEFT_OK;
}

static heft_status lower(heft_node *node, heft_error *error)
{
    lowering self = {node, heft_node_is(node, "com.microsoft.QMoE"), .error = error};
    HEFT_TRY(check_attributes(&self));
    heft_value *shares = emit_routing(&self);
    heft_value *hidden;
    heft_value *results;
    HEFT_TRY(emit_hidden(&self, &hidden));
    heft_value *column = heft_emit_reshape(node, self.selections, 2, (int64_t[]){-1, 1});
    HEFT_TRY(emit_layer(&self, LAYER_DOWN, emit_rows(node, hidden), column, &results));

    heft_value *sizes[] = {heft_emit1(node, "Shape", shares), heft_emit_dim(node, results, 2)};
    heft_node *shape = heft_emit_node(node, "Concat", 2, sizes);
    heft_set_int(shape, "axis", 0);
    heft_value *by_token = heft_emit2(node, "Reshape", results, heft_node_output(shape, 0));
    heft_value *row = heft_emit2(node, "Unsqueeze", shares, heft_emit_int(node, 1));
    heft_value *mixed = heft_emit2(node, "MatMul", row, by_token);
    heft_emit_result(
        node, 0,
        heft_emit2(node, "Reshape", mixed, heft_emit1(node, "Shape", node->inputs[INPUT_TOKENS])));
    return HEFT_OK;
}

#define INTEGERS                                                                                   \
    "k normalize_routing_weights swiglu_fusion swiglu_limit_after_activation use_sparse_mixer"
#define REALS "activation_alpha activation_beta swiglu_limit"

const heft_op heft_expert_ops[] = {
    {"com.microsoft.MoE",
     {3, 8},
     {1, 1},
     .same_type = HEFT_ALL_BITS,
     .lower = lower,
     .attributes = {.integer = INTEGERS, .real = REALS, .string = "activation_type"}},
    {"com.microsoft.QMoE",
     {3, INPUT_COUNT},
     {1, 1},
     .same_type = HEFT_BIT(INPUT_TOKENS) | HEFT_BIT(INPUT_SCORES) | HEFT_BIT(INPUT_ROUTER_WEIGHTS),
     .lower = lower,
     .attributes = {.integer = INTEGERS " accuracy_level block_size expert_weight_bits "
                                        "fc1_expert_weight_bits fc2_expert_weight_bits "
                                        "fc3_expert_weight_bits weights_prepacked",
                    .real = REALS,
                    .string = "activation_type quant_type"}},
    {NULL},
};
