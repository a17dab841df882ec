/* Operators that gather the elements along axes: Reduce*, ArgMax, ArgMin and the running
 * totals. */
#include "ops/reduce/reduce.h"

#include <assert.h>
#include <math.h>

#include "graph/walk.h"
#include "ops/elementwise/scalar.h"
#include "ops/families.h"
#include "ops/support/integer.h"
#include "ops/support/lanes.h"

heft_array heft_collapse_axes(const heft_array *x, unsigned axes)
{
    int64_t dims[HEFT_MAX_RANK];
    for (int axis = 0; axis < x->rank; axis++)
        dims[axis] = heft_has_bit(axes, axis) ? 1 : x->dims[axis];
    return heft_array_make(x->type, x->rank, dims, NULL);
}

static void set_reduced_shape(const heft_call *call, unsigned axes)
{
    const heft_array *x = call->inputs[0];
    heft_array *y = call->outputs[0];
    bool keep = heft_attr_int(call->node, "keepdims", 1) != 0;
    y->rank = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        if (!heft_has_bit(axes, axis))
            y->dims[y->rank++] = x->dims[axis];
        else if (keep)
            y->dims[y->rank++] = 1;
    }
}

/* ---- Reduce ---- */

static double real_start(heft_join_kind join)
{
    if (join == HEFT_JOIN_SUM || join == HEFT_JOIN_PRODUCT)
        return join == HEFT_JOIN_PRODUCT;
    return join == HEFT_JOIN_MINIMUM ? INFINITY : -INFINITY;
}

static int64_t integer_start(heft_join_kind join, heft_type type)
{
    if (join == HEFT_JOIN_SUM || join == HEFT_JOIN_PRODUCT)
        return join == HEFT_JOIN_PRODUCT;
    return join == HEFT_JOIN_MINIMUM ? heft_integer_highest(type) : heft_integer_lowest(type);
}

static const heft_scalar_op joins[] = {
    [HEFT_JOIN_SUM] = HEFT_SCALAR_ADD,
    [HEFT_JOIN_PRODUCT] = HEFT_SCALAR_MUL,
    [HEFT_JOIN_MAXIMUM] = HEFT_SCALAR_MAX,
    [HEFT_JOIN_MINIMUM] = HEFT_SCALAR_MIN,
};

/* log(exp(total) + exp(x)), without overflow. */
static double add_exponential(double total, double x)
{
    if (total == x)
        return total + M_LN2;
    return fmax(total, x) + log1p(exp(-fabs(total - x)));
}

static double join_real(const heft_reduction *how, double total, double x)
{
    if (how->term != HEFT_TERM_VALUE)
        x = how->term == HEFT_TERM_SQUARE ? x * x : fabs(x);
    if (how->join == HEFT_JOIN_EXPONENTIALS)
        return add_exponential(total, x);
    return heft_scalar_real(joins[how->join], total, x, 0);
}

static int64_t join_integer(const heft_reduction *how, heft_type type, int64_t total, int64_t x)
{
    if (how->term != HEFT_TERM_VALUE)
        x = heft_scalar_integer(how->term == HEFT_TERM_SQUARE ? HEFT_SCALAR_MUL : HEFT_SCALAR_ABS,
                                type, x, x);
    return heft_scalar_integer(joins[how->join], type, total, x);
}

static double finish_real(heft_result_kind result, double total, int64_t terms)
{
    switch (result) {
    case HEFT_RESULT_MEAN:
        return total / (double)terms;
    case HEFT_RESULT_ROOT:
        return sqrt(total);
    case HEFT_RESULT_LOGARITHM:
        return log(total);
    default:
        return total;
    }
}

bool heft_reduces_exactly(const heft_reduction *how, heft_type type)
{
    return !heft_type_is(type, HEFT_FLOATS) && how->join != HEFT_JOIN_EXPONENTIALS &&
           (how->result == HEFT_RESULT_TOTAL || how->result == HEFT_RESULT_MEAN);
}

