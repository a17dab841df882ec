/* Normalisations that end by giving each channel, or each lane, one centre, factor and offset:
 * BatchNormalization at inference, and the Instance, Group, MeanVariance and Lp ones. They keep the
 * input's layout.
 *
 * Where each statistic is that of a contiguous row, a thread takes a row through all its passes
 * while it is in the cache. Otherwise each pass covers the whole array. */
#include "engines/simd/reduce/reduction.h"
#include "ops/nn/normalize.h"
#include "ops/reduce/reduce.h"

enum {
    NORM_X,
    NORM_SCALE,
    NORM_BIAS,
    NORM_MEAN,
    NORM_VARIANCE
};

enum {
    CENTRES,
    FACTORS,
    OFFSETS,
    LIST_COUNT
};

enum {
    FEW_ROWS = 8, /* too few to share among threads whole, unless they are short */
    SHORT_ROW = 1 << 14,
    TINY_ROW = 8 /* not worth calls of its own */
};

/* ---- The last pass. Scratch starts with its lists. ---- */

typedef struct affine_state {
    int64_t entries; /* of each list */
    int64_t room;
    grid patches;
} affine_state;

/* The shape of the lists, which lie in the order of the output's memory. */
static heft_array list_shape(const heft_site *site, unsigned axes)
{
    const heft_array *y = site->call.outputs[0];
    heft_array list = heft_collapse_axes(y, axes);
    heft_set_layout(&list, heft_is_dense(y) ? HEFT_PLAIN : HEFT_CHANNELS_LAST);
    return list;
}

static void bind_affine(heft_site *site, affine_state *state, const heft_array *list)
{
    const heft_array *arrays[] = {site->call.outputs[0], site->call.inputs[NORM_X], list};
    state->entries = heft_array_count(list);
    state->room = heft_round_up(state->entries, VEC_WIDTH);
    HEFT_SIMD(plan_grid)(&state->patches, HEFT_COUNT(arrays), arrays);
    site->scratch_bytes = (size_t)(LIST_COUNT * state->room) * heft_element_size(list);
}

static void *list_at(const heft_site *site, const affine_state *state, int list)
{
    return element_at(loops_for(site->call.outputs[0]->type), site->scratch, list * state->room);
}

static void write_map(const heft_site *site, const affine_state *state, int64_t entry,
                      affine_map map)
{
    heft_type type = site->call.outputs[0]->type;
    heft_store_real(type, site->scratch, CENTRES * state->room + entry, map.centre);
    heft_store_real(type, site->scratch, FACTORS * state->room + entry, map.factor);
    heft_store_real(type, site->scratch, OFFSETS * state->room + entry, map.offset);
}

typedef struct affine_job {
    const typed_loops *loops;
    int64_t room;
} affine_job;

static void map_patch(const patch *part, const void *argument, int worker)
{
    (void)worker;
    const affine_job *job = argument;
    job->loops->map_patch(part, job->room);
}

static void run_affine(const heft_site *site, const affine_state *state)
{
    const heft_array *y = site->call.outputs[0];
    void *data[] = {y->data, site->call.inputs[NORM_X]->data, site->scratch};
    affine_job job = {loops_for(y->type), state->room};
    HEFT_SIMD(for_patches)(site->share, &state->patches, data, 1, map_patch, &job);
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
    for (int i = NORM_SCALE; i <= NORM_VARIANCE; i++)
        if (call->inputs[i]->type != x->type)
            return "the statistics have another type";
    return NULL;
}

static heft_status bind_batch(heft_site *site)
{
    heft_array list = list_shape(site, ~HEFT_BIT(1));
    bind_affine(site, site->state, &list);
    return HEFT_OK;
}

static heft_status run_batch(const heft_site *site)
{
    const affine_state *state = site->state;
    const heft_array *const *inputs = site->call.inputs;
    const typed_loops *loops = loops_for(inputs[NORM_X]->type);
    size_t bytes = heft_array_bytes(inputs[NORM_MEAN]);
    memcpy(list_at(site, state, CENTRES), inputs[NORM_MEAN]->data, bytes);
    memcpy(list_at(site, state, OFFSETS), inputs[NORM_BIAS]->data, bytes);
    loops->divide_by_deviations(inputs[NORM_SCALE]->data, inputs[NORM_VARIANCE]->data,
                                heft_attr_float(site->call.node, "epsilon", 1e-5F), state->entries,
                                list_at(site, state, FACTORS));
    run_affine(site, state);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(batch_norm) = {
    .engine = "simd",
    .name = "batch_norm",
    .version = 2,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("BatchNormalization"), .input = REAL_LOOP_TYPES}),
    .rejects = rejects_batch,
    .input_layout = HEFT_SIMD(nearest_input_layout),
    .output_layout = HEFT_SIMD(nearest_layout),
    .estimate = HEFT_SIMD(estimate_stream),
    .state_size = sizeof(affine_state),
    .bind = bind_batch,
    .run = run_batch,
};

