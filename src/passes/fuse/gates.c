/* Finds GELU, SiLU and hard-swish where they are spelled out.
 *
 * Each is x (a + b gate(u)), where u is a polynomial in x. Exporters order the arithmetic in many
 * ways, so it is multiplied out and the coefficients are compared. Only positive constants are
 * taken, so that no terms cancel. What is also needed elsewhere simply stays in the graph. */
#include <math.h>

#include "ops/elementwise/activation.h"
#include "ops/elementwise/formula.h"
#include "passes/match.h"

enum {
    POWERS = 4,
    DEEPEST_ARITHMETIC = 6,
    DEEPEST_CANDIDATE = 3, /* how far above the result x and the gate may be */
    MOST_CANDIDATES = 2 << DEEPEST_CANDIDATE
};

/* terms[g][p] is the coefficient of gate^g x^p. */
typedef struct polynomial {
    double terms[2][POWERS];
} polynomial;

typedef struct spelling {
    const char *gate;
    double gate_params[2]; /* as in heft_activation */
    polynomial argument;
    polynomial result;
    const char *fused;
    const char *approximate;
} spelling;

#define SQRT_2_OVER_PI (M_2_SQRTPI * M_SQRT1_2)

/* clang-format off */
static const spelling spellings[] = {
    {"Erf",         {0, 0},         {{{0, M_SQRT1_2}}}, {{{0, 0.5}, {0, 0.5}}}, "Gelu", "none"},
    {"Tanh",        {0, 0},         {{{0, SQRT_2_OVER_PI, 0, 0.044715 * SQRT_2_OVER_PI}}},
                                                        {{{0, 0.5}, {0, 0.5}}}, "Gelu", "tanh"},
    {"Sigmoid",     {0, 0},         {{{0, 1}}},         {{{0}, {0, 1}}},        "Swish"},
    {"HardSigmoid", {1.0 / 6, 0.5}, {{{0, 1}}},         {{{0}, {0, 1}}},        "HardSwish"},
    {"Clip",        {0, 6},         {{{3, 1}}},         {{{0}, {0, 1.0 / 6}}},  "HardSwish"},
};
/* clang-format on */

typedef struct unknowns {
    heft_value *x;
    const heft_value *gate;
} unknowns;

static bool is_arithmetic(const heft_node *node)
{
    heft_scalar_op op = heft_node_primitive(node);
    bool known = op == HEFT_SCALAR_MUL || op == HEFT_SCALAR_ADD || op == HEFT_SCALAR_DIV ||
                 op == HEFT_SCALAR_POW;
    return known && node->op->inputs.max == 2;
}

/* False if the product has a power that a polynomial cannot hold. */
static bool multiply(polynomial a, polynomial b, polynomial *product)
{
    *product = (polynomial){0};
    for (int i = 0; i < 2 * POWERS; i++) {
        for (int j = 0; j < 2 * POWERS; j++) {
            double term = a.terms[i / POWERS][i % POWERS] * b.terms[j / POWERS][j % POWERS];
            int gates = i / POWERS + j / POWERS;
            int power = i % POWERS + j % POWERS;
            if (gates < 2 && power < POWERS)
                product->terms[gates][power] += term;
            else if (term != 0)
                return false;
        }
    }
    return true;
}

static bool combine(const heft_node *node, polynomial a, polynomial b, polynomial *result)
{
    if (heft_node_primitive(node) == HEFT_SCALAR_MUL)
        return multiply(a, b, result);
    if (heft_node_primitive(node) == HEFT_SCALAR_ADD) {
        for (int gates = 0; gates < 2; gates++)
            for (int power = 0; power < POWERS; power++)
                result->terms[gates][power] = a.terms[gates][power] + b.terms[gates][power];
        return true;
    }
    double number;
    if (!heft_scalar_of(node->inputs[1], &number))
        return false;
    if (heft_node_primitive(node) == HEFT_SCALAR_DIV)
        return multiply(a, (polynomial){{{1 / number}}}, result);
    return (number == 2 || number == 3) && multiply(a, a, result) &&
           (number == 2 || multiply(*result, a, result));
}

static bool expand(const heft_value *value, unknowns in, int depth, polynomial *result)
{
    *result = (polynomial){{{0, value == in.x}, {value == in.gate}}};
    if (value == in.x || value == in.gate)
        return true;
    if (heft_scalar_of(value, &result->terms[0][0]))
        return result->terms[0][0] > 0;
    const heft_node *node = value->producer;
    polynomial a;
    polynomial b;
    return depth < DEEPEST_ARITHMETIC && value->type == HEFT_FLOAT32 && is_arithmetic(node) &&
           expand(node->inputs[0], in, depth + 1, &a) &&
           expand(node->inputs[1], in, depth + 1, &b) && combine(node, a, b, result);
}

static bool expands_to(const heft_value *value, unknowns in, const polynomial *expected)
{
    polynomial found;
    if (!expand(value, in, 0, &found))
        return false;
    for (int gates = 0; gates < 2; gates++)
        for (int power = 0; power < POWERS; power++)
            if (!heft_is_near(found.terms[gates][power], expected->terms[gates][power]))
                return false;
    return true;
}

static const spelling *spelling_with(const heft_node *gate)
{
    for (int i = 0; i < HEFT_COUNT(spellings); i++) {
        const spelling *known = &spellings[i];
        if (!heft_node_is(gate, known->gate))
            continue;
        heft_activation params = {0};
        bool readable = heft_node_is(gate, "Erf") || heft_activation_of(gate, &params);
        if (readable && heft_is_near(params.alpha, known->gate_params[0]) &&
            heft_is_near(params.beta, known->gate_params[1]))
            return known;
    }
    return NULL;
}

/* Lists the value, and those that its arithmetic is made from. Returns the new count. */
static int list_candidates(heft_value *value, int depth, heft_value **list, int count)
{
    if (value->constant)
        return count;
    list[count++] = value;
    for (int i = 0; i < 2 && depth < DEEPEST_CANDIDATE && is_arithmetic(value->producer); i++)
        count = list_candidates(value->producer->inputs[i], depth + 1, list, count);
    return count;
}

static bool fuse(heft_node *root, unknowns in, const spelling *known)
{
    const heft_value *y = root->outputs[0];
    /* Even a constant of one element can raise the rank. */
    if (in.x->type != HEFT_FLOAT32 || in.x->shape->rank != y->shape->rank ||
        !expands_to(in.gate->producer->inputs[0], in, &known->argument) ||
        !expands_to(y, in, &known->result))
        return false;
    heft_node *fused = heft_emit_node(root, known->fused, 1, &in.x);
    if (known->approximate)
        heft_set_string(fused, "approximate", known->approximate);
    heft_absorb_between(fused, in.x, y);
    heft_take_over(fused, root);
    return true;
}

static void search(heft_node *root)
{
    heft_value *candidates[MOST_CANDIDATES];
    int count = list_candidates(root->outputs[0], 0, candidates, 0);
    for (int gate = 1; gate < count; gate++) {
        const spelling *known = spelling_with(candidates[gate]->producer);
        for (int x = 1; known && x < count; x++)
            if (x != gate && fuse(root, (unknowns){candidates[x], candidates[gate]}, known))
                return;
    }
}

heft_status heft_fuse_gates(heft_graph *graph, heft_error *error)
{
    (void)error;
    for (heft_node *node = graph->first; node; node = node->next)
        if (is_arithmetic(node))
            search(node);
    return HEFT_OK;
}
