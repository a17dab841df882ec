/* Reads and checks the trees in a node's attributes. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "ops/ml/forest_layout.h"
#include "ops/support/lookup.h"

/* Up to MODE_MEMBER, numbered as in TreeEnsemble's attribute. */
typedef enum branch_mode {
    MODE_LEQ,
    MODE_LT,
    MODE_GTE,
    MODE_GT,
    MODE_EQ,
    MODE_NEQ,
    MODE_MEMBER,
    MODE_LEAF,
} branch_mode;

typedef struct reader {
    const heft_node *node;
    heft_forest *forest;
    heft_error *error;
    heft_arena scratch;
    heft_parsed_trees trees; /* in the scratch */
    heft_array features;
    heft_array thresholds;
    heft_array missing_is_true;
    heft_array listed_members; /* sets, each ended by a NaN */
    int64_t listed_used;
    heft_table by_id; /* of the older operators: nodes by their tree and number */
} reader;

enum {
    ANY_LENGTH = -1
};

/* Reads numbers from the attribute PREFIXNAME, or from its twin of higher precision. */
static heft_status read_numbers(reader *self, const char *prefix, const char *name, int64_t length,
                                heft_array *list)
{
    char plain[64];
    char precise[80];
    snprintf(plain, sizeof plain, "%s%s", prefix, name);
    snprintf(precise, sizeof precise, "%s_as_tensor", plain);
    HEFT_TRY(heft_attr_list(self->node, (const char *[]){precise, plain, NULL}, list, self->error));
    if (list->type == HEFT_STRING)
        return heft_fail(self->error, HEFT_BAD_MODEL, "%s has strings; expected numbers", plain);
    if (list->dims[0] > INT32_MAX / 4)
        return heft_fail(self->error, HEFT_UNSUPPORTED, "%s is too long", plain);
    return length == ANY_LENGTH ? HEFT_OK
                                : heft_expect_length(plain, list->dims[0], length, self->error);
}

static heft_status check_range(const reader *self, const char *what, int64_t value, int64_t end)
{
    if (value >= 0 && value < end)
        return HEFT_OK;
    return heft_fail(self->error, HEFT_BAD_MODEL, "%s is %" PRId64 "; expected 0 to %" PRId64, what,
                     value, end - 1);
}

/* Reads what all the operators say of their branches, and makes room for `extra_nodes` more. */
static heft_status start(reader *self, const char *thresholds, int64_t extra_nodes,
                         int64_t weight_count)
{
    heft_forest *forest = self->forest;
    HEFT_TRY(read_numbers(self, "nodes_", "featureids", ANY_LENGTH, &self->features));
    int64_t count = self->features.dims[0];
    HEFT_TRY(read_numbers(self, "nodes_", thresholds, count, &self->thresholds));
    HEFT_TRY(read_numbers(self, "nodes_", "missing_value_tracks_true", ANY_LENGTH,
                          &self->missing_is_true));
    HEFT_TRY(read_numbers(self, "", "membership_values", ANY_LENGTH, &self->listed_members));
    if (forest->predictor.columns < 1 || forest->predictor.columns > INT32_MAX)
        return heft_fail(self->error, HEFT_BAD_MODEL, "n_targets is %" PRId64 "; expected 1 to %d",
                         forest->predictor.columns, INT32_MAX);

    heft_arena *arena = self->node->graph->arena;
    forest->predictor.spare_features = true;
    self->trees.node_count = count + extra_nodes;
    self->trees.nodes =
        heft_arena_alloc(&self->scratch, (size_t)self->trees.node_count, sizeof *self->trees.nodes);
    forest->weights = heft_arena_alloc(arena, (size_t)weight_count, sizeof *forest->weights);
    return arena->failed || self->scratch.failed ? heft_out_of_memory(self->error) : HEFT_OK;
}

static heft_status add_root(reader *self, int64_t index)
{
    self->trees.roots = heft_arena_grow(&self->scratch, self->trees.roots,
                                        (size_t)self->trees.tree_count, sizeof *self->trees.roots);
    if (!self->trees.roots)
        return heft_out_of_memory(self->error);
    self->trees.roots[self->trees.tree_count++] = (int32_t)index;
    return HEFT_OK;
}

