/* MaxPool and AveragePool in up to three dimensions, with channels last. */
#include "engines/simd/conv/shape.h"
#include "engines/simd/reduce/fold.h"
#include "engines/simd/streaming.h"
#include "ops/nn/pooling.h"
#include "ops/reduce/reduce.h"

enum {
    POOL_AXES = 3,
    POOL_VECTORS = 4
};

/* A window of lower rank has leading axes of length 1. */
typedef struct pool_state {
    heft_window_axis axes[POOL_AXES];
    int64_t channels;
    bool maximum;
    bool count_padding;
} pool_state;

/* The taps of one output along one axis that fall inside the input. */
typedef struct span {
    int64_t first; /* the first one's position */
    int64_t count;
    int64_t counted; /* toward the divisor of an average */
} span;

static const char *rejects(const heft_site *site)
{
    if (heft_output(&site->call, 1))
        return "the indices are wanted";
    if (site->call.inputs[0]->rank > 2 + POOL_AXES)
        return "there are more than three spatial axes";
    if (heft_array_count(site->call.inputs[0]) == 0)
        return "the input is empty";
    return NULL;
}

static heft_layout input_layout(const heft_site *site, int input)
{
    (void)input;
    return HEFT_SIMD(conv_output_layout)(site);
}

static heft_status bind(heft_site *site)
{
    pool_state *state = site->state;
    const heft_pooling_params *params = site->call.params;
    heft_window window = heft_pooling_window(&site->call);
    int missing = POOL_AXES - window.rank;
    for (int i = 0; i < POOL_AXES; i++)
        state->axes[i] = i < missing ? (heft_window_axis){1, 1, 1, 1, 1} : window.axes[i - missing];
    state->channels = site->call.inputs[0]->dims[1];
    state->maximum = site->call.node->op->reduction->join == HEFT_JOIN_MAXIMUM;
    state->count_padding = params->count_include_pad;
    return HEFT_OK;
}

/* How many taps, of a window that starts at `start`, come before the position `limit`. */
static inline int64_t taps_before(const heft_window_axis *axis, int64_t start, int64_t limit)
{
    int64_t distance = heft_max(limit - start, 0);
    return heft_min(axis->dilation == 1 ? distance : heft_ceil_div(distance, axis->dilation),
                    axis->taps);
}

static inline span find_span(const pool_state *state, int index, int64_t output)
{
    const heft_window_axis *axis = &state->axes[index];
    int64_t start = output * axis->stride - axis->pad_before;
    int64_t skipped = taps_before(axis, start, 0);
    span taps = {start + skipped * axis->dilation, taps_before(axis, start, axis->input) - skipped};
    taps.counted =
        state->count_padding ? taps_before(axis, start, axis->input + axis->pad_after) : taps.count;
    return taps;
}

/* One output pixel's window. Offsets and steps are in floats. */
typedef struct region {
    const float *x;
    int64_t start;
    int64_t counts[POOL_AXES];
    int64_t steps[POOL_AXES];
    float factor;
} region;

/* `vectors` vectors of channels from `channel` on, where only a lone one may be partial. */
VEC_INLINE void pool_channels(fold_kind kind, const region *area, float *y, int64_t channel,
                              int64_t vectors, int64_t lanes)
{
    vec totals[POOL_VECTORS];
    VEC_UNROLL
    for (int64_t k = 0; k < vectors; k++)
        totals[k] = fold_start(kind);
    for (int64_t d = 0; d < area->counts[0]; d++) {
        for (int64_t h = 0; h < area->counts[1]; h++) {
            int64_t at = area->start + d * area->steps[0] + h * area->steps[1] + channel;
            for (int64_t w = 0; w < area->counts[2]; w++, at += area->steps[2]) {
                VEC_UNROLL
                for (int64_t k = 0; k < vectors; k++)
                    totals[k] = fold_join(kind, totals[k],
                                          vec_load_up_to(area->x + at + k * VEC_WIDTH, lanes));
            }
        }
    }
    VEC_UNROLL
    for (int64_t k = 0; k < vectors; k++) {
        vec result = kind == FOLD_SUM ? totals[k] * area->factor : totals[k];
        vec_store_up_to(y + channel + k * VEC_WIDTH, result, lanes);
    }
}

VEC_INLINE void pool_pixel(fold_kind kind, const region *area, float *y, int64_t channels)
{
    const int64_t group = (int64_t)POOL_VECTORS * VEC_WIDTH;
    int64_t channel = 0;
    for (; channel + group <= channels; channel += group)
        pool_channels(kind, area, y, channel, POOL_VECTORS, VEC_WIDTH);
    for (; channel + VEC_WIDTH <= channels; channel += VEC_WIDTH)
        pool_channels(kind, area, y, channel, 1, VEC_WIDTH);
    if (channel < channels)
        pool_channels(kind, area, y, channel, 1, channels - channel);
}

/* A line is the outputs along the last axis. */
VEC_INLINE void pool_line(fold_kind kind, const heft_site *site, int64_t line)
{
    const pool_state state = *(const pool_state *)site->state;
    const heft_window_axis *axes = state.axes;
    int64_t row_size = axes[2].input * state.channels;
    int64_t plane_size = axes[1].input * row_size;
    int64_t plane = line / axes[1].output;
    int64_t image = plane / axes[0].output;
    span deep = find_span(&state, 0, plane % axes[0].output);
    span high = find_span(&state, 1, line % axes[1].output);
    int64_t line_start = (image * axes[0].input + deep.first) * plane_size + high.first * row_size;
    region area = {
        .x = site->call.inputs[0]->data,
        .counts = {deep.count, high.count},
        .steps = {axes[0].dilation * plane_size, axes[1].dilation * row_size,
                  axes[2].dilation * state.channels},
    };
    float *y = (float *)site->call.outputs[0]->data + line * axes[2].output * state.channels;
    for (int64_t output = 0; output < axes[2].output; output++, y += state.channels) {
        span wide = find_span(&state, 2, output);
        float divisor = (float)deep.counted * (float)high.counted * (float)wide.counted;
        area.start = line_start + wide.first * state.channels;
        area.counts[2] = wide.count;
        area.factor = divisor > 0 ? 1 / divisor : 0;
        pool_pixel(kind, &area, y, state.channels);
    }
}

static void pool_lines(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const heft_site *site = argument;
    const pool_state *state = site->state;
    for (int64_t line = first; line < end; line++) {
        if (state->maximum)
            pool_line(FOLD_MAXIMUM, site, line);
        else
            pool_line(FOLD_SUM, site, line);
    }
}

static heft_status run(const heft_site *site)
{
    const pool_state *state = site->state;
    const heft_window_axis *axes = state->axes;
    int64_t lines = site->call.inputs[0]->dims[0] * axes[0].output * axes[1].output;
    int64_t cost = axes[2].output * heft_round_up(state->channels, VEC_WIDTH);
    for (int i = 0; i < POOL_AXES; i++)
        cost *= heft_clamp(axes[i].taps, 1, 16); /* past that it is worth a task in any case */
    HEFT_SIMD(for_ranges)(site->share, lines, cost / 2, pool_lines, site);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(pool) = {
    .engine = "simd",
    .name = "pool",
    .version = 1,
    .signatures = HEFT_SIGNATURES({.has_trait = heft_pools_windows, .input = HEFT_F32}),
    .rejects = rejects,
    .input_layout = input_layout,
    .output_layout = HEFT_SIMD(conv_output_layout),
    .estimate = HEFT_SIMD(estimate_stream),
    .state_size = sizeof(pool_state),
    .bind = bind,
    .run = run,
};
