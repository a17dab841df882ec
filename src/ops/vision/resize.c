/* The geometry of Resize. Its reference kernel is in resize_reference.c. */
#include "ops/vision/resize.h"

#include <inttypes.h>
#include <math.h>

#include "ops/families.h"

static heft_status parse_choices(const heft_node *node, heft_resize_params *params,
                                 heft_error *error)
{
    static const char *const modes[] = {"nearest", "linear", "cubic", "bilinear", NULL};
    static const char *const coordinates[] = {
        "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
        "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize", NULL};
    static const char *const roundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor",
                                            "ceil", NULL};
    static const char *const policies[] = {"stretch", "not_larger", "not_smaller", NULL};
    int choice;
    HEFT_TRY(heft_attr_choice(node, "mode", modes, &choice, error));
    params->mode = choice > HEFT_CUBIC ? HEFT_LINEAR : (heft_interpolation)choice;
    HEFT_TRY(heft_attr_choice(node, "coordinate_transformation_mode", coordinates, &choice, error));
    params->coordinates = (heft_resize_coordinates)choice;
    HEFT_TRY(heft_attr_choice(node, "nearest_mode", roundings, &choice, error));
    params->rounding = (heft_resize_rounding)choice;
    HEFT_TRY(heft_attr_choice(node, "keep_aspect_ratio_policy", policies, &choice, error));
    params->policy = (heft_resize_policy)choice;
    return HEFT_OK;
}

static heft_status parse(const heft_node *node, void *memory, heft_error *error)
{
    heft_resize_params *params = memory;
    HEFT_TRY(parse_choices(node, params, error));
    if (node->opset != 0 && node->opset < 11)
        params->rounding = HEFT_ROUND_LEGACY;
    params->axes = heft_attr_ints(node, "axes");
    params->antialias = heft_attr_int(node, "antialias", 0) != 0;
    params->exclude_outside = heft_attr_int(node, "exclude_outside", 0) != 0;
    params->cubic_a = heft_attr_float(node, "cubic_coeff_a", -0.75F);
    params->extrapolation = heft_attr_float(node, "extrapolation_value", 0);
    return HEFT_OK;
}

static int64_t listed_count(const heft_call *call)
{
    const heft_resize_params *params = call->params;
    return params->axes.count ? params->axes.count : call->inputs[HEFT_RESIZE_X]->rank;
}

/* The axis that an element of roi, scales or sizes speaks of. */
static int64_t listed_axis(const heft_call *call, int64_t index)
{
    const heft_resize_params *params = call->params;
    int64_t axis = params->axes.count ? params->axes.items[index] : index;
    return axis < 0 ? axis + call->inputs[HEFT_RESIZE_X]->rank : axis;
}

static const double longest = 0x1p48;

static heft_status apply_scales(const heft_call *call, const heft_array *scales,
                                heft_resize_axis *axes)
{
    for (int64_t i = 0; i < listed_count(call); i++) {
        heft_resize_axis *axis = &axes[listed_axis(call, i)];
        double scale = heft_get(scales, i);
        double length = scale * (double)axis->input;
        if (!(scale > 0 && length <= longest))
            return heft_reject(call, "scales holds %g; expected a moderate positive number", scale);

        /* 10 * 0.7F is just under 7 until it is rounded to a float, and its author meant 7. */
        axis->output = (int64_t)(length < 0x1p24 ? (float)length : length);
        axis->numerator = scale;
    }
    return HEFT_OK;
}

/* Gives every listed axis the scale of the one that the policy picks. */
static void keep_aspect_ratio(const heft_call *call, heft_resize_axis *axes)
{
    bool smallest = ((const heft_resize_params *)call->params)->policy == HEFT_NOT_LARGER;
    heft_resize_axis chosen = axes[listed_axis(call, 0)];
    for (int64_t i = 1; i < listed_count(call); i++) {
        const heft_resize_axis *axis = &axes[listed_axis(call, i)];
        if (smallest ==
            (axis->numerator * chosen.denominator < chosen.numerator * axis->denominator))
            chosen = *axis;
    }
    for (int64_t i = 0; i < listed_count(call); i++) {
        heft_resize_axis *axis = &axes[listed_axis(call, i)];
        double length = (double)axis->input * chosen.numerator / chosen.denominator;
        axis->output = (int64_t)fmin(round(length), 2 * longest);
        axis->numerator = chosen.numerator;
        axis->denominator = chosen.denominator;
    }
}

