/* ONNX Runtime's operators for hyper-connections, in which a model keeps several residual streams,
 * lowered to standard operators. The streams are [..., branches, hidden], or with the attribute
 * `num_branches`, [..., branches * hidden]. */
#include <inttypes.h>

#include "graph/build.h"
#include "ops/attention/attention.h"
#include "ops/families.h"
#include "ops/linalg/einsum.h"
#include "ops/support/lowering.h"

static heft_status read_streams(heft_node *node, heft_value **streams, heft_error *error)
{
    int64_t branches = heft_attr_int(node, "num_branches", 0);
    if (branches < 0)
        return heft_fail(error, HEFT_BAD_MODEL, "num_branches is %" PRId64 "; expected 0 or more",
                         branches);
    *streams = node->inputs[0];
    if (branches > 0)
        *streams = heft_emit_unflatten(node, *streams, heft_emit_int(node, branches), NULL);
    return HEFT_OK;
}

static void give_streams(heft_node *node, heft_value *streams)
{
    heft_value *shape = heft_emit1(node, "Shape", node->inputs[0]);
    heft_emit_result(node, 0, heft_emit2(node, "Reshape", streams, shape));
}

static heft_value *read_weights(heft_node *node, int input)
{
    return heft_emit_cast(node, node->inputs[input], node->inputs[0]->type);
}

/* A weight for each branch of each token, or for each element of those. */
static heft_value *read_mix(heft_node *node, int input, heft_value *streams)
{
    heft_value *shape = heft_emit_shape_ending(node, streams, heft_emit_int(node, -1));
    return heft_emit2(node, "Reshape", read_weights(node, input), shape);
}

/* The branches may share a scale, or have one each. */
static heft_status lower_norm(heft_node *node, heft_error *error)
{
    heft_value *streams;
    HEFT_TRY(read_streams(node, &streams, error));
    heft_value *hidden = heft_emit_last_dim(node, streams);
    heft_value *ones = heft_emit2(node, "Expand", heft_emit_factor(node, 1), hidden);
    heft_node *norm = heft_emit_node(node, "RMSNormalization", 2, (heft_value *[]){streams, ones});
    heft_copy_attr(norm, node, "epsilon");
    heft_value *result = heft_node_output(norm, 0);
    if (heft_node_input(node, 1)) {
        heft_value *scale = heft_emit_reshape(node, read_weights(node, 1), 1, (int64_t[]){-1});
        result = heft_emit2(node, "Mul", result, heft_emit_unflatten(node, scale, NULL, hidden));
    }
    give_streams(node, result);
    return HEFT_OK;
}

static heft_status lower_pre_mix(heft_node *node, heft_error *error)
{
    heft_value *streams;
    HEFT_TRY(read_streams(node, &streams, error));
    heft_value *weighted = heft_emit2(node, "Mul", streams, read_mix(node, 1, streams));
    heft_value *inputs[] = {weighted, heft_emit_int(node, -2)};
    heft_node *sum = heft_emit_node(node, "ReduceSum", HEFT_COUNT(inputs), inputs);
    heft_set_int(sum, "keepdims", 0);
    heft_value *scale = heft_emit_factor(node, heft_attr_float(node, "reduction_scale", 1));
    heft_emit_result(node, 0, heft_emit2(node, "Mul", heft_node_output(sum, 0), scale));
    return HEFT_OK;
}

static heft_status lower_post_mix(heft_node *node, heft_error *error)
{
    heft_value *streams;
    HEFT_TRY(read_streams(node, &streams, error));
    heft_value *block = heft_emit_subscript(node, node->inputs[1], ".h", ".ch");
    heft_value *injected = heft_emit2(node, "Mul", block, read_mix(node, 2, streams));
    if (heft_node_input(node, 3)) {
        heft_value *mix = heft_emit_subscript(node, read_weights(node, 3), ".ck", ".kc");
        streams = heft_emit2(node, "MatMul", mix, streams);
    }
    give_streams(node, heft_emit2(node, "Add", streams, injected));
    return HEFT_OK;
}

/* clang-format off */
const heft_op heft_hyper_connection_ops[] = {
    {"com.microsoft.BranchwiseRMSNorm", {1, 2}, {1, 1}, .accepts = HEFT_FLOATS, .lower = lower_norm,
     .attributes = {.integer = "num_branches", .real = "epsilon"}},
    {"com.microsoft.HyperConnectionPreMix", {2, 2}, {1, 1}, .accepts = HEFT_FLOATS,
     .lower = lower_pre_mix, .attributes = {.integer = "num_branches", .real = "reduction_scale"}},
    {"com.microsoft.HyperConnectionPostMix", {3, 4}, {1, 1}, .accepts = HEFT_FLOATS,
     .same_type = HEFT_BIT(0) | HEFT_BIT(1), .lower = lower_post_mix,
     .attributes = {.integer = "num_branches"}},
    {NULL},
};
/* clang-format on */
