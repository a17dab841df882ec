/* Products and convolutions flush denormal numbers, and so would any element-wise node that they
 * took on. This finds the results for which that would show. */
#ifndef HEFT_PASSES_FUSE_DENORMALS_H
#define HEFT_PASSES_FUSE_DENORMALS_H

#include "graph/graph.h"

/* A factor this large, or a divisor this small, could bring denormal numbers into view. */
#define HEFT_EXTREME_FACTOR 0x1p40F

typedef struct heft_denormal_uses {
    bool *by_value; /* for heft_free */
    int count;
} heft_denormal_uses;

heft_status heft_find_denormal_uses(const heft_graph *graph, heft_denormal_uses *uses,
                                    heft_error *error);

/* Whether the node must stay out of a product. One that was made after the search need not. */
bool heft_needs_denormals(const heft_denormal_uses *uses, const heft_node *node);

#endif
