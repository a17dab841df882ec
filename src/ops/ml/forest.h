/* The one form in which heft keeps every kind of tree ensemble. */
#ifndef HEFT_OPS_ML_FOREST_H
#define HEFT_OPS_ML_FOREST_H

#include "ops/ml/scores.h"
#include "ops/support/sort.h"

enum {
    HEFT_TREE_LANES = 8 /* walks that overlap, since each step waits for two loads */
};

/* A feature as branches read it: as a key from heft_real_key. Those that send NaN different ways
 * read different columns. */
typedef struct heft_tree_column {
    int64_t feature;
    uint64_t missing_key; /* the least key or the greatest */
} heft_tree_column;

typedef struct heft_tree_span {
    int32_t first;
    int32_t count;
} heft_tree_span;

/* A step goes to node `children`, or to the one after it if the key exceeds the threshold. A leaf
 * is its own first child, and reads column 0, whose keys are 0. So a step from a leaf stays there,
 * and walks of different lengths can keep in step. */
typedef struct heft_tree_node {
    union {
        uint64_t threshold;
        heft_tree_span weights; /* a leaf's */
    };
    uint32_t place; /* of its key: the column times HEFT_TREE_LANES */
    uint32_t children;
} heft_tree_node;

/* A node that reads its feature straight from a row: a step goes to the second child unless the
 * feature is at most the threshold. A leaf's is infinite. NaN is left to the node's column. */
typedef struct heft_direct_node {
    double threshold;
    uint32_t feature;
    uint32_t children;
} heft_direct_node;

typedef struct heft_tree_weight {
    double value;
    int64_t target;
} heft_tree_weight;

/* Numbered as in TreeEnsemble's attribute. */
typedef enum heft_tree_aggregate {
    HEFT_TREE_AVERAGE,
    HEFT_TREE_SUM,
    HEFT_TREE_MIN,
    HEFT_TREE_MAX,
} heft_tree_aggregate;

/* What a classifier of two classes means by giving weights to only one of them. */
typedef enum heft_tree_binary {
    HEFT_TREE_SEPARATE, /* not such a classifier */
    HEFT_TREE_MARGIN,
    HEFT_TREE_PROBABILITY,
} heft_tree_binary;

/* No walk from a root meets a cycle, or an index out of range. */
typedef struct heft_forest {
    heft_predictor predictor;
    heft_tree_node *nodes; /* each tree's lie together, level by level */

    /* The same again, for a forest whose walks meet fewer features than a row has, as one tree's
     * do; otherwise NULL. */
    heft_direct_node *direct_nodes;

    uint32_t *roots;
    int64_t node_count;
    int64_t tree_count;
    heft_tree_weight *weights;
    heft_tree_column *columns;
    int64_t column_count;
    heft_array base_values; /* for the first so many targets */
    int aggregate;
    heft_tree_binary binary;
} heft_forest;

/* Of one row through all trees, were they balanced. */
static inline int64_t heft_walk_steps(const heft_forest *forest)
{
    int64_t trees = heft_max(forest->tree_count, 1);
    int levels = 1;
    for (int64_t nodes = forest->node_count / trees; nodes > 0; nodes /= 2)
        levels++;
    return trees * levels;
}

/* `parse` for the three operators. */
heft_status heft_parse_tree_ensemble(const heft_node *node, void *params, heft_error *error);
heft_status heft_parse_tree_regressor(const heft_node *node, void *params, heft_error *error);
heft_status heft_parse_tree_classifier(const heft_node *node, void *params, heft_error *error);

#endif
