/* A pixel of many channels is blended by itself. Otherwise a vector holds a group of outputs, whose
 * inputs are picked from one window if they lie close together, or else gathered. */
#include "engines/simd/vision/resample.h"

#include <math.h>

#include "engines/simd/vec/lookup.h"
#include "engines/simd/vision/scratch.h"

enum {
    BLEND_VECTORS = 4,
    CHUNK_INPUTS = 4096,        /* elements; the aim */
    CHUNK_STEPS = 256,          /* likewise */
    LEAST_LANES = VEC_WIDTH / 4 /* in a group, for a window to beat a gather */
};

typedef struct group {
    int32_t base; /* of its window */
    int32_t lanes;
} group;

/* One tap of each output in a group. A lane that has run out of taps has the weight zero. */
typedef struct step {
    ivec indices;
    vec weights;
} step;

/* Only a lone vector may be partial. */
VEC_INLINE void blend_vectors(elements to, elements from, int64_t at, int vectors, int64_t left,
                              const resample_tap *taps, int64_t count)
{
    vec sums[BLEND_VECTORS] = {0};
    for (int64_t t = 0; t < count; t++) {
        vec weight = vec_broadcast(taps[t].weight);
        VEC_UNROLL
        for (int64_t k = 0; k < vectors; k++)
            sums[k] = vec_fma(load_elements(from, taps[t].offset + at + k * VEC_WIDTH, left),
                              weight, sums[k]);
    }
    VEC_UNROLL
    for (int64_t k = 0; k < vectors; k++)
        store_elements(to, at + k * VEC_WIDTH, sums[k], left);
}

VEC_INLINE void blend(elements to, elements from, int64_t length, const resample_tap *taps,
                      int64_t count)
{
    const int64_t block = (int64_t)BLEND_VECTORS * VEC_WIDTH;
    int64_t at = 0;
    for (; at + block <= length; at += block)
        blend_vectors(to, from, at, BLEND_VECTORS, VEC_WIDTH, taps, count);
    for (; at < length; at += VEC_WIDTH)
        blend_vectors(to, from, at, 1, length - at, taps, count);
}

void HEFT_SIMD(blend_runs)(float *to, elements from, int64_t length, const resample_tap *taps,
                           int64_t count)
{
    if (from.type == HEFT_FLOAT32)
        blend(floats_at(to), floats_at(from.data), length, taps, count);
    else
        blend(floats_at(to), from, length, taps, count);
}

/* ---- Tables ---- */

static bool has_wide_pixels(const resample_plan *plan)
{
    return plan->channels > VEC_WIDTH / 2;
}

static bool fits_a_window(const resample_plan *plan)
{
    return plan->limit * plan->channels <= VEC_WINDOW;
}

void HEFT_SIMD(plan_resampling)(resample_plan *plan, const heft_resize_params *params,
                                heft_resize_axis axis, int64_t channels)
{
    const int64_t least_outputs = 8;
    *plan = (resample_plan){params, axis, channels, heft_resize_tap_limit(params, &axis)};
    double most = (double)axis.output / (double)axis.input * CHUNK_INPUTS / (double)channels;
    most = fmin(most, (double)CHUNK_STEPS * VEC_WIDTH / (double)plan->limit);
    int64_t chunks = heft_ceil_div(axis.output, heft_max((int64_t)most, least_outputs));
    plan->chunk_outputs = heft_ceil_div(axis.output, chunks);

    int64_t lanes = fits_a_window(plan) ? LEAST_LANES : VEC_WIDTH;
    int64_t groups =
        has_wide_pixels(plan) ? 0 : heft_ceil_div(plan->chunk_outputs * channels, lanes);
    size_t *used = &plan->table_bytes;
    heft_place_part(used, 1, sizeof(resample_table));
    plan->counts_offset = heft_place_part(used, plan->chunk_outputs, sizeof(int64_t));
    plan->taps_offset =
        heft_place_part(used, plan->chunk_outputs * plan->limit, sizeof(resample_tap));
    plan->exact_offset = heft_place_part(used, plan->limit, sizeof(heft_weighted));
    plan->groups_offset = heft_place_part(used, groups, sizeof(group));
    plan->steps_offset = heft_place_part(used, groups * plan->limit, sizeof(step));
}

