/* float32 convolutions and matrix products in 8 or 16-bit integers. The input is rounded as it is
 * staged, so the rest of the plan sees only floats. They take their scale from the input at
 * hand: one for each row of a matrix, or one for all of a convolution's ordinary pixels. */
#include <float.h>

#include "engines/simd/conv/magnitudes.h"
#include "engines/simd/gemm/formats/i8_i16.h"
#include "engines/simd/gemm/formats/i8_spread.h"
#include "engines/simd/streaming.h"
#include "ops/linalg/matmul.h"

enum {
    SURVEY_PARTS = 16,
    MIDDLE_LEVEL = 128,
    /* How many powers of two above the usual size a number may be, and still share its scale. */
    BYTE_SPAN = 5,
    SHORT_SPAN = 7
};

/* ---- Scales ---- */

/* Of some pixels, lane by lane. The lanes of `squares` add up to at least each pixel's. */
typedef struct survey {
    vec low;
    vec high;
    vec squares;
} survey;

VEC_INLINE void merge(survey *all, survey more)
{
    all->low = vec_min(more.low, all->low);
    all->high = vec_max(more.high, all->high);
    all->squares = vec_maximum(more.squares, all->squares);
}

VEC_INLINE survey survey_pixel(const float *from, int64_t channels)
{
    survey found = {{0}};
    for (int64_t i = 0; i < channels; i += VEC_WIDTH) {
        vec x = vec_load_up_to(from + i, channels - i);
        found.low = vec_min(x, found.low);
        found.high = vec_max(x, found.high);
        found.squares = vec_fma(x, x, found.squares);
    }
    return found;
}

VEC_INLINE uint8_t magnitude_of(survey found)
{
    vec_mask is_number = vec_equal(found.squares, found.squares);
    vec largest = vec_select(is_number, vec_max(-found.low, found.high), vec_broadcast(INFINITY));
    return heft_magnitude_of(vec_reduce_max(largest));
}

/* Squares overflow for huge numbers, and vanish for tiny ones. */
static float scale_for_shorts(float norm, float largest, const heft_dot_filter *filter)
{
    if (isfinite(norm))
        return fmaxf(norm, largest) / DOT_SHORT_NORM;
    return largest / DOT_SHORT_NORM *
           sqrtf((float)(filter->channels * filter->taps[0] * filter->taps[1]));
}

/* Input that is not finite gets a scale that is not, and so spoils its results. */
static heft_levels choose_levels(const survey *found, const heft_dot_filter *filter, bool centred)
{
    float norm = sqrtf(vec_reduce_sum(found->squares) * (float)(filter->taps[0] * filter->taps[1]));
    float low = -vec_reduce_max(-found->low);
    float high = vec_reduce_max(found->high);
    float largest = fmaxf(-low, high);
    if (isnan(norm) || isinf(largest))
        return (heft_levels){HEFT_UINT8, NAN, centred ? MIDDLE_LEVEL : 0};
    heft_levels levels = {HEFT_UINT8, largest / INT8_MAX, MIDDLE_LEVEL};
    if (filter->kind == DOT_SHORTS) {
        levels = (heft_levels){HEFT_INT16, scale_for_shorts(norm, largest, filter), 0};
    } else if (!centred) { /* the whole range might overflow */
        levels = heft_levels_for_range(low / 2, high / 2);
        levels.scale *= 2;
    }
    levels.scale = fmaxf(levels.scale, FLT_MIN);
    return levels;
}

typedef struct rounding {
    const heft_dots *dots;
    const float *x;
    heft_levels levels;
    float *row_scales; /* NULL unless each pixel has its own */
    float *spread_rows;
    uint8_t *magnitudes; /* of a convolution's pixels, which a survey writes */
    uint8_t greatest;    /* the survey leaves out those that are larger */
    survey parts[SURVEY_PARTS];
} rounding;

