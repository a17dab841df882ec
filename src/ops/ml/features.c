/* The operators of ai.onnx.ml that prepare numeric features, which lie along the last axis. */
#include <inttypes.h>
#include <math.h>

#include "ops/families.h"
#include "ops/movement/gather.h"
#include "ops/movement/movement.h"
#include "ops/support/lookup.h"

static int64_t feature_count(const heft_array *x)
{
    return x->rank > 0 ? x->dims[x->rank - 1] : 1;
}

/* A list has a value for each feature, or one for all. */
static heft_status expect_per_feature(const heft_call *call, const char *name, int64_t length)
{
    int64_t features = feature_count(call->inputs[0]);
    if (length <= 1 || length == features)
        return HEFT_OK;
    return heft_reject(call, "'%s' has %" PRId64 " features, but there are %" PRId64 " %s",
                       call->node->inputs[0]->name, features, length, name);
}

/* ---- Scaler ---- */

typedef struct scaler_params {
    heft_floats offsets;
    heft_floats scales;
} scaler_params;

static heft_status parse_scaler(const heft_node *node, void *params, heft_error *error)
{
    (void)error;
    scaler_params *scaler = params;
    scaler->offsets = heft_attr_floats(node, "offset");
    scaler->scales = heft_attr_floats(node, "scale");
    return HEFT_OK;
}

static heft_status infer_scaler(const heft_call *call)
{
    const scaler_params *scaler = call->params;
    HEFT_TRY(expect_per_feature(call, "offsets", scaler->offsets.count));
    HEFT_TRY(expect_per_feature(call, "scales", scaler->scales.count));
    return heft_infer_same_shape(call);
}

static float value_for(heft_floats list, int64_t feature, float fallback)
{
    return list.count == 0 ? fallback : list.items[list.count == 1 ? 0 : feature];
}

static heft_status run_scaler(const heft_call *call)
{
    const scaler_params *scaler = call->params;
    const heft_array *x = call->inputs[0];
    float *y = call->outputs[0]->data;
    int64_t count = heft_array_count(x);
    int64_t features = feature_count(x);
    for (int64_t row = 0; row < count; row += features) {
        for (int64_t i = 0; i < features; i++) {
            double centered = heft_get(x, row + i) - value_for(scaler->offsets, i, 0);
            /* A tree that follows can tell how this was rounded. */
            if (x->type != HEFT_FLOAT64)
                centered = (float)centered;
            y[row + i] = (float)(centered * value_for(scaler->scales, i, 1));
        }
    }
    return HEFT_OK;
}

/* ---- Normalizer ---- */

typedef enum norm_kind {
    NORM_MAX,
    NORM_L1,
    NORM_L2,
} norm_kind;

static heft_status parse_normalizer(const heft_node *node, void *params, heft_error *error)
{
    static const char *const norms[] = {"MAX", "L1", "L2", NULL};
    return heft_attr_choice(node, "norm", norms, params, error);
}

static double row_norm(int kind, const heft_array *x, int64_t first, int64_t end)
{
    double norm = kind == NORM_MAX ? -INFINITY : 0;
    for (int64_t i = first; i < end; i++) {
        double value = heft_get(x, i);
        if (kind == NORM_MAX)
            norm = fmax(norm, value);
        else
            norm += kind == NORM_L1 ? fabs(value) : value * value;
    }
    return kind == NORM_L2 ? sqrt(norm) : norm;
}

static heft_status run_normalizer(const heft_call *call)
{
    const heft_array *x = call->inputs[0];
    float *y = call->outputs[0]->data;
    int64_t count = heft_array_count(x);
    int64_t features = feature_count(x);
    for (int64_t row = 0; row < count; row += features) {
        double norm = row_norm(*(const int *)call->params, x, row, row + features);
        for (int64_t i = row; i < row + features; i++)
            y[i] = (float)(heft_get(x, i) / (norm == 0 ? 1 : norm));
    }
    return HEFT_OK;
}

/* ---- Imputer ---- */

typedef struct imputer_params {
    heft_array values;
    bool floats;
    double replaced_float;
    int64_t replaced_integer;
} imputer_params;

static heft_status parse_imputer(const heft_node *node, void *params, heft_error *error)
{
    imputer_params *imputer = params;
    imputer->floats = heft_type_is(node->inputs[0]->type, HEFT_FLOATS);
    imputer->replaced_float = heft_attr_float(node, "replaced_value_float", 0);
    imputer->replaced_integer = heft_attr_int(node, "replaced_value_int64", 0);
    const char *name = imputer->floats ? "imputed_value_floats" : "imputed_value_int64s";
    HEFT_TRY(heft_attr_list(node, (const char *[]){name, NULL}, &imputer->values, error));
    if (!heft_type_is(imputer->values.type, HEFT_REALS))
        return heft_fail(error, HEFT_BAD_MODEL, "an input of type %s needs numbers in %s",
                         heft_type_name(node->inputs[0]->type), name);
    return HEFT_OK;
}

static heft_status infer_imputer(const heft_call *call)
{
    const imputer_params *imputer = call->params;
    HEFT_TRY(expect_per_feature(call, "imputed values", imputer->values.dims[0]));
    return heft_infer_same_shape(call);
}

