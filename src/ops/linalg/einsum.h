/* Rearranging axes by name, as Einsum does. */
#ifndef HEFT_OPS_LINALG_EINSUM_H
#define HEFT_OPS_LINALG_EINSUM_H

#include "graph/graph.h"

/* Emits heft.Subscript, a view of `x` that needs no knowledge of its rank. Each character labels
 * an axis, and one '.' may stand for any number of them. A label that `from` repeats takes the
 * diagonal. Axes that only one side labels have size 1. */
heft_value *heft_emit_subscript(heft_node *node, heft_value *x, const char *from, const char *to);

/* Whether the node is a heft.BroadcastAxis that leaves its input as it is in every run. */
bool heft_is_idle_broadcast(const heft_node *node);

#endif
