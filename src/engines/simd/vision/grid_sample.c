/* GridSample. A point's weights are worked out once, for all its channels. Those make vectors in a
 * channels-last image. A plain one is read a few planes at a time where vectors would not repay
 * converting it. */
#include "ops/vision/grid_sample.h"

#include "engines/simd/streaming.h"
#include "engines/simd/vision/sampling.h"

enum {
    MOST_AXES = 3,
    MOST_ELEMENTS = 4 * 4 * 4,
    POINT_COST = 64,
    PLANAR_ELEMENTS = 4,
    PLANAR_POINTS = 2048, /* in a task */
    PLANES_TOGETHER = 4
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

static bool suits_planes(const heft_call *call)
{
    const heft_interpolation mode = ((const heft_grid_params *)call->params)->mode;
    const heft_array *x = call->inputs[0];
    const bool has_few_elements = mode == HEFT_NEAREST || (mode == HEFT_LINEAR && x->rank <= 4);
    return has_few_elements && (x->type == HEFT_FLOAT64 || x->dims[1] <= PLANES_TOGETHER);
}

static heft_layout output_layout(const heft_site *site)
{
    return suits_planes(&site->call) ? HEFT_SIMD(nearest_layout)(site) : HEFT_CHANNELS_LAST;
}

static heft_layout input_layout(const heft_site *site, int input)
{
    return input == 0 ? output_layout(site) : HEFT_PLAIN;
}

static bool reads_planes(const heft_call *call)
{
    return suits_planes(call) && heft_is_dense(call->inputs[0]) && heft_is_dense(call->outputs[0]);
}

/* ---- Planes ---- */

typedef struct sampled_point {
    heft_weighted elements[PLANAR_ELEMENTS];
    int64_t count;
} sampled_point;

/* `planes` is a constant. */
VEC_INLINE void sample_planes(heft_type type, int planes, const sampled_point *points,
                              int64_t count, const void *x, int64_t x_plane, void *y,
                              int64_t y_plane)
{
    for (int64_t i = 0; i < count; i++) {
        double sums[PLANES_TOGETHER] = {0};
        for (int64_t k = 0; k < points[i].count; k++) {
            const heft_weighted element = points[i].elements[k];
            VEC_UNROLL
            for (int p = 0; p < planes; p++)
                sums[p] += element.weight * heft_load_real(type, x, p * x_plane + element.offset);
        }
        VEC_UNROLL
        for (int p = 0; p < planes; p++)
            heft_store_real(type, y, p * y_plane + i, sums[p]);
    }
}

VEC_INLINE void sample_image(heft_type type, const heft_call *call, int64_t image, int64_t first,
                             int64_t count, sampled_point *points)
{
    const heft_grid_params *params = call->params;
    const heft_array *x = call->inputs[0];
    const heft_array *y = call->outputs[0];
    const int64_t x_plane = heft_plane_size(x);
    const int64_t y_plane = heft_plane_size(y);
    heft_sampler sampler = {x, params->mode == HEFT_NEAREST ? HEFT_NEAREST : HEFT_LINEAR,
                            params->outside};
    for (int64_t i = 0; i < count; i++) {
        double point[MOST_AXES] = {0};
        heft_read_grid_point(call, type, image * y_plane + first + i, point);
        sampler.elements = points[i].elements;
        heft_sampler_seek(&sampler, point);
        points[i].count = sampler.count;
    }
    const int64_t end = (image + 1) * x->dims[1];
    for (int64_t plane = image * x->dims[1]; plane < end;) {
        const void *from = heft_array_at(x, plane * x_plane);
        void *to = heft_array_at(y, plane * y_plane + first);
        const bool are_several = plane + PLANES_TOGETHER <= end;
        if (are_several)
            sample_planes(type, PLANES_TOGETHER, points, count, from, x_plane, to, y_plane);
        else
            sample_planes(type, 1, points, count, from, x_plane, to, y_plane);
        plane += are_several ? PLANES_TOGETHER : 1;
    }
}

static void sample_range_by_planes(const void *argument, int64_t first, int64_t end, int worker)
{
    const heft_site *site = argument;
    const heft_call *call = &site->call;
    const int64_t image_points = heft_plane_size(call->outputs[0]);
    sampled_point *points = (sampled_point *)site->scratch + worker * PLANAR_POINTS;
    for (int64_t count; first < end; first += count) {
        const int64_t start = first % image_points;
        count = heft_min(heft_min(end - first, image_points - start), PLANAR_POINTS);
        if (call->inputs[0]->type == HEFT_FLOAT64)
            sample_image(HEFT_FLOAT64, call, first / image_points, start, count, points);
        else
            sample_image(HEFT_FLOAT32, call, first / image_points, start, count, points);
    }
}

/* ---- Channels-last ---- */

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
    const heft_call *call = &((const heft_site *)argument)->call;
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

/* ---- The entry ---- */

static heft_status bind(heft_site *site)
{
    if (reads_planes(&site->call))
        site->scratch_bytes = (size_t)site->share.threads * PLANAR_POINTS * sizeof(sampled_point);
    return HEFT_OK;
}

static heft_status run(const heft_site *site)
{
    const heft_array *y = site->call.outputs[0];
    heft_parallel_ranges(site->share, y->dims[0] * heft_plane_size(y), POINT_COST + y->dims[1],
                         reads_planes(&site->call) ? sample_range_by_planes : sample_range, site);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(grid_sample) = {
    .engine = "simd",
    .name = "grid_sample",
    .version = 2,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("GridSample"), .input = HEFT_F32 | HEFT_F64}),
    .rejects = rejects,
    .input_layout = input_layout,
    .output_layout = output_layout,
    .estimate = HEFT_SIMD(estimate_stream),
    .bind = bind,
    .run = run,
};