static heft_status run_imputer(const heft_call *call)
{
    const imputer_params *imputer = call->params;
    const heft_array *values = &imputer->values;
    const heft_array *y = call->outputs[0];
    heft_array_copy(y, call->inputs[0]);
    int64_t count = heft_array_count(y);
    for (int64_t i = 0; i < count; i++) {
        if (imputer->floats) {
            double value = heft_get(y, i);
            if (value == imputer->replaced_float ||
                (isnan(value) && isnan(imputer->replaced_float)))
                heft_put(y, i, heft_get(values, i % values->dims[0]));
        } else if (heft_get_int(y, i) == imputer->replaced_integer) {
            heft_put_int(y, i, heft_get_int(values, i % values->dims[0]));
        }
    }
    return HEFT_OK;
}

/* ---- Binarizer ---- */

static heft_status parse_binarizer(const heft_node *node, void *params, heft_error *error)
{
    (void)error;
    *(float *)params = heft_attr_float(node, "threshold", 0);
    return HEFT_OK;
}

static heft_status run_binarizer(const heft_call *call)
{
    float threshold = *(const float *)call->params;
    int64_t count = heft_array_count(call->inputs[0]);
    for (int64_t i = 0; i < count; i++)
        heft_put(call->outputs[0], i, heft_get(call->inputs[0], i) > threshold);
    return HEFT_OK;
}

/* ---- ArrayFeatureExtractor ---- */

static heft_status infer_extractor(const heft_call *call)
{
    heft_array *y = call->outputs[0];
    HEFT_TRY(heft_expect_rank(call, 0, 1, HEFT_MAX_RANK));
    HEFT_TRY(heft_infer_same_shape(call));
    if (y->rank == 1)
        heft_set_shape(y, 2, (int64_t[]){1, 0});
    y->dims[y->rank - 1] = heft_array_count(call->inputs[1]);
    return HEFT_OK;
}

static heft_status run_extractor(const heft_call *call)
{
    const heft_array *x = call->inputs[0];
    return heft_gather(call, x, call->inputs[1], x->rank - 1, call->outputs[0]->data);
}

/* ---- FeatureVectorizer: joins rows, each cut or padded to its declared width ---- */

static heft_status parse_vectorizer(const heft_node *node, void *params, heft_error *error)
{
    heft_ints *widths = params;
    *widths = heft_attr_ints(node, "inputdimensions");
    for (int64_t i = 0; i < widths->count; i++)
        if (widths->items[i] < 0 || widths->items[i] > INT32_MAX)
            return heft_fail(error, HEFT_BAD_MODEL, "inputdimensions has %" PRId64,
                             widths->items[i]);
    return heft_expect_length("inputdimensions", widths->count, node->input_count, error);
}

static int64_t row_count(const heft_array *x)
{
    return x->rank > 1 ? x->dims[0] : 1;
}

static heft_status infer_vectorizer(const heft_call *call)
{
    const heft_ints *widths = call->params;
    int64_t dims[] = {row_count(call->inputs[0]), 0};
    for (int i = 0; i < call->input_count; i++) {
        if (row_count(call->inputs[i]) != dims[0])
            return heft_reject(call, "input %d has %" PRId64 " rows; expected %" PRId64, i,
                               row_count(call->inputs[i]), dims[0]);
        dims[1] += widths->items[i];
    }
    heft_set_shape(call->outputs[0], 2, dims);
    return HEFT_OK;
}

static heft_status run_vectorizer(const heft_call *call)
{
    const heft_ints *widths = call->params;
    int64_t rows = call->outputs[0]->dims[0];
    float *y = call->outputs[0]->data;
    for (int64_t row = 0; row < rows; row++) {
        for (int input = 0; input < call->input_count; input++) {
            const heft_array *x = call->inputs[input];
            int64_t given = heft_array_count(x) / rows;
            for (int64_t i = 0; i < widths->items[input]; i++)
                *y++ = i < given ? (float)heft_get(x, row * given + i) : 0;
        }
    }
    return HEFT_OK;
}

/* clang-format off */
const heft_op heft_ml_feature_ops[] = {
    {"ai.onnx.ml.Scaler", {1, 1}, {1, 1}, .params_size = sizeof(scaler_params),
     .parse = parse_scaler, .types = heft_types_float, .infer = infer_scaler,
     .reference = run_scaler, .attributes = {.reals = "offset scale"}},
    {"ai.onnx.ml.Normalizer", {1, 1}, {1, 1}, .params_size = sizeof(int), .parse = parse_normalizer,
     .types = heft_types_float, .infer = heft_infer_same_shape, .reference = run_normalizer,
     .attributes = {.string = "norm"}},
    {"ai.onnx.ml.Imputer", {1, 1}, {1, 1}, .params_size = sizeof(imputer_params),
     .parse = parse_imputer, .infer = infer_imputer, .reference = run_imputer,
     .attributes = {.integer = "replaced_value_int64",
                    .real = "replaced_value_float",
                    .integers = "imputed_value_int64s",
                    .reals = "imputed_value_floats"}},
    {"ai.onnx.ml.Binarizer", {1, 1}, {1, 1}, .params_size = sizeof(float), .parse = parse_binarizer,
     .infer = heft_infer_same_shape, .reference = run_binarizer,
     .attributes = {.real = "threshold"}},
    {"ai.onnx.ml.ArrayFeatureExtractor", {2, 2}, {1, 1}, .accepts = HEFT_TENSORS,
     .types = heft_types_indexed, .infer = infer_extractor, .reference = run_extractor},
    {"ai.onnx.ml.FeatureVectorizer", {1, HEFT_VARIADIC}, {1, 1}, .params_size = sizeof(heft_ints),
     .parse = parse_vectorizer, .types = heft_types_float, .infer = infer_vectorizer,
     .reference = run_vectorizer, .attributes = {.integers = "inputdimensions"}},
    {NULL},
};
/* clang-format on */
