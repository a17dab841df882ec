/* Each transform is one-dimensional, and is applied down the columns and then along the rows. */
#include "engines/simd/conv/winograd_transform.h"

/* F(2,3) interpolates at 0, 1, -1 and infinity. F(4,3) does so at 0, +-near, +-far and infinity:
 * these lose several times less to rounding than 1 and 2 would, and their powers are exact. */
static const float near = 0.625F;
static const float far = 1.5F;

VEC_INLINE void transform_filter(int size, const vec g[3], vec *out)
{
    out[size + 1] = g[2];
    if (size == 2) {
        out[0] = g[0];
        out[1] = (g[0] + g[2] + g[1]) * 0.5F;
        out[2] = (g[0] + g[2] - g[1]) * 0.5F;
        return;
    }
    const float near2 = near * near;
    const float far2 = far * far;
    const float near_scale = 1 / (2 * near2 * (near2 - far2));
    const float far_scale = 1 / (2 * far2 * (far2 - near2));
    out[0] = g[0] * (1 / (near2 * far2));
    out[1] = (g[0] + near2 * g[2] + near * g[1]) * near_scale;
    out[2] = (g[0] + near2 * g[2] - near * g[1]) * near_scale;
    out[3] = (g[0] + far2 * g[2] + far * g[1]) * far_scale;
    out[4] = (g[0] + far2 * g[2] - far * g[1]) * far_scale;
}

VEC_INLINE void recover_filter(int size, vec first, vec plus, vec minus, vec last, vec g[3])
{
    const float near2 = near * near;
    const float far2 = far * far;
    g[0] = size == 2 ? first : first * (near2 * far2);
    g[1] = size == 2 ? plus - minus : (plus - minus) * (near * (near2 - far2));
    g[2] = last;
}

VEC_INLINE void transform_input(int size, const vec *d, vec *out)
{
    if (size == 2) {
        out[0] = d[0] - d[2];
        out[1] = d[1] + d[2];
        out[2] = d[2] - d[1];
        out[3] = d[3] - d[1];
        return;
    }
    const float near2 = near * near;
    const float far2 = far * far;
    vec near_even = d[4] - far2 * d[2];
    vec near_odd = d[3] - far2 * d[1];
    vec far_even = d[4] - near2 * d[2];
    vec far_odd = d[3] - near2 * d[1];
    out[0] = d[4] - (near2 + far2) * d[2] + near2 * far2 * d[0];
    out[1] = near_even + near * near_odd;
    out[2] = near_even - near * near_odd;
    out[3] = far_even + far * far_odd;
    out[4] = far_even - far * far_odd;
    out[5] = d[5] - (near2 + far2) * d[3] + near2 * far2 * d[1];
}

VEC_INLINE void transform_output(int size, const vec *m, vec *out)
{
    vec near_even = m[1] + m[2];
    vec near_odd = m[1] - m[2];
    if (size == 2) {
        out[0] = m[0] + near_even;
        out[1] = m[3] + near_odd;
        return;
    }
    vec far_even = m[3] + m[4];
    vec far_odd = m[3] - m[4];
    out[0] = m[0] + near_even + far_even;
    out[1] = near * near_odd + far * far_odd;
    out[2] = near * near * near_even + far * far * far_even;
    out[3] = m[5] + near * near * near * near_odd + far * far * far * far_odd;
}

void HEFT_SIMD(winograd_filter)(int size, const float *taps, int64_t tap_stride, float *to,
                                int64_t stride)
{
    vec columns[3][WINOGRAD_MAX_SIDE];
    for (int x = 0; x < 3; x++) {
        vec column[3];
        for (int y = 0; y < 3; y++)
            column[y] = vec_load(taps + (3 * y + x) * tap_stride);
        transform_filter(size, column, columns[x]);
    }
    for (int y = 0; y < size + 2; y++) {
        vec row[WINOGRAD_MAX_SIDE];
        transform_filter(size, (vec[]){columns[0][y], columns[1][y], columns[2][y]}, row);
        for (int x = 0; x < size + 2; x++, to += stride)
            vec_store(to, row[x]);
    }
}

