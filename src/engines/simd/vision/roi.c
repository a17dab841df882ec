/* RoiAlign and MaxRoiPool. A bin is a weighted sum or a maximum over some rows and some columns of
 * the image, which is worked out for a vector of channels at a time. The bins of a region are then
 * transposed into the plain output. */
#include "ops/vision/roi.h"

#include <assert.h>

#include "engines/simd/movement/copy.h"
#include "engines/simd/reduce/fold.h"
#include "engines/simd/vec/lookup.h"
#include "engines/simd/vision/scratch.h"
#include "ops/nn/window.h"

enum {
    ROI_VECTORS = 4
};

/* A row or a column. */
typedef struct tap {
    int64_t offset;
    float weight;
} tap;

/* One bin along one axis. */
typedef struct bin_taps {
    int64_t count;
    bool clipped; /* a zero takes part in its maximum */
    tap taps[];
} bin_taps;

/* Each thread's scratch has the taps down, the taps across, and then the results for one region. */
typedef struct roi_state {
    int64_t tap_limits[2];
    size_t bin_bytes[2];
    size_t across_offset;
    size_t results_offset;
    size_t thread_bytes;
} roi_state;

/* Gathering a plain image's channels is slower than loading them, but saves converting it. */
static heft_layout input_layout(const heft_site *site, int input)
{
    const int64_t reads_per_output = 16;
    const heft_array *x = site->call.inputs[0];
    if (input > 0)
        return HEFT_PLAIN;
    bool reads_little =
        heft_array_count(site->call.outputs[0]) < heft_array_count(x) / reads_per_output;
    return reads_little && !HEFT_SIMD(channels_are_innermost)(x) ? HEFT_PLAIN : HEFT_CHANNELS_LAST;
}

static const char *rejects(const heft_site *site)
{
    const heft_array *x = site->call.inputs[0];
    if (heft_array_count(x) == 0)
        return "the input is empty";
    return heft_plane_size(x) > INT32_MAX / VEC_WIDTH ? "the image is too large" : NULL;
}

/* Where the number of samples follows the region, they are over half an element apart. */
static int64_t tap_limit(const heft_roi_params *params, int64_t size)
{
    if (!params->aligned)
        return size;
    return 2 *
           heft_min(params->samples > 0 ? params->samples : 2 * size + 4, HEFT_MOST_ROI_SAMPLES);
}

static heft_status bind(heft_site *site)
{
    roi_state *state = site->state;
    const heft_roi_params *params = site->call.params;
    for (int axis = 0; axis < 2; axis++) {
        state->tap_limits[axis] = tap_limit(params, site->call.inputs[0]->dims[2 + axis]);
        state->bin_bytes[axis] = sizeof(bin_taps) + (size_t)state->tap_limits[axis] * sizeof(tap);
    }
    int64_t results = heft_dims_product(site->call.outputs[0], 1, 4);
    state->thread_bytes = 0;
    heft_place_part(&state->thread_bytes, 1, state->bin_bytes[0]);
    state->across_offset =
        heft_place_part(&state->thread_bytes, params->bins[1], state->bin_bytes[1]);
    state->results_offset = heft_place_part(&state->thread_bytes, results, sizeof(float));
    site->scratch_bytes = (size_t)site->share.threads * state->thread_bytes;
    return HEFT_OK;
}

/* Neighbouring samples share elements. A zero weight stays apart, as it makes NaN of infinity. */
static void merge_tap(bin_taps *bin, tap next)
{
    for (int64_t i = heft_max(bin->count - 2, 0); i < bin->count; i++) {
        if (bin->taps[i].offset == next.offset && (bin->taps[i].weight > 0) == (next.weight > 0)) {
            bin->taps[i].weight += next.weight;
            return;
        }
    }
    bin->taps[bin->count++] = next;
}

static void list_samples(const heft_roi_span *span, int64_t index, int64_t stride, bool maximum,
                         bin_taps *bin)
{
    bin->count = 0;
    bin->clipped = span->samples == 0;
    for (int64_t sample = 0; sample < span->samples; sample++) {
        heft_roi_neighbours around;
        if (!heft_roi_find_neighbours(span, index, sample, &around)) {
            bin->clipped = true;
            continue;
        }
        for (int side = 0; side < 2; side++) {
            int64_t offset = around.indices[side] * stride;
            if (maximum)
                bin->taps[bin->count++] = (tap){offset, (float)around.weights[side]};
            else
                merge_tap(bin,
                          (tap){offset, (float)(around.weights[side] / (double)span->samples)});
        }
    }
}

static void list_taps(const heft_site *site, int64_t region, int axis, int64_t index, bin_taps *bin)
{
    const heft_roi_params *params = site->call.params;
    int64_t stride = site->call.inputs[0]->strides[2 + axis];
    if (params->aligned) {
        heft_roi_span span = heft_roi_measure(&site->call, region, axis);
        list_samples(&span, index, stride, params->maximum, bin);
    } else {
        heft_roi_range range = heft_roi_bin_range(&site->call, region, axis, index);
        bin->count = heft_max(range.end - range.first, 0);
        bin->clipped = bin->count == 0;
        for (int64_t i = 0; i < bin->count; i++)
            bin->taps[i] = (tap){(range.first + i) * stride, 1};
    }
    assert(bin->count <= ((const roi_state *)site->state)->tap_limits[axis]);
}

