/* Each transform is one-dimensional, and is applied down the columns and then along the rows. */
#include "engines/simd/conv/winograd_transform.h"

#include <assert.h>

#include "engines/simd/gemm/strip.h"

VEC_INLINE void transform_filter(int size, const float *taps, int64_t tap_stride, float *to,
                                 int64_t stride)
{
    vec columns[3][WINOGRAD_MAX_SIDE];
    VEC_UNROLL
    for (int x = 0; x < 3; x++) {
        vec column[3];
        VEC_UNROLL
        for (int y = 0; y < 3; y++) {
            column[y] = vec_load(taps + (3 * y + x) * tap_stride);
            vec_prefetch(taps + (3 * y + x) * tap_stride + 4 * TILE_MAX_COLUMNS);
        }
        winograd_transform_taps(size, column, columns[x]);
    }
    VEC_UNROLL
    for (int y = 0; y < size + 2; y++) {
        vec row[WINOGRAD_MAX_SIDE];
        winograd_transform_taps(size, (vec[]){columns[0][y], columns[1][y], columns[2][y]}, row);
        VEC_UNROLL
        for (int x = 0; x < size + 2; x++, to += stride)
            vec_store(to, row[x]);
    }
}

void HEFT_SIMD(winograd_filter)(int size, const float *taps, int64_t tap_stride, float *to,
                                int64_t stride)
{
    if (size == 2)
        transform_filter(2, taps, tap_stride, to, stride);
    else
        transform_filter(4, taps, tap_stride, to, stride);
}

void HEFT_SIMD(winograd_taps)(int size, const float *from, int64_t stride, vec taps[9])
{
    const int side = size + 2;
    const int needed[] = {0, 1, 2, side - 1};
    vec rows[4][3];
    VEC_UNROLL
    for (int i = 0; i < 4; i++) {
        const float *row = from + needed[i] * side * stride;
        winograd_recover_taps(size, vec_load(row), vec_load(row + stride),
                              vec_load(row + 2 * stride), vec_load(row + (side - 1) * stride),
                              rows[i]);
    }
    VEC_UNROLL
    for (int x = 0; x < 3; x++) {
        vec column[3];
        winograd_recover_taps(size, rows[0][x], rows[1][x], rows[2][x], rows[3][x], column);
        VEC_UNROLL
        for (int y = 0; y < 3; y++)
            taps[3 * y + x] = column[y];
    }
}

/* A vector of channels: floats, or twice as many steps of levels. Past the last channel, levels
 * give numbers that meet weights of 0. */
VEC_INLINE vec load_channels(heft_lanes kind, heft_patch_source input, int64_t offset, int lanes)
{
    if (kind == LANES_FLOAT32)
        return vec_load_up_to((const float *)input.data + offset, lanes);
    typedef uint8_t bytes __attribute__((vector_size(2 * VEC_WIDTH)));
    bytes levels = {0};
    memcpy(&levels, (const uint8_t *)input.data + offset, (size_t)lanes);
    return (vec)(__builtin_convertvector(levels ^ input.flip, short_vec) - input.zero);
}

VEC_INLINE void input_lanes(int size, heft_lanes kind, heft_patch_source input,
                            heft_patch_view view, int lanes, float *to, int64_t stride)
{
    const int side = size + 2;
    stride = heft_unforeseen(stride);
    vec half[WINOGRAD_MAX_SIDE][WINOGRAD_MAX_SIDE];
    VEC_UNROLL
    for (int x = 0; x < side; x++) {
        int64_t rows = heft_unforeseen(view.columns >> x & 1U ? view.rows : 0);
        int64_t offset = heft_unforeseen(view.offset + x * view.pixel_stride);
        vec column[WINOGRAD_MAX_SIDE];
        VEC_UNROLL
        for (int y = 0; y < side; y++, offset += view.line_stride)
            column[y] = rows & (1 << y) ? load_channels(kind, input, offset, lanes) : vec_zero();
        winograd_transform_pixels(size, kind, column, half[x]);
    }
    VEC_UNROLL
    for (int y = 0; y < side; y++) {
        vec row[WINOGRAD_MAX_SIDE];
        vec result[WINOGRAD_MAX_SIDE];
        VEC_UNROLL
        for (int x = 0; x < side; x++)
            row[x] = half[x][y];
        winograd_transform_pixels(size, kind, row, result);
        VEC_UNROLL
        for (int x = 0; x < side; x++, to += stride)
            memcpy(to, &result[x], sizeof(vec));
    }
}

