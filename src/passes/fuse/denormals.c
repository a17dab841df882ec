#include "passes/fuse/denormals.h"

#include <float.h>
#include <math.h>

#include "passes/match.h"

static bool is_one_of(const heft_node *node, const char *const *names)
{
    while (*names && !heft_node_is(node, *names))
        names++;
    return *names != NULL;
}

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

/* Whether the node's result for a tiny input may be far from its result for zero. */
static bool tells_tiny_from_zero(const heft_node *node, int input)
{
    static const char *const always[] = {"Log",         "Sqrt",    "Reciprocal", "Sign",
                                         "Less",        "Greater", "Equal",      "GreaterOrEqual",
                                         "LessOrEqual", NULL};
    double exponent;
    if (heft_node_is(node, "Pow"))
        return !heft_scalar_of(node->inputs[1], &exponent) || exponent < 1;
    if (heft_node_is(node, "Mul"))
        return has_scalar_within(node, HEFT_EXTREME_FACTOR, INFINITY);
    if (heft_node_is(node, "Div"))
        return input == 1 || has_scalar_within(node, 0, 1 / HEFT_EXTREME_FACTOR);
    if (heft_node_is(node, "Cast"))
        return node->outputs[0]->type == HEFT_BOOL || node->outputs[0]->type == HEFT_FLOAT64;
    return is_one_of(node, always);
}

/* Whether a tiny input may give a tiny result. */
static bool passes_tiny_on(const heft_node *node)
{
    static const char *const names[] = {
        "Sum",       "Div",       "Neg",         "Abs",    "Max",       "Min",        "Mean",
        "Relu",      "LeakyRelu", "PRelu",       "Clip",   "ReduceSum", "ReduceMean", "ReduceMax",
        "ReduceMin", "MaxPool",   "AveragePool", "Resize", NULL};
    if (heft_node_is(node, "Add") || heft_node_is(node, "Sub")) /* an epsilon swallows it */
        return !has_scalar_within(node, FLT_MIN / FLT_EPSILON, INFINITY);
    if (heft_node_is(node, "Mul")) /* its square is zero */
        return node->inputs[0] != node->inputs[1];
    return heft_only_moves(node) || is_one_of(node, names);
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
