/* The operators of ai.onnx.ml that translate labels, or work on maps. */
#include <inttypes.h>

#include "graph/build.h"
#include "ops/families.h"
#include "ops/movement/movement.h"
#include "ops/support/lookup.h"
#include "ops/support/sort.h"

#define NAMES(...) ((const char *[]){__VA_ARGS__, NULL})

static heft_status reject_unknown(const heft_call *call, const heft_array *x, int64_t at)
{
    if (x->type == HEFT_STRING)
        return heft_reject(call, "'%s' is not a known category", ((const char **)x->data)[at]);
    return heft_reject(call, "%.17g is not a known category", heft_get(x, at));
}

/* ---- LabelEncoder and CategoryMapper ---- */

typedef struct encoder_params {
    heft_lookup keys;
    heft_array values;
    union {
        const char *string;
        double number; /* room for any real type */
    } fallback;
} encoder_params;

static heft_status read_fallback(const heft_node *node, encoder_params *self, heft_error *error)
{
    heft_type type = self->values.type;
    heft_array given;
    HEFT_TRY(heft_attr_list(node, NAMES("default_tensor"), &given, error));
    if (given.dims[0] > 0) {
        if (given.type != type)
            return heft_fail(error, HEFT_BAD_MODEL, "default_tensor is %s, but the values are %s",
                             heft_type_name(given.type), heft_type_name(type));
        memcpy(&self->fallback, given.data, heft_type_size(type));
    } else if (type == HEFT_STRING) {
        self->fallback.string = heft_attr_string(node, "default_string", "_Unused");
    } else if (heft_type_is(type, HEFT_FLOATS)) {
        heft_store_real(type, &self->fallback, 0, heft_attr_float(node, "default_float", -0.0F));
    } else {
        heft_store_int(type, &self->fallback, 0, heft_attr_int(node, "default_int64", -1));
    }
    return HEFT_OK;
}

static heft_status set_mapping(const heft_node *node, const heft_array *keys,
                               const heft_array *values, encoder_params *self, heft_error *error)
{
    if (keys->dims[0] == 0)
        return heft_fail(error, HEFT_BAD_MODEL, "it has no keys");
    HEFT_TRY(heft_expect_length("the list of values", values->dims[0], keys->dims[0], error));
    self->values = *values;
    HEFT_TRY(read_fallback(node, self, error));
    return heft_lookup_build(node, keys, node->inputs[0]->type, &self->keys, error);
}

/* Strings become integers, or integers strings, by what the input is. */
static heft_status set_two_way_mapping(const heft_node *node, const heft_array *strings,
                                       const heft_array *integers, encoder_params *self,
                                       heft_error *error)
{
    if (node->inputs[0]->type == HEFT_STRING)
        return set_mapping(node, strings, integers, self, error);
    return set_mapping(node, integers, strings, self, error);
}

static heft_status parse_category_mapper(const heft_node *node, void *params, heft_error *error)
{
    heft_array strings;
    heft_array integers;
    HEFT_TRY(heft_attr_list(node, NAMES("cats_strings"), &strings, error));
    HEFT_TRY(heft_attr_list(node, NAMES("cats_int64s"), &integers, error));
    return set_two_way_mapping(node, &strings, &integers, params, error);
}

/* The first version lists classes, which stand for their positions. */
static heft_status parse_classes(const heft_node *node, void *params, heft_error *error)
{
    heft_array classes;
    HEFT_TRY(heft_attr_list(node, NAMES("classes_strings"), &classes, error));
    heft_array positions = heft_array_make(HEFT_INT64, 1, classes.dims, NULL);
    HEFT_TRY(heft_array_allocate(&positions, node->graph->arena, error));
    for (int64_t i = 0; i < positions.dims[0]; i++)
        heft_put_int(&positions, i, i);
    return set_two_way_mapping(node, &classes, &positions, params, error);
}

static heft_status parse_label_encoder(const heft_node *node, void *params, heft_error *error)
{
    if (heft_attr_find(node, "classes_strings"))
        return parse_classes(node, params, error);
    heft_array keys;
    heft_array values;
    HEFT_TRY(heft_attr_list(
        node, NAMES("keys_tensor", "keys_strings", "keys_int64s", "keys_floats"), &keys, error));
    HEFT_TRY(heft_attr_list(
        node, NAMES("values_tensor", "values_strings", "values_int64s", "values_floats"), &values,
        error));
    return set_mapping(node, &keys, &values, params, error);
}

static heft_status type_encoder(const heft_node *node, heft_error *error)
{
    (void)error;
    heft_set_output_type(node, 0, ((const encoder_params *)node->params)->values.type);
    return HEFT_OK;
}

