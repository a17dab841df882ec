/* Quantised tensors, and products in a lower precision. */
#include <math.h>
#include <string.h>

#include "engines/cases/cases.h"
#include "ops/quantized/integer_product.h"
#include "ops/quantized/matmul_nbits.h"

static bool one_in(kernel_case *test, int count)
{
    return heft_random_between(test->random, 1, count) == 1;
}

static heft_type byte_type(kernel_case *test)
{
    return one_in(test, 2) ? HEFT_INT8 : HEFT_UINT8;
}

/* Over the whole range, and often at its ends, where 16-bit sums would saturate. */
static void fill_levels(kernel_case *test, const heft_array *array, heft_type type)
{
    int64_t low = heft_integer_lowest(type);
    for (int64_t i = 0; i < heft_array_count(array); i++) {
        int64_t level = heft_random_between(test->random, -40, 295);
        heft_put_int(array, i, low + heft_clamp(level, 0, UINT8_MAX));
    }
}

static void add_levels(kernel_case *test, heft_type type, bool constant, int rank,
                       const int64_t *dims)
{
    fill_levels(test, (constant ? case_constant : case_input)(test, type, rank, dims), type);
}

static void add_scale_and_zero(kernel_case *test, heft_type type, double scale)
{
    if (type) {
        case_scalar(test, HEFT_FLOAT32, scale);
        add_levels(test, type, true, 0, NULL);
    } else {
        case_absent(test);
        case_absent(test);
    }
}

static void add_zero_points(kernel_case *test, int64_t columns)
{
    if (one_in(test, 4))
        case_absent(test);
    else
        add_levels(test, test->inputs[HEFT_INTEGER_X].type, one_in(test, 2), 0, NULL);
    if (one_in(test, 2))
        case_absent(test);
    else
        fill_levels(test, case_constant(test, HEFT_INT32, SHAPE(columns)),
                    test->inputs[HEFT_INTEGER_W].type);
    if (one_in(test, 2))
        case_absent(test);
    else
        case_constant(test, HEFT_INT32, SHAPE(columns));
}

static void add_scales(kernel_case *test, int64_t columns)
{
    case_scalar(test, HEFT_FLOAT32, 0.003);
    const heft_array *scales = case_constant(test, HEFT_FLOAT32, SHAPE(columns));
    for (int64_t i = 0; i < columns; i++)
        heft_put(scales, i, 0.004 + heft_get(scales, i) / 1000);
}

/* Adds what follows X and W, and checks the case. Without floats to add, results are exact. */
static void check_integer_product(kernel_case *test, int form, const heft_array *y, int64_t columns)
{
    add_zero_points(test, columns);
    if (form == 0) {
        check_kernels(test, 0);
        return;
    }
    add_scales(test, columns);
    bool is_bare = form == 1;
    heft_type residual = form == 2 ? HEFT_NO_TYPE : byte_type(test);
    if (is_bare)
        case_absent(test);
    else
        case_constant(test, HEFT_FLOAT32, SHAPE(columns));
    if (is_bare || one_in(test, 3))
        case_absent(test);
    else
        case_input(test, residual ? residual : HEFT_FLOAT32, y->rank, y->dims);
    add_scale_and_zero(test, is_bare ? HEFT_NO_TYPE : residual, 0.021);
    add_scale_and_zero(test, form == 3 ? byte_type(test) : HEFT_NO_TYPE, 0.017);
    add_scale_and_zero(test, is_bare || !one_in(test, 3) ? byte_type(test) : HEFT_NO_TYPE, 0.023);
    static const heft_activation activations[] = {
        {0}, {HEFT_ACT_RELU}, {HEFT_ACT_CLIP, -1, 2}, {HEFT_ACT_SILU}};
    if (!is_bare)
        heft_activation_attach(test->node, activations[heft_random_between(test->random, 0, 3)]);
    check_kernels(test, is_bare ? 0 : 2e-4);
}

