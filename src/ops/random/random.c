/* Operators that draw random numbers. */
#include "base/numbers/random.h"

#include <math.h>

#include "graph/build.h"
#include "ops/families.h"
#include "ops/linalg/rows.h"
#include "ops/random/streams.h"

static heft_status set_dtype(const heft_node *node, heft_type fallback, heft_error *error)
{
    heft_type type;
    HEFT_TRY(heft_attr_real_type(node, "dtype", fallback, &type, error));
    heft_set_output_type(node, 0, type);
    return HEFT_OK;
}

static heft_status types(const heft_node *node, heft_error *error)
{
    const heft_value *like = heft_node_input(node, 0);
    return set_dtype(node, like ? like->type : HEFT_FLOAT32, error);
}

static heft_status infer_from_attribute(const heft_call *call)
{
    heft_ints shape = heft_attr_ints(call->node, "shape");
    HEFT_TRY(heft_check_rank(call, shape.count));
    heft_set_shape(call->outputs[0], (int)shape.count, shape.items);
    return HEFT_OK;
}

/* Each element has its own place in the stream, so threads do not change the numbers. */
typedef struct draw {
    const heft_call *call;
    uint64_t state;
    double settings[2];
} draw;

enum {
    DRAW_COST = 8 /* for heft_parallel_ranges */
};

static void draw_uniform(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const draw *self = argument;
    const heft_array y = *self->call->outputs[0];
    const double low = self->settings[0];
    const double high = self->settings[1];
    uint64_t state = heft_random_skip(self->state, (uint64_t)first);
    for (int64_t i = first; i < end; i++) {
        heft_put(&y, i, low + (high - low) * heft_random_unit(&state));
        /* Models turn these into indices, so rounding must not reach the upper bound. */
        if (low < high && heft_get(&y, i) >= high)
            heft_put(&y, i, low);
    }
}

static heft_status uniform(const heft_call *call)
{
    const draw self = {
        call,
        heft_start_draw(call),
        {heft_attr_float(call->node, "low", 0), heft_attr_float(call->node, "high", 1)}};
    heft_parallel_ranges(call->share, heft_array_count(call->outputs[0]), DRAW_COST, draw_uniform,
                         &self);
    return HEFT_OK;
}

/* Marsaglia's polar method gives two numbers at a time. It may try again, so each pair has a stream
 * of its own. */
static void draw_normal_pairs(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const draw *self = argument;
    const heft_array y = *self->call->outputs[0];
    const int64_t count = heft_array_count(&y);
    uint64_t seeds = heft_random_skip(self->state, (uint64_t)first);
    for (int64_t i = 2 * first; i < 2 * end; i += 2) {
        uint64_t state = heft_random_bits(&seeds);
        double point[2];
        double square;
        do {
            point[0] = 2 * heft_random_unit(&state) - 1;
            point[1] = 2 * heft_random_unit(&state) - 1;
            square = point[0] * point[0] + point[1] * point[1];
        } while (square >= 1 || square == 0);
        const double factor = self->settings[1] * sqrt(-2 * log(square) / square);
        for (int k = 0; k < 2 && i + k < count; k++)
            heft_put(&y, i + k, self->settings[0] + factor * point[k]);
    }
}

static heft_status normal(const heft_call *call)
{
    const draw self = {
        call,
        heft_start_draw(call),
        {heft_attr_float(call->node, "mean", 0), heft_attr_float(call->node, "scale", 1)}};
    const int64_t pairs = heft_ceil_div(heft_array_count(call->outputs[0]), 2);
    heft_parallel_ranges(call->share, pairs, 8 * (int64_t)DRAW_COST, draw_normal_pairs, &self);
    return HEFT_OK;
}

static void draw_bernoulli(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const draw *self = argument;
    const heft_array x = *self->call->inputs[0];
    const heft_array y = *self->call->outputs[0];
    uint64_t state = heft_random_skip(self->state, (uint64_t)first);
    for (int64_t i = first; i < end; i++)
        heft_put(&y, i, heft_random_unit(&state) < heft_get(&x, i));
}

