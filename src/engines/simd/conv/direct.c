/* Any convolution as a matrix product, channels-last. Each output pixel is a row of A, whose taps
 * are read in place. An input that needs padding, or lies otherwise, is first copied. In
 * bfloat16, so is any that has several taps, and the copy is rounded. */
#include <stdatomic.h>

#include "engines/simd/conv/shape.h"
#include "engines/simd/gemm/exact_formats.h"
#include "engines/simd/gemm/formats/bf16.h"
#include "engines/simd/gemm/product.h"

enum {
    FEW_CHANNELS = 4,
    GATHERED_PIXELS = 256
};

static const double staged_floats_per_us = 3000;

typedef struct conv_state {
    heft_conv_shape shape;
    heft_product product;
    int64_t height; /* of the image that the product reads */
    int64_t width;
    int64_t staged_floats; /* 0 if that is the input itself */
    int64_t filter_at;     /* in the scratch, if it is packed at each run */
} conv_state;

/* Taps that follow one another in memory become one longer tap. */
static void merge_taps(heft_product *product)
{
    for (int axis = 1; axis >= 0; axis--) {
        if (product->taps[axis] > 1 && product->tap_strides[axis] != product->tap_depth)
            return;
        product->tap_depth *= product->taps[axis];
        product->taps[axis] = 1;
    }
}

/* Halves the distances in a product that reads rounded numbers. With an odd number of channels,
 * each line of taps ends in half a pair. */
static void count_in_pairs(heft_product *product)
{
    if (product->tap_depth % 2 != 0) {
        product->tap_depth *= product->taps[1];
        product->taps[1] = 1;
    }
    product->tap_depth = heft_places(true, product->tap_depth);
    if (product->rounds_a)
        return;
    product->tap_strides[0] /= 2;
    product->tap_strides[1] /= 2;
    product->map.row_stride /= 2;
    product->map.line_stride /= 2;
    product->map.plane_stride /= 2;
    product->batch[0].a /= 2;
}

/* Returns the floats of scratch that the product needs. */
static int64_t describe_product(const heft_site *site, conv_state *state)
{
    const heft_conv_params *params = site->call.params;
    const heft_conv_shape *shape = &state->shape;
    int64_t channels = shape->channels / shape->groups;
    int64_t filters = shape->filters / shape->groups;
    int64_t depth = shape->y.taps * heft_places(site->narrows, shape->x.taps * channels);
    int64_t group_size = depth * heft_round_up(filters, VEC_WIDTH);
    state->product = (heft_product){
        .format = site->narrows ? &HEFT_SIMD(bf16) : HEFT_SIMD(exact_format)(site),
        .rows = shape->images * shape->y.output * shape->x.output,
        .columns = filters,
        .c_stride = shape->filters,
        .epilogue = heft_epilogue_for(site, 1, params->epilogue.activation),
        .map = HEFT_SIMD(map_windows)(shape, state->height, state->width, shape->channels),
        .tap_depth = channels,
        .taps = {shape->y.taps, shape->x.taps},
        .tap_strides = {heft_min(shape->y.dilation, state->height) * state->width * shape->channels,
                        heft_min(shape->x.dilation, state->width) * shape->channels},
        .rounds_a = site->narrows && state->staged_floats == 0,
        .b_packed = true,
        .batch_rank = 1,
        .batch = {{shape->groups, channels, group_size, filters, filters}},
    };
    if (site->narrows)
        count_in_pairs(&state->product);
    merge_taps(&state->product);
    return HEFT_SIMD(block_product)(&state->product, site);
}

static bool is_staged(const heft_site *site, const heft_conv_shape *shape)
{
    bool is_whole_pairs = shape->y.taps * shape->x.taps == 1 && shape->channels % 2 == 0;
    return heft_reads_padding(&shape->y) || heft_reads_padding(&shape->x) ||
           !heft_has_layout(site->call.inputs[HEFT_CONV_X], HEFT_CHANNELS_LAST) ||
           (site->narrows && !is_whole_pairs);
}

