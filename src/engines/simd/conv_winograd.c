/* 3x3 convolution by Winograd's F(2,3) and F(4,3), channels-last. A task takes a block of patches
 * and a panel of filters all the way to the output, so transformed data stays in one core's cache.
 * A worker keeps its transformed input for as long as its tasks are in the same block.
 * In bfloat16 it is the transformed data that is rounded, which only F(2,3) can bear. */
#include "engines/simd/bfloat.h"
#include "engines/simd/product.h"
#include "engines/simd/winograd.h"

enum {
    KNOB_PATCHES = PRODUCT_KNOB_ROWS, /* in a block */
    FEWEST_CHANNELS = 8,
    PAIRED_POSITIONS = 16,
    ENOUGH_PATCHES = 24 /* to multiply a panel by in the time that it takes to fetch the next */
};

typedef struct winograd_state {
    heft_conv_shape shape;
    heft_epilogue epilogue;
    int size;
    int positions;
    bool in_pairs;
    int64_t depth; /* the places that the channels take */
    int threads;
    int panel_width;
    int64_t panels;
    int64_t patches;
    int64_t block_patches;
    int64_t blocks;

    /* A worker's scratch holds its block's inputs and then one panel's products, by position.
     * After those is room for one patch that has yet to be rounded. */
    int64_t input_row;
    int64_t input_stride;
    int64_t product_stride;
    int64_t worker_floats;
} winograd_state;

static double serial_us(const winograd_state *state)
{
    const double transform_cost = 14; /* of a vector at one position, in multiply-adds */
    double depth = (double)state->depth;
    double in_vectors = (double)heft_ceil_div(state->shape.channels, VEC_WIDTH);
    double out_vectors = (double)heft_ceil_div(state->shape.filters, VEC_WIDTH);
    double rows = (double)state->patches * state->positions;
    double weight_bytes = state->positions * depth * out_vectors * sizeof(vec);
    return HEFT_SIMD(arithmetic_us)(rows * depth * out_vectors, weight_bytes) +
           HEFT_SIMD(arithmetic_us)(rows * (in_vectors + out_vectors) * transform_cost, 0);
}

/* Blocks are small if that lets the whole filter stay in the cache too. Otherwise they are large,
 * because each reads the filter again. */
static int64_t fitting_patches(const winograd_state *state)
{
    int64_t room = (int64_t)(heft_cpu_info()->l2_bytes / sizeof(float)) * 7 / 8;
    int64_t patch_floats = state->positions * (state->input_row + state->panel_width);
    int64_t filter_floats = state->positions * state->depth * state->shape.filters;
    int64_t beside_filter = (room - filter_floats) / patch_floats;
    if (beside_filter >= ENOUGH_PATCHES / 2)
        return heft_min(beside_filter, ENOUGH_PATCHES);
    return heft_clamp(room * 7 / 8 / patch_floats, ENOUGH_PATCHES, 4 * ENOUGH_PATCHES);
}

static void choose_blocks(winograd_state *state, int asked)
{
    int64_t fitting = fitting_patches(state);
    int64_t blocks = heft_max((state->patches + fitting / 4) / fitting, 1);
    while ((blocks + 1) * TILE_MAX_ROWS <= state->patches &&
           !heft_shares_evenly(blocks * state->panels, state->threads))
        blocks++;
    state->block_patches = heft_ceil_div(state->patches, blocks);
    if (asked > 0)
        state->block_patches = heft_min(asked, state->patches);
    state->blocks = heft_ceil_div(state->patches, state->block_patches);
}

static winograd_state describe(const heft_site *site, int size)
{
    const heft_conv_params *params = site->call.params;
    const int *knobs = site->tuning.knobs;
    heft_conv_shape shape = HEFT_SIMD(conv_shape)(&site->call);
    winograd_state state = {
        .shape = shape,
        .epilogue = heft_epilogue_make(1, params->activation),
        .size = size,
        .positions = (size + 2) * (size + 2),
        .in_pairs = site->narrows,
        .depth = heft_places(site->narrows, shape.channels),
        .panel_width = HEFT_SIMD(panel_width)(shape.filters, knobs[PRODUCT_KNOB_VECTORS]),
        .patches = shape.images * heft_ceil_div(shape.y.output, size) *
                   heft_ceil_div(shape.x.output, size),
        .input_row = heft_places(site->narrows, heft_round_up(shape.channels, VEC_WIDTH)),
    };
    state.panels = heft_ceil_div(shape.filters, state.panel_width);
    state.threads = HEFT_SIMD(threads_for)(site, serial_us(&state));
    choose_blocks(&state, knobs[KNOB_PATCHES]);
    /* An odd number of cache lines apart, positions fall in different sets of the cache. */
    const int64_t line = HEFT_ALIGNMENT / sizeof(float);
    state.input_stride = heft_round_up(state.block_patches * state.input_row, 2 * line) + line;
    state.product_stride = heft_round_up(state.block_patches * state.panel_width, 2 * line) + line;
    int64_t unrounded = state.in_pairs ? 2 * state.input_row : 0;
    state.worker_floats = state.positions * (state.input_stride + state.product_stride + unrounded);
    return state;
}

