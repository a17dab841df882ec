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

/* This makes no call for the usual types, so that the compiler can vectorise its loops. */
static inline double load(heft_type type, const void *data, int64_t index)
{
    if (type == HEFT_INT64)
        return (double)((const int64_t *)data)[index];
    return heft_load_real(type, data, index);
}

/* Shares the rows of input 0 among the threads. The body's argument is the call. */
static heft_status for_rows(const heft_call *call, heft_range_body *body)
{
    const heft_array *x = call->inputs[0];
    const int64_t features = feature_count(x);
    heft_parallel_ranges(call->share, heft_array_count(x) / features, features, body, call);
    return HEFT_OK;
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
    static const float zero = 0;
    static const float one = 1;
    scaler_params *scaler = params;
    scaler->offsets = heft_attr_floats(node, "offset");
    scaler->scales = heft_attr_floats(node, "scale");
    if (scaler->offsets.count == 0)
        scaler->offsets = (heft_floats){.items = &zero, .count = 1};
    if (scaler->scales.count == 0)
        scaler->scales = (heft_floats){.items = &one, .count = 1};
    return HEFT_OK;
}

static heft_status infer_scaler(const heft_call *call)
{
    const scaler_params *scaler = call->params;
    HEFT_TRY(expect_per_feature(call, "offsets", scaler->offsets.count));
    HEFT_TRY(expect_per_feature(call, "scales", scaler->scales.count));
    return heft_infer_same_shape(call);
}

static void scale_rows(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const heft_call *call = argument;
    const scaler_params *scaler = call->params;
    const heft_type type = call->inputs[0]->type;
    const int64_t features = feature_count(call->inputs[0]);
    const float *offsets = scaler->offsets.items;
    const float *scales = scaler->scales.items;
    const int64_t offset_step = scaler->offsets.count > 1;
    const int64_t scale_step = scaler->scales.count > 1;
    const void *x = heft_array_at(call->inputs[0], first * features);
    float *restrict y = heft_array_at(call->outputs[0], first * features);
    for (int64_t row = 0; row < (end - first) * features; row += features) {
        if (type == HEFT_FLOAT32 && offset_step && scale_step) {
            for (int64_t i = 0; i < features; i++)
                y[row + i] = (((const float *)x)[row + i] - offsets[i]) * scales[i];
            continue;
        }
        for (int64_t i = 0; i < features; i++) {
            double centered = load(type, x, row + i) - offsets[i * offset_step];
            /* A tree that follows can tell how this was rounded. */
            if (type != HEFT_FLOAT64)
                centered = (float)centered;
            y[row + i] = (float)(centered * scales[i * scale_step]);
        }
    }
}

