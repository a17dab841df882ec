/* Convolution with too few filters in a group to fill a vector, in plain layout. Vectors run along
 * the output's lines instead, and weights are broadcast.
 *
 * A task takes a block of one group's output. It copies that block's input with its padding, and
 * deals each line into as many phases as the stride, so that under any tap neighbouring outputs
 * read neighbouring elements. */
#include "engines/simd/conv/shape.h"
#include "engines/simd/gemm/product.h"

enum {
    MAX_FILTERS = VEC_REGISTERS / 4, /* in a tile */
    FEW_FILTERS = 2,
    LEAST_VECTORS = 3, /* of pixels in a tile; twice as many for few filters */
    MAX_VECTORS = 2 * LEAST_VECTORS,
    BLOCK_WIDTH = 48 * VEC_WIDTH,
    BLOCK_FLOATS = 8 << 10, /* of the copy, unless its lines would be too few */
    LEAST_BLOCK_LINES = 2 * MAX_VECTORS,
    ENOUGH_TASKS = 16,
    SLIDING_TAPS = 3,
    MAX_STRIDE = 4
};

typedef struct planar_state {
    heft_conv_shape shape;
    heft_epilogue epilogue;
    int threads;
    int64_t depth; /* the weights of one filter */
    int64_t block_width;
    int64_t block_lines;
    int64_t blocks_across;
    int64_t blocks_down;

    /* Of a block's copy. */
    int64_t height;
    int64_t phase_length;
    int64_t line_length;
    int64_t worker_floats; /* in the scratch; the offset of each weight's tap follows them all */
} planar_state;

/* Some vectors of pixels, which follow each other along a line or lie under each other. */
typedef struct tile {
    const planar_state *state;
    const int64_t *offsets;
    const float *weights;
    const float *bias;
    const float *residual;
    float *output;
    const float *input;
    int64_t place; /* in a plane of the output */
    int64_t input_step;
    int64_t output_step;
    int count;
    bool slides;         /* see slide_down */
    int64_t pixels;      /* left in the first vector's line */
    int64_t pixels_step; /* by which that falls */
} tile;

VEC_INLINE void store_sum(const tile *at, const heft_epilogue *epilogue, int64_t plane, int v,
                          vec sum)
{
    const int64_t place = plane + at->place + v * at->output_step;
    const int64_t pixels = at->pixels - v * at->pixels_step;
    if (at->residual)
        sum += vec_load_up_to(at->residual + place, pixels);
    vec_store_up_to(at->output + place, heft_epilogue_clip(epilogue, sum), pixels);
}

/* Under a filter of three lines, the windows of an upright tile share most of their loads. */
VEC_INLINE void slide_down(const tile *at, vec sums[MAX_VECTORS])
{
    const int64_t across = at->state->shape.x.taps;
    for (int64_t first = 0; first < at->state->depth; first += SLIDING_TAPS * across) {
        for (int64_t k = first; k < first + across; k++) {
            const float *column = at->input + at->offsets[k];
            VEC_UNROLL
            for (int line = 0; line < MAX_VECTORS + SLIDING_TAPS - 1; line++) {
                const vec pixels = vec_load(column + line * at->input_step);
                VEC_UNROLL
                for (int tap = 0; tap < SLIDING_TAPS; tap++)
                    if (line >= tap && line - tap < MAX_VECTORS)
                        sums[line - tap] = vec_fma(vec_broadcast(at->weights[k + tap * across]),
                                                   pixels, sums[line - tap]);
            }
        }
    }
}