/* Gives the shapes of X, W and the result. */
static void draw_conv(kernel_case *test, bool depthwise, heft_array shapes[3])
{
    uint64_t *random = test->random;
    int axes = one_in(test, 4) ? 1 : 2;
    int64_t groups = depthwise ? heft_random_between(random, 2, 40) : 1 + 2 * one_in(test, 4);
    int64_t channels = depthwise ? 1 : heft_random_between(random, 1 + (groups > 1), 12);
    int64_t filters = groups * (depthwise ? 1 : heft_random_between(random, 1, 80 / groups));
    int64_t images = heft_random_between(random, 1, 2);
    shapes[0] = (heft_array){.rank = 2 + axes, .dims = {images, groups * channels}};
    shapes[1] = (heft_array){.rank = 2 + axes, .dims = {filters, channels}};
    shapes[2] = (heft_array){.rank = 2 + axes, .dims = {images, filters}};
    int64_t strides[2];
    int64_t dilations[2];
    int64_t pads[4];
    int64_t most_padding = one_in(test, 3) ? 0 : 2;
    for (int i = 0; i < axes; i++) {
        int64_t taps = shapes[1].dims[2 + i] = heft_random_between(random, 1, 3);
        strides[i] = heft_random_between(random, 1, 2);
        dilations[i] = 1 + one_in(test, 4);
        pads[i] = heft_random_between(random, 0, most_padding);
        pads[axes + i] = heft_random_between(random, 0, most_padding);
        int64_t spare = heft_random_between(random, 0, axes == 1 ? 70 : 7);
        shapes[0].dims[2 + i] = (taps - 1) * dilations[i] + 1 + spare;
        shapes[2].dims[2 + i] = (spare + pads[i] + pads[axes + i]) / strides[i] + 1;
    }
    heft_set_int(test->node, "group", groups);
    heft_set_ints(test->node, "strides", strides, axes);
    heft_set_ints(test->node, "dilations", dilations, axes);
    heft_set_ints(test->node, "pads", pads, 2 * (int64_t)axes);
}

static void draw_matmul(kernel_case *test, heft_array shapes[3])
{
    int64_t rows = heft_random_between(test->random, 1, one_in(test, 3) ? 40 : 7);
    int64_t depth = heft_random_between(test->random, 1, 80);
    int64_t columns = heft_random_between(test->random, 1, 140);
    int64_t batch = heft_random_between(test->random, 1, 2);
    shapes[0] = (heft_array){.rank = 3, .dims = {batch, rows, depth}};
    shapes[1] = (heft_array){.rank = 2, .dims = {depth, columns}};
    shapes[2] = (heft_array){.rank = 3, .dims = {batch, rows, columns}};
}

static void integer_products(void)
{
    uint64_t random = 1;
    for (int i = 0; i < 96; i++) {
        bool is_conv = i % 3 != 0;
        kernel_case test;
        heft_array shapes[3];
        case_start(&test, is_conv ? "heft.IntegerConv" : "heft.IntegerMatMul", &random);
        if (is_conv)
            draw_conv(&test, i % 3 == 2, shapes);
        else
            draw_matmul(&test, shapes);
        add_levels(&test, byte_type(&test), false, shapes[0].rank, shapes[0].dims);
        add_levels(&test, byte_type(&test), true, shapes[1].rank, shapes[1].dims);
        check_integer_product(&test, i % 4, &shapes[2], shapes[1].dims[is_conv ? 0 : 1]);
    }
}

static void small_filters(void)
{
    uint64_t random = 7;
    for (int i = 0; i < 20; i++) {
        kernel_case test;
        case_start(&test, "heft.IntegerConv", &random);
        bool is_wide = i % 5 == 0;
        int64_t channels = heft_random_between(&random, 8, is_wide ? 9 : 40);
        int64_t filters = heft_random_between(&random, 8, is_wide ? 9 : 70);
        int64_t height = heft_random_between(&random, 3, 5);
        int64_t width = is_wide ? 70 : heft_random_between(&random, 3, 6);
        int64_t pads[4];
        for (int side = 0; side < 4; side++)
            pads[side] = heft_random_between(&random, 0, 2);
        heft_set_ints(test.node, "pads", pads, 4);
        heft_array y = {.rank = 4,
                        .dims = {1 + i % 3 / 2, filters, height + pads[0] + pads[2] - 2,
                                 width + pads[1] + pads[3] - 2}};
        add_levels(&test, byte_type(&test), false, SHAPE(y.dims[0], channels, height, width));
        add_levels(&test, HEFT_INT8, true, SHAPE(filters, channels, 3, 3));
        check_integer_product(&test, i % 4, &y, filters);
    }
}