static void *part_of(const resample_table *table, size_t offset)
{
    return (char *)table + offset;
}

static void list_taps(const resample_plan *plan, resample_table *table)
{
    int64_t *counts = part_of(table, plan->counts_offset);
    resample_tap *taps = part_of(table, plan->taps_offset);
    heft_weighted *exact = part_of(table, plan->exact_offset);
    int64_t first = plan->axis.input - 1;
    int64_t last = 0;
    for (int64_t i = 0; i < table->outputs; i++) {
        int64_t output = table->chunk * plan->chunk_outputs + i;
        counts[i] = heft_resize_taps(plan->params, &plan->axis, output, exact);
        table->extrapolates |= counts[i] == 0;
        for (int64_t t = 0; t < counts[i]; t++) {
            taps[i * plan->limit + t] = (resample_tap){exact[t].offset, (float)exact[t].weight};
            first = heft_min(first, exact[t].offset);
            last = heft_max(last, exact[t].offset);
        }
    }
    table->first = first * plan->channels;
    table->length = heft_max(last - first + 1, 1) * plan->channels;
    for (int64_t i = 0; i < table->outputs; i++)
        for (resample_tap *tap = taps + i * plan->limit; tap < taps + i * plan->limit + counts[i];
             tap++)
            tap->offset = (tap->offset - first) * plan->channels;
}

/* An element of a chunk's output. */
typedef struct cursor {
    int64_t output;
    int64_t channel;
} cursor;

static void advance(const resample_plan *plan, cursor *at)
{
    if (++at->channel == plan->channels)
        *at = (cursor){at->output + 1, 0};
}

/* The longest group that starts at an element. An output's taps are in rising order. */
static group measure_group(const resample_plan *plan, const resample_table *table, cursor at)
{
    const int64_t *counts = part_of(table, plan->counts_offset);
    const resample_tap *taps = part_of(table, plan->taps_offset);
    int64_t low = table->length - 1;
    int64_t high = 0;
    int lanes = 0;
    for (; lanes < VEC_WIDTH && at.output < table->outputs; lanes++, advance(plan, &at)) {
        if (table->gathers || counts[at.output] == 0)
            continue;
        const resample_tap *own = taps + at.output * plan->limit;
        int64_t new_low = heft_min(low, own[0].offset + at.channel);
        int64_t new_high = heft_max(high, own[counts[at.output] - 1].offset + at.channel);
        if (new_high - new_low >= VEC_WINDOW)
            break;
        low = new_low;
        high = new_high;
    }
    /* A window that starts on a whole vector is quicker to load. */
    int64_t aligned = low - low % VEC_WIDTH;
    int64_t base = high - aligned < VEC_WINDOW ? aligned : low;
    return (group){table->gathers ? 0 : (int32_t)base, lanes};
}

/* False if some group would be too short. */
static bool list_groups(const resample_plan *plan, resample_table *table)
{
    const int64_t *counts = part_of(table, plan->counts_offset);
    const resample_tap *taps = part_of(table, plan->taps_offset);
    group *groups = part_of(table, plan->groups_offset);
    step *steps = part_of(table, plan->steps_offset);
    table->group_count = 0;
    for (cursor at = {0}; at.output < table->outputs; steps += plan->limit) {
        group next = measure_group(plan, table, at);
        groups[table->group_count++] = next;
        memset(steps, 0, (size_t)plan->limit * sizeof *steps);
        for (int lane = 0; lane < next.lanes; lane++, advance(plan, &at)) {
            const resample_tap *own = taps + at.output * plan->limit;
            for (int64_t t = 0; t < counts[at.output]; t++) {
                steps[t].indices[lane] = (int32_t)(own[t].offset + at.channel - next.base);
                steps[t].weights[lane] = own[t].weight;
            }
        }
        if (next.lanes < LEAST_LANES && at.output < table->outputs)
            return false;
    }
    return true;
}

