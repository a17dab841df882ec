#include "engines/gpu/engine.h"
#include "engines/gpu/products/conv_shape.h"
#include "support/fused_case.h"
#include "support/gpu.h"

static const double tolerance = 1e-5;

static int64_t pick(uint64_t *random, int64_t low, int64_t high)
{
    return heft_random_between(random, low, high);
}

/* Half the cases choose their tiles and parts as they would on a large GPU. */
static void start_case(kernel_case *test, const char *operator_name, uint64_t *random)
{
    static heft_device large;
    gpu_case_start(test, operator_name, random);
    if (!test->device->limits.is_host_processor || pick(random, 0, 1))
        return;
    large = *test->device;
    large.limits.is_host_processor = false;
    large.limits.compute_units = 128;
    test->device = &large;
}

static void add_weights(kernel_case *test, bool constant, int rank, const int64_t *dims)
{
    (constant ? case_constant : case_input)(test, HEFT_FLOAT32, rank, dims);
}

/* ---- MatMul ---- */

static void check_fused(uint64_t *random, int64_t rows, int64_t depth, int64_t columns,
                        bool constant)
{
    kernel_case test;
    start_case(&test, "heft.MatMul", random);
    case_input(&test, HEFT_FLOAT32, SHAPE(rows, depth));
    add_weights(&test, constant, SHAPE(depth, columns));
    case_scale_weights(&test, depth);
    case_epilogue(&test, columns, SHAPE(rows, columns));
    heft_set_float(test.node, "alpha", pick(random, 0, 1) ? 1 : -0.5F);
    check_kernels(&test, tolerance);
}

static void check_both_ways(uint64_t *random, int a_rank, const int64_t *a_dims, int b_rank,
                            const int64_t *b_dims)
{
    for (int constant = 0; constant < 2; constant++) {
        kernel_case test;
        start_case(&test, "MatMul", random);
        case_input(&test, HEFT_FLOAT32, a_rank, a_dims);
        add_weights(&test, constant, b_rank, b_dims);
        check_kernels(&test, tolerance);
    }
}

static void matrices(void **state)
{
    (void)state;
    uint64_t random = 1;
    for (int i = 0; i < 16; i++) {
        int64_t unit = i % 4 < 2 ? 1 : 4; /* whole quads take the wide loads */
        int64_t rows = unit * pick(&random, 1, 150 / unit);
        int64_t depth = unit * pick(&random, 1, 70 / unit);
        check_fused(&random, rows, depth, unit * pick(&random, 1, 150 / unit), i % 2);
    }
    check_fused(&random, 257, 33, 131, true);
    check_fused(&random, 20, 1100, 36, false);
    assert_engine_checked(&heft_gpu_engine, "matmul");
}

static void few_rows(void **state)
{
    (void)state;
    uint64_t random = 2;
    for (int64_t rows = 1; rows <= 10; rows++) {
        int64_t unit = rows % 3 ? 1 : 4;
        int64_t depth = unit * pick(&random, 1, 300 / unit);
        check_fused(&random, rows, depth, unit * pick(&random, 1, 140 / unit), rows % 2);
    }
    check_fused(&random, 1, 1300, 131, true);
    assert_engine_checked(&heft_gpu_engine, "matmul_vector");
}

static void batches_broadcast(void **state)
{
    (void)state;
    uint64_t random = 3;
    check_both_ways(&random, SHAPE(2, 3, 19, 17), SHAPE(2, 3, 17, 21));
    check_both_ways(&random, SHAPE(2, 3, 5, 17), SHAPE(17, 33));
    check_both_ways(&random, SHAPE(2, 3, 1, 17), SHAPE(1, 1, 17, 32));
    check_both_ways(&random, SHAPE(2, 3, 5, 72), SHAPE(2, 1, 72, 16));
    check_both_ways(&random, SHAPE(2, 1, 2, 1, 5, 9), SHAPE(3, 1, 2, 9, 6));
    check_both_ways(&random, SHAPE(5, 9), SHAPE(2, 3, 9, 6));
}

static void vectors(void **state)
{
    (void)state;
    uint64_t random = 4;
    check_both_ways(&random, SHAPE(37), SHAPE(37));
    check_both_ways(&random, SHAPE(37), SHAPE(2, 37, 18));
    check_both_ways(&random, SHAPE(3, 11, 36), SHAPE(36));
}

