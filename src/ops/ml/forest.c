/* Runs tree ensembles. */
#include "ops/ml/forest.h"

#include <math.h>

#include "ops/families.h"

enum {
    LANES = HEFT_TREE_LANES,
    STEP_COST = 2, /* for heft_parallel_ranges */
    SMALL_TREE_NODES = 256,
    FIRST_LEVEL_KEYS = 2048, /* half of a small first-level cache */
    SECOND_LEVEL_KEYS = 32768,
    MOST_BLOCK_GROUPS = 64
};

/* A *group* is LANES rows, whose keys lie together for each column. A *block* of groups passes
 * through a tree while that is in the cache. */
typedef struct job {
    const heft_call *call;
    int64_t block_groups;
    int64_t worker_keys;
    int64_t worker_scores;
    uint64_t *keys;
    double *scores;
} job;

static bool takes_extreme(const heft_forest *forest)
{
    return forest->aggregate == HEFT_TREE_MIN || forest->aggregate == HEFT_TREE_MAX;
}

static inline uint64_t key_of(double value, const heft_tree_column *column)
{
    return isnan(value) ? column->missing_key : heft_real_key(value);
}

static void read_keys(const heft_call *call, int64_t row, uint64_t *keys)
{
    const heft_forest *forest = call->params;
    const heft_array *x = call->inputs[0];
    const int64_t start = row * x->dims[x->rank - 1];
    const heft_tree_column *columns = forest->columns;
    const int64_t count = forest->column_count;
    keys[0] = 0;
    for (int64_t i = 1; i < count; i++)
        keys[i * LANES] = key_of(heft_get(x, start + columns[i].feature), &columns[i]);
}

/* Takes each lane from its node to a leaf. `lane_step` is 1 if each has a row of its own, and 0 if
 * they share one. Steps are arithmetic, as a branch would be mispredicted half the time. */
HEFT_SPECIALIZED void walk(const heft_tree_node *nodes, const uint64_t *keys, int lane_step,
                           const heft_tree_node *at[LANES])
{
    for (;;) {
        uint32_t any_branch = 0;
#pragma GCC unroll LANES
        for (int lane = 0; lane < LANES; lane++)
            any_branch |= at[lane]->place;
        if (!any_branch)
            return;
#pragma GCC unroll LANES
        for (int lane = 0; lane < LANES; lane++) {
            const heft_tree_node *node = at[lane];
            uint64_t key = (keys + lane * lane_step)[node->place];
            at[lane] = nodes + (node->children + (key > node->threshold));
        }
    }
}

static void take_extremes(const heft_forest *forest, heft_tree_span leaf, double *scores)
{
    const heft_tree_weight *weight = forest->weights + leaf.first;
    for (int32_t i = 0; i < leaf.count; i++, weight++) {
        double *score = &scores[weight->target];
        *score = forest->aggregate == HEFT_TREE_MIN ? fmin(*score, weight->value)
                                                    : fmax(*score, weight->value);
    }
}

static inline void add_leaf(const heft_forest *forest, heft_tree_span leaf, double *scores)
{
    const heft_tree_weight *weights = forest->weights + leaf.first;
    if (takes_extreme(forest))
        take_extremes(forest, leaf, scores);
    else if (leaf.count == 1)
        scores[weights->target] += weights->value;
    else
        for (int32_t i = 0; i < leaf.count; i++)
            scores[weights[i].target] += weights[i].value;
}

/* All ways of scoring add the trees in their order, so a row's scores do not depend on its place.
 */
static void score_groups(const heft_forest *forest, const uint64_t *keys, int64_t groups,
                         double *scores)
{
    const int64_t columns = forest->predictor.columns;
    for (int64_t tree = 0; groups > 0 && tree < forest->tree_count; tree++) {
        for (int64_t group = 0; group < groups; group++) {
            const heft_tree_node *at[LANES];
#pragma GCC unroll LANES
            for (int lane = 0; lane < LANES; lane++)
                at[lane] = forest->nodes + forest->roots[tree];
            walk(forest->nodes, keys + group * forest->column_count * LANES, 1, at);
#pragma GCC unroll LANES
            for (int lane = 0; lane < LANES; lane++)
                add_leaf(forest, at[lane]->weights, scores + (group * LANES + lane) * columns);
        }
    }
}

