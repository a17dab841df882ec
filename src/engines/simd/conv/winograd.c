/* 3x3 convolution by Winograd's F(2,3) and F(4,3), channels-last. In bfloat16 it is the transformed
 * data that is rounded, which only F(2,3) can bear. In three dimensions, each plane of taps is one
 * piece of the filter. */
#include "engines/simd/conv/winograd_outliers.h"
#include "engines/simd/gemm/formats/bf16.h"
#include "engines/simd/gemm/product.h"

enum {
    PAIRED_POSITIONS = 16,
    PACKED_ROWS = 16, /* of a panel, in one task */
    PASS_DEPTH = 48,

    /* A larger transformed filter is not kept. It would stay in no cache, so it saves little. */
    MOST_KEPT_BYTES = 20 << 20
};

static heft_winograd describe(const heft_site *site, int size)
{
    heft_conv_shape shape = HEFT_SIMD(conv_shape)(&site->call);
    int64_t channels = shape.z.taps * shape.channels;
    int64_t padded_channels = heft_padded_pieces(shape.z.taps, shape.channels);
    int64_t unrounded_patch = PAIRED_POSITIONS * padded_channels;
    heft_winograd state = {
        .shape = shape,
        .size = size,
        .positions = (size + 2) * (size + 2),
        .pieces = shape.z.taps,
        .depth = heft_places(site->narrows, channels),
        .input_row = heft_places(site->narrows, padded_channels),
        .spare_words = site->narrows ? unrounded_patch : 0,
        .dot_cost = 1,
    };
    bool is_kept = heft_constant_input(site, HEFT_CONV_W) &&
                   heft_winograd_filter_bytes(&state) <= MOST_KEPT_BYTES;
    if (!is_kept && !site->narrows) {
        state.pass_depth = heft_min(PASS_DEPTH, state.depth);
        state.spare_words = state.positions * state.pass_depth * TILE_MAX_COLUMNS;
    }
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

/* Gives one channel's row of the panel at each position, `stride` apart. Channels are counted
 * through all pieces. */
static void transform_channel(const filter_job *job, int64_t channel, int64_t column, float *to,
                              int64_t stride)
{
    const int64_t width = heft_winograd_panel_width(job->state, column);
    const int64_t channels = job->state->shape.channels;
    float taps[9 * TILE_MAX_COLUMNS];
    heft_matrix row = heft_submatrix(job->stack.first, channel % channels, 1, column, width);
    for (int tap = 0; tap < 9; tap++) {
        heft_matrix from = heft_stack_tap(&job->stack, row, channel / channels * 9 + tap);
        HEFT_SIMD(pack_panel)(&from, taps + tap * width);
    }
    for (int64_t i = 0; i < width; i += VEC_WIDTH)
        HEFT_SIMD(winograd_filter)(job->state->size, taps + i, width, to + i, stride);
}

static void transform_pair(const filter_job *job, int64_t pair, int64_t column, float *to,
                           int64_t stride)
{
    const int64_t width = heft_winograd_panel_width(job->state, column);
    const int64_t count = heft_min(job->state->pieces * job->state->shape.channels - 2 * pair, 2);
    float rows[PAIRED_POSITIONS][2][TILE_MAX_COLUMNS];
    for (int i = 0; i < count; i++)
        transform_channel(job, 2 * pair + i, column, &rows[0][i][0], 2 * TILE_MAX_COLUMNS);
    for (int position = 0; position < PAIRED_POSITIONS; position++, to += stride) {
        heft_rounding both = {rows[position][0], TILE_MAX_COLUMNS, to, 0, count, width};
        HEFT_SIMD(pair_rows)(both);
    }
}

static void pack_filters(void *argument, int64_t index, int worker)
{
    (void)worker;
    const filter_job *job = argument;
    const heft_winograd *state = job->state;
    int64_t parts = heft_ceil_div(state->depth, PACKED_ROWS);
    int64_t column = index / parts * state->panel_width;
    int64_t first = index % parts * PACKED_ROWS;
    int64_t width = heft_winograd_panel_width(state, column);
    float *to = job->to + heft_winograd_panel_at(state, column) + first * width;
    for (int64_t k = first; k < heft_min(first + PACKED_ROWS, state->depth); k++, to += width) {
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
    int64_t tasks = job.state->panels * heft_ceil_div(job.state->depth, PACKED_ROWS);
    heft_parallel_for(job.share, tasks, pack_filters, &job);
}

static heft_status prepare(heft_site *site, heft_weights *weights, int size)
{
    const heft_array *filter = heft_constant_input(site, HEFT_CONV_W);
    if (!filter)
        return HEFT_OK;
    heft_winograd state = describe(site, size);
    filter_job job = {&state, HEFT_SIMD(filter_stack)(filter, 1), site->share, site->narrows};
    if (state.pass_depth > 0)
        return HEFT_SIMD(prepare_panels)(site, weights, "simd.filter_panels", filter, &job.stack,
                                         state.panel_width);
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

typedef struct conv_job {
    const heft_site *site;
    const float *filters; /* in panels, transformed unless the state has passes */
} conv_job;

/* Returns whether the piece has an outlier. */
static bool transform_piece(const heft_site *site, heft_patch patch, int64_t piece, float *to,
                            int64_t stride)
{
    const heft_winograd *state = site->state;
    const heft_conv_shape *shape = &state->shape;
    const float *input = site->call.inputs[HEFT_CONV_X]->data;
    if (!heft_move_to_input_plane(shape, piece, &patch)) {
        for (int position = 0; position < state->positions; position++)
            memset(to + position * stride, 0,
                   (size_t)heft_round_up(shape->channels, VEC_WIDTH) * sizeof(float));
        return false;
    }
    HEFT_SIMD(winograd_input)(state->size, shape, input, patch, to, stride);
    return HEFT_SIMD(patch_has_outlier)(state, input, patch, to, stride);
}

static void transform_inputs(const void *argument, const heft_patch_block *at)
{
    const heft_site *site = ((const conv_job *)argument)->site;
    const heft_winograd *state = site->state;
    const int64_t channels = state->shape.channels;
    const int64_t stride = state->input_stride;
    const int64_t row = 2 * state->input_row;
    heft_patch patch = at->first;
    for (int i = 0; i < at->count; i++, heft_next_patch(state, &patch)) {
        float *to = (float *)at->inputs + i * state->input_row;
        float *exact = site->narrows ? at->spare : to;
        int64_t exact_stride = site->narrows ? row : stride;
        at->has_outlier[i] = false;
        for (int64_t piece = 0; piece < state->pieces; piece++)
            at->has_outlier[i] |=
                transform_piece(site, patch, piece, exact + piece * channels, exact_stride);
        if (site->narrows) {
            int64_t length = 2 * state->depth;
            HEFT_SIMD(round_rows)
            ((heft_rounding){exact, row, to, stride, state->positions, length});
        }
    }
}

/* Transforms a panel of taps in the worker's spare words, a pass at a time. */
static void multiply_in_passes(const heft_winograd *state, heft_winograd_panel panel,
                               const heft_patch_block *at, int64_t column)
{
    const int64_t channels = state->shape.channels;
    const int64_t width = panel.width;
    float *transformed = at->spare;
    for (int64_t first = 0; first < state->depth; first += state->pass_depth) {
        const int64_t depth = heft_min(state->pass_depth, state->depth - first);
        for (int64_t k = 0; k < depth; k++) {
            const float *taps = panel.data + heft_first_tap_row(channels, first + k) * width;
            for (int64_t i = 0; i < width; i += VEC_WIDTH)
                HEFT_SIMD(winograd_filter)
            (state->size, taps + i, channels * width, transformed + k * width + i, depth * width);
        }
        HEFT_SIMD(multiply_pass)(state, &HEFT_SIMD(f32), transformed, at, column, first, depth);
    }
}

static void convolve_panel(const void *argument, const heft_patch_block *at, int64_t column)
{
    const conv_job *job = argument;
    const heft_site *site = job->site;
    const heft_winograd *state = site->state;
    const bool has_taps = state->pass_depth > 0;
    const int64_t start =
        has_taps ? column * 9 * state->depth : heft_winograd_panel_at(state, column);
    const heft_winograd_panel panel = {
        job->filters + start, heft_winograd_panel_width(state, column), site->narrows, has_taps};
    if (has_taps)
        multiply_in_passes(state, panel, at, column);
    else
        HEFT_SIMD(multiply_positions)
    (state, heft_float_format(site->narrows), job->filters, at, column);

    const heft_conv_params *params = site->call.params;
    const heft_epilogue epilogue = heft_epilogue_for(site, 1, params->epilogue.activation);
    const heft_patch_output output = HEFT_SIMD(panel_output)(site, &epilogue, column);
    const float *input = site->call.inputs[HEFT_CONV_X]->data;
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

static heft_status run(const heft_site *site)
{
    const heft_winograd *state = site->state;
    const heft_matrix_stack stack = HEFT_SIMD(filter_stack)(site->call.inputs[HEFT_CONV_W], 1);
    const int64_t after_workers = state->threads * state->worker_words;
    const conv_job job = {
        site, HEFT_SIMD(packed_filter)(site, &stack, state->panel_width, after_workers)};
    HEFT_SIMD(run_winograd)(site, (heft_winograd_stages){transform_inputs, convolve_panel, &job});
    return HEFT_OK;
}

/* ---- The entries ---- */

static const char *rejects(const heft_site *site)
{
    const char *reason = HEFT_SIMD(conv3d_rejects)(site);
    if (reason)
        return reason;
    heft_conv_shape shape = HEFT_SIMD(conv_shape)(&site->call);
    reason = HEFT_SIMD(winograd_rejects)(&shape);
    if (reason)
        return reason;
    if (site->narrows && !heft_constant_input(site, HEFT_CONV_W))
        return "the filter is not a constant";
    return site->narrows ? HEFT_SIMD(bfloats_reject)(site) : NULL;
}

static double estimate(const heft_site *site, int size)
{
    heft_winograd state = describe(site, size);
    return HEFT_SIMD(estimate_winograd)(&state) + HEFT_SIMD(filter_packing_us)(site);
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
    const heft_matrix_stack stack = HEFT_SIMD(filter_stack)(site->call.inputs[HEFT_CONV_W], 1);
    site->scratch_bytes = heft_winograd_scratch_bytes(state) +
                          (size_t)HEFT_SIMD(filter_scratch)(site, &stack) * sizeof(float);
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