static void no_depth_leaves_the_epilogue(void **state)
{
    (void)state;
    uint64_t random = 5;
    for (int i = 0; i < 4; i++)
        check_fused(&random, 7, 0, 70, i % 2);
    check_both_ways(&random, SHAPE(2, 3, 0), SHAPE(2, 0, 5));
}

static void every_activation(void **state)
{
    (void)state;
    uint64_t random = 6;
    for (heft_activation_kind kind = HEFT_ACT_RELU; kind <= HEFT_ACT_GELU_TANH; kind++) {
        kernel_case test;
        start_case(&test, "heft.MatMul", &random);
        case_input(&test, HEFT_FLOAT32, SHAPE(9, 20));
        case_constant(&test, HEFT_FLOAT32, SHAPE(20, 30));
        heft_activation_attach(test.node, (heft_activation){kind, 0.125F, 0.75F});
        check_kernels(&test, tolerance);
    }
}

/* ---- Convolutions ---- */

typedef struct conv_case {
    int rank;
    int64_t images;
    int64_t groups;
    int64_t channels; /* in a group, as are the filters */
    int64_t filters;
    heft_window_axis axes[3]; /* without their outputs */
    bool variable_filter;
} conv_case;

static heft_window_axis axis_of(int64_t input, int64_t taps, int64_t stride, int64_t pad)
{
    return (heft_window_axis){input, 0, taps, stride, 1, pad, pad};
}

static int64_t window_size(const heft_window_axis *axis)
{
    return (axis->taps - 1) * axis->dilation + 1;
}

static conv_case random_case(uint64_t *random, int rank)
{
    conv_case conv = {.rank = rank};
    conv.images = pick(random, 1, 2);
    conv.groups = pick(random, 0, 2) ? 1 : 3;
    conv.channels = pick(random, 0, 1) ? pick(random, 1, 9) : 4 * pick(random, 1, 3);
    conv.filters = pick(random, 1, 70 / conv.groups);
    for (heft_window_axis *axis = conv.axes; axis < conv.axes + rank; axis++) {
        axis->taps = pick(random, 1, rank == 3 ? 3 : 4);
        axis->stride = pick(random, 1, 3);
        axis->dilation = pick(random, 1, 2);
        axis->pad_before = pick(random, 0, 4 - rank);
        axis->pad_after = pick(random, 0, 4 - rank);
        int64_t shortest = heft_max(window_size(axis) - axis->pad_before - axis->pad_after, 1);
        axis->input = shortest + pick(random, 0, rank == 1 ? 60 : 18 / rank);
    }
    return conv;
}

/* Sets the attributes, and adds the input and a filter with these leading dimensions. */
static void add_factors(kernel_case *test, const conv_case *conv, int64_t first, int64_t second)
{
    int64_t x[5] = {conv->images, conv->groups * conv->channels};
    int64_t w[5] = {first, second};
    int64_t strides[3];
    int64_t dilations[3];
    int64_t pads[6];
    int64_t depth = conv->channels;
    for (int i = 0; i < conv->rank; i++) {
        const heft_window_axis *axis = &conv->axes[i];
        x[2 + i] = axis->input;
        w[2 + i] = axis->taps;
        strides[i] = axis->stride;
        dilations[i] = axis->dilation;
        pads[i] = axis->pad_before;
        pads[conv->rank + i] = axis->pad_after;
        depth *= axis->taps;
    }
    heft_set_int(test->node, "group", conv->groups);
    heft_set_ints(test->node, "strides", strides, conv->rank);
    heft_set_ints(test->node, "dilations", dilations, conv->rank);
    heft_set_ints(test->node, "pads", pads, 2 * (int64_t)conv->rank);
    case_input(test, HEFT_FLOAT32, 2 + conv->rank, x);
    add_weights(test, !conv->variable_filter, 2 + conv->rank, w);
    case_scale_weights(test, depth);
}

static void check_conv(uint64_t *random, conv_case conv)
{
    int64_t y[5] = {conv.images, conv.groups * conv.filters};
    for (int i = 0; i < conv.rank; i++) {
        const heft_window_axis *axis = &conv.axes[i];
        int64_t padded = axis->input + axis->pad_before + axis->pad_after;
        y[2 + i] = (padded - window_size(axis)) / axis->stride + 1;
    }
    kernel_case test;
    start_case(&test, "heft.Conv", random);
    add_factors(&test, &conv, y[1], conv.channels);
    case_epilogue(&test, y[1], 2 + conv.rank, y);
    check_kernels(&test, tolerance);
}

