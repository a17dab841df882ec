/* ONNX Runtime's own forms of standard operators, most of which it had before ONNX did. */
#include <string.h>

#include "graph/build.h"
#include "ops/families.h"
#include "ops/support/lowering.h"

static heft_status lower_expand_dims(heft_node *node, heft_error *error)
{
    (void)error;
    heft_value *axis = heft_emit_cast(node, node->inputs[1], HEFT_INT64);
    heft_value *axes = heft_emit_reshape(node, axis, 1, (int64_t[]){1});
    heft_emit_result(node, 0, heft_emit2(node, "Unsqueeze", node->inputs[0], axes));
    return HEFT_OK;
}

/* The pads may be a matrix of one row. */
static heft_status lower_pad(heft_node *node, heft_error *error)
{
    (void)error;
    heft_value *pads = heft_emit_reshape(node, node->inputs[1], 1, (int64_t[]){-1});
    heft_value *inputs[] = {node->inputs[0], pads, heft_node_input(node, 2)};
    heft_emit_results(node, heft_emit_with_attributes(node, "Pad", HEFT_COUNT(inputs), inputs));
    return HEFT_OK;
}

static heft_status lower_range(heft_node *node, heft_error *error)
{
    (void)error;
    heft_value *step = heft_node_input(node, 2) ? node->inputs[2] : heft_emit_factor(node, 1);
    heft_emit_result(node, 0, heft_emit3(node, "Range", node->inputs[0], node->inputs[1], step));
    return HEFT_OK;
}

/* It lacks the standard one's second output, and keeps the order of first appearance. */
static heft_status lower_unique(heft_node *node, heft_error *error)
{
    (void)error;
    heft_node *unique = heft_emit_node(node, "Unique", 1, node->inputs);
    heft_set_int(unique, "sorted", 0);
    heft_emit_result(node, 0, heft_node_output(unique, 0));
    for (int i = 1; i < node->output_count; i++)
        heft_emit_result(node, i, heft_emit_output(unique, i + 1));
    return HEFT_OK;
}

/* Padding a transposed convolution cuts its result, as a Pad by the opposite amounts does. */
static heft_status lower_conv_transpose(heft_node *node, heft_error *error)
{
    (void)error;
    heft_value *operands[] = {node->inputs[0], node->inputs[1], heft_node_input(node, 3)};
    heft_value *result = heft_node_output(
        heft_emit_with_attributes(node, "ConvTranspose", HEFT_COUNT(operands), operands), 0);
    heft_value *pads = heft_node_input(node, 2);
    if (pads && strcmp(heft_attr_string(node, "auto_pad", "NOTSET"), "NOTSET") == 0) {
        heft_value *rank = heft_emit1(node, "Size", heft_emit1(node, "Shape", result));
        heft_value *axes = heft_emit3(node, "Range", heft_emit_scalar(node, HEFT_INT64, 2), rank,
                                      heft_emit_scalar(node, HEFT_INT64, 1));
        heft_value *inputs[] = {result, heft_emit1(node, "Neg", pads), NULL, axes};
        result = heft_node_output(heft_emit_node(node, "Pad", HEFT_COUNT(inputs), inputs), 0);
    }
    heft_emit_result(node, 0, result);
    return HEFT_OK;
}

/* clang-format off */
#define ALIAS_OF(standard) .lower = heft_lower_alias, .family_data = (standard)

const heft_op heft_alias_ops[] = {
    /* A file that was saved from a GPU has these two. heft places its own copies. */
    {"MemcpyFromHost", {1, 1}, {1, 1}, .accepts = HEFT_ANYTHING, ALIAS_OF("Identity")},
    {"MemcpyToHost", {1, 1}, {1, 1}, .accepts = HEFT_ANYTHING, ALIAS_OF("Identity")},
    {"com.microsoft.GatherND", {2, 2}, {1, 1}, .accepts = HEFT_TENSORS, ALIAS_OF("GatherND")},
    {"com.microsoft.GridSample", {2, 2}, {1, 1}, ALIAS_OF("GridSample"),
     .attributes = {.integer = "align_corners", .string = "mode padding_mode"}},
    {"com.microsoft.Trilu", {1, 2}, {1, 1}, ALIAS_OF("Trilu"), .attributes = {.integer = "upper"}},
    {"com.microsoft.TransposeMatMul", {2, 2}, {1, 1}, ALIAS_OF("com.microsoft.FusedMatMul"),
     .attributes = {.integer = "transA transB", .real = "alpha"}},
    {"com.microsoft.MatMulInteger16", {2, 2}, {1, 1}, .accepts = HEFT_SIGNED,
     ALIAS_OF("MatMulInteger")},
    {"com.microsoft.SampleOp", {1, 1}, {1, 1}, ALIAS_OF("Identity")},
    {"com.microsoft.ConvTransposeWithDynamicPads", {2, 4}, {1, 1}, .lower = lower_conv_transpose,
     .attributes = {.integer = "group", .string = "auto_pad",
                    .integers = "dilations kernel_shape output_padding strides"}},
    {"com.microsoft.ExpandDims", {2, 2}, {1, 1}, .accepts = HEFT_TENSORS,
     .lower = lower_expand_dims},
    {"com.microsoft.Pad", {2, 3}, {1, 1}, .lower = lower_pad, .attributes = {.string = "mode"}},
    {"com.microsoft.Range", {2, 3}, {1, 1}, .same_type = HEFT_ALL_BITS, .lower = lower_range},
    {"com.microsoft.Unique", {1, 1}, {1, 3}, .accepts = HEFT_TENSORS, .lower = lower_unique},
    {NULL},
};
/* clang-format on */
