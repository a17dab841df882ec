/* DeformConv in two dimensions, channels-last. A thread samples the patches of a block of outputs,
 * and multiplies them by the filter while they are in the cache. */
#include "engines/simd/conv/shape.h"
#include "engines/simd/gemm/product.h"
#include "engines/simd/vision/sampling.h"
#include "ops/vision/grid_sample.h"

enum {
    BLOCK_ROWS = 48,
    SAMPLE_FMAS = 60 /* what finding a tap's weights costs */
};

typedef struct state {
    heft_conv_shape shape;
    heft_product product; /* of one block */
    int64_t blocks;       /* in an image */
    int64_t patches_at;   /* in a worker's scratch, after the product's; in floats */
    int64_t worker_floats;
} state;

static const char *rejects(const heft_site *site)
{
    const heft_array *x = site->call.inputs[HEFT_CONV_X];
    if (x->rank != 4)
        return "there are not two spatial axes";
    return heft_array_count(x) == 0 ? "the input is empty" : NULL;
}

static heft_layout input_layout(const heft_site *site, int input)
{
    return input <= HEFT_CONV_W ? HEFT_SIMD(conv_input_layout)(site, input) : HEFT_PLAIN;
}

static heft_matrix_stack stack_of(const heft_site *site, const heft_array *filter)
{
    return HEFT_SIMD(filter_stack)(filter, ((const heft_conv_params *)site->call.params)->groups);
}

static void describe(const heft_site *site, state *self)
{
    const int64_t line = HEFT_ALIGNMENT / sizeof(float);
    const heft_conv_shape shape = self->shape = HEFT_SIMD(conv_shape)(&site->call);
    const int64_t taps = heft_conv_taps(&shape);
    const int64_t channels = shape.channels / shape.groups;
    const int64_t filters = shape.filters / shape.groups;
    const int64_t outputs = shape.y.output * shape.x.output;
    const int64_t group_weights = taps * channels * heft_round_up(filters, VEC_WIDTH);
    self->blocks = heft_ceil_div(outputs, BLOCK_ROWS);
    self->product = (heft_product){
        .format = &HEFT_SIMD(f32),
        .rows = heft_min(outputs, BLOCK_ROWS),
        .columns = filters,
        .c_stride = shape.filters,
        .epilogue = heft_epilogue_make(1, (heft_activation){0}),
        .map = heft_evenly_spaced_rows(taps * shape.channels),
        .tap_depth = shape.groups > 1 ? channels : taps * channels,
        .taps = {1, shape.groups > 1 ? taps : 1},
        .tap_strides = {0, shape.channels},
        .b_packed = true,
        .batch_rank = 1,
        .batch = {{shape.groups, channels, group_weights, filters, filters}},
    };
    self->patches_at = heft_round_up(HEFT_SIMD(block_product_alone)(&self->product, site), line);
    self->worker_floats =
        self->patches_at + heft_round_up(self->product.rows * taps * shape.channels, line);
}

static double estimate(const heft_site *site)
{
    const heft_array *y = site->call.outputs[0];
    const int64_t taps = heft_plane_size(site->call.inputs[HEFT_CONV_W]);
    const double samples = (double)(y->dims[0] * heft_plane_size(y)) * (double)taps;
    const double fmas = heft_call_operations(&site->call) / 2 / VEC_WIDTH + samples * SAMPLE_FMAS;
    return HEFT_SIMD(arithmetic_us)(fmas, 0) / site->share.threads;
}

static heft_status prepare(heft_site *site, heft_weights *weights)
{
    const heft_array *filter = heft_constant_input(site, HEFT_CONV_W);
    if (!filter)
        return HEFT_OK;
    const heft_matrix_stack stack = stack_of(site, filter);
    const int width = HEFT_SIMD(panel_width)(stack.first.columns, 0);
    return HEFT_SIMD(prepare_panels)(site, weights, "simd.filter_panels", filter, &stack, width);
}

static heft_status bind(heft_site *site)
{
    state *self = site->state;
    describe(site, self);
    const heft_matrix_stack stack = stack_of(site, site->call.inputs[HEFT_CONV_W]);
    const int64_t floats =
        site->share.threads * self->worker_floats + HEFT_SIMD(filter_scratch)(site, &stack);
    site->scratch_bytes = (size_t)floats * sizeof(float);
    return HEFT_OK;
}

