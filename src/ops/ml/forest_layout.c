/* Lays trees out breadth first, with each branch's two children side by side. Every branch becomes
 * a comparison of keys, and a set becomes a binary search. A node with several parents is copied
 * for each, and the copies share their children. */
#include "ops/ml/forest_layout.h"

#include <assert.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "base/table.h"

enum {
    WRITTEN = -1,
    MOST_NODES = UINT32_MAX / HEFT_TREE_LANES
};

typedef struct builder {
    const heft_parsed_trees *trees;
    heft_forest *forest;
    int32_t *sources;            /* for each place: the parsed node that it awaits, or WRITTEN */
    const heft_tree_node **done; /* for each parsed branch: its first copy, or NULL */
    heft_table columns;
} builder;

static uint32_t column_place(builder *self, int64_t feature, bool missing_is_least)
{
    heft_forest *forest = self->forest;
    heft_tree_column *added = &forest->columns[forest->column_count];
    *added = (heft_tree_column){feature, missing_is_least ? 0 : UINT64_MAX};
    const heft_tree_column *found = heft_table_get(&self->columns, added, sizeof *added);
    if (!found) {
        heft_table_put(&self->columns, added, sizeof *added, added); /* the arena notes a failure */
        forest->column_count++;
        found = added;
    }
    return (uint32_t)(found - forest->columns) * HEFT_TREE_LANES;
}

/* Writes a branch at `at`, and returns the place of its first child. */
static uint32_t write_branch(builder *self, uint32_t at, uint32_t key_place, uint64_t threshold)
{
    heft_forest *forest = self->forest;
    const uint32_t children = (uint32_t)forest->node_count;
    forest->node_count += 2;
    forest->nodes[at] = (heft_tree_node){{threshold}, key_place, children};
    self->sources[at] = WRITTEN;
    return children;
}

/* Sends a missing feature its way, and returns the place that every other goes to. */
static uint32_t write_missing_test(builder *self, uint32_t at, uint32_t key_place,
                                   const heft_parsed_node *node)
{
    uint32_t children = write_branch(self, at, key_place, heft_real_key(INFINITY));
    self->sources[children + 1] = node->next[HEFT_TREE_MISSING];
    return children;
}

static void write_comparison(builder *self, uint32_t at, const heft_parsed_node *node)
{
    if (isnan(node->threshold)) {
        at = write_missing_test(self, at, column_place(self, node->feature, false), node);
        self->sources[at] = node->next[HEFT_TREE_NO];
        return;
    }
    bool missing_is_yes = node->next[HEFT_TREE_MISSING] == node->next[HEFT_TREE_YES];
    uint32_t key_place = column_place(self, node->feature, missing_is_yes);
    uint32_t children = write_branch(self, at, key_place, heft_real_key(node->threshold));
    self->sources[children] = node->next[HEFT_TREE_YES];
    self->sources[children + 1] = node->next[HEFT_TREE_NO];
}

/* Among one or more sorted members. */
static void write_search(builder *self, uint32_t at, uint32_t key_place,
                         const heft_parsed_node *node, const double *members, int32_t count)
{
    const int32_t lower = (count + 1) / 2;
    const uint64_t key = heft_real_key(members[lower - 1]);
    const uint32_t children = write_branch(self, at, key_place, key);
    if (count > 1) {
        write_search(self, children, key_place, node, members, lower);
        write_search(self, children + 1, key_place, node, members + lower, count - lower);
        return;
    }
    const uint32_t below = write_branch(self, children, key_place, key - 1);
    self->sources[below] = node->next[HEFT_TREE_NO];
    self->sources[below + 1] = node->next[HEFT_TREE_YES];
    self->sources[children + 1] = node->next[HEFT_TREE_NO];
}

