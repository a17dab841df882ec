/* Random cases of heft.MatMul and heft.Conv. */
#ifndef HEFT_TESTS_FUSED_CASE_H
#define HEFT_TESTS_FUSED_CASE_H

#include "ops/nn/conv.h"
#include "support/kernel_check.h"

/* Scales input 1, so that sums of `depth` products stay where activations bend. */
void case_scale_weights(kernel_case *test, int64_t depth);

/* After the first two inputs: any of a bias, a residual of this shape and an activation. */
void case_epilogue(kernel_case *test, int64_t bias_length, int rank, const int64_t *dims);

typedef struct conv_case {
    int rank;
    int64_t images;
    int64_t groups;
    int64_t channels; /* in a group, as are the filters */
    int64_t filters;
    heft_window_axis axes[3]; /* without their outputs */
    bool variable_filter;
} conv_case;

heft_window_axis axis_of(int64_t input, int64_t taps, int64_t stride, int64_t pad);

/* Padded by half of its window. */
heft_window_axis centred_axis(int64_t input, int64_t taps, int64_t stride);

/* How many inputs a window spans. */
int64_t conv_extent(const heft_window_axis *axis);

/* The shape of the result, where it is not transposed. */
heft_array conv_output(const conv_case *conv);

/* Sets the attributes, and adds the input and the filter. */
void case_conv(kernel_case *test, const conv_case *conv, bool transposed);

#endif