/* ---- Those that measure their input ---- */

/* What each element is divided by. */
typedef enum divisor_kind {
    ROOT_OF_PADDED_VARIANCE, /* sqrt(variance + epsilon) */
    PADDED_DEVIATION,        /* sqrt(variance) + epsilon */
    NO_DIVISOR,
    L1_NORM, /* these two are taken about zero */
    L2_NORM
} divisor_kind;

/* An entry stands for the elements along the reduced axes: a channel of one image, if there are
 * weights. A group is a run of entries that share their statistics. */
typedef struct measured_state {
    divisor_kind divisor;
    double epsilon;
    int64_t terms;               /* of an entry */
    int64_t group_size;          /* in entries */
    int64_t channels_per_weight; /* more than 1 where a group shares them; 0 if there are none */
    bool by_rows;
    reduction_plan by_entry;
    affine_state affine;
} measured_state;

static bool is_centred(const measured_state *state)
{
    return state->divisor != L1_NORM && state->divisor != L2_NORM;
}

static fold_kind spread_kind(const measured_state *state)
{
    return state->divisor == L1_NORM ? FOLD_MAGNITUDES : FOLD_SQUARES;
}

/* `spread` is the total over a group. */
static double factor_of(const measured_state *state, double spread)
{
    double terms = (double)(state->terms * state->group_size);
    switch (state->divisor) {
    case ROOT_OF_PADDED_VARIANCE:
        return 1 / sqrt(spread / terms + state->epsilon);
    case PADDED_DEVIATION:
        return 1 / (sqrt(spread / terms) + state->epsilon);
    case NO_DIVISOR:
        return 1;
    default:
        return spread == 0 ? 0 : 1 / (state->divisor == L1_NORM ? spread : sqrt(spread));
    }
}

/* An entry's map, from its group's mean and factor. */
static affine_map map_of(const heft_site *site, int64_t entry, double mean, double factor)
{
    const measured_state *state = site->state;
    const heft_array *const *inputs = site->call.inputs;
    if (state->channels_per_weight == 0)
        return (affine_map){mean, factor, -0.0};
    int64_t weight = entry % inputs[NORM_X]->dims[1] / state->channels_per_weight;
    return (affine_map){mean, factor * heft_get(inputs[NORM_SCALE], weight),
                        heft_get(inputs[NORM_BIAS], weight)};
}

static void normalize_rows(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const heft_site *site = argument;
    const measured_state *state = site->state;
    const heft_array *x = site->call.inputs[NORM_X];
    const typed_loops *loops = loops_for(x->type);
    const int64_t length = state->terms * state->group_size;
    for (int64_t group = first; group < end; group++) {
        const void *row = element_at(loops, x->data, group * length);
        double mean =
            is_centred(state) ? loops->total(FOLD_SUM, row, length, 0) / (double)length : 0;
        double factor = factor_of(state, loops->total(spread_kind(state), row, length, mean));
        for (int64_t i = 0; i < state->group_size; i++) {
            int64_t entry = group * state->group_size + i;
            loops->map_row(map_of(site, entry, mean, factor),
                           element_at(loops, row, i * state->terms), state->terms,
                           element_at(loops, site->call.outputs[0]->data, entry * state->terms));
        }
    }
}

/* Turns the means and spreads of entries, in the first two lists, into their maps. */
static void finish_groups(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const heft_site *site = argument;
    const measured_state *state = site->state;
    const heft_type type = site->call.outputs[0]->type;
    const void *means = list_at(site, &state->affine, CENTRES);
    const void *spreads = list_at(site, &state->affine, FACTORS);
    const int64_t size = state->group_size;
    for (int64_t start = first * size; start < end * size; start += size) {
        double mean = 0;
        for (int64_t i = start; is_centred(state) && i < start + size; i++)
            mean += heft_load_real(type, means, i);
        mean /= (double)size;
        double spread = 0;
        for (int64_t i = start; i < start + size; i++) {
            double distance = size > 1 ? heft_load_real(type, means, i) - mean : 0;
            spread += heft_load_real(type, spreads, i) + distance * distance * (double)state->terms;
        }
        double factor = factor_of(state, spread);
        for (int64_t i = start; i < start + size; i++)
            write_map(site, &state->affine, i, map_of(site, i, mean, factor));
    }
}

