/* 3x3 convolution by Winograd's F(2,3) and F(4,3), channels-last. In bfloat16 it is the transformed
 * data that is rounded, which only F(2,3) can bear. */
#include "engines/simd/conv/winograd_outliers.h"
#include "engines/simd/gemm/formats/bf16.h"
#include "engines/simd/gemm/product.h"

enum {
    PAIRED_POSITIONS = 16
};

static heft_winograd describe(const heft_site *site, int size)
{
    heft_conv_shape shape = HEFT_SIMD(conv_shape)(&site->call);
    int64_t padded_channels = heft_round_up(shape.channels, VEC_WIDTH);
    int64_t unrounded_patch = PAIRED_POSITIONS * padded_channels;
    heft_winograd state = {
        .shape = shape,
        .size = size,
        .depth = heft_places(site->narrows, shape.channels),
        .input_row = heft_places(site->narrows, padded_channels),
        .spare_words = site->narrows ? unrounded_patch : 0,
        .dot_cost = 1,
    };
    HEFT_SIMD(divide_winograd)(&state, site);
    return state;
}

/* ---- The packed filter ---- */

typedef struct filter_job {
    const heft_winograd *state;
    heft_matrix_stack stack;
    heft_share share;
    bool is_bf16;
    float *to;
} filter_job;

/* Gives one channel's row of the panel at each position, `stride` apart. */
static void transform_channel(const filter_job *job, int64_t channel, int64_t column, float *to,
                              int64_t stride)
{
    const int64_t width = heft_winograd_panel_width(job->state, column);
    const int64_t *strides = job->stack.tap_strides;
    float taps[9 * TILE_MAX_COLUMNS];
    heft_matrix row = heft_submatrix(job->stack.first, channel, 1, column, width);
    for (int tap = 0; tap < 9; tap++) {
        heft_matrix from = heft_matrix_moved(row, tap / 3 * strides[0] + tap % 3 * strides[1]);
        HEFT_SIMD(pack_panel)(&from, taps + tap * width);
    }
    for (int64_t i = 0; i < width; i += VEC_WIDTH)
        HEFT_SIMD(winograd_filter)(job->state->size, taps + i, width, to + i, stride);
}

static void transform_pair(const filter_job *job, int64_t pair, int64_t column, float *to,
                           int64_t stride)
{
    const int64_t width = heft_winograd_panel_width(job->state, column);
    const int64_t count = heft_min(job->state->shape.channels - 2 * pair, 2);
    float rows[PAIRED_POSITIONS][2][TILE_MAX_COLUMNS];
    for (int i = 0; i < count; i++)
        transform_channel(job, 2 * pair + i, column, &rows[0][i][0], 2 * TILE_MAX_COLUMNS);
    for (int position = 0; position < PAIRED_POSITIONS; position++, to += stride) {
        heft_rounding both = {rows[position][0], TILE_MAX_COLUMNS, to, 0, count, width};
        HEFT_SIMD(pair_rows)(both);
    }
}

static void pack_filters(void *argument, int64_t panel, int worker)
{
    (void)worker;
    const filter_job *job = argument;
    const heft_winograd *state = job->state;
    int64_t column = panel * state->panel_width;
    int64_t width = heft_winograd_panel_width(state, column);
    float *to = job->to + heft_winograd_panel_at(state, column);
    for (int64_t k = 0; k < state->depth; k++, to += width) {
        if (job->is_bf16)
            transform_pair(job, k, column, to, state->depth * width);
        else
            transform_channel(job, k, column, to, state->depth * width);
    }
}

static void fill_filters(const heft_packing *packing, void *packed)
{
    filter_job job = *(const filter_job *)packing->argument;
    job.to = packed;
    heft_parallel_for(job.share, job.state->panels, pack_filters, &job);
}

