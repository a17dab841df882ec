#include "ops/fused/separable_conv.h"
#include "support/fused_case.h"

static const double tolerance = 2e-5;

typedef struct conv_case {
    int rank; /* 1 or 2 */
    int64_t images;
    int64_t groups;
    int64_t channels; /* in a group, as are the filters */
    int64_t filters;
    heft_window_axis axes[2]; /* without their outputs */
    bool variable_filter;
} conv_case;

static int64_t pick(uint64_t *random, int64_t low, int64_t high)
{
    return heft_random_between(random, low, high);
}

static heft_window_axis axis_of(int64_t input, int64_t taps, int64_t stride, int64_t pad)
{
    return (heft_window_axis){input, 0, taps, stride, 1, pad, pad};
}

static int64_t window_size(const heft_window_axis *axis)
{
    return (axis->taps - 1) * axis->dilation + 1;
}

static heft_window_axis random_axis(uint64_t *random, int64_t longest)
{
    heft_window_axis axis = {0};
    axis.taps = pick(random, 1, 4);
    axis.stride = pick(random, 1, 3);
    axis.dilation = pick(random, 1, 2);
    axis.pad_before = pick(random, 0, 3);
    axis.pad_after = pick(random, 0, 3);
    int64_t shortest = heft_max(window_size(&axis) - axis.pad_before - axis.pad_after, 1);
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

/* Sets the attributes, and adds the input and a filter with these leading dimensions. */
static void start(kernel_case *test, const conv_case *conv, int64_t first, int64_t second)
{
    int64_t x[4] = {conv->images, conv->groups * conv->channels};
    int64_t w[4] = {first, second};
    int64_t strides[2];
    int64_t dilations[2];
    int64_t pads[4];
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
    (conv->variable_filter ? case_input : case_constant)(test, HEFT_FLOAT32, 2 + conv->rank, w);
    case_scale_weights(test, depth);
    case_allow_bf16(test);
}

static void check_conv(uint64_t *random, conv_case conv)
{
    int64_t y[4] = {conv.images, conv.groups * conv.filters};
    for (int i = 0; i < conv.rank; i++) {
        const heft_window_axis *axis = &conv.axes[i];
        int64_t padded = axis->input + axis->pad_before + axis->pad_after;
        y[2 + i] = (padded - window_size(axis)) / axis->stride + 1;
    }
    kernel_case test;
    case_start(&test, "heft.Conv", random);
    start(&test, &conv, y[1], conv.channels);
    case_epilogue(&test, y[1], 2 + conv.rank, y);
    if (conv.axes[0].input % 2)
        case_fit_bf16(&test);
    check_kernels(&test, tolerance);
}

static void random_windows(void **state)
{
    (void)state;
    uint64_t random = 1;
    for (int i = 0; i < 40; i++) {
        conv_case conv = random_case(&random);
        conv.variable_filter = i % 5 == 0;
        check_conv(&random, conv);
    }
    assert_checked("conv_direct");
}

static void inputs_read_in_place(void **state)
{
    (void)state;
    uint64_t random = 2;
    for (int64_t taps = 1; taps <= 2; taps++)
        for (int64_t stride = 1; stride <= 2; stride++) {
            heft_window_axis axis = axis_of(9, taps, stride, 0);
            check_conv(&random, (conv_case){2, 2, 1, 19, 24, {axis, axis}});
        }
    check_conv(&random, (conv_case){2, 1, 1, 5, 20, {axis_of(30, 5, 1, 0), axis_of(1, 1, 1, 0)}});
}

static void pairs_of_channels(void **state)
{
    (void)state;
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
    assert_checked("conv_direct_bf16");
}

static void passes_cut_through_taps(void **state)
{
    (void)state;
    uint64_t random = 3;
    heft_window_axis deep = axis_of(5, 3, 2, 1);
    check_conv(&random, (conv_case){2, 1, 1, 130, 18, {deep, deep}});
    heft_window_axis many = axis_of(6, 9, 1, 3);
    check_conv(&random, (conv_case){2, 1, 2, 3, 5, {many, many}});
}

static void depthwise(void **state)
{
    (void)state;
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
    assert_checked("conv_depthwise");
}

static void few_filters(void **state)
{
    (void)state;
    uint64_t random = 5;
    for (int64_t filters = 1; filters <= 11; filters++) {
        conv_case conv = random_case(&random);
        conv.filters = filters;
        check_conv(&random, conv);
    }
    check_conv(&random, (conv_case){1, 1, 1, 1, 1, {axis_of(1700, 70, 2, 0)}});
    check_conv(&random, (conv_case){2, 1, 1, 2, 8, {axis_of(3, 3, 1, 1), axis_of(50, 21, 1, 10)}});
    assert_checked("conv_planar");
}

static void three_by_three(void **state)
{
    (void)state;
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
    assert_checked("conv_winograd2");
    assert_checked("conv_winograd4");
    assert_checked("conv_winograd2_bf16");
}

static void transposed(void **state)
{
    (void)state;
    uint64_t random = 7;
    for (int i = 0; i < 24; i++) {
        conv_case conv = random_case(&random);
        conv.filters = pick(&random, 1, 20);
        if (i % 3 == 0) {
            conv.groups = pick(&random, 2, 35);
            conv.channels = conv.filters = 1;
        }
        int64_t extra[2];
        for (int a = 0; a < conv.rank; a++) {
            heft_window_axis *axis = &conv.axes[a];
            axis->input = heft_max(axis->input, 1 + axis->pad_before + axis->pad_after);
            extra[a] = pick(&random, 0, axis->stride - 1);
        }
        kernel_case test;
        case_start(&test, "ConvTranspose", &random);
        start(&test, &conv, conv.groups * conv.channels, conv.filters);
        heft_set_ints(test.node, "output_padding", extra, conv.rank);
        if (i % 2)
            case_constant(&test, HEFT_FLOAT32, SHAPE(conv.groups * conv.filters));
        check_kernels(&test, tolerance);
    }
    assert_checked("conv_transpose");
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

static void separable(void **state)
{
    (void)state;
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
            y[2 + k] = (axis->input + axis->pad_before + axis->pad_after - window_size(axis)) /
                           axis->stride +
                       1;
        }
        kernel_case test;
        case_start(&test, "heft.SeparableConv", &random);
        start(&test, &conv, conv.groups, 1);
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
        check_kernels(&test, tolerance);
    }
    assert_checked("conv_separable");
    assert_checked("conv_separable_bf16");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_windows),    cmocka_unit_test(inputs_read_in_place),
        cmocka_unit_test(pairs_of_channels), cmocka_unit_test(passes_cut_through_taps),
        cmocka_unit_test(depthwise),         cmocka_unit_test(separable),
        cmocka_unit_test(few_filters),       cmocka_unit_test(three_by_three),
        cmocka_unit_test(transposed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
