#include "engines/simd/gemm/formats/i8_i16.h"

#include <assert.h>

#include "engines/simd/streaming.h"

enum {
    CHUNK_ROWS = 48,    /* whose sums are finished together, from the first-level cache */
    STREAM_AHEAD = 4096 /* bytes */
};

/* The knob takes the place of a float product's depth, since these make one pass. */
enum {
    KNOB_WIDENING = PRODUCT_KNOB_DEPTH,
    WIDEN_BY_MULTIPLYING = 1,
    WIDEN_BY_SHIFTING = 2
};

/* ---- Describing ---- */

static heft_conv_shape shape_of(const heft_site *site)
{
    const heft_call *call = &site->call;
    if (HEFT_SIMD(dots_convolve)(site))
        return HEFT_SIMD(conv_shape)(call);
    const heft_array *a = call->inputs[0];
    const heft_array *b = call->inputs[1];
    int64_t rows = heft_dims_product(a, 0, a->rank - 1);
    return (heft_conv_shape){
        1,
        1,
        b->dims[0],
        b->dims[1],
        {1, 1, 1, 1, 1},
        {.input = rows, .output = rows, .taps = 1, .stride = 1, .dilation = 1}};
}

const char *HEFT_SIMD(dots_reject)(const heft_site *site)
{
    const heft_array *w = heft_constant_input(site, 1);
    if (!w)
        return "the weights are not a constant";
    if (!HEFT_SIMD(dots_convolve)(site))
        return w->rank == 2 && heft_array_count(w) > 0 && w->dims[0] < INT32_MAX / 2
                   ? NULL
                   : "the weights are not one matrix";
    const char *reason = HEFT_SIMD(padded_conv_rejects)(site);
    if (reason)
        return reason;
    heft_conv_shape shape = HEFT_SIMD(conv_shape)(&site->call);
    double height = (double)heft_max(heft_window_reach(&shape.y), shape.y.input);
    double width = (double)heft_max(heft_window_reach(&shape.x), shape.x.input);
    return height * width * (double)shape.channels < INT32_MAX / 2.0 ? NULL
                                                                     : "an image is too large";
}

heft_layout HEFT_SIMD(dots_output_layout)(const heft_site *site)
{
    return HEFT_SIMD(dots_convolve)(site) ? HEFT_CHANNELS_LAST : HEFT_PLAIN;
}

static int64_t pixel_bytes(const heft_dots *dots)
{
    return dots->shape.channels * heft_dot_element_size(dots->filter.kind);
}

static size_t staged_bytes(const heft_dots *dots)
{
    return (size_t)(dots->shape.images * dots->height * dots->width * pixel_bytes(dots));
}

static void describe_product(const heft_site *site, heft_dots *dots)
{
    const heft_conv_shape *shape = &dots->shape;
    const heft_dot_filter *filter = &dots->filter;
    dots->product = (heft_product){
        .format = filter->kind == DOT_BYTES ? &HEFT_SIMD(i8) : &HEFT_SIMD(i16),
        .rows = shape->images * shape->y.output * shape->x.output,
        .columns = filter->columns,
        .c_stride = shape->filters,
        .map = heft_evenly_spaced_rows(filter->words / filter->taps[1]),
        .tap_depth = filter->words,
        .taps = {1, 1},
        .b_packed = true,
        .batch_rank = 1,
        .batch = {{filter->groups}},
    };
    HEFT_SIMD(block_product)(&dots->product, site);
}

static bool can_shift(const heft_dot_filter *filter)
{
    return HEFT_SIMD(shifting_dot_function)(filter->kind, 1, 1) != NULL;
}

static bool chooses_shifts(const heft_site *site, const heft_dot_filter *filter)
{
    const int64_t least_words = 12; /* that pay for joining the split sums */
    int asked = site->tuning.knobs[KNOB_WIDENING];
    bool is_faster = heft_cpu_has_one_integer_multiplier() && filter->words >= least_words;
    return can_shift(filter) && (asked ? asked == WIDEN_BY_SHIFTING : is_faster);
}