VEC_INLINE void compute_tile(int filters, int vectors, const tile at)
{
    const int64_t depth = at.state->depth;
    const float *inputs[MAX_VECTORS];
    vec sums[MAX_FILTERS * LEAST_VECTORS];
    VEC_UNROLL
    for (int v = 0; v < vectors; v++) {
        inputs[v] = at.input + (v < at.count ? v : 0) * at.input_step;
        if (filters == 1)
            vec_prefetch(at.output + at.place + (v + vectors) * at.output_step);
    }
    VEC_UNROLL
    for (int i = 0; i < filters * vectors; i++)
        sums[i] = vec_broadcast(at.bias ? at.bias[i / vectors] : 0);
    const bool slides = filters == 1 && at.slides && at.count == vectors;
    if (slides)
        slide_down(&at, sums);
    for (int64_t k = 0; !slides && k < depth; k++) {
        vec pixels[MAX_VECTORS];
        VEC_UNROLL
        for (int v = 0; v < vectors; v++)
            pixels[v] = vec_load(inputs[v] + at.offsets[k]);
        VEC_UNROLL
        for (int i = 0; i < filters * vectors; i++)
            sums[i] = vec_fma(vec_broadcast(at.weights[i / vectors * depth + k]),
                              pixels[i % vectors], sums[i]);
    }
    const heft_epilogue epilogue = at.state->epilogue;
    if (filters == 1) { /* whose sums are so short that a loop here would count */
        VEC_UNROLL
        for (int v = 0; v < vectors; v++)
            if (v < at.count)
                store_sum(&at, &epilogue, 0, v, sums[v]);
        return;
    }
    vec results[MAX_FILTERS * LEAST_VECTORS];
    VEC_UNROLL
    for (int i = 0; i < filters * vectors; i++)
        results[i] = sums[i];
    const int64_t plane = at.state->shape.y.output * at.state->shape.x.output;
    for (int f = 0; f < filters; f++)
        for (int v = 0; v < at.count; v++)
            store_sum(&at, &epilogue, f * plane, v, results[f * vectors + v]);
}

static void compute_filters(const tile *at, int filters)
{
    if (filters == 1)
        compute_tile(1, MAX_VECTORS, *at);
    else if (filters == 2)
        compute_tile(2, MAX_VECTORS, *at);
    else if (filters == 3)
        compute_tile(3, LEAST_VECTORS, *at);
    else if (filters < MAX_FILTERS)
        compute_tile(4, LEAST_VECTORS, *at);
    else
        compute_tile(MAX_FILTERS, LEAST_VECTORS, *at);
}

typedef struct block {
    int64_t group; /* counted through all images */
    int64_t y;
    int64_t x;
    int64_t lines;
    int64_t width;
    float *staged;
} block;

/* `at` has the operands of these filters. Tiles lie whichever way takes fewer of them. */
static void compute_block(const block *part, tile *at, int filters)
{
    const planar_state *state = at->state;
    const heft_conv_shape *shape = &state->shape;
    const int vectors = filters <= FEW_FILTERS ? MAX_VECTORS : LEAST_VECTORS;
    const int64_t across = heft_ceil_div(part->width, VEC_WIDTH);
    const int64_t start = part->y * shape->x.output + part->x;
    const int64_t line = shape->y.stride * state->line_length;
    const bool is_upright =
        across * heft_ceil_div(part->lines, vectors) < part->lines * heft_ceil_div(across, vectors);
    at->slides =
        is_upright && shape->y.taps == SLIDING_TAPS && shape->y.stride == shape->y.dilation;
    at->input_step = is_upright ? line : VEC_WIDTH;
    at->output_step = is_upright ? shape->x.output : VEC_WIDTH;
    at->pixels_step = is_upright ? 0 : VEC_WIDTH;
    for (int64_t y = 0; y < part->lines; y += is_upright ? vectors : 1) {
        for (int64_t v = 0; v < across; v += is_upright ? 1 : vectors) {
            at->input = part->staged + y * line + v * VEC_WIDTH;
            at->place = start + y * shape->x.output + v * VEC_WIDTH;
            at->count = (int)heft_min(is_upright ? part->lines - y : across - v, vectors);
            at->pixels = part->width - v * VEC_WIDTH;
            compute_filters(at, filters);
        }
    }
    for (int f = 0; f < filters; f++)
        heft_epilogue_after_store(&state->epilogue,
                                  at->output + f * shape->y.output * shape->x.output + start,
                                  part->lines, part->width, shape->x.output);
}

/* `start` is the input's pixel with which the copy begins, and may lie in the padding. */
VEC_INLINE void deal_line(const planar_state *state, const float *from, int64_t start, float *to)
{
    const int64_t stride = state->shape.x.stride;
    const int64_t first = heft_max(-start, 0);
    const int64_t end = heft_min(state->shape.x.input - start, state->line_length);
    if (stride == 1) {
        int64_t i = first;
        for (; i + VEC_WIDTH <= end; i += VEC_WIDTH)
            vec_store(to + i, vec_load(from + (start + i)));
        if (i < end)
            vec_store_partial(to + i, vec_load_partial(from + (start + i), (int)(end - i)),
                              (int)(end - i));
        return;
    }
    for (int64_t place = first; place < heft_min(first + stride, end); place++) {
        float *phase = to + place % stride * state->phase_length + place / stride;
        for (int64_t i = place; i < end; i += stride)
            *phase++ = from[start + i];
    }
}

