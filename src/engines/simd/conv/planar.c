/* Convolution with too few filters in a group to fill a vector, in plain layout. Vectors run along
 * the output's lines instead, and weights are broadcast.
 *
 * The input is copied with its padding, and each line is dealt into as many phases as the stride,
 * so that under any tap neighbouring outputs read neighbouring elements. */
#include "engines/simd/conv/shape.h"
#include "engines/simd/gemm/product.h"

enum {
    VECTORS = 3,
    PIXELS = VECTORS * VEC_WIDTH,
    MAX_FILTERS = VEC_REGISTERS / 4, /* in a tile */
    TASK_PIXELS = 16 * PIXELS,
    MAX_STRIDE = 4
};

typedef struct planar_state {
    heft_conv_shape shape;
    heft_epilogue epilogue;
    int threads;
    int64_t depth;  /* the weights of one filter */
    int64_t height; /* of the copy */
    int64_t phase_length;
    int64_t line_length;
    int64_t staged_floats; /* in the scratch; the offset of each weight's tap follows */
} planar_state;

typedef struct tile {
    const planar_state *state;
    const int64_t *offsets;
    const float *input;
    const float *weights;
    const float *bias;
    const float *residual;
    float *output;
    int64_t pixels; /* left in the line */
} tile;

VEC_INLINE void store_tile(int filters, vec sums[MAX_FILTERS][VECTORS], const tile *at)
{
    const heft_epilogue epilogue = at->state->epilogue;
    int64_t plane = at->state->shape.y.output * at->state->shape.x.output;
    int64_t pixels = heft_min(at->pixels, PIXELS);
    for (int f = 0; f < filters; f++)
        for (int64_t x = 0; x < pixels; x += VEC_WIDTH) {
            vec sum = sums[f][x / VEC_WIDTH] + (at->bias ? at->bias[f] : 0);
            if (at->residual)
                sum += vec_load_up_to(at->residual + f * plane + x, pixels - x);
            sum = heft_epilogue_clip(&epilogue, sum);
            vec_store_up_to(at->output + f * plane + x, sum, pixels - x);
        }
    heft_epilogue_after_store(&epilogue, at->output, filters, pixels, plane);
}

VEC_INLINE void sum_tile(int filters, const tile *at, vec results[MAX_FILTERS][VECTORS])
{
    const int64_t depth = at->state->depth;
    vec sums[MAX_FILTERS * VECTORS];
    VEC_UNROLL
    for (int i = 0; i < filters * VECTORS; i++)
        sums[i] = vec_zero();
    for (int64_t k = 0; k < depth; k++) {
        vec inputs[VECTORS];
        VEC_UNROLL
        for (int v = 0; v < VECTORS; v++)
            inputs[v] = vec_load(at->input + at->offsets[k] + v * VEC_WIDTH);
        VEC_UNROLL
        for (int i = 0; i < filters * VECTORS; i++) {
            vec weight = vec_broadcast(at->weights[i / VECTORS * depth + k]);
            sums[i] = vec_fma(weight, inputs[i % VECTORS], sums[i]);
        }
    }
    VEC_UNROLL
    for (int i = 0; i < filters * VECTORS; i++)
        results[i / VECTORS][i % VECTORS] = sums[i];
}

/* Computes as many of the filters that are left as one tile can, and says how many. */
static int compute_tile(const tile *at, int64_t left)
{
    vec sums[MAX_FILTERS][VECTORS];
    int filters = left >= MAX_FILTERS ? MAX_FILTERS : (int)heft_min(left, 4);
    if (filters == 1)
        sum_tile(1, at, sums);
    else if (filters == 2)
        sum_tile(2, at, sums);
    else if (filters == 3)
        sum_tile(3, at, sums);
    else if (filters < MAX_FILTERS)
        sum_tile(4, at, sums);
    else
        sum_tile(MAX_FILTERS, at, sums);
    store_tile(filters, sums, at);
    return filters;
}

static int64_t *tap_offsets(const heft_site *site)
{
    const planar_state *state = site->state;
    return (int64_t *)((float *)site->scratch + state->staged_floats);
}

static void compute_pixels(void *argument, int64_t index, int worker)
{
    (void)worker;
    const heft_site *site = argument;
    const planar_state *state = site->state;
    const heft_conv_shape *shape = &state->shape;
    int64_t parts = heft_ceil_div(shape->x.output, TASK_PIXELS);
    int64_t x = index % parts * TASK_PIXELS;
    int64_t y = index / parts % shape->y.output;
    int64_t group = index / parts / shape->y.output; /* counted through all images */
    int64_t filters = shape->filters / shape->groups;
    int64_t line = group * (shape->channels / shape->groups) * state->height + y * shape->y.stride;
    int64_t first_filter = group % shape->groups * filters;

    const float *weights = site->call.inputs[HEFT_CONV_W]->data;
    const float *bias = heft_addend(&site->call, HEFT_CONV_BIAS);
    const float *residual = heft_addend(&site->call, HEFT_CONV_RESIDUAL);
    tile at = {state, tap_offsets(site)};
    for (int64_t end = heft_min(x + TASK_PIXELS, shape->x.output); x < end; x += PIXELS) {
        at.input = (const float *)site->scratch + line * state->line_length + x;
        at.pixels = end - x;
        for (int64_t f = 0; f < filters; f += compute_tile(&at, filters - f)) {
            int64_t offset = ((group * filters + f) * shape->y.output + y) * shape->x.output + x;
            at.weights = weights + (first_filter + f) * state->depth;
            at.bias = heft_addend_at(bias, first_filter + f);
            at.residual = heft_addend_at(residual, offset);
            at.output = (float *)site->call.outputs[0]->data + offset;
        }
    }
}

