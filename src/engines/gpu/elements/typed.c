/* Integer arithmetic, comparisons, logic, Where and Cast. */
#include <string.h>

#include "engines/gpu/elements/typed_launch.h"
#include "ops/elementwise/binary.h"

typedef struct typed_operator {
    const char *name;
    typed_operation operation;
    int setting;
} typed_operator;

static const typed_operator operators[] = {
    {"Add", TYPED_ADD},
    {"Sum", TYPED_ADD},
    {"Sub", TYPED_SUB},
    {"Mul", TYPED_MUL},
    {"Div", TYPED_DIV},
    {"Mod", TYPED_MODULO},
    {"Min", TYPED_MIN},
    {"Max", TYPED_MAX},
    {"Clip", TYPED_CLIP},
    {"Neg", TYPED_NEG},
    {"Abs", TYPED_ABS},
    {"Sign", TYPED_SIGN},
    {"Relu", TYPED_RELU},
    {"And", TYPED_AND},
    {"Or", TYPED_OR},
    {"Xor", TYPED_XOR},
    {"Not", TYPED_NOT},
    {"BitwiseAnd", TYPED_AND},
    {"BitwiseOr", TYPED_OR},
    {"BitwiseXor", TYPED_XOR},
    {"BitwiseNot", TYPED_INVERT},
    {"Equal", TYPED_COMPARE, IS_EQUAL},
    {"Less", TYPED_COMPARE, IS_BELOW},
    {"LessOrEqual", TYPED_COMPARE, IS_BELOW | IS_EQUAL},
    {"Greater", TYPED_COMPARE, IS_ABOVE},
    {"GreaterOrEqual", TYPED_COMPARE, IS_ABOVE | IS_EQUAL},
    {"IsNaN", TYPED_IS_NAN},
    {"IsInf", TYPED_IS_INF},
    {"Where", TYPED_WHERE},
};

static typed_operator find_operator(const heft_call *call)
{
    const heft_node *node = call->node;
    int index = 0;
    while (index + 1 < HEFT_COUNT(operators) && strcmp(operators[index].name, node->op->name) != 0)
        index++;
    typed_operator found = operators[index];
    if (found.operation == TYPED_MODULO && heft_attr_int(node, "fmod", 0))
        found.operation = TYPED_REMAINDER;
    if (found.operation == TYPED_CLIP)
        found.setting =
            (heft_optional_input(call, 1) ? 1 : 0) | (heft_optional_input(call, 2) ? 2 : 0);
    if (found.operation == TYPED_IS_INF)
        found.setting = (heft_attr_int(node, "detect_negative", 1) ? IS_BELOW : 0) |
                        (heft_attr_int(node, "detect_positive", 1) ? IS_ABOVE : 0);
    return found;
}

/* Only the CPU's kernel reports a division by zero. A small constant is dense and aligned. */
static bool may_divide_by_zero(const heft_site *site, typed_operation operation)
{
    if (operation != TYPED_DIV && operation != TYPED_REMAINDER && operation != TYPED_MODULO)
        return false;
    const heft_array *divisor = heft_constant_input(site, 1);
    return !divisor || heft_array_count(divisor) > HEFT_SMALL_CONSTANT || heft_holds_zero(divisor);
}

static const char *rejects(const heft_site *site)
{
    const heft_call *call = &site->call;
    typed_operation operation = find_operator(call).operation;
    if (call->node->op->inputs.max == HEFT_VARIADIC && call->input_count != 2)
        return "it does not have two inputs";
    if (may_divide_by_zero(site, operation))
        return "the divisor might be zero";
    return NULL;
}

static heft_status bind(heft_site *site)
{
    const heft_array *inputs[TYPED_INPUTS];
    for (int i = 0; i < TYPED_INPUTS; i++)
        inputs[i] = heft_optional_input(&site->call, i);
    typed_operator found = find_operator(&site->call);
    heft_typed_bind(site, found.operation, found.setting, inputs);
    return HEFT_OK;
}

const heft_kernel heft_gpu_typed = {
    .engine = "gpu",
    .name = "typed",
    .version = 1,
    .signatures = HEFT_SIGNATURES(
        {HEFT_OPS("Add", "Sum", "Sub", "Mul", "Div", "Mod", "Min", "Max", "Clip", "Neg", "Abs",
                  "Sign", "Relu", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "BitwiseNot"),
         .input = HEFT_TYPED_INTEGERS},
        {HEFT_OPS("And", "Or", "Xor", "Not"), .input = HEFT_TRUTH},
        {HEFT_OPS("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"),
         .input = HEFT_TYPED_NUMBERS & ~HEFT_U64},
        {HEFT_OPS("IsNaN", "IsInf"), .input = HEFT_TYPED_FLOATS},
        {HEFT_OPS("Where"), .output = HEFT_WORD_TYPES}),
    .rejects = rejects,
    .input_layout = heft_elements_strided,
    .output_layout = heft_elements_like_inputs,
    .estimate = heft_elements_estimate,
    .prepare = heft_typed_prepare,
    .state_size = sizeof(typed_params),
    .bind = bind,
    .run = heft_typed_run,
};

/* ---- Cast ---- */

static heft_status bind_cast(heft_site *site)
{
    heft_typed_bind(site, TYPED_CAST, 0, (const heft_array *[]){site->call.inputs[0], NULL, NULL});
    return HEFT_OK;
}

const heft_kernel heft_gpu_cast = {
    .engine = "gpu",
    .name = "cast",
    .version = 1,
    .signatures = HEFT_SIGNATURES(
        {HEFT_OPS("Cast"), .input = HEFT_TYPED_NUMBERS, .output = HEFT_TYPED_NUMBERS}),
    .input_layout = heft_elements_strided,
    .output_layout = heft_elements_like_inputs,
    .estimate = heft_elements_estimate,
    .prepare = heft_typed_prepare,
    .state_size = sizeof(typed_params),
    .bind = bind_cast,
    .run = heft_typed_run,
};
