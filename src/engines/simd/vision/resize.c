/* Resize of any axes, with channels first or last.
 *
 * In memory, the innermost axis that changes runs along a line, and what lies inside it is a pixel.
 * Each line of the output is a blend of lines of the input, which is then resampled. */
#include "ops/vision/resize.h"

#include "engines/simd/streaming.h"
#include "engines/simd/vision/resample.h"
#include "engines/simd/vision/scratch.h"
#include "ops/nn/window.h"

/* An axis that counts lines. One that changes has a table in scratch. */
typedef struct outer_axis {
    heft_resize_axis axis;
    int64_t stride; /* in the input */
    int64_t limit;  /* of an output's taps; 0 if the axis is kept */
    size_t counts_offset;
    size_t taps_offset;
} outer_axis;

typedef struct resize_state {
    bool copies;    /* no axis changes */
    heft_type type; /* of an element: larger ones that are only moved count as floats */
    int outer_count;
    outer_axis outer[HEFT_MAX_RANK];
    int64_t lines;
    resample_plan across;

    /* Each thread's scratch starts with its table for `across`. */
    size_t sources_offset;
    size_t line_offset;
    size_t thread_bytes;
} resize_state;

static const char *rejects(const heft_site *site)
{
    const heft_resize_params *params = site->call.params;
    const heft_array *x = site->call.inputs[HEFT_RESIZE_X];
    bool crops = params->coordinates == HEFT_TF_CROP_AND_RESIZE;
    if (crops && heft_optional_input(&site->call, HEFT_RESIZE_ROI) &&
        !heft_constant_input(site, HEFT_RESIZE_ROI))
        return "the region is not a constant";
    if (x->type != HEFT_FLOAT32 && (crops || params->exclude_outside))
        return "an output that is not float32 may lie outside the input";
    if (x->type != HEFT_FLOAT32 && heft_element_size(x) > 1 && params->mode != HEFT_NEAREST)
        return "float32 is too coarse to blend this type";
    for (int axis = 0; axis < x->rank; axis++)
        if (x->dims[axis] > INT32_MAX / VEC_WIDTH)
            return "an axis is too long";
    return NULL;
}

/* A single pixel has both layouts, and is usually on its way to a convolution. */
static heft_layout output_layout(const heft_site *site)
{
    const heft_array *x = site->call.inputs[HEFT_RESIZE_X];
    bool is_pixel = x->rank >= 4 && x->dims[1] >= VEC_WIDTH && heft_plane_size(x) == 1;
    return is_pixel ? HEFT_CHANNELS_LAST : HEFT_SIMD(nearest_layout)(site);
}

static heft_layout input_layout(const heft_site *site, int input)
{
    return input == HEFT_RESIZE_X ? output_layout(site) : HEFT_PLAIN;
}

/* In the order that they have in memory. */
static void list_axes(const heft_call *call, heft_resize_axis axes[HEFT_MAX_RANK])
{
    const heft_array *x = call->inputs[HEFT_RESIZE_X];
    heft_resize_axes(call, axes);
    if (heft_is_dense(x) && heft_is_dense(call->outputs[0]))
        return;
    heft_resize_axis channels = axes[1];
    memmove(&axes[1], &axes[2], (size_t)(x->rank - 2) * sizeof *axes);
    axes[x->rank - 1] = channels;
}

/* From the innermost outwards. Neighbours that are kept become one. */
static void plan_outer_axes(resize_state *state, const heft_resize_axis *axes, int count)
{
    int64_t stride = state->across.axis.input * state->across.channels;
    state->lines = 1;
    for (int i = count - 1; i >= 0; i--) {
        bool kept = heft_resize_keeps(&axes[i]);
        if (kept && state->outer_count > 0 && state->outer[state->outer_count - 1].limit == 0) {
            state->outer[state->outer_count - 1].axis.output *= axes[i].output;
        } else {
            int64_t limit = kept ? 0 : heft_resize_tap_limit(state->across.params, &axes[i]);
            state->outer[state->outer_count++] = (outer_axis){axes[i], stride, limit};
        }
        stride *= axes[i].input;
        state->lines *= axes[i].output;
    }
}