/* The input is staged unless it is unsigned bytes that can be read where they lie. */
static void describe(const heft_site *site, heft_dots *dots)
{
    const heft_dot_filter *filter = &dots->filter;
    const heft_conv_shape *shape = &dots->shape;
    dots->filter = HEFT_SIMD(describe_dot_filter)(site);
    dots->shape = shape_of(site);
    dots->shifts = chooses_shifts(site, filter);
    int64_t run_bytes = filter->run_taps * filter->channels * heft_dot_element_size(filter->kind);
    bool is_converted = site->call.inputs[0]->type != HEFT_UINT8;
    bool reads_past_end = run_bytes % sizeof(int32_t) != 0;
    bool pads = heft_reads_padding(&shape->y) || heft_reads_padding(&shape->x);
    dots->staged = is_converted || reads_past_end || pads;
    dots->height = dots->staged ? heft_window_reach(&shape->y) : shape->y.input;
    dots->width = dots->staged ? heft_window_reach(&shape->x) : shape->x.input;
    dots->map = HEFT_SIMD(map_windows)(shape, dots->height, dots->width, pixel_bytes(dots));
    describe_product(site, dots);

    int64_t row_numbers = filter->groups * dots->product.rows;
    dots->row_numbers_at = (size_t)filter->words * sizeof(int32_t);
    dots->epilogue_at = dots->row_numbers_at + (size_t)row_numbers * sizeof(int32_t);
    int64_t words = filter->words + row_numbers + heft_epilogue_memory(shape->filters);
    dots->spread_at = (size_t)heft_round_up(words, HEFT_ALIGNMENT) * sizeof(int32_t);
    int64_t spread_floats = site->share.threads * heft_spread_row_size(filter);
    dots->magnitudes_at = dots->spread_at + (size_t)spread_floats * sizeof(float);
    int64_t pixels = shape->images * shape->y.input * shape->x.input + dots->product.rows;
    int64_t magnitudes = site->call.inputs[0]->type == HEFT_FLOAT32 ? pixels : 0;
    dots->staged_at = dots->magnitudes_at + (size_t)heft_round_up(magnitudes, HEFT_ALIGNMENT);
    dots->scratch_bytes =
        dots->staged_at + (dots->staged ? staged_bytes(dots) + sizeof(int32_t) : 0);
}

heft_status HEFT_SIMD(bind_dots)(heft_site *site)
{
    heft_dots *dots = site->state;
    describe(site, dots);
    site->scratch_bytes = dots->scratch_bytes;
    return HEFT_OK;
}

double HEFT_SIMD(estimate_dots)(const heft_site *site)
{
    const double finishing_fmas = 8;
    const double staging_bytes_per_us = 5000;
    heft_dots dots;
    describe(site, &dots);
    const heft_product *product = &dots.product;
    double vectors = (double)(dots.filter.groups * heft_ceil_div(product->columns, VEC_WIDTH));
    double words = (double)dots.filter.words;
    double fmas = (double)product->rows * vectors *
                  (words * heft_step_cost(product->format) + finishing_fmas);
    double staging_us = dots.staged ? (double)staged_bytes(&dots) / staging_bytes_per_us : 0;
    return (HEFT_SIMD(arithmetic_us)(fmas, words * vectors * sizeof(vec)) + staging_us) /
           product->blocking.threads;
}

int HEFT_SIMD(dot_tunings)(const heft_site *site, heft_tuning tunings[HEFT_MAX_TUNINGS])
{
    heft_dots dots;
    describe(site, &dots);
    int listed = HEFT_SIMD(product_tunings)(&dots.product, tunings);
    int count = 0;
    for (int i = 0; i < listed; i++)
        if (tunings[i].knobs[PRODUCT_KNOB_DEPTH] == 0)
            tunings[count++] = tunings[i];
    if (can_shift(&dots.filter))
        count = heft_add_tuning(tunings, count, KNOB_WIDENING,
                                dots.shifts ? WIDEN_BY_MULTIPLYING : WIDEN_BY_SHIFTING);
    return count;
}

/* ---- Staging ---- */

typedef struct staging {
    const heft_dots *dots;
    heft_pixel_converter *convert;
    const void *argument;
    uint8_t padding;
    uint8_t *to;
} staging;