/* Returns the floats of scratch for the staged image, or the product's. */
static int64_t describe(const heft_site *site, conv_state *state)
{
    state->shape = HEFT_SIMD(conv_shape)(&site->call);
    const heft_conv_shape *shape = &state->shape;
    bool staged = is_staged(site, shape);
    state->height = staged ? heft_window_reach(&shape->y) : shape->y.input;
    state->width = staged ? heft_window_reach(&shape->x) : shape->x.input;
    if (site->narrows && shape->channels % 2 != 0)
        state->width = heft_round_up(state->width, 2);
    int64_t numbers = shape->images * state->height * state->width * shape->channels;
    state->staged_floats =
        staged ? heft_round_up(heft_places(site->narrows, numbers), VEC_WIDTH) : 0;
    return state->staged_floats + describe_product(site, state);
}

typedef struct staging {
    const conv_state *state;
    heft_array x;
    float *to;
    _Atomic bool saturated;
} staging;

/* A picture's planes, four pixels at a time. Returns the pixels done. */
static int64_t interleave_three(const float *from, int64_t stride, int64_t count, float *to)
{
    typedef float quad __attribute__((vector_size(4 * sizeof(float)), aligned(sizeof(float))));
    int64_t i = 0;
    for (quad *mixed = (quad *)to; i + 4 <= count; i += 4, mixed += 3) {
        quad r = *(const quad *)(from + i);
        quad g = *(const quad *)(from + stride + i);
        quad b = *(const quad *)(from + 2 * stride + i);
        mixed[0] = (quad){r[0], g[0], b[0], r[1]};
        mixed[1] = (quad){g[1], b[1], r[2], g[2]};
        mixed[2] = (quad){b[2], r[3], g[3], b[3]};
    }
    return i;
}

static bool has_dense_pixels(const heft_array *x)
{
    return (x->dims[1] == 1 || x->strides[1] == 1) && x->strides[3] == x->dims[1];
}

static void copy_pixels(const heft_array *x, const float *from, int64_t count, float *to)
{
    int64_t channels = x->dims[1];
    int64_t channel_stride = x->strides[1];
    int64_t pixel_stride = x->strides[3];
    if (has_dense_pixels(x)) {
        memcpy(to, from, (size_t)(count * channels) * sizeof(float));
        return;
    }
    int64_t done =
        channels == 3 && pixel_stride == 1 ? interleave_three(from, channel_stride, count, to) : 0;
    for (int64_t channel = 0; channel < channels; channel++)
        for (int64_t i = done; i < count; i++)
            to[i * channels + channel] = from[channel * channel_stride + i * pixel_stride];
}

static void round_pixels(const heft_array *x, const float *from, int64_t count, uint16_t *to)
{
    const int64_t channels = x->dims[1];
    if (channels > FEW_CHANNELS) { /* which are dense */
        HEFT_SIMD(round_rows)((heft_rounding){from, 0, to, 0, 1, count * channels});
        return;
    }
    float gathered[GATHERED_PIXELS * FEW_CHANNELS];
    for (int64_t done = 0; done < count; done += GATHERED_PIXELS) {
        int64_t pixels = heft_min(count - done, GATHERED_PIXELS);
        copy_pixels(x, from + done * x->strides[3], pixels, gathered);
        heft_rounding run = {gathered, 0, to + done * channels, 0, 1, pixels * channels};
        HEFT_SIMD(round_rows)(run);
    }
}

/* A line of taps that ends in half a pair multiplies the next pixel's first channel by zero, which
 * leaves no trace only if that is finite. Such pixels are at odd places. True if any was not. */
static bool saturate_first_channel(uint16_t *line, int64_t width, int64_t channels)
{
    const uint16_t sign = 0x8000;
    const uint16_t largest = 0x7f7f;
    bool saturated = false;
    for (int64_t i = channels; i < width * channels; i += 2 * channels) {
        if ((line[i] & ~sign) > largest) {
            line[i] = (line[i] & sign) | largest;
            saturated = true;
        }
    }
    return saturated;
}

