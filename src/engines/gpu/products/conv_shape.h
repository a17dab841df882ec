/* What the convolution kernels share. They write channels-last. */
#ifndef HEFT_ENGINES_GPU_PRODUCTS_CONV_SHAPE_H
#define HEFT_ENGINES_GPU_PRODUCTS_CONV_SHAPE_H

#include "engines/gpu/products/operands.h"
#include "engines/gpu/products/window_params.h"
#include "ops/nn/conv.h"

/* Why no kernel here can take the site, or NULL. */
const char *heft_gpu_conv_rejects(const heft_site *site);

/* An input with few channels is read as it lies. A constant filter is packed, and any other is
 * channels-last. */
heft_layout heft_gpu_conv_input_layout(const heft_site *site, int input);
heft_layout heft_gpu_conv_output_layout(const heft_site *site);

/* The filter with the strides that it is read with, which hold along axes of length 1 as well.
 * Taps are evenly spaced. Packed, they are outermost, and the first axis, padded to whole quads,
 * is innermost. */
heft_array heft_gpu_filter_as_read(const heft_site *site);

/* Does nothing unless the filter is a constant. */
heft_status heft_gpu_pack_filter(heft_site *site, heft_weights *weights);

heft_gpu_extent heft_gpu_extent_of(int64_t size);

/* The call's window over `x`, which has the input's spatial axes. */
heft_gpu_conv_window heft_gpu_conv_window_over(const heft_call *call, const heft_array *x);

/* For direct.cl, with one item for each output. The filter's strides are left at zero. */
heft_gpu_direct_params heft_gpu_describe_direct(const heft_call *call, const heft_array *x);

/* Launches direct.cl or depthwise.cl. `group_size` may be 0, for a choice by size. */
heft_status heft_gpu_launch_direct(const heft_site *site, int slot, int group_size,
                                   const heft_gpu_direct_params *params,
                                   heft_gpu_operands operands);

#endif