/* Here the lanes walk different trees. */
static void score_row(const heft_forest *forest, const uint64_t *keys, double *scores)
{
    for (int64_t first = 0; first < forest->tree_count; first += LANES) {
        const int64_t count = forest->tree_count - first;
        const heft_tree_node *at[LANES];
#pragma GCC unroll LANES
        for (int lane = 0; lane < LANES; lane++)
            at[lane] = forest->nodes + forest->roots[first + (lane < count ? lane : 0)];
        walk(forest->nodes, keys, 0, at);
#pragma GCC unroll LANES
        for (int lane = 0; lane < LANES; lane++)
            if (lane < count)
                add_leaf(forest, at[lane]->weights, scores);
    }
}

HEFT_SPECIALIZED uint32_t step_directly(const heft_forest *forest, heft_type type, const void *row,
                                        uint32_t at)
{
    const heft_direct_node *node = &forest->direct_nodes[at];
    const double value = heft_load_real(type, row, node->feature);
    if (__builtin_expect(isnan(value), 0)) {
        const heft_tree_node *keyed = &forest->nodes[at];
        return node->children +
               (forest->columns[keyed->place / LANES].missing_key > keyed->threshold);
    }
    return node->children + !(value <= node->threshold);
}

/* Takes some rows from a root to their leaves. All take a step in turn, so that their loads
 * overlap, and after every few steps those that have arrived are dropped from the list. */
HEFT_SPECIALIZED void walk_directly(const heft_forest *forest, heft_type type, const char *x,
                                    size_t row_bytes, int64_t rows, uint32_t *at)
{
    const int steps_between = 3;
    uint32_t walking[MOST_BLOCK_GROUPS * LANES];
    for (uint32_t row = 0; row < rows; row++)
        walking[row] = row;
    for (int64_t left = rows; left > 0;) {
        const int64_t count = left;
        for (int step = 0; step < steps_between; step++)
            for (int64_t i = 0; i < count; i++) {
                const uint32_t row = walking[i];
                at[row] = step_directly(forest, type, x + row * row_bytes, at[row]);
            }
        left = 0;
        for (int64_t i = 0; i < count; i++) {
            const uint32_t row = walking[i];
            walking[left] = row;
            left += forest->direct_nodes[at[row]].children != at[row];
        }
    }
}

static void score_without_keys(const heft_call *call, int64_t first_row, int64_t rows,
                               double *scores)
{
    const heft_forest forest = *(const heft_forest *)call->params;
    const heft_array *x = call->inputs[0];
    const size_t row_bytes = (size_t)x->dims[x->rank - 1] * heft_element_size(x);
    const char *data = (const char *)x->data + (size_t)first_row * row_bytes;
    uint32_t at[MOST_BLOCK_GROUPS * LANES];
    for (int64_t tree = 0; tree < forest.tree_count; tree++) {
        for (int64_t row = 0; row < rows; row++)
            at[row] = forest.roots[tree];
        if (x->type == HEFT_FLOAT32)
            walk_directly(&forest, HEFT_FLOAT32, data, row_bytes, rows, at);
        else if (x->type == HEFT_FLOAT64)
            walk_directly(&forest, HEFT_FLOAT64, data, row_bytes, rows, at);
        else
            walk_directly(&forest, x->type, data, row_bytes, rows, at);
        for (int64_t row = 0; row < rows; row++)
            add_leaf(&forest, forest.nodes[at[row]].weights,
                     scores + row * forest.predictor.columns);
    }
}

static void finish_scores(const heft_forest *forest, int64_t rows, double *scores)
{
    const int64_t columns = forest->predictor.columns;
    const int64_t count = rows * columns;
    for (int64_t i = 0; takes_extreme(forest) && i < count; i++)
        scores[i] = isnan(scores[i]) ? 0 : scores[i];
    if (forest->aggregate == HEFT_TREE_AVERAGE && forest->tree_count > 0)
        for (int64_t i = 0; i < count; i++)
            scores[i] /= (double)forest->tree_count;
    for (int64_t column = 0; column < heft_min(columns, forest->base_values.dims[0]); column++) {
        const double base = heft_get(&forest->base_values, column);
        for (int64_t i = column; i < count; i += columns)
            scores[i] += base;
    }
    for (int64_t i = 0; forest->binary != HEFT_TREE_SEPARATE && i < count; i += columns) {
        if (forest->binary == HEFT_TREE_MARGIN) {
            heft_spread_margin(scores + i);
        } else {
            scores[i + 1] = (float)scores[i];
            scores[i] = 1 - scores[i + 1];
        }
    }
}

