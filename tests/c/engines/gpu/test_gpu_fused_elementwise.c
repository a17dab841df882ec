/* Fused element-wise nodes: the pass that makes them, their rules, and their kernel. */
#include "engines/gpu/engine.h"
#include "graph/build.h"
#include "ops/evaluate.h"
#include "ops/fused/elementwise.h"
#include "ops/resolve.h"
#include "passes/passes.h"
#include "passes/shapes.h"
#include "select/keys.h"
#include "support/gpu.h"
#include "tune/sample.h"

/* The pass only compares devices. */
static const heft_device first_device = {.name = "opencl:0"};
static const heft_device second_device = {.name = "opencl:1"};

typedef struct sketch {
    heft_arena arena;
    heft_graph *graph;
    heft_placement placement;
    uint64_t random;
} sketch;

static void start_sketch(sketch *self, uint64_t seed)
{
    *self = (sketch){.random = seed};
    self->graph = heft_graph_new(&self->arena);
    assert_non_null(self->graph);
}

static heft_value *add_input(sketch *self, int rank, const int64_t *dims)
{
    heft_array shape = heft_array_make(HEFT_FLOAT32, rank, dims, NULL);
    heft_value *value = heft_value_new(self->graph, "");
    assert_non_null(value);
    value->type = HEFT_FLOAT32;
    value->shape = heft_arena_copy(&self->arena, &shape, 1, sizeof shape);
    heft_graph_add_input(self->graph, value);
    return value;
}

static heft_value *add_scalar(sketch *self, float number)
{
    heft_value *value = heft_value_new(self->graph, "");
    heft_array array = heft_array_make(HEFT_FLOAT32, 0, NULL, &number);
    heft_value_set_constant(self->graph, value, &array);
    return value;
}

/* On the first device, and named after its operator. `b` may be NULL. */
static heft_value *add_node(sketch *self, const char *operator_name, heft_value *a, heft_value *b)
{
    heft_node *node = heft_node_new(self->graph, NULL, operator_name);
    assert_non_null(node);
    node->name = operator_name;
    heft_place_node(&self->placement, node, (heft_target){&first_device});
    heft_node_set_inputs(node, b ? 2 : 1, (heft_value *[]){a, b});
    return heft_emit_output(node, 0);
}

static void finish_sketch(sketch *self, heft_value *output)
{
    heft_error error;
    heft_graph_add_output(self->graph, output);
    assert_ok(heft_resolve(self->graph, NULL, &error), &error);
    heft_graph_prune(self->graph);
    assert_ok(heft_propagate_shapes(self->graph, &error), &error);
}

static void fuse(sketch *self)
{
    heft_error error;
    assert_ok(heft_fuse_elementwise(&(heft_placed_graph){self->graph, &self->placement}, &error),
              &error);
}

/* Fuses, and checks the operators that are left, each followed by a space. Releases the sketch. */
static void expect_fusion(sketch *self, heft_value *output, const char *expected)
{
    finish_sketch(self, output);
    fuse(self);
    const char *found = "";
    HEFT_FOR_EACH_NODE (node, self->graph)
        found = heft_arena_printf(&self->arena, "%s%s ", found, node->op_type);
    assert_string_equal(found, expected);
    heft_arena_release(&self->arena);
}

/* ---- The pass ---- */

static void a_run_becomes_one_node(void **state)
{
    (void)state;
    sketch self;
    start_sketch(&self, 1);
    heft_value *x = add_input(&self, SHAPE(3, 70));
    heft_value *sum = add_node(&self, "Add", x, add_scalar(&self, 2));
    heft_value *gate = add_node(&self, "Elu", sum, NULL);
    heft_set_float(gate->producer, "alpha", 0.5F);
    heft_value *y = add_node(&self, "Mul", sum, gate);
    finish_sketch(&self, y);
    fuse(&self);

    const heft_node *fused = self.graph->first;
    assert_ptr_equal(fused, self.graph->last);
    assert_ptr_equal(fused, y->producer);
    assert_ptr_equal(heft_node_device(&self.placement, fused), &first_device);
    assert_string_equal(fused->name, "Mul");
    assert_string_equal(fused->fused->name, "Add");
    assert_string_equal(fused->fused->next->name, "Elu");
    assert_string_equal(heft_operator_key(fused, HEFT_PRECISION_MODEL, &self.arena),
                        "Chain(float,const float) step0=Add step0_inputs=0,1 step1=Elu "
                        "step1_alpha=0.5 step1_inputs=2 step2=Mul step2_inputs=2,3");
    heft_arena_release(&self.arena);
}

typedef enum obstacle {
    NO_OBSTACLE,
    ON_THE_HOST,
    ON_ANOTHER_DEVICE,
    IS_AN_OUTPUT,
    IS_PINNED,
    IS_SHAPE_ARITHMETIC,
    OBSTACLE_COUNT
} obstacle;

