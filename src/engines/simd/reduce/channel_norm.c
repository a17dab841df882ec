/* Normalisations that end by giving each channel a factor and an offset: BatchNormalization at
 * inference, InstanceNormalization and GroupNormalization. They keep the input's layout. */
#include "engines/simd/elementwise/map.h"
#include "engines/simd/reduce/reduction.h"

enum {
    NORM_X,
    NORM_SCALE,
    NORM_BIAS,
    NORM_MEAN,
    NORM_VARIANCE
};

/* Scratch holds a list of factors, a list of offsets, and then what the map needs. */
typedef struct affine_state {
    float epsilon;
    int64_t room; /* for each list, in floats */
    map_plan plan;
} affine_state;

MAP_FLOATS(affine, 3, vec_fma(a, b, c))

/* The shape of the lists: a number for each channel, of each of `images`. */
static heft_array list_shape(const heft_array *x, int64_t images)
{
    int64_t dims[HEFT_MAX_RANK] = {images, x->dims[1]};
    for (int axis = 2; axis < x->rank; axis++)
        dims[axis] = 1;
    return heft_array_make(HEFT_FLOAT32, x->rank, dims, NULL);
}

static void bind_affine(heft_site *site, affine_state *state, const heft_array *list)
{
    const heft_array *arrays[] = {site->call.outputs[0], site->call.inputs[NORM_X], list, list};
    state->epsilon = heft_attr_float(site->call.node, "epsilon", 1e-5F);
    state->room = heft_round_up(heft_array_count(list), HEFT_ALIGNMENT / sizeof(float));
    site->scratch_bytes = 2 * (size_t)state->room * sizeof(float);
    site->scratch_bytes +=
        HEFT_SIMD(plan_map)(&state->plan, (map_function){affine, 1, true}, site->share, 4, arrays);
}

static void run_affine(const heft_site *site, const affine_state *state)
{
    float *factors = site->scratch;
    float *offsets = factors + state->room;
    void *data[] = {site->call.outputs[0]->data, site->call.inputs[NORM_X]->data, factors, offsets};
    HEFT_SIMD(run_map)(&state->plan, site->share, offsets + state->room, data);
}

/* ---- BatchNormalization ---- */

static const char *rejects_batch(const heft_site *site)
{
    const heft_call *call = &site->call;
    if (heft_attr_int(call->node, "training_mode", 0))
        return "it is in training mode";
    for (int i = 0; i < call->output_count; i++)
        if ((call->outputs[i] != NULL) != (i == 0))
            return "the statistics are wanted";
    const heft_array *x = call->inputs[NORM_X];
    if (x->rank < 2 || heft_array_count(call->inputs[NORM_SCALE]) != x->dims[1])
        return "the statistics are not by channel";
    return NULL;
}

static heft_layout batch_input_layout(const heft_site *site, int input)
{
    (void)site;
    return input == NORM_X ? HEFT_STRIDED : HEFT_PLAIN;
}

static heft_status bind_batch(heft_site *site)
{
    heft_array list = list_shape(site->call.inputs[NORM_X], 1);
    bind_affine(site, site->state, &list);
    return HEFT_OK;
}

static vec load_list(const heft_call *call, int input, int64_t first)
{
    const float *list = call->inputs[input]->data;
    return vec_load_up_to(list + first, call->inputs[NORM_X]->dims[1] - first);
}

