/* How kernels that stream through memory share out their work, and estimate it. */
#ifndef HEFT_ENGINES_SIMD_STREAMING_H
#define HEFT_ENGINES_SIMD_STREAMING_H

#include "base/threads/ranges.h"
#include "engines/simd/simd.h"

/* An `estimate` for a kernel that is limited by memory. */
double HEFT_SIMD(estimate_stream)(const heft_site *site);

/* Common choices for a kernel's entry. */
heft_layout HEFT_SIMD(strided_input)(const heft_site *site, int input);
heft_layout HEFT_SIMD(like_inputs)(const heft_site *site);

/* False for a plain array, even one that is channels-last as well. */
bool HEFT_SIMD(channels_are_innermost)(const heft_array *x);

/* HEFT_CHANNELS_LAST if input 0 has its channels innermost, else HEFT_PLAIN. */
heft_layout HEFT_SIMD(nearest_layout)(const heft_site *site);

/* That for input 0, and HEFT_PLAIN for the others. */
heft_layout HEFT_SIMD(nearest_input_layout)(const heft_site *site, int input);

#endif