static void encode(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const heft_call *call = argument;
    const encoder_params *self = call->params;
    const char *values = self->values.data;
    const int64_t size = (int64_t)heft_element_size(&self->values);
    char *y = call->outputs[0]->data;
    for (int64_t i = first; i < end; i++) {
        int64_t key = heft_lookup_find(&self->keys, call->inputs[0], i);
        const void *value = key < 0 ? (const void *)&self->fallback : values + key * size;
        heft_move_bytes(y + i * size, value, (size_t)size);
    }
}

static heft_status run_encoder(const heft_call *call)
{
    heft_parallel_ranges(call->share, heft_array_count(call->outputs[0]), HEFT_LOOKUP_COST, encode,
                         call);
    return HEFT_OK;
}

/* ---- OneHotEncoder ---- */

enum {
    ZEROED_FLOATS = 2048 /* at a time, so that they are still in the cache when they are marked */
};

typedef struct one_hot_params {
    heft_lookup categories;
    bool allow_unknown;
} one_hot_params;

static heft_status parse_one_hot(const heft_node *node, void *params, heft_error *error)
{
    one_hot_params *self = params;
    self->allow_unknown = heft_attr_int(node, "zeros", 1) != 0;
    heft_array categories;
    HEFT_TRY(heft_attr_list(node, NAMES("cats_strings", "cats_int64s"), &categories, error));
    return heft_lookup_build(node, &categories, node->inputs[0]->type, &self->categories, error);
}

static heft_status infer_one_hot(const heft_call *call)
{
    const one_hot_params *self = call->params;
    HEFT_TRY(heft_infer_same_shape(call));
    return heft_append_dims(call, call->outputs[0], &self->categories.keys, 0, 1);
}

static void mark_categories(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const heft_call *call = argument;
    const one_hot_params *self = call->params;
    const int64_t width = self->categories.keys.dims[0];
    const int64_t chunk = heft_ceil_div(ZEROED_FLOATS, width);
    float *y = call->outputs[0]->data;
    for (int64_t start = first; start < end; start += chunk) {
        const int64_t count = heft_min(chunk, end - start);
        memset(y + start * width, 0, (size_t)(count * width) * sizeof *y);
        for (int64_t i = start; i < start + count; i++) {
            int64_t category = heft_lookup_find(&self->categories, call->inputs[0], i);
            if (category >= 0)
                y[i * width + category] = 1;
        }
    }
}

static heft_status run_one_hot(const heft_call *call)
{
    const one_hot_params *self = call->params;
    const heft_array *x = call->inputs[0];
    const int64_t count = heft_array_count(x);
    for (int64_t i = 0; !self->allow_unknown && i < count; i++)
        if (heft_lookup_find(&self->categories, x, i) < 0)
            return reject_unknown(call, x, i);
    heft_parallel_ranges(call->share, count, HEFT_LOOKUP_COST + self->categories.keys.dims[0],
                         mark_categories, call);
    return HEFT_OK;
}

/* ---- Reading maps ---- */

static heft_status type_map_values(const heft_node *node, heft_error *error)
{
    const heft_value *map = node->inputs[0];
    if (map->type != HEFT_MAP || !heft_type_is(map->element_type, HEFT_TENSORS))
        return heft_fail(error, HEFT_BAD_MODEL, "'%s' is not a map of numbers or strings",
                         map->name);
    node->outputs[0]->type = map->element_type;
    node->outputs[0]->element_type = HEFT_NO_TYPE;
    return HEFT_OK;
}

/* Makes the output a row of `width` elements, each `filler`, for the values of the input. */
static heft_status start_row(const heft_call *call, bool string_keys, int64_t width,
                             const void *filler)
{
    const heft_array *entries = call->inputs[0]->data;
    const heft_array *y = call->outputs[0];
    if (heft_array_count(&entries[0]) > 0 &&
        (entries[0].type != (string_keys ? HEFT_STRING : HEFT_INT64) || entries[1].type != y->type))
        return heft_reject(call, "the map is from %s to %s; expected from %s to %s",
                           heft_type_name(entries[0].type), heft_type_name(entries[1].type),
                           string_keys ? "string" : "int64", heft_type_name(y->type));
    HEFT_TRY(heft_allocate_output(call, 0, 2, (int64_t[]){1, width}));
    heft_repeat_bytes(y->data, width, filler, heft_element_size(y));
    return HEFT_OK;
}

static void place_value(const heft_call *call, int64_t entry, int64_t column)
{
    const heft_array *values = heft_array_at(call->inputs[0], 1);
    heft_move_bytes(heft_array_at(call->outputs[0], column), heft_array_at(values, entry),
                    heft_element_size(values));
}