typedef struct bin_job {
    const float *image;
    const bin_taps *rows;
    const bin_taps *columns;
    int64_t channels;
    int64_t channel_stride;
    float *results;
} bin_job;

/* `vectors` vectors of channels from `channel` on. Only a lone one may be partial or strided. */
VEC_INLINE void reduce_channels(fold_kind kind, const bin_job *job, int64_t channel,
                                int64_t vectors)
{
    const int64_t lanes = vectors > 1 ? VEC_WIDTH : heft_min(job->channels - channel, VEC_WIDTH);
    const bool strided = vectors == 1 && job->channel_stride != 1;
    const ivec numbers = ivec_lane_numbers();
    const ivec places = (numbers & (numbers < (int32_t)lanes)) * (int32_t)job->channel_stride;
    vec totals[ROI_VECTORS];
    VEC_UNROLL
    for (int64_t k = 0; k < vectors; k++)
        totals[k] = job->rows->clipped || job->columns->clipped ? vec_zero() : fold_start(kind);
    for (int64_t r = 0; r < job->rows->count; r++) {
        const tap row = job->rows->taps[r];
        const float *line = job->image + row.offset + channel * job->channel_stride;
        for (int64_t c = 0; c < job->columns->count; c++) {
            const tap column = job->columns->taps[c];
            const vec weight = vec_broadcast(row.weight * column.weight);
            VEC_UNROLL
            for (int64_t k = 0; k < vectors; k++) {
                const float *from = line + column.offset + k * VEC_WIDTH;
                vec x = strided ? vec_gather(from, places) : vec_load_up_to(from, lanes);
                totals[k] = kind == FOLD_SUM ? vec_fma(x, weight, totals[k])
                                             : fold_join(kind, totals[k], x * weight);
            }
        }
    }
    VEC_UNROLL
    for (int64_t k = 0; k < vectors; k++)
        vec_store_up_to(job->results + channel + k * VEC_WIDTH, totals[k], lanes);
}

VEC_INLINE void reduce_bin(fold_kind kind, const bin_job *job)
{
    const int64_t group = (int64_t)ROI_VECTORS * VEC_WIDTH;
    int64_t channel = 0;
    for (; job->channel_stride == 1 && channel + group <= job->channels; channel += group)
        reduce_channels(kind, job, channel, ROI_VECTORS);
    for (; channel < job->channels; channel += VEC_WIDTH)
        reduce_channels(kind, job, channel, 1);
}

static void reduce_region(const heft_site *site, int64_t region, char *scratch)
{
    const roi_state *state = site->state;
    const heft_roi_params *params = site->call.params;
    const heft_array *x = site->call.inputs[0];
    char *across = scratch + state->across_offset;
    for (int64_t column = 0; column < params->bins[1]; column++)
        list_taps(site, region, 1, column,
                  (bin_taps *)(across + (size_t)column * state->bin_bytes[1]));

    bin_job job = {
        .image = heft_array_at(x, heft_roi_image(&site->call, region) * x->strides[0]),
        .rows = (bin_taps *)scratch,
        .channels = x->dims[1],
        .channel_stride = x->dims[1] > 1 ? x->strides[1] : 1,
        .results = (float *)(scratch + state->results_offset),
    };
    for (int64_t row = 0; row < params->bins[0]; row++) {
        list_taps(site, region, 0, row, (bin_taps *)scratch);
        for (int64_t column = 0; column < params->bins[1]; column++, job.results += job.channels) {
            job.columns = (bin_taps *)(across + (size_t)column * state->bin_bytes[1]);
            if (params->maximum)
                reduce_bin(FOLD_MAXIMUM, &job);
            else
                reduce_bin(FOLD_SUM, &job);
        }
    }
}

static void reduce_regions(const void *argument, int64_t first, int64_t end, int worker)
{
    const int64_t size = sizeof(float);
    const heft_site *site = argument;
    const roi_state *state = site->state;
    const heft_array *y = site->call.outputs[0];
    const int64_t channels = y->dims[1];
    const int64_t bins = heft_plane_size(y);
    char *scratch = (char *)site->scratch + (size_t)worker * state->thread_bytes;
    for (int64_t region = first; region < end; region++) {
        reduce_region(site, region, scratch);
        patch_operand to = {heft_array_at(y, region * channels * bins), size, bins * size};
        patch_operand from = {scratch + state->results_offset, channels * size, size};
        HEFT_SIMD(copy_patch)(to, from, channels, bins, size);
    }
}

static heft_status run(const heft_site *site)
{
    const int64_t output_cost = 8;
    const heft_array *y = site->call.outputs[0];
    HEFT_TRY(heft_roi_check(&site->call));
    int64_t cost = heft_round_up(y->dims[1], VEC_WIDTH) * heft_plane_size(y) * output_cost;
    heft_parallel_ranges(site->share, y->dims[0], cost, reduce_regions, site);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(roi) = {
    .engine = "simd",
    .name = "roi",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("RoiAlign", "MaxRoiPool"), .input = HEFT_F32}),
    .rejects = rejects,
    .input_layout = input_layout,
    .estimate = HEFT_SIMD(estimate_stream),
    .state_size = sizeof(roi_state),
    .bind = bind,
    .run = run,
};
