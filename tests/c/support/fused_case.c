#include "support/fused_case.h"

#include <math.h>

#include "ops/elementwise/activation.h"

void case_scale_weights(kernel_case *test, int64_t depth)
{
    const heft_array *weights = &test->inputs[1];
    for (int64_t i = 0; i < heft_array_count(weights); i++)
        heft_put(weights, i, heft_get(weights, i) / sqrt((double)depth));
}

void case_epilogue(kernel_case *test, int64_t bias_length, int rank, const int64_t *dims)
{
    if (heft_random_between(test->random, 0, 2))
        case_constant(test, HEFT_FLOAT32, SHAPE(bias_length));
    else
        case_absent(test);
    if (heft_random_between(test->random, 0, 1))
        case_input(test, HEFT_FLOAT32, rank, dims);
    int64_t kind = heft_random_between(test->random, HEFT_ACT_NONE, HEFT_ACT_GELU_TANH);
    if (kind != HEFT_ACT_NONE)
        heft_activation_attach(test->node, (heft_activation){kind, 0.125F, 0.75F});
}

heft_window_axis axis_of(int64_t input, int64_t taps, int64_t stride, int64_t pad)
{
    return (heft_window_axis){input, 0, taps, stride, 1, pad, pad};
}

heft_window_axis centred_axis(int64_t input, int64_t taps, int64_t stride)
{
    return axis_of(input, taps, stride, taps / 2);
}

int64_t conv_extent(const heft_window_axis *axis)
{
    return (axis->taps - 1) * axis->dilation + 1;
}

heft_array conv_output(const conv_case *conv)
{
    heft_array y = {.rank = 2 + conv->rank, .dims = {conv->images, conv->groups * conv->filters}};
    for (int i = 0; i < conv->rank; i++) {
        const heft_window_axis *axis = &conv->axes[i];
        int64_t padded = axis->input + axis->pad_before + axis->pad_after;
        y.dims[2 + i] = (padded - conv_extent(axis)) / axis->stride + 1;
    }
    return y;
}

void case_conv(kernel_case *test, const conv_case *conv, bool transposed)
{
    int64_t x[5] = {conv->images, conv->groups * conv->channels};
    int64_t w[5] = {conv->groups * (transposed ? conv->channels : conv->filters),
                    transposed ? conv->filters : conv->channels};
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
    (conv->variable_filter ? case_input : case_constant)(test, HEFT_FLOAT32, 2 + conv->rank, w);
    case_scale_weights(test, depth);
}