static heft_status add_member(reader *self, heft_parsed_node *node, double value)
{
    self->trees.members = heft_arena_grow(&self->scratch, self->trees.members,
                                          (size_t)self->trees.member_count, sizeof value);
    if (!self->trees.members)
        return heft_out_of_memory(self->error);
    self->trees.members[self->trees.member_count++] = value;
    node->span.count++;
    return HEFT_OK;
}

static heft_status add_listed_members(reader *self, heft_parsed_node *node)
{
    const heft_array *listed = &self->listed_members;
    if (self->listed_used == listed->dims[0])
        return heft_fail(self->error, HEFT_BAD_MODEL, "membership_values has too few sets");
    while (self->listed_used < listed->dims[0]) {
        double value = heft_get(listed, self->listed_used++);
        if (isnan(value))
            break;
        HEFT_TRY(add_member(self, node, value));
    }
    return HEFT_OK;
}

/* Every comparison becomes "at most" or "in the set", with its ways swapped where it is the
 * opposite of one. */
static heft_status set_branch(reader *self, int64_t index, int64_t mode, int64_t if_true,
                              int64_t if_false)
{
    heft_predictor *predictor = &self->forest->predictor;
    heft_parsed_node *node = &self->trees.nodes[index];
    int64_t feature = heft_get_int(&self->features, index);
    HEFT_TRY(check_range(self, "a node's feature", feature, INT32_MAX));
    HEFT_TRY(check_range(self, "a node's mode", mode, MODE_LEAF));
    predictor->features = heft_max(predictor->features, feature + 1);

    bool opposite = mode == MODE_GTE || mode == MODE_GT || mode == MODE_NEQ;
    bool missing_is_true = mode == MODE_NEQ || (index < self->missing_is_true.dims[0] &&
                                                heft_get_int(&self->missing_is_true, index));
    node->next[HEFT_TREE_YES] = (int32_t)(opposite ? if_false : if_true);
    node->next[HEFT_TREE_NO] = (int32_t)(opposite ? if_true : if_false);
    node->next[HEFT_TREE_MISSING] = (int32_t)(missing_is_true ? if_true : if_false);

    double threshold = heft_get(&self->thresholds, index);
    if (mode >= MODE_EQ) {
        node->feature = ~(int32_t)feature;
        node->span.first = self->trees.member_count;
        return mode == MODE_MEMBER ? add_listed_members(self, node)
                                   : add_member(self, node, threshold);
    }
    if (opposite && isnan(threshold))
        node->next[HEFT_TREE_NO] = (int32_t)if_false;
    if (mode == MODE_LT || mode == MODE_GTE)
        threshold = threshold == -INFINITY ? NAN : nextafter(threshold, -INFINITY);
    node->feature = (int32_t)feature;
    node->threshold = threshold;
    return HEFT_OK;
}

static heft_parsed_node *set_leaf(reader *self, int64_t index)
{
    for (int way = 0; way < HEFT_TREE_WAYS; way++)
        self->trees.nodes[index].next[way] = (int32_t)index;
    return &self->trees.nodes[index];
}

static heft_status set_weight(reader *self, int64_t index, int64_t target, double value)
{
    self->forest->weights[index] = (heft_tree_weight){value, target};
    return check_range(self, "a leaf's target", target, self->forest->predictor.columns);
}

/* Takes away nodes that nothing leads to, until none is left or only cycles are. */
static heft_status check_no_cycles(reader *self)
{
    size_t count = (size_t)self->trees.node_count;
    int32_t *parents = heft_arena_alloc(&self->scratch, count, sizeof *parents);
    int32_t *ready = heft_arena_alloc(&self->scratch, count, sizeof *ready);
    if (!parents || !ready)
        return heft_out_of_memory(self->error);
    for (int32_t i = 0; i < self->trees.node_count; i++)
        for (int way = 0; !heft_is_parsed_leaf(&self->trees, i) && way < HEFT_TREE_WAYS; way++)
            parents[self->trees.nodes[i].next[way]]++;

    int64_t found = 0;
    for (int32_t i = 0; i < self->trees.node_count; i++)
        if (parents[i] == 0)
            ready[found++] = i;
    for (int64_t done = 0; done < found; done++) {
        const int32_t *next = self->trees.nodes[ready[done]].next;
        for (int way = 0; !heft_is_parsed_leaf(&self->trees, ready[done]) && way < HEFT_TREE_WAYS;
             way++)
            if (--parents[next[way]] == 0)
                ready[found++] = next[way];
    }
    if (found < self->trees.node_count)
        return heft_fail(self->error, HEFT_BAD_MODEL, "a tree has a cycle");
    return HEFT_OK;
}