static heft_status parse_vocabulary(const heft_node *node, void *params, heft_error *error)
{
    heft_array words;
    HEFT_TRY(heft_attr_list(node, NAMES("string_vocabulary", "int64_vocabulary"), &words, error));
    if (words.dims[0] == 0)
        return heft_fail(error, HEFT_BAD_MODEL, "it has no vocabulary");
    return heft_lookup_build(node, &words, words.type, params, error);
}

static heft_status evaluate_vocabulary(const heft_call *call)
{
    const heft_lookup *words = call->params;
    const heft_array *keys = call->inputs[0]->data;
    HEFT_TRY(start_row(call, words->keys.type == HEFT_STRING, words->keys.dims[0],
                       heft_zero_element(call->outputs[0]->type)));
    for (int64_t i = 0; i < heft_array_count(keys); i++) {
        int64_t column = heft_lookup_find(words, keys, i);
        if (column >= 0)
            place_value(call, i, column);
    }
    return HEFT_OK;
}

/* CastMap is a Cast of heft.MapValues, which lays out the values in their own type. */
static heft_status lower_cast_map(heft_node *node, heft_error *error)
{
    static const char *const names[] = {"TO_FLOAT", "TO_STRING", "TO_INT64", NULL};
    static const heft_type types[] = {HEFT_FLOAT32, HEFT_STRING, HEFT_INT64};
    int choice;
    HEFT_TRY(heft_attr_choice(node, "cast_to", names, &choice, error));
    heft_node *values = heft_emit_node(node, "heft.MapValues", 1, node->inputs);
    heft_copy_attr(values, node, "map_form");
    heft_copy_attr(values, node, "max_map");
    heft_emit_result(node, 0, heft_emit_cast(node, heft_node_output(values, 0), types[choice]));
    return HEFT_OK;
}

typedef struct values_params {
    int sparse; /* each value is at its key, rather than in order of key */
    int64_t width;
} values_params;

static heft_status parse_map_values(const heft_node *node, void *params, heft_error *error)
{
    static const char *const forms[] = {"DENSE", "SPARSE", NULL};
    values_params *self = params;
    self->width = heft_attr_int(node, "max_map", 1);
    return heft_attr_choice(node, "map_form", forms, &self->sparse, error);
}

static heft_status place_in_key_order(const heft_call *call, const heft_array *keys, int64_t count)
{
    heft_sort_items items = {heft_scratch(call, count, sizeof *items.keys), count, 1};
    int64_t *order = heft_scratch(call, count, sizeof *order);
    if (!items.keys || !order)
        return HEFT_OUT_OF_MEMORY;
    heft_read_sort_keys(keys, 0, 1, count, false, items.keys);
    heft_sort_least(&items, count, order);
    for (int64_t i = 0; i < count; i++)
        place_value(call, order[i], i);
    return HEFT_OK;
}

static heft_status evaluate_map_values(const heft_call *call)
{
    static const char *const zero = "0";
    const values_params *self = call->params;
    heft_type type = call->outputs[0]->type;
    const heft_array *keys = call->inputs[0]->data;
    int64_t count = heft_array_count(keys);
    HEFT_TRY(start_row(call, false, self->sparse ? self->width : count,
                       type == HEFT_STRING ? &zero : heft_zero_element(type)));
    if (!self->sparse)
        return place_in_key_order(call, keys, count);
    for (int64_t i = 0; i < count; i++) {
        int64_t key = heft_get_int(keys, i);
        if (key < 0)
            return heft_reject(call, "the map has the key %" PRId64 "; expected 0 or more", key);
        if (key < self->width)
            place_value(call, i, key);
    }
    return HEFT_OK;
}

/* ---- ZipMap ---- */

static heft_status parse_zip(const heft_node *node, void *params, heft_error *error)
{
    heft_array *labels = params;
    HEFT_TRY(
        heft_attr_list(node, NAMES("classlabels_strings", "classlabels_int64s"), labels, error));
    if (labels->type != HEFT_STRING && labels->type != HEFT_INT64)
        return heft_fail(error, HEFT_BAD_MODEL, "it has no class labels");
    if (node->inputs[0]->type != HEFT_FLOAT32)
        return heft_fail(error, HEFT_BAD_MODEL, "the input is %s; expected float",
                         heft_type_name(node->inputs[0]->type));
    return HEFT_OK;
}

static heft_status type_zip(const heft_node *node, heft_error *error)
{
    (void)error;
    node->outputs[0]->type = HEFT_SEQUENCE;
    node->outputs[0]->element_type = HEFT_MAP;
    return HEFT_OK;
}

typedef struct zip_job {
    const heft_array *labels;
    heft_array row; /* the first */
    heft_array map;
    heft_array *entries;
    heft_array *maps;
} zip_job;

