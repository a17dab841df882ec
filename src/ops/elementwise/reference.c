/* The reference kernel of the element-wise operators. */
#include <assert.h>

#include "graph/walk.h"
#include "ops/elementwise/expression.h"

void heft_map_binary(heft_scalar_op op, const heft_array *result, const heft_array *x,
                     const heft_array *y)
{
    /* Only Pow mixes types. */
    bool exact = heft_scalar_is_exact(op, x->type) && heft_scalar_is_exact(op, y->type);
    heft_walk walk;
    heft_walk_start(&walk, result, 3, (const heft_array *[]){result, x, y});
    for (int64_t row = 0; row < walk.rows; row++, heft_walk_next(&walk)) {
        for (int64_t i = 0; i < walk.length; i++) {
            int64_t to = heft_walk_at(&walk, 0, i);
            int64_t left = heft_walk_at(&walk, 1, i);
            int64_t right = heft_walk_at(&walk, 2, i);
            if (exact)
                heft_put_int(result, to,
                             heft_scalar_integer(op, x->type, heft_get_int(x, left),
                                                 heft_get_int(y, right)));
            else
                heft_put(result, to,
                         heft_scalar_real(op, heft_get(x, left), heft_get(y, right), 0));
        }
    }
}

static void map_unary(const heft_instruction *only, const heft_array *result, const heft_array *x)
{
    heft_scalar_op op = only->op;
    double y = only->operands[1].number;
    double z = only->operands[2].number;
    int64_t count = heft_array_count(x);
    if (heft_scalar_is_exact(op, x->type))
        for (int64_t i = 0; i < count; i++)
            heft_put_int(result, i, heft_scalar_integer(op, x->type, heft_get_int(x, i), 0));
    else
        for (int64_t i = 0; i < count; i++)
            heft_put(result, i, heft_scalar_real(op, heft_get(x, i), y, z));
}

static double read_operand(heft_formula_operand operand, const double *values)
{
    return operand.value == HEFT_CONSTANT_OPERAND ? operand.number : values[operand.value];
}

/* `values` starts with the inputs, and has room for the results. */
static double follow_formula(const heft_formula *formula, double *values)
{
    double result = 0;
    for (int i = 0; i < formula->count; i++) {
        const heft_formula_operand *operands = formula->instructions[i].operands;
        result =
            heft_scalar_real(formula->instructions[i].op, read_operand(operands[0], values),
                             read_operand(operands[1], values), read_operand(operands[2], values));
        values[formula->input_count + i] = result;
    }
    return result;
}

static void map_formula(const heft_call *call, const heft_formula *formula)
{
    assert(call->input_count <= HEFT_WALK_ARRAYS && formula->count <= HEFT_MAX_EXPRESSION);
    double values[HEFT_WALK_ARRAYS + HEFT_MAX_EXPRESSION] = {0};
    int64_t to = 0;
    heft_walk walk;
    heft_walk_start(&walk, call->outputs[0], call->input_count, call->inputs);
    for (int64_t row = 0; row < walk.rows; row++, heft_walk_next(&walk)) {
        for (int64_t i = 0; i < walk.length; i++) {
            for (int k = 0; k < call->input_count; k++)
                values[k] = heft_get(call->inputs[k], heft_walk_at(&walk, k, i));
            heft_put(call->outputs[0], to++, follow_formula(formula, values));
        }
    }
}

heft_status heft_formula_reference(const heft_call *call)
{
    const heft_formula *formula = heft_formula_of(call->node);
    heft_scalar_op primitive = heft_node_primitive(call->node);
    if (primitive != HEFT_SCALAR_NONE && call->input_count == 1)
        map_unary(formula->instructions, call->outputs[0], call->inputs[0]);
    else if (primitive != HEFT_SCALAR_NONE && call->input_count == 2)
        heft_map_binary(primitive, call->outputs[0], call->inputs[0], call->inputs[1]);
    else
        map_formula(call, formula);
    return HEFT_OK;
}

bool heft_holds_zero(const heft_array *array)
{
    for (int64_t i = 0; i < heft_array_count(array); i++)
        if (heft_get_int(array, i) == 0)
            return true;
    return false;
}
