/* The convolutions and the pool that ONNX Runtime writes for images with their channels last. Each
 * becomes the standard operator between two views. heft's kernels keep channels last too, so the
 * views copy nothing. */
#include "graph/build.h"
#include "ops/families.h"
#include "ops/nn/window.h"
#include "ops/support/lowering.h"

/* The node that it returns has the other inputs as they were. */
static heft_node *emit_between_views(heft_node *node)
{
    heft_value *image = heft_emit_channels_first(node, node->inputs[0]);
    heft_node *standard =
        heft_emit_with_attributes(node, node->op->family_data, node->input_count, node->inputs);
    heft_node_set_input(standard, 0, image);
    heft_emit_result(node, 0, heft_emit_channels_last(node, heft_node_output(standard, 0)));
    return standard;
}

static heft_status lower_pool(heft_node *node, heft_error *error)
{
    (void)error;
    emit_between_views(node);
    return HEFT_OK;
}

/* Its filters have their channels last too. */
static heft_status lower_conv(heft_node *node, heft_error *error)
{
    (void)error;
    heft_value *filters = heft_emit_channels_first(node, node->inputs[1]);
    heft_node_set_input(emit_between_views(node), 1, filters);
    return HEFT_OK;
}

/* Its filters are in the standard order either way. */
static heft_status lower_quantized_conv(heft_node *node, heft_error *error)
{
    if (!heft_attr_int(node, "channels_last", 0))
        return heft_lower_alias(node, error);
    emit_between_views(node);
    return HEFT_OK;
}

/* clang-format off */
const heft_op heft_channels_last_ops[] = {
    {"com.microsoft.NhwcMaxPool", {1, 1}, {1, 1}, .lower = lower_pool, .family_data = "MaxPool",
     .attributes = {.integer = "ceil_mode", HEFT_WINDOW_ATTRIBUTES}},
    {"com.microsoft.NhwcConv", {2, 3}, {1, 1}, .accepts = HEFT_FLOATS, .same_type = HEFT_ALL_BITS,
     .lower = lower_conv, .family_data = "Conv",
     .attributes = {.integer = "group", HEFT_WINDOW_ATTRIBUTES}},
    {"com.microsoft.QLinearConv", {8, 9}, {1, 1}, .lower = lower_quantized_conv,
     .family_data = "QLinearConv",
     .attributes = {.integer = "channels_last group", HEFT_WINDOW_ATTRIBUTES}},
    {NULL},
};
/* clang-format on */
