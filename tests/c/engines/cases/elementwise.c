/* Element-wise operators, casts and generated tensors. */
#include <math.h>
#include <string.h>

#include "engines/cases/cases.h"
#include "ops/families.h"
#include "ops/fused/elementwise.h"

static const double specials[] = {0, -0.0, 1, -1, 0.5, -2.5, 2, INFINITY, -INFINITY, NAN};

/* Overwrites some elements with the numbers that are most often got wrong. */
static void add_special_values(const heft_array *array, uint64_t *random)
{
    const int64_t integers[] = {0, -1, 1, INT32_MIN, INT32_MAX, INT64_MIN, INT64_MAX};
    bool floats = heft_type_is(array->type, HEFT_FLOATS);
    for (int i = 0; i < (floats ? HEFT_COUNT(specials) : HEFT_COUNT(integers)); i++) {
        int64_t at = heft_random_between(random, 0, heft_array_count(array) - 1);
        if (floats)
            heft_put(array, at, specials[i]);
        else
            heft_put_int(array, at, integers[i]);
    }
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
    bool constant = heft_random_between(test->random, 0, 3) == 0;
    const heft_array *x = (constant ? case_constant : case_input)(test, type, shape.rank - dropped,
                                                                  shape.dims + dropped);
    if (heft_array_count(x) > 20)
        add_special_values(x, test->random);
}

static void start_operator(kernel_case *test, const char *name, heft_type type, int inputs,
                           uint64_t *random)
{
    heft_array shape = random_shape(random, 0, 4);
    case_start(test, name, random);
    for (int i = 0; i < inputs; i++)
        add_operand(test, type, shape);
}

/* Every number against every other, as the two inputs; or just the first input. */
static void add_pairs(kernel_case *test, heft_type type, int inputs, const double *numbers,
                      int count)
{
    for (int input = 0; input < inputs; input++) {
        const heft_array *x = case_input(test, type, 1 + input, (int64_t[]){count, 1});
        for (int i = 0; i < count; i++)
            heft_put(x, i, numbers[i]);
    }
}

static bool takes_floats(const heft_op *op)
{
    return !op->types && (!op->accepts || (op->accepts & HEFT_FLOATS));
}

static void check_operator(const char *name, heft_type type, int inputs, double tolerance,
                           uint64_t *random)
{
    kernel_case test;
    start_operator(&test, name, type, inputs, random);
    check_kernels(&test, tolerance);
}

/* A GPU's division and power are not rounded as the CPU's are. */
static double on_the_cpu(double tolerance)
{
    return case_target()->device ? 1e-6 : tolerance;
}

static void common_unary_functions(void)
{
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
}

/* The pass may put any of these in a fused node. */
static void every_unary_function(void)
{
    uint64_t random = 1;
    for (const heft_op *op = heft_unary_ops; op->name; op++) {
        for (int i = 0; i < 3 && takes_floats(op); i++) {
            kernel_case test;
            if (i == 0) {
                start_operator(&test, op->name, HEFT_FLOAT32, 1, &random);
            } else {
                case_start(&test, op->name, &random);
                add_special_values(case_input(&test, HEFT_FLOAT32, SHAPE(3, 67)), &random);
            }
            if (i == 2) {
                heft_set_float(test.node, "alpha", 0.7F);
                heft_set_float(test.node, "beta", 0.3F);
                heft_set_float(test.node, "gamma", 1.2F);
                heft_set_float(test.node, "lambd", 0.9F);
                heft_set_float(test.node, "bias", 0.4F);
                heft_set_string(test.node, "approximate", "tanh");
            }
            check_kernels(&test, 1e-6);
        }
    }
}

static void arithmetic(void)
{
    static const char *const pairs[] = {"Add", "Sub", "Mul", "Div", "PRelu"};
    uint64_t random = 2;
    for (int i = 0; i < 150; i++)
        check_operator(pairs[i % 5], HEFT_FLOAT32, 2, on_the_cpu(0), &random);
}

