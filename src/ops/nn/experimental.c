/* The experimental operators that ONNX dropped and ONNX Runtime still runs, lowered to standard
 * ones. Files that were converted from Core ML, Caffe and CNTK have them. */
#include <inttypes.h>

#include "graph/build.h"
#include "ops/attention/attention.h"
#include "ops/families.h"
#include "ops/support/lowering.h"

static heft_value *emit_times(heft_node *node, heft_value *x, const char *attribute)
{
    return heft_emit2(node, "Mul", x, heft_emit_factor(node, heft_attr_float(node, attribute, 1)));
}

static heft_status lower_scale(heft_node *node, heft_error *error)
{
    (void)error;
    heft_emit_result(node, 0, emit_times(node, node->inputs[0], "scale"));
    return HEFT_OK;
}

static heft_status lower_affine(heft_node *node, heft_error *error)
{
    (void)error;
    heft_value *scaled = emit_times(node, node->inputs[0], "alpha");
    heft_value *shift = heft_emit_factor(node, heft_attr_float(node, "beta", 0));
    heft_emit_result(node, 0, heft_emit2(node, "Add", scaled, shift));
    return HEFT_OK;
}

/* alpha * f(beta * x). Neither attribute has a default. */
static heft_status lower_scaled_activation(heft_node *node, heft_error *error)
{
    if (!heft_attr_find(node, "alpha") || !heft_attr_find(node, "beta"))
        return heft_fail(error, HEFT_BAD_MODEL, "the attributes 'alpha' and 'beta' are required");
    heft_value *x = emit_times(node, node->inputs[0], "beta");
    heft_value *activated = heft_emit1(node, node->op->family_data, x);
    heft_emit_result(node, 0, emit_times(node, activated, "alpha"));
    return HEFT_OK;
}

static heft_value *emit_repeated(heft_node *node, float value, int64_t count)
{
    return heft_emit2(node, "Expand", heft_emit_scalar(node, HEFT_FLOAT32, value),
                      heft_emit_int(node, count));
}

/* A batch norm checks that there is a bias for each channel, where Add would broadcast. */
static heft_status lower_image_scaler(heft_node *node, heft_error *error)
{
    int64_t channels = heft_attr_floats(node, "bias").count;
    if (channels == 0)
        return lower_scale(node, error);
    heft_value *inputs[] = {
        node->inputs[0],
        emit_repeated(node, heft_attr_float(node, "scale", 1), channels),
        heft_emit_constant(node, heft_attr_array(node, "bias")),
        emit_repeated(node, 0, channels),
        emit_repeated(node, 1, channels),
    };
    heft_node *norm = heft_emit_node(node, "BatchNormalization", HEFT_COUNT(inputs), inputs);
    heft_set_float(norm, "epsilon", 0);
    heft_emit_results(node, norm);
    return HEFT_OK;
}

/* Drops `before` positions of an axis. Then it keeps `size` of them, or if that is NULL, all but
 * the last `after`. Split refuses a region that does not fit, which Slice would shorten. */
static heft_value *emit_region(heft_node *node, heft_value *x, int axis, int64_t before,
                               int64_t after, const int64_t *size)
{
    heft_value *start = heft_emit_int(node, before);
    heft_value *given = heft_emit_int(node, size ? *size : after);
    heft_value *remaining = heft_emit2(node, "Sub", heft_emit_dim(node, x, axis), start);
    heft_value *other = heft_emit2(node, "Sub", remaining, given);
    heft_value *lengths[] = {start, size ? given : other, size ? other : given};
    heft_node *sizes = heft_emit_node(node, "Concat", HEFT_COUNT(lengths), lengths);
    heft_set_int(sizes, "axis", 0);
    heft_value *parts[3];
    heft_emit_parts(node, x, axis, heft_node_output(sizes, 0), HEFT_COUNT(parts), parts);
    return parts[1];
}

/* The border is left, top, right and bottom, but the scale is a height and a width. */
static heft_status lower_crop(heft_node *node, heft_error *error)
{
    heft_ints border = heft_attr_ints(node, "border");
    heft_ints scale = heft_attr_ints(node, "scale");
    if (border.count != 4 || (scale.count != 0 && scale.count != 2))
        return heft_fail(error, HEFT_BAD_MODEL,
                         "border has %" PRId64 " values and scale %" PRId64
                         "; expected 4, and 2 or none",
                         border.count, scale.count);
    heft_value *x = node->inputs[0];
    for (int i = 0; i < 2; i++)
        x = emit_region(node, x, 2 + i, border.items[1 - i], border.items[3 - i],
                        scale.count ? &scale.items[i] : NULL);
    heft_emit_result(node, 0, x);
    return HEFT_OK;
}

/* clang-format off */
const heft_op heft_experimental_ops[] = {
    {"Affine", {1, 1}, {1, 1}, .accepts = HEFT_FLOATS, .lower = lower_affine,
     .attributes = {.real = "alpha beta"}},
    {"Scale", {1, 1}, {1, 1}, .accepts = HEFT_FLOATS, .lower = lower_scale,
     .attributes = {.real = "scale"}},
    {"ScaledTanh", {1, 1}, {1, 1}, .accepts = HEFT_FLOATS, .lower = lower_scaled_activation,
     .family_data = "Tanh", .attributes = {.real = "alpha beta"}},
    {"ParametricSoftplus", {1, 1}, {1, 1}, .accepts = HEFT_FLOATS, .lower = lower_scaled_activation,
     .family_data = "Softplus", .attributes = {.real = "alpha beta"}},
    {"ImageScaler", {1, 1}, {1, 1}, .accepts = HEFT_FLOATS, .lower = lower_image_scaler,
     .attributes = {.real = "scale", .reals = "bias"}},
    {"Crop", {1, 1}, {1, 1}, .lower = lower_crop, .attributes = {.integers = "border scale"}},
    {"DynamicSlice", {3, 4}, {1, 1}, .accepts = HEFT_TENSORS, .lower = heft_lower_alias,
     .family_data = "Slice"},
    {NULL},
};
/* clang-format on */
