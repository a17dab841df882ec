/* heft.IntegerConv by Winograd's F(2,3), as dots of 16-bit integers. With the filter's transform
 * scaled by four, every number is whole, so the sums are exact. It gains where a dot of bytes takes
 * several instructions, as on x86 without VNNI. */
#include "engines/simd/conv/winograd_blocks.h"
#include "engines/simd/gemm/epilogue.h"
#include "engines/simd/gemm/formats/i8_i16_tile.h"
#include "ops/quantized/integer_product.h"

enum {
    SIZE = 2,
    SIDE = SIZE + 2,
    TAPS = 9,
    SCALE_BITS = 2,
    SCALE = 1 << SCALE_BITS,
    MOST_CHANNELS = INT32_MAX / (SCALE * TAPS * UINT8_MAX * -INT8_MIN),
    SHORT_LANES = 2 * VEC_WIDTH,
    RUN_PATCHES = 16 /* whose sums are finished together */
};

static heft_winograd describe(const heft_site *site)
{
    heft_conv_shape shape = HEFT_SIMD(conv_shape)(&site->call);
    heft_winograd self = {
        .shape = shape,
        .size = SIZE,
        .positions = SIDE * SIDE,
        .pieces = 1,
        .depth = heft_ceil_div(shape.channels, 2),
        .input_row = heft_round_up(shape.channels, SHORT_LANES) / 2,
        .dot_cost = HEFT_SIMD(dot_cost)(DOT_SHORTS),
        .tile_rows = DOT_TILE_ROWS,
    };
    HEFT_SIMD(divide_winograd)(&self, site);
    return self;
}

/* ---- The packed filter ---- */

/* Gives a vector of filters' numbers for one channel, at each position. */
static void transform_channel(const heft_array *w, int64_t filter, int64_t channel,
                              float to[SIDE * SIDE][VEC_WIDTH])
{
    float taps[TAPS][VEC_WIDTH] = {{0}};
    const int64_t lanes = channel < w->dims[1] ? heft_min(VEC_WIDTH, w->dims[0] - filter) : 0;
    for (int64_t lane = 0; lane < lanes; lane++) {
        const int8_t *from =
            heft_array_at(w, (filter + lane) * w->strides[0] + channel * w->strides[1]);
        for (int tap = 0; tap < TAPS; tap++) {
            int64_t offset = tap / 3 * w->strides[2] + tap % 3 * w->strides[3];
            taps[tap][lane] = SCALE * from[offset];
        }
    }
    HEFT_SIMD(winograd_filter)(SIZE, &taps[0][0], VEC_WIDTH, &to[0][0], VEC_WIDTH);
}

static void fill_filter(const heft_packing *packing, void *packed)
{
    const heft_winograd *self = packing->argument;
    for (int64_t filter = 0; filter < self->shape.filters; filter += VEC_WIDTH) {
        const int64_t column = filter - filter % self->panel_width;
        const int64_t width = heft_winograd_panel_width(self, column);
        int32_t *to = (int32_t *)packed + heft_winograd_panel_at(self, column) + filter - column;
        for (int64_t word = 0; word < self->depth; word++, to += width) {
            float even[SIDE * SIDE][VEC_WIDTH];
            float odd[SIDE * SIDE][VEC_WIDTH];
            transform_channel(packing->source, filter, 2 * word, even);
            transform_channel(packing->source, filter, 2 * word + 1, odd);
            for (int position = 0; position < SIDE * SIDE; position++) {
                uvec low = (uvec)ivec_nearest(vec_load(even[position])) & UINT16_MAX;
                uvec high = (uvec)ivec_nearest(vec_load(odd[position])) << 16;
                ivec_store(to + position * self->depth * width, (ivec)(low | high));
            }
        }
    }
}

static heft_status prepare(heft_site *site, heft_weights *weights)
{
    heft_winograd self = describe(site);
    heft_packing packing = {
        .source = heft_constant_input(site, HEFT_INTEGER_W),
        .format = "simd.winograd_shorts",
        .numbers = {VEC_WIDTH, self.panel_width},
        .bytes = heft_winograd_filter_bytes(&self),
        .fill = fill_filter,
        .argument = &self,
    };
    return heft_pack(weights, &packing, &site->prepared.packed[0], site->call.error);
}

/* ---- Running ---- */

