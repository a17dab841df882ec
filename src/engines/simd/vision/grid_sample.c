/* GridSample, channels-last. A point's weights are worked out once, for all its channels. */
#include "ops/vision/grid_sample.h"

#include "engines/simd/streaming.h"
#include "engines/simd/vision/sampling.h"

enum {
    MOST_AXES = 3,
    MOST_ELEMENTS = 4 * 4 * 4,
    POINT_COST = 64
};

static const char *rejects(const heft_site *site)
{
    const heft_array *x = site->call.inputs[0];
    if (x->type != site->call.inputs[1]->type)
        return "the grid has another type";
    if (heft_array_count(x) == 0)
        return "the input is empty";
    return x->rank > 2 + MOST_AXES ? "there are more than three spatial axes" : NULL;
}

static heft_layout input_layout(const heft_site *site, int input)
{
    (void)site;
    return input == 0 ? HEFT_CHANNELS_LAST : HEFT_PLAIN;
}

static heft_layout output_layout(const heft_site *site)
{
    (void)site;
    return HEFT_CHANNELS_LAST;
}

VEC_INLINE void sample_points(heft_type type, heft_interpolation mode, const heft_call *call,
                              int64_t first, int64_t end)
{
    const heft_grid_params *params = call->params;
    const heft_array *x = call->inputs[0];
    const int64_t channels = x->dims[1];
    const int64_t image_points = heft_plane_size(call->outputs[0]);
    const int64_t pixel_words = channels * heft_element_words(type);
    heft_weighted elements[MOST_ELEMENTS];
    heft_sampler sampler = {x, mode, params->outside, elements};
    for (int64_t image = first / image_points; first < end; image++) {
        const void *pixels = heft_array_at(x, image * x->strides[0]);
        for (; first < heft_min(end, (image + 1) * image_points); first++) {
            double point[MOST_AXES] = {0};
            heft_read_grid_point(call, type, first, point);
            heft_sampler_seek(&sampler, point);
            sample_channels(type, &sampler, pixels, channels,
                            (float *)call->outputs[0]->data + first * pixel_words);
        }
    }
}

static void sample_range(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const heft_call *call = argument;
    const heft_interpolation mode = ((const heft_grid_params *)call->params)->mode;
    const bool are_doubles = call->inputs[0]->type == HEFT_FLOAT64;
    if (are_doubles && mode == HEFT_LINEAR)
        sample_points(HEFT_FLOAT64, HEFT_LINEAR, call, first, end);
    else if (are_doubles)
        sample_points(HEFT_FLOAT64, mode, call, first, end);
    else if (mode == HEFT_LINEAR)
        sample_points(HEFT_FLOAT32, HEFT_LINEAR, call, first, end);
    else
        sample_points(HEFT_FLOAT32, mode, call, first, end);
}

static heft_status run(const heft_site *site)
{
    const heft_array *y = site->call.outputs[0];
    heft_parallel_ranges(site->share, y->dims[0] * heft_plane_size(y), POINT_COST + y->dims[1],
                         sample_range, &site->call);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(grid_sample) = {
    .engine = "simd",
    .name = "grid_sample",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("GridSample"), .input = HEFT_F32 | HEFT_F64}),
    .rejects = rejects,
    .input_layout = input_layout,
    .output_layout = output_layout,
    .estimate = HEFT_SIMD(estimate_stream),
    .run = run,
};