static void obstacles_keep_nodes_apart(void **state)
{
    (void)state;
    for (obstacle which = NO_OBSTACLE; which < OBSTACLE_COUNT; which++) {
        sketch self;
        start_sketch(&self, 2);
        heft_value *x = add_input(&self, SHAPE(9));
        heft_value *source = which == IS_SHAPE_ARITHMETIC ? add_scalar(&self, 3) : x;
        heft_value *between = add_node(&self, "Exp", source, NULL);
        heft_value *y = add_node(&self, "Sub", x, between);
        if (which == ON_THE_HOST)
            self.placement = (heft_placement){0};
        if (which == ON_ANOTHER_DEVICE)
            heft_place_node(&self.placement, between->producer, (heft_target){&second_device});
        if (which == IS_AN_OUTPUT)
            heft_graph_add_output(self.graph, between);
        if (which == IS_PINNED)
            heft_pin_axis(between, 0);
        expect_fusion(&self, y, which == NO_OBSTACLE ? "Chain " : "Exp Sub ");
    }
}

static void groups_stop_at_other_readers_and_at_limits(void **state)
{
    (void)state;
    sketch self;
    start_sketch(&self, 3);
    heft_value *shared = add_node(&self, "Exp", add_input(&self, SHAPE(4, 9)), NULL);
    heft_value *y = add_node(&self, "Add", shared, add_node(&self, "Softmax", shared, NULL));
    expect_fusion(&self, add_node(&self, "Relu", y, NULL), "Exp Softmax Chain ");

    start_sketch(&self, 4);
    y = add_input(&self, SHAPE(9));
    for (int i = 0; i <= HEFT_GPU_CHAIN_STEPS; i++)
        y = add_node(&self, "Tanh", y, NULL);
    expect_fusion(&self, y, "Tanh Chain ");

    start_sketch(&self, 5);
    y = add_input(&self, SHAPE(9));
    for (int i = 0; i < HEFT_GPU_CHAIN_TENSORS; i++)
        y = add_node(&self, "Add", y, add_input(&self, SHAPE(9)));
    expect_fusion(&self, y, "Add Chain ");

    start_sketch(&self, 6);
    y = add_node(&self, "Clip", add_input(&self, SHAPE(9)), add_input(&self, 0, NULL));
    expect_fusion(&self, add_node(&self, "Neg", y, NULL), "Clip Neg ");
}

/* ---- Random graphs ---- */

static heft_value *grow_randomly(sketch *self, heft_value **values, int count)
{
    static const char *const unary[] = {"Neg", "Abs", "Relu", "LeakyRelu", "Softsign", "Sigmoid"};
    static const char *const binary[] = {"Add", "Sub", "Max", "Min", "Sum", "PRelu", "Mul"};
    heft_value *a = values[count - heft_random_between(&self->random, 1, 2)];
    heft_value *b = values[heft_random_between(&self->random, 0, count - 1)];
    int64_t form = heft_random_between(&self->random, 0, 7);
    if (form == 0)
        return add_node(self, "Clip", a, add_scalar(self, -0.75F));
    if (form < 3)
        return add_node(self, unary[heft_random_between(&self->random, 0, 5)], a, NULL);
    const char *name = binary[heft_random_between(&self->random, 0, 6)];
    return form == 3 ? add_node(self, name, add_scalar(self, 0.5F), a) : add_node(self, name, a, b);
}

/* By the reference kernels, on inputs that depend only on the seed. */
static heft_array evaluate_graph(sketch *self, uint64_t seed)
{
    const heft_graph *graph = self->graph;
    heft_array *arrays = heft_arena_alloc(&self->arena, (size_t)graph->value_count, sizeof *arrays);
    assert_non_null(arrays);
    heft_error error;
    for (int i = 0; i < graph->input_count; i++) {
        heft_array *array = &arrays[graph->inputs[i]->id];
        *array = *graph->inputs[i]->shape;
        assert_ok(heft_array_allocate(array, &self->arena, &error), &error);
        heft_fill_sample(array, &seed);
    }
    HEFT_FOR_EACH_NODE (node, graph) {
        const heft_array **inputs;
        heft_call call;
        assert_ok(heft_call_create(node, &self->arena, &inputs, &call, &error), &error);
        for (int i = 0; i < node->input_count; i++) {
            const heft_value *input = node->inputs[i];
            inputs[i] = input->constant ? input->constant : &arrays[input->id];
        }
        assert_ok(heft_evaluate(&call), &error);
        arrays[node->outputs[0]->id] = *call.outputs[0];
    }
    return arrays[graph->outputs[0]->id];
}

