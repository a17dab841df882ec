#include "ops/elementwise/activation.h"

#include <stdio.h>

#include "ops/elementwise/formula.h"

/* The values of the attribute. They are in the keys of stored measurements. */
static const char *const names[] = {
    [HEFT_ACT_NONE] = "",
    [HEFT_ACT_RELU] = "Relu",
    [HEFT_ACT_CLIP] = "Clip",
    [HEFT_ACT_LEAKY_RELU] = "LeakyRelu",
    [HEFT_ACT_SIGMOID] = "Sigmoid",
    [HEFT_ACT_TANH] = "Tanh",
    [HEFT_ACT_HARD_SIGMOID] = "HardSigmoid",
    [HEFT_ACT_HARD_SWISH] = "HardSwish",
    [HEFT_ACT_SILU] = "Swish",
    [HEFT_ACT_GELU] = "Gelu",
    [HEFT_ACT_GELU_TANH] = "GeluTanh",
    NULL,
};

static const heft_scalar_op primitives[] = {
    [HEFT_ACT_NONE] = HEFT_SCALAR_IDENTITY,
    [HEFT_ACT_RELU] = HEFT_SCALAR_RELU,
    [HEFT_ACT_CLIP] = HEFT_SCALAR_CLIP,
    [HEFT_ACT_LEAKY_RELU] = HEFT_SCALAR_LEAKY_RELU,
    [HEFT_ACT_SIGMOID] = HEFT_SCALAR_SIGMOID,
    [HEFT_ACT_TANH] = HEFT_SCALAR_TANH,
    [HEFT_ACT_HARD_SIGMOID] = HEFT_SCALAR_HARD_SIGMOID,
    [HEFT_ACT_HARD_SWISH] = HEFT_SCALAR_HARD_SWISH,
    [HEFT_ACT_SILU] = HEFT_SCALAR_SWISH,
    [HEFT_ACT_GELU] = HEFT_SCALAR_GELU,
    [HEFT_ACT_GELU_TANH] = HEFT_SCALAR_GELU_TANH,
};

heft_status heft_activation_parse(const heft_node *node, heft_activation *activation,
                                  heft_error *error)
{
    return heft_activation_parse_as(node, "activation", activation, error);
}

heft_status heft_activation_parse_as(const heft_node *node, const char *name,
                                     heft_activation *activation, heft_error *error)
{
    char params[64];
    snprintf(params, sizeof params, "%s_params", name);
    int kind;
    HEFT_TRY(heft_attr_choice(node, name, names, &kind, error));
    heft_floats given = heft_attr_floats(node, params);
    int needed = kind == HEFT_ACT_LEAKY_RELU;
    if (kind == HEFT_ACT_CLIP || kind == HEFT_ACT_HARD_SIGMOID)
        needed = 2;
    if (given.count < needed)
        return heft_fail(error, HEFT_BAD_MODEL, "%s needs %d activation_params", names[kind],
                         needed);
    activation->kind = (heft_activation_kind)kind;
    activation->alpha = needed > 0 ? given.items[0] : 0;
    activation->beta = needed > 1 ? given.items[1] : 0;
    return HEFT_OK;
}

void heft_activation_attach(heft_node *node, heft_activation activation)
{
    heft_activation_attach_as(node, "activation", activation);
}

void heft_activation_attach_as(heft_node *node, const char *name, heft_activation activation)
{
    const char *params = node ? heft_arena_printf(node->graph->arena, "%s_params", name) : NULL;
    heft_set_string(node, name, names[activation.kind]);
    if (params)
        heft_set_floats(node, params, (float[]){activation.alpha, activation.beta}, 2);
}

/* False unless the operand is a constant that a float holds exactly. */
static bool read_setting(const heft_node *node, heft_formula_operand operand, float *setting)
{
    double number = operand.number;
    if (operand.value != HEFT_CONSTANT_OPERAND) {
        const heft_value *input = node->inputs[operand.value];
        bool is_optional = operand.value >= node->op->inputs.min; /* so it cannot add axes */
        if (!is_optional || !input->constant || heft_array_count(input->constant) != 1)
            return false;
        number = heft_get(input->constant, 0);
    }
    *setting = (float)number;
    return *setting == number;
}

bool heft_activation_of(const heft_node *node, heft_activation *activation)
{
    if (!node || !node->op || !node->op->function || heft_formula_of(node)->count > 1)
        return false;
    const heft_instruction *only = heft_formula_of(node)->instructions;
    heft_activation_kind kind = HEFT_ACT_GELU_TANH;
    while (kind != HEFT_ACT_NONE && primitives[kind] != only->op)
        kind--;
    *activation = (heft_activation){.kind = kind};
    if (kind == HEFT_ACT_NONE || only->operands[0].value != 0)
        return false;
    if (kind == HEFT_ACT_SILU)
        return only->operands[1].value == HEFT_CONSTANT_OPERAND && only->operands[1].number == 1;
    return read_setting(node, only->operands[1], &activation->alpha) &&
           read_setting(node, only->operands[2], &activation->beta);
}

double heft_activate(heft_activation activation, double x)
{
    double alpha = activation.kind == HEFT_ACT_SILU ? 1 : activation.alpha;
    return heft_scalar_real(primitives[activation.kind], x, alpha, activation.beta);
}
