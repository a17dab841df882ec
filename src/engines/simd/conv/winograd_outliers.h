/* Winograd's method mixes all of a patch's pixels, and counts on them to cancel out of the windows
 * that lack them. NaN and infinity never do, and a huge number leaves its rounding error behind. So
 * a patch that has such an outlier is convolved directly. */
#ifndef HEFT_ENGINES_SIMD_CONV_WINOGRAD_OUTLIERS_H
#define HEFT_ENGINES_SIMD_CONV_WINOGRAD_OUTLIERS_H

#include "engines/simd/conv/winograd_blocks.h"

/* The *energy* of some numbers is the sum of their squares. It is not finite if any of them is not,
 * or is large enough for the transforms to come near overflowing. */
VEC_INLINE float heft_energy(const float *numbers, int64_t count)
{
    vec sum = vec_zero();
    for (int64_t i = 0; i < count; i += VEC_WIDTH) {
        vec v = vec_load_up_to(numbers + i, count - i);
        sum = vec_fma(v, v, sum);
    }
    return vec_reduce_sum(sum);
}

/* The energies of a patch's strongest pixel, and of its weakest window. */
typedef struct heft_extremes {
    float pixel;  /* infinite, if it would be NaN */
    float window; /* NaN if every window holds one, and so gives NaN by either method */
} heft_extremes;

/* Whether that pixel would spoil that window. `plane` is the one that the patch lies in. */
bool HEFT_SIMD(is_outlier)(const heft_conv_shape *shape, const float *plane, heft_extremes found);

/* For 3x3 filters, and a patch in a plane of the input. `transformed` is what winograd_input made
 * of it, with positions `stride` apart. */
bool HEFT_SIMD(patch_has_outlier)(const heft_winograd *self, const float *input, heft_patch patch,
                                  const float *transformed, int64_t stride);

/* One panel of a transformed filter, from which the taps are recovered. */
typedef struct heft_winograd_panel {
    const float *data;
    int64_t width;
    bool is_bf16;
    bool has_taps; /* it is not transformed after all */
} heft_winograd_panel;

void HEFT_SIMD(convolve_patch)(const heft_winograd *self, const float *input, heft_patch patch,
                               heft_winograd_panel panel, const heft_patch_output *output);

#endif
