/* heft.SeparableConv, a line at a time, so that the wide maps inside it never leave a core's cache.
 * A worker holds the expanded lines under one window, and keeps them while its tasks are in order.
 * In bfloat16, only the pointwise convolutions round. */
#include "engines/simd/conv/depthwise_line.h"
#include "engines/simd/gemm/formats/bf16.h"
#include "engines/simd/gemm/product.h"
#include "ops/fused/separable_conv.h"

enum {
    BANDS_A_THREAD = 4
};

/* A pointwise convolution. */
typedef struct mixing {
    int64_t depth;
    int64_t columns; /* 0 if there is none */
    int panel_width;
    heft_epilogue epilogue;
    bool is_bf16;
} mixing;

typedef struct separable_state {
    mixing expand;
    mixing project;
    heft_conv_shape shape; /* of the depthwise convolution */
    heft_epilogue epilogue;
    double serial_us;
    int threads;
    int64_t band_lines;
    int64_t bands; /* in an image */

    /* A worker's scratch holds the expanded lines, one line to be projected, and one that has
     * been rounded. */
    int64_t held_lines;
    int64_t ring_floats;
    int64_t rounded_at;
    int64_t worker_floats;
} separable_state;

static heft_epilogue epilogue_of(const heft_site *site, const heft_call *conv)
{
    const heft_conv_params *params = conv->params;
    return heft_epilogue_for(site, 1, params->epilogue.activation);
}

static mixing describe_mixing(const heft_site *site, const heft_separable *parts, int part,
                              double *serial_us)
{
    if (!parts->has[part])
        return (mixing){0};
    const heft_call *conv = &parts->calls[part];
    const int64_t *dims = conv->inputs[HEFT_CONV_W]->dims;
    double fmas = heft_conv_operations(conv) / 2 / VEC_WIDTH;
    *serial_us += HEFT_SIMD(arithmetic_us)(site->narrows ? fmas / 2 : fmas, 0);
    return (mixing){dims[1], dims[0], HEFT_SIMD(panel_width)(dims[0], 0), epilogue_of(site, conv),
                    site->narrows};
}

static separable_state describe(const heft_site *site)
{
    heft_separable parts;
    heft_separate(&site->call, &parts);
    separable_state state = {.shape = HEFT_SIMD(conv_shape)(&parts.calls[HEFT_DEPTHWISE]),
                             .epilogue = epilogue_of(site, &parts.calls[HEFT_DEPTHWISE])};
    const heft_conv_shape *shape = &state.shape;
    state.serial_us = HEFT_SIMD(depthwise_us)(shape);
    state.expand = describe_mixing(site, &parts, HEFT_EXPAND, &state.serial_us);
    state.project = describe_mixing(site, &parts, HEFT_PROJECT, &state.serial_us);
    state.threads = HEFT_SIMD(threads_for)(site, state.serial_us);
    state.band_lines = heft_ceil_div(shape->y.output, (int64_t)BANDS_A_THREAD * state.threads);
    state.bands = heft_ceil_div(shape->y.output, state.band_lines);

    state.held_lines = shape->y.input;
    if (state.expand.columns) {
        state.held_lines = heft_min((shape->y.taps - 1) * shape->y.dilation + 1, shape->y.input);
        state.ring_floats =
            heft_round_up(state.held_lines * shape->x.input * shape->channels, VEC_WIDTH);
    }
    state.rounded_at =
        state.ring_floats + heft_round_up(shape->x.output * shape->channels, VEC_WIDTH);
    int64_t longest =
        heft_max(shape->x.input * state.expand.depth, shape->x.output * state.project.depth);
    state.worker_floats =
        state.rounded_at + (site->narrows ? heft_round_up(longest / 2, VEC_WIDTH) : 0);
    return state;
}

/* ---- Running ---- */

typedef struct separable_job {
    const heft_site *site;
    int64_t next_band[HEFT_MAX_THREADS]; /* that each worker's lines lead up to */
    int64_t next_line[HEFT_MAX_THREADS]; /* that each has yet to expand */
} separable_job;

