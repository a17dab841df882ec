#include <math.h>

#include "support/kernel_check.h"

/* Overwrites some elements with the numbers that are most often got wrong. */
static void add_special_values(const heft_array *array, uint64_t *random)
{
    static const double values[] = {0, -0.0, 1, 0.5, -2.5, INFINITY, -INFINITY, NAN};
    for (int i = 0; i < HEFT_COUNT(values) && heft_type_is(array->type, HEFT_FLOATS); i++)
        heft_put(array, heft_random_between(random, 0, heft_array_count(array) - 1), values[i]);
}

/* An input that broadcasts to the shape: all of it, or with some axes dropped or cut to 1. */
static void add_operand(kernel_case *test, heft_type type, heft_array shape)
{
    int dropped = 0;
    if (heft_random_between(test->random, 0, 1)) {
        dropped = (int)heft_max(heft_random_between(test->random, -2, shape.rank), 0);
        for (int axis = 0; axis < shape.rank; axis++)
            if (heft_random_between(test->random, 0, 1))
                shape.dims[axis] = 1;
    }
    heft_array *x = case_input(test, type, shape.rank - dropped, shape.dims + dropped);
    if (heft_array_count(x) > 20)
        add_special_values(x, test->random);
}

static void check_operator(const char *name, heft_type type, int inputs, double tolerance,
                           uint64_t *random)
{
    heft_array shape = random_shape(random, 0, 4);
    kernel_case test;
    case_start(&test, name, random);
    for (int i = 0; i < inputs; i++)
        add_operand(&test, type, shape);
    check_kernels(&test, tolerance);
}

static void unary_matches_reference(void **state)
{
    (void)state;
    static const char *const names[] = {
        "Abs",       "Neg",     "Floor", "Ceil",        "Round",     "Reciprocal", "Sqrt",
        "Exp",       "Log",     "Erf",   "Softplus",    "Softsign",  "Mish",       "Relu",
        "LeakyRelu", "Sigmoid", "Tanh",  "HardSigmoid", "HardSwish", "Swish",      "Gelu"};
    uint64_t random = 1;
    for (int i = 0; i < 6 * HEFT_COUNT(names); i++)
        check_operator(names[i % HEFT_COUNT(names)], HEFT_FLOAT32, 1, 1e-6, &random);

    kernel_case test;
    case_start(&test, "Gelu", &random);
    add_special_values(case_input(&test, HEFT_FLOAT32, SHAPE(5, 37)), &random);
    heft_set_string(test.node, "approximate", "tanh");
    check_kernels(&test, 1e-6);
    assert_checked("unary");
}

static void binary_matches_reference(void **state)
{
    (void)state;
    static const char *const pairs[] = {"Add", "Sub", "Mul", "Div", "PRelu"};
    static const char *const variadic[] = {"Sum", "Min", "Max"};
    uint64_t random = 2;
    for (int i = 0; i < 150; i++)
        check_operator(pairs[i % 5], HEFT_FLOAT32, 2, 0, &random);
    for (int i = 0; i < 48; i++)
        check_operator(variadic[i % 3], HEFT_FLOAT32, 2 + i % 4, 0, &random);
    assert_checked("binary");
}

static void clip_matches_reference(void **state)
{
    (void)state;
    uint64_t random = 3;
    for (int i = 0; i < 32; i++) {
        kernel_case test;
        case_start(&test, "Clip", &random);
        add_operand(&test, HEFT_FLOAT32, random_shape(&random, 0, 4));
        for (int bound = 0; bound < 2; bound++) {
            if (i & (1 << bound))
                case_input(&test, HEFT_FLOAT32, 0, NULL);
            else
                case_absent(&test);
        }
        check_kernels(&test, 0);
    }
    assert_checked("clip");
}

static void power_matches_reference(void **state)
{
    (void)state;
    static const double exponents[] = {1, 2, 3, 4, -1, 0.5, -0.5, 0.3, 0};
    uint64_t random = 4;
    for (int i = 0; i < 3 * HEFT_COUNT(exponents); i++) {
        double exponent = exponents[i / 3];
        kernel_case test;
        case_start(&test, "Pow", &random);
        add_special_values(case_input(&test, HEFT_FLOAT32, SHAPE(2, 3 + i, 11)), &random);
        case_scalar(&test, exponent >= 1 && i % 2 ? HEFT_INT64 : HEFT_FLOAT32, exponent);
        check_kernels(&test, 3e-7);
    }
    for (int i = 0; i < 8; i++)
        check_operator("Pow", HEFT_FLOAT32, 2, 3e-7, &random);
    assert_checked("power");
}

static void typed_matches_reference(void **state)
{
    (void)state;
    static const char *const names[] = {"Equal",          "Less", "LessOrEqual", "Greater",
                                        "GreaterOrEqual", "Add",  "Sub",         "Mul"};
    static const heft_type types[] = {HEFT_FLOAT32, HEFT_INT32, HEFT_INT64};
    uint64_t random = 5;
    for (int i = 0; i < 96; i++)
        check_operator(names[i % 8], types[i % 3], 2, 0, &random);
    for (int i = 0; i < 8; i++) {
        check_operator("Not", HEFT_BOOL, 1, 0, &random);
        check_operator(i % 2 ? "And" : "Or", HEFT_BOOL, 2, 0, &random);
    }
    for (int i = 0; i < 36; i++) {
        heft_array shape = random_shape(&random, 0, 4);
        kernel_case test;
        case_start(&test, "Where", &random);
        add_operand(&test, HEFT_BOOL, shape);
        add_operand(&test, types[i % 3], shape);
        add_operand(&test, types[i % 3], shape);
        check_kernels(&test, 0);
    }
    assert_checked("typed");
}

static void check_cast(heft_type from, heft_type to, uint64_t *random)
{
    /* Out of range for one type or another, or half way between two of its numbers. */
    static const double edges[] = {300.7, -1e10,    3e9,      1e30,      -1e30, 65520,
                                   1e-7,  0x1.01p0, 0x1.03p0, 0x1.002p0, 256};
    kernel_case test;
    case_start(&test, "Cast", random);
    heft_array *x = case_input(&test, from, SHAPE(2, heft_random_between(random, 1, 40), 21));
    add_special_values(x, random);
    for (int i = 0; i < HEFT_COUNT(edges); i++)
        heft_put(x, i, edges[i]);
    heft_set_int(test.node, "to", heft_type_to_onnx(to));
    check_kernels(&test, 0);
}

static void cast_matches_reference(void **state)
{
    (void)state;
    static const heft_type types[] = {HEFT_FLOAT32, HEFT_INT32, HEFT_INT64, HEFT_UINT8, HEFT_BOOL};
    static const heft_type halves[] = {HEFT_FLOAT16, HEFT_BFLOAT16};
    uint64_t random = 6;
    for (int from = 0; from < HEFT_COUNT(types); from++)
        for (int to = 0; to < HEFT_COUNT(types); to++)
            if (from != to)
                check_cast(types[from], types[to], &random);
    for (int i = 0; i < 8; i++) {
        check_cast(HEFT_FLOAT32, halves[i % 2], &random);
        check_cast(halves[i % 2], HEFT_FLOAT32, &random);
    }
    assert_checked("cast");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unary_matches_reference), cmocka_unit_test(binary_matches_reference),
        cmocka_unit_test(clip_matches_reference),  cmocka_unit_test(power_matches_reference),
        cmocka_unit_test(typed_matches_reference), cmocka_unit_test(cast_matches_reference),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
