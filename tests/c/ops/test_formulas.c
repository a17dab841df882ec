/* Element-wise operators that no engine has heard of, and what entries must keep to. */
#include <math.h>

#include "ops/elementwise/expression.h"
#include "support/gpu.h"

static void check_expression(const heft_op *op, const heft_expression *expression)
{
    if (expression->kind == HEFT_EXPRESSION_APPLY && heft_scalar_is_bitwise(expression->op))
        assert_int_equal(heft_op_primitive(op), expression->op);
    if (expression->kind == HEFT_EXPRESSION_INPUT)
        assert_in_range(expression->input, 0, op->inputs.max - 1);
    if (expression->kind == HEFT_EXPRESSION_FLOAT_ATTR)
        assert_true(heft_lists_attribute(op->attributes.real, expression->attribute));
    if (expression->kind == HEFT_EXPRESSION_INT_ATTR)
        assert_true(heft_lists_attribute(op->attributes.integer, expression->attribute));
    for (int i = 0; i < HEFT_SCALAR_OPERANDS && expression->operands[i]; i++)
        check_expression(op, expression->operands[i]);
}

static void functions_agree_with_their_entries(void **state)
{
    (void)state;
    const heft_op *op;
    for (int i = 0; (op = heft_op_at(i)); i++) {
        if (!op->function)
            continue;
        assert_int_equal(op->params_size, sizeof(heft_formula));
        assert_non_null(op->parse);
        assert_int_equal(op->outputs.max, 1);
        check_expression(op, op->function);
    }
}

static void only_a_lone_operation_on_the_inputs_is_a_primitive(void **state)
{
    (void)state;
    const struct {
        heft_op op;
        heft_scalar_op primitive;
    } cases[] = {
        {{"", BINARY(APPLY(SUB, X, Y))}, HEFT_SCALAR_SUB},
        {{"", UNARY(APPLY(ELU, X, NUMBER(2)))}, HEFT_SCALAR_ELU},
        {{"", BINARY(APPLY(SUB, Y, X))}},
        {{"", UNARY(APPLY(SUB, X, NUMBER(1)))}},
        {{"", UNARY(APPLY(NEG, APPLY(ABS, X)))}},
        {{"", BINARY(APPLY(ELU, X, Y))}},
        {{"", BINARY(APPLY(ABS, X))}},
        {{""}},
    };
    for (int i = 0; i < HEFT_COUNT(cases); i++)
        assert_int_equal(heft_op_primitive(&cases[i].op), cases[i].primitive);
}

/* A node of three inputs that has no operator yet. */
static void start_node(kernel_case *test, bool on_gpu, uint64_t *random)
{
    (on_gpu ? gpu_case_start : case_start)(test, "Sum", random);
}

/* Makes the node one of an operator with this function, and checks its kernels. */
static void check_function(kernel_case *test, const heft_expression *function, double tolerance)
{
    const heft_op op = {"Novel",
                        {3, 3},
                        {1, 1},
                        ELEMENTWISE(function),
                        .infer = heft_infer_broadcast,
                        .reference = heft_formula_reference};
    heft_formula formula;
    heft_error error;
    test->node->op = &op;
    test->node->params = &formula;
    test->node->outputs[0]->type = HEFT_FLOAT32;
    assert_ok(heft_parse_formula(test->node, &formula, &error), &error);
    check_kernels(test, tolerance);
}

/* Every triple of the numbers that are most often got wrong. */
static void check_primitive(heft_scalar_op op, bool on_gpu, uint64_t *random)
{
    static const double numbers[] = {0, -0.0, 1, -1, 0.25, -2.5, 2, INFINITY, -INFINITY, NAN};
    kernel_case test;
    start_node(&test, on_gpu, random);
    for (int input = 0; input < 3; input++) {
        const int64_t dims[] = {HEFT_COUNT(numbers), 1, 1};
        const heft_array *x = case_input(&test, HEFT_FLOAT32, 1 + input, dims);
        for (int i = 0; i < HEFT_COUNT(numbers); i++)
            heft_put(x, i, numbers[i]);
    }
    const heft_expression primitive = {HEFT_EXPRESSION_APPLY, op, {X, Y, Z}};
    check_function(&test, APPLY(IDENTITY, &primitive), 1e-6);
}

static void each_engine_has_every_primitive(void **state)
{
    (void)state;
    uint64_t random = 1;
    for (heft_scalar_op op = HEFT_SCALAR_IDENTITY; !heft_scalar_is_bitwise(op); op++) {
        check_primitive(op, false, &random);
        check_primitive(op, true, &random);
    }
}

/* Lines both shorter and longer than a tile, and inputs that repeat along or across them. */
static void a_long_formula_takes_any_shape(void **state)
{
    (void)state;
    const heft_expression *function =
        APPLY(SELECT, APPLY(LESS, X, Y), APPLY(MUL, APPLY(SUB, Z, X), NUMBER(0.5)),
              APPLY(MAX, APPLY(ABS, Y), APPLY(NEG, Z)));
    static const int64_t lengths[] = {1, 3, 5, 100, 256, 257, 5000};
    uint64_t random = 2;
    for (int i = 0; i < 2 * HEFT_COUNT(lengths); i++) {
        int64_t length = lengths[i / 2];
        int64_t lines = 1 + 9000 / length;
        kernel_case test;
        start_node(&test, i % 2, &random);
        case_input(&test, HEFT_FLOAT32, SHAPE(lines, length));
        case_input(&test, HEFT_FLOAT32, SHAPE(length));
        case_input(&test, HEFT_FLOAT32, SHAPE(lines, 1));
        check_function(&test, function, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_agree_with_their_entries),
        cmocka_unit_test(only_a_lone_operation_on_the_inputs_is_a_primitive),
        cmocka_unit_test(each_engine_has_every_primitive),
        cmocka_unit_test(a_long_formula_takes_any_shape),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
