/* Integer products of unsigned input and symmetric weights, which is how most files have them. */
#include "engines/cases/cases.h"
#include "ops/quantized/integer_product.h"

typedef enum form {
    BARE_FLOATS, /* these two have no bias and no activation, and must be exact */
    BARE_LEVELS,
    FUSED_FLOATS,
    FUSED_LEVELS,
    ROUNDED_TWICE,
    FORM_COUNT
} form;

/* Often at the ends of the range, where 16-bit sums are nearest to saturating. */
static void fill(kernel_case *test, const heft_array *array, int64_t low, int64_t high)
{
    int64_t margin = (high - low) / 4;
    for (int64_t i = 0; i < heft_array_count(array); i++)
        heft_put_int(array, i,
                     heft_clamp(pick(test->random, low - margin, high + margin), low, high));
}

static int64_t widest_weight(void)
{
    return heft_isa_best() == HEFT_ISA_AVX512 && heft_cpu_has_integer_dots() ? 127 : 64;
}

static void add_factors(kernel_case *test, int x_rank, const int64_t *x, int w_rank,
                        const int64_t *w)
{
    fill(test, case_input(test, HEFT_UINT8, x_rank, x), 0, UINT8_MAX);
    fill(test, case_constant(test, HEFT_INT8, w_rank, w), -widest_weight(), widest_weight());
}

static void add_levels(kernel_case *test, bool present, double scale)
{
    if (!present) {
        case_absent(test);
        case_absent(test);
        return;
    }
    heft_type type = pick(test->random, 0, 1) ? HEFT_INT8 : HEFT_UINT8;
    case_scalar(test, HEFT_FLOAT32, scale);
    fill(test, case_constant(test, type, 0, NULL), heft_integer_lowest(type),
         heft_integer_highest(type));
}

static void add_the_rest(kernel_case *test, form shape, int64_t columns, bool has_zero)
{
    static const heft_activation activations[] = {{0},
                                                  {HEFT_ACT_RELU},
                                                  {HEFT_ACT_CLIP, -1, 2},
                                                  {HEFT_ACT_SILU},
                                                  {HEFT_ACT_HARD_SIGMOID, 0.2F, 0.5F}};
    if (has_zero)
        fill(test, case_input(test, HEFT_UINT8, 0, NULL), 0, UINT8_MAX);
    else
        case_scalar(test, HEFT_UINT8, 0);
    case_absent(test);
    if (pick(test->random, 0, 1))
        fill(test, case_constant(test, HEFT_INT32, SHAPE(columns)), -5000, 5000);
    else
        case_absent(test);
    case_scalar(test, HEFT_FLOAT32, 0.003);
    const heft_array *scales = case_constant(test, HEFT_FLOAT32, SHAPE(columns));
    for (int64_t i = 0; i < columns; i++)
        heft_put(scales, i, 0.004 + heft_get(scales, i) / 1000);
    if (shape >= FUSED_FLOATS) {
        case_constant(test, HEFT_FLOAT32, SHAPE(columns));
        heft_activation_attach(test->node,
                               activations[pick(test->random, 0, HEFT_COUNT(activations) - 1)]);
    } else {
        case_absent(test);
    }
    case_absent(test);
    add_levels(test, false, 0);
    add_levels(test, shape == ROUNDED_TWICE, 0.017);
    add_levels(test, shape != BARE_FLOATS && shape != FUSED_FLOATS, 0.023);
}

static void check_form(kernel_case *test, form shape, int64_t columns, bool has_zero)
{
    add_the_rest(test, shape, columns, has_zero);
    check_kernels(test, shape >= FUSED_FLOATS ? 2e-4 : 0);
}

static void convolutions(void)
{
    uint64_t random = 1;
    for (int i = 0; i < 3 * FORM_COUNT; i++) {
        kernel_case test;
        case_start(&test, "heft.IntegerConv", &random);
        bool depthwise = i % 3 == 2;
        int64_t groups = depthwise ? pick(&random, 2, 40) : 1 + i % 3;
        int64_t inputs = depthwise ? 1 : pick(&random, 1, 20);
        int64_t outputs = groups * (depthwise ? 1 : pick(&random, 1, 100 / groups));
        int64_t taps = pick(&random, 1, 3);
        int64_t pad = i % 2 ? taps / 2 : 0;
        heft_set_int(test.node, "group", groups);
        heft_set_ints(test.node, "strides", (int64_t[]){pick(&random, 1, 2), 1}, 2);
        heft_set_ints(test.node, "pads", (int64_t[]){pad, pad, pad, pad}, 4);
        add_factors(&test, SHAPE(2, groups * inputs, 7, 5), SHAPE(outputs, inputs, taps, taps));
        check_form(&test, (form)(i % FORM_COUNT), outputs, pad == 0);
    }
}

static void matrix_products(void)
{
    uint64_t random = 2;
    for (int i = 0; i < 2 * FORM_COUNT; i++) {
        kernel_case test;
        case_start(&test, "heft.IntegerMatMul", &random);
        int64_t rows = i % 4 ? pick(&random, 2, 70) : 1;
        int64_t depth = pick(&random, 1, 70);
        int64_t columns = pick(&random, 1, 140);
        add_factors(&test, SHAPE(1, rows, depth), SHAPE(depth, columns));
        check_form(&test, (form)(i % FORM_COUNT), columns, i % 2);
    }
}

const case_generator unsigned_products_cases[] = {
    {GENERATOR(convolutions), "simd dnnl"},
    {GENERATOR(matrix_products), "simd dnnl"},
    {0},
};
