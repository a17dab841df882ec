/* Resize of the spatial axes of a signal or a picture, with channels first or last. Each output row
 * is a blend of input rows, which is then resampled along its length. */
#include "ops/vision/resize.h"

#include "engines/simd/streaming.h"

/* For each output along an axis, up to `limit` weighted inputs. */
typedef struct tap_table {
    heft_resize_axis axis;
    int64_t limit;
    size_t offset; /* in scratch: a count for each output, and then the taps */
} tap_table;

/* In memory the input is [images, height, width, channels]; plain data has one channel. */
typedef struct resize_state {
    int64_t images;
    int64_t channels;
    tap_table down;
    tap_table across;
    size_t lines_offset; /* in scratch: a blended row for each worker */
    size_t line_bytes;
} resize_state;

static const char *rejects(const heft_site *site)
{
    const heft_resize_params *params = site->call.params;
    const heft_array *x = site->call.inputs[HEFT_RESIZE_X];
    if (x->rank != 3 && x->rank != 4)
        return "there are not one or two spatial axes";
    if (params->coordinates == HEFT_TF_CROP_AND_RESIZE || params->exclude_outside)
        return "an output may lie outside the input";
    heft_resize_axis axes[HEFT_MAX_RANK];
    heft_resize_axes(&site->call, axes);
    if (!heft_resize_keeps(&axes[0]) || !heft_resize_keeps(&axes[1]))
        return "the batch or the channels are resized";
    return NULL;
}

/* Returns where the table ends. */
static size_t place_table(tap_table *table, const heft_resize_params *params, heft_resize_axis axis,
                          size_t offset)
{
    *table = (tap_table){axis, heft_resize_tap_limit(params, &axis), offset};
    size_t each = sizeof(int64_t) + (size_t)table->limit * sizeof(heft_weighted);
    return (size_t)heft_round_up((int64_t)(offset + (size_t)axis.output * each), HEFT_ALIGNMENT);
}

static heft_status bind(heft_site *site)
{
    resize_state *state = site->state;
    const heft_call *call = &site->call;
    const heft_array *x = call->inputs[HEFT_RESIZE_X];
    bool plain = heft_is_dense(x) && heft_is_dense(call->outputs[0]);
    state->images = plain ? x->dims[0] * x->dims[1] : x->dims[0];
    state->channels = plain ? 1 : x->dims[1];

    heft_resize_axis axes[HEFT_MAX_RANK];
    heft_resize_axes(call, axes);
    heft_resize_axis height = x->rank == 4 ? axes[2] : (heft_resize_axis){1, 1, 1, 1, 0, 1};
    size_t used = place_table(&state->down, call->params, height, 0);
    state->lines_offset = place_table(&state->across, call->params, axes[x->rank - 1], used);
    int64_t line = state->across.axis.input * state->channels * (int64_t)sizeof(float);
    state->line_bytes = (size_t)heft_round_up(line, HEFT_ALIGNMENT);
    site->scratch_bytes = state->lines_offset + (size_t)site->share.threads * state->line_bytes;
    return HEFT_OK;
}

static int64_t *tap_counts(const heft_site *site, const tap_table *table)
{
    return (int64_t *)((char *)site->scratch + table->offset);
}

static heft_weighted *taps_of(const heft_site *site, const tap_table *table, int64_t output)
{
    return (heft_weighted *)(tap_counts(site, table) + table->axis.output) + output * table->limit;
}

static void fill_table(const heft_site *site, const tap_table *table)
{
    for (int64_t i = 0; i < table->axis.output; i++)
        tap_counts(site, table)[i] =
            heft_resize_taps(site->call.params, &table->axis, i, taps_of(site, table, i));
}

/* The weighted sum of one or more of the runs of `length` floats that make up `from`. */
VEC_INLINE void blend(float *to, const float *from, int64_t length, const heft_weighted *taps,
                      int64_t count)
{
    const float *first = from + taps[0].offset * length;
    const float first_weight = (float)taps[0].weight;
    for (int64_t i = 0; i < length; i += VEC_WIDTH) {
        vec sum = vec_load_up_to(first + i, length - i) * first_weight;
        for (int64_t t = 1; t < count; t++) {
            vec x = vec_load_up_to(from + taps[t].offset * length + i, length - i);
            sum = vec_fma(x, vec_broadcast((float)taps[t].weight), sum);
        }
        vec_store_up_to(to + i, sum, length - i);
    }
}

static void resample_line(const heft_site *site, float *to, const float *line)
{
    const resize_state *state = site->state;
    const int64_t channels = state->channels;
    const int64_t *counts = tap_counts(site, &state->across);
    const heft_weighted *taps = taps_of(site, &state->across, 0);
    for (int64_t i = 0; i < state->across.axis.output; i++, taps += state->across.limit) {
        if (channels > 1) {
            blend(to + i * channels, line, channels, taps, counts[i]);
            continue;
        }
        float sum = line[taps[0].offset] * (float)taps[0].weight;
        for (int64_t t = 1; t < counts[i]; t++)
            sum += line[taps[t].offset] * (float)taps[t].weight;
        to[i] = sum;
    }
}

static void resize_rows(const void *argument, int64_t first, int64_t end, int worker)
{
    const heft_site *site = argument;
    const resize_state *state = site->state;
    const heft_resize_axis *height = &state->down.axis;
    int64_t from_length = state->across.axis.input * state->channels;
    int64_t to_length = state->across.axis.output * state->channels;
    size_t own = state->lines_offset + (size_t)worker * state->line_bytes;
    float *blended = (float *)((char *)site->scratch + own);
    const float *x = site->call.inputs[HEFT_RESIZE_X]->data;
    float *y = site->call.outputs[0]->data;
    for (int64_t row = first; row < end; row++) {
        const float *image = x + row / height->output * height->input * from_length;
        const heft_weighted *taps = taps_of(site, &state->down, row % height->output);
        int64_t count = tap_counts(site, &state->down)[row % height->output];
        if (count > 1)
            blend(blended, image, from_length, taps, count);
        const float *line = count > 1 ? blended : image + taps[0].offset * from_length;
        resample_line(site, y + row * to_length, line);
    }
}

static heft_status run(const heft_site *site)
{
    const resize_state *state = site->state;
    fill_table(site, &state->down);
    fill_table(site, &state->across);
    int64_t cost = state->across.axis.output * heft_round_up(state->channels, VEC_WIDTH);
    int64_t rows = state->images * state->down.axis.output;
    HEFT_SIMD(for_ranges)(site->share, rows, cost, resize_rows, site);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(resize) = {
    .engine = "simd",
    .name = "resize",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("Resize"), .input = HEFT_F32}),
    .rejects = rejects,
    .input_layout = HEFT_SIMD(nearest_input_layout),
    .output_layout = HEFT_SIMD(nearest_layout),
    .estimate = HEFT_SIMD(estimate_stream),
    .state_size = sizeof(resize_state),
    .bind = bind,
    .run = run,
};