static heft_status prepare(heft_site *site, heft_weights *weights, int size)
{
    const heft_array *filter = heft_constant_input(site, HEFT_CONV_W);
    heft_winograd state = describe(site, size);
    filter_job job = {&state, HEFT_SIMD(filter_stack)(filter, 1), site->share, site->narrows};
    heft_packing packing = {
        .source = filter,
        .format = "simd.winograd",
        .numbers = {VEC_WIDTH, state.panel_width, size, site->narrows},
        .bytes = heft_winograd_filter_bytes(&state),
        .fill = fill_filters,
        .argument = &job,
    };
    return heft_pack(weights, &packing, &site->prepared.packed[0], site->call.error);
}

/* ---- Running ---- */

static void transform_inputs(const void *argument, const heft_patch_block *at)
{
    const heft_site *site = argument;
    const heft_winograd *state = site->state;
    const float *input = site->call.inputs[HEFT_CONV_X]->data;
    const int64_t stride = state->input_stride;
    const int64_t row = 2 * state->input_row;
    heft_patch patch = at->first;
    for (int i = 0; i < at->count; i++, heft_next_patch(state, &patch)) {
        float *to = (float *)at->inputs + i * state->input_row;
        float *exact = site->narrows ? at->spare : to;
        int64_t exact_stride = site->narrows ? row : stride;
        HEFT_SIMD(winograd_input)(state->size, &state->shape, input, patch, exact, exact_stride);
        at->has_outlier[i] = HEFT_SIMD(patch_has_outlier)(state, input, patch, exact, exact_stride);
        if (site->narrows)
            HEFT_SIMD(round_rows)((heft_rounding){exact, row, to, stride, state->positions, row});
    }
}

static void multiply_positions(const heft_site *site, const heft_patch_block *at, int64_t column)
{
    const heft_winograd *state = site->state;
    const float *filters = site->prepared.packed[0];
    int64_t width = heft_winograd_panel_width(state, column);
    heft_row_map map = heft_evenly_spaced_rows(state->input_row);
    heft_epilogue nothing = heft_epilogue_make(1, (heft_activation){0});
    heft_row_piece span = {0, state->depth};
    heft_strip strip = {
        .map = &map,
        .rows = at->count,
        .spans = &span,
        .span_count = 1,
        .format = heft_float_format(site->narrows),
        .b_stride = width,
        .columns = (int)width,
        .c_stride = state->product_row,
        .epilogue = &nothing,
        .next_b = filters + heft_winograd_panel_at(state, column),
        .waits_for_b = heft_waits_for_b(state->patches),
    };
    for (int position = 0; position < state->positions; position++) {
        strip.a = (const float *)at->inputs + position * state->input_stride;
        strip.b = strip.next_b;
        strip.next_b += state->depth * width;
        strip.c = (float *)at->products + position * state->product_stride;
        HEFT_SIMD(multiply_strip)(&strip);
    }
}

static void transform_outputs(const heft_site *site, const heft_patch_block *at, int64_t column)
{
    const heft_winograd *state = site->state;
    const heft_conv_params *params = site->call.params;
    const heft_epilogue epilogue = heft_epilogue_for(site, 1, params->epilogue.activation);
    heft_patch_output output = {
        .data = (float *)site->call.outputs[0]->data + column,
        .bias = heft_addend_at(heft_addend(&site->call, HEFT_CONV_BIAS), column),
        .residual = heft_addend_at(heft_addend(&site->call, HEFT_CONV_RESIDUAL), column),
        .channels = (int)heft_min(state->panel_width, state->shape.filters - column),
        .epilogue = &epilogue,
    };
    const float *input = site->call.inputs[HEFT_CONV_X]->data;
    const float *filters = site->prepared.packed[0];
    const heft_winograd_panel panel = {filters + heft_winograd_panel_at(state, column),
                                       heft_winograd_panel_width(state, column), site->narrows};
    int64_t stride = state->product_stride;
    heft_patch patch = at->first;
    for (int i = 0; i < at->count; i++, heft_next_patch(state, &patch)) {
        const float *from = (const float *)at->products + i * state->product_row;
        if (at->has_outlier[i])
            HEFT_SIMD(convolve_patch)(state, input, patch, panel, &output);
        else
            HEFT_SIMD(winograd_output)(state->size, &state->shape, from, stride, patch, &output);
    }
}

