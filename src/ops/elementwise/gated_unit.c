/* SwiGLU and GeGLU: an activation of one input, times the other. */
#include "graph/build.h"
#include "ops/families.h"

static heft_status lower(heft_node *node, heft_error *error)
{
    (void)error;
    heft_node *gate = heft_emit_node(node, node->op->family_data, 1, node->inputs);
    heft_copy_attr(gate, node, "alpha");
    heft_copy_attr(gate, node, "approximate");
    heft_emit_result(node, 0, heft_emit2(node, "Mul", heft_node_output(gate, 0), node->inputs[1]));
    return HEFT_OK;
}

/* clang-format off */
const heft_op heft_gated_unit_ops[] = {
    {"SwiGLU", {2, 2}, {1, 1}, .accepts = HEFT_FLOATS, .same_type = HEFT_ALL_BITS, .lower = lower,
     .family_data = "Swish", .attributes = {.real = "alpha"}},
    {"GeGLU", {2, 2}, {1, 1}, .accepts = HEFT_FLOATS, .same_type = HEFT_ALL_BITS, .lower = lower,
     .family_data = "Gelu", .attributes = {.string = "approximate"}},
    {NULL},
};
/* clang-format on */