static void random_windows(void **state)
{
    (void)state;
    uint64_t random = 7;
    for (int i = 0; i < 24; i++) {
        conv_case conv = random_case(&random, 1 + i % 3);
        conv.variable_filter = i % 4 == 0;
        check_conv(&random, conv);
    }
    assert_engine_checked(&heft_gpu_engine, "conv");
    assert_engine_checked(&heft_gpu_engine, "conv_direct");
}

static void check_square(uint64_t *random, int64_t channels, int64_t filters, heft_window_axis axis)
{
    conv_case conv = {.rank = 2, .images = 1, .groups = 1, .channels = channels};
    conv.filters = filters;
    conv.axes[0] = conv.axes[1] = axis;
    check_conv(random, conv);
}

static void layers_of_a_classifier(void **state)
{
    (void)state;
    uint64_t random = 8;
    check_square(&random, 3, 64, axis_of(29, 7, 2, 3));
    check_square(&random, 132, 136, axis_of(5, 3, 1, 1));
    check_square(&random, 24, 40, axis_of(13, 1, 1, 0));
}

static void depthwise(void **state)
{
    (void)state;
    uint64_t random = 9;
    for (int i = 0; i < 16; i++) {
        conv_case conv = random_case(&random, i % 4 == 3 ? 1 : 2);
        conv.groups = i % 3 ? 4 * pick(&random, 1, 5) : pick(&random, 1, 19);
        conv.channels = conv.filters = 1;
        for (int axis = 0; axis < conv.rank && i < 8; axis++)
            conv.axes[axis] = axis_of(pick(&random, 3, 12), 3, 1 + i % 2, pick(&random, 0, 1));
        check_conv(&random, conv);
    }
    assert_engine_checked(&heft_gpu_engine, "conv_depthwise");
}

static void transposed(void **state)
{
    (void)state;
    uint64_t random = 10;
    for (int i = 0; i < 15; i++) {
        conv_case conv = random_case(&random, 1 + i % 3);
        conv.filters = pick(&random, 1, conv.rank == 3 ? 5 : 20);
        conv.variable_filter = i % 4 == 1;
        if (i % 5 == 0) {
            conv.groups = pick(&random, 2, 9);
            conv.channels = conv.filters = 1;
        } else if (i % 5 == 1) {
            conv.channels += 30; /* enough to split */
        }
        int64_t extra[3];
        for (int a = 0; a < conv.rank; a++) {
            heft_window_axis *axis = &conv.axes[a];
            axis->input = heft_max(axis->input, 1 + axis->pad_before + axis->pad_after);
            extra[a] = pick(&random, 0, axis->stride - 1);
        }
        kernel_case test;
        start_case(&test, "ConvTranspose", &random);
        add_factors(&test, &conv, conv.groups * conv.channels, conv.filters);
        heft_set_ints(test.node, "output_padding", extra, conv.rank);
        if (i % 2)
            case_constant(&test, HEFT_FLOAT32, SHAPE(conv.groups * conv.filters));
        check_kernels(&test, tolerance);
    }
    assert_engine_checked(&heft_gpu_engine, "conv_transpose");
}

/* The arithmetic of window.inc.cl, on numbers that no tensor in a test could reach. */
static void extents_divide_exactly(void **state)
{
    (void)state;
    uint64_t random = 11;
    for (int i = 0; i < 10000; i++) {
        int64_t size = pick(&random, 1, INT32_MAX >> pick(&random, 0, 30));
        heft_gpu_extent extent = heft_gpu_extent_of(size);
        int64_t multiple = INT32_MAX / size * size;
        int64_t numbers[] = {0, size - 1, size, multiple - 1, multiple, INT32_MAX};
        for (int n = 0; n < HEFT_COUNT(numbers); n++) {
            uint32_t high = (uint32_t)((uint64_t)numbers[n] * extent.multiplier >> 32);
            assert_int_equal((high + (uint32_t)numbers[n]) >> extent.shift, numbers[n] / size);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matrices),
        cmocka_unit_test(few_rows),
        cmocka_unit_test(batches_broadcast),
        cmocka_unit_test(vectors),
        cmocka_unit_test(no_depth_leaves_the_epilogue),
        cmocka_unit_test(every_activation),
        cmocka_unit_test(random_windows),
        cmocka_unit_test(layers_of_a_classifier),
        cmocka_unit_test(depthwise),
        cmocka_unit_test(transposed),
        cmocka_unit_test(extents_divide_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
