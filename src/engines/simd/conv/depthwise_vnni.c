/* heft.IntegerConv with a 3x3 filter for each channel, as dots of bytes. A strip of outputs moves
 * down the image. Each column under it has a word in a register, and each new line is shifted into
 * that, so the word holds a column of the window and three dots make an output.
 *
 * Instruction sets other than AVX-512 imitate the dot, which lets any machine test this kernel. */
#include "engines/simd/conv/depthwise_line.h"
#include "engines/simd/gemm/epilogue.h"
#include "engines/simd/gemm/product.h"
#include "ops/quantized/integer_product.h"

enum {
    TAPS = 3,
    STRIP = 7, /* outputs across; it divides the usual widths */
    MOST_COLUMNS = 2 * (STRIP - 1) + TAPS,
    MOST_BAND_LINES = 14,
    FILTER_VECTORS = TAPS + 1 /* a word for each column of taps, and the sum of them all */
};

typedef struct vnni_state {
    heft_conv_shape shape;
    int threads;
    int64_t bands; /* in an image */
} vnni_state;

typedef struct job {
    const heft_site *site;
    int32_t zero;
    heft_bound_epilogue finisher;
} job;

/* Some lines of one strip. */
typedef struct strip {
    const job *work;
    const uint8_t *image;
    uint8_t *output; /* at the strip's first pixel */
    int64_t first_line;
    int64_t end_line;
    int64_t left;   /* the input column under the first tap; negative in the padding */
    int64_t inside; /* a bit for each column under the strip that lies in the input */
    int64_t pixels;
} strip;

#ifdef HEFT_VEC_AVX512
static const bool is_imitated = false;
#else
static const bool is_imitated = true;
#endif

VEC_INLINE uvec dot(uvec sum, uvec levels, uvec weights)
{
#ifdef HEFT_VEC_AVX512
    return uvec_dot_bytes(sum, levels, weights);
#else
    return sum + uvec_multiply_bytes(levels, weights);
#endif
}

VEC_INLINE void shift_line_in(int columns, uvec *words, const strip *at,
                              const heft_conv_shape *shape, int64_t y, int64_t channel,
                              uvec padding, int lanes)
{
    const int64_t inside = heft_unforeseen(y >= 0 && y < shape->y.input ? at->inside : 0);
    int64_t offset = (y * shape->x.input + at->left) * shape->channels + channel;
    VEC_UNROLL
    for (int column = 0; column < columns; column++, offset += shape->channels) {
        offset = heft_unforeseen(offset);
        uvec next = padding;
        if (__builtin_expect((inside >> column) & 1, 1))
            next = (uvec)ivec_load_bytes(at->image + offset, lanes);
        words[column] = words[column] << 8 | next;
    }
}

VEC_INLINE void compute_lanes(int stride, const strip *at, const heft_conv_shape *shape,
                              int64_t channel, int lanes)
{
    const heft_site *site = at->work->site;
    const heft_bound_epilogue *finisher = &at->work->finisher;
    const heft_array *offsets = heft_input(&site->call, HEFT_INTEGER_OFFSET);
    const int32_t *filter = (const int32_t *)site->prepared.packed[0] + channel * FILTER_VECTORS;
    const uvec padding = (uvec){0} + (uint32_t)at->work->zero;
    const vec factor = vec_load(finisher->factors + channel);
    const vec addend = vec_load(finisher->addends + channel);
    const vec low = vec_broadcast(finisher->low);
    const vec high = vec_broadcast(finisher->high);
    const int32_t output_zero = finisher->given.output_levels.zero;
    uvec weights[TAPS];
    VEC_UNROLL
    for (int tap = 0; tap < TAPS; tap++)
        weights[tap] = (uvec)ivec_load(filter + tap * VEC_WIDTH);
    uvec start = -padding * (uvec)ivec_load(filter + TAPS * VEC_WIDTH);
    if (offsets)
        start += (uvec)ivec_load_up_to((const int32_t *)offsets->data + channel, lanes);

    uvec words[MOST_COLUMNS] = {0};
    uint8_t *line = at->output + channel;
    int64_t next = INT64_MIN;
    for (int64_t y = at->first_line; y < at->end_line; y++) {
        const int64_t top = y * shape->y.stride - shape->y.pad_before;
        for (next = heft_max(next, top); next < top + TAPS; next++)
            shift_line_in(stride * (STRIP - 1) + TAPS, words, at, shape, next, channel, padding,
                          lanes);
        int64_t offset = (y - at->first_line) * shape->x.output * shape->channels;
        VEC_UNROLL
        for (int pixel = 0; pixel < STRIP; pixel++, offset += shape->channels) {
            offset = heft_unforeseen(offset);
            if (pixel >= at->pixels)
                break;
            uvec sum = start;
            VEC_UNROLL
            for (int tap = 0; tap < TAPS; tap++)
                sum = dot(sum, words[pixel * stride + tap], weights[tap]);
            vec steps = vec_saturate(vec_fma(vec_from_ints((ivec)sum), factor, addend), low, high);
            ivec_store_bytes(line + offset, ivec_nearest(steps) + output_zero, lanes);
        }
    }
}

