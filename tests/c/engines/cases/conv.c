/* Convolutions of floats, forward, transposed and separable. */
#include <math.h>

#include "engines/cases/cases.h"
#include "engines/simd/engine.h"
#include "ops/fused/separable_conv.h"
#include "support/fused_case.h"

/* The simd engine has Winograd's method, whose transforms add to the error. */
static void check_convolution(kernel_case *test)
{
    double tolerance = test->target->engine == &heft_simd_engine ? 2e-5 : 1e-5;
    check_kernels(test, fmax(tolerance, test->target->sum_tolerance));
}

static heft_window_axis random_axis(uint64_t *random, int64_t longest)
{
    heft_window_axis axis = {0};
    axis.taps = pick(random, 1, 4);
    axis.stride = pick(random, 1, 3);
    axis.dilation = pick(random, 1, 2);
    axis.pad_before = pick(random, 0, 3);
    axis.pad_after = pick(random, 0, 3);
    int64_t shortest = heft_max(conv_extent(&axis) - axis.pad_before - axis.pad_after, 1);
    axis.input = shortest + pick(random, 0, longest);
    return axis;
}

static conv_case random_case(uint64_t *random)
{
    conv_case conv = {.rank = (int)pick(random, 1, 2)};
    conv.images = pick(random, 1, 2);
    conv.groups = pick(random, 0, 2) ? 1 : 3;
    conv.channels = pick(random, 1, 9);
    conv.filters = pick(random, 1, 70 / conv.groups);
    for (int i = 0; i < conv.rank; i++)
        conv.axes[i] = random_axis(random, conv.rank == 1 ? 60 : 9);
    return conv;
}

/* The same, with up to three axes and often whole quads of channels. */
static conv_case random_case_of_rank(uint64_t *random, int rank)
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
        int64_t shortest = heft_max(conv_extent(axis) - axis->pad_before - axis->pad_after, 1);
        axis->input = shortest + pick(random, 0, rank == 1 ? 60 : 18 / rank);
    }
    return conv;
}

/* The same, with more filters, and padding up to the window's width. */
static conv_case random_wide_case(uint64_t *random)
{
    static const int64_t longest[] = {70, 14, 5};
    conv_case conv = {.rank = (int)pick(random, 1, 3), .images = pick(random, 1, 2), .groups = 1};
    conv.channels = pick(random, 1, 20);
    conv.filters = pick(random, 1, 100);
    int64_t style = pick(random, 0, 3);
    if (style == 0) {
        conv.groups = pick(random, 2, 4);
        conv.filters = pick(random, 1, 20);
    } else if (style == 1) {
        conv.groups = pick(random, 2, 40);
        conv.channels = conv.filters = 1;
    }
    for (int i = 0; i < conv.rank; i++) {
        heft_window_axis *axis = &conv.axes[i];
        axis->taps = pick(random, 1, conv.rank == 3 ? 3 : 5);
        axis->stride = pick(random, 1, 3);
        axis->dilation = pick(random, 0, 2) ? 1 : pick(random, 2, 3);
        axis->pad_before = pick(random, 0, conv_extent(axis) - 1);
        axis->pad_after = pick(random, 0, conv_extent(axis) - 1);
        axis->input = heft_max(conv_extent(axis) - axis->pad_before - axis->pad_after, 1);
        axis->input += pick(random, 0, longest[conv.rank - 1]);
    }
    return conv;
}

static void check_conv(uint64_t *random, conv_case conv)
{
    kernel_case test;
    case_start(&test, "heft.Conv", random);
    case_conv(&test, &conv, false);
    heft_array y = conv_output(&conv);
    case_epilogue(&test, y.dims[1], y.rank, y.dims);
    case_allow_bf16(&test);
    if (conv.axes[0].input % 2)
        case_fit_bf16(&test);
    check_convolution(&test);
}