static void deal_line(const planar_state *state, const float *from, float *to)
{
    const heft_window_axis *x = &state->shape.x;
    int64_t count = heft_min(x->input, state->line_length - x->pad_before);
    if (x->stride == 1 && count > 0) {
        memcpy(to + x->pad_before, from, (size_t)count * sizeof(float));
        return;
    }
    for (int64_t first = 0; first < heft_min(x->stride, count); first++) {
        int64_t place = first + x->pad_before;
        float *phase = to + place % x->stride * state->phase_length + place / x->stride;
        for (int64_t i = first; i < count; i += x->stride)
            *phase++ = from[i];
    }
}

static void stage_plane(void *argument, int64_t plane, int worker)
{
    (void)worker;
    const heft_site *site = argument;
    const planar_state *state = site->state;
    const heft_conv_shape *shape = &state->shape;
    const float *input = site->call.inputs[HEFT_CONV_X]->data;
    float *to = (float *)site->scratch + plane * state->height * state->line_length;
    for (int64_t line = 0; line < state->height; line++, to += state->line_length) {
        int64_t y = line - shape->y.pad_before;
        memset(to, 0, (size_t)state->line_length * sizeof(float));
        if (y >= 0 && y < shape->y.input)
            deal_line(state, input + (plane * shape->y.input + y) * shape->x.input, to);
    }
}

static void list_offsets(const planar_state *state, int64_t *offsets)
{
    const heft_conv_shape *shape = &state->shape;
    const int64_t across = shape->x.taps;
    for (int64_t tap = 0; tap < across; tap++) {
        int64_t x = tap * shape->x.dilation;
        offsets[tap] = x % shape->x.stride * state->phase_length + x / shape->x.stride;
    }
    for (int64_t row = 1; row * across < state->depth; row++) {
        int64_t line =
            row / shape->y.taps * state->height + row % shape->y.taps * shape->y.dilation;
        for (int64_t tap = 0; tap < across; tap++)
            offsets[row * across + tap] = line * state->line_length + offsets[tap];
    }
}

static double serial_us(const planar_state *state)
{
    const double load_cost = 3;     /* of an unaligned vector, in multiply-adds */
    const double staging_cost = 32; /* of a vector, which is likely to need converting too */
    const heft_conv_shape *shape = &state->shape;
    double lines = (double)(shape->images * shape->y.output);
    double vectors = (double)heft_round_up(shape->x.output, PIXELS) / VEC_WIDTH;
    double filters = (double)shape->filters + load_cost * (double)shape->groups;
    double fmas = lines * vectors * (double)state->depth * filters;
    double moved =
        (double)state->staged_floats / VEC_WIDTH + lines * vectors * (double)shape->filters;
    return HEFT_SIMD(arithmetic_us)(fmas + moved * staging_cost, 0);
}

static planar_state describe(const heft_site *site)
{
    const heft_conv_params *params = site->call.params;
    heft_conv_shape shape = HEFT_SIMD(conv_shape)(&site->call);
    int64_t overhang = (shape.x.taps - 1) * shape.x.dilation / shape.x.stride;
    planar_state state = {
        .shape = shape,
        .epilogue = heft_epilogue_make(1, params->epilogue.activation),
        .depth = shape.channels / shape.groups * shape.y.taps * shape.x.taps,
        .height = heft_window_reach(&shape.y),
        .phase_length = heft_round_up(heft_round_up(shape.x.output, PIXELS) + overhang, VEC_WIDTH),
    };
    state.line_length = state.phase_length * shape.x.stride;
    state.staged_floats = shape.images * shape.channels * state.height * state.line_length;
    state.threads = HEFT_SIMD(threads_for)(site, serial_us(&state));
    return state;
}

static const char *rejects(const heft_site *site)
{
    const char *reason = HEFT_SIMD(padded_conv_rejects)(site);
    if (reason)
        return reason;
    heft_conv_shape shape = HEFT_SIMD(conv_shape)(&site->call);
    if (shape.filters / shape.groups >= VEC_WIDTH)
        return "a group has enough filters to fill a vector";
    return shape.x.stride > MAX_STRIDE ? "the stride is too long" : NULL;
}

static double estimate(const heft_site *site)
{
    planar_state state = describe(site);
    return serial_us(&state) / state.threads;
}

static heft_status bind(heft_site *site)
{
    planar_state *state = site->state;
    *state = describe(site);
    site->scratch_bytes =
        (size_t)state->staged_floats * sizeof(float) + (size_t)state->depth * sizeof(int64_t);
    return HEFT_OK;
}

static heft_status run(const heft_site *site)
{
    const planar_state *state = site->state;
    const heft_conv_shape *shape = &state->shape;
    heft_share share = {state->threads, site->share.spin_us};
    int64_t lines = shape->images * shape->groups * shape->y.output;
    int64_t parts = heft_ceil_div(shape->x.output, TASK_PIXELS);
    list_offsets(state, tap_offsets(site));
    heft_parallel_for(share, shape->images * shape->channels, stage_plane, (void *)site);
    heft_parallel_for(share, lines * parts, compute_pixels, (void *)site);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(conv_planar) = {
    .engine = "simd",
    .name = "conv_planar",
    .version = 1,
    .flushes_denormals = true,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("Conv", "heft.Conv"), .input = HEFT_F32}),
    .rejects = rejects,
    .estimate = estimate,
    .state_size = sizeof(planar_state),
    .bind = bind,
    .run = run,
};
