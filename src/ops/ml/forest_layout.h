/* Trees as a file describes them, and their conversion to the form that runs. */
#ifndef HEFT_OPS_ML_FOREST_LAYOUT_H
#define HEFT_OPS_ML_FOREST_LAYOUT_H

#include "ops/ml/forest.h"

typedef enum heft_tree_way {
    HEFT_TREE_YES, /* the feature is at most the threshold, or is in the set */
    HEFT_TREE_NO,
    HEFT_TREE_MISSING, /* the feature is NaN */
    HEFT_TREE_WAYS,
} heft_tree_way;

/* Every way from a leaf leads back to it. A missing feature goes one of the other two ways, unless
 * the threshold is NaN. */
typedef struct heft_parsed_node {
    union {
        double threshold;
        heft_tree_span span; /* a leaf's weights, or the members of a set */
    };
    int32_t feature; /* complemented where the node tests a set */
    int32_t next[HEFT_TREE_WAYS];
} heft_parsed_node;

/* There is no cycle, but several branches may lead to one node. */
typedef struct heft_parsed_trees {
    heft_parsed_node *nodes;
    int32_t *roots;
    double *members;
    int64_t node_count;
    int64_t tree_count;
    int32_t member_count;
} heft_parsed_trees;

static inline bool heft_is_parsed_leaf(const heft_parsed_trees *trees, int64_t index)
{
    return trees->nodes[index].next[HEFT_TREE_YES] == index;
}

/* Sets the forest's nodes, roots and columns, in `arena`. It sorts the members of each set. */
heft_status heft_lay_out_forest(const heft_parsed_trees *trees, heft_arena *arena,
                                heft_arena *scratch, heft_forest *forest, heft_error *error);

#endif
