/* Normalisations. Each is y = (x - mean) * factor * scale + bias, where the mean and the factor
 * are taken over some axes of x, after a reshape that costs nothing. */
#include "ops/nn/normalize.h"

#include <inttypes.h>
#include <math.h>

#include "graph/walk.h"
#include "ops/families.h"
#include "ops/reduce/reduce.h"

typedef struct statistics {
    heft_array x;
    heft_array shape; /* of the lists below; it broadcasts to x */
    int64_t count;    /* the length of each list */
    double share;     /* how many elements of x stand behind each entry */
    double *mean;
    double *spread; /* a variance or a norm, and in the end the factor */
} statistics;

/* Starts with every mean and spread zero. */
static heft_status start_statistics(const heft_call *call, heft_array x, unsigned axes,
                                    statistics *stats)
{
    *stats = (statistics){.x = x, .shape = heft_collapse_axes(&x, axes), .share = 1};
    for (int axis = 0; axis < x.rank; axis++)
        if (heft_has_bit(axes, axis))
            stats->share *= (double)x.dims[axis];
    stats->count = heft_array_count(&stats->shape);
    stats->mean = heft_scratch(call, stats->count, sizeof(double));
    stats->spread = heft_scratch(call, stats->count, sizeof(double));
    return stats->mean && stats->spread ? HEFT_OK : HEFT_OUT_OF_MEMORY;
}

typedef enum term {
    VALUES,
    DISTANCES,        /* from the mean */
    SQUARED_DISTANCES /* likewise */
} term;

static inline void average(const statistics *stats, term kind, double *results)
{
    heft_walk walk;
    heft_walk_start(&walk, &stats->x, 2, (const heft_array *[]){&stats->x, &stats->shape});
    for (int64_t row = 0; row < walk.rows; row++, heft_walk_next(&walk)) {
        for (int64_t i = 0; i < walk.length; i++) {
            int64_t entry = heft_walk_at(&walk, 1, i);
            double value = heft_get(&stats->x, heft_walk_at(&walk, 0, i));
            if (kind != VALUES)
                value = fabs(value - stats->mean[entry]);
            results[entry] += kind == SQUARED_DISTANCES ? value * value : value;
        }
    }
    for (int64_t i = 0; i < stats->count; i++)
        results[i] /= stats->share;
}

static void measure_mean_and_variance(const statistics *stats)
{
    average(stats, VALUES, stats->mean);
    average(stats, SQUARED_DISTANCES, stats->spread);
}

static void invert_deviations(const heft_call *call, const statistics *stats)
{
    double epsilon = heft_attr_float(call->node, "epsilon", 1e-5F);
    for (int64_t i = 0; i < stats->count; i++)
        stats->spread[i] = 1 / sqrt(stats->spread[i] + epsilon);
}

/* Writes output 0. The scale and the bias broadcast to x, or are NULL. */
static void normalize(const heft_call *call, const statistics *stats, const heft_array *scale,
                      const heft_array *bias)
{
    const heft_array *x = &stats->x;
    heft_walk walk;
    heft_walk_start(&walk, x, 4,
                    (const heft_array *[]){x, &stats->shape, scale ? scale : x, bias ? bias : x});
    for (int64_t row = 0; row < walk.rows; row++, heft_walk_next(&walk)) {
        for (int64_t i = 0; i < walk.length; i++) {
            int64_t at = heft_walk_at(&walk, 0, i);
            int64_t entry = heft_walk_at(&walk, 1, i);
            double value = (heft_get(x, at) - stats->mean[entry]) * stats->spread[entry];
            if (scale)
                value *= heft_get(scale, heft_walk_at(&walk, 2, i));
            if (bias)
                value += heft_get(bias, heft_walk_at(&walk, 3, i));
            heft_put(call->outputs[0], at, value);
        }
    }
}

static void write_list(const heft_call *call, int output, const double *values, int64_t count)
{
    const heft_array *list = heft_output(call, output);
    for (int64_t i = 0; list && i < count; i++)
        heft_put(list, i, values[i]);
}

static heft_array reshaped(const heft_array *array, int rank, const int64_t *dims)
{
    return heft_array_make(array->type, rank, dims, array->data);
}

static heft_status find_axis(const heft_call *call, int *axis)
{
    int64_t given = heft_attr_int(call->node, "axis", -1);
    return heft_check_axis(call, given, call->inputs[0]->rank, axis);
}

