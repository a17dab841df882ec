/* Element-wise functions of one input, activations included. */
#include <math.h>

#include "ops/elementwise/activation.h"
#include "ops/families.h"

/* ---- Functions without parameters ---- */

typedef struct unary {
    double (*real)(double x);
    int64_t (*integer)(int64_t x); /* NULL: integers go through `real` too */
    bool keeps_unsigned;           /* it changes no unsigned integer */
} unary;

static double negate(double x)
{
    return -x;
}

static double reciprocal(double x)
{
    return 1 / x;
}

static double sign(double x)
{
    return isnan(x) ? x : (x > 0) - (x < 0);
}

static double relu(double x)
{
    return heft_activate((heft_activation){HEFT_ACT_RELU}, x);
}

static double softplus(double x)
{
    return fmax(x, 0) + log1p(exp(-fabs(x)));
}

static double softsign(double x)
{
    return x / (1 + fabs(x));
}

static double mish(double x)
{
    return x * tanh(softplus(x));
}

static double is_nan(double x)
{
    return isnan(x) != 0;
}

static int64_t negate_integer(int64_t x)
{
    return (int64_t) - (uint64_t)x;
}

static int64_t absolute_integer(int64_t x)
{
    return x < 0 ? negate_integer(x) : x;
}

static int64_t relu_integer(int64_t x)
{
    return heft_max(x, 0);
}

static int64_t invert_bits(int64_t x)
{
    return ~x;
}

static int64_t invert_truth(int64_t x)
{
    return !x;
}

static heft_status map(const heft_call *call)
{
    const unary *function = call->node->op->family_data;
    const heft_array *x = call->inputs[0];
    const heft_array *y = call->outputs[0];
    int64_t count = heft_array_count(x);
    if (function->keeps_unsigned && heft_type_is(x->type, HEFT_UNSIGNED))
        heft_array_copy(y, x);
    else if (function->integer && !heft_type_is(x->type, HEFT_FLOATS))
        for (int64_t i = 0; i < count; i++)
            heft_put_int(y, i, function->integer(heft_get_int(x, i)));
    else
        for (int64_t i = 0; i < count; i++)
            heft_put(y, i, function->real(heft_get(x, i)));
    return HEFT_OK;
}

static heft_status is_inf(const heft_call *call)
{
    bool negative = heft_attr_int(call->node, "detect_negative", 1) != 0;
    bool positive = heft_attr_int(call->node, "detect_positive", 1) != 0;
    int64_t count = heft_array_count(call->inputs[0]);
    uint8_t *found = call->outputs[0]->data;
    for (int64_t i = 0; i < count; i++) {
        double x = heft_get(call->inputs[0], i);
        found[i] = isinf(x) && (x < 0 ? negative : positive);
    }
    return HEFT_OK;
}

/* ---- Activations that can be fused ---- */

static heft_status parse_activation(const heft_node *node, void *params, heft_error *error)
{
    static const char *const approximations[] = {"none", "tanh", NULL};
    int approximation;
    HEFT_TRY(heft_attr_choice(node, "approximate", approximations, &approximation, error));
    heft_activation_of(node, params);
    return HEFT_OK;
}

static heft_status activate(const heft_call *call)
{
    const heft_activation *activation = call->params;
    int64_t count = heft_array_count(call->inputs[0]);
    for (int64_t i = 0; i < count; i++)
        heft_put(call->outputs[0], i, heft_activate(*activation, heft_get(call->inputs[0], i)));
    return HEFT_OK;
}

/* ---- Other activations, shaped by one or two attributes ---- */

typedef struct curve {
    double (*function)(double x, const double *settings);
    struct {
        const char *name;
        float fallback;
    } attrs[2];
} curve;

static double elu(double x, const double *alpha)
{
    return x < 0 ? *alpha * expm1(x) : x;
}

static double selu(double x, const double *alpha_gamma)
{
    return alpha_gamma[1] * elu(x, alpha_gamma);
}

static double celu(double x, const double *alpha)
{
    return x < 0 ? *alpha * expm1(x / *alpha) : x;
}

static double thresholded_relu(double x, const double *alpha)
{
    return x > *alpha ? x : 0;
}

