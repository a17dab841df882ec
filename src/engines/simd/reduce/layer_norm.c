/* LayerNormalization and RMSNormalization. */
#include "engines/simd/reduce/typed/loops.h"

typedef struct layer_state {
    int64_t rows;
    int64_t length;
    float epsilon;
    bool centred;
} layer_state;

static int first_axis(const heft_call *call)
{
    int64_t axis = heft_attr_int(call->node, "axis", -1);
    return (int)(axis < 0 ? axis + call->inputs[0]->rank : axis);
}

/* Whether a weight has one number for each element of a row, and the same ones for every row. */
static bool matches_row(const heft_array *weight, const heft_array *x, int axis)
{
    int own_axis = (int)heft_max(weight->rank - (x->rank - axis), 0);
    return heft_dims_product(weight, 0, own_axis) == 1 &&
           heft_array_count(weight) == heft_dims_product(x, axis, x->rank);
}

static const char *rejects(const heft_site *site)
{
    const heft_call *call = &site->call;
    if (!call->outputs[0] || heft_array_count(call->outputs[0]) == 0)
        return "only the statistics are wanted";
    for (int i = 1; i <= 2; i++) {
        const heft_array *weight = heft_optional_input(call, i);
        const heft_array *statistic = heft_output(call, i);
        if (statistic && statistic->type != HEFT_FLOAT32)
            return "the statistics are not float32";
        if (weight && weight->type != call->inputs[0]->type)
            return "the scale or bias has another type";
        if (weight && !matches_row(weight, call->inputs[0], first_axis(call)))
            return "the scale or bias does not have the shape of a row";
    }
    return NULL;
}

static heft_status bind(heft_site *site)
{
    const heft_call *call = &site->call;
    const heft_array *x = call->inputs[0];
    int axis = first_axis(call);
    *(layer_state *)site->state = (layer_state){
        .rows = heft_dims_product(x, 0, axis),
        .length = heft_dims_product(x, axis, x->rank),
        .epsilon = heft_attr_float(call->node, "epsilon", 1e-5F),
        .centred = heft_node_is(call->node, "LayerNormalization"),
    };
    return HEFT_OK;
}

static float *statistic_at(const heft_call *call, int output, int64_t row)
{
    const heft_array *list = heft_output(call, output);
    return list ? heft_array_at(list, row) : NULL;
}

static void normalize_rows(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const heft_site *site = argument;
    const heft_call *call = &site->call;
    const layer_state *state = site->state;
    const heft_array *x = call->inputs[0];
    layer_norm_rule rule = {
        .centred = state->centred,
        .epsilon = state->epsilon,
        .scale = call->inputs[1]->data,
        .bias = heft_optional_input(call, 2) ? call->inputs[2]->data : NULL,
        .means = statistic_at(call, 1, first),
        .factors = statistic_at(call, 2, first),
    };
    int64_t offset = first * state->length;
    line_block rows = {heft_array_at(x, offset), end - first, state->length, state->length};
    loops_for(x->type)->layer_norm(&rule, &rows, heft_array_at(call->outputs[0], offset));
}

static heft_status run(const heft_site *site)
{
    const layer_state *state = site->state;
    heft_parallel_ranges(site->share, state->rows, 2 * state->length + 64, normalize_rows, site);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(layer_norm) = {
    .engine = "simd",
    .name = "layer_norm",
    .version = 2,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("LayerNormalization", "RMSNormalization"),
                                   .input = REAL_LOOP_TYPES}),
    .rejects = rejects,
    .estimate = HEFT_SIMD(estimate_stream),
    .state_size = sizeof(layer_state),
    .bind = bind,
    .run = run,
};