/* ---- LayerNormalization and RMSNormalization ---- */

static heft_status layer_types(const heft_node *node, heft_error *error)
{
    heft_type stash;
    HEFT_TRY(heft_attr_type(node, "stash_type", HEFT_FLOAT32, &stash, error));
    if (!heft_type_is(stash, HEFT_FLOATS))
        return heft_fail(error, HEFT_BAD_MODEL, "stash_type is %s; expected a floating-point type",
                         heft_type_name(stash));
    heft_set_output_type(node, 1, stash);
    heft_set_output_type(node, 2, stash);
    return HEFT_OK;
}

static heft_status rms_types(const heft_node *node, heft_error *error)
{
    (void)error;
    heft_set_output_type(node, 0, node->inputs[1]->type);
    return HEFT_OK;
}

static heft_status find_trailing_axes(const heft_call *call, unsigned *axes)
{
    int first;
    HEFT_TRY(find_axis(call, &first));
    *axes = HEFT_BIT(call->inputs[0]->rank) - HEFT_BIT(first);
    return HEFT_OK;
}

static heft_status infer_layer(const heft_call *call)
{
    const heft_array *x = call->inputs[0];
    unsigned axes;
    HEFT_TRY(find_trailing_axes(call, &axes));
    const heft_array *weights[] = {call->inputs[1], heft_optional_input(call, 2)};
    for (int i = 0; i < 2; i++)
        if (weights[i] && !heft_broadcasts_to(weights[i], x))
            return heft_reject(call, "the %s has shape %s, which does not broadcast to %s",
                               i ? "bias" : "scale", heft_shape_text(weights[i]).text,
                               heft_shape_text(x).text);

    heft_set_shape(call->outputs[0], x->rank, x->dims);
    for (int i = 1; i < call->output_count; i++)
        if (call->outputs[i])
            heft_set_shape(call->outputs[i], x->rank, heft_collapse_axes(x, axes).dims);
    return HEFT_OK;
}

static heft_status normalize_trailing_axes(const heft_call *call, bool centred)
{
    unsigned axes;
    statistics stats;
    HEFT_TRY(find_trailing_axes(call, &axes));
    HEFT_TRY(start_statistics(call, *call->inputs[0], axes, &stats));
    if (centred)
        average(&stats, VALUES, stats.mean);
    average(&stats, SQUARED_DISTANCES, stats.spread);
    invert_deviations(call, &stats);
    normalize(call, &stats, call->inputs[1], heft_optional_input(call, 2));
    write_list(call, 1, stats.mean, stats.count);
    write_list(call, 2, stats.spread, stats.count);
    return HEFT_OK;
}

static heft_status layer_norm(const heft_call *call)
{
    return normalize_trailing_axes(call, true);
}

static heft_status rms_norm(const heft_call *call)
{
    return normalize_trailing_axes(call, false);
}

/* ---- InstanceNormalization and GroupNormalization ---- */

static heft_status infer_instance(const heft_call *call)
{
    HEFT_TRY(heft_expect_rank(call, 0, 2, HEFT_MAX_RANK));
    HEFT_TRY(heft_expect_count(call, 1, call->inputs[0]->dims[1]));
    HEFT_TRY(heft_expect_count(call, 2, call->inputs[0]->dims[1]));
    return heft_infer_same_shape(call);
}

static heft_status infer_group(const heft_call *call)
{
    HEFT_TRY(heft_expect_rank(call, 0, 2, HEFT_MAX_RANK));
    int64_t channels = call->inputs[0]->dims[1];
    int64_t groups = heft_attr_int(call->node, "num_groups", 0);
    if (groups < 1 || channels % groups != 0)
        return heft_reject(call, "%" PRId64 " channels do not divide into %" PRId64 " groups",
                           channels, groups);
    /* Opset 18 has a scale and a bias for each group, and later ones for each channel. */
    int64_t weights = heft_array_count(call->inputs[1]) == groups ? groups : channels;
    HEFT_TRY(heft_expect_count(call, 1, weights));
    HEFT_TRY(heft_expect_count(call, 2, weights));
    return heft_infer_same_shape(call);
}

