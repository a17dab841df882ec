/* Winograd's method mixes all of a patch's pixels, and counts on them to cancel out of the windows
 * that lack them. NaN and infinity never do, and a huge number leaves its rounding error behind. So
 * a patch that has such an outlier is convolved directly. */
#ifndef HEFT_ENGINES_SIMD_CONV_WINOGRAD_OUTLIERS_H
#define HEFT_ENGINES_SIMD_CONV_WINOGRAD_OUTLIERS_H

#include "engines/simd/conv/winograd_blocks.h"

/* `transformed` is what winograd_input made of the patch, with positions `stride` apart. */
bool HEFT_SIMD(patch_has_outlier)(const heft_winograd *self, const float *input, heft_patch patch,
                                  const float *transformed, int64_t stride);

/* One panel of a transformed filter, from which the taps are recovered. */
typedef struct heft_winograd_panel {
    const float *data;
    int64_t width;
    bool is_bf16;
} heft_winograd_panel;

void HEFT_SIMD(convolve_patch)(const heft_winograd *self, const float *input, heft_patch patch,
                               heft_winograd_panel panel, const heft_patch_output *output);

#endif