static heft_status run_measured(const heft_site *site)
{
    const measured_state *state = site->state;
    const affine_state *affine = &state->affine;
    const heft_array *x = site->call.inputs[NORM_X];
    int64_t length = state->terms * state->group_size;
    int64_t groups = heft_array_count(x) / length;
    if (state->by_rows) {
        heft_parallel_ranges(site->share, groups, 2 * length + 128, normalize_rows, site);
        return HEFT_OK;
    }
    reduction what = {FOLD_SUM, HEFT_RESULT_MEAN,
                      x->type,  list_at(site, affine, CENTRES),
                      x->data,  .scratch = list_at(site, affine, LIST_COUNT)};
    if (is_centred(state)) {
        HEFT_SIMD(run_reduction)(&state->by_entry, site->share, what);
        what.centres = what.result;
    }
    what.kind = spread_kind(state);
    what.finish = HEFT_RESULT_TOTAL;
    what.result = list_at(site, affine, FACTORS);
    HEFT_SIMD(run_reduction)(&state->by_entry, site->share, what);
    heft_parallel_ranges(site->share, groups, 64 * state->group_size, finish_groups, site);
    run_affine(site, affine);
    return HEFT_OK;
}

static void bind_measured(heft_site *site, unsigned axes)
{
    measured_state *state = site->state;
    const heft_array *x = site->call.inputs[NORM_X];
    heft_array list = list_shape(site, axes);
    HEFT_SIMD(plan_reduction)(&state->by_entry, &list, x, axes, x->type);
    const reduction_plan *plan = &state->by_entry;
    state->terms = plan->terms;
    int64_t length = state->terms * state->group_size;
    bool contiguous = plan->folded.rows == 1 && plan->folded.steps[0] == 1;
    bool shares_well = heft_array_count(x) / length >= FEW_ROWS || length <= SHORT_ROW;
    state->by_rows = contiguous && state->terms > TINY_ROW && shares_well;
    if (state->by_rows)
        return;
    bind_affine(site, &state->affine, &list);
    site->scratch_bytes += plan->scratch_bytes;
}

static heft_status bind_group(heft_site *site)
{
    measured_state *state = site->state;
    const heft_node *node = site->call.node;
    const heft_array *x = site->call.inputs[NORM_X];
    bool grouped = heft_node_is(node, "GroupNormalization");
    state->divisor = ROOT_OF_PADDED_VARIANCE;
    state->epsilon = heft_attr_float(node, "epsilon", 1e-5F);
    state->group_size = grouped ? x->dims[1] / heft_attr_int(node, "num_groups", 1) : 1;
    state->channels_per_weight = x->dims[1] / heft_array_count(site->call.inputs[NORM_SCALE]);
    bind_measured(site, HEFT_BIT(x->rank) - HEFT_BIT(2));
    return HEFT_OK;
}

static heft_status bind_standardize(heft_site *site)
{
    measured_state *state = site->state;
    const heft_node *node = site->call.node;
    state->group_size = 1;
    state->channels_per_weight = 0;
    if (heft_node_is(node, "LpNormalization")) {
        int64_t axis = heft_attr_int(node, "axis", -1);
        state->divisor = heft_attr_int(node, "p", 2) == 1 ? L1_NORM : L2_NORM;
        bind_measured(site, HEFT_BIT(axis < 0 ? axis + site->call.inputs[NORM_X]->rank : axis));
    } else {
        state->divisor =
            heft_attr_int(node, "normalize_variance", 1) ? PADDED_DEVIATION : NO_DIVISOR;
        state->epsilon = heft_attr_float(node, "epsilon", 1e-9F);
        bind_measured(site, heft_standardized_axes(&site->call));
    }
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(group_norm) = {
    .engine = "simd",
    .name = "group_norm",
    .version = 2,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("InstanceNormalization", "GroupNormalization"),
                                   .input = REAL_LOOP_TYPES}),
    .input_layout = HEFT_SIMD(nearest_input_layout),
    .output_layout = HEFT_SIMD(nearest_layout),
    .estimate = HEFT_SIMD(estimate_stream),
    .state_size = sizeof(measured_state),
    .bind = bind_group,
    .run = run_measured,
};

const heft_kernel HEFT_SIMD(standardize) = {
    .engine = "simd",
    .name = "standardize",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("MeanVarianceNormalization", "LpNormalization"),
                                   .input = REAL_LOOP_TYPES}),
    .input_layout = HEFT_SIMD(nearest_input_layout),
    .output_layout = HEFT_SIMD(nearest_layout),
    .estimate = HEFT_SIMD(estimate_stream),
    .state_size = sizeof(measured_state),
    .bind = bind_standardize,
    .run = run_measured,
};