static void arithmetic_of_many_inputs(void)
{
    static const char *const variadic[] = {"Sum", "Min", "Max"};
    uint64_t random = 12;
    for (int i = 0; i < 48; i++)
        check_operator(variadic[i % 3], HEFT_FLOAT32, 2 + i % 4, 0, &random);
}

static void every_binary_function(void)
{
    uint64_t random = 2;
    kernel_case test;
    for (const heft_op *op = heft_binary_ops; op->name; op++) {
        for (int i = 0; i < 8 && strcmp(op->name, "Clip") != 0; i++) {
            int inputs = op->inputs.max == HEFT_VARIADIC ? 1 + i % 4 : 2;
            start_operator(&test, op->name, HEFT_FLOAT32, inputs, &random);
            heft_set_int(test.node, "fmod", i % 2);
            check_kernels(&test, 1e-6);
        }
    }
    case_start(&test, "Pow", &random);
    case_input(&test, HEFT_FLOAT32, SHAPE(5, 9));
    case_scalar(&test, HEFT_INT64, 3);
    check_kernels(&test, 1e-6);
}

static void clip_by_inputs(void)
{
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
}

static void clip_by_each_kind_of_bound(void)
{
    uint64_t random = 3;
    for (int i = 0; i < 32; i++) {
        heft_type type = i < 16 ? HEFT_FLOAT32 : HEFT_INT32;
        kernel_case test;
        start_operator(&test, "Clip", type, 1, &random);
        const int forms[] = {i % 4, i / 4 % 4};
        for (int bound = 0; bound < 2; bound++) {
            if (forms[bound] == 0)
                case_absent(&test);
            else if (forms[bound] == 1)
                case_input(&test, type, 0, NULL);
            else
                case_constant(&test, type, SHAPE(forms[bound] - 2));
        }
        check_kernels(&test, 0);
    }
}

static void powers(void)
{
    static const double exponents[] = {1, 2, 3, 4, -1, 0.5, -0.5, 0.3, 0};
    uint64_t random = 4;
    for (int i = 0; i < 3 * HEFT_COUNT(exponents); i++) {
        double exponent = exponents[i / 3];
        kernel_case test;
        case_start(&test, "Pow", &random);
        add_special_values(case_input(&test, HEFT_FLOAT32, SHAPE(2, 3 + i, 11)), &random);
        case_scalar(&test, exponent >= 1 && i % 2 ? HEFT_INT64 : HEFT_FLOAT32, exponent);
        check_kernels(&test, on_the_cpu(3e-7));
    }
    for (int i = 0; i < 8; i++)
        check_operator("Pow", HEFT_FLOAT32, 2, on_the_cpu(3e-7), &random);
}

static void a_fused_node(void)
{
    uint64_t random = 11;
    kernel_case test;
    start_operator(&test, HEFT_FUSED_ELEMENTWISE, HEFT_FLOAT32, 2, &random);
    heft_set_string(test.node, "step0", "Mul");
    heft_set_ints(test.node, "step0_inputs", (const int64_t[]){0, 1}, 2);
    heft_set_string(test.node, "step1", "Tanh");
    heft_set_ints(test.node, "step1_inputs", (const int64_t[]){2}, 1);
    check_kernels(&test, 1e-6);
}

static void indices_and_masks(void)
{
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
}

static const heft_type integer_types[] = {HEFT_INT32, HEFT_INT64,  HEFT_INT8,  HEFT_UINT8,
                                          HEFT_INT16, HEFT_UINT32, HEFT_UINT16};

