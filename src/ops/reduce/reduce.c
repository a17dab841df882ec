/* Operators that gather the elements along axes: Reduce*, ArgMax, ArgMin and the running
 * totals. */
#include "ops/reduce/reduce.h"

#include <math.h>

#include "graph/walk.h"
#include "ops/elementwise/binary.h"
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

typedef struct reduction {
    const heft_binary *fold; /* takes the total so far and an element */
    double start;            /* an infinity stands for the end of an integer type's range */
    double (*finish)(double total);
    bool average;
} reduction;

static double add_magnitude(double total, double x)
{
    return total + fabs(x);
}

static double add_square(double total, double x)
{
    return total + x * x;
}

/* log(exp(total) + exp(x)), without overflow. */
static double add_exponential(double total, double x)
{
    if (total == x)
        return total + M_LN2;
    return fmax(total, x) + log1p(exp(-fabs(total - x)));
}

static int64_t add_integer_magnitude(int64_t total, int64_t x)
{
    return (int64_t)((uint64_t)total + (x < 0 ? -(uint64_t)x : (uint64_t)x));
}

static int64_t add_unsigned_magnitude(int64_t total, int64_t x)
{
    return heft_addition.integer(total, x);
}

static int64_t add_integer_square(int64_t total, int64_t x)
{
    return (int64_t)((uint64_t)total + (uint64_t)x * (uint64_t)x);
}

static const heft_binary magnitudes = {add_magnitude, add_integer_magnitude,
                                       add_unsigned_magnitude};
static const heft_binary squares = {add_square, add_integer_square};
static const heft_binary exponentials = {add_exponential};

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
static heft_status reduce_reals(const heft_call *call, const reduction *how, heft_walk *walk)
{
    const heft_array *x = call->inputs[0];
    int64_t count = heft_array_count(call->outputs[0]);
    double *totals = heft_scratch(call, count, sizeof *totals);
    if (!totals)
        return HEFT_OUT_OF_MEMORY;
    for (int64_t i = 0; i < count; i++)
        totals[i] = how->start;

    for (int64_t row = 0; row < walk->rows; row++, heft_walk_next(walk)) {
        for (int64_t i = 0; i < walk->length; i++) {
            double *total = &totals[heft_walk_at(walk, 1, i)];
            *total = how->fold->real(*total, heft_get(x, heft_walk_at(walk, 0, i)));
        }
    }

    int64_t divisor = how->average ? heft_array_count(x) / count : 1;
    for (int64_t i = 0; i < count; i++) {
        double total = totals[i] / (double)divisor;
        heft_put(call->outputs[0], i, how->finish ? how->finish(total) : total);
    }
    return HEFT_OK;
}

static int64_t integer_start(const reduction *how, heft_type type)
{
    if (!isinf(how->start))
        return (int64_t)how->start;
    return how->start < 0 ? heft_integer_lowest(type) : heft_integer_highest(type);
}

static heft_status reduce_integers(const heft_call *call, const reduction *how, heft_walk *walk)
{
    const heft_array *x = call->inputs[0];
    int64_t count = heft_array_count(call->outputs[0]);
    int64_t *totals = heft_scratch(call, count, sizeof *totals);
    if (!totals)
        return HEFT_OUT_OF_MEMORY;
    int64_t start = integer_start(how, x->type);
    for (int64_t i = 0; i < count; i++)
        totals[i] = start;

    heft_integer_function fold = heft_integer_form(how->fold, x->type);
    for (int64_t row = 0; row < walk->rows; row++, heft_walk_next(walk)) {
        for (int64_t i = 0; i < walk->length; i++) {
            int64_t *total = &totals[heft_walk_at(walk, 1, i)];
            *total = fold(*total, heft_get_int(x, heft_walk_at(walk, 0, i)));
        }
    }

    heft_integer_function divide = heft_integer_form(&heft_division, x->type);
    int64_t divisor = how->average ? heft_array_count(x) / count : 1;
    for (int64_t i = 0; i < count; i++)
        heft_put_int(call->outputs[0], i, divide(totals[i], divisor));
    return HEFT_OK;
}

