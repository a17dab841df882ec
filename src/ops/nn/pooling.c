#include "ops/nn/pooling.h"

#include <math.h>

#include "ops/families.h"
#include "ops/reduce/reduce.h"

static heft_status parse(const heft_node *node, void *memory, heft_error *error)
{
    heft_pooling_params *params = memory;
    params->global = node->op->reduction->extent == HEFT_OVER_PLANES;
    params->count_include_pad = heft_attr_int(node, "count_include_pad", 0) != 0;
    params->column_major = heft_attr_int(node, "storage_order", 0) != 0;
    params->p = (double)heft_attr_int(node, "p", 2);
    if (params->p < 1)
        return heft_fail(error, HEFT_BAD_MODEL, "p is %g; expected 1 or more", params->p);
    if (params->global)
        return HEFT_OK;
    HEFT_TRY(heft_window_parse(node, &params->window, error));
    params->window.may_overhang = true;
    if (params->window.kernel_shape.count == 0)
        return heft_fail(error, HEFT_BAD_MODEL, "the attribute 'kernel_shape' is missing");
    return HEFT_OK;
}

static heft_status types(const heft_node *node, heft_error *error)
{
    (void)error;
    heft_set_output_type(node, 1, HEFT_INT64);
    return HEFT_OK;
}

/* Before opset 19, ONNX Runtime divides by the whole window unless ceil_mode is set. */
static bool counts_overhang(const heft_call *call)
{
    const heft_pooling_params *params = call->params;
    return call->node->opset < 19 && params->count_include_pad && !params->window.ceil_mode;
}

static heft_status fit(const heft_call *call, heft_window *window)
{
    const heft_pooling_params *params = call->params;
    const heft_array *x = call->inputs[0];
    if (!params->global) {
        const int64_t *taps = params->window.kernel_shape.items;
        HEFT_TRY(heft_window_fit(call, &params->window, x, taps, window));
        if (counts_overhang(call))
            heft_window_pad_overhang(window);
        return HEFT_OK;
    }

    HEFT_TRY(heft_expect_rank(call, 0, 3, HEFT_MAX_RANK));
    window->rank = x->rank - 2;
    for (int i = 0; i < window->rank; i++) {
        int64_t size = x->dims[2 + i];
        window->axes[i] = (heft_window_axis){size, 1, size, .stride = 1, .dilation = 1};
    }
    return HEFT_OK;
}

heft_window heft_pooling_window(const heft_call *call)
{
    heft_window window = {0};
    fit(call, &window);
    return window;
}

static heft_status infer(const heft_call *call)
{
    const heft_array *x = call->inputs[0];
    heft_window window;
    HEFT_TRY(fit(call, &window));
    for (int i = 0; i < call->output_count; i++)
        if (call->outputs[i])
            heft_window_set_shape(&window, x->dims[0], x->dims[1], call->outputs[i]);
    return HEFT_OK;
}

static double operations(const heft_call *call)
{
    heft_window window = heft_pooling_window(call);
    double count = (double)heft_array_count(call->outputs[0]);
    for (int i = 0; i < window.rank; i++)
        count *= (double)window.axes[i].taps;
    return count;
}

/* One window over one plane of the input. */
typedef struct region {
    const heft_tap *taps;
    int64_t count;
    double divisor; /* of an average */
    int64_t start;  /* of the plane */
    int64_t result; /* where in the outputs */
} region;

typedef void reducer(const heft_call *call, const region *area);

static heft_status pool(const heft_call *call, reducer *reduce)
{
    const heft_pooling_params *params = call->params;
    const heft_array *x = call->inputs[0];
    heft_window window = heft_pooling_window(call);
    heft_tap *taps = heft_window_scratch(call, &window);
    if (!taps)
        return HEFT_OUT_OF_MEMORY;

    int64_t inputs = heft_plane_size(x);
    int64_t outputs = heft_plane_size(call->outputs[0]);
    for (int64_t output = 0; output < outputs; output++) {
        region area = {taps, heft_window_cover(&window, output, taps)};
        area.divisor = params->count_include_pad ? heft_window_padded_taps(&window, output)
                                                 : (double)area.count;
        for (int64_t plane = 0; plane < x->dims[0] * x->dims[1]; plane++) {
            area.start = plane * inputs;
            area.result = plane * outputs + output;
            reduce(call, &area);
        }
    }
    return HEFT_OK;
}

