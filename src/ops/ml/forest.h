/* The one form in which heft keeps every kind of tree ensemble. */
#ifndef HEFT_OPS_ML_FOREST_H
#define HEFT_OPS_ML_FOREST_H

#include "ops/ml/scores.h"

typedef enum heft_tree_way {
    HEFT_TREE_YES, /* the feature is at most the threshold, or is in the set */
    HEFT_TREE_NO,
    HEFT_TREE_MISSING, /* the feature is NaN */
    HEFT_TREE_WAYS,
} heft_tree_way;

typedef struct heft_tree_span {
    int32_t first;
    int32_t count;
} heft_tree_span;

/* Every way from a leaf leads back to it, so that walks of different lengths can keep in step. */
typedef struct heft_tree_node {
    union {
        double threshold;
        heft_tree_span span; /* a leaf's weights, or the members of a set */
    };
    int32_t feature; /* complemented where the node tests a set */
    int32_t next[HEFT_TREE_WAYS];
} heft_tree_node;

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
    heft_tree_node *nodes;
    int32_t *roots;
    int64_t node_count;
    int64_t tree_count;
    heft_tree_weight *weights;
    double *members;
    heft_array base_values; /* for the first so many targets */
    int aggregate;
    heft_tree_binary binary;
} heft_forest;

/* `parse` for the three operators. */
heft_status heft_parse_tree_ensemble(const heft_node *node, void *params, heft_error *error);
heft_status heft_parse_tree_regressor(const heft_node *node, void *params, heft_error *error);
heft_status heft_parse_tree_classifier(const heft_node *node, void *params, heft_error *error);

#endif