static heft_status reduce(const heft_call *call)
{
    const reduction *how = call->node->op->family_data;
    const heft_array *x = call->inputs[0];
    heft_array collapsed = heft_collapse_axes(x, heft_reduced_axes(call));
    heft_walk walk;
    heft_walk_start(&walk, x, 2, (const heft_array *[]){x, &collapsed});
    if (!how->finish && heft_integer_form(how->fold, x->type))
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
    bool largest = call->node->op->family_data == &heft_maximum;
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
    const reduction *how = call->node->op->family_data;
    const heft_array *x = call->inputs[0];
    heft_integer_function fold = heft_integer_form(how->fold, x->type);
    if (fold) {
        int64_t total = integer_start(how, x->type);
        for (int64_t i = 0; i < length; i++, at += step) {
            int64_t next = fold(total, heft_get_int(x, at));
            heft_put_int(call->outputs[0], at, exclusive ? total : next);
            total = next;
        }
        return;
    }
    double total = how->start;
    for (int64_t i = 0; i < length; i++, at += step) {
        double next = how->fold->real(total, heft_get(x, at));
        heft_put(call->outputs[0], at, exclusive ? total : next);
        total = next;
    }
}

static heft_status accumulate(const heft_call *call)
{
    const heft_array *x = call->inputs[0];
    bool exclusive = heft_attr_int(call->node, "exclusive", 0) != 0;
    bool backward = heft_attr_int(call->node, "reverse", 0) != 0;
    int axis;
    const heft_array *axis_input = heft_input(call, 1);
    int64_t given = axis_input ? heft_get_int(axis_input, 0) : heft_attr_int(call->node, "axis", 0);
    HEFT_TRY(heft_check_axis(call, given, x->rank, &axis));
    heft_lanes lanes = heft_lanes_along(x, axis, axis + 1);
    int64_t first = backward ? lanes.length - 1 : 0;
    for (int64_t lane = 0; lane < lanes.count; lane++)
        accumulate_lane(call, heft_lane_start(lanes, lane) + first * lanes.step,
                        backward ? -lanes.step : lanes.step, lanes.length, exclusive);
    return HEFT_OK;
}

#define REDUCE(...)                                                                                \
    {1, 2}, {1, 1}, .shape_inputs = HEFT_BIT(1), .infer = infer_reduce, .reference = reduce,       \
                    .family_data = (&(const reduction){__VA_ARGS__})
#define ARG {1, 1}, {1, 1}, .types = heft_types_int64, .infer = infer_arg, .reference = arg_best
#define CUMULATIVE(inputs, ...)                                                                    \
    {inputs, inputs}, {1, 1}, .infer = infer_cumulative, .reference = accumulate,                  \
                              .family_data = (&(const reduction){__VA_ARGS__})

const heft_op heft_reduce_ops[] = {
    {"ReduceSum", REDUCE(&heft_addition)},
    {"ReduceMean", REDUCE(&heft_addition, .average = true)},
    {"ReduceProd", REDUCE(&heft_multiplication, .start = 1)},
    {"ReduceMin", REDUCE(&heft_minimum, .start = INFINITY)},
    {"ReduceMax", REDUCE(&heft_maximum, .start = -INFINITY)},
    {"ReduceL1", REDUCE(&magnitudes)},
    {"ReduceL2", REDUCE(&squares, .finish = sqrt)},
    {"ReduceSumSquare", REDUCE(&squares)},
    {"ReduceLogSum", REDUCE(&heft_addition, .finish = log)},
    {"ReduceLogSumExp", REDUCE(&exponentials, .start = -INFINITY)},
    {"ArgMax", ARG, .family_data = &heft_maximum},
    {"ArgMin", ARG, .family_data = &heft_minimum},
    {"CumSum", CUMULATIVE(2, &heft_addition)},
    {"CumProd", CUMULATIVE(2, &heft_multiplication, .start = 1)},
    {"LogCumSumExp", CUMULATIVE(1, &exponentials, .start = -INFINITY), .accepts = HEFT_FLOATS},
    {NULL},
};
