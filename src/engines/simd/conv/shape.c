#include "engines/simd/conv/shape.h"

#include "engines/simd/gemm/format.h"

heft_conv_shape HEFT_SIMD(conv_shape)(const heft_call *call)
{
    static const heft_window_axis single = {
        .input = 1, .output = 1, .taps = 1, .stride = 1, .dilation = 1};
    const heft_conv_params *params = call->params;
    heft_window window = heft_conv_window(call);
    return (heft_conv_shape){
        .images = call->outputs[0]->dims[0],
        .groups = params->groups,
        .channels = call->inputs[HEFT_CONV_X]->dims[1],
        .filters = call->outputs[0]->dims[1],
        .z = window.rank >= 3 ? window.axes[window.rank - 3] : single,
        .y = window.rank >= 2 ? window.axes[window.rank - 2] : single,
        .x = window.axes[window.rank - 1],
    };
}

const char *HEFT_SIMD(conv3d_rejects)(const heft_site *site)
{
    const heft_array *x = site->call.inputs[HEFT_CONV_X];
    if (x->rank > 5)
        return "it takes only up to three spatial axes";
    if (heft_array_count(x) == 0 || heft_array_count(site->call.inputs[HEFT_CONV_W]) == 0)
        return "an input is empty";
    return NULL;
}

const char *HEFT_SIMD(conv_rejects)(const heft_site *site)
{
    if (site->call.inputs[HEFT_CONV_X]->rank > 4)
        return "it takes only one or two spatial axes";
    return HEFT_SIMD(conv3d_rejects)(site);
}

const char *HEFT_SIMD(padded_conv_rejects)(const heft_site *site)
{
    const char *reason = HEFT_SIMD(conv_rejects)(site);
    if (reason)
        return reason;
    const double slack = 1 << 20;
    heft_conv_shape shape = HEFT_SIMD(conv_shape)(&site->call);
    double padded = (double)heft_window_reach(&shape.y) * (double)heft_window_reach(&shape.x);
    double pixels = (double)(shape.y.input * shape.x.input + shape.y.output * shape.x.output);
    return padded > 16 * pixels + slack ? "the padding dwarfs the image" : NULL;
}

heft_layout HEFT_SIMD(conv_input_layout)(const heft_site *site, int input)
{
    if (input == HEFT_CONV_W)
        return heft_constant_input(site, input) ? HEFT_PACKED : HEFT_STRIDED;
    return input == HEFT_CONV_BIAS ? HEFT_PLAIN : HEFT_CHANNELS_LAST;
}

heft_layout HEFT_SIMD(conv_output_layout)(const heft_site *site)
{
    (void)site;
    return HEFT_CHANNELS_LAST;
}

heft_row_map HEFT_SIMD(map_windows)(const heft_conv_shape *shape, int64_t height, int64_t width,
                                    int64_t pixel_size)
{
    int64_t line = width * pixel_size;
    /* A stride that is never taken may be of any size. */
    heft_row_map map = {
        .line_rows = shape->x.output,
        .plane_lines = shape->y.output,
        .row_stride = heft_min(shape->x.stride, width) * pixel_size,
        .line_stride = heft_min(shape->y.stride, height) * line,
        .plane_stride = height * line,
    };
    bool even = map.line_stride == map.line_rows * map.row_stride &&
                map.plane_stride == map.plane_lines * map.line_stride;
    return even ? heft_evenly_spaced_rows(map.row_stride) : map;
}

heft_array HEFT_SIMD(as_2d)(const heft_array *array)
{
    heft_array result = *array;
    if (array->rank == 3) {
        result.rank = 4;
        result.dims[2] = 1;
        result.strides[2] = 0;
        result.dims[3] = array->dims[2];
        result.strides[3] = array->strides[2];
    }
    return result;
}

heft_matrix_stack HEFT_SIMD(filter_stack)(const heft_array *filter, int64_t groups)
{
    heft_array w = HEFT_SIMD(as_2d)(filter);
    int64_t columns = w.dims[0] / groups;
    const int y = w.rank - 2;
    const int x = w.rank - 1;
    return (heft_matrix_stack){
        .first = {w.data, w.dims[1], columns, w.strides[1], w.strides[0]},
        .groups = groups,
        .group_stride = columns * w.strides[0],
        .taps = {heft_dims_product(&w, 2, x), w.dims[x]},
        .tap_strides = {w.strides[y], w.strides[x]},
        .format = &HEFT_SIMD(f32),
        .plane_lines = w.rank == 5 ? w.dims[y] : 0,
        .plane_stride = w.rank == 5 ? w.strides[2] : 0,
    };
}

int64_t HEFT_SIMD(filter_scratch)(const heft_site *site, const heft_matrix_stack *stack)
{
    return heft_constant_input(site, HEFT_CONV_W) ? 0 : HEFT_SIMD(packed_size)(stack);
}

double HEFT_SIMD(filter_packing_us)(const heft_site *site)
{
    const double weights_per_us = 1500;
    if (heft_constant_input(site, HEFT_CONV_W))
        return 0;
    return (double)heft_array_count(site->call.inputs[HEFT_CONV_W]) / weights_per_us /
           site->share.threads;
}

const float *HEFT_SIMD(packed_filter)(const heft_site *site, const heft_matrix_stack *stack,
                                      int width, int64_t scratch_at)
{
    if (site->prepared.packed[0])
        return site->prepared.packed[0];
    float *packed = (float *)site->scratch + scratch_at;
    HEFT_SIMD(pack_stack)(stack, width, site->share, packed);
    return packed;
}

heft_status HEFT_SIMD(prepare_depthwise)(heft_site *site, heft_weights *weights)
{
    const heft_array *filter = heft_constant_input(site, HEFT_CONV_W);
    heft_matrix_stack stack = HEFT_SIMD(filter_stack)(filter, 1);
    return HEFT_SIMD(prepare_panels)(site, weights, "simd.filter_panels", filter, &stack,
                                     VEC_WIDTH);
}
