/* The quantised operators that ONNX Runtime's tools write. Each is lowered to the standard ones,
 * from which the passes make integer products. */
#include "graph/build.h"
#include "ops/attention/attention.h"
#include "ops/families.h"
#include "ops/nn/recurrent.h"
#include "ops/nn/window.h"
#include "ops/support/lowering.h"

/* `first` is the levels, and the scale and zero point follow. */
static heft_value *dequantize(heft_node *node, int first, int64_t axis)
{
    heft_value *inputs[] = {heft_node_input(node, first), heft_node_input(node, first + 1),
                            heft_node_input(node, first + 2)};
    heft_node *real = heft_emit_node(node, "DequantizeLinear", HEFT_COUNT(inputs), inputs);
    heft_set_int(real, "axis", axis);
    return heft_node_output(real, 0);
}

static void give_levels(heft_node *node, heft_value *real, int scale, heft_type type)
{
    heft_value *zero = heft_node_input(node, scale + 1);
    if (!zero)
        zero = heft_emit_scalar(node, type, 0);
    heft_emit_result(node, 0,
                     heft_emit3(node, "QuantizeLinear", real, heft_node_input(node, scale), zero));
}

static heft_node *emit_standard(heft_node *node, int count, heft_value *const *inputs)
{
    return heft_emit_with_attributes(node, node->op->family_data, count, inputs);
}

static heft_status lower_unary(heft_node *node, heft_error *error)
{
    (void)error;
    bool channels_last = heft_attr_int(node, "channels_last", 0) != 0;
    heft_value *x = dequantize(node, 0, 0);
    if (channels_last)
        x = heft_emit_channels_first(node, x);
    heft_value *real = heft_node_output(emit_standard(node, 1, &x), 0);
    if (channels_last)
        real = heft_emit_channels_last(node, real);
    give_levels(node, real, 3, node->inputs[0]->type);
    return HEFT_OK;
}

/* Before opset 13, Softmax takes all the axes from `axis` on as one. */
static heft_status lower_softmax(heft_node *node, heft_error *error)
{
    if (heft_attr_int(node, "opset", 13) >= 13)
        return lower_unary(node, error);
    heft_value *x = dequantize(node, 0, 0);
    heft_node *rows = heft_emit_node(node, "Flatten", 1, &x);
    heft_set_int(rows, "axis", heft_attr_int(node, "axis", -1));
    heft_value *shares = heft_emit1(node, "Softmax", heft_node_output(rows, 0));
    heft_value *shape = heft_emit1(node, "Shape", x);
    give_levels(node, heft_emit2(node, "Reshape", shares, shape), 3, node->inputs[0]->type);
    return HEFT_OK;
}

static heft_status lower_binary(heft_node *node, heft_error *error)
{
    (void)error;
    heft_value *a = dequantize(node, 0, 0);
    heft_value *real = heft_emit2(node, node->op->family_data, a, dequantize(node, 3, 0));
    give_levels(node, real, 6, node->inputs[0]->type);
    return HEFT_OK;
}

static heft_status lower_where(heft_node *node, heft_error *error)
{
    (void)error;
    heft_value *x = dequantize(node, 1, 0);
    heft_value *real = heft_emit3(node, "Where", node->inputs[0], x, dequantize(node, 4, 0));
    give_levels(node, real, 7, node->inputs[1]->type);
    return HEFT_OK;
}

static heft_status lower_concat(heft_node *node, heft_error *error)
{
    int count = (node->input_count - 2) / 3;
    if (node->input_count != 2 + 3 * count)
        return heft_fail(error, HEFT_BAD_MODEL, "each input needs a scale and a zero point");
    heft_value **parts = heft_arena_alloc(node->graph->arena, (size_t)count, sizeof(heft_value *));
    if (!parts)
        return heft_out_of_memory(error);
    for (int i = 0; i < count; i++)
        parts[i] = dequantize(node, 2 + 3 * i, 0);
    give_levels(node, heft_node_output(emit_standard(node, count, parts), 0), 0,
                node->inputs[2]->type);
    return HEFT_OK;
}

/* C counts in steps of the sums. */
static heft_status lower_gemm(heft_node *node, heft_error *error)
{
    (void)error;
    heft_value *inputs[3] = {dequantize(node, 0, 0)};
    inputs[1] = dequantize(node, 3, !heft_attr_int(node, "transB", 0));
    if (heft_node_input(node, 6)) {
        heft_value *step = heft_emit2(node, "Mul", node->inputs[1], node->inputs[4]);
        inputs[2] =
            heft_emit2(node, "Mul", heft_emit_cast(node, node->inputs[6], HEFT_FLOAT32), step);
    }
    heft_node *gemm = emit_standard(node, HEFT_COUNT(inputs), inputs);
    heft_set_float(gemm, "beta", heft_attr_float(node, "alpha", 1));
    if (heft_node_input(node, 7))
        give_levels(node, heft_node_output(gemm, 0), 7, node->inputs[0]->type);
    else
        heft_emit_result(node, 0, heft_node_output(gemm, 0));
    return HEFT_OK;
}

/* The operands are in MatMulInteger's order. */
static void give_scaled_product(heft_node *node, heft_value *const operands[4], heft_value *a_scale,
                                heft_value *b_scale, heft_value *bias)
{
    heft_value *sums = heft_node_output(heft_emit_node(node, "MatMulInteger", 4, operands), 0);
    heft_value *step = heft_emit2(node, "Mul", a_scale, b_scale);
    heft_value *real = heft_emit2(node, "Mul", heft_emit_cast(node, sums, b_scale->type), step);
    heft_emit_result(node, 0, bias ? heft_emit2(node, "Add", real, bias) : real);
}