static int compare_members(const void *left, const void *right)
{
    const double a = *(const double *)left;
    const double b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Only a set of one member can have NaN, which equals nothing. */
static void write_set(builder *self, uint32_t at, const heft_parsed_node *node)
{
    const uint32_t key_place = column_place(self, ~node->feature, false);
    const int32_t count = node->span.count;
    double *members = count > 0 ? self->trees->members + node->span.first : NULL;
    const bool is_empty = !members || isnan(members[0]);
    if (is_empty || node->next[HEFT_TREE_MISSING] != node->next[HEFT_TREE_NO])
        at = write_missing_test(self, at, key_place, node);
    if (is_empty) {
        self->sources[at] = node->next[HEFT_TREE_NO];
        return;
    }
    qsort(members, (size_t)count, sizeof *members, compare_members);
    write_search(self, at, key_place, node, members, count);
}

static void write_node(builder *self, uint32_t at)
{
    const int32_t source = self->sources[at];
    const heft_parsed_node *node = &self->trees->nodes[source];
    heft_tree_node *to = &self->forest->nodes[at];
    if (heft_is_parsed_leaf(self->trees, source)) {
        *to = (heft_tree_node){.weights = node->span, .children = at};
        return;
    }
    if (self->done[source]) {
        *to = *self->done[source];
        return;
    }
    self->done[source] = to;
    if (node->feature < 0)
        write_set(self, at, node);
    else
        write_comparison(self, at, node);
}

/* The inverse of heft_real_key. The key just below zero's stands for the next number down. */
static double real_of_key(uint64_t key)
{
    const uint64_t sign = UINT64_C(1) << 63;
    const uint64_t bits = key & sign ? key ^ sign : ~key;
    double value;
    memcpy(&value, &bits, sizeof value);
    return bits == sign ? -DBL_TRUE_MIN : value;
}

static void add_direct_nodes(heft_forest *forest, heft_arena *arena)
{
    heft_direct_node *direct = heft_arena_alloc(arena, (size_t)forest->node_count, sizeof *direct);
    for (int64_t i = 0; direct && i < forest->node_count; i++) {
        const heft_tree_node *node = &forest->nodes[i];
        direct[i] = (heft_direct_node){
            node->place ? real_of_key(node->threshold) : INFINITY,
            (uint32_t)forest->columns[node->place / HEFT_TREE_LANES].feature, node->children};
    }
    forest->direct_nodes = direct;
}

/* At most. */
static int64_t count_branches(const heft_parsed_trees *trees)
{
    int64_t branches = 3 * (int64_t)trees->member_count;
    for (int64_t i = 0; i < trees->node_count; i++)
        branches += !heft_is_parsed_leaf(trees, i);
    return branches;
}

heft_status heft_lay_out_forest(const heft_parsed_trees *trees, heft_arena *arena,
                                heft_arena *scratch, heft_forest *forest, heft_error *error)
{
    const int64_t branches = count_branches(trees);
    const int64_t most_nodes = trees->tree_count + 2 * branches;
    if (most_nodes > MOST_NODES)
        return heft_fail(error, HEFT_UNSUPPORTED, "the trees have too many nodes");
    const int64_t most_columns = heft_min(branches, 2 * forest->predictor.features) + 2;

    builder self = {trees, forest, .columns = {scratch}};
    self.sources = heft_arena_alloc(scratch, (size_t)most_nodes, sizeof *self.sources);
    self.done = heft_arena_alloc(scratch, (size_t)trees->node_count, sizeof(heft_tree_node *));
    forest->nodes = heft_arena_alloc(arena, (size_t)most_nodes, sizeof *forest->nodes);
    forest->roots = heft_arena_alloc(arena, (size_t)trees->tree_count, sizeof *forest->roots);
    forest->columns = heft_arena_alloc(arena, (size_t)most_columns, sizeof *forest->columns);
    if (arena->failed || scratch->failed)
        return heft_out_of_memory(error);

    forest->column_count = 1;
    forest->tree_count = trees->tree_count;
    for (int64_t tree = 0; tree < trees->tree_count; tree++) {
        const uint32_t root = (uint32_t)forest->node_count++;
        forest->roots[tree] = root;
        self.sources[root] = trees->roots[tree];
        for (uint32_t at = root; at < forest->node_count && !scratch->failed; at++)
            if (self.sources[at] != WRITTEN)
                write_node(&self, at);
    }
    assert(forest->node_count <= most_nodes);
    if (!scratch->failed && heft_walk_steps(forest) < forest->column_count &&
        forest->predictor.features <= UINT32_MAX)
        add_direct_nodes(forest, arena);
    return scratch->failed || arena->failed ? heft_out_of_memory(error) : HEFT_OK;
}
