/* A block of neighbouring outputs is summed in registers, a vector of channels at a time, so that
 * each input is loaded once for each row of taps. */
#include "engines/simd/conv/depthwise_line.h"

#include "engines/simd/elementwise/levels.h"
#include "engines/simd/gemm/product.h"

enum {
    BLOCK = 8,   /* output pixels */
    MAX_TAPS = 7 /* across, in a specialised block */
};

/* Some pixels of one output line, and the rows of taps that fall inside the input. */
typedef struct block {
    const heft_conv_shape *shape;
    const heft_epilogue *epilogue;
    const void *input;
    heft_levels levels;
    int64_t channels;
    int64_t line; /* in the input, under the first of those rows */
    int64_t line_step;
    int64_t ring; /* where the input wraps round */
    int64_t tap_rows;
    int64_t left; /* the input column under the first tap; negative in the padding */
    int pixels;
    const float *weights; /* at the first of those rows */
    const float *bias;
    const float *residual;
    float *output;
} block;

typedef void block_function(const block *at);

/* `type` is that of the levels, if any. */
VEC_INLINE vec load_input(heft_type type, const block *at, int64_t offset, int lanes)
{
    if (!type)
        return vec_load_up_to((const float *)at->input + offset, lanes);
    return vec_load_steps((heft_levels){type, 1, at->levels.zero},
                          (const uint8_t *)at->input + offset, lanes);
}

/* `taps` and `stride` are constants here, so inputs are shared among the outputs that use them. */
VEC_INLINE void add_shared_row(heft_type type, int taps, int stride, vec sums[BLOCK],
                               const block *at, int64_t line, const float *weights, int64_t inside,
                               int lanes)
{
    const int64_t channels = at->channels;
    vec filter[MAX_TAPS];
    VEC_UNROLL
    for (int tap = 0; tap < taps; tap++)
        filter[tap] = vec_load(weights + tap * VEC_WIDTH);
    int64_t offset = line + at->left * channels;
    inside = heft_unforeseen(inside);
    VEC_UNROLL
    for (int column = 0; column < (BLOCK - 1) * stride + taps; column++, offset += channels) {
        offset = heft_unforeseen(offset);
        if (!(inside & (int64_t)1 << column))
            continue;
        vec input = load_input(type, at, offset, lanes);
        VEC_UNROLL
        for (int pixel = 0; pixel < BLOCK; pixel++) {
            int tap = column - pixel * stride;
            if (tap >= 0 && tap < taps)
                sums[pixel] = vec_fma(input, filter[tap], sums[pixel]);
        }
    }
}

VEC_INLINE void add_any_row(vec sums[BLOCK], const block *at, int64_t line, const float *weights,
                            int lanes)
{
    const heft_window_axis *axis = &at->shape->x;
    for (int64_t tap = 0; tap < axis->taps; tap++) {
        vec weight = vec_load(weights + tap * VEC_WIDTH);
        VEC_UNROLL
        for (int pixel = 0; pixel < BLOCK; pixel++) {
            if (pixel >= at->pixels)
                continue;
            int64_t x = at->left + tap * axis->dilation + pixel * axis->stride;
            if ((uint64_t)x >= (uint64_t)axis->input)
                continue;
            vec input = load_input(at->levels.type, at, line + x * at->channels, lanes);
            sums[pixel] = vec_fma(input, weight, sums[pixel]);
        }
    }
}

/* `inside` has a bit for each column under the block that lies in the input. */
VEC_INLINE void compute_lanes(heft_type type, int taps, int stride, const block *at, int64_t inside,
                              int64_t channel, int lanes)
{
    const int64_t channels = at->channels;
    const int64_t across = taps ? taps : at->shape->x.taps;
    vec bias = at->bias ? vec_load_up_to(at->bias + channel, lanes) : vec_zero();
    vec sums[BLOCK];
    VEC_UNROLL
    for (int pixel = 0; pixel < BLOCK; pixel++)
        sums[pixel] = bias;

    const float *weights = at->weights + channel * across * at->shape->y.taps;
    int64_t start = at->line;
    for (int64_t row = 0; row < at->tap_rows; row++, weights += across * VEC_WIDTH) {
        int64_t line = start + channel;
        start += at->line_step - (start + at->line_step >= at->ring ? at->ring : 0);
        if (taps)
            add_shared_row(type, taps, stride, sums, at, line, weights, inside, lanes);
        else
            add_any_row(sums, at, line, weights, lanes);
    }

    const heft_epilogue epilogue = *at->epilogue;
    int64_t offset = channel;
    VEC_UNROLL
    for (int pixel = 0; pixel < BLOCK; pixel++, offset += channels) {
        offset = heft_unforeseen(offset);
        if (pixel >= at->pixels)
            break;
        if (!type && at->residual)
            sums[pixel] += vec_load_up_to(at->residual + offset, lanes);
        if (!type)
            sums[pixel] = heft_epilogue_clip(&epilogue, sums[pixel]);
        vec_store_up_to(at->output + offset, sums[pixel], lanes);
    }
}

