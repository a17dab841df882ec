/* The small gated layers that ONNX Runtime has for recent language models, lowered to standard
 * operators. */
#include "graph/build.h"
#include "ops/families.h"
#include "ops/support/lowering.h"

/* With weights, the gate is a projection of input 2. */
static heft_status lower_gated_add(heft_node *node, heft_error *error)
{
    (void)error;
    heft_value *gate = node->inputs[2];
    if (heft_node_input(node, 3))
        gate = heft_emit1(node, "Sigmoid", heft_emit2(node, "MatMul", gate, node->inputs[3]));
    heft_value *gated = heft_emit2(node, "Mul", node->inputs[1], gate);
    heft_emit_result(node, 0, heft_emit2(node, "Add", node->inputs[0], gated));
    return HEFT_OK;
}

/* A row may hold several heads, each as long as the scale, which are normalised apart. */
static heft_status lower_gated_norm(heft_node *node, heft_error *error)
{
    static const char *const activations[] = {"silu", "swish", "sigmoid", NULL};
    static const char *const operators[] = {"Swish", "Swish", "Sigmoid"};
    int choice;
    HEFT_TRY(heft_attr_choice(node, "activation", activations, &choice, error));

    heft_value *x = node->inputs[0];
    heft_value *scale = node->inputs[1];
    heft_value *heads = heft_emit_unflatten(node, x, NULL, heft_emit1(node, "Shape", scale));
    heft_node *norm = heft_emit_node(node, "RMSNormalization", 2, (heft_value *[]){heads, scale});
    heft_copy_attr(norm, node, "epsilon");
    heft_value *rows =
        heft_emit2(node, "Reshape", heft_node_output(norm, 0), heft_emit1(node, "Shape", x));
    heft_value *gate = heft_emit1(node, operators[choice], node->inputs[2]);
    heft_emit_result(node, 0, heft_emit2(node, "Mul", rows, gate));
    return HEFT_OK;
}

static heft_status lower_scaled_silu(heft_node *node, heft_error *error)
{
    (void)error;
    heft_value *x = node->inputs[0];
    heft_value *scale = heft_node_input(node, 1)
                            ? heft_emit_cast(node, node->inputs[1], x->type)
                            : heft_emit_factor(node, heft_attr_float(node, "alpha", 1));
    heft_emit_result(node, 0, heft_emit1(node, "Swish", heft_emit2(node, "Mul", x, scale)));
    return HEFT_OK;
}

/* The decay's bias and scale are float32, whatever the type of the rest. */
static heft_status lower_attention_gate(heft_node *node, heft_error *error)
{
    heft_value *steps = heft_emit_cast(node, node->inputs[0], node->inputs[1]->type);
    heft_value *rate =
        heft_emit1(node, "Softplus", heft_emit2(node, "Add", steps, node->inputs[1]));
    heft_value *decay = heft_emit2(node, "Mul", rate, node->inputs[2]);
    heft_emit_result(node, 0, heft_emit_cast(node, decay, node->inputs[0]->type));
    if (!heft_node_output(node, 1))
        return HEFT_OK;
    HEFT_TRY(heft_require_inputs(node, HEFT_BIT(3), error));
    heft_emit_result(node, 1, heft_emit1(node, "Sigmoid", node->inputs[3]));
    return HEFT_OK;
}

/* clang-format off */
const heft_op heft_gated_layer_ops[] = {
    {"com.microsoft.GatedAdd", {3, 4}, {1, 1}, .accepts = HEFT_FLOATS, .same_type = HEFT_ALL_BITS,
     .lower = lower_gated_add},
    {"com.microsoft.GatedRMSNorm", {3, 3}, {1, 1}, .accepts = HEFT_FLOATS,
     .same_type = HEFT_ALL_BITS, .lower = lower_gated_norm,
     .attributes = {.real = "epsilon", .string = "activation"}},
    {"com.microsoft.ScaledSiLU", {1, 2}, {1, 1}, .accepts = HEFT_FLOATS, .lower = lower_scaled_silu,
     .attributes = {.real = "alpha"}},
    {"com.microsoft.LinearAttentionGate", {3, 4}, {1, 2}, .accepts = HEFT_FLOATS,
     .same_type = HEFT_BIT(1) | HEFT_BIT(2), .lower = lower_attention_gate},
    {NULL},
};
/* clang-format on */