static heft_status link_branch(reader *self, int64_t index, int64_t mode, const int64_t *children)
{
    if (children[0] == index || children[1] == index)
        return heft_fail(self->error, HEFT_BAD_MODEL, "a tree has a cycle");
    return set_branch(self, index, mode, children[0], children[1]);
}

/* ---- TreeEnsemble lists leaves apart from branches, and names both by position ---- */

static heft_status read_positional_branches(reader *self)
{
    int64_t count = self->features.dims[0];
    int64_t leaf_count = self->trees.node_count - count;
    heft_array modes;
    heft_array ids[2];
    heft_array to_leaf[2];
    HEFT_TRY(read_numbers(self, "nodes_", "modes", count, &modes));
    for (int side = 0; side < 2; side++) {
        const char *prefix = side == 0 ? "nodes_true" : "nodes_false";
        HEFT_TRY(read_numbers(self, prefix, "nodeids", count, &ids[side]));
        HEFT_TRY(read_numbers(self, prefix, "leafs", count, &to_leaf[side]));
    }
    for (int64_t i = 0; i < count; i++) {
        int64_t children[2];
        for (int side = 0; side < 2; side++) {
            int64_t id = heft_get_int(&ids[side], i);
            bool leaf = heft_get_int(&to_leaf[side], i) != 0;
            HEFT_TRY(check_range(self, "a node's child", id, leaf ? leaf_count : count));
            children[side] = leaf ? count + id : id;
        }
        HEFT_TRY(link_branch(self, i, heft_get_int(&modes, i), children));
    }
    return HEFT_OK;
}

static heft_status read_positional(reader *self)
{
    heft_forest *forest = self->forest;
    int64_t transform = heft_attr_int(self->node, "post_transform", HEFT_SCORES_KEPT);
    int64_t aggregate = heft_attr_int(self->node, "aggregate_function", HEFT_TREE_SUM);
    HEFT_TRY(check_range(self, "post_transform", transform, HEFT_SCORES_PROBIT + 1));
    HEFT_TRY(check_range(self, "aggregate_function", aggregate, HEFT_TREE_MAX + 1));
    forest->predictor.transform = (int)transform;
    forest->aggregate = (int)aggregate;
    forest->predictor.columns = heft_attr_int(self->node, "n_targets", 1);

    heft_array targets;
    heft_array weights;
    heft_array roots;
    HEFT_TRY(read_numbers(self, "leaf_", "targetids", ANY_LENGTH, &targets));
    HEFT_TRY(read_numbers(self, "leaf_", "weights", targets.dims[0], &weights));
    HEFT_TRY(read_numbers(self, "tree_", "roots", ANY_LENGTH, &roots));
    HEFT_TRY(start(self, "splits", targets.dims[0], targets.dims[0]));
    int64_t branch_count = self->features.dims[0];
    for (int32_t i = 0; i < targets.dims[0]; i++) {
        set_leaf(self, branch_count + i)->span = (heft_tree_span){i, 1};
        HEFT_TRY(set_weight(self, i, heft_get_int(&targets, i), heft_get(&weights, i)));
    }
    for (int64_t i = 0; i < roots.dims[0]; i++) {
        HEFT_TRY(check_range(self, "a tree's root", heft_get_int(&roots, i), branch_count));
        HEFT_TRY(add_root(self, heft_get_int(&roots, i)));
    }
    return read_positional_branches(self);
}

/* ---- The older operators name a node by its tree and a number; a tree's first is its root ---- */