static void integers(void)
{
    static const char *const unary[] = {"Neg", "Abs", "Sign", "Relu", "BitwiseNot"};
    static const char *const binary[] = {"Add", "Sum",        "Sub",       "Mul",       "Min",
                                         "Max", "BitwiseAnd", "BitwiseOr", "BitwiseXor"};
    uint64_t random = 6;
    kernel_case test;
    for (int t = 0; t < HEFT_COUNT(integer_types); t++) {
        for (int i = 0; i < HEFT_COUNT(unary); i++) {
            start_operator(&test, unary[i], integer_types[t], 1, &random);
            check_kernels(&test, 0);
        }
        for (int i = 0; i < HEFT_COUNT(binary); i++) {
            start_operator(&test, binary[i], integer_types[t], 2, &random);
            check_kernels(&test, 0);
        }
    }

    /* The kernel takes only a constant divisor without zeros. */
    static const double edges[] = {0, 1, -1, 7, -7, 3, -3, -0x1p31, -0x1p63, 0x1p63};
    for (int i = 0; i < 3 * HEFT_COUNT(integer_types); i++) {
        heft_type type = integer_types[i / 3];
        case_start(&test, i % 3 ? "Mod" : "Div", &random);
        add_pairs(&test, type, 1, edges, HEFT_COUNT(edges));
        const heft_array *divisor = case_constant(&test, type, SHAPE(HEFT_COUNT(edges), 1));
        for (int j = 0; j < HEFT_COUNT(edges); j++) {
            heft_put(divisor, j, edges[j]);
            if (heft_get_int(divisor, j) == 0)
                heft_put_int(divisor, j, 2);
        }
        heft_set_int(test.node, "fmod", i % 3 == 1);
        check_kernels(&test, 0);
    }
}

static void logic(void)
{
    static const char *const comparisons[] = {"Equal", "Less", "LessOrEqual", "Greater",
                                              "GreaterOrEqual"};
    static const char *const connectives[] = {"Not", "And", "Or", "Xor"};
    static const heft_type types[] = {HEFT_FLOAT32, HEFT_INT64, HEFT_INT32, HEFT_FLOAT16};
    uint64_t random = 7;
    kernel_case test;
    for (int i = 0; i < 40; i++) {
        if (i < 20) {
            start_operator(&test, comparisons[i % 5], types[i % 4], 2, &random);
        } else {
            case_start(&test, comparisons[i % 5], &random);
            add_pairs(&test, types[i % 4], 2, specials, HEFT_COUNT(specials));
        }
        check_kernels(&test, 0);
    }
    for (int i = 0; i < HEFT_COUNT(integer_types); i++)
        check_operator(comparisons[i % 5], integer_types[i], 2, 0, &random);
    check_operator("Equal", HEFT_BOOL, 2, 0, &random);
    check_operator("Less", HEFT_BFLOAT16, 2, 0, &random);
    check_operator("IsNaN", HEFT_FLOAT16, 1, 0, &random);
    for (int i = 0; i < 12; i++) {
        start_operator(&test, connectives[i % 4], HEFT_BOOL, i % 4 ? 2 : 1, &random);
        check_kernels(&test, 0);
    }
    for (int i = 0; i < 10; i++) {
        case_start(&test, i < 8 ? "IsInf" : "IsNaN", &random);
        add_pairs(&test, i % 2 ? HEFT_FLOAT32 : HEFT_BFLOAT16, 1, specials, HEFT_COUNT(specials));
        heft_set_int(test.node, "detect_negative", i & 2);
        heft_set_int(test.node, "detect_positive", i & 4);
        check_kernels(&test, 0);
    }
}

static void where(void)
{
    static const heft_type types[] = {HEFT_FLOAT32, HEFT_INT64, HEFT_BOOL, HEFT_FLOAT16,
                                      HEFT_FLOAT64};
    uint64_t random = 8;
    for (int i = 0; i < 20; i++) {
        heft_array shape = random_shape(&random, 0, 4);
        kernel_case test;
        case_start(&test, "Where", &random);
        add_operand(&test, HEFT_BOOL, shape);
        add_operand(&test, types[i % 5], shape);
        add_operand(&test, types[i % 5], shape);
        check_kernels(&test, 0);
    }
}

