/* Resizes one axis at a time, with Pillow's filters and its fixed-point weights. */
#include <math.h>

#include "base/memory/alloc.h"
#include "base/numbers/arith.h"
#include "pipeline/image/blend.h"

const char *const heft_filter_names[] = {"nearest", "lanczos", "bilinear", "bicubic",
                                         "box",     "hamming", NULL};

static double sinc(double x)
{
    return x == 0 ? 1 : sin(x * M_PI) / (x * M_PI);
}

static double lanczos(double x)
{
    return x >= -3 && x < 3 ? sinc(x) * sinc(x / 3) : 0;
}

static double triangle(double x)
{
    return fabs(x) < 1 ? 1 - fabs(x) : 0;
}

/* Keys's, with a = -0.5. */
static double cubic(double x)
{
    x = fabs(x);
    if (x < 1)
        return (1.5 * x - 2.5) * x * x + 1;
    return x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

static double box(double x)
{
    return x > -0.5 && x <= 0.5;
}

/* The constants are floats in Pillow, which shows in the weights. */
static double hamming(double x)
{
    if (x == 0)
        return 1;
    return fabs(x) < 1 ? sinc(x) * (0.54F + 0.46F * cos(x * M_PI)) : 0;
}

typedef struct curve {
    double (*height)(double x);
    double support;
} curve;

static const curve curves[] = {
    [HEFT_LANCZOS] = {lanczos, 3}, [HEFT_BILINEAR] = {triangle, 1}, [HEFT_BICUBIC] = {cubic, 2},
    [HEFT_BOX] = {box, 0.5},       [HEFT_HAMMING] = {hamming, 1},
};

/* The taps of one axis, and the memory behind them. */
typedef struct weighting {
    heft_taps *taps;
    int32_t *weights;
    double *heights;
} weighting;

/* The position is a running sum, as in Pillow: its rounding decides ties. */
static void pick_nearest(int64_t from, int64_t to, heft_taps *taps)
{
    static const int32_t whole = 1 << HEFT_WEIGHT_BITS;
    double scale = (double)from / (double)to;
    double position = scale / 2;
    for (int64_t index = 0; index < to; index++) {
        taps[index] = (heft_taps){heft_min((int64_t)position, from - 1), 1, &whole};
        position += scale;
    }
}

/* When shrinking, the curve is widened so that nothing aliases. */
static bool weigh(const curve *shape, int64_t from, int64_t to, weighting *axis)
{
    double scale = (double)from / (double)to;
    double radius = shape->support * fmax(scale, 1);
    double narrowing = 1 / fmax(scale, 1);
    size_t most = 2 * (size_t)ceil(radius) + 1;
    axis->weights = heft_alloc((size_t)to * most, sizeof *axis->weights);
    axis->heights = heft_alloc(most, sizeof *axis->heights);
    if (!axis->weights || !axis->heights)
        return false;

    int32_t *weights = axis->weights;
    for (int64_t index = 0; index < to; index++) {
        double centre = ((double)index + 0.5) * scale;
        int64_t first = heft_max((int64_t)(centre - radius + 0.5), 0);
        int64_t count = heft_min((int64_t)(centre + radius + 0.5), from) - first;
        axis->taps[index] = (heft_taps){first, count, weights};
        double total = 0;
        for (int64_t i = 0; i < count; i++) {
            axis->heights[i] = shape->height(((double)(first + i) - centre + 0.5) * narrowing);
            total += axis->heights[i];
        }
        for (int64_t i = 0; i < count; i++) {
            double share = total == 0 ? 0 : axis->heights[i] / total;
            *weights++ = (int32_t)(share * (1 << HEFT_WEIGHT_BITS) + copysign(0.5, share));
        }
    }
    return true;
}

static heft_status resample(const heft_image *from, const heft_image *to, bool rows,
                            heft_new_axis wanted, heft_filter filter, weighting *axis,
                            heft_error *error)
{
    int64_t old_size = rows ? from->height : from->width;
    axis->taps = heft_alloc((size_t)wanted.size, sizeof *axis->taps);
    if (!axis->taps)
        return heft_out_of_memory(error);
    if (filter == HEFT_NEAREST)
        pick_nearest(old_size, wanted.size, axis->taps);
    else if (!weigh(&curves[filter], old_size, wanted.size, axis))
        return heft_out_of_memory(error);
    if (!rows)
        return heft_blend_columns(from, axis->taps + wanted.first, to, error);
    heft_blend_rows(from, axis->taps + wanted.first, to);
    return HEFT_OK;
}

static heft_status resize_axis(heft_image *image, bool rows, heft_new_axis wanted,
                               heft_filter filter, heft_error *error)
{
    if (wanted.size == (rows ? image->height : image->width))
        return HEFT_OK;
    heft_image result;
    HEFT_TRY(heft_image_allocate(&result, rows ? image->width : wanted.count,
                                 rows ? wanted.count : image->height, image->channels, error));
    weighting axis = {0};
    heft_status status = resample(image, &result, rows, wanted, filter, &axis, error);
    heft_free(axis.taps);
    heft_free(axis.weights);
    heft_free(axis.heights);
    heft_image_release(image);
    *image = result;
    return status;
}

heft_status heft_image_resize(heft_image *image, heft_new_axis width, heft_new_axis height,
                              heft_filter filter, heft_error *error)
{
    HEFT_TRY(heft_check_pixels(width.size, height.size, HEFT_MAX_PIXELS, error));
    /* The picture between the passes is rounded to bytes, so their order shows in the result.
     * This is Pillow 13's. */
    bool height_first = height.size < image->height &&
                        image->height - height.size > 2 * (image->width - width.size);
    HEFT_TRY(resize_axis(image, height_first, height_first ? height : width, filter, error));
    return resize_axis(image, !height_first, height_first ? width : height, filter, error);
}