static heft_status bernoulli(const heft_call *call)
{
    heft_parallel_ranges(call->share, heft_array_count(call->outputs[0]), DRAW_COST, draw_bernoulli,
                         &(draw){call, heft_start_draw(call)});
    return HEFT_OK;
}

/* ---- Multinomial ---- */

static heft_status multinomial_types(const heft_node *node, heft_error *error)
{
    return set_dtype(node, HEFT_INT32, error);
}

static heft_status infer_multinomial(const heft_call *call)
{
    const heft_array *x = call->inputs[0];
    HEFT_TRY(heft_expect_rank(call, 0, 2, 2));
    if (x->dims[1] == 0)
        return heft_reject(call, "the input has shape %s; expected at least one class",
                           heft_shape_text(x).text);
    int64_t dims[] = {x->dims[0], heft_attr_int(call->node, "sample_size", 1)};
    heft_set_shape(call->outputs[0], 2, dims);
    return HEFT_OK;
}

/* Turns logarithms of weights into running sums of weights. */
static void sum_weights(double *row, int64_t classes)
{
    double largest = -INFINITY;
    for (int64_t i = 0; i < classes; i++)
        largest = fmax(largest, row[i]);
    double sum = 0;
    for (int64_t i = 0; i < classes; i++) {
        sum += row[i] == largest ? 1 : exp(row[i] - largest);
        row[i] = sum;
    }
}