static void check_transposed(uint64_t *random, conv_case conv, bool has_bias)
{
    int64_t extra[3];
    for (int a = 0; a < conv.rank; a++) {
        heft_window_axis *axis = &conv.axes[a];
        int64_t spread = (axis->input - 1) * axis->stride + conv_extent(axis);
        if (spread <= axis->pad_before + axis->pad_after) /* the padding would leave no output */
            axis->input = 1 + axis->pad_before + axis->pad_after;
        extra[a] = pick(random, 0, axis->stride - 1);
    }
    kernel_case test;
    case_start(&test, "ConvTranspose", random);
    case_conv(&test, &conv, true);
    heft_set_ints(test.node, "output_padding", extra, conv.rank);
    if (has_bias)
        case_constant(&test, HEFT_FLOAT32, SHAPE(conv.groups * conv.filters));
    check_convolution(&test);
}

static void random_windows(void)
{
    uint64_t random = 1;
    for (int i = 0; i < 40; i++) {
        conv_case conv = random_case(&random);
        conv.variable_filter = i % 5 == 0;
        check_conv(&random, conv);
    }
}

static void inputs_read_in_place(void)
{
    uint64_t random = 2;
    for (int64_t taps = 1; taps <= 2; taps++)
        for (int64_t stride = 1; stride <= 2; stride++) {
            heft_window_axis axis = axis_of(9, taps, stride, 0);
            check_conv(&random, (conv_case){2, 2, 1, 19, 24, {axis, axis}});
        }
    check_conv(&random, (conv_case){2, 1, 1, 5, 20, {axis_of(30, 5, 1, 0), axis_of(1, 1, 1, 0)}});
}

static void pairs_of_channels(void)
{
    uint64_t random = 10;
    for (int64_t stride = 1; stride <= 2; stride++) {
        heft_window_axis point = axis_of(9, 1, stride, 0);
        check_conv(&random, (conv_case){2, 2, 1, 38, 70, {point, point}});
        check_conv(&random, (conv_case){2, 1, 3, 6, 20, {point, point}});
        check_conv(&random, (conv_case){2, 1, 2, 38, 21, {point, point}, .variable_filter = true});
    }
    heft_window_axis stem = axis_of(12, 7, 2, 3);
    check_conv(&random, (conv_case){2, 2, 1, 3, 20, {stem, stem}});
    check_conv(&random, (conv_case){1, 1, 1, 3, 20, {axis_of(600, 3, 2, 1)}});
}

static void passes_cut_through_taps(void)
{
    uint64_t random = 3;
    heft_window_axis deep = axis_of(5, 3, 2, 1);
    check_conv(&random, (conv_case){2, 1, 1, 130, 18, {deep, deep}});
    heft_window_axis many = axis_of(6, 9, 1, 3);
    check_conv(&random, (conv_case){2, 1, 2, 3, 5, {many, many}});
}

static void depthwise(void)
{
    uint64_t random = 4;
    for (int i = 0; i < 36; i++) {
        conv_case conv = random_case(&random);
        conv.groups = pick(&random, 1, 40);
        conv.channels = conv.filters = 1;
        if (i < 24) {
            int64_t taps = 3 + i % 3 * 2;
            int64_t input = pick(&random, taps, conv.rank == 1 ? 300 : 30);
            conv.axes[conv.rank - 1] = axis_of(input, taps, 1 + i % 2, pick(&random, 0, taps));
        }
        check_conv(&random, conv);
    }
}

static void few_filters(void)
{
    uint64_t random = 5;
    for (int64_t filters = 1; filters <= 11; filters++) {
        conv_case conv = random_case(&random);
        conv.filters = filters;
        check_conv(&random, conv);
    }
    check_conv(&random, (conv_case){1, 1, 1, 1, 1, {axis_of(1700, 70, 2, 0)}});
    check_conv(&random, (conv_case){2, 1, 1, 2, 8, {axis_of(3, 3, 1, 1), axis_of(50, 21, 1, 10)}});
    check_conv(&random, (conv_case){2, 1, 3, 2, 1, {axis_of(41, 3, 1, 1), axis_of(23, 5, 1, 2)}});
    check_conv(&random, (conv_case){2, 1, 2, 5, 16, {axis_of(29, 3, 1, 1), axis_of(56, 3, 1, 1)}});
    check_conv(&random, (conv_case){2, 1, 1, 1, 1, {axis_of(14, 3, 1, 1), axis_of(800, 3, 1, 1)}});
}