static void zip_rows(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const zip_job *job = argument;
    for (int64_t row = first; row < end; row++) {
        heft_array *entries = job->entries + 2 * row;
        entries[0] = *job->labels;
        entries[1] = job->row;
        entries[1].data = (float *)job->row.data + row * job->row.dims[0];
        job->maps[row] = job->map;
        job->maps[row].data = entries;
    }
}

static heft_status evaluate_zip(const heft_call *call)
{
    const heft_array *labels = call->params;
    heft_array x = *call->inputs[0];
    int64_t width = labels->dims[0];
    HEFT_TRY(heft_expect_rank(call, 0, 1, 2));
    if (x.dims[x.rank - 1] != width)
        return heft_reject(call, "a row has %" PRId64 " values, but there are %" PRId64 " labels",
                           x.dims[x.rank - 1], width);
    int64_t rows = heft_array_count(&x) / width;
    HEFT_TRY(heft_allocate_output(call, 0, 1, &rows));
    HEFT_TRY(heft_array_clone(&x, call->storage, &x, call->error));
    zip_job job = {
        .labels = labels,
        .row = heft_array_make(x.type, 1, &width, x.data),
        .map = heft_array_make(HEFT_MAP, 1, (int64_t[]){2}, NULL),
        .entries = heft_arena_data(call->storage, 2 * (size_t)rows * sizeof(heft_array)),
        .maps = call->outputs[0]->data,
    };
    if (!job.entries)
        return heft_out_of_memory(call->error);
    heft_parallel_ranges(call->share, rows, 3 * sizeof(heft_array) / sizeof(float), zip_rows, &job);
    return HEFT_OK;
}

/* clang-format off */
const heft_op heft_ml_label_ops[] = {
    {"ai.onnx.ml.LabelEncoder", {1, 1}, {1, 1}, HEFT_OP_THREADED,
     .accepts = HEFT_REALS | HEFT_STRINGS,
     .params_size = sizeof(encoder_params), .parse = parse_label_encoder, .types = type_encoder,
     .infer = heft_infer_same_shape, .reference = run_encoder,
     .attributes = {.integer = "default_int64",
                    .real = "default_float",
                    .string = "default_string",
                    .integers = "keys_int64s values_int64s",
                    .reals = "keys_floats values_floats",
                    .strings = "classes_strings keys_strings values_strings",
                    .tensor = "default_tensor keys_tensor values_tensor"}},
    {"ai.onnx.ml.CategoryMapper", {1, 1}, {1, 1}, HEFT_OP_THREADED,
     .accepts = HEFT_INTEGERS | HEFT_STRINGS,
     .params_size = sizeof(encoder_params), .parse = parse_category_mapper, .types = type_encoder,
     .infer = heft_infer_same_shape, .reference = run_encoder,
     .attributes = {.integer = "default_int64",
                    .string = "default_string",
                    .integers = "cats_int64s",
                    .strings = "cats_strings"}},
    {"ai.onnx.ml.OneHotEncoder", {1, 1}, {1, 1}, HEFT_OP_THREADED,
     .accepts = HEFT_REALS | HEFT_STRINGS,
     .params_size = sizeof(one_hot_params), .parse = parse_one_hot, .types = heft_types_float,
     .infer = infer_one_hot, .reference = run_one_hot,
     .attributes = {.integer = "zeros", .integers = "cats_int64s", .strings = "cats_strings"}},
    {"ai.onnx.ml.DictVectorizer", {1, 1}, {1, 1}, .accepts = HEFT_CONTAINERS,
     .params_size = sizeof(heft_lookup), .parse = parse_vocabulary, .types = type_map_values,
     .evaluate = evaluate_vocabulary,
     .attributes = {.integers = "int64_vocabulary", .strings = "string_vocabulary"}},
    {"ai.onnx.ml.CastMap", {1, 1}, {1, 1}, .accepts = HEFT_CONTAINERS, .lower = lower_cast_map,
     .attributes = {.integer = "max_map", .string = "cast_to map_form"}},
    {"heft.MapValues", {1, 1}, {1, 1}, .accepts = HEFT_CONTAINERS,
     .params_size = sizeof(values_params), .parse = parse_map_values, .types = type_map_values,
     .evaluate = evaluate_map_values},
    {"ai.onnx.ml.ZipMap", {1, 1}, {1, 1}, HEFT_OP_THREADED,
     .params_size = sizeof(heft_array), .parse = parse_zip,
     .types = type_zip, .evaluate = evaluate_zip,
     .attributes = {.integers = "classlabels_int64s", .strings = "classlabels_strings"}},
    {NULL},
};
/* clang-format on */
