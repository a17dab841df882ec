#include "engines/simd/conv/winograd_outliers.h"

#include "engines/simd/gemm/strip.h"

/* A pixel is an outlier if it has this much more energy than some window of its patch. Short of
 * that, it adds less than about 1e-4 of a typical result to that window's. */
static const float outlying_ratio = 64 * 64;

/* There is none if transformed_energy is within this of every window's. It is usually some 700
 * times a pixel's energy, and an outlier adds at least half of its own. */
static const float ordinary_ratio = 128 * 128;

enum {
    SAMPLED_PIXELS = 32
};

/* ---- Finding them ---- */

static bool is_inside(heft_patch_view view, int y, int x)
{
    return view.rows >> y & view.columns >> x & 1U;
}

static int64_t offset_of(heft_patch_view view, int y, int x)
{
    return view.offset + y * view.line_stride + x * view.pixel_stride;
}

/* A patch's input, and how many rows and columns of windows it has. */
typedef struct patch_input {
    const float *data;
    heft_patch_view view;
    int64_t channels;
    int rows;
    int columns;
} patch_input;

VEC_INLINE patch_input input_of(const heft_winograd *self, const float *input, heft_patch patch)
{
    const heft_conv_shape *shape = &self->shape;
    return (patch_input){
        .data = input,
        .view = heft_view_patch_input(shape, self->size, patch),
        .channels = shape->channels,
        .rows = heft_pixels_before(shape->y.output, patch.y, shape->y.dilation, self->size),
        .columns = heft_pixels_before(shape->x.output, patch.x, shape->x.dilation, self->size),
    };
}

VEC_INLINE float pixel_energy(const patch_input *patch, int y, int x)
{
    if (!is_inside(patch->view, y, x))
        return 0;
    return heft_energy(patch->data + offset_of(patch->view, y, x), patch->channels);
}

/* That of nine positions, which between them have a good share of every pixel. */
static float transformed_energy(const heft_winograd *self, const float *transformed, int64_t stride)
{
    const int side = self->size + 2;
    const int64_t steps[] = {0, stride, (side - 1) * stride};
    vec sums[3] = {{0}};
    for (int64_t i = 0; i < self->shape.channels; i += VEC_WIDTH) {
        VEC_UNROLL
        for (int k = 0; k < 9; k++) {
            vec v = vec_load(transformed + steps[k / 3] * side + steps[k % 3] + i);
            sums[k % 3] = vec_fma(v, v, sums[k % 3]);
        }
    }
    return vec_reduce_sum(sums[0] + sums[1] + sums[2]);
}

/* A quick test that nearly all patches pass. Each window holds one of the pixels in the middle. */
static bool is_plainly_ordinary(const patch_input *patch, float transformed)
{
    const int top = (int)heft_min(patch->rows, 2);
    const int left = (int)heft_min(patch->columns, 2);
    for (int y = top; y <= top + (patch->rows > 3); y++)
        for (int x = left; x <= left + (patch->columns > 3); x++)
            if (transformed > ordinary_ratio * pixel_energy(patch, y, x))
                return false;
    return true;
}

static heft_extremes find_extremes(const patch_input *patch, int side)
{
    float energies[WINOGRAD_MAX_SIDE][WINOGRAD_MAX_SIDE] = {{0}};
    heft_extremes found = {0, NAN};
    for (int y = 0; y < side; y++) {
        for (int x = 0; x < side; x++) {
            energies[y][x] = pixel_energy(patch, y, x);
            if (!(energies[y][x] <= found.pixel))
                found.pixel = isnan(energies[y][x]) ? INFINITY : energies[y][x];
        }
    }
    for (int y = 0; y < patch->rows; y++) {
        for (int x = 0; x < patch->columns; x++) {
            float window = 0;
            for (int tap = 0; tap < 9; tap++)
                window += energies[y + tap / 3][x + tap % 3];
            found.window = fminf(found.window, window);
        }
    }
    return found;
}

static float energy_of_difference(const float *a, const float *b, int64_t channels)
{
    vec sum = vec_zero();
    for (int64_t i = 0; i < channels; i += VEC_WIDTH) {
        vec v = vec_load_up_to(a + i, channels - i) - vec_load_up_to(b + i, channels - i);
        sum = vec_fma(v, v, sum);
    }
    return vec_reduce_sum(sum);
}

/* Whether the image's neighbouring pixels mostly differ by no more than this energy. Areas of one
 * value, be it zero or a no-data value, say nothing of the data's scale and are left out. */
static bool mostly_varies_within(const heft_conv_shape *shape, const float *image, float energy)
{
    const int64_t channels = shape->channels;
    const int64_t pairs = shape->y.input * shape->x.input - 1;
    int majority = 0;
    for (int i = 0; i < SAMPLED_PIXELS && pairs > 0; i++) {
        /* An irrational step never falls in with the image's width. */
        const float *pixel = image + (int64_t)((double)pairs * fmod(i * M_SQRT2, 1)) * channels;
        float change = energy_of_difference(pixel, pixel + channels, channels);
        if (change > 0)
            majority += change <= energy ? 1 : -1;
    }
    return majority > 0;
}

