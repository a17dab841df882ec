#include "passes/quantize/quantized.h"

static bool read_levels(const heft_node *node, const heft_value *real, const heft_value *bytes,
                        heft_levels *levels)
{
    const heft_value *scale = node->inputs[HEFT_LINEAR_SCALE];
    const heft_value *zero = heft_node_input(node, HEFT_LINEAR_ZERO);
    double zero_point = 0;
    if (real->type != HEFT_FLOAT32 || !heft_is_byte(bytes->type) || !heft_is_plain_scale(scale) ||
        heft_attr_int(node, "precision", 0) != 0 || (zero && !heft_scalar_of(zero, &zero_point)))
        return false;
    *levels = (heft_levels){bytes->type, (float)heft_get(scale->constant, 0), (int32_t)zero_point};
    return true;
}

bool heft_quantizes(const heft_node *node, heft_levels *levels)
{
    return (heft_node_is(node, "QuantizeLinear") ||
            heft_node_is(node, "com.microsoft.QuantizeLinear")) &&
           read_levels(node, node->inputs[0], node->outputs[0], levels);
}

bool heft_is_dequantize(const heft_node *node)
{
    return heft_node_is(node, "DequantizeLinear") ||
           heft_node_is(node, "com.microsoft.DequantizeLinear");
}

bool heft_dequantizes(const heft_node *node, heft_levels *levels)
{
    return heft_is_dequantize(node) && read_levels(node, node->outputs[0], node->inputs[0], levels);
}

void heft_set_levels(heft_node *node, int scale, heft_levels levels)
{
    if (!node)
        return;
    heft_node_set_input(node, scale, heft_emit_scalar(node, HEFT_FLOAT32, levels.scale));
    heft_node_set_input(node, scale + 1, heft_emit_scalar(node, levels.type, levels.zero));
}