/* With 0 for `taps`, any window and type will do. Sums of levels have no epilogue. */
VEC_INLINE void compute_block(heft_type type, int taps, int stride, const block *shared)
{
    const block at = *shared;
    int64_t columns = taps ? (at.pixels - 1) * stride + taps : 0;
    int64_t first = heft_clamp(-at.left, 0, columns);
    int64_t end = heft_clamp(at.shape->x.input - at.left, first, columns);
    int64_t inside = (1U << end) - (1U << first);

    int64_t channels = at.shape->channels;
    int64_t channel = 0;
    for (; channel + VEC_WIDTH <= channels; channel += VEC_WIDTH)
        compute_lanes(type, taps, stride, &at, inside, channel, VEC_WIDTH);
    if (channel < channels)
        compute_lanes(type, taps, stride, &at, inside, channel, (int)(channels % VEC_WIDTH));
}

/* clang-format off */
#define COMMON_WINDOWS(X, type) X(type, 3, 1) X(type, 3, 2) X(type, 5, 1) X(type, 5, 2)
#define WINDOWS(X) \
    COMMON_WINDOWS(X, HEFT_UINT8) COMMON_WINDOWS(X, HEFT_NO_TYPE) X(HEFT_NO_TYPE, 7, 1)
/* clang-format on */

#define DEFINE(type, taps, stride)                                                                 \
    static void block_##type##_##taps##_##stride(const block *at)                                  \
    {                                                                                              \
        compute_block(type, taps, stride, at);                                                     \
    }
WINDOWS(DEFINE)

static void block_any(const block *at)
{
    compute_block(HEFT_NO_TYPE, 0, 0, at);
}

static block_function *function_for(heft_type levels, const heft_window_axis *x)
{
#define CHOOSE(type, count, step)                                                                  \
    if (levels == (type) && x->dilation == 1 && x->taps == (count) && x->stride == (step))         \
        return block_##type##_##count##_##step;
    WINDOWS(CHOOSE)
    return block_any;
}

static void aim_at_line(const heft_depthwise *conv, int64_t line, block *at)
{
    const heft_conv_shape *shape = conv->shape;
    const heft_window_axis *y = &shape->y;
    int64_t top = line * y->stride - y->pad_before;
    int64_t first = top < 0 ? heft_ceil_div(-top, y->dilation) : 0;
    int64_t end = top < y->input ? heft_ceil_div(y->input - top, y->dilation) : 0;
    at->tap_rows = heft_min(end, y->taps) - first;
    if (at->tap_rows <= 0)
        return;
    int64_t line_size = shape->x.input * shape->channels;
    at->line = (top + first * y->dilation) % conv->held_lines * line_size;
    at->line_step = heft_min(y->dilation, conv->held_lines) * line_size;
    at->ring = conv->held_lines * line_size;
    at->weights += first * shape->x.taps * VEC_WIDTH;
}

void HEFT_SIMD(depthwise_line)(const heft_depthwise *conv, int64_t y, int64_t x, int64_t end,
                               const float *residual, float *output)
{
    const heft_conv_shape *shape = conv->shape;
    block_function *compute = function_for(conv->levels.type, &shape->x);
    block at = {shape,           conv->epilogue,           conv->input,       conv->levels,
                shape->channels, .weights = conv->weights, .bias = conv->bias};
    aim_at_line(conv, y, &at);
    for (int64_t done = 0; x < end; x += BLOCK, done += BLOCK * shape->channels) {
        at.left = x * shape->x.stride - shape->x.pad_before;
        at.pixels = (int)heft_min(BLOCK, end - x);
        at.residual = heft_addend_at(residual, done);
        at.output = output + done;
        compute(&at);
        heft_epilogue_after_store(at.epilogue, at.output, 1, at.pixels * shape->channels, 0);
    }
}

double HEFT_SIMD(depthwise_us)(const heft_conv_shape *shape)
{
    const double slowdown = 3; /* against a tile, which loads and stores far less */
    double vectors = (double)(shape->images * shape->y.output * shape->x.output) *
                     (double)heft_ceil_div(shape->channels, VEC_WIDTH);
    double taps = (double)(shape->y.taps * shape->x.taps);
    return HEFT_SIMD(arithmetic_us)(vectors * taps * slowdown, 0);
}
