/* Integer arithmetic, comparisons, logic, Where and Cast. */
#include "engines/gpu/elements/typed_launch.h"
#include "ops/elementwise/formula.h"

typedef struct typed_operator {
    typed_operation operation;
    int setting;
    bool for_integers;
} typed_operator;

static const typed_operator operators[HEFT_SCALAR_OP_COUNT] = {
    [HEFT_SCALAR_ADD] = {TYPED_ADD, .for_integers = true},
    [HEFT_SCALAR_SUB] = {TYPED_SUB, .for_integers = true},
    [HEFT_SCALAR_MUL] = {TYPED_MUL, .for_integers = true},
    [HEFT_SCALAR_DIV] = {TYPED_DIV, .for_integers = true},
    [HEFT_SCALAR_MODULO] = {TYPED_MODULO, .for_integers = true},
    [HEFT_SCALAR_REMAINDER] = {TYPED_REMAINDER, .for_integers = true},
    [HEFT_SCALAR_MIN] = {TYPED_MIN, .for_integers = true},
    [HEFT_SCALAR_MAX] = {TYPED_MAX, .for_integers = true},
    [HEFT_SCALAR_CLIP] = {TYPED_CLIP, .for_integers = true},
    [HEFT_SCALAR_NEG] = {TYPED_NEG, .for_integers = true},
    [HEFT_SCALAR_ABS] = {TYPED_ABS, .for_integers = true},
    [HEFT_SCALAR_SIGN] = {TYPED_SIGN, .for_integers = true},
    [HEFT_SCALAR_RELU] = {TYPED_RELU, .for_integers = true},
    [HEFT_SCALAR_BIT_AND] = {TYPED_AND, .for_integers = true},
    [HEFT_SCALAR_BIT_OR] = {TYPED_OR, .for_integers = true},
    [HEFT_SCALAR_BIT_XOR] = {TYPED_XOR, .for_integers = true},
    [HEFT_SCALAR_BIT_NOT] = {TYPED_INVERT, .for_integers = true},
    [HEFT_SCALAR_AND] = {TYPED_AND},
    [HEFT_SCALAR_OR] = {TYPED_OR},
    [HEFT_SCALAR_XOR] = {TYPED_XOR},
    [HEFT_SCALAR_NOT] = {TYPED_NOT},
    [HEFT_SCALAR_EQUAL] = {TYPED_COMPARE, IS_EQUAL},
    [HEFT_SCALAR_LESS] = {TYPED_COMPARE, IS_BELOW},
    [HEFT_SCALAR_LESS_OR_EQUAL] = {TYPED_COMPARE, IS_BELOW | IS_EQUAL},
    [HEFT_SCALAR_GREATER] = {TYPED_COMPARE, IS_ABOVE},
    [HEFT_SCALAR_GREATER_OR_EQUAL] = {TYPED_COMPARE, IS_ABOVE | IS_EQUAL},
    [HEFT_SCALAR_IS_NAN] = {TYPED_IS_NAN},
    [HEFT_SCALAR_IS_INF] = {TYPED_IS_INF},
    [HEFT_SCALAR_SELECT] = {TYPED_WHERE},
};

static bool is_arithmetic(const heft_op *op)
{
    return operators[heft_op_primitive(op)].for_integers;
}

static bool is_logic(const heft_op *op)
{
    return op->accepts == HEFT_BOOLS && heft_scalar_is_logical(heft_op_primitive(op));
}

static bool classifies_floats(const heft_op *op)
{
    heft_scalar_op primitive = heft_op_primitive(op);
    return (primitive == HEFT_SCALAR_IS_NAN || primitive == HEFT_SCALAR_IS_INF) &&
           op->types == heft_types_bool;
}

static typed_operator find_operator(const heft_call *call)
{
    const heft_instruction *first = heft_formula_of(call->node)->instructions;
    typed_operator found = operators[first->op];
    if (found.operation == TYPED_CLIP)
        found.setting =
            (heft_optional_input(call, 1) ? 1 : 0) | (heft_optional_input(call, 2) ? 2 : 0);
    if (found.operation == TYPED_IS_INF)
        found.setting = (first->operands[1].number != 0 ? IS_BELOW : 0) |
                        (first->operands[2].number != 0 ? IS_ABOVE : 0);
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
    .signatures =
        HEFT_SIGNATURES({.has_trait = is_arithmetic, .input = HEFT_TYPED_INTEGERS},
                        {.has_trait = is_logic, .input = HEFT_TRUTH},
                        {.has_trait = heft_is_comparison, .input = HEFT_TYPED_NUMBERS & ~HEFT_U64},
                        {.has_trait = classifies_floats, .input = HEFT_TYPED_FLOATS},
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
