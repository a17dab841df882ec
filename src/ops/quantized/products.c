/* Matrix products and convolutions of quantised inputs, lowered to heft's integer products, or
 * where those do not fit, to exact ones in int32. */
#include "graph/build.h"
#include "ops/families.h"
#include "ops/quantized/integer_product.h"
#include "ops/support/lowering.h"

/* The inputs of QLinearMatMul and QLinearConv. */
enum {
    A,
    A_SCALE,
    A_ZERO_POINT,
    B,
    B_SCALE,
    B_ZERO_POINT,
    Y_SCALE,
    Y_ZERO_POINT,
    BIAS
};

typedef struct operand {
    heft_value *levels;
    heft_value *zero_point; /* or NULL */
} operand;

static operand operand_at(const heft_node *node, int levels, int zero_point)
{
    operand result = {node->inputs[levels], heft_node_input(node, zero_point)};
    const heft_array *known = result.zero_point ? result.zero_point->constant : NULL;
    if (known && heft_array_count(known) == 0)
        result.zero_point = NULL;
    return result;
}

/* Makes a list of settings broadcast along an axis of `x`. */
static heft_value *along_axis(heft_node *node, heft_value *settings, heft_value *x, int axis)
{
    if (!settings || (settings->constant && heft_array_count(settings->constant) == 1))
        return settings;
    return heft_emit_aligned(node, settings, x, axis);
}

/* QLinearMatMul also takes 8-bit floats, whose products are summed in float. */
static heft_type sum_type(const heft_node *node)
{
    bool floats =
        heft_node_is(node, "QLinearMatMul") && (heft_type_is(node->inputs[A]->type, HEFT_FLOATS) ||
                                                heft_type_is(node->inputs[B]->type, HEFT_FLOATS));
    return floats ? HEFT_FLOAT32 : HEFT_INT32;
}

static heft_value *centred(heft_node *node, operand x)
{
    heft_value *wide = heft_emit_cast(node, x.levels, sum_type(node));
    if (!x.zero_point)
        return wide;
    return heft_emit2(node, "Sub", wide, heft_emit_cast(node, x.zero_point, sum_type(node)));
}

static bool has_bytes_with_one_zero(operand x)
{
    return heft_is_byte(x.levels->type) &&
           (!x.zero_point ||
            (x.zero_point->type == x.levels->type && heft_is_one_number(x.zero_point)));
}

/* `a` may have a zero point for each row, and `b` one for each column. */
static heft_value *multiply(heft_node *node, operand a, operand b)
{
    if (has_bytes_with_one_zero(a) && has_bytes_with_one_zero(b)) {
        heft_value *inputs[] = {a.levels, b.levels, a.zero_point, b.zero_point};
        return heft_node_output(heft_emit_node(node, "heft.ByteMatMul", HEFT_COUNT(inputs), inputs),
                                0);
    }
    a.zero_point = along_axis(node, a.zero_point, a.levels, 0);
    heft_value *left = centred(node, a);
    return heft_emit2(node, "MatMul", left, centred(node, b));
}

/* `w` may have a zero point for each filter. */
static heft_value *convolve(heft_node *node, operand x, operand w, heft_value *bias)
{
    w.zero_point = along_axis(node, w.zero_point, w.levels, 0);
    heft_value *image = centred(node, x);
    heft_node *conv =
        heft_emit_node(node, "Conv", 3, (heft_value *[]){image, centred(node, w), bias});
    heft_conv_copy_window(conv, node);
    return heft_node_output(conv, 0);
}

static heft_value *as_float(heft_node *node, heft_value *x)
{
    return x && x->type == HEFT_FLOAT32 ? x : heft_emit_cast(node, x, HEFT_FLOAT32);
}

/* What a sum is multiplied by, to count in steps of the output's scale. */
static heft_value *multiplier(heft_node *node, heft_value *a_scale)
{
    heft_value *left = as_float(node, a_scale);
    heft_value *product = heft_emit2(node, "Mul", left, as_float(node, node->inputs[B_SCALE]));
    return heft_emit2(node, "Div", product, as_float(node, node->inputs[Y_SCALE]));
}

static void requantize(heft_node *node, heft_value *sums, heft_value *factor)
{
    heft_value *steps = heft_emit2(node, "Mul", as_float(node, sums), factor);
    heft_value *one = heft_emit_scalar(node, HEFT_FLOAT32, 1);
    heft_emit_result(node, 0,
                     heft_emit3(node, "QuantizeLinear", steps, one, node->inputs[Y_ZERO_POINT]));
}