/* Winograd's sums are four times as large. Those of the first depth just fit in 32 bits. */
static void the_largest_sums_are_exact(void)
{
    uint64_t random = 8;
    for (int64_t channels = 1827; channels <= 1828; channels++) {
        kernel_case test;
        case_start(&test, "heft.IntegerConv", &random);
        const heft_array *x = case_input(&test, HEFT_UINT8, SHAPE(1, channels, 3, 3));
        const heft_array *w = case_constant(&test, HEFT_INT8, SHAPE(8, channels, 3, 3));
        memset(x->data, UINT8_MAX, (size_t)heft_array_count(x));
        memset(w->data, INT8_MIN, (size_t)heft_array_count(w));
        check_kernels(&test, 0);
    }
}

/* Tiles that widen by shifts hold part of a sum in 16 bits. The first weights fill its lower byte
 * as fast as can be, and the others its upper byte, each way. */
static void deep_sums_are_exact(void)
{
    static const int8_t pairs[][2] = {{1, 0}, {64, 64}, {-64, -64}};
    static const int64_t depths[] = {512, 516, 1301};
    uint64_t random = 9;
    for (int i = 0; i < 3; i++) {
        const int64_t columns = 19;
        kernel_case test;
        case_start(&test, "heft.IntegerMatMul", &random);
        add_levels(&test, HEFT_UINT8, false, SHAPE(5 + i, depths[i]));
        add_levels(&test, HEFT_INT8, true, SHAPE(depths[i], columns));
        memset(test.inputs[HEFT_INTEGER_X].data, UINT8_MAX, (size_t)depths[i]);
        for (int64_t k = 0; k < depths[i]; k++)
            for (int column = 0; column < 3; column++)
                heft_put_int(&test.inputs[HEFT_INTEGER_W], k * columns + column,
                             pairs[column][k % 2]);
        check_kernels(&test, 0);
    }
}

static void small_depthwise_filters(void)
{
    uint64_t random = 6;
    for (int i = 0; i < 16; i++) {
        kernel_case test;
        case_start(&test, "heft.IntegerConv", &random);
        int64_t channels = heft_random_between(&random, 1, 40);
        int64_t height = heft_random_between(&random, 3, i ? 9 : 40);
        int64_t strides[2] = {heft_random_between(&random, 1, 4), 1 + i % 2};
        int64_t pads[4];
        for (int side = 0; side < 4; side++)
            pads[side] = heft_random_between(&random, 0, 3);
        heft_set_int(test.node, "group", channels);
        heft_set_ints(test.node, "strides", strides, 2);
        heft_set_ints(test.node, "pads", pads, 4);
        add_levels(&test, HEFT_UINT8, false, SHAPE(1 + i % 3 / 2, channels, height, 3 + 2 * i));
        add_levels(&test, HEFT_INT8, true, SHAPE(channels, 1, 3, 3));
        add_levels(&test, HEFT_UINT8, true, 0, NULL);
        case_absent(&test);
        if (i % 4 < 2)
            case_absent(&test);
        else
            case_constant(&test, HEFT_INT32, SHAPE(channels));
        add_scales(&test, channels);
        for (int input = HEFT_INTEGER_BIAS; input < HEFT_INTEGER_Y_SCALE; input++)
            case_absent(&test);
        add_scale_and_zero(&test, byte_type(&test), 0.023);
        heft_activation_attach(test.node, (heft_activation){i % 3 ? HEFT_ACT_NONE : HEFT_ACT_RELU});
        check_kernels(&test, 0);
    }
}

