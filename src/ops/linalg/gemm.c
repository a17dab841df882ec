/* Gemm, and the fused products and convolution that ONNX Runtime writes into optimised files. */
#include <math.h>
#include <string.h>

#include "graph/build.h"
#include "ops/families.h"
#include "ops/linalg/einsum.h"
#include "ops/linalg/matmul.h"
#include "ops/support/lowering.h"

static heft_value *emit_operand(heft_node *node, int index, const char *transpose)
{
    if (heft_attr_int(node, transpose, 0))
        return heft_emit_transpose(node, node->inputs[index], 2, (const int64_t[]){1, 0});
    return node->inputs[index];
}

/* From opset 29, A may have any rank. */
static bool takes_any_rank(const heft_node *node)
{
    return node->opset >= 29;
}

static heft_value *emit_left_operand(heft_node *node)
{
    if (takes_any_rank(node) && heft_attr_int(node, "transA", 0))
        return heft_emit1(node, "heft.TransposeMatrices", node->inputs[0]);
    return emit_operand(node, 0, "transA");
}

/* C as one value for each column, or NULL if it is not known to be that. */
static heft_value *emit_bias(heft_node *node, heft_value *c)
{
    const heft_array *b = node->inputs[1]->constant;
    const heft_array *values = node->inputs[2]->constant;
    if (!b || b->rank != 2 || !values || values->rank < 1 || values->rank > 2)
        return NULL;
    int64_t columns = b->dims[heft_attr_int(node, "transB", 0) ? 0 : 1];
    if (values->dims[values->rank - 1] != columns || heft_array_count(values) != columns)
        return NULL;
    return values->rank == 1 ? c : heft_emit_reshape(node, c, 1, &columns);
}

static heft_value *emit_scaled(heft_node *node, heft_value *x, float factor)
{
    return factor == 1 ? x : heft_emit2(node, "Mul", x, heft_emit_factor(node, factor));
}

static heft_status emit_gemm(heft_node *node, heft_value **result, heft_error *error)
{
    float alpha = heft_attr_float(node, "alpha", 1);
    float beta = heft_attr_float(node, "beta", 1);
    bool real = heft_type_is(node->inputs[0]->type, HEFT_FLOATS);
    if (!real && (alpha != truncf(alpha) || beta != truncf(beta)))
        return heft_fail(error, HEFT_UNSUPPORTED, "integers need a whole alpha and beta");

    heft_value *c = beta != 0 ? heft_node_input(node, 2) : NULL;
    if (c && c->constant && c->constant->rank == 1 && c->constant->dims[0] == 0)
        c = NULL;
    c = c ? emit_scaled(node, c, beta) : NULL;
    heft_value *bias = c && real ? emit_bias(node, c) : NULL;
    heft_value *a = emit_left_operand(node);
    heft_value *b = emit_operand(node, 1, "transB");
    heft_node *product =
        heft_emit_node(node, "heft.MatMul", bias ? 3 : 2, (heft_value *[]){a, b, bias});
    heft_set_int(product, "matrices", !takes_any_rank(node));
    heft_set_float(product, "alpha", real ? alpha : 1);
    *result = emit_scaled(node, heft_node_output(product, 0), real ? 1 : alpha);
    if (c && !bias)
        *result = heft_emit2(node, "Add", *result, c);
    return HEFT_OK;
}

static heft_status lower_gemm(heft_node *node, heft_error *error)
{
    heft_value *result;
    HEFT_TRY(emit_gemm(node, &result, error));
    heft_emit_result(node, 0, result);
    return HEFT_OK;
}