static void stage_line(void *argument, int64_t index, int worker)
{
    (void)worker;
    staging *job = argument;
    const conv_state *state = job->state;
    const heft_conv_shape *shape = &state->shape;
    const bool rounds = state->product.format == &HEFT_SIMD(bf16);
    int64_t y = index % state->height - shape->y.pad_before;
    int64_t first = heft_min(shape->x.pad_before, state->width);
    int64_t count =
        y < 0 || y >= shape->y.input ? 0 : heft_min(shape->x.input, state->width - first);
    int64_t pixel_bytes = shape->channels * (int64_t)(rounds ? sizeof(uint16_t) : sizeof(float));
    char *line = (char *)job->to + index * state->width * pixel_bytes;

    memset(line, 0, (size_t)(first * pixel_bytes));
    if (count > 0) {
        int64_t offset = index / state->height * job->x.strides[0] + y * job->x.strides[2];
        const float *from = (const float *)job->x.data + offset;
        void *to = line + first * pixel_bytes;
        if (rounds)
            round_pixels(&job->x, from, count, to);
        else
            copy_pixels(&job->x, from, count, to);
    }
    int64_t end = first + count;
    memset(line + end * pixel_bytes, 0, (size_t)((state->width - end) * pixel_bytes));
    bool has_half_pairs = rounds && shape->channels * shape->x.taps % 2 != 0;
    if (has_half_pairs && saturate_first_channel((uint16_t *)line, state->width, shape->channels))
        job->saturated = true;
}

static const float *stage_input(const heft_site *site, bool *saturated)
{
    const conv_state *state = site->state;
    const heft_array *x = site->call.inputs[HEFT_CONV_X];
    if (state->staged_floats == 0)
        return x->data;
    staging job = {state, HEFT_SIMD(as_2d)(x), site->scratch};
    heft_share share = {state->product.blocking.threads, site->share.spin_us};
    heft_parallel_for(share, state->shape.images * state->height, stage_line, &job);
    *saturated = job.saturated;
    return job.to;
}

static bool is_first_channel_finite(const heft_conv_shape *shape, const heft_array *x,
                                    int64_t output)
{
    const heft_window_axis *down = &shape->y;
    const heft_window_axis *across = &shape->x;
    const int64_t line = output / across->output;
    const float *image = (const float *)x->data + line / down->output * x->strides[0];
    for (int64_t i = 0; i < down->taps; i++) {
        for (int64_t j = 0; j < across->taps; j++) {
            int64_t row =
                line % down->output * down->stride - down->pad_before + i * down->dilation;
            int64_t column = output % across->output * across->stride - across->pad_before + j;
            bool inside = row >= 0 && row < down->input && column >= 0 && column < across->input;
            if (inside && !isfinite(image[row * x->strides[2] + column * x->strides[3]]))
                return false;
        }
    }
    return true;
}

/* Makes NaN of the outputs whose windows lost a NaN or an infinity to saturation. */
static void restore_nan(const heft_site *site)
{
    const conv_state *state = site->state;
    const heft_array x = HEFT_SIMD(as_2d)(site->call.inputs[HEFT_CONV_X]);
    float *y = site->call.outputs[0]->data;
    for (int64_t output = 0; output < state->product.rows; output++, y += state->shape.filters)
        if (!is_first_channel_finite(&state->shape, &x, output))
            for (int64_t i = 0; i < state->shape.filters; i++)
                y[i] = NAN;
}

static heft_matrix_stack stack_of(const heft_site *site, const heft_array *filter)
{
    const heft_conv_params *params = site->call.params;
    heft_matrix_stack stack = HEFT_SIMD(filter_stack)(filter, params->groups);
    stack.format = heft_float_format(site->narrows);
    return stack;
}

static const float *packed_filter(const heft_site *site)
{
    const conv_state *state = site->state;
    heft_matrix_stack stack = stack_of(site, site->call.inputs[HEFT_CONV_W]);
    int width = state->product.blocking.panel_width;
    return HEFT_SIMD(packed_filter)(site, &stack, width, state->filter_at);
}