static void conversions_are_exact(void)
{
    static const char *const names[] = {"QuantizeLinear", "DequantizeLinear",
                                        "DynamicQuantizeLinear"};
    uint64_t random = 2;
    for (int i = 0; i < 36; i++) {
        kernel_case test;
        case_start(&test, names[i % 3], &random);
        heft_array shape = random_shape(&random, 0, 4);
        heft_type type = byte_type(&test);
        if (i % 3 == 1) {
            add_levels(&test, type, false, shape.rank, shape.dims);
        } else {
            const heft_array *x = case_input(&test, HEFT_FLOAT32, shape.rank, shape.dims);
            heft_put(x, 0, i % 2 ? NAN : 2.5 / 64); /* a tie */
        }
        if (i % 3 == 2) {
            case_add_output(&test);
            case_add_output(&test);
        } else {
            add_scale_and_zero(&test, type, i % 2 ? 0.013 : 1.0 / 64);
        }
        check_kernels(&test, 0);
    }
}

static void sums_of_levels(void)
{
    static const int64_t operands[][3] = {{0, 1, 2}, {3, 4, 5}, {8, 9}, {10, 6, 7}};
    uint64_t random = 21;
    for (int i = 0; i < 16; i++) {
        kernel_case test;
        case_start(&test, "heft.Chain", &random);
        heft_array shape = random_shape(&random, 1, 4);
        for (int term = 0; term < 2; term++) {
            heft_type type = byte_type(&test);
            add_levels(&test, type, false, shape.rank, shape.dims);
            add_scale_and_zero(&test, type, i % 2 ? 0.013 + 0.004 * term : 1.0 / 64);
        }
        add_scale_and_zero(&test, byte_type(&test), i % 2 ? 0.021 : 1.0 / 32);
        heft_set_string(test.node, "step0", "DequantizeLinear");
        heft_set_ints(test.node, "step0_inputs", operands[0], 3);
        heft_set_string(test.node, "step1", "DequantizeLinear");
        heft_set_ints(test.node, "step1_inputs", operands[1], 3);
        heft_set_string(test.node, "step2", "Add");
        heft_set_ints(test.node, "step2_inputs", operands[2], 2);
        heft_set_string(test.node, "step3", "QuantizeLinear");
        heft_set_ints(test.node, "step3_inputs", operands[3], 3);
        check_kernels(&test, 0);
    }
}

static void products_of_two_inputs(void)
{
    uint64_t random = 22;
    for (int i = 0; i < 40; i++) {
        const int64_t a[] = {2, i % 3 ? 3 : 1, pick(&random, 1, i % 8 ? 20 : 300),
                             pick(&random, 1, 90)};
        const int64_t b[] = {i % 2 ? 2 : 1, 3, a[3], pick(&random, 1, 140)};
        const int a_rank = 1 + i % 4;
        const int b_rank = 1 + i / 4 % 4;
        kernel_case test;
        case_start(&test, "heft.ByteMatMul", &random);
        add_levels(&test, byte_type(&test), false, a_rank, a + 4 - a_rank);
        add_levels(&test, byte_type(&test), false, b_rank, b_rank == 1 ? b + 2 : b + 4 - b_rank);
        for (int operand = 0; operand < 2; operand++) {
            if (one_in(&test, 3))
                case_absent(&test);
            else
                add_levels(&test, test.inputs[operand].type, one_in(&test, 2), 0, NULL);
        }
        check_kernels(&test, 0);
    }
}

/* A scale for the whole tensor, for each place along an axis, or for each block of places. */
static void conversions_by_axis_and_block(void)
{
    static const char *const names[] = {"QuantizeLinear", "DequantizeLinear",
                                        "com.microsoft.QuantizeLinear",
                                        "com.microsoft.DequantizeLinear"};
    static const heft_type types[] = {HEFT_INT8, HEFT_UINT8, HEFT_INT16, HEFT_UINT16,
                                      HEFT_INT4, HEFT_UINT4, HEFT_INT32};
    uint64_t random = 12;
    for (int i = 0; i < 12 * HEFT_COUNT(types); i++) {
        const heft_type type = types[i % HEFT_COUNT(types)];
        const bool quantizes = i % 2 == 0;
        if (quantizes && type == HEFT_INT32)
            continue;
        kernel_case test;
        case_start(&test, names[i % 4], &random);
        heft_array shape = random_shape(&random, 1, 4);
        case_input(&test, quantizes ? HEFT_FLOAT32 : type, shape.rank, shape.dims);

        const int64_t axis = pick(&random, 0, shape.rank - 1);
        heft_set_int(test.node, "axis", axis);
        heft_array scales = heft_array_make(HEFT_FLOAT32, i % 3 > 0, &shape.dims[axis], NULL);
        if (i % 3 == 2 && i % 4 < 2) {
            const int64_t block = pick(&random, 2, 40);
            heft_set_int(test.node, "block_size", block);
            scales = shape;
            scales.dims[axis] = heft_ceil_div(shape.dims[axis], block);
        }
        heft_array *scale = case_constant(&test, HEFT_FLOAT32, scales.rank, scales.dims);
        for (int64_t k = 0; k < heft_array_count(scale); k++)
            heft_put(scale, k, (double)pick(&random, 1, 200) / 1024);
        if (type != HEFT_INT32)
            (one_in(&test, 2) ? case_constant : case_input)(&test, type, scales.rank, scales.dims);
        check_kernels(&test, 0);
    }
}