static heft_status apply_sizes(const heft_call *call, const heft_array *sizes,
                               heft_resize_axis *axes)
{
    for (int64_t i = 0; i < listed_count(call); i++) {
        heft_resize_axis *axis = &axes[listed_axis(call, i)];
        axis->output = heft_get_int(sizes, i);
        if (axis->output < 0)
            return heft_reject(call, "sizes holds %" PRId64 "; expected 0 or more", axis->output);
        if (axis->input == 0 && axis->output > 0)
            return heft_reject(call, "an empty axis cannot be resized to %" PRId64, axis->output);
        axis->numerator = (double)axis->output;
        axis->denominator = (double)heft_max(axis->input, 1);
    }
    if (((const heft_resize_params *)call->params)->policy != HEFT_STRETCH)
        keep_aspect_ratio(call, axes);
    return HEFT_OK;
}

static heft_status measure(const heft_call *call, heft_resize_axis *axes)
{
    const heft_array *x = call->inputs[HEFT_RESIZE_X];
    const heft_array *scales = heft_optional_input(call, HEFT_RESIZE_SCALES);
    const heft_array *sizes = heft_optional_input(call, HEFT_RESIZE_SIZES);
    for (int i = 0; i < x->rank; i++)
        axes[i] = (heft_resize_axis){x->dims[i], x->dims[i], 1, 1, 0, 1};
    if (!scales == !sizes)
        return heft_reject(call, "expected exactly one of scales and sizes");
    HEFT_TRY(heft_expect_count(call, scales ? HEFT_RESIZE_SCALES : HEFT_RESIZE_SIZES,
                               listed_count(call)));
    return scales ? apply_scales(call, scales, axes) : apply_sizes(call, sizes, axes);
}

static const heft_array *roi_of(const heft_call *call)
{
    bool crops = ((const heft_resize_params *)call->params)->coordinates == HEFT_TF_CROP_AND_RESIZE;
    return crops ? heft_optional_input(call, HEFT_RESIZE_ROI) : NULL;
}

static heft_status infer(const heft_call *call)
{
    const heft_resize_params *params = call->params;
    heft_array *y = call->outputs[0];
    HEFT_TRY(heft_expect_rank(call, HEFT_RESIZE_X, 1, HEFT_MAX_RANK));
    y->rank = call->inputs[HEFT_RESIZE_X]->rank;
    heft_array listed =
        heft_array_make(HEFT_INT64, 1, &params->axes.count, (void *)params->axes.items);
    unsigned set;
    HEFT_TRY(heft_check_axes(call, &listed, y->rank, &set));
    if (roi_of(call))
        HEFT_TRY(heft_expect_count(call, HEFT_RESIZE_ROI, 2 * listed_count(call)));

    heft_resize_axis axes[HEFT_MAX_RANK] = {0};
    HEFT_TRY(measure(call, axes));
    for (int i = 0; i < y->rank; i++)
        y->dims[i] = axes[i].output;
    return HEFT_OK;
}

void heft_resize_axes(const heft_call *call, heft_resize_axis axes[HEFT_MAX_RANK])
{
    const heft_array *roi = roi_of(call);
    measure(call, axes);
    for (int64_t i = 0; roi && i < listed_count(call); i++) {
        axes[listed_axis(call, i)].roi_start = heft_get(roi, i);
        axes[listed_axis(call, i)].roi_end = heft_get(roi, listed_count(call) + i);
    }
}

bool heft_resize_keeps(const heft_resize_axis *axis)
{
    return axis->numerator == axis->denominator && axis->roi_start == 0 && axis->roi_end == 1;
}

/* Divides by the scale. One that the model gave as a float is only as good as a float. */
static double unscale(const heft_resize_axis *axis, double x)
{
    double result = x * axis->denominator / axis->numerator;
    double coarse = (float)result;
    return axis->denominator == 1 && 2 * coarse == rint(2 * coarse) && x < 0x1p20 ? coarse : result;
}