static void survey_parts(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    rounding *self = (rounding *)argument;
    const heft_conv_shape *shape = &self->dots->shape;
    int64_t pixels = shape->images * shape->y.input * shape->x.input;
    for (int64_t part = first; part < end; part++) {
        survey found = {{0}};
        for (int64_t i = part * pixels / SURVEY_PARTS; i < (part + 1) * pixels / SURVEY_PARTS;
             i++) {
            survey pixel = survey_pixel(self->x + i * shape->channels, shape->channels);
            self->magnitudes[i] = magnitude_of(pixel);
            if (self->magnitudes[i] <= self->greatest)
                merge(&found, pixel);
        }
        self->parts[part] = found;
    }
}

static heft_levels levels_up_to(const heft_site *site, rounding *self, uint8_t greatest)
{
    self->greatest = greatest;
    int64_t cost = heft_array_count(site->call.inputs[0]) / SURVEY_PARTS + 1;
    heft_parallel_ranges(site->share, SURVEY_PARTS, cost, survey_parts, self);
    for (int part = 1; part < SURVEY_PARTS; part++)
        merge(&self->parts[0], self->parts[part]);
    return choose_levels(&self->parts[0], &self->dots->filter, false);
}

/* ---- Rounding ---- */

static void round_run(heft_dot_kind kind, heft_levels levels, const float *from, int64_t count,
                      uint8_t *to)
{
    const float factor = 1 / levels.scale;
    const vec low = vec_broadcast((float)-levels.zero);
    const vec high = low + UINT8_MAX;
    for (int64_t i = 0; i < count; i += VEC_WIDTH) {
        vec x = vec_load_up_to(from + i, count - i);
        if (kind == DOT_SHORTS)
            store_shorts(to + 2 * i, ivec_to_shorts(ivec_nearest(x * factor)), count - i);
        else
            ivec_store_bytes(
                to + i, ivec_nearest(vec_saturate(x * factor, low, high)) + levels.zero, count - i);
    }
}

static void round_pixels(const void *argument, int64_t first, int64_t count, uint8_t *to,
                         int worker)
{
    const rounding *self = argument;
    const heft_dot_filter *filter = &self->dots->filter;
    const int64_t channels = self->dots->shape.channels;
    const float *from = self->x + first * channels;
    if (!self->row_scales) {
        round_run(filter->kind, self->levels, from, count * channels, to);
        return;
    }
    float *spread_row = self->spread_rows + worker * heft_spread_row_size(filter);
    for (int64_t i = 0; i < count; i++, from += channels) {
        if (filter->is_spread)
            HEFT_SIMD(spread)(from, spread_row, channels, 1);
        const float *row = filter->is_spread ? spread_row : from;
        survey found = survey_pixel(row, channels);
        heft_levels levels = choose_levels(&found, filter, true);
        round_run(filter->kind, levels, row, channels,
                  to + i * channels * heft_dot_element_size(filter->kind));
        self->row_scales[first + i] = levels.scale;
    }
}

/* ---- The entries ---- */

static heft_epilogue_args describe_finish(const heft_site *site, const rounding *input)
{
    const heft_call *call = &site->call;
    const heft_dots *dots = site->state;
    const heft_conv_params *conv = call->params;
    const heft_matmul_params *matmul = call->params;
    bool is_conv = HEFT_SIMD(dots_convolve)(site);
    return (heft_epilogue_args){
        .factor = input->levels.scale * (is_conv ? 1 : matmul->epilogue.alpha),
        .column_factors = HEFT_SIMD(find_dot_weights)(&dots->filter, &site->prepared).scales,
        .row_factors = input->row_scales,
        .bias = heft_addend(call, HEFT_CONV_BIAS),
        .residual = heft_addend(call, HEFT_CONV_RESIDUAL),
        .residual_levels = {HEFT_NO_TYPE, 1},
        .epilogue = heft_epilogue_for(
            site, 1, is_conv ? conv->epilogue.activation : matmul->epilogue.activation),
        .output = call->outputs[0]->data,
        .stride = dots->shape.filters,
    };
}