/* Stages pixels from `first` up to `end`, which lie on one line. */
static void stage_part_of_line(const staging *self, int64_t line, int64_t first, int64_t end,
                               int worker)
{
    const heft_dots *dots = self->dots;
    const heft_conv_shape *shape = &dots->shape;
    const int64_t size = pixel_bytes(dots);
    int64_t y = line % dots->height - shape->y.pad_before;
    int64_t inside =
        y < 0 || y >= shape->y.input ? end : heft_clamp(shape->x.pad_before, first, end);
    int64_t beyond = heft_clamp(shape->x.pad_before + shape->x.input, inside, end);
    uint8_t *to = self->to + line * dots->width * size;
    memset(to + first * size, self->padding, (size_t)((inside - first) * size));
    if (beyond > inside) {
        int64_t source = (line / dots->height * shape->y.input + y) * shape->x.input;
        self->convert(self->argument, source + inside - shape->x.pad_before, beyond - inside,
                      to + inside * size, worker);
    }
    memset(to + beyond * size, self->padding, (size_t)((end - beyond) * size));
}

static void stage_pixels(const void *argument, int64_t first, int64_t end, int worker)
{
    const staging *self = argument;
    const int64_t width = self->dots->width;
    for (int64_t line = first / width; line * width < end; line++)
        stage_part_of_line(self, line, heft_max(first - line * width, 0),
                           heft_min(end - line * width, width), worker);
}

const uint8_t *HEFT_SIMD(stage_dots)(const heft_site *site, heft_pixel_converter *convert,
                                     const void *argument, uint8_t padding)
{
    const heft_dots *dots = site->state;
    staging self = {dots, convert, argument, padding, (uint8_t *)site->scratch + dots->staged_at};
    int64_t pixels = dots->shape.images * dots->height * dots->width;
    int64_t cost = heft_ceil_div(pixel_bytes(dots), 2);
    heft_parallel_ranges(site->share, pixels, cost, stage_pixels, &self);
    memset(self.to + staged_bytes(dots), 0, sizeof(int32_t)); /* the last word may reach it */
    return self.to;
}

/* ---- Multiplying ---- */

typedef struct job {
    const heft_dots *dots;
    const heft_dot_operands *operands;
    heft_dot_weights weights;
    const int32_t *offsets;
    int32_t a_zero;    /* as the dots see it */
    int32_t *row_sums; /* NULL unless the weights have zero points */
    heft_bound_epilogue finisher;
} job;

static void list_offsets(const heft_dots *dots, int32_t *offsets)
{
    const heft_dot_filter *filter = &dots->filter;
    for (int64_t down = 0; down < filter->taps[0]; down++) {
        for (int64_t across = 0; across < filter->taps[1]; across += filter->run_taps) {
            int64_t pixel =
                down * dots->shape.y.dilation * dots->width + across * dots->shape.x.dilation;
            for (int64_t i = 0; i < filter->run_words; i++)
                *offsets++ = (int32_t)(pixel * pixel_bytes(dots) + i * (int64_t)sizeof(int32_t));
        }
    }
}

static heft_dot_function *tile_function(const heft_dots *dots, int rows, int vectors)
{
    if (dots->shifts)
        return HEFT_SIMD(shifting_dot_function)(dots->filter.kind, rows, vectors);
    return HEFT_SIMD(dot_function)(dots->filter.kind, rows, vectors);
}

/* Fills the block with the sums of its rows and the tile's panel. */
static void multiply_chunk(const job *self, int64_t group, heft_dot_tile *tile,
                           const heft_sum_block *block)
{
    const heft_dot_filter *filter = &self->dots->filter;
    const heft_row_map map = self->dots->map;
    const uint8_t *a =
        self->operands->a + group * filter->channels * heft_dot_element_size(filter->kind);
    const int vectors = (int)heft_ceil_div(block->columns, VEC_WIDTH);
    heft_dot_function *whole = tile_function(self->dots, DOT_TILE_ROWS, vectors);
    heft_row_cursor cursor = heft_seek_row(&map, block->row);
    for (int64_t done = 0; done < block->rows; done += DOT_TILE_ROWS) {
        int rows = (int)heft_min(block->rows - done, DOT_TILE_ROWS);
        for (int r = 0; r < rows; r++, heft_next_row(&map, &cursor))
            tile->a[r] = a + cursor.offset;
        for (int r = rows; r < DOT_TILE_ROWS; r++)
            tile->a[r] = tile->a[0];
        tile->sums = (int32_t *)block->sums + done * TILE_MAX_COLUMNS;
        if (rows == DOT_TILE_ROWS)
            whole(tile);
        else
            tile_function(self->dots, rows, vectors)(tile);
    }
}