/* The copies stay in registers, as a store of bytes could alias the originals. */
VEC_INLINE void compute_strip(int stride, strip at, heft_conv_shape shape)
{
    int64_t channel = 0;
    for (; channel + VEC_WIDTH <= shape.channels; channel += VEC_WIDTH)
        compute_lanes(stride, &at, &shape, channel, VEC_WIDTH);
    if (channel < shape.channels)
        compute_lanes(stride, &at, &shape, channel, (int)(shape.channels % VEC_WIDTH));
}

static void compute_band(void *argument, int64_t index, int worker)
{
    (void)worker;
    const job *self = argument;
    const heft_call *call = &self->site->call;
    const vnni_state *state = self->site->state;
    const heft_conv_shape *shape = &state->shape;
    const int64_t image = index / state->bands;
    const int64_t band = index % state->bands;
    strip at = {
        .work = self,
        .image = heft_array_at(call->inputs[HEFT_INTEGER_X],
                               image * shape->y.input * shape->x.input * shape->channels),
        .first_line = shape->y.output * band / state->bands,
        .end_line = shape->y.output * (band + 1) / state->bands,
    };
    const int64_t first_pixel = (image * shape->y.output + at.first_line) * shape->x.output;
    for (int64_t x = 0; x < shape->x.output; x += STRIP) {
        at.output = heft_array_at(call->outputs[0], (first_pixel + x) * shape->channels);
        at.pixels = heft_min(STRIP, shape->x.output - x);
        at.left = x * shape->x.stride - shape->x.pad_before;
        int64_t first = heft_clamp(-at.left, 0, MOST_COLUMNS);
        int64_t end = heft_clamp(shape->x.input - at.left, first, MOST_COLUMNS);
        at.inside = (1U << end) - (1U << first);
        if (shape->x.stride == 1)
            compute_strip(1, at, *shape);
        else
            compute_strip(2, at, *shape);
    }
}

static heft_status run(const heft_site *site)
{
    const heft_call *call = &site->call;
    const vnni_state *state = site->state;
    job self = {site, (int32_t)heft_scalar_input(call, HEFT_INTEGER_X_ZERO, 0)};
    heft_epilogue_args finish = HEFT_SIMD(integer_epilogue)(call, state->shape.channels);
    HEFT_SIMD(bind_epilogue)(&finish, site->scratch, &self.finisher);
    heft_share share = {state->threads, site->share.spin_us};
    heft_parallel_for(share, state->shape.images * state->bands, compute_band, &self);
    return HEFT_OK;
}

/* ---- The entry ---- */

static bool only_requantizes(const heft_call *call)
{
    const heft_conv_params *params = call->params;
    return heft_input(call, HEFT_INTEGER_Y_SCALE) && !heft_input(call, HEFT_INTEGER_RESIDUAL) &&
           !heft_input(call, HEFT_INTEGER_MIDDLE_SCALE) &&
           heft_epilogue_make(1, params->epilogue.activation).after_store.kind == HEFT_ACT_NONE;
}

