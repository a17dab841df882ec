/* heft.IntegerConv in which each channel has its own filter. Its sums are small enough to be exact
 * in float, so the float kernel computes them. */
#include "engines/simd/conv/depthwise_line.h"
#include "engines/simd/gemm/epilogue.h"
#include "engines/simd/gemm/product.h"
#include "graph/signature.h"
#include "ops/quantized/integer_product.h"

enum {
    MOST_TAPS = (1 << 24) / (UINT8_MAX * UINT8_MAX),
    BLOCK_PIXELS = 8,
    BLOCK_FLOATS = 2048 /* sums that are finished together, unless one block has more */
};

typedef struct depthwise_state {
    heft_conv_shape shape;
    int threads;
    int64_t block_pixels;
    int64_t worker_floats;
} depthwise_state;

typedef struct job {
    const heft_site *site;
    heft_levels levels;
    heft_bound_epilogue finisher;
} job;

/* Makes the float sums integers, with their offsets. */
static void add_offsets(const heft_array *offsets, const heft_sum_block *block)
{
    for (int64_t row = 0; row < block->rows; row++) {
        float *sums = (float *)block->sums + row * block->stride;
        for (int64_t i = 0; i < block->columns; i += VEC_WIDTH) {
            int64_t left = block->columns - i;
            uvec sum = (uvec) __builtin_convertvector(vec_load_up_to(sums + i, left), ivec);
            if (offsets)
                sum += (uvec)ivec_load_up_to(heft_array_at(offsets, i), left);
            vec_store_up_to(sums + i, (vec)sum, left);
        }
    }
}

static void compute_line(void *argument, int64_t line, int worker)
{
    const job *self = argument;
    const heft_site *site = self->site;
    const depthwise_state *state = site->state;
    const heft_conv_shape *shape = &state->shape;
    const heft_epilogue nothing = heft_epilogue_make(1, (heft_activation){0});
    const int64_t image =
        line / shape->y.output * shape->y.input * shape->x.input * shape->channels;
    const heft_depthwise conv = {shape,
                                 &nothing,
                                 site->prepared.packed[0],
                                 NULL,
                                 heft_array_at(site->call.inputs[HEFT_INTEGER_X], image),
                                 shape->y.input,
                                 self->levels};
    float *sums = (float *)site->scratch + worker * state->worker_floats;
    for (int64_t x = 0; x < shape->x.output; x += state->block_pixels) {
        heft_sum_block block = {sums,
                                shape->channels,
                                line * shape->x.output + x,
                                heft_min(state->block_pixels, shape->x.output - x),
                                0,
                                shape->channels};
        HEFT_SIMD(depthwise_line)(&conv, line % shape->y.output, x, x + block.rows, NULL, sums);
        if (!self->finisher.form.float_sums)
            add_offsets(heft_input(&site->call, HEFT_INTEGER_OFFSET), &block);
        HEFT_SIMD(finish_block)(&self->finisher, &block);
    }
}

static const char *rejects(const heft_site *site)
{
    const char *reason = HEFT_SIMD(padded_conv_rejects)(site);
    if (reason)
        return reason;
    heft_conv_shape shape = HEFT_SIMD(conv_shape)(&site->call);
    if (shape.groups != shape.channels || shape.groups != shape.filters)
        return "it is not depthwise";
    if (shape.y.taps * shape.x.taps > MOST_TAPS)
        return "the filter is too large";
    if (heft_input(&site->call, HEFT_INTEGER_W_ZERO) &&
        !heft_constant_input(site, HEFT_INTEGER_W_ZERO))
        return "the filter's zero points are not a constant";
    return heft_constant_input(site, HEFT_INTEGER_W) ? NULL : "the filter is not a constant";
}

static double serial_us(const heft_conv_shape *shape)
{
    return 1.5 * HEFT_SIMD(depthwise_us)(shape);
}

static double estimate(const heft_site *site)
{
    heft_conv_shape shape = HEFT_SIMD(conv_shape)(&site->call);
    return serial_us(&shape) / HEFT_SIMD(threads_for)(site, serial_us(&shape));
}