static void functions_of_doubles(void)
{
    uint64_t random = 13;
    for (const heft_op *op = heft_unary_ops; op->name; op++)
        if (takes_floats(op))
            check_operator(op->name, HEFT_FLOAT64, 1, 1e-14, &random);
    for (const heft_op *op = heft_binary_ops; op->name; op++) {
        for (int i = 0; i < 4 && takes_floats(op) && strcmp(op->name, "Clip") != 0; i++) {
            kernel_case test;
            case_start(&test, op->name, &random);
            if (i < 2)
                add_pairs(&test, HEFT_FLOAT64, 2, specials, HEFT_COUNT(specials));
            for (int input = 0; i >= 2 && input < 2; input++)
                case_input(&test, HEFT_FLOAT64, SHAPE(7, 19));
            heft_set_int(test.node, "fmod", i % 2);
            check_kernels(&test, 1e-14);
        }
    }
}

static void shifts_and_powers_of_integers(void)
{
    static const heft_type types[] = {HEFT_UINT8, HEFT_UINT16, HEFT_UINT32, HEFT_UINT64};
    static const double places[] = {0, 1, 2, 7, 8, 15, 16, 31, 32, 63, 64, 200};
    static const double small[] = {0, 1, -1, 2, -2, 3, 7, -7, 10};
    uint64_t random = 14;
    kernel_case test;
    for (int i = 0; i < 2 * HEFT_COUNT(types); i++) {
        case_start(&test, "BitShift", &random);
        add_pairs(&test, types[i / 2], 2, places, HEFT_COUNT(places));
        heft_set_string(test.node, "direction", i % 2 ? "LEFT" : "RIGHT");
        check_kernels(&test, 0);
    }
    for (int i = 0; i < 2; i++) {
        case_start(&test, "Pow", &random);
        add_pairs(&test, i ? HEFT_INT32 : HEFT_INT64, 2, small, HEFT_COUNT(small));
        check_kernels(&test, 0);
    }
}

/* Max(x, y) * x, and in another type its comparison with y. */
static void fused_nodes_of_each_type(void)
{
    static const heft_type types[] = {HEFT_FLOAT64, HEFT_FLOAT16, HEFT_BFLOAT16, HEFT_BOOL,
                                      HEFT_INT8,    HEFT_INT16,   HEFT_INT32,    HEFT_INT64,
                                      HEFT_UINT8,   HEFT_UINT16,  HEFT_UINT32,   HEFT_UINT64};
    uint64_t random = 17;
    for (int i = 0; i < 2 * HEFT_COUNT(types); i++) {
        const heft_type type = types[i / 2];
        kernel_case test;
        start_operator(&test, HEFT_FUSED_ELEMENTWISE, type, 2, &random);
        heft_set_string(test.node, "step0", type == HEFT_BOOL ? "Xor" : "Max");
        heft_set_ints(test.node, "step0_inputs", (const int64_t[]){0, 1}, 2);
        heft_set_string(test.node, "step1", type == HEFT_BOOL ? "And" : "Mul");
        heft_set_ints(test.node, "step1_inputs", (const int64_t[]){2, 0}, 2);
        if (i % 2) {
            heft_set_string(test.node, "step2", "Equal");
            heft_set_ints(test.node, "step2_inputs", (const int64_t[]){3, 1}, 2);
        }
        check_kernels(&test, 0);
    }
}