static heft_status lower_integer_to_float(heft_node *node, heft_error *error)
{
    (void)error;
    heft_value *operands[] = {node->inputs[0], node->inputs[1], heft_node_input(node, 4),
                              heft_node_input(node, 5)};
    give_scaled_product(node, operands, node->inputs[2], node->inputs[3], heft_node_input(node, 6));
    return HEFT_OK;
}

static heft_status lower_dynamic(heft_node *node, heft_error *error)
{
    (void)error;
    heft_node *levels = heft_emit_node(node, "DynamicQuantizeLinear", 1, node->inputs);
    heft_value *scale = heft_emit_output(levels, 1);
    heft_value *operands[] = {heft_node_output(levels, 0), node->inputs[1],
                              heft_emit_output(levels, 2), heft_node_input(node, 3)};
    give_scaled_product(node, operands, scale, node->inputs[2], heft_node_input(node, 4));
    return HEFT_OK;
}

/* DynamicQuantizeLSTM has these after LSTM's inputs. A zero point follows each. */
enum {
    LSTM_W_SCALE = HEFT_RNN_PEEPHOLES + 1,
    LSTM_R_SCALE = LSTM_W_SCALE + 2
};

/* The levels are [directions, depth, gates], which is LSTM's weights transposed. They have a scale
 * for each direction, or for each gate of each. Either way a row is one block of DequantizeLinear,
 * so that folding makes the floats just once. */
static heft_value *dequantize_gates(heft_node *node, int levels, int scale)
{
    heft_value *rows = heft_emit_transpose(node, node->inputs[levels], 3, (int64_t[]){0, 2, 1});
    heft_value *blocks = heft_emit_shape_ending(node, rows, heft_emit_int(node, 1));
    heft_value *inputs[3] = {rows};
    for (int i = 0; i < 2; i++) {
        heft_value *settings = heft_emit_aligned(node, node->inputs[scale + i], rows, 0);
        inputs[1 + i] = heft_emit2(node, "Expand", settings, blocks);
    }
    heft_node *real = heft_emit_node(node, "DequantizeLinear", HEFT_COUNT(inputs), inputs);
    heft_set_int(real, "axis", 2);
    heft_set_int(real, "block_size", INT32_MAX);
    return heft_node_output(real, 0);
}

/* ONNX Runtime also rounds the input and each hidden state to 8 bits. Here they stay floats. */
static heft_status lower_lstm(heft_node *node, heft_error *error)
{
    const unsigned scales_and_zeros = 0xfU << LSTM_W_SCALE;
    HEFT_TRY(heft_require_inputs(node, scales_and_zeros, error));
    heft_value *w = dequantize_gates(node, HEFT_RNN_W, LSTM_W_SCALE);
    heft_value *r = dequantize_gates(node, HEFT_RNN_R, LSTM_R_SCALE);
    heft_node *lstm = emit_standard(node, LSTM_W_SCALE, node->inputs);
    heft_node_set_input(lstm, HEFT_RNN_W, w);
    heft_node_set_input(lstm, HEFT_RNN_R, r);
    heft_emit_results(node, lstm);
    return HEFT_OK;
}

/* clang-format off */
const heft_op heft_microsoft_quantized_ops[] = {
    {"com.microsoft.QLinearAdd", {2, 8}, {1, 1}, .lower = lower_binary, .family_data = "Add"},
    {"com.microsoft.QLinearMul", {2, 8}, {1, 1}, .lower = lower_binary, .family_data = "Mul"},
    {"com.microsoft.QLinearSigmoid", {2, 5}, {1, 1}, .lower = lower_unary,
     .family_data = "Sigmoid"},
    {"com.microsoft.QLinearLeakyRelu", {2, 5}, {1, 1}, .lower = lower_unary,
     .family_data = "LeakyRelu", .attributes = {.real = "alpha"}},
    {"com.microsoft.QLinearAveragePool", {2, 5}, {1, 1}, .lower = lower_unary,
     .family_data = "AveragePool",
     .attributes = {.integer = "ceil_mode channels_last count_include_pad",
                    HEFT_WINDOW_ATTRIBUTES}},
    {"com.microsoft.QLinearGlobalAveragePool", {5, 5}, {1, 1}, .lower = lower_unary,
     .family_data = "GlobalAveragePool", .attributes = {.integer = "channels_last"}},
    {"com.microsoft.QLinearSoftmax", {2, 5}, {1, 1}, .lower = lower_softmax,
     .family_data = "Softmax", .attributes = {.integer = "axis opset"}},
    {"com.microsoft.QLinearConcat", {5, HEFT_VARIADIC}, {1, 1}, .lower = lower_concat,
     .family_data = "Concat", .attributes = {.integer = "axis"}},
    {"com.microsoft.QLinearWhere", {9, 9}, {1, 1}, .lower = lower_where},
    {"com.microsoft.QGemm", {6, 9}, {1, 1}, .lower = lower_gemm, .family_data = "Gemm",
     .attributes = {.integer = "transA transB", .real = "alpha"}},
    {"com.microsoft.MatMulIntegerToFloat", {4, 7}, {1, 1}, .lower = lower_integer_to_float},
    {"com.microsoft.DynamicQuantizeMatMul", {3, 5}, {1, 1}, .lower = lower_dynamic},
    {"com.microsoft.DynamicQuantizeLSTM", {3, 12}, {0, 3}, .lower = lower_lstm,
     .family_data = "LSTM",
     .attributes = {.integer = "hidden_size input_forget", .real = "clip", .string = "direction",
                    .reals = "activation_alpha activation_beta", .strings = "activations"}},
    {NULL},
};
/* clang-format on */
