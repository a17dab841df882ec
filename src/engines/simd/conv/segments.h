/* Cuts an axis of a convolution's output into *segments*: evenly spaced outputs that have the same
 * taps inside the input. A kernel that goes by segments never meets the padding, nor the zeros that
 * a transposed convolution would put between its inputs. */
#ifndef HEFT_ENGINES_SIMD_CONV_SEGMENTS_H
#define HEFT_ENGINES_SIMD_CONV_SEGMENTS_H

#include "engines/simd/conv/shape.h"

/* Its output i is at output + i * output_step. Under its tap j, which is the filter's tap
 * tap + j * tap_step, that reads input + i * stride + j * dilation. */
typedef struct heft_segment {
    int64_t outputs;
    int64_t output;
    int64_t output_step;
    int64_t taps; /* may be 0 */
    int64_t tap;
    int64_t tap_step;
    int64_t input;
    int64_t stride;
    int64_t dilation;
} heft_segment;

/* Start one with the first four fields set. */
typedef struct heft_segment_walk {
    const heft_window_axis *axis;
    bool is_transposed;
    int64_t first; /* of the outputs to cover */
    int64_t end;

    int64_t phases_started;
    heft_segment rest; /* of the present phase, with taps outside the input too */
} heft_segment_walk;

/* False if there are no more. */
bool HEFT_SIMD(next_segment)(heft_segment_walk *walk, heft_segment *segment);

#endif
