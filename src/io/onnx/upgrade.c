#include "io/onnx/upgrade.h"

#include <limits.h>
#include <string.h>
#include <strings.h>

#include "base/numbers/arith.h"
#include "graph/build.h"
#include "ops/resolve.h"
#include "ops/support/lowering.h"

/* For an input that a node's opset lacks, and that the upgrade is about to overwrite. */
static void refuse_if_present(heft_node *node, int index)
{
    const heft_value *input = heft_node_input(node, index);
    if (input)
        heft_refuse_node(node, heft_arena_printf(node->graph->arena,
                                                 "heft does not know input %d ('%.200s')", index,
                                                 input->name));
}

/* ---- Attributes that became inputs ---- */

typedef enum input_form {
    AS_IS,
    AS_LIST,
    AS_ELEMENT, /* of input 0's type */
} input_form;

typedef struct moved_attribute {
    const char *op_type;
    int until; /* the first opset that has the input */
    const char *name;
    int input;
    input_form form;
} moved_attribute;

static const moved_attribute moved_attributes[] = {
    {"Clip", 11, "min", 1, AS_ELEMENT},
    {"Clip", 11, "max", 2, AS_ELEMENT},
    {"DFT", 20, "axis", 2, AS_IS},
    {"Dropout", 12, "ratio", 1, AS_IS},
    {"Pad", 2, "paddings", 1, AS_LIST},
    {"Pad", 11, "pads", 1, AS_LIST},
    {"Pad", 11, "value", 2, AS_ELEMENT},
    {"ReduceL1", 18, "axes", 1, AS_LIST},
    {"ReduceL2", 18, "axes", 1, AS_LIST},
    {"ReduceLogSum", 18, "axes", 1, AS_LIST},
    {"ReduceLogSumExp", 18, "axes", 1, AS_LIST},
    {"ReduceMax", 18, "axes", 1, AS_LIST},
    {"ReduceMean", 18, "axes", 1, AS_LIST},
    {"ReduceMin", 18, "axes", 1, AS_LIST},
    {"ReduceProd", 18, "axes", 1, AS_LIST},
    {"ReduceSum", 13, "axes", 1, AS_LIST},
    {"ReduceSumSquare", 18, "axes", 1, AS_LIST},
    {"Reshape", 5, "shape", 1, AS_LIST},
    {"Slice", 10, "starts", 1, AS_LIST},
    {"Slice", 10, "ends", 2, AS_LIST},
    {"Slice", 10, "axes", 3, AS_LIST},
    {"Split", 13, "split", 1, AS_LIST},
    {"Squeeze", 13, "axes", 1, AS_LIST},
    {"TopK", 10, "k", 1, AS_LIST},
    {"Unsqueeze", 13, "axes", 1, AS_LIST},
    {"Upsample", 9, "scales", 1, AS_LIST},
};

static void move_attribute(heft_node *node, const moved_attribute *move)
{
    const heft_array *given = heft_attr_array(node, move->name);
    if (!given)
        return;
    heft_array array = *given;
    if (move->form == AS_LIST)
        array = heft_array_make(given->type, 1, &(int64_t){heft_array_count(given)}, given->data);
    heft_value *input = heft_emit_constant(node, &array);
    if (move->form == AS_ELEMENT)
        input = heft_emit2(node, "CastLike", input, node->inputs[0]);
    refuse_if_present(node, move->input);
    heft_node_set_input(node, move->input, input);
    heft_remove_attr(node, move->name);
}

/* ---- Integer attributes whose default changed ---- */

static const struct {
    const char *op_type;
    int until;
    const char *name;
    int value;
} old_defaults[] = {
    {"Concat", 4, "axis", 1},      {"DFT", 20, "axis", 1},        {"Hardmax", 13, "axis", 1},
    {"Hardmax", 13, "flatten", 1}, {"LogSoftmax", 13, "axis", 1}, {"LogSoftmax", 13, "flatten", 1},
    {"Softmax", 13, "axis", 1},    {"Softmax", 13, "flatten", 1},
};

/* ---- Other changes ---- */

static void align_second_input(heft_node *node, int64_t axis)
{
    heft_value *second = heft_node_input(node, 1);
    if (second)
        heft_node_set_input(node, 1, heft_emit_aligned(node, second, node->inputs[0], axis));
}