static heft_integer_operands pair(bool is_conv, operand x, operand w)
{
    return (heft_integer_operands){is_conv, x.levels, x.zero_point, w.levels, w.zero_point};
}

static heft_status lower_integer(heft_node *node, heft_error *error)
{
    (void)error;
    operand x = operand_at(node, 0, 2);
    operand w = operand_at(node, 1, 3);
    heft_integer_operands operands = pair(heft_node_is(node, "ConvInteger"), x, w);
    if (heft_integer_operands_fit(&operands))
        heft_emit_result(node, 0, heft_node_output(heft_emit_integer_product(node, &operands), 0));
    else
        heft_emit_result(node, 0,
                         operands.is_conv ? convolve(node, x, w, NULL) : multiply(node, x, w));
    return HEFT_OK;
}

/* False if the node does not fit an integer product. */
static bool lower_to_integer_product(heft_node *node, bool is_conv)
{
    heft_value *const *inputs = node->inputs;
    heft_value *bias = heft_node_input(node, BIAS);
    heft_integer_operands operands =
        pair(is_conv, operand_at(node, A, A_ZERO_POINT), operand_at(node, B, B_ZERO_POINT));
    if (!heft_integer_operands_fit(&operands) || !heft_fits_columns(&operands, inputs[B_SCALE]) ||
        !heft_is_plain_scale(inputs[A_SCALE]) || !heft_is_plain_scale(inputs[Y_SCALE]) ||
        !heft_is_byte(inputs[Y_ZERO_POINT]->type) || !heft_is_one_number(inputs[Y_ZERO_POINT]) ||
        (bias && bias->type != HEFT_INT32))
        return false;
    heft_node *product = heft_emit_integer_product(node, &operands);
    heft_set_column_list(product, HEFT_INTEGER_W_SCALE, inputs[B_SCALE]);
    heft_node_set_input(product, HEFT_INTEGER_OFFSET, bias);
    heft_node_set_input(product, HEFT_INTEGER_X_SCALE, inputs[A_SCALE]);
    heft_node_set_input(product, HEFT_INTEGER_Y_SCALE, inputs[Y_SCALE]);
    heft_node_set_input(product, HEFT_INTEGER_Y_SCALE + 1, inputs[Y_ZERO_POINT]);
    heft_emit_result(node, 0, heft_node_output(product, 0));
    return true;
}

static heft_status lower_qlinear_matmul(heft_node *node, heft_error *error)
{
    (void)error;
    if (lower_to_integer_product(node, false))
        return HEFT_OK;
    heft_value *sums =
        multiply(node, operand_at(node, A, A_ZERO_POINT), operand_at(node, B, B_ZERO_POINT));
    heft_value *a_scale = along_axis(node, node->inputs[A_SCALE], node->inputs[A], 0);
    requantize(node, sums, multiplier(node, a_scale));
    return HEFT_OK;
}

static heft_status lower_qlinear_conv(heft_node *node, heft_error *error)
{
    (void)error;
    if (lower_to_integer_product(node, true))
        return HEFT_OK;
    heft_value *sums = convolve(node, operand_at(node, A, A_ZERO_POINT),
                                operand_at(node, B, B_ZERO_POINT), heft_node_input(node, BIAS));
    requantize(node, sums, along_axis(node, multiplier(node, node->inputs[A_SCALE]), sums, 1));
    return HEFT_OK;
}

const heft_op heft_quantized_product_ops[] = {
    {"MatMulInteger", {2, 4}, {1, 1}, .accepts = HEFT_INTEGERS, .lower = lower_integer},
    {"ConvInteger",
     {2, 4},
     {1, 1},
     .accepts = HEFT_INTEGERS,
     .lower = lower_integer,
     .attributes = {.integer = "group", HEFT_WINDOW_ATTRIBUTES}},
    {"QLinearMatMul", {8, 8}, {1, 1}, .lower = lower_qlinear_matmul},
    {"QLinearConv",
     {8, 9},
     {1, 1},
     .lower = lower_qlinear_conv,
     .attributes = {.integer = "group", HEFT_WINDOW_ATTRIBUTES}},
    {NULL},
};
