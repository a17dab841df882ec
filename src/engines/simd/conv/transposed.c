/* ConvTranspose, channels-last. One matrix product gives what each input pixel contributes through
 * each tap, with no multiplications by zero. Each output line then collects its contributions.
 * A depthwise filter needs no product: it multiplies while collecting. */
#include "engines/simd/conv/shape.h"
#include "engines/simd/gemm/product.h"

typedef struct transpose_state {
    heft_conv_shape shape;
    heft_product product; /* its rows hold groups, then taps, then filters */
    int threads;
} transpose_state;

static bool is_depthwise(const heft_conv_shape *shape)
{
    return shape->groups == shape->channels && shape->groups == shape->filters && shape->groups > 1;
}

static double collecting_us(const heft_conv_shape *shape)
{
    const double cost = 6; /* of adding a vector to memory, in multiply-adds */
    int64_t parts = is_depthwise(shape) ? 1 : shape->groups;
    double vectors = (double)(parts * heft_ceil_div(shape->filters / parts, VEC_WIDTH));
    double pixels = (double)(shape->images * shape->y.input * shape->x.input);
    double taps = (double)(shape->y.taps * shape->x.taps);
    return HEFT_SIMD(arithmetic_us)(pixels * taps * vectors * cost, 0);
}

static void describe(const heft_site *site, transpose_state *state)
{
    heft_conv_shape shape = HEFT_SIMD(conv_shape)(&site->call);
    int64_t channels = shape.channels / shape.groups;
    int64_t columns = shape.y.taps * shape.x.taps * (shape.filters / shape.groups);
    state->shape = shape;
    state->threads = HEFT_SIMD(threads_for)(site, collecting_us(&shape));
    state->product = (heft_product){
        .format = &HEFT_SIMD(f32),
        .rows = shape.images * shape.y.input * shape.x.input,
        .columns = columns,
        .c_stride = shape.groups * columns,
        .epilogue = heft_epilogue_make(1, (heft_activation){0}),
        .map = heft_evenly_spaced_rows(shape.channels),
        .tap_depth = channels,
        .taps = {1, 1},
        .b_packed = true,
        .batch_rank = 1,
        .batch = {{shape.groups, channels, channels * heft_round_up(columns, VEC_WIDTH), columns}},
    };
    HEFT_SIMD(block_product)(&state->product, site);
}

/* Neighbouring input pixels, and the output pixels that one tap takes them to. */
typedef struct tap_reach {
    int64_t tap;
    int64_t pixel; /* the first, counted through all images */
    int64_t count;
    float *to;
    int64_t to_stride;
} tap_reach;

static void add_products(const heft_site *site, tap_reach reach)
{
    const transpose_state *state = site->state;
    const heft_product *product = &state->product;
    int64_t filters = state->shape.filters / state->shape.groups;
    for (int64_t group = 0; group < state->shape.groups; group++) {
        const float *products = (const float *)site->scratch + reach.pixel * product->c_stride +
                                group * product->columns + reach.tap * filters;
        for (int64_t i = 0; i < reach.count; i++) {
            const float *from = products + i * product->c_stride;
            float *to = reach.to + i * reach.to_stride + group * filters;
            int64_t f = 0;
            for (; f + VEC_WIDTH <= filters; f += VEC_WIDTH)
                vec_store(to + f, vec_load(to + f) + vec_load(from + f));
            /* Partial vectors would overlap those of the next pixel, and stall. */
            for (; f < filters; f++)
                to[f] += from[f];
        }
    }
}

static void add_weighted_inputs(const heft_site *site, tap_reach reach)
{
    const heft_conv_shape *shape = &((const transpose_state *)site->state)->shape;
    const int64_t channels = shape->channels;
    const float *x = (const float *)site->call.inputs[HEFT_CONV_X]->data + reach.pixel * channels;
    const float *weights = (const float *)site->prepared.packed[0] + reach.tap * VEC_WIDTH;
    for (int64_t channel = 0; channel < channels; channel += VEC_WIDTH) {
        vec weight = vec_load(weights + channel * shape->y.taps * shape->x.taps);
        int64_t left = channels - channel;
        for (int64_t i = 0; i < reach.count; i++) {
            float *to = reach.to + i * reach.to_stride + channel;
            vec input = vec_load_up_to(x + i * channels + channel, left);
            vec_store_up_to(to, vec_fma(input, weight, vec_load_up_to(to, left)), left);
        }
    }
}

static void add_input_line(const heft_site *site, int64_t input_line, int64_t tap_row, float *line)
{
    const heft_conv_shape *shape = &((const transpose_state *)site->state)->shape;
    const heft_window_axis *x = &shape->x;
    for (int64_t tap = 0; tap < x->taps; tap++) {
        int64_t shift = tap * x->dilation - x->pad_before;
        int64_t first = shift < 0 ? heft_ceil_div(-shift, x->stride) : 0;
        int64_t end = shift < x->output ? heft_ceil_div(x->output - shift, x->stride) : 0;
        end = heft_min(end, x->input);
        if (first >= end)
            continue;
        tap_reach reach = {
            .tap = tap_row * x->taps + tap,
            .pixel = input_line * x->input + first,
            .count = end - first,
            .to = line + (first * x->stride + shift) * shape->filters,
            .to_stride = heft_min(x->stride, x->output) * shape->filters,
        };
        if (is_depthwise(shape))
            add_weighted_inputs(site, reach);
        else
            add_products(site, reach);
    }
}