bool HEFT_SIMD(is_outlier)(const heft_conv_shape *shape, const float *plane, heft_extremes found)
{
    const float faint = found.pixel / outlying_ratio;
    if (!(found.window <= faint))
        return false;

    /* Windows of zeros, or of rounding errors, are common after Relu. So the pixel must also stand
     * out from a pixel of ones, or from the image as a whole. */
    return faint >= (float)shape->channels || mostly_varies_within(shape, plane, faint);
}

bool HEFT_SIMD(patch_has_outlier)(const heft_winograd *self, const float *input, heft_patch patch,
                                  const float *transformed, int64_t stride)
{
    const float energy = transformed_energy(self, transformed, stride);
    if (self->size == 2 && isfinite(energy)) /* F(2,3) mixes only the pixels of each window */
        return false;
    const patch_input pixels = input_of(self, input, patch);
    if (isfinite(energy) && is_plainly_ordinary(&pixels, energy))
        return false;
    const heft_conv_shape *shape = &self->shape;
    const float *plane = input + patch.plane * shape->y.input * shape->x.input * shape->channels;
    return HEFT_SIMD(is_outlier)(shape, plane, find_extremes(&pixels, self->size + 2));
}

/* ---- Convolving directly ---- */

static void recover_taps(const heft_winograd *self, heft_winograd_panel panel, int64_t channel,
                         int column, vec taps[9])
{
    const int64_t stride = self->depth * panel.width;
    if (panel.has_taps) {
        const int64_t channels = self->shape.channels;
        const float *first = panel.data + heft_first_tap_row(channels, channel) * panel.width;
        for (int tap = 0; tap < 9; tap++)
            taps[tap] = vec_load(first + tap * channels * panel.width + column);
        return;
    }
    if (!panel.is_bf16) {
        HEFT_SIMD(winograd_taps)
        (self->size, panel.data + channel * panel.width + column, stride, taps);
        return;
    }
    const float *from = panel.data + channel / 2 * panel.width + column;
    float widened[WINOGRAD_MAX_SIDE * WINOGRAD_MAX_SIDE * VEC_WIDTH];
    for (int position = 0; position < self->positions; position++) {
        uvec pairs = (uvec)vec_load(from + position * stride);
        uvec own = channel % 2 ? pairs & 0xffff0000 : pairs << 16;
        vec_store(widened + position * VEC_WIDTH, (vec)own);
    }
    HEFT_SIMD(winograd_taps)(self->size, widened, VEC_WIDTH, taps);
}

typedef float patch_plane[WINOGRAD_MAX_SIDE][WINOGRAD_MAX_SIDE];
typedef vec patch_sums[WINOGRAD_MAX_SIZE][WINOGRAD_MAX_SIZE];

static void add_channel(const patch_input *patch, patch_plane plane, const vec taps[9],
                        patch_sums sums)
{
    for (int y = 0; y < patch->rows; y++) {
        for (int x = 0; x < patch->columns; x++) {
            vec sum = sums[y][x];
            VEC_UNROLL
            for (int tap = 0; tap < 9; tap++)
                sum = vec_fma(vec_broadcast(plane[y + tap / 3][x + tap % 3]), taps[tap], sum);
            sums[y][x] = sum;
        }
    }
}

static void store_sums(heft_patch_view view, patch_sums sums, const heft_patch_output *output,
                       int column)
{
    const int lanes = (int)heft_min(output->channels - column, VEC_WIDTH);
    const vec bias = output->bias ? vec_load_up_to(output->bias + column, lanes) : vec_zero();
    for (int y = 0; view.rows >> y & 1U; y++)
        for (int x = 0; view.columns >> x & 1U; x++)
            heft_store_patch_sum(output, output->epilogue, offset_of(view, y, x) + column,
                                 sums[y][x] + bias, lanes);
}

static void add_piece(const heft_winograd *self, const patch_input *pixels,
                      heft_winograd_panel panel, int64_t piece, patch_sums *sums)
{
    patch_plane plane = {{0}};
    for (int64_t channel = 0; channel < pixels->channels; channel++) {
        for (int y = 0; y < pixels->rows + 2; y++)
            for (int x = 0; x < pixels->columns + 2; x++)
                if (is_inside(pixels->view, y, x))
                    plane[y][x] = pixels->data[offset_of(pixels->view, y, x) + channel];
        for (int column = 0; column < panel.width; column += VEC_WIDTH) {
            vec taps[9];
            recover_taps(self, panel, piece * pixels->channels + channel, column, taps);
            add_channel(pixels, plane, taps, sums[column / VEC_WIDTH]);
        }
    }
}

void HEFT_SIMD(convolve_patch)(const heft_winograd *self, const float *input, heft_patch patch,
                               heft_winograd_panel panel, const heft_patch_output *output)
{
    const heft_conv_shape *shape = &self->shape;
    patch_sums sums[TILE_MAX_VECTORS] = {{{{0}}}};
    for (int64_t piece = 0; piece < self->pieces; piece++) {
        heft_patch moved = patch;
        if (!heft_move_to_input_plane(shape, piece, &moved))
            continue;
        const patch_input pixels = input_of(self, input, moved);
        add_piece(self, &pixels, panel, piece, sums);
    }
    const heft_patch_view view = heft_view_patch_output(shape, self->size, patch);
    for (int column = 0; column < output->channels; column += VEC_WIDTH)
        store_sums(view, sums[column / VEC_WIDTH], output, column);
    heft_activate_patch(output, view);
}
