#include "engines/simd/conv/magnitudes.h"

/* The least magnitude that one in `parts` of the pixels that are finite and not zero stay within.
 */
static int quantile(const int64_t *counts, int64_t parts)
{
    int64_t total = 0;
    for (int i = 1; i < MAGNITUDE_NOT_FINITE; i++)
        total += counts[i];
    int magnitude = 1;
    for (int64_t within = counts[1]; within * parts < total;)
        within += counts[++magnitude];
    return magnitude;
}

/* Most of an image may be no-data values, so the lowest pixels have a say beside the median. */
static int ordinary_limit(const int64_t *counts, int span)
{
    const int span_of_bytes = 8; /* as between the darkest and brightest pixels of a photo */
    int64_t limit = heft_min(quantile(counts, 2) + span, quantile(counts, 64) + span_of_bytes);
    return (int)heft_min(limit, MAGNITUDE_NOT_FINITE - 1);
}

static int largest_in_window(const heft_conv_shape *shape, const uint8_t *image, int64_t output)
{
    const heft_window_axis *down = &shape->y;
    const heft_window_axis *across = &shape->x;
    const int64_t top = output / across->output * down->stride - down->pad_before;
    const int64_t left = output % across->output * across->stride - across->pad_before;
    int64_t largest = 0;
    for (int64_t i = 0; i < down->taps; i++) {
        for (int64_t j = 0; j < across->taps; j++) {
            int64_t y = top + i * down->dilation;
            int64_t x = left + j * across->dilation;
            if (y >= 0 && y < down->input && x >= 0 && x < across->input)
                largest = heft_max(largest, image[y * across->input + x]);
        }
    }
    return (int)largest;
}

static uint8_t group_of(int magnitude, int ordinary, int span)
{
    if (magnitude == MAGNITUDE_NOT_FINITE)
        return MAGNITUDE_NOT_FINITE;
    int64_t limit = ordinary + heft_round_up(heft_max(magnitude - ordinary, 0), span);
    return (uint8_t)heft_min(limit, MAGNITUDE_NOT_FINITE - 1);
}

bool HEFT_SIMD(group_windows)(const heft_conv_shape *shape, const uint8_t *magnitudes, int span,
                              uint8_t *groups)
{
    const int64_t inputs = shape->y.input * shape->x.input;
    const int64_t outputs = shape->y.output * shape->x.output;
    int64_t counts[MAGNITUDE_NOT_FINITE + 1] = {0};
    for (int64_t i = 0; i < shape->images * inputs; i++)
        counts[magnitudes[i]]++;

    const int ordinary = ordinary_limit(counts, span);
    int64_t outliers = 0;
    for (int i = ordinary + 1; i <= MAGNITUDE_NOT_FINITE; i++)
        outliers += counts[i];
    if (outliers == 0)
        return false;

    for (int64_t image = 0; image < shape->images; image++, magnitudes += inputs)
        for (int64_t i = 0; i < outputs; i++)
            *groups++ = group_of(largest_in_window(shape, magnitudes, i), ordinary, span);
    return true;
}
