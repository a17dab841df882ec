/* random_color and random_sharpness. Their results are float32, within the picture's range. */
#include <math.h>
#include <string.h>

#include "base/numbers/random.h"
#include "graph/build.h"
#include "pipeline/transforms/transform.h"

static heft_status check_ranges(const heft_transform *step, heft_error *error)
{
    for (int i = 0; i < HEFT_MAX_PARAMETERS; i++) {
        const heft_argument *given = &step->arguments[i];
        bool sound =
            given->count == 2 ? given->numbers[0] <= given->numbers[1] : given->numbers[0] >= 0;
        if (given->count > 2 || !sound)
            return heft_fail(error, HEFT_BAD_ARGUMENT,
                             "%s must be an amount from 0, or a range [low, high]",
                             step->kind->parameters[i].name);
    }
    return HEFT_OK;
}

/* From a range, or from within an amount of `usual`; but then not below `least`. */
static double draw_near(const heft_argument *given, double usual, double least, uint64_t *seed)
{
    double low = given->count == 2 ? given->numbers[0] : fmax(usual - given->numbers[0], least);
    double high = given->count == 2 ? given->numbers[1] : usual + given->numbers[0];
    return low + heft_random_unit(seed) * (high - low);
}

static heft_status describe_floats(heft_cell *cell, heft_error *error)
{
    HEFT_TRY(heft_cell_expect_picture(cell, error));
    heft_cell_note_range(cell);
    cell->array.type = HEFT_FLOAT32;
    return HEFT_OK;
}

static void clip(const heft_cell *cell)
{
    float *values = cell->array.data;
    float low = fminf(cell->black, cell->white);
    float high = fmaxf(cell->black, cell->white);
    for (int64_t i = heft_array_count(&cell->array) - 1; i >= 0; i--) {
        float raised = values[i] < low ? low : values[i];
        values[i] = raised > high ? high : raised;
    }
}

static void emit_clip(heft_emission *emission)
{
    heft_cell like = *emission->like;
    heft_cell_note_range(&like);
    heft_value *low =
        heft_emit_scalar(emission->before, HEFT_FLOAT32, fminf(like.black, like.white));
    heft_value *high =
        heft_emit_scalar(emission->before, HEFT_FLOAT32, fmaxf(like.black, like.white));
    emission->x = heft_emit3(emission->before, "Clip", emission->x, low, high);
}

/* Between a batch with its channels first and one with them last, if it is not as wanted. */
static void emit_layout(heft_emission *emission, bool has_them_first, bool wants_them_first)
{
    static const int64_t to_first[] = {0, 3, 1, 2};
    static const int64_t to_last[] = {0, 2, 3, 1};
    if (has_them_first != wants_them_first)
        emission->x = heft_emit_transpose(emission->before, emission->x, 4,
                                          wants_them_first ? to_first : to_last);
}

/* ---- random_color ----
 *
 * All four adjustments are linear, so a pixel becomes pixel x A + mean pixel x B. The draws are A
 * and then B. */

enum {
    BRIGHTNESS,
    CONTRAST,
    SATURATION,
    HUE,
    MATRIX = 9
};

/* Of red, green and blue in ITU-R BT.601. */
static const double luma[] = {0.299, 0.587, 0.114};

static heft_status describe_color(const heft_transform *step, heft_cell *cell, heft_error *error)
{
    (void)step;
    HEFT_TRY(describe_floats(cell, error));
    int64_t channels = cell->array.dims[heft_channel_axis(cell)];
    if (channels == 1 || channels == 3)
        return HEFT_OK;
    return heft_fail(error, HEFT_BAD_ARGUMENT, "it needs 1 or 3 channels, and the shape is %s",
                     heft_shape_text(&cell->array).text);
}

/* What channel `from` adds to channel `to` when hues turn about the axis of greys. */
static double turned(int from, int to, double angle)
{
    static const double across[] = {0, 1, -1};
    return (from == to) * cos(angle) + (1 - cos(angle)) / 3 +
           across[(to - from + 3) % 3] * sin(angle) / sqrt(3);
}