void HEFT_SIMD(winograd_taps)(int size, const float *from, int64_t stride, vec taps[9])
{
    const int side = size + 2;
    const int needed[] = {0, 1, 2, side - 1};
    vec rows[4][3];
    VEC_UNROLL
    for (int i = 0; i < 4; i++) {
        const float *row = from + needed[i] * side * stride;
        recover_filter(size, vec_load(row), vec_load(row + stride), vec_load(row + 2 * stride),
                       vec_load(row + (side - 1) * stride), rows[i]);
    }
    VEC_UNROLL
    for (int x = 0; x < 3; x++) {
        vec column[3];
        recover_filter(size, rows[0][x], rows[1][x], rows[2][x], rows[3][x], column);
        VEC_UNROLL
        for (int y = 0; y < 3; y++)
            taps[3 * y + x] = column[y];
    }
}

VEC_INLINE void input_lanes(int size, const float *input, heft_patch_view view, int lanes,
                            float *to, int64_t stride)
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
            column[y] = rows & (1 << y) ? vec_load_up_to(input + offset, lanes) : vec_zero();
        transform_input(size, column, half[x]);
    }
    VEC_UNROLL
    for (int y = 0; y < side; y++) {
        vec row[WINOGRAD_MAX_SIDE];
        vec result[WINOGRAD_MAX_SIDE];
        VEC_UNROLL
        for (int x = 0; x < side; x++)
            row[x] = half[x][y];
        transform_input(size, row, result);
        VEC_UNROLL
        for (int x = 0; x < side; x++, to += stride)
            vec_store(to, result[x]);
    }
}

VEC_INLINE void input_patch(int size, const heft_conv_shape *shape, const float *input,
                            heft_patch patch, float *to, int64_t stride)
{
    const int64_t channels = shape->channels;
    heft_patch_view view = heft_view_patch_input(shape, size, patch);
    int64_t channel = 0;
    for (; channel + VEC_WIDTH <= channels; channel += VEC_WIDTH)
        input_lanes(size, input + channel, view, VEC_WIDTH, to + channel, stride);
    if (channel < channels)
        input_lanes(size, input + channel, view, (int)(channels % VEC_WIDTH), to + channel, stride);
}

void HEFT_SIMD(winograd_input)(int size, const heft_conv_shape *shape, const float *input,
                               heft_patch patch, float *to, int64_t stride)
{
    if (size == 2)
        input_patch(2, shape, input, patch, to, stride);
    else
        input_patch(4, shape, input, patch, to, stride);
}

VEC_INLINE void output_lanes(int size, const float *from, int64_t stride, heft_patch_view view,
                             const heft_patch_output *output, int channel, int lanes)
{
    const int side = size + 2;
    stride = heft_unforeseen(stride);
    vec half[WINOGRAD_MAX_SIDE][WINOGRAD_MAX_SIZE];
    VEC_UNROLL
    for (int y = 0; y < side; y++) {
        vec row[WINOGRAD_MAX_SIDE];
        VEC_UNROLL
        for (int x = 0; x < side; x++, from += stride)
            row[x] = vec_load(from + channel);
        transform_output(size, row, half[y]);
    }
    const heft_epilogue epilogue = *output->epilogue;
    vec bias = output->bias ? vec_load_up_to(output->bias + channel, lanes) : vec_zero();
    VEC_UNROLL
    for (int x = 0; x < size; x++) {
        vec column[WINOGRAD_MAX_SIDE];
        vec result[WINOGRAD_MAX_SIZE];
        VEC_UNROLL
        for (int y = 0; y < side; y++)
            column[y] = half[y][x];
        transform_output(size, column, result);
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
