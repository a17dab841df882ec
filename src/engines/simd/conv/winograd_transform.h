/* Winograd's transforms for 3x3 filters. They turn the convolution of a square patch, which gives
 * `size` by `size` outputs, into one multiplication at each of (size + 2)^2 positions. */
#ifndef HEFT_ENGINES_SIMD_CONV_WINOGRAD_TRANSFORM_H
#define HEFT_ENGINES_SIMD_CONV_WINOGRAD_TRANSFORM_H

#include "engines/simd/conv/shape.h"
#include "engines/simd/conv/winograd_matrices.h"
#include "engines/simd/gemm/epilogue.h"

/* A patch, by its first output. Its pixels are as far apart as the filter's taps, so a dilated
 * convolution is an ordinary one over each phase of the image. */
typedef struct heft_patch {
    int64_t plane; /* counted through all images */
    int64_t y;
    int64_t x;
} heft_patch;

/* A patch in an image, with a bit for each of its rows and columns that lies inside. */
typedef struct heft_patch_view {
    int64_t offset; /* of its first pixel */
    int64_t pixel_stride;
    int64_t line_stride;
    unsigned rows;
    unsigned columns;
} heft_patch_view;

/* How many of `count` pixels, `step` apart from `start` on, lie before `limit`. */
static inline int heft_pixels_before(int64_t limit, int64_t start, int64_t step, int count)
{
    if (start >= limit)
        return 0;
    return limit - start >= count * step ? count : (int)heft_ceil_div(limit - start, step);
}

static inline unsigned heft_bits_inside(int64_t start, int64_t step, int count, int64_t extent)
{
    return (1U << heft_pixels_before(extent, start, step, count)) -
           (1U << heft_pixels_before(0, start, step, count));
}

static inline heft_patch_view heft_view_patch(const heft_conv_shape *shape, heft_patch at, int side,
                                              int64_t height, int64_t width, int64_t channels)
{
    return (heft_patch_view){
        .offset = ((at.plane * height + at.y) * width + at.x) * channels,
        .pixel_stride = shape->x.dilation * channels,
        .line_stride = shape->y.dilation * width * channels,
        .rows = heft_bits_inside(at.y, shape->y.dilation, side, height),
        .columns = heft_bits_inside(at.x, shape->x.dilation, side, width),
    };
}

/* Moves the patch to the input's plane under one of the taps along z. False if that is padding. */
static inline bool heft_move_to_input_plane(const heft_conv_shape *shape, int64_t tap,
                                            heft_patch *patch)
{
    const heft_window_axis *z = &shape->z;
    const int64_t at = patch->plane % z->output * z->stride + tap * z->dilation - z->pad_before;
    if (at < 0 || at >= z->input)
        return false;
    patch->plane = patch->plane / z->output * z->input + at;
    return true;
}

/* The patch has been moved to a plane of the input. */
static inline heft_patch_view heft_view_patch_input(const heft_conv_shape *shape, int size,
                                                    heft_patch patch)
{
    patch.y -= shape->y.pad_before;
    patch.x -= shape->x.pad_before;
    return heft_view_patch(shape, patch, size + 2, shape->y.input, shape->x.input, shape->channels);
}

static inline heft_patch_view heft_view_patch_output(const heft_conv_shape *shape, int size,
                                                     heft_patch patch)
{
    return heft_view_patch(shape, patch, size, shape->y.output, shape->x.output, shape->filters);
}

/* Where a patch's results go, from the first of some channels on. */
typedef struct heft_patch_output {
    float *data;
    const float *bias;
    const float *residual;
    int channels;
    const heft_epilogue *epilogue;
} heft_patch_output;

/* The sum has its bias. The epilogue may be a copy of the output's, which no store can alias. */
VEC_INLINE void heft_store_patch_sum(const heft_patch_output *output, const heft_epilogue *epilogue,
                                     int64_t offset, vec sum, int lanes)
{
    if (output->residual)
        sum += vec_load_up_to(output->residual + offset, lanes);
    vec_store_up_to(output->data + offset, heft_epilogue_clip(epilogue, sum), lanes);
}

/* Once all of its sums are stored. */
VEC_INLINE void heft_activate_patch(const heft_patch_output *output, heft_patch_view view)
{
    for (int y = 0; view.rows >> y & 1U; y++)
        heft_epilogue_after_store(
            output->epilogue, output->data + view.offset + y * view.line_stride,
            __builtin_popcount(view.columns), output->channels, view.pixel_stride);
}

/* The output's transform, for one vector of filters, goes along the rows of positions and then down
 * one column at a time, so that each column's sums can be stored while they are in registers. */
typedef vec heft_half_transformed[WINOGRAD_MAX_SIDE][WINOGRAD_MAX_SIZE];

VEC_INLINE void heft_transform_product_rows(int size, heft_lanes kind, const void *products,
                                            int64_t stride, heft_half_transformed half)
{
    const float *from = products;
    VEC_UNROLL
    for (int y = 0; y < size + 2; y++) {
        vec row[WINOGRAD_MAX_SIDE];
        VEC_UNROLL
        for (int x = 0; x < size + 2; x++, from += stride)
            memcpy(&row[x], from, sizeof(vec));
        winograd_transform_products(size, kind, row, half[y]);
    }
}

VEC_INLINE void heft_transform_product_column(int size, heft_lanes kind, heft_half_transformed half,
                                              int x, vec *sums)
{
    vec column[WINOGRAD_MAX_SIDE];
    VEC_UNROLL
    for (int y = 0; y < size + 2; y++)
        column[y] = half[y][x];
    winograd_transform_products(size, kind, column, sums);
}

/* `size` is 2 or 4. Transformed data is in whole vectors, with positions `stride` words apart. */

/* From one vector for each of the nine taps, which are `tap_stride` apart. */
void HEFT_SIMD(winograd_filter)(int size, const float *taps, int64_t tap_stride, float *to,
                                int64_t stride);

/* The inverse, but for rounding. */
void HEFT_SIMD(winograd_taps)(int size, const float *from, int64_t stride, vec taps[9]);

void HEFT_SIMD(winograd_input)(int size, const heft_conv_shape *shape, const float *input,
                               heft_patch patch, float *to, int64_t stride);

/* An image. If it holds bytes, each stands for (byte ^ flip) - zero. */
typedef struct heft_patch_source {
    const void *data;
    uint8_t flip;
    uint16_t zero;
} heft_patch_source;

/* F(2,3) of bytes, to int16. */
void HEFT_SIMD(winograd_level_input)(const heft_conv_shape *shape, heft_patch_source input,
                                     heft_patch patch, void *to, int64_t stride);

void HEFT_SIMD(winograd_output)(int size, const heft_conv_shape *shape, const float *from,
                                int64_t stride, heft_patch patch, const heft_patch_output *output);

/* The sums of F(2,3) from int32 products, for one vector of filters, by column and row. */
VEC_INLINE void heft_winograd_exact_sums(const void *from, int64_t stride, vec sums[2][2])
{
    heft_half_transformed half;
    heft_transform_product_rows(2, LANES_INT32, from, stride, half);
    VEC_UNROLL
    for (int x = 0; x < 2; x++)
        heft_transform_product_column(2, LANES_INT32, half, x, sums[x]);
}

#endif