static void draw_color(const heft_transform *step, const heft_cell *cell, uint64_t seed,
                       float *draws)
{
    double brightness = draw_near(&step->arguments[BRIGHTNESS], 1, 0, &seed);
    double contrast = draw_near(&step->arguments[CONTRAST], 1, 0, &seed);
    double saturation = draw_near(&step->arguments[SATURATION], 1, 0, &seed);
    double angle = 2 * M_PI * draw_near(&step->arguments[HUE], 0, -INFINITY, &seed);
    int channels = (int)cell->array.dims[heft_channel_axis(cell)];
    memset(draws, 0, sizeof(float) * 2 * MATRIX);
    for (int from = 0; from < channels; from++) {
        for (int to = 0; to < channels; to++) {
            double grey = channels == 1 ? 1 : luma[from];
            double colour = channels == 1 ? 1 : turned(from, to, angle);
            double saturated = saturation * colour + (1 - saturation) * grey;
            draws[from * channels + to] = (float)(brightness * contrast * saturated);
            draws[MATRIX + from * channels + to] = (float)(brightness * (1 - contrast) * grey);
        }
    }
}

static void mix_channels(const heft_cell *cell, const float *draws)
{
    int axis = heft_channel_axis(cell);
    int channels = (int)cell->array.dims[axis];
    int64_t pixels = heft_array_count(&cell->array) / channels;
    int64_t across = cell->array.strides[axis];
    int64_t along = cell->channels_first ? 1 : channels;
    float *values = cell->array.data;
    float offsets[3] = {0};
    for (int from = 0; from < channels; from++) {
        double sum = 0;
        for (int64_t pixel = 0; pixel < pixels; pixel++)
            sum += values[pixel * along + from * across];
        for (int to = 0; to < channels; to++)
            offsets[to] += (float)(sum / (double)pixels) * draws[MATRIX + from * channels + to];
    }
    for (float *pixel = values; pixel < values + pixels * along; pixel += along) {
        float mixed[3] = {0};
        for (int from = 0; from < channels; from++)
            for (int to = 0; to < channels; to++)
                mixed[to] += pixel[from * across] * draws[from * channels + to];
        for (int to = 0; to < channels; to++)
            pixel[to * across] = mixed[to] + offsets[to];
    }
}

static heft_status adjust_color(const heft_transform *step, heft_cell *cell, uint64_t seed,
                                heft_error *error)
{
    HEFT_TRY(heft_begin_float_step(step, cell, error));
    float draws[2 * MATRIX];
    draw_color(step, cell, seed, draws);
    mix_channels(cell, draws);
    clip(cell);
    return HEFT_OK;
}

static void emit_color(const heft_transform *step, heft_emission *emission)
{
    (void)step;
    heft_node *before = emission->before;
    const heft_cell *like = emission->like;
    int channels = (int)like->array.dims[heft_channel_axis(like)];
    const int64_t dims[] = {1, channels, channels};
    heft_emit_as_float(emission);
    emit_layout(emission, like->channels_first, false);
    heft_value *mean =
        heft_emit2(before, "ReduceMean", emission->x, heft_emit_ints(before, 2, (int64_t[]){1, 2}));
    heft_value *mixed = heft_emit2(before, "MatMul", emission->x,
                                   heft_emit_draws(emission, 0, channels * channels, 3, dims));
    heft_value *offsets = heft_emit2(
        before, "MatMul", mean, heft_emit_draws(emission, MATRIX, channels * channels, 3, dims));
    emission->x = heft_emit2(before, "Add", mixed, offsets);
    emit_clip(emission);
    emit_layout(emission, false, like->channels_first);
}

const heft_transform_kind heft_random_color_transform = {
    .name = "random_color",
    .parameters = {{"brightness", HEFT_NUMBERS, "0"},
                   {"contrast", HEFT_NUMBERS, "0"},
                   {"saturation", HEFT_NUMBERS, "0"},
                   {"hue", HEFT_NUMBERS, "0"}},
    .check = check_ranges,
    .apply = adjust_color,
    .describe = describe_color,
    .emit = emit_color,
    .draw_count = 2 * MATRIX,
    .draw = draw_color,
};