/* `line` has its operands and rows set. */
static void mix_line(const mixing *conv, heft_strip line, float *rounded)
{
    const int64_t depth = heft_places(conv->is_bf16, conv->depth);
    if (conv->is_bf16)
        HEFT_SIMD(round_rows)((heft_rounding){line.a, 0, rounded, 0, 1, line.rows * conv->depth});
    heft_row_map map = heft_evenly_spaced_rows(depth);
    heft_row_piece span = {0, depth};
    heft_strip strip = {.a = conv->is_bf16 ? rounded : line.a,
                        .format = heft_float_format(conv->is_bf16),
                        .map = &map,
                        .rows = line.rows,
                        .spans = &span,
                        .span_count = 1,
                        .c_stride = conv->columns,
                        .epilogue = &conv->epilogue,
                        .fetch_c = line.fetch_c};
    for (int64_t column = 0; column < conv->columns; column += conv->panel_width) {
        strip.columns = (int)heft_min(conv->panel_width, conv->columns - column);
        strip.b = line.b + column * depth;
        strip.b_stride = heft_round_up(strip.columns, VEC_WIDTH);
        strip.c = line.c + column;
        strip.bias = heft_addend_at(line.bias, column);
        strip.residual = heft_addend_at(line.residual, column);
        HEFT_SIMD(multiply_strip)(&strip);
    }
}

/* Expands what output line `y` needs from `next` on, and gives the line after that. */
static int64_t expand_lines(const heft_site *site, const float *image, int64_t y, int64_t next,
                            float *ring)
{
    const separable_state *state = site->state;
    const heft_conv_shape *shape = &state->shape;
    int64_t top = y * shape->y.stride - shape->y.pad_before;
    int64_t end = heft_min(top + (shape->y.taps - 1) * shape->y.dilation + 1, shape->y.input);
    for (next = heft_max(next, top); next < end; next++) {
        heft_strip line = {
            .a = image + next * shape->x.input * state->expand.depth,
            .rows = (int)shape->x.input,
            .b = site->prepared.packed[HEFT_EXPAND],
            .c = ring + next % state->held_lines * shape->x.input * shape->channels,
            .bias = heft_addend(&site->call, HEFT_EXPAND_BIAS),
        };
        mix_line(&state->expand, line, ring + state->rounded_at);
    }
    return next;
}

static void finish_line(const heft_site *site, const heft_depthwise *conv, int64_t image, int64_t y,
                        float *ring)
{
    const separable_state *state = site->state;
    float *spare = ring + state->ring_floats;
    const heft_conv_shape *shape = &state->shape;
    const heft_array *result = site->call.outputs[0];
    int64_t offset = (image * shape->y.output + y) * shape->x.output * result->dims[1];
    const float *residual = heft_addend_at(heft_addend(&site->call, HEFT_CONV_RESIDUAL), offset);
    float *output = (float *)result->data + offset;
    if (!state->project.columns) {
        HEFT_SIMD(depthwise_line)(conv, y, 0, shape->x.output, residual, output);
        return;
    }
    HEFT_SIMD(depthwise_line)(conv, y, 0, shape->x.output, NULL, spare);
    heft_strip line = {
        .a = spare,
        .rows = (int)shape->x.output,
        .b = site->prepared.packed[HEFT_PROJECT],
        .c = output,
        .bias = heft_addend(&site->call, HEFT_PROJECT_BIAS),
        .residual = residual,
        .fetch_c = true,
    };
    mix_line(&state->project, line, ring + state->rounded_at);
}

static void convolve_band(void *argument, int64_t index, int worker)
{
    separable_job *job = argument;
    const heft_site *site = job->site;
    const separable_state *state = site->state;
    const heft_array *x = site->call.inputs[HEFT_CONV_X];
    int64_t image = index / state->bands;
    int64_t y = index % state->bands * state->band_lines;
    int64_t end = heft_min(y + state->band_lines, state->shape.y.output);
    const float *input = (const float *)x->data + image * heft_dims_product(x, 1, 4);
    float *ring = (float *)site->scratch + worker * state->worker_floats;
    heft_depthwise conv = {
        .shape = &state->shape,
        .epilogue = &state->epilogue,
        .weights = site->prepared.packed[HEFT_DEPTHWISE],
        .bias = heft_addend(&site->call, HEFT_CONV_BIAS),
        .input = state->expand.columns ? ring : input,
        .held_lines = state->held_lines,
    };
    int64_t next = y > 0 && job->next_band[worker] == index ? job->next_line[worker] : 0;
    for (; y < end; y++) {
        if (state->expand.columns)
            next = expand_lines(site, input, y, next, ring);
        finish_line(site, &conv, image, y, ring);
    }
    job->next_band[worker] = index + 1;
    job->next_line[worker] = next;
}

