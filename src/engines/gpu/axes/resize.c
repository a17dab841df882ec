/* Resize. The reference finds coordinates in doubles, which a device may lack. But along each axis
 * they lie on a line, which the device can follow in fixed point. */
#include "ops/vision/resize.h"

#include <math.h>

#include "engines/gpu/axes/windows.h"

enum {
    /* Coordinates up to here leave room in 64 bits for their fractions, and for a sum of two. */
    FARTHEST = 1 << 21,

    MOST_TAPS = 1 << 10
};

static const int64_t one = INT64_C(1) << HEFT_FRACTION_BITS;

static bool crops(const heft_site *site)
{
    return ((const heft_resize_params *)site->call.params)->coordinates == HEFT_TF_CROP_AND_RESIZE;
}

/* heft_resize_axes, with the host's copy of the roi. */
static void describe_axes(const heft_site *site, heft_resize_axis axes[HEFT_MAX_RANK])
{
    const heft_array *inputs[HEFT_RESIZE_SIZES + 1];
    heft_call call = site->call;
    for (int i = 0; i < call.input_count; i++)
        inputs[i] = i == HEFT_RESIZE_ROI ? heft_constant_input(site, i) : call.inputs[i];
    call.inputs = inputs;
    heft_resize_axes(&call, axes);
}

/* Finds the outputs that are not extrapolated. For nearest, it also moves the origin to where
 * rounding down picks the reference's element for each of them, if there is such a place. */
static bool match_reference(const heft_resize_params *params, const heft_resize_axis *axis,
                            heft_resize_line *line)
{
    heft_resize_params picking = *params;
    picking.mode = HEFT_NEAREST;
    int64_t lowest = INT64_MIN;
    int64_t highest = INT64_MAX;
    line->end_inside = 0;
    for (int32_t output = 0; output < axis->output; output++) {
        heft_weighted picked;
        if (heft_resize_taps(&picking, axis, output, &picked) == 0)
            continue;
        if (line->end_inside == 0)
            line->first_inside = output;
        line->end_inside = output + 1;

        /* The device clamps, so the end elements have no outer bound. */
        int64_t exact = picked.offset * one - output * line->slope;
        if (picked.offset > 0)
            lowest = heft_max(lowest, exact);
        if (picked.offset < axis->input - 1)
            highest = heft_min(highest, exact + one - 1);
    }
    if (params->mode != HEFT_NEAREST)
        return true;
    line->origin = heft_clamp(line->origin, lowest, highest);
    return lowest <= highest;
}

/* NULL, or why the axis has no line. */
static const char *find_line(const heft_resize_params *params, const heft_resize_axis *axis,
                             heft_resize_line *line)
{
    *line = (heft_resize_line){0, one, 0, (int32_t)axis->output, .taps = 1, .narrowing = 1};
    if (heft_resize_keeps(axis))
        return NULL;

    /* This far out, the reference no longer snaps coordinates to halves. */
    double near = heft_resize_source(params, axis, FARTHEST);
    double far = heft_resize_source(params, axis, 2.0 * FARTHEST);
    double slope = (far - near) / FARTHEST;
    double origin = 2 * near - far;
    double extent = fabs(origin) + fabs(slope) * (double)axis->output;
    if (!(extent < FARTHEST) || heft_max(axis->input, axis->output) > FARTHEST)
        return "an axis is too long";
    if (heft_resize_tap_limit(params, axis) > MOST_TAPS)
        return "the filter is too wide";

    line->slope = llround(slope * (double)one);
    line->origin = llround(origin * (double)one);
    line->taps = (int32_t)heft_resize_tap_limit(params, axis);
    if (params->antialias)
        line->narrowing = (float)fmin(axis->numerator / axis->denominator, 1);
    bool needs_match =
        params->mode == HEFT_NEAREST || params->coordinates == HEFT_TF_CROP_AND_RESIZE;
    if (needs_match && !match_reference(params, axis, line))
        return "the nearest elements cannot be picked exactly without doubles";
    return NULL;
}