static void stage_block(const planar_state *state, const float *input, const block *part,
                        bool clears)
{
    const heft_conv_shape *shape = &state->shape;
    const int64_t channels = shape->channels / shape->groups;
    const int64_t top = part->y * shape->y.stride - shape->y.pad_before;
    const int64_t left = part->x * shape->x.stride - shape->x.pad_before;
    const int64_t end = heft_min(shape->y.input - top, state->height);
    for (int64_t channel = 0; channel < channels; channel++) {
        const int64_t plane = part->group * channels + channel;
        float *to = part->staged + channel * state->height * state->line_length;
        if (clears)
            memset(to, 0, (size_t)(state->height * state->line_length) * sizeof(float));
        for (int64_t line = heft_max(-top, 0); line < end; line++)
            deal_line(state, input + (plane * shape->y.input + top + line) * shape->x.input, left,
                      to + line * state->line_length);
    }
}

static int64_t *tap_offsets(const heft_site *site)
{
    const planar_state *state = site->state;
    return (int64_t *)((float *)site->scratch + state->threads * state->worker_floats);
}

/* Of the block whose padding a worker's copy has. It lies just past that copy. */
static int64_t *padded_place(const heft_site *site, int worker)
{
    const planar_state *state = site->state;
    return (int64_t *)((float *)site->scratch + (worker + 1) * state->worker_floats) - 1;
}

