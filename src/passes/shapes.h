/* Shapes, for a segment that is being planned.
 *
 * A plan is decided for the shapes of one run, and then bound to others for as long as it fits
 * them. When it does not, another is decided. So a pass may rely on
 *   - types, attributes and constants;
 *   - the rank of every value that stays in the graph, which binding checks;
 *   - a dimension that it pins, on a value that stays in the graph, which binding checks too;
 *   - whatever the shape rule of the node that it makes checks.
 * Any other dimension may differ in a later run, and so may `shape->data`. */
#ifndef HEFT_PASSES_SHAPES_H
#define HEFT_PASSES_SHAPES_H

#include "ops/op.h"

/* Gives every value a `shape`, starting from those of the graph's inputs. Shape arithmetic is
 * evaluated on the way, and its results have `shape->data`. So must the inputs that
 * heft_find_shape_values marks. */
heft_status heft_propagate_shapes(heft_graph *graph, heft_error *error);

/* The same for one node, whose inputs have shapes, and on whose data no shape depends. */
heft_status heft_shape_new_node(heft_node *node, heft_error *error);

/* Marks, by id, the values whose data some shape depends on. NULL if the arena runs out. */
bool *heft_find_shape_values(const heft_graph *graph);

static inline void heft_pin_axis(heft_value *value, int axis)
{
    value->pinned_axes |= HEFT_BIT(axis);
}

#endif