/* The activation is an operator's name, and each of its attributes has a prefix. */
static heft_status lower_fused_gemm(heft_node *node, heft_error *error)
{
    /* clang-format off */
    static const char *const activations[] = {
        "", "Relu", "LeakyRelu", "Sigmoid", "Tanh", "HardSigmoid", "Elu", "Selu", "Softplus",
        "Softsign", "ThresholdedRelu", "ScaledTanh", "ParametricSoftplus", NULL};
    /* clang-format on */
    static const char *const attributes[] = {"activation_alpha", "activation_beta",
                                             "activation_gamma"};
    int choice;
    if (heft_attr_choice(node, "activation", activations, &choice, error) != HEFT_OK)
        return heft_within(error, HEFT_UNSUPPORTED, "the activation is not supported");
    heft_value *result;
    HEFT_TRY(emit_gemm(node, &result, error));
    heft_node *activation =
        heft_emit_node(node, choice ? activations[choice] : "Identity", 1, &result);
    for (int i = 0; i < HEFT_COUNT(attributes); i++)
        if (heft_attr_find(node, attributes[i]))
            heft_set_float(activation, attributes[i] + strlen("activation_"),
                           heft_attr_float(node, attributes[i], 0));
    heft_emit_result(node, 0, heft_node_output(activation, 0));
    return HEFT_OK;
}

/* A batch transposition moves the first axis to just before the last. */
static heft_value *emit_matrices(heft_node *node, int index, const char *transpose,
                                 const char *transpose_batch)
{
    bool swapped = heft_attr_int(node, transpose, 0) != 0;
    bool moved = heft_attr_int(node, transpose_batch, 0) != 0;
    if (!swapped && !moved)
        return node->inputs[index];
    return heft_emit_subscript(node, node->inputs[index], moved ? "i.j" : ".ij",
                               swapped ? ".ji" : ".ij");
}

static heft_status lower_fused_matmul(heft_node *node, heft_error *error)
{
    (void)error;
    heft_value *a = emit_matrices(node, 0, "transA", "transBatchA");
    heft_value *b = emit_matrices(node, 1, "transB", "transBatchB");
    heft_node *product = heft_emit_node(node, "heft.MatMul", 2, (heft_value *[]){a, b});
    heft_copy_attr(product, node, "alpha");
    heft_emit_result(node, 0, heft_node_output(product, 0));
    return HEFT_OK;
}

/* heft.TransposeMatrices swaps the last two axes, and leaves a vector as it is. */
static void swap_last_two(int64_t *to, const int64_t *from, int rank)
{
    memcpy(to, from, (size_t)rank * sizeof *to);
    if (rank >= 2) {
        to[rank - 2] = from[rank - 1];
        to[rank - 1] = from[rank - 2];
    }
}

static heft_status infer_transposed(const heft_call *call)
{
    const heft_array *x = call->inputs[0];
    call->outputs[0]->rank = x->rank;
    swap_last_two(call->outputs[0]->dims, x->dims, x->rank);
    return HEFT_OK;
}

static bool view_transposed(const heft_call *call, int output, int64_t *offset)
{
    const heft_array *x = call->inputs[0];
    swap_last_two(call->outputs[output]->strides, x->strides, x->rank);
    *offset = 0;
    return true;
}

const heft_op heft_gemm_ops[] = {
    {"Gemm",
     {2, 3},
     {1, 1},
     .accepts = HEFT_FLOATS | HEFT_INTEGERS,
     .same_type = HEFT_ALL_BITS,
     .lower = lower_gemm,
     .attributes = {.integer = "broadcast transA transB", .real = "alpha beta"}},
    {"com.microsoft.FusedGemm",
     {2, 3},
     {1, 1},
     .accepts = HEFT_FLOATS,
     .same_type = HEFT_ALL_BITS,
     .lower = lower_fused_gemm,
     .attributes = {.integer = "transA transB",
                    .real = "activation_alpha activation_beta activation_gamma alpha beta",
                    .string = "activation"}},
    {"com.microsoft.FusedMatMul",
     {2, 2},
     {1, 1},
     .accepts = HEFT_FLOATS,
     .same_type = HEFT_ALL_BITS,
     .lower = lower_fused_matmul,
     .attributes = {.integer = "transA transB transBatchA transBatchB", .real = "alpha"}},
    {"com.microsoft.FusedConv",
     {2, 4},
     {1, 1},
     .accepts = HEFT_FLOATS,
     .same_type = HEFT_ALL_BITS,
     .lower = heft_lower_alias,
     .family_data = "heft.Conv",
     .attributes = {.integer = "group",
                    .string = "activation auto_pad",
                    .integers = "dilations kernel_shape pads strides",
                    .reals = "activation_params"}},
    {"heft.TransposeMatrices", {1, 1}, {1, 1}, .infer = infer_transposed, .view = view_transposed},
    {NULL},
};
