/* What the convolution kernels share. They see three spatial axes, of which the outer ones may have
 * a single pixel and a single tap. */
#ifndef HEFT_ENGINES_SIMD_CONV_SHAPE_H
#define HEFT_ENGINES_SIMD_CONV_SHAPE_H

#include "engines/simd/gemm/panels.h"
#include "engines/simd/gemm/row_map.h"
#include "ops/nn/conv.h"

typedef struct heft_conv_shape {
    int64_t images;
    int64_t groups;
    int64_t channels; /* of the input, in all groups */
    int64_t filters;  /* the channels of the output */
    heft_window_axis y;
    heft_window_axis x;
    heft_window_axis z; /* the outermost */
} heft_conv_shape;

heft_conv_shape HEFT_SIMD(conv_shape)(const heft_call *call);

/* Why no kernel here can take the site, or NULL. */
const char *HEFT_SIMD(conv3d_rejects)(const heft_site *site);

/* The same for kernels that ignore z. */
const char *HEFT_SIMD(conv_rejects)(const heft_site *site);

/* The same for those of them that copy the input with its padding. */
const char *HEFT_SIMD(padded_conv_rejects)(const heft_site *site);

/* Layouts for kernels that work channels-last and pack a constant filter. */
heft_layout HEFT_SIMD(conv_input_layout)(const heft_site *site, int input);
heft_layout HEFT_SIMD(conv_output_layout)(const heft_site *site);

/* Where each output's window starts, in padded images whose pixels take `pixel_size` each. */
heft_row_map HEFT_SIMD(map_windows)(const heft_conv_shape *shape, int64_t height, int64_t width,
                                    int64_t pixel_size);

/* An image or a filter with rank 4. */
heft_array HEFT_SIMD(as_2d)(const heft_array *array);

/* A Conv's filter as one matrix, of input by output channels, for each tap and group. */
heft_matrix_stack HEFT_SIMD(filter_stack)(const heft_array *filter, int64_t groups);

static inline int64_t heft_conv_taps(const heft_conv_shape *shape)
{
    return shape->z.taps * shape->y.taps * shape->x.taps;
}

/* In all images. */
static inline int64_t heft_output_pixels(const heft_conv_shape *shape)
{
    return shape->images * shape->z.output * shape->y.output * shape->x.output;
}

/* A filter that is not a constant is packed at each run, in the scratch. These give the floats and
 * the microseconds that this takes, which are 0 for a constant, and then the panels either way. */
int64_t HEFT_SIMD(filter_scratch)(const heft_site *site, const heft_matrix_stack *stack);
double HEFT_SIMD(filter_packing_us)(const heft_site *site);
const float *HEFT_SIMD(packed_filter)(const heft_site *site, const heft_matrix_stack *stack,
                                      int width, int64_t scratch_at);

/* Packs a constant depthwise filter: each vector of channels is a panel, with a row for each tap.
 */
heft_status HEFT_SIMD(prepare_depthwise)(heft_site *site, heft_weights *weights);

/* The same number, which the compiler can no longer foresee. Otherwise it works out each address
 * and test of an unrolled window ahead of the loop, and then has no registers to keep them in. */
VEC_INLINE int64_t heft_unforeseen(int64_t value)
{
    __asm__ volatile("" : "+r"(value));
    return value;
}

/* How much of the padded input the windows cover. */
static inline int64_t heft_window_reach(const heft_window_axis *axis)
{
    return (axis->output - 1) * axis->stride + (axis->taps - 1) * axis->dilation + 1;
}

static inline bool heft_reads_padding(const heft_window_axis *axis)
{
    return axis->pad_before != 0 || heft_window_reach(axis) > axis->input;
}

#endif