static size_t plan_scratch(resize_state *state, int threads)
{
    int64_t sources = 1;
    for (int i = 0; i < state->outer_count; i++)
        sources *= heft_max(state->outer[i].limit, 1);
    bool blends = sources > 1 || state->type != HEFT_FLOAT32;
    int64_t line = blends ? state->across.axis.input * state->across.channels : 0;
    state->thread_bytes = state->across.table_bytes;
    state->sources_offset = heft_place_part(&state->thread_bytes, sources, sizeof(resample_tap));
    state->line_offset = heft_place_part(&state->thread_bytes, line, sizeof(float));

    size_t used = (size_t)threads * state->thread_bytes;
    for (outer_axis *outer = state->outer; outer < state->outer + state->outer_count; outer++) {
        int64_t outputs = outer->limit > 0 ? outer->axis.output : 0;
        outer->counts_offset = heft_place_part(&used, outputs, sizeof(int64_t));
        outer->taps_offset = heft_place_part(&used, outputs * outer->limit, sizeof(heft_weighted));
    }
    return used;
}

static heft_status bind(heft_site *site)
{
    resize_state *state = site->state;
    const heft_array *x = site->call.inputs[HEFT_RESIZE_X];
    heft_resize_axis axes[HEFT_MAX_RANK];
    list_axes(&site->call, axes);
    int64_t channels = heft_max((int64_t)(heft_element_size(x) / sizeof(float)), 1);
    int across = x->rank - 1;
    for (; across >= 0 && heft_resize_keeps(&axes[across]); across--)
        channels *= axes[across].input;

    *state = (resize_state){across < 0, heft_element_size(x) == 1 ? x->type : HEFT_FLOAT32};
    if (state->copies)
        return HEFT_OK;
    HEFT_SIMD(plan_resampling)(&state->across, site->call.params, axes[across], channels);
    plan_outer_axes(state, axes, across);
    site->scratch_bytes = plan_scratch(state, site->share.threads);
    return HEFT_OK;
}

static int64_t *counts_of(const heft_site *site, const outer_axis *outer)
{
    return (int64_t *)((char *)site->scratch + outer->counts_offset);
}

static heft_weighted *taps_of(const heft_site *site, const outer_axis *outer, int64_t output)
{
    return (heft_weighted *)((char *)site->scratch + outer->taps_offset) + output * outer->limit;
}

/* Lists the input's lines that make up the output's line at a position, and returns how many. */
VEC_INLINE int64_t list_sources(const heft_site *site, const int64_t *position, int64_t first,
                                resample_tap *sources)
{
    const resize_state *state = site->state;
    for (int i = 0; i < state->outer_count; i++)
        first += state->outer[i].limit == 0 ? position[i] * state->outer[i].stride : 0;
    sources[0] = (resample_tap){first, 1};
    int64_t count = 1;
    for (int i = 0; i < state->outer_count; i++) {
        const outer_axis *outer = &state->outer[i];
        if (outer->limit == 0)
            continue;
        const heft_weighted *taps = taps_of(site, outer, position[i]);
        const int64_t tap_count = counts_of(site, outer)[position[i]];
        const int64_t stride = outer->stride;

        /* Backwards, so that no source is overwritten unread. */
        for (int64_t k = count - 1; k >= 0; k--) {
            const int64_t offset = sources[k].offset;
            const float weight = sources[k].weight;
            for (int64_t t = 0; t < tap_count; t++)
                sources[k * tap_count + t] = (resample_tap){offset + taps[t].offset * stride,
                                                            weight * (float)taps[t].weight};
        }
        count *= tap_count;
    }
    return count;
}