static void sum_rows(void *argument, int64_t index, int worker)
{
    (void)worker;
    const job *self = argument;
    const int64_t rows = self->dots->product.rows;
    const int64_t chunks = heft_ceil_div(rows, CHUNK_ROWS);
    const int32_t zeros[VEC_WIDTH] = {0};
    _Alignas(vec) int32_t sums[CHUNK_ROWS * TILE_MAX_COLUMNS];
    heft_sum_block block = {sums, TILE_MAX_COLUMNS, index % chunks * CHUNK_ROWS, .columns = 1};
    block.rows = heft_min(rows - block.row, CHUNK_ROWS);
    heft_dot_tile tile = {.offsets = self->offsets,
                          .words = self->dots->filter.words,
                          .b = self->weights.ones,
                          .start = zeros,
                          .fetch = (const char *)sums};
    multiply_chunk(self, index / chunks, &tile, &block);
    for (int64_t r = 0; r < block.rows; r++)
        self->row_sums[index / chunks * rows + block.row + r] = sums[r * TILE_MAX_COLUMNS];
}

static void take_off_weight_zeros(const job *self, int64_t group, const heft_sum_block *block)
{
    const heft_dot_operands *operands = self->operands;
    const heft_dot_filter *filter = &self->dots->filter;
    const int32_t *row_sums = self->row_sums + group * self->dots->product.rows + block->row;
    uint32_t sum_of_zeros =
        (uint32_t)self->a_zero * (uint32_t)(filter->channels * filter->taps[0] * filter->taps[1]);
    for (int64_t i = 0; i < block->columns; i += VEC_WIDTH) {
        uvec zeros = (uvec){0} - (operands->w_is_unsigned ? 128U : 0U);
        if (operands->w_zeros)
            zeros +=
                (uvec)ivec_load_up_to(operands->w_zeros + block->column + i, block->columns - i);
        int32_t *sums = (int32_t *)block->sums + i;
        for (int64_t r = 0; r < block->rows; r++, sums += TILE_MAX_COLUMNS)
            ivec_store(sums, (ivec)((uvec)ivec_load(sums) -
                                    zeros * ((uint32_t)row_sums[r] - sum_of_zeros)));
    }
}

static void find_start(const job *self, const heft_sum_block *block, int32_t *start)
{
    const int32_t *offsets = self->operands->offsets;
    for (int64_t i = 0; i < block->columns; i += VEC_WIDTH) {
        int64_t column = block->column + i;
        uvec sum =
            offsets ? (uvec)ivec_load_up_to(offsets + column, block->columns - i) : (uvec){0};
        sum -= (uvec)ivec_load(self->weights.sums + column) * (uint32_t)self->a_zero;
        ivec_store(start + i, (ivec)sum);
    }
}

/* The tiles share the fetching of the next panel. A lone tile runs ahead in its own. */
static void plan_fetching(heft_dot_tile *tile, int64_t rows, int64_t width)
{
    int64_t tiles = heft_ceil_div(rows, DOT_TILE_ROWS);
    int64_t row_bytes = width * (int64_t)sizeof(int32_t);
    tile->fetch = (const char *)tile->b + (tiles == 1 ? STREAM_AHEAD : tile->words * row_bytes);
    tile->fetch_step = heft_ceil_div(row_bytes, tiles);
}

