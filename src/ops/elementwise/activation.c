#include "ops/elementwise/activation.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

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

/* Leaves `bound` alone if the input is absent. False unless a float holds it exactly. */
static bool read_bound(const heft_value *input, float *bound)
{
    if (!input)
        return true;
    if (!input->constant || heft_array_count(input->constant) != 1)
        return false;
    *bound = (float)heft_get(input->constant, 0);
    return *bound == heft_get(input->constant, 0);
}

bool heft_activation_of(const heft_node *node, heft_activation *activation)
{
    heft_activation_kind kind = HEFT_ACT_RELU;
    while (kind <= HEFT_ACT_GELU && !heft_node_is(node, names[kind]))
        kind++;
    *activation = (heft_activation){.kind = kind};
    switch (kind) {
    case HEFT_ACT_CLIP:
        activation->alpha = -INFINITY;
        activation->beta = INFINITY;
        return read_bound(heft_node_input(node, 1), &activation->alpha) &&
               read_bound(heft_node_input(node, 2), &activation->beta);
    case HEFT_ACT_LEAKY_RELU:
        activation->alpha = heft_attr_float(node, "alpha", 0.01F);
        return true;
    case HEFT_ACT_HARD_SIGMOID:
        activation->alpha = heft_attr_float(node, "alpha", 0.2F);
        activation->beta = heft_attr_float(node, "beta", 0.5F);
        return true;
    case HEFT_ACT_SILU:
        return heft_attr_float(node, "alpha", 1) == 1;
    case HEFT_ACT_GELU:
        if (strcmp(heft_attr_string(node, "approximate", ""), "tanh") == 0)
            activation->kind = HEFT_ACT_GELU_TANH;
        return true;
    default:
        return kind < HEFT_ACT_GELU;
    }
}

/* NaN passes through, and `high` wins where the bounds cross. */
static double clip(double x, double low, double high)
{
    double raised = x < low ? low : x;
    return raised > high ? high : raised;
}

double heft_activate(heft_activation activation, double x)
{
    switch (activation.kind) {
    case HEFT_ACT_RELU:
        return x < 0 ? 0 : x;
    case HEFT_ACT_CLIP:
        return clip(x, activation.alpha, activation.beta);
    case HEFT_ACT_LEAKY_RELU:
        return x < 0 ? activation.alpha * x : x;
    case HEFT_ACT_SIGMOID:
        return 1 / (1 + exp(-x));
    case HEFT_ACT_TANH:
        return tanh(x);
    case HEFT_ACT_HARD_SIGMOID:
        return clip(activation.alpha * x + activation.beta, 0, 1);
    case HEFT_ACT_HARD_SWISH:
        return x * clip(x / 6 + 0.5, 0, 1);
    case HEFT_ACT_SILU:
        return x / (1 + exp(-x));
    case HEFT_ACT_GELU:
        return 0.5 * x * erfc(-x * M_SQRT1_2);
    case HEFT_ACT_GELU_TANH:
        return 0.5 * x * (1 + tanh(sqrt(M_2_PI) * (x + 0.044715 * x * x * x)));
    default:
        return x;
    }
}