static void resize_lines(const heft_site *site, char *scratch, int64_t first, int64_t end)
{
    const resize_state *state = site->state;
    const resample_plan *across = &state->across;
    const resample_table *table = (const resample_table *)scratch;
    resample_tap *sources = (resample_tap *)(scratch + state->sources_offset);
    float *blended = (float *)(scratch + state->line_offset);
    const elements x = {site->call.inputs[HEFT_RESIZE_X]->data, state->type};
    const elements y = {site->call.outputs[0]->data, state->type};

    int64_t position[HEFT_MAX_RANK];
    int64_t rest = first;
    for (int i = 0; i < state->outer_count; i++) {
        position[i] = rest % state->outer[i].axis.output;
        rest /= state->outer[i].axis.output;
    }
    for (int64_t line = first; line < end; line++) {
        int64_t pixel = line * across->axis.output + table->chunk * across->chunk_outputs;
        elements to = elements_after(y, pixel * across->channels);
        int64_t count = list_sources(site, position, table->first, sources);
        if (count == 0) {
            for (int64_t i = 0; i < table->outputs * across->channels; i++)
                ((float *)to.data)[i] = (float)across->params->extrapolation;
        } else if (count == 1 && x.type == HEFT_FLOAT32) {
            HEFT_SIMD(resample_chunk)(across, table, to, elements_after(x, sources->offset).data);
        } else {
            HEFT_SIMD(blend_runs)(blended, x, table->length, sources, count);
            HEFT_SIMD(resample_chunk)(across, table, to, blended);
        }
        for (int i = 0; i < state->outer_count && ++position[i] == state->outer[i].axis.output; i++)
            position[i] = 0;
    }
}

/* Units count the lines of the first chunk, then of the next, so a table is seldom refilled. */
static void resize_units(const void *argument, int64_t first, int64_t end, int worker)
{
    const heft_site *site = argument;
    const resize_state *state = site->state;
    char *scratch = (char *)site->scratch + (size_t)worker * state->thread_bytes;
    resample_table *table = (resample_table *)scratch;
    for (int64_t chunk = first / state->lines; chunk * state->lines < end; chunk++) {
        if (table->chunk != chunk)
            HEFT_SIMD(fill_resample_table)(&state->across, chunk, table);
        int64_t start = chunk * state->lines;
        resize_lines(site, scratch, heft_max(first - start, 0),
                     heft_min(end - start, state->lines));
    }
}

static void copy_bytes(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const heft_call *call = argument;
    memcpy((char *)call->outputs[0]->data + first,
           (const char *)call->inputs[HEFT_RESIZE_X]->data + first, (size_t)(end - first));
}

static heft_status run(const heft_site *site)
{
    const resize_state *state = site->state;
    const resample_plan *across = &state->across;
    if (state->copies) {
        int64_t bytes = (int64_t)heft_array_bytes(site->call.outputs[0]);
        heft_parallel_ranges(site->share, bytes, 1, copy_bytes, &site->call);
        return HEFT_OK;
    }
    for (const outer_axis *outer = state->outer; outer < state->outer + state->outer_count; outer++)
        for (int64_t i = 0; outer->limit > 0 && i < outer->axis.output; i++)
            counts_of(site, outer)[i] =
                heft_resize_taps(across->params, &outer->axis, i, taps_of(site, outer, i));
    for (int i = 0; i < site->share.threads; i++)
        ((resample_table *)((char *)site->scratch + (size_t)i * state->thread_bytes))->chunk = -1;

    int64_t units = state->lines * heft_ceil_div(across->axis.output, across->chunk_outputs);
    int64_t cost = (across->chunk_outputs * across->channels + VEC_WIDTH) * across->limit;
    heft_parallel_ranges(site->share, units, cost, resize_units, site);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(resize) = {
    .engine = "simd",
    .name = "resize",
    .version = 2,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("Resize"),
                                   .input = HEFT_F32 | HEFT_BYTE_TYPES | HEFT_I32 | HEFT_I64}),
    .rejects = rejects,
    .input_layout = input_layout,
    .output_layout = output_layout,
    .estimate = HEFT_SIMD(estimate_stream),
    .state_size = sizeof(resize_state),
    .bind = bind,
    .run = run,
};
