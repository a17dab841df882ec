#include "engines/simd/conv/winograd_blocks.h"

#include "engines/simd/gemm/product.h"

enum {
    KNOB_PATCHES = PRODUCT_KNOB_ROWS, /* in a block */
    FEWEST_CHANNELS = 8,
    PASS_PATCHES = 96,  /* to share the transforming of a filter */
    ENOUGH_PATCHES = 24 /* to multiply a panel by in the time that it takes to fetch the next */
};

static bool suits(const heft_window_axis *axis)
{
    return axis->taps == 3 && axis->stride == 1;
}

const char *HEFT_SIMD(winograd_rejects)(const heft_conv_shape *shape)
{
    if (!suits(&shape->y) || !suits(&shape->x))
        return "the filter is not 3x3 with a stride of 1";
    return HEFT_SIMD(patches_reject)(shape);
}

const char *HEFT_SIMD(patches_reject)(const heft_conv_shape *shape)
{
    if (shape->y.dilation > shape->y.input || shape->x.dilation > shape->x.input)
        return "the taps are further apart than the input is wide";
    if (shape->groups != 1)
        return "it has groups";
    if (shape->channels < FEWEST_CHANNELS || shape->filters < FEWEST_CHANNELS)
        return "it has too few channels to repay the transforms";
    return NULL;
}

static double serial_us(const heft_winograd *self)
{
    const double transform_cost = 14; /* of a vector at one position, in multiply-adds */
    double in_vectors = (double)(self->pieces * heft_ceil_div(self->shape.channels, VEC_WIDTH));
    double out_vectors = (double)heft_ceil_div(self->shape.filters, VEC_WIDTH);
    double rows = (double)self->patches * self->positions;
    double fmas = rows * (double)self->depth * out_vectors * self->dot_cost;
    double filter_bytes = (double)heft_winograd_filter_bytes(self);
    if (self->pass_depth > 0) {
        const double filter_cost = 10; /* likewise */
        double blocks = (double)heft_ceil_div(self->patches, PASS_PATCHES);
        fmas += blocks * filter_bytes / sizeof(vec) * filter_cost;
        filter_bytes *= 9.0 / self->positions;
    }
    return HEFT_SIMD(arithmetic_us)(fmas, filter_bytes) +
           HEFT_SIMD(arithmetic_us)(rows * (in_vectors + out_vectors) * transform_cost, 0);
}

/* Blocks are small if that lets the whole filter stay in the cache too. Otherwise they are large,
 * because each reads the filter again. */
static int64_t fitting_patches(const heft_winograd *self)
{
    if (self->pass_depth > 0)
        return PASS_PATCHES;
    int64_t room = (int64_t)(heft_cpu_info()->l2_bytes / sizeof(int32_t)) * 7 / 8;
    int64_t patch_words = self->positions * (self->input_row + self->panel_width);
    int64_t filter_words = self->positions * self->depth * self->shape.filters;
    int64_t beside_filter = (room - filter_words) / patch_words;
    if (beside_filter >= ENOUGH_PATCHES / 2)
        return heft_min(beside_filter, ENOUGH_PATCHES);
    return heft_clamp(room * 7 / 8 / patch_words, ENOUGH_PATCHES, 4 * ENOUGH_PATCHES);
}

static void choose_blocks(heft_winograd *self, int asked)
{
    int64_t fitting = fitting_patches(self);
    int64_t blocks = heft_max((self->patches + fitting / 4) / fitting, 1);
    while ((blocks + 1) * TILE_MAX_ROWS <= self->patches &&
           !heft_shares_evenly(blocks * self->panels, self->threads))
        blocks++;
    self->block_patches = heft_ceil_div(self->patches, blocks);
    if (asked > 0)
        self->block_patches = heft_min(asked, self->patches);
    self->blocks = heft_ceil_div(self->patches, self->block_patches);
}

/* An odd number of cache lines apart, positions fall in different sets of the cache. */
static int64_t position_stride(int64_t words)
{
    const int64_t line = HEFT_ALIGNMENT / sizeof(int32_t);
    return heft_round_up(words, 2 * line) + line;
}

static int64_t patches_along(const heft_window_axis *axis, int size)
{
    const int64_t period = size * axis->dilation;
    return axis->output / period * axis->dilation + heft_min(axis->output % period, axis->dilation);
}

void HEFT_SIMD(divide_winograd)(heft_winograd *self, const heft_site *site)
{
    const heft_conv_shape *shape = &self->shape;
    const int *knobs = site->tuning.knobs;
    self->panel_width = HEFT_SIMD(panel_width)(shape->filters, knobs[PRODUCT_KNOB_VECTORS]);
    self->panels = heft_ceil_div(shape->filters, self->panel_width);
    self->patches = shape->images * shape->z.output * patches_along(&shape->y, self->size) *
                    patches_along(&shape->x, self->size);
    self->threads = HEFT_SIMD(threads_for)(site, serial_us(self));
    choose_blocks(self, knobs[KNOB_PATCHES]);

    int64_t product_rows = heft_round_up(self->block_patches, heft_max(self->tile_rows, 1));
    self->product_row = self->tile_rows ? TILE_MAX_COLUMNS : self->panel_width;
    self->input_stride = position_stride(self->block_patches * self->input_row);
    self->product_stride = position_stride(product_rows * self->product_row);
    int64_t flag_words =
        heft_round_up(self->block_patches, HEFT_ALIGNMENT) / (int64_t)sizeof(int32_t);
    self->worker_words = self->positions * (self->input_stride + self->product_stride) +
                         self->spare_words + flag_words;
}

