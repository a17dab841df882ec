/* Runs tree ensembles. */
#include "ops/ml/forest.h"

#include <math.h>

#include "ops/families.h"
#include "ops/linalg/rows.h"

enum {
    BLOCK_ROWS = 128, /* pass through a tree while it is in the cache */
    LANES = 8,        /* walks that overlap, since each step waits for a load */
};

/* Walks through trees, each for some row. */
typedef struct walks {
    int count;
    int32_t at[LANES];
    const double *features[LANES];
    double *scores[LANES];
} walks;

static heft_tree_way test_set(const heft_forest *forest, const heft_tree_node *node, double value)
{
    for (int32_t i = 0; i < node->span.count; i++)
        if (forest->members[node->span.first + i] == value)
            return HEFT_TREE_YES;
    return isnan(value) ? HEFT_TREE_MISSING : HEFT_TREE_NO;
}

static inline int32_t step(const heft_forest *forest, int32_t at, const double *features)
{
    const heft_tree_node *node = &forest->nodes[at];
    if (node->feature < 0)
        return node->next[test_set(forest, node, features[~node->feature])];
    /* Arithmetic, as a branch here would be mispredicted half the time. */
    double value = features[node->feature];
    return node->next[!(value <= node->threshold) + (isnan(value) != 0)];
}

static void add_leaf(const heft_forest *forest, heft_tree_span leaf, double *scores)
{
    const heft_tree_weight *weight = forest->weights + leaf.first;
    for (const heft_tree_weight *end = weight + leaf.count; weight < end; weight++) {
        double *score = &scores[weight->target];
        if (forest->aggregate == HEFT_TREE_MIN)
            *score = fmin(*score, weight->value);
        else if (forest->aggregate == HEFT_TREE_MAX)
            *score = fmax(*score, weight->value);
        else
            *score += weight->value;
    }
}

static void finish_walks(const heft_forest *forest, walks *group)
{
    for (int32_t moved = 1; moved;) {
        moved = 0;
        for (int lane = 0; lane < group->count; lane++) {
            int32_t next = step(forest, group->at[lane], group->features[lane]);
            moved |= next ^ group->at[lane];
            group->at[lane] = next;
        }
    }
    for (int lane = 0; lane < group->count; lane++)
        add_leaf(forest, forest->nodes[group->at[lane]].span, group->scores[lane]);
    group->count = 0;
}

static bool takes_extreme(const heft_forest *forest)
{
    return forest->aggregate == HEFT_TREE_MIN || forest->aggregate == HEFT_TREE_MAX;
}

static void score_block(const heft_forest *forest, const double *features, int64_t rows,
                        double *scores)
{
    const heft_predictor *predictor = &forest->predictor;
    for (int64_t i = 0; i < rows * predictor->columns; i++)
        scores[i] = takes_extreme(forest) ? NAN : 0;
    walks group = {0};
    for (int64_t tree = 0; tree < forest->tree_count; tree++) {
        for (int64_t row = 0; row < rows; row++) {
            group.at[group.count] = forest->roots[tree];
            group.features[group.count] = features + row * predictor->features;
            group.scores[group.count] = scores + row * predictor->columns;
            if (++group.count == LANES)
                finish_walks(forest, &group);
        }
    }
    finish_walks(forest, &group);
}

static void emit_row(const heft_call *call, int64_t row, double *scores)
{
    const heft_forest *forest = call->params;
    for (int64_t i = 0; i < forest->predictor.columns; i++) {
        if (takes_extreme(forest) && isnan(scores[i]))
            scores[i] = 0;
        if (forest->aggregate == HEFT_TREE_AVERAGE && forest->tree_count > 0)
            scores[i] /= (double)forest->tree_count;
        if (i < forest->base_values.dims[0])
            scores[i] += heft_get(&forest->base_values, i);
    }
    if (forest->binary == HEFT_TREE_MARGIN) {
        heft_spread_margin(scores);
    } else if (forest->binary == HEFT_TREE_PROBABILITY) {
        scores[1] = (float)scores[0];
        scores[0] = 1 - scores[1];
    }
    heft_emit_scores(call, row, scores, heft_best_score(scores, forest->predictor.columns));
}