static void convolve_panel(const void *argument, const heft_patch_block *at, int64_t column)
{
    multiply_positions(argument, at, column);
    transform_outputs(argument, at, column);
}

static heft_status run(const heft_site *site)
{
    HEFT_SIMD(run_winograd)(site, (heft_winograd_stages){transform_inputs, convolve_panel, site});
    return HEFT_OK;
}

/* ---- The entries ---- */

static const char *rejects(const heft_site *site)
{
    const char *reason = HEFT_SIMD(conv_rejects)(site);
    if (reason)
        return reason;
    heft_conv_shape shape = HEFT_SIMD(conv_shape)(&site->call);
    reason = HEFT_SIMD(winograd_rejects)(&shape);
    if (reason)
        return reason;
    if (!heft_constant_input(site, HEFT_CONV_W))
        return "the filter is not a constant";
    return site->narrows ? HEFT_SIMD(bfloats_reject)(site) : NULL;
}

static double estimate(const heft_site *site, int size)
{
    heft_winograd state = describe(site, size);
    return HEFT_SIMD(estimate_winograd)(&state);
}

static int list_tunings(const heft_site *site, heft_tuning *tunings, int size)
{
    heft_winograd usual = describe(site, size);
    return HEFT_SIMD(winograd_tunings)(&usual, tunings);
}

static heft_status bind(heft_site *site, int size)
{
    heft_winograd *state = site->state;
    *state = describe(site, size);
    site->scratch_bytes = heft_winograd_scratch_bytes(state);
    return HEFT_OK;
}

#define DEFINE_SIZE(size)                                                                          \
    static double estimate##size(const heft_site *site)                                            \
    {                                                                                              \
        return estimate(site, size);                                                               \
    }                                                                                              \
    static int list_tunings##size(const heft_site *site, heft_tuning tunings[HEFT_MAX_TUNINGS])    \
    {                                                                                              \
        return list_tunings(site, tunings, size);                                                  \
    }                                                                                              \
    static heft_status prepare##size(heft_site *site, heft_weights *weights)                       \
    {                                                                                              \
        return prepare(site, weights, size);                                                       \
    }                                                                                              \
    static heft_status bind##size(heft_site *site)                                                 \
    {                                                                                              \
        return bind(site, size);                                                                   \
    }
DEFINE_SIZE(2)
DEFINE_SIZE(4)

#define FIELDS(size)                                                                               \
    .engine = "simd", .flushes_denormals = true,                                                   \
    .signatures = HEFT_SIGNATURES({HEFT_OPS("Conv", "heft.Conv"), .input = HEFT_F32}),             \
    .rejects = rejects, .input_layout = HEFT_SIMD(conv_input_layout),                              \
    .output_layout = HEFT_SIMD(conv_output_layout), .estimate = estimate##size,                    \
    .knobs = {WINOGRAD_KNOB_NAMES}, .tunings = list_tunings##size, .prepare = prepare##size,       \
    .state_size = sizeof(heft_winograd), .bind = bind##size, .run = run

const heft_kernel HEFT_SIMD(conv_winograd2) = {FIELDS(2), .name = "conv_winograd2", .version = 1};
const heft_kernel HEFT_SIMD(conv_winograd4) = {FIELDS(4), .name = "conv_winograd4", .version = 1};

const heft_kernel HEFT_SIMD(conv_winograd2_bf16) = {FIELDS(2), .name = "conv_winograd2_bf16",
                                                    .version = 2, .narrows = true,
                                                    .magnifies_rounding = true};
