#include "ops/reduce/softmax.h"

#include <math.h>

#include "ops/families.h"

static heft_status parse(const heft_node *node, void *params, heft_error *error)
{
    (void)error;
    *(heft_softmax_params *)params = (heft_softmax_params){
        .axis = heft_attr_int(node, "axis", -1),
        .flatten = heft_attr_int(node, "flatten", 0) != 0,
    };
    return HEFT_OK;
}

static heft_status infer(const heft_call *call)
{
    const heft_softmax_params *params = call->params;
    int axis;
    HEFT_TRY(heft_check_axis(call, params->axis, call->inputs[0]->rank, &axis));
    return heft_infer_same_shape(call);
}

heft_lanes heft_softmax_lanes(const heft_call *call)
{
    const heft_softmax_params *params = call->params;
    const heft_array *x = call->inputs[0];
    int axis = (int)(params->axis < 0 ? params->axis + x->rank : params->axis);
    return heft_lanes_along(x, axis, params->flatten ? x->rank : axis + 1);
}

/* Each of these rewrites one lane, given where its first largest element is. */
typedef struct lane_function {
    void (*apply)(double *lane, int64_t length, int64_t peak);
} lane_function;

static void softmax(double *lane, int64_t length, int64_t peak)
{
    double largest = lane[peak];
    double sum = 0;
    for (int64_t i = 0; i < length; i++) {
        lane[i] = exp(lane[i] - largest);
        sum += lane[i];
    }
    for (int64_t i = 0; i < length; i++)
        lane[i] /= sum;
}

/* The peak's term of 1 stays out of the sum, where it would round the small ones away. */
static void log_softmax(double *lane, int64_t length, int64_t peak)
{
    double largest = lane[peak];
    double rest = 0;
    for (int64_t i = 0; i < length; i++)
        rest += i == peak ? expm1(lane[i] - largest) : exp(lane[i] - largest);
    double log_sum = log1p(rest);
    for (int64_t i = 0; i < length; i++)
        lane[i] = lane[i] - largest - log_sum;
}

static void hardmax(double *lane, int64_t length, int64_t peak)
{
    for (int64_t i = 0; i < length; i++)
        lane[i] = i == peak;
}

static heft_status reference(const heft_call *call)
{
    const lane_function *function = call->node->op->family_data;
    heft_lanes lanes = heft_softmax_lanes(call);
    double *values = heft_scratch(call, lanes.length, sizeof *values);
    if (!values)
        return HEFT_OUT_OF_MEMORY;
    for (int64_t lane = 0; lane < lanes.count; lane++) {
        int64_t start = heft_lane_start(lanes, lane);
        int64_t peak = 0;
        for (int64_t i = 0; i < lanes.length; i++) {
            values[i] = heft_get(call->inputs[0], start + i * lanes.step);
            if (values[i] > values[peak])
                peak = i;
        }
        function->apply(values, lanes.length, peak);
        for (int64_t i = 0; i < lanes.length; i++)
            heft_put(call->outputs[0], start + i * lanes.step, values[i]);
    }
    return HEFT_OK;
}

#define ALONG_LANES(function)                                                                      \
    {1, 1}, {1, 1}, .accepts = HEFT_FLOATS, .params_size = sizeof(heft_softmax_params),            \
                    .parse = parse, .infer = infer, .reference = reference,                        \
                    .family_data = (&(const lane_function){function})

const heft_op heft_softmax_ops[] = {
    {"Softmax", ALONG_LANES(softmax), .attributes = {.integer = "axis"}},
    {"LogSoftmax", ALONG_LANES(log_softmax), .attributes = {.integer = "axis"}},
    {"Hardmax", ALONG_LANES(hardmax), .attributes = {.integer = "axis"}},
    {NULL},
};