static void run_task(void *argument, int64_t index, int worker)
{
    const heft_site *site = argument;
    const heft_call *call = &site->call;
    const planar_state *state = site->state;
    const heft_conv_shape *shape = &state->shape;
    block part = {
        .group = index / state->blocks_across / state->blocks_down,
        .y = index / state->blocks_across % state->blocks_down * state->block_lines,
        .x = index % state->blocks_across * state->block_width,
        .staged = (float *)site->scratch + worker * state->worker_floats,
    };
    if (shape->x.stride == 1 && part.x == 0) /* so that the pixels are stored in whole lines */
        part.staged += -shape->x.pad_before & (VEC_WIDTH - 1);
    part.lines = heft_min(state->block_lines, shape->y.output - part.y);
    part.width = heft_min(state->block_width, shape->x.output - part.x);
    /* Blocks in the same place of their planes have the same padding. */
    int64_t *cleared_for = padded_place(site, worker);
    const int64_t place = index % (state->blocks_down * state->blocks_across);
    stage_block(state, call->inputs[HEFT_CONV_X]->data, &part, *cleared_for != place);
    *cleared_for = place;

    const int64_t filters = shape->filters / shape->groups;
    tile at = {state, tap_offsets(site)};
    for (int64_t f = 0, count; f < filters; f += count) {
        const int64_t filter = part.group % shape->groups * filters + f;
        const int64_t offset = (part.group * filters + f) * shape->y.output * shape->x.output;
        count = filters - f >= MAX_FILTERS ? MAX_FILTERS : heft_min(filters - f, 4);
        at.weights = (const float *)call->inputs[HEFT_CONV_W]->data + filter * state->depth;
        at.bias = heft_addend_at(heft_addend(call, HEFT_CONV_BIAS), filter);
        at.residual = heft_addend_at(heft_addend(call, HEFT_CONV_RESIDUAL), offset);
        at.output = (float *)call->outputs[0]->data + offset;
        compute_block(&part, &at, (int)count);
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

/* ---- Planning ---- */

static int64_t task_count(const planar_state *state)
{
    return state->shape.images * state->shape.groups * state->blocks_down * state->blocks_across;
}

static double serial_us(const planar_state *state)
{
    const double load_cost = 1.5;   /* of an unaligned vector, in multiply-adds */
    const double staging_cost = 6;  /* of a vector */
    const double storing_cost = 10; /* likewise */
    const double plane_cost = 20;   /* of starting on one channel of a block */
    const heft_conv_shape *shape = &state->shape;
    double lines = (double)(shape->images * shape->y.output);
    double vectors = lines * (double)heft_ceil_div(shape->x.output, VEC_WIDTH);
    double filters = (double)shape->filters + load_cost * (double)shape->groups;
    double staged = (double)task_count(state) * (double)state->worker_floats / VEC_WIDTH;
    double planes = (double)(task_count(state) * shape->channels) / (double)shape->groups;
    return HEFT_SIMD(arithmetic_us)(vectors * (double)state->depth * filters +
                                        staged * staging_cost + planes * plane_cost +
                                        vectors * (double)shape->filters * storing_cost,
                                    0);
}

static void set_block_lines(planar_state *state, int64_t most)
{
    const heft_conv_shape *shape = &state->shape;
    state->block_lines = heft_ceil_div(shape->y.output, heft_ceil_div(shape->y.output, most));
    if (most >= MAX_VECTORS) /* whole tiles, where that makes no block too long */
        state->block_lines = heft_min(heft_round_up(state->block_lines, MAX_VECTORS), most);
    state->block_lines = heft_min(state->block_lines, shape->y.output);
    state->blocks_down = heft_ceil_div(shape->y.output, state->block_lines);
    state->height =
        (state->block_lines - 1) * shape->y.stride + (shape->y.taps - 1) * shape->y.dilation + 1;
    int64_t floats = shape->channels / shape->groups * state->height * state->line_length;
    state->worker_floats = heft_round_up(floats + VEC_WIDTH + 2, HEFT_ALIGNMENT / sizeof(float));
}

static planar_state describe(const heft_site *site)
{
    const heft_conv_params *params = site->call.params;
    const heft_conv_shape shape = HEFT_SIMD(conv_shape)(&site->call);
    const int64_t channels = shape.channels / shape.groups;
    const int64_t overhang = (shape.x.taps - 1) * shape.x.dilation / shape.x.stride;
    planar_state state = {
        .shape = shape,
        .epilogue = heft_epilogue_make(1, params->epilogue.activation),
        .depth = channels * shape.y.taps * shape.x.taps,
    };
    int64_t width = heft_ceil_div(shape.x.output, heft_ceil_div(shape.x.output, BLOCK_WIDTH));
    state.block_width = heft_round_up(width, VEC_WIDTH);
    state.blocks_across = heft_ceil_div(shape.x.output, state.block_width);
    state.phase_length = heft_round_up(state.block_width + overhang, VEC_WIDTH);
    state.line_length = state.phase_length * shape.x.stride;
    int64_t fitting = BLOCK_FLOATS / (channels * state.line_length * shape.y.stride);
    set_block_lines(&state, heft_max(fitting, LEAST_BLOCK_LINES));
    /* The blocks decide the order of summing, so they cannot depend on the threads. */
    while (state.block_lines > MAX_VECTORS && task_count(&state) < ENOUGH_TASKS)
        set_block_lines(&state, heft_max(state.block_lines / 2 / MAX_VECTORS, 1) * MAX_VECTORS);
    /* A small result that two cores hold would cost the next step more than they had saved. */
    state.threads = HEFT_SIMD(threads_for)(site, serial_us(&state) / 2);
    return state;
}

static const char *rejects(const heft_site *site)
{
    const char *reason = HEFT_SIMD(padded_conv_rejects)(site);
    if (reason)
        return reason;
    heft_conv_shape shape = HEFT_SIMD(conv_shape)(&site->call);
    /* Tiles one vector wide do poorly when each pixel has several groups. */
    if (shape.filters / shape.groups > (shape.groups > 1 ? VEC_WIDTH : VEC_WIDTH - 1))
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
    site->scratch_bytes = (size_t)(state->threads * state->worker_floats) * sizeof(float) +
                          (size_t)state->depth * sizeof(int64_t);
    return HEFT_OK;
}

static heft_status run(const heft_site *site)
{
    const planar_state *state = site->state;
    heft_share share = {state->threads, site->share.spin_us};
    list_offsets(state, tap_offsets(site));
    for (int worker = 0; worker < state->threads; worker++)
        *padded_place(site, worker) = -1;
    heft_parallel_for(share, task_count(state), run_task, (void *)site);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(conv_planar) = {
    .engine = "simd",
    .name = "conv_planar",
    .version = 2,
    .flushes_denormals = true,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("Conv", "heft.Conv"), .input = HEFT_F32}),
    .rejects = rejects,
    .estimate = estimate,
    .state_size = sizeof(planar_state),
    .bind = bind,
    .run = run,
};
