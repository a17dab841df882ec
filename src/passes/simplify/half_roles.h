/* What each node does with float16 and bfloat16 values, and so which are worth having in float32.
 * It follows from the operator's entry, so a new operator needs nothing here. */
#ifndef HEFT_PASSES_SIMPLIFY_HALF_ROLES_H
#define HEFT_PASSES_SIMPLIFY_HALF_ROLES_H

#include "ops/op.h"

typedef enum heft_half_role {
    HEFT_KEEPS_HALVES, /* its meaning depends on their type, or it has none */
    HEFT_MOVES_HALVES,
    HEFT_COMPUTES_HALVES,
    HEFT_CASTS_HALVES,
    HEFT_PASSES_HALVES, /* to and from subgraphs */
} heft_half_role;

static inline bool heft_is_half(const heft_value *value)
{
    return value && (value->type == HEFT_FLOAT16 || value->type == HEFT_BFLOAT16);
}

heft_half_role heft_half_role_of(const heft_node *node);

/* Whether the node makes something of large constants alone, as when it dequantises a table. */
bool heft_makes_table(const heft_node *node);

/* Marks, by id, the halves that arithmetic reads, perhaps after they have been moved. Outputs of
 * the graph that are marked already count as read. */
void heft_mark_wanted_wide(const heft_graph *graph, bool *wanted, heft_arena *scratch);

/* Whether the value is the result of arithmetic, which may have been moved since. */
bool heft_is_computed_half(const heft_value *value);

/* A subgraph's input that stands for one of its node's inputs, or output for one of its node's
 * outputs. The input is NULL if there is none. */
heft_value **heft_inner_input(const heft_node *node, const heft_graph *body, int input);
heft_value **heft_inner_output(const heft_node *node, const heft_graph *body, int output);

#endif