static void check_on_gpu(const heft_node *fused, uint64_t *random)
{
    kernel_case test;
    gpu_case_start(&test, HEFT_FUSED_ELEMENTWISE, random);
    for (int i = 0; i < fused->input_count; i++) {
        const heft_value *input = fused->inputs[i];
        if (input->constant)
            case_scalar(&test, HEFT_FLOAT32, heft_get(input->constant, 0));
        else
            case_input(&test, HEFT_FLOAT32, input->shape->rank, input->shape->dims);
    }
    for (int i = 0; i < fused->attr_count; i++)
        heft_set_attr(test.node, &fused->attrs[i]);
    check_kernels(&test, 1e-6 * HEFT_GPU_CHAIN_STEPS);
}

static void fusing_changes_no_result(void **state)
{
    (void)state;
    int longest = 0;
    for (uint64_t seed = 0; seed < 60; seed++) {
        sketch self;
        start_sketch(&self, seed);
        heft_value *values[22] = {add_input(&self, SHAPE(5, 1)), add_input(&self, SHAPE(23)),
                                  add_input(&self, SHAPE(2, 1, 23)), add_input(&self, SHAPE(5, 23)),
                                  add_input(&self, SHAPE(2, 5, 23))};
        for (int i = self.graph->input_count; i < HEFT_COUNT(values); i++)
            values[i] = grow_randomly(&self, values, i);
        finish_sketch(&self, values[HEFT_COUNT(values) - 1]);

        heft_array before = evaluate_graph(&self, seed);
        fuse(&self);
        heft_array after = evaluate_graph(&self, seed);
        assert_true(heft_same_shape(&before, &after));
        assert_memory_equal(before.data, after.data, heft_array_bytes(&before));
        HEFT_FOR_EACH_NODE (node, self.graph) {
            if (heft_node_is(node, HEFT_FUSED_ELEMENTWISE)) {
                check_on_gpu(node, &self.random);
                longest = (int)heft_max(
                    longest, ((const heft_fused_elementwise_params *)node->params)->step_count);
            }
        }
        heft_arena_release(&self.arena);
    }
    assert_int_equal(longest, HEFT_GPU_CHAIN_STEPS);
}

/* Two results wait while all four inputs are still wanted. */
static void the_widest_group_has_enough_registers(void **state)
{
    (void)state;
    sketch self;
    start_sketch(&self, 7);
    heft_value *x[HEFT_GPU_CHAIN_TENSORS];
    for (int i = 0; i < HEFT_COUNT(x); i++)
        x[i] = add_input(&self, SHAPE(3, 41));
    heft_value *first = add_node(&self, "Mul", x[0], x[1]);
    heft_value *second = add_node(&self, "Max", x[2], x[3]);
    heft_value *y = add_node(&self, "Sub", first, second);
    for (int i = 0; i < HEFT_COUNT(x); i++)
        y = add_node(&self, "Sub", x[i], y);
    finish_sketch(&self, y);
    fuse(&self);
    assert_ptr_equal(self.graph->first, self.graph->last);
    check_on_gpu(self.graph->first, &self.random);
    heft_arena_release(&self.arena);
}

/* ---- Nodes that no pass would make ---- */

static void a_malformed_node_is_refused(void **state)
{
    (void)state;
    static const struct {
        const char *operator_name;
        int64_t inputs[HEFT_CHAIN_OPERANDS + 1];
        int input_count;
        const char *message;
    } cases[] = {
        {NULL, {0}, 0, "no step reads value 0"},
        {"Neg", {0}, 1, "no step reads value 1"},
        {"Add", {0, 2}, 2, "not yet made"},
        {"Add", {0, -1}, 2, "is required"},
        {"Sum", {0, 1}, HEFT_CHAIN_OPERANDS + 1, "more than 8 inputs"},
        {"MatMul", {0, 1}, 2, "not element-wise"},
        {"Unheard", {0, 1}, 2, "not element-wise"},
        {"ReduceProd", {0}, 1, "not element-wise"},
    };
    for (int i = 0; i < HEFT_COUNT(cases); i++) {
        sketch self;
        start_sketch(&self, 8);
        heft_value *a = add_input(&self, SHAPE(4));
        heft_node *fused =
            add_node(&self, HEFT_FUSED_ELEMENTWISE, a, add_input(&self, SHAPE(4)))->producer;
        if (cases[i].operator_name)
            heft_set_string(fused, "step0", cases[i].operator_name);
        heft_set_ints(fused, "step0_inputs", cases[i].inputs, cases[i].input_count);
        heft_error error;
        assert_fails(heft_resolve_node(fused, &error), &error, HEFT_BAD_MODEL, cases[i].message);
        heft_arena_release(&self.arena);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_becomes_one_node),
        cmocka_unit_test(obstacles_keep_nodes_apart),
        cmocka_unit_test(groups_stop_at_other_readers_and_at_limits),
        cmocka_unit_test(fusing_changes_no_result),
        cmocka_unit_test(the_widest_group_has_enough_registers),
        cmocka_unit_test(a_malformed_node_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