static heft_status find_axes(const heft_call *call, unsigned *set)
{
    const heft_array *axes = heft_input(call, 1);
    int rank = call->inputs[0]->rank;
    *set = 0;
    if (!axes || heft_array_count(axes) == 0) {
        if (!heft_attr_int(call->node, "noop_with_empty_axes", 0))
            *set = HEFT_BIT(rank) - 1;
        return HEFT_OK;
    }
    /* Unlike elsewhere, an axis may be listed twice. */
    for (int64_t i = 0; i < heft_array_count(axes); i++) {
        int axis;
        HEFT_TRY(heft_check_axis(call, heft_get_int(axes, i), rank, &axis));
        *set |= HEFT_BIT(axis);
    }
    return HEFT_OK;
}

unsigned heft_reduced_axes(const heft_call *call)
{
    assert(heft_reduces_axes(call->node->op));
    if (call->node->op->reduction->extent == HEFT_OVER_PLANES)
        return HEFT_BIT(call->inputs[0]->rank) - HEFT_BIT(2);
    unsigned axes;
    find_axes(call, &axes);
    return axes;
}

static heft_status infer_reduce(const heft_call *call)
{
    unsigned axes;
    HEFT_TRY(find_axes(call, &axes));
    set_reduced_shape(call, axes);
    return HEFT_OK;
}

/* Both forms read the input once and in order, with a running total for each output. */
static heft_status reduce_reals(const heft_call *call, const heft_reduction *how, heft_walk *walk)
{
    const heft_array *x = call->inputs[0];
    int64_t count = heft_array_count(call->outputs[0]);
    double *totals = heft_scratch(call, count, sizeof *totals);
    if (!totals)
        return HEFT_OUT_OF_MEMORY;
    for (int64_t i = 0; i < count; i++)
        totals[i] = real_start(how->join);

    for (int64_t row = 0; row < walk->rows; row++, heft_walk_next(walk)) {
        for (int64_t i = 0; i < walk->length; i++) {
            double *total = &totals[heft_walk_at(walk, 1, i)];
            *total = join_real(how, *total, heft_get(x, heft_walk_at(walk, 0, i)));
        }
    }

    int64_t terms = heft_array_count(x) / count;
    for (int64_t i = 0; i < count; i++)
        heft_put(call->outputs[0], i, finish_real(how->result, totals[i], terms));
    return HEFT_OK;
}

static heft_status reduce_integers(const heft_call *call, const heft_reduction *how,
                                   heft_walk *walk)
{
    const heft_array *x = call->inputs[0];
    int64_t count = heft_array_count(call->outputs[0]);
    int64_t *totals = heft_scratch(call, count, sizeof *totals);
    if (!totals)
        return HEFT_OUT_OF_MEMORY;
    int64_t start = integer_start(how->join, x->type);
    for (int64_t i = 0; i < count; i++)
        totals[i] = start;

    for (int64_t row = 0; row < walk->rows; row++, heft_walk_next(walk)) {
        for (int64_t i = 0; i < walk->length; i++) {
            int64_t *total = &totals[heft_walk_at(walk, 1, i)];
            *total = join_integer(how, x->type, *total, heft_get_int(x, heft_walk_at(walk, 0, i)));
        }
    }

    int64_t divisor = how->result == HEFT_RESULT_MEAN ? heft_array_count(x) / count : 1;
    for (int64_t i = 0; i < count; i++)
        heft_put_int(call->outputs[0], i,
                     heft_scalar_integer(HEFT_SCALAR_DIV, x->type, totals[i], divisor));
    return HEFT_OK;
}

static heft_status reduce(const heft_call *call)
{
    const heft_reduction *how = call->node->op->reduction;
    const heft_array *x = call->inputs[0];
    heft_array collapsed = heft_collapse_axes(x, heft_reduced_axes(call));
    heft_walk walk;
    heft_walk_start(&walk, x, 2, (const heft_array *[]){x, &collapsed});
    if (heft_reduces_exactly(how, x->type))
        return reduce_integers(call, how, &walk);
    return reduce_reals(call, how, &walk);
}