/* `groups` is NULL, or has that of each output pixel. */
static void multiply(const heft_site *site, const rounding *input, const uint8_t *groups)
{
    heft_dot_operands operands = {
        .a = HEFT_SIMD(stage_dots)(site, round_pixels, input, (uint8_t)input->levels.zero),
        .a_zero = input->levels.zero,
        .finish = describe_finish(site, input),
        .row_groups = groups,
        .row_group = input->greatest,
    };
    HEFT_SIMD(run_dots)(site, &operands);
}

static heft_status run_conv(const heft_site *site)
{
    const heft_dots *dots = site->state;
    const heft_conv_shape *shape = &dots->shape;
    rounding input = {dots, site->call.inputs[0]->data,
                      .magnitudes = (uint8_t *)site->scratch + dots->magnitudes_at};
    input.levels = levels_up_to(site, &input, MAGNITUDE_NOT_FINITE);

    uint8_t *groups = input.magnitudes + shape->images * shape->y.input * shape->x.input;
    int span = dots->filter.kind == DOT_BYTES ? BYTE_SPAN : SHORT_SPAN;
    if (!HEFT_SIMD(group_windows)(shape, input.magnitudes, span, groups)) {
        multiply(site, &input, NULL);
        return HEFT_OK;
    }
    for (int group = 0; group <= MAGNITUDE_NOT_FINITE; group++) {
        if (memchr(groups, group, (size_t)dots->product.rows)) {
            input.levels = levels_up_to(site, &input, (uint8_t)group);
            multiply(site, &input, groups);
        }
    }
    return HEFT_OK;
}

static heft_status run_matmul(const heft_site *site)
{
    const heft_dots *dots = site->state;
    rounding input = {
        .dots = dots,
        .x = site->call.inputs[0]->data,
        .levels = {.scale = 1, .zero = dots->filter.kind == DOT_BYTES ? MIDDLE_LEVEL : 0},
        .row_scales = (float *)((char *)site->scratch + dots->row_numbers_at),
        .spread_rows = (float *)((char *)site->scratch + dots->spread_at),
    };
    multiply(site, &input, NULL);
    return HEFT_OK;
}

static const char *rejects(const heft_site *site)
{
    heft_precision precision = site->precision;
    if (precision != HEFT_PRECISION_INT16 && precision != HEFT_PRECISION_INT8)
        return "no lower precision that it has is allowed";
    const char *reason = HEFT_SIMD(dots_reject)(site);
    if (reason)
        return reason;
    heft_dot_filter filter = HEFT_SIMD(describe_dot_filter)(site);
    if (filter.groups > 1 && filter.channels == 1)
        return "it is depthwise";
    int64_t deepest = filter.kind == DOT_BYTES ? INT32_MAX / (UINT8_MAX * INT8_MAX) : DOT_MAX_DEPTH;
    return filter.channels * filter.taps[0] * filter.taps[1] > deepest ? "its sums could overflow"
                                                                       : NULL;
}

static heft_layout input_layout(const heft_site *site, int input)
{
    return input == HEFT_CONV_W ? HEFT_PACKED : HEFT_SIMD(dots_output_layout)(site);
}

const heft_kernel HEFT_SIMD(matmul_narrow) = {
    DOT_KERNEL_FIELDS,
    .name = "matmul_narrow",
    .version = 2,
    .narrows = true,
    .flushes_denormals = true,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("MatMul", "heft.MatMul"), .input = HEFT_F32}),
    .rejects = rejects,
    .input_layout = input_layout,
    .run = run_matmul,
};

const heft_kernel HEFT_SIMD(conv_narrow) = {
    DOT_KERNEL_FIELDS,
    .name = "conv_narrow",
    .version = 2,
    .narrows = true,
    .flushes_denormals = true,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("Conv", "heft.Conv"), .input = HEFT_F32}),
    .rejects = rejects,
    .input_layout = input_layout,
    .run = run_conv,
};