/* Consecutive outputs of one image. */
typedef struct block {
    int64_t image;
    int64_t first;
    int64_t rows;
    float *patches; /* for each output, every channel of each tap in turn */
} block;

static double regular_place(const heft_window_axis *axis, int64_t output, int64_t tap)
{
    return (double)(output * axis->stride + tap * axis->dilation - axis->pad_before);
}

static void sample_tap(const heft_site *site, const block *at, int64_t group, int64_t tap)
{
    const heft_call *call = &site->call;
    const heft_conv_shape *shape = &((const state *)site->state)->shape;
    const heft_array *x = call->inputs[HEFT_CONV_X];
    const int64_t groups = ((const heft_deform_params *)call->params)->offset_groups;
    const int64_t channels = shape->channels / groups;
    const int64_t taps = heft_conv_taps(shape);
    const int64_t outputs = shape->y.output * shape->x.output;
    const int64_t slot = (at->image * groups + group) * taps + tap;
    const float *shifts = heft_array_at(call->inputs[HEFT_DEFORM_OFFSETS], 2 * slot * outputs);
    const float *gains = heft_addend_at(heft_addend(call, HEFT_DEFORM_MASK), slot * outputs);
    const float *pixels = heft_array_at(x, at->image * x->strides[0] + group * channels);
    const int64_t tap_place[] = {tap / shape->x.taps, tap % shape->x.taps};

    heft_weighted elements[4];
    heft_sampler sampler = {x, HEFT_LINEAR, HEFT_OUTSIDE_ZEROS, elements};
    float *to = at->patches + tap * shape->channels + group * channels;
    int64_t line = at->first / shape->x.output;
    int64_t column = at->first % shape->x.output;
    for (int64_t i = at->first; i < at->first + at->rows; i++, to += taps * shape->channels) {
        const double point[HEFT_MAX_SPATIAL] = {
            regular_place(&shape->y, line, tap_place[0]) + shifts[i],
            regular_place(&shape->x, column, tap_place[1]) + shifts[outputs + i]};
        heft_sampler_seek(&sampler, point);
        for (int64_t k = 0; gains && k < sampler.count; k++)
            elements[k].weight *= gains[i];
        sample_channels(HEFT_FLOAT32, &sampler, pixels, channels, to);
        if (++column == shape->x.output) {
            column = 0;
            line++;
        }
    }
}

typedef struct job {
    const heft_site *site;
    const float *filter;
} job;

static void convolve_block(void *argument, int64_t index, int worker)
{
    const job *work = argument;
    const heft_call *call = &work->site->call;
    const state *self = work->site->state;
    const int64_t outputs = self->shape.y.output * self->shape.x.output;
    const int64_t first = index % self->blocks * BLOCK_ROWS;
    float *scratch = (float *)work->site->scratch + worker * self->worker_floats;
    const block at = {index / self->blocks, first, heft_min(BLOCK_ROWS, outputs - first),
                      scratch + self->patches_at};
    const int64_t groups = ((const heft_deform_params *)call->params)->offset_groups;
    for (int64_t group = 0; group < groups; group++)
        for (int64_t tap = 0; tap < heft_conv_taps(&self->shape); tap++)
            sample_tap(work->site, &at, group, tap);

    heft_product product = self->product;
    product.rows = at.rows;
    const heft_operands operands = {
        .a = at.patches,
        .b = work->filter,
        .bias = heft_addend(call, HEFT_DEFORM_BIAS),
        .c = heft_array_at(call->outputs[0], (at.image * outputs + first) * self->shape.filters),
        .scratch = scratch,
    };
    HEFT_SIMD(run_product)(&product, &operands, work->site->share);
}

static heft_status run(const heft_site *site)
{
    const state *self = site->state;
    const heft_matrix_stack stack = stack_of(site, site->call.inputs[HEFT_CONV_W]);
    job work = {site, HEFT_SIMD(packed_filter)(site, &stack, self->product.blocking.panel_width,
                                               site->share.threads * self->worker_floats)};
    heft_parallel_for(site->share, self->shape.images * self->blocks, convolve_block, &work);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(conv_deformable) = {
    .engine = "simd",
    .name = "conv_deformable",
    .version = 1,
    .flushes_denormals = true,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("DeformConv"), .input = HEFT_F32}),
    .rejects = rejects,
    .input_layout = input_layout,
    .output_layout = HEFT_SIMD(conv_output_layout),
    .estimate = estimate,
    .prepare = prepare,
    .state_size = sizeof(state),
    .bind = bind,
    .run = run,
};
