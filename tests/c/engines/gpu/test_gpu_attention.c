/* heft.FusedAttention: its kernel, and the pass that makes it. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "engines/gpu/axes/axes.h"
#include "engines/gpu/engine.h"
#include "graph/build.h"
#include "ops/elementwise/activation.h"
#include "ops/evaluate.h"
#include "ops/fused/attention.h"
#include "ops/resolve.h"
#include "passes/passes.h"
#include "passes/shapes.h"
#include "support/gpu.h"
#include "tune/sample.h"

/* ---- The kernel ---- */

static void heads_that_a_view_split_are_joined_by_a_view(void **state)
{
    (void)state;
    static const int swap[] = {0, 2, 1, 3};
    static const int keys_last[] = {0, 2, 3, 1};
    heft_array projected = heft_array_make(HEFT_FLOAT32, SHAPE(2, 9, 3, 8), NULL);
    heft_array heads = heft_permuted(&projected, swap);
    heft_array key = heft_permuted(&projected, keys_last);
    heft_array y = heads;
    heft_make_dense(&y);
    heft_site site = {.call = {.inputs = (const heft_array *[]){&heads, &key, &heads},
                               .outputs = (heft_array *[]){&y},
                               .input_count = 3,
                               .output_count = 1}};
    heft_lay_out_output(&y, heft_kernel_output_layout(&heft_gpu_attention, &site), &site.call);
    heft_array joined = heft_permuted(&y, swap);
    assert_true(heft_is_dense(&joined));
}

/* ---- The pass ---- */

enum {
    MOST_VALUES = 32
};

/* The pass only reads a device's limits. */
static const heft_device roomy = {"one", .limits = {.group_size = 256, .local_bytes = 48 << 10}};
static const heft_device other = {"other", .limits = {.group_size = 256, .local_bytes = 48 << 10}};
static const heft_device cramped = {"small", .limits = {.group_size = 64, .local_bytes = 48 << 10}};

typedef enum masking {
    NO_MASK,
    MASK_SECOND,
    MASK_FIRST,
    MASK_AS_BIAS,
    MASK_AS_RESIDUAL,
    MASK_THAT_WIDENS
} masking;

typedef struct spelling {
    heft_arena arena;
    uint64_t random;
    heft_graph *graph;
    heft_placement placement;
    heft_node *scoring;
    heft_node *softmax;
    heft_node *mixing;
} spelling;

/* The value's shape holds its data too. */
static heft_value *add_input(spelling *self, int rank, const int64_t *dims)
{
    heft_error error;
    heft_array *array = heft_arena_alloc(&self->arena, 1, sizeof *array);
    heft_value *value = heft_value_new(self->graph, "");
    assert_false(self->arena.failed);
    *array = heft_array_make(HEFT_FLOAT32, rank, dims, NULL);
    assert_ok(heft_array_allocate(array, &self->arena, &error), &error);
    heft_fill_sample(array, &self->random);
    value->type = HEFT_FLOAT32;
    value->shape = array;
    heft_graph_add_input(self->graph, value);
    return value;
}

static heft_node *add_node(spelling *self, const char *operator_name, heft_value *a, heft_value *b)
{
    heft_node *node = heft_node_new(self->graph, NULL, operator_name);
    assert_non_null(node);
    heft_node_set_inputs(node, b ? 2 : 1, (heft_value *[]){a, b});
    assert_non_null(heft_emit_output(node, 0));
    node->name = operator_name;
    heft_place_node(&self->placement, node, (heft_target){&roomy});
    return node;
}

static heft_value *add_mask(spelling *self, masking how)
{
    heft_value *scores = self->scoring->outputs[0];
    switch (how) {
    case MASK_SECOND:
        return add_node(self, "Add", scores, add_input(self, SHAPE(2, 1, 1, 7)))->outputs[0];
    case MASK_FIRST:
        return add_node(self, "Add", add_input(self, SHAPE(5, 7)), scores)->outputs[0];
    case MASK_THAT_WIDENS:
        return add_node(self, "Add", scores, add_input(self, SHAPE(4, 1, 1, 5, 7)))->outputs[0];
    case MASK_AS_BIAS:
        heft_node_set_input(self->scoring, 2, add_input(self, SHAPE(7)));
        return scores;
    case MASK_AS_RESIDUAL:
        heft_node_set_input(self->scoring, 3, add_input(self, SHAPE(2, 3, 5, 7)));
        return scores;
    default:
        return scores;
    }
}

static void spell(spelling *self, masking how, int64_t head)
{
    *self = (spelling){.random = 3};
    self->graph = heft_graph_new(&self->arena);
    heft_value *query = add_input(self, SHAPE(2, 3, 5, head));
    heft_value *key = add_input(self, SHAPE(2, 1, head, 7));
    heft_value *value = add_input(self, SHAPE(3, 7, 6));
    self->scoring = add_node(self, "heft.MatMul", query, key);
    heft_set_float(self->scoring, "alpha", 0.3F);
    self->softmax = add_node(self, "Softmax", add_mask(self, how), NULL);
    self->mixing = add_node(self, "MatMul", self->softmax->outputs[0], value);
    heft_graph_add_output(self->graph, self->mixing->outputs[0]);
}

static void settle(spelling *self)
{
    heft_error error;
    assert_ok(heft_resolve(self->graph, NULL, &error), &error);
    heft_graph_prune(self->graph);
    assert_ok(heft_propagate_shapes(self->graph, &error), &error);
}