static double swish(double x, const double *alpha)
{
    return x / (1 + exp(-*alpha * x));
}

static double shrink(double x, const double *lambda_bias)
{
    if (x < -lambda_bias[0])
        return x + lambda_bias[1];
    return x > lambda_bias[0] ? x - lambda_bias[1] : 0;
}

static heft_status follow_curve(const heft_call *call)
{
    const curve *shape = call->node->op->family_data;
    double settings[2] = {0};
    for (int i = 0; i < 2 && shape->attrs[i].name; i++)
        settings[i] = heft_attr_float(call->node, shape->attrs[i].name, shape->attrs[i].fallback);
    int64_t count = heft_array_count(call->inputs[0]);
    for (int64_t i = 0; i < count; i++)
        heft_put(call->outputs[0], i, shape->function(heft_get(call->inputs[0], i), settings));
    return HEFT_OK;
}

#define ELEMENTWISE {1, 1}, {1, 1}, .infer = heft_infer_same_shape
#define UNARY(...) ELEMENTWISE, .reference = map, .family_data = (&(const unary){__VA_ARGS__})
#define CURVE(...)                                                                                 \
    ELEMENTWISE, .reference = follow_curve, .family_data = (&(const curve){__VA_ARGS__})
#define ACTIVATION                                                                                 \
    ELEMENTWISE, .params_size = sizeof(heft_activation), .parse = parse_activation,                \
                 .reference = activate

const heft_op heft_unary_ops[] = {
    {"Abs", UNARY(fabs, absolute_integer, .keeps_unsigned = true)},
    {"Neg", UNARY(negate, negate_integer)},
    {"Sign", UNARY(sign)},
    {"Ceil", UNARY(ceil)},
    {"Floor", UNARY(floor)},
    {"Round", UNARY(rint)},
    {"Reciprocal", UNARY(reciprocal)},
    {"Sqrt", UNARY(sqrt)},
    {"Exp", UNARY(exp)},
    {"Expm1", UNARY(expm1)},
    {"Log", UNARY(log)},
    {"Log1p", UNARY(log1p)},
    {"Erf", UNARY(erf)},
    {"Sin", UNARY(sin)},
    {"Cos", UNARY(cos)},
    {"Tan", UNARY(tan)},
    {"Asin", UNARY(asin)},
    {"Acos", UNARY(acos)},
    {"Atan", UNARY(atan)},
    {"Sinh", UNARY(sinh)},
    {"Cosh", UNARY(cosh)},
    {"Asinh", UNARY(asinh)},
    {"Acosh", UNARY(acosh)},
    {"Atanh", UNARY(atanh)},
    {"Not", UNARY(.integer = invert_truth), .accepts = HEFT_BOOLS},
    {"BitwiseNot", UNARY(.integer = invert_bits), .accepts = HEFT_INTEGERS},
    {"IsNaN", UNARY(is_nan), .types = heft_types_bool},
    {"IsInf", ELEMENTWISE, .flags = HEFT_OP_KEEPS_TYPE, .types = heft_types_bool,
     .reference = is_inf},

    {"Relu", UNARY(relu, relu_integer, .keeps_unsigned = true)},
    {"Softplus", UNARY(softplus)},
    {"Softsign", UNARY(softsign)},
    {"Mish", UNARY(mish)},
    {"LeakyRelu", ACTIVATION},
    {"Sigmoid", ACTIVATION},
    {"Tanh", ACTIVATION},
    {"HardSigmoid", ACTIVATION},
    {"HardSwish", ACTIVATION},
    {"Gelu", ACTIVATION},
    {"Elu", CURVE(elu, {{"alpha", 1}})},
    {"Selu", CURVE(selu, {{"alpha", 1.67326319F}, {"gamma", 1.05070102F}})},
    {"Celu", CURVE(celu, {{"alpha", 1}})},
    {"ThresholdedRelu", CURVE(thresholded_relu, {{"alpha", 1}})},
    {"Swish", CURVE(swish, {{"alpha", 1}})},
    {"Shrink", CURVE(shrink, {{"lambd", 0.5F}, {"bias", 0}})},
    {NULL},
};