static void three_by_three(void)
{
    uint64_t random = 6;
    for (int i = 0; i < 12; i++) {
        conv_case conv = {2, 1 + i % 2, 1, pick(&random, 8, 34)};
        conv.filters = pick(&random, 8, 80);
        for (int axis = 0; axis < 2; axis++) {
            conv.axes[axis] = axis_of(pick(&random, 2, 8), 3, 1, 1);
            conv.axes[axis].pad_before = pick(&random, 0, 3);
        }
        check_conv(&random, conv);
    }
    check_conv(&random, (conv_case){2, 1, 1, 8, 9, {axis_of(37, 3, 1, 1), axis_of(46, 3, 1, 1)}});
    check_conv(&random, (conv_case){2, 1, 1, 70, 64, {axis_of(5, 3, 1, 1), axis_of(6, 3, 1, 1)}});

    /* A filter that is transformed in several passes. */
    conv_case variable = {2, 1, 1, 110, 70, {axis_of(5, 3, 1, 1), axis_of(9, 3, 1, 1)}};
    variable.variable_filter = true;
    check_conv(&random, variable);
}

static heft_window_axis dilated_axis(uint64_t *random, int64_t taps, int64_t longest)
{
    heft_window_axis axis = {.taps = taps, .stride = 1, .dilation = pick(random, 1, 4)};
    axis.pad_before = pick(random, 0, conv_extent(&axis));
    axis.pad_after = pick(random, 0, conv_extent(&axis));
    axis.input = heft_max(conv_extent(&axis) - axis.pad_before - axis.pad_after, axis.dilation);
    axis.input += pick(random, 0, longest);
    return axis;
}

static void three_by_three_dilated_or_deep(void)
{
    uint64_t random = 12;
    for (int i = 0; i < 10; i++) {
        conv_case conv = {2 + i % 2, 1 + i / 8, 1, pick(&random, 8, 19), pick(&random, 8, 20)};
        conv.axes[0] = random_axis(&random, 2);
        conv.axes[conv.rank - 2] = dilated_axis(&random, 3, 8);
        conv.axes[conv.rank - 1] = dilated_axis(&random, 3, 12);
        conv.variable_filter = i % 3 == 0;
        check_conv(&random, conv);
    }
}

static void lines_of_taps(void)
{
    static const int64_t taps[] = {2, 3, 4, 5, 6, 7, 8, 11, 13, 31, 3, 5, 7};
    uint64_t random = 13;
    for (int i = 0; i < HEFT_COUNT(taps); i++) {
        conv_case conv = {1 + i % 3, 1 + i % 2, 1, pick(&random, 8, 35)};
        conv.filters = pick(&random, 8, conv.rank == 1 ? 80 : 20);
        for (int axis = 0; axis < conv.rank; axis++)
            conv.axes[axis] = axis_of(pick(&random, 1, 3), 1, 1, 0);
        conv.axes[pick(&random, 0, conv.rank - 1)] = dilated_axis(&random, taps[i], 40);
        conv.variable_filter = i % 4 == 1;
        check_conv(&random, conv);
    }
}

static void windows_of_each_rank(void)
{
    uint64_t random = 7;
    for (int i = 0; i < 24; i++) {
        conv_case conv = random_case_of_rank(&random, 1 + i % 3);
        conv.variable_filter = i % 4 == 0;
        check_conv(&random, conv);
    }
}

static void check_square(uint64_t *random, int64_t channels, int64_t filters, heft_window_axis axis)
{
    conv_case conv = {.rank = 2, .images = 1, .groups = 1, .channels = channels};
    conv.filters = filters;
    conv.axes[0] = conv.axes[1] = axis;
    check_conv(random, conv);
}

static void layers_of_a_classifier(void)
{
    uint64_t random = 8;
    check_square(&random, 3, 64, axis_of(29, 7, 2, 3));
    check_square(&random, 132, 136, axis_of(5, 3, 1, 1));
    check_square(&random, 24, 40, axis_of(13, 1, 1, 0));
    check_square(&random, 20, 96, axis_of(11, 3, 2, 1));
}