static const char *rejects(const heft_site *site)
{
    const heft_call *call = &site->call;
    const char *reason = HEFT_SIMD(padded_conv_rejects)(site);
    if (reason)
        return reason;
    heft_conv_shape shape = HEFT_SIMD(conv_shape)(call);
    if (shape.groups != shape.channels || shape.groups != shape.filters)
        return "it is not depthwise";
    if (shape.y.taps != TAPS || shape.x.taps != TAPS || shape.y.dilation != 1 ||
        shape.x.dilation != 1 || shape.x.stride > 2)
        return "the filter is not 3x3, undilated, with a stride across of 1 or 2";
    if (heft_input(call, HEFT_INTEGER_W_ZERO))
        return "the weights have zero points";
    if (!only_requantizes(call))
        return "it takes only a result in levels, with no residual and no activation but a clip";
    if (!is_imitated && !heft_cpu_has_integer_dots())
        return "the processor has no VNNI";
    return heft_constant_input(site, HEFT_INTEGER_W) ? NULL : "the filter is not a constant";
}

static double serial_us(const heft_conv_shape *shape)
{
    return (is_imitated ? 5 : 0.7) * HEFT_SIMD(depthwise_us)(shape);
}

static double estimate(const heft_site *site)
{
    heft_conv_shape shape = HEFT_SIMD(conv_shape)(&site->call);
    return serial_us(&shape) / HEFT_SIMD(threads_for)(site, serial_us(&shape));
}

/* A word has its column's last tap in the lowest byte, and nothing in the highest. */
static void fill_filter(const heft_packing *packing, void *packed)
{
    const heft_array *w = packing->source;
    memset(packed, 0, packing->bytes);
    for (int64_t channel = 0; channel < w->dims[0]; channel++) {
        int64_t lane = channel % VEC_WIDTH;
        int32_t *to = (int32_t *)packed + (channel - lane) * FILTER_VECTORS + lane;
        for (int64_t down = 0; down < TAPS; down++) {
            for (int64_t across = 0; across < TAPS; across++) {
                int64_t offset =
                    channel * w->strides[0] + down * w->strides[2] + across * w->strides[3];
                int32_t weight = (int32_t)heft_get_int(w, offset);
                to[across * VEC_WIDTH] = to[across * VEC_WIDTH] << 8 | (uint8_t)weight;
                to[TAPS * VEC_WIDTH] += weight;
            }
        }
    }
}

static heft_status prepare(heft_site *site, heft_weights *weights)
{
    const heft_array *w = heft_constant_input(site, HEFT_INTEGER_W);
    heft_packing packing = {
        .source = w,
        .format = "simd.column_words",
        .numbers = {VEC_WIDTH},
        .bytes = (size_t)heft_round_up(w->dims[0], VEC_WIDTH) * FILTER_VECTORS * sizeof(int32_t),
        .fill = fill_filter,
    };
    return heft_pack(weights, &packing, &site->prepared.packed[0], site->call.error);
}

static heft_status bind(heft_site *site)
{
    vnni_state *state = site->state;
    const heft_conv_shape *shape = &state->shape;
    state->shape = HEFT_SIMD(conv_shape)(&site->call);
    state->threads = HEFT_SIMD(threads_for)(site, serial_us(shape));
    int64_t bands = heft_ceil_div(shape->y.output, MOST_BAND_LINES);
    state->bands = heft_min(heft_round_up(bands, state->threads), shape->y.output);
    site->scratch_bytes = (size_t)heft_epilogue_memory(shape->channels) * sizeof(float);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(depthwise_vnni) = {
    .engine = "simd",
    .name = "depthwise_vnni",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("heft.IntegerConv"), .input = HEFT_U8,
                                   .second = HEFT_I8}),
    .rejects = rejects,
    .input_layout = HEFT_SIMD(integer_input_layout),
    .output_layout = HEFT_SIMD(conv_output_layout),
    .estimate = estimate,
    .prepare = prepare,
    .state_size = sizeof(vnni_state),
    .bind = bind,
    .run = run,
};