static heft_status reference(const heft_call *call)
{
    const heft_forest *forest = call->params;
    const heft_array *x = call->inputs[0];
    int64_t rows = heft_predictor_rows(call);
    int64_t width = forest->predictor.features;
    int64_t columns = forest->predictor.columns;
    int64_t block = heft_min(rows, BLOCK_ROWS);
    /* A leaf reads feature 0, even in a forest that has only leaves. */
    double *features = heft_scratch(call, block * width + 1, sizeof *features);
    double *scores = heft_scratch(call, block * columns, sizeof *scores);
    if (!features || !scores)
        return HEFT_OUT_OF_MEMORY;

    for (int64_t first = 0; first < rows; first += block) {
        int64_t count = heft_min(block, rows - first);
        for (int64_t i = 0; i < count; i++)
            heft_row_load(features + i * width, x, (first + i) * x->dims[x->rank - 1], width);
        score_block(forest, features, count, scores);
        for (int64_t i = 0; i < count; i++)
            emit_row(call, first + i, scores + i * columns);
    }
    return HEFT_OK;
}

static double operations(const heft_call *call)
{
    const heft_forest *forest = call->params;
    double trees = (double)heft_max(forest->tree_count, 1);
    return (double)heft_predictor_rows(call) * trees * log2(1 + (double)forest->node_count / trees);
}

#define FOREST(parser)                                                                             \
    .params_size = sizeof(heft_forest), .parse = (parser), .infer = heft_predictor_infer,          \
    .reference = reference, .operations = operations, .flags = HEFT_OP_UNKNOWN_COST

/* clang-format off */
const heft_op heft_ml_forest_ops[] = {
    {"ai.onnx.ml.TreeEnsemble", {1, 1}, {1, 1}, .accepts = HEFT_FLOATS,
     FOREST(heft_parse_tree_ensemble),
     .attributes = {.integer = "aggregate_function n_targets post_transform",
                    .integers = "leaf_targetids nodes_falseleafs nodes_falsenodeids "
                                "nodes_featureids nodes_missing_value_tracks_true "
                                "nodes_trueleafs nodes_truenodeids tree_roots",
                    .tensor = "leaf_weights membership_values nodes_hitrates nodes_modes "
                              "nodes_splits"}},
    {"ai.onnx.ml.TreeEnsembleRegressor", {1, 1}, {1, 1}, .types = heft_predictor_types,
     FOREST(heft_parse_tree_regressor),
     .attributes = {.integer = "n_targets",
                    .string = "aggregate_function post_transform",
                    .integers = "nodes_falsenodeids nodes_featureids "
                                "nodes_missing_value_tracks_true nodes_nodeids nodes_treeids "
                                "nodes_truenodeids target_ids target_nodeids target_treeids",
                    .reals = "base_values nodes_hitrates nodes_values target_weights",
                    .strings = "nodes_modes",
                    .tensor = "base_values_as_tensor nodes_hitrates_as_tensor "
                              "nodes_values_as_tensor target_weights_as_tensor"}},
    {"ai.onnx.ml.TreeEnsembleClassifier", {1, 1}, {0, 2}, .types = heft_predictor_types,
     FOREST(heft_parse_tree_classifier),
     .attributes = {.string = "post_transform",
                    .integers = "class_ids class_nodeids class_treeids classlabels_int64s "
                                "nodes_falsenodeids nodes_featureids "
                                "nodes_missing_value_tracks_true nodes_nodeids nodes_treeids "
                                "nodes_truenodeids",
                    .reals = "base_values class_weights nodes_hitrates nodes_values",
                    .strings = "classlabels_strings nodes_modes",
                    .tensor = "base_values_as_tensor class_weights_as_tensor "
                              "nodes_hitrates_as_tensor nodes_values_as_tensor"}},
    {NULL},
};
/* clang-format on */
