/* CDist: the distance from each row of A to each row of B. As in ONNX Runtime, its square is
 * |a|^2 - 2ab + |b|^2, so that the work is one matrix product. */
#include "graph/build.h"
#include "ops/attention/attention.h"
#include "ops/families.h"

/* A column, or without `keeps_axis` a row. */
static heft_value *emit_squared_lengths(heft_node *node, heft_value *rows, bool keeps_axis)
{
    heft_value *inputs[] = {rows, heft_emit_int(node, 1)};
    heft_node *sum = heft_emit_node(node, "ReduceSumSquare", HEFT_COUNT(inputs), inputs);
    heft_set_int(sum, "keepdims", keeps_axis);
    return heft_node_output(sum, 0);
}

static heft_status lower(heft_node *node, heft_error *error)
{
    static const char *const metrics[] = {"sqeuclidean", "euclidean", NULL};
    int takes_root;
    HEFT_TRY(heft_attr_choice(node, "metric", metrics, &takes_root, error));

    heft_node *product = heft_emit_node(node, "Gemm", 2, node->inputs);
    heft_set_int(product, "transB", 1);
    heft_set_float(product, "alpha", -2);
    heft_value *sum = heft_node_output(product, 0);
    sum = heft_emit2(node, "Add", sum, emit_squared_lengths(node, node->inputs[0], true));
    sum = heft_emit2(node, "Add", sum, emit_squared_lengths(node, node->inputs[1], false));

    /* Rounding may leave the sum for two close rows below zero. */
    heft_value *squares = heft_emit1(node, "Relu", sum);
    heft_emit_result(node, 0, takes_root ? heft_emit1(node, "Sqrt", squares) : squares);
    return HEFT_OK;
}

/* clang-format off */
const heft_op heft_distance_ops[] = {
    {"com.microsoft.CDist", {2, 2}, {1, 1}, .accepts = HEFT_FLOATS, .same_type = HEFT_ALL_BITS,
     .lower = lower, .attributes = {.string = "metric"}},
    {NULL},
};
/* clang-format on */