static heft_status run_scaler(const heft_call *call)
{
    return for_rows(call, scale_rows);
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

/* The greatest leaves NaN out. */
static inline double accumulate(int kind, double norm, double value)
{
    if (kind == NORM_MAX)
        return value > norm ? value : norm;
    return norm + (kind == NORM_L1 ? fabs(value) : value * value);
}

/* In several parts, which need not wait for one another. */
static inline __attribute__((always_inline)) double row_norm(int kind, heft_type type,
                                                             const void *row, int64_t count)
{
    enum {
        PARTS = 8
    };
    double norm = kind == NORM_MAX ? -INFINITY : 0;
    int64_t i = 0;
    if (count >= PARTS) {
        double parts[PARTS];
        for (int part = 0; part < PARTS; part++)
            parts[part] = norm;
        for (; i + PARTS <= count; i += PARTS)
            for (int part = 0; part < PARTS; part++)
                parts[part] = accumulate(kind, parts[part], load(type, row, i + part));
        for (int part = 0; part < PARTS; part++)
            norm = accumulate(kind == NORM_L2 ? NORM_L1 : kind, norm, parts[part]);
    }
    for (; i < count; i++)
        norm = accumulate(kind, norm, load(type, row, i));
    return kind == NORM_L2 ? sqrt(norm) : norm;
}

static double norm_of_floats(int kind, const float *row, int64_t count)
{
    if (kind == NORM_MAX)
        return row_norm(NORM_MAX, HEFT_FLOAT32, row, count);
    if (kind == NORM_L1)
        return row_norm(NORM_L1, HEFT_FLOAT32, row, count);
    return row_norm(NORM_L2, HEFT_FLOAT32, row, count);
}

static void normalize_rows(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const heft_call *call = argument;
    const int kind = *(const int *)call->params;
    const heft_type type = call->inputs[0]->type;
    const int64_t features = feature_count(call->inputs[0]);
    for (int64_t row = first; row < end; row++) {
        const void *x = heft_array_at(call->inputs[0], row * features);
        float *restrict y = (float *)call->outputs[0]->data + row * features;
        double norm = type == HEFT_FLOAT32 ? norm_of_floats(kind, x, features)
                                           : row_norm(kind, type, x, features);
        norm = norm == 0 ? 1 : norm;
        const float short_norm = (float)norm;
        if (type == HEFT_FLOAT32 && isnormal(short_norm))
            for (int64_t i = 0; i < features; i++)
                y[i] = ((const float *)x)[i] / short_norm;
        else
            for (int64_t i = 0; i < features; i++)
                y[i] = (float)(load(type, x, i) / norm);
    }
}

static heft_status run_normalizer(const heft_call *call)
{
    return for_rows(call, normalize_rows);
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

static void impute_floats(const imputer_params *imputer, const float *x, float *restrict y,
                          int64_t count)
{
    const float *values = imputer->values.data;
    const int64_t step = imputer->values.dims[0] > 1;
    const float replaced = (float)imputer->replaced_float;
    const bool replaces_nan = isnan(replaced);
    for (int64_t i = 0; i < count; i++) {
        const float value = x[i];
        const float other = values[i * step];
        y[i] = (replaces_nan ? value != value : value == replaced) ? other : value;
    }
}

/* In place. */
static void impute_others(const imputer_params *imputer, const heft_array *y, int64_t start,
                          int64_t count)
{
    const heft_array *values = &imputer->values;
    const int64_t step = values->dims[0] > 1;
    for (int64_t i = 0; i < count; i++) {
        if (imputer->floats) {
            double value = load(y->type, y->data, start + i);
            if (value == imputer->replaced_float ||
                (isnan(value) && isnan(imputer->replaced_float)))
                heft_put(y, start + i, heft_get(values, i * step));
        } else if (heft_get_int(y, start + i) == imputer->replaced_integer) {
            heft_put_int(y, start + i, heft_get_int(values, i * step));
        }
    }
}

static void impute_rows(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const heft_call *call = argument;
    const heft_array *x = call->inputs[0];
    const heft_array *y = call->outputs[0];
    const int64_t features = feature_count(x);
    for (int64_t start = first * features; start < end * features; start += features) {
        if (x->type == HEFT_FLOAT32) {
            impute_floats(call->params, heft_array_at(x, start), heft_array_at(y, start), features);
            continue;
        }
        memcpy(heft_array_at(y, start), heft_array_at(x, start),
               (size_t)features * heft_element_size(x));
        impute_others(call->params, y, start, features);
    }
}

static heft_status run_imputer(const heft_call *call)
{
    return for_rows(call, impute_rows);
}

/* ---- Binarizer ---- */

static heft_status parse_binarizer(const heft_node *node, void *params, heft_error *error)
{
    (void)error;
    *(float *)params = heft_attr_float(node, "threshold", 0);
    return HEFT_OK;
}

static void binarize(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const heft_call *call = argument;
    const float threshold = *(const float *)call->params;
    const heft_type type = call->inputs[0]->type;
    const void *x = call->inputs[0]->data;
    void *y = call->outputs[0]->data;
    if (type == HEFT_FLOAT32)
        for (int64_t i = first; i < end; i++)
            ((float *)y)[i] = ((const float *)x)[i] > threshold ? 1 : 0;
    else
        for (int64_t i = first; i < end; i++)
            heft_store_real(type, y, i, load(type, x, i) > threshold ? 1 : 0);
}

static heft_status run_binarizer(const heft_call *call)
{
    heft_parallel_ranges(call->share, heft_array_count(call->inputs[0]), 1, binarize, call);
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

static void join_rows(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const heft_call *call = argument;
    const heft_ints *widths = call->params;
    const heft_array *y = call->outputs[0];
    float *column = y->data;
    for (int input = 0; input < call->input_count; column += widths->items[input++]) {
        const heft_type type = call->inputs[input]->type;
        const void *x = call->inputs[input]->data;
        const int64_t width = widths->items[input];
        const int64_t given = heft_array_count(call->inputs[input]) / y->dims[0];
        const int64_t kept = heft_min(given, width);
        for (int64_t row = first; row < end; row++) {
            float *restrict to = column + row * y->dims[1];
            for (int64_t i = 0; i < kept; i++)
                to[i] = (float)load(type, x, row * given + i);
            for (int64_t i = kept; i < width; i++)
                to[i] = 0;
        }
    }
}

static heft_status run_vectorizer(const heft_call *call)
{
    const heft_array *y = call->outputs[0];
    heft_parallel_ranges(call->share, y->dims[0], y->dims[1], join_rows, call);
    return HEFT_OK;
}

/* clang-format off */
const heft_op heft_ml_feature_ops[] = {
    {"ai.onnx.ml.Scaler", {1, 1}, {1, 1}, HEFT_OP_THREADED,
     .params_size = sizeof(scaler_params),
     .parse = parse_scaler, .types = heft_types_float, .infer = infer_scaler,
     .reference = run_scaler, .attributes = {.reals = "offset scale"}},
    {"ai.onnx.ml.Normalizer", {1, 1}, {1, 1}, HEFT_OP_THREADED,
     .params_size = sizeof(int), .parse = parse_normalizer,
     .types = heft_types_float, .infer = heft_infer_same_shape, .reference = run_normalizer,
     .attributes = {.string = "norm"}},
    {"ai.onnx.ml.Imputer", {1, 1}, {1, 1}, HEFT_OP_THREADED,
     .params_size = sizeof(imputer_params),
     .parse = parse_imputer, .infer = infer_imputer, .reference = run_imputer,
     .attributes = {.integer = "replaced_value_int64",
                    .real = "replaced_value_float",
                    .integers = "imputed_value_int64s",
                    .reals = "imputed_value_floats"}},
    {"ai.onnx.ml.Binarizer", {1, 1}, {1, 1}, HEFT_OP_THREADED,
     .params_size = sizeof(float), .parse = parse_binarizer,
     .infer = heft_infer_same_shape, .reference = run_binarizer,
     .attributes = {.real = "threshold"}},
    {"ai.onnx.ml.ArrayFeatureExtractor", {2, 2}, {1, 1}, HEFT_OP_THREADED,
     .accepts = HEFT_TENSORS,
     .types = heft_types_indexed, .infer = infer_extractor, .reference = run_extractor},
    {"ai.onnx.ml.FeatureVectorizer", {1, HEFT_VARIADIC}, {1, 1}, HEFT_OP_THREADED,
     .params_size = sizeof(heft_ints),
     .parse = parse_vectorizer, .types = heft_types_float, .infer = infer_vectorizer,
     .reference = run_vectorizer, .attributes = {.integers = "inputdimensions"}},
    {NULL},
};
/* clang-format on */