static const char *bf16_rejects(const heft_site *site)
{
    const char *reason = HEFT_SIMD(padded_conv_rejects)(site);
    if (reason)
        return reason;
    heft_conv_shape shape = HEFT_SIMD(conv_shape)(&site->call);
    bool starts_on_pairs = shape.groups == 1 && shape.x.stride % 2 == 0 && shape.x.dilation == 1;
    if (shape.channels / shape.groups % 2 != 0 && !starts_on_pairs)
        return "an odd number of channels needs an even stride, without groups or dilation";
    return HEFT_SIMD(bfloats_reject)(site);
}

static heft_layout input_layout(const heft_site *site, int input)
{
    /* With few channels, a conversion of its own would be no faster than the staging copy. */
    if (input == HEFT_CONV_X && site->call.inputs[input]->dims[1] <= FEW_CHANNELS)
        return HEFT_STRIDED;
    return HEFT_SIMD(conv_input_layout)(site, input);
}

static double estimate(const heft_site *site)
{
    conv_state state;
    describe(site, &state);
    double staging_us = (double)state.staged_floats / staged_floats_per_us;
    return HEFT_SIMD(estimate_product)(&state.product) +
           staging_us / state.product.blocking.threads + HEFT_SIMD(filter_packing_us)(site);
}

static int list_tunings(const heft_site *site, heft_tuning tunings[HEFT_MAX_TUNINGS])
{
    conv_state state;
    describe(site, &state);
    return HEFT_SIMD(product_tunings)(&state.product, tunings);
}

static heft_status prepare(heft_site *site, heft_weights *weights)
{
    const heft_array *filter = heft_constant_input(site, HEFT_CONV_W);
    if (!filter)
        return HEFT_OK;
    heft_matrix_stack stack = stack_of(site, filter);
    if (!site->narrows)
        return HEFT_SIMD(prepare_exact_panels)(site, weights, "simd.filter_panels", filter, stack,
                                               false);
    int vectors = site->tuning.knobs[PRODUCT_KNOB_VECTORS];
    int width = HEFT_SIMD(panel_width)(stack.first.columns, vectors);
    return HEFT_SIMD(prepare_panels)(site, weights, "simd.filter_panels", filter, &stack, width);
}

static heft_status bind(heft_site *site)
{
    conv_state *state = site->state;
    state->filter_at = describe(site, state);
    heft_matrix_stack stack = stack_of(site, site->call.inputs[HEFT_CONV_W]);
    int64_t floats = state->filter_at + HEFT_SIMD(filter_scratch)(site, &stack);
    site->scratch_bytes = (size_t)floats * sizeof(float);
    return HEFT_OK;
}

static heft_status run(const heft_site *site)
{
    const conv_state *state = site->state;
    bool saturated = false;
    heft_operands operands = {
        .a = stage_input(site, &saturated),
        .b = packed_filter(site),
        .bias = heft_addend(&site->call, HEFT_CONV_BIAS),
        .residual = heft_addend(&site->call, HEFT_CONV_RESIDUAL),
        .c = site->call.outputs[0]->data,
        .scratch = (float *)site->scratch + state->staged_floats,
        .details = HEFT_SIMD(exact_details)(site),
    };
    HEFT_SIMD(run_product)(&state->product, &operands, site->share);
    if (saturated)
        restore_nan(site);
    return HEFT_OK;
}

#define FIELDS                                                                                     \
    .engine = "simd", .flushes_denormals = true,                                                   \
    .signatures = HEFT_SIGNATURES({HEFT_OPS("Conv", "heft.Conv"), .input = HEFT_F32}),             \
    .input_layout = input_layout, .output_layout = HEFT_SIMD(conv_output_layout),                  \
    .estimate = estimate, .knobs = {PRODUCT_KNOB_NAMES}, .tunings = list_tunings,                  \
    .prepare = prepare, .state_size = sizeof(conv_state), .bind = bind, .run = run

const heft_kernel HEFT_SIMD(conv_direct) = {FIELDS, .name = "conv_direct", .version = 1,
                                            .rejects = HEFT_SIMD(padded_conv_rejects)};

const heft_kernel HEFT_SIMD(conv_direct_bf16) = {FIELDS, .name = "conv_direct_bf16", .version = 2,
                                                 .narrows = true, .rejects = bf16_rejects};