static heft_status index_nodes(reader *self, const heft_array *trees)
{
    heft_array ids;
    HEFT_TRY(read_numbers(self, "nodes_", "nodeids", self->trees.node_count, &ids));
    int64_t *keys =
        heft_arena_alloc(&self->scratch, 2 * (size_t)self->trees.node_count, sizeof *keys);
    heft_table seen_trees = {&self->scratch};
    self->by_id.arena = &self->scratch;
    for (int64_t i = 0; i < self->trees.node_count && !self->scratch.failed; i++) {
        int64_t *key = keys + 2 * i;
        key[0] = heft_get_int(trees, i);
        key[1] = heft_get_int(&ids, i);
        heft_table_put(&self->by_id, key, 2 * sizeof *key, &self->trees.nodes[i]);
        heft_table_put(&seen_trees, key, sizeof *key, key);
        if ((int64_t)seen_trees.count > self->trees.tree_count)
            HEFT_TRY(add_root(self, i));
    }
    if (self->scratch.failed)
        return heft_out_of_memory(self->error);
    if ((int64_t)self->by_id.count < self->trees.node_count)
        return heft_fail(self->error, HEFT_BAD_MODEL, "two nodes of a tree have the same number");
    return HEFT_OK;
}

/* Finds the node that element `at` of two lists names. */
static heft_status find_node(const reader *self, const heft_array *trees, const heft_array *ids,
                             int64_t at, int64_t *index)
{
    int64_t key[] = {heft_get_int(trees, at), heft_get_int(ids, at)};
    const heft_parsed_node *node = heft_table_get(&self->by_id, key, sizeof key);
    if (!node)
        return heft_fail(self->error, HEFT_BAD_MODEL, "tree %" PRId64 " has no node %" PRId64,
                         key[0], key[1]);
    *index = node - self->trees.nodes;
    return HEFT_OK;
}

static heft_status find_mode(const reader *self, const char *name, int *mode)
{
    static const char *const names[] = {"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE",    "BRANCH_GT",
                                        "BRANCH_EQ",  "BRANCH_NEQ", "BRANCH_MEMBER", "LEAF"};
    for (*mode = 0; *mode < HEFT_COUNT(names); ++*mode)
        if (strcmp(name, names[*mode]) == 0)
            return HEFT_OK;
    return heft_fail(self->error, HEFT_BAD_MODEL, "nodes_modes has the unknown mode '%s'", name);
}

static heft_status read_named_nodes(reader *self)
{
    int64_t count = self->trees.node_count;
    heft_strings modes = heft_attr_strings(self->node, "nodes_modes");
    heft_array trees;
    heft_array ids[2];
    HEFT_TRY(heft_expect_length("nodes_modes", modes.count, count, self->error));
    HEFT_TRY(read_numbers(self, "nodes_", "treeids", count, &trees));
    HEFT_TRY(read_numbers(self, "nodes_", "truenodeids", count, &ids[0]));
    HEFT_TRY(read_numbers(self, "nodes_", "falsenodeids", count, &ids[1]));
    HEFT_TRY(index_nodes(self, &trees));
    for (int64_t i = 0; i < count; i++) {
        int mode;
        HEFT_TRY(find_mode(self, modes.items[i], &mode));
        if (mode == MODE_LEAF) {
            set_leaf(self, i);
            continue;
        }
        int64_t children[2];
        for (int side = 0; side < 2; side++)
            HEFT_TRY(find_node(self, &trees, &ids[side], i, &children[side]));
        HEFT_TRY(link_branch(self, i, mode, children));
    }
    return HEFT_OK;
}

/* Groups the weights by leaf, and gives their number. Some exporters also list weights for
 * branches, which mean nothing. */
static heft_status read_named_weights(reader *self, const char *prefix, const heft_array *values,
                                      int32_t *kept)
{
    int64_t count = values->dims[0];
    heft_array trees;
    heft_array ids;
    heft_array targets;
    HEFT_TRY(read_numbers(self, prefix, "treeids", count, &trees));
    HEFT_TRY(read_numbers(self, prefix, "nodeids", count, &ids));
    HEFT_TRY(read_numbers(self, prefix, "ids", count, &targets));
    int64_t *owners = heft_arena_alloc(&self->scratch, (size_t)count, sizeof *owners);
    if (!owners)
        return heft_out_of_memory(self->error);
    for (int64_t i = 0; i < count; i++) {
        HEFT_TRY(find_node(self, &trees, &ids, i, &owners[i]));
        if (heft_is_parsed_leaf(&self->trees, owners[i]))
            self->trees.nodes[owners[i]].span.count++;
    }
    *kept = 0;
    for (int64_t i = 0; i < self->trees.node_count; i++) {
        if (heft_is_parsed_leaf(&self->trees, i)) {
            *kept += self->trees.nodes[i].span.count;
            self->trees.nodes[i].span.first = *kept;
        }
    }
    for (int64_t i = count - 1; i >= 0; i--)
        if (heft_is_parsed_leaf(&self->trees, owners[i]))
            HEFT_TRY(set_weight(self, --self->trees.nodes[owners[i]].span.first,
                                heft_get_int(&targets, i), heft_get(values, i)));
    return HEFT_OK;
}