/* Without an axis, the old rule matches trailing dimensions as NumPy's does. */
static heft_status upgrade_broadcast(heft_node *node, heft_error *error)
{
    (void)error;
    if (heft_attr_int(node, "broadcast", 0) && heft_attr_find(node, "axis"))
        align_second_input(node, heft_attr_int(node, "axis", 0));
    heft_remove_attr(node, "broadcast");
    heft_remove_attr(node, "axis");
    return HEFT_OK;
}

/* A list of slopes had one for each channel. */
static heft_status upgrade_prelu(heft_node *node, heft_error *error)
{
    (void)error;
    const heft_value *slope = heft_node_input(node, 1);
    const heft_array *known = slope ? slope->constant : NULL;
    if (!known || (known->rank == 1 && known->dims[0] != 1))
        align_second_input(node, 1);
    return HEFT_OK;
}

/* Asking for statistics was what asked for training. */
static heft_status upgrade_batch_norm(heft_node *node, heft_error *error)
{
    (void)error;
    for (int i = 1; i < node->output_count; i++)
        if (node->outputs[i])
            heft_set_int(node, "training_mode", !heft_attr_int(node, "is_test", 0));

    /* Some exporters write spatial=0 beside ordinary parameters, one for each channel. */
    const heft_value *scale = heft_node_input(node, 1);
    if (scale && scale->constant && scale->constant->rank == 1)
        heft_remove_attr(node, "spatial");
    return HEFT_OK;
}

static heft_status upgrade_cast(heft_node *node, heft_error *error)
{
    const char *name = heft_attr_string(node, "to", NULL);
    if (!name)
        return HEFT_OK;
    for (int code = 1; heft_type_from_onnx(code) != HEFT_NO_TYPE; code++) {
        if (strcasecmp(name, heft_type_name(heft_type_from_onnx(code))) == 0) {
            heft_set_int(node, "to", code);
            return HEFT_OK;
        }
    }
    return heft_fail(error, HEFT_BAD_MODEL, "to is '%s'; expected the name of a type", name);
}

/* The mask had the type of the data. */
static heft_status upgrade_dropout(heft_node *node, heft_error *error)
{
    (void)error;
    const heft_value *mask = heft_node_output(node, 1);
    if (mask && mask->uses > 0)
        heft_node_set_input(heft_append_to_output(node, 1, "CastLike"), 1, node->inputs[0]);
    return HEFT_OK;
}

static heft_status upgrade_hamming(heft_node *node, heft_error *error)
{
    (void)error;
    heft_set_float(node, "alpha", 25.0F / 46);
    heft_set_float(node, "beta", 21.0F / 46);
    return HEFT_OK;
}

/* ONNX Runtime still runs the experimental form, which was for images. */
static heft_status upgrade_mean_variance(heft_node *node, heft_error *error)
{
    (void)error;
    if (heft_attr_int(node, "across_channels", 0))
        heft_set_ints(node, "axes", (const int64_t[]){0, 1, 2, 3}, 4);
    return HEFT_OK;
}

/* For GridSample and Upsample, which once said "bilinear" and "bicubic". */
static heft_status upgrade_interpolation(heft_node *node, heft_error *error)
{
    (void)error;
    const char *mode = heft_attr_string(node, "mode", "");
    if (strncmp(mode, "bi", 2) == 0)
        heft_set_string(node, "mode", mode + 2);
    return HEFT_OK;
}

static heft_status upgrade_lp_pool(heft_node *node, heft_error *error)
{
    float p = heft_attr_float(node, "p", (float)heft_attr_int(node, "p", 2));
    if (!(p >= 1 && p <= SHRT_MAX) || p != (float)(int)p)
        return heft_fail(error, HEFT_UNSUPPORTED, "p is %g; expected a positive whole number", p);
    heft_set_int(node, "p", (int)p);
    return HEFT_OK;
}

/* The first Upsample scaled only images. */
static heft_status upgrade_image_scales(heft_node *node, heft_error *error)
{
    (void)error;
    float scales[] = {1, 1, heft_attr_float(node, "height_scale", 1),
                      heft_attr_float(node, "width_scale", 1)};
    heft_array list = heft_array_make(HEFT_FLOAT32, 1, &(int64_t){HEFT_COUNT(scales)}, scales);
    refuse_if_present(node, 1);
    heft_node_set_input(node, 1, heft_emit_constant(node, &list));
    return HEFT_OK;
}

static heft_status upgrade_resize(heft_node *node, heft_error *error)
{
    (void)error;
    node->op_type = "Resize";
    refuse_if_present(node, 2);
    heft_node_set_input(node, 2, heft_node_input(node, 1));
    heft_node_set_input(node, 1, NULL);
    heft_set_string(node, "coordinate_transformation_mode", "asymmetric");
    heft_set_string(node, "nearest_mode", "floor");
    return HEFT_OK;
}

