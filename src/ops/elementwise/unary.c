/* Element-wise functions of one input, activations included. */
#include "ops/elementwise/expression.h"
#include "ops/families.h"

static const heft_expression *const gelu_forms[] = {APPLY(GELU, X), APPLY(GELU_TANH, X)};

static heft_status parse_gelu(const heft_node *node, void *params, heft_error *error)
{
    static const char *const approximations[] = {"none", "tanh", NULL};
    int form;
    HEFT_TRY(heft_attr_choice(node, "approximate", approximations, &form, error));
    return heft_compile_formula(node, gelu_forms[form], params, error);
}

#define ALPHA(fallback) FLOAT_ATTR("alpha", fallback)
#define LAMBDA FLOAT_ATTR("lambd", 0.5)
#define BIAS FLOAT_ATTR("bias", 0)

/* clang-format off */
const heft_op heft_unary_ops[] = {
    {"Abs", UNARY(APPLY(ABS, X))},
    {"Neg", UNARY(APPLY(NEG, X))},
    {"Sign", UNARY(APPLY(SIGN, X))},
    {"Ceil", UNARY(APPLY(CEIL, X))},
    {"Floor", UNARY(APPLY(FLOOR, X))},
    {"Round", UNARY(APPLY(ROUND, X))},
    {"Reciprocal", UNARY(APPLY(RECIPROCAL, X))},
    {"Sqrt", UNARY(APPLY(SQRT, X))},
    {"Exp", UNARY(APPLY(EXP, X))},
    {"Expm1", UNARY(APPLY(EXPM1, X))},
    {"Log", UNARY(APPLY(LOG, X))},
    {"Log1p", UNARY(APPLY(LOG1P, X))},
    {"Erf", UNARY(APPLY(ERF, X))},
    {"Sin", UNARY(APPLY(SIN, X))},
    {"Cos", UNARY(APPLY(COS, X))},
    {"Tan", UNARY(APPLY(TAN, X))},
    {"Asin", UNARY(APPLY(ASIN, X))},
    {"Acos", UNARY(APPLY(ACOS, X))},
    {"Atan", UNARY(APPLY(ATAN, X))},
    {"Sinh", UNARY(APPLY(SINH, X))},
    {"Cosh", UNARY(APPLY(COSH, X))},
    {"Asinh", UNARY(APPLY(ASINH, X))},
    {"Acosh", UNARY(APPLY(ACOSH, X))},
    {"Atanh", UNARY(APPLY(ATANH, X))},
    {"Not", UNARY(APPLY(NOT, X)), .accepts = HEFT_BOOLS},
    {"BitwiseNot", UNARY(APPLY(BIT_NOT, X)), .accepts = HEFT_INTEGERS},
    {"IsNaN", UNARY(APPLY(IS_NAN, X)), .types = heft_types_bool},
    {"IsInf",
     UNARY(APPLY(IS_INF, X, INT_ATTR("detect_negative", 1), INT_ATTR("detect_positive", 1))),
     .flags = HEFT_OP_KEEPS_TYPE, .types = heft_types_bool,
     .attributes = {.integer = "detect_negative detect_positive"}},

    {"Relu", UNARY(APPLY(RELU, X))},
    {"Softplus", UNARY(APPLY(SOFTPLUS, X))},
    {"Softsign", UNARY(APPLY(SOFTSIGN, X))},
    {"Mish", UNARY(APPLY(MISH, X))},
    {"Sigmoid", UNARY(APPLY(SIGMOID, X))},
    {"Tanh", UNARY(APPLY(TANH, X))},
    {"HardSwish", UNARY(APPLY(HARD_SWISH, X))},
    {"LeakyRelu", UNARY(APPLY(LEAKY_RELU, X, ALPHA(0.01))), .attributes = {.real = "alpha"}},
    {"Swish", UNARY(APPLY(SWISH, X, ALPHA(1))), .attributes = {.real = "alpha"}},
    {"Elu", UNARY(APPLY(ELU, X, ALPHA(1))), .attributes = {.real = "alpha"}},
    {"HardSigmoid", UNARY(APPLY(HARD_SIGMOID, X, ALPHA(0.2), FLOAT_ATTR("beta", 0.5))),
     .attributes = {.real = "alpha beta"}},
    {"Gelu", {1, 1}, {1, 1}, ELEMENTWISE(APPLY(GELU, X)), .parse = parse_gelu,
     .infer = heft_infer_same_shape, .reference = heft_formula_reference,
     .attributes = {.string = "approximate"}},
    {"Selu", UNARY(APPLY(MUL, FLOAT_ATTR("gamma", 1.05070102), APPLY(ELU, X, ALPHA(1.67326319)))),
     .attributes = {.real = "alpha gamma"}},
    {"Celu",
     UNARY(APPLY(SELECT, APPLY(LESS, X, NUMBER(0)),
                         APPLY(MUL, ALPHA(1), APPLY(EXPM1, APPLY(DIV, X, ALPHA(1)))),
                         X)),
     .attributes = {.real = "alpha"}},
    {"ThresholdedRelu", UNARY(APPLY(SELECT, APPLY(GREATER, X, ALPHA(1)), X, NUMBER(0))),
     .attributes = {.real = "alpha"}},
    {"Shrink",
     UNARY(APPLY(SELECT, APPLY(LESS, X, APPLY(NEG, LAMBDA)),
                         APPLY(ADD, X, BIAS),
                         APPLY(SELECT, APPLY(GREATER, X, LAMBDA), APPLY(SUB, X, BIAS), NUMBER(0)))),
     .attributes = {.real = "bias lambd"}},
    {NULL},
};
/* clang-format on */