/* ---- random_sharpness ----
 *
 * Pillow blends with a smoothing that weighs a pixel 5 and its neighbours 1, and leaves the edges.
 * That adds to each inner pixel a multiple of its distance from the mean of the nine. */

static heft_status describe_sharpness(const heft_transform *step, heft_cell *cell,
                                      heft_error *error)
{
    (void)step;
    HEFT_TRY(describe_floats(cell, error));
    const int64_t *sides = &cell->array.dims[heft_row_axis(cell)];
    if (sides[0] >= 3 && sides[1] >= 3)
        return HEFT_OK;
    return heft_fail(error, HEFT_BAD_ARGUMENT, "it needs 3 x 3 pixels, and the shape is %s",
                     heft_shape_text(&cell->array).text);
}

static void draw_sharpness(const heft_transform *step, const heft_cell *cell, uint64_t seed,
                           float *draws)
{
    (void)cell;
    draws[0] = (float)((1 - draw_near(&step->arguments[0], 1, 0, &seed)) * 9 / 13);
}

static void blend_plane(float *to, const float *from, const int64_t *sides, const int64_t *strides,
                        float weight)
{
    for (int64_t row = 1; row < sides[0] - 1; row++) {
        for (int64_t column = 1; column < sides[1] - 1; column++) {
            int64_t centre = row * strides[0] + column * strides[1];
            float sum = 0;
            for (int down = -1; down <= 1; down++)
                for (int right = -1; right <= 1; right++)
                    sum += from[centre + down * strides[0] + right * strides[1]];
            to[centre] += weight * (sum / 9 - from[centre]);
        }
    }
}

static heft_status sharpen(const heft_transform *step, heft_cell *cell, uint64_t seed,
                           heft_error *error)
{
    HEFT_TRY(heft_begin_float_step(step, cell, error));
    heft_cell original = {0};
    HEFT_TRY(heft_cell_copy(&original, &cell->array, error));
    float weight;
    draw_sharpness(step, cell, seed, &weight);
    const heft_array *array = &cell->array;
    int rows = heft_row_axis(cell);
    for (int64_t channel = 0; channel < array->dims[heft_channel_axis(cell)]; channel++) {
        int64_t start = channel * array->strides[heft_channel_axis(cell)];
        blend_plane(heft_array_at(array, start), heft_array_at(&original.array, start),
                    &array->dims[rows], &array->strides[rows], weight);
    }
    heft_cell_release(&original);
    clip(cell);
    return HEFT_OK;
}

static void emit_sharpness(const heft_transform *step, heft_emission *emission)
{
    (void)step;
    heft_node *before = emission->before;
    heft_emit_as_float(emission);
    emit_layout(emission, emission->like->channels_first, true);
    heft_node *pool = heft_emit_node(before, "AveragePool", 1, &emission->x);
    heft_set_ints(pool, "kernel_shape", (int64_t[]){3, 3}, 2);
    heft_value *inner =
        heft_emit_slice(before, heft_emit_slice(before, emission->x, 2, 1, -1, 1), 3, 1, -1, 1);
    heft_value *distance = heft_emit2(before, "Sub", heft_node_output(pool, 0), inner);
    heft_value *change = heft_emit2(before, "Mul", distance,
                                    heft_emit_draws(emission, 0, 1, 3, (int64_t[]){1, 1, 1}));
    heft_value *edges = heft_emit_ints(before, 8, (int64_t[]){0, 0, 1, 1, 0, 0, 1, 1});
    emission->x = heft_emit2(before, "Add", emission->x, heft_emit2(before, "Pad", change, edges));
    emit_clip(emission);
    emit_layout(emission, true, emission->like->channels_first);
}

const heft_transform_kind heft_random_sharpness_transform = {
    .name = "random_sharpness",
    .parameters = {{"factor", HEFT_NUMBERS, NULL}},
    .check = check_ranges,
    .apply = sharpen,
    .describe = describe_sharpness,
    .emit = emit_sharpness,
    .draw_count = 1,
    .draw = draw_sharpness,
};
