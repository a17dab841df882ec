/* Element-wise arithmetic on two or more inputs. */
#include <math.h>

#include "ops/elementwise/expression.h"
#include "ops/families.h"

static heft_status division(const heft_call *call)
{
    const heft_array *divisor = call->inputs[1];
    if (!heft_type_is(divisor->type, HEFT_FLOATS) && heft_holds_zero(divisor))
        return heft_reject(call, "an integer is divided by zero");
    return heft_formula_reference(call);
}

static const heft_expression *const mod_forms[] = {APPLY(MODULO, X, Y), APPLY(REMAINDER, X, Y)};

static heft_status parse_mod(const heft_node *node, void *params, heft_error *error)
{
    bool truncates = heft_attr_int(node, "fmod", 0) != 0;
    return heft_compile_formula(node, mod_forms[truncates], params, error);
}

static heft_status fold(const heft_call *call)
{
    heft_scalar_op op = heft_formula_of(call->node)->instructions[0].op;
    const heft_array *y = call->outputs[0];
    if (call->input_count == 1 && y->data != call->inputs[0]->data)
        heft_array_copy(y, call->inputs[0]);
    for (int i = 1; i < call->input_count; i++)
        heft_map_binary(op, y, i == 1 ? call->inputs[0] : y, call->inputs[i]);
    return HEFT_OK;
}

static heft_status mean(const heft_call *call)
{
    HEFT_TRY(fold(call));
    double count = call->input_count;
    const heft_array divisor = {.type = HEFT_FLOAT64, .data = &count};
    heft_map_binary(HEFT_SCALAR_DIV, call->outputs[0], call->outputs[0], &divisor);
    return HEFT_OK;
}

static heft_status infer_clip(const heft_call *call)
{
    for (int i = 1; i <= 2; i++)
        if (heft_optional_input(call, i))
            HEFT_TRY(heft_expect_count(call, i, 1));
    return heft_infer_same_shape(call);
}

static heft_status clip(const heft_call *call)
{
    const heft_array *x = call->inputs[0];
    const heft_array *y = call->outputs[0];
    const heft_array *low = heft_optional_input(call, 1);
    const heft_array *high = heft_optional_input(call, 2);
    heft_map_binary(HEFT_SCALAR_MAX, y, x, low ? low : x);
    if (high)
        heft_map_binary(HEFT_SCALAR_MIN, y, y, high);
    return HEFT_OK;
}

#define DIVISION(expression)                                                                       \
    {2, 2}, {1, 1}, ELEMENTWISE(expression), .same_type = HEFT_ALL_BITS,                           \
                                             .infer = heft_infer_broadcast, .reference = division
#define VARIADIC(expression)                                                                       \
    {1, HEFT_VARIADIC}, {1, 1}, ELEMENTWISE(expression),                                           \
        .same_type = HEFT_ALL_BITS, .parse = heft_parse_formula, .infer = heft_infer_broadcast

/* clang-format off */
const heft_op heft_binary_ops[] = {
    {"Add", BINARY(APPLY(ADD, X, Y)), .flags = HEFT_OP_COMMUTES},
    {"Sub", BINARY(APPLY(SUB, X, Y))},
    {"Mul", BINARY(APPLY(MUL, X, Y)), .flags = HEFT_OP_COMMUTES},
    {"Div", DIVISION(APPLY(DIV, X, Y)), .parse = heft_parse_formula},
    {"PRelu", BINARY(APPLY(LEAKY_RELU, X, Y))},
    {"Pow", {2, 2}, {1, 1}, ELEMENTWISE(APPLY(POW, X, Y)), .parse = heft_parse_formula,
     .infer = heft_infer_broadcast, .reference = heft_formula_reference},
    {"Mod", DIVISION(APPLY(MODULO, X, Y)), .parse = parse_mod, .attributes = {.integer = "fmod"}},
    {"Sum", VARIADIC(FOLD(ADD)), .reference = fold},
    {"Mean", VARIADIC(APPLY(DIV, FOLD(ADD), INPUT_COUNT)), .reference = mean},
    {"Min", VARIADIC(FOLD(MIN)), .reference = fold},
    {"Max", VARIADIC(FOLD(MAX)), .reference = fold},
    {"Clip", {1, 3}, {1, 1}, .same_type = HEFT_ALL_BITS,
     ELEMENTWISE(APPLY(CLIP, X, INPUT_OR(1, -INFINITY), INPUT_OR(2, INFINITY))),
     .parse = heft_parse_formula, .infer = infer_clip, .reference = clip},
    {NULL},
};
/* clang-format on */
