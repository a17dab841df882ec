/* The Reduce operators and the global pools. */
#include "ops/reduce/reduce.h"

#include "engines/simd/reduce/reduction.h"

typedef struct reduce_state {
    reduction what;
    reduction_plan plan;
} reduce_state;

/* False if there is no loop for it. */
static bool translate(const heft_reduction *how, reduction *what)
{
    *what = (reduction){.average = how->result == HEFT_RESULT_MEAN,
                        .root = how->result == HEFT_RESULT_ROOT};
    if (how->result == HEFT_RESULT_LOGARITHM)
        return false;
    if (how->join == HEFT_JOIN_SUM) {
        what->kind = how->term == HEFT_TERM_SQUARE ? FOLD_SQUARES : FOLD_SUM;
        return how->term != HEFT_TERM_MAGNITUDE;
    }
    what->kind = how->join == HEFT_JOIN_MAXIMUM ? FOLD_MAXIMUM : FOLD_MINIMUM;
    return how->term == HEFT_TERM_VALUE &&
           (how->join == HEFT_JOIN_MAXIMUM || how->join == HEFT_JOIN_MINIMUM);
}

static bool has_loop(const heft_op *op)
{
    reduction what;
    return heft_reduces_axes(op) && translate(op->reduction, &what);
}

static const char *rejects(const heft_site *site)
{
    return heft_array_count(site->call.inputs[0]) == 0 ? "the input is empty" : NULL;
}

/* Any strides would do, but only a contiguous axis is fast. */
static heft_layout input_layout(const heft_site *site, int input)
{
    const heft_array *x = site->call.inputs[0];
    for (int axis = 0; input == 0 && axis < x->rank; axis++)
        if (x->strides[axis] == 1 && x->dims[axis] > 1)
            return HEFT_STRIDED;
    return HEFT_PLAIN;
}

static heft_layout output_layout(const heft_site *site)
{
    bool same_rank = site->call.outputs[0]->rank == site->call.inputs[0]->rank;
    return same_rank ? HEFT_SIMD(nearest_layout)(site) : HEFT_PLAIN;
}

/* The output with the axes that it has dropped put back. */
static heft_array with_all_axes(const heft_array *y, int rank, unsigned axes)
{
    heft_array result = *y;
    result.rank = rank;
    for (int axis = 0, own = 0; y->rank != rank && axis < rank; axis++) {
        bool dropped = heft_has_bit(axes, axis);
        result.dims[axis] = dropped ? 1 : y->dims[own];
        result.strides[axis] = dropped ? 0 : y->strides[own++];
    }
    return result;
}

static heft_status bind(heft_site *site)
{
    reduce_state *state = site->state;
    const heft_call *call = &site->call;
    const heft_array *x = call->inputs[0];
    unsigned axes = heft_reduced_axes(call);
    heft_array result = with_all_axes(call->outputs[0], x->rank, axes);
    translate(call->node->op->reduction, &state->what);
    HEFT_SIMD(plan_reduction)(&state->plan, &result, x, axes);
    return HEFT_OK;
}

static heft_status run(const heft_site *site)
{
    const reduce_state *state = site->state;
    reduction what = state->what;
    what.result = site->call.outputs[0]->data;
    what.x = site->call.inputs[0]->data;
    HEFT_SIMD(run_reduction)(&state->plan, site->share, what);
    return HEFT_OK;
}

const heft_kernel HEFT_SIMD(reduce) = {
    .engine = "simd",
    .name = "reduce",
    .version = 1,
    .signatures = HEFT_SIGNATURES({.has_trait = has_loop, .input = HEFT_F32}),
    .rejects = rejects,
    .input_layout = input_layout,
    .output_layout = output_layout,
    .estimate = HEFT_SIMD(estimate_stream),
    .state_size = sizeof(reduce_state),
    .bind = bind,
    .run = run,
};