static int32_t zero_of(const heft_array *zeros, int64_t channel)
{
    int32_t zero = 0;
    if (zeros)
        memcpy(&zero, heft_array_at(zeros, channel * zeros->strides[0]), sizeof zero);
    return zero;
}

/* As prepare_depthwise lays it out. */
static void fill_filter(const heft_packing *packing, void *packed)
{
    const heft_array w = HEFT_SIMD(as_2d)(packing->source);
    const int64_t taps = w.dims[2] * w.dims[3];
    memset(packed, 0, packing->bytes);
    for (int64_t channel = 0; channel < w.dims[0]; channel++) {
        float *to = (float *)packed + (channel - channel % VEC_WIDTH) * taps + channel % VEC_WIDTH;
        for (int64_t tap = 0; tap < taps; tap++) {
            int64_t offset = channel * w.strides[0] + tap / w.dims[3] * w.strides[2] +
                             tap % w.dims[3] * w.strides[3];
            to[tap * VEC_WIDTH] =
                (float)(heft_get_int(&w, offset) - zero_of(packing->argument, channel));
        }
    }
}

static heft_status prepare(heft_site *site, heft_weights *weights)
{
    const heft_array *w = heft_constant_input(site, HEFT_INTEGER_W);
    const heft_array *zeros = heft_constant_input(site, HEFT_INTEGER_W_ZERO);
    heft_digest digest = {0};
    for (int64_t channel = 0; channel < w->dims[0]; channel++)
        heft_digest_number(&digest, zero_of(zeros, channel));
    int64_t floats = heft_round_up(w->dims[0], VEC_WIDTH) * heft_dims_product(w, 2, w->rank);
    heft_packing packing = {
        .source = w,
        .format = "simd.centred_filter",
        .numbers = {VEC_WIDTH, (int64_t)digest.low, (int64_t)digest.high},
        .bytes = (size_t)floats * sizeof(float),
        .fill = fill_filter,
        .argument = zeros,
    };
    return heft_pack(weights, &packing, &site->prepared.packed[0], site->call.error);
}

static heft_status bind(heft_site *site)
{
    depthwise_state *state = site->state;
    const heft_conv_shape *shape = &state->shape;
    state->shape = HEFT_SIMD(conv_shape)(&site->call);
    state->threads = HEFT_SIMD(threads_for)(site, serial_us(shape));
    state->block_pixels = heft_max(BLOCK_FLOATS / shape->channels / BLOCK_PIXELS, 1) * BLOCK_PIXELS;
    state->worker_floats =
        heft_round_up(state->block_pixels * shape->channels + VEC_WIDTH, VEC_WIDTH);
    int64_t floats = state->threads * state->worker_floats + heft_epilogue_memory(shape->channels);
    site->scratch_bytes = (size_t)floats * sizeof(float);
    return HEFT_OK;
}

static heft_status run(const heft_site *site)
{
    const heft_call *call = &site->call;
    const depthwise_state *state = site->state;
    int32_t zero = (int32_t)heft_scalar_input(call, HEFT_INTEGER_X_ZERO, 0);
    job self = {site, {call->inputs[HEFT_INTEGER_X]->type, 1, zero}};
    heft_epilogue_args finish = HEFT_SIMD(integer_epilogue)(call, state->shape.channels);
    finish.sums_are_floats = finish.column_factors && !heft_input(call, HEFT_INTEGER_OFFSET);
    float *columns = (float *)site->scratch + state->threads * state->worker_floats;
    HEFT_SIMD(bind_epilogue)(&finish, columns, &self.finisher);
    heft_share share = {state->threads, site->share.spin_us};
    heft_parallel_for(share, state->shape.images * state->shape.y.output, compute_line, &self);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(depthwise_integer) = {
    .engine = "simd",
    .name = "depthwise_integer",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("heft.IntegerConv"), .input = HEFT_BYTE_TYPES}),
    .rejects = rejects,
    .input_layout = HEFT_SIMD(integer_input_layout),
    .output_layout = HEFT_SIMD(conv_output_layout),
    .estimate = estimate,
    .prepare = prepare,
    .state_size = sizeof(depthwise_state),
    .bind = bind,
    .run = run,
};