void HEFT_SIMD(fill_resample_table)(const resample_plan *plan, int64_t chunk, resample_table *table)
{
    int64_t outputs =
        heft_min(plan->chunk_outputs, plan->axis.output - chunk * plan->chunk_outputs);
    *table = (resample_table){.chunk = chunk, .outputs = outputs};
    list_taps(plan, table);
    if (has_wide_pixels(plan) || (fits_a_window(plan) && list_groups(plan, table)))
        return;
    table->gathers = true;
    list_groups(plan, table);
}

/* ---- Resampling ---- */

VEC_INLINE void resample_pixels(const resample_plan *plan, const resample_table *table, elements to,
                                const float *from)
{
    const int64_t *counts = part_of(table, plan->counts_offset);
    const resample_tap *taps = part_of(table, plan->taps_offset);
    const int64_t channels = plan->channels;
    const int64_t limit = plan->limit;
    for (int64_t i = 0; i < table->outputs; i++, taps += limit) {
        if (limit > 1 || counts[i] == 0) {
            blend(to, floats_at(from), channels, taps, counts[i]);
        } else {
            const float *pixel = from + taps->offset;
            for (int64_t c = 0; c < channels; c += VEC_WIDTH)
                store_elements(to, c, vec_load_up_to(pixel + c, channels - c), channels - c);
        }
        to = elements_after(to, channels);
    }
}

/* `limit` and `gathers` are the plan's and the table's, and may be constants. */
VEC_INLINE void resample_groups(const resample_plan *plan, const resample_table *table, elements to,
                                const float *from, int64_t limit, bool gathers)
{
    const group *groups = part_of(table, plan->groups_offset);
    const step *steps = part_of(table, plan->steps_offset);
    const int64_t length = table->length;
    const int64_t total = table->outputs * plan->channels;
    for (int64_t at = 0; at < total; at += groups->lanes, groups++, steps += limit) {
        vec_window window = vec_window_at(from + groups->base, length - groups->base);
        vec sum = vec_zero();
        for (int64_t t = 0; t < limit; t++) {
            vec x =
                gathers ? vec_gather(from, steps[t].indices) : vec_pick(window, steps[t].indices);
            vec_mask is_unused = vec_equal(steps[t].weights, vec_zero());
            sum = limit == 1 ? x : vec_select(is_unused, sum, vec_fma(x, steps[t].weights, sum));
        }
        store_elements(to, at, sum, total - at);
    }
}

VEC_INLINE void resample(const resample_plan *plan, const resample_table *table, elements to,
                         const float *from)
{
    if (has_wide_pixels(plan))
        resample_pixels(plan, table, to, from);
    else if (table->gathers)
        resample_groups(plan, table, to, from, plan->limit, true);
    else if (plan->limit == 1)
        resample_groups(plan, table, to, from, 1, false);
    else if (plan->limit == 2)
        resample_groups(plan, table, to, from, 2, false);
    else
        resample_groups(plan, table, to, from, plan->limit, false);
}

static void extrapolate(const resample_plan *plan, const resample_table *table, float *to)
{
    const int64_t *counts = part_of(table, plan->counts_offset);
    for (int64_t i = 0; i < table->outputs; i++)
        for (int64_t c = 0; counts[i] == 0 && c < plan->channels; c++)
            to[i * plan->channels + c] = (float)plan->params->extrapolation;
}

void HEFT_SIMD(resample_chunk)(const resample_plan *plan, const resample_table *table, elements to,
                               const float *from)
{
    if (to.type != HEFT_FLOAT32) {
        resample(plan, table, to, from);
        return;
    }
    resample(plan, table, floats_at(to.data), from);
    if (table->extrapolates)
        extrapolate(plan, table, to.data);
}
