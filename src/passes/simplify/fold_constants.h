/* Constant folding, within bounds. What it leaves is computed by each run. */
#ifndef HEFT_PASSES_SIMPLIFY_FOLD_CONSTANTS_H
#define HEFT_PASSES_SIMPLIFY_FOLD_CONSTANTS_H

#include "graph/graph.h"

/* What is left for all the folding of one model or plan, subgraphs included. */
typedef struct heft_fold_budget {
    double bytes;
    double operations;
} heft_fold_budget;

/* For a model whose files have this size. */
heft_fold_budget heft_fold_budget_for(double bytes);

/* The memory under the constants that a graph's nodes read. */
double heft_constant_bytes(const heft_graph *graph);

/* A pass, as in passes.h. With `keeps_levels`, quantised weights stay as they are. */
heft_status heft_fold_constants(heft_graph *graph, bool keeps_levels, heft_fold_budget *budget,
                                heft_error *error);

#endif
