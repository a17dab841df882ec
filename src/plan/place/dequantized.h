/* Only the CPU has kernels for quantised weights, and a model is simplified before it is placed.
 * So each product with such weights gets its side when the model is compiled: it stays quantised,
 * and so on the CPU, or its weights become floats and it is kept to the GPUs. */
#ifndef HEFT_PLAN_PLACE_DEQUANTIZED_H
#define HEFT_PLAN_PLACE_DEQUANTIZED_H

#include "base/table.h"
#include "graph/graph.h"
#include "select/selector.h"

/* For a resolved graph, before heft_simplify. A product goes to the first device that the options
 * name for it, unless that is a GPU too small for its floats and the CPU is named too. Adds the
 * names of those for GPUs to the table. That and `for_host` are as heft_simplify wants them. */
heft_status heft_choose_dequantized(heft_graph *graph, const heft_selector *selector,
                                    heft_table *names, bool *for_host, heft_error *error);

/* Whether the node is one of those, or has been fused with one. The table may be NULL. */
bool heft_is_dequantized(const heft_table *names, const heft_node *node);

#endif
