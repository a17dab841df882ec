/* What the fusions share. Everything here accepts NULL for a value, and then finds no match. */
#ifndef HEFT_PASSES_MATCH_H
#define HEFT_PASSES_MATCH_H

#include "graph/build.h"
#include "passes/passes.h"

/* The node that makes the value, if it is of this operator. */
heft_node *heft_made_by(const heft_value *value, const char *operator_name);

/* Conv or heft.Conv. */
bool heft_is_conv(const heft_node *node);

/* MatMul or heft.MatMul. */
bool heft_is_matmul(const heft_node *node);

/* Whether a convolution multiplies each pixel by one matrix, whatever the size of the image. */
bool heft_is_pointwise_conv(const heft_node *node);

/* Whether the node copies elements, and computes none. */
bool heft_only_moves(const heft_node *node);

/* Whether the value is a constant with one real element, and which. */
bool heft_scalar_of(const heft_value *value, double *number);

/* Whether a float is `exact`, but for the rounding of a few operations. */
bool heft_is_near(double number, double exact);

/* Whether the value is a constant that, broadcast to `rank` axes, has `length` elements along
 * `axis` and one along every other. If so, `list` is a view of those. */
bool heft_list_along(const heft_value *value, int rank, int axis, int64_t length, heft_array *list);

/* An element of a constant of rank 1, which need be neither dense nor aligned. */
float heft_list_float(const heft_array *list, int64_t index);

/* A node before `place` with the inputs, attributes and names of `model`. */
heft_node *heft_emit_copy(heft_node *place, const heft_node *model, const char *operator_name);

/* Gives `root`'s output to `emitted`, and removes `root`. Since the value stays, so do its shape,
 * its pins and its readers. */
void heft_take_over(heft_node *emitted, heft_node *root);

/* Records that `fused` does the work of the nodes between `input` and `output`. */
void heft_absorb_between(heft_node *fused, const heft_value *input, const heft_value *output);

#endif