static heft_status run(const heft_site *site)
{
    const separable_state *state = site->state;
    separable_job job;
    job.site = site;
    for (int worker = 0; worker < state->threads; worker++)
        job.next_band[worker] = -1;
    heft_share share = {state->threads, site->share.spin_us};
    heft_parallel_for(share, state->shape.images * state->bands, convolve_band, &job);
    return HEFT_OK;
}

/* ---- The entries ---- */

static const char *rejects(const heft_site *site)
{
    heft_separable parts;
    heft_separate(&site->call, &parts);
    for (int part = 0; part < HEFT_SEPARABLE_PARTS; part++) {
        if (!parts.has[part])
            continue;
        const heft_array *filter = heft_constant_input(site, heft_separable_filters[part]);
        const char *reason = HEFT_SIMD(padded_conv_rejects)(&(heft_site){parts.calls[part]});
        if (reason || !filter || filter->rank != 4)
            return reason ? reason : "a filter is not a constant of rank 4";
        if (part != HEFT_DEPTHWISE && filter->dims[2] * filter->dims[3] != 1)
            return "an outer filter is not 1x1";
        if (part != HEFT_DEPTHWISE && site->narrows && filter->dims[1] % 2 != 0)
            return "a depth is odd";
    }
    heft_conv_shape shape = HEFT_SIMD(conv_shape)(&parts.calls[HEFT_DEPTHWISE]);
    if (shape.x.input > INT32_MAX || shape.x.output > INT32_MAX)
        return "the lines are too long";
    if (shape.groups != shape.channels || shape.groups != shape.filters)
        return "it is not depthwise";
    return site->narrows ? HEFT_SIMD(bfloats_reject)(site) : NULL;
}

static heft_layout input_layout(const heft_site *site, int input)
{
    if (input == HEFT_EXPAND_W || input == HEFT_PROJECT_W)
        return HEFT_PACKED;
    return input > HEFT_CONV_RESIDUAL ? HEFT_PLAIN : HEFT_SIMD(conv_input_layout)(site, input);
}

static double estimate(const heft_site *site)
{
    separable_state state = describe(site);
    return state.serial_us / state.threads;
}

static heft_status prepare(heft_site *site, heft_weights *weights)
{
    for (int part = 0; part < HEFT_SEPARABLE_PARTS; part++) {
        const heft_array *filter = heft_constant_input(site, heft_separable_filters[part]);
        if (!filter)
            continue;
        heft_matrix_stack stack = HEFT_SIMD(filter_stack)(filter, 1);
        stack.format = heft_float_format(site->narrows && part != HEFT_DEPTHWISE);
        int width = part == HEFT_DEPTHWISE ? VEC_WIDTH : HEFT_SIMD(panel_width)(filter->dims[0], 0);
        heft_site one = *site;
        HEFT_TRY(
            HEFT_SIMD(prepare_panels)(&one, weights, "simd.filter_panels", filter, &stack, width));
        site->prepared.packed[part] = one.prepared.packed[0];
    }
    return HEFT_OK;
}

static heft_status bind(heft_site *site)
{
    separable_state *state = site->state;
    *state = describe(site);
    site->scratch_bytes = (size_t)(state->threads * state->worker_floats) * sizeof(float);
    return HEFT_OK;
}

#define FIELDS                                                                                     \
    .engine = "simd", .flushes_denormals = true,                                                   \
    .signatures = HEFT_SIGNATURES({HEFT_OPS("heft.SeparableConv"), .input = HEFT_F32}),            \
    .rejects = rejects, .input_layout = input_layout,                                              \
    .output_layout = HEFT_SIMD(conv_output_layout), .estimate = estimate, .prepare = prepare,      \
    .state_size = sizeof(separable_state), .bind = bind, .run = run

const heft_kernel HEFT_SIMD(conv_separable) = {FIELDS, .name = "conv_separable", .version = 1};

const heft_kernel HEFT_SIMD(conv_separable_bf16) = {FIELDS, .name = "conv_separable_bf16",
                                                    .version = 2, .narrows = true};