static void start_line(const heft_conv_shape *shape, const float *bias, float *line)
{
    const int64_t filters = shape->filters;
    for (int64_t x = 0; x < shape->x.output; x++, line += filters)
        for (int64_t f = 0; f < filters; f += VEC_WIDTH) {
            vec start = bias ? vec_load_up_to(bias + f, filters - f) : vec_zero();
            vec_store_up_to(line + f, start, filters - f);
        }
}

static void collect_line(void *argument, int64_t index, int worker)
{
    (void)worker;
    const heft_site *site = argument;
    const heft_conv_shape *shape = &((const transpose_state *)site->state)->shape;
    const heft_window_axis *y = &shape->y;
    float *line = (float *)site->call.outputs[0]->data + index * shape->x.output * shape->filters;
    start_line(shape, heft_addend(&site->call, HEFT_CONV_BIAS), line);
    for (int64_t tap = 0; tap < y->taps; tap++) {
        int64_t spread = index % y->output + y->pad_before - tap * y->dilation;
        if (spread >= 0 && spread % y->stride == 0 && spread / y->stride < y->input)
            add_input_line(site, index / y->output * y->input + spread / y->stride, tap, line);
    }
}

static const char *rejects(const heft_site *site)
{
    const char *reason = HEFT_SIMD(conv_rejects)(site);
    if (reason)
        return reason;
    return heft_constant_input(site, HEFT_CONV_W) ? NULL : "the filter is not a constant";
}

static double estimate(const heft_site *site)
{
    transpose_state state;
    describe(site, &state);
    double product_us =
        is_depthwise(&state.shape) ? 0 : HEFT_SIMD(estimate_product)(&state.product);
    return product_us + collecting_us(&state.shape) / state.threads;
}

/* Taps and filters together make the columns, so the filter is first put in that order. */
static heft_status prepare_product(heft_site *site, heft_weights *weights,
                                   const transpose_state *state)
{
    const heft_array *filter = heft_constant_input(site, HEFT_CONV_W);
    heft_array from = HEFT_SIMD(as_2d)(filter);
    heft_array ordered = from;
    heft_set_layout(&ordered, HEFT_CHANNELS_LAST);
    ordered.data = heft_alloc_data(heft_array_bytes(&ordered));
    if (!ordered.data)
        return heft_out_of_memory(site->call.error);
    heft_restore_original(weights, filter);
    heft_array_copy(&ordered, &from);

    const heft_product *product = &state->product;
    heft_matrix_stack stack = {
        .first = {ordered.data, product->tap_depth, product->columns, product->columns, 1},
        .groups = state->shape.groups,
        .group_stride = product->tap_depth * product->columns,
        .taps = {1, 1},
        .format = &HEFT_SIMD(f32),
    };
    heft_status status = HEFT_SIMD(prepare_panels)(site, weights, "simd.transposed_filter_panels",
                                                   filter, &stack, product->blocking.panel_width);
    heft_free(ordered.data);
    return status;
}

static heft_status prepare(heft_site *site, heft_weights *weights)
{
    transpose_state state;
    describe(site, &state);
    if (is_depthwise(&state.shape))
        return HEFT_SIMD(prepare_depthwise)(site, weights);
    return prepare_product(site, weights, &state);
}

static heft_status bind(heft_site *site)
{
    transpose_state *state = site->state;
    describe(site, state);
    int64_t row_bytes = is_depthwise(&state->shape) ? 0 : state->product.c_stride * sizeof(float);
    if (__builtin_mul_overflow(state->product.rows, row_bytes, &site->scratch_bytes))
        return heft_out_of_memory(site->call.error);
    return HEFT_OK;
}

static heft_status run(const heft_site *site)
{
    const transpose_state *state = site->state;
    const heft_conv_shape *shape = &state->shape;
    heft_operands operands = {
        .a = site->call.inputs[HEFT_CONV_X]->data,
        .b = site->prepared.packed[0],
        .c = site->scratch,
    };
    if (!is_depthwise(shape))
        HEFT_SIMD(run_product)(&state->product, &operands, site->share);
    heft_share share = {state->threads, site->share.spin_us};
    heft_parallel_for(share, shape->images * shape->y.output, collect_line, (void *)site);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(conv_transpose) = {
    .engine = "simd",
    .name = "conv_transpose",
    .version = 1,
    .flushes_denormals = true,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("ConvTranspose"), .input = HEFT_F32}),
    .rejects = rejects,
    .input_layout = HEFT_SIMD(conv_input_layout),
    .output_layout = HEFT_SIMD(conv_output_layout),
    .estimate = estimate,
    .prepare = prepare,
    .state_size = sizeof(transpose_state),
    .bind = bind,
    .run = run,
};