static void depthwise_quads(void)
{
    uint64_t random = 9;
    for (int i = 0; i < 16; i++) {
        conv_case conv = random_case_of_rank(&random, i % 4 == 3 ? 1 : 2);
        conv.groups = i % 3 ? 4 * pick(&random, 1, 5) : pick(&random, 1, 19);
        conv.channels = conv.filters = 1;
        for (int axis = 0; axis < conv.rank && i < 8; axis++)
            conv.axes[axis] = axis_of(pick(&random, 3, 12), 3, 1 + i % 2, pick(&random, 0, 1));
        check_conv(&random, conv);
    }
}

static void wide_windows(void)
{
    uint64_t random = 1;
    for (int i = 0; i < 40; i++)
        check_conv(&random, random_wide_case(&random));
}

static void common_layers(void)
{
    uint64_t random = 2;
    for (int64_t stride = 1; stride <= 2; stride++) {
        heft_window_axis point = centred_axis(14, 1, stride);
        heft_window_axis three = centred_axis(14, 3, stride);
        check_conv(&random, (conv_case){2, 1, 1, 32, 272, {point, point}});
        check_conv(&random, (conv_case){2, 1, 1, 32, 128, {three, three}});
        check_conv(&random, (conv_case){2, 2, 48, 1, 1, {three, three}});
    }
    heft_window_axis stem = centred_axis(48, 7, 2);
    check_conv(&random, (conv_case){2, 1, 1, 3, 32, {stem, stem}});
}

static conv_case random_layer(uint64_t *random)
{
    conv_case conv = {.rank = (int)heft_random_between(random, 1, 2)};
    conv.images = heft_random_between(random, 1, 2);
    conv.groups = heft_random_between(random, 0, 1) ? 1 : heft_random_between(random, 2, 4);
    conv.channels = heft_random_between(random, 1, 8 / conv.groups);
    conv.filters = heft_random_between(random, 1, 12 / conv.groups);
    for (int i = 0; i < conv.rank; i++) {
        heft_window_axis *axis = &conv.axes[i];
        axis->taps = heft_random_between(random, 1, 4);
        axis->stride = heft_random_between(random, 1, 3);
        axis->dilation = heft_random_between(random, 1, 2);
        axis->pad_before = heft_random_between(random, 0, axis->taps);
        axis->pad_after = heft_random_between(random, 0, axis->taps);
        axis->input = axis->taps * axis->dilation + heft_random_between(random, 0, 6);
    }
    return conv;
}

static void few_channels(void)
{
    uint64_t random = 1;
    for (int i = 0; i < 16; i++)
        check_conv(&random, random_layer(&random));
}

/* The operator as a file has it, with no epilogue. */
static void unfused_layers(void)
{
    uint64_t random = 11;
    heft_window_axis axis = centred_axis(6, 3, 1);
    const conv_case layers[] = {{2, 1, 1, 16, 16, {axis, axis}},
                                {2, 2, 12, 1, 1, {axis, axis}},
                                {2, 1, 1, 4, 3, {axis, axis}},
                                {1, 1, 2, 4, 6, {axis}}};
    for (int i = 0; i < HEFT_COUNT(layers); i++) {
        kernel_case test;
        case_start(&test, "Conv", &random);
        case_conv(&test, &layers[i], false);
        case_allow_bf16(&test);
        check_convolution(&test);
    }
}

static void transposed(void)
{
    uint64_t random = 7;
    for (int i = 0; i < 24; i++) {
        conv_case conv = random_case(&random);
        conv.filters = pick(&random, 1, 20);
        if (i % 3 == 0) {
            conv.groups = pick(&random, 2, 35);
            conv.channels = conv.filters = 1;
        }
        check_transposed(&random, conv, i % 2);
    }
}

static void transposed_of_each_rank(void)
{
    uint64_t random = 10;
    for (int i = 0; i < 15; i++) {
        conv_case conv = random_case_of_rank(&random, 1 + i % 3);
        conv.filters = pick(&random, 1, conv.rank == 3 ? 5 : 20);
        conv.variable_filter = i % 4 == 1;
        if (i % 5 == 0) {
            conv.groups = pick(&random, 2, 9);
            conv.channels = conv.filters = 1;
        } else if (i % 5 == 1) {
            conv.channels += 30; /* enough to split */
        }
        check_transposed(&random, conv, i % 2);
    }
}