/* Quotients at and next to ties, where one that is not rounded rightly gives another level. */
static void quotients_near_ties(void)
{
    uint64_t random = 13;
    for (int i = 0; i < 40; i++) {
        const float scale = (float)ldexp(1 + heft_random_unit(&random), i - 30);
        kernel_case test;
        case_start(&test, "QuantizeLinear", &random);
        const heft_array *x = case_input(&test, HEFT_FLOAT32, SHAPE(3 * 520));
        for (int64_t k = 0; k < heft_array_count(x); k++) {
            const int64_t level = k / 3 - 260;
            float tie = ((float)level + 0.5F) * scale;
            heft_put(x, k, k % 3 ? nextafterf(tie, k % 3 == 1 ? INFINITY : -INFINITY) : tie);
        }
        heft_put(x, 0, i % 2 ? NAN : INFINITY);
        add_scale_and_zero(&test, byte_type(&test), scale);
        check_kernels(&test, 0);
    }
}

static void bytes_are_pooled(void)
{
    uint64_t random = 3;
    for (int i = 0; i < 10; i++) {
        kernel_case test;
        case_start(&test, "MaxPool", &random);
        add_levels(&test, byte_type(&test), false,
                   SHAPE(2, heft_random_between(&random, 1, 140), 7, 6));
        heft_set_ints(test.node, "kernel_shape", (const int64_t[]){3, 2}, 2);
        heft_set_ints(test.node, "strides", (const int64_t[]){2, 1 + i % 2}, 2);
        heft_set_ints(test.node, "pads", (const int64_t[]){1, 0, i % 3, 1}, 4);
        heft_set_int(test.node, "ceil_mode", i % 4 == 0);
        check_kernels(&test, 0);
    }
}

static void blocks(void)
{
    uint64_t random = 4;
    for (int i = 0; i < 72; i++) {
        int64_t bits = i % 2 ? 4 : 8;
        int64_t size = 16 << heft_random_between(&random, 0, 4);
        int64_t depth = heft_random_between(&random, 1, 300);
        int64_t columns = heft_random_between(&random, 1, 140);
        int64_t blocks = heft_ceil_div(depth, size);
        int64_t rows = i % 25 == 0 ? 260 : heft_random_between(&random, 1, i % 5 ? 4 : 20);
        kernel_case test;
        case_start(&test, "heft.BlockMatMul", &random);
        case_input(&test, HEFT_FLOAT32, SHAPE(rows, depth));
        add_levels(&test, HEFT_UINT8, true, SHAPE(columns, blocks, size * bits / 8));
        heft_array *scales = case_constant(&test, HEFT_FLOAT32, SHAPE(columns * blocks));
        /* These fit bfloat16, and then only float16. */
        for (int64_t k = 0; i % 7 < 4 && k < columns * blocks; k++)
            heft_put(scales, k,
                     (double)heft_random_between(&random, 1, i % 7 < 2 ? 255 : 2047) / 256);
        if (i % 3 == 0)
            case_absent(&test);
        else if (i % 3 == 1)
            add_levels(&test, HEFT_UINT8, true, SHAPE(columns * heft_ceil_div(blocks * bits, 8)));
        else
            case_constant(&test, HEFT_FLOAT32, SHAPE(columns, blocks));
        if (one_in(&test, 2))
            case_constant(&test, HEFT_FLOAT32, SHAPE(columns));
        else
            case_absent(&test);
        if (one_in(&test, 2))
            case_input(&test, HEFT_FLOAT32, SHAPE(rows, columns));
        else
            case_absent(&test);
        if (one_in(&test, 3))
            case_input(&test, HEFT_FLOAT32, SHAPE(rows, columns));
        if (one_in(&test, 3))
            heft_activation_attach(test.node, (heft_activation){HEFT_ACT_SILU});
        heft_set_int(test.node, "accuracy_level", i < 24 ? 0 : 4);
        heft_set_int(test.node, "N", columns);
        heft_set_int(test.node, "K", depth);
        heft_set_int(test.node, "bits", bits);
        heft_set_int(test.node, "block_size", size);
        check_kernels(&test, 1e-5);
    }
}