typedef struct job {
    const heft_site *site;
    heft_patch_source input;
    const int32_t *word_offsets;
    heft_bound_epilogue finisher;
} job;

static void transform_inputs(const void *argument, const heft_patch_block *at)
{
    const job *work = argument;
    const heft_winograd *self = work->site->state;
    heft_patch patch = at->first;
    for (int i = 0; i < at->count; i++, heft_next_patch(self, &patch)) {
        int32_t *to = (int32_t *)at->inputs + i * self->input_row;
        HEFT_SIMD(winograd_level_input)(&self->shape, work->input, patch, to, self->input_stride);
    }
}

/* The tiles of each position share the fetching of the next one's panel. */
static void multiply_positions(const job *work, const heft_patch_block *at, int64_t column)
{
    static const int32_t zeros[TILE_MAX_COLUMNS];
    const heft_winograd *self = work->site->state;
    const int64_t width = heft_winograd_panel_width(self, column);
    const int64_t tiles = heft_ceil_div(at->count, DOT_TILE_ROWS);
    heft_dot_tile tile = {
        .offsets = work->word_offsets,
        .words = self->depth,
        .b = (const int32_t *)work->site->prepared.packed[0] + heft_winograd_panel_at(self, column),
        .start = zeros,
        .fetch_step = heft_ceil_div(width * (int64_t)sizeof(int32_t), tiles),
    };
    for (int position = 0; position < SIDE * SIDE; position++, tile.b += self->depth * width) {
        const int32_t *inputs = (const int32_t *)at->inputs + position * self->input_stride;
        int32_t *products = (int32_t *)at->products + position * self->product_stride;
        tile.fetch = (const char *)(tile.b + self->depth * width);
        for (int row = 0; row < at->count; row += DOT_TILE_ROWS) {
            int rows = (int)heft_min(at->count - row, DOT_TILE_ROWS);
            for (int r = 0; r < DOT_TILE_ROWS; r++)
                tile.a[r] =
                    (const uint8_t *)(inputs + (row + (r < rows ? r : 0)) * self->input_row);
            tile.sums = products + row * self->product_row;
            HEFT_SIMD(dot_function)(DOT_SHORTS, rows, (int)(width / VEC_WIDTH))(&tile);
        }
    }
}

/* The sums of some patches side by side, by line and pixel. */
typedef int32_t run_sums[SIZE][SIZE * RUN_PATCHES][TILE_MAX_COLUMNS];

/* Sums on the way may wrap round, but the results do not. */
VEC_INLINE void gather_lanes(const int32_t *from, int64_t stride, uvec offsets, run_sums to,
                             int64_t pixel, int64_t lane)
{
    vec sums[SIZE][SIZE];
    heft_winograd_exact_sums(from, stride, sums);
    VEC_UNROLL
    for (int x = 0; x < SIZE; x++) {
        VEC_UNROLL
        for (int y = 0; y < SIZE; y++) {
            uvec sum = (uvec)((ivec)sums[x][y] >> SCALE_BITS);
            ivec_store(&to[y][pixel + x][lane], (ivec)(sum + offsets));
        }
    }
}

static void finish_run(const job *work, const int32_t *products, heft_patch first, int64_t count,
                       int64_t column)
{
    const heft_winograd *self = work->site->state;
    const heft_conv_shape *shape = &self->shape;
    const heft_array *offsets = heft_input(&work->site->call, HEFT_INTEGER_OFFSET);
    const int64_t columns = heft_min(self->panel_width, shape->filters - column);
    const int64_t stride = self->product_stride;
    _Alignas(vec) run_sums sums;
    for (int64_t lane = 0; lane < columns; lane += VEC_WIDTH) {
        uvec added = {0};
        if (offsets)
            added = (uvec)ivec_load_up_to(heft_array_at(offsets, column + lane), columns - lane);
        for (int64_t i = 0; i < count; i++)
            gather_lanes(products + i * TILE_MAX_COLUMNS + lane, stride, added, sums, SIZE * i,
                         lane);
    }
    for (int64_t line = 0; line < heft_min(SIZE, shape->y.output - first.y); line++) {
        heft_sum_block block = {
            .sums = sums[line],
            .stride = TILE_MAX_COLUMNS,
            .row = (first.plane * shape->y.output + first.y + line) * shape->x.output + first.x,
            .rows = heft_min(SIZE * count, shape->x.output - first.x),
            .column = column,
            .columns = columns,
        };
        HEFT_SIMD(finish_block)(&work->finisher, &block);
    }
}