static heft_status normalize_groups(const heft_call *call, int64_t groups)
{
    const heft_array *x = call->inputs[0];
    int64_t dims[] = {x->dims[0], groups, x->dims[1] / groups, heft_dims_product(x, 2, x->rank)};
    int64_t weight_dims[] = {groups, heft_array_count(call->inputs[1]) / groups, 1};
    heft_array scale = reshaped(call->inputs[1], 3, weight_dims);
    heft_array bias = reshaped(call->inputs[2], 3, weight_dims);
    statistics stats;
    HEFT_TRY(start_statistics(call, reshaped(x, 4, dims), HEFT_BIT(2) | HEFT_BIT(3), &stats));
    measure_mean_and_variance(&stats);
    invert_deviations(call, &stats);
    normalize(call, &stats, &scale, &bias);
    return HEFT_OK;
}

static heft_status instance_norm(const heft_call *call)
{
    return normalize_groups(call, call->inputs[0]->dims[1]);
}

static heft_status group_norm(const heft_call *call)
{
    return normalize_groups(call, heft_attr_int(call->node, "num_groups", 1));
}

/* ---- BatchNormalization ---- */

enum {
    BATCH_MEAN = 3,
    BATCH_VARIANCE = 4
};

static heft_status batch_types(const heft_node *node, heft_error *error)
{
    (void)error;
    for (int i = 1; i < node->output_count; i++)
        heft_set_output_type(node, i, node->inputs[BATCH_MEAN]->type);
    return HEFT_OK;
}

/* The input as [batch, features, positions], where each feature has its own statistics. */
static heft_array by_feature(const heft_call *call)
{
    const heft_array *x = call->inputs[0];
    int end = heft_attr_int(call->node, "spatial", 1) && x->rank > 2 ? 2 : x->rank;
    int64_t dims[] = {x->dims[0], heft_dims_product(x, 1, end), heft_dims_product(x, end, x->rank)};
    return reshaped(x, 3, dims);
}

static heft_status infer_batch(const heft_call *call)
{
    HEFT_TRY(heft_expect_rank(call, 0, 1, HEFT_MAX_RANK));
    int64_t features = by_feature(call).dims[1];
    for (int i = 1; i <= BATCH_VARIANCE; i++)
        HEFT_TRY(heft_expect_count(call, i, features));
    for (int i = 0; i < call->output_count; i++) {
        const heft_array *like = call->inputs[i ? BATCH_MEAN : 0];
        if (call->outputs[i])
            heft_set_shape(call->outputs[i], like->rank, like->dims);
    }
    return HEFT_OK;
}

static void write_running(const heft_call *call, int output, int input, const double *current)
{
    const heft_array *running = heft_output(call, output);
    double momentum = heft_attr_float(call->node, "momentum", 0.9F);
    for (int64_t i = 0; running && i < heft_array_count(running); i++)
        heft_put(running, i,
                 heft_get(call->inputs[input], i) * momentum + current[i] * (1 - momentum));
}

static heft_status batch_norm(const heft_call *call)
{
    statistics stats;
    HEFT_TRY(start_statistics(call, by_feature(call), HEFT_BIT(0) | HEFT_BIT(2), &stats));
    if (heft_attr_int(call->node, "training_mode", 0)) {
        measure_mean_and_variance(&stats);
    } else {
        for (int64_t i = 0; i < stats.count; i++) {
            stats.mean[i] = heft_get(call->inputs[BATCH_MEAN], i);
            stats.spread[i] = heft_get(call->inputs[BATCH_VARIANCE], i);
        }
    }
    write_running(call, 1, BATCH_MEAN, stats.mean);
    write_running(call, 2, BATCH_VARIANCE, stats.spread);
    write_list(call, 3, stats.mean, stats.count); /* these two went with opset 14 */
    write_list(call, 4, stats.spread, stats.count);

    heft_array scale = reshaped(call->inputs[1], 3, stats.shape.dims);
    heft_array bias = reshaped(call->inputs[2], 3, stats.shape.dims);
    invert_deviations(call, &stats);
    normalize(call, &stats, &scale, &bias);
    return HEFT_OK;
}

/* ---- MeanVarianceNormalization ---- */

static heft_status find_listed_axes(const heft_call *call, unsigned *set)
{
    heft_ints axes = heft_attr_ints(call->node, "axes");
    const int64_t all_but_channels[] = {0, 2, 3};
    if (!heft_attr_find(call->node, "axes"))
        axes = (heft_ints){all_but_channels, HEFT_COUNT(all_but_channels)};
    if (axes.count == 0) {
        *set = HEFT_BIT(call->inputs[0]->rank) - 1;
        return HEFT_OK;
    }
    heft_array list = heft_array_make(HEFT_INT64, 1, &axes.count, (void *)axes.items);
    return heft_check_axes(call, &list, call->inputs[0]->rank, set);
}