/* ---- ArgMax and ArgMin ---- */

static heft_status find_arg_axis(const heft_call *call, int *axis)
{
    return heft_check_axis(call, heft_attr_int(call->node, "axis", 0), call->inputs[0]->rank, axis);
}

static heft_status infer_arg(const heft_call *call)
{
    int axis;
    HEFT_TRY(find_arg_axis(call, &axis));
    set_reduced_shape(call, HEFT_BIT(axis));
    if (call->inputs[0]->dims[axis] == 0 && heft_array_count(call->outputs[0]) > 0)
        return heft_reject(call, "axis %d of the shape %s has no element to choose", axis,
                           heft_shape_text(call->inputs[0]).text);
    return HEFT_OK;
}

/* NaN beats every number, as in NumPy. */
static int64_t best_real(const heft_array *x, int64_t start, int64_t step, int64_t length,
                         bool largest)
{
    double sign = largest ? 1 : -1;
    double record = sign * heft_get(x, start);
    int64_t best = 0;
    for (int64_t i = 1; i < length && !isnan(record); i++) {
        double value = sign * heft_get(x, start + i * step);
        if (!(value <= record)) {
            record = value;
            best = i;
        }
    }
    return best;
}

static int64_t best_integer(const heft_array *x, int64_t start, int64_t step, int64_t length,
                            bool largest)
{
    int64_t record = heft_get_ordered(x, start);
    int64_t best = 0;
    for (int64_t i = 1; i < length; i++) {
        int64_t value = heft_get_ordered(x, start + i * step);
        if (largest ? value > record : value < record) {
            record = value;
            best = i;
        }
    }
    return best;
}

static heft_status arg_best(const heft_call *call)
{
    const heft_array *x = call->inputs[0];
    const heft_reduction *how = call->node->op->family_data;
    bool largest = how->join == HEFT_JOIN_MAXIMUM;
    bool backward = heft_attr_int(call->node, "select_last_index", 0) != 0;
    bool real = heft_type_is(x->type, HEFT_FLOATS);
    int axis;
    HEFT_TRY(find_arg_axis(call, &axis));
    heft_lanes lanes = heft_lanes_along(x, axis, axis + 1);
    int64_t first = backward ? lanes.length - 1 : 0;
    int64_t step = backward ? -lanes.step : lanes.step;
    for (int64_t lane = 0; lane < lanes.count; lane++) {
        int64_t start = heft_lane_start(lanes, lane) + first * lanes.step;
        int64_t best = real ? best_real(x, start, step, lanes.length, largest)
                            : best_integer(x, start, step, lanes.length, largest);
        heft_put_int(call->outputs[0], lane, backward ? first - best : best);
    }
    return HEFT_OK;
}

/* ---- CumSum, CumProd and LogCumSumExp ---- */

static heft_status infer_cumulative(const heft_call *call)
{
    HEFT_TRY(heft_expect_count(call, 1, 1));
    return heft_infer_same_shape(call);
}

static void accumulate_lane(const heft_call *call, int64_t at, int64_t step, int64_t length,
                            bool exclusive)
{
    const heft_reduction *how = call->node->op->family_data;
    const heft_array *x = call->inputs[0];
    if (heft_reduces_exactly(how, x->type)) {
        int64_t total = integer_start(how->join, x->type);
        for (int64_t i = 0; i < length; i++, at += step) {
            int64_t next = join_integer(how, x->type, total, heft_get_int(x, at));
            heft_put_int(call->outputs[0], at, exclusive ? total : next);
            total = next;
        }
        return;
    }
    double total = real_start(how->join);
    for (int64_t i = 0; i < length; i++, at += step) {
        double next = join_real(how, total, heft_get(x, at));
        heft_put(call->outputs[0], at, exclusive ? total : next);
        total = next;
    }
}

typedef struct scan_job {
    const heft_call *call;
    heft_lanes lanes;
} scan_job;