static int64_t key_place(const heft_forest *forest, int64_t row)
{
    return row / LANES * forest->column_count * LANES + row % LANES;
}

static void score_block(const job *self, int64_t first_row, int64_t rows, int worker)
{
    const heft_forest *forest = self->call->params;
    const int64_t columns = forest->predictor.columns;
    uint64_t *keys = self->keys + worker * self->worker_keys;
    double *scores = self->scores + worker * self->worker_scores;
    for (int64_t i = 0; i < rows * columns; i++)
        scores[i] = takes_extreme(forest) ? NAN : 0;
    if (forest->direct_nodes) {
        score_without_keys(self->call, first_row, rows, scores);
    } else {
        for (int64_t row = 0; row < rows; row++)
            read_keys(self->call, first_row + row, keys + key_place(forest, row));
        score_groups(forest, keys, rows / LANES, scores);
        for (int64_t row = rows - rows % LANES; row < rows; row++)
            score_row(forest, keys + key_place(forest, row), scores + row * columns);
    }
    finish_scores(forest, rows, scores);
    heft_emit_rows(self->call, first_row, rows, scores);
}

static void score_range(const void *argument, int64_t first_group, int64_t end_group, int worker)
{
    const job *self = argument;
    const int64_t end = heft_min(end_group * LANES, heft_predictor_rows(self->call));
    const int64_t block_rows = self->block_groups * LANES;
    for (int64_t row = first_group * LANES; row < end; row += block_rows)
        score_block(self, row, heft_min(block_rows, end - row), worker);
}

/* A small tree is quick to fetch, so the keys should stay nearest. A large one needs many rows. */
static int64_t choose_block_groups(const heft_forest *forest)
{
    const int64_t least_groups = 4;
    bool are_small = forest->node_count <= SMALL_TREE_NODES * forest->tree_count;
    int64_t group_size = LANES * (forest->column_count + forest->predictor.columns);
    int64_t most = heft_clamp(SECOND_LEVEL_KEYS / group_size, 1, MOST_BLOCK_GROUPS);
    return are_small ? heft_min(heft_max(FIRST_LEVEL_KEYS / group_size, least_groups), most) : most;
}

static int64_t row_steps(const heft_forest *forest)
{
    return heft_walk_steps(forest) + heft_min(heft_walk_steps(forest), forest->column_count);
}

static heft_status reference(const heft_call *call)
{
    const heft_forest *forest = call->params;
    const int64_t groups = heft_ceil_div(heft_predictor_rows(call), LANES);
    const int64_t workers = groups > 1 ? call->share.threads : 1;
    job self = {call, heft_min(groups, choose_block_groups(forest))};
    self.worker_keys = self.block_groups * LANES * forest->column_count;
    self.worker_scores = self.block_groups * LANES * forest->predictor.columns;
    self.keys = heft_scratch_data(call, workers * self.worker_keys, sizeof *self.keys);
    self.scores = heft_scratch_data(call, workers * self.worker_scores, sizeof *self.scores);
    if (!self.keys || !self.scores)
        return HEFT_OUT_OF_MEMORY;
    heft_parallel_ranges(call->share, groups, LANES * STEP_COST * row_steps(forest), score_range,
                         &self);
    return HEFT_OK;
}

static double operations(const heft_call *call)
{
    return (double)heft_predictor_rows(call) * (double)row_steps(call->params);
}

#define FOREST(parser)                                                                             \
    .params_size = sizeof(heft_forest), .parse = (parser), .infer = heft_predictor_infer,          \
    .reference = reference, .operations = operations,                                              \
    .flags = HEFT_OP_UNKNOWN_COST | HEFT_OP_THREADED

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
