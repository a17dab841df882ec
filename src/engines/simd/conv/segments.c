#include "engines/simd/conv/segments.h"

#include <assert.h>

static int64_t greatest_common_divisor(int64_t a, int64_t b)
{
    while (b != 0) {
        int64_t remainder = a % b;
        a = b;
        b = remainder;
    }
    return a;
}

static heft_segment forward_phase(const heft_window_axis *axis, int64_t first, int64_t end)
{
    return (heft_segment){
        .outputs = end - first,
        .output = first,
        .output_step = 1,
        .taps = axis->taps,
        .tap_step = 1,
        .input = first * axis->stride - axis->pad_before,
        .stride = axis->stride,
        .dilation = axis->dilation,
    };
}

/* Outputs a stride apart are a forward convolution of stride 1, by some of the taps in reverse. */
static heft_segment transposed_phase(const heft_window_axis *axis, int64_t first, int64_t end)
{
    const int64_t common = greatest_common_divisor(axis->stride, axis->dilation);
    heft_segment phase = {
        .outputs = heft_ceil_div(end - first, axis->stride),
        .output = first,
        .output_step = axis->stride,
        .tap_step = -axis->stride / common,
        .stride = 1,
        .dilation = axis->dilation / common,
    };
    for (int64_t tap = axis->taps - 1; tap >= 0; tap--) {
        int64_t spread = first + axis->pad_before - tap * axis->dilation;
        if (spread % axis->stride == 0) {
            phase.taps = tap / -phase.tap_step + 1;
            phase.tap = tap;
            phase.input = spread / axis->stride;
            break;
        }
    }
    return phase;
}

/* How many of the taps of the segment's first output lie before this input. */
static int64_t taps_before(const heft_segment *segment, int64_t input)
{
    assert(segment->dilation > 0);
    if (segment->input >= input)
        return 0;
    return heft_min(heft_ceil_div(input - segment->input, segment->dilation), segment->taps);
}

/* How many outputs have the same number of them. */
static int64_t outputs_alike(const heft_segment *segment, int64_t input, int64_t taps)
{
    if (taps == 0)
        return segment->outputs;
    int64_t last = segment->input + (taps - 1) * segment->dilation;
    return heft_min(heft_ceil_div(input - last, segment->stride), segment->outputs);
}

static bool start_phase(heft_segment_walk *walk)
{
    const int64_t phases = walk->is_transposed ? walk->axis->stride : 1;
    const int64_t first = walk->first + walk->phases_started;
    if (walk->phases_started == phases || first == walk->end)
        return false;
    walk->phases_started++;
    walk->rest = walk->is_transposed ? transposed_phase(walk->axis, first, walk->end)
                                     : forward_phase(walk->axis, first, walk->end);
    return true;
}

bool HEFT_SIMD(next_segment)(heft_segment_walk *walk, heft_segment *segment)
{
    heft_segment *rest = &walk->rest;
    if (rest->outputs == 0 && !start_phase(walk))
        return false;
    const int64_t inputs = walk->axis->input;
    const int64_t first = taps_before(rest, 0);
    const int64_t end = taps_before(rest, inputs);
    *segment = *rest;
    segment->outputs = heft_min(outputs_alike(rest, 0, first), outputs_alike(rest, inputs, end));
    segment->taps = end - first;
    segment->tap = end > first ? rest->tap + first * rest->tap_step : 0;
    segment->input = end > first ? rest->input + first * rest->dilation : 0;

    /* A step that is never taken may be of any size. */
    if (segment->outputs == 1)
        segment->output_step = 0;
    if (segment->outputs == 1 || segment->taps == 0)
        segment->stride = 0;

    rest->outputs -= segment->outputs;
    if (rest->outputs > 0) {
        rest->output += segment->outputs * rest->output_step;
        rest->input += segment->outputs * rest->stride;
    }
    return true;
}