unsigned heft_standardized_axes(const heft_call *call)
{
    unsigned axes = 0;
    find_listed_axes(call, &axes);
    return axes;
}

static heft_status infer_mean_variance(const heft_call *call)
{
    unsigned axes;
    HEFT_TRY(find_listed_axes(call, &axes));
    return heft_infer_same_shape(call);
}

static heft_status mean_variance_norm(const heft_call *call)
{
    unsigned axes;
    statistics stats;
    HEFT_TRY(find_listed_axes(call, &axes));
    HEFT_TRY(start_statistics(call, *call->inputs[0], axes, &stats));
    measure_mean_and_variance(&stats);
    double epsilon = heft_attr_float(call->node, "epsilon", 1e-9F);
    bool scales = heft_attr_int(call->node, "normalize_variance", 1) != 0;
    for (int64_t i = 0; i < stats.count; i++)
        stats.spread[i] = scales ? 1 / (sqrt(stats.spread[i]) + epsilon) : 1;
    normalize(call, &stats, NULL, NULL);
    return HEFT_OK;
}

/* ---- LpNormalization ---- */

static heft_status parse_lp(const heft_node *node, void *params, heft_error *error)
{
    int64_t p = heft_attr_int(node, "p", 2);
    if (p != 1 && p != 2)
        return heft_fail(error, HEFT_BAD_MODEL, "p is %" PRId64 "; expected 1 or 2", p);
    *(term *)params = p == 1 ? DISTANCES : SQUARED_DISTANCES;
    return HEFT_OK;
}

static heft_status infer_lp(const heft_call *call)
{
    int axis;
    HEFT_TRY(find_axis(call, &axis));
    return heft_infer_same_shape(call);
}

static heft_status lp_norm(const heft_call *call)
{
    term kind = *(const term *)call->params;
    int axis;
    statistics stats;
    HEFT_TRY(find_axis(call, &axis));
    HEFT_TRY(start_statistics(call, *call->inputs[0], HEFT_BIT(axis), &stats));
    average(&stats, kind, stats.spread);
    for (int64_t i = 0; i < stats.count; i++) {
        double sum = stats.spread[i] * stats.share;
        double norm = kind == DISTANCES ? sum : sqrt(sum);
        stats.spread[i] = norm == 0 ? 0 : 1 / norm;
    }
    normalize(call, &stats, NULL, NULL);
    return HEFT_OK;
}

/* clang-format off */
const heft_op heft_normalize_ops[] = {
    {"LayerNormalization", {2, 3}, {1, 3}, .accepts = HEFT_FLOATS, .types = layer_types,
     .infer = infer_layer, .reference = layer_norm,
     .attributes = {.integer = "axis stash_type", .real = "epsilon", .open = true}},
    {"RMSNormalization", {2, 2}, {1, 1}, .accepts = HEFT_FLOATS, .types = rms_types,
     .infer = infer_layer, .reference = rms_norm,
     .attributes = {.integer = "axis stash_type", .real = "epsilon"}},
    {"InstanceNormalization", {3, 3}, {1, 1}, .accepts = HEFT_FLOATS, .infer = infer_instance,
     .reference = instance_norm, .attributes = {.real = "epsilon"}},
    {"GroupNormalization", {3, 3}, {1, 1}, .accepts = HEFT_FLOATS, .infer = infer_group,
     .reference = group_norm,
     .attributes = {.integer = "num_groups stash_type", .real = "epsilon"}},
    {"BatchNormalization", {5, 5}, {1, 5}, .accepts = HEFT_FLOATS, .types = batch_types,
     .infer = infer_batch, .reference = batch_norm,
     .attributes = {.integer = "spatial training_mode", .real = "epsilon momentum"}},
    {"MeanVarianceNormalization", {1, 1}, {1, 1}, .accepts = HEFT_FLOATS,
     .infer = infer_mean_variance, .reference = mean_variance_norm,
     .attributes = {.real = "epsilon", .integers = "axes"}},
    {"LpNormalization", {1, 1}, {1, 1}, .accepts = HEFT_FLOATS, .params_size = sizeof(term),
     .parse = parse_lp, .infer = infer_lp, .reference = lp_norm,
     .attributes = {.integer = "axis p"}},
    {NULL},
};
/* clang-format on */