static void convolve_panel(const void *argument, const heft_patch_block *at, int64_t column)
{
    const job *work = argument;
    const heft_winograd *self = work->site->state;
    multiply_positions(work, at, column);
    heft_patch patch = at->first;
    for (int64_t done = 0; done < at->count;) {
        int64_t on_line = heft_ceil_div(self->shape.x.output - patch.x, SIZE);
        int64_t count = heft_min(heft_min(at->count - done, on_line), RUN_PATCHES);
        const int32_t *products = (const int32_t *)at->products + done * TILE_MAX_COLUMNS;
        finish_run(work, products, patch, count, column);
        done += count;
        patch.x += SIZE * (count - 1);
        heft_next_patch(self, &patch);
    }
}

/* After the workers' scratch come the words' offsets, and then the finisher's memory. */
static heft_status run(const heft_site *site)
{
    const heft_call *call = &site->call;
    const heft_winograd *self = site->state;
    int32_t *word_offsets = (int32_t *)((char *)site->scratch + heft_winograd_scratch_bytes(self));
    for (int32_t word = 0; word < self->depth; word++)
        word_offsets[word] = word * (int32_t)sizeof(int32_t);

    int32_t flip = heft_sign_flip(call->inputs[HEFT_INTEGER_X]->type);
    int32_t zero = (int32_t)heft_scalar_input(call, HEFT_INTEGER_X_ZERO, 0) + flip;
    heft_patch_source input = {call->inputs[HEFT_INTEGER_X]->data, (uint8_t)flip, (uint16_t)zero};
    job work = {site, input, word_offsets};
    heft_epilogue_args finish = HEFT_SIMD(integer_epilogue)(call, self->shape.filters);
    HEFT_SIMD(bind_epilogue)(&finish, (float *)(word_offsets + self->input_row), &work.finisher);
    HEFT_SIMD(run_winograd)(site, (heft_winograd_stages){transform_inputs, convolve_panel, &work});
    return HEFT_OK;
}

/* ---- The entry ---- */

static const char *rejects(const heft_site *site)
{
    const char *reason = HEFT_SIMD(padded_conv_rejects)(site);
    if (reason)
        return reason;
    heft_conv_shape shape = HEFT_SIMD(conv_shape)(&site->call);
    reason = HEFT_SIMD(winograd_rejects)(&shape);
    if (reason)
        return reason;
    if (shape.y.dilation != 1 || shape.x.dilation != 1)
        return "it is dilated";
    if (!heft_constant_input(site, HEFT_INTEGER_W) || heft_input(&site->call, HEFT_INTEGER_W_ZERO))
        return "it takes only constant weights without zero points";
    return shape.channels > MOST_CHANNELS ? "its sums could overflow" : NULL;
}

static double estimate(const heft_site *site)
{
    heft_winograd self = describe(site);
    return HEFT_SIMD(estimate_winograd)(&self);
}

static int list_tunings(const heft_site *site, heft_tuning tunings[HEFT_MAX_TUNINGS])
{
    heft_winograd usual = describe(site);
    return HEFT_SIMD(winograd_tunings)(&usual, tunings);
}

static heft_status bind(heft_site *site)
{
    heft_winograd *self = site->state;
    *self = describe(site);
    int64_t shared_words = self->input_row + heft_epilogue_memory(self->shape.filters);
    site->scratch_bytes =
        heft_winograd_scratch_bytes(self) + (size_t)shared_words * sizeof(int32_t);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(winograd_integer) = {
    .engine = "simd",
    .name = "winograd_integer",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("heft.IntegerConv"), .input = HEFT_BYTE_TYPES,
                                   .second = HEFT_I8}),
    .rejects = rejects,
    .input_layout = HEFT_SIMD(integer_input_layout),
    .output_layout = HEFT_SIMD(conv_output_layout),
    .estimate = estimate,
    .knobs = {WINOGRAD_KNOB_NAMES},
    .tunings = list_tunings,
    .prepare = prepare,
    .state_size = sizeof(heft_winograd),
    .bind = bind,
    .run = run,
};