static double element(const heft_call *call, const region *area, int64_t tap)
{
    return heft_get(call->inputs[0], area->start + area->taps[tap].offset);
}

static int64_t column_major_offset(const heft_array *x, int64_t offset)
{
    int64_t result = 0;
    for (int axis = x->rank - 1; axis >= 2; axis--) {
        result = result * x->dims[axis] + offset % x->dims[axis];
        offset /= x->dims[axis];
    }
    return result;
}

/* The first of equal elements wins, and NaN beats every number. */
static void reduce_max(const heft_call *call, const region *area)
{
    const heft_pooling_params *params = call->params;
    double best = -INFINITY;
    int64_t best_tap = 0;
    for (int64_t t = 0; t < area->count && !isnan(best); t++) {
        double value = element(call, area, t);
        if (!(value <= best)) {
            best = value;
            best_tap = t;
        }
    }
    heft_put(call->outputs[0], area->result, best);

    const heft_array *indices = heft_output(call, 1);
    if (indices && area->count == 0) {
        heft_put_int(indices, area->result, -1);
    } else if (indices) {
        int64_t offset = area->taps[best_tap].offset;
        if (params->column_major)
            offset = column_major_offset(call->inputs[0], offset);
        heft_put_int(indices, area->result, area->start + offset);
    }
}

static void reduce_average(const heft_call *call, const region *area)
{
    double sum = 0;
    for (int64_t t = 0; t < area->count; t++)
        sum += element(call, area, t);
    heft_put(call->outputs[0], area->result, area->divisor > 0 ? sum / area->divisor : 0);
}

static void reduce_norm(const heft_call *call, const region *area)
{
    double p = ((const heft_pooling_params *)call->params)->p;
    double sum = 0;
    for (int64_t t = 0; t < area->count; t++)
        sum += pow(fabs(element(call, area, t)), p);
    heft_put(call->outputs[0], area->result, pow(sum, 1 / p));
}

static heft_status max_pool(const heft_call *call)
{
    return pool(call, reduce_max);
}

static heft_status average_pool(const heft_call *call)
{
    return pool(call, reduce_average);
}

static heft_status norm_pool(const heft_call *call)
{
    return pool(call, reduce_norm);
}

#define POOL(max_outputs, kernel, ...)                                                             \
    {1, 1}, {1, max_outputs}, .params_size = sizeof(heft_pooling_params), .parse = parse,          \
                              .types = types, .infer = infer, .reference = (kernel),               \
                              .operations = operations,                                            \
                              .reduction = (&(const heft_reduction){__VA_ARGS__})
#define MAX_POOL(max_outputs, over) POOL(max_outputs, max_pool, HEFT_JOIN_MAXIMUM, .extent = (over))
#define AVERAGE_POOL(over) POOL(1, average_pool, .result = HEFT_RESULT_MEAN, .extent = (over))
#define NORM_POOL(over) POOL(1, norm_pool, .term = HEFT_TERM_POWER, .extent = (over))

const heft_op heft_pooling_ops[] = {
    {"MaxPool", MAX_POOL(2, HEFT_OVER_WINDOWS), .accepts = HEFT_FLOATS | HEFT_INTEGERS,
     .attributes = {HEFT_WINDOW_ATTRIBUTES, .integer = "ceil_mode storage_order"}},
    {"AveragePool", AVERAGE_POOL(HEFT_OVER_WINDOWS), .accepts = HEFT_FLOATS,
     .attributes = {HEFT_WINDOW_ATTRIBUTES, .integer = "ceil_mode count_include_pad"}},
    {"LpPool", NORM_POOL(HEFT_OVER_WINDOWS), .accepts = HEFT_FLOATS,
     .attributes = {HEFT_WINDOW_ATTRIBUTES, .integer = "ceil_mode p"}},
    {"GlobalMaxPool", MAX_POOL(1, HEFT_OVER_PLANES), .flags = HEFT_OP_READS_HALVES,
     .accepts = HEFT_FLOATS},
    {"GlobalAveragePool", AVERAGE_POOL(HEFT_OVER_PLANES), .flags = HEFT_OP_READS_HALVES,
     .accepts = HEFT_FLOATS},
    {"GlobalLpPool", NORM_POOL(HEFT_OVER_PLANES), .accepts = HEFT_FLOATS,
     .attributes = {.integer = "p"}},
    {NULL},
};