double heft_resize_source(const heft_resize_params *params, const heft_resize_axis *axis, double x)
{
    double last = (double)axis->input - 1;
    double length = (double)axis->input * axis->numerator / axis->denominator;
    double span = (double)axis->output - 1;
    switch (params->coordinates) {
    case HEFT_HALF_PIXEL_SYMMETRIC:
        return (double)axis->input / 2 * (1 - (double)axis->output / length) +
               unscale(axis, x + 0.5) - 0.5;
    case HEFT_PYTORCH_HALF_PIXEL:
        return axis->output > 1 ? unscale(axis, x + 0.5) - 0.5 : 0;
    case HEFT_ALIGN_CORNERS:
        return axis->output > 1 ? x * last / span : 0;
    case HEFT_ASYMMETRIC:
        return unscale(axis, x);
    case HEFT_TF_HALF_PIXEL_FOR_NN:
        return unscale(axis, x + 0.5);
    case HEFT_TF_CROP_AND_RESIZE:
        if (axis->output == 1)
            return (axis->roi_start + axis->roi_end) * last / 2;
        return axis->roi_start * last + x * (axis->roi_end - axis->roi_start) * last / span;
    default:
        return unscale(axis, x + 0.5) - 0.5;
    }
}

static double nearest_to(const heft_resize_params *params, const heft_resize_axis *axis,
                         double source)
{
    switch (params->rounding) {
    case HEFT_ROUND_PREFER_FLOOR:
        return ceil(source - 0.5);
    case HEFT_ROUND_PREFER_CEIL:
        return floor(source + 0.5);
    case HEFT_ROUND_FLOOR:
        return floor(source);
    case HEFT_ROUND_CEIL:
        return ceil(source);
    default:
        return axis->numerator < axis->denominator ? ceil(source) : floor(source);
    }
}

/* Antialiasing widens the filter by as much as the axis shrinks. */
static double widening(const heft_resize_params *params, const heft_resize_axis *axis)
{
    return params->antialias ? fmax(axis->denominator / axis->numerator, 1) : 1;
}

int64_t heft_resize_tap_limit(const heft_resize_params *params, const heft_resize_axis *axis)
{
    return heft_max(2 * (int64_t)ceil(params->mode * widening(params, axis)), 1);
}

int64_t heft_resize_taps(const heft_resize_params *params, const heft_resize_axis *axis,
                         int64_t output, heft_weighted *taps)
{
    int64_t last = axis->input - 1;
    double source =
        heft_resize_keeps(axis) ? (double)output : heft_resize_source(params, axis, (double)output);
    if (params->coordinates == HEFT_TF_CROP_AND_RESIZE && !(source >= 0 && source <= (double)last))
        return 0;
    if (params->mode == HEFT_NEAREST) {
        taps[0] =
            (heft_weighted){heft_clamp((int64_t)nearest_to(params, axis, source), 0, last), 1};
        return 1;
    }

    int64_t limit = heft_resize_tap_limit(params, axis);
    int64_t first = (int64_t)floor(source) + 1 - limit / 2;
    int64_t count = 0;
    double total = 0;
    for (int64_t index = first; index < first + limit; index++) {
        double distance = (source - (double)index) / widening(params, axis);
        double weight = heft_interpolation_weight(params->mode, distance, params->cubic_a);
        if (weight == 0 || (params->exclude_outside && (index < 0 || index > last)))
            continue;
        taps[count++] = (heft_weighted){heft_clamp(index, 0, last), weight};
        total += weight;
    }
    for (int64_t i = 0; i < count; i++)
        taps[i].weight /= total;
    return count;
}

const heft_op heft_resize_ops[] = {
    {"Resize",
     {1, 4},
     {1, 1},
     .flags = HEFT_OP_ROUNDS,
     .shape_inputs = HEFT_BIT(HEFT_RESIZE_SCALES) | HEFT_BIT(HEFT_RESIZE_SIZES),
     .params_size = sizeof(heft_resize_params),
     .parse = parse,
     .infer = infer,
     .reference = heft_resize_reference,
     .attributes = {.string = "mode"}},
    {NULL},
};