static bool fuses(spelling *self)
{
    heft_error error;
    settle(self);
    assert_ok(heft_fuse_attention(&(heft_placed_graph){self->graph, &self->placement}, &error),
              &error);
    settle(self);
    return heft_node_is(self->graph->outputs[0]->producer, "heft.FusedAttention");
}

/* The graph's first output, from the reference kernels. */
static const heft_array *evaluate(spelling *self)
{
    const heft_array *arrays[MOST_VALUES] = {0};
    settle(self);
    assert_true(self->graph->value_count <= MOST_VALUES);
    for (int i = 0; i < self->graph->input_count; i++)
        arrays[self->graph->inputs[i]->id] = self->graph->inputs[i]->shape;
    HEFT_FOR_EACH_NODE (node, self->graph) {
        heft_error error;
        heft_call call;
        const heft_array **inputs;
        assert_ok(heft_call_create(node, &self->arena, &inputs, &call, &error), &error);
        for (int i = 0; i < node->input_count; i++)
            inputs[i] = node->inputs[i] ? arrays[node->inputs[i]->id] : NULL;
        assert_ok(heft_evaluate(&call), &error);
        arrays[node->outputs[0]->id] = call.outputs[0];
    }
    return arrays[self->graph->outputs[0]->id];
}

static bool has_absorbed(const heft_node *node, const char *name)
{
    for (const heft_origin *origin = node->fused; origin; origin = origin->next)
        if (strcmp(origin->name, name) == 0)
            return true;
    return false;
}

static void each_spelling_becomes_one_node_with_the_same_result(void **state)
{
    (void)state;
    for (masking how = NO_MASK; how <= MASK_AS_RESIDUAL; how++) {
        spelling self;
        spell(&self, how, 16);
        const heft_array *before = evaluate(&self);
        assert_true(fuses(&self));

        const heft_node *fused = self.graph->first;
        assert_ptr_equal(fused, self.graph->last);
        assert_ptr_equal(heft_node_device(&self.placement, fused), &roomy);
        assert_int_equal(fused->inputs[HEFT_FUSED_QUERY]->pinned_axes, HEFT_BIT(3));
        assert_int_equal(fused->inputs[HEFT_FUSED_VALUE]->pinned_axes, HEFT_BIT(2));
        assert_true(has_absorbed(fused, "heft.MatMul") && has_absorbed(fused, "Softmax"));
        assert_int_equal(has_absorbed(fused, "Add"), how == MASK_SECOND || how == MASK_FIRST);

        const heft_array *after = evaluate(&self);
        assert_true(heft_same_shape(before, after));
        assert_true(heft_array_error(after, before) < 1e-6);
        heft_arena_release(&self.arena);
    }
}

static void assert_stays(spelling *self)
{
    assert_false(fuses(self));
    heft_arena_release(&self->arena);
}

static void place_all(spelling *self, const heft_device *device)
{
    HEFT_FOR_EACH_NODE (node, self->graph)
        heft_place_node(&self->placement, node, (heft_target){device});
}

static void only_what_one_gpu_can_take_is_fused(void **state)
{
    (void)state;
    spelling self;
    spell(&self, MASK_SECOND, 16);
    place_all(&self, NULL);
    assert_stays(&self);

    spell(&self, MASK_SECOND, 16);
    place_all(&self, &cramped);
    assert_stays(&self);

    spell(&self, MASK_SECOND, 129);
    assert_stays(&self);

    for (int moved = 0; moved < 4; moved++) {
        spell(&self, MASK_SECOND, 16);
        heft_node *members[] = {self.scoring, self.scoring->next, self.softmax, self.mixing};
        heft_place_node(&self.placement, members[moved], (heft_target){&other});
        assert_stays(&self);
    }
}

static void a_value_that_is_read_or_pinned_stays(void **state)
{
    (void)state;
    for (int i = 0; i < 6; i++) {
        spelling self;
        spell(&self, MASK_SECOND, 16);
        heft_node *members[] = {self.scoring, self.scoring->next, self.softmax};
        if (i % 2)
            heft_graph_add_output(self.graph, members[i / 2]->outputs[0]);
        else
            heft_pin_axis(members[i / 2]->outputs[0], 0);
        assert_stays(&self);
    }
}

static void other_arithmetic_is_left_alone(void **state)
{
    (void)state;
    spelling self;
    spell(&self, MASK_THAT_WIDENS, 16);
    assert_stays(&self);

    spell(&self, NO_MASK, 16);
    heft_set_int(self.softmax, "axis", 2);
    assert_stays(&self);

    spell(&self, NO_MASK, 16);
    heft_activation_attach(self.scoring, (heft_activation){HEFT_ACT_RELU});
    assert_stays(&self);

    spell(&self, MASK_SECOND, 16);
    heft_node_set_input(self.scoring, 2, add_input(&self, SHAPE(7)));
    assert_stays(&self);

    spell(&self, NO_MASK, 16);
    heft_node_set_op(self.mixing, "heft.MatMul");
    heft_set_float(self.mixing, "alpha", 2);
    assert_stays(&self);

    spell(&self, NO_MASK, 16);
    heft_node_set_op(self.mixing, "heft.MatMul");
    heft_node_set_input(self.mixing, 2, add_input(&self, SHAPE(6)));
    assert_stays(&self);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(heads_that_a_view_split_are_joined_by_a_view),
        cmocka_unit_test(each_spelling_becomes_one_node_with_the_same_result),
        cmocka_unit_test(only_what_one_gpu_can_take_is_fused),
        cmocka_unit_test(a_value_that_is_read_or_pinned_stays),
        cmocka_unit_test(other_arithmetic_is_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