static heft_status upgrade_roi_align(heft_node *node, heft_error *error)
{
    (void)error;
    heft_set_string(node, "coordinate_transformation_mode", "output_half_pixel");
    return HEFT_OK;
}

static heft_status upgrade_scatter(heft_node *node, heft_error *error)
{
    (void)error;
    node->op_type = "ScatterElements";
    return HEFT_OK;
}

static heft_status upgrade_selu(heft_node *node, heft_error *error)
{
    (void)error;
    heft_set_float(node, "alpha", heft_attr_float(node, "alpha", 1.6732F));
    heft_set_float(node, "gamma", heft_attr_float(node, "gamma", 1.0507F));
    return HEFT_OK;
}

static heft_status upgrade_split(heft_node *node, heft_error *error)
{
    (void)error;
    if (!heft_node_input(node, 1))
        heft_set_int(node, "num_outputs", node->output_count);
    return HEFT_OK;
}

/* Every entry that applies to a node runs, in this order, after the tables above. */
static const struct {
    const char *op_type;
    int until;
    heft_status (*apply)(heft_node *node, heft_error *error);
} rewrites[] = {
    {"Add", 7, upgrade_broadcast},
    {"And", 7, upgrade_broadcast},
    {"BatchNormalization", 14, upgrade_batch_norm},
    {"Cast", 6, upgrade_cast},
    {"Div", 7, upgrade_broadcast},
    {"Dropout", 10, upgrade_dropout},
    {"Equal", 7, upgrade_broadcast},
    {"GlobalLpPool", 2, upgrade_lp_pool},
    {"Greater", 7, upgrade_broadcast},
    {"GridSample", 20, upgrade_interpolation},
    {"HammingWindow", 29, upgrade_hamming},
    {"Less", 7, upgrade_broadcast},
    {"LpPool", 2, upgrade_lp_pool},
    {"MeanVarianceNormalization", 9, upgrade_mean_variance},
    {"Mul", 7, upgrade_broadcast},
    {"Or", 7, upgrade_broadcast},
    {"PRelu", 7, upgrade_prelu},
    {"Pow", 7, upgrade_broadcast},
    {"Resize", 11, upgrade_resize},
    {"RoiAlign", 16, upgrade_roi_align},
    {"Scan", 9, heft_upgrade_scan},
    {"Scatter", INT_MAX, upgrade_scatter},
    {"Selu", 6, upgrade_selu},
    {"Split", 18, upgrade_split},
    {"Sub", 7, upgrade_broadcast},
    {"Upsample", 7, upgrade_image_scales},
    {"Upsample", INT_MAX, upgrade_interpolation},
    {"Upsample", INT_MAX, upgrade_resize},
    {"Xor", 7, upgrade_broadcast},
    {"com.microsoft.GridSample", INT_MAX, upgrade_interpolation},
};

static bool predates(const heft_node *node, const char *op_type, int opset)
{
    return node->opset < opset && heft_node_is(node, op_type);
}

static heft_status upgrade_node(heft_node *node, heft_error *error)
{
    for (int i = 0; i < HEFT_COUNT(old_defaults); i++)
        if (predates(node, old_defaults[i].op_type, old_defaults[i].until) &&
            !heft_attr_find(node, old_defaults[i].name))
            heft_set_int(node, old_defaults[i].name, old_defaults[i].value);
    for (int i = 0; i < HEFT_COUNT(moved_attributes); i++)
        if (predates(node, moved_attributes[i].op_type, moved_attributes[i].until))
            move_attribute(node, &moved_attributes[i]);
    for (int i = 0; i < HEFT_COUNT(rewrites); i++)
        if (predates(node, rewrites[i].op_type, rewrites[i].until))
            HEFT_TRY(rewrites[i].apply(node, error));
    return HEFT_OK;
}

heft_status heft_upgrade_graph(heft_graph *graph, heft_error *error)
{
    HEFT_FOR_EACH_NODE (node, graph) {
        /* A node without inputs is malformed, if it is one of these; heft_resolve says how. */
        if (node->opset == 0 || node->input_count == 0)
            continue;
        heft_status status = upgrade_node(node, error);
        if (graph->arena->failed)
            return heft_out_of_memory(error);
        if (status != HEFT_OK)
            return heft_within_node(error, status, node);
    }
    return HEFT_OK;
}
