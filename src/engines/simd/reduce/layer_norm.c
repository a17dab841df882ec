/* LayerNormalization and RMSNormalization. */
#include "engines/simd/reduce/fold.h"
#include "engines/simd/streaming.h"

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

static void write_statistic(const heft_call *call, int output, int64_t row, float value)
{
    const heft_array *list = heft_output(call, output);
    if (list)
        ((float *)list->data)[row] = value;
}

static void normalize_rows(const void *argument, int64_t first, int64_t end, int worker)
{
    (void)worker;
    const heft_site *site = argument;
    const heft_call *call = &site->call;
    const layer_state state = *(const layer_state *)site->state;
    const int64_t length = state.length;
    const float *scale = call->inputs[1]->data;
    const float *bias = heft_optional_input(call, 2) ? call->inputs[2]->data : NULL;
    for (int64_t row = first; row < end; row++) {
        const float *x = (const float *)call->inputs[0]->data + row * length;
        float *y = (float *)call->outputs[0]->data + row * length;
        float mean = 0;
        if (state.centred)
            mean = vec_reduce_sum(fold_row(FOLD_SUM, x, length, vec_zero())) / (float)length;
        float squares = vec_reduce_sum(fold_row(FOLD_SQUARES, x, length, vec_broadcast(mean)));
        float factor = 1 / sqrtf(squares / (float)length + state.epsilon);
        for (int64_t i = 0; i < length; i += VEC_WIDTH) {
            int64_t left = length - i;
            vec unit = (vec_load_up_to(x + i, left) - mean) * factor;
            vec offset = bias ? vec_load_up_to(bias + i, left) : -vec_zero();
            vec_store_up_to(y + i, vec_fma(unit, vec_load_up_to(scale + i, left), offset), left);
        }
        write_statistic(call, 1, row, mean);
        write_statistic(call, 2, row, factor);
    }
}

static heft_status run(const heft_site *site)
{
    const layer_state *state = site->state;
    HEFT_SIMD(for_ranges)(site->share, state->rows, 2 * state->length + 64, normalize_rows, site);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(layer_norm) = {
    .engine = "simd",
    .name = "layer_norm",
    .version = 1,
    .signatures = HEFT_SIGNATURES({HEFT_OPS("LayerNormalization", "RMSNormalization"),
                                   .input = HEFT_F32, .others = HEFT_F32}),
    .rejects = rejects,
    .estimate = HEFT_SIMD(estimate_stream),
    .state_size = sizeof(layer_state),
    .bind = bind,
    .run = run,
};