static void accumulate_lanes(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const scan_job *job = argument;
    const heft_lanes lanes = job->lanes;
    const bool exclusive = heft_attr_int(job->call->node, "exclusive", 0) != 0;
    const bool backward = heft_attr_int(job->call->node, "reverse", 0) != 0;
    const int64_t start = backward ? (lanes.length - 1) * lanes.step : 0;
    for (int64_t lane = first; lane < end; lane++)
        accumulate_lane(job->call, heft_lane_start(lanes, lane) + start,
                        backward ? -lanes.step : lanes.step, lanes.length, exclusive);
}

static heft_status accumulate(const heft_call *call)
{
    const heft_array *x = call->inputs[0];
    int axis;
    const heft_array *axis_input = heft_input(call, 1);
    int64_t given = axis_input ? heft_get_int(axis_input, 0) : heft_attr_int(call->node, "axis", 0);
    HEFT_TRY(heft_check_axis(call, given, x->rank, &axis));
    const scan_job job = {call, heft_lanes_along(x, axis, axis + 1)};
    heft_parallel_ranges(call->share, job.lanes.count, 16 * job.lanes.length, accumulate_lanes,
                         &job);
    return HEFT_OK;
}

#define HOW(...) (&(const heft_reduction){__VA_ARGS__})
#define REDUCE(...)                                                                                \
    {1, 2}, {1, 1}, .shape_inputs = HEFT_BIT(1), .infer = infer_reduce, .reference = reduce,       \
                    .reduction = HOW(__VA_ARGS__),                                                 \
                    .attributes = {.integer = "keepdims noop_with_empty_axes"}
#define ARG(join)                                                                                  \
    {1, 1}, {1, 1}, .types = heft_types_int64, .infer = infer_arg, .reference = arg_best,          \
                    .family_data = HOW(join),                                                      \
                    .attributes = {.integer = "axis keepdims select_last_index"}
#define CUMULATIVE(inputs, join)                                                                   \
    {inputs, inputs}, {1, 1}, HEFT_OP_THREADED, .infer = infer_cumulative,                         \
                                                .reference = accumulate, .family_data = HOW(join)

const heft_op heft_reduce_ops[] = {
    {"ReduceSum", REDUCE(HEFT_JOIN_SUM)},
    {"ReduceMean", REDUCE(HEFT_JOIN_SUM, .result = HEFT_RESULT_MEAN)},
    {"ReduceProd", REDUCE(HEFT_JOIN_PRODUCT)},
    {"ReduceMin", REDUCE(HEFT_JOIN_MINIMUM)},
    {"ReduceMax", REDUCE(HEFT_JOIN_MAXIMUM)},
    {"ReduceL1", REDUCE(HEFT_JOIN_SUM, HEFT_TERM_MAGNITUDE)},
    {"ReduceL2", REDUCE(HEFT_JOIN_SUM, HEFT_TERM_SQUARE, HEFT_RESULT_ROOT)},
    {"ReduceSumSquare", REDUCE(HEFT_JOIN_SUM, HEFT_TERM_SQUARE)},
    {"ReduceLogSum", REDUCE(HEFT_JOIN_SUM, .result = HEFT_RESULT_LOGARITHM)},
    {"ReduceLogSumExp", REDUCE(HEFT_JOIN_EXPONENTIALS)},
    {"ArgMax", ARG(HEFT_JOIN_MAXIMUM)},
    {"ArgMin", ARG(HEFT_JOIN_MINIMUM)},
    {"CumSum", CUMULATIVE(2, HEFT_JOIN_SUM), .attributes = {.integer = "exclusive reverse"}},
    {"CumProd", CUMULATIVE(2, HEFT_JOIN_PRODUCT), .attributes = {.integer = "exclusive reverse"}},
    {"LogCumSumExp", CUMULATIVE(1, HEFT_JOIN_EXPONENTIALS), .accepts = HEFT_FLOATS,
     .attributes = {.integer = "axis"}},
    {NULL},
};
