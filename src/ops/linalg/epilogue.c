#include "ops/linalg/epilogue.h"

#include <math.h>

const heft_product_traits *heft_product_traits_of(const heft_node *node)
{
    if (!node)
        return NULL;
    const heft_op *op = node->op ? node->op : heft_op_find(node->domain, node->op_type);
    return op ? op->product : NULL;
}

bool heft_is_real_product(const heft_node *node, heft_product_kind kind)
{
    const heft_product_traits *traits = heft_product_traits_of(node);
    return traits && traits->kind == kind && traits->operands == HEFT_PRODUCT_OF_REALS;
}

heft_value *heft_epilogue_value(const heft_node *product, heft_epilogue_part part)
{
    int input = heft_product_traits_of(product)->inputs[part];
    return input ? heft_node_input(product, input) : NULL;
}

bool heft_has_activation(const heft_node *product)
{
    return heft_attr_string(product, "activation", "")[0] != '\0';
}

heft_levels heft_epilogue_levels(const heft_call *call, heft_epilogue_part part)
{
    assert(part >= HEFT_EPILOGUE_RESIDUAL_LEVELS);
    int scale = call->node->op->product->inputs[part];
    return scale ? heft_levels_at(call, scale) : (heft_levels){HEFT_NO_TYPE, 1, 0};
}

float heft_epilogue_factor(const heft_call *call)
{
    const heft_array *factor = heft_epilogue_input(call, HEFT_EPILOGUE_FACTOR);
    return heft_epilogue_params_of(call).alpha * (factor ? (float)heft_get(factor, 0) : 1);
}

heft_status heft_epilogue_parse(const heft_node *node, heft_epilogue_params *params,
                                heft_error *error)
{
    const heft_product_traits *traits = node->op->product;
    params->alpha = 1;
    if (!traits || !traits->fused || !heft_node_is(node, traits->fused))
        return HEFT_OK;
    for (int part = HEFT_EPILOGUE_RESIDUAL_LEVELS; part < HEFT_EPILOGUE_PARTS; part++) {
        int scale = traits->inputs[part];
        if (scale && !heft_node_input(node, scale) != !heft_node_input(node, scale + 1))
            return heft_fail(error, HEFT_BAD_MODEL, "inputs %d and %d go together", scale,
                             scale + 1);
    }
    if (traits->has_alpha)
        params->alpha = heft_attr_float(node, "alpha", 1);
    return traits->has_activation ? heft_activation_parse(node, &params->activation, error)
                                  : HEFT_OK;
}

static heft_status check_part(const heft_call *call, heft_epilogue_part part, int64_t columns)
{
    const heft_product_traits *traits = call->node->op->product;
    const heft_array *y = call->outputs[0];
    const int input = traits->inputs[part];
    switch (part) {
    case HEFT_EPILOGUE_FACTOR:
        return heft_expect_count(call, input, 1);
    case HEFT_EPILOGUE_COLUMN_FACTORS:
        return heft_expect_shape(call, input, 1, &columns);
    case HEFT_EPILOGUE_BIAS:
        /* Some exporters give a convolution an empty bias in place of none. */
        if (traits->kind != HEFT_MATRIX_PRODUCT && !heft_optional_input(call, input))
            return HEFT_OK;
        return heft_expect_shape(call, input, 1, &columns);
    case HEFT_EPILOGUE_RESIDUAL:
    case HEFT_EPILOGUE_GATE:
        return heft_expect_shape(call, input, y->rank, y->dims);
    default:
        HEFT_TRY(heft_expect_count(call, input, 1));
        return heft_expect_count(call, input + 1, 1);
    }
}

heft_status heft_epilogue_check(const heft_call *call, int64_t columns)
{
    const int *inputs = call->node->op->product->inputs;
    for (heft_epilogue_part part = 0; part < HEFT_EPILOGUE_PARTS; part++)
        if (inputs[part] && heft_input(call, inputs[part]))
            HEFT_TRY(check_part(call, part, columns));
    return HEFT_OK;
}

/* An exact sum is scaled in float, and straight to the first levels, as QLinearConv's is. */
static double scale_exact_sum(const heft_call *call, double sum, double bias, int64_t column)
{
    const heft_array *factors = heft_epilogue_input(call, HEFT_EPILOGUE_COLUMN_FACTORS);
    heft_levels middle = heft_epilogue_levels(call, HEFT_EPILOGUE_MIDDLE_LEVELS);
    heft_levels y = heft_epilogue_levels(call, HEFT_EPILOGUE_OUTPUT_LEVELS);
    float unit = middle.type ? middle.scale : y.scale;
    float factor = heft_epilogue_factor(call) * (float)heft_get(factors, column) / unit;
    float steps = fmaf((float)sum, factor, (float)bias / unit);
    return (double)(middle.type ? heft_nearest_step(middle, steps) : steps) * unit;
}

void heft_epilogue_put(const heft_call *call, double sum, int64_t column, int64_t at)
{
    const heft_epilogue_params params = heft_epilogue_params_of(call);
    const heft_array *bias = heft_epilogue_input(call, HEFT_EPILOGUE_BIAS);
    const heft_array *residual = heft_epilogue_input(call, HEFT_EPILOGUE_RESIDUAL);
    double real = params.alpha * sum;
    if (call->node->op->product->operands == HEFT_PRODUCT_OF_LEVELS)
        real = scale_exact_sum(call, sum, bias ? heft_get(bias, column) : 0, column);
    else if (bias)
        real += heft_get(bias, column);
    if (residual) {
        heft_levels levels = heft_epilogue_levels(call, HEFT_EPILOGUE_RESIDUAL_LEVELS);
        real += (heft_get(residual, at) - levels.zero) * levels.scale;
    }
    real = heft_activate(params.activation, real);
    const heft_array *gate = heft_epilogue_input(call, HEFT_EPILOGUE_GATE);
    if (gate)
        real *= heft_get(gate, at);
    heft_levels y = heft_epilogue_levels(call, HEFT_EPILOGUE_OUTPUT_LEVELS);
    if (y.type)
        real = heft_nearest_step(y, (float)(real / y.scale)) + (float)y.zero;
    heft_put(call->outputs[0], at, real);
}