static void add_selections(kernel_case *test, int64_t rows, int64_t experts)
{
    const heft_array *selections =
        case_input(test, HEFT_INT64, SHAPE(rows, pick(test->random, 1, 3)));
    for (int64_t i = 0; i < heft_array_count(selections); i++)
        heft_put_int(selections, i, pick(test->random, 0, experts - 1));
}

static void experts(void)
{
    uint64_t random = 6;
    for (int i = 0; i < 24; i++) {
        const bool has_blocks = i % 2;
        const int64_t count = pick(&random, 1, 4);
        const int64_t rows = pick(&random, 1, i % 5 ? 5 : 200);
        const int64_t blocks = pick(&random, 1, 3);
        const int64_t columns = has_blocks ? 64 * pick(&random, 1, 2) : pick(&random, 1, 90);
        kernel_case test;
        case_start(&test, has_blocks ? "heft.GroupedBlockMatMul" : "GroupedMatMul", &random);
        case_input(&test, HEFT_FLOAT32, SHAPE(rows, 32 * blocks));
        if (has_blocks) {
            add_levels(&test, HEFT_UINT8, true, SHAPE(count, columns, 16 * blocks));
            case_constant(&test, HEFT_FLOAT32, SHAPE(count, columns, blocks));
            add_levels(&test, HEFT_UINT8, true, SHAPE(count, columns, (blocks + 1) / 2));
            case_constant(&test, HEFT_FLOAT32, SHAPE(count, columns));
            add_selections(&test, rows, count);
            heft_set_int(test.node, "groups", count);
            heft_set_int(test.node, "N", count * columns);
            heft_set_int(test.node, "K", 32 * blocks);
            heft_set_int(test.node, "block_size", 32);
            heft_set_int(test.node, "accuracy_level", i % 4 == 1 ? 4 : 0);
        } else {
            const int64_t sizes[] = {32 * blocks, columns};
            case_constant(&test, HEFT_FLOAT32,
                          SHAPE(count, sizes[i / 2 % 2], sizes[1 - i / 2 % 2]));
            add_selections(&test, rows, count);
            if (i % 3)
                case_constant(&test, HEFT_FLOAT32, SHAPE(count, columns));
            heft_set_int(test.node, "transB", i / 2 % 2);
        }
        check_kernels(&test, 1e-5);
    }
}

static void narrow_products_stay_near_reference(void)
{
    static const heft_precision precisions[] = {HEFT_PRECISION_INT16, HEFT_PRECISION_INT8};
    static const double tolerances[] = {5e-3, 1e-1};
    uint64_t random = 5;
    for (int i = 0; i < 24; i++) {
        bool is_conv = i % 2;
        kernel_case test;
        heft_array shapes[3];
        case_start(&test, is_conv ? "heft.Conv" : "heft.MatMul", &random);
        if (is_conv)
            draw_conv(&test, false, shapes);
        else
            draw_matmul(&test, shapes);
        case_input(&test, HEFT_FLOAT32, shapes[0].rank, shapes[0].dims);
        case_constant(&test, HEFT_FLOAT32, shapes[1].rank, shapes[1].dims);
        case_constant(&test, HEFT_FLOAT32, SHAPE(shapes[1].dims[is_conv ? 0 : 1]));
        if (one_in(&test, 2))
            case_input(&test, HEFT_FLOAT32, shapes[2].rank, shapes[2].dims);
        if (!is_conv)
            heft_set_float(test.node, "alpha", 0.5F);
        heft_activation_attach(
            test.node, (heft_activation){i % 3 ? HEFT_ACT_NONE : HEFT_ACT_LEAKY_RELU, 0.1F});
        test.precision = precisions[i / 2 % 2];
        check_kernels(&test, tolerances[i / 2 % 2]);
    }
}

