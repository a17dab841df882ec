/* Compiles expressions into formulas, and joins those. */
#include <assert.h>

#include "ops/elementwise/expression.h"

static heft_formula_operand constant(double number)
{
    return (heft_formula_operand){HEFT_CONSTANT_OPERAND, number};
}

static heft_formula_operand emit(heft_formula *formula, heft_instruction instruction)
{
    formula->instructions[formula->count] = instruction;
    return (heft_formula_operand){formula->input_count + formula->count++};
}

static int count_instructions(const heft_node *node, const heft_expression *expression)
{
    if (expression->kind == HEFT_EXPRESSION_FOLD)
        return (int)heft_max(node->input_count - 1, 1);
    int count = expression->kind == HEFT_EXPRESSION_APPLY;
    for (int i = 0; i < HEFT_SCALAR_OPERANDS && expression->operands[i]; i++)
        count += count_instructions(node, expression->operands[i]);
    return count;
}

static heft_formula_operand compile_fold(heft_scalar_op op, heft_formula *formula)
{
    const heft_formula_operand unused = constant(0);
    heft_formula_operand total = {.value = 0};
    if (formula->input_count == 1)
        return emit(formula, (heft_instruction){HEFT_SCALAR_IDENTITY, {total, unused, unused}});
    for (int i = 1; i < formula->input_count; i++)
        total = emit(formula, (heft_instruction){op, {total, {.value = i}, unused}});
    return total;
}

static heft_formula_operand compile(const heft_node *node, const heft_expression *expression,
                                    heft_formula *formula)
{
    double number = expression->number;
    switch (expression->kind) {
    case HEFT_EXPRESSION_FOLD:
        return compile_fold(expression->op, formula);
    case HEFT_EXPRESSION_INPUT:
        if (!heft_node_input(node, expression->input))
            return constant(number);
        return (heft_formula_operand){expression->input, number};
    case HEFT_EXPRESSION_NUMBER:
        return constant(number);
    case HEFT_EXPRESSION_FLOAT_ATTR:
        return constant(heft_attr_float(node, expression->attribute, (float)number));
    case HEFT_EXPRESSION_INT_ATTR:
        return constant((double)heft_attr_int(node, expression->attribute, (int64_t)number));
    case HEFT_EXPRESSION_INPUT_COUNT:
        return constant(node->input_count);
    case HEFT_EXPRESSION_APPLY:
        break;
    }
    assert(expression->operands[heft_scalar_arity(expression->op) - 1]);
    heft_instruction instruction = {expression->op};
    for (int i = 0; i < HEFT_SCALAR_OPERANDS; i++) {
        const heft_expression *operand = expression->operands[i];
        instruction.operands[i] = operand ? compile(node, operand, formula) : constant(0);
    }
    return emit(formula, instruction);
}

heft_status heft_compile_formula(const heft_node *node, const heft_expression *expression,
                                 heft_formula *formula, heft_error *error)
{
    int count = count_instructions(node, expression);
    assert(count > 0);
    assert(count <= HEFT_MAX_EXPRESSION || node->op->inputs.max == HEFT_VARIADIC);
    heft_instruction *instructions =
        heft_arena_alloc(node->graph->arena, (size_t)count, sizeof *instructions);
    if (!instructions)
        return heft_out_of_memory(error);
    *formula = (heft_formula){instructions, .input_count = node->input_count};
    compile(node, expression, formula);
    assert(formula->count == count);
    return HEFT_OK;
}

heft_status heft_parse_formula(const heft_node *node, void *params, heft_error *error)
{
    return heft_compile_formula(node, node->op->function, params, error);
}

void heft_formula_append(heft_formula *formula, const heft_formula *part, const int *inputs)
{
    int shift = formula->input_count + formula->count - part->input_count;
    for (int i = 0; i < part->count; i++) {
        heft_instruction instruction = part->instructions[i];
        for (int k = 0; k < HEFT_SCALAR_OPERANDS; k++) {
            heft_formula_operand *operand = &instruction.operands[k];
            if (operand->value >= part->input_count)
                operand->value += shift;
            else if (operand->value != HEFT_CONSTANT_OPERAND)
                operand->value = inputs[operand->value];
        }
        emit(formula, instruction);
    }
}

heft_scalar_op heft_op_primitive(const heft_op *op)
{
    const heft_expression *function = op->function;
    if (!function)
        return HEFT_SCALAR_NONE;
    if (function->kind == HEFT_EXPRESSION_FOLD)
        return function->op;
    int arity = heft_scalar_arity(function->op);
    for (int i = 0; i < HEFT_SCALAR_OPERANDS && function->operands[i]; i++) {
        const heft_expression *operand = function->operands[i];
        bool is_own_input = operand->kind == HEFT_EXPRESSION_INPUT && operand->input == i;
        bool is_setting = operand->kind >= HEFT_EXPRESSION_NUMBER;
        if (i < arity ? !is_own_input : !is_setting)
            return HEFT_SCALAR_NONE;
    }
    return op->inputs.max == arity ? function->op : HEFT_SCALAR_NONE;
}

heft_scalar_op heft_node_primitive(const heft_node *node)
{
    if (!node || !node->op || heft_op_primitive(node->op) == HEFT_SCALAR_NONE)
        return HEFT_SCALAR_NONE;
    return heft_formula_of(node)->instructions[0].op;
}
