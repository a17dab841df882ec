/* Steps that the `lower` functions of several families share. They emit as graph/build.h does. */
#ifndef HEFT_OPS_SUPPORT_LOWERING_H
#define HEFT_OPS_SUPPORT_LOWERING_H

#include "ops/op.h"

/* A node of another operator that has all of `node`'s attributes. */
heft_node *heft_emit_with_attributes(heft_node *node, const char *operator_name, int input_count,
                                     heft_value *const *inputs);

/* Gives each output of `node` from the same output of `emitted`. */
void heft_emit_results(heft_node *node, heft_node *emitted);

/* `lower` for another name of the operator that the entry's `family_data` names. */
heft_status heft_lower_alias(heft_node *node, heft_error *error);

/* A scalar of input 0's type. Beside halves, which are computed in float32, it keeps its digits. */
heft_value *heft_emit_factor(heft_node *node, float value);

/* Views of an image of any rank, with its channels moved from last to second, and back. */
heft_value *heft_emit_channels_first(heft_node *node, heft_value *x);
heft_value *heft_emit_channels_last(heft_node *node, heft_value *x);

/* A view of `settings` whose first axis broadcasts along `axis` of `x`. */
heft_value *heft_emit_aligned(heft_node *node, heft_value *settings, heft_value *x, int64_t axis);

/* A view of `x` with its last axis cut in two. Each size is a tensor of shape [1]; one is NULL, and
 * follows from the other. */
heft_value *heft_emit_unflatten(heft_node *node, heft_value *x, heft_value *outer,
                                heft_value *inner);

/* The length of the last axis, as a tensor of shape [1]. */
heft_value *heft_emit_last_dim(heft_node *node, heft_value *x);

/* The shape of `x` without its last axis, followed by the list `tail`. */
heft_value *heft_emit_shape_ending(heft_node *node, heft_value *x, heft_value *tail);

/* Fails unless the node has the inputs in this set of HEFT_BITs. */
heft_status heft_require_inputs(const heft_node *node, unsigned inputs, heft_error *error);

#endif
