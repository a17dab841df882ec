/* The fused layers that ONNX Runtime's optimiser writes into diffusion models, lowered to standard
 * operators. */
#include <inttypes.h>

#include "graph/build.h"
#include "ops/attention/attention.h"
#include "ops/families.h"
#include "ops/support/lowering.h"

/* The inputs of GroupNorm, which has the first three, and of SkipGroupNorm. */
enum {
    X,
    GAMMA,
    BETA,
    SKIP,
    BIAS
};

static bool has_channels_last(const heft_node *node)
{
    return heft_attr_int(node, "channels_last", 1) != 0;
}

static heft_value *read_image(heft_node *node, int input)
{
    heft_value *image = node->inputs[input];
    return has_channels_last(node) ? heft_emit_channels_first(node, image) : image;
}

static void give_image(heft_node *node, int output, heft_value *image)
{
    heft_emit_result(node, output,
                     has_channels_last(node) ? heft_emit_channels_last(node, image) : image);
}

/* Gives output 1. The skip connection may be one value for each channel of each image. */
static heft_value *emit_skip(heft_node *node, heft_value *x)
{
    heft_value *sum = x;
    if (heft_node_input(node, BIAS))
        sum = heft_emit2(node, "Add", sum, heft_emit_aligned(node, node->inputs[BIAS], x, 1));
    sum = heft_emit2(node, "Add", sum, heft_emit_aligned(node, read_image(node, SKIP), x, 0));
    give_image(node, 1, sum);
    return sum;
}

static heft_status lower_group_norm(heft_node *node, heft_error *error)
{
    int64_t groups = heft_attr_int(node, "groups", 0);
    int64_t activation = heft_attr_int(node, "activation", 0);
    if (groups < 1)
        return heft_fail(error, HEFT_BAD_MODEL, "groups is %" PRId64 "; expected 1 or more",
                         groups);
    if (activation != 0 && activation != 1)
        return heft_fail(error, HEFT_BAD_MODEL,
                         "activation is %" PRId64 "; expected 0 for none or 1 for SiLU",
                         activation);

    heft_value *x = read_image(node, X);
    if (heft_node_input(node, SKIP))
        x = emit_skip(node, x);
    heft_value *inputs[] = {x, node->inputs[GAMMA], node->inputs[BETA]};
    heft_node *norm = heft_emit_node(node, "GroupNormalization", HEFT_COUNT(inputs), inputs);
    heft_set_int(norm, "num_groups", groups);
    heft_copy_attr(norm, node, "epsilon");
    heft_value *y = heft_node_output(norm, 0);
    give_image(node, 0, activation ? heft_emit1(node, "Swish", y) : y);
    return HEFT_OK;
}

/* The second half of the last axis is the gate of the first. */
static heft_status lower_split_gelu(heft_node *node, heft_error *error)
{
    (void)error;
    heft_value *biased = heft_emit2(node, "Add", node->inputs[0], node->inputs[1]);

    /* Split would cut an odd length unevenly if it were not given the sizes. */
    heft_value *two = heft_emit_int(node, 2);
    heft_value *half = heft_emit2(node, "Div", heft_emit_last_dim(node, biased), two);
    heft_value *halves[2];
    heft_emit_parts(node, biased, -1, heft_emit2(node, "Expand", half, two), 2, halves);
    heft_emit_result(node, 0, heft_emit2(node, "GeGLU", halves[1], halves[0]));
    return HEFT_OK;
}

static heft_status lower_bias_add(heft_node *node, heft_error *error)
{
    (void)error;
    heft_value *biased = heft_emit2(node, "Add", node->inputs[0], node->inputs[1]);
    heft_emit_result(node, 0, heft_emit2(node, "Add", biased, node->inputs[2]));
    return HEFT_OK;
}

/* clang-format off */
const heft_op heft_diffusion_layer_ops[] = {
    {"com.microsoft.GroupNorm", {3, 3}, {1, 1}, .accepts = HEFT_FLOATS, .lower = lower_group_norm,
     .attributes = {.integer = "activation channels_last groups", .real = "epsilon"}},
    {"com.microsoft.SkipGroupNorm", {4, 5}, {1, 2}, .accepts = HEFT_FLOATS,
     .same_type = HEFT_BIT(X) | HEFT_BIT(SKIP) | HEFT_BIT(BIAS), .lower = lower_group_norm,
     .attributes = {.integer = "activation channels_last groups", .real = "epsilon"}},
    {"com.microsoft.BiasSplitGelu", {2, 2}, {1, 1}, .accepts = HEFT_FLOATS,
     .same_type = HEFT_ALL_BITS, .lower = lower_split_gelu},
    {"com.microsoft.BiasAdd", {3, 3}, {1, 1}, .accepts = HEFT_FLOATS, .same_type = HEFT_ALL_BITS,
     .lower = lower_bias_add},
    {NULL},
};
/* clang-format on */