static int64_t padded_width(const winograd_state *state, int64_t column)
{
    return heft_min(state->panel_width, heft_round_up(state->shape.filters - column, VEC_WIDTH));
}

/* ---- The packed filter: for each panel of filters, one panel for each position ---- */

typedef struct filter_job {
    const winograd_state *state;
    heft_matrix_stack stack;
    heft_share share;
    float *to;
} filter_job;

/* Gives one channel's row of the panel at each position, `stride` apart. */
static void transform_channel(const filter_job *job, int64_t channel, int64_t column, float *to,
                              int64_t stride)
{
    const int64_t width = padded_width(job->state, column);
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
    const int64_t width = padded_width(job->state, column);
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
    const winograd_state *state = job->state;
    int64_t column = panel * state->panel_width;
    int64_t width = padded_width(state, column);
    float *to = job->to + column * state->positions * state->depth;
    for (int64_t k = 0; k < state->depth; k++, to += width) {
        if (state->in_pairs)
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
    winograd_state state = describe(site, size);
    filter_job job = {&state, HEFT_SIMD(filter_stack)(filter, 1), site->share};
    int64_t floats = state.positions * state.depth * heft_round_up(state.shape.filters, VEC_WIDTH);
    heft_packing packing = {
        .source = filter,
        .format = "simd.winograd",
        .numbers = {VEC_WIDTH, state.panel_width, size, state.in_pairs},
        .bytes = (size_t)floats * sizeof(float),
        .fill = fill_filters,
        .argument = &job,
    };
    return heft_pack(weights, &packing, &site->prepared.packed[0], site->call.error);
}

/* ---- Running ---- */

typedef struct winograd_job {
    const heft_site *site;
    int64_t held[HEFT_MAX_THREADS]; /* the block whose inputs each worker has */
} winograd_job;

typedef struct block {
    heft_patch first;
    int count;
    float *inputs;
    float *products;
} block;

static heft_patch find_patch(const winograd_state *state, int64_t index)
{
    int64_t across = heft_ceil_div(state->shape.x.output, state->size);
    int64_t down = heft_ceil_div(state->shape.y.output, state->size);
    int64_t line = index / across;
    return (heft_patch){line / down, line % down * state->size, index % across * state->size};
}

static void next_patch(const winograd_state *state, heft_patch *patch)
{
    patch->x += state->size;
    if (patch->x >= state->shape.x.output)
        *patch = (heft_patch){patch->image, patch->y + state->size};
    if (patch->y >= state->shape.y.output)
        *patch = (heft_patch){patch->image + 1};
}

static void transform_inputs(const heft_site *site, const block *at)
{
    const winograd_state *state = site->state;
    const float *input = site->call.inputs[HEFT_CONV_X]->data;
    const int64_t stride = state->input_stride;
    const int64_t row = 2 * state->input_row;
    float *unrounded = at->products + state->positions * state->product_stride;
    heft_patch patch = at->first;
    for (int i = 0; i < at->count; i++, next_patch(state, &patch)) {
        float *to = at->inputs + i * state->input_row;
        if (!state->in_pairs) {
            HEFT_SIMD(winograd_input)(state->size, &state->shape, input, patch, to, stride);
            continue;
        }
        HEFT_SIMD(winograd_input)(state->size, &state->shape, input, patch, unrounded, row);
        HEFT_SIMD(round_rows)((heft_rounding){unrounded, row, to, stride, state->positions, row});
    }
}

static void multiply_positions(const heft_site *site, const block *at, int64_t column)
{
    const winograd_state *state = site->state;
    const float *filters = site->prepared.packed[0];
    int64_t width = padded_width(state, column);
    heft_row_map map = heft_evenly_spaced_rows(state->input_row);
    heft_epilogue nothing = heft_epilogue_make(1, (heft_activation){0});
    heft_span span = {0, state->depth};
    heft_strip strip = {
        .map = &map,
        .rows = at->count,
        .spans = &span,
        .span_count = 1,
        .reading = state->in_pairs ? READ_PAIRS : READ_IN_PLACE,
        .b_stride = width,
        .columns = (int)width,
        .c_stride = state->panel_width,
        .epilogue = &nothing,
        .next_b = filters + column * state->positions * state->depth,
        .waits_for_b = heft_waits_for_b(state->patches),
    };
    for (int position = 0; position < state->positions; position++) {
        strip.a = at->inputs + position * state->input_stride;
        strip.b = strip.next_b;
        strip.next_b += state->depth * width;
        strip.c = at->products + position * state->product_stride;
        HEFT_SIMD(multiply_strip)(&strip);
    }
}

static void transform_outputs(const heft_site *site, const block *at, int64_t column)
{
    const winograd_state *state = site->state;
    heft_patch_output output = {
        .data = (float *)site->call.outputs[0]->data + column,
        .bias = heft_addend_at(heft_addend(&site->call, HEFT_CONV_BIAS), column),
        .residual = heft_addend_at(heft_addend(&site->call, HEFT_CONV_RESIDUAL), column),
        .channels = (int)heft_min(state->panel_width, state->shape.filters - column),
        .epilogue = &state->epilogue,
    };
    int64_t stride = state->product_stride;
    heft_patch patch = at->first;
    for (int i = 0; i < at->count; i++, next_patch(state, &patch)) {
        const float *from = at->products + i * state->panel_width;
        HEFT_SIMD(winograd_output)(state->size, &state->shape, from, stride, patch, &output);
    }
}

static void convolve_block(void *argument, int64_t index, int worker)
{
    winograd_job *job = argument;
    const heft_site *site = job->site;
    const winograd_state *state = site->state;
    int64_t first = index / state->panels * state->block_patches;
    int64_t column = index % state->panels * state->panel_width;
    float *scratch = (float *)site->scratch + worker * state->worker_floats;
    block at = {
        .first = find_patch(state, first),
        .count = (int)heft_min(state->block_patches, state->patches - first),
        .inputs = scratch,
        .products = scratch + state->positions * state->input_stride,
    };
    if (job->held[worker] != first) {
        transform_inputs(site, &at);
        job->held[worker] = first;
    }
    multiply_positions(site, &at, column);
    transform_outputs(site, &at, column);
}

static heft_status run(const heft_site *site)
{
    const winograd_state *state = site->state;
    winograd_job job;
    job.site = site;
    for (int worker = 0; worker < state->threads; worker++)
        job.held[worker] = -1;
    heft_share share = {state->threads, site->share.spin_us};
    heft_parallel_for(share, state->blocks * state->panels, convolve_block, &job);
    return HEFT_OK;
}

/* ---- The entries ---- */

static bool suits(const heft_window_axis *axis)
{
    return axis->taps == 3 && axis->stride == 1 && axis->dilation == 1;
}

static const char *rejects(const heft_site *site)
{
    const char *reason = HEFT_SIMD(conv_rejects)(site);
    if (reason)
        return reason;
    heft_conv_shape shape = HEFT_SIMD(conv_shape)(&site->call);
    if (!suits(&shape.y) || !suits(&shape.x))
        return "the filter is not 3x3 with a stride and dilation of 1";
    if (shape.groups != 1)
        return "it has groups";
    if (shape.channels < FEWEST_CHANNELS || shape.filters < FEWEST_CHANNELS)
        return "it has too few channels to repay the transforms";
    if (!heft_constant_input(site, HEFT_CONV_W))
        return "the filter is not a constant";
    return site->narrows ? HEFT_SIMD(bfloats_reject)(site) : NULL;
}

static double estimate(const heft_site *site, int size)
{
    winograd_state state = describe(site, size);
    int64_t tasks = state.blocks * state.panels;
    return serial_us(&state) * (double)heft_ceil_div(tasks, state.threads) / (double)tasks;
}

static int list_tunings(const heft_site *site, heft_tuning *tunings, int size)
{
    winograd_state usual = describe(site, size);
    int count = 0;
    if (usual.panel_width > 2 * VEC_WIDTH)
        count = heft_add_tuning(tunings, count, PRODUCT_KNOB_VECTORS, 2);
    if (usual.block_patches >= ENOUGH_PATCHES)
        count = heft_add_tuning(tunings, count, KNOB_PATCHES, (usual.block_patches + 1) / 2);
    if (usual.blocks > 1)
        count = heft_add_tuning(tunings, count, KNOB_PATCHES, usual.block_patches * 2);
    return count;
}

static heft_status bind(heft_site *site, int size)
{
    winograd_state *state = site->state;
    *state = describe(site, size);
    site->scratch_bytes = (size_t)(state->threads * state->worker_floats) * sizeof(float);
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
    .engine = "simd", .version = 1, .ops = (const char *const[]){"Conv", "heft.Conv", NULL},       \
    .rejects = rejects, .input_layout = HEFT_SIMD(conv_input_layout),                              \
    .output_layout = HEFT_SIMD(conv_output_layout), .estimate = estimate##size,                    \
    .knobs = {"vectors", "patches", "threads"}, .tunings = list_tunings##size,                     \
    .prepare = prepare##size, .state_size = sizeof(winograd_state), .bind = bind##size, .run = run

const heft_kernel HEFT_SIMD(conv_winograd2) = {FIELDS(2), .name = "conv_winograd2"};
const heft_kernel HEFT_SIMD(conv_winograd4) = {FIELDS(4), .name = "conv_winograd4"};

const heft_kernel HEFT_SIMD(conv_winograd2_bf16) = {FIELDS(2), .name = "conv_winograd2_bf16",
                                                    .narrows = true, .magnifies_rounding = true};