/* Shortens the block to rows of one group, and says whether that is the one to compute. */
static bool keep_to_one_group(const heft_dot_operands *operands, heft_sum_block *block)
{
    const uint8_t *groups = operands->row_groups + block->row;
    int64_t rows = 1;
    while (rows < block->rows && groups[rows] == groups[0])
        rows++;
    block->rows = rows;
    return groups[0] == operands->row_group;
}

static void multiply(heft_block *rows)
{
    const job *self = rows->operands->details;
    const int64_t group = rows->batch;
    const int64_t column = rows->column;
    const int64_t row = rows->strip.first_row;
    const int64_t end = row + rows->strip.rows;
    const heft_dot_filter *filter = &self->dots->filter;
    const heft_dot_weights *weights = &self->weights;
    const int64_t padded_column = group * heft_padded_columns(filter) + column;
    _Alignas(vec) int32_t start[TILE_MAX_COLUMNS];
    _Alignas(vec) int32_t sums[CHUNK_ROWS * TILE_MAX_COLUMNS];
    heft_sum_block block = {sums, TILE_MAX_COLUMNS, .column = group * filter->columns + column,
                            .columns = rows->strip.columns};
    heft_dot_tile tile = {
        .offsets = self->offsets,
        .words = filter->words,
        .b = weights->panels + padded_column * filter->words,
        .repair_bounds =
            weights->repair_weights ? weights->repair_bounds + padded_column / VEC_WIDTH : NULL,
        .repair_words = weights->repair_words,
        .repair_weights = weights->repair_weights,
        .start = start,
    };
    find_start(self, &block, start);
    plan_fetching(&tile, end - row, heft_round_up(block.columns, VEC_WIDTH));
    for (block.row = row; block.row < end; block.row += block.rows) {
        block.rows = heft_min(end - block.row, CHUNK_ROWS);
        if (self->operands->row_groups && !keep_to_one_group(self->operands, &block))
            continue;
        HEFT_SIMD(fetch_residual)(&self->operands->finish, &block);
        multiply_chunk(self, group, &tile, &block);
        if (self->row_sums)
            take_off_weight_zeros(self, group, &block);
        HEFT_SIMD(finish_block)(&self->finisher, &block);
    }
}

void HEFT_SIMD(run_dots)(const heft_site *site, const heft_dot_operands *operands)
{
    const heft_dots *dots = site->state;
    const heft_dot_filter *filter = &dots->filter;
    const heft_blocking *blocking = &dots->product.blocking;
    const heft_share share = {blocking->threads, site->share.spin_us};
    job self = {dots, operands, HEFT_SIMD(find_dot_weights)(filter, &site->prepared), site->scratch,
                operands->a_zero - HEFT_SIMD(dot_shift)(filter->kind)};
    list_offsets(dots, site->scratch);
    float *columns = (float *)((char *)site->scratch + dots->epilogue_at);
    HEFT_SIMD(bind_epilogue)(&operands->finish, columns, &self.finisher);
    if (operands->w_zeros || operands->w_is_unsigned) {
        self.row_sums = (int32_t *)((char *)site->scratch + dots->row_numbers_at);
        heft_parallel_for(share, filter->groups * heft_ceil_div(dots->product.rows, CHUNK_ROWS),
                          sum_rows, &self);
    }
    assert(blocking->panel_width == filter->panel_width);
    HEFT_SIMD(run_product)(&dots->product, &(heft_operands){.details = &self}, site->share);
}

/* ---- The entries ---- */

static double byte_cost(void)
{
    return HEFT_SIMD(dot_cost)(DOT_BYTES);
}

static double short_cost(void)
{
    return HEFT_SIMD(dot_cost)(DOT_SHORTS);
}

const heft_format HEFT_SIMD(i8) = {
    .panel_vectors = TILE_MAX_VECTORS,
    .step_bytes = 4 * sizeof(int8_t),
    .step_cost = byte_cost,
    .pass_depth = HEFT_SIMD(whole_depth),
    .multiply = multiply,
};

const heft_format HEFT_SIMD(i16) = {
    .panel_vectors = TILE_MAX_VECTORS,
    .step_bytes = 2 * sizeof(int16_t),
    .step_cost = short_cost,
    .pass_depth = HEFT_SIMD(whole_depth),
    .multiply = multiply,
};