/* The places in memory from the first axis that changes to just past the last. */
typedef struct changing {
    int order[HEFT_MAX_RANK];
    int first;
    int end;
} changing;

static changing find_changing(const heft_resize_axis *axes, int rank, heft_layout layout)
{
    changing found = {.end = rank};
    heft_windows_order(layout, rank, found.order);
    while (found.end > 0 && heft_resize_keeps(&axes[found.order[found.end - 1]]))
        found.end--;
    while (found.first < found.end && heft_resize_keeps(&axes[found.order[found.first]]))
        found.first++;
    return found;
}

static const char *rejects(const heft_site *site)
{
    const char *reason = heft_axes_rejects(site);
    if (reason)
        return reason;
    if (crops(site) && heft_optional_input(&site->call, HEFT_RESIZE_ROI) &&
        !heft_constant_input(site, HEFT_RESIZE_ROI))
        return "the roi is not a constant";

    int rank = site->call.inputs[HEFT_RESIZE_X]->rank;
    heft_resize_axis axes[HEFT_MAX_RANK];
    describe_axes(site, axes);
    for (heft_layout layout = HEFT_PLAIN; layout <= HEFT_CHANNELS_LAST; layout++) {
        changing places = find_changing(axes, rank, layout);
        if (places.end - places.first > HEFT_BOX_AXES)
            return "the axes that change are not among three neighbours";
    }
    for (int axis = 0; axis < rank && !reason; axis++) {
        heft_resize_line line;
        reason = find_line(site->call.params, &axes[axis], &line);
    }
    return reason;
}

static heft_layout input_layout(const heft_site *site, int input)
{
    if (input == HEFT_RESIZE_ROI)
        return heft_constant_input(site, input) ? HEFT_PACKED : HEFT_STRIDED;
    return input == HEFT_RESIZE_X ? heft_axes_nearest_layout(site) : HEFT_PLAIN;
}

static heft_status prepare(heft_site *site, heft_weights *weights)
{
    (void)weights;
    return heft_gpu_function(site, 0, &heft_windows_source, "resize");
}

static heft_status bind(heft_site *site)
{
    static const heft_resize_axis unused = {1, 1, 1, 1, 0, 1};
    const heft_resize_params *resize = site->call.params;
    heft_resize_axis axes[HEFT_MAX_RANK];
    describe_axes(site, axes);
    changing places =
        find_changing(axes, site->call.inputs[HEFT_RESIZE_X]->rank, heft_windows_layout(site));

    heft_resample_params *params = site->state;
    *params = (heft_resample_params){
        .boxes = heft_windows_boxes(site, places.order, places.first, places.end),
        .reach = (int32_t)resize->mode,
        .excludes_outside = resize->exclude_outside,
        .cubic_a = (float)resize->cubic_a,
        .extrapolation = (float)resize->extrapolation,
    };
    for (int i = 0; i < HEFT_BOX_AXES; i++) {
        int place = places.end - HEFT_BOX_AXES + i;
        const heft_resize_axis *axis = place < places.first ? &unused : &axes[places.order[place]];
        const char *reason = find_line(resize, axis, &params->lines[i]);
        if (reason)
            return heft_fail(site->call.error, HEFT_UNSUPPORTED, "%s", reason);
    }
    return HEFT_OK;
}

static heft_status run(const heft_site *site)
{
    return heft_run_windows(site, sizeof(heft_resample_params));
}

const heft_kernel heft_gpu_resize = {
    .engine = "gpu",
    .name = "resize",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("Resize"), .input = HEFT_F32}),
    .rejects = rejects,
    .input_layout = input_layout,
    .output_layout = heft_axes_nearest_layout,
    .estimate = heft_axes_estimate,
    .knobs = {"group"},
    .tunings = heft_axes_tunings,
    .prepare = prepare,
    .state_size = sizeof(heft_resample_params),
    .bind = bind,
    .run = run,
};