static void wide_transposed(void)
{
    uint64_t random = 3;
    for (int i = 0; i < 30; i++) {
        conv_case conv = random_wide_case(&random);
        check_transposed(&random, conv, i % 2);
    }
}

static void add_pointwise(kernel_case *test, int64_t filters, int64_t channels,
                          const char *activation)
{
    heft_array *filter = case_constant(test, HEFT_FLOAT32, SHAPE(filters, channels, 1, 1));
    for (int64_t i = 0; i < filters * channels; i++)
        heft_put(filter, i, heft_get(filter, i) / (double)channels);
    case_constant(test, HEFT_FLOAT32, SHAPE(filters));
    heft_activation_kind kind = pick(test->random, 0, 1) ? HEFT_ACT_RELU : HEFT_ACT_SILU;
    heft_activation_attach_as(test->node, activation, (heft_activation){kind});
}

static void separable(void)
{
    uint64_t random = 9;
    for (int i = 0; i < 24; i++) {
        bool expands = i % 3 != 0;
        bool projects = i % 3 != 1;
        conv_case conv = {2, pick(&random, 1, 2), pick(&random, 2, 80), 1, 1};
        int64_t y[4] = {conv.images, projects ? pick(&random, 1, 70) : conv.groups};
        for (int k = 0; k < 2; k++) {
            heft_window_axis *axis = &conv.axes[k];
            *axis = i % 2 ? random_axis(&random, 20)
                          : axis_of(pick(&random, 1, 30), 3, 1 + i % 4 / 2, 1);
            y[2 + k] = (axis->input + axis->pad_before + axis->pad_after - conv_extent(axis)) /
                           axis->stride +
                       1;
        }
        kernel_case test;
        case_start(&test, "heft.SeparableConv", &random);
        case_conv(&test, &conv, false);
        case_allow_bf16(&test);
        case_constant(&test, HEFT_FLOAT32, SHAPE(conv.groups));
        heft_activation_attach(test.node, (heft_activation){HEFT_ACT_HARD_SWISH});
        if (i % 4 == 0)
            case_input(&test, HEFT_FLOAT32, 4, y);
        else
            case_absent(&test);
        if (expands) {
            heft_array *x = &test.inputs[HEFT_CONV_X];
            x->dims[1] = pick(&random, 1, conv.groups);
            heft_make_dense(x);
            add_pointwise(&test, conv.groups, x->dims[1], HEFT_EXPAND_ACTIVATION);
        } else {
            case_absent(&test);
            case_absent(&test);
        }
        if (projects)
            add_pointwise(&test, y[1], conv.groups, HEFT_PROJECT_ACTIVATION);
        check_convolution(&test);
    }
}

const case_generator conv_cases[] = {
    {GENERATOR(random_windows), "simd gpu"},
    {GENERATOR(inputs_read_in_place), "simd"},
    {GENERATOR(pairs_of_channels), "simd"},
    {GENERATOR(passes_cut_through_taps), "simd"},
    {GENERATOR(depthwise), "simd"},
    {GENERATOR(few_filters), "simd"},
    {GENERATOR(three_by_three), "simd"},
    {GENERATOR(three_by_three_dilated_or_deep), "simd"},
    {GENERATOR(lines_of_taps), "simd"},
    {GENERATOR(windows_of_each_rank), "simd gpu"},
    {GENERATOR(layers_of_a_classifier), "gpu"},
    {GENERATOR(depthwise_quads), "gpu"},
    {GENERATOR(wide_windows), "simd dnnl"},
    {GENERATOR(common_layers), "simd dnnl"},
    {GENERATOR(few_channels), "simd gpu cudnn"},
    {GENERATOR(unfused_layers), "simd gpu dnnl cudnn"},
    {GENERATOR(transposed), "simd gpu"},
    {GENERATOR(transposed_of_each_rank), "simd gpu"},
    {GENERATOR(wide_transposed), "simd dnnl"},
    {GENERATOR(separable), "simd"},
    {0},
};