/* Every input gets the highest level, and every weight is the largest. */
static void rounded_weights_never_saturate(void)
{
    uint64_t random = 12;
    kernel_case test;
    case_start(&test, "heft.Conv", &random);
    const heft_array *x = case_input(&test, HEFT_FLOAT32, SHAPE(1, 64, 3, 3));
    const heft_array *w = case_constant(&test, HEFT_FLOAT32, SHAPE(20, 64, 1, 1));
    for (int64_t i = 0; i < heft_array_count(x); i++)
        heft_put(x, i, 1);
    for (int64_t i = 0; i < heft_array_count(w); i++)
        heft_put(w, i, i / 64 % 2 ? 1 : -1);
    test.precision = HEFT_PRECISION_INT8;
    check_kernels(&test, 1e-2);
}

/* Each row is `offset`, noise, and one `spike` that the weights ignore. Their columns add up to
 * nothing, so the results come from the noise alone. */
static void check_uneven_rows(double offset, double spike, double tolerance)
{
    const int64_t rows = 50;
    const int64_t depth = 311;
    const int64_t columns = 70;
    uint64_t random = 11;
    kernel_case test;
    case_start(&test, "heft.MatMul", &random);
    const heft_array *a = case_input(&test, HEFT_FLOAT32, SHAPE(rows, depth));
    const heft_array *b = case_constant(&test, HEFT_FLOAT32, SHAPE(depth, columns));
    for (int64_t i = 0; i < rows * depth; i++)
        heft_put(a, i, offset + (i % depth == 0 ? spike : heft_get(a, i)));
    for (int64_t i = 0; i < depth * columns; i++) {
        if (i / columns % 2 == 0)
            heft_put(b, i, i < columns ? 0 : -heft_get(b, i - columns));
    }
    test.precision = HEFT_PRECISION_INT8;
    check_kernels(&test, tolerance);
}

static void large_numbers_leave_levels_for_the_rest(void)
{
    check_uneven_rows(0, 40, 0.15); /* 0.38 without spreading */
    check_uneven_rows(4, 0, 0.12);  /* 0.17 without its signs */
}

/* The operators as a file has them, with no epilogue. */
static void unfused_products_are_narrowed(void)
{
    uint64_t random = 13;
    for (int is_conv = 0; is_conv < 2; is_conv++) {
        kernel_case test;
        case_start(&test, is_conv ? "Conv" : "MatMul", &random);
        case_input(&test, HEFT_FLOAT32, is_conv ? 3 : 2, (const int64_t[]){2, 24, 9});
        case_constant(&test, HEFT_FLOAT32, is_conv ? 3 : 2, (const int64_t[]){24, 24, 3});
        test.precision = HEFT_PRECISION_INT16;
        check_kernels(&test, 5e-3);
    }
}

const case_generator quantized_cases[] = {
    {GENERATOR(integer_products), "simd"},
    {GENERATOR(products_of_two_inputs), "simd"},
    {GENERATOR(sums_of_levels), "simd"},
    {GENERATOR(small_filters), "simd"},
    {GENERATOR(the_largest_sums_are_exact), "simd"},
    {GENERATOR(deep_sums_are_exact), "simd"},
    {GENERATOR(small_depthwise_filters), "simd"},
    {GENERATOR(conversions_are_exact), "simd"},
    {GENERATOR(conversions_by_axis_and_block), "simd"},
    {GENERATOR(quotients_near_ties), "simd"},
    {GENERATOR(bytes_are_pooled), "simd"},
    {GENERATOR(experts), "simd"},
    {GENERATOR(blocks), "simd"},
    {GENERATOR(narrow_products_stay_near_reference), "simd"},
    {GENERATOR(rounded_weights_never_saturate), "simd"},
    {GENERATOR(large_numbers_leave_levels_for_the_rest), "simd"},
    {GENERATOR(unfused_products_are_narrowed), "simd"},
    {0},
};
