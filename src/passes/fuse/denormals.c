#include "passes/fuse/denormals.h"

#include <float.h>
#include <math.h>

#include "ops/elementwise/formula.h"
#include "ops/reduce/reduce.h"
#include "passes/match.h"

/* Whether one of the node's inputs is a constant with one element, of a size in this range. */
static bool has_scalar_within(const heft_node *node, double least, double most)
{
    for (int i = 0; i < node->input_count; i++) {
        double number;
        if (heft_scalar_of(node->inputs[i], &number) && fabs(number) >= least &&
            fabs(number) < most)
            return true;
    }
    return false;
}

static bool is_at_least_one(const heft_node *node, heft_formula_operand operand)
{
    double number = operand.number;
    bool known = operand.value == HEFT_CONSTANT_OPERAND ||
                 heft_scalar_of(heft_node_input(node, operand.value), &number);
    return known && !(number < 1);
}

static bool instruction_tells_tiny(const heft_node *node, const heft_instruction *instruction,
                                   int input)
{
    int second = instruction->operands[1].value;
    switch (instruction->op) {
    case HEFT_SCALAR_LOG:
    case HEFT_SCALAR_SQRT:
    case HEFT_SCALAR_RECIPROCAL:
    case HEFT_SCALAR_SIGN:
        return true;
    case HEFT_SCALAR_POW:
        return !is_at_least_one(node, instruction->operands[1]);
    case HEFT_SCALAR_MUL:
        return has_scalar_within(node, HEFT_EXTREME_FACTOR, INFINITY);
    case HEFT_SCALAR_DIV: /* a divisor that the formula computes may come from any input */
        return second == input || second >= node->input_count ||
               has_scalar_within(node, 0, 1 / HEFT_EXTREME_FACTOR);
    default:
        return heft_scalar_compares(instruction->op);
    }
}

/* Whether the node's result for a tiny input may be far from its result for zero. */
static bool tells_tiny_from_zero(const heft_node *node, int input)
{
    if (heft_node_is(node, "Cast"))
        return node->outputs[0]->type == HEFT_BOOL || node->outputs[0]->type == HEFT_FLOAT64;
    if (!node->op->function)
        return false;
    const heft_formula *formula = heft_formula_of(node);
    for (int i = 0; i < formula->count; i++)
        if (instruction_tells_tiny(node, &formula->instructions[i], input))
            return true;
    return false;
}

static bool instruction_passes_tiny_on(const heft_node *node, const heft_instruction *instruction)
{
    switch (instruction->op) {
    case HEFT_SCALAR_ADD:
    case HEFT_SCALAR_SUB: /* an epsilon swallows it */
        return !has_scalar_within(node, FLT_MIN / FLT_EPSILON, INFINITY);
    case HEFT_SCALAR_MUL: /* its square is zero */
        return node->inputs[0] != heft_node_input(node, 1);
    case HEFT_SCALAR_IDENTITY:
    case HEFT_SCALAR_DIV:
    case HEFT_SCALAR_NEG:
    case HEFT_SCALAR_ABS:
    case HEFT_SCALAR_MIN:
    case HEFT_SCALAR_MAX:
    case HEFT_SCALAR_RELU:
    case HEFT_SCALAR_LEAKY_RELU:
    case HEFT_SCALAR_CLIP:
    case HEFT_SCALAR_SELECT:
        return true;
    default:
        return false;
    }
}

/* Whether a tiny input may give a tiny result. */
static bool passes_tiny_on(const heft_node *node)
{
    const heft_reduction *how = node->op->reduction;
    if (how)
        return how->term == HEFT_TERM_VALUE && how->join != HEFT_JOIN_PRODUCT &&
               how->join != HEFT_JOIN_EXPONENTIALS && how->result != HEFT_RESULT_LOGARITHM;
    if (!node->op->function)
        return heft_only_moves(node) || heft_node_is(node, "Resize");
    const heft_formula *formula = heft_formula_of(node);
    return instruction_passes_tiny_on(node, &formula->instructions[formula->count - 1]);
}

static bool has_output_that_matters(const heft_node *node, const bool *matters)
{
    for (int i = 0; i < node->output_count; i++) {
        const heft_value *output = node->outputs[i];
        if (output && output->type == HEFT_FLOAT32 && matters[output->id])
            return true;
    }
    return false;
}

heft_status heft_find_denormal_uses(const heft_graph *graph, heft_denormal_uses *uses,
                                    heft_error *error)
{
    bool *matters = heft_alloc((size_t)graph->value_count + 1, sizeof *matters);
    if (!matters)
        return heft_out_of_memory(error);
    *uses = (heft_denormal_uses){matters, graph->value_count};
    for (const heft_node *node = graph->last; node; node = node->previous) {
        const heft_value *result = node->output_count > 0 ? node->outputs[0] : NULL;
        if (!result)
            continue;

        /* A denormal constant is there to keep a result from being zero. */
        matters[result->id] |= has_scalar_within(node, FLT_TRUE_MIN, FLT_MIN);
        bool inherits = has_output_that_matters(node, matters) && passes_tiny_on(node);
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i] && (inherits || tells_tiny_from_zero(node, i)))
                matters[node->inputs[i]->id] = true;
    }
    return HEFT_OK;
}

bool heft_needs_denormals(const heft_denormal_uses *uses, const heft_node *node)
{
    const heft_value *result = node->output_count > 0 ? node->outputs[0] : NULL;
    return result && result->id < uses->count && uses->by_value[result->id];
}