VEC_INLINE void input_patch(int size, heft_lanes kind, const heft_conv_shape *shape,
                            heft_patch_source input, heft_patch patch, float *to, int64_t stride)
{
    const int whole = kind == LANES_INT16 ? 2 * VEC_WIDTH : VEC_WIDTH;
    heft_patch_view view = heft_view_patch_input(shape, size, patch);
    int64_t left = shape->channels;
    for (; left >= whole; left -= whole, view.offset += whole, to += VEC_WIDTH)
        input_lanes(size, kind, input, view, whole, to, stride);
    if (left > 0)
        input_lanes(size, kind, input, view, (int)left, to, stride);
}

void HEFT_SIMD(winograd_input)(int size, const heft_conv_shape *shape, const float *input,
                               heft_patch patch, float *to, int64_t stride)
{
    assert(size == 2 || size == 4);
    const heft_patch_source floats = {input};
    if (size == 2)
        input_patch(2, LANES_FLOAT32, shape, floats, patch, to, stride);
    else
        input_patch(4, LANES_FLOAT32, shape, floats, patch, to, stride);
}

void HEFT_SIMD(winograd_level_input)(const heft_conv_shape *shape, heft_patch_source input,
                                     heft_patch patch, void *to, int64_t stride)
{
    input_patch(2, LANES_INT16, shape, input, patch, to, stride);
}

VEC_INLINE void output_lanes(int size, const float *from, int64_t stride, heft_patch_view view,
                             const heft_patch_output *output, int channel, int lanes)
{
    heft_half_transformed half;
    heft_transform_product_rows(size, LANES_FLOAT32, from + channel, heft_unforeseen(stride), half);
    const heft_epilogue epilogue = *output->epilogue;
    vec bias = output->bias ? vec_load_up_to(output->bias + channel, lanes) : vec_zero();
    VEC_UNROLL
    for (int x = 0; x < size; x++) {
        vec result[WINOGRAD_MAX_SIZE];
        heft_transform_product_column(size, LANES_FLOAT32, half, x, result);
        int64_t rows = heft_unforeseen(view.columns >> x & 1U ? view.rows : 0);
        int64_t offset = heft_unforeseen(view.offset + x * view.pixel_stride + channel);
        VEC_UNROLL
        for (int y = 0; y < size; y++, offset += view.line_stride) {
            if (rows & (1 << y))
                heft_store_patch_sum(output, &epilogue, offset, result[y] + bias, lanes);
        }
    }
}

VEC_INLINE void output_patch(int size, const heft_conv_shape *shape, const float *from,
                             int64_t stride, heft_patch patch, heft_patch_output output)
{
    heft_patch_view view = heft_view_patch_output(shape, size, patch);
    int channel = 0;
    for (; channel + VEC_WIDTH <= output.channels; channel += VEC_WIDTH)
        output_lanes(size, from, stride, view, &output, channel, VEC_WIDTH);
    if (channel < output.channels)
        output_lanes(size, from, stride, view, &output, channel, output.channels % VEC_WIDTH);
    heft_activate_patch(&output, view);
}

void HEFT_SIMD(winograd_output)(int size, const heft_conv_shape *shape, const float *from,
                                int64_t stride, heft_patch patch, const heft_patch_output *output)
{
    if (size == 2)
        output_patch(2, shape, from, stride, patch, *output);
    else
        output_patch(4, shape, from, stride, patch, *output);
}