/* Where(x < y, x * y, x) as a second output, and a reduction of its absolute value. */
static void fused_nodes_that_reduce(void)
{
    static const char *const reductions[] = {"ReduceSum", "ReduceMean", "ReduceMax",
                                             "ReduceMin", "ReduceL2",   "ReduceLogSum"};
    static const struct {
        const char *name;
        int count;
        int64_t inputs[3];
    } steps[] = {{"Less", 2, {0, 1}}, {"Mul", 2, {0, 1}}, {"Where", 3, {2, 3, 0}}, {"Abs", 1, {4}}};
    uint64_t random = 15;
    for (int i = 0; i < 40; i++) {
        heft_array shape = random_shape(&random, 1, 4);
        kernel_case test;
        case_start(&test, HEFT_FUSED_ELEMENTWISE, &random);
        case_input(&test, HEFT_FLOAT32, shape.rank, shape.dims);
        add_operand(&test, HEFT_FLOAT32, shape);
        for (int step = 0; step < HEFT_COUNT(steps); step++) {
            heft_arena *arena = &test.arena;
            heft_set_string(test.node, heft_arena_printf(arena, "step%d", step), steps[step].name);
            heft_set_ints(test.node, heft_arena_printf(arena, "step%d_inputs", step),
                          steps[step].inputs, steps[step].count);
        }
        if (i % 2) {
            heft_set_int(test.node, "step2_output", 1);
            case_add_output(&test);
        }
        int64_t axes[] = {pick(&random, 0, shape.rank - 1), shape.rank - 1};
        heft_set_string(test.node, "step4", reductions[i % HEFT_COUNT(reductions)]);
        heft_set_ints(test.node, "step4_inputs", (const int64_t[]){5}, 1);
        heft_set_ints(test.node, "step4_over", axes, i % 3 == 0 && axes[0] != axes[1] ? 2 : 1);
        heft_set_int(test.node, "step4_keepdims", i % 4 < 2);
        check_kernels(&test, 2e-6);
    }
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

static void common_casts(void)
{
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
}

/* Numbers of every size, many of them at or next to a tie between two that a shorter type has. */
static void fill_for_cast(const heft_array *x, uint64_t *random)
{
    static const double edges[] = {65504,  65519.99, 65520,  0x1p-25, 0x1.8p-24, 0x1.ffep-15,
                                   0x1p63, 0x1.8p63, 0x1p64, -0x1p63, -1e30,     0x1.fffp127};
    for (int64_t i = 0; i < heft_array_count(x); i++) {
        uint64_t tie = (heft_random_bits(random) >> heft_random_between(random, 38, 58)) | 1;
        uint64_t bits = (tie << heft_random_between(random, 0, 56)) + i % 3 - 1;
        int64_t number = (int64_t)(i % 2 ? bits : 0 - bits);
        if (!heft_type_is(x->type, HEFT_FLOATS))
            heft_put_int(x, i, number);
        else if (i < HEFT_COUNT(edges))
            heft_put(x, i, edges[i]);
        else
            heft_put(x, i, ldexp((double)number, (int)heft_random_between(random, -70, 0)));
    }
    add_special_values(x, random);
}

static void casts_near_ties(void)
{
    static const heft_type types[] = {HEFT_FLOAT32, HEFT_FLOAT16, HEFT_BFLOAT16, HEFT_BOOL,
                                      HEFT_INT8,    HEFT_INT16,   HEFT_INT32,    HEFT_INT64,
                                      HEFT_UINT8,   HEFT_UINT16,  HEFT_UINT32,   HEFT_UINT64};
    uint64_t random = 9;
    for (int from = 0; from < HEFT_COUNT(types); from++) {
        for (int to = 0; to < HEFT_COUNT(types); to++) {
            kernel_case test;
            case_start(&test, "Cast", &random);
            fill_for_cast(case_input(&test, types[from], SHAPE(3, 5, 131)), &random);
            heft_set_int(test.node, "to", heft_type_to_onnx(types[to]));
            check_kernels(&test, 0);
        }
    }
}

static void casts_of_doubles(void)
{
    static const heft_type types[] = {HEFT_FLOAT32, HEFT_FLOAT16, HEFT_BFLOAT16, HEFT_BOOL,
                                      HEFT_INT8,    HEFT_INT32,   HEFT_INT64,    HEFT_UINT64};
    uint64_t random = 16;
    for (int i = 0; i < 2 * HEFT_COUNT(types); i++) {
        kernel_case test;
        case_start(&test, "Cast", &random);
        heft_type from = i % 2 ? HEFT_FLOAT64 : types[i / 2];
        fill_for_cast(case_input(&test, from, SHAPE(3, 5, 131)), &random);
        heft_set_int(test.node, "to", heft_type_to_onnx(i % 2 ? types[i / 2] : HEFT_FLOAT64));
        check_kernels(&test, 0);
    }
}

static void casts_of_images(void)
{
    uint64_t random = 17;
    for (int i = 0; i < 8; i++) {
        kernel_case test;
        case_start(&test, "Cast", &random);
        case_input(&test, i % 2 ? HEFT_FLOAT16 : HEFT_FLOAT32,
                   SHAPE(2, pick(&random, 2, 70), pick(&random, 1, 9), pick(&random, 1, 30)));
        heft_set_int(test.node, "to", heft_type_to_onnx(i % 2 ? HEFT_FLOAT32 : HEFT_FLOAT16));
        check_kernels(&test, 0);
    }
}

static void generated_tensors(void)
{
    static const heft_type types[] = {HEFT_FLOAT32, HEFT_INT64, HEFT_INT32, HEFT_INT16};
    uint64_t random = 10;
    kernel_case test;
    for (int i = 0; i < 8; i++) {
        case_start(&test, "Range", &random);
        case_scalar(&test, types[i % 4], i < 4 ? -3.3 : 900);
        case_scalar(&test, types[i % 4], i < 4 ? 1500 : -20);
        case_scalar(&test, types[i % 4], i < 4 ? 2.1 : -7);
        check_kernels(&test, 1e-7);

        heft_array shape = random_shape(&random, 0, 4);
        int64_t storage = 0;
        heft_attr value = {"value", .array = heft_array_make(types[i % 4], SHAPE(1), &storage)};
        heft_put(&value.array, 0, -5.5);
        case_start(&test, "ConstantOfShape", &random);
        case_ints(&test, shape.rank, shape.dims);
        if (i > 0)
            heft_set_attr(test.node, &value);
        check_kernels(&test, 0);
    }

    for (int i = 0; i < 16; i++) {
        heft_array shape = random_shape(&random, 2, 4);
        case_start(&test, "Trilu", &random);
        case_input(&test, types[i / 4], shape.rank, shape.dims);
        if (i % 3)
            heft_put_int(case_input(&test, HEFT_INT64, 0, NULL), 0, i % 7 - 3);
        heft_set_int(test.node, "upper", i % 2);
        check_kernels(&test, 0);
    }
}

const case_generator elementwise_cases[] = {
    {GENERATOR(common_unary_functions), "simd gpu"},
    {GENERATOR(every_unary_function), "simd gpu"},
    {GENERATOR(arithmetic), "simd gpu"},
    {GENERATOR(arithmetic_of_many_inputs), "simd"},
    {GENERATOR(every_binary_function), "simd gpu"},
    {GENERATOR(clip_by_inputs), "simd gpu"},
    {GENERATOR(clip_by_each_kind_of_bound), "simd gpu"},
    {GENERATOR(powers), "simd gpu"},
    {GENERATOR(a_fused_node), "simd gpu"},
    {GENERATOR(indices_and_masks), "simd gpu"},
    {GENERATOR(integers), "simd gpu"},
    {GENERATOR(logic), "simd gpu"},
    {GENERATOR(where), "simd gpu"},
    {GENERATOR(functions_of_doubles), "simd"},
    {GENERATOR(shifts_and_powers_of_integers), "simd"},
    {GENERATOR(fused_nodes_of_each_type), "simd"},
    {GENERATOR(fused_nodes_that_reduce), "simd"},
    {GENERATOR(common_casts), "simd gpu"},
    {GENERATOR(casts_near_ties), "simd gpu"},
    {GENERATOR(casts_of_images), "simd"},
    {GENERATOR(casts_of_doubles), "simd"},
    {GENERATOR(generated_tensors), "gpu"},
    {0},
};