static heft_status read_named(reader *self, const char *prefix, int32_t *weight_count)
{
    heft_forest *forest = self->forest;
    heft_array values;
    HEFT_TRY(read_numbers(self, prefix, "weights", ANY_LENGTH, &values));
    HEFT_TRY(read_numbers(self, "", "base_values", ANY_LENGTH, &forest->base_values));
    HEFT_TRY(start(self, "values", 0, values.dims[0]));
    if (forest->base_values.dims[0] > forest->predictor.columns)
        return heft_expect_length("base_values", forest->base_values.dims[0],
                                  forest->predictor.columns, self->error);
    HEFT_TRY(read_named_nodes(self));
    return read_named_weights(self, prefix, &values, weight_count);
}

static heft_status read_regressor(reader *self)
{
    static const char *const names[] = {"SUM", "AVERAGE", "MIN", "MAX", NULL};
    static const int aggregates[] = {HEFT_TREE_SUM, HEFT_TREE_AVERAGE, HEFT_TREE_MIN,
                                     HEFT_TREE_MAX};
    heft_forest *forest = self->forest;
    int choice;
    HEFT_TRY(heft_attr_choice(self->node, "aggregate_function", names, &choice, self->error));
    HEFT_TRY(heft_parse_regressor(self->node, &forest->predictor, self->error));
    forest->aggregate = aggregates[choice];
    forest->predictor.columns = heft_attr_int(self->node, "n_targets", 1);
    int32_t weight_count = 0;
    return read_named(self, "target_", &weight_count);
}

/* Exporters give a classifier of two classes one score, under either class. It is the second
 * class's probability if it cannot be negative and no transform makes it one; otherwise a margin.
 * It is kept as target 0. */
static void find_binary_score(heft_forest *forest, int32_t weight_count)
{
    bool probability = forest->predictor.transform == HEFT_SCORES_KEPT ||
                       forest->predictor.transform == HEFT_SCORES_PROBIT;
    int64_t target = forest->weights[0].target;
    for (int32_t i = 0; i < weight_count; i++) {
        if (forest->weights[i].target != target)
            return;
        probability = probability && forest->weights[i].value >= 0;
    }
    forest->binary = probability ? HEFT_TREE_PROBABILITY : HEFT_TREE_MARGIN;
    for (int32_t i = 0; i < weight_count; i++)
        forest->weights[i].target = 0;
    if (forest->base_values.dims[0] == 2) {
        forest->base_values.data = heft_array_at(&forest->base_values, target);
        forest->base_values.dims[0] = 1;
    }
}

static heft_status read_classifier(reader *self)
{
    heft_forest *forest = self->forest;
    HEFT_TRY(heft_parse_classifier(self->node, &forest->predictor, self->error));
    forest->aggregate = HEFT_TREE_SUM;
    int32_t weight_count = 0;
    HEFT_TRY(read_named(self, "class_", &weight_count));
    if (forest->predictor.columns == 2 && weight_count > 0)
        find_binary_score(forest, weight_count);
    return HEFT_OK;
}

static heft_status parse(const heft_node *node, heft_forest *forest, heft_status (*read)(reader *),
                         heft_error *error)
{
    reader self = {node, forest, error};
    heft_status status = read(&self);
    if (status == HEFT_OK)
        status = check_no_cycles(&self);
    if (status == HEFT_OK)
        status = heft_lay_out_forest(&self.trees, node->graph->arena, &self.scratch, forest, error);
    heft_arena_release(&self.scratch);
    return status;
}

heft_status heft_parse_tree_ensemble(const heft_node *node, void *params, heft_error *error)
{
    return parse(node, params, read_positional, error);
}

heft_status heft_parse_tree_regressor(const heft_node *node, void *params, heft_error *error)
{
    return parse(node, params, read_regressor, error);
}

heft_status heft_parse_tree_classifier(const heft_node *node, void *params, heft_error *error)
{
    return parse(node, params, read_classifier, error);
}