static heft_status run_batch(const heft_site *site)
{
    const affine_state *state = site->state;
    const heft_call *call = &site->call;
    float *factors = site->scratch;
    for (int64_t i = 0; i < call->inputs[NORM_X]->dims[1]; i += VEC_WIDTH) {
        vec deviation = vec_sqrt(load_list(call, NORM_VARIANCE, i) + state->epsilon);
        vec factor = load_list(call, NORM_SCALE, i) / deviation;
        vec offset = load_list(call, NORM_BIAS, i) - load_list(call, NORM_MEAN, i) * factor;
        vec_store(factors + i, factor);
        vec_store(factors + state->room + i, offset);
    }
    run_affine(site, state);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(batch_norm) = {
    .engine = "simd",
    .name = "batch_norm",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("BatchNormalization"), .input = HEFT_F32,
                                   .others = HEFT_F32}),
    .rejects = rejects_batch,
    .input_layout = batch_input_layout,
    .output_layout = HEFT_SIMD(like_inputs),
    .estimate = HEFT_SIMD(estimate_stream),
    .state_size = sizeof(affine_state),
    .bind = bind_batch,
    .run = run_batch,
};

/* ---- InstanceNormalization and GroupNormalization ---- */

typedef struct group_state {
    int64_t group_size;          /* in channels */
    int64_t channels_per_weight; /* more than 1 where a group shares its scale and bias */
    reduction_plan by_channel;
    affine_state affine;
} group_state;

static heft_status bind_group(heft_site *site)
{
    group_state *state = site->state;
    const heft_array *x = site->call.inputs[NORM_X];
    bool grouped = heft_node_is(site->call.node, "GroupNormalization");
    state->group_size = grouped ? x->dims[1] / heft_attr_int(site->call.node, "num_groups", 1) : 1;
    state->channels_per_weight = x->dims[1] / heft_array_count(site->call.inputs[NORM_SCALE]);
    heft_array list = list_shape(x, x->dims[0]);
    HEFT_SIMD(plan_reduction)(&state->by_channel, &list, x, HEFT_BIT(x->rank) - HEFT_BIT(2));
    bind_affine(site, &state->affine, &list);
    return HEFT_OK;
}

/* Turns the variances of a group's channels into their factors, and the means into offsets. */
static void finish_group(const heft_site *site, int64_t first_channel, float *variances,
                         float *means)
{
    const group_state *state = site->state;
    const float *scales = site->call.inputs[NORM_SCALE]->data;
    const float *biases = site->call.inputs[NORM_BIAS]->data;
    double size = (double)state->group_size;
    double mean = 0;
    for (int64_t i = 0; i < state->group_size; i++)
        mean += means[i];
    mean /= size;
    double variance = 0;
    for (int64_t i = 0; i < state->group_size; i++)
        variance += variances[i] + (means[i] - mean) * (means[i] - mean);
    double inverse = 1 / sqrt(variance / size + state->affine.epsilon);
    for (int64_t i = 0; i < state->group_size; i++) {
        int64_t weight = (first_channel + i) / state->channels_per_weight;
        variances[i] = (float)(scales[weight] * inverse);
        means[i] = (float)(biases[weight] - mean * variances[i]);
    }
}

static heft_status run_group(const heft_site *site)
{
    const group_state *state = site->state;
    const heft_array *x = site->call.inputs[NORM_X];
    float *variances = site->scratch;
    float *means = variances + state->affine.room;
    reduction mean = {FOLD_SUM, .average = true, .result = means, .x = x->data};
    reduction variance = {FOLD_SQUARES, .average = true, .result = variances, .x = x->data,
                          .centres = means};
    HEFT_SIMD(run_reduction)(&state->by_channel, site->share, mean);
    HEFT_SIMD(run_reduction)(&state->by_channel, site->share, variance);
    for (int64_t i = 0; i < x->dims[0] * x->dims[1]; i += state->group_size)
        finish_group(site, i % x->dims[1], variances + i, means + i);
    run_affine(site, &state->affine);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(group_norm) = {
    .engine = "simd",
    .name = "group_norm",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("InstanceNormalization", "GroupNormalization"),
                                   .input = HEFT_F32, .others = HEFT_F32}),
    .input_layout = HEFT_SIMD(nearest_input_layout),
    .output_layout = HEFT_SIMD(nearest_layout),
    .estimate = HEFT_SIMD(estimate_stream),
    .state_size = sizeof(group_state),
    .bind = bind_group,
    .run = run_group,
};