static int64_t draw_class(const double *sums, int64_t classes, uint64_t *state)
{
    double point = heft_random_unit(state) * sums[classes - 1];
    int64_t low = 0;
    int64_t high = classes - 1;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (sums[middle] > point)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

typedef struct class_draw {
    const heft_call *call;
    uint64_t state;
    heft_thread_rows sums;
} class_draw;

static void draw_rows(const void *argument, int64_t first, int64_t end, int worker)
{
    const class_draw *self = argument;
    const heft_array *x = self->call->inputs[0];
    const heft_array *y = self->call->outputs[0];
    const int64_t classes = x->dims[1];
    double *sums = heft_thread_row(self->sums, worker);
    uint64_t state = heft_random_skip(self->state, (uint64_t)(first * y->dims[1]));
    for (int64_t row = first; row < end; row++) {
        heft_row_load(sums, x, row * classes, classes);
        sum_weights(sums, classes);
        for (int64_t i = 0; i < y->dims[1]; i++)
            heft_put_int(y, row * y->dims[1] + i, draw_class(sums, classes, &state));
    }
}

static heft_status multinomial(const heft_call *call)
{
    const heft_array *y = call->outputs[0];
    const int64_t classes = call->inputs[0]->dims[1];
    const heft_thread_rows sums = heft_scratch_rows(call, classes);
    if (!sums.first)
        return HEFT_OUT_OF_MEMORY;
    heft_parallel_ranges(call->share, y->dims[0], (classes + y->dims[1]) * 4 * DRAW_COST, draw_rows,
                         &(class_draw){call, heft_start_draw(call), sums});
    return HEFT_OK;
}

/* ---- Dropout ---- */

enum {
    DROPOUT_RATIO = 1,
    DROPOUT_TRAINING = 2
};

static heft_status dropout_types(const heft_node *node, heft_error *error)
{
    (void)error;
    heft_set_output_type(node, 1, HEFT_BOOL);
    return HEFT_OK;
}

static bool may_train(const heft_node *node)
{
    const heft_value *training = heft_node_input(node, DROPOUT_TRAINING);
    if (!training)
        return false;
    const heft_array *known = training->constant;
    return !known || heft_array_count(known) != 1 || heft_get(known, 0) != 0;
}

static heft_status lower_dropout(heft_node *node, heft_error *error)
{
    (void)error;
    if (may_train(node))
        return HEFT_OK;
    heft_value *x = node->inputs[0];
    heft_emit_result(node, 0, heft_emit1(node, "Identity", x));
    if (heft_node_output(node, 1)) {
        heft_value *kept = heft_emit_scalar(node, HEFT_BOOL, 1);
        heft_emit_result(node, 1, heft_emit2(node, "Expand", kept, heft_emit1(node, "Shape", x)));
    }
    return HEFT_OK;
}

static heft_status infer_dropout(const heft_call *call)
{
    for (int i = DROPOUT_RATIO; i <= DROPOUT_TRAINING; i++)
        if (heft_optional_input(call, i))
            HEFT_TRY(heft_expect_count(call, i, 1));
    return heft_infer_same_shape(call);
}

static void drop_range(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const draw *self = argument;
    const heft_call *call = self->call;
    const heft_array *mask = heft_output(call, 1);
    const double ratio = self->settings[0];
    uint64_t state = heft_random_skip(self->state, (uint64_t)first);
    for (int64_t i = first; i < end; i++) {
        bool kept = heft_random_unit(&state) >= ratio;
        heft_put(call->outputs[0], i, kept * heft_get(call->inputs[0], i) / (1 - ratio));
        if (mask)
            heft_put_int(mask, i, kept);
    }
}

static heft_status dropout(const heft_call *call)
{
    const heft_array *training = heft_optional_input(call, DROPOUT_TRAINING);
    const heft_array *given = heft_optional_input(call, DROPOUT_RATIO);
    double ratio = 0;
    if (training && heft_get(training, 0) != 0)
        ratio = given ? heft_get(given, 0) : 0.5;
    if (!(ratio >= 0 && ratio < 1))
        return heft_reject(call, "the ratio is %g; expected at least 0 and below 1", ratio);

    const draw self = {call, ratio > 0 ? heft_start_draw(call) : 0, {ratio}};
    heft_parallel_ranges(call->share, heft_array_count(call->inputs[0]), DRAW_COST, drop_range,
                         &self);
    return HEFT_OK;
}

enum {
    DRAWS = HEFT_OP_RANDOM | HEFT_OP_THREADED
};

/* clang-format off */
const heft_op heft_random_ops[] = {
    {"RandomUniform", {0, 0}, {1, 1}, DRAWS, .types = types,
     .infer = infer_from_attribute, .reference = uniform,
     .attributes = {.integer = "dtype", .real = "high low seed", .integers = "shape"}},
    {"RandomNormal", {0, 0}, {1, 1}, DRAWS, .types = types,
     .infer = infer_from_attribute, .reference = normal,
     .attributes = {.integer = "dtype", .real = "mean scale seed", .integers = "shape"}},
    {"RandomUniformLike", {1, 1}, {1, 1}, DRAWS | HEFT_OP_KEEPS_TYPE, HEFT_TENSORS,
     .types = types, .infer = heft_infer_same_shape, .reference = uniform,
     .attributes = {.integer = "dtype", .real = "high low seed"}},
    {"RandomNormalLike", {1, 1}, {1, 1}, DRAWS, HEFT_TENSORS, .types = types,
     .infer = heft_infer_same_shape, .reference = normal,
     .attributes = {.integer = "dtype", .real = "mean scale seed"}},
    {"Bernoulli", {1, 1}, {1, 1}, DRAWS, HEFT_FLOATS, .types = types,
     .infer = heft_infer_same_shape, .reference = bernoulli,
     .attributes = {.integer = "dtype", .real = "seed"}},
    {"Multinomial", {1, 1}, {1, 1}, DRAWS, HEFT_FLOATS, .types = multinomial_types,
     .infer = infer_multinomial, .reference = multinomial,
     .attributes = {.integer = "dtype sample_size", .real = "seed"}},
    {"Dropout", {1, 3}, {1, 2}, DRAWS, .types = dropout_types, .lower = lower_dropout,
     .infer = infer_dropout, .reference = dropout, .attributes = {.integer = "seed"}},
    {NULL},
};
/* clang-format on */