double HEFT_SIMD(estimate_winograd)(const heft_winograd *self)
{
    int64_t tasks = self->blocks * self->panels;
    return serial_us(self) * (double)heft_ceil_div(tasks, self->threads) / (double)tasks;
}

int HEFT_SIMD(winograd_tunings)(const heft_winograd *usual, heft_tuning tunings[HEFT_MAX_TUNINGS])
{
    int count = 0;
    if (usual->panel_width > 2 * VEC_WIDTH)
        count = heft_add_tuning(tunings, count, PRODUCT_KNOB_VECTORS, 2);
    if (usual->block_patches >= ENOUGH_PATCHES)
        count = heft_add_tuning(tunings, count, KNOB_PATCHES, (usual->block_patches + 1) / 2);
    if (usual->blocks > 1)
        count = heft_add_tuning(tunings, count, KNOB_PATCHES, usual->block_patches * 2);
    return count;
}

/* ---- Running ---- */

typedef struct job {
    const heft_site *site;
    heft_winograd_stages stages;
    int64_t held[HEFT_MAX_THREADS]; /* the block whose inputs each worker has */
} job;

static int64_t patch_start(const heft_window_axis *axis, int size, int64_t index)
{
    return index / axis->dilation * size * axis->dilation + index % axis->dilation;
}

static heft_patch find_patch(const heft_winograd *self, int64_t index)
{
    const heft_conv_shape *shape = &self->shape;
    int64_t across = patches_along(&shape->x, self->size);
    int64_t down = patches_along(&shape->y, self->size);
    int64_t line = index / across;
    return (heft_patch){line / down, patch_start(&shape->y, self->size, line % down),
                        patch_start(&shape->x, self->size, index % across)};
}

void HEFT_SIMD(multiply_pass)(const heft_winograd *self, const heft_format *format,
                              const float *panels, const heft_patch_block *at, int64_t column,
                              int64_t first, int64_t depth)
{
    int64_t width = heft_winograd_panel_width(self, column);
    heft_row_map map = heft_evenly_spaced_rows(self->input_row);
    heft_epilogue nothing = heft_epilogue_make(1, (heft_activation){0});
    heft_row_piece span = {first, depth};
    heft_strip strip = {
        .map = &map,
        .rows = at->count,
        .spans = &span,
        .span_count = 1,
        .format = format,
        .b_stride = width,
        .columns = (int)width,
        .c_stride = self->product_row,
        .epilogue = &nothing,
        .next_b = panels,
        .waits_for_b = heft_waits_for_b(self->patches),
    };
    for (int position = 0; position < self->positions; position++) {
        strip.a = (const float *)at->inputs + position * self->input_stride;
        strip.b = strip.next_b;
        strip.next_b += depth * width;
        strip.c = (float *)at->products + position * self->product_stride;
        strip.residual = first > 0 ? strip.c : NULL;
        HEFT_SIMD(multiply_strip)(&strip);
    }
}

void HEFT_SIMD(multiply_positions)(const heft_winograd *self, const heft_format *format,
                                   const float *filters, const heft_patch_block *at, int64_t column)
{
    const float *panels = filters + heft_winograd_panel_at(self, column);
    HEFT_SIMD(multiply_pass)(self, format, panels, at, column, 0, self->depth);
}

heft_patch_output HEFT_SIMD(panel_output)(const heft_site *site, const heft_epilogue *epilogue,
                                          int64_t column)
{
    const heft_winograd *self = site->state;
    return (heft_patch_output){
        .data = (float *)site->call.outputs[0]->data + column,
        .bias = heft_addend_at(heft_addend(&site->call, HEFT_CONV_BIAS), column),
        .residual = heft_addend_at(heft_addend(&site->call, HEFT_CONV_RESIDUAL), column),
        .channels = (int)heft_min(self->panel_width, self->shape.filters - column),
        .epilogue = epilogue,
    };
}

static void convolve_block(void *argument, int64_t index, int worker)
{
    job *work = argument;
    const heft_winograd *self = work->site->state;
    const heft_winograd_stages *stages = &work->stages;
    int64_t first = index / self->panels * self->block_patches;
    int32_t *inputs = (int32_t *)work->site->scratch + worker * self->worker_words;
    int32_t *products = inputs + self->positions * self->input_stride;
    int32_t *spare = products + self->positions * self->product_stride;
    heft_patch_block at = {
        .first = find_patch(self, first),
        .count = (int)heft_min(self->block_patches, self->patches - first),
        .inputs = inputs,
        .products = products,
        .spare = spare,
        .has_outlier = (bool *)(spare + self->spare_words),
    };
    if (work->held[worker] != first) {
        stages->transform_inputs(stages->argument, &at);
        work->held[worker] = first;
    }
    stages->convolve_panel(stages->argument, &at, index % self->panels * self->panel_width);
}

void HEFT_SIMD(run_winograd)(const heft_site *site, heft_winograd_stages stages)
{
    const heft_winograd *self = site->state;
    job work; /* only the workers in use are initialised */
    work.site = site;
    work.stages = stages;
    for (int worker = 0; worker < self->threads; worker++)
        work.held[worker] = -1;
    heft_share share = {self->threads, site->share.spin_us};
    heft_parallel_for(share, self->blocks * self->panels, convolve_block, &work);
}
